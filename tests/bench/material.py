# SPDX-License-Identifier: LGPL-2.1-or-later
"""Speech that is easily lost or doubled, put together from the speech folder with a seed.

Spoken digits are cut from the files of the folder of cases, if there is one, and otherwise
synthesised.
"""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import speech
from score import DIGIT_NAMES
from speech import RATE, Clip

REPLIES = {"yes", "no", "well", "right", "good", "never", "why", "what", "now", "nothing", "sure"}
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
        waves = (subprocess.check_output([*command, word]) for word in DIGIT_NAMES)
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


def single_words(
    voices: list[Voice], read: list[Clip], count: int, random: Random
) -> Iterator[Clip]:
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
            yield Clip(f"reply {text}", samples, text=text)


def replies(voices: list[Voice], read: list[Clip], count: int, random: Random) -> Iterator[Clip]:
    for word in single_words(voices, read, count, random):
        parts = speech.silence(random.uniform(0.3, 1)), word.samples, speech.silence(1)
        yield replace(word, samples=join(parts, random))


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


def at_level(clip: Clip, db: float) -> Clip:
    """Relative to an ordinary voice."""
    return replace(clip, samples=clip.samples * (0.06 / clip.samples.std() * 10 ** (db / 20)))


def quiet_replies(
    voices: list[Voice], read: list[Clip], count: int, random: Random
) -> Iterator[Clip]:
    """A word 30 dB below the sentence before it. Every other one has a sentence after it too."""
    sentences = [at_level(turn, 0) for clip in read for turn in utterances(clip, 4)]
    for index, word in enumerate(single_words(voices, read, count, random)):
        first, last = (sentences[i] for i in random.integers(len(sentences), size=2))
        pause = speech.silence(0.6)
        after = last.samples if index % 2 else speech.silence(2)
        parts = first.samples, pause, at_level(word, -30).samples, pause, after
        span = [first.seconds + 0.3, first.seconds + word.seconds + 0.9, word]
        yield Clip(f"quiet {word.name}", join(parts, random, -80), utterances=[span])


def quiet_turns(read: list[Clip], count: int, random: Random) -> Iterator[Clip]:
    """Talks in which every other turn is 30 dB lower: `count` such turns, five a talk."""
    speakers = [turns for clip in read if len(turns := utterances(clip, 7)) >= 3]
    for _ in range(count // 5):
        pair, turns = random.permutation(len(speakers))[:2], []
        for index in range(11):
            own = speakers[pair[index % 2]]
            turns.append(at_level(own[index // 2 % len(own)], -30 * (index % 2)))
        yield in_turn(turns, random)


def languages_in_turn(
    read: list[Clip], foreign: list[Clip], count: int, random: Random
) -> Iterator[Clip]:
    """Talks of six turns, every other one in English."""
    pools = (
        [turn for clip in read for turn in utterances(clip, 9) if turn.seconds > 3],
        [clip for clip in foreign if clip.seconds < 11],
    )
    for _ in range(count):
        yield in_turn([pool[random.integers(len(pool))] for pool in pools * 3], random)


def repeats(read: list[Clip], count: int, random: Random) -> Iterator[Clip]:
    """Sentences after a false start of two or three words, or a word said three to five times."""
    sentences = [
        words
        for clip in read
        for start, end, _ in clip.utterances
        if len(words := [(clip, *word) for word in clip.words if start <= word[1] < end]) >= 6
    ]
    for index, choice in enumerate(random.permutation(len(sentences))[:count]):
        words = sentences[choice][:10]
        if index % 2:
            phrases = [words[: random.integers(2, 4)], words]
        else:
            short = [word for word in words if word[3] - word[2] <= 0.5] or words
            phrases = [[max(short, key=lambda word: word[3] - word[2])]] * random.integers(3, 6)
            phrases.append(words)
        parts = [speech.silence(0.5)]
        for phrase in phrases:
            clip, start, end = phrase[0][0], phrase[0][2], phrase[-1][3]
            parts.append(clip.samples[round(start * RATE) : round(end * RATE)])
            parts.append(speech.silence(random.uniform(0.1, 0.3)))
        text = " ".join(word[1] for phrase in phrases for word in phrase)
        yield Clip(f"repeat {index}", join(parts, random), text=text)


def in_a_room(clip: Clip, random: Random) -> Clip:
    parts = speech.silence(random.uniform(0.5, 2)), clip.samples, speech.silence(3)
    return replace(clip, samples=join(parts, random))
