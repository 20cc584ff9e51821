# SPDX-License-Identifier: LGPL-2.1-or-later
"""Runs clips through the real element, by way of drive.c."""

import json
import math
import os
import subprocess
import tempfile
from dataclasses import dataclass, field

from score import Word

MB = 1e6


@dataclass
class Run:
    """One clip's result, from the element or a peer. Costs are those of the whole process."""

    words: list = field(default_factory=list)
    wall_s: float = math.nan
    cpu_s: float = math.nan
    ready_s: float = math.nan
    peak_mb: float = math.nan
    samples: list = field(default_factory=list)  # (audio_s, cpu_s, resident_mb), about one a second
    stats: dict = field(default_factory=dict)

    @property
    def text(self):
        return "".join(" " * word.space_before + word.text for word in self.words).lstrip()


def parse(output, n_streams):
    """Returns a Run a stream, and the warnings. Bytes that are not UTF-8 become U+FFFD."""
    runs, warnings, shared = [Run() for _ in range(n_streams)], [], {"samples": []}
    for line in output.decode(errors="replace").split("\n"):
        match line.split("\t"):
            case ["word", stream, arrival, timestamp, start, spaced, language, text]:
                moved = float(timestamp) > float(start) + 0.001
                word = Word(text, float(start), float(arrival), moved, spaced == "1", language)
                runs[int(stream)].words.append(word)
            case ["stat", stream, name, value]:
                runs[int(stream)].stats[name] = value
            case ["sample", audio, cpu, resident]:
                shared["samples"].append((float(audio), float(cpu), float(resident) / MB))
            case ["ready", seconds]:
                shared["ready_s"] = float(seconds)
            case ["done", wall, cpu, peak]:
                shared.update(wall_s=float(wall), cpu_s=float(cpu), peak_mb=float(peak) / MB)
            case ["warning", text]:
                warnings.append(text)
    for run in runs:
        vars(run).update(shared)
    return runs, warnings


class Element:
    def __init__(self, build, properties, on_warning):
        self.build, self.properties, self.on_warning = build, properties, on_warning

    def together(self, clips, flags=(), environment=None, **properties):
        """One pipeline with a stream a clip. Underscores in property names stand for dashes."""
        first = clips[0]
        channels = first.samples.shape[1] if first.samples.ndim > 1 else 1
        command = [self.build / "tests/bench/drive", f"--rate={first.rate}", *flags]
        command.append(f"--channels={channels}")
        for name, value in {**self.properties, **properties}.items():
            quoted = json.dumps(str(value), ensure_ascii=False)
            command.append(f"--set={name.replace('_', '-')}={quoted}")
        environment = {
            **os.environ,
            "GST_PLUGIN_PATH": str(self.build / "gst"),
            "GST_REGISTRY": str(self.build / "registry.bin"),
            **(environment or {}),
        }
        with tempfile.TemporaryDirectory() as folder:
            for index, clip in enumerate(clips):
                command.append(f"{folder}/{index}.raw")
                clip.samples.astype("<f4").tofile(command[-1])
            done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        runs, warnings = parse(done.stdout, len(clips))
        for warning in warnings[:1]:
            self.on_warning(f"{len(warnings)} from the element, first: {warning}")
        return runs

    def one(self, clip, *arguments, **properties):
        return self.together([clip], *arguments, **properties)[0]

    def each(self, clips, *arguments, **properties):
        return [self.one(clip, *arguments, **properties) for clip in clips]
