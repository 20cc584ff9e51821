# SPDX-License-Identifier: LGPL-2.1-or-later
"""The two usual ways to make an offline Whisper live, over the peers.

Their clock is simulated: audio arrives in real time and each call takes the time it was measured
to take, but nobody waits for the audio.
"""

import re
import time
from dataclasses import replace

from element import Run
from score import Word
from speech import RATE


def between(clip, start, end):
    return clip.samples[round(start * RATE) : round(end * RATE)]


def sliding_window(whisper_cpp, clip, step=3.0, steps_a_line=2, keep=0.2):
    """The policy of whisper.cpp's `stream` example at its defaults.

    It redraws its line at every step, and the text is final once the line ends. The drawings before
    that are run too, since they take time.
    """
    run, now, heard, line_start, n_steps = Run(cpu_s=0), 0.0, 0.0, 0.0, 0
    while heard < clip.seconds:
        heard, n_steps = min(max(heard + step, now), clip.seconds), n_steps + 1
        line = whisper_cpp.offline(replace(clip, samples=between(clip, line_start, heard)))
        now = max(now, heard) + line.wall_s
        run.cpu_s += line.cpu_s
        if n_steps % steps_a_line == 0 or heard == clip.seconds:
            run.words += [Word(word.text, arrival=now) for word in line.words]
            line_start = heard - keep
    return run


def spelling(words):
    return [re.sub(r"\W", "", word.word.lower()) for word in words]


def uncommitted(words, committed):
    """Drops what a new hypothesis repeats of the committed words: by time, then by text."""
    if not committed:
        return words
    words = [word for word in words if word.start > committed[-1].end - 0.1]
    for n in range(min(5, len(words), len(committed)), 0, -1):
        if spelling(words[:n]) == spelling(committed[-n:]):
            return words[n:]
    return words


def local_agreement(faster_whisper, clip, step=1.0, trim_after=15.0):
    """LocalAgreement-2: a word is final when two hypotheses in a row begin with it.

    The buffer is transcribed again whenever a step of new audio is there. Once it is long, it is
    cut at the end of a committed segment, and the text before it becomes the prompt.
    """
    run, now, heard, start, committed, pending = Run(cpu_s=0), 0.0, 0.0, 0.0, [], []
    while heard < clip.seconds:
        heard = min(max(heard + step, now), clip.seconds)
        prompt = "".join(word.word for word in committed if word.end <= start)[-200:]
        wall, cpu = time.perf_counter(), time.process_time()
        segments = faster_whisper.segments(
            between(clip, start, heard),
            clip.language,
            word_timestamps=True,
            initial_prompt=prompt or None,
        )
        now = max(now, heard) + time.perf_counter() - wall
        run.cpu_s += time.process_time() - cpu

        words = [
            replace(word, start=start + word.start, end=start + word.end)
            for segment in segments
            for word in segment.words
        ]
        words = uncommitted(words, committed)
        same = [a == b for a, b in zip(spelling(words), spelling(pending), strict=False)]
        n_agreed = len(words) if heard == clip.seconds else [*same, False].index(False)
        committed += words[:n_agreed]
        pending = words[n_agreed:]
        run.words += [Word(word.word.strip(), arrival=now) for word in words[:n_agreed]]

        if heard - start > trim_after and committed:
            ends = [start + segment.end for segment in segments[:-1]]
            start = max((end for end in ends if end <= committed[-1].end), default=start)
    return run
