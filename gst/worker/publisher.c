/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages, signals and updates from the engine's results. Every word passes the replacer first.
 */
#include "gst/worker/publisher.h"

#include "gst/element/log.h"

/* Once this much is settled after a word, no fragment of it is expected. */
#define FRAGMENT_WAIT (500 * GST_MSECOND)

typedef struct {
  guint64 sample_ns;
  gchar *speaker;
} SpeakerChange;

/* Speakers */

static void
change_speaker_until (StenoPublisher *self, guint64 sample_ns)
{
  const SpeakerChange *next;

  while ((next = g_queue_peek_head (&self->speaker_changes)) && next->sample_ns <= sample_ns) {
    g_free (self->speaker);
    self->speaker = next->speaker;
    g_free (g_queue_pop_head (&self->speaker_changes));
  }
}

void
steno_publisher_set_speaker (StenoPublisher *self, guint64 sample_ns, const gchar *speaker)
{
  SpeakerChange *change = g_new (SpeakerChange, 1);

  *change = (SpeakerChange){ .sample_ns = sample_ns,
    .speaker = speaker ? g_utf8_make_valid (speaker, -1) : NULL };
  g_queue_push_tail (&self->speaker_changes, change);
}

/* A word belongs to whoever has its middle, since its ends are less sure. A fragment goes with its
 * stem. */
static guint64
get_speaker_time (const StenoTimedWord *word)
{
  return word->fragment ? 0 : word->start + (word->end - word->start) / 2;
}

static const gchar *
find_speaker (StenoPublisher *self, const StenoTimedWord *word)
{
  const gchar *speaker = self->speaker;

  for (GList *link = self->speaker_changes.head; link != NULL; link = link->next) {
    const SpeakerChange *change = link->data;

    if (change->sample_ns <= get_speaker_time (word))
      speaker = change->speaker;
  }
  return speaker;
}

/* Life cycle */

void
steno_publisher_init (StenoPublisher *self, StenoLatency *latency, StenoTextPad *text_pad,
    StenoAudioPad *audio_pad, StenoElementStats *stats, guint transcript_signal)
{
  *self = (StenoPublisher){ .latency = latency,
    .text_pad = text_pad,
    .audio_pad = audio_pad,
    .stats = stats,
    .transcript_signal = transcript_signal,
    .post_messages = TRUE };
  steno_time_map_init (&self->map);
  steno_replacer_init (&self->replacer);
  steno_publisher_reset (self);
}

void
steno_publisher_clear (StenoPublisher *self)
{
  steno_publisher_reset (self);
  steno_time_map_clear (&self->map);
  steno_replacer_clear (&self->replacer);
  g_free (self->speaker);
}

/* Forgets all that is in the engine's time. */
static void
restart_time (StenoPublisher *self)
{
  steno_time_map_reset (&self->map);
  steno_replacer_reset (&self->replacer);
  change_speaker_until (self, G_MAXUINT64);
  self->settled_ns = 0;
}

void
steno_publisher_reset (StenoPublisher *self)
{
  restart_time (self);
  gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
  g_clear_pointer (&self->partial, g_free);
  self->language = STENO_LANGUAGE_UNKNOWN;
  self->finalizing = FALSE;
}

/* The application */

/* Takes @structure. */
static void
post (StenoPublisher *self, GstStructure *structure)
{
  GstElement *element = self->latency->element;

  if (g_atomic_int_get (&self->post_messages))
    gst_element_post_message (element, gst_message_new_element (GST_OBJECT (element), structure));
  else
    gst_structure_free (structure);
}

static void
announce (StenoPublisher *self, const GArray *words, gboolean final, const gchar *speaker)
{
  StenoRecord record = { .words = words,
    .final = final,
    .language = self->language,
    .speaker = speaker,
    .segment = &self->segment,
    .position = self->map.floor };
  GstStructure *structure = steno_record_to_structure (&record);

  g_signal_emit (self->latency->element, self->transcript_signal, 0, structure);
  post (self, structure);
}

static void
post_speech (StenoPublisher *self, gboolean speaking, GstClockTime timestamp, gboolean finalized)
{
  GstClockTime running_time = self->segment.format == GST_FORMAT_TIME
      ? gst_segment_to_running_time (&self->segment, GST_FORMAT_TIME, timestamp)
      : GST_CLOCK_TIME_NONE;

  GST_DEBUG_OBJECT (self->latency->element, "a turn %s at %" GST_TIME_FORMAT "%s",
      speaking ? "starts" : "ends", GST_TIME_ARGS (timestamp), finalized ? ", on request" : "");
  post (self,
      gst_structure_new ("steno-speech", "speaking", G_TYPE_BOOLEAN, speaking, "timestamp",
          G_TYPE_UINT64, timestamp, "running-time", G_TYPE_UINT64, running_time, "finalized",
          G_TYPE_BOOLEAN, finalized, NULL));
}

/* Words */

/* They keep the engine's times. */
static GArray *
copy_words (const StenoWord *words, guint n_words)
{
  GArray *copy = steno_words_new ();

  for (guint i = 0; i < n_words; i++) {
    steno_words_append (copy,
        &(StenoTimedWord){ .text = (gchar *) words[i].text,
            .start = words[i].start_ns,
            .end = words[i].end_ns,
            .confidence = words[i].confidence,
            .space_before = words[i].space_before,
            .fragment = words[i].fragment });
  }
  return copy;
}

/* Turns the engine's times into timestamps. */
static void
place_words (StenoPublisher *self, GArray *words)
{
  GstClockTime previous_end = 0;

  for (guint i = 0; i < words->len; i++) {
    StenoTimedWord *word = steno_words_at (words, i);

    word->start = MAX (steno_time_map_lookup (&self->map, word->start), previous_end);
    word->end = MAX (steno_time_map_lookup (&self->map, word->end), word->start + GST_MSECOND);
    previous_end = word->end;
  }
}

/* An empty partial withdraws the previous one. */
static void
announce_partial (StenoPublisher *self, GArray *words)
{
  g_autofree gchar *previous = self->partial;
  const gchar *speaker =
      words->len > 0 ? find_speaker (self, steno_words_at (words, 0)) : self->speaker;

  self->partial = words->len > 0 ? steno_words_join (words, 0, words->len) : NULL;
  place_words (self, words);
  if (g_strcmp0 (self->partial, previous) != 0)
    announce (self, words, FALSE, speaker);
}

/* Without words, if @update has none. */
static void
send_update (StenoPublisher *self, StenoUpdate update)
{
  g_autoptr (GArray) none = update.words ? NULL : steno_words_new ();

  update.words = update.words ? update.words : none;
  update.language = self->language;
  update.speaker = self->speaker;
  update.run = self->run;
  steno_audio_pad_add_update (self->audio_pad, &update);
  steno_text_pad_add_update (self->text_pad, &update);
}

/* By the clock when live, else by the audio that had to be heard. */
static void
note_delay (StenoPublisher *self, guint64 start_ns, guint64 heard_ns)
{
  GstClockTimeDiff age = steno_latency_get_age (
      self->latency, &self->segment, steno_time_map_lookup (&self->map, start_ns));

  steno_element_stats_note_delay (
      self->stats, MAX (MAX (age, GST_CLOCK_DIFF (start_ns, heard_ns)), 0));
}

/* Takes the first speaker's words from @words, and announces them. */
static GArray *
take_record (StenoPublisher *self, GArray *words)
{
  guint n_words = 0;

  if (words->len == 0)
    return steno_words_new ();
  change_speaker_until (self, get_speaker_time (steno_words_at (words, 0)));
  while (n_words < words->len &&
      g_strcmp0 (find_speaker (self, steno_words_at (words, n_words)), self->speaker) == 0)
    n_words++;

  GArray *record = steno_words_copy (words, 0, n_words);

  g_array_remove_range (words, 0, n_words);
  place_words (self, record);
  steno_time_map_pass (&self->map, 0, steno_words_last (record)->end);
  g_clear_pointer (&self->partial, g_free);
  announce (self, record, TRUE, self->speaker);
  return record;
}

/* Publishes and empties @words, in a record for each speaker, and settles up to settled_ns. */
static void
publish_finals (StenoPublisher *self, GArray *words, gboolean utterance_end)
{
  do {
    g_autoptr (GArray) record = take_record (self, words);
    guint64 settled_ns = words->len > 0 ? steno_words_at (words, 0)->start : self->settled_ns;
    GstClockTime settled = steno_time_map_lookup (&self->map, settled_ns);

    steno_time_map_pass (&self->map, settled_ns, settled);
    send_update (self,
        (StenoUpdate){ .words = record,
            .settled = settled,
            .utterance_end = utterance_end && words->len == 0 });
  } while (words->len > 0);
}

/* What may yet be added to the final words. */
static StenoMore
expect_more (StenoPublisher *self, const StenoResult *result, const GArray *finals)
{
  const GArray *latest = finals->len > 0 ? finals : self->replacer.held;

  if (result->utterance_end || result->turn_ended || latest->len == 0)
    return STENO_MORE_NOTHING;
  if (result->n_partial > 0)
    return result->words[result->n_final].fragment ? STENO_MORE_LETTERS : STENO_MORE_WORDS;
  return result->settled_ns < steno_words_last (latest)->end + FRAGMENT_WAIT ? STENO_MORE_LETTERS
                                                                             : STENO_MORE_WORDS;
}

static void
post_deferred_turn_end (StenoPublisher *self)
{
  if (self->finalizing && GST_CLOCK_TIME_IS_VALID (self->turn_end))
    post_speech (self, FALSE, self->turn_end, FALSE);
  self->turn_end = GST_CLOCK_TIME_NONE;
}

void
steno_publisher_add_result (StenoPublisher *self, const StenoResult *result)
{
  g_autoptr (GArray) heard = copy_words (result->words, result->n_final);
  g_autoptr (GArray) guessed = copy_words (result->words + result->n_final, result->n_partial);
  g_autoptr (GArray) finals =
      steno_replacer_add (&self->replacer, heard, expect_more (self, result, heard));
  g_autoptr (GArray) partials = steno_replacer_preview (&self->replacer, guessed);
  const GArray *held = self->replacer.held;
  const gchar *language = result->language ? result->language : STENO_LANGUAGE_UNKNOWN;

  if (heard->len + guessed->len > 0 || result->turn_ended)
    post_deferred_turn_end (self);
  if ((result->language != NULL || heard->len + guessed->len > 0) &&
      !g_str_equal (language, self->language)) {
    GST_DEBUG_OBJECT (self->latency->element, "the language is %s", language);
    self->language = g_intern_string (language);
  }
  if (result->speech_started)
    post_speech (self, TRUE, steno_time_map_estimate (&self->map, result->speech_start_ns), FALSE);
  if (finals->len > 0)
    note_delay (self, steno_words_at (finals, 0)->start, result->heard_ns);

  self->settled_ns = held->len > 0 ? steno_words_at (held, 0)->start : result->settled_ns;
  GST_LOG_OBJECT (self->latency->element,
      "%u final, %u held and %u partial words, settled %" GST_TIME_FORMAT " into the run",
      finals->len, held->len, result->n_partial, GST_TIME_ARGS (self->settled_ns));
  publish_finals (self, finals, result->utterance_end);
  /* Changes must not pile up during a silence. */
  if (self->settled_ns > FRAGMENT_WAIT)
    change_speaker_until (self, self->settled_ns - FRAGMENT_WAIT);
  announce_partial (self, partials);

  if (result->turn_ended) {
    self->turn_end = steno_time_map_estimate (&self->map, result->speech_end_ns);
    if (!self->finalizing)
      post_speech (self, FALSE, self->turn_end, FALSE);
  }
}

/* Boundaries */

/* A start or an end, at which no word is held and no partial result stands. */
static void
send_boundary (StenoPublisher *self, StenoUpdate update)
{
  g_autoptr (GArray) none = steno_words_new ();
  g_autoptr (GArray) rest = steno_replacer_add (&self->replacer, none, STENO_MORE_NOTHING);

  if (rest->len > 0)
    publish_finals (self, rest, FALSE);
  announce_partial (self, none);
  send_update (self, update);
}

void
steno_publisher_start (StenoPublisher *self, guint64 run, GstClockTime timestamp)
{
  self->run = run;
  restart_time (self);
  steno_time_map_add (&self->map, 0, timestamp);
  steno_time_map_pass (&self->map, 0, timestamp);
  send_boundary (self, (StenoUpdate){ .settled = timestamp, .run_start = TRUE });
}

void
steno_publisher_advance_unsettled (StenoPublisher *self, guint64 sample_ns)
{
  send_update (self, (StenoUpdate){ .settled = steno_time_map_lookup (&self->map, sample_ns) });
}

void
steno_publisher_break (StenoPublisher *self)
{
  send_boundary (self, (StenoUpdate){ .settled = self->map.floor, .utterance_end = TRUE });
}

void
steno_publisher_end_run (StenoPublisher *self, guint64 run, GstClockTime timestamp)
{
  self->run = run;
  send_boundary (self, (StenoUpdate){ .settled = timestamp, .run_end = TRUE });
}

void
steno_publisher_begin_finalize (StenoPublisher *self)
{
  self->finalizing = TRUE;
  self->turn_end = GST_CLOCK_TIME_NONE;
}

void
steno_publisher_end_finalize (StenoPublisher *self)
{
  gboolean engine_answered = GST_CLOCK_TIME_IS_VALID (self->turn_end);

  self->finalizing = FALSE;
  if (engine_answered)
    send_boundary (self,
        (StenoUpdate){ .settled = self->map.floor, .utterance_end = TRUE, .finalized = TRUE });
  post_speech (self, FALSE, engine_answered ? self->turn_end : self->map.floor, TRUE);
}

void
steno_publisher_add_event (StenoPublisher *self, GstEvent *event)
{
  if (GST_EVENT_TYPE (event) == GST_EVENT_SEGMENT) {
    gboolean first = self->segment.format != GST_FORMAT_TIME;

    gst_event_copy_segment (event, &self->segment);
    /* The text pad got that one at once. */
    if (first)
      return;
  }
  steno_text_pad_add_event (self->text_pad, event);
}
