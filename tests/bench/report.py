# SPDX-License-Identifier: LGPL-2.1-or-later
"""The benchmark's table, printed as it grows and kept as JSON."""

import json
import math


class Report:
    def __init__(self, path, setup):
        self.path = path
        self.data = {"setup": setup, "sections": {}}
        self.section = None

    def begin(self, name):
        self.section = self.data["sections"][name] = {"notes": [], "rows": []}
        print(f"\n== {name}", flush=True)

    def note(self, text):
        self.section["notes"].append(text)
        print(f"   ({text})", flush=True)

    def row(self, label, value, unit="", at_most=None, at_least=None):
        target = verdict = ""
        if at_most is not None:
            target, verdict = f"at most {at_most:.4g}", "met" if value <= at_most else "MISSED"
        if at_least is not None:
            target, verdict = f"at least {at_least:.4g}", "met" if value >= at_least else "MISSED"
        kept = value if math.isfinite(value) else None
        self.section["rows"].append(
            {"label": label, "value": kept, "unit": unit, "target": target, "verdict": verdict}
        )
        figure = f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        print(f"{label:<66} {figure:>8} {unit:<7} {target:<15} {verdict}".rstrip(), flush=True)

    def count(self, verdict):
        sections = self.data["sections"].values()
        return sum(row["verdict"] == verdict for section in sections for row in section["rows"])

    def save(self):
        self.path.write_text(json.dumps(self.data, indent=1) + "\n")
