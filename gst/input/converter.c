/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Unpacks, mixes down and resamples, in that order: the mix also removes what would poison the
 * resampler's history.
 */
#include "gst/input/converter.h"

#include "gst/input/downmix.h"

struct StenoConverter {
  GstAudioInfo info;
  GstAudioConverter *unpacker; /* takes all channels for one, so their number does not matter */
  StenoDownmix *downmix;
  GstAudioResampler *resampler; /* NULL at the engine's rate */
  guint64 n_frames_in;
  guint64 n_samples_out;
};

static GArray *
new_floats (gsize length)
{
  return g_array_set_size (g_array_sized_new (FALSE, TRUE, sizeof (gfloat), length), length);
}

static GstAudioResampler *
new_resampler (gint rate)
{
  g_autoptr (GstStructure) options = gst_structure_new_empty ("options");

  gst_audio_resampler_options_set_quality (GST_AUDIO_RESAMPLER_METHOD_KAISER,
      GST_AUDIO_RESAMPLER_QUALITY_DEFAULT, rate, STENO_SAMPLE_RATE, options);
  return gst_audio_resampler_new (GST_AUDIO_RESAMPLER_METHOD_KAISER, GST_AUDIO_RESAMPLER_FLAG_NONE,
      GST_AUDIO_FORMAT_F32, 1, rate, STENO_SAMPLE_RATE, options);
}

static void
restart (StenoConverter *self)
{
  g_clear_pointer (&self->downmix, steno_downmix_free);
  self->downmix = steno_downmix_new (self->info.channels, self->info.rate);
  g_clear_pointer (&self->resampler, gst_audio_resampler_free);
  if (self->info.rate != STENO_SAMPLE_RATE)
    self->resampler = new_resampler (self->info.rate);
  self->n_frames_in = self->n_samples_out = 0;
}

StenoConverter *
steno_converter_new (const GstAudioInfo *info)
{
  g_autoptr (StenoConverter) self = g_new0 (StenoConverter, 1);
  GstAudioInfo packed, floats;

  gst_audio_info_set_format (&packed, GST_AUDIO_INFO_FORMAT (info), info->rate, 1, NULL);
  gst_audio_info_set_format (&floats, GST_AUDIO_FORMAT_F32, info->rate, 1, NULL);
  self->info = *info;
  self->unpacker = gst_audio_converter_new (GST_AUDIO_CONVERTER_FLAG_NONE, &packed, &floats, NULL);
  if (self->unpacker == NULL)
    return NULL;
  restart (self);
  return g_steal_pointer (&self);
}

void
steno_converter_free (StenoConverter *self)
{
  g_clear_pointer (&self->unpacker, gst_audio_converter_free);
  g_clear_pointer (&self->downmix, steno_downmix_free);
  g_clear_pointer (&self->resampler, gst_audio_resampler_free);
  g_free (self);
}

/* Takes @mono. The resampler starts with half a filter of silence, so it adds no offset. */
static GArray *
resample (StenoConverter *self, GArray *mono)
{
  if (self->resampler == NULL)
    return mono;

  GArray *samples = new_floats (gst_audio_resampler_get_out_frames (self->resampler, mono->len));
  gpointer in = mono->data;
  gpointer out = samples->data;

  gst_audio_resampler_resample (self->resampler, &in, mono->len, &out, samples->len);
  g_array_unref (mono);
  return samples;
}

/* Takes @mono. */
static GArray *
advance (StenoConverter *self, GArray *mono)
{
  self->n_frames_in += mono->len;

  GArray *samples = resample (self, mono);

  self->n_samples_out += samples->len;
  return samples;
}

GArray *
steno_converter_process (
    StenoConverter *self, const GstAudioBuffer *audio, gsize first, gsize n_frames)
{
  gsize n_channels = self->info.channels;
  gsize plane_length = n_frames * n_channels / audio->n_planes;
  g_autofree gfloat *floats = g_new (gfloat, n_frames * n_channels);
  GArray *mono = new_floats (n_frames);

  for (gint i = 0; i < audio->n_planes; i++) {
    gpointer in = (guint8 *) audio->planes[i] + first * (self->info.bpf / audio->n_planes);
    gpointer out = floats + i * plane_length;

    gst_audio_converter_samples (
        self->unpacker, GST_AUDIO_CONVERTER_FLAG_NONE, &in, plane_length, &out, plane_length);
  }
  steno_downmix_process (
      self->downmix, floats, audio->n_planes > 1, n_frames, (gfloat *) mono->data);
  return advance (self, mono);
}

GArray *
steno_converter_add_silence (StenoConverter *self, gsize n_frames)
{
  return advance (self, new_floats (n_frames));
}

GArray *
steno_converter_drain (StenoConverter *self)
{
  guint n_held = steno_converter_get_delay (self) / STENO_SAMPLE_DURATION;
  gsize n_silent = self->resampler ? 2 * gst_audio_resampler_get_max_latency (self->resampler) : 0;
  GArray *samples = resample (self, new_floats (n_silent));

  restart (self);
  return g_array_set_size (samples, n_held);
}

GstClockTime
steno_converter_get_delay (const StenoConverter *self)
{
  GstClockTime in = gst_util_uint64_scale_int (self->n_frames_in, GST_SECOND, self->info.rate);
  GstClockTime out = self->n_samples_out * STENO_SAMPLE_DURATION;

  return in > out ? in - out : 0;
}
