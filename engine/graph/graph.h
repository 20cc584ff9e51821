/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One stage of a model at one size: ops over row-major matrices, and what each op means.
 *
 * A run covers the rows of one or more segments, laid end to end. A segment is one stream's share:
 * its caches, the position of its first row, and how many rows it has. Shapes are capacities; a run
 * says how much of them is valid. What lies past the valid rows is undefined, NaN included, and
 * never reaches a valid row or a cache.
 */
#pragma once

#include "steno.h"

G_BEGIN_DECLS

#define STENO_HEAD_SIZE 64
#define STENO_MAX_HEADS 64
#define STENO_MAX_SEGMENTS 64
#define STENO_MAX_PORTS 4 /* inputs a graph, and outputs */
#define STENO_NONE (-1)

/* Weights */

typedef enum {
  STENO_WEIGHT_MATRIX,     /* [n_out, n_in] for MATMUL, held at the profile's precision */
  STENO_WEIGHT_PRECISE,    /* the same, but f16 or better even at int8 */
  STENO_WEIGHT_VOCABULARY, /* a matrix that EMBED may read too, and whose product PICK may read */
  STENO_WEIGHT_TABLE,      /* rows for EMBED or POSITIONS; f16 or better */
  STENO_WEIGHT_VECTOR,     /* one row, always f32 */
  STENO_WEIGHT_DISTANCES,  /* rows for RELATIVE_ATTENTION alone; f16 or better */
} StenoWeightRole;

typedef struct StenoWeight StenoWeight;

struct StenoWeight {
  const gchar *name;
  StenoWeightRole role;
  guint n_rows;
  guint n_cols;
  /* Fills @out[n_rows, n_cols] with finite values. It reads from disk, so take a few MB at a time.
   */
  gboolean (*read) (
      const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error);
  gpointer source;
};

typedef struct {
  const gchar *fingerprint; /* changes with the contents; NULL keeps them out of the disk cache */
  const StenoWeight *items;
  guint n_items;
} StenoWeights;

/* A stream's state is a list of caches, which a stage need not use. Rows never written are
 * undefined and never count. One of n_heads and n_cols is 0.
 *
 * With n_heads, it holds keys and values [n_rows, n_heads * 64], as f16 or in another form of the
 * back end's choice.
 *
 * With n_cols, it is a ring of plain rows [n_rows, n_cols], f16 or better, and f32 at that
 * precision. Position p, which may reach 2^31, lives in row p % n_rows. A segment's past is the
 * MIN (position, n_past) positions before its first row. Ops read only that from the ring; they
 * read the segment's own rows from x, and ignore its n_keys. */
typedef struct {
  guint n_rows;
  guint n_heads;
  guint n_cols;
} StenoCacheShape;

/* The floats in a row, as read_cache and write_cache have it. */
static inline gsize
steno_cache_row_floats (const StenoCacheShape *shape)
{
  return shape->n_cols + (gsize) 2 * shape->n_heads * STENO_HEAD_SIZE;
}

/* Values */

typedef enum {
  STENO_ROWS_RUN,    /* a row for each of the run's rows */
  STENO_ROWS_PICKED, /* a row for each of the run's picks */
  STENO_ROWS_FRAMES, /* 2 n + 3 rows for a segment of n rows, end to end: see UNFOLD */
  STENO_ROWS_FIXED,  /* always all valid */
} StenoRowKind;

typedef struct {
  StenoRowKind row_kind;
  guint n_rows; /* capacity */
  guint n_cols;
  gboolean is_index; /* gint32, not float */
  gint input;        /* its index in StenoRun.inputs, or STENO_NONE */
  gint output;       /* its index in StenoRun.outputs, or STENO_NONE */
  /* Set by the compiler, for values that are neither input nor output: see StenoGraph. */
  gsize offset_bytes;
} StenoValue;

/* Ops. x and y are the values in[0] and in[1], r is a row, and pos(r) is its segment's position
 * plus r's index in the segment. */
typedef enum {
  /* out[r] = weight[x[r]]; x holds indices, all in range. */
  STENO_OP_EMBED,
  /* out[r] = x[r] + positions[pos(r)] */
  STENO_OP_POSITIONS,
  /* The input of a convolution of width 3 under one of width 3 and stride 2. x is FRAMES [., c]:
   * segment s starts at row 2 first_row + 3 s. out is [., 3 t], where t = out.n_cols / 3 > 3 c. For
   * the segment's row i, tap j in 0..2 holds its frames 2 i + j to 2 i + j + 2 (3 c floats), then a
   * 1 that carries the bias, then zeros. Tap 0 of a row at position 0 is all zeros. */
  STENO_OP_UNFOLD,
  /* out = x weight^T. x may be g times as wide as the weight's n_in: it is then read as g times as
   * many rows, and out is g n_out wide. The compiler fuses what follows, applied in this order:
   * + bias, activation, + positions[pos(r)], + y. Only the activation is fused when g > 1. */
  STENO_OP_MATMUL,
  /* out = x y, of FIXED values [m, k] and [k, n], in f32 at every precision. */
  STENO_OP_PRODUCT,
  /* out[r] = x[r] + bias */
  STENO_OP_BIAS,
  /* out = activation (x), which is not NONE */
  STENO_OP_ACTIVATION,
  /* out = x + y */
  STENO_OP_ADD,
  /* Layer norm with epsilon 1e-5, times weight, plus bias. */
  STENO_OP_NORM,
  /* No out. Row pos(r) of the cache takes its key from x[r] at column, its value right after. */
  STENO_OP_STORE,
  /* out[r] = softmax (scale q K^T) V for each head, with q at x[r]'s start. See StenoKeys. */
  STENO_OP_ATTENTION,
  /* out is PICKED [., n]: for each pick, y (if any) plus share times the sum over the chosen heads
   * of ATTENTION's probabilities for cache rows 0 to n - 1. Those from n_keys on count as zero,
   * though the spare rows take their part of the softmax. Never causal. */
  STENO_OP_ALIGN,
  /* out[p] = x[picks[p]] */
  STENO_OP_SELECT,
  /* Sums up each row of logits x as a StenoPickField row. weight is 1 where a token is banned and 0
   * where it is allowed; at least one is. */
  STENO_OP_PICK,
  /* out = x[:, :n] sigmoid (x[:, n:]), where x is 2 n wide. */
  STENO_OP_GLU,
  /* out[r] is x[r] from column on. */
  STENO_OP_SLICE,
  /* An LSTM cell of size H. x[r] is the gates [i | f | g | o], and c is y[r] from column on. out[r]
   * is [h' | c']: c' = sigmoid (f) c + sigmoid (i) tanh (g), and h' = sigmoid (o) tanh (c'). */
  STENO_OP_LSTM,
  /* A depthwise 3 x 3 convolution of stride 2 over each row of x, which is an image. weight is
   * [3][3][C] and bias [C]. out[r] is [(height - 1) / 2, width / 2, C]: its pixel (i, j) is
   * activation (bias + the sum of weight[a][b] x[2 i + a][2 j + b - 1]), with zeros left of x. */
  STENO_OP_CONV2D,
  /* No out. The ring takes x[r] from column on at pos(r), for the first MIN (n_rows, the ring's
   * n_rows - n_past) rows of each segment. So it never overwrites the past. */
  STENO_OP_STORE_ROWS,
  /* A centred depthwise convolution along the rows. weight is [2 n_past + 1][C], and bias [C].
   * out[r] = activation (bias + the sum of weight[t] times the row at pos(r) + t - n_past). The
   * ring has the past. Rows before position 0 and after the segment's last are zeros. */
  STENO_OP_DEPTHWISE,
  /* x is [q | k | v], each W wide, and the ring holds [k | v]. bias is [u | v'], and weight a table
   * [., W] whose row zero_row + i - j is P for a query at position i and a key at j. Each query
   * sees the past and all rows of its segment, a head at a time:
   * out[r] = softmax (scale ((q + u) . k + (q + v') . P)) V. */
  STENO_OP_RELATIVE_ATTENTION,
} StenoOpCode;

typedef enum {
  STENO_ACTIVATION_NONE,
  STENO_ACTIVATION_GELU, /* the exact, erf form */
  STENO_ACTIVATION_SILU, /* x sigmoid (x) */
  STENO_ACTIVATION_RELU,
} StenoActivation;

typedef enum {
  STENO_PICK_TOKEN,       /* the best allowed token, as a float; the lowest of equals */
  STENO_PICK_LOGIT,       /* its logit */
  STENO_PICK_LOG_ALLOWED, /* log of the sum of exp over allowed tokens */
  STENO_PICK_LOG_ALL,     /* the same over all tokens */
  STENO_PICK_RAW,         /* from here to the row's end: x's own logits from column on */
} StenoPickField;

/* Which cache rows a query sees. Causal: rows 0 to pos(r). Otherwise rows below the segment's
 * n_keys, and each row spare_row + j, j < n_spare, with j spare_stride >= n_keys. Such a spare row
 * stands for spare_stride positions, so ln (spare_stride) is added to its scaled score. */
typedef struct {
  gboolean causal;
  float scale;
  guint spare_row; /* a multiple of 64 */
  guint n_spare;
  guint spare_stride;
} StenoKeys;

/* A row as [height, width, n_channels]. */
typedef struct {
  guint height;          /* odd, and at least 3 */
  guint width;           /* even */
  guint n_channels;      /* C, or 1 to feed all C from one */
  guint n_padding_lines; /* so many first lines count as zeros in a row at position 0 */
} StenoImage;

/* A segment has at most zero_row + 1 rows, whatever the graph's capacity, and the table has at
 * least 2 zero_row + 1 + n_past. */
typedef struct {
  guint head_size; /* 64 or 128 */
  guint n_past;
  guint zero_row;
  float scale;
} StenoRelative;

/* Indices that an op does not use are STENO_NONE. */
typedef struct {
  StenoOpCode code;
  gint in[2]; /* values; what the second is for depends on the op */
  gint out;
  gint weight; /* weights */
  gint bias;
  gint positions;
  StenoActivation activation;
  gint cache;
  guint column;
  StenoKeys keys;
  guint64 heads; /* ALIGN: a bit a head */
  float share;
  guint n_past; /* of each op that uses a ring */
  StenoImage image;
  StenoRelative relative;
} StenoOp;

const gchar *steno_op_get_name (StenoOpCode code);
/* The value that @op adds to its result last, or STENO_NONE. */
gint steno_op_get_addend (const StenoOp *op);

/* A back end may fuse a few neighbouring ops further: a value stays intact for this many ops after
 * its last reader, and its memory is free from this many ops before its writer. */
#define STENO_FUSION_REACH 3

typedef struct {
  const StenoWeights *weights;
  const StenoCacheShape *caches;
  guint n_caches;
  guint n_rows;   /* capacity of RUN values; 0 in a graph of FIXED values */
  guint n_picks;  /* capacity of PICKED values */
  GArray *values; /* StenoValue */
  GArray *ops;    /* StenoOp, in running order */
  /* Set by the compiler. Inner values lie in this much scratch memory, 256-byte aligned, at four
   * bytes an element, with room for n_cols rounded up to a multiple of 32. A back end may use a
   * narrower type or that longer stride. */
  gsize scratch_bytes;
} StenoGraph;

static inline const StenoValue *
steno_graph_value (const StenoGraph *graph, gint index)
{
  return &g_array_index (graph->values, StenoValue, index);
}

static inline const StenoOp *
steno_graph_op (const StenoGraph *graph, guint index)
{
  return &g_array_index (graph->ops, StenoOp, index);
}

/* Building. Each op function returns its result's value index. Weights and caches are borrowed.
 * A wrong shape, role or count is a bug in the caller, and aborts: a model checks its files first.
 */

StenoGraph *steno_graph_new (const StenoWeights *weights, const StenoCacheShape *caches,
    guint n_caches, guint n_rows, guint n_picks);
void steno_graph_free (StenoGraph *graph);

/* Inputs and outputs are numbered in the order of these calls. @n_fixed_rows is for FIXED only. An
 * output is the result of an op, which later ops may read too. */
gint steno_graph_input (StenoGraph *graph, StenoRowKind kind, guint n_fixed_rows, guint n_cols);
gint steno_graph_index_input (StenoGraph *graph);
void steno_graph_output (StenoGraph *graph, gint value);

gint steno_graph_embed (StenoGraph *graph, gint indices, gint weight);
gint steno_graph_positions (StenoGraph *graph, gint x, gint positions);
gint steno_graph_unfold (StenoGraph *graph, gint frames, guint tap_cols);
gint steno_graph_matmul (StenoGraph *graph, gint x, gint weight);
gint steno_graph_product (StenoGraph *graph, gint x, gint y);
gint steno_graph_bias (StenoGraph *graph, gint x, gint bias);
/* With NONE it returns @x. */
gint steno_graph_activation (StenoGraph *graph, gint x, StenoActivation activation);
gint steno_graph_gelu (StenoGraph *graph, gint x);
gint steno_graph_add (StenoGraph *graph, gint x, gint y);
gint steno_graph_norm (StenoGraph *graph, gint x, gint weight, gint bias);
void steno_graph_store (StenoGraph *graph, gint x, guint column, gint cache);
gint steno_graph_attention (StenoGraph *graph, gint x, gint cache, const StenoKeys *keys);
gint steno_graph_align (StenoGraph *graph, gint x, gint so_far, gint cache, const StenoKeys *keys,
    guint64 heads, float share, guint n_cols);
gint steno_graph_select (StenoGraph *graph, gint x);
gint steno_graph_pick (StenoGraph *graph, gint logits, gint banned, guint column, guint n_raw);
gint steno_graph_glu (StenoGraph *graph, gint x);
gint steno_graph_slice (StenoGraph *graph, gint x, guint column, guint n_cols);
gint steno_graph_lstm (StenoGraph *graph, gint gates, gint state, guint column);
gint steno_graph_conv2d (StenoGraph *graph, gint x, gint weight, gint bias, const StenoImage *image,
    StenoActivation activation);
void steno_graph_store_rows (StenoGraph *graph, gint x, guint column, gint cache, guint n_past);
gint steno_graph_depthwise (
    StenoGraph *graph, gint x, gint cache, gint weight, gint bias, StenoActivation activation);
gint steno_graph_relative_attention (
    StenoGraph *graph, gint x, gint cache, gint table, gint biases, const StenoRelative *relative);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoGraph, steno_graph_free)

G_END_DECLS
