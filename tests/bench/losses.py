# SPDX-License-Identifier: LGPL-2.1-or-later
"""The sections on speech that is easily lost or doubled, and on words that are made up."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import material
import numpy as np
import score
import speech
from element import Run
from speech import Clip

MODES = {"live": 1500, "files": 30000}
SEED = 13


@dataclass
class Trial:
    """A model, and how much material it is given."""

    bench: Any
    model: str
    minutes: float

    def __post_init__(self) -> None:
        self.row: Callable[..., None] = self.bench.row
        self.count = max(round(5 * self.minutes), 5)
        self.voices = material.load_voices(self.bench.options.cases)
        self.read = self.bench.speech.load("clean", 20)
        self.bench.warm_up(model=self.model)

    def runs(
        self, clips: list[Clip], *flags: str, **properties: str
    ) -> Iterator[tuple[str, list[Run]]]:
        """Each mode and its runs. The language is the clip's, unless the properties name one."""
        for mode, latency in MODES.items():
            settings = {"model": self.model, "latency": latency, **properties}
            one = self.bench.element.one
            yield mode, [one(c, flags, **{"language_code": c.language, **settings}) for c in clips]


def seeded() -> material.Random:
    """A generator for each row, so that every model gets the same material."""
    return np.random.default_rng(SEED)


def digit_errors(clips: list[Clip], runs: Iterable[Run]) -> float:
    pairs = zip(clips, runs, strict=True)
    return score.error_rate((clip.text, score.read_digits(run.text)) for clip, run in pairs)


def digits(trial: Trial) -> None:
    clips = list(material.digit_strings(trial.voices, trial.count // 2, seeded()))
    peer = digit_errors(clips, map(trial.bench.faster_whisper.offline, clips))
    label = f"digit errors in {len(clips)} strings"
    trial.row(f"{label}: faster-whisper offline", peer, "%")
    for mode, runs in trial.runs(clips):
        trial.row(f"{label}, {mode}", digit_errors(clips, runs), "%", at_most=peer + 3)


def short_speech(trial: Trial, languages: Iterable[str]) -> None:
    words = list(material.replies(trial.voices, trial.read, trial.count, seeded()))
    sentences = [clip for name in languages for clip in trial.bench.clips(name, trial.minutes / 8)]
    faint = [replace(clip, samples=clip.samples / 100) for clip in words]
    random = seeded()
    murky = [replace(clip, samples=material.join([clip.samples / 20], random)) for clip in words]
    kinds = {
        "one-word replies": words,
        "one-word replies at -40 dB": faint,
        "one-word replies at -26 dB, in noise": murky,
        "short foreign sentences": sentences,
    }
    for name, clips in kinds.items():
        for mode, runs in trial.runs(clips):
            empty = sum(not run.words for run in runs)
            trial.row(f"no text, of {len(clips)} {name}, {mode}", empty, at_most=len(clips) // 20)


def split_turns(clips: list[Clip], runs: list[Run]) -> Iterator[tuple[Clip, list[score.Word]]]:
    for clip, run in zip(clips, runs, strict=True):
        for start, end, turn in clip.utterances:
            yield turn, [word for word in run.words if start <= word.start < end]


def count_lost_turns(clips: list[Clip], runs: list[Run]) -> int:
    """Those with under a third as many words as were said."""
    return sum(3 * len(words) < len(turn.text.split()) for turn, words in split_turns(clips, runs))


def count_mislabelled_turns(clips: list[Clip], runs: list[Run]) -> int:
    """Those in which no more than half the words have their language."""
    return sum(
        2 * Counter(word.language for word in words)[turn.language or ""] <= len(words)
        for turn, words in split_turns(clips, runs)
    )


def quiet_voice(trial: Trial) -> None:
    clips = list(material.quiet_turns(trial.read, max(trial.count * 7 // 8, 5), seeded()))
    for mode, runs in trial.runs(clips):
        lost = count_lost_turns(clips, runs)
        trial.row(f"turns lost, of {5 * len(clips)} at -30 dB, {mode}", lost, at_most=1)


def quiet_replies(trial: Trial) -> None:
    clips = list(material.quiet_replies(trial.voices, trial.read, trial.count, seeded()))
    for mode, runs in trial.runs(clips):
        lost = count_lost_turns(clips, runs)
        trial.row(f"one-word turns lost, of {len(clips)} at -30 dB, {mode}", lost)


def languages_in_turn(trial: Trial, has_labels: bool) -> None:
    foreign = [clip for name in ("de", "es", "fr") for clip in trial.bench.speech.load(name, 20)]
    count = max(trial.count // 12, 1)
    clips = list(material.languages_in_turn(trial.read, foreign, count, seeded()))
    for mode, runs in trial.runs(clips, language_code="auto"):
        label = f"of {6 * count} in several languages, {mode}"
        trial.row(f"turns lost, {label}", count_lost_turns(clips, runs), at_most=0)
        if has_labels:
            wrong = count_mislabelled_turns(clips, runs)
            trial.row(f"turns mislabelled, {label}", wrong, at_most=0 if mode == "files" else None)


def packet_loss(trial: Trial) -> None:
    clips = [clip.part(trial.minutes * 3) for clip in trial.read[:5]]
    for mode, runs in trial.runs(clips, "--lose=4"):
        errors = speech.error_rate(clips, runs)
        trial.row(f"word errors, 4% of packets lost, {mode}", errors, "%", at_most=15)


def count_miscounted(clips: list[Clip], runs: Iterable[Run]) -> tuple[int, int]:
    """The repeated words that were added, and those that were left out."""
    excess = [
        score.count_repeats(speech.units(run.text, "en"))
        - score.count_repeats(speech.units(clip.text, "en"))
        for clip, run in zip(clips, runs, strict=True)
    ]
    return sum(n for n in excess if n > 0), -sum(n for n in excess if n < 0)


def repeats(trial: Trial) -> None:
    clips = list(material.repeats(trial.read, trial.count // 2, seeded()))
    total = sum(score.count_repeats(speech.units(clip.text, "en")) for clip in clips)
    label = f"repeats added or left out, of {total} words"
    peer = sum(count_miscounted(clips, map(trial.bench.faster_whisper.offline, clips)))
    trial.row(f"{label}: faster-whisper offline", peer)
    for mode, runs in trial.runs(clips):
        trial.row(f"{label}, {mode}", sum(count_miscounted(clips, runs)), at_most=peer)


def spontaneous(trial: Trial) -> None:
    clips = [c for name in ("meeting", "talk") for c in trial.bench.clips(name, trial.minutes / 2)]
    for mode, runs in trial.runs(clips):
        longest = max(score.longest_unpunctuated(run.text) for run in runs)
        trial.row(f"longest run without punctuation, {mode}", longest, "words", at_most=50)


def said_twice(trial: Trial) -> None:
    clips = [clip.part(trial.minutes * 3) for clip in trial.read[5:]]
    for mode, runs in trial.runs(clips):
        trial.row(f"words written twice, {mode}", count_miscounted(clips, runs)[0], at_most=0)


def clocks(trial: Trial) -> None:
    random, noises = seeded(), trial.bench.speech.load("nonspeech", 20)
    clips = [material.in_a_room(c, random) for c in noises if "clock" in c.name for _ in range(3)]
    if not clips:
        trial.bench.note("left out: no file of the set 'nonspeech' is named a clock")
        return
    for language in "en", "auto":
        for mode, runs in trial.runs(clips, language_code=language):
            label = f"words invented on {len(clips)} ticking clocks, {language}, {mode}"
            trial.row(label, sum(len(run.words) for run in runs), at_most=0)


def scripts(trial: Trial) -> None:
    clips = trial.bench.clips("zh", trial.minutes / 4)
    for tag, charset in ("zh-Hans", "gb2312"), ("zh-Hant", "big5"):
        for mode, runs in trial.runs(clips, language_code=tag):
            foreign = sum(score.count_han_outside(run.text, charset) for run in runs)
            trial.row(f"characters of the other script, {tag}, {mode}", foreign, at_most=0)


ANY_MODEL = (
    digits,
    quiet_voice,
    quiet_replies,
    packet_loss,
    spontaneous,
    said_twice,
    repeats,
    clocks,
)


def whisper(bench: Any, minutes: float) -> None:
    trial = Trial(bench, bench.options.model, minutes)
    short_speech(trial, ["ru", "ja", "zh"])
    for measure in ANY_MODEL:
        measure(trial)
    languages_in_turn(trial, has_labels=True)
    scripts(trial)


def parakeet(bench: Any, minutes: float) -> None:
    trial = Trial(bench, bench.options.parakeet, minutes)
    short_speech(trial, ["ru"])
    for measure in ANY_MODEL:
        measure(trial)
    languages_in_turn(trial, has_labels=False)


def models(bench: Any, minutes: float) -> None:
    """Faults that only larger models have shown."""
    clips = bench.clips("meeting", minutes)
    base = speech.error_rate(clips, bench.element.each(clips, model="base"))
    bench.row("word errors, meeting, live, base", base, "%")
    small = speech.error_rate(clips, bench.element.each(clips, model="small"))
    bench.row("word errors, meeting, live, small", small, "%", at_most=base)
    for name, limit in ("clean", 5), ("other", 12), ("talk", 10), ("meeting", None):
        clips = bench.clips(name, minutes)
        for model in "base.en", "turbo":
            errors = speech.error_rate(clips, bench.element.each(clips, model=model, latency=30000))
            bench.row(f"word errors, {name}, files, {model}", errors, "%", at_most=limit)
