/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "text/transcript.h"

#include <math.h>
#include <string.h>

#define LONG_PAUSE_NS 2000000000
#define MAX_UNIT_CHARS 10
#define MAX_WORD_BYTES 1024

void
steno_transcript_init (StenoTranscript *transcript)
{
  *transcript = (StenoTranscript){
    .words = g_array_sized_new (FALSE, FALSE, sizeof (StenoWord), 64),
    .text = g_string_sized_new (MAX_WORD_BYTES),
    .breaks = g_array_sized_new (FALSE, FALSE, sizeof (guint), 16),
    .languages = g_ptr_array_sized_new (64),
  };
}

void
steno_transcript_clear (StenoTranscript *transcript)
{
  g_array_unref (transcript->words);
  g_string_free (transcript->text, TRUE);
  g_array_unref (transcript->breaks);
  g_ptr_array_unref (transcript->languages);
}

void
steno_transcript_begin (StenoTranscript *transcript, guint64 heard_ns)
{
  g_array_set_size (transcript->words, 0);
  g_string_truncate (transcript->text, 0);
  g_array_set_size (transcript->breaks, 0);
  g_ptr_array_set_size (transcript->languages, 0);
  transcript->n_final = transcript->n_read_words = transcript->n_read_breaks = 0;
  transcript->turn_starts = transcript->turn_ends = FALSE;
  transcript->heard_ns = heard_ns;
}

void
steno_transcript_set_language (StenoTranscript *transcript, const gchar *language)
{
  transcript->language = language;
}

void
steno_transcript_end_turn (StenoTranscript *transcript, guint64 speech_end_ns, gboolean always)
{
  transcript->turn_ends = transcript->in_turn || always;
  transcript->in_turn = FALSE;
  transcript->result.speech_end_ns = MAX (speech_end_ns, transcript->result.speech_start_ns);
}

void
steno_transcript_end_utterance (StenoTranscript *transcript)
{
  if (transcript->in_utterance)
    g_array_append_val (transcript->breaks, transcript->n_final);
  transcript->in_utterance = FALSE;
}

/* Joins the tokens' bytes, leaving out what is no printable character, and trims the result. */
static void
spell (const StenoToken *tokens, guint n_tokens, gchar *text)
{
  gsize size = 0, kept = 0;

  for (guint i = 0; i < n_tokens && size + tokens[i].size < MAX_WORD_BYTES; i++) {
    for (gsize j = 0; j < tokens[i].size; j++)
      text[size++] = (gchar) tokens[i].bytes[j];
  }
  for (gsize i = 0, length; i < size; i += length) {
    gunichar c = g_utf8_get_char_validated (text + i, (gssize) (size - i));
    gboolean is_valid = g_unichar_validate (c);

    length = is_valid ? (gsize) g_unichar_to_utf8 (c, NULL) : 1;
    if (is_valid && g_unichar_isspace (c))
      c = ' ';
    if (is_valid && !g_unichar_iscntrl (c) && c != 0xFFFD)
      kept += g_unichar_to_utf8 (c, text + kept);
  }
  text[kept] = '\0';
  g_strstrip (text);
  /* No language sets these off with a space, as French does its "?". */
  if (g_str_has_suffix (text, " .") || g_str_has_suffix (text, " ,")) {
    gchar *space = strrchr (text, ' ');

    memmove (space, space + 1, strlen (space));
  }
}

static gboolean
ends_sentence (const gchar *text)
{
  static const gchar *const titles[] = { "Mr.", "Mrs.", "Ms.", "Dr.", "St.", "Prof.", "Sr.", "Sra.",
    "vs.", NULL };
  const gchar *end = text + strlen (text);
  gunichar last;

  if (g_strv_contains (titles, text) || g_str_has_suffix (text, "..."))
    return FALSE;
  do {
    end = g_utf8_prev_char (end);
    last = g_utf8_get_char (end);
  } while (end > text && g_utf8_strchr (" \"'»”’」』", -1, last));

  /* An initial, or the like of "U.S." */
  if (last == '.' && end > text && g_ascii_isupper (end[-1]) && (end - 1 == text || end[-2] == '.'))
    return FALSE;
  return g_utf8_strchr (".?!。？！؟।", -1, last) != NULL;
}

static void
append (StenoTranscript *transcript, StenoWord word, const gchar *text, gsize size)
{
  word.text = GSIZE_TO_POINTER (transcript->text->len);
  g_string_append_len (transcript->text, text, (gssize) size);
  g_string_append_c (transcript->text, '\0');
  g_array_append_val (transcript->words, word);
}

/* Appends @word in @n_units equal parts, and returns where the last one ends. */
static guint64
append_units (StenoTranscript *transcript, StenoWord word, const gchar *text, glong n_units)
{
  const guint64 unit_ns = MAX ((word.end_ns - word.start_ns) / n_units, STENO_MIN_WORD_NS);

  for (; n_units > 0; n_units--) {
    const gchar *end = g_utf8_offset_to_pointer (text, g_utf8_strlen (text, -1) / n_units);

    word.end_ns = word.start_ns + unit_ns;
    append (transcript, word, text, end - text);
    word.start_ns = word.end_ns;
    word.space_before = word.fragment = FALSE;
    text = end;
  }
  return word.end_ns;
}

static gdouble
get_confidence (const StenoToken *tokens, guint n_tokens)
{
  gdouble sum = 0;
  guint count = 0;

  for (guint i = 0; i < n_tokens; i++) {
    if (!tokens[i].is_mark || (count == 0 && i + 1 == n_tokens)) {
      sum += log (MAX (tokens[i].probability, 1e-6));
      count++;
    }
  }
  return exp (sum / count);
}

static gboolean
has_letters (const StenoToken *tokens, guint n_tokens)
{
  while (n_tokens > 0 && tokens[n_tokens - 1].is_mark)
    n_tokens--;
  return n_tokens > 0;
}

/* The earliest time at which one more word may start. */
static guint64
get_free_ns (const StenoTranscript *transcript)
{
  const GArray *words = transcript->words;
  guint64 taken_ns = words->len ? g_array_index (words, StenoWord, words->len - 1).end_ns : 0;

  return MAX (taken_ns, transcript->settled_ns);
}

void
steno_transcript_add (StenoTranscript *transcript, const StenoToken *tokens, guint n_tokens,
    gint64 start_ns, gint64 end_ns, gboolean is_final)
{
  const gint64 heard_ns = (gint64) transcript->heard_ns;
  gchar text[MAX_WORD_BYTES];
  gboolean can_split;
  StenoWord word;
  guint64 last_ns;

  spell (tokens, n_tokens, text);
  if (text[0] == '\0')
    return;
  can_split = tokens[n_tokens - 1].is_spaceless && !strchr (text, ' ');

  start_ns = MAX (MIN (start_ns, heard_ns - STENO_MIN_WORD_NS), (gint64) get_free_ns (transcript));
  word = (StenoWord){
    .start_ns = start_ns,
    .end_ns = MAX (MIN (end_ns, heard_ns), start_ns),
    .confidence = get_confidence (tokens, n_tokens),
    .fragment = !tokens[0].starts_word,
    .space_before = tokens[0].space_before,
  };

  if (is_final &&
      (word.start_ns >= transcript->last_end_ns + LONG_PAUSE_NS ||
          g_strcmp0 (transcript->language, transcript->last_language) != 0))
    steno_transcript_end_utterance (transcript);
  /* A mark that comes after its utterance has ended would open the next one. */
  if (word.fragment && !has_letters (tokens, n_tokens) && !transcript->in_utterance)
    return;
  if (!transcript->in_turn) {
    transcript->in_turn = transcript->turn_starts = TRUE;
    transcript->result.speech_start_ns = word.start_ns;
  }
  last_ns = append_units (transcript, word, text,
      can_split ? (g_utf8_strlen (text, -1) + MAX_UNIT_CHARS - 1) / MAX_UNIT_CHARS : 1);
  if (!is_final)
    return;

  transcript->n_final = transcript->words->len;
  while (transcript->languages->len < transcript->n_final)
    g_ptr_array_add (transcript->languages, (gpointer) transcript->language);
  transcript->last_language = transcript->language;
  transcript->last_end_ns = last_ns;
  transcript->in_utterance |= !word.fragment;
  if (ends_sentence (text))
    steno_transcript_end_utterance (transcript);
}

void
steno_transcript_end (StenoTranscript *transcript, guint64 earliest_ns, const gchar *language)
{
  for (guint i = 0; i < transcript->words->len; i++) {
    StenoWord *word = &g_array_index (transcript->words, StenoWord, i);

    word->text = transcript->text->str + GPOINTER_TO_SIZE (word->text);
  }
  if (transcript->words->len == 0 &&
      transcript->heard_ns >= transcript->last_end_ns + LONG_PAUSE_NS)
    steno_transcript_end_utterance (transcript);

  earliest_ns = MAX (MIN (earliest_ns, transcript->heard_ns), transcript->last_end_ns);
  transcript->settled_ns = MAX (transcript->settled_ns, earliest_ns);
  transcript->end_language = language;
  transcript->is_unread = TRUE;
}

const StenoResult *
steno_transcript_read (StenoTranscript *transcript)
{
  StenoResult *result = &transcript->result;
  guint end = transcript->n_final;

  if (!transcript->is_unread)
    return NULL;

  result->utterance_end = transcript->n_read_breaks < transcript->breaks->len;
  if (result->utterance_end)
    end = g_array_index (transcript->breaks, guint, transcript->n_read_breaks++);
  result->words = &g_array_index (transcript->words, StenoWord, transcript->n_read_words);
  result->n_final = end - transcript->n_read_words;
  result->language = result->n_final > 0 ? transcript->languages->pdata[end - 1] : NULL;
  if (!result->language)
    result->language = transcript->end_language;
  result->heard_ns = transcript->heard_ns;
  transcript->n_read_words = end;

  transcript->is_unread = end < transcript->n_final;
  result->speech_started = transcript->turn_starts;
  result->turn_ended = transcript->turn_ends && !transcript->is_unread;
  transcript->turn_starts = FALSE;
  result->n_partial = transcript->is_unread ? 0 : transcript->words->len - end;
  result->settled_ns =
      transcript->is_unread ? result->words[result->n_final].start_ns : transcript->settled_ns;
  return result;
}
