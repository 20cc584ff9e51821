# SPDX-License-Identifier: LGPL-2.1-or-later
"""A server with all its ports, for a test."""

import json
import os
import signal
import sys
import unittest

from harness import OTHER, PATIENCE_S, SHORT, STENO, TINY, Case, read_samples

SPEECH, OTHER_SPEECH = read_samples(SHORT), read_samples(OTHER)
# Two seconds of it: enough for a first word.
OPENING, REST = SPEECH[:64000], SPEECH[64000:]
HAS_HTTP = os.environ.get("STENO_HAS_HTTP") != "false"


def silence(seconds):
    return bytes(2 * round(16000 * seconds))


class ServerCase(Case):
    def serve(self, *options, **process_options):
        server = self.start(
            *(STENO, "serve", *TINY, "--port", "0", "--wyoming-port", "0", "--agent-port", "0"),
            *(["--http-port", "0"] if HAS_HTTP else []),
            *("--max-load", "0", "--timeout", str(PATIENCE_S), *options),
            **process_options,
        )
        for name, purpose in [("raw", "audio"), ("wyoming", "Wyoming"), ("agent", "agent checks")]:
            setattr(server, name, self.find_port(server, purpose))
        server.http = self.find_port(server, "HTTP") if HAS_HTTP else None
        return server

    def find_port(self, server, purpose):
        return int(server.wait_for(rf"listening for {purpose} on [\d.]+:(\d+)\n")[1])

    def stop(self, server):
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0, server.err())
        self.assertNotRegex(server.err(), "CRITICAL|WARNING")

    def assert_refused(self, answer, status, text=""):
        self.assertEqual(answer.status, status, answer.text)
        error = json.loads(answer.text)["error"]
        self.assertEqual(set(error), {"message", "type", "param", "code"})
        self.assertIn(text, error["message"])


def skip(reason):
    print(f"Skipped: {reason}", file=sys.stderr)
    sys.exit(77)


def main(needs_http=True):
    if needs_http and not HAS_HTTP:
        skip("this build leaves HTTP out")
    unittest.main(warnings="ignore")
