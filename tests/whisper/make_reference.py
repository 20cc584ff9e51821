#!/usr/bin/env python3
# SPDX-License-Identifier: LGPL-2.1-or-later
"""Print what Hugging Face transformers computes for one sentence, for test-reference.

Usage: make_reference.py MODEL WAV [dense] > FILE. Needs torch, transformers and soundfile.
Each tensor is sampled at a prime stride, which keeps the file small and visits every column.
"""

import sys

import soundfile
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

TEXT = " he was not an ill-disposed young man"


def main() -> None:
    name, wav = sys.argv[1:3]
    strides = (1, 7, 7) if len(sys.argv) > 3 else (251, 571, 631)
    processor = WhisperProcessor.from_pretrained(name, language="en", task="transcribe")
    model = WhisperForConditionalGeneration.from_pretrained(name, dtype=torch.float32)
    samples, rate = soundfile.read(wav, dtype="float32")
    mel = processor(samples, sampling_rate=rate, return_tensors="pt").input_features
    tokens = processor.tokenizer(TEXT).input_ids[:-1]
    with torch.no_grad():
        result = model(mel, decoder_input_ids=torch.tensor([tokens]))

    print(f"# Made by make_reference.py\n[reference]\nmodel={name}")
    print("tokens=" + ";".join(map(str, tokens)))
    tensors = {
        "mel": mel[0].T,
        "encoder": result.encoder_last_hidden_state,
        "logits": result.logits,
    }
    for (key, tensor), stride in zip(tensors.items(), strides, strict=True):
        values = ";".join(f"{value:.5f}" for value in tensor.flatten()[::stride].tolist())
        print(f"[{key}]\nstride={stride}\nvalues={values}")


if __name__ == "__main__":
    main()
