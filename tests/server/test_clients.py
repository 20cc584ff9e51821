# SPDX-License-Identifier: LGPL-2.1-or-later
"""The real clients, from PyPI. install-clients puts them where this looks for them."""

import os
import sys
from pathlib import Path

from serving import OTHER_SPEECH, SPEECH, ServerCase, main, silence, skip

VENV = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "steno-clients"
if Path(sys.prefix) != VENV:
    if not (VENV / "requirements.txt").exists():
        skip("the clients are not installed; run tests/server/install-clients")
    os.environ["no_proxy"] = "127.0.0.1"
    os.execv(VENV / "bin/python", [VENV / "bin/python", *sys.argv])

import asyncio
import base64

import openai
from harness import FILE_MS, OTHER, PATIENCE_S, SHORT, ffmpeg
from livekit import rtc
from livekit.agents import stt
from livekit.agents.utils import http_context
from livekit.plugins import openai as livekit_openai
from prometheus_client.parser import text_string_to_metric_families
from wire import PCM, request
from wyoming.asr import Transcribe, Transcript, TranscriptChunk, TranscriptStart, TranscriptStop
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncTcpClient
from wyoming.info import Describe, Info


def validate(model):
    """The SDK builds its results without checking them."""
    return type(model).model_validate(model.model_dump())


class Clients(ServerCase):
    def setUp(self):
        super().setUp()
        (self.folder / "key").write_text("secret\n")
        self.server = self.serve("--api-key-file", self.folder / "key", "--latency", "2000")
        self.access = {"base_url": f"http://127.0.0.1:{self.server.http}/v1", "api_key": "secret"}
        self.addCleanup(self.stop, self.server)

    def assert_live(self, text, path):
        self.assert_nearly_heard(text, path, latency_ms=2000)

    def test_openai_files(self):
        client = openai.OpenAI(**self.access, max_retries=0)
        self.assertEqual([validate(model).id for model in client.models.list()], ["tiny"])
        self.assertEqual(client.models.retrieve("whisper-1").id, "tiny")

        def transcribe(**options):
            return client.audio.transcriptions.create(model="whisper-1", file=SHORT, **options)

        text = validate(transcribe()).text
        self.assert_heard(text, SHORT, latency_ms=FILE_MS)
        verbose = transcribe(
            response_format="verbose_json", timestamp_granularities=["word", "segment"]
        )
        self.assertEqual([word.word for word in validate(verbose).words], text.split())
        self.assertEqual(verbose.segments[0].text, f" {text}")
        self.assertEqual(
            validate(transcribe(response_format="diarized_json")).segments[0].text, text
        )
        self.assertIn(" --> ", transcribe(response_format="srt"))
        *deltas, done = map(validate, transcribe(stream=True))
        self.assertEqual(("".join(event.delta for event in deltas), done.text), (text, text))

        spoken = self.folder / "spanish.wav"
        self.succeed(
            "espeak-ng",
            "-v",
            "es",
            "-s",
            "130",
            "-w",
            spoken,
            "Muchas gracias por todo. Yo tengo un problema.",
        )
        english = client.audio.translations.create(model="whisper-1", file=spoken)
        self.assertRegex(validate(english).text.lower(), "thank you|a problem")

        with self.assertRaisesRegex(openai.BadRequestError, "no language"):
            transcribe(language="xx")
        self.assertRaises(
            openai.AuthenticationError, client.with_options(api_key="wrong").models.list
        )

        metrics = request(self.server.http, "/metrics", headers={"Authorization": "Bearer secret"})
        families = {family.name: family for family in text_string_to_metric_families(metrics.text)}
        self.assertEqual(families["steno_word_delay_seconds"].type, "histogram")
        self.assertGreater(families["steno_audio_seconds"].samples[0].value, 14)

    def test_openai_realtime(self):
        address = self.access["base_url"].replace("http", "ws")
        client = openai.OpenAI(**self.access, websocket_base_url=address)
        with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
            settings = {"transcription": {"model": "gpt-4o-transcribe"}, "turn_detection": None}
            connection.session.update(
                session={"type": "transcription", "audio": {"input": settings}}
            )
            audio = ffmpeg("-i", SHORT, "-ar", "24000", "-f", "s16le", "-")
            connection.input_audio_buffer.append(audio=base64.b64encode(audio).decode())
            connection.input_audio_buffer.commit()
            for event in map(validate, connection):
                self.assertNotEqual(event.type, "error", event)
                if event.type.endswith("completed"):
                    break
        self.assert_live(event.transcript, SHORT)

    def test_livekit(self):
        def make_frame(audio):
            return rtc.AudioFrame(audio, PCM["rate"], 1, len(audio) // 2)

        async def converse():
            async with http_context.open():
                whole = livekit_openai.STT(**self.access, model="whisper-1", use_realtime=False)
                heard = [await whole.recognize(make_frame(SPEECH))]
                plugin = livekit_openai.STT(**self.access, use_realtime=True)
                async with plugin.stream() as stream:
                    stream.push_frame(make_frame(SPEECH + silence(1) + OTHER_SPEECH + silence(1.5)))
                    async for event in stream:
                        heard.append(event)
                        if (
                            sum(
                                event.type == stt.SpeechEventType.FINAL_TRANSCRIPT
                                for event in heard
                            )
                            == 3
                        ):
                            break
                await plugin.aclose()
                return heard

        events = asyncio.run(asyncio.wait_for(converse(), PATIENCE_S))
        kinds = [event.type.value for event in events]
        self.assertEqual((kinds.count("start_of_speech"), kinds.count("end_of_speech")), (2, 2))
        finals = [
            event.alternatives[0] for event in events if event.type.value == "final_transcript"
        ]
        self.assertEqual(finals[0].language, "en")
        for final, path in zip(finals, (SHORT, SHORT, OTHER), strict=True):
            self.assert_live(final.text, path)

    def test_wyoming(self):
        async def converse():
            async with AsyncTcpClient("127.0.0.1", self.server.wyoming) as client:
                await client.write_event(Describe().event())
                info = Info.from_event(await client.read_event())
                chunks = [
                    AudioChunk(audio=SPEECH[i : i + 640], **PCM) for i in range(0, len(SPEECH), 640)
                ]
                for message in (Transcribe(language="en"), AudioStart(**PCM), *chunks, AudioStop()):
                    await client.write_event(message.event())
                events = [await client.read_event()]
                while not TranscriptStop.is_type(events[-1].type):
                    events.append(await client.read_event())
                return info, events

        info, (start, *chunks, transcript, _) = asyncio.run(
            asyncio.wait_for(converse(), PATIENCE_S)
        )
        program = info.asr[0]
        self.assertTrue(program.installed and program.supports_transcript_streaming)
        self.assertIn("de", program.models[0].languages)
        self.assertTrue(TranscriptStart.is_type(start.type))
        text = Transcript.from_event(transcript).text
        self.assertEqual("".join(TranscriptChunk.from_event(chunk).text for chunk in chunks), text)
        self.assert_live(text, SHORT)


if __name__ == "__main__":
    main()
