/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writing a transcript as text, SRT, WebVTT or JSON Lines.
 */
#include "gst/tool/transcribe/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gst/tool/transcription.h"

/* Cues are written here because srtenc and webvttenc are optional plugins, and the second neither
 * escapes its text nor gives a silent file its header. */
static const StenoFormat formats[] = {
  { "text", "txt", "text/plain", "" },
  { "srt", "srt", "text/x-raw,format=utf8", "", ',' },
  { "webvtt", "vtt", "text/x-raw,format=utf8", "WEBVTT\n\n", '.', TRUE },
  { "json", "jsonl", "application/x-json", "" },
};

struct StenoOutput {
  const StenoFormat *format;
  FILE *file;
  gchar *path;           /* NULL for standard output */
  gchar *temporary_path; /* NULL when writing in place */
  guint n_results;
  gboolean in_line;
};

const StenoFormat *
steno_format_find (const gchar *name)
{
  for (gsize i = 0; i < G_N_ELEMENTS (formats); i++) {
    if (!g_ascii_strcasecmp (name, formats[i].name) ||
        !g_ascii_strcasecmp (name, formats[i].extension))
      return &formats[i];
  }
  return NULL;
}

static gboolean
fail (const StenoOutput *self, GError **error)
{
  int code = errno;

  g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (code), "Cannot write %s: %s",
      self->path ? self->path : "to standard output", g_strerror (code));
  return FALSE;
}

/* Opens a new file beside the target, so that a rename can replace it. A link is followed, and the
 * target's permissions are kept. A device or pipe cannot be replaced, and is written in place. */
static FILE *
open_file (StenoOutput *self)
{
  GStatBuf target;
  gboolean exists = g_stat (self->path, &target) == 0;

  if (exists && !S_ISREG (target.st_mode))
    return fopen (self->path, "we");
  if (exists) {
    gchar real_path[PATH_MAX];
    if (g_access (self->path, W_OK) != 0 || !realpath (self->path, real_path))
      return NULL;
    g_free (self->path);
    self->path = g_strdup (real_path);
  } else if (errno != ENOENT) {
    return NULL;
  }

  g_autofree gchar *folder = g_path_get_dirname (self->path);
  g_autofree gchar *temporary_path = g_build_filename (folder, "steno-XXXXXX.part", NULL);
  int fd = g_mkstemp_full (temporary_path, O_WRONLY | O_CLOEXEC, 0666);
  if (fd < 0)
    return NULL;
  if (exists)
    fchmod (fd, target.st_mode & ACCESSPERMS);
  self->temporary_path = g_steal_pointer (&temporary_path);
  return fdopen (fd, "w");
}

StenoOutput *
steno_output_open (const gchar *path, const StenoFormat *format, GError **error)
{
  g_autoptr (StenoOutput) self = g_new0 (StenoOutput, 1);

  self->format = format;
  self->path = g_strdup (path);
  self->file = path ? open_file (self) : stdout;
  if (!self->file || fputs (format->header, self->file) == EOF) {
    fail (self, error);
    return NULL;
  }
  return g_steal_pointer (&self);
}

static void
write_time (StenoOutput *self, GstClockTime time_ns, const gchar *after)
{
  guint64 seconds = time_ns / GST_SECOND;

  fprintf (self->file, "%02u:%02u:%02u%c%03u%s", (guint) (seconds / 3600),
      (guint) (seconds / 60 % 60), (guint) (seconds % 60), self->format->cue_separator,
      (guint) (time_ns / GST_MSECOND % 1000), after);
}

/* Running time is what a player shows: a transport stream's timestamps do not start at zero. */
static void
write_cue (StenoOutput *self, GstSample *result, GString *text)
{
  GstBuffer *buffer = gst_sample_get_buffer (result);
  GstClockTime start_ns = gst_segment_to_running_time (
      gst_sample_get_segment (result), GST_FORMAT_TIME, GST_BUFFER_PTS (buffer));

  if (!GST_CLOCK_TIME_IS_VALID (start_ns))
    start_ns = GST_BUFFER_PTS (buffer);
  if (self->format->is_markup)
    g_string_replace (text, "&", "&amp;", 0);
  fprintf (self->file, "%u\n", self->n_results);
  write_time (self, start_ns, " --> ");
  write_time (self, start_ns + GST_BUFFER_DURATION (buffer), "\n");
  fprintf (self->file, "%s\n\n", text->str);
}

gboolean
steno_output_write (StenoOutput *self, GstSample *result, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);

  steno_append_result (text, result);
  if (text->len == 0)
    return TRUE;

  self->n_results++;
  if (self->format->cue_separator) {
    write_cue (self, result, text);
  } else {
    fputs (text->str, self->file);
    self->in_line = text->str[text->len - 1] != '\n';
  }
  return (fflush (self->file) == 0 && !ferror (self->file)) || fail (self, error);
}

gboolean
steno_output_commit (StenoOutput *self, GError **error)
{
  if (self->in_line)
    fputc ('\n', self->file);
  if (fflush (self->file) != 0)
    return fail (self, error);
  if (self->temporary_path &&
      (fsync (fileno (self->file)) != 0 || g_rename (self->temporary_path, self->path) != 0))
    return fail (self, error);
  g_clear_pointer (&self->temporary_path, g_free);
  return TRUE;
}

gchar *
steno_output_keep_partial (StenoOutput *self)
{
  return self->n_results > 0 ? g_steal_pointer (&self->temporary_path) : NULL;
}

void
steno_output_free (StenoOutput *self)
{
  if (self->file && self->file != stdout)
    fclose (self->file);
  if (self->temporary_path)
    g_unlink (self->temporary_path);
  g_free (self->temporary_path);
  g_free (self->path);
  g_free (self);
}
