# SPDX-License-Identifier: LGPL-2.1-or-later
"""The page in Chromium, with a WAV as its microphone."""

import json
import os
import re
import shutil

from harness import FILE_MS, SENTENCES, SHORT, own_words, wait_until
from serving import ServerCase, main, skip
from wire import request

ENTER = "\ue007"
MARKUP = "<img src=x>"
WATCH_PARTIALS = """
    window.partials = new Set();
    new MutationObserver(() => partials.add(document.querySelector(".partial")?.textContent || ""))
      .observe(document.body, {subtree: true, childList: true});
"""
DROP_JUNK = """
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["junk"], "junk.mp3"));
    document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
"""


class Page(ServerCase):
    def call(self, path, method=None, **arguments):
        """A command of WebDriver."""
        body = None if method else json.dumps(arguments).encode()
        answer = request(self.driver_port, self.session + path, body, method=method)
        self.assertEqual(answer.status, 200, answer.text)
        return json.loads(answer.text)["value"]

    def start_browser(self, microphone):
        driver = self.start(
            "chromedriver", "--port=0", env={"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        )
        self.driver_port = int(driver.wait_for(r"successfully on port (\d+)")[1])
        flags = [
            "headless",
            "no-sandbox",
            "disable-gpu",
            "disable-dev-shm-usage",
            "disable-component-update",
            "no-proxy-server",
            "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            f"user-data-dir={self.folder}/.profile",
            "use-fake-ui-for-media-stream",
            "use-fake-device-for-media-stream",
            f"use-file-for-fake-audio-capture={microphone}",
        ]
        options = {"args": flags}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self.session = "/session"
        self.session += "/" + self.call("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.addCleanup(self.call, "", method="DELETE")

    def evaluate(self, script):
        return self.call("/execute/sync", script=script, args=[])

    def get_text(self, selector):
        return self.evaluate(f"return document.querySelector('{selector}').innerText")

    def wait_for(self, selector, pattern):
        wait_until(
            lambda: re.search(pattern, self.get_text(selector)), lambda: self.get_text("body")
        )

    def type(self, text):
        """Wherever the focus is."""
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.call("/actions", actions=[{"type": "key", "id": "keyboard", "actions": keys}])

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
        self.call("/goog/cdp/execute", cmd="Emulation.setDeviceMetricsOverride", params=size)

    def test_captions_and_subtitles_by_keyboard(self):
        (self.folder / "key").write_text("secret")
        # A transcript can hold markup, as here by a replacement.
        server = self.serve(
            "--api-key-file", self.folder / "key", "--set", f"replacements=himself={MARKUP}"
        )
        self.start_browser(
            self.write_speech("speech.wav", [SENTENCES[1], SENTENCES[4]], pause_s=1.5)
        )
        self.resize(960, 480)
        self.call("/url", url=f"http://127.0.0.1:{server.http}/")
        self.wait_for("#status", "Enter the server's API key")
        self.type("secret" + ENTER)
        self.wait_for("#status", "The key is right")
        self.assertIn("German", self.get_text("#language"))

        self.evaluate(WATCH_PARTIALS)
        self.type(ENTER)
        # The microphone repeats its file, so a busy machine gets further chances.
        self.wait_for("#captions", rf"(?i)young man\W*\n+he might .*{MARKUP}")
        self.type(ENTER)
        self.wait_for("#status", "Stopped")
        self.assertEqual(self.evaluate("return document.images.length"), 0)
        self.assertGreater(self.evaluate("return partials.size"), 1)
        self.assertEqual(self.get_text("#download"), "Download captions.txt")

        self.resize(360, 640)
        self.assertEqual(self.evaluate("return document.documentElement.scrollWidth"), 360)

        (field,) = self.call("/element", using="css selector", value="#file").values()
        self.call(f"/element/{field}/value", text=str(shutil.copy(SHORT, self.folder / "talk.wav")))
        self.wait_for("#status", "talk.wav is done")
        self.type(ENTER)
        subtitles = self.folder / "Downloads/talk.srt"
        wait_until(subtitles.exists, self.list_files)
        self.assert_cues(subtitles, own_words(SHORT, FILE_MS), 3)
        self.evaluate(DROP_JUNK)
        self.wait_for("#status", "audio")
        self.assertEqual(
            self.evaluate("return document.querySelector('#status').className"), "error"
        )

        faults = [line["message"] for line in self.call("/se/log", type="browser")]
        self.assertEqual([text for text in faults if "status of 40" not in text], [])
        self.stop(server)
        self.assertIn("realtime finished", server.err())


if __name__ == "__main__":
    if not shutil.which("chromedriver"):
        skip("chromium-driver is not installed")
    main()
