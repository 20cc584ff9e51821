/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parakeet's work on text: a guess's words, the choice of a token, the tokenizer and the languages.
 */
#include "models/parakeet/bias.h"
#include "models/parakeet/languages.h"
#include "models/parakeet/phrase.h"
#include "models/parakeet/words.h"
#include "parakeet.h"
#include "support.h"

#include <math.h>
#include <string.h>

#define N_TOKENS 257

static const StenoParakeet *model;

/* "_he@10 llo@14" is two tokens with their frames; _ stands for a space. */
static GArray *
split (const gchar *guess)
{
  g_auto (GStrv) pieces = g_strsplit (guess, " ", -1);
  g_autoptr (GArray) tokens = g_array_new (FALSE, FALSE, sizeof (StenoToken));
  GArray *words = g_array_new (FALSE, FALSE, sizeof (StenoGuessedWord));

  for (guint i = 0; pieces[i]; i++) {
    StenoToken token = {
      .bytes = (const guint8 *) g_strdelimit (pieces[i], "_", ' '),
      .size = strcspn (pieces[i], "@"),
      .frame = g_ascii_strtoll (strchr (pieces[i], '@') + 1, NULL, 10),
      .unbanned = 1.0f / (float) (1 << i),
    };

    steno_token_classify (&token, i ? &g_array_index (tokens, StenoToken, i - 1) : NULL);
    g_array_append_val (tokens, token);
  }
  steno_guessed_words_split (words, tokens);
  return words;
}

static void
test_split (void)
{
  g_autoptr (GArray) list = split ("_He@10 l@14 lo@18 ,@30 _@40 Я@44 '@48 s@52 ?@56 .@60");
  g_autoptr (GArray) marks = split (".@0 ,@4");
  const StenoGuessedWord *words = (const StenoGuessedWord *) list->data;

  g_assert_cmpuint (marks->len, ==, 0);
  g_assert_cmpuint (list->len, ==, 2);
  g_assert_true (words[0].first == 0 && words[0].n_tokens == 4 && words[0].n_marks == 1);
  g_assert_true (words[0].frame == 10 && words[0].last_frame == 18);
  g_assert_cmpfloat_with_epsilon (words[0].probability, 0.5, 1e-6);
  g_assert_true (words[1].first == 4 && words[1].n_tokens == 6 && words[1].n_marks == 2);
  g_assert_true (words[1].frame == 44 && words[1].last_frame == 52);
  g_assert_true (words[1].n_letters == 2 && words[1].letters[0] == 0x44F);
}

/* @sound has a character for each 0.2 s: a vowel, a noise, or . for silence. In @guess, "no@10=0.6"
 * is a word with its frame and probability. Returns the words that are believed. */
static gchar *
believe (const gchar *sound, const gchar *guess, StenoHeard heard)
{
  g_autoptr (GArray) words = split (guess);
  const StenoFrames frames = { .end = 10 * (gint64) strlen (sound),
    .items = g_new0 (StenoFrame, 10 * strlen (sound)) };
  GString *believed = g_string_new (NULL);

  for (gint64 i = 0; i < frames.end; i++) {
    frames.items[i].is_voice = sound[i / 10] != '.';
    frames.items[i].has_pitch = sound[i / 10] == 'v';
  }
  for (guint i = 0; i < words->len; i++) {
    guess = strchr (guess, '=') + 1;
    g_array_index (words, StenoGuessedWord, i).probability = (float) g_ascii_strtod (guess, NULL);
  }
  for (guint i = 0; i < words->len; i++)
    g_string_append_c (believed, steno_phrase_is_believed (words, i, &frames, heard) ? '+' : '-');
  g_free (frames.items);
  return g_string_free (believed, FALSE);
}

static void
test_phrases (void)
{
  static const struct {
    const gchar *sound, *guess;
    StenoHeard heard;
    const gchar *believed;
  } cases[] = {
    { ".nv.......", "_five@12=0.55", STENO_HEARD_AFTER_NO_SPEECH, "+" },
    { ".nn.......", "_five@12=0.55", STENO_HEARD_AFTER_NO_SPEECH, "-" },
    { ".nn.......", "_five@12=0.55", STENO_HEARD_AMID_SPEECH, "+" },
    { ".nn.......", "_six@12=0.85", STENO_HEARD_AFTER_NO_SPEECH, "+" },
    { ".nv.......", "_what@12=0.2", STENO_HEARD_AMID_SPEECH, "-" },
    { ".vv.......", "_mm@12=0.95", STENO_HEARD_AFTER_NO_SPEECH, "-" },
    { "vvvvvvvvvv", "_yeah@12=0.55", STENO_HEARD_AFTER_NO_SPEECH, "-" },
    { "nnnnnnnn..", "_so@10=0.5 _break@25=0.8 _so@50=0.7", STENO_HEARD_AFTER_NO_SPEECH, "---" },
    { "..........", "_thank@10=0.66 _you@20=0.97", STENO_HEARD_AMID_SPEECH, "--" },
    { "..........", "_under@10=0.9 _the@20=0.99 _gate@30=0.95", STENO_HEARD_AMID_SPEECH, "+++" },
    { ".vv.......", "_no@12=0.95 _is@50=0.1 _not@60=0.8", STENO_HEARD_AFTER_NO_SPEECH, "+--" },
    { ".vvvv.....", "_one@10=0.99 _eight@30=0.99 _nine@52=0.64", STENO_HEARD_AMID_SPEECH, "++-" },
    { ".vvvv.v...", "_one@10=0.99 _eight@30=0.99 _nine@52=0.64", STENO_HEARD_AMID_SPEECH, "+++" },
    { ".vv..vvvvv", "_no@12=0.75", STENO_HEARD_ON_A_SECOND_LOOK, "+" },
    { ".nv.......", "_never@12=0.67", STENO_HEARD_ON_A_SECOND_LOOK, "+" },
    { ".nv.......", "_two@12=0.49", STENO_HEARD_ON_A_SECOND_LOOK, "+" },
    { ".nv.......", "_yeah@12=0.6", STENO_HEARD_ON_A_SECOND_LOOK, "-" },
    { ".nn.......", "_two@12=0.6", STENO_HEARD_ON_A_SECOND_LOOK, "-" },
    { "vvvvvvvvvv", "_going@10=0.2 _to@20=0.93 _do@30=0.1", STENO_HEARD_ON_A_SECOND_LOOK, "---" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *believed = believe (cases[i].sound, cases[i].guess, cases[i].heard);

    g_test_message ("%s %s", cases[i].sound, cases[i].guess);
    g_assert_cmpstr (believed, ==, cases[i].believed);
  }
}

static void
test_equal (void)
{
  g_autoptr (GArray) list = split ("_He@0 llo@4 ,@8 _hel@20 lo@24 _hell@40 "
                                   "_donaudampfschifffahrtsgesellschaft@60 "
                                   "_donaudampfschifffahrtsgesellschaften@90");
  const StenoGuessedWord *words = (const StenoGuessedWord *) list->data;

  g_assert_true (steno_guessed_word_equal (&words[0], &words[1]));
  g_assert_false (steno_guessed_word_equal (&words[1], &words[2]));
  g_assert_false (steno_guessed_word_equal (&words[3], &words[4]));
}

static void
test_match (void)
{
  static const struct {
    const gchar *out, *guess;
    guint n_out;
    const gchar *next;
  } cases[] = {
    { "", "_one@0", 0 },
    { "_one@0", "", 0 },
    /* Moved later, to where the next word was, and earlier. */
    { "_one@0 _two@10", "_one@12 _two@34 _three@40", 2 },
    { "_one@20 _two@40", "_one@8 _two@20 _three@38", 2 },
    /* Spelt anew, joined and parted. */
    { "_over@0 _their@16", "_over@0 _there@20 _is@30", 2 },
    { "_see@0 _any@12 _one@20", "_see@0 _anyone@14 _here@36", 2 },
    { "_see@0 _anyone@12", "_see@0 _any@12 _one@24 _here@36", 3 },
    { "_kissing@0 _Mr@20", "_kissing@4 _mister@24 _Jameson@40", 2, "_James@32" },
    { "_is@0 _going@8", "_is@4 _going@12 _on@24 _to@32", 2, "_to@20" },
    /* Gone, and a new word before it. */
    { "_well@0 _uh@20", "_well@0 _tomorrow@36", 1 },
    { "_went@0 _home@30", "_went@0 _back@16 _home@34 _then@50", 3 },
    /* Repeated. */
    { "_said@0 _no@16", "_said@4 _no@28 _no@40 _no@52", 2 },
    { "_said@0 _no@16 _no@28", "_said@4 _no@28 _no@40 _no@52", 3 },
    { "_no@0 _no@16 _no@32 _no@48 _no@64", "_no@0 _no@16 _no@32 _no@48 _no@68 _no@84", 5 },
    /* The same words much later are new ones. */
    { "_thank@0 _you@12", "_thank@100 _you@112", 0 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GArray) out = split (cases[i].out), guess = split (cases[i].guess);
    g_autoptr (GArray) after = split (cases[i].next ? cases[i].next : "");
    const StenoGuessedWord *next = after->len ? (const StenoGuessedWord *) after->data : NULL;
    StenoWordHistory history = { 0 };

    g_test_message ("%s", cases[i].guess);
    for (guint j = 0; j < out->len; j++)
      steno_word_history_add (&history, &g_array_index (out, StenoGuessedWord, j));
    g_assert_cmpuint (steno_word_history_match (&history, next, guess), ==, cases[i].n_out);
  }
}

static guint
find_token (const gchar *text)
{
  g_autoptr (GArray) tokens = steno_tokenizer_encode (model->tokenizer, text);

  g_assert_cmpuint (tokens->len, ==, 1);
  return g_array_index (tokens, guint, 0);
}

/* Whether @rival is chosen when it trails @best by @margin. Blank leads both. */
static gboolean
wins (const StenoBias *bias, guint *node, const gchar *rival, const gchar *best, float margin)
{
  float logits[N_TOKENS] = { [N_TOKENS - 1] = 200 };
  guint token;

  /* A digit must not take the place of a banned letter. */
  logits[find_token ("1")] = margin > 50 ? 99 : 0;
  logits[find_token (best)] = 100;
  logits[find_token (rival)] = 100 - margin;
  token = steno_bias_choose (bias, logits, find_token (best), node);
  g_assert_true (token == find_token (best) || token == find_token (rival));
  return token == find_token (rival);
}

static void
test_language_bans_scripts (void)
{
  StenoBias bias;
  guint node = 0;

  steno_bias_init (&bias, model, "ru", "k");
  g_assert_true (wins (&bias, &node, " я", " k", 90));
  g_assert_true (wins (&bias, &node, "я", "ß", 90));
  g_assert_false (wins (&bias, &node, "я", ",", 1));
  g_assert_false (wins (&bias, &node, "я", "1", 1));
  for (guint i = 0; i < 50; i++)
    steno_bias_note_final (&bias, find_token ("k"));
  steno_bias_forget (&bias);
  g_assert_true (wins (&bias, &node, " я", " k", 90));
  steno_bias_clear (&bias);

  steno_bias_init (&bias, model, "de", NULL);
  g_assert_true (wins (&bias, &node, "ß", "я", 90));
  steno_bias_clear (&bias);
}

static void
test_script_follows_the_speech (void)
{
  StenoBias bias;
  guint node = 0;

  steno_bias_init (&bias, model, NULL, NULL);
  steno_bias_note_final (&bias, find_token ("k"));
  g_assert_false (wins (&bias, &node, "k", "я", 0.1f));
  for (guint i = 0; i < 50; i++)
    steno_bias_note_final (&bias, find_token (i % 3 ? "k" : ","));
  g_assert_true (wins (&bias, &node, "k", "я", 1));
  g_assert_false (wins (&bias, &node, "k", "я", 20));
  for (guint i = 0; i < 50; i++)
    steno_bias_note_final (&bias, find_token ("я"));
  g_assert_true (wins (&bias, &node, "я", "k", 1));
  steno_bias_forget (&bias);
  g_assert_false (wins (&bias, &node, "я", "k", 0.1f));
  steno_bias_clear (&bias);
}

static void
test_prompt_boosts_phrases (void)
{
  StenoBias bias;
  guint node = 0;

  /* The last is typed as u and a combining diaeresis. */
  steno_bias_init (&bias, model, NULL, " kim l,, ;\r\nzoe;u\xcc\x88z");
  g_assert_false (wins (&bias, &node, "i", "e", 0.1f));
  g_assert_false (wins (&bias, &node, " k", " t", 10));
  g_assert_true (wins (&bias, &node, " k", " t", 0.5f));
  g_assert_true (wins (&bias, &node, "i", "e", 2));
  g_assert_true (wins (&bias, &node, "m", "n", 2));
  g_assert_true (wins (&bias, &node, " l", " t", 2));

  /* A phrase may begin a sentence, and another may begin within it. */
  g_assert_true (wins (&bias, &node, " K", " t", 0.5f));
  g_assert_true (wins (&bias, &node, " z", " t", 0.5f));
  g_assert_false (wins (&bias, &node, "i", "u", 0.1f));
  g_assert_false (wins (&bias, &node, "o", "u", 0.1f));
  g_assert_true (wins (&bias, &node, " ü", " t", 0.5f));
  steno_bias_clear (&bias);
}

static void
test_tokenizer (void)
{
  g_autoptr (GArray) tokens = steno_tokenizer_encode (model->tokenizer, " abc Да, 1 да<unk>");
  g_autoptr (GString) pieces = g_string_new (NULL);
  gsize size;

  for (guint i = 0; i < tokens->len; i++) {
    const guint8 *bytes =
        steno_tokenizer_get_bytes (model->tokenizer, g_array_index (tokens, guint, i), &size);

    g_string_append_printf (pieces, "%.*s|", (gint) size, bytes);
  }
  /* Characters that the vocabulary lacks are left out. */
  g_assert_cmpstr (pieces->str, ==, " ab|c| а|,| |1| д|а|u|n|k|");
  for (guint i = 0; i < 4; i++) {
    steno_tokenizer_get_bytes (model->tokenizer, i < 3 ? i : N_TOKENS - 1, &size);
    g_assert_cmpuint (size, ==, 0);
  }
}

static void
test_languages (void)
{
  g_autofree gchar *list = g_strjoinv (" ", (gchar **) model->languages);

  g_assert_cmpstr (list, ==, "bg de en fi ru");
  g_assert_cmpint (steno_parakeet_language_get_script ("uk"), ==, G_UNICODE_SCRIPT_CYRILLIC);
  g_assert_cmpint (steno_parakeet_language_get_script ("el"), ==, G_UNICODE_SCRIPT_GREEK);
  g_assert_cmpint (steno_parakeet_language_get_script ("es"), ==, G_UNICODE_SCRIPT_LATIN);
  g_assert_cmpint (steno_parakeet_language_get_script (NULL), ==, G_UNICODE_SCRIPT_COMMON);
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autoptr (StenoContext) context = steno_context_new ();
  StenoTestParakeet shape;

  g_test_init (&argc, &argv, NULL);
  steno_test_parakeet_init (&shape, "parakeet-mini-64");
  shape.n_tokens = N_TOKENS;
  steno_test_parakeet_write (&shape, folder);
  model = steno_parakeet_obtain (context, folder, NULL, NULL);
  g_assert_nonnull (model);

  g_test_add_func ("/words/split", test_split);
  g_test_add_func ("/words/equal", test_equal);
  g_test_add_func ("/words/match", test_match);
  g_test_add_func ("/words/phrases", test_phrases);
  g_test_add_func ("/bias/language-bans-scripts", test_language_bans_scripts);
  g_test_add_func ("/bias/script-follows-the-speech", test_script_follows_the_speech);
  g_test_add_func ("/bias/prompt-boosts-phrases", test_prompt_boosts_phrases);
  g_test_add_func ("/tokenizer/sentencepiece", test_tokenizer);
  g_test_add_func ("/languages/follow-the-vocabulary", test_languages);
  return g_test_run ();
}
