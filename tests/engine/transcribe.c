/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs 16 kHz mono 16-bit WAV files through libsteno alone, for profiling and for trying changes to
 * the streaming method. Prints a line a file, or with --words a line a word:
 * file, start, end, audio time of its commit, confidence, space before, text, language.
 */
#include "steno.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#define CHUNK_SAMPLES 1600

static gboolean by_word;

static void
print_result (const gchar *path, const StenoResult *result)
{
  for (guint i = 0; i < result->n_final; i++) {
    const StenoWord *word = &result->words[i];

    if (by_word)
      printf ("%s\t%.3f\t%.3f\t%.3f\t%.3f\t%d\t%s\t%s\n", path, word->start_ns / 1e9,
          word->end_ns / 1e9, result->heard_ns / 1e9, word->confidence, word->space_before,
          word->text, result->language ? result->language : "");
    else
      printf ("%s%s", word->space_before ? " " : "", word->text);
  }
}

static gboolean
drain (StenoStream *stream, const gchar *path, GError **error)
{
  const StenoResult *result;

  while (steno_stream_update (stream, &result, NULL, error)) {
    if (!result)
      return TRUE;
    print_result (path, result);
  }
  return FALSE;
}

static gboolean
transcribe (StenoStream *stream, const gchar *path, GError **error)
{
  g_autoptr (GMappedFile) file = g_mapped_file_new (path, FALSE, error);
  const gchar *data, *end;

  if (!file)
    return FALSE;
  data = g_mapped_file_get_contents (file);
  end = data + g_mapped_file_get_length (file);
  data = memmem (data, end - data, "data", 4);
  if (!data) {
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_INVALID_DATA, "%s is no WAV file", path);
    return FALSE;
  }

  steno_stream_reset (stream);
  for (data += 8; data + 2 <= end;) {
    float samples[CHUNK_SAMPLES];
    gsize n = 0;

    for (; n < CHUNK_SAMPLES && data + 2 <= end; data += 2)
      samples[n++] = (float) ((gint8) data[1] * 256 + (guint8) data[0]) / 32768;
    steno_stream_feed (stream, samples, n);
    if (!drain (stream, path, error))
      return FALSE;
  }
  steno_stream_finish (stream);
  if (!drain (stream, path, error))
    return FALSE;
  if (!by_word)
    printf ("\n");
  return TRUE;
}

static void
print_stats (StenoStream *stream, double cpu_s)
{
  StenoStats stats;
  double audio_s;

  steno_stream_get_stats (stream, &stats);
  audio_s = MAX (stats.audio_ns / 1e9, 1e-9);
  fprintf (stderr,
      "%s, %s, %.1f s of audio. A second: %.4f CPU s, %.1f encoder rows, %.2f decoder passes of "
      "%.1f rows in all, %.0f dispatches, %.0f bytes moved. %.1f s gave no text\n",
      stats.device, steno_precision_get_name (stats.precision), audio_s, cpu_s / audio_s,
      stats.encoder_rows / audio_s, stats.decoder_passes / audio_s, stats.decoder_rows / audio_s,
      stats.dispatches / audio_s, stats.bytes_moved / audio_s, stats.missed_ns / 1e9);
}

static void
print_warning (const GError *warning, gpointer user_data)
{
  fprintf (stderr, "warning: %s\n", warning->message);
}

static gboolean
run (gint argc, gchar **argv, GError **error)
{
  g_autoptr (GOptionContext) parser = g_option_context_new ("WAV...");
  g_autofree gchar *model = NULL, *language = NULL, *prompt = NULL, *backend = NULL;
  g_autoptr (StenoStream) stream = NULL;
  gboolean exact = FALSE, translate = FALSE;
  StenoStreamOptions options;
  clock_t began;
  const GOptionEntry entries[] = {
    { "model", 'm', 0, G_OPTION_ARG_STRING, &model, "The model", "base" },
    { "language", 'l', 0, G_OPTION_ARG_STRING, &language, "The language", "auto" },
    { "prompt", 0, 0, G_OPTION_ARG_STRING, &prompt, "The initial prompt", "TEXT" },
    { "translate", 0, 0, G_OPTION_ARG_NONE, &translate, "Translate into English", NULL },
    { "latency", 0, 0, G_OPTION_ARG_INT, &options.latency_ms, "The latency", "MS" },
    { "threads", 't', 0, G_OPTION_ARG_INT, &options.device.n_threads, "CPU threads", "N" },
    { "backend", 'b', 0, G_OPTION_ARG_STRING, &backend, "The back end", "cpu" },
    { "f32", 0, 0, G_OPTION_ARG_NONE, &exact, "Run at precision f32", NULL },
    { "words", 'w', 0, G_OPTION_ARG_NONE, &by_word, "Print a line a word", NULL },
    { NULL },
  };

  steno_stream_options_init (&options);
  g_option_context_add_main_entries (parser, entries, NULL);
  if (!g_option_context_parse (parser, &argc, &argv, error))
    return FALSE;
  options.model = model;
  options.language = language;
  options.initial_prompt = prompt;
  options.task = translate ? STENO_TASK_TRANSLATE : STENO_TASK_TRANSCRIBE;
  options.warning = print_warning;
  options.profile.precision = exact ? STENO_PRECISION_F32 : STENO_PRECISION_AUTO;
  options.device.backend = STENO_BACKEND_CPU;
  for (StenoBackendKind kind = STENO_BACKEND_AUTO; kind <= STENO_BACKEND_OTHER; kind++) {
    if (g_strcmp0 (backend, steno_backend_kind_get_name (kind)) == 0)
      options.device.backend = kind;
  }

  stream = steno_stream_new (NULL, &options, NULL, error);
  began = clock ();
  for (gint i = 1; stream && i < argc; i++) {
    if (!transcribe (stream, argv[i], error))
      return FALSE;
  }
  if (stream)
    print_stats (stream, (double) (clock () - began) / CLOCKS_PER_SEC);
  return stream != NULL;
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;

  if (run (argc, argv, &error))
    return 0;
  fprintf (stderr, "%s\n", error->message);
  return 1;
}
