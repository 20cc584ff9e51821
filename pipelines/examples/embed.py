#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Embeds the element: partial and final results from the bus, and words from the audio's meta.

Usage: embed.py FILE [MODEL]. It needs Debian's python3-gi and gir1.2-gstreamer-1.0.
"""

import json
import sys

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst


def say(line: str) -> None:
    """Writes a line in one piece, since two threads print."""
    sys.stdout.write(line + "\n")


def on_audio(_sink: Gst.Element, buffer: Gst.Buffer, _pad: Gst.Pad) -> None:
    """Each audio buffer carries the words that start in it. This runs on a streaming thread."""
    meta = buffer.get_custom_meta("StenoTranscriptMeta")
    if meta:
        for word in json.loads(meta.get_structure().get_string("json"))["words"]:
            say(f"meta: {word['start']:.2f} {word['text']}")


def follow_bus(bus: Gst.Bus) -> None:
    """A partial result replaces the one before it. A final one is never revised."""
    while True:
        # A short wait lets Python see Ctrl-C.
        message = bus.timed_pop(100 * Gst.MSECOND)
        if message is None:
            continue
        if message.type == Gst.MessageType.EOS:
            return
        if message.type == Gst.MessageType.ERROR:
            sys.exit(message.parse_error()[0].message)
        if message.has_name("steno-transcript"):
            result = json.loads(message.get_structure().get_string("json"))
            say(f"{'final' if result['final'] else 'partial'}: {result['text']}")


def transcribe(path: str, model: str = "base") -> None:
    Gst.init(None)
    pipeline = Gst.parse_launch(
        "filesrc name=file ! decodebin ! stenotranscriber name=steno "
        "steno.audio_src ! fakesink name=audio signal-handoffs=true"
    )
    pipeline.get_by_name("file").set_property("location", path)
    pipeline.get_by_name("steno").set_property("model", model)
    pipeline.get_by_name("audio").connect("handoff", on_audio)
    pipeline.set_state(Gst.State.PLAYING)
    try:
        follow_bus(pipeline.get_bus())
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    transcribe(*sys.argv[1:])
