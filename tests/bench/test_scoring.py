# SPDX-License-Identifier: LGPL-2.1-or-later
"""The benchmark's arithmetic, on cases worked out by hand."""

import contextlib
import io
import json
import math
import tempfile
import unittest
from pathlib import Path

import element
import score
from report import Report
from score import Word


class Scoring(unittest.TestCase):
    def test_each_kind_of_error_counts_once(self):
        said = ["the", "cat", "sat", "on", "the", "mat"]
        heard = ["the", "bat", "sat", "the", "mat", "today"]
        self.assertEqual(score.align(said, heard), (3, [(0, 0), (2, 2), (4, 3), (5, 4)]))
        self.assertEqual(score.align(said, []), (6, []))
        self.assertEqual(score.align("kitten", "sitting")[0], 3)

    def test_error_rate_is_pooled_by_length(self):
        self.assertEqual(score.error_rate([("a", "b"), ("abcdefghi", "abcdefghi")]), 10)

    def test_missed_names(self):
        said = "SO MISTER KENNEALLY LEFT THEN I SAW TOM'S DOG"
        missed = score.missed_words(said, "So, Mister Ken Ely left. Than I saw Tom's fog.")
        self.assertEqual(list(missed), [("kenneally", True), ("then", False), ("dog", False)])

    def test_words_in_other_scripts(self):
        text = "Żółw, 1º йон jaй 42 λ"
        self.assertEqual(score.count_other_scripts(text, "LATIN"), 3)
        self.assertEqual(score.count_other_scripts(text, "CYRILLIC"), 4)

    def test_repeats(self):
        self.assertEqual(score.count_repeats(["no", "no", "no", "i", "am"]), 2)
        self.assertEqual(score.count_repeats(["i", "wonder", "if", "i", "wonder", "if", "i"]), 3)
        self.assertEqual(score.count_repeats(["as", "good", "as", "new"]), 0)

    def test_digits_however_written(self):
        self.assertEqual(score.read_digits("Two, oh 2-555 someone"), "202555")

    def test_timing_uses_the_matching_reference_word(self):
        reference = [["IT'S", 0, 0.5], ["VERY", 0.5, 1], ["LATE", 2, 2.5]]
        words = [Word("Oh,", 0, 0.5), Word("it's", 0.25, 1.5), Word("late.", 1.5, 2.75)]
        self.assertEqual(score.delays(reference, words[1:]), [1, 0.25])
        self.assertEqual(score.start_errors(reference, words[1:]), [0.25, 0.5])
        self.assertEqual(score.delays(reference[:1], words[:2]), [1])

    def test_percentiles_never_interpolate(self):
        self.assertEqual(score.percentile(range(1, 21), 95), 19)
        self.assertEqual(score.percentile([3, 1, 2], 50), 2)
        self.assertEqual(score.percent_within([0.1, 0.2, 0.3, 0.4], 0.2), 50)

    def test_no_words_meet_no_target(self):
        with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
            report = Report(Path(folder, "results.json"), {})
            report.begin("section")
            report.row("delay", score.percentile([], 50), at_most=1)
            report.row("share", score.percent_within([], 1), at_least=90)
            report.row("rate", 5, at_most=5)
            report.save()
            rows = json.loads(report.path.read_text())["sections"]["section"]["rows"]
        self.assertEqual([row["verdict"] for row in rows], ["MISSED", "MISSED", "met"])

    def test_driver_output(self):
        output = b"word\t1\t2.5\t1.2\t1.0\t1\ten\tlate\nword\t1\t3\t2\t2\t0\tfr\tr caf\xc3\n"
        output += b"done\t4\t0.5\t2000000\n"
        (first, second), _ = element.parse(output, 2)
        self.assertEqual(first.words, [])
        self.assertEqual(
            second.words,
            [Word("late", 1, 2.5, True, True, "en"), Word("r caf\ufffd", 2, 3, False, False, "fr")],
        )
        self.assertEqual(second.text, "later caf\ufffd")
        self.assertEqual((first.cpu_s, second.peak_mb), (0.5, 2))
        self.assertTrue(math.isnan(first.ready_s))


if __name__ == "__main__":
    unittest.main()
