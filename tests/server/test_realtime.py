# SPDX-License-Identifier: LGPL-2.1-or-later
"""The Realtime WebSocket, with good and bad clients."""

import contextlib
import json
import random
import signal

from harness import OTHER, SHORT, ffmpeg, own_words
from serving import OPENING, OTHER_SPEECH, REST, SPEECH, ServerCase, main, silence
from wire import HANDSHAKE, Realtime, get_name, make_frame, read_metrics, request


class RealtimeCase(ServerCase):
    def get_transcript(self, events):
        """Of one turn."""
        deltas = [event["delta"] for event in events if get_name(event) == "delta"]
        self.assertEqual("".join(deltas), events[-1]["transcript"])
        self.assertEqual(len({event["item_id"] for event in events}), 1)
        self.assertEqual(len({event["event_id"] for event in events}), len(events))
        self.assertEqual([get_name(event) for event in events[-2:]], ["committed", "completed"])
        return events[-1]["transcript"]

    def assert_error(self, event, code, text=""):
        self.assertEqual((event["type"], event["error"]["code"]), ("error", code), event)
        self.assertIn(text, event["error"]["message"])


class Turns(RealtimeCase):
    def test_commits_end_turns_and_clear_drops_one(self):
        server = self.serve()
        client = Realtime(server.http, "&partials=true").use_pcm(turn_detection=None)
        self.assertEqual(client.headers["Sec-WebSocket-Accept"], "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=")
        first = client.append(OPENING).until("delta")
        # No silence ends a turn.
        first += client.append(REST + silence(2.5)).commit().until("completed")
        self.assert_nearly_heard(self.get_transcript(first), SHORT)
        self.assertEqual({*map(get_name, first)}, {"partial", "delta", "committed", "completed"})
        self.assertIsNone(first[-2]["previous_item_id"])
        self.assertAlmostEqual(first[-1]["usage"]["seconds"], len(SPEECH) / 32000 + 2.5, 2)

        client.append(SPEECH[:24000]).send("input_audio_buffer.clear").until("cleared")
        second = client.append(OTHER_SPEECH).commit().until("completed")
        self.assert_nearly_heard(self.get_transcript(second), OTHER)
        self.assertEqual(second[-2]["previous_item_id"], first[-1]["item_id"])
        self.assertEqual(self.get_transcript(client.commit().until("completed")), "")

        metrics = read_metrics(server.http)
        self.assertEqual(metrics['streams{protocol="realtime"}'], 1)
        self.assertEqual(metrics["commit_delay_seconds_count"], 3)
        self.assertGreater(metrics["word_delay_seconds_count"], 0)
        self.assertTrue(0 < metrics["skipped_audio_seconds_total"] <= 0.8, metrics)
        self.assertEqual((client.close(), client.close_code), ([], 1000))
        self.stop(server)
        self.assertIn("realtime finished", server.err())

    def test_the_silence_that_the_client_asks_for_ends_a_turn(self):
        server = self.serve()
        audio = silence(1) + SPEECH + silence(0.7) + OTHER_SPEECH + silence(1.9)
        first_end_ms = 1000 + len(SPEECH) / 32
        client = Realtime(server.http)
        self.assertEqual(client.session["audio"]["input"]["turn_detection"]["type"], "server_vad")
        client.use_pcm(turn_detection={"type": "server_vad", "prefix_padding_ms": 0}).append(audio)
        turns = [client.until("completed") for _ in range(2)]
        for turn, path, start_ms in zip(
            turns, (SHORT, OTHER), (1000, first_end_ms + 700), strict=True
        ):
            self.assert_nearly_heard(self.get_transcript(turn), path)
            self.assertAlmostEqual(turn[0]["audio_start_ms"], start_ms + 200, delta=400)
        self.assertAlmostEqual(turns[0][-3]["audio_end_ms"], first_end_ms - 200, delta=400)
        self.assertNotIn("partial", map(get_name, turns[0]))

        client.use_pcm(turn_detection={"type": "server_vad", "silence_duration_ms": 1700})
        both = self.get_transcript(client.append(audio).until("completed"))
        self.assertGreater(len(both.split()), len(own_words(SHORT)) + 4, both)
        client.close()
        self.stop(server)

    def test_each_format_is_heard_and_replacements_apply(self):
        server = self.serve("--latency", "4000", "--set", "replacements=young man")
        client = Realtime(server.http, "&model=gpt-realtime-whisper")
        self.assertIsNone(client.session["audio"]["input"]["turn_detection"])
        for name, rate, coding in [
            ("pcm", 24000, "s16le"),
            ("pcmu", 8000, "mulaw"),
            ("pcma", 8000, "alaw"),
        ]:
            client.update(format={"type": f"audio/{name}"}).until("updated")
            client.append(ffmpeg("-i", SHORT, "-ar", str(rate), "-f", coding, "-")).commit()
            self.assertRegex(
                self.get_transcript(client.until("completed")), r"^He was not .*\*\*\*"
            )
        client.close()
        self.stop(server)

    def test_sigterm_drains_and_sigint_delivers_what_was_heard(self):
        server = self.serve()
        client = Realtime(server.http).use_pcm(turn_detection=None)
        events = client.append(OPENING).until("delta")
        server.signal(signal.SIGTERM)
        server.wait_for("draining 1 ")
        self.assertRaises(ConnectionRefusedError, Realtime, server.http)
        events += client.append(REST).update().until("updated")[:-1]
        server.signal(signal.SIGINT)
        *rest, error = client.read_all()
        self.assert_nearly_heard(self.get_transcript(events + rest), SHORT)
        self.assert_error(error, "shutdown")
        self.assertEqual((client.close_code, server.wait()), (1001, 0))


class BadClients(RealtimeCase):
    def test_a_bad_event_gets_an_error_and_changes_nothing(self):
        server = self.serve("--latency", "4000")
        client = Realtime(server.http).use_pcm(turn_detection=None).append(OPENING)
        wrong_rate = {"format": {"type": "audio/pcm", "rate": 48000}}
        for settings, text in [
            ({**wrong_rate, "transcription": {"language": "xx"}}, "no language"),
            ({**wrong_rate, "transcription": {"prompt": "a" * 20000}}, "16384 bytes"),
            ({**wrong_rate, "turn_detection": {"type": "other"}}, "server_vad"),
            ({"turn_detection": {"silence_duration_ms": -1}}, "silence_duration_ms"),
            ({"transcription": {"keywords": [1]}}, "array of strings"),
            ({"format": {"type": "audio/mp3"}}, "audio/pcmu"),
            ({"format": {"rate": 1}}, "'rate'"),
            ({"format": "pcm16"}, "must be an object"),
        ]:
            self.assertIn(text, client.update(**settings).until("error")[-1]["error"]["message"])
        for audio in ("AAA", "AA!A", "AAAA\n", "A===", "AA==AAAA", None):
            error = client.send("input_audio_buffer.append", audio=audio, event_id="e").read()
            self.assert_error(error, "bad-input", "base64")
            self.assertEqual(error["error"]["event_id"], "e")
        self.assert_error(client.send("response.create").read(), "bad-input", "'type'")
        for text in (
            b"",
            b"[]",
            b'{"type":"\\udc00"}',
            b'{"a":' * 9999,
            b'{"a":[%b0]}' % (b"0," * 9999),
        ):
            client.socket.sendall(make_frame(text))
            self.assert_error(client.read(), "bad-input", "not valid JSON")
        events = client.append(REST).commit().until("completed")
        self.assert_nearly_heard(self.get_transcript(events), SHORT, latency_ms=4000)
        client.close()
        self.stop(server)

    def test_a_bad_frame_closes_the_socket(self):
        server = self.serve()
        megabyte = bytes(1 << 20)
        for data, code in [
            (make_frame(b"{", length=1 << 40), 1009),
            (make_frame(b"", is_last=False) + make_frame(megabyte, 0, False) * 22, 1009),
            (make_frame(b"ab", opcode=2), 1008),
            (make_frame(b"\xff"), 1007),
            (b"\x81\x02{}", 1002),
            (make_frame(b"", opcode=5), 1002),
        ]:
            with self.subTest(data[:20]):
                client = Realtime(server.http)
                client.socket.sendall(data)
                client.read_all()
                self.assertEqual(client.close_code, code)
        old = {**HANDSHAKE, "Sec-WebSocket-Version": "8"}
        self.assert_refused(request(server.http, "/v1/realtime", headers=old), 400, "WebSocket")
        self.assert_refused(request(server.http, "/v1/realtime"), 400, "WebSocket")
        self.stop(server)

    def test_any_fragments_give_the_same_message_and_any_damage_an_answer(self):
        server = self.serve()
        chance = random.Random(1)
        settings = {
            "format": {"type": "audio/pcm", "rate": 16000},
            "transcription": {"prompt": 'é"\U0001f600', "languages": ["en"], "keywords": ["a"]},
            "turn_detection": {"type": "server_vad", "silence_duration_ms": 350},
        }
        event = {"type": "session.update", "session": {"audio": {"input": settings}}}
        whole = json.dumps(event, ensure_ascii=False).encode()
        # A client need not wait for the handshake's answer.
        client = Realtime(server.http, early=make_frame(whole))
        expected = client.read()["session"]
        self.assertEqual(expected["audio"]["input"]["transcription"]["prompt"], 'é"\U0001f600')
        for _ in range(20):
            cuts = sorted(chance.sample(range(1, len(whole)), 20))
            for first, end in zip([0, *cuts], [*cuts, None], strict=True):
                ping = make_frame(b"ping", opcode=9) * (first == cuts[0])
                client.socket.sendall(ping + make_frame(whole[first:end], int(first == 0), not end))
            self.assertEqual(client.read()["session"], expected)
        self.assertEqual(client.pongs, [b"ping"] * 20)

        names = set()
        for _ in range(1000):
            data = bytearray(json.dumps(event).encode())
            data[chance.randrange(len(data))] = chance.choice(b'\0"\\-.09{}[],:adu')
            client.socket.sendall(make_frame(bytes(data)))
            names.add(get_name(client.read()))
        self.assertEqual(names, {"updated", "error"})
        client.close()
        self.stop(server)

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.serve("--timeout", "1")
        deaf = Realtime(server.http)
        with contextlib.suppress(ConnectionError):
            while "dropped" not in server.err():
                deaf.send("unheard-of", event_id="a" * 200000)
        server.wait_for(r"dropped \(timeout\): The results were not read")
        deaf.socket.close()
        self.stop(server)


class Idle(RealtimeCase):
    def test_an_idle_session_gets_its_words_and_is_closed(self):
        server = self.serve("--timeout", "1")
        client = Realtime(server.http).use_pcm(turn_detection=None).append(SPEECH)
        client.socket.sendall(make_frame(b"", opcode=9))
        *events, error = client.read_all()
        self.assert_nearly_heard(self.get_transcript(events), SHORT)
        self.assert_error(error, "timeout", "10 s")
        self.stop(server)


if __name__ == "__main__":
    main()
