# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sections that measure no time, and so may run on a busy machine."""

import math
import statistics
from dataclasses import replace

import score
import speech
from speech import error_rate, pooled


def word_starts(bench, label, errors):
    share = score.percent_within(errors, 0.2)
    bench.row(f"word starts within 0.2 s, {label}", share, "%", at_least=90)


def english(bench, minutes):
    for name, limit in (("clean", 5), ("other", 12)):
        clips = bench.clips(name, minutes)
        runs = bench.element.each(clips)
        bench.row(f"word errors, {name}", error_rate(clips, runs), "%", at_most=limit)
        word_starts(bench, name, pooled(score.start_errors, clips, runs))
    late = bench.clips("clean", min(minutes, 2))[0].padded(before=speech.silence(75))
    word_starts(
        bench,
        "after 75 s of silence",
        score.start_errors(late.words, bench.element.one(late).words),
    )


def offline(bench, minutes):
    for name in ("clean", "other"):
        clips = bench.clips(name, minutes)
        peer = error_rate(clips, map(bench.faster_whisper.offline, clips))
        bench.row(f"word errors, {name}: faster-whisper", peer, "%")
        other_peer = error_rate(clips, map(bench.whisper_cpp.offline, clips))
        bench.row(f"word errors, {name}: whisper.cpp", other_peer, "%")
        ours = error_rate(clips, bench.element.each(clips, latency=30000))
        bench.row(f"word errors, {name}: latency=30000", ours, "%", at_most=peer)


def small_accuracy(bench, minutes):
    clips = bench.clips("clean", minutes)
    runs = bench.element.each(clips, model="small")
    bench.row("word errors, clean, small", error_rate(clips, runs), "%", at_most=3.3)


def languages(bench, minutes):
    for name, limit in (("de", 22), ("es", 15), ("fr", 38), ("meeting", 32), ("ru", None)):
        clips = bench.clips(name, minutes)
        rate = error_rate(clips, bench.element.each(clips, latency=2000, language_code="auto"))
        bench.row(f"word errors, {name}, latency=2000, language detected", rate, "%", at_most=limit)


def unspaced(bench, minutes):
    for name in speech.UNSPACED:
        clips = bench.clips(name, minutes)
        runs = bench.element.each(clips, language_code=name)
        texts = [word.text for run in runs for word in run.words]
        peer = error_rate(clips, map(bench.faster_whisper.offline, clips))
        bench.row(f"character errors, {name}: faster-whisper offline", peer, "%")
        bench.row(f"character errors, {name}", error_rate(clips, runs), "%", at_most=peer + 6)
        longest = max(map(len, texts), default=math.nan)
        bench.row(f"longest unit, {name}", longest, "chars", at_most=10)
        broken = sum("\ufffd" in text for text in texts)
        bench.row(f"units with broken UTF-8, {name}", broken, at_most=0)


def nonspeech(bench, minutes, **properties):
    clips, talk = bench.clips("nonspeech", minutes), bench.clips("clean", 0.1)[0]
    tails = {
        "silence": speech.silence(45),
        "hiss": speech.hiss(45, -40),
        "hum": speech.hum(45, -35),
    }
    for language in ("auto", "en"):
        properties["language_code"] = language
        runs = bench.element.each(clips, **properties)
        invented = {clip.name: run.words for clip, run in zip(clips, runs, strict=True)}
        for name, tail in tails.items():
            words = bench.element.one(talk.padded(after=tail), **properties).words
            invented[f"45 s of {name}"] = [w for w in words if w.start > talk.words[-1][2]]
        for name, words in invented.items():
            if words:
                bench.note(f"{name}: {' '.join(word.text for word in words[:20])}")
        count = sum(map(len, invented.values()))
        bench.row(f"words invented, language-code={language}", count, at_most=3)


def degraded(bench, minutes, margin=6, **properties):
    clips = bench.clips("clean", minutes)
    plain = error_rate(clips, bench.element.each(clips, **properties))
    bench.row("word errors, plain", plain, "%")
    runs = {}
    for clip in clips:
        for name, variant in speech.degraded(clip):
            runs.setdefault(name, []).append(bench.element.one(variant, **properties))
    for name, results in runs.items():
        bench.row(f"word errors, {name}", error_rate(clips, results), "%", at_most=plain + margin)


def soak(bench, minutes):
    clip = bench.clips("clean", min(2, minutes / 6))[0]
    n_plays = math.ceil(60 * minutes / clip.seconds)
    bench.note(f"played {n_plays} times in one stream, unpaced")
    run = bench.element.one(clip, [f"--repeat={n_plays}"])

    plays = [replace(run, words=[]) for _ in range(n_plays)]
    for word in run.words:
        index = min(int(word.start // clip.seconds), n_plays - 1)
        plays[index].words.append(replace(word, start=word.start - index * clip.seconds))
    third = max(n_plays // 3, 1)
    clips, span = [clip] * third, f"{third * clip.seconds / 60:.3g} min"
    bench.row(f"word errors, first {span}", error_rate(clips, plays[:third]), "%")
    bench.row(f"word errors, last {span}", error_rate(clips, plays[-third:]), "%")
    word_starts(bench, f"last {span}", pooled(score.start_errors, clips, plays[-third:]))

    # A stream first has to fill its caches and meet its shapes.
    warm_s = min(30 * minutes, 600)
    settled = [mb for audio_s, _, mb in run.samples if audio_s > warm_s]
    part = max(len(settled) // 5, 1)
    growth = statistics.median(settled[-part:]) - statistics.median(settled[:part])
    bench.row(f"growth of resident memory after {warm_s / 60:g} min", growth, "MB", at_most=2)
    bench.row("peak memory", run.peak_mb, "MB", at_most=160)


def backend(bench, minutes):
    clips = bench.clips("clean", minutes)
    runs = bench.element.each(clips)
    bench.note(f"on {runs[0].stats['device']} at {runs[0].stats['precision']}")
    cpu = error_rate(clips, bench.element.each(clips, backend="cpu", backend_mask="cpu"))
    bench.row("word errors on the CPU", cpu, "%")
    bench.row("word errors on this back end", error_rate(clips, runs), "%", at_most=cpu + 0.5)
    updates = sum(int(run.stats["encoder-passes"]) for run in runs)
    for field in ("decoder-passes", "replays", "dispatches", "bytes-moved"):
        bench.row(f"{field} an update", sum(int(run.stats[field]) for run in runs) / updates)
