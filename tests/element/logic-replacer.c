/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Replacements: worked examples, then seeded streams that are cut at random.
 */
#include "logic.h"

#include "gst/text/replacer.h"

#include <steno.h>

#define MS GST_MSECOND
#define N_SEEDS 300

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoReplacer, steno_replacer_clear)

static void
start (StenoReplacer *replacer, const gchar *list)
{
  g_autoptr (GError) error = NULL;

  steno_replacer_init (replacer);
  steno_replacer_set_list (replacer, steno_replacements_parse (list, &error));
  g_assert_no_error (error);
}

/* Words of 100 ms. "+" marks a fragment, and "_" a unit with no space before it. */
static GArray *
parse_words (const gchar *text)
{
  g_auto (GStrv) texts = g_strsplit (text, " ", -1);
  GArray *words = steno_words_new ();

  for (guint i = 0; texts[i] != NULL; i++) {
    gboolean joined = *texts[i] == '+' || *texts[i] == '_';

    steno_words_append (words,
        &(StenoTimedWord){ .text = texts[i] + joined,
            .start = i * 100 * MS,
            .end = (i + 1) * 100 * MS,
            .confidence = 1.0 / (i + 1),
            .space_before = !joined,
            .fragment = *texts[i] == '+' });
  }
  return words;
}

/* Takes @words. */
static void
check_text (GArray *words, const gchar *expected)
{
  g_autofree gchar *text = steno_words_join (words, 0, words->len);

  g_assert_cmpstr (text, ==, expected);
  g_array_unref (words);
}

static void
check_add (StenoReplacer *replacer, const gchar *text, StenoMore more, const gchar *expected)
{
  g_autoptr (GArray) words = parse_words (text);

  check_text (steno_replacer_add (replacer, words, more), expected);
}

static void
check_preview (StenoReplacer *replacer, const gchar *text, const gchar *expected)
{
  g_autoptr (GArray) words = parse_words (text);

  check_text (steno_replacer_preview (replacer, words), expected);
}

static void
test_examples (void)
{
  static const gchar *const cases[][3] = {
    { "darn", "Darn, DARN! \"darn\" darned undarn", "***, ***! \"***\" darned undarn" },
    { "darn*", "darned darn undarn dar", "*** *** undarn dar" },
    { "darn", "gosh-darn-it darn's l'darn", "gosh-***-it ***'s l'***" },
    { "can=tin, isn't=is not", "can can't can’t isn’t", "tin can't can’t is not" },
    { "colour=color", "Colour colour.", "Color color." },
    { "i phone=iPhone, Steno=steno", "I phone, Steno", "iPhone, steno" },
    { "jon dashwood=John Dashwood", "Jon Jon Dashwood, jon", "Jon John Dashwood, jon" },
    { "oh=O, oh my=gosh, oh my days", "oh my oh my days oh", "gosh *** O" },
    { "ill disposed", "an ill-disposed man", "an *** man" },
    { "um=, you know=", "Um, it is, you know, so", "it is, so" },
    { "thousand=1\\,000", "a thousand", "a 1,000" },
    { "straße, café, ёж", "STRASSE cafe\xCC\x81 Ёж", "*** *** ***" },
    { "笨蛋，バカ", "你是笨 _蛋吗 _おバカさん", "你是***吗お***さん" },
    { "\xEF\xBB\xBF"
      "a b\r\n\r\n c\t=\td ;e,,",
        "a b c e f", "*** d *** f" },
    { " ,\n", "as it was", "as it was" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_auto (StenoReplacer) replacer;

    start (&replacer, cases[i][0]);
    check_add (&replacer, cases[i][1], STENO_MORE_NOTHING, cases[i][2]);
  }
}

static void
test_times (void)
{
  g_autoptr (GArray) heard = parse_words ("so a b c");
  g_auto (StenoReplacer) replacer;

  start (&replacer, "a b c=x y");

  g_autoptr (GArray) words = steno_replacer_add (&replacer, heard, STENO_MORE_NOTHING);

  g_assert_cmpuint (words->len, ==, 3);
  g_assert_cmpuint (steno_words_at (words, 1)->start, ==, 100 * MS);
  g_assert_cmpuint (steno_words_at (words, 1)->end, ==, 250 * MS);
  g_assert_cmpuint (steno_words_at (words, 2)->start, ==, 250 * MS);
  g_assert_cmpuint (steno_words_at (words, 2)->end, ==, 400 * MS);
  g_assert_cmpfloat (steno_words_at (words, 2)->confidence, ==, 0.25);
}

static void
test_holding (void)
{
  g_auto (StenoReplacer) replacer;

  start (&replacer, "darn, good grief");
  check_add (&replacer, "well good", STENO_MORE_WORDS, "well");
  check_preview (&replacer, "gri", "");
  check_preview (&replacer, "grief it is", "*** it is");
  check_preview (&replacer, "day da", "good day");
  check_add (&replacer, "grief da", STENO_MORE_LETTERS, "***");
  check_add (&replacer, "+rn", STENO_MORE_LETTERS, "");
  check_add (&replacer, "+ing other", STENO_MORE_LETTERS, "darning other");
}

/* Fragments that come when none was expected. */
static void
test_late_fragments (void)
{
  g_auto (StenoReplacer) replacer;

  start (&replacer, "darn");
  check_add (&replacer, "da", STENO_MORE_WORDS, "da");
  check_preview (&replacer, "+rn it", "*** it");
  check_add (&replacer, "+rn, it", STENO_MORE_WORDS, "***, it");
  check_add (&replacer, "+darn", STENO_MORE_WORDS, "***");
}

static void
test_errors (void)
{
  g_autofree gchar *long_word = g_strnfill (201, 'a');
  const gchar *const cases[][2] = { { "a, =b", "no word" }, { "a, ?!", "\"?!\"" },
    { "d*rn", "\"d*rn\"" }, { "caf\xE9", "UTF-8" }, { long_word, "200 bytes" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;

    g_assert_null (steno_replacements_parse (cases[i][0], &error));
    g_assert_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT);
    g_assert_nonnull (strstr (error->message, cases[i][1]));
  }
}

/* Takes @words. */
static void
append_text (GString *text, GArray *words)
{
  for (guint i = 0; i < words->len; i++) {
    const StenoTimedWord *word = steno_words_at (words, i);

    g_assert_true (*word->text != '\0' && strchr (word->text, ' ') == NULL);
    g_string_append_printf (text, "%s%s", word->space_before ? " " : "", word->text);
  }
  g_array_unref (words);
}

/* However the words come, the text is what a regular expression makes of the whole, and no partial
 * result shows a listed word. */
static void
test_random_cuts (void)
{
  static const gchar *const pieces[] = { "a", "b", "A", "ab", "ba", "c", "b,", "a-b" };
  g_autoptr (GRegex) listed =
      g_regex_new ("\\b(b[ ,-]+a[ ,-]+c|ab[ ,-]+b|ab|bac\\w*)\\b", G_REGEX_CASELESS, 0, NULL);

  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    g_autoptr (GString) said = g_string_new (NULL);
    g_autoptr (GString) sent = g_string_new (NULL);
    g_auto (StenoReplacer) replacer;
    gboolean may_join = FALSE;

    start (&replacer, "ab, ab b, b a c, bac*");
    for (guint step = 1; step <= 30; step++) {
      const gchar *piece = pieces[g_rand_int_range (random, 0, G_N_ELEMENTS (pieces))];
      /* A fragment is also read alone, so these are ones that start no listed word. */
      gboolean fragment = may_join && *piece == 'c';
      g_autofree gchar *text = g_strconcat (fragment ? "+" : "", piece, NULL);
      g_autoptr (GArray) words = parse_words (text);
      g_autoptr (GString) shown = g_string_new (sent->str);

      append_text (shown, steno_replacer_preview (&replacer, words));
      g_assert_false (g_regex_match (listed, shown->str, 0, NULL));
      append_text (said, g_array_ref (words));
      append_text (sent,
          steno_replacer_add (
              &replacer, words, step < 30 ? STENO_MORE_LETTERS : STENO_MORE_NOTHING));
      may_join = g_rand_boolean (random) && !g_str_has_suffix (piece, ",");
    }

    g_autofree gchar *expected =
        g_regex_replace_literal (listed, said->str, -1, 0, STENO_MASK, 0, NULL);

    g_assert_cmpstr (sent->str, ==, expected);
  }
}

static void
test_chinese_scripts (void)
{
  static const struct {
    const gchar *tags, *heard, *written;
  } cases[] = {
    { "zh-CN zh-Hans zho_SG.UTF-8 zh-Hans-TW", "无恥的 _職務, ok", "无耻的工作, ok" },
    { "zh-TW ZH-hant yue_HK zh-Hant-CN", "皇后在台北 +说话𠮷", "皇后在台北說話𠮷" },
    { "zh auto ja-CN", "无恥", "无恥" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_auto (GStrv) tags = g_strsplit (cases[i].tags, " ", -1);

    for (gchar **tag = tags; *tag; tag++) {
      g_auto (StenoReplacer) replacer;

      start (&replacer, "职务=工作");
      replacer.han_script = steno_language_get_script (*tag);
      check_add (&replacer, cases[i].heard, STENO_MORE_NOTHING, cases[i].written);
    }
  }
}

void
add_replacer_tests (void)
{
  g_test_add_func ("/replacer/examples", test_examples);
  g_test_add_func ("/replacer/times", test_times);
  g_test_add_func ("/replacer/holding", test_holding);
  g_test_add_func ("/replacer/late-fragments", test_late_fragments);
  g_test_add_func ("/replacer/chinese-scripts", test_chinese_scripts);
  g_test_add_func ("/replacer/errors", test_errors);
  g_test_add_func ("/replacer/random-cuts", test_random_cuts);
}
