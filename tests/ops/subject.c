/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Test data, and the weights and pieces that the cases' graphs are made of.
 */
#include "harness.h"

#include <math.h>

static float
bell (guint32 bits)
{
  return (float) ((bits & 0xffff) + (bits >> 16)) / 26757.0f - 2.449f;
}

void
data_fill (GRand *rand, Data data, float *out, gsize n_rows, gsize n_cols)
{
  float gain = data.gain != 0 ? data.gain : 1;

  for (gsize r = 0; r < n_rows; r++) {
    float level = (float) g_rand_int_range (rand, 5, 15) / 8;

    for (gsize c = 0; c < n_cols; c++) {
      guint32 bits = g_rand_int (rand);
      float value = bell (bits);

      if (data.kind == DATA_HALF)
        value = (float) (gint) (value * 64) / 64;
      else if (data.kind == DATA_COARSE)
        value = (float) (gint) (value * 2) / 2;
      else if (data.kind == DATA_TERNARY)
        value = level * ((float) (bits % 3) - 1);
      *out++ = gain * value + data.offset;
    }
  }
}

static gboolean
read_weight (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  g_assert_cmpuint (first_row + n_rows, <=, weight->n_rows);
  memcpy (out, (float *) weight->source + (gsize) first_row * weight->n_cols,
      sizeof (float) * n_rows * weight->n_cols);
  return TRUE;
}

gint
add_weight (Subject *s, StenoWeightRole role, guint n_rows, guint n_cols, Data data)
{
  float *values = g_malloc_n ((gsize) n_rows * n_cols, sizeof (float));
  guint index = s->weights.n_items++;

  g_assert_cmpuint (index, <, MAX_WEIGHTS);
  data_fill (s->rand, data, values, n_rows, n_cols);
  s->items[index] = (StenoWeight){
    .name = g_strdup_printf ("weight%u", index),
    .role = role,
    .n_rows = n_rows,
    .n_cols = n_cols,
    .read = read_weight,
    .source = values,
  };
  return (gint) index;
}

gint
add_matrix (Subject *s, StenoWeightRole role, guint n_out, guint n_in)
{
  gboolean ternary = s->spec->data.kind == DATA_TERNARY && role != STENO_WEIGHT_PRECISE;

  return add_weight (s, role, n_out, n_in,
      (Data){ .kind = ternary ? DATA_TERNARY : DATA_DENSE, .gain = 1 / sqrtf (n_in) });
}

gint
add_vector (Subject *s, guint n_cols, float offset)
{
  return add_weight (s, STENO_WEIGHT_VECTOR, 1, n_cols,
      (Data){ .kind = DATA_DENSE, .gain = 0.3f, .offset = offset });
}

gint
add_table (Subject *s, guint n_rows, guint n_cols)
{
  return add_weight (s, STENO_WEIGHT_TABLE, n_rows, n_cols, (Data){ .kind = DATA_HALF });
}

guint
cols (const Subject *s, gint x)
{
  return steno_graph_value (s->graph, x)->n_cols;
}

gint
input (Subject *s, guint n_cols)
{
  return steno_graph_input (s->graph, STENO_ROWS_RUN, 0, n_cols);
}

gint
bias (Subject *s, gint x)
{
  return steno_graph_bias (s->graph, x, add_vector (s, cols (s, x), 0));
}

gint
norm (Subject *s, gint x)
{
  gint gain = add_vector (s, cols (s, x), 1);

  return steno_graph_norm (s->graph, x, gain, add_vector (s, cols (s, x), 0));
}

gint
linear (Subject *s, gint x, guint n_out)
{
  return bias (
      s, steno_graph_matmul (s->graph, x, add_matrix (s, STENO_WEIGHT_MATRIX, n_out, cols (s, x))));
}

Subject *
subject_new (const Case *spec)
{
  Subject *s = g_new0 (Subject, 1);

  s->spec = spec;
  s->rand = g_rand_new_with_seed (g_str_hash (spec->name));
  s->weights.items = s->items;
  s->n_positions = spec->n_positions ? spec->n_positions : spec->n_rows + 5;
  s->graph = steno_graph_new (&s->weights, s->caches, 0, spec->n_rows, spec->n_picks);
  spec->build (s);
  return s;
}

void
subject_free (Subject *subject)
{
  for (guint i = 0; i < subject->weights.n_items; i++) {
    g_free ((gchar *) subject->items[i].name);
    g_free (subject->items[i].source);
  }
  steno_graph_free (subject->graph);
  g_rand_free (subject->rand);
  g_free (subject);
}
