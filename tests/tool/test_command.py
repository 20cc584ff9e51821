# SPDX-License-Identifier: LGPL-2.1-or-later
"""`steno transcribe`, `fetch` and `devices`, run as a user runs them."""

import json
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from harness import (
    FILE_MS,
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
        (self.folder / "link.txt").symlink_to("copy.wav")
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
            (["transcribe", "--track", "0", SHORT], "from 1"),
            (["transcribe", "--start", "soon", SHORT], "1:30"),
            (["transcribe", "--duration", "0", SHORT], "above zero"),
            (["transcribe", "--speakers", "A,,B", SHORT], "names"),
            (["transcribe", "--mic", "--split-channels"], "are for files"),
            (["transcribe", "--mic", "-f", "srt,vtt"], "a file each"),
            (["transcribe", "--max-lines", "9", SHORT], "1 to 4"),
            (["transcribe", "-o", "a.srt", "-o", "./a.srt", SHORT], "twice"),
            (["transcribe", "-f", "tsv", "-o", "a.srt", "-o", "a.vtt", SHORT], "format tsv"),
            (["transcribe", SHORT, "-o", "copy.wav"], "holds media"),
            (["transcribe", SHORT, "-o", "link.txt"], "holds media"),
            (["serve", "--port", "70000"], "65535"),
        ]:
            with self.subTest(arguments):
                result = run(STENO, *arguments, cwd=self.folder)
                self.assertEqual(result.returncode, 2, result.stderr)
                self.assertIn(expected, result.stderr)

    def test_the_manual_and_the_completion_know_every_option(self):
        manual = (ROOT / "gst/tool/steno.1").read_text().replace("\\-", "-")
        script = (
            'source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _steno; echo "${COMPREPLY[@]}"'
        )

        def complete(*words):
            completion = ROOT / "gst/tool/steno.bash"
            return self.succeed("bash", "-c", script, completion, STENO, *words).stdout.split()

        for command in ("transcribe", "serve", "fetch"):
            listed = self.succeed(STENO, command, "--help").stdout
            options = set(re.findall(r"(?m)^  (?:-\w, )?(--[a-z-]+)", listed))
            self.assertEqual(set(complete(command, "--")), options)
            self.assertEqual([x for x in options if not re.search(rf"{x}(?![a-z-])", manual)], [])
        self.assertEqual(complete("tr"), ["transcribe"])
        self.assertEqual(complete("transcribe", "-f", "srt,js"), ["srt,json", "srt,jsonl"])
        self.assertEqual(complete("transcribe", "--model", "=", "par"), ["parakeet"])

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
        self.assertEqual(self.succeed(*TRANSCRIBE, SHORT).stderr, "")

    def test_packing_the_weights_shows_its_progress_once(self):
        models = Path(self.succeed(STENO, "fetch", "tiny").stdout.strip())
        env = {**os.environ, "XDG_CACHE_HOME": str(self.folder)}
        first, second = (self.succeed(*TRANSCRIBE, "-m", models, SHORT, env=env) for _ in range(2))
        self.assertRegex(first.stderr, r"\[#+ *\] +\d+% preparing the model")
        self.assertEqual(second.stderr, "")

    def test_every_format_has_the_same_words(self):
        speech = self.write_speech("speech.wav", SENTENCES[:3])
        self.succeed(*TRANSCRIBE, speech, "-f", "txt,srt,vtt,json,jsonl,tsv", cwd=self.folder)

        text = speech.with_suffix(".txt").read_text()
        self.assert_heard(text, speech, latency_ms=FILE_MS)
        records = list(map(json.loads, speech.with_suffix(".jsonl").read_text().splitlines()))
        self.assertEqual(" ".join(record["text"] for record in records).split(), text.split())
        for extension in (".srt", ".vtt"):
            cues = self.assert_cues(speech.with_suffix(extension), text.split(), 17)
            self.assertAlmostEqual(cues[0][0], records[0]["words"][0]["start"], delta=0.01)
        document = json.loads(speech.with_suffix(".json").read_text())
        self.assertEqual((document["text"].split(), document["language"]), (text.split(), "en"))
        rows = [row.split("\t") for row in speech.with_suffix(".tsv").read_text().splitlines()]
        self.assertEqual([row[2] for row in rows], ["text", *text.splitlines()])
        starts_ms = [round(1000 * segment["start"]) for segment in document["segments"]]
        self.assertEqual([int(row[0]) for row in rows[1:]], starts_ms)

    def test_a_part_in_narrow_cues_with_the_language_by_name(self):
        speech = self.write_speech("speech.wav", [SENTENCES[0], SENTENCES[4], SENTENCES[1]])
        options = "-l English --start 0:07.6 --duration 3.29 --max-line-length 20 --max-lines 1"
        self.succeed(*TRANSCRIBE, speech, *options.split(), "-o", self.folder / "part.srt")
        cues = read_cues(self.folder / "part.srt")
        self.assert_heard(" ".join(line for _, _, (line,) in cues), OTHER, latency_ms=FILE_MS)
        self.assertLessEqual(max(len(line) for _, _, (line,) in cues), 20)
        self.assertAlmostEqual(cues[0][0], 7.8, delta=0.3)

    def test_two_who_speak_at_once_are_both_heard(self):
        call = self.folder / "call.wav"
        merge = (
            "[0]apad=whole_dur=6[a];[1]adelay=2000,apad=whole_dur=6[b];[a][b]join=map=0.0-FL|1.0-FR"
        )
        ffmpeg("-i", SHORT, "-i", OTHER, "-filter_complex", merge, call)
        self.succeed(*TRANSCRIBE, call, "--split-channels", "-f", "jsonl,json", "-o", call)
        for records in (
            list(map(json.loads, (self.folder / "call.wav.jsonl").read_text().splitlines())),
            json.loads((self.folder / "call.wav.json").read_text())["segments"],
        ):
            self.assertEqual(
                [record["speaker"] for record in (records[0], records[-1])], ["1", "2"]
            )

        lines = self.succeed(*TRANSCRIBE, call, "--speakers", "Agent,Caller").stdout
        for label, path in (("Agent", SHORT), ("Caller", OTHER)):
            heard = " ".join(re.findall(f"(?m)^{label}: (.*)", lines))
            self.assert_nearly_heard(heard, path, latency_ms=FILE_MS)
        self.assertIn("the audio has 2", run(*TRANSCRIBE, call, "--speakers", "A,B,C").stderr)

    def test_translation_is_asked_of_the_model(self):
        speech, text = self.folder / "spanish.wav", "Muchas gracias por todo. Yo tengo un problema."
        self.succeed("espeak-ng", "-v", "es", "-s", "130", "-w", speech, text)
        heard = self.succeed(*TRANSCRIBE, "-l", "Spanish", "--translate", speech).stdout
        self.assertRegex(heard, r"(?s)Thank you.*problem\b")

    def test_cues_of_a_transport_stream_count_from_its_start(self):
        stream, cues = self.folder / "late.ts", self.folder / "late.srt"
        ffmpeg("-i", SHORT, "-c:a", "mp2", "-output_ts_offset", "5000", stream)
        self.succeed(*TRANSCRIBE, stream, "-o", cues, "-o", self.folder / "late.json")
        self.assertLess(read_cues(cues)[0][0], 1)
        record = json.loads((self.folder / "late.json").read_text().splitlines()[0])
        self.assertAlmostEqual(record["words"][0]["start"], read_cues(cues)[0][0], delta=0.001)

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
        result = self.succeed(*TRANSCRIBE, "-f", "vtt", silence)
        self.assertEqual(result.stdout, "WEBVTT\n\n")
        self.assertIn("No speech was found", result.stderr)

    def test_a_terminal_gets_a_progress_bar(self):
        terminal, device = pty.openpty()
        self.addCleanup(os.close, terminal)
        self.addCleanup(os.close, device)
        os.set_blocking(terminal, False)
        self.succeed(
            *TRANSCRIBE,
            SHORT,
            "-o",
            self.folder / "out.txt",
            stderr=device,
            env={**os.environ, "TERM": "xterm"},
        )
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
            result = run(*TRANSCRIBE, SHORT, "-o", self.good, "-o", path)
            self.assertEqual(result.returncode, 1)
            self.assertIn(f"Cannot write {path}", result.stderr)
            self.assert_untouched()

    def test_a_descriptor_a_fifo_and_a_dangling_link_are_honoured(self):
        fifo, link = self.folder / "fifo", self.folder / "link.txt"
        os.mkfifo(fifo)
        link.symlink_to("target.txt")
        reader = self.start("cat", fifo)
        with self.good.open("a") as log:
            self.succeed(
                *TRANSCRIBE, SHORT, "-o", "/dev/stdout", "-o", fifo, "-o", link, stdout=log
            )
        reader.wait()
        self.assert_heard(reader.out(), SHORT, latency_ms=FILE_MS)
        self.assertEqual(self.good.read_text(), "earlier work\n" + reader.out())
        self.assertEqual((self.folder / "target.txt").read_text(), reader.out())

    def test_a_fifo_that_nobody_reads_can_be_interrupted(self):
        os.mkfifo(self.folder / "fifo")
        process = self.start(*TRANSCRIBE, SHORT, "-o", self.good, "-o", self.folder / "fifo")
        wait_until(lambda: list(self.folder.glob("*.part")), process.err)
        process.signal(signal.SIGINT)
        self.assertEqual(process.wait(), -signal.SIGINT)
        self.assert_untouched()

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

    def add_output(self, name, env):
        properties = f"sink_properties=device.description={name.title()}"
        self.succeed(
            "pactl",
            "load-module",
            "module-null-sink",
            f"sink_name={name}",
            "norewinds=1",
            properties,
            env=env,
        )

    def test_the_default_source_is_recorded_and_followed(self):
        env = self.start_sound_server()
        for name in ("second", "third"):
            self.add_output(name, env)
        self.succeed("pactl", "set-default-source", "second.monitor", env=env)
        self.assertIn("of Second (default)", self.succeed(STENO, "devices", env=env).stdout)
        process = self.start(*TRANSCRIBE, "--mic", env=env)
        process.wait_for("Listening to Monitor of Second")
        self.succeed("pactl", "set-default-source", "third.monitor", env=env)
        process.wait_for("changed: now listening to Monitor of Third")

    def test_the_desktop_and_the_microphone_are_labelled(self):
        env = self.start_sound_server()
        for name in ("speakers", "headphones"):
            self.add_output(name, env)
        self.succeed("pactl", "set-default-sink", "speakers", env=env)
        process = self.start(*TRANSCRIBE, "--mic", "--desktop", env=env)
        process.wait_for("Listening to Monitor of Speakers")
        self.succeed("pactl", "set-default-sink", "headphones", env=env)
        process.wait_for("now listening to Monitor of Headphones")
        speech = self.write_speech("speech.wav", SENTENCES[4:])
        for device in ("headphones", "mic"):
            self.succeed("paplay", "-d", device, speech, env=env)
        process.wait_for("Mic: ")
        process.signal(signal.SIGINT)
        self.assertEqual(process.wait(), 0, process.err())
        self.assertRegex(process.out(), r"\A(Desktop: .*\n)+(Mic: .*\n)+\Z")
        for label in ("Desktop", "Mic"):
            self.assert_nearly_heard(" ".join(re.findall(f"{label}: (.*)", process.out())), OTHER)

    def test_an_absent_microphone_is_an_error(self):
        result = run(*TRANSCRIBE, "--mic-name", "Trumpet", env=self.start_sound_server())
        self.assertEqual(result.returncode, 1)
        self.assertIn("No microphone is called 'Trumpet'", result.stderr)


class Terminal(Case):
    COLUMNS = 30

    def tmux(self, *arguments, **options):
        socket = self.folder / ".tmux"
        return self.succeed(
            "tmux", "-u", "-f", "/dev/null", "-S", socket, *arguments, **options
        ).stdout

    def open_terminal(self, *arguments, **options):
        command = shlex.join(map(str, [*TRANSCRIBE, *arguments])) + '; echo "status $?"; cat'
        size = ["-x", str(self.COLUMNS), "-y", "40"]
        self.tmux("new-session", "-d", *size, "sh", "-c", f"trap : INT; {command}", **options)
        self.addCleanup(self.tmux, "kill-server")

    def wait_for(self, pattern, *options):
        def capture():
            return self.tmux("capture-pane", "-p", *options)

        return wait_until(lambda: re.search(pattern, capture(), re.S), capture)

    def test_partial_words_are_dimmed_and_then_replaced(self):
        speech, fifo = SENTENCES[0][0], self.folder / "fifo"
        os.mkfifo(fifo)
        self.open_terminal("--latency", "1500", fifo)
        with fifo.open("wb", buffering=0) as source:
            source.write(speech.read_bytes()[:120000])
            self.wait_for(r"\w.*\033\[2m ?\w", "-e")
            source.write(speech.read_bytes()[120000:])
        screen = self.wait_for("(.*)status 0", "-e")[1]
        self.assertEqual(screen.split(), own_words(speech))
        self.assertGreater(len(screen.splitlines()), 3)

    def test_the_level_and_the_words_show_while_a_file_is_written(self):
        env, notes = self.start_sound_server(), self.folder / "notes.txt"
        self.open_terminal("--mic", "-o", notes, env=env)
        self.wait_for(r"Listening.*\[ {10}\]")
        hum = self.folder / "hum.wav"
        ffmpeg("-f", "lavfi", "-i", "sine=d=120", "-ar", "8000", hum)
        player = self.start("paplay", hum, env=env)
        self.wait_for(r"\[#+ *\]")
        player.close()
        self.succeed("paplay", self.write_speech("speech.wav", SENTENCES[4:]), env=env)
        self.wait_for("himself")
        self.tmux("send-keys", "C-c")
        screen = self.wait_for(r"stop\.\n(.*)status 0", "-J")[1]
        self.assertEqual(screen.replace("^C", "").split(), notes.read_text().split())


if __name__ == "__main__":
    unittest.main()
