# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs each script and example of pipelines/."""

import json
import re
import shutil
import signal
import unittest

from harness import (
    BUILD,
    FILE_MS,
    OTHER,
    ROOT,
    SENTENCES,
    SHORT,
    STENO,
    TINY,
    Case,
    ffmpeg,
    read_cues,
    run,
    wait_until,
)

PIPELINES = ROOT / "pipelines"
PROPERTIES = ["model=tiny", "language-code=en", "backend=cpu", "threads=1"]


def count_packets(path, track):
    return ffmpeg("-i", path, "-map", track, "-c", "copy", "-f", "framecrc", "-").count(b"\n0,")


class Files(Case):
    def test_subtitles_in_each_format(self):
        speech = self.write_speech('it\'s a "talk" ! 1.wav', SENTENCES[:3])
        for extension in (".jsonl", ".srt", ".vtt"):
            output = speech.with_suffix(extension)
            self.succeed(PIPELINES / "subtitles", speech, output, *PROPERTIES)

        records = map(json.loads, speech.with_suffix(".jsonl").read_text().splitlines())
        text = " ".join(record["text"] for record in records)
        self.assert_heard(text, speech, latency_ms=FILE_MS)
        self.assert_cues(speech.with_suffix(".srt"), text.split(), 17)
        self.assert_cues(speech.with_suffix(".vtt"), text.split(), 17)

    def test_muxing_a_minute_of_video(self):
        # One second of noise, encoded once and repeated; speech at both ends and in the middle.
        second, video = self.folder / "second.mp4", self.folder / "video.mp4"
        noise = "color=s=320x240:d=1,noise=alls=100:allf=t"
        ffmpeg("-f", "lavfi", "-i", noise, "-preset", "ultrafast", "-b:v", "6M", "-g", "25", second)
        speech = self.write_speech("speech.wav", [SENTENCES[0], *SENTENCES[3:]], pause_s=20)
        ffmpeg("-stream_loop", "59", "-i", second, "-i", speech, "-c:v", "copy", "-t", "60", video)
        self.assertGreater(video.stat().st_size * 8 / 60, 5e6)
        text = self.succeed(STENO, "transcribe", *TINY, video).stdout
        self.assert_nearly_heard(text, speech, latency_ms=FILE_MS)

        for name in ("out.mkv", "out.mp4"):
            with self.subTest(name):
                output = self.folder / name
                result = self.succeed(PIPELINES / "mux", video, output, *PROPERTIES)
                self.assertRegex(result.stderr, r"\[#+\] 100%")
                cues = self.assert_cues(output, text.split(), 60)
                self.assertGreater(cues[-1][1], 54)
                self.assertEqual(count_packets(output, "0:v"), 60 * 25)
                # The demuxer trims AAC's padding at both ends.
                self.assertLessEqual(count_packets(video, "0:a") - count_packets(output, "0:a"), 2)

    def test_muxing_through_a_long_silence(self):
        video, output = self.folder / "video.mkv", self.folder / "out.mp4"
        speech = self.write_speech("speech.wav", SENTENCES[4:], pause_s=100)
        ffmpeg("-f", "lavfi", "-i", "color=s=32x32:r=2:d=103", "-i", speech, "-c:a", "aac", video)
        self.succeed(PIPELINES / "mux", video, output, *PROPERTIES)
        self.assert_nearly_heard(" ".join(read_cues(output)[0][2]), OTHER)
        self.assertEqual(count_packets(output, "0:v"), 206)

    def test_a_failure_keeps_the_earlier_file(self):
        mute = self.folder / "mute.mp4"
        ffmpeg("-f", "lavfi", "-i", "color=s=64x64:d=1", mute)
        for script, source, name, extra, expected in [
            ("subtitles", mute, "good.srt", [], "audio track"),
            ("subtitles", SHORT, "good.srt", ["language-code=klingon"], "klingon"),
            ("subtitles", "missing.wav", "good.srt", [], "cannot read"),
            ("mux", mute, "good.mkv", [], "audio track"),
            ("mux", SHORT, "good.mkv", [], "video track"),
        ]:
            with self.subTest(script=script, source=source):
                good = self.folder / name
                good.write_text("earlier work")
                result = run(PIPELINES / script, source, good, *PROPERTIES, *extra)
                self.assertEqual(result.returncode, 1)
                self.assertIn(expected, result.stderr)
                self.assertEqual(good.read_text(), "earlier work")
                self.assertEqual(list(self.folder.glob("*.part")), [])

    def test_ctrl_c_keeps_the_earlier_file(self):
        speech, good = self.write_speech("long.wav", SENTENCES * 40), self.folder / "good.srt"
        good.write_text("earlier work")
        process = self.start(PIPELINES / "subtitles", speech, good, *PROPERTIES)
        process.wait_for("%")
        process.signal(signal.SIGINT)
        self.assertEqual(process.wait(), 130)
        self.assertEqual(good.read_text(), "earlier work")
        self.assertEqual(self.list_files(), ["good.srt", "long.wav"])


class Live(Case):
    def interrupt(self, process):
        process.signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0, process.err())

    def test_microphone(self):
        env = self.start_sound_server()
        process = self.start(PIPELINES / "microphone", *PROPERTIES, env=env)
        process.wait_for("Listening")
        self.succeed("paplay", self.write_speech("speech.wav", SENTENCES[4:]), env=env)
        wait_until(process.out, process.err)
        self.interrupt(process)
        self.assert_nearly_heard(process.out(), OTHER)

    def test_rtp(self):
        process = self.start(PIPELINES / "rtp-receive", "0", *PROPERTIES)
        process.wait_for("Listening")
        port = str(process.find_udp_port())
        self.succeed(PIPELINES / "rtp-send", self.write_speech("speech.wav", SENTENCES[4:]), port)
        wait_until(process.out, process.err)
        self.interrupt(process)
        self.assert_nearly_heard(process.out(), OTHER)

    def test_the_overlay_draws_captions_and_drops_no_frame(self):
        n_frames, width, height = 150, 320, 180
        frames = self.folder / "frames"
        env = {
            **self.start_sound_server(),
            "VIDEO_SOURCE": f"videotestsrc is-live=true pattern=black num-buffers={n_frames} "
            f"! video/x-raw,format=I420,width={width},height={height},framerate=25/1",
            "VIDEO_SINK": f"video/x-raw,format=I420 ! filesink location={frames} sync=true",
        }
        process = self.start(PIPELINES / "overlay", *PROPERTIES, env=env)
        process.wait_for("Captioning")
        self.succeed("paplay", SHORT, env=env)
        size = width * height * 3 // 2
        wait_until(lambda: frames.stat().st_size >= (n_frames - 1) * size, process.err)
        self.interrupt(process)

        data = frames.read_bytes()
        self.assertEqual(len(data), n_frames * size)
        pictures = [data[i : i + width * height] for i in range(0, len(data), size)]
        captioned = [picture for picture in pictures if max(picture) > 200]
        self.assertGreater(len(captioned), 10)
        self.assertGreater(len(set(captioned)), 1)


class Examples(Case):
    def test_embedding_in_c_and_python(self):
        speech = SENTENCES[2][0]
        for program in (BUILD / "pipelines/embed", PIPELINES / "examples/embed.py"):
            with self.subTest(program.name):
                output = self.succeed(program, speech, "tiny").stdout
                final = " ".join(re.findall("^final: (.*)", output, re.M))
                self.assert_heard(final, speech)
                self.assertRegex(output, r"(?m)^partial: \w")
                starts, words = zip(*re.findall(r"^meta: (\S+) (.*)", output, re.M), strict=True)
                self.assertEqual("".join(words), final.replace(" ", ""))
                self.assertGreater(float(starts[-1]), 3)
                self.assertEqual(run(program, "missing.wav", "tiny").returncode, 1)

    def test_the_library_alone(self):
        program = BUILD / "pipelines/library"
        self.assertNotIn("libgst", self.succeed("ldd", program).stdout)
        output = self.succeed(program, "tiny", input=ffmpeg("-i", SHORT, "-f", "f32le", "-")).stdout
        words = [line.split("\t")[3] for line in output.decode().splitlines()]
        self.assert_heard(" ".join(words), SHORT)


class Quickstart(Case):
    def quickstart(self, missing, *arguments):
        env = self.stand_in_for_setup(missing)
        return self.succeed(PIPELINES / "quickstart", *arguments, env=env, cwd=self.folder)

    def test_it_installs_only_what_is_missing(self):
        shutil.copy(SHORT, self.folder / "my talk.wav")
        heard = self.quickstart("", "my talk.wav", *TINY).stdout
        self.assert_heard(heard, SHORT, latency_ms=FILE_MS)
        self.assertFalse((self.folder / "apt.log").exists())

        self.quickstart("meson glslc", "my talk.wav", *TINY)
        calls = (self.folder / "apt.log").read_text()
        self.assertRegex(calls, "^.*update\n.*--no-install-recommends meson glslc\n$")


if __name__ == "__main__":
    unittest.main()
