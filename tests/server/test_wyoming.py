# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Wyoming port, with good and bad clients."""

import random
import signal

from harness import OTHER, SHORT, ffmpeg, read_samples
from serving import OPENING, OTHER_SPEECH, REST, SPEECH, ServerCase, main, silence
from wire import PCM, Wyoming, make_event


class Utterances(ServerCase):
    def assert_utterance(self, events, path):
        start, *chunks, transcript, stop = events
        self.assertEqual((start["type"], stop["type"]), ("transcript-start", "transcript-stop"))
        self.assertEqual("".join(chunk["text"] for chunk in chunks), transcript["text"])
        self.assertEqual(transcript["language"], "en")
        self.assert_nearly_heard(transcript["text"], path)

    def assert_error(self, events, code, text=""):
        self.assertEqual((events[-1]["type"], events[-1].get("code")), ("error", code), events)
        self.assertIn(text, events[-1]["text"])
        self.assertNotIn("transcript", [event["type"] for event in events])

    def test_words_come_while_the_audio_does_and_a_full_server_still_describes_itself(self):
        server = self.serve("--max-connections", "1")
        client = Wyoming(server.wyoming).send("transcribe", language="en-GB", name="unknown")
        client.send("audio-start", **PCM).send("audio-chunk", OPENING, **PCM)
        events = client.until("transcript-chunk")

        (info,) = Wyoming(server.wyoming).send("describe").close()
        (model,) = info["asr"][0]["models"]
        self.assertEqual((model["name"], len(model["languages"])), ("tiny", 99))
        self.assert_error(Wyoming(server.wyoming).send("audio-start", **PCM).read_all(), "busy")

        # A chunk may end within a sample.
        client.send("audio-chunk", REST[:1001], is_inline=True, **PCM)
        client.send("audio-chunk", REST[1001:], **PCM).send("audio-stop")
        self.assert_utterance(events + client.until("transcript-stop"), SHORT)

        wide = ffmpeg("-i", OTHER, "-ar", "44100", "-ac", "2", "-f", "s24le", "-")
        client.send("audio-chunk", wide, rate=44100, width=3, channels=2).send("audio-stop")
        self.assert_utterance(client.until("transcript-stop"), OTHER)
        client.send("audio-chunk", silence(1), **PCM).send("audio-stop")
        self.assertEqual(client.close()[-2]["text"], "")
        self.stop(server)

    def test_chinese_keeps_to_the_tag_s_script_against_a_prompt(self):
        speech = self.folder / "mandarin.wav"
        text = "zhe4 ge4 wen4 ti2 wo3 men5 mei2 you3 shuo1 guo4 xie4 xie5 ni3 men5"
        self.succeed("espeak-ng", "-v", "cmn-latn-pinyin", "-s", "140", "-w", speech, text)
        server = self.serve()
        for tag, charset, prompt in (
            ("zh-CN", "gb2312", "這個問題，我們沒有說過。謝謝你們。" * 2),
            ("zh-TW", "big5", "这个问题，我们没有说过。谢谢你们。" * 2),
        ):
            client = Wyoming(server.wyoming)
            client.send("transcribe", language=tag, context={"prompt": prompt})
            client.send("audio-chunk", read_samples(speech), **PCM).send("audio-stop")
            heard = client.close()[-2]["text"]
            self.assertRegex(heard, "[们們]")
            self.assertEqual(heard.encode(charset, "replace").decode(charset), heard)
        self.stop(server)

    def test_sigterm_drains_and_sigint_gives_no_half_transcript(self):
        server = self.serve()
        idle = Wyoming(server.wyoming).send("ping", text="a")
        self.assertEqual(idle.read(), {"type": "pong", "text": "a"})
        clients = [Wyoming(server.wyoming).send("audio-chunk", OPENING, **PCM) for _ in range(2)]
        events = [client.until("transcript-chunk") for client in clients]
        server.signal(signal.SIGTERM)
        server.wait_for("draining 2 ")
        self.assert_error(idle.read_all(), "shutdown")
        clients[0].send("audio-chunk", REST, **PCM).send("audio-stop")
        self.assert_utterance(events[0] + clients[0].until("transcript-stop"), SHORT)
        self.assert_error(clients[0].send("audio-start", **PCM).read_all(), "shutdown")
        server.signal(signal.SIGINT)
        self.assert_error(clients[1].read_all(), "shutdown")
        self.assertEqual(server.wait(), 0, server.err())

    def test_bad_clients_get_an_error_and_cost_a_good_one_nothing(self):
        server = self.serve()
        good = Wyoming(server.wyoming).send("audio-chunk", OTHER_SPEECH[:9000], **PCM)
        start = make_event("audio-start", **PCM)
        for data, code, text in [
            (b"GET / HTTP/1.1\r\n", "bad-input", "speaks Wyoming"),
            (b'{"type":"describe",}\n', "bad-input", "not valid JSON"),
            (b'{"type":"\\ud800"}\n', "bad-input", "bad escape"),
            (b'{"data":{}}\n', "bad-input", "no 'type'"),
            (b'{"type":"a","payload_length":-1}\n', "bad-input", "payload_length"),
            (b'{"type":"a","payload_length":16777217}\n', "bad-input", "to 16777216"),
            (b'{"type":"a","data_length":65537}\n', "bad-input", "to 65536"),
            (b"{" + b" " * 5_000_000, "too-large", "65536 bytes"),
            (make_event("audio-chunk", b"ab"), "bad-input", "needs 'rate'"),
            (make_event("audio-start", **{**PCM, "rate": 1}), "bad-input", "'rate'"),
            (make_event("audio-start", **{**PCM, "width": "2"}), "bad-input", "'width'"),
            (make_event("transcribe", language="x\nx") + start, "bad-input", "no language"),
            (
                make_event("transcribe", context={"prompt": "a" * 20000}) + start,
                "too-large",
                "prompt",
            ),
        ]:
            with self.subTest(data[:60]):
                self.assert_error(Wyoming(server.wyoming, data).read_all(), code, text)
        self.assert_error(Wyoming(server.wyoming, start).close(), "disconnected", "audio-stop")
        good.send("audio-chunk", OTHER_SPEECH[9000:], **PCM).send("audio-stop")
        self.assert_utterance(good.close(), OTHER)
        self.stop(server)
        self.assertRegex(server.err(), r"\A(\d{4}-.*\n)+\Z")

    def test_stalled_clients_are_dropped(self):
        server = self.serve("--timeout", "1")
        silent = Wyoming(server.wyoming)
        stalled = Wyoming(server.wyoming).send("audio-chunk", SPEECH[:3200], **PCM)
        self.assert_error(silent.read_all(), "timeout")
        self.assert_error(stalled.read_all(), "timeout")
        self.stop(server)

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.serve("--timeout", "1")
        deaf = Wyoming(server.wyoming)
        with deaf.socket, self.assertRaises(ConnectionError):
            while True:
                deaf.send("ping", text="a" * 60000)
        server.wait_for(r"\(timeout\): The results were not read")
        self.stop(server)

    def test_any_cutting_gives_the_same_events_and_any_damage_a_proper_end(self):
        server = self.serve()
        chance = random.Random(1)
        whole = b"".join(
            [
                make_event("ping", text='\n{"é"'),
                make_event("unheard-of", b"\n{" * 20, is_inline=True, a=[1]),
                make_event("transcribe", is_inline=True, language="de"),
                make_event("audio-chunk", bytes(99), **PCM),
                make_event("audio-stop"),
            ]
        )
        expected = Wyoming(server.wyoming, whole).close()
        self.assertEqual(len(expected), 4)
        self.assertEqual((expected[0]["text"], expected[2]["language"]), ('\n{"é"', "de"))
        for _ in range(10):
            client, cuts = Wyoming(server.wyoming), sorted(chance.sample(range(len(whole)), 30))
            for first, end in zip([0, *cuts], [*cuts, None], strict=True):
                client.socket.sendall(whole[first:end])
            self.assertEqual(client.close(), expected)
        for _ in range(150):
            data = bytearray(whole)
            data[chance.randrange(len(data))] = chance.choice(b'\0\n"\\-09{}[\xff')
            for event in Wyoming(server.wyoming, data).close():
                self.assertIn(event.get("code"), (None, "bad-input", "disconnected"), data)
        self.stop(server)


if __name__ == "__main__":
    main(needs_http=False)
