#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Embeds the element: results and turns from the bus, and words from the audio's meta.

Usage: embed.py FILE|--mic [MODEL]. It needs Debian's python3-gi and gir1.2-gstreamer-1.0.
"""

import json
import sys
from typing import Any

import gi

gi.require_version("Gst", "1.0")
from gi.repository import Gst


def say(line: str) -> None:
    """Writes a line in one piece, since two threads print."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def on_audio(_sink: Gst.Element, buffer: Gst.Buffer, _pad: Gst.Pad) -> None:
    """Each audio buffer carries the words that start in it. This runs on a streaming thread."""
    meta = buffer.get_custom_meta("StenoTranscriptMeta")
    if meta:
        for word in json.loads(meta.get_structure().get_string("json"))["words"]:
            say(f"meta: {word['start']:.2f} {word['text']}")


def add_result(turn: str, result: dict[str, Any]) -> str:
    """A final result is added to the turn. A partial one follows it, until the next result."""
    # No space comes before the end of a word, or in a script without spaces.
    longer: str = turn + (" " if turn and result["space-before"] else "") + result["text"]
    say(f"final: {result['text']}" if result["final"] else f"partial: {longer}")
    return longer if result["final"] else turn


def follow_bus(bus: Gst.Bus) -> None:
    turn = ""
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
            turn = add_result(turn, json.loads(message.get_structure().get_string("json")))
        if message.has_name("steno-speech") and not message.get_structure().get_value("speaking"):
            say(f"turn: {turn}")
            turn = ""


def transcribe(path: str, model: str = "base") -> None:
    Gst.init(None)
    source = "autoaudiosrc" if path == "--mic" else "filesrc name=file ! decodebin"
    pipeline = Gst.parse_launch(
        f"{source} ! stenotranscriber name=steno "
        "steno.audio_src ! fakesink name=audio signal-handoffs=true"
    )
    if path != "--mic":
        pipeline.get_by_name("file").set_property("location", path)
    pipeline.get_by_name("steno").set_property("model", model)
    pipeline.get_by_name("audio").connect("handoff", on_audio)
    pipeline.set_state(Gst.State.PLAYING)
    try:
        follow_bus(pipeline.get_bus())
    except KeyboardInterrupt:
        pass
    finally:
        pipeline.set_state(Gst.State.NULL)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    transcribe(*sys.argv[1:])
