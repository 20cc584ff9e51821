/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What libavformat may open, how long it may look before it answers, and which track is heard.
 */
#include "gst/tool/media/container.h"

#include <libavcodec/avcodec.h>

#include "gst/text/lines.h"
#include "gst/tool/media/av-log.h"

/* Playlist, DASH and SDP demuxers open whatever their input names, and hundreds of others are
 * rarely looked at. So the harmless and usual ones are listed. */
#define UNTRUSTED_FORMATS                                                                          \
  "aac,ac3,aiff,amr,asf,au,avi,caf,eac3,flac,flv,live_flv,loas,matroska,mov,mp3,mpeg,mpegts,ogg,"  \
  "w64,wav,wv"
#define MAX_UNTRUSTED_TRACKS 128
/* A stream's first words wait for this much of it. */
#define STREAM_ANALYSIS_US (300 * G_TIME_SPAN_MILLISECOND)
/* The demuxer's own 4 KiB are too long a wait at a telephone's rate, and too brief at a studio's.
 */
#define WAVE_PACKETS_PER_SECOND 25
#define MIN_WAVE_PACKET_BYTES 1024
#define MAX_WAVE_PACKET_BYTES (1 << 20)

static int (*open_by_default) (
    AVFormatContext *, AVIOContext **, const char *, int, AVDictionary **);

static int
open_nothing (AVFormatContext *container, AVIOContext **io, const char *address, int flags,
    AVDictionary **options)
{
  return AVERROR (EPERM);
}

/* A playlist's entry. libavformat would not pass the check of certificates on to it. */
static int
open_entry (AVFormatContext *container, AVIOContext **io, const char *address, int flags,
    AVDictionary **options)
{
  AVDictionary *own = NULL;

  steno_origin_set_network_options (options ? options : &own);

  int code = open_by_default (container, io, address, flags, options ? options : &own);

  av_dict_free (&own);
  return code;
}

/* With only these allowed, the search for the streams' properties decodes no picture. */
static gpointer
list_audio_decoders (gpointer fresh_container)
{
  GString *names = g_string_new (NULL);
  const AVCodec *codec;
  void *state = NULL;

  open_by_default = ((AVFormatContext *) fresh_container)->io_open;
  while ((codec = av_codec_iterate (&state))) {
    if (av_codec_is_decoder (codec) && codec->type == AVMEDIA_TYPE_AUDIO)
      g_string_append_printf (names, "%s,", codec->name);
  }
  return g_string_free (names, FALSE);
}

static AVDictionary *
choose_options (const StenoFeed *feed, const gchar *protocols, gboolean is_trusted)
{
  AVDictionary *options = NULL;

  av_dict_set (&options, "protocol_whitelist", protocols ? protocols : "none", 0);
  av_dict_set (&options, "fpsprobesize", "0", 0);
  if (!is_trusted) {
    av_dict_set (&options, "format_whitelist", UNTRUSTED_FORMATS, 0);
    av_dict_set_int (&options, "max_streams", MAX_UNTRUSTED_TRACKS, 0);
  }
  if (feed->is_wave) {
    guint32 n_bytes = feed->bytes_per_second / WAVE_PACKETS_PER_SECOND;

    av_dict_set (&options, "ignore_length", "1", 0);
    av_dict_set_int (
        &options, "max_size", CLAMP (n_bytes, MIN_WAVE_PACKET_BYTES, MAX_WAVE_PACKET_BYTES), 0);
  }
  if (feed->io->seekable) {
    av_dict_set (&options, "scan_all_pmts", "1", 0);
  } else {
    av_dict_set_int (&options, "analyzeduration", STREAM_ANALYSIS_US, 0);
    if (feed->is_wave)
      av_dict_set (&options, "max_probe_packets", "1", 0);
  }
  return options;
}

static void
explain_refusal (int code, GError **error)
{
  g_autofree gchar *cause = steno_av_explain (code);
  const gchar *text = strstr (cause, "max_streams")
      ? "There are too many tracks. Send only the one to transcribe."
      : strstr (cause, "Format not on whitelist")
      ? "No audio was found in a format that is accepted here. Send WAV, FLAC, Ogg, MP3, MP4, "
        "Matroska or MPEG-TS."
      : NULL;

  if (text) {
    g_set_error_literal (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE, text);
  } else {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE,
        "No audio was found: this is empty, damaged or not in a known media format. (%s)", cause);
  }
}

AVFormatContext *
steno_container_open (
    StenoFeed *feed, const StenoOrigin *origin, gboolean is_trusted, GError **error)
{
  static GOnce decoders = G_ONCE_INIT;
  const gchar *protocols = origin ? origin->protocols : NULL;
  AVDictionary *options = choose_options (feed, protocols, is_trusted);
  AVFormatContext *container = avformat_alloc_context ();

  av_dict_set (&options, "codec_whitelist", g_once (&decoders, list_audio_decoders, container), 0);
  container->pb = feed->io;
  container->io_open = protocols ? open_entry : open_nothing;
  if (origin)
    container->interrupt_callback = origin->interrupt;

  int code = avformat_open_input (&container, origin && origin->name ? origin->name : "",
      feed->is_wave ? av_find_input_format ("wav") : NULL, &options);

  av_dict_free (&options);
  if (code < 0) {
    explain_refusal (code, error);
    return NULL;
  }
  steno_feed_resume (feed);
  /* What it fails to learn, the decoder may still find. */
  if (!feed->is_wave || feed->io->seekable)
    avformat_find_stream_info (container, NULL);
  g_free (steno_av_log_take_error ());
  return container;
}

static gboolean
is_audio (const AVStream *stream)
{
  return stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO;
}

/* A broadcast may announce a track that it never sends. */
static gint
rank (const AVStream *stream)
{
  return 2 * (stream->codecpar->sample_rate > 0) + !!(stream->disposition & AV_DISPOSITION_DEFAULT);
}

AVStream *
steno_container_find_track (const AVFormatContext *container, guint number)
{
  AVStream *best = NULL;
  guint n_seen = 0;

  for (guint i = 0; i < container->nb_streams; i++) {
    AVStream *stream = container->streams[i];

    if (!is_audio (stream))
      continue;
    if (++n_seen == number || (number == 0 && (!best || rank (stream) > rank (best))))
      best = stream;
  }
  return best;
}

guint
steno_container_count_tracks (const AVFormatContext *container)
{
  guint n_tracks = 0;

  for (guint i = 0; i < container->nb_streams; i++)
    n_tracks += is_audio (container->streams[i]);
  return n_tracks;
}

gchar *
steno_container_list_tracks (const AVFormatContext *container, const AVStream *chosen)
{
  g_autoptr (GString) list = g_string_new (NULL);
  const AVStream *stream;

  for (guint number = 1; (stream = steno_container_find_track (container, number)); number++) {
    const AVDictionaryEntry *language = av_dict_get (stream->metadata, "language", NULL, 0);
    const AVDictionaryEntry *title = av_dict_get (stream->metadata, "title", NULL, 0);

    g_string_append_printf (list, "%s%u (%s", number > 1 ? ", " : "", number,
        avcodec_get_name (stream->codecpar->codec_id));
    if (language && !g_str_equal (language->value, "und"))
      g_string_append_printf (list, ", %.16s", language->value);
    if (title)
      g_string_append_printf (list, ", \"%.80s\"", title->value);
    g_string_append (list, stream == chosen ? "; transcribed)" : ")");
  }

  g_autofree gchar *valid = g_utf8_make_valid (list->str, -1);

  return steno_lines_strip_controls (valid);
}
