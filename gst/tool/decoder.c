/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A decodebin that decodes only sound, and for strangers only with plugins that open nothing.
 */
#include "gst/tool/decoder.h"

#include <gst/audio/audio.h>
#include <gst/base/base.h>

#include "gst/tool/settings.h"

#define DATA_KEY "steno-decoder"
/* Each track takes a thread, and a pad for the demuxer, its parser and its decoder. */
#define MAX_UNTRUSTED_PADS 128

/* decodebin's GstAutoplugSelectResult, which no header declares. */
enum {
  AUTOPLUG_TRY,
  AUTOPLUG_EXPOSE,
  AUTOPLUG_SKIP,
};

typedef struct {
  StenoMediaTrust trust;
  StenoTrackFunc on_track;
  gpointer user_data;
  gint n_new_pads;      /* atomic: since the last complete set of tracks */
  gint has_track;       /* atomic */
  const gchar *refusal; /* atomic: the text of our own error */
  gchar *lost_codec;    /* atomic, set once: an audio format that nothing decodes */
} Decoder;

/* Playlist, HLS, DASH and SDP demuxers open whatever their input names, and more may be installed
 * at any time. So the harmless ones are listed, not the harmful. */
static const gchar *const closed_demuxers[] = { "aiffparse", "apedemux", "auparse", "avidemux",
  "flvdemux", "id3demux", "matroskademux", "mpegpsdemux", "oggdemux", "qtdemux", "tsdemux",
  "wavparse", NULL };

static gboolean
has_class (GstElementFactory *factory, const gchar *word)
{
  return strstr (gst_element_factory_get_metadata (factory, GST_ELEMENT_METADATA_KLASS), word) !=
      NULL;
}

/* The base classes rule out bins, and synthesizers that load instruments. */
static gboolean
is_plain_codec (GstElementFactory *factory)
{
  g_autoptr (GstPluginFeature) loaded = gst_plugin_feature_load (GST_PLUGIN_FEATURE (factory));
  GType type = loaded ? gst_element_factory_get_element_type (GST_ELEMENT_FACTORY (loaded)) : 0;

  return g_type_is_a (type, GST_TYPE_AUDIO_DECODER) || g_type_is_a (type, GST_TYPE_BASE_PARSE);
}

static gboolean
may_use (const Decoder *self, GstElementFactory *factory)
{
  if (self->trust == STENO_MEDIA_LOCAL)
    return has_class (factory, "Demux") || has_class (factory, "Audio");
  return g_strv_contains (closed_demuxers, GST_OBJECT_NAME (factory)) ||
      (has_class (factory, "Audio") && is_plain_codec (factory));
}

static const gchar *
get_media_type (const GstCaps *caps)
{
  return caps && gst_caps_get_size (caps) > 0
      ? gst_structure_get_name (gst_caps_get_structure (caps, 0))
      : "";
}

static void
refuse (GstElement *bin, Decoder *self, const gchar *reason)
{
  g_atomic_pointer_set (&self->refusal, reason);
  GST_ELEMENT_ERROR (bin, STREAM, WRONG_TYPE, ("%s", reason), (NULL));
}

static gboolean
on_autoplug_continue (GstElement *bin, GstPad *pad, GstCaps *caps, Decoder *self)
{
  if (g_atomic_int_add (&self->n_new_pads, 1) == MAX_UNTRUSTED_PADS)
    refuse (bin, self, "There are too many tracks. Send only the one to transcribe.");
  return TRUE;
}

/* Pictures and subtitles come out as they are, on pads that stay unlinked. */
static gint
on_autoplug_select (
    GstElement *bin, GstPad *pad, GstCaps *caps, GstElementFactory *factory, Decoder *self)
{
  if (may_use (self, factory))
    return AUTOPLUG_TRY;
  return g_str_has_prefix (get_media_type (caps), "audio/") ? AUTOPLUG_SKIP : AUTOPLUG_EXPOSE;
}

static void
on_unknown_type (GstElement *bin, GstPad *pad, GstCaps *caps, Decoder *self)
{
  if (!g_str_has_prefix (get_media_type (caps), "audio/"))
    return;
  gchar *codec = g_strdup (get_media_type (caps));
  if (!g_atomic_pointer_compare_and_exchange (&self->lost_codec, NULL, codec))
    g_free (codec);
}

static void
on_pad_added (GstElement *bin, GstPad *pad, Decoder *self)
{
  g_autoptr (GstCaps) caps = gst_pad_query_caps (pad, NULL);

  if (g_str_equal (get_media_type (caps), "audio/x-raw")) {
    g_atomic_int_set (&self->has_track, TRUE);
    self->on_track (pad, self->user_data);
  }
}

static void
on_no_more_pads (GstElement *bin, Decoder *self)
{
  g_atomic_int_set (&self->n_new_pads, 0);
  if (!g_atomic_int_get (&self->has_track))
    refuse (bin, self, "There is no audio track.");
}

static void
decoder_free (gpointer data)
{
  Decoder *self = data;

  g_free (self->lost_codec);
  g_free (self);
}

GstElement *
steno_decoder_new (
    StenoMediaTrust trust, StenoTrackFunc on_track, gpointer user_data, GError **error)
{
  GstElement *bin = steno_make_element ("decodebin", error);
  if (!bin)
    return NULL;

  Decoder *self = g_new (Decoder, 1);
  *self = (Decoder){ .trust = trust, .on_track = on_track, .user_data = user_data };
  g_object_set_data_full (G_OBJECT (bin), DATA_KEY, self, decoder_free);
  if (trust == STENO_MEDIA_UNTRUSTED)
    g_signal_connect (bin, "autoplug-continue", G_CALLBACK (on_autoplug_continue), self);
  g_signal_connect (bin, "autoplug-select", G_CALLBACK (on_autoplug_select), self);
  g_signal_connect (bin, "unknown-type", G_CALLBACK (on_unknown_type), self);
  g_signal_connect (bin, "pad-added", G_CALLBACK (on_pad_added), self);
  g_signal_connect (bin, "no-more-pads", G_CALLBACK (on_no_more_pads), self);
  return bin;
}

GError *
steno_decoder_explain (GstElement *decoder, const GError *error)
{
  Decoder *self = g_object_get_data (G_OBJECT (decoder), DATA_KEY);
  const gchar *lost_codec = g_atomic_pointer_get (&self->lost_codec);

  if (g_atomic_int_get (&self->has_track) || error->domain == GST_RESOURCE_ERROR)
    return NULL;
  if (lost_codec) {
    return g_error_new (GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND,
        "There is no decoder for %s. Convert the audio to WAV, FLAC or Opus, or install more "
        "GStreamer plugins, such as gstreamer1.0-libav.",
        lost_codec);
  }
  if (g_error_matches (error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN)) {
    return g_error_new (GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE,
        "There is no audio track that the installed GStreamer plugins can read.");
  }
  if (g_strcmp0 (error->message, g_atomic_pointer_get (&self->refusal)) == 0)
    return NULL;
  return g_error_new (GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE,
      "No audio was found: this is empty, damaged or not in a known media format. (%s)",
      error->message);
}
