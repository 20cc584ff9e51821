/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From tokens to timed words, with no model.
 */
#include "models/whisper/policy.h"
#include "text/transcript.h"

#include <string.h>

#define MS G_GINT64_CONSTANT (1000000)
#define MAX_TOKENS 64

static guint
classify (gchar **pieces, StenoToken *tokens)
{
  guint n = 0;

  for (; pieces[n]; n++) {
    tokens[n] = (StenoToken){ n, (const guint8 *) pieces[n], strlen (pieces[n]), 0, 0.5f };
    steno_token_classify (&tokens[n], n > 0 ? &tokens[n - 1] : NULL);
  }
  return n;
}

/* Tokens are parted by |. In the result, / parts words and $ ends an utterance. */
static gchar *
assemble (const gchar *input)
{
  g_auto (GStrv) pieces = g_strsplit (input, "|", MAX_TOKENS);
  StenoToken tokens[MAX_TOKENS];
  const guint n = classify (pieces, tokens);
  GString *out = g_string_new (NULL);
  StenoTranscript transcript;
  const StenoResult *result;

  steno_transcript_init (&transcript);
  steno_transcript_begin (&transcript, 10000 * MS);
  for (guint i = 0, length; i < n; i += length) {
    length = steno_word_get_length (tokens + i, n - i);
    steno_transcript_add (&transcript, tokens + i, length, MS * 100 * i, MS * 100 * (i + 1), TRUE);
  }
  steno_transcript_end (&transcript, 0, "en");
  while ((result = steno_transcript_read (&transcript))) {
    for (guint i = 0; i < result->n_final; i++)
      g_string_append_printf (
          out, "/%s%s", result->words[i].space_before ? " " : "", result->words[i].text);
    g_string_append (out, result->utterance_end ? "$" : "");
  }
  steno_transcript_clear (&transcript);
  return g_string_free (out, FALSE);
}

static void
test_examples (void)
{
  static const gchar *const cases[][2] = {
    { " He| was|n't| ill|-|dis|posed|,| sir|.| No", "/ He/ wasn't/ ill-disposed,/ sir.$/ No" },
    { " Mr|.| J|.| Smith| of| the| U|.|S|.| left|...| then|!\"",
        "/ Mr./ J./ Smith/ of/ the/ U.S./ left.../ then!\"$" },
    { " It| is| $|3|.|50| or| 5|%", "/ It/ is/ $3.50/ or/ 5%" },
    { " ¿|Qué|?| «| Oui| »| !", "/ ¿Qué?$/ « Oui » !$" },
    { " 88|92| .| is| .|5| ,| so", "/ 8892.$/ is .5,/ so" },
    { "Hello| there", "/ Hello/ there" },
    { "今日|は|コ|ー|ヒ|ー|。|「|はい|」", "/今日/は/コー/ヒー。$/「はい」" },
    { "私|\xE3\x81|\xAF|\xE7|\x8C|\xAB|\xE3\x80|\x82", "/私/は/猫。$" },
    { "用|Linux|的", "/用/Linux/的" },
    { "ありがとうございました|。", "/ありがとうご/ざいました。$" },
    { " 안녕|하세요| 여러|분", "/ 안녕하세요/ 여러분" },
    { " caf|\xC3|\xA9| ok|\xFF|\xC3", "/ café/ ok" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *words = assemble (cases[i][0]);

    g_assert_cmpstr (words, ==, cases[i][1]);
  }
}

static void
test_late_rest_is_a_fragment (void)
{
  gchar *pieces[] = { " differ", "ences", NULL };
  StenoToken tokens[2];
  StenoTranscript transcript;
  const StenoResult *result;

  classify (pieces, tokens);
  steno_transcript_init (&transcript);
  for (guint i = 0; i < 2; i++) {
    steno_transcript_begin (&transcript, 1000 * MS);
    steno_transcript_add (&transcript, tokens + i, 1, 100 * MS, 300 * MS, TRUE);
    steno_transcript_end (&transcript, 0, "en");
    result = steno_transcript_read (&transcript);
    g_assert_cmpuint (result->n_final, ==, 1);
    g_assert_cmpint (result->words[0].fragment, ==, i == 1);
    g_assert_cmpint (result->words[0].space_before, ==, i == 0);
  }
  steno_transcript_clear (&transcript);
}

static void
test_late_mark_opens_no_utterance (void)
{
  gchar *pieces[] = { " 8892", ".", " Let", NULL };
  StenoToken tokens[3];
  StenoTranscript transcript;
  const StenoResult *result;

  classify (pieces, tokens);
  steno_transcript_init (&transcript);
  steno_transcript_begin (&transcript, 3000 * MS);
  steno_transcript_add (&transcript, tokens, 1, 100 * MS, 300 * MS, TRUE);
  steno_transcript_end (&transcript, 2900 * MS, "en");
  steno_transcript_begin (&transcript, 4000 * MS);
  steno_transcript_add (&transcript, tokens + 1, 1, 300 * MS, 300 * MS, TRUE);
  steno_transcript_add (&transcript, tokens + 2, 1, 3200 * MS, 3400 * MS, TRUE);
  steno_transcript_end (&transcript, 0, "en");
  g_assert_true (steno_transcript_read (&transcript)->utterance_end);
  result = steno_transcript_read (&transcript);
  g_assert_cmpuint (result->n_final, ==, 1);
  g_assert_cmpstr (result->words[0].text, ==, "Let");
  steno_transcript_clear (&transcript);
}

/* Text in several scripts, cut at random bytes, with some bytes damaged. */
static gchar **
make_pieces (GRand *rand)
{
  static const gchar text[] =
      " One, two. 今日はいい天気ですねありがとう。 ¿Qué? สวัสดี 😀 \n\xC2\xA0 да! 「x」 ";
  GPtrArray *pieces = g_ptr_array_new ();

  for (gint n = g_rand_int_range (rand, 0, MAX_TOKENS), at = 0; n > 0; n--) {
    gchar *piece =
        g_strndup (text + at, g_rand_int_range (rand, 1, g_rand_boolean (rand) ? 5 : 40));

    at = (at + (gint) strlen (piece)) % (gint) (sizeof text - 1);
    if (g_rand_int_range (rand, 0, 10) == 0)
      piece[0] = (gchar) g_rand_int_range (rand, 1, 256);
    g_ptr_array_add (pieces, piece);
  }
  g_ptr_array_add (pieces, NULL);
  return (gchar **) g_ptr_array_free (pieces, FALSE);
}

static void
check_result (const StenoResult *result, guint64 *free_ns)
{
  for (guint i = 0; i < result->n_final + result->n_partial; i++) {
    const StenoWord *word = &result->words[i];

    g_assert_true (g_utf8_validate (word->text, -1, NULL));
    g_assert_cmpuint (strlen (word->text), >, 0);
    g_assert_false (g_unichar_isspace (g_utf8_get_char (word->text)));
    g_assert_null (strchr (word->text, '\n'));
    g_assert_cmpuint (word->start_ns, >=, *free_ns);
    g_assert_cmpuint (word->end_ns, >=, word->start_ns + MS);
    g_assert_true (word->confidence >= 0 && word->confidence <= 1);
    if (i < result->n_final)
      *free_ns = word->end_ns;
  }
  g_assert_cmpuint (result->settled_ns, >=, *free_ns);
  *free_ns = result->settled_ns;
}

static void
test_any_bytes_and_times (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  guint64 free_ns = 0, n_words = 0;
  StenoTranscript transcript;

  steno_transcript_init (&transcript);
  for (gint64 now = 0; now < 3000000 * MS; now += 1000 * MS) {
    g_auto (GStrv) pieces = make_pieces (rand);
    StenoToken tokens[MAX_TOKENS];
    const guint n = classify (pieces, tokens), n_final = g_rand_int_range (rand, 0, (gint) n + 1);
    const StenoResult *result;

    steno_transcript_begin (&transcript, now);
    for (guint i = 0, length; i < n; i += length) {
      length = steno_word_get_length (tokens + i, n - i);
      steno_transcript_add (&transcript, tokens + i, length,
          now + g_rand_int_range (rand, -3000, 100) * MS,
          now + g_rand_int_range (rand, -3000, 100) * MS, i < n_final);
    }
    steno_transcript_end (&transcript, MAX (now - g_rand_int_range (rand, 0, 3000) * MS, 0), NULL);
    while ((result = steno_transcript_read (&transcript))) {
      check_result (result, &free_ns);
      n_words += result->n_final;
    }
  }
  g_assert_cmpuint (n_words, >, 10000);
  steno_transcript_clear (&transcript);
}

static void
test_policy (gconstpointer english)
{
  const gboolean is_english = GPOINTER_TO_INT (english);
  StenoWhisperPolicy before = steno_whisper_policy_for_latency (0, is_english);

  g_assert_cmpint (before.latency, ==, STENO_MIN_LATENCY_MS / 20);
  for (guint latency_ms = STENO_MIN_LATENCY_MS; latency_ms < 40000; latency_ms += 7) {
    StenoWhisperPolicy policy = steno_whisper_policy_for_latency (latency_ms, is_english);

    g_assert_cmpint (policy.step, >=, before.step);
    g_assert_cmpint ((policy.step + policy.hold) * 20, <=, latency_ms);
    g_assert_cmpint (policy.step, <, policy.window);
    before = policy;
  }
  g_assert_cmpint (steno_whisper_policy_for_latency (G_MAXUINT, is_english).step, ==, before.step);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/words/examples", test_examples);
  g_test_add_func ("/words/late-rest-is-a-fragment", test_late_rest_is_a_fragment);
  g_test_add_func ("/words/late-mark-opens-no-utterance", test_late_mark_opens_no_utterance);
  g_test_add_func ("/words/any-bytes-and-times", test_any_bytes_and_times);
  g_test_add_data_func ("/words/policy/english", GINT_TO_POINTER (TRUE), test_policy);
  g_test_add_data_func ("/words/policy/others", GINT_TO_POINTER (FALSE), test_policy);
  return g_test_run ();
}
