/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the host and the CUDA kernels agree on. Each kernel takes one of these structs by value.
 */
#pragma once

#include <stdint.h>

/* X (name, its arguments). The kernel's symbol is steno_NAME. */
#define STENO_CUDA_KERNELS(X)                                                                      \
  X (map, StenoCudaMap)                                                                            \
  X (norm, StenoCudaNorm)                                                                          \
  X (unfold, StenoCudaUnfold)                                                                      \
  X (store, StenoCudaStore)                                                                        \
  X (copy_cache, StenoCudaCopyCache)                                                               \
  X (attend_row, StenoCudaAttend)                                                                  \
  X (attend_tile, StenoCudaAttend)                                                                 \
  X (glu, StenoCudaGates)                                                                          \
  X (lstm, StenoCudaGates)                                                                         \
  X (conv2d, StenoCudaConv2d)                                                                      \
  X (store_rows, StenoCudaStoreRows)                                                               \
  X (depthwise, StenoCudaDepthwise)                                                                \
  X (attend_relative, StenoCudaRelative)                                                           \
  X (align, StenoCudaAlign)                                                                        \
  X (pick_parts, StenoCudaPick)                                                                    \
  X (pick_merge, StenoCudaPick)                                                                    \
  X (pick_cooperative, StenoCudaPick)

enum {
  STENO_CUDA_HEAD = 64,
  STENO_CUDA_WARP = 32,
  STENO_CUDA_THREADS = 256,
  STENO_CUDA_WIDE_THREADS = 512, /* norm, attention and alignment */
  /* Queries that share one reading of the keys. With five, a live update's 80 rows of 8 heads make
   * 128 blocks: a single wave on an H100. */
  STENO_CUDA_TILE = 5,
  STENO_CUDA_PICK_PARTS = 32,
  /* Shared memory starts with a float a warp, for reductions. */
  STENO_CUDA_REDUCE_FLOATS = 32,
  /* Attention's unfinished sums: eight a thread. */
  STENO_CUDA_PARTIAL_FLOATS = 8 * STENO_CUDA_WIDE_THREADS,
};

enum {
  STENO_CUDA_NO_ACTIVATION,
  STENO_CUDA_GELU,
  STENO_CUDA_SILU,
  STENO_CUDA_RELU,
};

typedef uint64_t StenoCudaAddress; /* on the device; 0 for none */

/* The segment table, spelled out for each row of a run so that a kernel needs a single look-up. */
typedef struct {
  StenoCudaAddress state;
  uint32_t segment;
  uint32_t index;  /* in the segment */
  uint32_t n_left; /* the segment's rows from this one on */
  uint32_t position;
  uint32_t n_keys;
} StenoCudaRow;

/* Dense and row-major. */
typedef struct {
  StenoCudaAddress data;
  uint32_t n_cols;
  uint32_t is_half;
} StenoCudaMatrix;

/* A matrix plus an optional f32 bias. x may be wider than the columns in use. */
typedef struct {
  StenoCudaMatrix x;
  StenoCudaAddress bias;
} StenoCudaBiased;

/* Rows that are worked out as they are read. With r = picks[row] and each part optional:
 *   activation (x[indices[r]] + bias) + positions[rows[r].position] + addend[r] */
typedef struct {
  StenoCudaBiased base;
  StenoCudaAddress indices;
  StenoCudaAddress positions; /* f32 [., n_cols], as is addend */
  StenoCudaAddress addend;
  StenoCudaAddress picks;
  StenoCudaAddress rows;
  uint32_t n_cols;
  uint32_t activation;
} StenoCudaSource;

/* Part of a state, in f16. Keys are [head][8][n_rows][8], so that threads that take a key each read
 * adjacent 16 bytes. Values follow as [head][n_rows][64]. */
typedef struct {
  uint64_t offset_bytes;
  uint32_t n_rows;
  uint32_t n_heads;
} StenoCudaCache;

/* Part of a state: plain rows, which wrap around. */
typedef struct {
  uint64_t offset_bytes;
  uint32_t n_rows;
  uint32_t n_cols;
  uint32_t is_half;
  uint32_t n_past;
} StenoCudaRing;

/* Unless said otherwise, grid x is the row capacity and n_valid points at the count of rows.
 * Without it, every row is valid. */

/* Grid y shares out the columns. */
typedef struct {
  StenoCudaSource source;
  StenoCudaMatrix out;
  StenoCudaAddress n_valid;
} StenoCudaMap;

/* Shared memory: a row. */
typedef struct {
  StenoCudaSource source;
  StenoCudaMatrix kept; /* if it has data, it takes the rows before the norm */
  StenoCudaMatrix out;
  StenoCudaAddress gain;
  StenoCudaAddress shift;
  StenoCudaAddress n_valid;
} StenoCudaNorm;

/* Grid y is the tap. */
typedef struct {
  StenoCudaMatrix frames;
  StenoCudaMatrix out;
  StenoCudaAddress rows;
  StenoCudaAddress n_valid;
} StenoCudaUnfold;

/* Grid y shares out the columns. */
typedef struct {
  StenoCudaBiased source;
  StenoCudaCache cache;
  StenoCudaAddress rows;
  StenoCudaAddress n_valid;
  uint32_t column;
} StenoCudaStore;

typedef struct {
  StenoCudaCache cache;
  StenoCudaAddress state;
  StenoCudaAddress plain; /* f32 [grid x, 2, n_heads * 64] */
  uint32_t first_row;
  uint32_t into_cache;
} StenoCudaCopyCache;

/* Grid y shares out the columns, here and in the next three. */
typedef struct {
  StenoCudaBiased source;
  StenoCudaMatrix cell; /* an LSTM's */
  StenoCudaMatrix out;
  StenoCudaAddress n_valid;
} StenoCudaGates;

/* One 3 x 3 convolution, and the image that it reads. */
typedef struct {
  StenoCudaAddress weight;
  StenoCudaAddress bias;
  uint32_t width;
  uint32_t n_image_channels;
  uint32_t n_padding_lines;
  uint32_t activation;
} StenoCudaFilter;

typedef struct {
  StenoCudaBiased source;
  StenoCudaFilter first; /* if it has a weight, it turns source into the image of filter */
  StenoCudaFilter filter;
  StenoCudaMatrix out;
  StenoCudaAddress rows;
  StenoCudaAddress n_valid;
  uint32_t n_channels;
} StenoCudaConv2d;

typedef struct {
  StenoCudaBiased source;
  StenoCudaRing ring;
  StenoCudaAddress rows;
  StenoCudaAddress n_valid;
  uint32_t column;
} StenoCudaStoreRows;

typedef struct {
  StenoCudaBiased source;
  StenoCudaRing ring;
  StenoCudaMatrix out;
  StenoCudaAddress weight;
  StenoCudaAddress bias;
  StenoCudaAddress rows;
  StenoCudaAddress n_valid;
  uint32_t activation;
} StenoCudaDepthwise;

/* Grid x shares out the tiles and grid y is the head. Shared memory: the queries with each of their
 * two biases, their scores, and a sum for each thread and query. */
typedef struct {
  StenoCudaBiased source;
  StenoCudaRing ring;
  StenoCudaMatrix out;
  StenoCudaAddress distances;
  StenoCudaAddress biases;
  StenoCudaAddress rows;
  StenoCudaAddress tiles;
  StenoCudaAddress n_tiles;
  uint32_t head_size;
  uint32_t zero_row;
  uint32_t max_keys;
  float scale;
} StenoCudaRelative;

/* Queries, and the keys that they see. */
typedef struct {
  StenoCudaBiased source;
  StenoCudaCache cache;
  StenoCudaAddress rows;
  uint32_t causal;
  uint32_t stores; /* causal only: the run's own keys and values are still in source, at column */
  uint32_t column;
  uint32_t spare_row;
  uint32_t n_spare;
  uint32_t spare_stride;
  uint32_t max_slots; /* no query sees more keys */
  float scale;
  float spare_bonus;
} StenoCudaQueries;

/* Grid x shares out the tiles and grid y is the head. A tile lies within one segment.
 * Shared memory: the queries, then the larger of their scores and the partial sums. */
typedef struct {
  StenoCudaQueries queries;
  StenoCudaMatrix out;
  StenoCudaAddress tiles; /* each tile's first row; unused where a tile is a row */
  StenoCudaAddress n_tiles;
} StenoCudaAttend;

/* Shared memory: a query, its scores, and a row of out. */
typedef struct {
  StenoCudaQueries queries;
  StenoCudaMatrix out;
  StenoCudaAddress so_far;
  StenoCudaAddress picks;
  StenoCudaAddress n_valid;
  uint64_t heads;
  float share;
} StenoCudaAlign;

/* A stretch of one row's logits. Each sum is of exp (logit - its maximum). */
typedef struct {
  float token;
  float max_allowed;
  float sum_allowed;
  float max_all;
  float sum_all;
} StenoCudaPickPart;

/* The columns of out. */
enum {
  STENO_CUDA_PICK_TOKEN,
  STENO_CUDA_PICK_LOGIT,
  STENO_CUDA_PICK_LOG_ALLOWED,
  STENO_CUDA_PICK_LOG_ALL,
  STENO_CUDA_PICK_RAW,
};

/* Any grid x. */
typedef struct {
  StenoCudaBiased logits;
  StenoCudaMatrix out;
  StenoCudaAddress banned;
  StenoCudaAddress parts; /* [rows, STENO_CUDA_PICK_PARTS] */
  StenoCudaAddress n_valid;
  uint32_t max_rows;
  uint32_t n_tokens;
  uint32_t column;
} StenoCudaPick;
