# SPDX-License-Identifier: LGPL-2.1-or-later
"""Error rates and word timing. Only the standard library, so that the test suite can check it."""

import math
import re
from dataclasses import dataclass


@dataclass
class Word:
    """A recognised word. Times are seconds from the clip's start."""

    text: str
    start: float = math.nan
    arrival: float = math.nan  # when it came out
    moved: bool = False  # its timestamp is later than its true start


def align(reference, hypothesis):
    """Returns the edit distance of two sequences, and the index pairs of the items that match."""
    table = [list(range(len(hypothesis) + 1))]
    for i, wanted in enumerate(reference, 1):
        above, row = table[-1], [i]
        for j, got in enumerate(hypothesis):
            row.append(min(above[j] + (wanted != got), above[j + 1] + 1, row[j] + 1))
        table.append(row)

    pairs, i, j = [], len(reference), len(hypothesis)
    while i and j:
        if reference[i - 1] == hypothesis[j - 1]:
            i, j = i - 1, j - 1
            pairs.append((i, j))
        elif table[i][j] == table[i - 1][j] + 1:
            i -= 1
        elif table[i][j] == table[i][j - 1] + 1:
            j -= 1
        else:
            i, j = i - 1, j - 1
    return table[-1][-1], pairs[::-1]


def error_rate(pairs):
    """Percent, pooled over (reference, hypothesis) pairs of word lists or character strings."""
    pairs = list(pairs)
    errors = sum(align(reference, hypothesis)[0] for reference, hypothesis in pairs)
    return 100 * errors / sum(len(reference) for reference, _ in pairs)


def matched_words(reference, words):
    """Pairs each correctly recognised Word with its [text, start, end] in the reference."""

    def bare(text):
        return re.sub(r"\W", "", text.lower())

    _, pairs = align([bare(entry[0]) for entry in reference], [bare(word.text) for word in words])
    return [(reference[i], words[j]) for i, j in pairs]


def delays(reference, words):
    """From the reference's end of each word to its arrival."""
    return [word.arrival - end for (_, _, end), word in matched_words(reference, words)]


def start_errors(reference, words):
    return [abs(word.start - start) for (_, start, _), word in matched_words(reference, words)]


def percentile(values, percent):
    """The least value that `percent` of them do not exceed. NaN, which meets no target, if none."""
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1] if ordered else math.nan


def percent_within(values, limit):
    return 100 * sum(value <= limit for value in values) / len(values) if values else math.nan
