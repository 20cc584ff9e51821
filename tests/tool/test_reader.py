# SPDX-License-Identifier: LGPL-2.1-or-later
"""What ffmpeg hears in a file, the reader hears, at the same times, or it says what it missed."""

import functools
import http.server
import json
import os
import random
import shlex
import ssl
import struct
import threading
import unittest
from pathlib import Path
from types import SimpleNamespace

from harness import BUILD, SENTENCES, Case, ffmpeg, read_samples

SPEECH = SENTENCES[0][0]
SECONDS = 7.1
VIDEO = ["-f", "lavfi", "-i", "color=s=32x32:r=5:d=20"]
MODES = ("path", "fd", "stream")


def make_wave(samples, length, after=b""):
    header = (b"RIFF", 0xFFFFFFFF, b"WAVEfmt ", 16, 1, 1, 16000, 32000, 2, 16, b"data", length)
    return struct.pack("<4sI8sIHHIIHH4sI", *header) + samples + after


class ReaderCase(Case):
    def setUp(self):
        super().setUp()
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)

    def encode(self, outputs, inputs=("-i", SPEECH)):
        """One run of ffmpeg for all. Each output is its options and then its name."""
        ffmpeg(*inputs, *(word for output in outputs for word in shlex.split(output)))
        return [output.split()[-1] for output in outputs]

    def read(self, *names, mode="path", track=0, start_ms=0, duration_ms=0, **options):
        numbers = map(str, (track, start_ms, duration_ms))
        result = self.succeed(BUILD / "tests/tool/read-audio", mode, *numbers, *names, **options)
        self.assertEqual(result.stderr, "")
        return [
            SimpleNamespace(
                name=name, samples=Path(f"{Path(name).name}.f32").read_bytes(), **json.loads(line)
            )
            for name, line in zip(names, result.stdout.splitlines(), strict=True)
        ]

    def decode(self, names):
        inputs = [word for name in names for word in ("-i", name)]
        self.encode([f"-map {i}:a:0 -f f32le {name}.ref" for i, name in enumerate(names)], inputs)
        return [Path(f"{name}.ref").read_bytes() for name in names]

    def assert_clean(self, heard, times, delta=0.15):
        self.assertEqual((heard.name, heard.warnings, heard.error), (heard.name, "", ""))
        self.assertEqual(len(heard.times), len(times), (heard.name, heard.times))
        for found, expected in zip(heard.times, times, strict=True):
            self.assertAlmostEqual(found, expected, delta=delta, msg=heard.name)


class Formats(ReaderCase):
    def test_the_samples_are_ffmpegs(self):
        odd = "-af atrim=end_sample=113599"
        names = self.encode(
            [
                f"{odd} -c:a pcm_s24le 24.wav",
                f"{odd} -c:a pcm_mulaw mulaw.wav",
                "-c:a adpcm_ima_wav ima.wav",
                "-c:a adpcm_ms ms.wav",
                "-rf64 always rf64.wav",
                "-af pan=hexadecagonal|c0=c0 wide.wav",
                "-ar 4000 slow.wav",
                "-movflags faststart a.m4a",
                "-movflags empty_moov -frag_duration 1M fragments.mp4",
                "-c:a libopus -compression_level 0 a.webm",
                "-compression_level 0 a.opus",
                "-ac 2 a.flac",
                "-c:a flac a.mka",
                *(f"a.{x}" for x in ("aiff", "w64", "au", "caf", "mp3", "aac", "ogg", "ts", "wma")),
            ]
        )
        expected = self.decode(names)
        for mode in MODES:
            for heard, samples in zip(self.read(*names, mode=mode), expected, strict=True):
                with self.subTest(mode=mode, name=heard.name):
                    self.assert_clean(heard, [0, SECONDS], delta=0.25)
                    # Only a file tells how much padding follows the last sample of an MP3.
                    is_padded = (mode, heard.name) == ("stream", "a.mp3")
                    self.assertTrue(heard.samples[: len(samples) if is_padded else None] == samples)

    def test_a_stream_gives_its_first_audio_early(self):
        names = self.encode([f"a.{x}" for x in ("wav", "mp3", "aac", "flac")])
        for heard in self.read(*names, mode="stream"):
            seconds = SECONDS * heard.bytes_to_open / os.path.getsize(heard.name)
            self.assertLess(seconds, 0.3 if heard.name == "a.wav" else 2, heard.name)

    def test_times_count_from_the_start_of_the_picture(self):
        names = self.encode(
            [
                "-c:v flv -c:a aac a.flv",
                "-c:v mpeg4 a.mp4",
                "-c:v mpeg4 -c:a flac a.mkv",
                "-output_ts_offset 5000 a.ts",
                "-output_ts_offset 95430 wraps.ts",
            ],
            [*VIDEO, "-itsoffset", "10", "-i", SPEECH],
        )
        for mode in ("path", "stream"):
            for heard in self.read(
                *(x for x in names if mode == "path" or x != "a.mp4"), mode=mode
            ):
                with self.subTest(mode=mode, name=heard.name):
                    del heard.times[1:-1]
                    self.assert_clean(heard, [10, 10 + SECONDS])

    def test_a_cut_mp4_keeps_its_end(self):
        self.encode(["-c:v mpeg4 -g 25 -shortest whole.mp4"], [*VIDEO, "-i", SPEECH])
        names = self.encode(["-c copy cut.mp4"], ["-ss", "3.2", "-i", "whole.mp4"])
        (heard,) = self.read(*names)
        self.assert_clean(heard, [0, SECONDS - 3.2])
        self.assertTrue([heard.samples] == self.decode(names))

    def test_joined_recordings_follow_each_other_and_a_hole_stays(self):
        names = self.encode(["a.ts", "a.ogg", "-compression_level 0 a.opus", "a.mp3", "a.wav"])
        for name in names:
            Path(name).write_bytes(Path(name).read_bytes() * 2)
        for heard in self.read(*names) + self.read(*names, mode="stream"):
            self.assertAlmostEqual(heard.times[-1], 2 * SECONDS, delta=0.5, msg=heard.name)
            self.assertNotIn("cut short", heard.warnings, heard.name)

        hole = self.encode([r"-af 'asetpts=PTS+gte(T\,3)*20/TB' -c:a pcm_s16le hole.mka"])
        self.assert_clean(self.read(*hole)[0], [0, 3, 23, 20 + SECONDS])

    def test_a_wave_ends_where_its_audio_does(self):
        samples = read_samples(SPEECH)
        tags = b"LIST" + struct.pack("<I", 4000) + b"INFO".ljust(4000)
        for name, length, after, warning in [
            ("tagged", len(samples), tags, ""),
            ("zero", 0, b"", ""),
            ("sox", 0x7FFFF000, b"", ""),
            ("unknown", 0xFFFFFFFF, b"", ""),
            ("stale", 65536, b"", "more audio than the header says"),
        ]:
            Path(name).write_bytes(make_wave(samples, length, after))
            for mode in ("path", "stream"):
                with self.subTest(name=name, mode=mode):
                    (heard,) = self.read(name, mode=mode)
                    self.assertEqual((heard.times, heard.error), ([0, SECONDS], ""))
                    self.assertRegex(heard.warnings, mode == "path" and warning or "^$")

    def test_the_default_track_is_taken_unless_one_is_named(self):
        (name,) = self.encode(
            [
                "-map 0 -map 1 -c copy -disposition:a:0 0 -disposition:a:1 default "
                "-metadata:s:a:0 title=Commentary -metadata:s:a:1 language=deu two.mka"
            ],
            ["-i", SENTENCES[1][0], "-i", SPEECH],
        )
        (heard,) = self.read(name)
        self.assertEqual(heard.times, [0, SECONDS])
        self.assertRegex(heard.warnings, r'1 \(.*"Commentary"\), 2 \(.*deu; transcribed\)\.\n$')
        self.assert_clean(self.read(name, track=1)[0], [0, 3])
        self.assertIn("no audio track 3, only 1 (", self.read(name, track=3)[0].error)

    def test_a_part_is_exact_and_keeps_its_times(self):
        names = self.encode(["a.wav", "a.flac", "-c:a flac a.mka", "a.mp3", "a.m4a", "a.ts"])
        part = self.decode(names[:1])[0][4 * 16 * 5250 : 4 * 16 * 6250]
        for heard in self.read(*names, start_ms=5250, duration_ms=1000):
            self.assert_clean(heard, [5.25, 6.25], delta=0.001)
            self.assertTrue(heard.name not in names[:3] or heard.samples == part, heard.name)
        for heard in self.read(*names, start_ms=60000):
            self.assertRegex(heard.error, r"It ends at 0:00:07\.", heard.name)


class Faults(ReaderCase):
    def test_a_file_that_is_cut_short_says_so(self):
        names = self.encode(
            [
                "-movflags faststart a.m4a",
                "-c:a flac a.mka",
                *(f"a.{x}" for x in ("wav", "aiff", "w64", "au", "flac", "mp3", "ogg")),
                "-rf64 always rf64.wav",
            ]
        ) + self.encode(["-c:v flv -c:a aac -shortest a.flv"], [*VIDEO, "-i", SPEECH])
        for name in names:
            os.truncate(name, os.path.getsize(name) * 2 // 3)
        for heard in self.read(*names):
            with self.subTest(heard.name):
                self.assertRegex(heard.warnings, r"^This is cut short.* 0:00:0[2-5]\.\d.*\n$")
                self.assertEqual(heard.error, "")

    def test_damage_is_named_and_the_rest_keeps_its_times(self):
        names = self.encode(["-movflags faststart a.m4a", "a.flac", "a.ogg", "-c:a aac a.ts"])
        for name in names:
            data = bytearray(Path(name).read_bytes())
            data[len(data) // 2 : len(data) // 2 + 3000] = random.Random(1).randbytes(3000)
            Path(name).write_bytes(data)
        for heard in self.read(*names):
            with self.subTest(heard.name):
                self.assertRegex(heard.warnings, r"damaged before 0:00:0[3-5]")
                self.assertAlmostEqual(heard.times[-1], SECONDS, delta=0.25)

    def test_a_leap_of_a_broadcasts_timestamps_is_told(self):
        first, second = self.encode(["a.ts", "-output_ts_offset 100 b.ts"])
        Path(first).write_bytes(Path(first).read_bytes() + Path(second).read_bytes())
        (heard,) = self.read(first)
        self.assertRegex(heard.warnings, r"leap ahead by 0:01:32\.\d at 0:00:07")
        self.assertAlmostEqual(heard.times[-1], 2 * SECONDS, delta=0.2)

    def test_a_playlists_missing_entry_is_told(self):
        self.encode(["-hls_time 2 -hls_list_size 0 a.m3u8"])
        os.remove("a3.ts")
        self.assertRegex(self.read("a.m3u8")[0].warnings, "Failed to open segment 3")

    def test_an_mp4_that_cannot_be_streamed_names_the_remedy(self):
        (heard,) = self.read(*self.encode(["-c:a alac a.m4a"]), mode="stream")
        self.assertIn("faststart", heard.error)

    def test_a_strangers_playlist_opens_nothing(self):
        self.encode(["a.ts"])
        lists = {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{self.folder}/a.ts\n"
            "#EXT-X-ENDLIST\n",
            "a.concat": "ffconcat version 1.0\nfile a.ts\n",
        }
        for name, text in lists.items():
            Path(name).write_text(text)
        for heard in self.read(*lists):
            self.assert_clean(heard, [0, SECONDS])
        for heard in self.read(*lists, mode="fd") + self.read(*lists, mode="stream"):
            self.assertIn("in a format that is accepted here", heard.error)

    def test_seeded_damage_gives_audio_in_order_or_an_error(self):
        chance, damaged = random.Random(2), []
        kinds = ("wav", "aiff", "flac", "ogg", "mp3", "mka", "m4a", "ts")
        for name in self.encode([f"-t 0.7 a.{x}" for x in kinds]):
            whole = Path(name).read_bytes()
            for i in range(12):
                data = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
                for _ in range(3):
                    data[chance.randrange(min(len(data), 60 << i))] = chance.randrange(256)
                damaged.append(f"{i}{name}")
                Path(damaged[-1]).write_bytes(data)
        for heard in self.read(*damaged, mode="fd") + self.read(*damaged, mode="stream"):
            self.assertTrue(heard.samples or heard.error, heard.name)
            for earlier, later in zip(heard.times, heard.times[1:], strict=False):
                self.assertLess(earlier - 0.11, later, heard.name)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        """Under /broken/ it hangs up halfway."""
        path = Path(Path(self.path).name)
        if not path.exists():
            self.send_error(404)
            return
        data = path.read_bytes()
        first = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{len(data) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(data) - first))
        self.end_headers()
        self.wfile.write(data[first : len(data) // 2 if "/broken/" in self.path else None])

    def log_message(self, *arguments):
        pass


class Addresses(ReaderCase):
    def serve(self, wrap=lambda socket: socket):
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.socket = wrap(server.socket)
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return f"127.0.0.1:{server.server_port}"

    def test_files_by_address(self):
        self.encode(["-c:a alac a.m4a", "a.wav", "a.ts"])
        Path("take:2 é.wav").write_bytes(SPEECH.read_bytes())
        playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{}\n#EXT-X-ENDLIST\n"
        Path("a.m3u8").write_text(playlist.format("a.ts"))
        Path("local.m3u8").write_text(playlist.format(f"file:{self.folder}/a.ts"))
        web = f"http://{self.serve()}"
        env = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        read = functools.partial(self.read, env=env)

        local = ["take:2 é.wav", "file:a.wav", (self.folder / "take:2 é.wav").as_uri()]
        for heard in read(*local, f"{web}/a.m4a", f"{web}/a.wav", f"{web}/a.m3u8"):
            self.assert_clean(heard, [0, SECONDS])
        for name, reason in [
            ("missing.wav", "404"),
            ("broken/a.wav", "download failed"),
            ("local.m3u8", "not on whitelist"),
        ]:
            self.assertIn(reason, read(f"{web}/{name}")[0].error)

        self.succeed(
            *shlex.split("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"),
            *("-subj", "/CN=127.0.0.1", "-keyout", "key.pem", "-out", "cert.pem"),
        )
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain("cert.pem", "key.pem")
        untrusted = self.serve(functools.partial(tls.wrap_socket, server_side=True))
        self.assertRegex(read(f"https://{untrusted}/a.wav")[0].error, "(?i)certificate")


if __name__ == "__main__":
    unittest.main()
