# SPDX-License-Identifier: LGPL-2.1-or-later
"""Uploads, access rules, limits and the server's life, over HTTP."""

import json
import os
import random
import re
import select
import shutil
import signal
import socket
from pathlib import Path

from harness import (
    FILE_MS,
    PATIENCE_S,
    ROOT,
    SENTENCES,
    SHORT,
    STENO,
    TINY,
    ffmpeg,
    run,
    wait_until,
)
from serving import OPENING, REST, ServerCase, main
from wire import (
    BOUNDARY,
    FORM_END,
    FORM_TYPE,
    HANDSHAKE,
    PCM,
    TRANSCRIPTIONS,
    Realtime,
    Wyoming,
    connect,
    make_event,
    make_form,
    make_head,
    part_head,
    read_answer,
    read_metrics,
    request,
    upload,
)

WAV = SHORT.read_bytes()
QUIET = ffmpeg("-f", "lavfi", "-i", "anullsrc=r=8000:cl=mono:d=0.1", "-f", "flac", "-")


def begin_upload(port, length):
    """Returns once the server has the request."""
    size = {"Content-Length": length} if length else {"Transfer-Encoding": "chunked"}
    headers = {**FORM_TYPE, **size, "Expect": "100-continue"}
    client = connect(port, make_head("POST", TRANSCRIPTIONS, headers))
    assert client.recv(25, socket.MSG_WAITALL) == b"HTTP/1.1 100 Continue\r\n\r\n"
    return client


def make_chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


class UploadCase(ServerCase):
    def get_json(self, answer):
        self.assertEqual(answer.status, 200, answer.text)
        self.assertEqual(answer.headers["Content-Type"], "application/json")
        return json.loads(answer.text)

    def assert_transcript(self, answer):
        self.assert_heard(self.get_json(answer)["text"], SHORT, latency_ms=FILE_MS)


class Uploads(UploadCase):
    def test_each_format_has_the_words_of_the_command(self):
        server = self.serve()
        text = upload(server.http, WAV, response_format="text", model="whisper-1").text
        self.assert_heard(text, SHORT, latency_ms=FILE_MS)
        for name in ("srt", "vtt"):
            expected = self.succeed(STENO, "transcribe", *TINY, "-f", name, SHORT).stdout
            self.assertEqual(upload(server.http, WAV, response_format=name).text, expected)

        fields = {"response_format": "verbose_json", "timestamp_granularities": ["word", "segment"]}
        verbose = self.get_json(upload(server.http, WAV, **fields))
        self.assertEqual((verbose["language"], verbose["duration"]), ("english", 2.99))
        self.assertEqual([word["word"] for word in verbose["words"]], text.split())
        self.assertEqual("".join(part["text"] for part in verbose["segments"]), f" {text}"[:-1])
        times = [0, *(word[end] for word in verbose["words"] for end in ("start", "end")), 3]
        self.assertEqual(times, sorted(times))

        *deltas, done, last, _ = upload(server.http, WAV, stream="true").text.split("\n\n")
        self.assertEqual("".join(json.loads(event[6:])["delta"] for event in deltas), text.strip())
        self.assertEqual((json.loads(done[6:])["text"], last), (text.strip(), "data: [DONE]"))
        self.assertEqual(self.get_json(upload(server.http, QUIET))["text"], "")
        self.stop(server)

    def test_a_form_as_dotnet_writes_it(self):
        server = self.serve()
        form = make_form(response_format="text", file=WAV)
        for ours, theirs in [
            (b'name="response_format"', b"name=response_format"),
            (
                b'name="file"; filename="audio"',
                b"name=file; filename=a.wav; filename*=utf-8''a.wav",
            ),
            (b"Content-Disp", b"Content-Type: text/plain; charset=utf-8\r\nContent-Disp"),
        ]:
            form = form.replace(ours, theirs)
        headers = {"Content-Type": f'multipart/form-data; boundary="{BOUNDARY}"'}
        text = request(server.http, TRANSCRIPTIONS, form, headers).text
        self.assert_heard(text, SHORT, latency_ms=FILE_MS)
        self.stop(server)

    def test_an_index_may_come_last_and_what_is_missing_is_told(self):
        server = self.serve()
        ffmpeg("-i", SHORT, self.folder / "speech.m4a")
        heard = self.get_json(upload(server.http, (self.folder / "speech.m4a").read_bytes()))
        self.assert_nearly_heard(heard["text"], SHORT, latency_ms=FILE_MS)
        self.assertNotIn("warnings", heard)

        answer = upload(server.http, WAV[:50000])
        self.assertEqual(self.get_json(answer)["warnings"], [answer.headers["Steno-Warning"]])
        self.assertIn("cut short", answer.headers["Steno-Warning"])
        self.stop(server)

    def test_a_request_chooses_its_model_language_and_prompt(self):
        other = self.folder / "other"
        other.symlink_to(self.succeed(STENO, "fetch", "tiny").stdout.strip())
        server = self.serve("--model", other, "--latency", "4000")
        listed = self.get_json(request(server.http, "/v1/models"))["data"]
        self.assertEqual([model["id"] for model in listed], ["tiny", "other"])

        client = Realtime(server.http, "&model=other").use_pcm(turn_detection=None).append(OPENING)
        self.assertEqual(client.session["audio"]["input"]["transcription"]["model"], "other")
        # Not a name that would be downloaded. The open turn is finished first.
        *turn, updated = client.update(transcription={"model": "small"}).until("updated")
        self.assertRegex(turn[-1]["transcript"], "^He was not")
        self.assertEqual(updated["session"]["audio"]["input"]["transcription"]["model"], "tiny")
        client.close()

        german = upload(server.http, QUIET, language="de", response_format="verbose_json")
        self.assertEqual(self.get_json(german)["language"], "german")
        shouted = upload(server.http, WAV, prompt="HE WAS NOT AN ILL DISPOSED MAN AT ALL. " * 3)
        self.assertNotEqual(self.get_json(shouted), self.get_json(upload(server.http, WAV)))
        self.stop(server)


class BadUploads(UploadCase):
    def test_each_gets_its_status_and_costs_a_good_one_nothing(self):
        server = self.serve("--max-upload", "1")
        form = make_form(file=WAV)
        good = begin_upload(server.http, len(form))
        good.sendall(form[:50000])
        for file, fields, status, text in [
            (bytes(range(256)) * 99, {}, 400, "audio"),
            (b"", {}, 400, "'file' is missing or empty"),
            (WAV, {"language": "xx"}, 400, "no language"),
            (WAV, {"language": "xx", "stream": "true"}, 400, "no language"),
            (WAV, {"response_format": "doc"}, 400, "verbose_json"),
            (WAV, {"response_format": "srt", "stream": "true"}, 400, "With 'stream'"),
            (WAV, {"timestamp_granularities": ["letter"]}, 400, "segment or word"),
            (WAV, {"prompt": b"caf\xe9"}, 400, "UTF-8"),
            (WAV, {"prompt": "a" * 20000}, 413, "16384 bytes"),
            (WAV, {"include": ["a"] * 300}, 413, "256 fields"),
            (WAV, {"other": "a" * 70000}, 413, "64 KiB"),
            (bytes((1 << 20) + 1), {}, 413, "1 MiB"),
            # Still sending, far past any socket's buffers, when it is refused.
            (bytes(30 << 20), {}, 413, "1 MiB"),
        ]:
            with self.subTest(text):
                self.assert_refused(upload(server.http, file, **fields), status, text)
        for body, headers, text in [
            (form[:-30], FORM_TYPE, "last boundary"),
            (form[: -len(FORM_END)] + form, FORM_TYPE, "more than one"),
            (form.replace(b'name="file"', b"", 1), FORM_TYPE, "Content-Disposition"),
            (form, {"Content-Type": FORM_TYPE["Content-Type"] + "; a=b"}, "last parameter"),
            (WAV, {"Content-Type": "audio/wav"}, "multipart/form-data"),
        ]:
            self.assert_refused(request(server.http, TRANSCRIPTIONS, body, headers), 400, text)

        endless = begin_upload(server.http, None)
        endless.sendall(make_chunk(part_head("file")) + make_chunk(bytes(1 << 20)) * 30)
        self.assert_refused(read_answer(endless), 413, "1 MiB")
        self.assert_refused(request(server.http, "/audio/transcriptions"), 404, "/v1")
        self.assert_refused(request(server.http, TRANSCRIPTIONS), 405, "POST")
        self.assertEqual(request(server.http, "/", headers={"A": "a" * 70000}).status, 431)
        self.assertEqual(connect(server.http, b"junk\r\n\r\n").recv(1), b"")

        good.sendall(form[50000:])
        self.assert_transcript(read_answer(good))
        metrics = read_metrics(server.http)
        self.assertEqual(metrics['refusals_total{protocol="http",code="too-large"}'], 6)
        self.assertEqual(metrics['streams{protocol="http"}'], 0)
        self.stop(server)

    def test_a_playlist_opens_nothing(self):
        server = self.serve()
        bait = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(bait.close)
        shutil.copy(SHORT, self.folder / "bait.wav")
        for url in (f"http://127.0.0.1:{bait.getsockname()[1]}/a.ts", self.folder / "bait.wav"):
            for playlist in [
                f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{url}\n#EXT-X-ENDLIST\n",
                f"ffconcat version 1.0\nfile '{url}'\n",
            ]:
                self.assert_refused(upload(server.http, playlist.encode()), 400)
        self.assertEqual(select.select([bait], [], [], 0)[0], [])
        self.stop(server)

    def test_any_chunks_give_the_same_answer_and_any_damage_a_proper_one(self):
        server = self.serve()
        chance = random.Random(1)
        form = make_form(
            timestamp_granularities=["word", "segment"],
            file=QUIET,
            language="fr",
            response_format="verbose_json",
        )
        expected = self.get_json(request(server.http, TRANSCRIPTIONS, form, FORM_TYPE))
        self.assertEqual(
            [expected[key] for key in ("language", "words", "segments")], ["french", [], []]
        )
        for n_cuts in (len(form) - 1, *[60] * 8):
            client = begin_upload(server.http, None)
            cuts = sorted(chance.sample(range(1, len(form)), n_cuts))
            pieces = (form[first:end] for first, end in zip([0, *cuts], [*cuts, None], strict=True))
            client.sendall(b"".join(map(make_chunk, [*pieces, b""])))
            self.assertEqual(self.get_json(read_answer(client)), expected)

        junk = make_form(prompt="a", keywords=["b"], file=b"junk", stream="false")
        for _ in range(200):
            data = bytearray(junk)
            data[chance.randrange(len(data))] = chance.choice(b'\0\r\n"-:;=a\xff')
            self.assert_refused(request(server.http, TRANSCRIPTIONS, bytes(data), FORM_TYPE), 400)
        self.stop(server)

    def test_a_trickle_keeps_no_connection(self):
        server = self.serve("--timeout", "1")
        in_head = connect(server.http, b"GET / HTTP/1.1\r\nA: ")
        in_body = begin_upload(server.http, 100000)
        in_body.sendall(part_head("file"))
        for _ in range(10 * PATIENCE_S):
            for client in {in_head, in_body} - {*select.select([in_head, in_body], [], [], 0)[0]}:
                client.sendall(b"a")
            if all(select.select([client], [], [], 0.1)[0] for client in (in_head, in_body)):
                break
        self.assert_refused(read_answer(in_head), 408, "No request came in 1 s")
        self.assert_refused(read_answer(in_body), 408, "in 1 s")
        server.wait_for(r"http refused \(timeout\)")
        self.stop(server)

    def test_a_client_that_never_reads_is_dropped(self):
        server = self.serve("--timeout", "1")
        with connect(server.http) as deaf, self.assertRaises(ConnectionError):
            while True:
                deaf.sendall(make_head("GET", "/page.js", {}) * 1000)
        self.assertEqual(request(server.http, "/page.js").status, 200)
        self.stop(server)

    def test_a_spool_that_cannot_be_written_is_an_error(self):
        server = self.serve(env={**os.environ, "TMPDIR": str(self.folder / "absent")})
        self.assert_refused(upload(server.http, WAV), 500, "could not store the upload")
        self.stop(server)


class Access(ServerCase):
    def test_other_sites_are_refused_unless_allowed(self):
        friend = "https://friend.example"
        server = self.serve("--allow-origin", friend, "--allow-host", "steno.example")
        for headers, status in [
            ({"Host": "127.0.0.1:80"}, 200),
            ({"Host": "[::1]:80", "Origin": "http://[::1]:80"}, 200),
            ({"Host": "Steno.example", "Origin": "https://steno.example"}, 200),
            ({"Host": "other.example", "Origin": "http://other.example"}, 403),
            ({"Host": "localhost.other.example"}, 403),
            ({"Host": "127.0.0.1.other.example"}, 403),
            ({"Host": "localhost:1", "Origin": "http://localhost:2"}, 403),
            ({"Origin": f"{friend}.other.example"}, 403),
            ({"Origin": "null"}, 403),
        ]:
            with self.subTest(headers):
                answer = request(server.http, "/v1/models", headers=headers)
                self.assertEqual(answer.status, status)
                self.assertNotIn("Access-Control-Allow-Origin", answer.headers)

        foreign = {"Origin": "https://other.example"}
        self.assert_refused(upload(server.http, WAV, headers=foreign), 403, "--allow-origin")
        self.assert_refused(request(server.http, "/v1/realtime", None, HANDSHAKE | foreign), 403)
        asking = {"Origin": friend, "Access-Control-Request-Headers": "authorization"}
        answer = request(server.http, TRANSCRIPTIONS, headers=asking, method="OPTIONS")
        self.assertEqual(answer.headers["Access-Control-Allow-Origin"], friend)
        self.assertEqual(answer.headers["Access-Control-Allow-Headers"], "authorization")
        Realtime(server.http, headers={"Origin": friend}).close()
        self.stop(server)

    def test_a_key_is_demanded_and_never_logged(self):
        keys = self.folder / "keys"
        keys.write_bytes(b"\xef\xbb\xbfsecret-one\r\n\r\n secret-two \r\n")
        server = self.start(STENO, "serve", *TINY, "--http-port", "0", "--api-key-file", keys)
        port = self.find_port(server, "HTTP")
        for given in (
            None,
            "Bearer ",
            "Bearer secret-on",
            "Bearer secret-one1",
            "Basic secret-one",
        ):
            headers = {"Authorization": given} if given else {}
            for path in ("/v1/models", "/v1/realtime", "/metrics", TRANSCRIPTIONS):
                self.assert_refused(request(port, path, headers=headers), 401, "API key")
        for given in ("Bearer secret-one", "bearer  secret-two"):
            self.assertEqual(
                request(port, "/metrics", headers={"Authorization": given}).status, 200
            )
        self.assertEqual([request(port, path).status for path in ("/", "/health")], [200, 200])

        offer = {"Sec-WebSocket-Protocol": "openai-insecure-api-key.secret-two, realtime"}
        client = Realtime(port, headers=offer)
        self.assertEqual(client.headers["Sec-WebSocket-Protocol"], "realtime")
        client.close()
        self.stop(server)
        self.assertNotRegex(server.err(), "secret|listening for audio")

    def test_bad_options_are_errors(self):
        (self.folder / "blank").write_text(" \n")
        for options, status, text in [
            (["--http-port", "0", "--api-key-file", self.folder / "blank"], 1, "holds no key"),
            (["--http-port", "0", "--api-key-file", self.folder / "absent"], 1, "absent"),
            (["--api-key-file", self.folder / "blank"], 2, "need --http-port"),
            (["--http-port", "0", "--allow-origin", "example.org"], 2, "https://example.org"),
            (["--http-port", "65536"], 2, "65535"),
            (["--port", "off"], 2, "--wyoming-port"),
        ]:
            result = run(STENO, "serve", *TINY, *options)
            self.assertEqual(result.returncode, status, options)
            self.assertIn(text, result.stderr)


class Life(UploadCase):
    def test_all_protocols_share_the_places_and_a_health_check_takes_none(self):
        server = self.serve("--max-connections", "2")
        realtime = Realtime(server.http)
        self.assertEqual(self.get_json(request(server.http, "/health"))["headroom"], 50)
        wyoming = Wyoming(server.wyoming).send("audio-start", **PCM)
        wyoming.until("transcript-start")

        answer = upload(server.http, WAV)
        self.assert_refused(answer, 429, "2 connections")
        self.assertEqual(answer.headers["Retry-After"], "1")
        self.assert_refused(request(server.http, "/v1/realtime", headers=HANDSHAKE), 429)
        with connect(server.raw) as raw:
            self.assertEqual(json.loads(raw.makefile().read())["code"], "busy")
        self.assertEqual(
            self.get_json(request(server.http, "/health")), {"status": "ok", "headroom": 0}
        )
        metrics = read_metrics(server.http)
        for protocol in ("http", "realtime", "tcp"):
            self.assertEqual(metrics[f'refusals_total{{protocol="{protocol}",code="busy"}}'], 1)

        realtime.close()
        self.assert_transcript(upload(server.http, WAV))
        wyoming.close()
        self.stop(server)

    def test_systemd_is_told_and_an_upload_outlasts_sigterm_but_not_sigint(self):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(PATIENCE_S)
            manager.bind(str(self.folder / "notify"))
            server = self.serve(env={**os.environ, "NOTIFY_SOCKET": manager.getsockname()})
            self.assertEqual(manager.recv(100), b"READY=1")
            form = make_form(file=WAV)
            kept, cut = (begin_upload(server.http, len(form)) for _ in range(2))
            idle = connect(server.http)
            server.signal(signal.SIGTERM)
            self.assertEqual(manager.recv(100), b"STOPPING=1")
        idle.sendall(make_head("GET", "/health", {}))
        self.assertEqual(read_answer(idle).status, 503)
        kept.sendall(form)
        self.assert_transcript(read_answer(kept))
        server.signal(signal.SIGINT)
        self.assert_refused(read_answer(cut), 503, "shutting down")
        self.assertEqual(server.wait(), 0, server.err())

    def test_a_drain_answers_every_client_that_has_connected(self):
        server = self.serve()
        head = make_head("GET", "/v1/models", {})
        unread, idle, in_head = (connect(server.http, data) for data in (b"", b"", head[:-2]))
        wyoming = Wyoming(server.wyoming)
        # These hold the handshake's last ACK back, so the server cannot accept them yet.
        late = [socket.socket() for _ in range(3)]
        for client, port in zip(late, (server.http, server.wyoming, server.raw), strict=True):
            client.settimeout(PATIENCE_S)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
            client.connect(("127.0.0.1", port))
        server.signal(signal.SIGTERM)
        unread.sendall(head)
        server.wait_for("draining")
        for client, data in zip(late, (head, make_event("describe"), QUIET), strict=True):
            client.sendall(data)
        late[2].shutdown(socket.SHUT_WR)

        # On a busy machine, these may have been idle for too long.
        for client in (unread, late[0]):
            self.assertIn(read_answer(client).status, (200, 503))
        with late[1], late[2]:
            self.assertRegex(late[1].makefile().readline(), '"type":"(info|error)"')
            self.assertTrue(json.loads(late[2].makefile().read())["done"])
        for client in (idle, in_head):
            self.assert_refused(read_answer(client), 503, "shutting down")
        self.assertEqual(wyoming.read_all()[0]["code"], "shutdown")
        self.assertRaises(ConnectionRefusedError, connect, server.http)
        self.assertEqual(server.wait(), 0, server.err())


class Machine(UploadCase):
    def test_the_unit_is_valid_and_hardened(self):
        if not shutil.which("systemd-analyze"):
            self.skipTest("systemd-analyze is not installed")
        unit = self.folder / "steno.service"
        unit.write_text(
            (ROOT / "pipelines/steno.service").read_text().replace("/usr/bin/steno", str(STENO))
        )
        self.assertNotIn(
            "steno.service", self.succeed("systemd-analyze", "verify", "--man=no", unit).stderr
        )
        self.succeed("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)

    def test_long_uploads_on_two_threads_have_the_words_and_times_of_the_command(self):
        path = self.folder / "resampled.wav"
        ffmpeg("-i", self.write_speech("speech.wav", SENTENCES * 2), "-ar", "24000", path)
        expected = json.loads(self.succeed(STENO, "transcribe", *TINY, "-f", "json", path).stdout)
        self.assertGreater(len(expected["text"].split()), 120)
        for segment in expected["segments"]:
            del segment["words"]

        server = self.serve("--threads", "2")
        form = make_form(file=path.read_bytes(), response_format="verbose_json")
        clients = [begin_upload(server.http, len(form)) for _ in range(2)]
        for client in clients:
            client.sendall(form)
        for client in clients:
            heard = self.get_json(read_answer(client))
            self.assertEqual(heard["text"], expected["text"].strip())
            self.assertEqual(heard["segments"], expected["segments"])
        self.stop(server)

    def test_an_upload_is_spooled_and_a_client_that_leaves_is_not_served(self):
        server = self.serve(env={**os.environ, "TMPDIR": str(self.folder)})
        process = Path(f"/proc/{server.popen.pid}")

        def get_peak_kb():
            return int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])

        def has_spool():
            return any("steno-upload" in os.path.realpath(fd) for fd in (process / "fd").iterdir())

        self.assert_transcript(upload(server.http, WAV))
        before_kb = get_peak_kb()
        client = begin_upload(server.http, None)
        client.sendall(
            make_chunk(part_head("file") + WAV[:4] + b"\xff" * 4 + WAV[8:40] + b"\xff" * 4)
        )
        for _ in range(1000):
            client.sendall(make_chunk(WAV[44:]))
        self.assertTrue(has_spool())
        self.assertLess(get_peak_kb() - before_kb, 10000)
        self.assertEqual(self.list_files(), [])
        client.sendall(make_chunk(b"\r\n" + FORM_END) + make_chunk(b""))
        wait_until(lambda: server.err().count("started") == 2)
        client.close()
        server.wait_for(r"dropped \(disconnected\)")
        self.assertFalse(has_spool())
        self.stop(server)

    def test_a_freeze_does_not_lower_the_capacity(self):
        server = self.serve("--max-load", "100000", "--max-connections", "10000000")
        client = Realtime(server.http).use_pcm(turn_detection=None)
        client.append(OPENING + REST).commit().until("completed")
        before = read_metrics(server.http)
        client.append(OPENING + REST).until("delta")
        server.signal(signal.SIGSTOP)
        # Counted in full, this would cut the capacity to less than a fifth.
        select.select([], [], [], 15 * before["compute_seconds_total"])
        server.signal(signal.SIGCONT)
        client.commit().until("completed")
        name = 'capacity_streams{model="tiny"}'
        self.assertGreater(read_metrics(server.http)[name], before[name] / 4)
        client.close()
        self.stop(server)

    def test_a_new_server_may_start_as_soon_as_the_old_one_is_told_to_stop(self):
        old = self.serve()
        client = Realtime(old.http)
        old.signal(signal.SIGTERM)
        old.wait_for("draining")
        new = self.serve("--http-port", str(old.http))
        self.assertEqual(self.get_json(request(old.http, "/health"))["status"], "ok")
        client.close()
        self.assertEqual(old.wait(), 0, old.err())
        self.stop(new)

    def test_behind_haproxy_a_drain_loses_no_word(self):
        servers = [self.serve("--latency", "4000") for _ in range(2)]
        # HAProxy inherits the sockets, so no other test can take their ports in between.
        raw, http = (socket.create_server(("127.0.0.1", 0)) for _ in range(2))
        port = http.getsockname()[1]
        env = {"PATH": os.environ["PATH"] + ":/usr/sbin"}
        env |= {"STENO_BIND": f"fd@{raw.fileno()}", "STENO_HTTP_BIND": f"fd@{http.fileno()}"}
        for i, server in enumerate(servers, 1):
            env[f"STENO_SERVER_{i}"] = f"127.0.0.1:{server.raw}"
            env[f"STENO_HTTP_SERVER_{i}"] = f"127.0.0.1:{server.http}"
            env[f"STENO_AGENT_PORT_{i}"] = str(server.agent)
        with raw, http:
            fds = raw.fileno(), http.fileno()
            self.start("haproxy", "-f", ROOT / "pipelines/haproxy.cfg", env=env, pass_fds=fds)

        clients = [Realtime(port).use_pcm(turn_detection=None).append(OPENING) for _ in range(2)]
        self.assertEqual([server.err().count("started") for server in servers], [1, 1])
        servers[0].signal(signal.SIGTERM)
        for client in clients:
            self.assert_transcript(upload(port, WAV))
            heard = client.append(REST).commit().until("completed")[-1]["transcript"]
            self.assert_nearly_heard(heard, SHORT, latency_ms=4000)
            client.close()
        self.assertEqual(servers[0].wait(), 0)
        self.assert_transcript(upload(port, WAV))


if __name__ == "__main__":
    main()
