/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Matches are found in the words' joined text, and then carried back to the words.
 */
#include "gst/text/replacer.h"

#include "gst/text/han.h"

#include <string.h>

typedef struct {
  const GArray *words;
  GString *text;
  gsize *starts; /* of each word in the text */
  gsize *ends;
  GArray *matches;
  gsize undecided;
} Passage;

void
steno_replacer_init (StenoReplacer *self)
{
  *self = (StenoReplacer){ .held = steno_words_new (), .stem = g_string_new (NULL) };
}

void
steno_replacer_clear (StenoReplacer *self)
{
  steno_replacer_set_list (self, NULL);
  g_array_unref (self->held);
  g_string_free (self->stem, TRUE);
}

void
steno_replacer_reset (StenoReplacer *self)
{
  g_array_set_size (self->held, 0);
  g_string_truncate (self->stem, 0);
}

void
steno_replacer_set_list (StenoReplacer *self, StenoReplacements *list)
{
  g_clear_pointer (&self->list, steno_replacements_free);
  if (list != NULL && steno_replacements_is_empty (list))
    steno_replacements_free (list);
  else
    self->list = list;
}

static void
search (Passage *passage, const StenoReplacer *self, const gchar *stem, const GArray *words,
    StenoMore more)
{
  GString *text = g_string_new (stem);

  *passage = (Passage){ .words = words,
    .text = text,
    .starts = g_new (gsize, words->len),
    .ends = g_new (gsize, words->len) };
  for (guint i = 0; i < words->len; i++) {
    if (steno_words_at (words, i)->space_before)
      g_string_append_c (text, ' ');
    passage->starts[i] = text->len;
    passage->ends[i] = g_string_append (text, steno_words_at (words, i)->text)->len;
  }
  passage->matches = steno_replacements_find (self->list, text->str, more, &passage->undecided);
}

static void
clear_passage (Passage *passage)
{
  g_string_free (passage->text, TRUE);
  g_free (passage->starts);
  g_free (passage->ends);
  g_array_unref (passage->matches);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Passage, clear_passage)

/* Whether a match starts in the stem and ends in the words, or yet may. */
static gboolean
involves_stem (const Passage *passage)
{
  for (guint i = 0; i < passage->matches->len; i++) {
    const StenoMatch *match = &g_array_index (passage->matches, StenoMatch, i);

    if (match->start < passage->starts[0] && match->end > passage->starts[0])
      return TRUE;
  }
  return passage->undecided < passage->starts[0];
}

/* One past the last word that matches tie to word @first. */
static guint
find_group_end (const Passage *passage, guint first)
{
  guint end = first + 1;

  for (guint i = 0; i < passage->matches->len; i++) {
    const StenoMatch *match = &g_array_index (passage->matches, StenoMatch, i);

    while (end < passage->words->len && match->start < passage->ends[end - 1] &&
        match->end > passage->starts[end])
      end++;
  }
  return end;
}

/* The text from @start to @end with its matches replaced, or NULL if it has none. */
static gchar *
rewrite (const Passage *passage, gsize start, gsize end)
{
  g_autoptr (GString) text = g_string_new (NULL);
  gboolean only_removes = TRUE;
  gsize copied = start;

  for (guint i = 0; i < passage->matches->len; i++) {
    const StenoMatch *match = &g_array_index (passage->matches, StenoMatch, i);

    if (match->end <= start || match->start >= end)
      continue;

    /* A word whose stem has left is past respelling, but it can be kept from becoming whole. */
    const gchar *replacement = match->start < start ? STENO_MASK : match->replacement;

    g_string_append_len (text, passage->text->str + copied, MAX (match->start, copied) - copied);
    g_string_append (text, replacement);
    only_removes &= *replacement == '\0';
    copied = match->end;
  }
  if (copied == start)
    return NULL;
  g_string_append_len (text, passage->text->str + copied, end - copied);
  /* A word that is removed takes its punctuation with it. */
  return g_strdup (only_removes && !steno_text_has_letters (text->str) ? "" : text->str);
}

/* Appends the words of @text, which share the time of @whole evenly. */
static void
append_spread (GArray *words, const StenoTimedWord *whole, const gchar *text)
{
  g_auto (GStrv) parts = g_strsplit (text, " ", -1);
  guint n_parts = g_strv_length (parts);
  StenoTimedWord word = *whole;

  for (guint i = 0; i < n_parts; i++) {
    if (*parts[i] == '\0')
      continue;
    word.text = parts[i];
    word.end = whole->start + (whole->end - whole->start) * (i + 1) / n_parts;
    steno_words_append (words, &word);
    word.start = word.end;
    word.space_before = TRUE;
    word.fragment = FALSE;
  }
}

static void
append_group (GArray *words, const Passage *passage, guint first, guint end)
{
  g_autofree gchar *text = rewrite (passage, passage->starts[first], passage->ends[end - 1]);
  StenoTimedWord whole = *steno_words_at (passage->words, first);

  for (guint i = first + 1; i < end; i++) {
    whole.end = steno_words_at (passage->words, i)->end;
    whole.confidence = MIN (whole.confidence, steno_words_at (passage->words, i)->confidence);
  }
  if (text != NULL)
    append_spread (words, &whole, text);
  else
    steno_words_append (words, &whole);
}

/* Returns what the first @n_decided of @words become. */
static GArray *
replace (const StenoReplacer *self, const GArray *words, StenoMore more, guint *n_decided)
{
  *n_decided = words->len;
  if (self->list == NULL || words->len == 0)
    return steno_words_copy (words, 0, words->len);

  GArray *replaced = steno_words_new ();
  g_auto (Passage) passage;
  guint first = 0;

  /* A fragment is read with its stem, and else alone, which is how timed text would show it. */
  search (&passage, self, steno_words_at (words, 0)->fragment ? self->stem->str : "", words, more);
  if (steno_words_at (words, 0)->fragment && !involves_stem (&passage)) {
    clear_passage (&passage);
    search (&passage, self, "", words, more);
  }
  while (first < words->len) {
    guint end = find_group_end (&passage, first);

    if (passage.ends[end - 1] > passage.undecided)
      break;
    append_group (replaced, &passage, first, end);
    first = end;
  }
  *n_decided = first;
  return replaced;
}

static void
append_all (const StenoReplacer *self, GArray *words, const GArray *more_words)
{
  for (guint i = 0; i < more_words->len; i++) {
    steno_words_extend (words, steno_words_at (more_words, i));
    steno_han_convert (self->han_script, steno_words_last (words)->text);
  }
}

GArray *
steno_replacer_add (StenoReplacer *self, const GArray *words, StenoMore more)
{
  guint n_decided;

  append_all (self, self->held, words);

  GArray *replaced = replace (self, self->held, more, &n_decided);

  for (guint i = 0; i < n_decided; i++) {
    const StenoTimedWord *word = steno_words_at (self->held, i);

    if (!word->fragment)
      g_string_truncate (self->stem, 0);
    g_string_append (self->stem, word->text);
  }
  if (n_decided > 0)
    g_array_remove_range (self->held, 0, n_decided);
  return replaced;
}

GArray *
steno_replacer_preview (const StenoReplacer *self, const GArray *words)
{
  g_autoptr (GArray) all = steno_words_copy (self->held, 0, self->held->len);
  guint n_decided;

  append_all (self, all, words);
  return replace (self, all, STENO_MORE_LETTERS, &n_decided);
}
