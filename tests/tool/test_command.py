# SPDX-License-Identifier: LGPL-2.1-or-later
"""`steno transcribe`, `fetch` and `devices`, run as a user runs them."""

import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import (
    FILE_MS,
    OTHER,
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

TRANSCRIBE = [STENO, "transcribe", *TINY]


class Usage(Case):
    def test_help_and_version(self):
        self.assertRegex(self.succeed(STENO, "--version").stdout, r"^steno \d+\.\d+\.\d+\n$")
        overview = self.succeed(STENO, "--help").stdout
        for command in ("transcribe", "serve", "fetch", "devices"):
            self.assertIn(command, overview)
            self.assertIn(f"steno {command}", self.succeed(STENO, command, "--help").stdout)

    def test_misuse_exits_with_2_and_says_what_is_wrong(self):
        shutil.copy(SHORT, self.folder / "copy.wav")
        for arguments, expected in [
            ([], "Usage"),
            (["dance"], "Unknown command 'dance'"),
            ([SHORT], "steno transcribe"),
            (["devices", "extra"], "extra"),
            (["transcribe"], "files or --mic"),
            (["transcribe", "--mic", SHORT], "files or --mic"),
            (["transcribe", "--colour", SHORT], "--colour"),
            (["transcribe", "-f", "doc", SHORT], "srt"),
            (["transcribe", "-j", "0", SHORT], "--jobs"),
            (["transcribe", "--latency", "-5", SHORT], "latency"),
            (["transcribe", "--backend", "abacus", SHORT], "vulkan"),
            (["transcribe", "--set", "colour=red", SHORT], "colour"),
            (["transcribe", "--set", "colour", SHORT], "PROPERTY=VALUE"),
            (["transcribe", "-f", "srt", SHORT, OTHER], "--output-dir"),
            (["transcribe", "-d", "out", "a/x.wav", "b/x.mp3"], "both be written"),
            (["transcribe", "copy.wav", "-o", "./copy.wav"], "both the input and the output"),
            (["serve", "--port", "70000"], "65535"),
        ]:
            with self.subTest(arguments):
                result = run(STENO, *arguments, cwd=self.folder)
                self.assertEqual(result.returncode, 2, result.stderr)
                self.assertIn(expected, result.stderr)

    def test_a_bad_setting_is_reported_once_for_all_files(self):
        for option, value in [
            ("--language", "klingon"),
            ("--precision", "f7"),
            ("--model", str(self.folder)),
            ("--backend", "metal"),
        ]:
            with self.subTest(option):
                result = run(*TRANSCRIBE, option, value, SHORT, OTHER)
                self.assertEqual(result.returncode, 1)
                self.assertEqual(result.stderr.count("steno: "), 1, result.stderr)
                self.assertIn(value, result.stderr.lower())

    def test_a_warning_about_a_setting_comes_once(self):
        result = self.succeed(*TRANSCRIBE, "--latency", "200", SHORT)
        self.assertEqual(result.stderr.count("warning: "), 1, result.stderr)

    def test_fetch_prints_the_folder_or_fails(self):
        folder = Path(self.succeed(STENO, "fetch", "tiny").stdout.strip())
        self.assertTrue((folder / "model.safetensors").exists())
        offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(self.folder)}
        result = run(STENO, "fetch", "tiny", env=offline)
        self.assertEqual(result.returncode, 1)
        self.assertIn("whisper-tiny", result.stderr)

    def test_devices_says_why_a_back_end_is_unavailable(self):
        env = {**self.start_sound_server(), "TRANSCRIBE_BACKENDS": "cpu"}
        listing = self.succeed(STENO, "devices", env=env).stdout
        self.assertRegex(listing, r"\n  cpu.*\(cpu, ")
        self.assertRegex(listing, r"\n  vulkan: none\. .*mask")
        self.assertIn("Monitor of Lectern (default)", listing)


class Files(Case):
    def test_several_files_come_in_order_with_the_plugin_found_unaided(self):
        env = {**os.environ, "GST_REGISTRY": str(self.folder / "registry")}
        env.pop("GST_PLUGIN_PATH", None)
        result = self.succeed(*TRANSCRIBE, SHORT, OTHER, env=env)
        self.assert_heard(result.stdout, SHORT, OTHER, latency_ms=FILE_MS)
        self.assertTrue(result.stdout.endswith("\n"))
        self.assertEqual(result.stderr, "")

    def test_every_format_has_the_same_words(self):
        speech = self.write_speech("speech.wav", SENTENCES[:3])
        for extension in ("txt", "srt", "vtt", "jsonl"):
            self.succeed(*TRANSCRIBE, speech, "-o", speech.with_suffix(f".{extension}"))

        text = speech.with_suffix(".txt").read_text()
        self.assert_heard(text, speech, latency_ms=FILE_MS)
        records = list(map(json.loads, speech.with_suffix(".jsonl").read_text().splitlines()))
        self.assertEqual(" ".join(record["text"] for record in records).split(), text.split())
        for extension in (".srt", ".vtt"):
            cues = self.assert_cues(speech.with_suffix(extension), text.split(), 17)
            self.assertAlmostEqual(cues[0][0], records[0]["words"][0]["start"], delta=0.01)

    def test_cues_of_a_transport_stream_count_from_its_start(self):
        stream, cues = self.folder / "late.ts", self.folder / "late.srt"
        ffmpeg("-i", SHORT, "-c:a", "mp2", "-output_ts_offset", "5000", stream)
        self.succeed(*TRANSCRIBE, stream, "-o", cues)
        self.assertLess(read_cues(cues)[0][0], 1)

    def test_odd_names_at_once(self):
        names = ["-dash", "a b ! c", 'it\'s "q" \\ 100%', "日本語#?", os.fsdecode(b"latin\xe9")]
        for name in names:
            shutil.copy(OTHER, self.folder / f"{name}.wav")
        self.succeed(
            *TRANSCRIBE,
            *("--prompt", "Zoë", "-d", "new/out", "--"),
            *(f"{name}.wav" for name in names),
            cwd=self.folder,
            env={**os.environ, "LC_ALL": "C"},
        )
        for name in names:
            heard = (self.folder / f"new/out/{name}.txt").read_text()
            self.assert_nearly_heard(heard, OTHER, latency_ms=FILE_MS)

    def test_a_video_and_standard_input(self):
        video = self.folder / "video.mp4"
        ffmpeg("-f", "lavfi", "-i", "color=s=64x64:d=3", "-i", SHORT, "-c:a", "alac", video)
        result = self.succeed(*TRANSCRIBE, video, "-", input=OTHER.read_bytes())
        self.assert_heard(result.stdout.decode(), SHORT, OTHER, latency_ms=FILE_MS)

    def test_silence_gives_a_valid_empty_transcript(self):
        silence = self.folder / "silence.wav"
        ffmpeg("-f", "lavfi", "-i", "anullsrc=d=0.3", silence)
        self.assertEqual(self.succeed(*TRANSCRIBE, "-f", "vtt", silence).stdout, "WEBVTT\n\n")

    def test_a_terminal_gets_a_progress_bar(self):
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, device)
        os.set_blocking(terminal, False)
        self.succeed(*TRANSCRIBE, SHORT, "-o", self.folder / "out.txt", stderr=device)
        self.assertRegex(os.read(terminal, 65536).decode(), r"\[[# ]+\] +\d+%")


class Failures(Case):
    def setUp(self):
        super().setUp()
        self.good = self.folder / "good.txt"
        self.good.write_text("earlier work\n")

    def assert_untouched(self):
        self.assertEqual(self.good.read_text(), "earlier work\n")
        self.assertEqual(list(self.folder.glob("*.part")), [])

    def test_bad_inputs_are_named_and_cost_the_others_nothing(self):
        ffmpeg("-f", "lavfi", "-i", "color=s=64x64:d=1", self.folder / "good.mkv")
        (self.folder / "empty.wav").touch()
        (self.folder / "junk.mp3").write_bytes(bytes(range(256)) * 99)
        (self.folder / "folder").mkdir()
        ffmpeg("-i", SHORT, self.folder / "cut.mp4")
        os.truncate(self.folder / "cut.mp4", 9000)
        expected = {
            "good.mkv": "no audio track",
            "empty.wav": "No audio was found",
            "junk.mp3": "No audio was found",
            "cut.mp4": "No audio was found",
            "missing.wav": "No such file",
            "folder": "directory",
        }
        result = run(*TRANSCRIBE, "-d", ".", *expected, SHORT, cwd=self.folder)
        self.assertEqual(result.returncode, 1)
        for name, reason in expected.items():
            self.assertRegex(result.stderr, f"steno: {name}: .*{reason}")
        self.assert_heard(
            (self.folder / f"{SHORT.stem}.txt").read_text(), SHORT, latency_ms=FILE_MS
        )
        self.assertEqual(len(list(self.folder.glob("*.txt"))), 2)
        self.assert_untouched()

    def test_an_interruption_keeps_the_earlier_file(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            process = self.start(
                *TRANSCRIBE, "--latency", "1500", "-", "-o", self.good, stdin=subprocess.PIPE
            )
            process.popen.stdin.write(SENTENCES[0][0].read_bytes()[:150000])
            process.popen.stdin.flush()
            wait_until(lambda: any(path.stat().st_size for path in self.folder.glob("*.part")))
            process.signal(number)
            self.assertEqual(process.wait(), -number)
            self.assert_untouched()

    def test_a_failed_write_keeps_the_earlier_file(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

        result = run(*TRANSCRIBE, SHORT, "-o", self.good, preexec_fn=limit_file_size)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "Cannot write .*good.txt")
        self.assert_untouched()

    def test_an_output_that_cannot_be_written(self):
        for path in ("/dev/full", self.folder / "missing/out.txt"):
            result = run(*TRANSCRIBE, SHORT, "-o", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"Cannot write {path}", result.stderr)

    def test_a_replaced_file_keeps_its_link_and_permissions(self):
        self.good.chmod(0o600)
        (self.folder / "link.txt").symlink_to(self.good)
        self.succeed(*TRANSCRIBE, SHORT, "-o", self.folder / "link.txt")
        self.assert_heard(self.good.read_text(), SHORT, latency_ms=FILE_MS)
        self.assertEqual(self.good.stat().st_mode & 0o777, 0o600)


class Microphone(Case):
    def speak(self):
        env = self.start_sound_server()
        process = self.start(*TRANSCRIBE, "--mic", "-o", self.folder / "notes.txt", env=env)
        process.wait_for("Listening to Monitor of Lectern")
        self.succeed("paplay", self.write_speech(".speech.wav", SENTENCES[4:]), env=env)
        wait_until(lambda: any(path.stat().st_size for path in self.folder.glob("*.part")))
        return process

    def test_ctrl_c_completes_the_transcript(self):
        process = self.speak()
        process.signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0, process.err())
        self.assert_nearly_heard((self.folder / "notes.txt").read_text(), OTHER)
        self.assertEqual(self.list_files(), ["notes.txt"])

    def test_words_outlive_a_microphone_that_fails(self):
        process = self.speak()
        self.sound_server.close()
        self.assertEqual(process.wait(), 1)
        self.assertTrue(Path(process.wait_for("so far is in (.*)")[1]).read_text().strip())

    def test_an_absent_microphone_is_an_error(self):
        result = run(*TRANSCRIBE, "--mic-name", "Trumpet", env=self.start_sound_server())
        self.assertEqual(result.returncode, 1)
        self.assertIn("No microphone is called 'Trumpet'", result.stderr)


if __name__ == "__main__":
    unittest.main()
