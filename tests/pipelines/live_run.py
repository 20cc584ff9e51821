#!/usr/bin/python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Plays speech in real time to one transcriber, broadcasts it on loopback at three frame rates, and
compares what ffmpeg reads from each stream with the transcriber's words."""

import argparse
import difflib
import socket
import statistics
import sys
import threading
import wave
from fractions import Fraction
from pathlib import Path

import gi

gi.require_version("Gst", "1.0")
sys.path.append(str(Path(__file__).resolve().parents[1] / "tool"))

from gi.repository import Gst  # noqa: E402
from harness import run  # noqa: E402
from television import read_roll_up, read_stream  # noqa: E402

RATES = ["25/1", "30000/1001", "60000/1001"]
QUEUE = "queue max-size-time=10000000000 max-size-bytes=0 max-size-buffers=0"
# What CEA-608 lacks of French and Spanish.
NEAREST = str.maketrans({"œ": "oe", "Œ": "OE", "\u2019": "'", "…": "...", "º": "o", "ª": "a"})


def record(receiver, path):
    with open(path, "wb") as file:
        while packet := receiver.recv(2048):
            file.write(packet)


def describe_broadcast(index, rate, n_frames, port):
    return (
        f" videotestsrc is-live=true pattern=ball num-buffers={n_frames} "
        f"! video/x-raw,format=I420,width=64,height=36,framerate={rate} ! {QUEUE} "
        f"! cccombiner name=combiner{index} max-scheduled=600 "
        "! x264enc tune=zerolatency speed-preset=ultrafast threads=1 ! queue "
        f"! mpegtsmux alignment=7 ! udpsink host=127.0.0.1 port={port} "
        f"text. ! stenoccenc ! closedcaption/x-cea-708,framerate={rate} ! {QUEUE} "
        f"! combiner{index}.caption"
    )


def play(description, languages):
    """Returns (word, start) for each text buffer."""
    pipeline, words = Gst.parse_launch(description), []
    transcriber = pipeline.get_by_name("transcriber")

    def note_word(pad, info):
        buffer = info.get_buffer()
        segment = pad.get_sticky_event(Gst.EventType.SEGMENT, 0).parse_segment()
        start_s = segment.to_running_time(Gst.Format.TIME, buffer.pts) / Gst.SECOND
        text = buffer.extract_dup(0, buffer.get_size()).decode().translate(NEAREST)
        words.extend((word, start_s) for word in text.split())
        return Gst.PadProbeReturn.OK

    def change_language(concat, _):
        if pad := concat.get_property("active-pad"):
            transcriber.set_property("language-code", languages[concat.sinkpads.index(pad)])

    transcriber.set_property("language-code", languages[0])
    transcriber.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, note_word)
    pipeline.get_by_name("files").connect("notify::active-pad", change_language)
    pipeline.set_state(Gst.State.PLAYING)
    kinds = Gst.MessageType
    while True:
        message = pipeline.get_bus().timed_pop(Gst.CLOCK_TIME_NONE)
        if message.type == kinds.LATENCY:
            pipeline.recalculate_latency()
        elif message.type in (kinds.WARNING, kinds.ERROR):
            print(message.get_structure().get_value("gerror").message)
        if message.type in (kinds.EOS, kinds.ERROR):
            break
    print(transcriber.get_property("stats").to_string())
    pipeline.set_state(Gst.State.NULL)
    return words


def report(rate, n_frames, path, said):
    frames, screens = read_stream(path)
    # ffmpeg counts from the first frame, and mpegtsmux from an hour before running time 0.
    first_s = run("ffprobe", "-show_entries", "format=start_time", "-of", "csv=p=0", path).stdout
    shown = [(word, time_s + float(first_s) - 3600) for word, time_s in read_roll_up(screens)]
    matcher = difflib.SequenceMatcher(None, *([w for w, _ in x] for x in (said, shown)), False)
    trails = sorted(
        shown[j + k][1] - said[i + k][1]
        for i, j, size in matcher.get_matching_blocks()
        for k in range(size)
    )
    print(
        f"{rate}: {len(frames)} of {n_frames} frames, {len(trails)} of {len(said)} words; "
        f"trail: median {statistics.median(trails):.2f} s, "
        f"99% {trails[len(trails) * 99 // 100]:.2f} s, most {trails[-1]:.2f} s"
    )
    for change, i, i_end, j, j_end in matcher.get_opcodes():
        if change != "equal":
            print(f"  {said[i:i_end]} became {shown[j:j_end]}")
    return len(frames) == n_frames and len(trails) == len(said) == len(shown)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the streams")
    parser.add_argument("speech", nargs="+", metavar="LANGUAGE:FILE.wav")
    parser.add_argument("--properties", default="model=tiny", help="of stenotranscriber")
    arguments = parser.parse_args()
    languages, files = zip(*(text.split(":", 1) for text in arguments.speech), strict=True)

    Gst.init(None)
    description = (
        f"concat name=files ! clocksync ! stenotranscriber name=transcriber {arguments.properties} "
        "! text/x-raw ! tee name=text"
    )
    duration_s, streams = 5, []
    for file in files:
        description += f' filesrc location="{file}" ! wavparse ! files.'
        with wave.open(file) as source:
            duration_s += source.getnframes() / source.getframerate()
    for index, rate in enumerate(RATES):
        receiver = socket.socket(type=socket.SOCK_DGRAM)
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        receiver.bind(("127.0.0.1", 0))
        n_frames, path = int(duration_s * Fraction(rate)), arguments.folder / f"{index}.ts"
        recorder = threading.Thread(target=record, args=(receiver, path), daemon=True)
        recorder.start()
        description += describe_broadcast(index, rate, n_frames, receiver.getsockname()[1])
        streams.append((receiver, recorder, rate, n_frames, path))

    said, passed = play(description, languages), True
    letters = sorted({letter for word, _ in said for letter in word if not letter.isascii()})
    print(f"{len(said)} words in {duration_s:.0f} s, with {''.join(letters)}")
    for receiver, recorder, *stream in streams:
        receiver.sendto(b"", receiver.getsockname())
        recorder.join()
        passed &= report(*stream, said)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
