/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The graph compiler: what it removes and fuses, and that its layouts are safe.
 */
#include "graph/compiler.h"

#define WIDTH 168

enum {
  MATRIX,
  VECTOR,
  TABLE
};

static const StenoWeight items[] = {
  [MATRIX] = { .name = "matrix", .role = STENO_WEIGHT_MATRIX, .n_rows = WIDTH, .n_cols = WIDTH },
  [VECTOR] = { .name = "vector", .role = STENO_WEIGHT_VECTOR, .n_rows = 1, .n_cols = WIDTH },
  [TABLE] = { .name = "table", .role = STENO_WEIGHT_TABLE, .n_rows = 100, .n_cols = WIDTH },
};
static const StenoWeights weights = {
  .items = items,
  .n_items = G_N_ELEMENTS (items),
};
static const StenoCacheShape cache = { .n_rows = 7, .n_heads = 1 };

/* A letter an op, on a stack that starts with the input: Matmul, Bias, Gelu, Positions, Add, Norm,
 * Store, Output; x pushes the input, d doubles the top, and - drops it. */
static StenoGraph *
build (const gchar *program, guint n_cols)
{
  StenoGraph *g = steno_graph_new (&weights, &cache, 1, 7, 0);
  gint stack[64] = { steno_graph_input (g, STENO_ROWS_RUN, 0, n_cols) }, *top = stack;

  for (const gchar *c = program; *c; c++) {
    gint x = *top;

    if (*c == 'x' || *c == 'd')
      *++top = *c == 'x' ? 0 : x;
    top -= *c == 'A' || *c == '-';
    switch (*c) {
      case 'M':
        *top = steno_graph_matmul (g, x, MATRIX);
        break;
      case 'B':
        *top = steno_graph_bias (g, x, VECTOR);
        break;
      case 'G':
        *top = steno_graph_gelu (g, x);
        break;
      case 'P':
        *top = steno_graph_positions (g, x, TABLE);
        break;
      case 'A':
        *top = steno_graph_add (g, *top, x);
        break;
      case 'N':
        *top = steno_graph_norm (g, x, VECTOR, VECTOR);
        break;
      case 'S':
        steno_graph_store (g, x, 0, 0);
        break;
      case 'O':
        steno_graph_output (g, x);
        break;
      default:
        break;
    }
  }
  return g;
}

/* The same letters, with what is fused in lower case. */
static gchar *
spell (const StenoGraph *graph)
{
  static const gchar letters[] = { [STENO_OP_MATMUL] = 'M',
    [STENO_OP_BIAS] = 'B',
    [STENO_OP_ACTIVATION] = 'G',
    [STENO_OP_POSITIONS] = 'P',
    [STENO_OP_ADD] = 'A',
    [STENO_OP_NORM] = 'N',
    [STENO_OP_STORE] = 'S' };
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < graph->ops->len; i++) {
    const StenoOp *op = steno_graph_op (graph, i);

    g_string_append_c (text, letters[op->code]);
    if (op->code == STENO_OP_MATMUL)
      g_string_append_printf (text, "%s%s%s%s", op->bias != STENO_NONE ? "b" : "",
          op->activation ? "g" : "", op->positions != STENO_NONE ? "p" : "",
          op->in[1] != STENO_NONE ? "a" : "");
  }
  return g_string_free (text, FALSE);
}

static void
assert_compiles_to (const gchar *program, guint n_cols, gboolean fusion, const gchar *expected)
{
  g_autoptr (StenoGraph) graph = build (program, n_cols);
  g_autofree gchar *got = NULL;

  steno_graph_optimize (graph, fusion);
  got = spell (graph);
  g_assert_cmpstr (got, ==, expected);
}

static void
test_fusion (void)
{
  static const gchar *const cases[][2] = {
    { "MBGPxAO", "Mbgpa" },
    { "xMBAO", "Mba" }, /* the product is the second operand */
    { "MxNAO", "NMa" }, /* the other operand comes later */
    { "MxMAO", "MMa" },
    { "MGBO", "MgB" }, /* against the epilogue's order */
    { "MBBO", "MbB" },
    { "MxAGO", "MaG" },
    { "MxAxAO", "MaA" },
    { "MOGO", "MG" },  /* an output */
    { "MSGO", "MSG" }, /* a second reader */
    { "MdAO", "MA" },
    { "MdN-GO", "Mg" }, /* a dead second reader */
    { "dMN-NS", "NS" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_compiles_to (cases[i][0], WIDTH, TRUE, cases[i][1]);
  assert_compiles_to ("MGxAO", 3 * WIDTH, TRUE, "MgA");
  assert_compiles_to ("dN-MBGO", WIDTH, FALSE, "MBG");
}

static gsize
size_bytes (const StenoValue *value)
{
  return (gsize) value->n_rows * ((value->n_cols + 31) / 32 * 32) * 4;
}

static gboolean
is_inner (const StenoValue *value)
{
  return value->input == STENO_NONE && value->output == STENO_NONE;
}

/* No op from the writer's reach before to the reader's reach after may write over an operand. */
static void
assert_intact (const StenoGraph *graph, gint operand, guint reader)
{
  const StenoValue *value = steno_graph_value (graph, operand);
  gboolean written = FALSE;

  if (!is_inner (value))
    return;
  g_assert_cmpuint (value->offset_bytes % 256, ==, 0);
  g_assert_cmpuint (value->offset_bytes + size_bytes (value), <=, graph->scratch_bytes);
  for (guint i = 0; i < MIN (reader + STENO_FUSION_REACH + 1, graph->ops->len); i++) {
    gint out = steno_graph_op (graph, i)->out;
    const StenoValue *other = out == STENO_NONE ? NULL : steno_graph_value (graph, out);

    if (written && other && is_inner (other))
      g_assert_true (other->offset_bytes >= value->offset_bytes + size_bytes (value) ||
          value->offset_bytes >= other->offset_bytes + size_bytes (other));
    written |= out == operand && i < reader;
  }
  g_assert_true (written);
}

static gboolean
have_same_shape (const StenoGraph *graph, gint x, gint y)
{
  const StenoValue *a = steno_graph_value (graph, x), *b = steno_graph_value (graph, y);

  return a->row_kind == b->row_kind && a->n_cols == b->n_cols;
}

static StenoGraph *
build_at_random (GRand *rand)
{
  StenoGraph *g = steno_graph_new (&weights, &cache, 1, 7, 3);
  gint last = steno_graph_input (g, STENO_ROWS_RUN, 0, WIDTH);
  gint frames = steno_graph_input (g, STENO_ROWS_FRAMES, 0, 1);

  for (guint i = 0; i < 60; i++) {
    gint any = g_rand_int_range (rand, 0, last + 1);

    switch (g_rand_int_range (rand, 0, 5)) {
      case 0:
        last = steno_graph_matmul (g, last, MATRIX);
        break;
      case 1:
        if (have_same_shape (g, last, any))
          last = steno_graph_add (g, last, any);
        break;
      case 2:
        last = steno_graph_gelu (g, last);
        break;
      case 3:
        last = steno_graph_unfold (g, frames, WIDTH * g_rand_int_range (rand, 1, 3));
        break;
      default:
        steno_graph_store (g, last, 0, 0);
    }
  }
  steno_graph_output (g, last);
  return g;
}

static void
test_layout_is_safe (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);

  for (guint round = 0; round < 300; round++) {
    g_autoptr (StenoGraph) graph = build_at_random (rand);

    steno_graph_optimize (graph, round % 2 == 0);
    for (guint i = 0; i < graph->ops->len; i++)
      for (guint k = 0; k < 2; k++)
        if (steno_graph_op (graph, i)->in[k] != STENO_NONE)
          assert_intact (graph, steno_graph_op (graph, i)->in[k], i);
  }
}

static void
test_layout_reuses_memory (void)
{
  g_autoptr (StenoGraph) graph = build ("NNNNNNNNNNNNNNNNNNNNNNNNNNNNNNO", WIDTH);

  steno_graph_optimize (graph, TRUE);
  g_assert_cmpuint (graph->scratch_bytes, ==,
      (STENO_FUSION_REACH + 2) * size_bytes (steno_graph_value (graph, 1)));
  steno_graph_lay_out (graph, 0);
  g_assert_cmpuint (graph->scratch_bytes, ==, 2 * size_bytes (steno_graph_value (graph, 1)));
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/compiler/fusion", test_fusion);
  g_test_add_func ("/compiler/layout-is-safe", test_layout_is_safe);
  g_test_add_func ("/compiler/layout-reuses-memory", test_layout_reuses_memory);
  return g_test_run ();
}
