# SPDX-License-Identifier: LGPL-2.1-or-later
"""`steno serve`, alone and behind HAProxy, with good and bad clients on loopback."""

import contextlib
import json
import os
import random
import re
import select
import signal
import socket
import struct
import time
import unittest
from pathlib import Path

from harness import (
    PATIENCE_S,
    ROOT,
    SENTENCES,
    SHORT,
    STENO,
    TINY,
    Case,
    ffmpeg,
    read_samples,
    run,
)

# As a live source writes it, with no length.
WAV_HEADER = struct.pack(
    "<4sI8sIHHIIHH4sI",
    *(b"RIFF", 0xFFFFFFFF, b"WAVEfmt ", 16, 1, 1, 16000, 32000, 2, 16, b"data", 0xFFFFFFFF),
)
SPEECH = WAV_HEADER + read_samples(SHORT)
# Two seconds of it: enough for a first word.
OPENING, REST = SPEECH[:64044], SPEECH[64044:]
VIDEO = ["-f", "lavfi", "-i", "testsrc=s=64x64:d=3"]
TRACKS_OF_A_MOMENT = ["-t", "0.1", "-c", "copy", "-f", "matroska", "-"]


class Client:
    def __init__(self, port, data=b"", receive_buffer=None):
        self.socket = socket.socket()
        self.socket.settimeout(PATIENCE_S)
        if receive_buffer:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self.socket.connect(("127.0.0.1", port))
        self.socket.sendall(data)

    def wait_for_output(self):
        assert self.socket.recv(1, socket.MSG_PEEK)
        return self

    def finish(self, data=b""):
        self.socket.sendall(data)
        self.socket.shutdown(socket.SHUT_WR)
        return self

    def read(self):
        """Every record, up to the server's end of the connection."""
        with self.socket, self.socket.makefile("rb") as lines:
            return [json.loads(line) for line in lines]

    def vanish(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class ServerCase(Case):
    def serve(self, *options):
        server = self.start(
            *(STENO, "serve", *TINY, "--port", "0", "--agent-port", "0"),
            *("--max-load", "0", "--timeout", str(PATIENCE_S), *options),
        )
        server.port = int(server.wait_for(r"for audio on 127\.0\.0\.1:(\d+)\n")[1])
        server.agent_port = int(server.wait_for(r"for agent checks on 127\.0\.0\.1:(\d+)")[1])
        return server

    def stop(self, server):
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0, server.err())
        self.assertNotRegex(server.err(), "CRITICAL|WARNING")

    def ask_agent(self, server):
        with socket.create_connection(("127.0.0.1", server.agent_port), PATIENCE_S) as check:
            return check.recv(100).decode()

    def get_words(self, records):
        self.assertTrue(records[-1].get("done"), records[-1])
        return " ".join(record["text"] for record in records).split()

    def assert_transcript(self, records, path):
        self.assert_heard(" ".join(self.get_words(records)), path)

    def assert_error(self, records, code, text=""):
        self.assertEqual([record for record in records if "error" in record], records[-1:])
        self.assertEqual(records[-1]["code"], code, records[-1])
        self.assertIn(text, records[-1]["error"])


class Streams(ServerCase):
    def test_words_come_while_the_audio_does(self):
        server = self.serve()
        clients = [Client(server.port, OPENING) for _ in range(2)]
        for client in clients:
            client.wait_for_output().finish(REST)
        for client in clients:
            self.assert_transcript(client.read(), SHORT)
        self.stop(server)
        self.assertEqual(server.err().count("finished: 3.0 s of audio"), 2, server.err())

    def test_the_last_line_tells_what_is_missing(self):
        server = self.serve("--latency", "30000")
        done = {"done": True, "text": "", "final": True, "words": []}
        self.assertEqual(Client(server.port).finish(SHORT.read_bytes()).read()[-1], done)
        last = Client(server.port).finish(SHORT.read_bytes()[:50000]).read()[-1]
        self.assertIn("cut short", last.pop("warnings")[0])
        self.assertEqual(last, done)
        self.stop(server)

    def test_sigterm_drains(self):
        server = self.serve()
        whole = self.get_words(Client(server.port).finish(SPEECH).read())
        client = Client(server.port, OPENING).wait_for_output()
        server.signal(signal.SIGTERM)
        server.wait_for("draining 1 ")
        self.assertEqual(self.ask_agent(server), "up 0%\n")
        self.assertRaises(ConnectionRefusedError, Client, server.port)
        self.assertEqual(self.get_words(client.finish(REST).read()), whole)
        self.assertEqual(server.wait(), 0, server.err())

    def test_sigint_delivers_what_was_heard(self):
        server = self.serve()
        client = Client(server.port, OPENING).wait_for_output()
        server.signal(signal.SIGINT)
        records = client.read()
        self.assert_error(records, "shutdown")
        self.assertTrue(records[0]["text"])
        self.assertEqual(server.wait(), 0, server.err())

    def test_a_port_in_use_is_an_error(self):
        with socket.create_server(("127.0.0.1", 0)) as taken:
            result = run(STENO, "serve", *TINY, "--port", str(taken.getsockname()[1]))
        self.assertEqual(result.returncode, 1)
        self.assertIn("in use", result.stderr)


class Containers(ServerCase):
    def test_each_is_transcribed_before_its_end(self):
        server = self.serve("--latency", "2000")
        speech = self.write_speech("speech.wav", SENTENCES[4:], pause_s=3)
        for options in [
            ["-f", "wav", "-ar", "44100", "-ac", "2"],
            ["-f", "flac"],
            ["-f", "ogg", "-c:a", "libopus"],
            ["-f", "ogg", "-c:a", "libvorbis"],
            ["-f", "mp3"],
            ["-f", "adts"],
            ["-f", "webm", "-c:a", "libopus", "-cluster_time_limit", "500"],
            [*VIDEO, "-f", "matroska", "-c:v", "mpeg4", "-c:a", "flac"],
            [*VIDEO, "-f", "mpegts", "-c:v", "mpeg2video", "-c:a", "aac"],
            [*VIDEO, "-f", "mp4", "-c:v", "mpeg4", "-movflags", "empty_moov+frag_keyframe"],
        ]:
            with self.subTest(options):
                client = Client(server.port, ffmpeg("-i", speech, *options, "-"))
                heard = " ".join(self.get_words(client.wait_for_output().finish().read()))
                self.assert_nearly_heard(heard, speech, latency_ms=2000)

        chained = b"".join(ffmpeg("-i", speech, "-f", "opus", "-") for _ in range(2))
        heard = " ".join(self.get_words(Client(server.port).finish(chained).read()))
        self.assert_nearly_heard(heard, speech, speech, latency_ms=2000)
        self.stop(server)

    def test_a_playlist_opens_nothing(self):
        server = self.serve()
        bait = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(bait.close)
        port = bait.getsockname()[1]
        pipe = self.folder / "bait.ts"
        os.mkfifo(pipe)
        # Opening a pipe that has no writer would hang the stream, so an answer shows that none did.
        for url in (f"http://127.0.0.1:{port}/bait.ts", pipe.as_uri()):
            for playlist in [
                f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{url}\n#EXT-X-ENDLIST\n",
                '<?xml version="1.0"?>\n<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static">'
                f'<Period><AdaptationSet mimeType="audio/mp4"><Representation id="a"><BaseURL>{url}'
                "</BaseURL></Representation></AdaptationSet></Period></MPD>",
                "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=-\r\nc=IN IP4 127.0.0.1\r\nt=0 0\r\n"
                f"a=control:rtsp://127.0.0.1:{port}/\r\nm=audio {port} RTP/AVP 0\r\n",
            ]:
                records = Client(server.port).finish(playlist.encode().ljust(4096)).read()
                self.assert_error(records, "bad-input", "No audio was found")
        self.assertEqual(select.select([bait], [], [], 0)[0], [])
        self.stop(server)


class BadClients(ServerCase):
    def test_each_gets_one_error_line_and_costs_a_good_client_nothing(self):
        server = self.serve()
        alone = self.get_words(Client(server.port).finish(SPEECH).read())
        good = Client(server.port, OPENING).wait_for_output()
        for data, text in [
            (b"", "No audio was sent"),
            (b"GET / HTTP/1.1\r\nHost: steno\r\n\r\n", "No audio"),
            (bytes(range(256)) * 99, "No audio"),
            (WAV_HEADER[:30], "No audio"),
            (ffmpeg(*VIDEO, "-f", "matroska", "-c:v", "mpeg4", "-"), "no audio track"),
            (ffmpeg(*VIDEO, "-f", "mpegts", "-"), "no audio track"),
            (ffmpeg("-i", SHORT, "-ar", "500", "-f", "wav", "-"), "1 to 1536 kHz"),
            (ffmpeg("-i", SHORT, *["-map", "0"] * 200, *TRACKS_OF_A_MOMENT), "too many tracks"),
            # These two are still sending, far past any socket's buffers, when they are refused.
            (bytes(range(256)) * 100_000, "No audio"),
            (WAV_HEADER[:36] + b"LIST\0\0\0\x70INFO" + bytes(25_000_000), "16 MiB"),
        ]:
            with self.subTest(data[:40]):
                self.assert_error(Client(server.port).finish(data).read(), "bad-input", text)
        Client(server.port, OPENING).wait_for_output().vanish()
        server.wait_for(r"dropped \(disconnected\)")

        self.assertEqual(self.get_words(good.finish(REST).read()), alone)
        self.assertEqual(self.ask_agent(server), "up 100%\n")
        self.stop(server)
        self.assertEqual(server.err().count("refused (bad-input)"), 10, server.err())

    def test_damaged_streams_always_get_a_last_line(self):
        server = self.serve("--latency", "30000")
        chance = random.Random(1)
        clients = []
        for container in ("wav", "flac", "ogg", "mp3", "matroska", "mpegts"):
            whole = ffmpeg("-f", "lavfi", "-i", "anullsrc=d=1", "-f", container, "-")
            for _ in range(6):
                data = bytearray(whole[: chance.randrange(1, len(whole))])
                for _ in range(3):
                    data[chance.randrange(min(len(data), 600))] = chance.randrange(256)
                clients.append(Client(server.port).finish(data))
        clients.append(Client(server.port).finish(whole[3 * 188 : 15 * 188]))
        for client in clients:
            last = client.read()[-1]
            self.assertTrue(last.get("done") or last["code"] == "bad-input", last)
        server.signal(signal.SIGTERM)
        self.assertEqual(server.wait(), 0, server.err())

    def test_stalled_clients_are_dropped(self):
        server = self.serve("--timeout", "1")
        silent, stalled = Client(server.port), Client(server.port, SPEECH)
        trickling = Client(server.port)
        while not select.select([trickling.socket], [], [], 0.1)[0]:
            trickling.socket.sendall(b"\x01")
        self.assert_error(silent.read(), "timeout")
        self.assert_error(trickling.read(), "timeout")
        records = stalled.read()
        self.assert_error(records, "timeout")
        self.assert_heard(" ".join(record["text"] for record in records[:-1]), SHORT)
        self.stop(server)

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.serve("--timeout", "1", "--latency", "10000")
        speech = b"".join(read_samples(path) for path, _ in SENTENCES)
        deaf = Client(server.port, WAV_HEADER, receive_buffer=1)
        deadline = time.monotonic() + PATIENCE_S
        while "dropped" not in server.err():
            self.assertLess(time.monotonic(), deadline)
            with contextlib.suppress(ConnectionError):
                deaf.socket.sendall(speech)
        deaf.socket.close()
        self.assertIn("dropped (timeout): The results were not read", server.err())
        self.stop(server)


class Capacity(ServerCase):
    def measure_peak_mb(self, server):
        status = Path(f"/proc/{server.popen.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024

    def test_ten_times_the_connections_take_no_memory(self):
        server = self.serve("--max-connections", "4")
        admitted = [Client(server.port, OPENING).wait_for_output() for _ in range(2)]
        self.assertEqual(self.ask_agent(server), "up 50%\n")
        admitted += [Client(server.port, OPENING).wait_for_output() for _ in range(2)]
        self.assertEqual(self.ask_agent(server), "up 1%\n")

        full_mb = self.measure_peak_mb(server)
        for client in [Client(server.port, SPEECH * 20) for _ in range(40)]:
            self.assert_error(client.read(), "busy", "4 connections")
        self.assertLess(self.measure_peak_mb(server) - full_mb, 20)
        self.assertEqual(server.err().count("refused (busy)"), 40)

        for client in admitted:
            self.assert_transcript(client.finish(REST).read(), SHORT)
        self.stop(server)

    def test_streams_beyond_the_measured_capacity_are_refused(self):
        server = self.serve("--max-load", "1", "--max-connections", "1000")
        clients = []
        while "refused" not in server.err():
            clients.append(Client(server.port, OPENING).wait_for_output())
        refusal = clients.pop().read()
        self.assert_error(refusal, "busy", f"another stream: it has {len(clients)},")
        capacity = int(re.search(r"capacity is (\d+)", refusal[-1]["error"])[1])
        self.assertIn(capacity, range(1, len(clients) + 1))
        for client in clients:
            self.assert_transcript(client.finish(REST).read(), SHORT)
        self.assert_transcript(Client(server.port).finish(SPEECH).read(), SHORT)
        self.stop(server)


class Proxy(ServerCase):
    def setUp(self):
        super().setUp()
        self.servers = [self.serve(), self.serve()]
        self.whole = self.get_words(Client(self.servers[0].port).finish(SPEECH).read())
        # HAProxy inherits the socket, so no other test can take its port in between.
        listener = socket.create_server(("127.0.0.1", 0))
        self.port, fd = listener.getsockname()[1], listener.fileno()
        env = {"PATH": os.environ["PATH"] + ":/usr/sbin", "STENO_BIND": f"fd@{fd}"}
        for i, server in enumerate(self.servers, 1):
            env[f"STENO_SERVER_{i}"] = f"127.0.0.1:{server.port}"
            env[f"STENO_AGENT_PORT_{i}"] = str(server.agent_port)
            env[f"STENO_HTTP_SERVER_{i}"] = f"127.0.0.1:{server.agent_port}"
        # The HTTP half is left without clients; tests/server covers it.
        env["STENO_HTTP_BIND"] = f"unix@{self.folder}/.http"
        with listener:
            self.start("haproxy", "-f", ROOT / "pipelines/haproxy.cfg", env=env, pass_fds=[fd])

        self.clients = [[], []]
        for _ in range(8):
            before = self.servers[1].err().count("started")
            client = Client(self.port, OPENING).wait_for_output()
            self.clients[self.servers[1].err().count("started") - before].append(client)
        self.assertGreaterEqual(min(map(len, self.clients)), 3)

    def assert_whole(self, clients):
        for client in clients:
            client.finish(REST)
        for client in clients:
            self.assertEqual(self.get_words(client.read()), self.whole)

    def test_draining_one_server_loses_no_word(self):
        self.servers[0].signal(signal.SIGTERM)
        # These come before the proxy has noticed.
        latecomers = [Client(self.port, OPENING) for _ in range(2)]
        self.assert_whole(self.clients[0] + self.clients[1] + latecomers)
        self.assertEqual(self.servers[0].wait(), 0)

    def test_killing_one_server_ends_only_its_own_clients(self):
        self.servers[0].close()
        for client in self.clients[0]:
            with contextlib.suppress(ConnectionResetError):
                self.assertFalse(any("done" in record for record in client.read()))
        self.assert_whole([*self.clients[1], Client(self.port, OPENING)])
        still_sending = Client(self.port).finish(bytes(range(256)) * 100_000)
        self.assert_error(still_sending.read(), "bad-input")


if __name__ == "__main__":
    unittest.main(warnings="ignore")
