# SPDX-License-Identifier: LGPL-2.1-or-later
"""Delay against error rate, for both families at several latencies and for the peers.

To draw an earlier run again: python chart.py RESULTS.json PICTURE.svg
"""

import itertools
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import policies
import score
from element import Run
from speech import Clip, error_rate, pooled
from timing import LIVE, cost

LATENCIES_MS = (1000, 1500, 2000, 4000)
PACED_S = 30
SETS = {"talk": "Spontaneous English", "de": "German", "clean": "Read English"}
Point = dict[str, Any]


def measure(bench: Any, minutes: float) -> None:
    sets = {name: bench.clips(name, minutes) for name in SETS}
    read = sets["clean"]
    paced = [read[0].part(min(PACED_S, 60 * minutes))]
    bench.note(f"the element's delay and CPU time: live on {paced[0].seconds:.0f} s of clean")
    points: list[Point] = []

    def add(point: Point, runs: dict[str, list[Run]], timed: tuple[list[Clip], list[Run]]) -> None:
        point["errors"] = {name: error_rate(sets[name], runs[name]) for name in runs}
        label = ", ".join(str(point[key]) for key in ("label", "latency") if key in point)
        bench.row(f"{label}: CPU time", cost(*timed), "s/s")
        if point["kind"] != "offline":
            point["delay"] = score.percentile(pooled(score.delays, *timed), 50)
            bench.row("  median delay", point["delay"], "s")
        for name, rate in point["errors"].items():
            bench.row(f"  word errors, {name}", rate, "%")
        points.append(point)

    def on_every_set(transcribe: Callable[[Clip], Run]) -> dict[str, list[Run]]:
        return {name: [transcribe(clip) for clip in clips] for name, clips in sets.items()}

    def in_its_language(clip: Clip, **properties: Any) -> Any:
        return bench.element.one(clip, language_code=clip.language, **properties)

    whisper = f"Whisper {bench.options.model}"
    for family, model in (whisper, bench.options.model), ("Parakeet", bench.options.parakeet):
        bench.warm_up(model=model)
        for latency in LATENCIES_MS:
            runs = on_every_set(partial(in_its_language, model=model, latency=latency))
            live_runs = bench.element.each(paced, LIVE, model=model, latency=latency)
            point = {"kind": "steno", "label": f"Steno, {family}", "latency": latency}
            add(point, runs, (paced, live_runs))
    faster, cpp = bench.faster_whisper, bench.whisper_cpp
    for label, peer in (
        (f"faster-whisper {bench.options.model}, offline", faster),
        ("Parakeet on ONNX Runtime, offline", bench.onnx_parakeet),
    ):
        runs = on_every_set(peer.offline)
        add({"kind": "offline", "label": label}, runs, (read, runs["clean"]))
    for label, transcribe in (
        ("whisper.cpp, sliding window", partial(policies.sliding_window, cpp)),
        ("faster-whisper, local agreement", partial(policies.local_agreement, faster)),
    ):
        runs = {"clean": [transcribe(clip) for clip in read]}
        add({"kind": "live", "label": label}, runs, (read, runs["clean"]))

    bench.report.section["points"] = points
    picture = bench.options.json.with_suffix(".svg")
    draw(bench.report.section, picture)
    bench.note(f"drawn in {picture}")


def draw_set(axes: Any, name: str, points: list[Point]) -> None:
    def of_kind(kind: str) -> list[Point]:
        return [point for point in points if point["kind"] == kind and name in point["errors"]]

    families = itertools.groupby(of_kind("steno"), lambda point: point["label"])
    for (label, line), colour in zip(families, ("C0", "C2"), strict=True):
        delays, errors = zip(*((p["delay"], p["errors"][name]) for p in line), strict=True)
        axes.plot(delays, errors, "o-", color=colour, label=label, markersize=4)
    for point, colour in zip(of_kind("offline"), ("C0", "C2"), strict=True):
        axes.axhline(point["errors"][name], linestyle=":", color=colour, label=point["label"])
    for point, style in zip(of_kind("live"), ("sC1", "^C3"), strict=False):
        axes.plot(point["delay"], point["errors"][name], style, label=point["label"])
    axes.set_xscale("log")
    ticks = (0.25, 0.5, 1, 2, 4)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_ylim(0, 1.1 * max(point["errors"].get(name, 0) for point in points))
    axes.set_title(SETS[name], size="medium")
    axes.spines[["top", "right"]].set_visible(False)


def draw(section: dict[str, Any], picture: Path) -> None:
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams["svg.fonttype"] = "none"
    figure = Figure(figsize=(8.5, 3.8), layout="constrained")
    panels = figure.subplots(1, len(SETS), sharex=True)
    for axes, name in zip(panels, SETS, strict=True):
        draw_set(axes, name, section["points"])
    panels[0].set_ylabel("Word error rate (%)")
    panels[1].set_xlabel("Median delay from a word's end to its final text, on read English (s)")
    entries = panels[-1].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, fontsize="small")
    figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_text())["sections"]["chart"], Path(sys.argv[2]))
