/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The sources block when they are full, so the transcribers set the pace of the reading.
 */
#include "gst/tool/media/pump.h"

#include <gst/app/app.h>
#include <gst/audio/audio.h>

struct StenoPump {
  StenoReader *reader;
  gboolean splits;
  void (*heard) (gpointer user_data);
  gpointer user_data;
  GPtrArray *sources;
  GThread *thread;
  guint rate; /* of the sources' caps */
  guint n_channels;

  GMutex lock;
  GstClockTime position;
  GError *error;
};

StenoPump *
steno_pump_new (StenoReader *reader, gboolean splits, void (*heard) (gpointer), gpointer user_data)
{
  StenoPump *self = g_new (StenoPump, 1);

  *self = (StenoPump){ .reader = reader,
    .splits = splits,
    .heard = heard,
    .user_data = user_data,
    .sources = g_ptr_array_new () };
  g_mutex_init (&self->lock);
  return self;
}

void
steno_pump_add_source (StenoPump *self, GstElement *appsrc)
{
  g_object_set (appsrc, "format", GST_FORMAT_TIME, "block", TRUE, NULL);
  g_ptr_array_add (self->sources, appsrc);
}

static void
set_format (StenoPump *self, guint rate, guint n_channels)
{
  if (rate == self->rate && n_channels == self->n_channels)
    return;

  g_autoptr (GstCaps) caps = gst_caps_new_simple ("audio/x-raw", "format", G_TYPE_STRING,
      GST_AUDIO_NE (F32), "layout", G_TYPE_STRING, "interleaved", "rate", G_TYPE_INT, rate,
      "channels", G_TYPE_INT, n_channels, NULL);

  for (guint i = 0; i < self->sources->len; i++)
    gst_app_src_set_caps (self->sources->pdata[i], caps);
  self->rate = rate;
  self->n_channels = n_channels;
}

/* Silence, if a broadcast has dropped the channel for a while. */
static GstBuffer *
extract_channel (const StenoAudioBlock *block, guint channel)
{
  gfloat *samples = g_new0 (gfloat, block->n_frames);

  for (gsize i = 0; i < block->n_frames && channel < block->n_channels; i++)
    samples[i] = block->samples[i * block->n_channels + channel];
  return gst_buffer_new_wrapped (samples, block->n_frames * sizeof (gfloat));
}

static gboolean
push (StenoPump *self, const StenoAudioBlock *block, GError **error)
{
  GstClockTime duration = gst_util_uint64_scale (block->n_frames, GST_SECOND, block->rate);
  gsize n_bytes = sizeof (gfloat) * block->n_frames * block->n_channels;

  if (self->splits && block->n_channels > self->sources->len) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
        "The audio grows from %u to %u channels on the way, so they cannot be split.",
        self->sources->len, block->n_channels);
    return FALSE;
  }
  g_mutex_lock (&self->lock);
  self->position = block->start + duration;
  g_mutex_unlock (&self->lock);
  if (self->heard)
    self->heard (self->user_data);

  set_format (self, block->rate, self->splits ? 1 : block->n_channels);
  for (guint i = 0; i < self->sources->len; i++) {
    GstBuffer *buffer =
        self->splits ? extract_channel (block, i) : gst_buffer_new_memdup (block->samples, n_bytes);

    GST_BUFFER_PTS (buffer) = block->start;
    GST_BUFFER_DURATION (buffer) = duration;
    if (gst_app_src_push_buffer (self->sources->pdata[i], buffer) != GST_FLOW_OK)
      return FALSE;
  }
  return TRUE;
}

static gpointer
run (gpointer user_data)
{
  StenoPump *self = user_data;
  StenoAudioBlock block;
  GError *error = NULL;

  while (steno_reader_read (self->reader, &block, &error) && block.n_frames > 0 &&
      push (self, &block, &error))
    continue;

  g_mutex_lock (&self->lock);
  self->error = error;
  g_mutex_unlock (&self->lock);
  for (guint i = 0; i < self->sources->len; i++)
    gst_app_src_end_of_stream (self->sources->pdata[i]);
  return NULL;
}

void
steno_pump_start (StenoPump *self)
{
  self->thread = g_thread_new ("steno-reader", run, self);
}

GstClockTime
steno_pump_get_position (StenoPump *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  return self->position;
}

gboolean
steno_pump_check (StenoPump *self, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->error)
    g_propagate_error (error, g_error_copy (self->error));
  return self->error == NULL;
}

void
steno_pump_free (StenoPump *self)
{
  if (self->thread)
    g_thread_join (self->thread);
  steno_reader_free (self->reader);
  g_ptr_array_unref (self->sources);
  g_clear_error (&self->error);
  g_mutex_clear (&self->lock);
  g_free (self);
}
