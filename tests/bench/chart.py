# SPDX-License-Identifier: LGPL-2.1-or-later
"""Delay against error rate, for the element at several latencies and for the peers.

To draw an earlier run again: python chart.py RESULTS.json PICTURE.svg
"""

import json
import sys
from pathlib import Path

import policies
import score
from speech import error_rate, pooled
from timing import LIVE, cost

LATENCIES_MS = (1000, 1500, 2000, 4000)
PACED_S = 40


def measure(bench, minutes):
    clips = bench.clips("clean", minutes)
    paced = [clips[0].part(min(PACED_S, 60 * minutes))]
    bench.note(f"the element's delay and CPU time: live on the first {paced[0].seconds:.0f} s")
    points = []

    def add(kind, label, runs, timed_clips, timed_runs):
        point = {"kind": kind, "label": label, "errors": error_rate(clips, runs)}
        point["cpu"] = cost(timed_clips, timed_runs)
        bench.row(f"{label}: word errors", point["errors"], "%")
        bench.row("  CPU time", point["cpu"], "s/s")
        if kind != "offline":
            point["delay"] = score.percentile(pooled(score.delays, timed_clips, timed_runs), 50)
            bench.row("  median delay", point["delay"], "s")
        points.append(point)

    for latency in LATENCIES_MS:
        runs = bench.element.each(clips, latency=latency)
        live_runs = bench.element.each(paced, LIVE, latency=latency)
        add("steno", f"latency={latency}", runs, paced, live_runs)
    faster, cpp = bench.faster_whisper, bench.whisper_cpp
    for kind, label, transcribe in (
        ("offline", "faster-whisper, offline", faster.offline),
        ("offline", "whisper.cpp, offline", cpp.offline),
        ("live", "whisper.cpp, sliding window", lambda clip: policies.sliding_window(cpp, clip)),
        ("live", "faster-whisper, local agreement", lambda c: policies.local_agreement(faster, c)),
    ):
        runs = [transcribe(clip) for clip in clips]
        add(kind, label, runs, clips, runs)

    minutes_used = sum(clip.seconds for clip in clips) / 60
    title = f"Whisper {bench.options.model}, {bench.options.threads} threads, "
    bench.report.section.update(
        points=points, title=f"{title}{minutes_used:.1f} min of read English"
    )
    picture = bench.options.json.with_suffix(".svg")
    draw(bench.report.section, picture)
    bench.note(f"drawn in {picture}")


def draw(section, picture):
    from matplotlib.figure import Figure

    def of_kind(kind):
        return [point for point in section["points"] if point["kind"] == kind]

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    ours = of_kind("steno")
    delays, errors = [point["delay"] for point in ours], [point["errors"] for point in ours]
    axes.plot(delays, errors, "o-", label="Steno, by latency in ms")
    for index, point in enumerate(ours):
        text, place = point["label"].removeprefix("latency="), (point["delay"], point["errors"])
        offset = (0, -14 if index % 2 else 7)
        axes.annotate(text, place, offset, textcoords="offset points", ha="center", size=8)
    for point, marker in zip(of_kind("live"), "s^", strict=True):
        axes.plot(point["delay"], point["errors"], marker, label=point["label"])
    for point, style in zip(of_kind("offline"), ("--", ":"), strict=True):
        axes.axhline(point["errors"], linestyle=style, color="gray", label=point["label"], zorder=1)
    axes.set_xscale("log")
    ticks = (0.25, 0.5, 1, 2, 4, 8, 16)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_ylim(0, 1.15 * max(point["errors"] for point in section["points"]) + 0.5)
    axes.set_xlabel("Median delay from a word's end to its final text (s, logarithmic)")
    axes.set_ylabel("Word error rate (%)")
    axes.set_title(section["title"])
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(picture, metadata={"Date": None} if Path(picture).suffix == ".svg" else None)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text())["sections"]["chart"], sys.argv[2])
