// SPDX-License-Identifier: LGPL-2.1-or-later
// An audio worklet that posts the microphone's samples as blocks of 16-bit little-endian PCM.

const BLOCK_SECONDS = 0.04;

class Capture extends AudioWorkletProcessor {
  constructor() {
    super();
    this.block = new DataView(new ArrayBuffer(2 * Math.round(BLOCK_SECONDS * sampleRate)));
    this.filled = 0;
  }

  process(inputs) {
    for (const sample of inputs[0][0] || []) {
      this.block.setInt16(this.filled, 32767 * Math.max(-1, Math.min(1, sample)), true);
      this.filled += 2;
      if (this.filled === this.block.byteLength) {
        this.port.postMessage(this.block.buffer);
        this.filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", Capture);
