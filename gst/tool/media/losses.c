/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Warnings of damage, few enough to be read.
 */
#include "gst/tool/media/losses.h"

#define MAX_NAMED_PLACES 5
/* Faults this close together count as one place. */
#define PLACE_LENGTH GST_SECOND
/* A recording of a broadcast starts and stops within a packet, and a tag may trail an MP3. */
#define HARMLESS_FAULTS_AT_AN_EDGE 3

void
steno_losses_warn (const StenoLosses *self, const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);

  if (self->options->warn)
    self->options->warn (self->options->user_data, text);
}

void
steno_losses_add_fault (StenoLosses *self, gchar *cause, gboolean is_severe)
{
  if (self->n_faults++ == 0)
    self->cause = g_steal_pointer (&cause);
  self->is_severe |= is_severe;
  g_free (cause);
}

void
steno_losses_add_leap (StenoLosses *self, GstClockTime position, GstClockTime length)
{
  if (++self->n_leaps <= MAX_NAMED_PLACES) {
    steno_losses_warn (self,
        "The timestamps leap ahead by " STENO_TIME_FORMAT " at " STENO_TIME_FORMAT
        ". The times run on without the leap, as in ffmpeg.",
        STENO_TIME_ARGS (length), STENO_TIME_ARGS (position));
  }
}

static gboolean
is_harmless_at_an_edge (const StenoLosses *self)
{
  return !self->is_severe && self->n_faults <= HARMLESS_FAULTS_AT_AN_EDGE;
}

void
steno_losses_resume (StenoLosses *self, GstClockTime position)
{
  if (self->n_faults > 0 && (self->has_audio || !is_harmless_at_an_edge (self))) {
    gboolean is_new = self->n_places == 0 || position > self->last_place + PLACE_LENGTH;

    if (is_new && ++self->n_places <= MAX_NAMED_PLACES) {
      steno_losses_warn (self,
          "The audio is damaged before " STENO_TIME_FORMAT ", so words may be missing. (%s)",
          STENO_TIME_ARGS (position), self->cause);
    }
    self->last_place = position;
  }
  self->has_audio = TRUE;
  steno_losses_clear (self);
}

void
steno_losses_end (
    StenoLosses *self, GstClockTime position, gboolean is_cut_short, GstClockTime promised)
{
  if (self->n_places > MAX_NAMED_PLACES) {
    steno_losses_warn (self,
        "The audio is damaged in %u places in all, the last before " STENO_TIME_FORMAT ".",
        self->n_places, STENO_TIME_ARGS (self->last_place));
  }
  if (is_cut_short && promised > position) {
    steno_losses_warn (self,
        "This is cut short: the audio ends at " STENO_TIME_FORMAT " of " STENO_TIME_FORMAT ".",
        STENO_TIME_ARGS (position), STENO_TIME_ARGS (promised));
  } else if (is_cut_short) {
    steno_losses_warn (self, "This is cut short: the audio breaks off at " STENO_TIME_FORMAT ".",
        STENO_TIME_ARGS (position));
  } else if (!is_harmless_at_an_edge (self)) {
    steno_losses_warn (self,
        "This is cut short or damaged: nothing after " STENO_TIME_FORMAT " could be read. (%s)",
        STENO_TIME_ARGS (position), self->cause);
  }
}

void
steno_losses_clear (StenoLosses *self)
{
  g_clear_pointer (&self->cause, g_free);
  self->n_faults = 0;
  self->is_severe = FALSE;
}
