/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stream/joiner.h"

#include "text/transcript.h"

#include <string.h>

StenoChunkResult *
steno_chunk_result_new (const StenoResult *result, guint64 offset_ns)
{
  const guint n_words = result->n_final + result->n_partial;
  gsize size = sizeof (StenoChunkResult) + n_words * sizeof (StenoWord);
  StenoChunkResult *copy;
  gchar *text;

  for (guint i = 0; i < n_words; i++)
    size += strlen (result->words[i].text) + 1;
  copy = g_malloc0 (size);
  copy->result = *result;
  copy->result.words = copy->words;
  copy->result.heard_ns += offset_ns;
  copy->result.settled_ns += offset_ns;
  copy->result.speech_start_ns += offset_ns;
  copy->result.speech_end_ns += offset_ns;
  text = (gchar *) (copy->words + n_words);
  for (guint i = 0; i < n_words; i++) {
    copy->words[i] = result->words[i];
    copy->words[i].text = text;
    copy->words[i].start_ns += offset_ns;
    copy->words[i].end_ns += offset_ns;
    text = g_stpcpy (text, result->words[i].text) + 1;
  }
  return copy;
}

/* A chunk's last words may have been pushed a few milliseconds past its end. */
static void
keep_order (StenoJoiner *joiner, StenoChunkResult *next)
{
  StenoResult *result = &next->result;
  guint64 free_ns = joiner->last.settled_ns;

  for (guint i = 0; i < result->n_final + result->n_partial; i++) {
    StenoWord *word = &next->words[i];

    word->start_ns = MAX (word->start_ns, free_ns);
    free_ns = word->end_ns = MAX (word->end_ns, word->start_ns + STENO_MIN_WORD_NS);
    if (i < result->n_final)
      result->settled_ns = MAX (result->settled_ns, free_ns);
  }
  result->settled_ns = MAX (result->settled_ns, joiner->last.settled_ns);
}

static void
end_cut_turn (StenoJoiner *joiner, StenoResult *result)
{
  result->turn_ended = TRUE;
  result->speech_end_ns = joiner->turn_end_ns;
  joiner->is_turn_cut = FALSE;
}

const StenoResult *
steno_joiner_add (StenoJoiner *joiner, StenoChunkResult *next)
{
  const guint64 over_ns = joiner->turn_end_ns + next->pause_ns;
  StenoResult *result = &next->result;

  if (joiner->is_turn_cut && result->speech_started) {
    if (result->speech_start_ns >= over_ns) {
      end_cut_turn (joiner, &joiner->last);
      return &joiner->last;
    }
    result->speech_started = joiner->is_turn_cut = FALSE;
  }
  if (next->end == STENO_CHUNK_CUT && result->turn_ended) {
    result->turn_ended = FALSE;
    joiner->is_turn_cut = TRUE;
    joiner->turn_end_ns = result->speech_end_ns;
  } else if (joiner->is_turn_cut &&
      (result->turn_ended || result->settled_ns >= over_ns || next->end == STENO_CHUNK_LAST)) {
    end_cut_turn (joiner, result);
  }

  keep_order (joiner, next);
  if (!result->language && result->n_final + result->n_partial == 0)
    result->language = joiner->last.language;
  joiner->last = (StenoResult){
    .words = joiner->no_words,
    .language = result->language,
    .heard_ns = result->heard_ns,
    .settled_ns = result->settled_ns,
  };
  return result;
}
