# SPDX-License-Identifier: LGPL-2.1-or-later
"""Reads a transport stream's closed captions and frames with ffmpeg."""

import itertools
import re

from harness import ffmpeg

# Where ffmpeg's decoder puts the lowest two of 608's rows.
BASE_ROW, ROW_ABOVE = "243", "228"


def read_stream(path):
    """Returns the frames' times, and (time, {place: row}) for each change of CC1's screen."""
    frames = path.with_suffix(".frames")
    script = ffmpeg(
        *("-real_time", "1", "-real_time_latency_msec", "0", "-data_field", "first"),
        *("-f", "lavfi", "-i", f"movie={path}:dec_threads=1[out0+subcc]"),
        *("-map", "0:v", "-c", "copy", "-f", "mkvtimestamp_v2", frames),
        *("-map", "0:s", "-f", "ass", "-"),
    )
    screens = []
    for h, m, s, text in re.findall(
        r"(?m)^Dialogue: 0,(\d+):(\d+):([\d.]+),(?:[^,]*,){7}(.*?)\r?$", script.decode()
    ):
        text = text.replace(r"\h", "").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        rows = re.findall(r"\{\\pos\(\d+,(\d+)\)\}(.*?)(?=\\N\{\\an7\}|$)", text)
        screens.append((int(h) * 3600 + int(m) * 60 + float(s), dict(rows)))
    return [int(line) / 1000 for line in frames.read_text().splitlines()[1:]], screens


def read_roll_up(screens):
    """Returns each word, with the time at which its last letter appeared."""
    words, row, history = [], "", []
    for time_s, screen in [*screens, (None, {})]:
        if row and (not screen or screen.get(ROW_ABOVE) == row):
            for word in re.finditer(r"\S+", row):
                shown_s = next(t for t, text in history if text.startswith(row[: word.end()]))
                words.append((word[0], shown_s))
            history = []
        row = screen.get(BASE_ROW, "")
        history.append((time_s, row))
    return words


def find_longest_step(times):
    return max(later - earlier for earlier, later in itertools.pairwise(times))
