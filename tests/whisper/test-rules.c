/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whisper's streaming rules, against a stand-in for the model: seeded properties, and the ways in
 * which real models lose speech. With -m thorough it tries many more seeds.
 */
#include "stand-in.h"
#include "support.h"

#include <string.h>
#include <unistd.h>

#define FRAME_SAMPLES (STENO_SAMPLE_RATE / 50)
#define TALK_FRAMES 4500
#define BURST_FRAMES 22
#define BEAT_FRAMES 32
#define MIN_TURN_WORDS 8
#define LARGE_LAYERS 32
/* A seed takes a fraction of a second, so one that takes this long will never end. */
#define PATIENCE_S 120

typedef struct {
  GArray *samples;
  GArray *script;
  GString *text;
} Talk;

static StenoContext *context;
static const StenoWhisper *model;

static void
talk_clear (Talk *talk)
{
  g_array_unref (talk->samples);
  g_array_unref (talk->script);
  g_string_free (talk->text, TRUE);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Talk, talk_clear)

static void
add_noise (Talk *talk, GRand *rand, gint n_frames, gdouble amplitude)
{
  guint first = talk->samples->len;

  g_array_set_size (talk->samples, first + n_frames * FRAME_SAMPLES);
  for (guint i = first; i < talk->samples->len && amplitude > 0; i++)
    g_array_index (talk->samples, float, i) =
        (float) ((gint32) g_rand_int (rand) * amplitude / G_MAXINT32);
}

/* Steps @token on to the next that is a whole word, and appends that to @text. */
static void
add_next_word (guint *token, GString *text)
{
  for (;;) {
    gsize size, n_letters = 0;
    const guint8 *bytes = steno_tokenizer_get_bytes (model->checkpoint->tokenizer, ++*token, &size);

    for (gsize i = 0; i < size; i++)
      n_letters += g_ascii_islower (bytes[i]);
    if (size > 3 && bytes[0] == ' ' && n_letters == size - 1) {
      g_string_append_len (text, (const gchar *) bytes, (gssize) size);
      return;
    }
  }
}

static Talk
make_empty_talk (void)
{
  return (Talk){ .samples = g_array_new (FALSE, TRUE, sizeof (float)),
    .script = g_array_new (FALSE, FALSE, sizeof (ScriptedWord)),
    .text = g_string_new (NULL) };
}

/* Turns of speakers in a few languages, between pauses and stretches of sound without words. */
static Talk
make_talk (GRand *rand)
{
  Talk talk = make_empty_talk ();
  ScriptedWord word = { 0 };

  add_noise (&talk, rand, 20, 0);
  while (talk.samples->len < TALK_FRAMES * FRAME_SAMPLES) {
    gboolean is_speech = g_rand_int_range (rand, 0, 5) > 0;
    gint n_beats = MIN_TURN_WORDS + g_rand_int_range (rand, 0, g_rand_boolean (rand) ? 8 : 60);

    word.language = g_rand_int_range (rand, 0, 3);
    word.starts_turn = g_rand_boolean (rand);
    for (gint i = 0; i < n_beats; i++, word.starts_turn = FALSE) {
      word.frame = talk.samples->len / FRAME_SAMPLES + 3;
      add_noise (&talk, rand, BURST_FRAMES, 0.2);
      add_noise (&talk, rand, BEAT_FRAMES - BURST_FRAMES, 0);
      if (is_speech) {
        add_next_word (&word.token, talk.text);
        g_array_append_val (talk.script, word);
      }
    }
    if (g_rand_boolean (rand))
      add_noise (&talk, rand, g_rand_int_range (rand, 0, 200), 0);
  }
  return talk;
}

/* Appends the final words to @text, and checks what every result promises. */
static void
collect (StenoStream *stream, GString *text, guint64 *free_ns)
{
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  while (steno_stream_update (stream, &result, NULL, &error) && result) {
    for (guint i = 0; i < result->n_final + result->n_partial; i++) {
      const StenoWord *word = &result->words[i];

      g_assert_true (word->text[0] && g_utf8_validate (word->text, -1, NULL));
      g_assert_cmpuint (word->start_ns, >=, *free_ns);
      g_assert_cmpuint (word->end_ns, >, word->start_ns);
      g_assert_true (word->confidence >= 0 && word->confidence <= 1);
      if (i < result->n_final) {
        *free_ns = word->end_ns;
        g_string_append_printf (text, " %s", word->text);
      }
    }
    g_assert_cmpuint (result->settled_ns, >=, *free_ns);
    *free_ns = result->settled_ns;
  }
  g_assert_no_error (error);
}

static gchar *
transcribe (const Talk *talk, GRand *rand, StenoTask task)
{
  static const guint latencies_ms[] = { 1000, 1500, 2000, 3000, 7000, 20000, 30000, 30000 };
  const gint max_piece = g_rand_boolean (rand) ? 4000 : 300000;
  GString *text = g_string_new (NULL);
  g_autoptr (StenoStream) stream = NULL;
  StenoStreamOptions options;
  guint64 free_ns = 0;

  steno_stream_options_init (&options);
  options.model = steno_test_get_tiny_model ();
  options.device.backend = STENO_BACKEND_CPU;
  options.latency_ms = latencies_ms[g_rand_int_range (rand, 0, G_N_ELEMENTS (latencies_ms))];
  options.language = g_rand_int_range (rand, 0, 4) > 0 ? "auto" : "en";
  options.task = task;
  options.initial_prompt = g_rand_boolean (rand) ? talk->text->str : NULL;
  stream = steno_stream_new (context, &options, NULL, NULL);
  steno_stream_set_live (stream, g_rand_boolean (rand));

  for (guint at = 0, size; at < talk->samples->len; at += size) {
    size = g_rand_int_range (rand, 1, max_piece);
    size = MIN (size, talk->samples->len - at);
    steno_stream_feed (stream, &g_array_index (talk->samples, float, at), size);
    collect (stream, text, &free_ns);
  }
  steno_stream_finish (stream);
  collect (stream, text, &free_ns);
  g_assert_cmpuint (free_ns, >=, talk->samples->len / FRAME_SAMPLES * STENO_FRAME_NS);
  return g_string_free (text, FALSE);
}

/* The stand-in writes no marks, so any commas are those that break up a long run of words. */
static void
assert_text (const gchar *text, const gchar *expected, gboolean has_commas)
{
  g_auto (GStrv) clauses = g_regex_split_simple (" ?,", text, 0, 0);
  g_autofree gchar *words = g_strjoinv ("", clauses);

  g_assert_cmpstr (words, ==, expected);
  for (gchar **clause = clauses; has_commas && *clause; clause++)
    g_assert_cmpuint (steno_test_count_words (*clause), <=, 50);
}

static void
try_seed (guint seed, gboolean is_scripted)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_auto (Talk) talk = make_talk (rand);
  g_autofree gchar *text = NULL;

  g_test_message ("seed %u", seed);
  alarm (PATIENCE_S);
  if (seed % 4 >= 2)
    steno_test_make_voiced ((float *) talk.samples->data, talk.samples->len, rand);
  stand_in = (StandIn){ .rand = rand,
    .script = is_scripted ? talk.script : NULL,
    .failure_odds = seed % 3 == 0 ? 40 : 0,
    .move_odds = seed % 2 };
  text = transcribe (&talk, rand, seed % 5 == 4 ? STENO_TASK_TRANSLATE : STENO_TASK_TRANSCRIBE);
  if (is_scripted)
    assert_text (text, talk.text->str, seed % 5 != 4);
  /* However the model behaves, going back in the audio costs a bounded multiple. */
  g_assert_cmpuint (stand_in.n_encoded_frames, <, 40 * talk.samples->len / FRAME_SAMPLES);
}

static void
try_seeds (gconstpointer is_scripted)
{
  for (guint seed = 0; seed < (g_test_thorough () ? 3000u : 24u); seed++)
    try_seed (seed, GPOINTER_TO_INT (is_scripted));
}

/* With these seeds a quiet word, which the signal gate does not pass, follows a stretch's end. */
static void
test_translation_keeps_a_quiet_word (void)
{
  try_seed (319, TRUE);
  try_seed (1094, TRUE);
}

/* A short pause, and a buzz with a voice's pitch. Returns the frame for its token. */
static gint64
add_buzz (Talk *talk)
{
  const guint first = talk->samples->len + (BEAT_FRAMES - BURST_FRAMES) * FRAME_SAMPLES;

  add_noise (talk, NULL, BEAT_FRAMES, 0);
  for (guint at = first; at < talk->samples->len; at++)
    g_array_index (talk->samples, float, at) = (float) (at % 100) / 500 - 0.1f;
  return first / FRAME_SAMPLES + 3;
}

/* A sentence of words like @word, and a pause. */
static void
add_sentence (Talk *talk, ScriptedWord *word, guint n_words)
{
  for (guint i = 0; i < n_words; i++) {
    word->frame = add_buzz (talk);
    word->ends_sentence = i == n_words - 1;
    add_next_word (&word->token, talk->text);
    g_string_append_printf (talk->text, "%s/%s", word->ends_sentence ? "." : "",
        steno_whisper_language_get_code (word->language));
    g_array_append_val (talk->script, *word);
  }
  add_noise (talk, NULL, BEAT_FRAMES, 0);
}

/* As a file, each word must come once and in its own language. */
static void
check_file (const Talk *talk)
{
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (StenoStream) stream = NULL;
  StenoStreamOptions options;
  const StenoResult *result;

  stand_in = (StandIn){ .script = talk->script,
    .weighs_languages = TRUE,
    .is_large = model->config->encoder.n_layers >= LARGE_LAYERS };
  steno_stream_options_init (&options);
  options.model = steno_test_get_tiny_model ();
  options.latency_ms = 30000;
  stream = steno_stream_new (context, &options, NULL, NULL);
  steno_stream_feed (stream, (const float *) talk->samples->data, talk->samples->len);
  steno_stream_finish (stream);
  while (steno_stream_update (stream, &result, NULL, NULL) && result) {
    for (guint i = 0; i < result->n_final; i++)
      g_string_append_printf (text, " %s/%s", result->words[i].text, result->language);
  }
  g_assert_cmpstr (text->str, ==, talk->text->str);
}

static void
test_languages_in_turn (void)
{
  static const guint languages[] = { 0, 2, 0, 2, 1, 0, 1, 2 };
  g_auto (Talk) talk = make_empty_talk ();
  ScriptedWord word = { 0 };

  for (guint i = 0; i < G_N_ELEMENTS (languages); i++) {
    word.language = languages[i];
    add_sentence (&talk, &word, 7 + i % 3 * 2);
  }
  check_file (&talk);
}

static void
test_garbled_turn_is_judged_alone (void)
{
  g_auto (Talk) talk = make_empty_talk ();
  ScriptedWord word = { 0 };

  for (guint i = 0; i < 3; i++) {
    word.language = word.is_unheeded = i == 1;
    add_sentence (&talk, &word, 10);
  }
  check_file (&talk);
}

/* turbo jumps from a file's first words to a like phrase much later, and any model over a quiet
 * voice. */
static void
test_skipped_speech_is_heard (void)
{
  for (guint n_shy = 2; n_shy <= 20; n_shy += 6) {
    g_auto (Talk) talk = make_empty_talk ();
    ScriptedWord word = { 0 };

    for (guint i = 0; i < 4; i++) {
      word.is_shy = i % 2 == 0;
      add_sentence (&talk, &word, word.is_shy ? n_shy : 8);
    }
    check_file (&talk);
  }
}

static ScriptedWord *
get_word (const Talk *talk, guint index)
{
  return &g_array_index (talk->script, ScriptedWord, index);
}

static void
test_wordless_window_is_halved (void)
{
  /* The first ends wordless, and the second would be given up before its end. */
  for (guint n_words = 7; n_words <= 20; n_words += 13) {
    g_auto (Talk) talk = make_empty_talk ();
    ScriptedWord word = { 0 };

    add_sentence (&talk, &word, n_words);
    get_word (&talk, 0)->is_stammer = TRUE;
    check_file (&talk);
  }
}

/* A word is put on the "um" before it, so that its own sound seems to be skipped. */
static void
test_misplaced_word_comes_once (void)
{
  g_auto (Talk) talk = make_empty_talk ();
  ScriptedWord word = { 0 };
  gint64 um;

  add_sentence (&talk, &word, 1);
  um = add_buzz (&talk);
  add_buzz (&talk);
  add_sentence (&talk, &word, 6);
  get_word (&talk, 1)->wrong_frame = um;
  check_file (&talk);
}

static void
test_sentence_is_not_completed (void)
{
  g_auto (Talk) talk = make_empty_talk ();
  g_autoptr (GString) unsaid = g_string_new (NULL);
  ScriptedWord word = { 0 };

  add_sentence (&talk, &word, 4);
  add_next_word (&word.token, unsaid);
  word.frame += BEAT_FRAMES;
  word.is_unsure = TRUE;
  g_array_append_val (talk.script, word);
  check_file (&talk);
}

static void
test_large_encoder_hears_first_words (void)
{
  /* The stand-in runs no layer, so tiny can claim turbo's depth. */
  StenoWhisperConfig *config = (StenoWhisperConfig *) model->config;
  const guint n_layers = config->encoder.n_layers;
  g_auto (Talk) talk = make_empty_talk ();
  ScriptedWord word = { 0 };

  add_sentence (&talk, &word, 20);
  config->encoder.n_layers = LARGE_LAYERS;
  check_file (&talk);
  config->encoder.n_layers = n_layers;
}

static void
ignore_log (const gchar *domain, GLogLevelFlags level, const gchar *message, gpointer user_data)
{
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoContext) shared = context = steno_context_new ();

  g_test_init (&argc, &argv, NULL);
  if (!g_test_verbose ())
    g_log_set_handler (G_LOG_DOMAIN, G_LOG_LEVEL_DEBUG, ignore_log, NULL);
  model = steno_whisper_obtain (context, steno_test_get_tiny_model (), NULL, NULL);
  g_test_add_data_func ("/rules/every-word-comes-once", GINT_TO_POINTER (TRUE), try_seeds);
  g_test_add_data_func ("/rules/any-model-keeps-the-promises", GINT_TO_POINTER (FALSE), try_seeds);
  g_test_add_func ("/rules/languages-in-turn", test_languages_in_turn);
  g_test_add_func ("/rules/garbled-turn-is-judged-alone", test_garbled_turn_is_judged_alone);
  g_test_add_func ("/rules/skipped-speech-is-heard", test_skipped_speech_is_heard);
  g_test_add_func ("/rules/wordless-window-is-halved", test_wordless_window_is_halved);
  g_test_add_func ("/rules/misplaced-word-comes-once", test_misplaced_word_comes_once);
  g_test_add_func ("/rules/sentence-is-not-completed", test_sentence_is_not_completed);
  g_test_add_func ("/rules/translation-keeps-a-quiet-word", test_translation_keeps_a_quiet_word);
  g_test_add_func ("/rules/large-encoder-hears-first-words", test_large_encoder_hears_first_words);
  return g_test_run ();
}
