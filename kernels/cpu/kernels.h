/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The CPU's arithmetic, as a table of functions that is filled for an instruction set. No kernel
 * allocates, and a row's result never depends on the rows that come with it.
 *
 * Eight-bit operands are rotated first: each block of 64 values is multiplied by one orthogonal
 * matrix. Dot products stay as they were, but an outlier is spread over its block, so one scale
 * serves a whole row.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The unit of rotation, of a product's columns and depth, and of keys. */
#define STENO_CPU_BLOCK 64

/* The most rows that the products take through their columns at once. */
#define STENO_CPU_TILE_ROWS 6
#define STENO_CPU_LINE_BYTES 64

/* x86 multiplies unsigned bytes by signed ones, so there a packed byte is its value plus 128. */
#if defined(__x86_64__)
#define STENO_CPU_PACKED_ZERO 128
#else
#define STENO_CPU_PACKED_ZERO 0
#endif

typedef enum {
  STENO_CPU_LEVEL_C,
  STENO_CPU_LEVEL_AVX2,
  STENO_CPU_LEVEL_AVX_VNNI,
  STENO_CPU_LEVEL_AVX512,
  STENO_CPU_LEVEL_AVX512_VNNI,
  STENO_CPU_LEVEL_NEON,
  STENO_CPU_LEVEL_NEON_DOT,
  STENO_CPU_N_LEVELS,
} StenoCpuLevel;

/* Without a dot product instruction, x86 sums a run of 32 products in two 16-bit lanes: elements 0
 * and 1 of each four in one, 2 and 3 in the other. The operands' Euclidean norms over such a half
 * run are kept within these limits, whose product fits 16 bits, so that no sum can overflow. */
#define STENO_CPU_RUN 32
#define STENO_CPU_ROW_NORM_LIMIT 136
#define STENO_CPU_COLUMN_NORM_LIMIT 240

/* A quantised row is its bytes, then this. */
typedef struct {
  float scale;
  int32_t sum;
  float offset; /* for multiply_nibbles, and up to its caller to set */
  /* If has_short_sums: each half run's sum times -STENO_CPU_PACKED_ZERO, modulo 2^16. */
  uint16_t run_starts[];
} StenoCpuRowInfo;

/* A matrix in two planes, each a list of panels [depth / 8][panel_cols][4] bytes. The planes hold
 * the high and the low four bits of each value plus 128; a byte has those of k and k + 4. */
typedef enum {
  STENO_CPU_PLANE_HIGH,
  STENO_CPU_PLANE_LOW,
} StenoCpuPlane;

/* out[r][c] = rows[r] . column c, times both scales, plus bias[c]. */
typedef struct {
  const int8_t *rows; /* steno_cpu_row_bytes (depth) apart */
  size_t n_rows;
  size_t depth;          /* whole blocks */
  size_t n_cols;         /* whole blocks */
  const uint8_t *panels; /* each [depth / 4][panel_cols][4] */
  const float *scales;
  const float *bias; /* may be NULL */
  float *out;
  size_t out_stride;
  const void *next;  /* what will be read after the panels, to fetch early; may be NULL */
  size_t panel_cols; /* the table's; only the plain kernels can read any other */
} StenoCpuByteProduct;

/* out[n_rows, n_cols] = x[n_rows, depth] y[depth, n_cols], or += with accumulate. Any sizes. */
typedef struct {
  const float *x;
  size_t x_stride;
  const float *y;
  size_t y_stride;
  size_t n_rows;
  size_t depth;
  size_t n_cols;
  bool accumulate;
  float *out;
  size_t out_stride;
} StenoCpuFloatProduct;

/* Keys first to end - 1, and what is added to their scores. */
typedef struct {
  size_t first;
  size_t end;
  float bias;
} StenoCpuKeySpan;

/* out[r] = softmax (queries[r] . keys) . values at one head, still rotated. The probabilities are
 * bytes, with a scale for each block of keys. */
typedef struct {
  const int8_t *queries; /* quantised rows of one block */
  size_t n_rows;         /* at most STENO_CPU_TILE_ROWS */
  const uint8_t *keys;   /* packed columns */
  const float *key_scales;
  const int8_t *values; /* [keys / 4][64][4] */
  const float *value_scales;
  const StenoCpuKeySpan *spans; /* none is empty */
  size_t n_spans;
  bool is_causal;        /* the spans are the last row's, and each row before sees one key less */
  float *out;            /* [n_rows, 64] */
  const void *next_keys; /* these three as in StenoCpuByteProduct */
  const void *next_values;
  size_t panel_cols;
  int probability_limit; /* the table's; only the plain kernel can take any other */
} StenoCpuAttention;

typedef enum {
  STENO_CPU_ACTIVATION_NONE,
  STENO_CPU_ACTIVATION_GELU,
  STENO_CPU_ACTIVATION_SILU,
  STENO_CPU_ACTIVATION_RELU,
} StenoCpuActivation;

/* out = activation (x + bias) + addend, each step optional. out may be x. */
typedef struct {
  const float *x;
  size_t x_stride;
  size_t n_rows;
  size_t n_cols;
  const float *bias;
  StenoCpuActivation activation;
  const float *addend;
  size_t addend_stride;
  float *out;
  size_t out_stride;
} StenoCpuFinish;

/* A depthwise convolution. out[r][c] = activation (bias[c] + the sum over lines l and taps t of
 * weights[l][t][c] x[l][r * step + t][c]). With one_channel, x[..][0] stands for every c. */
typedef struct {
  const float *x;
  size_t x_stride; /* from tap to tap */
  size_t x_line_stride;
  bool one_channel;
  const float *weights;
  size_t weight_stride;
  size_t weight_line_stride;
  const float *bias;
  StenoCpuActivation activation;
  size_t n_lines;
  size_t n_taps;
  size_t step;
  size_t n_rows;
  size_t n_cols;
  float *out;
  size_t out_stride;
} StenoCpuConvolution;

/* Float products are quickest with a multiple of this many columns, and transpose needs it. */
#define STENO_CPU_FLOAT_COLS 16

typedef struct {
  StenoCpuLevel level;

  int row_limit;         /* the largest magnitude in a quantised row that they can take */
  int probability_limit; /* and the largest share */
  size_t panel_cols;     /* a tile's width, so that it reads memory as one stream */
  bool has_short_sums;   /* see STENO_CPU_RUN */

  void (*multiply_bytes) (const StenoCpuByteProduct *product);
  /* Takes one plane for panels, and no bias. The high one gives an estimate of the product, plus
   * each row's offset. The low one adds to out what the estimate lacks. */
  void (*multiply_nibbles) (const StenoCpuByteProduct *product, StenoCpuPlane plane);
  void (*multiply_floats) (const StenoCpuFloatProduct *product);
  void (*attend) (const StenoCpuAttention *attention);
  void (*finish) (const StenoCpuFinish *finish);

  /* Rotates whole blocks, or turns them back. Returns the largest magnitude. @out may be @x. */
  float (*rotate) (const float *x, size_t n, bool back, float *out);
  /* Rounds whole blocks of x times @factor, which must fit a byte. Returns their sum. */
  int32_t (*round_bytes) (const float *x, size_t n, float factor, int8_t *out);
  /* The same for one block, into byte @place of each four. */
  void (*round_into_quads) (const float *x, float factor, size_t place, int8_t *quads);
  /* The largest Euclidean norm of a half run, in whole blocks. */
  float (*measure_runs) (const float *x, size_t n);
  /* Fills run_starts for whole blocks of a row. */
  void (*start_runs) (const int8_t *row, size_t n, uint16_t *starts);
  void (*norm) (const float *x, size_t n, const float *gain, const float *bias, float *out);
  float (*peak) (const float *x, size_t n);
  /* out = x, but minus infinity where @banned is not 0. */
  void (*ban) (const float *x, const float *banned, size_t n, float *out);
  /* out = exp (x - peak), which is 0 at minus infinity. Returns the sum. @out may be @x. */
  float (*exponentiate) (const float *x, size_t n, float peak, float *out);

  void (*convolve) (const StenoCpuConvolution *convolution);
  /* out = x sigmoid (gates) */
  void (*gate) (const float *x, const float *gates, size_t n, float *out);
  /* From @gates [i | f | g | o] and @cell to [h' | c'], each @n wide. */
  void (*lstm) (const float *gates, const float *cell, size_t n, float *out);
  /* Whole blocks to IEEE half precision, and back. What is too large gives the largest value. */
  void (*to_halves) (const float *x, size_t n, uint16_t *out);
  void (*from_halves) (const uint16_t *x, size_t n, float *out);
  /* From [STENO_CPU_FLOAT_COLS][STENO_CPU_BLOCK] to its transpose. */
  void (*transpose) (const float *x, float *out, size_t out_stride);
} StenoCpuKernels;

/* As STENO_CPU_LEVEL spells it. */
const char *steno_cpu_level_get_name (StenoCpuLevel level);
bool steno_cpu_level_is_supported (StenoCpuLevel level);
/* The highest supported level that is no higher than @limit. */
StenoCpuLevel steno_cpu_level_find_best (StenoCpuLevel limit);
/* @level must be supported. */
void steno_cpu_kernels_init (StenoCpuKernels *kernels, StenoCpuLevel level);

static inline size_t
steno_cpu_whole_blocks (size_t n)
{
  return (n + STENO_CPU_BLOCK - 1) / STENO_CPU_BLOCK * STENO_CPU_BLOCK;
}

static inline size_t
steno_cpu_row_bytes (size_t depth)
{
  size_t info_bytes = sizeof (StenoCpuRowInfo) + 2 * sizeof (uint16_t) * depth / STENO_CPU_RUN;

  return depth + steno_cpu_whole_blocks (info_bytes);
}

static inline StenoCpuRowInfo *
steno_cpu_row_info (const int8_t *row, size_t depth)
{
  return (StenoCpuRowInfo *) (row + depth);
}

static inline size_t
steno_cpu_attention_get_end (const StenoCpuAttention *a, const StenoCpuKeySpan *span, size_t row)
{
  return span->end - (a->is_causal ? a->n_rows - 1 - row : 0);
}

/* Starts to bring memory into the second-level cache. */
static inline void
steno_cpu_prefetch (const void *data, size_t n_bytes)
{
  for (size_t i = 0; i < n_bytes; i += STENO_CPU_LINE_BYTES)
    __builtin_prefetch ((const char *) data + i, 0, 2);
}

/* Where element @k of column @col lies in a packed matrix. */
static inline size_t
steno_cpu_packed_index (size_t panel_cols, size_t depth, size_t col, size_t k)
{
  return (col / panel_cols * depth + k / 4 * 4) * panel_cols + col % panel_cols * 4 + k % 4;
}

/* Making operands. Each takes @n floats and uses @work, which has room for whole blocks of them and
 * may be @x. */

/* A row for multiply_bytes, standing for @x times @gain. */
void steno_cpu_quantise_row (
    const StenoCpuKernels *kernels, const float *x, size_t n, float gain, float *work, int8_t *row);
/* Column @col of a packed matrix. Returns its scale. */
float steno_cpu_pack_column (const StenoCpuKernels *kernels, const float *x, size_t n, float *work,
    uint8_t *panels, size_t col);
/* The reverse; @out has room for whole blocks. */
void steno_cpu_unpack_column (const StenoCpuKernels *kernels, const uint8_t *panels, size_t col,
    float scale, size_t n, float *out);
/* The same for a matrix in two planes. */
float steno_cpu_pack_nibbles (const StenoCpuKernels *kernels, const float *x, size_t n, float *work,
    uint8_t *const planes[2], size_t col);
void steno_cpu_unpack_nibbles (const StenoCpuKernels *kernels, uint8_t *const planes[2], size_t col,
    float scale, size_t n, float *out);
/* The one block of values that belongs to @key, for attend. Returns its scale. */
float steno_cpu_pack_value (
    const StenoCpuKernels *kernels, const float *x, int8_t *values, size_t key);
void steno_cpu_unpack_value (
    const StenoCpuKernels *kernels, const int8_t *values, size_t key, float scale, float *out);
