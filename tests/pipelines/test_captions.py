# SPDX-License-Identifier: LGPL-2.1-or-later
"""Shows Steno's captions to other people's decoders, and runs the recipes that put them on air."""

import contextlib
import os
import random
import re
import signal
import socket
import time
import unittest
from fractions import Fraction

from harness import (
    OTHER,
    ROOT,
    SENTENCES,
    SHORT,
    STENO,
    TINY,
    Case,
    ffmpeg,
    own_words,
    read_cues,
    run,
    wait_until,
)
from television import find_longest_step, read_roll_up, read_stream

PIPELINES = ROOT / "pipelines"
PROPERTIES = ["model=tiny", "language-code=en", "backend=cpu", "threads=1"]
CC_DATA = "closedcaption/x-cea-708,format=cc_data"
WORD_S = 60 / 200
SCRIPT = """
    Good evening. The harbour reopened this morning, and the first ferries are already running.
    À Noël, l'élève naïf goûte déjà la crème brûlée près du château où ça gèle. Êtes-vous sûr ?
    « Écoutez », dit le maître. Ça coûte très cher, même à l'hôtel de l'île.
    ¿Qué pasó mañana? ¡El pingüino comió aquí! Ángel y Óscar están en el último avión con Íñigo.
"""
# Those that ffmpeg's table and the standard agree on.
CHARACTERS = "áéíóúç÷Ññ█®°½¿™¢£♪àèâêîôûÁÉÓÚÜü¡*©℠“”ÀÂÇÈÊËëÎÏïÔÙùÛ«»ÃãÍÌìÒòÕõ^_|~ÄäÖöß¥¤¦ÅåØø┌┐└┘"


def format_time(time_s):
    ms = round(time_s * 1000)
    return f"{ms // 3600000:02}:{ms // 60000 % 60:02}:{ms // 1000 % 60:02},{ms % 1000:03}"


def make_video(rate, n_frames, size="width=16,height=16"):
    caps = f"video/x-raw,format=I420,{size},framerate={rate}"
    return f"videotestsrc pattern=black num-buffers={n_frames} ! {caps}"


def count_frames(path):
    return ffmpeg("-i", path, "-map", "0:v", "-c", "copy", "-f", "framecrc", "-").count(b"\n0,")


def read_sound(path):
    """A byte for each millisecond."""
    return ffmpeg("-i", path, "-ac", "1", "-ar", "1000", "-f", "u8", "-")


class Decoders(Case):
    """Scripted text, as fast as the machine goes."""

    def write_text(self, cues):
        """Returns the start of a pipeline that gives these (start, end, text)."""
        path = self.folder / "text.srt"
        path.write_text(
            "".join(
                f"{i}\n{format_time(start)} --> {format_time(end)}\n{text}\n\n"
                for i, (start, end, text) in enumerate(cues, 1)
            )
        )
        # subparse takes a file for Latin-9 if a block ends inside a character.
        return f"filesrc location={path} blocksize=1000000 ! subparse"

    def write_words(self, words):
        return self.write_text((i * WORD_S, (i + 1) * WORD_S, w) for i, w in enumerate(words))

    def launch(self, pipeline, **options):
        result = self.succeed("gst-launch-1.0", *pipeline.split(), **options)
        self.assertNotIn("WARNING", result.stdout + result.stderr)
        return result

    def broadcast(self, captions, rate, duration_s):
        """Writes out.ts and returns its screens, having checked that every frame is there."""
        path, n_frames = self.folder / "out.ts", int(duration_s * Fraction(rate))
        self.launch(
            f"{make_video(rate, n_frames)} ! cccombiner name=combiner "
            "! x264enc tune=zerolatency speed-preset=ultrafast threads=1 ! mpegtsmux alignment=7 "
            f"! filesink location={path} {captions} ! queue ! combiner.caption"
        )
        frames, screens = read_stream(path)
        self.assertEqual(len(frames), n_frames)
        return screens

    def test_five_minutes_at_200_words_a_minute(self):
        words = random.Random(1).choices(SCRIPT.split(), k=1000)
        text = self.write_words(words)
        for rate in ("25/1", "30000/1001", "60000/1001"):
            with self.subTest(rate):
                captions = f"{text} ! stenoccenc ! {CC_DATA},framerate={rate}"
                shown = read_roll_up(self.broadcast(captions, rate, 301))
                self.assertEqual([word for word, _ in shown], words)
                trails = [time_s - i * WORD_S for i, (_, time_s) in enumerate(shown)]
                print(
                    f"{rate}: from a word's start to its last letter, {sum(trails) / 1000:.2f} s "
                    f"on average and {max(trails):.2f} s at most"
                )
                self.assertGreaterEqual(min(trails), -0.011)
                self.assertLessEqual(max(trails), 0.5)

    def test_every_character_through_ccconverter(self):
        words = [character * 2 for character in CHARACTERS]
        text = self.write_words(words)
        cdp, cea608 = "closedcaption/x-cea-708,format=cdp", "closedcaption/x-cea-608,format="
        for first, second, rate in [
            (CC_DATA, cdp, "25/1"),
            (CC_DATA, cdp, "60000/1001"),
            (CC_DATA, cea608 + "s334-1a", "30000/1001"),
            (cea608 + "raw", cdp, "30000/1001"),
            (cea608 + "s334-1a", cdp, "60000/1001"),
        ]:
            with self.subTest(first=first, second=second, rate=rate):
                captions = (
                    f"{text} ! stenoccenc ! {first},framerate={rate} ! ccconverter "
                    f"! {second},framerate={rate} ! ccconverter ! {CC_DATA},framerate={rate}"
                )
                shown = read_roll_up(self.broadcast(captions, rate, 30))
                self.assertEqual([word for word, _ in shown], words)

    def test_pop_on(self):
        text = self.write_text([(4, 6, "¿Qué pasó aquí?\nRien, ça va."), (6, 7, "Déjà vu.")])
        self.broadcast(f"{text} ! stenoccenc mode=pop-on ! {CC_DATA},framerate=25/1", "25/1", 9)
        cues = self.folder / "cues.vtt"
        ffmpeg("-f", "lavfi", "-i", f"movie={self.folder}/out.ts[out0+subcc]", cues)
        self.assertEqual(
            [(*cue[:2], [row.replace(r"\h", "") for row in cue[2]]) for cue in read_cues(cues)],
            [(4, 6, ["¿Qué pasó aquí?", "Rien, ça va."]), (6, 7, ["Déjà vu."])],
        )

    def assert_drawn(self, text, properties, rows):
        """cc708overlay's video does not wait for captions, so it runs until they have come."""
        frames, n_pixels = self.folder / "frames", 320 * 96
        pipeline = (
            f"{make_video('25/1', -1, 'width=320,height=96')} ! clocksync "
            "! cc708overlay name=overlay font-desc=Sans ! video/x-raw,format=I420 "
            f"! filesink location={frames} buffer-mode=unbuffered "
            f"{text} ! stenoccenc {properties} ! {CC_DATA},framerate=25/1 ! overlay.cc_sink"
        )
        env = {**os.environ, "GST_DEBUG": "cc708decoder:6", "LC_ALL": "C.UTF-8"}
        process = self.start("gst-launch-1.0", *pipeline.split(), env=env)

        def read_renderings():
            found = re.findall(r"(?s)rendering '(.*?)'\n", process.err())
            return [re.sub("<.*?>", "", markup).strip().splitlines() for markup in found]

        def is_lit():
            data, size = frames.read_bytes(), n_pixels * 3 // 2
            return len(data) >= size and max(data[-(len(data) % size) - size :][:n_pixels]) > 128

        wait_until(lambda: rows in read_renderings(), read_renderings)
        wait_until(is_lit)
        process.close()

    def test_cc708overlay_draws_the_service(self):
        lines = ["¡Cœur, año, Noël…", "Ça va très bien, oui !"]
        text = self.write_text([(0, 0.1, "\n".join(lines))])
        self.assert_drawn(text, "clear-after=0", ["¡Cœur, año, Noël… Ça va très", "bien, oui !"])
        self.assert_drawn(self.write_text([(0, 600, "\n".join(lines))]), "mode=pop-on", lines)


class Recipes(Case):
    def bind_udp(self):
        """Returns a socket on loopback, and its port."""
        receiver = socket.socket(type=socket.SOCK_DGRAM)
        self.addCleanup(receiver.close)
        receiver.bind(("127.0.0.1", 0))
        return receiver, receiver.getsockname()[1]

    def assert_broadcast(self, path):
        """Returns the number of frames."""
        frames, screens = read_stream(path)
        self.assertLess(find_longest_step(frames), 0.05)
        self.assert_nearly_heard(" ".join(word for word, _ in read_roll_up(screens)), OTHER)
        self.assertGreater(len(read_sound(path)), 3000)
        return len(frames)

    def test_broadcast_over_udp(self):
        speech = self.write_speech("speech.wav", SENTENCES[4:])
        env = {
            **os.environ,
            "VIDEO_SOURCE": make_video("25/1", 100),
            "AUDIO_SOURCE": f"filesrc location={speech} ! wavparse",
            "FRAME_RATE": "25",
        }
        (receiver, port), packets = self.bind_udp(), []
        receiver.settimeout(0.2)
        sender = self.start(
            PIPELINES / "broadcast", f"udp://127.0.0.1:{port}", *PROPERTIES, env=env
        )

        def receive():
            has_ended = sender.popen.poll() is not None
            with contextlib.suppress(TimeoutError):
                while True:
                    packets.append(receiver.recv(2048))
            return has_ended

        wait_until(receive, sender.err)
        self.assertEqual(sender.wait(), 0, sender.err())
        self.assertEqual({len(packet) for packet in packets}, {7 * 188})
        (self.folder / "out.ts").write_bytes(b"".join(packets))
        self.assertEqual(self.assert_broadcast(self.folder / "out.ts"), 100)

    def test_live_broadcast_over_srt(self):
        path, (placeholder, port) = self.folder / "out.ts", self.bind_udp()
        placeholder.close()
        # On a busy machine SRT would drop packets for being late.
        address = f"srt://127.0.0.1:{port}?tlpktdrop=false"
        recorder = f"srtsrc uri={address}&mode=listener ! filesink location={path} buffer-mode=2"
        receiver = self.start("gst-launch-1.0", *recorder.split())
        receiver.wait_for("PLAYING")
        env = {
            **self.start_sound_server(),
            "VIDEO_SOURCE": "videotestsrc is-live=true ! video/x-raw,width=16,height=16",
        }
        sender = self.start(PIPELINES / "broadcast", address, *PROPERTIES, env=env)
        wait_until(lambda: path.stat().st_size, sender.err)
        self.succeed("paplay", self.write_speech("speech.wav", SENTENCES[4:]), env=env)

        def has_all_words():
            time.sleep(2)
            return len(read_roll_up(read_stream(path)[1])) >= len(own_words(OTHER)) - 1

        wait_until(has_all_words, sender.err)
        time.sleep(1)
        sender.signal(signal.SIGINT)
        self.assertEqual(sender.wait(), 0, sender.err())
        receiver.close()
        self.assert_broadcast(path)

    def test_hls_across_a_silent_minute(self):
        speech, folder = self.folder / "cut.wav", self.folder / 'it\'s "100%" live'
        ffmpeg("-i", self.write_speech("all.wav", SENTENCES[1::3], pause_s=60), "-t", "70", speech)
        env = {
            **os.environ,
            "VIDEO_SOURCE": make_video("25/1", 1750),
            "AUDIO_SOURCE": f"filesrc location={speech} ! wavparse",
            "FRAME_RATE": "25",
            "PLAYLIST_LENGTH": "0",
        }
        self.succeed(PIPELINES / "hls", folder, *PROPERTIES, env=env)
        self.assertIn('LANGUAGE="en"', (folder / "master.m3u8").read_text())
        for name in ("video.m3u8", "subtitles.m3u8"):
            playlist = (folder / name).read_text()
            durations = [float(text) for text in re.findall(r"#EXTINF:([\d.]+)", playlist)]
            self.assertAlmostEqual(sum(durations), 70, delta=0.3)
            self.assertEqual(len(durations), 12)
            self.assertIn("#EXT-X-ENDLIST", playlist)

        # ffmpeg 5 reads subtitle renditions only as an experiment.
        played, master = self.folder / "played.mkv", folder / "master.m3u8"
        ffmpeg("-strict", "experimental", "-i", master, "-map", "0", "-c", "copy", played)
        self.assertEqual(count_frames(played), 1750)
        cues, sound = read_cues(played), read_sound(played)
        self.assert_nearly_heard(" ".join(" ".join(lines) for *_, lines in cues), SHORT, OTHER)
        for since_s in (0, 30):
            sound_ms = next(ms for ms in range(since_s * 1000, len(sound)) if sound[ms] > 132)
            cue_s = next(start for start, *_ in cues if start >= since_s)
            self.assertAlmostEqual(cue_s, sound_ms / 1000, delta=0.4)
        self.assertIn("already holds", run(PIPELINES / "hls", folder, env=env).stderr)

    def test_burning_captions_in(self):
        speech = self.write_speech("speech.wav", SENTENCES[4:], pause_s=3)
        inputs = ("-f", "lavfi", "-i", "color=s=160x90:r=5:d=8", "-i", speech, "-af", "adelay=2000")
        gray = ("-s", "160x90", "-fps_mode", "passthrough", "-pix_fmt", "gray", "-f", "rawvideo")
        # Odd sides and mu-law, which H.264 and MP4 do not take; then sound that can be copied.
        for source, codecs, name in [
            ("it's odd.avi", "-c:v ffv1 -pix_fmt yuv444p -s 161x91 -c:a pcm_mulaw", "out.mp4"),
            ("plain.ts", "-c:v libx264 -c:a aac", "out.mkv"),
        ]:
            with self.subTest(source):
                video, output = self.folder / source, self.folder / name
                ffmpeg(*inputs, *codecs.split(), video)
                self.succeed(PIPELINES / "burn", video, output, *PROPERTIES)
                data = ffmpeg("-i", output, *gray, "-")
                lit = [max(data[i : i + 160 * 90]) > 100 for i in range(0, len(data), 160 * 90)]
                self.assertEqual(len(lit), 40)
                self.assertTrue(all(lit[14:23]) and not any(lit[:9] + lit[35:]), lit)
                self.assertGreater(len(read_sound(output)), 7900)

    def test_subtitles_of_a_transport_stream_have_the_commands_times(self):
        video, ours, commands = (self.folder / name for name in ("in.ts", "a.vtt", "b.vtt"))
        inputs = ("-f", "lavfi", "-i", "color=s=32x32:d=4", "-itsoffset", "0.5", "-i", OTHER)
        ffmpeg(*inputs, "-c:v", "libx264", video)
        self.succeed(PIPELINES / "subtitles", video, ours, *PROPERTIES)
        self.succeed(STENO, "transcribe", *TINY, video, "-o", commands)
        for cue, expected in zip(read_cues(ours), read_cues(commands), strict=True):
            self.assertAlmostEqual(cue[0], expected[0], delta=0.05)
            self.assertAlmostEqual(cue[1], expected[1], delta=0.05)

    def test_webvtt_is_valid_with_an_ampersand_or_no_words(self):
        silence, output = self.folder / "silence.wav", self.folder / "out.vtt"
        ffmpeg("-f", "lavfi", "-i", "anullsrc=d=1", silence)
        self.succeed(PIPELINES / "subtitles", silence, output, *PROPERTIES)
        self.assertEqual(output.read_text(), "WEBVTT\n\n")
        self.succeed(PIPELINES / "subtitles", SHORT, output, *PROPERTIES, "replacements=was=R&D")
        self.assertIn(" R&amp;D", output.read_text())

    def test_bad_arguments(self):
        address = f"udp://127.0.0.1:{self.bind_udp()[1]}"
        for arguments, env, status, expected in [
            (["broadcast"], {}, 2, "Usage"),
            (["broadcast", address], {"FRAME_RATE": "15"}, 1, "FRAME_RATE"),
            (["hls", self.folder], {"PLAYLIST_LENGTH": "all"}, 1, "PLAYLIST_LENGTH"),
            (["burn", SHORT, self.folder / "out.mp4"], {}, 1, "no video track"),
        ]:
            result = run(PIPELINES / arguments[0], *arguments[1:], env={**os.environ, **env})
            self.assertEqual(result.returncode, status)
            self.assertIn(expected, result.stderr)


if __name__ == "__main__":
    unittest.main()
