# SPDX-License-Identifier: LGPL-2.1-or-later
"""The checks of CI fail when they should."""

import json
import unittest

from harness import ROOT, Case, run


class Checks(Case):
    def check_include(self, source, header, spelling):
        for path in (header, source):
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(f"\n#include {spelling}\n")
        return run(ROOT / ".ci/layers", source, cwd=self.folder)

    def test_an_include_against_the_layers_is_named(self):
        for source, header, spelling in [
            ("engine/graph/a.c", "engine/device/b.h", '"device/b.h"'),
            ("engine/backends/cpu/a.c", "engine/device/b.h", '"../../device/b.h"'),
            ("engine/stream/a.c", "engine/models/one/b.h", '"models/one/b.h"'),
            ("engine/models/two/a.c", "engine/models/one/b.h", '"models/one/b.h"'),
            ("engine/new/a.c", "engine/base/b.h", '"base/b.h"'),
            ("engine/stream/a.c", "gst/b.h", '"gst/b.h"'),
            ("gst/a.c", "engine/base/b.h", "<base/b.h>"),
        ]:
            with self.subTest(source=source, header=header):
                result = self.check_include(source, header, spelling)
                self.assertEqual(result.returncode, 1, result.stderr)
                self.assertIn(f"{source}:2: includes {header}, but ", result.stdout)

    def test_includes_that_point_down_pass(self):
        for source, header, spelling in [
            ("engine/stream/a.c", "engine/models/family.h", '"models/family.h"'),
            ("engine/models/a.c", "engine/models/one/b.h", '"models/one/b.h"'),
            ("gst/a.c", "engine/steno.h", "<steno.h>"),
        ]:
            self.assertEqual(self.check_include(source, header, spelling).returncode, 0)

    def test_only_a_failing_test_has_its_log_printed(self):
        log = self.folder / "testlog.json"
        tests = [
            {"name": "good", "result": "OK", "stdout": "ok 1 /fine\n"},
            {"name": "bad", "result": "TIMEOUT", "stdout": "first\n", "stderr": "last\n"},
        ]
        log.write_text("".join(json.dumps(test) + "\n" for test in tests))
        result = run("python3", ROOT / "tests/summary.py", "--logs", log)
        self.assertRegex(result.stdout, "bad: TIMEOUT\nfirst\nlast\n")
        self.assertNotIn("fine", result.stdout)
        self.assertEqual(run("python3", ROOT / "tests/summary.py", log).returncode, 1)


if __name__ == "__main__":
    unittest.main()
