/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Entries and texts are both cut into tokens: runs of letters and digits, or single characters of
 * a script without spaces. An entry's key is its tokens, case-folded, with a space between them.
 */
#include "gst/text/replacements.h"

#include <steno.h>
#include <string.h>

/* It bounds the prefixes that are kept, and the words that can be held back. */
#define LONGEST_KEY 200
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct {
  gchar *replacement;
  gchar *capitalised; /* for a match that starts with a capital */
} Rule;

struct StenoReplacements {
  GHashTable *rules;    /* key, with "*" if it takes any ending, to Rule */
  GHashTable *prefixes; /* every proper prefix of those */
};

typedef struct {
  gsize start;
  gsize end;
  gchar *folded;
} Token;

/* Tokens */

static gboolean
is_letter (gunichar character)
{
  return g_unichar_isalnum (character) || g_unichar_ismark (character);
}

static gboolean
stands_alone (gunichar character)
{
  switch (g_unichar_get_script (character)) {
    case G_UNICODE_SCRIPT_HAN:
    case G_UNICODE_SCRIPT_HIRAGANA:
    case G_UNICODE_SCRIPT_KATAKANA:
    case G_UNICODE_SCRIPT_KHMER:
    case G_UNICODE_SCRIPT_LAO:
    case G_UNICODE_SCRIPT_MYANMAR:
    case G_UNICODE_SCRIPT_THAI:
    case G_UNICODE_SCRIPT_TIBETAN:
      return TRUE;
    default:
      return FALSE;
  }
}

/* An apostrophe parts words, as in "Jon's" and "l'eau", but "can't" does not hold "can". */
static gboolean
is_negation (const gchar *text)
{
  gunichar character = g_utf8_get_char (text);

  if (character != '\'' && character != 0x2019)
    return FALSE;
  text = g_utf8_next_char (text);
  return g_ascii_tolower (*text) == 't' && !is_letter (g_utf8_get_char (text + 1));
}

static const gchar *
find_token_end (const gchar *start)
{
  gboolean alone = stands_alone (g_utf8_get_char (start));

  for (const gchar *end = g_utf8_next_char (start);; end = g_utf8_next_char (end)) {
    gunichar character = g_utf8_get_char (end);

    if (g_unichar_ismark (character) || (g_ascii_tolower (end[-1]) == 'n' && is_negation (end)))
      continue;
    if (alone || !is_letter (character) || stands_alone (character))
      return end;
  }
}

static gchar *
fold (const gchar *text, gsize size)
{
  g_autofree gchar *lower = g_utf8_casefold (text, size);
  g_autofree gchar *normal = g_utf8_normalize (lower, -1, G_NORMALIZE_NFKC);
  GString *folded = g_string_new (normal);

  g_string_replace (folded, "’", "'", 0);
  /* Turkish capital İ folds to i and a dot above. */
  g_string_replace (folded, "i\xCC\x87", "i", 0);
  return g_string_free (folded, FALSE);
}

static void
clear_token (gpointer token)
{
  g_free (((Token *) token)->folded);
}

static GArray *
tokenize (const gchar *text)
{
  GArray *tokens = g_array_new (FALSE, FALSE, sizeof (Token));

  g_array_set_clear_func (tokens, clear_token);
  for (const gchar *start = text, *end; *start != '\0'; start = end) {
    end = g_utf8_next_char (start);
    if (!is_letter (g_utf8_get_char (start)))
      continue;
    end = find_token_end (start);

    Token token = { .start = start - text, .end = end - text, .folded = fold (start, end - start) };

    g_array_append_val (tokens, token);
  }
  return tokens;
}

/* Parsing */

static void
free_rule (gpointer data)
{
  Rule *rule = data;

  g_free (rule->replacement);
  g_free (rule->capitalised);
  g_free (rule);
}

static gboolean
has_capitals (const gchar *text)
{
  g_autofree gchar *lower = g_utf8_strdown (text, -1);

  return !g_str_equal (lower, text);
}

/* An entry with no capitals follows the case of what it replaces. */
static Rule *
new_rule (const gchar *pattern, const gchar *replacement)
{
  Rule *rule = g_new (Rule, 1);
  GString *capitalised = g_string_new (replacement);

  if (*replacement != '\0' && !has_capitals (pattern) && !has_capitals (replacement)) {
    g_string_erase (capitalised, 0, g_utf8_next_char (replacement) - replacement);
    g_string_prepend_unichar (capitalised, g_unichar_totitle (g_utf8_get_char (replacement)));
  }
  *rule = (Rule){ .replacement = g_strdup (replacement),
    .capitalised = g_string_free (capitalised, FALSE) };
  return rule;
}

static gboolean
add_entry (StenoReplacements *self, const gchar *pattern, const gchar *replacement, GError **error)
{
  g_autoptr (GArray) tokens = tokenize (pattern);
  g_autoptr (GString) key = g_string_new (NULL);
  const gchar *star = strchr (pattern, '*');
  const gchar *fault = NULL;

  for (guint i = 0; i < tokens->len; i++)
    g_string_append_printf (key, "%s%s", i > 0 ? " " : "", g_array_index (tokens, Token, i).folded);
  if (tokens->len == 0)
    fault = "has no word to look for";
  else if (key->len > LONGEST_KEY)
    fault = "is longer than " G_STRINGIFY (LONGEST_KEY) " bytes";
  else if (star != NULL && star[1] != '\0')
    fault = "has a * before its end";
  if (fault != NULL) {
    g_autofree gchar *beginning =
        g_utf8_substring (pattern, 0, MIN (g_utf8_strlen (pattern, -1), 40));

    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "In replacements, the entry \"%s\" %s. Give WORDS to mask or WORDS=SPELLING, with commas "
        "or "
        "line breaks between entries.",
        beginning, fault);
    return FALSE;
  }
  g_string_append (key, star ? "*" : "");
  for (const gchar *end = key->str; *end != '\0'; end = g_utf8_next_char (end))
    g_hash_table_add (self->prefixes, g_strndup (key->str, end - key->str));
  g_hash_table_insert (self->rules, g_strdup (key->str), new_rule (pattern, replacement));
  return TRUE;
}

/* Reads up to one of @stops that no backslash precedes, or the end. */
static gchar *
read_field (const gchar **list, const gchar *stops)
{
  GString *field = g_string_new (NULL);

  for (; strchr (stops, **list) == NULL; *list = g_utf8_next_char (*list)) {
    if (**list == '\\' && (*list)[1] != '\0')
      ++*list;

    gunichar character = g_utf8_get_char (*list);
    gboolean blank = g_unichar_isspace (character) || g_unichar_iscntrl (character);

    g_string_append_unichar (field, blank ? ' ' : character);
  }
  return g_strstrip (g_string_free (field, FALSE));
}

StenoReplacements *
steno_replacements_parse (const gchar *list, GError **error)
{
  g_autoptr (StenoReplacements) self = g_new (StenoReplacements, 1);

  self->rules = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, free_rule);
  self->prefixes = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  if (!g_utf8_validate (list, -1, NULL)) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "replacements is not valid UTF-8. Convert the list, with iconv for example.");
    return NULL;
  }

  g_autoptr (GString) plain = g_string_new (list);

  /* Lists come from files, and from keyboards with other commas. */
  g_string_replace (plain, BYTE_ORDER_MARK, "", 0);
  for (const gchar *const *comma = (const gchar *[]){ "，", "、", "；", "،", NULL }; *comma;
       comma++)
    g_string_replace (plain, *comma, ",", 0);

  for (list = plain->str; *list != '\0'; list += *list != '\0') {
    g_autofree gchar *pattern = read_field (&list, "=,;\r\n");
    gboolean respells = *list == '=';

    list += respells;

    g_autofree gchar *spelling = read_field (&list, ",;\r\n");

    if ((*pattern != '\0' || respells) &&
        !add_entry (self, pattern, respells ? spelling : STENO_MASK, error))
      return NULL;
  }
  return g_steal_pointer (&self);
}

void
steno_replacements_free (StenoReplacements *self)
{
  g_hash_table_unref (self->rules);
  g_hash_table_unref (self->prefixes);
  g_free (self);
}

gboolean
steno_replacements_is_empty (const StenoReplacements *self)
{
  return g_hash_table_size (self->rules) == 0;
}

/* Matching */

/* The rule for @key, else the longest with a star within the last token, which starts at @last. */
static const Rule *
find_rule (const StenoReplacements *self, const GString *key, gsize last)
{
  const Rule *rule = g_hash_table_lookup (self->rules, key->str);

  for (gsize size = MIN (key->len, LONGEST_KEY); rule == NULL && size > last; size--) {
    gchar starred[LONGEST_KEY + 2];

    memcpy (starred, key->str, size);
    memcpy (starred + size, "*", sizeof "*");
    rule = g_hash_table_lookup (self->rules, starred);
  }
  return rule;
}

typedef struct {
  const Rule *rule; /* NULL without a match */
  guint n_tokens;
  gboolean undecided;
} Attempt;

static Attempt
match_at (const StenoReplacements *self, const GArray *tokens, guint first, StenoMore more)
{
  g_autoptr (GString) key = g_string_new (NULL);
  Attempt attempt = { .n_tokens = 1 };

  for (guint i = first; i < tokens->len; i++) {
    gsize last = key->len;

    g_string_append (key, g_array_index (tokens, Token, i).folded);

    const Rule *rule = find_rule (self, key, last);

    if (rule != NULL)
      attempt = (Attempt){ .rule = rule, .n_tokens = i + 1 - first };
    attempt.undecided = i + 1 == tokens->len && more == STENO_MORE_LETTERS &&
        (rule != NULL || g_hash_table_contains (self->prefixes, key->str));
    if (!g_hash_table_contains (self->prefixes, g_string_append_c (key, ' ')->str))
      return attempt;
  }
  attempt.undecided = more != STENO_MORE_NOTHING;
  return attempt;
}

GArray *
steno_replacements_find (
    const StenoReplacements *self, const gchar *text, StenoMore more, gsize *undecided)
{
  g_autoptr (GArray) tokens = tokenize (text);
  GArray *matches = g_array_new (FALSE, FALSE, sizeof (StenoMatch));

  *undecided = strlen (text);
  /* Punctuation has closed the last token. */
  if (tokens->len > 0 && g_array_index (tokens, Token, tokens->len - 1).end < *undecided)
    more = MIN (more, STENO_MORE_WORDS);

  for (guint i = 0; i < tokens->len;) {
    Attempt attempt = match_at (self, tokens, i, more);
    StenoMatch match = { .start = g_array_index (tokens, Token, i).start,
      .end = g_array_index (tokens, Token, i + attempt.n_tokens - 1).end };

    if (attempt.undecided) {
      *undecided = match.start;
      break;
    }
    if (attempt.rule != NULL) {
      gboolean capital = g_unichar_isupper (g_utf8_get_char (text + match.start));

      match.replacement = capital ? attempt.rule->capitalised : attempt.rule->replacement;
      g_array_append_val (matches, match);
    }
    i += attempt.n_tokens;
  }
  return matches;
}
