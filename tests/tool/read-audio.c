/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Usage: read-audio path|fd|stream TRACK START_MS DURATION_MS LOCATION...
 * Runs the command's reader alone. For each input it writes the samples to LOCATION's last part
 * with ".f32" in the current folder, and prints a line of JSON. "fd" and "stream" read as the
 * server does; a stream comes in small pieces, and cannot seek.
 */
#include "gst/tool/formats/segment.h"
#include "gst/tool/media/reader.h"

#include <stdio.h>

#define STREAM_PIECE_BYTES 1000

static gssize
read_piece (gpointer file, guint8 *bytes, gsize n_bytes, GError **error)
{
  return (gssize) fread (bytes, 1, MIN (n_bytes, STREAM_PIECE_BYTES), file);
}

static void
add_warning (gpointer warnings, const gchar *text)
{
  g_string_append_printf (warnings, "%s\n", text);
}

/* Appends where each stretch of continuous audio starts and ends. */
static void
read_all (StenoReader *reader, FILE *samples, GString *json, GError **error)
{
  GstClockTime end = GST_CLOCK_TIME_NONE;
  StenoAudioBlock block;

  while (steno_reader_read (reader, &block, error) && block.n_frames > 0) {
    if (end == GST_CLOCK_TIME_NONE)
      g_string_append_printf (json, "%.4f,", (gdouble) block.start / GST_SECOND);
    else if (ABS (GST_CLOCK_DIFF (end, block.start)) > GST_MSECOND)
      g_string_append_printf (json, "%.4f,%.4f,", end / 1e9, block.start / 1e9);
    end = block.start + gst_util_uint64_scale (block.n_frames, GST_SECOND, block.rate);
    fwrite (block.samples, sizeof (gfloat) * block.n_channels, block.n_frames, samples);
  }
  g_string_append_printf (json, "%.4f", end / 1e9);
}

static void
read_input (const gchar *mode, const gchar *location, StenoReaderOptions options)
{
  g_autoptr (GString) warnings = options.user_data = g_string_new (NULL);
  g_autoptr (GString) json = g_string_new ("{\"times\":[");
  g_autofree gchar *name = g_path_get_basename (location);
  g_autofree gchar *path = g_strconcat (name, ".f32", NULL);
  FILE *input = g_str_equal (mode, "path") ? NULL : fopen (location, "re");
  FILE *samples = fopen (path, "we");
  g_autoptr (GError) error = NULL;
  g_autoptr (StenoReader) reader = NULL;

  if (!input) {
    reader = steno_reader_open (location, &options, NULL, &error);
  } else if (g_str_equal (mode, "fd")) {
    reader = steno_reader_open_fd (fileno (input), &options, NULL, &error);
  } else {
    reader = steno_reader_open_bytes (
        &(StenoByteSource){ .read = read_piece, .user_data = input }, &options, &error);
  }

  glong n_bytes_to_open = input ? ftell (input) : 0;

  if (reader)
    read_all (reader, samples, json, &error);
  g_string_append_printf (json, "],\"bytes_to_open\":%ld,\"warnings\":", n_bytes_to_open);
  steno_json_append_string (json, warnings->str);
  g_string_append (json, ",\"error\":");
  steno_json_append_string (json, error ? error->message : "");
  printf ("%s}\n", json->str);
  fclose (samples);
  if (input)
    fclose (input);
}

int
main (int argc, char **argv)
{
  g_return_val_if_fail (argc > 5, 2);

  StenoReaderOptions options = {
    .track = g_ascii_strtoull (argv[2], NULL, 10),
    .start = g_ascii_strtoull (argv[3], NULL, 10) * GST_MSECOND,
    .duration = g_ascii_strtoull (argv[4], NULL, 10) * GST_MSECOND,
    .warn = add_warning,
  };

  for (gint i = 5; i < argc; i++)
    read_input (argv[1], argv[i], options);
  return 0;
}
