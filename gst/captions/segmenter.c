/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Cue times are written on the video's MPEG-TS clock. X-TIMESTAMP-MAP then only states that, and
 * players that ignore it, as ffmpeg does, are in step too.
 */
#include "gst/captions/segmenter.h"

#define MPEGTS_TICKS_PER_MS 90
#define MPEGTS_WRAP (G_GUINT64_CONSTANT (1) << 33)
/* A longer cue or hole is a fault of the timestamps, and must not fill the disk with segments. */
#define LONGEST_SPAN (3600 * GST_SECOND)

typedef struct {
  gchar *text;
  GstClockTime start;
  GstClockTime end;
} Cue;

struct StenoSegmenter {
  GstClockTime segment_duration;
  guint64 mpegts_offset;
  GArray *cues;       /* those that reach into the open segment or a later one */
  GstClockTime start; /* of the open segment */
  GstClockTime position;
  gboolean finished;
};

static void
clear_cue (gpointer cue)
{
  g_free (((Cue *) cue)->text);
}

StenoSegmenter *
steno_segmenter_new (GstClockTime start, GstClockTime segment_duration, guint64 mpegts_offset)
{
  StenoSegmenter *self = g_new (StenoSegmenter, 1);

  g_assert_cmpuint (segment_duration, >, 0);
  *self = (StenoSegmenter){
    .segment_duration = segment_duration,
    .mpegts_offset = mpegts_offset,
    .cues = g_array_new (FALSE, FALSE, sizeof (Cue)),
    .start = start,
    .position = start,
  };
  g_array_set_clear_func (self->cues, clear_cue);
  return self;
}

void
steno_segmenter_free (StenoSegmenter *self)
{
  g_array_unref (self->cues);
  g_free (self);
}

/* Leaves no markup, arrow, control character or empty line. */
static gchar *
escape (const gchar *text, gsize length)
{
  g_autofree gchar *valid = g_utf8_make_valid (text, (gssize) length);
  g_auto (GStrv) lines = g_strsplit_set (valid, "\r\n", -1);
  GString *escaped = g_string_new (NULL);

  for (gchar **line = lines; *line != NULL; line++) {
    for (gchar *c = *line; *c != '\0'; c++) {
      if (g_ascii_iscntrl (*c))
        *c = ' ';
    }
    if (*g_strstrip (*line) != '\0')
      g_string_append_printf (escaped, "%s\n", *line);
  }
  /* Not g_markup_escape_text: ffmpeg and older players know no entities but these. */
  g_string_replace (escaped, "&", "&amp;", 0);
  g_string_replace (escaped, "<", "&lt;", 0);
  g_string_replace (escaped, ">", "&gt;", 0);
  return g_string_free (escaped, FALSE);
}

void
steno_segmenter_add_cue (
    StenoSegmenter *self, const gchar *text, gsize length, GstClockTime start, GstClockTime end)
{
  GstClockTime duration = CLAMP (end - start, GST_MSECOND, LONGEST_SPAN);

  g_assert_cmpuint (start, <=, end);
  if (start + duration <= self->start)
    start = self->start;

  Cue cue = { .text = escape (text, length), .start = start, .end = start + duration };

  if (*cue.text != '\0')
    g_array_append_val (self->cues, cue);
  else
    clear_cue (&cue);
}

void
steno_segmenter_advance (StenoSegmenter *self, GstClockTime position)
{
  self->position = MAX (self->position, position);
}

void
steno_segmenter_finish (StenoSegmenter *self)
{
  for (guint i = 0; i < self->cues->len; i++)
    steno_segmenter_advance (self, g_array_index (self->cues, Cue, i).end);
  self->finished = TRUE;
}

static guint64
to_mpegts_ms (const StenoSegmenter *self, GstClockTime time)
{
  return time / GST_MSECOND + self->mpegts_offset / MPEGTS_TICKS_PER_MS;
}

static void
append_time (GString *file, guint64 ms, const gchar *after)
{
  g_string_append_printf (file, "%02" G_GUINT64_FORMAT ":%02u:%02u.%03u%s", ms / 3600000,
      (guint) (ms / 60000 % 60), (guint) (ms / 1000 % 60), (guint) (ms % 1000), after);
}

/* A cue is in each segment that it touches, with its whole times, as RFC 8216 asks. */
static gchar *
write_segment (StenoSegmenter *self, GstClockTime end)
{
  GString *file = g_string_new ("WEBVTT\nX-TIMESTAMP-MAP=LOCAL:");
  guint64 start_ms = to_mpegts_ms (self, self->start);

  append_time (file, start_ms, ",MPEGTS:");
  g_string_append_printf (
      file, "%" G_GUINT64_FORMAT "\n\n", start_ms * MPEGTS_TICKS_PER_MS % MPEGTS_WRAP);
  for (guint i = 0; i < self->cues->len;) {
    const Cue *cue = &g_array_index (self->cues, Cue, i);

    if (cue->start < end) {
      append_time (file, to_mpegts_ms (self, cue->start), " --> ");
      append_time (file, to_mpegts_ms (self, cue->end), "\n");
      g_string_append_printf (file, "%s\n", cue->text);
    }
    if (cue->end <= end)
      g_array_remove_index (self->cues, i);
    else
      i++;
  }
  return g_string_free (file, FALSE);
}

static void
skip_jump (StenoSegmenter *self)
{
  GstClockTime next = self->position;

  for (guint i = 0; i < self->cues->len; i++)
    next = MIN (next, g_array_index (self->cues, Cue, i).start);
  if (next > self->start + LONGEST_SPAN)
    self->start = next - (next - self->start) % self->segment_duration;
}

gchar *
steno_segmenter_pop (StenoSegmenter *self, GstClockTime *duration)
{
  skip_jump (self);
  *duration = MIN (self->position - self->start, self->segment_duration);
  if (*duration < (self->finished ? 1 : self->segment_duration))
    return NULL;

  gchar *file = write_segment (self, self->start + *duration);

  self->start += *duration;
  return file;
}
