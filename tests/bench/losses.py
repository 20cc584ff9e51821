# SPDX-License-Identifier: LGPL-2.1-or-later
"""Speech that is easily lost or doubled: digits, short replies, a quiet voice, languages in turn.

The material is drawn from the speech folder with a seed. Spoken digits are cut from the files of
the folder of cases, if there is one, and otherwise synthesised.
"""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import score
import speech
from speech import RATE, Clip

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
REPLIES = {"yes", "no", "well", "right", "good", "never", "why", "what", "now", "nothing", "sure"}
MODES = {"live": 1500, "files": 30000}
Random = np.random.Generator
Voice = list[tuple[str, np.ndarray]]  # digits and their recordings


def join(parts: Iterable[np.ndarray], random: Random, noise_db: float = -66) -> np.ndarray:
    """The parts in a row, in a quiet room."""
    samples = np.concatenate(list(parts))
    return samples + random.standard_normal(len(samples), np.float32) * 10 ** (noise_db / 20)


def cut_words(samples: np.ndarray, count: int) -> list[np.ndarray]:
    """Cuts a recording of `count` separate words at its longest pauses."""
    hop = RATE // 100
    power = (samples[: len(samples) // hop * hop].reshape(-1, hop) ** 2).mean(1)
    is_loud = power > max(6 * np.percentile(power, 10), power.max() / 3000)
    loud = np.flatnonzero(np.convolve(is_loud, np.ones(7), "same") >= 4)  # no clicks
    gaps = np.sort(np.argsort(np.diff(loud))[len(loud) - count :])
    starts, ends = [loud[0], *loud[gaps + 1]], [*loud[gaps], loud[-1]]
    return [samples[max(a - 3, 0) * hop : (b + 4) * hop] for a, b in zip(starts, ends, strict=True)]


def load_voices(cases: Path | None) -> list[Voice]:
    voices = []
    if cases:
        for row in map(json.loads, (cases / "cases.jsonl").read_text().splitlines()):
            if re.fullmatch(r"[\d ]{8,}", row["right_text"]):
                digits = row["right_text"].replace(" ", "")
                words = cut_words(speech.decode(str(cases / row["audio"])), len(digits))
                voices.append(list(zip(digits, words, strict=True)))
    for name in [] if voices else ["en-us", "en-gb+f3", "en-us+m3"]:
        command = ["espeak-ng", "-v", name, "-s", "150", "--stdout"]
        waves = (subprocess.check_output([*command, word]) for word in NAMES)
        words = [cut_words(speech.decode("-", wave), 1)[0] for wave in waves]
        voices.append(list(zip("0123456789", words, strict=True)))
    return voices


def digit_strings(voices: list[Voice], count: int, random: Random) -> Iterator[Clip]:
    """Three groups of four digits. One digit in four repeats the one before."""
    for index in range(count):
        voice, parts, text = voices[index % len(voices)], [speech.silence(0.5)], ""
        for place in range(12):
            repeats = place > 0 and random.random() < 0.25
            choice = [entry for entry in voice if not repeats or entry[0] == text[-1]]
            digit, samples = choice[random.integers(len(choice))]
            pause = 0.7 if place % 4 == 3 else random.uniform(0.03, 0.2)
            parts += [samples, speech.silence(pause)]
            text += digit
        yield Clip(f"digits {index}", join(parts, random), text=text)


def read_digits(text: str) -> str:
    for digit, name in [*enumerate(NAMES), (0, "oh")]:
        text = re.sub(rf"\b{name}\b", str(digit), text, flags=re.IGNORECASE)
    return re.sub(r"\D", "", text)


def digit_errors(clips: list[Clip], runs: Iterable[Any]) -> float:
    pairs = zip(clips, runs, strict=True)
    return score.error_rate((clip.text, read_digits(run.text)) for clip, run in pairs)


def replies(voices: list[Voice], read: list[Clip], count: int, random: Random) -> Iterator[Clip]:
    """Half are digits, and half words cut from read speech."""
    digits = [entry for voice in voices for entry in voice]
    words = [
        (text, clip.samples[round(start * RATE) : round(end * RATE)])
        for clip in read
        for text, start, end in clip.words
        if text.lower() in REPLIES and end - start >= 0.28
    ]
    for pool in digits, words:
        for index in random.permutation(len(pool))[: count // 2]:
            text, samples = pool[index]
            parts = speech.silence(random.uniform(0.3, 1)), samples, speech.silence(1)
            yield Clip(f"reply {text}", join(parts, random), text=text)


def utterances(clip: Clip, longest_s: float) -> list[Clip]:
    return [
        replace(clip, samples=clip.samples[round(a * RATE) : round(b * RATE)], text=text)
        for a, b, text in clip.utterances
        if b - a <= longest_s
    ]


def in_turn(turns: list[Clip], random: Random) -> Clip:
    """Its utterances are [start, end, turn]."""
    parts, spans, at = [], [], 0.0
    for turn in turns:
        parts += [turn.samples, speech.silence(0.3)]
        spans.append([at, at + turn.seconds, turn])
        at += turn.seconds + 0.3
    return Clip("turns", join(parts, random, -80), utterances=spans)


def quiet_turns(read: list[Clip], count: int, random: Random) -> Iterator[Clip]:
    """Talks in which every other turn is 30 dB lower: `count` such turns, five a talk."""
    speakers = [turns for clip in read if len(turns := utterances(clip, 7)) >= 3]
    for _ in range(count // 5):
        pair, turns = random.permutation(len(speakers))[:2], []
        for index in range(11):
            own = speakers[pair[index % 2]]
            turn = own[index // 2 % len(own)]
            gain = 0.06 / turn.samples.std() * 10 ** (-1.5 * (index % 2))
            turns.append(replace(turn, samples=turn.samples * gain))
        yield in_turn(turns, random)


def count_lost_turns(clip: Clip, run: Any) -> int:
    """Those with under a third as many words as were said."""
    return sum(
        3 * sum(start <= word.start < end for word in run.words) < len(turn.text.split())
        for start, end, turn in clip.utterances
    )


def longest_unpunctuated(text: str) -> int:
    return max(len(part.split()) for part in re.split(r"[,.?!;:](?!\d)", text))


def count_foreign(text: str, charset: str) -> int:
    """The Han characters that a script's own character set lacks."""
    return sum("\u4e00" <= c <= "\u9fff" and not c.encode(charset, "ignore") for c in text)


def run(bench: Any, minutes: float) -> None:
    random, count = np.random.default_rng(13), max(round(5 * minutes), 5)
    voices, read = load_voices(bench.options.cases), bench.clips("clean", 20)

    strings = list(digit_strings(voices, count // 2, random))
    peer = digit_errors(strings, map(bench.faster_whisper.offline, strings))
    bench.row("digit errors: faster-whisper offline", peer, "%")
    words = list(replies(voices, read, count, random))
    talks = list(quiet_turns(read, count, random))
    sentences = [clip for name in ("ru", "ja", "zh") for clip in bench.clips(name, minutes / 8)]
    spontaneous = bench.clips("meeting", minutes / 2) + bench.clips("talk", minutes / 2)
    chinese = bench.clips("zh", minutes / 4)

    for mode, latency in MODES.items():
        runs = bench.element.each(strings, latency=latency)
        bench.row(f"digit errors, {mode}", digit_errors(strings, runs), "%", at_most=peer + 3)
        for name, clips in ("one-word replies", words), ("short foreign sentences", sentences):
            runs = [bench.element.one(c, latency=latency, language_code=c.language) for c in clips]
            empty, label = sum(not r.words for r in runs), f"of {len(clips)} {name}"
            bench.row(f"no text, {label}, {mode}", empty, at_most=len(clips) // 20)
        lost = sum(map(count_lost_turns, talks, bench.element.each(talks, latency=latency)))
        bench.row(f"turns lost, of {5 * len(talks)} at -30 dB, {mode}", lost, at_most=1)
        runs = bench.element.each(spontaneous, latency=latency)
        longest = max(longest_unpunctuated(r.text) for r in runs)
        bench.row(f"longest run without punctuation, {mode}", longest, "words", at_most=50)
        for tag, charset in ("zh-Hans", "gb2312"), ("zh-Hant", "big5"):
            runs = bench.element.each(chinese, latency=latency, language_code=tag)
            foreign = sum(count_foreign(r.text, charset) for r in runs)
            bench.row(f"characters of the other script, {tag}, {mode}", foreign, at_most=0)


def models(bench: Any, minutes: float) -> None:
    """Faults that only larger models have shown."""
    clips = bench.clips("meeting", minutes)
    base = speech.error_rate(clips, bench.element.each(clips, model="base"))
    bench.row("word errors, meeting, live, base", base, "%")
    small = speech.error_rate(clips, bench.element.each(clips, model="small"))
    bench.row("word errors, meeting, live, small", small, "%", at_most=base)
    starts = [clip.part(15) for clip in bench.clips("clean", 20)]
    for model in "base.en", "turbo":
        runs = bench.element.each(starts, model=model, latency=30000)
        bench.row(
            f"word errors, starts of files, {model}",
            speech.error_rate(starts, runs),
            "%",
            at_most=6,
        )
