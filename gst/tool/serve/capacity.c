/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How many streams the server can keep up with, from what speech has cost it lately.
 */
#include "gst/tool/serve/capacity.h"

#include <gst/app/app.h>
#include <gst/audio/audio.h>
#include <math.h>
#include <steno.h>

/* The estimate forgets over about this much speech. */
#define MEMORY_S 60.0
#define CALIBRATION_S 4
/* The babble has no words to decode, so speech costs about this much more. */
#define SPEECH_TO_BABBLE_COST 1.6

void
steno_capacity_init (StenoCapacity *self, guint max_streams, guint max_load_percent)
{
  *self = (StenoCapacity){ .max_streams = max_streams,
    .max_load_percent = max_load_percent,
    .devices = g_hash_table_new (NULL, NULL) };
  g_mutex_init (&self->lock);
}

void
steno_capacity_clear (StenoCapacity *self)
{
  g_hash_table_unref (self->devices);
  g_mutex_clear (&self->lock);
}

void
steno_capacity_measure (
    StenoCapacity *self, const StenoProgress *before, const StenoProgress *after)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gdouble audio_s = (gdouble) (after->audio_ns - before->audio_ns) / GST_SECOND;
  gdouble compute_s = (gdouble) (after->compute_ns - before->compute_ns) / GST_SECOND /
      (gdouble) MAX (after->n_lanes, 1);
  gdouble kept = exp (-audio_s / MEMORY_S);

  self->audio_s = self->audio_s * kept + audio_s;
  self->compute_s = self->compute_s * kept + compute_s;
  g_hash_table_add (self->devices, (gpointer) after->device);
}

/* A buzz with a voice's pitch and four syllables a second, which the speech gate lets through. */
static GstBuffer *
make_babble (void)
{
  const gsize n_samples = CALIBRATION_S * STENO_SAMPLE_RATE;
  float *samples = g_new (float, n_samples);
  gdouble phase = 0;

  for (gsize i = 0; i < n_samples; i++) {
    gdouble time_s = (gdouble) i / STENO_SAMPLE_RATE;
    phase = fmod (phase + (130 + 30 * sin (5 * time_s)) / STENO_SAMPLE_RATE, 1);
    samples[i] = (float) (0.3 * (phase - 0.5) * pow (sin (4 * G_PI * time_s), 2));
  }
  return gst_buffer_new_wrapped (samples, n_samples * sizeof (float));
}

gboolean
steno_capacity_calibrate (StenoCapacity *self, const StenoToolSettings *settings, GError **error)
{
  GstElement *source = steno_make_element ("appsrc", error);
  if (!source)
    return FALSE;

  g_autoptr (GstCaps) caps =
      gst_caps_from_string ("audio/x-raw,layout=interleaved,channels=1,format=" GST_AUDIO_NE (
          F32) ",rate=" G_STRINGIFY (STENO_SAMPLE_RATE));
  g_object_set (source, "caps", caps, "format", GST_FORMAT_TIME, NULL);

  g_autoptr (StenoTranscription) trial = steno_transcription_new (settings, &(StenoHooks){ NULL });
  if (!steno_transcription_add_source (trial, source, NULL, error))
    return FALSE;
  steno_transcription_start (trial);
  gst_app_src_push_buffer (GST_APP_SRC (source), make_babble ());
  gst_app_src_end_of_stream (GST_APP_SRC (source));
  if (!steno_transcription_skip_to_end (trial, error))
    return FALSE;

  StenoProgress progress = steno_transcription_get_progress (trial);
  progress.compute_ns = (guint64) (progress.compute_ns * SPEECH_TO_BABBLE_COST);
  steno_capacity_measure (self, &(StenoProgress){ 0 }, &progress);
  return TRUE;
}

static guint
get_limit_locked (const StenoCapacity *self)
{
  if (self->max_load_percent == 0 || self->compute_s <= 0)
    return self->max_streams;

  gdouble budget = g_hash_table_size (self->devices) * self->max_load_percent / 100.0;
  gdouble n_streams = budget * self->audio_s / self->compute_s;
  return (guint) CLAMP (n_streams, 1, self->max_streams);
}

guint
steno_capacity_get_limit (StenoCapacity *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  return get_limit_locked (self);
}

guint
steno_capacity_get_headroom_percent (StenoCapacity *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint limit = get_limit_locked (self);

  return (limit - MIN (self->n_streams, limit)) * 100 / limit;
}

gboolean
steno_capacity_admit (StenoCapacity *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  guint limit = get_limit_locked (self);

  if (self->n_streams >= limit) {
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_BUSY,
        "The server could not keep up with another stream: it has %u, and its capacity is %u. Try "
        "again later.",
        self->n_streams, limit);
    return FALSE;
  }
  self->n_streams++;
  return TRUE;
}

void
steno_capacity_release (StenoCapacity *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  self->n_streams--;
}
