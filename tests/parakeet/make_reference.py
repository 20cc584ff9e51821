#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Print what Hugging Face transformers computes for LibriVox sentences, for test-reference.

Usage: make_reference.py MODEL > FILE. Needs torch, transformers and soundfile. MODEL is a Hugging
Face id, or a folder from make-checkpoint that is named after its shape.
Each tensor is sampled at a prime stride, which keeps the file small and visits every column.
"""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch.nn import Module, functional
from transformers import ParakeetFeatureExtractor, ParakeetForTDT

SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")
ROW_SAMPLES = 1280
N_VALUES = 600
N_PAST = 128
# Each pass's rows, how many of them are then frozen, and how many in the lower half of the layers:
# a warm-up, the default latency's steps, the most that a pass can freeze, and passes shorter than
# the convolution's reach.
PASSES = [(9, 0, 0), (35, 17, 29), (23, 5, 17), (23, 5, 17), (120, 64, 64), (1, 1, 1), (2, 2, 2)]
PASSES += [(64, 64, 64), (20, 0, 14), (20, 20, 20), (15, 3, 3), (23, 8, 22), (90, 50, 64)]
PASSES += [(20, 0, 14), (25, 5, 19), (47, 0, 14)]


def print_list(key: str, values: Iterable[object]) -> None:
    print(f"{key}={';'.join(map(str, values))}")


def print_tensor(name: str, tensor: torch.Tensor) -> None:
    candidates = itertools.count(tensor.numel() // N_VALUES + 2)
    stride = next(n for n in candidates if all(n % divisor for divisor in range(2, n)))
    print(f"[{name}]\nstride={stride}")
    print_list("values", (f"{value:.7g}" for value in tensor.flatten()[::stride].tolist()))


def attend(attention: Module, x: torch.Tensor, past: torch.Tensor) -> torch.Tensor:
    """Attention of the rows x to the last rows of the past and to themselves, by its definition."""
    seen = torch.cat([past[-N_PAST:], x])
    distances = torch.arange(len(seen) - len(x), len(seen))[:, None] - torch.arange(len(seen))
    width = x.shape[1]
    angles = distances[..., None] / 10000 ** (torch.arange(0, width, 2) / width)
    sinusoids = torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)
    q, k, v, p = (
        values.unflatten(-1, attention.bias_u.shape)
        for values in (
            attention.q_proj(x),
            attention.k_proj(seen),
            attention.v_proj(seen),
            attention.relative_k_proj(sinusoids),
        )
    )
    scores = torch.einsum("ihd,jhd->hij", q + attention.bias_u, k)
    scores += torch.einsum("ihd,ijhd->hij", q + attention.bias_v, p)
    weights = functional.softmax(scores * attention.scaling, -1)
    return attention.o_proj(torch.einsum("hij,jhd->ihd", weights, v).flatten(1))


def encode_with_past(model: ParakeetForTDT, rows: torch.Tensor) -> Iterator[torch.Tensor]:
    """Yields each pass's output. A layer's past is a plain list of its frozen rows' inputs."""
    layers = model.encoder.layers
    n_lower = (len(layers) + 1) // 2
    pasts = [(rows[:0], rows[:0], rows[:0]) for _ in layers]
    position = 0
    for n_rows, n_frozen, n_lower_frozen in PASSES:
        x = rows[position : position + n_rows]
        for index, layer in enumerate(layers):
            attended, convolved, outputs = pasts[index]
            x = x[len(outputs) - position :]
            x = x + layer.feed_forward1(layer.norm_feed_forward1(x)) / 2
            a = layer.norm_self_att(x)
            x = x + attend(layer.self_attn, a, attended)
            c = layer.norm_conv(x)
            x = x + layer.conv(torch.cat([convolved, c])[None])[0, len(convolved) :]
            x = layer.norm_out(x + layer.feed_forward2(layer.norm_feed_forward2(x)) / 2)
            attended, convolved, outputs = map(torch.cat, zip(pasts[index], (a, c, x), strict=True))
            end = position + (n_lower_frozen if index < n_lower else n_frozen)
            pasts[index] = attended[:end], convolved[:end], outputs[:end]
            x = outputs[position:]
        position += n_frozen
        yield model.encoder_projector(x)


def main() -> None:
    name = sys.argv[1]
    is_generated = Path(name).is_dir()
    first, count = (0, 5) if is_generated else (1, 1)
    files = sorted(SPEECH.glob("*.wav"))[first : first + count]
    samples = np.concatenate([soundfile.read(file, dtype="float32")[0] for file in files])
    samples = samples[: len(samples) // ROW_SAMPLES * ROW_SAMPLES]

    torch.set_grad_enabled(False)
    model = ParakeetForTDT.from_pretrained(name, dtype=torch.float32).eval()
    config, blank = model.config, model.config.blank_token_id
    extractor = ParakeetFeatureExtractor(feature_size=config.encoder_config.num_mel_bins)
    inputs = extractor(samples, sampling_rate=16000, return_tensors="pt")
    features = inputs.input_features[:, : inputs.attention_mask.sum()]
    durations = list(range(config.vocab_size, config.vocab_size + len(config.durations)))
    greedy = model.generate(
        **inputs, decoder_start_token_id=blank, suppress_tokens=durations, max_new_tokens=2000
    )
    tokens, rows = greedy.sequences[0, 1:], greedy.durations[0].cumsum(0)[:-1]
    is_text = tokens != blank
    result = model(
        features, decoder_input_ids=functional.pad(tokens[is_text], (1, 0), value=blank)[None]
    )

    print("# Made by make_reference.py\n[reference]")
    print(f"shape={Path(name).name}" if is_generated else f"model={name}")
    print(f"first-sentence={first}\nsentences={count}")
    print_list("rows", rows.tolist())
    print_list("tokens", tokens.tolist())
    print_tensor("features", features)
    print_tensor("encoder", result.pooler_output)
    print_tensor("logits", result.logits[0, rows, is_text.cumsum(0) - is_text.int()])
    if is_generated:
        subsampled = model.encoder.subsampling(features)[0] * model.encoder.input_scale
        print_tensor("frozen", torch.cat(list(encode_with_past(model, subsampled))))
        for key, values in zip(
            ("rows", "frozen-rows", "lower-frozen-rows"), zip(*PASSES, strict=True), strict=True
        ):
            print_list(key, values)


if __name__ == "__main__":
    main()
