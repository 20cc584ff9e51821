# SPDX-License-Identifier: LGPL-2.1-or-later
"""Clients of the server's protocols that can also misbehave, from the standard library alone."""

import base64
import http.client
import json
import socket
import struct

PATIENCE_S = 120
BOUNDARY = "steno-test-boundary"
FORM_TYPE = {"Content-Type": f"multipart/form-data; boundary={BOUNDARY}"}
TRANSCRIPTIONS = "/v1/audio/transcriptions"
PCM = {"rate": 16000, "width": 2, "channels": 1}


def connect(port, data=b""):
    client = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.sendall(data)
    return client


def part_head(name):
    file_name = '; filename="audio"' if name == "file" else ""
    disposition = f'Content-Disposition: form-data; name="{name}"{file_name}'
    return f"--{BOUNDARY}\r\n{disposition}\r\n\r\n".encode()


FORM_END = f"--{BOUNDARY}--\r\n".encode()


def make_form(**fields):
    """A list is a repeated part, with brackets."""
    body = b""
    for name, given in fields.items():
        for value in given if isinstance(given, list) else [given]:
            body += part_head(name + "[]" * isinstance(given, list))
            body += (value if isinstance(value, bytes) else value.encode()) + b"\r\n"
    return body + FORM_END


def make_head(method, path, headers):
    lines = [f"{name}: {value}" for name, value in {"Host": "localhost", **headers}.items()]
    return "\r\n".join([f"{method} {path} HTTP/1.1", *lines, "", ""]).encode()


def read_answer(client):
    """An HTTPResponse with its whole text."""
    with client:
        answer = http.client.HTTPResponse(client)
        answer.begin()
        answer.text = answer.read().decode()
        return answer


def request(port, path, body=None, headers=None, method=None):
    headers = {**({} if body is None else {"Content-Length": len(body)}), **(headers or {})}
    head = make_head(method or ("GET" if body is None else "POST"), path, headers)
    return read_answer(connect(port, head + (body or b"")))


def upload(port, file, path=TRANSCRIPTIONS, headers=None, **fields):
    return request(port, path, make_form(file=file, **fields), {**FORM_TYPE, **(headers or {})})


def read_metrics(port):
    lines = request(port, "/metrics").text.splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {name.removeprefix("steno_"): float(value) for name, value in samples}


def make_frame(payload, opcode=1, is_last=True, length=None):
    """Its mask is zeros, which changes nothing."""
    length = len(payload) if length is None else length
    if length < 126:
        size = bytes([0x80 | length])
    else:
        size = (
            struct.pack(">BH", 0xFE, length) if length < 65536 else struct.pack(">BQ", 255, length)
        )
    return bytes([0x80 * is_last | opcode]) + size + bytes(4) + payload


HANDSHAKE = {
    "Connection": "keep-alive, Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}


class Realtime:
    """Events are named by the last part of their type."""

    def __init__(self, port, query="", headers=None, early=b""):
        path = f"/v1/realtime?intent=transcription{query}"
        self.socket = connect(
            port, make_head("GET", path, {**HANDSHAKE, **(headers or {})}) + early
        )
        self.file = self.socket.makefile("rb")
        assert (line := self.file.readline()).startswith(b"HTTP/1.1 101"), line
        self.headers = http.client.parse_headers(self.file)
        self.close_code, self.pongs = None, []
        self.session = self.until("created")[-1]["session"]

    def send(self, kind, **members):
        self.socket.sendall(make_frame(json.dumps({"type": kind, **members}).encode()))
        return self

    def update(self, **settings):
        session = {"type": "transcription", "audio": {"input": settings}}
        return self.send("session.update", session=session)

    def use_pcm(self, **settings):
        self.update(format={"type": "audio/pcm", "rate": PCM["rate"]}, **settings).until("updated")
        return self

    def append(self, audio):
        return self.send("input_audio_buffer.append", audio=base64.b64encode(audio).decode())

    def commit(self):
        return self.send("input_audio_buffer.commit")

    def read(self):
        """The next event, or None after the closing frame."""
        while True:
            first, length = self.file.read(2)
            if length >= 126:
                length = int.from_bytes(self.file.read(2 if length == 126 else 8), "big")
            payload = self.file.read(length)
            if first == 0x81:
                return json.loads(payload)
            if first == 0x88:
                self.close_code = int.from_bytes(payload[:2], "big")
                return None
            assert first == 0x8A, first
            self.pongs.append(payload)

    def until(self, name):
        events = []
        while not events or get_name(events[-1]) != name:
            events.append(self.read())
            assert events[-1] and (events[-1]["type"] != "error" or name == "error"), events
        return events

    def read_all(self):
        with self.socket, self.file:
            return list(iter(self.read, None))

    def close(self):
        self.socket.sendall(make_frame(struct.pack(">H", 1000), opcode=8))
        return self.read_all()


def get_name(event):
    return event["type"].rsplit(".", 1)[-1]


def make_event(kind, payload=b"", is_inline=False, **data):
    extra = b"" if is_inline or not data else json.dumps(data).encode()
    header = {"type": kind, "data_length": len(extra), "payload_length": len(payload)}
    if is_inline:
        header["data"] = data
    return json.dumps(header).encode() + b"\n" + extra + payload


class Wyoming:
    """An event is its data, with its type among it."""

    def __init__(self, port, data=b""):
        self.socket = connect(port, data)
        self.file = self.socket.makefile("rb")

    def send(self, *arguments, **data):
        self.socket.sendall(make_event(*arguments, **data))
        return self

    def read(self):
        if not (line := self.file.readline()):
            return None
        header = json.loads(line)
        return {"type": header["type"], **json.loads(self.file.read(header["data_length"]))}

    def until(self, kind):
        events = []
        while not events or events[-1]["type"] != kind:
            events.append(self.read())
            assert events[-1], events
        return events

    def read_all(self):
        with self.socket, self.file:
            return list(iter(self.read, None))

    def close(self):
        self.socket.shutdown(socket.SHUT_WR)
        return self.read_all()
