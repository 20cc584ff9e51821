# SPDX-License-Identifier: LGPL-2.1-or-later
"""Counts the cases in meson's testlog.json, and says why any was skipped.

With --logs before the file, it prints all the output of each test that failed instead.
"""

import json
import re
import sys
from collections import Counter


def cases(output):
    """Yields (outcome, note) for each case in the output of a TAP or a unittest program."""
    for failed, text in re.findall(r"^(not )?ok \d+ (.*)$", output, re.MULTILINE):
        yield "failed" if failed else "skipped" if "# SKIP" in text else "passed", text
    if ran := re.search(r"^Ran (\d+) tests? in .*\n\n(.*)$", output, re.MULTILINE):
        failures = set(re.findall(r"^(?:FAIL|ERROR): (\w+)", output, re.MULTILINE))
        n_skipped = sum(map(int, re.findall(r"skipped=(\d+)", ran[2])))
        yield from (("failed", name) for name in failures)
        yield from [("skipped", "see its log")] * n_skipped
        yield from [("passed", "")] * (int(ran[1]) - len(failures) - n_skipped)


def outcomes(test):
    """A program that lists no cases, or fails without naming one, counts as a case itself."""
    output = test["stdout"] + test.get("stderr", "")
    found = list(cases(output))
    if test["result"] not in ("OK", "SKIP", "EXPECTEDFAIL"):
        if all(outcome != "failed" for outcome, _ in found):
            found.append(("failed", test["result"]))
    elif not found:
        last_line = output.strip().rpartition("\n")[2]
        found.append(("skipped" if test["result"] == "SKIP" else "passed", last_line))
    return found


def print_logs(path):
    with open(path) as log:
        for test in map(json.loads, log):
            if any(outcome == "failed" for outcome, _ in outcomes(test)):
                print(f"==== {path}: {test['name']}: {test['result']}")
                print(test["stdout"] + test.get("stderr", ""))


def main():
    if sys.argv[1] == "--logs":
        return print_logs(sys.argv[2])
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
