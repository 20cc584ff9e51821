/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages and updates from the engine's results.
 */
#include "gst/worker/publisher.h"

#include "gst/element/log.h"

void
steno_publisher_init (StenoPublisher *self, StenoLatency *latency, StenoTextPad *text_pad,
    StenoAudioPad *audio_pad, StenoElementStats *stats)
{
  *self = (StenoPublisher){ .latency = latency,
    .text_pad = text_pad,
    .audio_pad = audio_pad,
    .stats = stats,
    .post_messages = TRUE };
  steno_time_map_init (&self->map);
  steno_publisher_reset (self);
}

void
steno_publisher_clear (StenoPublisher *self)
{
  steno_time_map_clear (&self->map);
  g_free (self->partial);
}

void
steno_publisher_reset (StenoPublisher *self)
{
  gst_segment_init (&self->segment, GST_FORMAT_UNDEFINED);
  steno_time_map_reset (&self->map);
  g_clear_pointer (&self->partial, g_free);
  self->language = STENO_LANGUAGE_UNKNOWN;
}

static void
post (StenoPublisher *self, const GArray *words, gboolean final)
{
  StenoRecord record = { .words = words,
    .final = final,
    .language = self->language,
    .segment = &self->segment,
    .position = self->map.floor };

  if (g_atomic_int_get (&self->post_messages))
    steno_record_post (&record, self->latency->element);
}

/* An empty partial withdraws the previous one. */
static void
post_partial (StenoPublisher *self, const GArray *words)
{
  g_autofree gchar *previous = self->partial;

  self->partial = words->len > 0 ? steno_words_join (words, 0, words->len) : NULL;
  if (g_strcmp0 (self->partial, previous) != 0)
    post (self, words, FALSE);
}

static void
send_update (StenoPublisher *self, StenoUpdate *update)
{
  update->language = self->language;
  update->run = self->run;
  steno_audio_pad_add_update (self->audio_pad, update);
  steno_text_pad_add_update (self->text_pad, update);
}

/* A start or an end, at which no partial result stands. */
static void
send_boundary (StenoPublisher *self, StenoUpdate *update)
{
  g_autoptr (GArray) none = steno_words_new ();

  post_partial (self, none);
  update->words = none;
  send_update (self, update);
}

void
steno_publisher_start (StenoPublisher *self, guint64 run, GstClockTime timestamp)
{
  self->run = run;
  steno_time_map_reset (&self->map);
  steno_time_map_add (&self->map, 0, timestamp);
  steno_time_map_pass (&self->map, 0, timestamp);
  send_boundary (self, &(StenoUpdate){ .settled = timestamp, .run_start = TRUE });
}

void
steno_publisher_advance_unsettled (StenoPublisher *self, guint64 sample_ns)
{
  g_autoptr (GArray) none = steno_words_new ();

  send_update (self,
      &(StenoUpdate){ .words = none, .settled = steno_time_map_lookup (&self->map, sample_ns) });
}

void
steno_publisher_break (StenoPublisher *self)
{
  send_boundary (self, &(StenoUpdate){ .settled = self->map.floor, .utterance_end = TRUE });
}

void
steno_publisher_end_run (StenoPublisher *self, guint64 run, GstClockTime timestamp)
{
  self->run = run;
  send_boundary (self, &(StenoUpdate){ .settled = timestamp, .run_end = TRUE });
}

static GArray *
place_words (StenoPublisher *self, const StenoWord *words, guint n_words)
{
  GArray *placed = steno_words_new ();
  GstClockTime previous_end = 0;

  for (guint i = 0; i < n_words; i++) {
    GstClockTime start = steno_time_map_lookup (&self->map, words[i].start_ns);
    GstClockTime end = steno_time_map_lookup (&self->map, words[i].end_ns);

    start = MAX (start, previous_end);
    previous_end = MAX (end, start + GST_MSECOND);
    steno_words_extend (placed,
        &(StenoTimedWord){ .text = (gchar *) words[i].text,
            .start = start,
            .end = previous_end,
            .confidence = words[i].confidence,
            .space_before = words[i].space_before,
            .fragment = words[i].fragment });
  }
  return placed;
}

/* By the clock when live, else by the audio that had to be heard. */
static void
note_delay (StenoPublisher *self, const StenoResult *result, GstClockTime start)
{
  GstClockTimeDiff age = steno_latency_get_age (self->latency, &self->segment, start);
  GstClockTimeDiff heard = GST_CLOCK_DIFF (result->words[0].start_ns, result->heard_ns);

  steno_element_stats_note_delay (self->stats, MAX (MAX (age, heard), 0));
}

void
steno_publisher_add_result (StenoPublisher *self, const StenoResult *result)
{
  g_autoptr (GArray) finals = place_words (self, result->words, result->n_final);
  StenoUpdate update = { .words = finals, .utterance_end = result->utterance_end };

  if (result->language != NULL && !g_str_equal (result->language, self->language)) {
    GST_DEBUG_OBJECT (self->latency->element, "the language is %s", result->language);
    self->language = g_intern_string (result->language);
  }
  if (finals->len > 0) {
    note_delay (self, result, steno_words_at (finals, 0)->start);
    steno_time_map_pass (&self->map, 0, steno_words_last (finals)->end);
    g_clear_pointer (&self->partial, g_free);
    post (self, finals, TRUE);
  }
  update.settled = steno_time_map_lookup (&self->map, result->settled_ns);
  steno_time_map_pass (&self->map, result->settled_ns, update.settled);
  GST_LOG_OBJECT (self->latency->element,
      "%u final and %u partial words, settled %" GST_TIME_FORMAT, result->n_final,
      result->n_partial, GST_TIME_ARGS (update.settled));
  send_update (self, &update);

  g_autoptr (GArray) partials =
      place_words (self, result->words + result->n_final, result->n_partial);

  post_partial (self, partials);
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
