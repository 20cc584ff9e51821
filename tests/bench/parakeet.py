# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sections on Parakeet, which has targets of its own."""

import itertools
import re
import statistics
from collections import Counter
from functools import cache
from typing import Any

import accuracy
import numpy as np
import peers
import score
import speech
import timing
from element import Run
from speech import error_rate, pooled

ENGLISH = {"clean": 2.8, "other": 6, "talk": 5}
FOREIGN = {"de": 6, "es": 6, "fr": 8.5, "voices-de": 8, "voices-pl": 6, "ru": None}
SCRIPTS = {"bg": "CYRILLIC", "el": "GREEK", "ru": "CYRILLIC", "uk": "CYRILLIC"}
N_NAMES = 20
IRRELEVANT_NAMES = (
    "Abernathy, Bhattacharya, Czerwinski, Delacroix, Eindhoven, Fujimoto, Guadalajara, Hakkinen, "
    "Istvan, Jablonski, Kubernetes, Ljubljana, Mbeki, Nakamura, Okonkwo, Papadopoulos, Quintero, "
    "Reykjavik, Srinivasan, Tegucigalpa"
)


def transcribe(bench, clips, flags=(), **properties):
    """Each clip alone, with its language given unless the properties say otherwise."""
    properties["model"] = bench.options.parakeet
    return [
        bench.element.one(clip, flags, **{"language_code": clip.language, **properties})
        for clip in clips
    ]


@cache
def plain(bench, name, minutes):
    """A set's clips and their runs at the default latency, which several sections use."""
    clips = bench.clips(name, minutes)
    return clips, transcribe(bench, clips)


def present(bench, sets):
    names = {row["set"] for row in bench.speech.rows}
    for name in sets:
        if name in names:
            yield name
        else:
            bench.note(f"left out: there is no set '{name}'")


def errors(bench, minutes):
    for name in present(bench, ENGLISH):
        clips, runs = plain(bench, name, minutes)
        bench.row(f"word errors, {name}", error_rate(clips, runs), "%", at_most=ENGLISH[name])
        if clips[0].words:
            accuracy.word_starts(bench, name, pooled(score.start_errors, clips, runs))


def languages(bench, minutes):
    for name in present(bench, FOREIGN):
        clips, runs = plain(bench, name, minutes)
        bench.row(f"word errors, {name}", error_rate(clips, runs), "%", at_most=FOREIGN[name])
        script = SCRIPTS.get(clips[0].language, "LATIN")
        strays = sum(score.count_other_scripts(run.text, script) for run in runs)
        bench.row("  words in another script", strays, at_most=0)
        unaided = transcribe(bench, clips, language_code="auto")
        bench.row("  word errors with no language given", error_rate(clips, unaided), "%")


def against_peer(bench, label, clips, peer_runs):
    theirs = error_rate(clips, peer_runs)
    ours = error_rate(clips, transcribe(bench, clips, latency=30000))
    bench.row(f"word errors, {label}: transformers", theirs, "%")
    bench.row(f"word errors, {label}: latency=30000", ours, "%", at_most=theirs + 1)


def files(bench, minutes):
    peer = peers.Transformers(bench.cache, bench.options.parakeet, bench.options.threads)
    bench.note(peer.name)
    sets = {name: bench.clips(name, minutes) for name in present(bench, ENGLISH | FOREIGN)}
    for name, clips in sets.items():
        against_peer(bench, name, clips, [peer.offline(clip) for clip in clips])

    # A file of each English set in turn.
    parts = []
    for clips in itertools.zip_longest(*(sets.get(name, []) for name in ENGLISH)):
        for clip in filter(None, clips):
            if speech.total_seconds(parts) < 60 * min(minutes, 10):
                parts.append(clip)
    if parts:
        samples = np.concatenate([clip.samples for clip in parts])
        joined = speech.Clip("joined", samples, text=" ".join(clip.text for clip in parts))
        theirs = Run([word for clip in parts for word in peer.offline(clip).words])
        against_peer(bench, f"{joined.seconds / 60:.1f} min joined", [joined], [theirs])


def nonspeech(bench, minutes):
    accuracy.nonspeech(bench, minutes, model=bench.options.parakeet)


def degraded(bench, minutes):
    accuracy.degraded(bench, minutes, margin=3, model=bench.options.parakeet)


def count_missed(names, clips, runs):
    pairs = zip(clips, runs, strict=True)
    missed = (word for clip, run in pairs for word, _ in score.missed_words(clip.text, run.text))
    return sum(word in names for word in missed)


def choose_names(bench, clips, runs):
    """The references have no capitals to go by. So a rare name is a word that only one file has,
    and for which the plain run wrote a wrong, capitalised one. The most often missed come first."""
    texts = (row["text"].lower() for row in bench.speech.rows)
    n_files = Counter(word for text in texts for word in set(re.findall(score.WORD, text)))
    missed = Counter(
        word
        for clip, run in zip(clips, runs, strict=True)
        for word, is_name in score.missed_words(clip.text, run.text)
        if is_name and n_files[word] == 1 and len(word) > 3
    )
    return sorted(missed, key=lambda word: (-missed[word], word))[:N_NAMES]


def prompt(bench, minutes):
    clips, runs = [], []
    for name in present(bench, ENGLISH):
        clips += plain(bench, name, minutes)[0]
        runs += plain(bench, name, minutes)[1]
    rate, names = error_rate(clips, runs), choose_names(bench, clips, runs)
    bench.row("word errors, no prompt", rate, "%")
    bench.note(f"{len(names)} rare names: {', '.join(names)}")
    if names:
        helped = transcribe(bench, clips, initial_prompt=", ".join(map(str.capitalize, names)))
        before, after = count_missed(names, clips, runs), count_missed(names, clips, helped)
        bench.row("errors in those names, no prompt", before)
        bench.row("errors in those names, with them in the prompt", after, at_most=before / 2)
        bench.row("  word errors", error_rate(clips, helped), "%")
    misled = error_rate(clips, transcribe(bench, clips, initial_prompt=IRRELEVANT_NAMES))
    bench.row(f"word errors, {N_NAMES} irrelevant names", misled, "%", at_most=rate + 0.3)


def live(bench, minutes):
    bench.warm_up(model=bench.options.parakeet)
    clips, speed = bench.clips("clean", minutes), timing.core_speed(bench)
    runs = transcribe(bench, clips, timing.LIVE)
    timing.delay_rows(bench, clips, runs, 0.75, 1.3)
    cpu = timing.cost(clips, runs)
    bench.row("CPU time, live: the whole process", cpu, "s/s", at_most=0.6 / speed)
    bench.row("  its word errors", error_rate(clips, runs), "%")
    bench.row("peak memory", max(run.peak_mb for run in runs), "MB", at_most=900)
    ratio = cpu / timing.yardstick(bench, clips, "cpu_s")
    bench.row("CPU time live over the yardstick's", ratio, "x", at_most=2.4)
    bench.row("CPU time live over ONNX Runtime's", cpu / peer_cost(bench, clips, "cpu_s"), "x")


def peer_cost(bench: Any, clips: list[speech.Clip], field: str) -> float:
    runs = [bench.onnx_parakeet.offline(clip) for clip in clips]
    bench.row("Parakeet on ONNX Runtime, offline", timing.cost(clips, runs, field), "s/s")
    bench.row("  its word errors", error_rate(clips, runs), "%")
    return timing.cost(clips, runs, field)


def speed(bench: Any, minutes: float) -> None:
    bench.warm_up(model=bench.options.parakeet)
    clips = bench.clips("clean", minutes)
    runs = transcribe(bench, clips, latency=30000)
    wall = timing.cost(clips, runs, "wall_s")
    bench.row("wall time, latency=30000, start-up included", wall, "s/s")
    bench.row("  its word errors", error_rate(clips, runs), "%")
    ratio = wall / timing.yardstick(bench, clips, "wall_s")
    bench.row("wall time over the yardstick's", ratio, "x", at_most=0.8)
    bench.row("speed over ONNX Runtime's", peer_cost(bench, clips, "wall_s") / wall, "x")
    share, _ = bench.measure_kernels(bench.options.parakeet)["encoder_product_of_peak"]
    bench.row("the products at 20 rows, of the peak", share, "%", at_least=80)


def costs(bench, minutes):
    model, n_streams = bench.options.parakeet, 4
    bench.warm_up(model=model)
    silence = speech.Clip("silence", speech.silence(1))
    starts = [run.ready_s for run in transcribe(bench, [silence] * 5, ["--time-ready"])]
    bench.row(
        "start to ready, once packed, median of 5", statistics.median(starts), "s", at_most=0.5
    )

    clips = timing.different_clips(bench.speech.load("clean", 20), n_streams, 60 * minutes)
    for latency in (1500, 30000):
        one = transcribe(bench, clips[:1], latency=latency)[0]
        many = bench.element.together(clips, model=model, latency=latency)[0]
        bench.row(f"peak memory, latency={latency}", one.peak_mb, "MB", at_most=900)
        further = (many.peak_mb - one.peak_mb) / (n_streams - 1)
        bench.row(f"  each further stream, of {n_streams}", further, "MB", at_most=30)
        bench.row("  CPU time, unpaced", timing.cost(clips[:1], [one]), "s/s")
        bench.row("  wall time, unpaced", timing.cost(clips[:1], [one], "wall_s"), "s/s")
