/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The graphs of a conformer and a transducer: each of their ops alone, and layers shaped like
 * Parakeet's.
 */
#include "harness.h"

#include <math.h>

enum {
  SILU = 1 << 0,
  RELU = 1 << 1,
  STORE_FIRST = 1 << 2, /* a ring is written before it is read, in place of after */
  TIGHT = 1 << 3,       /* a ring has room for only three rows besides the past */
  WIDE_HEADS = 1 << 4,
  SHORT_TABLE = 1 << 5, /* a segment has at most a third of the capacity */
  ONE_CHANNEL = 1 << 6,
  KEEP = 1 << 7,
};

static StenoActivation
get_activation (const Subject *s)
{
  if (s->spec->flags & SILU)
    return STENO_ACTIVATION_SILU;
  return s->spec->flags & RELU ? STENO_ACTIVATION_RELU : STENO_ACTIVATION_NONE;
}

static gint
add_ring (Subject *s, guint n_cols, guint n_past)
{
  guint index = s->graph->n_caches++,
        n_free = s->spec->flags & TIGHT ? 3 : MIN (s->spec->n_rows, 64);

  g_assert_cmpuint (index, <, MAX_CACHES);
  s->caches[index] = (StenoCacheShape){ .n_rows = n_past + n_free, .n_cols = n_cols };
  s->has_rings = TRUE;
  return (gint) index;
}

/* Pieces of graphs */

static gint
project (Subject *s, gint x, guint n_in, guint n_out)
{
  return steno_graph_matmul (s->graph, x, add_matrix (s, STENO_WEIGHT_MATRIX, n_out, n_in));
}

static gint
conv2d (Subject *s, gint x, StenoImage image, guint n_channels, StenoActivation activation)
{
  gint weight = add_vector (s, 9 * n_channels, 0);

  return steno_graph_conv2d (
      s->graph, x, weight, add_vector (s, n_channels, 0), &image, activation);
}

static gint
depthwise (Subject *s, gint x, guint n_taps, StenoActivation activation)
{
  guint width = cols (s, x);
  gint ring = add_ring (s, width, n_taps / 2), weight = add_vector (s, n_taps * width, 0), out;

  if (s->spec->flags & STORE_FIRST)
    steno_graph_store_rows (s->graph, x, 0, ring, n_taps / 2);
  out = steno_graph_depthwise (s->graph, x, ring, weight, add_vector (s, width, 0), activation);
  if (!(s->spec->flags & STORE_FIRST))
    steno_graph_store_rows (s->graph, x, 0, ring, n_taps / 2);
  return out;
}

static gint
attention (Subject *s, gint qkv, guint n_past)
{
  const Case *spec = s->spec;
  const guint width = cols (s, qkv) / 3, head_size = spec->flags & WIDE_HEADS ? 128 : 64;
  const StenoRelative relative = {
    .head_size = head_size,
    .n_past = n_past,
    .zero_row = (spec->flags & SHORT_TABLE ? spec->n_rows / 3 : spec->n_rows) - 1,
    .scale = 1 / sqrtf ((float) head_size),
  };
  /* Some tables have rows to spare. */
  gint table = add_weight (s, STENO_WEIGHT_DISTANCES,
      2 * relative.zero_row + 1 + n_past + n_past % 3, width, (Data){ .kind = DATA_HALF });
  gint ring = add_ring (s, 2 * width, n_past), out;

  s->max_segment_rows = relative.zero_row + 1;
  if (spec->flags & STORE_FIRST)
    steno_graph_store_rows (s->graph, qkv, width, ring, n_past);
  out = steno_graph_relative_attention (
      s->graph, qkv, ring, table, add_vector (s, 2 * width, 0), &relative);
  if (!(spec->flags & STORE_FIRST))
    steno_graph_store_rows (s->graph, qkv, width, ring, n_past);
  return out;
}

static gint
feed_forward (Subject *s, gint x)
{
  guint width = cols (s, x);
  gint hidden = project (s, norm (s, x), width, 2 * width);

  hidden = steno_graph_activation (s->graph, hidden, STENO_ACTIVATION_SILU);
  return steno_graph_add (s->graph, x, project (s, hidden, 2 * width, width));
}

/* Builders */

/* After a product, if the case has n_out. */
static void
build_activation (Subject *s)
{
  gint x = input (s, s->spec->width);

  if (s->spec->n_out)
    x = linear (s, x, s->spec->n_out);
  steno_graph_output (s->graph, steno_graph_activation (s->graph, x, get_activation (s)));
}

static void
build_glu (Subject *s)
{
  gint x = input (s, s->spec->width);

  steno_graph_output (
      s->graph, steno_graph_glu (s->graph, s->spec->n_out ? linear (s, x, s->spec->n_out) : x));
}

/* Every port, each with its own width, and outputs that later ops read. */
static void
build_slices (Subject *s)
{
  gint x = STENO_NONE;

  for (guint port = 0; port < STENO_MAX_PORTS; port++) {
    guint width = s->spec->width - 7 * port;
    gint part = steno_graph_slice (s->graph, input (s, width + 5), port, width);

    x = port ? steno_graph_add (s->graph, steno_graph_slice (s->graph, x, 7, width), part) : part;
    steno_graph_output (s->graph, x);
  }
}

/* c is at column n_out. */
static void
build_lstm (Subject *s)
{
  gint gates = input (s, 4 * s->spec->width),
       state = input (s, s->spec->n_out + s->spec->width + 1);

  steno_graph_output (s->graph, steno_graph_lstm (s->graph, gates, state, s->spec->n_out));
}

/* Of n_out channels, on images of 7 lines. */
static void
build_conv2d (Subject *s)
{
  const Case *spec = s->spec;
  const StenoImage image = {
    .height = 7,
    .width = spec->width,
    .n_channels = spec->flags & ONE_CHANNEL ? 1 : spec->n_out,
    .n_padding_lines = 3,
  };
  gint x = input (s, image.height * image.width * image.n_channels);

  steno_graph_output (s->graph, conv2d (s, x, image, spec->n_out, get_activation (s)));
}

/* The first two convolutions of the subsampling. */
static gint
conv2d_pair (Subject *s)
{
  guint n_bands = s->spec->width, n_channels = s->spec->n_out;
  const StenoImage frames = {
    .height = 15, .width = n_bands, .n_channels = 1, .n_padding_lines = 7
  };
  const StenoImage halved = {
    .height = 7, .width = n_bands / 2, .n_channels = n_channels, .n_padding_lines = 3
  };
  gint x = conv2d (s, input (s, 15 * n_bands), frames, n_channels, STENO_ACTIVATION_RELU);

  if (s->spec->flags & KEEP)
    steno_graph_output (s->graph, x);
  return conv2d (s, x, halved, n_channels, STENO_ACTIVATION_NONE);
}

static void
build_conv2d_pair (Subject *s)
{
  steno_graph_output (s->graph, conv2d_pair (s));
}

static gint
pointwise (Subject *s, gint x, guint n_channels)
{
  return steno_graph_activation (
      s->graph, bias (s, project (s, x, n_channels, n_channels)), STENO_ACTIVATION_RELU);
}

/* With a ring that it never uses. */
static void
build_subsampling (Subject *s)
{
  guint n_channels = s->spec->n_out;
  const StenoImage image = {
    .height = 3, .width = s->spec->width / 4, .n_channels = n_channels, .n_padding_lines = 1
  };
  gint x = pointwise (s, conv2d_pair (s), n_channels);

  add_ring (s, 8, 1);
  x = pointwise (s, conv2d (s, x, image, n_channels, STENO_ACTIVATION_NONE), n_channels);
  steno_graph_output (s->graph, linear (s, x, 128));
}

/* Two rings with a past of n_out, the second odd and from an odd column, and no output. */
static void
build_store_rows (Subject *s)
{
  guint width = s->spec->width, n_past = s->spec->n_out;
  gint x = input (s, width);

  steno_graph_store_rows (s->graph, x, 0, add_ring (s, width, n_past), n_past);
  steno_graph_store_rows (s->graph, x, 3, add_ring (s, width - 9, n_past), n_past);
}

/* Of n_out taps. */
static void
build_depthwise (Subject *s)
{
  steno_graph_output (
      s->graph, depthwise (s, input (s, s->spec->width), s->spec->n_out, get_activation (s)));
}

/* With a past of n_out. */
static void
build_relative (Subject *s)
{
  steno_graph_output (s->graph, attention (s, input (s, 3 * s->spec->width), s->spec->n_out));
}

static void
build_conformer (Subject *s)
{
  StenoGraph *graph = s->graph;
  guint width = s->spec->width;
  gint x = feed_forward (s, input (s, width)), y;

  y = attention (s, project (s, norm (s, x), width, 3 * width), s->spec->n_out);
  x = steno_graph_add (graph, project (s, y, width, width), x);
  y = steno_graph_glu (graph, project (s, norm (s, x), width, 2 * width));
  x = steno_graph_add (
      graph, x, project (s, depthwise (s, y, 9, STENO_ACTIVATION_SILU), width, width));
  steno_graph_output (graph, norm (s, feed_forward (s, x)));
}

/* Two LSTM layers, whose states pass through ports, and the joint. */
static void
build_transducer (Subject *s)
{
  StenoGraph *graph = s->graph;
  guint size = s->spec->width;
  gint x = steno_graph_index_input (graph);

  s->n_tokens = s->spec->n_out;
  x = steno_graph_embed (graph, x, add_table (s, s->n_tokens, size));
  for (guint layer = 0; layer < 2; layer++) {
    gint state = input (s, 2 * size), gates = linear (s, x, 4 * size);

    gates = steno_graph_add (
        graph, gates, project (s, steno_graph_slice (graph, state, 0, size), size, 4 * size));
    state = steno_graph_lstm (graph, gates, state, size);
    steno_graph_output (graph, state);
    x = steno_graph_slice (graph, state, 0, size);
  }
  x = linear (s, x, size);
  x = steno_graph_activation (
      graph, steno_graph_add (graph, x, input (s, size)), STENO_ACTIVATION_RELU);
  steno_graph_output (graph, linear (s, x, s->n_tokens + 5));
}

/* clang-format off */
#define DENSE { DATA_DENSE }
#define HALF { DATA_HALF }
#define TERNARY { DATA_TERNARY }

const Case conformer_cases[] = {
  /* name, builder, loss, rows, picks, width, n_out, positions, data, flags, large */
  { "silu/near", build_activation, LOSS_STORAGE, 7, 0, 333, 0, 0, { DATA_DENSE, 3 }, SILU },
  { "silu/far", build_activation, LOSS_STORAGE, 3, 0, 130, 0, 0, { DATA_HALF, 256 }, SILU },
  { "silu/product", build_activation, LOSS_QUANTISED, 20, 0, 64, 131, 0, TERNARY, SILU },
  { "relu/alone", build_activation, LOSS_STORAGE, 7, 0, 77, 0, 0, DENSE, RELU },
  { "relu/product", build_activation, LOSS_QUANTISED, 5, 0, 64, 131, 0, TERNARY, RELU },
  { "glu/near", build_glu, LOSS_STORAGE, 7, 0, 154, 0, 0, { DATA_DENSE, 3 } },
  { "glu/far", build_glu, LOSS_STORAGE, 3, 0, 256, 0, 0, { DATA_HALF, 128 } },
  { "glu/product", build_glu, LOSS_QUANTISED, 9, 0, 64, 128, 0, TERNARY },
  { "slice", build_slices, LOSS_STORAGE, 5, 0, 77, 0, 0, DENSE },
  { "lstm/near", build_lstm, LOSS_STORAGE, 5, 0, 77, 3, 0, { DATA_DENSE, 2 } },
  { "lstm/far", build_lstm, LOSS_STORAGE, 2, 0, 640, 640, 0, { DATA_HALF, 64 } },

  { "conv2d/odd", build_conv2d, LOSS_STORAGE, 4, 0, 6, 5, 0, DENSE, SILU },
  { "conv2d/narrow", build_conv2d, LOSS_STORAGE, 3, 0, 2, 64, 0, DENSE },
  { "conv2d/channels", build_conv2d, LOSS_STORAGE, 3, 0, 12, 83, 0, DENSE },
  { "conv2d/one-channel", build_conv2d, LOSS_STORAGE, 3, 0, 14, 83, 0, DENSE, ONE_CHANNEL | RELU },
  { "conv2d/pair", build_conv2d_pair, LOSS_STORAGE, 3, 0, 24, 70, 0, DENSE },
  { "conv2d/pair-kept", build_conv2d_pair, LOSS_STORAGE, 3, 0, 8, 8, 0, DENSE, KEEP },

  { "store-rows/roomy", build_store_rows, LOSS_STORAGE, 21, 0, 128, 6, 70, DENSE },
  { "store-rows/tight", build_store_rows, LOSS_STORAGE, 21, 0, 24, 6, 70, DENSE, TIGHT },
  { "store-rows/no-past", build_store_rows, LOSS_STORAGE, 5, 0, 24, 0, 70, DENSE, TIGHT },
  { "depthwise/nine", build_depthwise, LOSS_STORAGE, 21, 0, 128, 9, 0, DENSE, SILU },
  { "depthwise/odd", build_depthwise, LOSS_STORAGE, 70, 0, 37, 5, 0, DENSE, STORE_FIRST | TIGHT },
  { "depthwise/one-row", build_depthwise, LOSS_STORAGE, 1, 0, 83, 9, 0, DENSE, STORE_FIRST | RELU },
  { "depthwise/one-tap", build_depthwise, LOSS_STORAGE, 5, 0, 64, 1, 0, DENSE },
  { "relative/live", build_relative, LOSS_RELATIVE, 20, 0, 256, 128, 200, HALF, WIDE_HEADS | STORE_FIRST },
  { "relative/narrow", build_relative, LOSS_RELATIVE, 9, 0, 192, 13, 30, DENSE, TIGHT },
  { "relative/long", build_relative, LOSS_RELATIVE, 75, 0, 64, 7, 90, HALF, STORE_FIRST },
  { "relative/batch", build_relative, LOSS_RELATIVE, 33, 0, 128, 17, 40, HALF, WIDE_HEADS | SHORT_TABLE },
  { "relative/one-row", build_relative, LOSS_RELATIVE, 1, 0, 64, 31, 50, HALF },
  { "relative/no-past", build_relative, LOSS_RELATIVE, 17, 0, 64, 0, 0, HALF },
  { "relative/steep", build_relative, LOSS_STEEP, 9, 0, 64, 20, 50, { DATA_TERNARY, 8 } },

  { "layers/subsampling", build_subsampling, LOSS_CHAIN, 4, 0, 16, 64, 0, DENSE },
  { "layers/conformer", build_conformer, LOSS_CHAIN, 20, 0, 128, 24, 60, DENSE, WIDE_HEADS | STORE_FIRST },
  { "layers/transducer", build_transducer, LOSS_CHAIN, 3, 0, 64, 129, 0, DENSE },

  { "large/subsampling", build_subsampling, LOSS_CHAIN, 24, 0, 128, 256, 0, DENSE, 0, TRUE },
  { "large/relative", build_relative, LOSS_RELATIVE, 400, 0, 256, 128, 600, HALF, WIDE_HEADS, TRUE },
  { "large/conformer", build_conformer, LOSS_CHAIN, 20, 0, 1024, 128, 300, DENSE, WIDE_HEADS, TRUE },
  { "large/transducer", build_transducer, LOSS_CHAIN, 8, 0, 640, 8193, 0, DENSE, 0, TRUE },
  { NULL },
};
/* clang-format on */
