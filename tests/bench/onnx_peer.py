# SPDX-License-Identifier: LGPL-2.1-or-later
"""Parakeet on ONNX Runtime: int8, greedy and offline, exported once from the same weights.

No packaged release of whisper.cpp runs Parakeet. To export: python onnx_peer.py MODEL FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import peers
from element import Run
from score import Word
from speech import RATE, Clip

GRAPHS = "encoder", "predictor", "joint"


def export(source: str, folder: Path) -> None:
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    model = transformers.ParakeetForTDT.from_pretrained(
        source, dtype=torch.float32, attn_implementation="eager"
    ).eval()

    class Graph(torch.nn.Module):
        def __init__(self, function: Any, *parts: Any) -> None:
            super().__init__()
            self.forward, self.parts = function, torch.nn.ModuleList(parts)

    def as_product(convolution: Any) -> Any:
        """The runtime's int8 products are much faster than its int8 convolutions."""
        linear = torch.nn.Linear(convolution.in_channels, convolution.out_channels, bias=False)
        linear.weight.data, linear.bias = convolution.weight.data[..., 0], convolution.bias
        return Graph(lambda x: linear(x.transpose(1, 2)).transpose(1, 2), linear)

    def encode(features: Any) -> Any:
        return model.get_audio_features(features).pooler_output[0]

    def predict(token: Any, hidden: Any, cell: Any) -> Any:
        output, state = model.decoder.lstm(model.decoder.embedding(token), (hidden, cell))
        return model.decoder.decoder_projector(output)[0], *state

    for layer in model.encoder.layers:
        layer.conv.pointwise_conv1 = as_product(layer.conv.pointwise_conv1)
        layer.conv.pointwise_conv2 = as_product(layer.conv.pointwise_conv2)
    config = model.config
    state = torch.zeros(config.num_decoder_layers, 1, config.decoder_hidden_size)
    examples = {
        "encoder": (encode, {"features": torch.zeros(1, 200, config.encoder_config.num_mel_bins)}),
        "predictor": (predict, {"token": torch.tensor([[0]]), "hidden": state, "cell": state + 0}),
        "joint": (model.joint.forward, {"predicted": state[:1], "heard": state[:1] + 0}),
    }
    for name, (function, inputs) in examples.items():
        with tempfile.TemporaryDirectory(dir=folder) as scratch, torch.no_grad():
            path = f"{scratch}/graph.onnx"
            torch.onnx.export(
                Graph(function, model).eval(),
                tuple(inputs.values()),
                path,
                input_names=list(inputs),
                dynamic_axes={"features": {1: "time"}} if name == "encoder" else None,
                dynamo=False,
            )
            quantize_dynamic(
                path, folder / f"{name}.onnx", ["MatMul", "LSTM"], per_channel=name != "predictor"
            )


class OnnxParakeet:
    def __init__(self, cache: Path, model: str, threads: int) -> None:
        import onnxruntime
        import transformers

        folder = cache / f"onnx-{Path(model).name}"
        if not (folder / f"{GRAPHS[-1]}.onnx").exists():
            print("Exporting Parakeet for ONNX Runtime, which takes minutes", file=sys.stderr)
            folder.mkdir(exist_ok=True)
            peers.prepare(sys.executable, __file__, model, folder)
        self.name = f"ONNX Runtime {onnxruntime.__version__}, int8, greedy, an utterance at a time"
        self.processor = transformers.AutoProcessor.from_pretrained(model)
        self.config = transformers.AutoConfig.from_pretrained(model)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Otherwise each graph's idle threads take the cores from the next graph's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.encoder, self.predictor, self.joint = (
            onnxruntime.InferenceSession(folder / f"{name}.onnx", options) for name in GRAPHS
        )
        self.transcribe(np.zeros(RATE, np.float32))  # Its first call is slower.

    def transcribe(self, samples: np.ndarray) -> str:
        config, blank = self.config, self.config.blank_token_id
        inputs = self.processor(samples.copy(), sampling_rate=RATE, return_tensors="pt")
        (rows,) = self.encoder.run(None, {"features": inputs["input_features"].numpy()})

        def predict(token: int, hidden: np.ndarray, cell: np.ndarray) -> Any:
            step = {"token": np.array([[token]]), "hidden": hidden, "cell": cell}
            return self.predictor.run(None, step)

        zeros = np.zeros((config.num_decoder_layers, 1, config.decoder_hidden_size), np.float32)
        predicted, *state = predict(blank, zeros, zeros)
        tokens: list[int] = []
        row = 0
        while row < len(rows) and len(tokens) < config.max_symbols_per_step * len(rows):
            step = {"predicted": predicted[None], "heard": rows[None, row : row + 1]}
            logits = self.joint.run(None, step)[0].ravel()
            token = int(logits[: config.vocab_size].argmax())
            row += max(config.durations[logits[config.vocab_size :].argmax()], token == blank)
            if token != blank:
                tokens.append(token)
                predicted, *state = predict(token, *state)
        return str(self.processor.batch_decode([tokens], skip_special_tokens=True)[0])

    def offline(self, clip: Clip) -> Run:
        wall, cpu = time.perf_counter(), time.process_time()
        words = [Word(text) for part in clip.split() for text in self.transcribe(part).split()]
        return Run(words, time.perf_counter() - wall, time.process_time() - cpu)


if __name__ == "__main__":
    export(sys.argv[1], Path(sys.argv[2]))
