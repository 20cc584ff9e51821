/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A transcriber under test, in a GstHarness or a pipeline, with a record of all that it sends.
 */
#pragma once

#include "support.h"

#include <gst/audio/audio.h>
#include <gst/check/gstharness.h>
#include <steno.h>

#define MS GST_MSECOND
#define SPEECH_RATE 16000
#define SPEECH_CAPS                                                                                \
  "audio/x-raw,format=" GST_AUDIO_NE (F32) ",rate=16000,channels=1,layout=interleaved"
/* A flush or a stop takes milliseconds. This bound leaves room for a sanitizer on a busy machine.
 */
#define LONGEST_INTERRUPTION_S 10
/* The sentence that most tests use: 3.0 s and eight words. */
#define SHORT_SENTENCE 1

typedef struct {
  GstBuffer *buffer; /* or else an event */
  GstEvent *event;
} Output;

typedef struct Rig Rig;

struct Rig {
  GstElement *element;
  GstHarness *harness;  /* with a test clock that stands at 0; or else */
  GstElement *pipeline; /* whose transcriber is named "t" */
  GstBus *bus;
  GstClockTime next_pts; /* where rig_push goes on */
  GPtrArray *runs;       /* arrays of floats: the audio that the engine should have heard */

  /* Under the lock while the element runs. */
  GMutex lock;
  GCond changed;
  GArray *text;  /* Output, from src */
  GArray *audio; /* Output, from audio_src */
  GPtrArray *messages;
  gboolean hold_worker; /* the worker stands still in its next message, like a slow CPU */
  gboolean worker_held;
};

/* Setting up. @properties and @description are in gst-launch's syntax, and come on top of the tiny
 * model, English and one thread. All rigs of a process share a context, to save time. */

StenoContext *get_shared_context (void);
void rig_share_context (gboolean share);
Rig *rig_new (const gchar *properties);
void rig_start (Rig *rig, const gchar *text_caps, gboolean live);
/* rig_new, rig_start with timed text, and the caps and segment for speech. */
Rig *rig_new_playing (const gchar *properties, gboolean live);
/* "TRANSCRIBER" stands for the element with its usual properties. The pipeline stays in NULL. */
Rig *rig_new_pipeline (const gchar *description, ...) G_GNUC_PRINTF (1, 2);
/* Requests audio_src and records it. */
GstPad *rig_request_audio (Rig *rig);
/* Requests audio_src and returns a pad, linked to it, that takes everything. */
GstPad *rig_link_audio (Rig *rig);
void rig_free (Rig *rig);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Rig, rig_free)

/* Whether the element is installed. If not, the test is marked as skipped. */
gboolean require_element (const gchar *name);

/* Feeding a harness */

GstBuffer *make_audio (const float *samples, gsize n_samples, GstClockTime pts);
GstClockTime get_speech_duration (const StenoTestSpeech *speech);
/* In buffers of 100 ms from rig->next_pts on. @samples NULL is silence. */
void rig_push (Rig *rig, const float *samples, gsize n_samples);
/* Returns when the sentence starts. */
GstClockTime rig_push_sentence (Rig *rig, guint index);
void rig_push_silence (Rig *rig, GstClockTime duration);
void rig_push_segment (Rig *rig, GstClockTime start, GstClockTime base, gdouble rate);
/* Adds audio to the expected, as rig_push and rig_play_samples do. */
void rig_expect (Rig *rig, const float *samples, gsize n_samples);
/* The engine should start afresh here, as it does after rig_push_segment. */
void rig_expect_restart (Rig *rig);
void rig_set_clock (Rig *rig, GstClockTime time);
void rig_hold_worker (Rig *rig, gboolean hold);

/* Waiting. Each fails the test after a long time, and all but rig_wait_for_message on an error. */

typedef gboolean (*RigCondition) (Rig *rig, gconstpointer data);

/* @condition runs with the lock held. */
void rig_wait (Rig *rig, RigCondition condition, gconstpointer data);
void rig_wait_for_event (Rig *rig, GArray *outputs, GstEventType type);
/* Until the text pad has covered the time up to @position. */
void rig_wait_for_position (Rig *rig, GstClockTime position);
void rig_wait_for_audio (Rig *rig, GstClockTime position);
void rig_wait_for_text_caps (Rig *rig, const gchar *media_type);
void rig_wait_until_held (Rig *rig);
void rig_wait_until_loaded (Rig *rig);
/* The first message of @type. It belongs to the rig. */
GstMessage *rig_wait_for_message (Rig *rig, GstMessageType type);
/* Sends a harness EOS, or plays a pipeline, and waits for the end. */
void rig_finish (Rig *rig);
/* Sends the samples from the pipeline's appsrc, named "source", and waits for the end. */
void rig_play_samples (Rig *rig, const float *samples, gsize n_samples);
void rig_set_state (Rig *rig, GstState state);
/* Empties the record and the expected audio. */
void rig_forget (Rig *rig);

/* Reading the record */

typedef struct {
  const gchar *text;
  GstClockTime start;
  GstClockTime end;
} Word;

#define OUTPUT(outputs, index) (&g_array_index ((outputs), Output, (index)))
#define WORD(words, index) (&g_array_index ((words), Word, (index)))

gchar *get_buffer_text (GstBuffer *buffer);
const GstStructure *get_meta (GstBuffer *buffer);
gboolean get_boolean (const GstStructure *structure, const gchar *field);
guint64 get_uint64 (const GstStructure *structure, const gchar *field);
void append_words (GArray *words, const GstStructure *record);
gboolean is_utterance_end (const Output *output);

/* The buffers among @outputs, which keep them. */
GPtrArray *rig_get_buffers (Rig *rig, GArray *outputs);
/* The structures of the final or the partial results. */
GPtrArray *rig_get_results (Rig *rig, gboolean final);
/* The final results' words, and their text. */
GArray *rig_get_words (Rig *rig);
gchar *rig_get_transcript (Rig *rig);
/* The text buffers, with @separator between them. */
gchar *rig_get_text (Rig *rig, const gchar *separator);
GstClockTime rig_get_position (Rig *rig);
guint rig_count_messages (Rig *rig, GstMessageType type);
guint rig_count_utterances (Rig *rig);
guint64 rig_get_stat (Rig *rig, const gchar *name);

/* Checks */

/* The order of the text pad's events, a timeline without hole or overlap, and well-formed text. */
void rig_check_timeline (Rig *rig);
/* libsteno's text for @samples with the settings of @element. */
const gchar *get_engine_text (GstElement *element, const GArray *samples);
/* The transcript is exactly what libsteno makes of the expected audio, which holds sentences
 * @indices, a string of digits. With no audio expected, each sentence is a run of its own. */
void rig_check_transcript (Rig *rig, const gchar *indices);
/* For live or resampled audio, whose words can differ from libsteno's: the text is SHORT_SENTENCE,
 * @count times. Only the model's guess at "an ill-disposed" is left open. */
void check_short_sentences (const gchar *text, guint count);
void rig_check_short_sentences (Rig *rig, guint count);
/* The words from @first on begin with SHORT_SENTENCE, spoken from @start on. */
void check_sentence_time (const GArray *words, guint first, GstClockTime start);
/* The first of @words that starts at @time or later. */
guint find_word (const GArray *words, GstClockTime time);
/* @message is an error or warning in @domain whose text holds @phrase. */
void check_fault (GstMessage *message, GQuark domain, gint code, const gchar *phrase);
