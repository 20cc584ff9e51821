/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns an update's words into results: valid text, ordered times, and one result an utterance.
 */
#pragma once

#include "steno.h"
#include "text/token.h"

#define STENO_MIN_WORD_NS 1000000

typedef struct {
  GArray *words;  /* StenoWord; text holds an offset into the string until the results are read */
  GString *text;  /* the words' texts, each with its NUL */
  GArray *breaks; /* guint: the counts of final words at which utterances end */
  GPtrArray *languages;       /* of each final word; NULL where none was set */
  const gchar *language;      /* of the final words to come */
  const gchar *last_language; /* of the last one */
  const gchar *end_language;
  guint n_final;
  guint n_read_words;
  guint n_read_breaks;
  gboolean is_unread;
  StenoResult result;

  guint64 heard_ns;
  guint64 settled_ns;
  guint64 last_end_ns; /* of the last final word */
  gboolean in_utterance;
  gboolean in_turn;
  gboolean turn_starts; /* in this update */
  gboolean turn_ends;
} StenoTranscript;

void steno_transcript_init (StenoTranscript *transcript);
void steno_transcript_clear (StenoTranscript *transcript);

/* An update is: begin, its final words, its partial words, end. */
void steno_transcript_begin (StenoTranscript *transcript, guint64 heard_ns);
/* For a recognizer whose language can change within an update: names, with a static string, that of
 * the final words that follow. A change ends the utterance. */
void steno_transcript_set_language (StenoTranscript *transcript, const gchar *language);
/* The times are estimates, which this puts in order. */
void steno_transcript_add (StenoTranscript *transcript, const StenoToken *tokens, guint n_tokens,
    gint64 start_ns, gint64 end_ns, gboolean is_final);
void steno_transcript_end_utterance (StenoTranscript *transcript);
/* Ends the turn with this update, if one has begun or @always. It has no partial words. */
void steno_transcript_end_turn (
    StenoTranscript *transcript, guint64 speech_end_ns, gboolean always);
/* No word will start before @earliest_ns. @language is for results whose words have none. */
void steno_transcript_end (StenoTranscript *transcript, guint64 earliest_ns, const gchar *language);

/* The update's next result, or NULL after its last. */
const StenoResult *steno_transcript_read (StenoTranscript *transcript);
