# SPDX-License-Identifier: LGPL-2.1-or-later
"""Error rates and word timing. Only the standard library, so that the test suite can check it."""

import itertools
import math
import re
import unicodedata
from dataclasses import dataclass

WORD = r"\w+(?:'\w+)*"
DIGIT_NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@dataclass
class Word:
    """A recognised word. Times are seconds from the clip's start."""

    text: str
    start: float = math.nan
    arrival: float = math.nan  # when it came out
    moved: bool = False  # its timestamp is later than its true start
    space_before: bool = True
    language: str = "und"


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


def missed_words(reference, text):
    """Yields each word of the reference that the text lacks, in lower case, and whether it seems a
    name: the text has, in place of it and at most one other, a capital within a sentence."""
    wanted, found = re.findall(WORD, reference.lower()), list(re.finditer(WORD, text))
    _, pairs = align(wanted, [match[0].lower() for match in found])
    for (i, j), (next_i, next_j) in itertools.pairwise(
        [(-1, -1), *pairs, (len(wanted), len(found))]
    ):
        is_name = next_i - i <= 3 and any(
            re.match(r"[A-Z]\w", match[0]) and re.search(r"[\w,] $", text[: match.start()][-2:])
            for match in found[j + 1 : next_j]
        )
        yield from ((word, is_name) for word in wanted[i + 1 : next_i])


def count_other_scripts(text, script):
    """The words with a letter whose Unicode name does not have `script`, such as LATIN, in it."""
    return sum(
        any((c.islower() or c.isupper()) and script not in unicodedata.name(c) for c in word)
        for word in unicodedata.normalize("NFKC", text).split()
    )


def count_han_outside(text, charset):
    """The Han characters that a script's own character set lacks."""
    return sum("\u4e00" <= c <= "\u9fff" and not c.encode(charset, "ignore") for c in text)


def read_digits(text):
    for digit, name in [*enumerate(DIGIT_NAMES), (0, "oh")]:
        text = re.sub(rf"\b{name}\b", str(digit), text, flags=re.IGNORECASE)
    return re.sub(r"\D", "", text)


def count_repeats(words):
    """The words in phrases of up to four that say again what came just before them."""
    count = at = 0
    while at < len(words):
        lengths = (n for n in range(1, min(at, 4) + 1) if words[at - n : at] == words[at : at + n])
        length = next(lengths, 0)
        count, at = count + length, at + max(length, 1)
    return count


def longest_unpunctuated(text):
    return max(len(part.split()) for part in re.split(r"[,.?!;:](?!\d)", text))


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
