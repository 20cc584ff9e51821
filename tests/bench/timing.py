# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sections that measure time or cost, and so need a quiet machine."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import score
import speech
from rapidfuzz.distance import Levenshtein
from speech import error_rate, pooled, total_seconds

LIVE = ["--live"]
FILE_LATENCY_MS = 3600000
# The int8 peak of two Zen 3 cores, which the targets for small and for capacity assume.
REFERENCE_GMACS = 180


def cost(clips, runs, field="cpu_s"):
    return sum(getattr(run, field) for run in runs) / total_seconds(clips)


def delay_rows(bench, clips, runs, median, worst):
    delays = pooled(score.delays, clips, runs)
    for percent, name, limit in ((50, "median", median), (95, "95th percentile", worst)):
        value = score.percentile(delays, percent)
        bench.row(f"delay from a word's end to the pad, {name}", value, "s", at_most=limit)


def peer_costs(bench, clips, field):
    """Prints each peer's offline cost and error rate, and returns faster-whisper's lower cost."""
    peers = {
        "faster-whisper": bench.faster_whisper.offline,
        "faster-whisper, no timestamps": lambda clip: bench.faster_whisper.offline(clip, False),
        "whisper.cpp": bench.whisper_cpp.offline,
    }
    costs = {}
    for name, offline in peers.items():
        runs = [offline(clip) for clip in clips]
        costs[name] = cost(clips, runs, field)
        kind = "CPU time" if field == "cpu_s" else "wall time"
        bench.row(f"{kind}, offline: {name}", costs[name], "s/s")
        bench.row("  its word errors", error_rate(clips, runs), "%")
    return min(value for name, value in costs.items() if name.startswith("faster-whisper"))


def live(bench, minutes):
    clips = bench.clips("clean", minutes)
    runs = bench.element.each(clips, LIVE)
    delay_rows(bench, clips, runs, 0.5, 1.0)
    moved = [word.moved for run in runs for word in run.words]
    bench.row(
        "words moved for missing their deadline", 100 * statistics.mean(moved), "%", at_most=2
    )
    bench.row("peak memory", max(run.peak_mb for run in runs), "MB", at_most=160)
    bench.row("CPU time, live: the whole process, start-up included", cost(clips, runs), "s/s")
    bench.row("  its word errors", error_rate(clips, runs), "%")
    ratio = cost(clips, runs) / peer_costs(bench, clips, "cpu_s")
    limit = 1 if runs[0].stats["device"].endswith("(avx512)") else 0.5
    bench.row("CPU time live over faster-whisper's lower offline", ratio, "x", at_most=limit)


def files(bench, minutes):
    clips = bench.clips("clean", minutes)
    runs = bench.element.each(clips, latency=30000)
    wall = cost(clips, runs, "wall_s")
    bench.row("wall time, latency=30000, start-up included", wall, "s/s")
    bench.row("  its word errors", error_rate(clips, runs), "%")
    bench.row("  its peak memory", max(run.peak_mb for run in runs), "MB")
    ratio = peer_costs(bench, clips, "wall_s") / wall
    bench.row("speed over faster-whisper's higher", ratio, "x", at_least=5)


def yardstick(bench: Any, clips: list[speech.Clip], field: str) -> float:
    """The lower of faster-whisper's offline costs, with and without timestamps."""
    offline = bench.faster_whisper.offline
    lower = min(cost(clips, [offline(c, stamps) for c in clips], field) for stamps in (True, False))
    bench.row(f"the yardstick: faster-whisper's {bench.options.model}, offline", lower, "s/s")
    return lower


def long_file(bench: Any, minutes: float) -> None:
    clip = speech.join(bench.speech.load("clean", 20) + bench.speech.load("other", 20), minutes)
    bench.note(f"clean and other, joined and repeated to {clip.seconds / 60:.0f} min")
    runs = {
        "latency=30000": bench.element.one(clip, latency=30000),
        "in chunks": bench.element.one(clip, latency=FILE_LATENCY_MS),
        "in chunks, one thread": bench.element.one(clip, latency=FILE_LATENCY_MS, threads=1),
    }
    said = speech.units(clip.text, "en")  # Too many for score.align's table.
    rates = {
        label: 100 * Levenshtein.distance(said, speech.units(run.text, "en")) / len(said)
        for label, run in runs.items()
    }
    for label, run in runs.items():
        bench.row(f"wall time, {label}", cost([clip], [run], "wall_s"), "s/s")
        bench.row("  its word errors", rates[label], "%", at_most=rates["latency=30000"] + 0.3)
        bench.row("  its peak memory", run.peak_mb, "MB")
    many, one = ([(word.text, word.start) for word in run.words] for run in [*runs.values()][1:])
    differing = sum(a != b for a, b in itertools.zip_longest(many, one))
    bench.row("words or times that differ with one thread", differing, at_most=0)


def core_speed(bench):
    """1 on cores as fast as the reference or faster, less on slower ones."""
    peak = bench.kernel_figures["int8_peak"][0]
    if peak < REFERENCE_GMACS:
        bench.note(f"targets scaled: these cores peak at {peak:.0f} of {REFERENCE_GMACS} GMAC/s")
    return min(peak / REFERENCE_GMACS, 1)


def small(bench, minutes):
    clips, speed = bench.clips("clean", minutes), core_speed(bench)
    bench.warm_up(model="small")
    runs = bench.element.each(clips, LIVE, model="small")
    delay_rows(bench, clips, runs, 0.9 / speed, 1.2 / speed)
    bench.row("word errors", error_rate(clips, runs), "%")
    bench.row("CPU time, live", cost(clips, runs), "s/s")
    bench.row("peak memory", max(run.peak_mb for run in runs), "MB")


def different_clips(chapters, count, seconds):
    """No two streams hear the same words at the same time, until the chapters run short."""
    clips = []
    for index in range(count):
        turn, chapter = index // len(chapters), chapters[index % len(chapters)]
        starts = [start for start, _, _ in chapter.utterances if chapter.seconds - start >= seconds]
        clips.append(chapter.part(seconds, turn % max(len(starts), 1)))
    return clips


def capacity(bench, minutes):
    chapters, target = bench.speech.load("clean", 20), int(8 * core_speed(bench))
    bench.note(f"each trial: {60 * minutes:.0f} s or more of different speech a stream, staggered")

    def holds(count):
        clips = different_clips(chapters, count, 60 * minutes)
        runs = bench.element.together(clips, LIVE)
        # Only while every stream is still speaking: later the load is lighter.
        end = min(clip.seconds for clip in clips)
        pairs = zip(clips, runs, strict=True)
        matched = [
            pair for clip, run in pairs for pair in score.matched_words(clip.words, run.words)
        ]
        delays = [word.arrival - entry[2] for entry, word in matched if entry[2] < end]
        share = score.percent_within(delays, 1.3)
        skipped = any(int(run.stats["skipped-time"]) for run in runs)
        remark = f"{error_rate(clips, runs):.1f}% word errors{', audio skipped' * skipped}"
        bench.row(f"words within 1.3 s, {count} streams ({remark})", share, "%")
        return share >= 95 and not skipped

    # Double, then bisect. Each trial takes real time, so stop within a tenth.
    good, bad = 0, None
    while bad is None or bad - good > max(1, good // 10):
        count = max(2 * good, target, 1) if bad is None else (good + bad) // 2
        good, bad = (count, bad) if holds(count) else (good, count)
    bench.row(f"capacity ({bad} did not hold)", good, "streams", at_least=target)


def streams(bench, minutes):
    clips = different_clips(bench.speech.load("clean", 20), 8, 60 * minutes)
    bench.note(f"8 files, {total_seconds(clips) / 60:.1f} min in all, unpaced")
    alone, together = bench.element.each(clips), bench.element.together(clips)
    differing = sum(a.text != b.text for a, b in zip(alone, together, strict=True))
    bench.row("streams whose words differ from their words alone", differing, at_most=0)
    ratio = together[0].cpu_s / sum(run.cpu_s for run in alone)
    bench.row("CPU time together over that alone", ratio, "x", at_most=1)
    further = (together[0].peak_mb - statistics.median(run.peak_mb for run in alone)) / 7
    bench.row("memory for each further stream", further, "MB", at_most=50)


def silence(bench, minutes):
    def steady_cost(clip, *flags):
        samples = bench.element.one(clip, [*LIVE, *flags]).samples
        (start, cpu_before, _), (end, cpu_after, _) = samples[1], samples[-2]
        return (cpu_after - cpu_before) / (end - start)

    talk = bench.clips("clean", minutes)[0]
    quiet = replace(talk, samples=speech.silence(60 * minutes))
    hissing = replace(talk, samples=speech.hiss(60 * minutes, -60))
    # Waking for each buffer costs any live pipeline something, with or without the element.
    control, on_speech = steady_cost(quiet, "--bypass"), steady_cost(talk)
    bench.row("CPU time of the live pipeline without the element", control, "s/s")
    bench.row("CPU time with it, on speech", on_speech, "s/s")
    for name, clip in (("silence", quiet), ("hiss at -60 dB", hissing)):
        whole = steady_cost(clip)
        bench.row(f"CPU time with it, on {name}", whole, "s/s")
        share = 100 * (whole - control) / (on_speech - control)
        bench.row("  what the element adds, of what it adds on speech", share, "%", at_most=5)


def start(bench, minutes):
    talk = bench.clips("clean", minutes)[0]
    second = replace(talk, samples=talk.samples[: speech.RATE])
    loads = [bench.whisper_cpp.offline(second).ready_s for _ in range(5)]
    runs = bench.element.each([second] * 5, ["--time-ready"])
    load, ready = statistics.median(loads), statistics.median(run.ready_s for run in runs)
    bench.row("whisper.cpp's load time, median of 5", 1000 * load, "ms")
    bench.row("start to ready, model packed, median of 5", 1000 * ready, "ms", at_most=1000 * load)
    # Mapped weights are read at their first use, which the row above does not include.
    whole = statistics.median(run.wall_s for run in runs)
    bench.row("start to the end of a 1 s file", 1000 * whole, "ms")

    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    with tempfile.TemporaryDirectory(dir=bench.cache) as empty:
        models = os.environ.get("HF_HOME", str(cache / "huggingface"))
        run = bench.element.one(
            talk, ["--time-ready"], {"XDG_CACHE_HOME": empty, "HF_HOME": models}
        )
    bench.row("first start to ready, model downloaded", run.ready_s, "s")
    bench.row("peak memory at a first start", run.peak_mb, "MB", at_most=300)


def busy(bench, minutes):
    clips = bench.clips("clean", minutes)
    alone = cost(clips, bench.element.each(clips), "wall_s")
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as hog:
        try:
            beside = cost(clips, bench.element.each(clips), "wall_s")
        finally:
            hog.kill()
    bench.row("wall time alone, default latency, unpaced", alone, "s/s")
    bench.row("slowdown beside one busy process", beside / alone, "x", at_most=2.2)


def product(bench, minutes):
    on_cpu = bench.options.backend == "cpu"
    for line in bench.output("tests/bench/product", bench.options.backend, bench.options.threads):
        shape, *figures = line.split()
        ours, theirs, difference = map(float, figures)
        label = f"compiled product {shape} ({ours:.3g} GMAC/s) over OpenBLAS"
        bench.row(label, ours / theirs, "x", at_least=0.95 if on_cpu else None)
        bench.row("  largest difference", difference, at_most=1e-3)


def kernels(bench, minutes):
    for name, (value, unit) in bench.kernel_figures.items():
        limits = {"at_least": 80} if unit == "%" else {"at_most": 1.6} if unit == "x" else {}
        bench.row(name.replace("_", " "), value, unit, **limits)
