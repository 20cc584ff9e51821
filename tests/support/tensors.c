/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "tensors.h"
#include "support.h"

#include "base/half.h"

#include <math.h>
#include <stdio.h>

#define N_LEVELS 256
#define CHUNK_ELEMENTS 16384

StenoTestTensor *
steno_test_tensors_add (GArray *tensors, const gchar *prefix, const gchar *name, const guint *shape)
{
  StenoTestTensor tensor = { 0 };

  g_snprintf (tensor.name, sizeof tensor.name, "%s%s", prefix, name);
  for (guint i = 0; i < G_N_ELEMENTS (tensor.shape) && shape[i]; i++)
    tensor.shape[i] = shape[i];
  g_array_append_val (tensors, tensor);
  return &g_array_index (tensors, StenoTestTensor, tensors->len - 1);
}

static gsize
count_elements (const StenoTestTensor *tensor)
{
  gsize count = 1;

  for (guint i = 0; i < G_N_ELEMENTS (tensor->shape) && tensor->shape[i]; i++)
    count *= tensor->shape[i];
  return count;
}

static gsize
element_bytes (StenoTestType type)
{
  return type == STENO_TEST_F32 ? 4 : 2;
}

/* A tensor's values have eight significant bits, as bf16 has. A matrix's are scaled to keep its
 * output about as large as its input. */
static float
get_level (const StenoTestTensor *tensor, gint level)
{
  gsize n_inputs = tensor->shape[1] ? count_elements (tensor) / tensor->shape[0] : 256;

  if (tensor->is_gain)
    return (float) (112 + level % 32) / 128;
  return ldexpf ((float) (2 * level - (N_LEVELS - 1)),
      tensor->scale_log2 - 7 - (gint) g_bit_storage (n_inputs) / 2);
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
write_values (FILE *file, guint seed, StenoTestType type, const StenoTestTensor *tensor)
{
  guint64 state = (guint64) seed << 32 | g_str_hash (tensor->name);
  gsize bytes = element_bytes (type);
  guint8 chunk[CHUNK_ELEMENTS * sizeof (guint32)];
  guint32 levels[N_LEVELS];

  for (gint level = 0; level < N_LEVELS; level++)
    levels[level] = steno_test_encode_float (get_level (tensor, level), type);
  for (gsize done = 0; done < count_elements (tensor); done += CHUNK_ELEMENTS) {
    gsize n = MIN (CHUNK_ELEMENTS, count_elements (tensor) - done);

    /* For two-byte types, each value overwrites the empty upper half of the one before. */
    for (gsize i = 0; i < n; i++) {
      const gboolean is_mirrored = tensor->is_balanced && i % 2 == 1;

      if (!is_mirrored)
        state = state * 6364136223846793005u + 1442695040888963407u;
      memcpy (chunk + i * bytes, &levels[(is_mirrored ? ~state : state) >> 56], sizeof (guint32));
    }
    if (tensor->fixed_value != 0 && tensor->fixed_index - done < n)
      memcpy (chunk + (tensor->fixed_index - done) * bytes,
          &(guint32){ steno_test_encode_float (tensor->fixed_value, type) }, bytes);
    write_bytes (file, chunk, n * bytes);
  }
}

static GString *
make_header (StenoTestType type, const StenoTestTensor *tensors, guint n_tensors)
{
  static const gchar *const type_names[] = { "F32", "F16", "BF16" };
  GString *header = g_string_new ("{\"__metadata__\":{\"format\":\"pt\"}");
  gsize offset = 0;

  for (const StenoTestTensor *tensor = tensors; tensor < tensors + n_tensors; tensor++) {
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
write_shard (guint seed, StenoTestType type, const gchar *path, const StenoTestTensor *tensors,
    guint n_tensors)
{
  g_autoptr (GString) header = make_header (type, tensors, n_tensors);
  guint64 header_bytes = header->len;
  FILE *file = fopen (path, "wbe");

  if (!file)
    g_error ("Cannot write %s: %s", path, g_strerror (errno));
  write_bytes (file, &header_bytes, sizeof header_bytes);
  write_bytes (file, header->str, header->len);
  for (guint i = 0; i < n_tensors; i++)
    write_values (file, seed, type, &tensors[i]);
  g_assert_no_errno (fclose (file));
}

void
steno_test_tensors_write (
    const GArray *list, guint seed, StenoTestType type, guint n_shards, const gchar *folder)
{
  g_autoptr (GString) index = g_string_new ("{\"metadata\": {}, \"weight_map\": {");
  const StenoTestTensor *tensors = (const StenoTestTensor *) list->data;

  for (guint shard = 0; shard < n_shards; shard++) {
    guint first = shard * list->len / n_shards;
    guint end = (shard + 1) * list->len / n_shards;
    g_autofree gchar *name = n_shards == 1
        ? g_strdup ("model.safetensors")
        : g_strdup_printf ("model-%05u-of-%05u.safetensors", shard + 1, n_shards);
    g_autofree gchar *path = g_build_filename (folder, name, NULL);

    write_shard (seed, type, path, tensors + first, end - first);
    for (guint i = first; i < end; i++)
      g_string_append_printf (index, "%s\n\"%s\": \"%s\"", i ? "," : "", tensors[i].name, name);
  }
  g_string_append (index, "}}\n");
  if (n_shards > 1)
    steno_test_write_file (folder, "model.safetensors.index.json", index->str, -1);
}
