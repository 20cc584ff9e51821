# SPDX-License-Identifier: LGPL-2.1-or-later
"""Counts the cases in meson's testlog.json, and says why any was skipped."""

import json
import re
import sys
from collections import Counter


def outcomes(test):
    """Yields (outcome, note) for each TAP case of a program, or else for the program as a whole."""
    output = test["stdout"] + test.get("stderr", "")
    cases = re.findall(r"^(not )?ok \d+ (.*)$", output, re.MULTILINE)
    for failed, text in cases:
        yield "failed" if failed else "skipped" if "# SKIP" in text else "passed", text
    if test["result"] not in ("OK", "SKIP", "EXPECTEDFAIL"):
        if not any(failed for failed, _ in cases):
            yield "failed", test["result"]
    elif not cases:
        last_line = output.strip().rpartition("\n")[2]
        yield "skipped" if test["result"] == "SKIP" else "passed", last_line


def main():
    counts = Counter()
    with open(sys.argv[1]) as log:
        for test in map(json.loads, log):
            for outcome, note in outcomes(test):
                counts[outcome] += 1
                if outcome != "passed":
                    print(f"{outcome}: {test['name']}: {note}")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return counts["failed"] > 0 or counts["passed"] == 0


if __name__ == "__main__":
    sys.exit(main())
