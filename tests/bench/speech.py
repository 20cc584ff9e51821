# SPDX-License-Identifier: LGPL-2.1-or-later
"""Clips from a speech folder, and what a user's sound chain might do to them."""

import json
import subprocess
from dataclasses import dataclass, field, replace

import numpy as np
import score
from whisper_normalizer.basic import BasicTextNormalizer
from whisper_normalizer.english import EnglishTextNormalizer

RATE = 16000
UNSPACED = ("ja", "zh")
ENGLISH, BASIC = EnglishTextNormalizer(), BasicTextNormalizer()


@dataclass
class Clip:
    name: str
    samples: np.ndarray  # float32 [frames] or [frames, channels]
    language: str | None = "en"
    text: str = ""
    words: list = field(default_factory=list)  # [text, start, end]
    utterances: list = field(default_factory=list)  # [start, end, text]
    rate: int = RATE

    @property
    def seconds(self):
        return len(self.samples) / self.rate

    def part(self, seconds, first_utterance=0):
        """Whole utterances up to the first that ends after `seconds`. Without any, the clip."""
        if not self.utterances:
            return self
        start = self.utterances[first_utterance][0]
        rest = self.utterances[first_utterance:]
        kept = rest[: 1 + sum(end - start < seconds for _, end, _ in rest)]
        end = kept[-1][1]
        return replace(
            self,
            samples=self.samples[round(start * RATE) : round(end * RATE)],
            text=" ".join(text for _, _, text in kept),
            words=[[w, a - start, b - start] for w, a, b in self.words if start <= a < end],
            utterances=[[a - start, b - start, text] for a, b, text in kept],
        )

    def split(self) -> list[np.ndarray]:
        """The samples of each utterance, or of the whole clip where they are not known."""
        spans = [(start, end) for start, end, _ in self.utterances] or [(0, self.seconds)]
        return [self.samples[round(start * RATE) : round(end * RATE)] for start, end in spans]

    def padded(self, before=(), after=()):
        shift = len(before) / RATE
        return replace(
            self,
            samples=np.concatenate([before, self.samples, after], dtype=np.float32),
            words=[[text, start + shift, end + shift] for text, start, end in self.words],
            utterances=[],
        )


def ffmpeg(arguments, data=b""):
    command = ["ffmpeg", "-v", "error", *arguments, "-"]
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def decode(source, data=b"", rate=RATE):
    raw = ffmpeg(["-i", source, "-ac", "1", "-ar", str(rate), "-f", "f32le"], data)
    return np.frombuffer(raw, np.float32)


def total_seconds(clips):
    return sum(clip.seconds for clip in clips)


def join(clips: list[Clip], minutes: float) -> Clip:
    """The clips in turn, and again if need be, up to the first that ends after `minutes`."""
    parts: list[Clip] = []
    while total_seconds(parts) < 60 * minutes:
        parts.append(clips[len(parts) % len(clips)])
    samples = np.concatenate([part.samples for part in parts])
    return Clip("joined", samples, text=" ".join(part.text for part in parts))


class MissingSet(Exception):
    pass


class Folder:
    def __init__(self, path):
        self.path = path
        self.rows = [json.loads(line) for line in (path / "manifest.jsonl").open()]

    def load(self, name, minutes):
        """Files of a set, as near `minutes` as whole ones come; only a lone one is cut.

        Those nearest the set's speaking rate come first, so that a few stand for all of it.
        """
        rows = [row for row in self.rows if row["set"] == name]
        if not rows:
            raise MissingSet(f"{self.path} has no set '{name}'")
        pace = sum(len(row["text"]) for row in rows) / sum(row["seconds"] for row in rows)
        rows.sort(key=lambda row: abs(len(row["text"]) / row["seconds"] - pace))
        clips = []
        for row in rows:
            if clips and total_seconds(clips) + row["seconds"] / 2 > 60 * minutes:
                break
            samples = decode(str(self.path / row["audio"]))
            timing = row.get("words", []), row.get("utterances", [])
            clips.append(Clip(row["audio"], samples, row["language"], row["text"], *timing))
        return clips if len(clips) > 1 else [clips[0].part(60 * minutes)]


def units(text, language):
    """What errors are counted in: Whisper's normalised words, or characters."""
    words = (ENGLISH if language == "en" else BASIC)(text).split()
    return "".join(words) if language in UNSPACED else words


def error_rate(clips, runs):
    return score.error_rate(
        (units(clip.text, clip.language), units(run.text, clip.language))
        for clip, run in zip(clips, runs, strict=True)
    )


def pooled(measure, clips, runs):
    """score.delays or score.start_errors over several clips."""
    pairs = zip(clips, runs, strict=True)
    return [value for clip, run in pairs for value in measure(clip.words, run.words)]


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)


def hiss(seconds, level_db):
    noise = np.random.default_rng(1).standard_normal(round(seconds * RATE), np.float32)
    return noise * 10 ** (level_db / 20)


def hum(seconds, level_db):
    phase = 2 * np.pi * 50 * np.arange(round(seconds * RATE)) / RATE
    wave = sum(np.sin(harmonic * phase) / harmonic for harmonic in (1, 2, 3, 5))
    return (wave / wave.std() * 10 ** (level_db / 20)).astype(np.float32)


def degraded(clip):
    """Yields (name, clip): the same speech, damaged or packaged in each way."""
    x = clip.samples

    def recoded(*codec, rate=RATE):
        packed = ffmpeg(["-f", "f32le", "-ar", str(RATE), "-i", "-", *codec], x.tobytes())
        return replace(clip, samples=decode("-", packed, rate), rate=rate)

    yield "at -40 dB", replace(clip, samples=x / 100)
    yield "with a DC offset of 0.2", replace(clip, samples=x + 0.2)
    ceiling = np.percentile(abs(x), 99)
    yield "with 1% of samples clipped", replace(clip, samples=np.clip(x / ceiling, -1, 1))
    click = np.concatenate([silence(0.5), np.tile([1, 1, 1, 1, -1, -1, -1, -1], 20), silence(0.5)])
    yield "after a full-scale click", clip.padded(before=click)
    spoiled = x.copy()
    spoiled[len(x) // 10] = np.nan
    yield "with a NaN", replace(clip, samples=spoiled)
    yield "on one channel of two", replace(clip, samples=np.outer(x, [0, 1]))
    yield "on two channels in opposite phase", replace(clip, samples=np.outer(x, [1, -1]))
    wide = recoded("-c:a", "pcm_f32le", "-f", "wav", rate=96000)
    centre = np.float32([0, 0, 1, 0, 0, 0])
    yield "in 5.1 at 96 kHz", replace(wide, samples=np.outer(wide.samples, centre))
    line = "-af", "highpass=300,lowpass=3400", "-ar", "8000", "-c:a", "pcm_mulaw", "-f", "wav"
    yield "as 8 kHz telephone", recoded(*line, rate=8000)
    yield "as MP3 at 32 kbit/s", recoded("-b:a", "32k", "-f", "mp3")
    yield "as Opus at 16 kbit/s", recoded("-c:a", "libopus", "-b:a", "16k", "-f", "ogg", rate=48000)
