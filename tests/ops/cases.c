/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The graphs under test: each op alone, the fusable sequences, and layers shaped like Whisper's.
 */
#include "harness.h"

#define SPARE_STRIDE 16

enum {
  BIAS = 1 << 0,
  GELU = 1 << 1,
  POSITIONS = 1 << 2,
  RESIDUAL = 1 << 3,
  GROUPS = 1 << 4, /* g = 3 */
  PRECISE = 1 << 5,
  VOCABULARY = 1 << 6,
  PICKED = 1 << 7,
  CAUSAL = 1 << 8,
  SPARE = 1 << 9,
  STORE = 1 << 10,
  KEEP = 1 << 11, /* a value in mid-sequence is an output too, which limits fusion */
  ONE_ALLOWED = 1 << 12,
};

/* Weights and caches */

static gint
add_bans (Subject *s, guint n_tokens)
{
  gint index = add_vector (s, n_tokens, 0);
  float *banned = s->items[index].source;

  for (guint i = 0; i < n_tokens; i++)
    banned[i] = s->spec->flags & ONE_ALLOWED || g_rand_boolean (s->rand);
  banned[n_tokens - 1] = 0;
  return index;
}

static StenoKeys
make_keys (const Subject *s, guint flags)
{
  StenoKeys keys = { .causal = !!(flags & CAUSAL), .scale = flags & CAUSAL ? 0.125f : 0.15f };

  if (flags & SPARE) {
    keys.spare_row = (s->n_positions + 63) / 64 * 64;
    keys.n_spare = (s->n_positions + SPARE_STRIDE - 1) / SPARE_STRIDE;
    keys.spare_stride = SPARE_STRIDE;
  }
  return keys;
}

static gint
add_cache (Subject *s, guint width, const StenoKeys *keys)
{
  guint index = s->graph->n_caches++;

  g_assert_cmpuint (index, <, MAX_CACHES);
  s->caches[index] = (StenoCacheShape){
    .n_rows = MAX (s->n_positions, keys->spare_row + keys->n_spare),
    .n_heads = width / STENO_HEAD_SIZE,
  };
  return (gint) index;
}

/* Pieces of graphs */

static gint
positions (Subject *s, gint x)
{
  return steno_graph_positions (s->graph, x, add_table (s, s->n_positions, cols (s, x)));
}

static gint
matmul (Subject *s, gint x, guint n_out, guint flags)
{
  StenoWeightRole role = flags & PRECISE ? STENO_WEIGHT_PRECISE : STENO_WEIGHT_MATRIX;

  if (flags & VOCABULARY)
    role = STENO_WEIGHT_VOCABULARY;
  return steno_graph_matmul (
      s->graph, x, add_matrix (s, role, n_out, cols (s, x) / (flags & GROUPS ? 3 : 1)));
}

static gint
pick (Subject *s, gint logits)
{
  guint n_tokens = cols (s, logits), n_raw = MIN (n_tokens / 3, 101);

  return steno_graph_pick (
      s->graph, logits, add_bans (s, n_tokens), n_tokens - n_raw - n_raw / 2, n_raw);
}

static gint
self_attention_block (Subject *s, gint x, guint flags)
{
  guint width = cols (s, x);
  StenoKeys keys = make_keys (s, flags);
  gint cache = add_cache (s, width, &keys), qkv = linear (s, norm (s, x), 3 * width);

  steno_graph_store (s->graph, qkv, width, cache);
  return steno_graph_add (
      s->graph, linear (s, steno_graph_attention (s->graph, qkv, cache, &keys), width), x);
}

static gint
feed_forward_block (Subject *s, gint x)
{
  gint hidden = steno_graph_gelu (s->graph, linear (s, norm (s, x), 4 * cols (s, x)));

  return steno_graph_add (s->graph, x, linear (s, hidden, cols (s, x)));
}

/* @width is the number of mel bins. */
static gint
unfolded_input (Subject *s, guint width)
{
  gint frames = steno_graph_input (s->graph, STENO_ROWS_FRAMES, 0, width);

  return steno_graph_unfold (s->graph, frames, (3 * width / 32 + 1) * 32);
}

static gint
convolutions (Subject *s, guint n_mels, guint width)
{
  gint x = matmul (s, unfolded_input (s, n_mels), width, GROUPS | PRECISE);

  x = bias (s, matmul (s, steno_graph_gelu (s->graph, x), width, PRECISE));
  return positions (s, steno_graph_gelu (s->graph, x));
}

/* Builders */

/* A product if the case has n_out, then each op that its flags name. */
static void
build_sequence (Subject *s)
{
  guint flags = s->spec->flags;
  gint x = input (s, s->spec->width);

  if (flags & PICKED)
    x = steno_graph_select (s->graph, x);
  if (s->spec->n_out)
    x = matmul (s, x, s->spec->n_out, flags);
  if (flags & BIAS)
    x = bias (s, x);
  if (flags & KEEP)
    steno_graph_output (s->graph, x);
  if (flags & GELU)
    x = steno_graph_gelu (s->graph, x);
  if (flags & POSITIONS)
    x = positions (s, x);
  if (flags & RESIDUAL)
    x = steno_graph_add (s->graph, x, input (s, cols (s, x)));
  steno_graph_output (s->graph, x);
}

static void
build_embed (Subject *s)
{
  const Case *spec = s->spec;
  gint table = spec->flags & VOCABULARY
      ? add_matrix (s, STENO_WEIGHT_VOCABULARY, spec->n_out, spec->width)
      : add_table (s, spec->n_out, spec->width);
  gint x = steno_graph_embed (s->graph, steno_graph_index_input (s->graph), table);

  s->n_tokens = spec->n_out;
  steno_graph_output (s->graph, spec->flags & POSITIONS ? positions (s, x) : x);
}

static void
build_unfold (Subject *s)
{
  steno_graph_output (s->graph, unfolded_input (s, s->spec->width));
}

/* The sizes are m = n_positions, k = width and n = n_out. */
static void
build_product (Subject *s)
{
  gint x = steno_graph_input (s->graph, STENO_ROWS_FIXED, s->n_positions, s->spec->width);
  gint y = steno_graph_input (s->graph, STENO_ROWS_FIXED, s->spec->width, s->spec->n_out);

  steno_graph_output (s->graph, steno_graph_product (s->graph, x, y));
}

static void
build_norm (Subject *s)
{
  gint x = input (s, s->spec->width);

  if (s->spec->flags & RESIDUAL)
    x = steno_graph_add (s->graph, x, input (s, s->spec->width));
  if (s->spec->flags & KEEP)
    steno_graph_output (s->graph, x);
  if (s->spec->flags & PICKED)
    x = steno_graph_select (s->graph, x);
  steno_graph_output (s->graph, norm (s, x));
}

/* Two caches of different shapes, the second from an odd column, and no output. */
static void
build_store (Subject *s)
{
  guint width = s->spec->width;
  StenoKeys plain = make_keys (s, 0), spare = make_keys (s, SPARE);
  gint x = input (s, 3 * width);

  steno_graph_store (s->graph, x, 0, add_cache (s, width, &plain));
  steno_graph_store (s->graph, x, 3, add_cache (s, STENO_HEAD_SIZE, &spare));
}

static void
build_attention (Subject *s)
{
  guint width = s->spec->width, flags = s->spec->flags;
  StenoKeys keys = make_keys (s, flags);
  gint cache = add_cache (s, width, &keys), x = input (s, flags & STORE ? 3 * width : width);

  if (flags & STORE)
    steno_graph_store (s->graph, x, width, cache);
  steno_graph_output (s->graph, steno_graph_attention (s->graph, x, cache, &keys));
}

/* The last head and the first of one cache, then (RESIDUAL) a middle one of another. */
static void
build_align (Subject *s)
{
  guint width = s->spec->width, n_heads = width / STENO_HEAD_SIZE, n_cols = s->spec->n_out;
  StenoKeys keys = make_keys (s, s->spec->flags);
  gint x = input (s, width);
  gint sum = steno_graph_align (s->graph, x, STENO_NONE, add_cache (s, width, &keys), &keys,
      1 | (guint64) 1 << (n_heads - 1), 0.4f, n_cols);

  if (s->spec->flags & RESIDUAL)
    sum = steno_graph_align (s->graph, x, sum, add_cache (s, width, &keys), &keys,
        (guint64) 1 << n_heads / 2, 0.2f, n_cols);
  steno_graph_output (s->graph, sum);
}

static void
build_pick (Subject *s)
{
  gint x = input (s, s->spec->width);

  if (s->spec->flags & PICKED)
    x = steno_graph_select (s->graph, x);
  if (s->spec->n_out)
    x = matmul (s, x, s->spec->n_out, VOCABULARY);
  if (s->spec->flags & KEEP)
    steno_graph_output (s->graph, x);
  steno_graph_output (s->graph, pick (s, x));
}

static void
build_convolutions (Subject *s)
{
  steno_graph_output (s->graph, convolutions (s, s->spec->width, s->spec->n_out));
}

/* Two layers, then the keys and values for two layers of a decoder. */
static void
build_encoder (Subject *s)
{
  guint width = s->spec->n_out;
  StenoKeys keys = make_keys (s, SPARE);
  gint x = convolutions (s, s->spec->width, width);

  for (guint layer = 0; layer < 2; layer++)
    x = feed_forward_block (s, self_attention_block (s, x, SPARE));
  x = norm (s, x);
  if (s->spec->flags & KEEP)
    steno_graph_output (s->graph, x);
  x = linear (s, x, 4 * width);
  for (guint layer = 0; layer < 2; layer++)
    steno_graph_store (s->graph, x, 2 * width * layer, add_cache (s, width, &keys));
}

static void
build_decoder (Subject *s)
{
  StenoGraph *graph = s->graph;
  guint width = s->spec->width;
  StenoKeys keys = make_keys (s, SPARE);
  gint vocabulary = add_matrix (s, STENO_WEIGHT_VOCABULARY, s->spec->n_out, width);
  gint x = positions (s, steno_graph_embed (graph, steno_graph_index_input (graph), vocabulary));
  gint alignment = STENO_NONE;

  s->n_tokens = s->spec->n_out;
  for (guint layer = 0; layer < 2; layer++) {
    x = self_attention_block (s, x, CAUSAL);

    gint cache = add_cache (s, width, &keys), query = linear (s, norm (s, x), width);
    gint heard = steno_graph_attention (graph, query, cache, &keys);

    alignment =
        steno_graph_align (graph, query, alignment, cache, &keys, 3 - layer, 0.3f, s->n_positions);
    x = feed_forward_block (s, steno_graph_add (graph, x, linear (s, heard, width)));
  }
  x = steno_graph_matmul (graph, norm (s, steno_graph_select (graph, x)), vocabulary);
  steno_graph_output (graph, pick (s, x));
  steno_graph_output (graph, alignment);
}

/* clang-format off */
#define DENSE { DATA_DENSE }
#define TERNARY { DATA_TERNARY }
#define EPILOGUE (BIAS | GELU | POSITIONS | RESIDUAL)

const Case cases[] = {
  /* name, builder, loss, rows, picks, width, n_out, positions, data, flags, large */
  { "embed/table", build_embed, LOSS_STORAGE, 9, 0, 77, 13, 0, DENSE },
  { "embed/vocabulary", build_embed, LOSS_QUANTISED, 33, 0, 128, 101, 0, TERNARY, VOCABULARY },
  { "embed/positions", build_embed, LOSS_QUANTISED, 8, 0, 192, 67, 50, TERNARY, VOCABULARY | POSITIONS },
  { "positions", build_sequence, LOSS_STORAGE, 64, 0, 77, 0, 100, DENSE, POSITIONS },
  { "unfold/odd", build_unfold, LOSS_STORAGE, 70, 0, 5, 0, 0, DENSE },
  { "unfold/80", build_unfold, LOSS_STORAGE, 7, 0, 80, 0, 0, DENSE },
  { "unfold/128", build_unfold, LOSS_STORAGE, 3, 0, 128, 0, 0, DENSE },
  { "bias", build_sequence, LOSS_STORAGE, 7, 0, 333, 0, 0, DENSE, BIAS },
  { "gelu/near", build_sequence, LOSS_STORAGE, 7, 0, 333, 0, 0, { DATA_DENSE, 2 }, GELU },
  { "gelu/far", build_sequence, LOSS_STORAGE, 3, 0, 130, 0, 0, { DATA_HALF, 256 }, GELU },
  { "add", build_sequence, LOSS_STORAGE, 7, 0, 333, 0, 0, DENSE, RESIDUAL },
  { "select", build_sequence, LOSS_STORAGE, 19, 6, 77, 0, 0, DENSE, PICKED },

  { "norm/odd", build_norm, LOSS_STORAGE, 9, 0, 77, 0, 0, DENSE },
  { "norm/wide", build_norm, LOSS_STORAGE, 3, 0, 1280, 0, 0, { DATA_HALF, 128 } },
  { "norm/off-centre", build_norm, LOSS_STORAGE, 5, 0, 384, 0, 0, { DATA_HALF, 1, 8 } },
  { "norm/epsilon", build_norm, LOSS_STORAGE, 5, 0, 128, 0, 0, { DATA_HALF, 1 / 256.0f } },
  { "norm/after-add", build_norm, LOSS_STORAGE, 9, 0, 192, 0, 0, DENSE, RESIDUAL | KEEP },
  { "norm/after-select", build_norm, LOSS_STORAGE, 9, 4, 192, 0, 0, DENSE, RESIDUAL | PICKED },

  { "matmul/one-row", build_sequence, LOSS_QUANTISED, 1, 0, 384, 200, 0, TERNARY },
  { "matmul/few-rows", build_sequence, LOSS_QUANTISED, 4, 0, 1536, 72, 0, TERNARY, BIAS },
  { "matmul/eight-rows", build_sequence, LOSS_QUANTISED, 8, 0, 192, 131, 0, TERNARY, EPILOGUE },
  { "matmul/many-rows", build_sequence, LOSS_QUANTISED, 133, 0, 96, 161, 0, TERNARY },
  { "matmul/odd", build_sequence, LOSS_QUANTISED, 19, 0, 77, 51, 0, TERNARY, EPILOGUE },
  { "matmul/odd-many-rows", build_sequence, LOSS_QUANTISED, 67, 0, 77, 131, 90, TERNARY, EPILOGUE },
  { "matmul/deep", build_sequence, LOSS_QUANTISED, 17, 0, 5120, 40, 0, TERNARY },
  { "matmul/epilogue", build_sequence, LOSS_QUANTISED, 75, 0, 128, 128, 200, TERNARY, EPILOGUE },
  { "matmul/gelu", build_sequence, LOSS_QUANTISED, 24, 0, 64, 96, 0, TERNARY, BIAS | GELU },
  { "matmul/residual", build_sequence, LOSS_QUANTISED, 24, 0, 64, 96, 0, TERNARY, RESIDUAL },
  { "matmul/kept", build_sequence, LOSS_QUANTISED, 13, 0, 64, 64, 0, TERNARY, EPILOGUE | KEEP },
  { "matmul/groups", build_sequence, LOSS_QUANTISED, 23, 0, 288, 64, 0, TERNARY, GROUPS | GELU },
  { "matmul/groups-odd", build_sequence, LOSS_QUANTISED, 13, 0, 99, 35, 0, TERNARY, GROUPS | GELU },
  { "matmul/groups-bias", build_sequence, LOSS_QUANTISED, 2, 0, 96, 96, 0, TERNARY, GROUPS | BIAS },
  { "matmul/precise", build_sequence, LOSS_STORAGE, 21, 0, 160, 83, 0, TERNARY, PRECISE | EPILOGUE },
  { "matmul/picked", build_sequence, LOSS_QUANTISED, 16, 5, 128, 999, 0, TERNARY, PICKED | VOCABULARY },
  { "matmul/dense", build_sequence, LOSS_QUANTISED, 37, 0, 384, 112, 0, DENSE },
  { "matmul/dense-few", build_sequence, LOSS_QUANTISED, 3, 0, 512, 112, 0, { DATA_DENSE, 300 } },

  { "product/odd", build_product, LOSS_NONE, 0, 0, 37, 131, 19, DENSE },
  { "product/flat", build_product, LOSS_NONE, 0, 0, 32, 1024, 4, DENSE },
  { "product/one-row", build_product, LOSS_NONE, 0, 0, 1, 16, 1, DENSE },
  { "product/tall", build_product, LOSS_NONE, 0, 0, 300, 48, 70, DENSE },

  { "store", build_store, LOSS_CACHE, 21, 0, 128, 0, 70, DENSE },
  { "attention/plain", build_attention, LOSS_ATTENTION, 19, 0, 192, 0, 77, { DATA_HALF, 2 } },
  { "attention/spare", build_attention, LOSS_ATTENTION, 37, 0, 128, 0, 150, { DATA_HALF, 2 }, SPARE },
  { "attention/long", build_attention, LOSS_ATTENTION, 4, 0, 64, 0, 1500, { DATA_HALF, 2 }, SPARE },
  { "attention/one-row", build_attention, LOSS_ATTENTION, 1, 0, 384, 0, 130, { DATA_HALF, 2 }, SPARE },
  { "attention/steep", build_attention, LOSS_STEEP, 9, 0, 64, 0, 200, { DATA_TERNARY, 32 }, SPARE },
  { "attention/stored", build_attention, LOSS_ATTENTION, 70, 0, 64, 0, 100, { DATA_HALF }, SPARE | STORE },
  { "attention/causal", build_attention, LOSS_ATTENTION, 35, 0, 128, 0, 90, { DATA_HALF }, CAUSAL | STORE },
  { "attention/causal-long", build_attention, LOSS_ATTENTION, 4, 0, 64, 0, 448, { DATA_HALF, 2 }, CAUSAL },
  { "align/plain", build_align, LOSS_CACHE, 5, 5, 64, 33, 77, { DATA_HALF } },
  { "align/spare", build_align, LOSS_CACHE, 11, 4, 192, 150, 150, { DATA_HALF }, SPARE | RESIDUAL },
  { "align/long", build_align, LOSS_ATTENTION, 2, 2, 64, 1500, 1500, { DATA_HALF }, SPARE },
  { "align/all-heads", build_align, LOSS_CACHE, 1, 1, 4096, 5, 5, { DATA_HALF }, RESIDUAL },

  { "pick/short", build_pick, LOSS_STORAGE, 5, 0, 7, 0, 0, { DATA_HALF } },
  { "pick/ties", build_pick, LOSS_STORAGE, 9, 4, 5003, 0, 0, { DATA_COARSE }, PICKED },
  { "pick/steep", build_pick, LOSS_STORAGE, 3, 0, 1001, 0, 0, { DATA_HALF, 64 } },
  { "pick/negative", build_pick, LOSS_STORAGE, 3, 0, 1001, 0, 0, { DATA_COARSE, 4, -200 } },
  { "pick/one-allowed", build_pick, LOSS_STORAGE, 3, 0, 2500, 0, 0, { DATA_HALF, 4 }, ONE_ALLOWED },
  { "pick/whole-vocabulary", build_pick, LOSS_STORAGE, 2, 2, 51865, 0, 0, { DATA_HALF }, PICKED },
  { "pick/product", build_pick, LOSS_QUANTISED, 8, 5, 128, 3001, 0, { DATA_DENSE, 4 }, PICKED },
  { "pick/product-kept", build_pick, LOSS_QUANTISED, 1, 1, 64, 777, 0, { DATA_DENSE, 4 }, PICKED | KEEP },

  { "layers/convolutions", build_convolutions, LOSS_QUANTISED, 21, 0, 80, 64, 60, DENSE },
  { "layers/encoder", build_encoder, LOSS_CHAIN, 27, 0, 20, 128, 70, DENSE, KEEP },
  { "layers/encoder-silent", build_encoder, LOSS_CHAIN, 5, 0, 8, 64, 40, DENSE },
  { "layers/decoder", build_decoder, LOSS_CHAIN, 8, 6, 128, 1003, 70, DENSE },
  { "layers/decoder-one-row", build_decoder, LOSS_CHAIN, 1, 1, 128, 1003, 70, DENSE },
  { "layers/decoder-prefix", build_decoder, LOSS_CHAIN, 33, 17, 128, 203, 40, DENSE },

  { "large/matmul", build_sequence, LOSS_QUANTISED, 1500, 0, 512, 520, 0, TERNARY, EPILOGUE, TRUE },
  { "large/product", build_product, LOSS_NONE, 0, 0, 256, 16384, 65, DENSE, 0, TRUE },
  { "large/attention", build_attention, LOSS_ATTENTION, 600, 0, 128, 0, 1500, { DATA_HALF }, SPARE | STORE, TRUE },
  { "large/encoder", build_encoder, LOSS_CHAIN, 80, 0, 80, 512, 1500, DENSE, KEEP, TRUE },
  { "large/decoder", build_decoder, LOSS_CHAIN, 8, 8, 512, 51865, 448, DENSE, 0, TRUE },
  { NULL },
};
/* clang-format on */
