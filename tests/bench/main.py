# SPDX-License-Identifier: LGPL-2.1-or-later
"""Measures the element on a folder of speech, beside faster-whisper and whisper.cpp."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import accuracy
import chart
import losses
import parakeet
import peers
import speech
import timing
from element import Element
from onnx_peer import OnnxParakeet
from report import Report


class Section(NamedTuple):
    run: Callable
    timed: bool
    minutes: float  # of audio: a set's, or a stream's where there are many
    quick_minutes: float | None  # None leaves it out of --quick
    fixed_s: float  # its cost on two fast cores is about this,
    s_a_minute: float  # and this for each minute
    about: str


SECTIONS = {
    "kernels": Section(
        timing.kernels, True, 0, 0, 10, 0, "CPU kernels against the machine's limits"
    ),
    "product": Section(timing.product, True, 0, None, 10, 0, "the compiled product and OpenBLAS"),
    "start": Section(timing.start, True, 0.7, 0.1, 12, 3, "start to ready; a first start"),
    "live": Section(timing.live, True, 4, 1, 3, 76, "delay, CPU time and memory, paced"),
    "files": Section(timing.files, True, 6, 2, 3, 16, "speed at latency=30000"),
    "long-file": Section(timing.long_file, True, 60, None, 30, 2, "a long file in chunks"),
    "small": Section(timing.small, True, 1.5, None, 10, 62, "delay of the small model, paced"),
    "silence": Section(timing.silence, True, 0.3, None, 5, 245, "CPU time on a quiet microphone"),
    "streams": Section(timing.streams, True, 0.6, None, 5, 40, "eight files in one pipeline"),
    "capacity": Section(timing.capacity, True, 0.5, None, 70, 300, "the most live streams"),
    "busy": Section(timing.busy, True, 2, 1, 1, 8, "beside one busy process"),
    "chart": Section(chart.measure, True, 4, None, 300, 120, "delay against errors, with peers"),
    "english": Section(accuracy.english, False, 20, 2, 8, 4, "word errors and word starts"),
    "offline": Section(accuracy.offline, False, 20, None, 3, 15, "file errors beside the peers"),
    "small-accuracy": Section(accuracy.small_accuracy, False, 20, None, 10, 8, "small's errors"),
    "languages": Section(accuracy.languages, False, 3, None, 5, 13, "de, es, fr, ru and meetings"),
    "unspaced": Section(accuracy.unspaced, False, 2, None, 5, 20, "Japanese and Chinese"),
    "nonspeech": Section(accuracy.nonspeech, False, 6, 1, 10, 5, "invented words"),
    "degraded": Section(accuracy.degraded, False, 2, None, 3, 35, "damaged and odd audio"),
    "losses": Section(losses.whisper, False, 8, None, 10, 45, "digits, replies, a quiet voice"),
    "larger-models": Section(
        losses.models, False, 20, None, 60, 45, "small on meetings; base.en and turbo"
    ),
    "soak": Section(accuracy.soak, False, 180, None, 2, 2.5, "hours in one stream"),
    "backend": Section(
        accuracy.backend, False, 4, None, 3, 6, "a GPU against the CPU; its traffic"
    ),
    "parakeet-live": Section(
        parakeet.live, True, 4, None, 15, 60, "delay, CPU time and memory, paced"
    ),
    "parakeet-speed": Section(parakeet.speed, True, 6, None, 20, 12, "speed at latency=30000"),
    "parakeet-costs": Section(
        parakeet.costs, True, 0.6, None, 10, 130, "start; memory of further streams"
    ),
    "parakeet-errors": Section(
        parakeet.errors, False, 20, None, 10, 25, "word errors and word starts"
    ),
    "parakeet-languages": Section(
        parakeet.languages, False, 3, None, 60, 120, "other languages; their scripts"
    ),
    "parakeet-files": Section(
        parakeet.files, False, 20, None, 60, 40, "file errors beside transformers"
    ),
    "parakeet-nonspeech": Section(parakeet.nonspeech, False, 6, None, 40, 35, "invented words"),
    "parakeet-degraded": Section(
        parakeet.degraded, False, 2, None, 10, 220, "damaged and odd audio"
    ),
    "parakeet-losses": Section(
        losses.parakeet, False, 8, None, 60, 90, "digits, replies, a quiet voice"
    ),
    "parakeet-prompt": Section(
        parakeet.prompt, False, 20, None, 20, 50, "rare and irrelevant names in the prompt"
    ),
}


class Bench:
    """What the sections share. The peers are set up at their first use."""

    def __init__(self, options, report):
        self.options, self.report = options, report
        self.row, self.note = report.row, report.note
        self.speech = speech.Folder(options.speech)
        self.build = Path(os.environ["STENO_BUILD_DIR"]).resolve()
        self.cache = Path(os.environ["STENO_BENCH_CACHE"])
        self.cache.mkdir(parents=True, exist_ok=True)
        properties = {
            "model": options.model,
            "language_code": "en",
            "threads": options.threads,
            "backend": options.backend,
            "backend_mask": options.backend,
        }
        self.element = Element(self.build, properties, lambda text: self.note(f"warnings: {text}"))

    def clips(self, name, minutes):
        clips = self.speech.load(name, minutes)
        total = sum(row["seconds"] for row in self.speech.rows if row["set"] == name)
        used = f"{speech.total_seconds(clips) / 60:.1f} of {total / 60:.1f} min"
        self.note(f"{name}: {used}, {len(clips)} file{'s' * (len(clips) > 1)}")
        return clips

    def warm_up(self, **properties):
        """Downloads and packs the model, so that no figure includes that by accident."""
        self.element.one(speech.Clip("silence", speech.silence(1)), **properties)

    def peer(self, kind):
        peer = kind(self.cache, self.options.model, self.options.threads)
        self.note(peer.name)
        return peer

    @cached_property
    def faster_whisper(self):
        return self.peer(peers.FasterWhisper)

    @cached_property
    def whisper_cpp(self):
        return self.peer(peers.WhisperCpp)

    @cached_property
    def onnx_parakeet(self):
        peer = OnnxParakeet(self.cache, self.options.parakeet, self.options.threads)
        self.note(peer.name)
        return peer

    def output(self, program, *arguments):
        command = [self.build / program, *map(str, arguments)]
        return subprocess.check_output(command, text=True).splitlines()

    @cached_property
    def kernel_figures(self):
        return self.measure_kernels(self.options.model)

    def measure_kernels(self, model):
        arguments = "--model", model, "--threads", self.options.threads
        lines = map(str.split, self.output("tests/cpu/bench-kernels", *arguments))
        return {name: (float(value), unit) for name, value, unit in lines}


def parse_options():
    table = "\n".join(
        f"  {name:<18} {'timed' if entry.timed else '':<6} {entry.minutes:>4g} min  {entry.about}"
        for name, entry in SECTIONS.items()
    )
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog=f"sections, and the audio that each uses at most:\n{table}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("speech", type=Path, help="a folder with manifest.jsonl: see docs/testing.md")
    add(
        "sections",
        nargs="*",
        metavar="SECTION[=MINUTES]",
        help="or timed, untimed or parakeet (default: all)",
    )
    add("--quick", action="store_true", help="the main rows, on little audio")
    add("--minutes", type=float, help="the most audio for any section")
    add("--backend", default="cpu", choices=["cpu", "vulkan", "cuda"])
    add("--model", default="base", help="the targets are those of base")
    add("--parakeet", default="nvidia/parakeet-tdt-0.6b-v3", help="the model of its sections")
    add("--cases", type=Path, help="a folder with cases.jsonl, for recorded digits")
    add("--threads", type=int, default=2, help="it also keeps to this many cores (default: 2)")
    add("--json", type=Path, default=Path(os.environ["STENO_BUILD_DIR"], "benchmark.json"))
    add("--plan", action="store_true", help="print the sections' costs and stop")
    options = parser.parse_intermixed_args()
    if not (options.speech / "manifest.jsonl").is_file():
        parser.error(f"{options.speech} has no manifest.jsonl")
    try:
        return options, choose_sections(options)
    except ValueError as error:
        parser.error(str(error))


def choose_sections(options):
    """Returns the minutes for each section to run."""
    plan = {}
    for word in options.sections or ["timed", "untimed"]:
        name, _, minutes = word.partition("=")
        if name in SECTIONS:
            names = [name]
        elif name == "parakeet":
            names = [key for key in SECTIONS if key.startswith("parakeet-")]
        elif name in ("timed", "untimed"):
            names = [
                key
                for key, section in SECTIONS.items()
                if section.timed == (name == "timed")
                and (section.quick_minutes is not None or not options.quick)
                and (key != "backend" or options.backend != "cpu")
            ]
        else:
            raise ValueError(f"no section '{name}'; there are {', '.join(SECTIONS)}")
        for key in names:
            usual = options.quick and SECTIONS[key].quick_minutes or SECTIONS[key].minutes
            plan[key] = float(minutes) if minutes else min(usual, options.minutes or usual)
    return plan


def foreign_cpu_s():
    """The time that our cores have given to others, the hypervisor included, from some origin."""
    ours, ticks = {f"cpu{core}" for core in os.sched_getaffinity(0)}, 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in ours:
            user, nice, system, _idle, _wait, irq, softirq, steal = map(int, fields[:8])
            ticks += user + nice + system + irq + softirq + steal
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def run_section(bench, name, minutes):
    """Returns whether it ran without an error."""
    section, ok = SECTIONS[name], True
    bench.report.begin(name)
    start, foreign = time.monotonic(), foreign_cpu_s()
    try:
        bench.warm_up()
        section.run(bench, minutes)
    except speech.MissingSet as error:
        bench.note(f"left out: {error}")
    except (subprocess.CalledProcessError, OSError) as error:
        bench.note(f"FAILED: {error}")
        ok = False
    elapsed = time.monotonic() - start
    foreign_cores = (foreign_cpu_s() - foreign) / elapsed
    if section.timed and foreign_cores > 0.15:
        bench.note(f"NOT RELIABLE: other processes kept {foreign_cores:.1f} of the cores busy")
    bench.note(f"took {elapsed:.0f} s")
    bench.report.save()
    return ok


def main():
    options, plan = parse_options()
    costs = {n: SECTIONS[n].fixed_s + SECTIONS[n].s_a_minute * m for n, m in plan.items()}
    for name, minutes in plan.items():
        print(f"{name:<18} up to {minutes:>4g} min of audio, about {costs[name]:4.0f} s")
    print(f"About {sum(costs.values()) / 60:.1f} min on two fast cores, once the peers are set up.")
    if options.plan:
        return 0

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    setup = {name: getattr(options, name) for name in ("model", "backend", "threads")}
    setup.update(cpu=cpu[1] if cpu else os.uname().machine, load=round(os.getloadavg()[0], 2))
    print(", ".join(f"{name}: {value}" for name, value in setup.items()))
    print("s/s is seconds for each second of audio.")

    report = Report(options.json, setup)
    bench = Bench(options, report)
    n_failed = sum(not run_section(bench, name, minutes) for name, minutes in plan.items())
    print(f"\n{report.count('met')} targets met, {report.count('MISSED')} missed, ", end="")
    print(f"{n_failed} sections failed. The figures are in {options.json}.")
    return n_failed > 0


if __name__ == "__main__":
    sys.exit(main())
