/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A generated checkpoint's safetensors files.
 */
#include "generator.h"
#include "support.h"

#include "base/half.h"

#include <math.h>
#include <stdio.h>

#define N_LEVELS 256
#define CHUNK_ELEMENTS 16384

typedef struct {
  gchar name[80];
  guint shape[3]; /* 0 where the rank ends */
} Tensor;

static void
add (GArray *tensors, const gchar *prefix, const gchar *name, guint a, guint b, guint c)
{
  Tensor tensor = { .shape = { a, b, c } };

  g_snprintf (tensor.name, sizeof tensor.name, "%s%s", prefix, name);
  g_array_append_val (tensors, tensor);
}

/* A weight and its bias. */
static void
add_pair (GArray *tensors, const gchar *prefix, const gchar *name, guint a, guint b, guint c)
{
  g_autofree gchar *stem = g_strconcat (prefix, name, NULL);

  add (tensors, stem, ".weight", a, b, c);
  add (tensors, stem, ".bias", a, 0, 0);
}

static void
add_attention (GArray *tensors, const gchar *layer, const gchar *kind, guint width)
{
  g_autofree gchar *prefix = g_strconcat (layer, kind, NULL);

  add_pair (tensors, prefix, "_layer_norm", width, 0, 0);
  add_pair (tensors, prefix, ".q_proj", width, width, 0);
  add (tensors, prefix, ".k_proj.weight", width, width, 0);
  add_pair (tensors, prefix, ".v_proj", width, width, 0);
  add_pair (tensors, prefix, ".out_proj", width, width, 0);
}

static void
add_stack (GArray *tensors, const gchar *prefix, guint n_layers, guint n_positions, guint width)
{
  add (tensors, prefix, "embed_positions.weight", n_positions, width, 0);
  add_pair (tensors, prefix, "layer_norm", width, 0, 0);
  for (guint i = 0; i < n_layers; i++) {
    g_autofree gchar *layer = g_strdup_printf ("%slayers.%u.", prefix, i);

    add_attention (tensors, layer, "self_attn", width);
    if (strstr (prefix, "decoder"))
      add_attention (tensors, layer, "encoder_attn", width);
    add_pair (tensors, layer, "final_layer_norm", width, 0, 0);
    add_pair (tensors, layer, "fc1", 4 * width, width, 0);
    add_pair (tensors, layer, "fc2", width, 4 * width, 0);
  }
}

static GArray *
list_tensors (const StenoTestCheckpoint *checkpoint)
{
  GArray *tensors = g_array_new (FALSE, FALSE, sizeof (Tensor));
  guint n_vocabulary = steno_test_checkpoint_get_n_vocabulary (checkpoint);
  guint width = checkpoint->width;

  add_pair (tensors, "model.encoder.", "conv1", width, checkpoint->n_mels, 3);
  add_pair (tensors, "model.encoder.", "conv2", width, width, 3);
  add_stack (tensors, "model.encoder.", checkpoint->n_encoder_layers, 1500, width);
  add (tensors, "model.decoder.", "embed_tokens.weight", n_vocabulary, width, 0);
  add_stack (
      tensors, "model.decoder.", checkpoint->n_decoder_layers, checkpoint->n_text_positions, width);
  if (checkpoint->untied)
    add (tensors, "", "proj_out.weight", n_vocabulary, width, 0);
  return tensors;
}

static gsize
count_elements (const Tensor *tensor)
{
  return (gsize) tensor->shape[0] * MAX (tensor->shape[1], 1) * MAX (tensor->shape[2], 1);
}

static gsize
element_bytes (StenoTestType type)
{
  return type == STENO_TEST_F32 ? 4 : 2;
}

/* A tensor's values have eight significant bits, as bf16 has. A matrix's are scaled to keep its
 * output about as large as its input. */
static float
get_level (const Tensor *tensor, gint level)
{
  gsize n_inputs = tensor->shape[1] ? count_elements (tensor) / tensor->shape[0] : 256;

  if (g_str_has_suffix (tensor->name, "layer_norm.weight"))
    return (float) (112 + level % 32) / 128;
  return ldexpf ((float) (2 * level - (N_LEVELS - 1)), -7 - (gint) g_bit_storage (n_inputs) / 2);
}

guint32
steno_test_encode_float (float value, StenoTestType type)
{
  guint32 bits;

  if (type == STENO_TEST_F16)
    return steno_half_from_float (value);
  memcpy (&bits, &value, sizeof bits);
  return type == STENO_TEST_BF16 ? (bits + 0x8000) >> 16 : bits;
}

static void
write_bytes (FILE *file, gconstpointer data, gsize size)
{
  g_assert_true (fwrite (data, 1, size, file) == size);
}

static void
write_values (FILE *file, const StenoTestCheckpoint *checkpoint, const Tensor *tensor)
{
  guint64 state = (guint64) checkpoint->seed << 32 | g_str_hash (tensor->name);
  gsize bytes = element_bytes (checkpoint->type);
  guint8 chunk[CHUNK_ELEMENTS * sizeof (guint32)];
  guint32 levels[N_LEVELS];

  for (gint level = 0; level < N_LEVELS; level++)
    levels[level] = steno_test_encode_float (get_level (tensor, level), checkpoint->type);
  for (gsize done = 0; done < count_elements (tensor); done += CHUNK_ELEMENTS) {
    gsize n = MIN (CHUNK_ELEMENTS, count_elements (tensor) - done);

    /* For two-byte types, each value overwrites the empty upper half of the one before. */
    for (gsize i = 0; i < n; i++) {
      state = state * 6364136223846793005u + 1442695040888963407u;
      memcpy (chunk + i * bytes, &levels[state >> 56], sizeof (guint32));
    }
    write_bytes (file, chunk, n * bytes);
  }
}

static GString *
make_header (StenoTestType type, const Tensor *tensors, guint n_tensors)
{
  static const gchar *const type_names[] = { "F32", "F16", "BF16" };
  GString *header = g_string_new ("{\"__metadata__\":{\"format\":\"pt\"}");
  gsize offset = 0;

  for (const Tensor *tensor = tensors; tensor < tensors + n_tensors; tensor++) {
    gsize end = offset + count_elements (tensor) * element_bytes (type);

    g_string_append_printf (
        header, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[", tensor->name, type_names[type]);
    for (guint i = 0; i < G_N_ELEMENTS (tensor->shape) && tensor->shape[i]; i++)
      g_string_append_printf (header, i ? ",%u" : "%u", tensor->shape[i]);
    g_string_append_printf (header, "],\"data_offsets\":[%zu,%zu]}", offset, end);
    offset = end;
  }
  g_string_append_c (header, '}');
  return g_string_append_len (header, "       ", (gssize) (-header->len % 8));
}

static void
write_shard (const StenoTestCheckpoint *checkpoint, const gchar *path, const Tensor *tensors,
    guint n_tensors)
{
  g_autoptr (GString) header = make_header (checkpoint->type, tensors, n_tensors);
  guint64 header_bytes = header->len;
  FILE *file = fopen (path, "wbe");

  if (!file)
    g_error ("Cannot write %s: %s", path, g_strerror (errno));
  write_bytes (file, &header_bytes, sizeof header_bytes);
  write_bytes (file, header->str, header->len);
  for (guint i = 0; i < n_tensors; i++)
    write_values (file, checkpoint, &tensors[i]);
  g_assert_no_errno (fclose (file));
}

void
steno_test_checkpoint_write_weights (const StenoTestCheckpoint *checkpoint, const gchar *folder)
{
  g_autoptr (GArray) list = list_tensors (checkpoint);
  g_autoptr (GString) index = g_string_new ("{\"metadata\": {}, \"weight_map\": {");
  const Tensor *tensors = (const Tensor *) list->data;
  guint n_shards = checkpoint->n_shards;

  for (guint shard = 0; shard < n_shards; shard++) {
    guint first = shard * list->len / n_shards;
    guint end = (shard + 1) * list->len / n_shards;
    g_autofree gchar *name = n_shards == 1
        ? g_strdup ("model.safetensors")
        : g_strdup_printf ("model-%05u-of-%05u.safetensors", shard + 1, n_shards);
    g_autofree gchar *path = g_build_filename (folder, name, NULL);

    write_shard (checkpoint, path, tensors + first, end - first);
    for (guint i = first; i < end; i++)
      g_string_append_printf (index, "%s\n\"%s\": \"%s\"", i ? "," : "", tensors[i].name, name);
  }
  g_string_append (index, "}}\n");
  if (n_shards > 1)
    steno_test_write_file (folder, "model.safetensors.index.json", index->str, -1);
}
