# SPDX-License-Identifier: LGPL-2.1-or-later
"""What the tests of the command and of the pipelines share: speech, processes and a microphone."""

import functools
import os
import re
import signal
import subprocess
import tempfile
import time
import unittest
import wave
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.setdefault("STENO_BUILD_DIR", str(ROOT / "build"))).resolve()
STENO = BUILD / "gst/tool/steno"
TINY = ["--model", "tiny", "--language", "en", "--backend", "cpu", "--threads", "1"]
# The default latencies: the element's, and the command's for files.
LIVE_MS, FILE_MS = 1500, 30000
# Only a failure waits this long.
PATIENCE_S = 120

LIBRIVOX = Path("/usr/share/pocketsphinx/test/data/librivox")
SENTENCES = [
    (LIBRIVOX / f"{name}.wav", text)
    for text, name in re.findall(
        r"<s> (.*) </s> \((.*)\)", (LIBRIVOX / "transcription").read_text()
    )
]
# Three seconds each.
SHORT, OTHER = SENTENCES[1][0], SENTENCES[4][0]


def split_words(text):
    return re.findall(r"[a-z']+", text.lower().replace("mr.", "mister"))


def count_errors(reference, heard):
    row = list(range(len(heard) + 1))
    for i, expected in enumerate(reference, 1):
        above, row = row, [i]
        for j, word in enumerate(heard, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != expected)))
    return row[-1]


def read_samples(path):
    with wave.open(str(path)) as source:
        return source.readframes(source.getnframes())


def run(*command, **options):
    options.setdefault("stdin", None if "input" in options else subprocess.DEVNULL)
    options.setdefault("stdout", subprocess.PIPE)
    options.setdefault("stderr", subprocess.PIPE)
    options.setdefault("errors", None if "input" in options else "surrogateescape")
    # timeout(1) ends a script's children too.
    return subprocess.run(("timeout", "-s", "KILL", str(PATIENCE_S), *command), **options)


def ffmpeg(*arguments):
    """Returns what it wrote to standard output."""
    result = run("ffmpeg", "-v", "error", "-y", *arguments, input=b"")
    assert result.returncode == 0, result.stderr
    return result.stdout


def read_cues(path):
    """(start, end, lines) of each cue of a file's first subtitle track, as ffmpeg reads it."""
    cues = []
    for block in ffmpeg("-i", path, "-map", "0:s:0", "-f", "srt", "-").decode().split("\n\n"):
        if block.strip():
            _, times, *lines = block.strip().splitlines()
            start, end = (
                int(h) * 3600 + int(m) * 60 + int(s) + int(ms) / 1000
                for h, m, s, ms in re.findall(r"(\d+):(\d+):(\d+),(\d+)", times)
            )
            cues.append((start, end, [re.sub(r"<[^>]*>", "", line) for line in lines]))
    return cues


@functools.cache
def own_words(path, latency_ms=LIVE_MS):
    """What libsteno alone hears in a 16 kHz mono WAV file, with the options of TINY."""
    result = run(BUILD / "tests/engine/transcribe", *TINY, "--latency", str(latency_ms), path)
    assert result.returncode == 0 and result.stdout.split(), result.stderr
    return result.stdout.split()


def wait_until(condition, explain=lambda: ""):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited in vain\n{explain()}"
        time.sleep(0.02)
    return value


class Process:
    """A program in the background, whose output goes to files that can be read at any time."""

    def __init__(self, folder, command, **options):
        stem = Path(tempfile.mkdtemp(dir=folder, prefix=".process"))
        self.paths = stem / "out", stem / "err"
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(self.paths[0], "w") as out, open(self.paths[1], "w") as err:
            self.popen = subprocess.Popen(
                command, stdout=out, stderr=err, start_new_session=True, **options
            )

    def out(self):
        return self.paths[0].read_text(errors="replace")

    def err(self):
        return self.paths[1].read_text(errors="replace")

    def wait_for(self, pattern):
        def find():
            has_ended = self.popen.poll() is not None
            match = re.search(pattern, self.err() + self.out())
            assert match or not has_ended, f"ended without {pattern!r}\n{self.err()}"
            return match

        return wait_until(find, lambda: self.err() + self.out())

    def find_udp_port(self):
        """The one that it has bound, having asked for any."""
        sockets = {os.path.realpath(fd) for fd in Path(f"/proc/{self.popen.pid}/fd").iterdir()}
        for line in Path("/proc/net/udp").read_text().splitlines()[1:]:
            fields = line.split()
            if any(name.endswith(f"socket:[{fields[9]}]") for name in sockets):
                return int(fields[1].partition(":")[2], 16)
        raise AssertionError("no UDP port is bound")

    def signal(self, number):
        """To the whole group, as a terminal does."""
        os.killpg(self.popen.pid, number)

    def wait(self):
        return self.popen.wait(PATIENCE_S)

    def close(self):
        if self.popen.poll() is None:
            self.signal(signal.SIGKILL)
        self.wait()
        if self.popen.stdin:
            self.popen.stdin.close()


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="steno-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        os.environ["LSAN_OPTIONS"] = (
            f"exitcode=0:log_path={self.folder}/.asan:suppressions={ROOT}/tests/tool/leaks.supp"
        )
        self.addCleanup(self.check_sanitizer_logs)

    def check_sanitizer_logs(self):
        """GLib drops its first table of quarks on purpose, and no suppression can single it out."""
        for path in self.folder.glob(".asan.*"):
            report = path.read_text()
            if "SUMMARY" in report and ": 16384 byte(s) leaked in 1 allocation" not in report:
                self.fail(report)

    def start(self, *command, **options):
        process = Process(self.folder, command, **options)
        # A race halts the program, and its clients' errors would not say why.
        self.addCleanup(lambda: self.assertFalse("ThreadSanitizer" in process.err(), process.err()))
        self.addCleanup(process.close)
        return process

    def succeed(self, *command, **options):
        result = run(*command, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result

    def list_files(self):
        return sorted(path.name for path in self.folder.iterdir() if path.name[0] != ".")

    def assert_heard(self, heard, *paths, **options):
        """The very words that libsteno hears in each file."""
        expected = [word for path in paths for word in own_words(path, **options)]
        self.assertEqual(heard.split(), expected)

    def assert_nearly_heard(self, heard, *paths, **options):
        """After a lossy codec, a sound server or a prompt: one word a file may differ."""
        expected = " ".join(word for path in paths for word in own_words(path, **options))
        errors = count_errors(split_words(expected), split_words(heard))
        self.assertLessEqual(errors, len(paths), f"heard {heard!r}, not {expected!r}")

    def assert_cues(self, path, words, duration_s):
        cues = read_cues(path)
        lines = [line for _, _, cue_lines in cues for line in cue_lines]
        self.assertEqual(" ".join(lines).split(), words)
        self.assertLessEqual(max(map(len, lines)), 42)
        times = [0, *(time_s for cue in cues for time_s in cue[:2]), duration_s + 2]
        self.assertEqual(times, sorted(times))
        return cues

    def write_speech(self, name, sentences, pause_s=0.5):
        path = self.folder / name
        with wave.open(str(path), "w") as target:
            target.setparams((1, 2, 16000, 0, "NONE", ""))
            for sentence, _ in sentences:
                target.writeframes(read_samples(sentence) + bytes(2 * int(16000 * pause_s)))
        return path

    def stand_in_for_setup(self, missing=""):
        """Returns an environment whose apt and ninja leave the machine and the build alone."""
        for name, body in {
            "dpkg-query": f'[ "$1" = -W ] || exec /usr/bin/dpkg-query "$@"\n'
            f'case " {missing} " in *" $4 "*) exit 1;; esac; printf "ii "',
            "apt-get": f'echo "$*" >>{self.folder}/apt.log',
            "sudo": 'exec "$@"',
            "ninja": ":",
        }.items():
            (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (self.folder / name).chmod(0o755)
        return {**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def start_sound_server(self):
        """Returns the environment in which the default source plays what paplay is given."""
        address = self.folder / ".pulse-socket"
        private = {"HOME": str(self.folder / ".home"), "XDG_RUNTIME_DIR": str(self.folder / ".run")}
        for path in private.values():
            os.mkdir(path, 0o700)
        self.sound_server = self.start(
            "pulseaudio",
            "-n",
            "--exit-idle-time=-1",
            "--use-pid-file=no",
            f"--load=module-native-protocol-unix auth-anonymous=1 socket={address}",
            "--load=module-null-sink sink_name=mic norewinds=1 "
            "sink_properties=device.description=Lectern",
            env={"PATH": os.environ["PATH"], **private},
        )
        env = {**os.environ, "PULSE_SERVER": f"unix:{address}"}
        env.pop("PULSE_SOURCE", None)
        wait_until(
            lambda: run("pactl", "set-default-source", "mic.monitor", env=env).returncode == 0,
            self.sound_server.err,
        )
        return env
