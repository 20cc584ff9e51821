/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "text/token.h"

#include "audio/frames.h"

#include <string.h>

/* From the first to the second of these counts of words, ever shorter pauses earn a comma. */
#define LONG_CLAUSE_WORDS 30
#define LONGEST_CLAUSE_WORDS 48

#define IS_CONTINUATION(byte) (((byte) &0xC0) == 0x80)
/* Stands in for the bytes of a character that the next token will bring. The first ones settle the
 * script, and with this one the result is a letter in the blocks that hold mostly letters. */
#define LIKELY_BYTE 0xA0

static gboolean
lacks_spaces (gunichar c)
{
  switch (g_unichar_get_script (c)) {
    case G_UNICODE_SCRIPT_HAN:
    case G_UNICODE_SCRIPT_HIRAGANA:
    case G_UNICODE_SCRIPT_KATAKANA:
    case G_UNICODE_SCRIPT_THAI:
    case G_UNICODE_SCRIPT_LAO:
    case G_UNICODE_SCRIPT_KHMER:
    case G_UNICODE_SCRIPT_MYANMAR:
    case G_UNICODE_SCRIPT_TIBETAN:
      return TRUE;
    default:
      return FALSE;
  }
}

/* Reads the character at @offset and steps over it. Returns 0 for what cannot be one. */
static gunichar
read_char (StenoToken *token, gsize *offset)
{
  gchar utf8[8];
  gsize length = (gsize) g_utf8_skip[token->bytes[*offset]];
  gsize present = MIN (length, token->size - *offset);
  gunichar c;

  memset (utf8, LIKELY_BYTE, sizeof utf8);
  memcpy (utf8, token->bytes + *offset, present);
  c = g_utf8_get_char_validated (utf8, (gssize) length);
  token->n_missing_bytes = length - present;
  *offset += present;
  return g_unichar_validate (c) ? c : 0;
}

/* Punctuation that some languages set off with a space, though it belongs to the word before. */
static gboolean
is_closing (gunichar c)
{
  return c != 0 && g_utf8_strchr (".,?!:;%»”…。、，？！", -1, c) != NULL;
}

static gboolean
breaks_without_space (gunichar first, const StenoToken *previous)
{
  if (g_unichar_type (first) == G_UNICODE_OPEN_PUNCTUATION)
    return previous->is_spaceless;
  return g_unichar_isalnum (first) && g_unichar_type (first) != G_UNICODE_MODIFIER_LETTER &&
      (previous->is_spaceless || lacks_spaces (first));
}

void
steno_token_classify (StenoToken *token, const StenoToken *previous)
{
  const gboolean has_space = token->size > 0 && token->bytes[0] == ' ';
  const guint n_owed = previous ? previous->n_missing_bytes : 0;
  gboolean has_letter = FALSE, is_continued;
  gunichar first = 0;
  gsize offset = 0;

  while (offset < token->size && IS_CONTINUATION (token->bytes[offset]))
    offset++;
  is_continued = offset > 0;
  token->n_missing_bytes = n_owed > offset && offset == token->size ? n_owed - offset : 0;
  token->is_spaceless = previous && previous->is_spaceless && !has_space;

  while (offset < token->size) {
    gunichar c = read_char (token, &offset);

    if (first == 0 && c != ' ')
      first = c;
    if (g_unichar_isalnum (c)) {
      has_letter = TRUE;
      if (g_unichar_type (c) != G_UNICODE_MODIFIER_LETTER)
        token->is_spaceless = lacks_spaces (c);
    }
  }

  if (!previous)
    token->starts_word = TRUE;
  else if (is_continued || !previous->is_spoken)
    token->starts_word = FALSE;
  else if (has_space)
    token->starts_word = has_letter || !is_closing (first);
  else
    token->starts_word = breaks_without_space (first, previous);

  token->space_before = previous ? token->starts_word && has_space : !token->is_spaceless;
  token->is_mark = !has_letter && !(is_continued && previous && !previous->is_mark);
  token->is_spoken = has_letter || (previous && !token->starts_word && previous->is_spoken);
}

gboolean
steno_token_equal (const StenoToken *a, const StenoToken *b)
{
  return a->size == b->size &&
      g_ascii_strncasecmp ((const gchar *) a->bytes, (const gchar *) b->bytes, a->size) == 0;
}

gboolean
steno_token_is_full_stop (const StenoToken *token)
{
  return token->is_mark && memchr (".?!", token->bytes[token->size - 1], 3);
}

guint
steno_token_count_digits (const StenoToken *token)
{
  guint count = 0;

  for (gsize i = 0; i < token->size; i++)
    count += g_ascii_isdigit (token->bytes[i]);
  return count;
}

guint
steno_word_get_length (const StenoToken *tokens, guint n_tokens)
{
  guint length = MIN (n_tokens, 1);

  while (length < n_tokens && !tokens[length].starts_word)
    length++;
  return length;
}

gint64
steno_word_get_frame (const StenoToken *tokens, guint n_tokens)
{
  guint i = 0;

  while (i + 1 < n_tokens && !tokens[i].is_spoken)
    i++;
  return tokens[i].frame;
}

gboolean
steno_token_ends_clause (const StenoToken *token)
{
  return token->is_mark && token->size > 0 && memchr (",.?!;:", token->bytes[token->size - 1], 6);
}

gboolean
steno_clause_needs_comma (guint n_words, gint64 gap)
{
  return n_words >= LONG_CLAUSE_WORDS &&
      MAX (gap, 0) >= 2 * (LONGEST_CLAUSE_WORDS - (gint64) n_words);
}

void
steno_tokens_log (const StenoToken *tokens, guint n_tokens, gint64 end, const gchar *remark)
{
  g_autoptr (GString) text = NULL;

  if (g_log_writer_default_would_drop (G_LOG_LEVEL_DEBUG, "steno-guess"))
    return;
  text = g_string_new (NULL);
  for (const StenoToken *token = tokens; token < tokens + n_tokens; token++)
    g_string_append_printf (text, "%.*s(%.2f s, %.2f)", (gint) token->size, token->bytes,
        STENO_FRAMES_TO_S (token->frame), token->unbanned);
  g_log ("steno-guess", G_LOG_LEVEL_DEBUG, "at %.2f s:%s%s", STENO_FRAMES_TO_S (end), text->str,
      remark);
}
