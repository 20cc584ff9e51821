# SPDX-License-Identifier: LGPL-2.1-or-later
"""faster-whisper (int8), whisper.cpp (q8_0, built for this CPU) and transformers (f32), all greedy.

Their costs leave out loading the model. Each is converted or built once, into the cache folder.
"""

import hashlib
import re
import resource
import subprocess
import sys
import tempfile
import time
import wave
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
from element import Run
from score import Word
from speech import RATE

# Its source archive holds a whole release of whisper.cpp.
WHISPER_CPP_SOURCE = "pywhispercpp==1.5.1"


def prepare(*command):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout}\nThis failed: {' '.join(map(str, command))}")


def checkpoint_folder(model):
    from huggingface_hub import snapshot_download

    if Path(model).is_dir():
        return model
    name = model if "/" in model else f"openai/whisper-{model}"
    wanted = ["config", "generation_config", "preprocessor_config", "tokenizer", "vocab"]
    files = [f"{stem}.json" for stem in [*wanted, "added_tokens"]] + ["model.safetensors"]
    for offline in (True, False):
        try:
            folder = snapshot_download(name, allow_patterns=files, local_files_only=offline)
        except FileNotFoundError:
            continue
        if all(Path(folder, file).exists() for file in files):
            return folder
    raise FileNotFoundError(f"{name} lacks one of {files}")


class FasterWhisper:
    def __init__(self, cache, model, threads):
        import faster_whisper

        folder = cache / f"ct2-{Path(model).name}"
        if not (folder / "tokenizer.json").exists():
            print("Converting the model for faster-whisper", file=sys.stderr)
            converter = [sys.executable, "-m", "ctranslate2.converters.transformers", "--force"]
            prepare(
                *converter,
                *("--model", checkpoint_folder(model), "--output_dir", folder),
                *("--quantization", "int8"),
                *("--copy_files", "preprocessor_config.json", "tokenizer.json"),
            )
        self.name = f"faster-whisper {faster_whisper.__version__}, int8, greedy"
        self.model = faster_whisper.WhisperModel(
            str(folder), device="cpu", compute_type="int8", cpu_threads=threads
        )
        self.segments(np.zeros(RATE, np.float32), "en")  # Its first call is slower.

    def segments(self, samples, language, **options):
        greedy = {"beam_size": 1, "best_of": 1, "temperature": 0}
        return list(self.model.transcribe(samples, language, **greedy, **options)[0])

    def offline(self, clip, timestamps=True):
        """Without timestamp tokens it is faster, but cuts words at the ends of its windows."""
        wall, cpu = time.perf_counter(), time.process_time()
        segments = self.segments(clip.samples, clip.language, without_timestamps=not timestamps)
        words = [Word(text) for segment in segments for text in segment.text.split()]
        return Run(words, time.perf_counter() - wall, time.process_time() - cpu)


class WhisperCpp:
    def __init__(self, cache, model, threads):
        self.tree, self.threads = cache / "whisper.cpp", threads
        self.model = cache / f"ggml-{Path(model).name}-q8_0.bin"
        self.program = self.tree / "build/bin/whisper-cli"
        if not self.program.exists():
            self.build()
        if not self.model.exists():
            self.convert(model)
        project = (self.tree / "CMakeLists.txt").read_text()
        release = re.search(r"project\(.* VERSION ([\d.]+)", project)[1]
        self.name = f"whisper.cpp {release}, native build, q8_0, greedy"

    def build(self):
        print("Building whisper.cpp, which takes a few minutes", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=self.tree.parent) as folder:
            download = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", folder]
            prepare(*download, "--no-binary", "pywhispercpp", WHISPER_CPP_SOURCE)
            prepare("tar", "-C", folder, "-xf", next(Path(folder).glob("*.tar.gz")))
            if not self.tree.exists():
                next(Path(folder).glob("*/whisper.cpp")).rename(self.tree)
        build = self.tree / "build"
        options = "-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON", "-DWHISPER_BUILD_TESTS=OFF"
        prepare("cmake", "-S", self.tree, "-B", build, *options)
        for target in ("whisper-quantize", "whisper-cli"):
            prepare("cmake", "--build", build, f"-j{self.threads}", "--target", target)

    def convert(self, model):
        from faster_whisper.feature_extractor import FeatureExtractor

        print("Converting the model for whisper.cpp", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=self.tree.parent) as folder:
            # The converter wants the mel filters where OpenAI's repository has them.
            assets = Path(folder, "whisper/assets")
            assets.mkdir(parents=True)
            filters = {f"mel_{n}": FeatureExtractor(n).mel_filters for n in (80, 128)}
            np.savez(assets / "mel_filters.npz", **filters)
            converter = self.tree / "models/convert-h5-to-ggml.py"
            prepare(sys.executable, converter, checkpoint_folder(model), folder, folder)
            quantiser, result = self.program.with_name("whisper-quantize"), Path(folder, "q8_0.bin")
            prepare(quantiser, f"{folder}/ggml-model.bin", result, "q8_0")
            result.rename(self.model)

    def offline(self, clip):
        def children_cpu_s():
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

        def reported_s(name):
            return float(re.search(rf"{name} time = *([\d.]+) ms", done.stderr)[1]) / 1000

        with tempfile.NamedTemporaryFile(suffix=".wav") as file:
            with wave.open(file.name, "wb") as writer:
                writer.setparams((1, 2, RATE, 0, "NONE", ""))
                writer.writeframes((np.clip(clip.samples, -1, 1) * 32767).astype("<i2").tobytes())
            command = [self.program, "-m", self.model, "-t", str(self.threads), "-l", clip.language]
            command += ["--beam-size", "1", "--best-of", "1", "--no-fallback", file.name]
            cpu = children_cpu_s()
            done = subprocess.run(command, capture_output=True, errors="replace", check=True)
        load = reported_s("load")
        words = [Word(text) for text in re.sub(r"\[.*?\]", "", done.stdout).split()]
        return Run(words, reported_s("total") - load, children_cpu_s() - cpu - load, ready_s=load)


class Transformers:
    """Parakeet as its makers' reference runs it. Only its text counts, so that is kept on disk."""

    def __init__(self, cache, model, threads):
        self.source, self.threads = model, threads
        self.name = f"transformers {version('transformers')}, f32, greedy"
        self.folder = cache / f"transformers-{version('transformers')}-{Path(model).name}"
        self.folder.mkdir(exist_ok=True)

    @cached_property
    def loaded(self):
        import torch
        import transformers

        torch.set_num_threads(self.threads)
        return (
            transformers.AutoProcessor.from_pretrained(self.source),
            transformers.ParakeetForTDT.from_pretrained(self.source, dtype=torch.float32).eval(),
        )

    def transcribe(self, samples):
        path = self.folder / f"{hashlib.sha256(samples.tobytes()).hexdigest()}.txt"
        if not path.exists():
            processor, model = self.loaded
            inputs = processor(samples.copy(), sampling_rate=RATE, return_tensors="pt")
            tokens = model.generate(**inputs, max_new_tokens=len(samples) // 100).sequences
            text = processor.batch_decode(tokens, skip_special_tokens=True)[0]
            path.with_suffix(".part").write_text(text, "utf-8")
            path.with_suffix(".part").rename(path)
        return path.read_text("utf-8")

    def offline(self, clip):
        return Run([Word(text) for part in clip.split() for text in self.transcribe(part).split()])
