/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Suppression, softmax sums and argmax over the vocabulary: a block sums up each stretch of a row,
 * then a block merges the row's stretches.
 */
#pragma once

#include "common.cuh"

/* exp (value - largest), where an empty set's maximum, minus infinity, weighs nothing. */
DEVICE float
relative_weight (float value, float largest)
{
  return value == -INFINITY ? 0.0f : expf (value - largest);
}

/* Stands for no token at all. Its token is a valid one, so that NaN logits cannot yield an index
 * past the vocabulary. */
DEVICE StenoCudaPickPart
empty_part (const StenoCudaPick &args)
{
  return { (float) (args.n_tokens - 1), -INFINITY, 0.0f, -INFINITY, 0.0f };
}

/* Merges the parts that the block's threads hold. Of equal tokens the lowest wins. */
DEVICE StenoCudaPickPart
block_merge (const StenoCudaPickPart &mine)
{
  StenoCudaPickPart all;

  all.max_allowed = block_max (mine.max_allowed);
  all.max_all = block_max (mine.max_all);
  all.token = -block_max (mine.max_allowed == all.max_allowed ? -mine.token : -INFINITY);
  all.sum_allowed =
      block_sum (mine.sum_allowed * relative_weight (mine.max_allowed, all.max_allowed));
  all.sum_all = block_sum (mine.sum_all * relative_weight (mine.max_all, all.max_all));
  return all;
}

DEVICE StenoCudaPickPart
scan_tokens (const StenoCudaPick &args, unsigned row, unsigned first, unsigned end)
{
  const float *banned = at<float> (args.banned);
  StenoCudaPickPart part = empty_part (args);

#pragma unroll 4
  for (unsigned token = first + threadIdx.x; token < end; token += STENO_CUDA_THREADS) {
    bool allowed = banned[token] == 0.0f;
    float logit = load (args.logits, row, token);

    part.max_all = fmaxf (part.max_all, logit);
    if (allowed && logit > part.max_allowed) {
      part.max_allowed = logit;
      part.token = (float) token;
    }
  }
  for (unsigned token = first + threadIdx.x; token < end; token += STENO_CUDA_THREADS) {
    float logit = load (args.logits, row, token);

    part.sum_all += relative_weight (logit, part.max_all);
    if (banned[token] == 0.0f)
      part.sum_allowed += relative_weight (logit, part.max_allowed);
  }
  return part;
}

DEVICE unsigned
valid_rows (const StenoCudaPick &args)
{
  return args.n_valid ? *at<uint32_t> (args.n_valid) : args.max_rows;
}

DEVICE void
pick_parts (const StenoCudaPick &args)
{
  unsigned n_parts = valid_rows (args) * STENO_CUDA_PICK_PARTS;
  unsigned length = (args.n_tokens + STENO_CUDA_PICK_PARTS - 1) / STENO_CUDA_PICK_PARTS;

  for (unsigned i = blockIdx.x; i < n_parts; i += gridDim.x) {
    unsigned first = i % STENO_CUDA_PICK_PARTS * length;
    unsigned end = first + length < args.n_tokens ? first + length : args.n_tokens;
    StenoCudaPickPart part =
        block_merge (scan_tokens (args, i / STENO_CUDA_PICK_PARTS, first, end));

    if (threadIdx.x == 0)
      at<StenoCudaPickPart> (args.parts)[i] = part;
  }
}

DEVICE void
pick_merge (const StenoCudaPick &args)
{
  unsigned n_rows = valid_rows (args);

  for (unsigned row = blockIdx.x; row < n_rows; row += gridDim.x) {
    StenoCudaPickPart part = empty_part (args);

    if (threadIdx.x < STENO_CUDA_PICK_PARTS)
      part = at<StenoCudaPickPart> (args.parts)[row * STENO_CUDA_PICK_PARTS + threadIdx.x];
    part = block_merge (part);
    if (threadIdx.x == 0) {
      save (args.out, row, STENO_CUDA_PICK_TOKEN, part.token);
      save (args.out, row, STENO_CUDA_PICK_LOGIT, part.max_allowed);
      save (args.out, row, STENO_CUDA_PICK_LOG_ALLOWED, part.max_allowed + logf (part.sum_allowed));
      save (args.out, row, STENO_CUDA_PICK_LOG_ALL, part.max_all + logf (part.sum_all));
    }
    for (unsigned col = STENO_CUDA_PICK_RAW + threadIdx.x; col < args.out.n_cols; col += blockDim.x)
      save (args.out, row, col, load (args.logits, row, args.column + (col - STENO_CUDA_PICK_RAW)));
  }
}

KERNEL (STENO_CUDA_THREADS) void steno_pick_parts (const StenoCudaPick args)
{
  pick_parts (args);
}

KERNEL (STENO_CUDA_THREADS) void steno_pick_merge (const StenoCudaPick args)
{
  pick_merge (args);
}

KERNEL (STENO_CUDA_THREADS) void steno_pick_cooperative (const StenoCudaPick args)
{
  pick_parts (args);
  sync_grid ();
  pick_merge (args);
}
