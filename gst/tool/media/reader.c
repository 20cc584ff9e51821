/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Packets to frames to blocks of floats, at the times that a player shows.
 */
#include "gst/tool/media/reader.h"

#include <libavcodec/avcodec.h>
#include <libswresample/swresample.h>

#include "gst/tool/media/av-log.h"
#include "gst/tool/media/container.h"
#include "gst/tool/media/losses.h"

/* A header can claim anything, and one sample a second would be an hour of work for a few bytes. */
#define MIN_RATE 1000
#define MAX_RATE 1536000
/* Containers round their timestamps, so within this the samples are counted instead. */
#define TIMESTAMP_JITTER (40 * GST_MSECOND)
/* A longer step back is a restart of the timestamps, as where two recordings were joined. */
#define LONGEST_OVERLAP (100 * GST_MSECOND)
/* So is a longer step forward, by the ffmpeg program's limits: in a broadcast's format, and else.
 */
#define LONGEST_BROADCAST_HOLE (10 * GST_SECOND)
#define LONGEST_HOLE (GST_SECOND * 30 * 3600)
/* Decoders need a run-up, and audio may be stored ahead of its picture. */
#define SEEK_MARGIN (3 * GST_SECOND)
/* Encoders pad, and the last picture may have no duration. */
#define TRACK_END_TOLERANCE (GST_SECOND / 4)
#define FILE_END_TOLERANCE GST_SECOND
#define MAX_FAILED_READS 100
/* Keeps sums of times from overflowing. */
#define LATEST_TIME (G_MAXINT64 / 8)

struct StenoReader {
  StenoReaderOptions options;
  StenoOrigin *origin; /* NULL for a caller's bytes */
  StenoFeed feed;
  AVFormatContext *container;
  AVStream *track;
  AVCodecContext *decoder;
  SwrContext *converter;
  int converted_format;
  int n_converted_channels;
  AVPacket *packet;
  AVFrame *frame;
  GArray *floats;
  StenoLosses losses;

  /* In nanoseconds. Media time is a timestamp plus the offset. */
  gint64 offset;
  gint64 first_offset;
  gint64 last_packet_end; /* as a timestamp, of any stream */
  gint64 anchor;          /* the next frame lies n_counted frames after this */
  guint64 n_counted;
  guint rate; /* 0 before the first frame */

  StenoAudioBlock first_block; /* until it has been read */
  guint n_channels;
  GstClockTime duration;
  gboolean has_ended;
};

static gint64
to_ns (gint64 timestamp, AVRational unit)
{
  gint64 time = av_rescale_q (timestamp, unit, (AVRational){ .num = 1, .den = GST_SECOND });

  return CLAMP (time, -LATEST_TIME, LATEST_TIME);
}

static gint64
get_position (const StenoReader *self)
{
  return self->anchor +
      (self->rate ? (gint64) gst_util_uint64_scale (self->n_counted, GST_SECOND, self->rate) : 0);
}

static gboolean
may_restart_timestamps (const StenoReader *self)
{
  return (self->container->iformat->flags & AVFMT_TS_DISCONT) != 0;
}

static gboolean
is_broadcast (const StenoReader *self)
{
  return g_strv_contains (
      (const gchar *[]){ "mpegts", "hls", NULL }, self->container->iformat->name);
}

/* Packets */

/* Returns FALSE at the end. */
static gboolean
read_packet (StenoReader *self)
{
  for (guint n_failures = 0; n_failures < MAX_FAILED_READS; n_failures++) {
    av_packet_unref (self->packet);

    int code = av_read_frame (self->container, self->packet);
    gchar *complaint = steno_av_log_take_error ();
    const AVPacket *packet = self->packet;
    gboolean has_failed = code < 0 && code != AVERROR_EOF && code != AVERROR (EAGAIN);

    /* Elsewhere that is said of any last packet that is not full. */
    if (complaint && !is_broadcast (self) && g_str_has_prefix (complaint, STENO_AV_CORRUPT_PACKET))
      g_clear_pointer (&complaint, g_free);
    if (complaint || has_failed) {
      steno_losses_add_fault (&self->losses, complaint ? complaint : g_strdup (av_err2str (code)),
          has_failed || !may_restart_timestamps (self) ||
              g_str_has_prefix (complaint, STENO_AV_MISSING_SEGMENT));
    }
    if (code >= 0 && packet->pts != AV_NOPTS_VALUE) {
      AVRational unit = self->container->streams[packet->stream_index]->time_base;
      gint64 end = to_ns (packet->pts, unit) + to_ns (packet->duration, unit);

      self->last_packet_end = MAX (self->last_packet_end, end);
    }
    if (code >= 0 || code == AVERROR_EOF || self->feed.io->eof_reached)
      return code >= 0;
  }
  return FALSE;
}

static void
send_packet (StenoReader *self)
{
  while (self->packet->data == NULL || self->packet->stream_index != self->track->index) {
    if (!read_packet (self)) {
      avcodec_send_packet (self->decoder, NULL);
      return;
    }
  }

  int code = avcodec_send_packet (self->decoder, self->packet);

  if (code < 0)
    steno_losses_add_fault (&self->losses, steno_av_explain (code), FALSE);
  av_packet_unref (self->packet);
}

/* Returns FALSE at the end. */
static gboolean
receive_frame (StenoReader *self)
{
  for (guint n_failures = 0; n_failures < MAX_FAILED_READS;) {
    int code = avcodec_receive_frame (self->decoder, self->frame);

    if (code < 0 && code != AVERROR_EOF && code != AVERROR (EAGAIN)) {
      steno_losses_add_fault (&self->losses, steno_av_explain (code), FALSE);
      n_failures++;
    }
    g_free (steno_av_log_take_error ());
    if (code >= 0 || code == AVERROR_EOF)
      return code >= 0;
    if (code == AVERROR (EAGAIN)) {
      send_packet (self);
      n_failures = 0;
    }
  }
  return FALSE;
}

/* Frames */

/* Returns the media time of the frame, and counts its samples. */
static gint64
place_frame (StenoReader *self)
{
  const AVFrame *frame = self->frame;
  gint64 expected = get_position (self), start = expected;

  if (frame->best_effort_timestamp != AV_NOPTS_VALUE) {
    gint64 step =
        to_ns (frame->best_effort_timestamp, self->track->time_base) + self->offset - expected;
    gint64 longest = may_restart_timestamps (self) ? LONGEST_BROADCAST_HOLE : LONGEST_HOLE;

    if (self->rate && (step < -LONGEST_OVERLAP || step > longest || expected > LATEST_TIME))
      self->offset -= step;
    else if (!self->rate || ABS (step) > TIMESTAMP_JITTER)
      start += step;
    if (self->rate && step > longest && start >= (gint64) self->options.start)
      steno_losses_add_leap (&self->losses, start, step);
    /* A broadcast sends its silence too, and its count of packets wraps at 16. */
    if (self->rate && is_broadcast (self) && start - expected > LONGEST_OVERLAP)
      steno_losses_add_fault (&self->losses, g_strdup ("The timestamps skip ahead"), FALSE);
  }
  if (start != expected || self->rate != (guint) frame->sample_rate) {
    self->anchor = start;
    self->n_counted = 0;
    self->rate = frame->sample_rate;
  }
  self->n_counted += frame->nb_samples;
  return start;
}

/* The channels and the rate stay as they are. */
static int
prepare_converter (StenoReader *self)
{
  const AVFrame *frame = self->frame;
  AVChannelLayout layout = { .order = AV_CHANNEL_ORDER_UNSPEC,
    .nb_channels = frame->ch_layout.nb_channels };

  if (self->converter && frame->format == self->converted_format &&
      layout.nb_channels == self->n_converted_channels)
    return 0;
  self->converted_format = frame->format;
  self->n_converted_channels = layout.nb_channels;
  swr_free (&self->converter);

  int code = swr_alloc_set_opts2 (&self->converter, &layout, AV_SAMPLE_FMT_FLT, frame->sample_rate,
      &layout, frame->format, frame->sample_rate, 0, NULL);

  return code < 0 ? code : swr_init (self->converter);
}

static gboolean
convert_frame (StenoReader *self, StenoAudioBlock *block, GError **error)
{
  const AVFrame *frame = self->frame;
  int n_channels = frame->ch_layout.nb_channels;

  if (frame->sample_rate < MIN_RATE || frame->sample_rate > MAX_RATE ||
      prepare_converter (self) < 0) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
        "The audio has %d channels at %d Hz. It must have 1 to 64, at %d to %d kHz.", n_channels,
        frame->sample_rate, MIN_RATE / 1000, MAX_RATE / 1000);
    return FALSE;
  }
  g_array_set_size (self->floats, (guint) frame->nb_samples * n_channels);
  swr_convert (self->converter, (uint8_t **) &self->floats->data, frame->nb_samples,
      (const uint8_t **) frame->extended_data, frame->nb_samples);
  *block = (StenoAudioBlock){
    .samples = (const gfloat *) self->floats->data,
    .n_frames = frame->nb_samples,
    .n_channels = n_channels,
    .rate = frame->sample_rate,
  };
  return TRUE;
}

/* Leaves out what lies outside the wanted time. */
static void
trim (StenoReader *self, gint64 start, StenoAudioBlock *block)
{
  gint64 from = (gint64) self->options.start;
  gint64 to = self->options.duration ? from + (gint64) self->options.duration : G_MAXINT64;
  gint64 end = get_position (self);
  guint n_frames = block->n_frames, first = 0;

  if (start < from)
    first = MIN (gst_util_uint64_scale_round (from - start, block->rate, GST_SECOND), n_frames);
  if (end > to)
    n_frames -= MIN (gst_util_uint64_scale_round (end - to, block->rate, GST_SECOND), n_frames);
  block->samples += (gsize) first * block->n_channels;
  block->n_frames = n_frames - MIN (first, n_frames);
  block->start = MAX (start, from);
  self->has_ended = end >= to;
}

/* The end */

static gboolean
has_stated_length (const StenoReader *self)
{
  return self->container->duration_estimation_method == AVFMT_DURATION_FROM_STREAM &&
      !self->feed.is_wave && !may_restart_timestamps (self);
}

/* libavformat copies the file's length to a track that has none, though it may be shorter. */
static gboolean
has_own_duration (const StenoReader *self)
{
  return self->track->duration != AV_NOPTS_VALUE &&
      (self->container->nb_streams == 1 || self->track->nb_frames > 0);
}

/* The end of the track by the header or by estimate, in media time; else 0. */
static gint64
get_expected_end (const StenoReader *self)
{
  const AVStream *track = self->track;

  if (!has_own_duration (self))
    return MAX (to_ns (self->container->duration, AV_TIME_BASE_Q), 0);

  gint64 start = track->start_time == AV_NOPTS_VALUE
      ? 0
      : to_ns (track->start_time, track->time_base) + self->first_offset;

  return MAX (start + to_ns (track->duration, track->time_base), 0);
}

static void
report_end (StenoReader *self)
{
  gint64 position = MAX (get_position (self), 0);
  gint64 promised = has_stated_length (self) ? get_expected_end (self) : 0;
  gboolean is_short = has_own_duration (self)
      ? position + TRACK_END_TOLERANCE < promised
      : self->last_packet_end + FILE_END_TOLERANCE < promised;

  if (g_str_equal (self->container->iformat->name, "ogg"))
    is_short = steno_feed_lacks_last_ogg_page (&self->feed);
  steno_losses_end (&self->losses, position, is_short || self->feed.is_cut_short, promised);
  if (self->feed.is_overlong && self->feed.io->seekable) {
    steno_losses_warn (
        &self->losses, "There is more audio than the header says. All of it was transcribed.");
  }
}

static gboolean
pass_on_source_error (StenoReader *self, GError **error)
{
  GCancellable *cancellable = self->origin ? self->origin->cancellable : NULL;

  if (!self->feed.error)
    return g_cancellable_set_error_if_cancelled (cancellable, error);
  g_propagate_error (error, g_error_copy (self->feed.error));
  return TRUE;
}

gboolean
steno_reader_read (StenoReader *self, StenoAudioBlock *block, GError **error)
{
  *block = self->first_block;
  self->first_block.n_frames = 0;

  while (block->n_frames == 0 && !self->has_ended) {
    if (!receive_frame (self)) {
      self->has_ended = TRUE;
      if (pass_on_source_error (self, error))
        return FALSE;
      if (self->n_channels > 0)
        report_end (self);
    } else if (convert_frame (self, block, error)) {
      gint64 start = place_frame (self);

      trim (self, start, block);
      if (block->n_frames > 0)
        steno_losses_resume (&self->losses, block->start);
      else if (start < (gint64) self->options.start)
        steno_losses_clear (&self->losses);
    } else {
      return FALSE;
    }
  }
  return TRUE;
}

/* Opening */

static gboolean
find_track (StenoReader *self, GError **error)
{
  AVFormatContext *container = self->container;
  guint number = self->options.track;

  /* Some formats announce a track only when it starts. Its first packet then stays for the decoder.
   */
  while (!(self->track = steno_container_find_track (container, number)) &&
      (container->ctx_flags & AVFMTCTX_NOHEADER) && read_packet (self))
    continue;
  if (self->track)
    return TRUE;

  g_autofree gchar *list = steno_container_list_tracks (container, NULL);

  if (*list == '\0') {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE, "There is no audio track.");
  } else {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE,
        "There is no audio track %u, only %s.", number, list);
  }
  return FALSE;
}

static gboolean
open_decoder (StenoReader *self, GError **error)
{
  const AVCodecParameters *parameters = self->track->codecpar;
  const AVCodec *codec = avcodec_find_decoder (parameters->codec_id);
  int code = AVERROR_DECODER_NOT_FOUND;

  if (codec) {
    self->decoder = avcodec_alloc_context3 (codec);
    self->decoder->pkt_timebase = self->track->time_base;
    code = avcodec_parameters_to_context (self->decoder, parameters);
  }
  if (code >= 0 && (code = avcodec_open2 (self->decoder, codec, NULL)) >= 0)
    return TRUE;

  g_autofree gchar *cause = steno_av_explain (code);

  g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_CODEC_NOT_FOUND,
      "The audio, in the codec %s, cannot be decoded. Convert it to WAV, FLAC or Opus. (%s)",
      avcodec_get_name (parameters->codec_id), cause);
  return FALSE;
}

/* Time starts with the first of all streams, as in a player. What lies before zero is a run-up. */
static void
go_to_start (StenoReader *self)
{
  AVFormatContext *container = self->container;
  gint64 first =
      container->start_time == AV_NOPTS_VALUE ? 0 : to_ns (container->start_time, AV_TIME_BASE_Q);
  gint64 target = (gint64) self->options.start - SEEK_MARGIN;

  self->offset = self->first_offset = may_restart_timestamps (self) ? -first : -MAX (first, 0);
  /* Unless the track has its own length, the others show whether the file is whole. */
  gboolean needs_others = has_stated_length (self) && !has_own_duration (self);

  for (guint i = 0; i < container->nb_streams && !needs_others; i++) {
    if (container->streams[i] != self->track)
      container->streams[i]->discard = AVDISCARD_ALL;
  }
  /* Where timestamps may restart, only reading all of them tells the time. */
  if (target > 0 && self->feed.io->seekable && !may_restart_timestamps (self) &&
      av_seek_frame (container, -1, (target - self->offset) / GST_USECOND, AVSEEK_FLAG_BACKWARD) >=
          0)
    av_packet_unref (self->packet);
  g_free (steno_av_log_take_error ());
}

static void
explain_silence (const StenoReader *self, GError **error)
{
  g_autofree gchar *list = steno_container_list_tracks (self->container, self->track);
  gint64 end = MAX (get_position (self), get_expected_end (self));

  if (self->options.start > 0 && end > 0) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX,
        "There is no audio in the time that was asked for. It ends at " STENO_TIME_FORMAT ".",
        STENO_TIME_ARGS (end));
  } else if (!self->feed.io->seekable && strstr (self->container->iformat->name, "mp4")) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX,
        "No audio was found. An MP4 with its index at the end cannot be read as a stream: give it "
        "as a file, or write it with -movflags faststart.");
  } else {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX,
        "No audio was found in the track: it is empty or damaged. (%s; the tracks are %s)",
        self->losses.cause ? self->losses.cause : "no packets", list);
  }
}

static gboolean
read_first_block (StenoReader *self, GError **error)
{
  StenoAudioBlock block;

  go_to_start (self);
  if (!steno_reader_read (self, &block, error))
    return FALSE;
  if (block.n_frames == 0) {
    explain_silence (self, error);
    return FALSE;
  }
  self->first_block = block;
  self->n_channels = block.n_channels;
  self->duration = MAX (get_expected_end (self) - (gint64) block.start, 0);
  if (self->options.duration)
    self->duration = MIN (self->duration, self->options.duration);

  if (self->options.track == 0 && steno_container_count_tracks (self->container) > 1) {
    g_autofree gchar *list = steno_container_list_tracks (self->container, self->track);

    steno_losses_warn (&self->losses, "There are several audio tracks: %s.", list);
  }
  return TRUE;
}

/* Takes @origin. */
static StenoReader *
reader_new (StenoOrigin *origin, const StenoByteSource *source, gboolean is_trusted,
    const StenoReaderOptions *options, GError **error)
{
  g_autoptr (StenoReader) self = g_new (StenoReader, 1);
  g_autoptr (GError) symptom = NULL;

  *self = (StenoReader){
    .options = *options,
    .origin = origin,
    .packet = av_packet_alloc (),
    .frame = av_frame_alloc (),
    .floats = g_array_new (FALSE, FALSE, sizeof (gfloat)),
    .losses = { .options = &self->options },
  };
  steno_feed_init (&self->feed, source);
  self->container = steno_container_open (&self->feed, origin, is_trusted, &symptom);
  if (self->container && find_track (self, &symptom) && open_decoder (self, &symptom) &&
      read_first_block (self, &symptom))
    return g_steal_pointer (&self);
  if (!pass_on_source_error (self, error))
    g_propagate_error (error, g_steal_pointer (&symptom));
  return NULL;
}

StenoReader *
steno_reader_open (const gchar *location, const StenoReaderOptions *options,
    GCancellable *cancellable, GError **error)
{
  steno_av_log_begin ();

  StenoOrigin *origin = steno_origin_open (location, cancellable, error);

  return origin ? reader_new (origin, &origin->bytes, TRUE, options, error) : NULL;
}

StenoReader *
steno_reader_open_bytes (
    const StenoByteSource *source, const StenoReaderOptions *options, GError **error)
{
  steno_av_log_begin ();
  return reader_new (NULL, source, FALSE, options, error);
}

StenoReader *
steno_reader_open_fd (
    int fd, const StenoReaderOptions *options, GCancellable *cancellable, GError **error)
{
  steno_av_log_begin ();

  StenoOrigin *origin = steno_origin_open_fd (fd, cancellable, error);

  return origin ? reader_new (origin, &origin->bytes, FALSE, options, error) : NULL;
}

guint
steno_reader_get_n_channels (const StenoReader *self)
{
  return self->n_channels;
}

GstClockTime
steno_reader_get_duration (const StenoReader *self)
{
  return self->duration;
}

void
steno_reader_free (StenoReader *self)
{
  steno_losses_clear (&self->losses);
  g_array_unref (self->floats);
  av_frame_free (&self->frame);
  av_packet_free (&self->packet);
  swr_free (&self->converter);
  avcodec_free_context (&self->decoder);
  avformat_close_input (&self->container);
  steno_feed_clear (&self->feed);
  g_clear_pointer (&self->origin, steno_origin_free);
  g_free (self);
}
