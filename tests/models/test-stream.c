/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Every shape of checkpoint, and the cache files, through the public interface.
 */
#include "common.h"

#include "files/json.h"
#include "kernels/cpu/kernels.h"

#include <glib/gstdio.h>
#include <math.h>

static StenoStream *
open_stream (const gchar *folder, const gchar *language, GError **error)
{
  StenoStreamOptions options;

  steno_stream_options_init (&options);
  options.model = folder;
  options.language = language;
  options.device.mask = STENO_BACKEND_MASK_CPU;
  options.device.n_threads = 1;
  return steno_stream_new (NULL, &options, NULL, error);
}

/* Returns the final words. Random weights give none, as they are never sure of one. */
static gchar *
transcribe (const gchar *folder, const gchar *language)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoStream) stream = open_stream (folder, language, &error);
  GString *text = g_string_new (NULL);
  const StenoResult *result;
  StenoStats stats;

  g_assert_no_error (error);
  steno_stream_feed (stream, speech->samples, speech->n_samples);
  steno_stream_finish (stream);
  while (steno_stream_update (stream, &result, NULL, &error) && result) {
    for (guint i = 0; i < result->n_final; i++)
      g_string_append_printf (text, " %s", result->words[i].text);
  }
  g_assert_no_error (error);
  steno_stream_get_stats (stream, &stats);
  g_assert_cmpuint (stats.decoder_passes, >, 0);
  return g_string_free (text, FALSE);
}

static void
test_shapes (void)
{
  StenoTestCheckpoint shapes[7];

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++)
    shapes[i] = mini_shape ();
  shapes[0].n_mels = 128;
  shapes[0].n_languages = 100;
  shapes[0].n_decoder_layers = 1;
  shapes[1].english_only = TRUE;
  shapes[2].untied = shapes[2].no_alignment_heads = TRUE;
  shapes[3].no_tokenizer_json = shapes[3].no_generation_config = TRUE;
  shapes[4].width = 24;
  shapes[4].n_heads = 2;
  shapes[5].width = 128;
  shapes[5].n_heads = 2;
  shapes[5].n_text_positions = 32;
  shapes[6].width = 16;
  shapes[6].n_text_tokens = 0;
  shapes[6].english_only = shapes[6].no_generation_config = shapes[6].no_tokenizer_json = TRUE;

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++) {
    g_autoptr (StenoTestFolder) folder = write_checkpoint (&shapes[i]);

    g_free (transcribe (folder, "auto"));
    g_free (transcribe (folder, shapes[i].n_languages == 100 ? "yue" : "en"));
  }
}

static void
count_warning (const GError *warning, gpointer count)
{
  g_assert_error (warning, STENO_ERROR, STENO_ERROR_BAD_MODEL);
  g_assert_nonnull (strstr (warning->message, "tokens added"));
  ++*(guint *) count;
}

static void
test_added_tokens_give_a_warning (void)
{
  StenoTestCheckpoint shape = mini_shape ();

  for (shape.n_added_tokens = 0; shape.n_added_tokens <= 1; shape.n_added_tokens++) {
    g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
    g_autoptr (StenoStream) stream = NULL;
    StenoStreamOptions options;
    guint n_warnings = 0;

    steno_stream_options_init (&options);
    options.model = folder;
    options.device.mask = STENO_BACKEND_MASK_CPU;
    options.warning = count_warning;
    options.user_data = &n_warnings;
    stream = steno_stream_new (NULL, &options, NULL, NULL);
    g_assert_nonnull (stream);
    g_assert_cmpuint (n_warnings, ==, shape.n_added_tokens);
  }
}

static void
open_and_close (const gchar *folder)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoStream) stream = open_stream (folder, "en", &error);

  g_assert_no_error (error);
  g_assert_nonnull (stream);
}

static GStrv
find_entries (const gchar *pattern)
{
  g_autofree gchar *folder = g_build_filename (g_getenv ("XDG_CACHE_HOME"), "steno", NULL);

  return find_files (folder, pattern);
}

static void
empty_cache (void)
{
  g_auto (GStrv) entries = find_entries ("*");

  for (gchar **path = entries; *path; path++)
    remove_file (*path, NULL);
}

/* The start of the padding entry, which is the work of the encoder. */
static GString *
compute_padding (const StenoTestCheckpoint *shape)
{
  g_autoptr (StenoTestFolder) folder = write_checkpoint (shape);
  g_auto (GStrv) entries = NULL;

  empty_cache ();
  open_and_close (folder);
  entries = find_entries ("*padding-*");
  g_assert_cmpuint (g_strv_length (entries), ==, 1);
  return read_file (entries[0], NULL);
}

static void
test_types_compute_alike (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (GString) expected = compute_padding (&shape);
  g_autoptr (GString) reseeded = NULL;
  gsize size = expected->len - 1000; /* the key and the footer differ */

  for (shape.type = STENO_TEST_F16; shape.type <= STENO_TEST_BF16; shape.type++) {
    g_autoptr (GString) actual = NULL;

    shape.n_shards += 2;
    actual = compute_padding (&shape);
    g_assert_cmpmem (actual->str, size, expected->str, size);
  }
  shape.type = STENO_TEST_F32;
  shape.seed++;
  reseeded = compute_padding (&shape);
  g_assert_true (memcmp (reseeded->str, expected->str, size) != 0);
}

/* The levels' int8 arithmetic differs, so none may use what another has computed. */
static void
test_padding_is_kept_by_device (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
  g_auto (GStrv) entries = NULL;

  if (steno_cpu_level_find_best (STENO_CPU_N_LEVELS - 1) == STENO_CPU_LEVEL_C ||
      g_getenv ("STENO_CPU_LEVEL")) {
    g_test_skip ("this CPU runs one level of kernels");
    return;
  }
  empty_cache ();
  open_and_close (folder);
  g_setenv ("STENO_CPU_LEVEL", "c", TRUE);
  open_and_close (folder);
  g_unsetenv ("STENO_CPU_LEVEL");
  entries = find_entries ("*padding-*");
  g_assert_cmpuint (g_strv_length (entries), ==, 2);
}

static guint64
get_inode (const gchar *path)
{
  GStatBuf status;

  g_assert_no_errno (g_stat (path, &status));
  return status.st_ino;
}

static void
test_cache_files (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
  g_auto (GStrv) entries = NULL;

  empty_cache ();
  disk_room_bytes = 0;
  g_free (transcribe (folder, "en"));
  disk_room_bytes = -1;
  g_assert_cmpuint (count_files (g_getenv ("XDG_CACHE_HOME"), "steno/*"), ==, 0);

  open_and_close (folder);
  entries = find_entries ("*");
  g_assert_cmpuint (g_strv_length (entries), >=, 3); /* tokenizer, weights and padding */
  for (gchar **path = entries; *path; path++) {
    g_autoptr (GString) sound = read_file (*path, NULL);
    g_autoptr (GString) rebuilt = NULL;
    guint64 inode = get_inode (*path);

    open_and_close (folder);
    g_assert_cmpuint (get_inode (*path), ==, inode);
    sound->str[sound->len / 2] ^= 1;
    steno_test_write_file (*path, NULL, sound->str, (gssize) sound->len);
    sound->str[sound->len / 2] ^= 1;
    open_and_close (folder);
    rebuilt = read_file (*path, NULL);
    g_assert_true (g_string_equal (sound, rebuilt));
  }
}

static void
test_bad_weights (void)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autoptr (StenoTestFolder) folder = write_checkpoint (&shape);
  g_autoptr (GString) file = read_file (folder, "model.safetensors");
  g_autoptr (GError) error = NULL;

  empty_cache ();
  memcpy (file->str + file->len - sizeof (float), &(float){ INFINITY }, sizeof (float));
  steno_test_write_file (folder, "model.safetensors", file->str, (gssize) file->len);
  g_assert_null (open_stream (folder, "en", &error));
  expect_error (&error, STENO_ERROR_BAD_MODEL, "*/model.safetensors: *not finite*");
  g_assert_cmpuint (count_files (g_getenv ("XDG_CACHE_HOME"), "steno/*weights*"), ==, 0);
}

/* Halves an f32 file in place: its values, and the offsets in its header. */
static void
narrow_weights (GString *file, StenoTestType type)
{
  gsize header_bytes = *(guint64 *) file->str;
  gchar *data = file->str + sizeof (guint64) + header_bytes;
  gsize n_values = (file->str + file->len - data) / sizeof (float);
  g_autofree gchar *header = g_strndup (file->str + sizeof (guint64), header_bytes);
  g_autoptr (JsonNode) root = steno_json_parse (header, "tiny", NULL);
  g_autoptr (GList) tensors = json_object_get_values (json_node_get_object (root));
  g_autofree gchar *narrowed = NULL;

  for (GList *item = tensors; item; item = item->next) {
    JsonNode *offsets = steno_json_get_member (item->data, "data_offsets");

    if (offsets)
      json_object_set_string_member (
          json_node_get_object (item->data), "dtype", type == STENO_TEST_F16 ? "F16" : "BF16");
    for (guint i = 0; i < steno_json_get_length (offsets); i++) {
      JsonNode *offset = steno_json_get_element (offsets, i);

      json_node_set_int (offset, json_node_get_int (offset) / 2);
    }
  }
  for (gsize i = 0; i < n_values; i++) {
    float value;

    memcpy (&value, data + 4 * i, 4);
    memcpy (data + 2 * i, &(guint16){ steno_test_encode_float (value, type) }, 2);
  }
  narrowed = json_to_string (root, FALSE);
  g_string_truncate (file, file->len - 2 * n_values);
  g_string_erase (file, sizeof (guint64), (gssize) header_bytes);
  g_string_insert (file, sizeof (guint64), narrowed);
  *(guint64 *) file->str = strlen (narrowed);
}

/* Real weights in a narrow type, with no generation_config.json and so no alignment heads. */
static void
test_narrow_tiny (gconstpointer type)
{
  static const gchar *const files[] = { "config.json", "tokenizer.json", "model.safetensors" };
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (1);
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *text = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (files); i++) {
    g_autoptr (GString) file = read_file (steno_test_get_tiny_model (), files[i]);

    if (g_str_has_suffix (files[i], ".safetensors"))
      narrow_weights (file, GPOINTER_TO_INT (type));
    steno_test_write_file (folder, files[i], file->str, (gssize) file->len);
  }
  text = transcribe (folder, "en");
  g_test_message ("%s", text);
  g_assert_cmpuint (steno_test_count_word_errors (speech->text, text), <=, 3);
}

void
add_stream_tests (void)
{
  g_test_add_func ("/stream/shapes", test_shapes);
  g_test_add_func ("/stream/added-tokens-give-a-warning", test_added_tokens_give_a_warning);
  g_test_add_func ("/stream/types-compute-alike", test_types_compute_alike);
  g_test_add_func ("/stream/padding-is-kept-by-device", test_padding_is_kept_by_device);
  g_test_add_func ("/stream/cache-files", test_cache_files);
  g_test_add_func ("/stream/bad-weights", test_bad_weights);
  g_test_add_data_func ("/narrow-tiny/f16", GINT_TO_POINTER (STENO_TEST_F16), test_narrow_tiny);
  g_test_add_data_func ("/narrow-tiny/bf16", GINT_TO_POINTER (STENO_TEST_BF16), test_narrow_tiny);
}
