/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Converts a client's PCM, and runs its stream.
 */
#include "gst/tool/serve/live.h"

#include "gst/input/converter.h"
#include "gst/text/replacer.h"

/* The most audio that waits for an update. */
#define MAX_BATCH_NS (5 * GST_SECOND)

struct StenoLive {
  StenoSession *session;
  StenoLiveFunc func;
  gpointer user_data;

  StenoPcmFormat format;
  GstAudioInfo info; /* of the pending bytes */
  StenoConverter *converter;
  GByteArray *pending; /* linear PCM: less than a frame between calls */

  StenoStream *stream;
  StenoStats past; /* of earlier models' streams */
  StenoReplacer replacer;
  guint end_of_turn_ms;
  gboolean is_speaking;
  guint64 speech_start_ns;
  guint64 offset_ns; /* where the stream's own time begins */
  guint64 fed_ns;
  guint64 updated_ns; /* fed_ns at the last update */
  guint64 settled_ns;
  gboolean has_waited;
};

StenoLive *
steno_live_new (StenoSession *session, StenoLiveFunc func, gpointer user_data)
{
  StenoLive *self = g_new (StenoLive, 1);

  *self = (StenoLive){
    .session = session, .func = func, .user_data = user_data, .pending = g_byte_array_new ()
  };
  steno_replacer_init (&self->replacer);
  return self;
}

static void
skip_unsettled (StenoLive *self)
{
  steno_session_note_skip (self->session, self->fed_ns - MIN (self->settled_ns, self->fed_ns));
  self->offset_ns = self->updated_ns = self->settled_ns = self->fed_ns;
  self->is_speaking = FALSE;
  steno_replacer_reset (&self->replacer);
}

void
steno_live_free (StenoLive *self)
{
  skip_unsettled (self);
  steno_stream_free (self->stream);
  g_clear_pointer (&self->converter, steno_converter_free);
  steno_replacer_clear (&self->replacer);
  g_byte_array_unref (self->pending);
  g_free (self);
}

static StenoStats
get_totals (StenoLive *self)
{
  StenoStats stats = { 0 };

  if (self->stream)
    steno_stream_get_stats (self->stream, &stats);
  stats.audio_ns += self->past.audio_ns;
  stats.compute_ns += self->past.compute_ns;
  return stats;
}

static void
on_warning (const GError *warning, gpointer user_data)
{
  StenoLive *self = user_data;

  if (!g_hash_table_contains (self->session->model->settings.warnings, warning->message))
    steno_session_warn (self->session, warning->message);
}

gboolean
steno_live_configure (
    StenoLive *self, StenoServedModel *model, const StenoHints *hints, GError **error)
{
  StenoServedModel *previous = self->session->model;
  StenoStreamOptions options = model->options;
  g_autofree gchar *prompt = steno_hints_make_prompt (hints, model);

  options.language = steno_hints_get_language (hints, model);
  options.initial_prompt = *prompt ? prompt : NULL;
  options.end_of_turn_ms = self->end_of_turn_ms;
  options.warning = on_warning;
  options.user_data = self;
  if (!steno_hints_check (hints, error))
    return FALSE;
  if (self->stream && model == previous) {
    if (!steno_stream_configure (
            self->stream, options.language, options.initial_prompt, options.task, error))
      return FALSE;
    self->replacer.han_script = steno_language_get_script (options.language);
    return TRUE;
  }
  /* A newcomer is refused before it costs anything. One that has a model keeps it on a failure. */
  if (!previous && !steno_session_admit (self->session, model, error))
    return FALSE;

  g_autoptr (StenoStream) stream = steno_stream_new (model->context, &options, NULL, error);
  if (!stream || !steno_session_admit (self->session, model, error))
    return FALSE;
  self->past = get_totals (self);
  steno_stream_free (self->stream);
  self->stream = g_steal_pointer (&stream);
  skip_unsettled (self);
  self->replacer.han_script = steno_language_get_script (options.language);
  if (model->replacements && *model->replacements)
    steno_replacer_set_list (&self->replacer, steno_replacements_parse (model->replacements, NULL));
  return TRUE;
}

/* Takes @samples. */
static void
feed_samples (StenoLive *self, GArray *samples)
{
  if (samples->len > 0)
    steno_stream_feed (self->stream, (const float *) samples->data, samples->len);
  self->fed_ns += samples->len * STENO_SAMPLE_DURATION;
  g_array_unref (samples);
}

void
steno_live_set_format (StenoLive *self, const StenoPcmFormat *format)
{
  const GstAudioChannelPosition unpositioned[STENO_MAX_PCM_CHANNELS] = {
    [0 ... STENO_MAX_PCM_CHANNELS - 1] = GST_AUDIO_CHANNEL_POSITION_NONE
  };
  gint bits = format->coding == STENO_PCM_LINEAR ? 8 * (gint) format->width : 16;

  if (self->converter && memcmp (format, &self->format, sizeof *format) == 0)
    return;
  if (self->converter)
    feed_samples (self, steno_converter_drain (self->converter));
  g_clear_pointer (&self->converter, steno_converter_free);
  g_byte_array_set_size (self->pending, 0);

  self->format = *format;
  gst_audio_info_set_format (&self->info,
      gst_audio_format_build_integer (TRUE, G_LITTLE_ENDIAN, bits, bits), (gint) format->rate,
      (gint) format->n_channels, format->n_channels > 1 ? unpositioned : NULL);
  self->converter = steno_converter_new (&self->info);
}

void
steno_live_set_end_of_turn (StenoLive *self, guint silence_ms)
{
  self->end_of_turn_ms = silence_ms;
  steno_stream_set_end_of_turn (self->stream, silence_ms);
}

static GArray *
copy_words (StenoLive *self, const StenoWord *words, guint n_words)
{
  GArray *copy = steno_words_new ();

  for (guint i = 0; i < n_words; i++) {
    steno_words_append (copy,
        &(StenoTimedWord){ .text = (gchar *) words[i].text,
            .start = self->offset_ns + words[i].start_ns,
            .end = self->offset_ns + words[i].end_ns,
            .confidence = words[i].confidence,
            .space_before = words[i].space_before,
            .fragment = words[i].fragment });
  }
  return copy;
}

/* With no deadline to meet, a word that might become a match can wait for the next one. */
static StenoMore
expect_more (const StenoResult *result)
{
  if (result->utterance_end || result->turn_ended)
    return STENO_MORE_NOTHING;
  return result->n_partial > 0 && !result->words[result->n_final].fragment ? STENO_MORE_WORDS
                                                                           : STENO_MORE_LETTERS;
}

static gboolean
pass_on (StenoLive *self, const StenoResult *result, GError **error)
{
  g_autoptr (GArray) heard = copy_words (self, result->words, result->n_final);
  g_autoptr (GArray) guessed =
      copy_words (self, result->words + result->n_final, result->n_partial);
  g_autoptr (GArray) finals = steno_replacer_add (&self->replacer, heard, expect_more (result));
  g_autoptr (GArray) partials = steno_replacer_preview (&self->replacer, guessed);
  StenoStats totals = get_totals (self);

  steno_session_set_progress (self->session, totals.audio_ns, totals.compute_ns);
  for (guint i = 0; i < finals->len; i++)
    steno_session_note_word (self->session, steno_words_at (finals, i)->end);
  if (result->speech_started)
    self->speech_start_ns = self->offset_ns + result->speech_start_ns;

  StenoLiveResult live = {
    .finals = finals,
    .partials = partials,
    .language = result->language,
    .is_speaking = self->is_speaking || result->speech_started,
    .turn_ended = result->turn_ended,
    .speech_start_ns = self->speech_start_ns,
    .speech_end_ns =
        self->offset_ns + (result->turn_ended ? result->speech_end_ns : result->settled_ns),
  };
  self->is_speaking = live.is_speaking && !live.turn_ended;
  self->settled_ns = MAX (self->settled_ns,
      self->offset_ns + (self->is_speaking ? result->settled_ns : result->heard_ns));
  return self->func (&live, self->user_data, error);
}

static gboolean
run_updates (StenoLive *self, GError **error)
{
  const StenoResult *result;

  steno_stream_set_live (self->stream, steno_session_is_live (self->session));
  self->updated_ns = self->fed_ns;
  do {
    if (!steno_stream_update (self->stream, &result, NULL, error))
      return FALSE;
  } while (result && pass_on (self, result, error));
  return result == NULL;
}

/* ITU-T G.711: a sign, an exponent of three bits and a mantissa of four. */
static gint16
expand (StenoPcmCoding coding, guint8 byte)
{
  guint code = byte ^ (coding == STENO_PCM_MULAW ? 0x7f : 0x55);
  guint exponent = (code >> 4) & 7, mantissa = code & 15;
  gint magnitude = coding == STENO_PCM_MULAW ? (gint) ((mantissa * 8 + 132) << exponent) - 132
      : exponent == 0                        ? (gint) (mantissa * 16 + 8)
                                             : (gint) ((mantissa * 16 + 264) << (exponent - 1));

  return (gint16) (code & 0x80 ? magnitude : -magnitude);
}

static void
convert (StenoLive *self, const guint8 *bytes, gsize n_bytes)
{
  if (self->format.coding == STENO_PCM_LINEAR)
    g_byte_array_append (self->pending, bytes, n_bytes);
  for (gsize i = 0; self->format.coding != STENO_PCM_LINEAR && i < n_bytes; i++) {
    gint16 sample = GINT16_TO_LE (expand (self->format.coding, bytes[i]));
    g_byte_array_append (self->pending, (const guint8 *) &sample, sizeof sample);
  }

  gsize n_frames = self->pending->len / self->info.bpf;
  gpointer plane = self->pending->data;
  GstAudioBuffer audio = { .n_samples = n_frames, .n_planes = 1, .planes = &plane };
  if (n_frames == 0)
    return;
  feed_samples (self, steno_converter_process (self->converter, &audio, 0, n_frames));
  g_byte_array_remove_range (self->pending, 0, n_frames * self->info.bpf);
}

gboolean
steno_live_feed (StenoLive *self, const guint8 *bytes, gsize n_bytes, GError **error)
{
  const gsize bytes_per_s = self->format.rate * self->format.width * self->format.n_channels;
  guint64 duration_ns = gst_util_uint64_scale (n_bytes, GST_SECOND, bytes_per_s);

  steno_session_note_audio (self->session, self->fed_ns + duration_ns, self->has_waited);
  self->has_waited = FALSE;

  for (gsize done = 0; done < n_bytes; done += bytes_per_s) {
    convert (self, bytes + done, MIN (n_bytes - done, bytes_per_s));
    if (self->fed_ns - self->updated_ns >= MAX_BATCH_NS &&
        (!run_updates (self, error) ||
            !steno_service_check_running (self->session->service, error)))
      return FALSE;
  }
  return TRUE;
}

gboolean
steno_live_catch_up (StenoLive *self, GError **error)
{
  return run_updates (self, error);
}

gboolean
steno_live_wait (StenoLive *self, StenoPeer *peer, guint timeout_s, GError **error)
{
  StenoService *service = peer->service;

  if (!steno_peer_has_input (peer) && !run_updates (self, error))
    return FALSE;
  while (!steno_peer_has_input (peer)) {
    self->has_waited = TRUE;
    if (!steno_peer_wait (peer, timeout_s, service->interrupt, error))
      return FALSE;
  }
  return steno_service_check_running (service, error);
}

gboolean
steno_live_end_turn (StenoLive *self, GError **error)
{
  gint64 start_us = g_get_monotonic_time ();

  if (self->converter)
    feed_samples (self, steno_converter_drain (self->converter));
  steno_stream_end_turn (self->stream);
  if (!run_updates (self, error))
    return FALSE;
  self->settled_ns = self->fed_ns;
  steno_session_note_commit (self->session, g_get_monotonic_time () - start_us);
  return TRUE;
}

void
steno_live_clear (StenoLive *self)
{
  feed_samples (self, steno_converter_drain (self->converter));
  g_byte_array_set_size (self->pending, 0);
  steno_stream_reset (self->stream);
  skip_unsettled (self);
}

guint64
steno_live_get_fed_ns (StenoLive *self)
{
  return self->fed_ns;
}

void
steno_append_words (GString *text, const GArray *words)
{
  for (guint i = 0; i < words->len; i++) {
    if (steno_words_at (words, i)->space_before && text->len > 0)
      g_string_append_c (text, ' ');
    g_string_append (text, steno_words_at (words, i)->text);
  }
}
