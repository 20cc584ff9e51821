/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * libsteno with no GStreamer: reads mono 16 kHz floats from standard input, and prints each word
 * with its start, end and confidence, and the space before it if it has one.
 *
 *   cc library.c -o library $(pkg-config --cflags --libs steno)
 *   ffmpeg -v error -i FILE -f f32le -ac 1 -ar 16000 - | ./library [MODEL]
 *   ffmpeg -v error -f pulse -i default -f f32le -ac 1 -ar 16000 - | ./library [MODEL]
 */
#include <stdio.h>
#include <steno.h>

/* Runs updates until the stream needs more audio. */
static gboolean
print_words (StenoStream *stream, GError **error)
{
  const StenoResult *result;

  while (steno_stream_update (stream, &result, NULL, error)) {
    if (!result)
      return TRUE;
    for (guint i = 0; i < result->n_final; i++) {
      const StenoWord *word = &result->words[i];
      printf ("%.2f\t%.2f\t%.2f\t%s%s\n", word->start_ns / 1e9, word->end_ns / 1e9,
          word->confidence, word->space_before ? " " : "", word->text);
    }
    fflush (stdout);
  }
  return FALSE;
}

static gboolean
transcribe (StenoStream *stream, GError **error)
{
  float samples[STENO_SAMPLE_RATE / 10];
  size_t n_samples;

  while ((n_samples = fread (samples, sizeof (float), G_N_ELEMENTS (samples), stdin)) > 0) {
    steno_stream_feed (stream, samples, n_samples);
    if (!print_words (stream, error))
      return FALSE;
  }
  steno_stream_finish (stream);
  return print_words (stream, error);
}

int
main (int argc, char **argv)
{
  g_autoptr (GError) error = NULL;
  StenoStreamOptions options;

  steno_stream_options_init (&options);
  if (argc > 1)
    options.model = argv[1];

  g_autoptr (StenoStream) stream = steno_stream_new (NULL, &options, NULL, &error);
  if (!stream || !transcribe (stream, &error)) {
    fprintf (stderr, "%s\n", error->message);
    return 1;
  }
  return 0;
}
