#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures `steno serve` against its targets, on a quiet machine. It needs only ffmpeg and Debian's
pocketsphinx-testdata. Exits with 1 if a target is missed."""

import argparse
import base64
import contextlib
import difflib
import json
import os
import re
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/server"))

import wire
from report import Report

STENO = Path(os.environ.get("STENO_BUILD_DIR", ROOT / "build")) / "gst/tool/steno"
SENTENCES = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
RATE = 24000  # as Realtime clients send
BYTES_PER_S = 2 * RATE
COMMIT_TARGETS_S = {"base": 0.15, "parakeet": 0.3}
TRIAL_S = 15


def decode(path: Path, rate: int = RATE, channels: int = 1) -> bytes:
    command = f"ffmpeg -v error -i {path} -ar {rate} -ac {channels} -f s16le -".split()
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def make_wav_header(n_bytes: int = 0xFFFFFFFF, rate: int = RATE, channels: int = 1) -> bytes:
    layout = (16, 1, channels, rate, 2 * channels * rate, 2 * channels, 16)
    whole = min(n_bytes + 36, 0xFFFFFFFF)
    return struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", whole, b"WAVEfmt ", *layout, b"data", n_bytes)


def cut(audio: bytes, seconds: float) -> list[bytes]:
    size = round(seconds * RATE) * 2
    return [audio[first : first + size] for first in range(0, len(audio), size)]


def send_in_real_time(client: socket.socket, pieces: list[bytes], seconds: float) -> None:
    start = time.monotonic()
    for index, piece in enumerate(pieces, 1):
        time.sleep(max(start + index * seconds - time.monotonic(), 0))
        client.sendall(piece)


def make_append(audio: bytes) -> bytes:
    event = {"type": "input_audio_buffer.append", "audio": base64.b64encode(audio).decode()}
    return wire.make_frame(json.dumps(event).encode())


def open_realtime(port: int) -> wire.Realtime:
    client = wire.Realtime(port).update(turn_detection=None)
    client.until("updated")
    return client


class Server:
    def __init__(self, options: list[str], log: Path) -> None:
        ports = ["--port", "0", "--http-port", "0", "--max-load", "0", "--max-connections", "10000"]
        with log.open("w") as target:
            self.process = subprocess.Popen([STENO, "serve", *ports, *options], stderr=target)
        while not (
            found := re.search(r"(?s)HTTP on \S+:(\d+).*audio on \S+:(\d+)\n", log.read_text())
        ):
            if self.process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        self.http, self.raw = map(int, found.groups())

    def get_peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def upload(self, pieces: list[bytes]) -> str:
        pieces = [wire.part_head("file"), *pieces, b"\r\n" + wire.FORM_END]
        headers = {**wire.FORM_TYPE, "Content-Length": sum(map(len, pieces))}
        client = wire.connect(self.http, wire.make_head("POST", wire.TRANSCRIPTIONS, headers))
        client.settimeout(None)
        for piece in pieces:
            client.sendall(piece)
        return json.loads(wire.read_answer(client).text)["text"]


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        self.report = Report(options.output, {"backend": options.backend})
        self.sentences = [decode(path) for path in SENTENCES]
        self.speech = b"".join(self.sentences)

    def choose(self, model: str) -> list[str]:
        return ["--model", model, "--language", "en", "--backend", self.options.backend]

    @contextlib.contextmanager
    def serve(self, model: str) -> Iterator[Server]:
        server = Server(self.choose(model), self.folder / "log")
        try:
            yield server
        finally:
            server.process.kill()
            server.process.wait()

    def commit(self) -> None:
        self.report.note("10 turns in real time, in pieces of 20 ms, timed at the client")
        for model in self.options.commit_models.split(","):
            delays = []
            with self.serve(model) as server:
                client = open_realtime(server.http)
                client.append(self.sentences[1]).commit().until("completed")
                # The second five end at other points of a step.
                for audio in self.sentences + [audio[:-7200] for audio in self.sentences]:
                    send_in_real_time(client.socket, [*map(make_append, cut(audio, 0.02))], 0.02)
                    start = time.monotonic()
                    assert client.commit().until("completed")[-1]["transcript"]
                    delays.append(time.monotonic() - start)
            label, target = f"commit to final text, {model}", COMMIT_TARGETS_S.get(model)
            self.report.row(f"{label}, median", statistics.median(delays), "s", at_most=target)
            self.report.row("  the longest", max(delays), "s")

    def upload(self) -> None:
        audio, path = self.speech * 8, self.folder / "speech.wav"
        path.write_bytes(make_wav_header(len(audio)) + audio)
        command = [str(STENO), "transcribe", "-q", *self.choose(self.options.model), str(path)]
        self.report.note(f"{len(audio) / BYTES_PER_S:.0f} s of speech; medians of 3, in turns")
        ours, theirs, texts = [], [], {}
        with self.serve(self.options.model) as server:
            for turn in (1, 2, 3):
                start = time.monotonic()
                texts[f"upload {turn}"] = server.upload([path.read_bytes()])
                ours.append(time.monotonic() - start)
                texts[f"command {turn}"] = subprocess.check_output(command, text=True)
                theirs.append(time.monotonic() - start - ours[-1])
        self.report.row("steno transcribe", statistics.median(theirs), "s")
        ratio = statistics.median(ours) / statistics.median(theirs)
        self.report.row("an upload over that", ratio, "x", at_most=1.2)
        expected, n_different = texts["command 1"].split(), 0
        for name, text in texts.items():
            changes = list(difflib.unified_diff(expected, text.split(), lineterm=""))[2:]
            if changes:
                n_different += 1
                self.report.note(f"{name} against command 1: {' '.join(changes)}")
        self.report.row("runs with other words", n_different, "runs", at_most=0)

    def speak_raw(self, server: Server, audio: bytes) -> None:
        with wire.connect(server.raw, make_wav_header()) as client, ThreadPoolExecutor(1) as reader:
            lines = reader.submit(client.makefile().readlines)
            send_in_real_time(client, cut(audio, 0.1), 0.1)
            client.shutdown(socket.SHUT_WR)
            assert json.loads(lines.result()[-1])["done"]

    def speak_realtime(self, server: Server, audio: bytes) -> None:
        client = open_realtime(server.http)
        send_in_real_time(client.socket, [*map(make_append, cut(audio, 0.1))], 0.1)
        assert client.commit().until("completed")[-1]["transcript"]
        client.close()

    def holds(self, speak: Callable[[Server, bytes], None], name: str, count: int) -> bool:
        def run(index: int) -> None:
            first = index * len(self.speech) // count // 2 * 2
            time.sleep(2 * index / count)
            speak(server, (self.speech * 2)[first : first + TRIAL_S * BYTES_PER_S])

        with self.serve(self.options.model) as server, ThreadPoolExecutor(count) as pool:
            list(pool.map(run, range(count)))
            metrics = wire.read_metrics(server.http)
        share = metrics['word_delay_seconds_bucket{le="1.5"}'] / metrics["word_delay_seconds_count"]
        self.report.row(f"words within 1.5 s, {count} streams of {name}", 100 * share, "%")
        return share >= 0.95

    def find_capacity(self, speak: Callable[[Server, bytes], None], name: str, count: int) -> int:
        """Doubles from `count`, and then bisects to within a twelfth."""
        good, bad = 0, 0
        while not bad or bad - good > max(1, good // 12):
            good, bad = (count, bad) if self.holds(speak, name, count) else (good, count)
            count = (good + bad) // 2 if bad else 2 * good
        self.report.row(f"capacity of {name}", good, "streams")
        return good

    def capacity(self) -> None:
        self.report.note(
            f"trials of {TRIAL_S} s; 95% of words within 1.5 s, by the server's metric"
        )
        raw = self.find_capacity(self.speak_raw, "raw TCP", self.options.streams)
        ours = self.find_capacity(self.speak_realtime, "WebSocket", max(raw, 1))
        self.report.row("WebSocket over raw TCP", ours / max(raw, 1), "x", at_least=0.9)

    def memory(self) -> None:
        # 20 MB of 48 kHz stereo: a sentence, and then silence.
        block = decode(SENTENCES[0], 48000, 2).ljust(20_000_000, b"\0")
        with self.serve(self.options.model) as server:
            peaks = []
            for count in (2, 50):
                text = server.upload(
                    [make_wav_header(count * len(block), 48000, 2), *[block] * count]
                )
                assert len(text.split()) > 15 * count, text
                peaks.append(server.get_peak_mb())
        self.report.row("peak memory after an upload of 40 MB", peaks[0], "MB")
        self.report.row("its growth over one of 1 GB", peaks[1] - peaks[0], "MB", at_most=20)


def main() -> int:
    sections = ["commit", "upload", "capacity", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(sections)}; default: all")
    parser.add_argument("--model", default="base")
    parser.add_argument("--commit-models", default=",".join(COMMIT_TARGETS_S))
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--streams", type=int, default=8, help="of the first trial of capacity")
    parser.add_argument("--output", type=Path, help="for the table as JSON")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")

    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for name in options.sections or sections:
            bench.report.begin(name)
            getattr(bench, name)()
    if options.output:
        bench.report.save()
    return 1 if bench.report.count("MISSED") else 0


if __name__ == "__main__":
    sys.exit(main())
