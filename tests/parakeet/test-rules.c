/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Seeded properties of Parakeet's streaming rules, against a stand-in for the model. With -m
 * thorough it tries many more seeds; STENO_TEST_SEED names a single one.
 */
#include "parakeet.h"
#include "stand-in.h"
#include "support.h"

#include <string.h>
#include <unistd.h>

#define FRAME_SAMPLES (STENO_SAMPLE_RATE / 50)
#define WORD_LEAD 2 /* frames of a word's sound before its first token */
#define MAX_DRIFT 20
#define MIN_SPAN_WORDS 8
/* A seed takes a fraction of a second, so one that takes this long will never end. */
#define PATIENCE_S 120
/* The other seeds still run, which shows how common the fault is. */
#define FAIL(...) (g_test_message ("FAILED: " __VA_ARGS__), g_test_fail ())

typedef struct {
  const gchar *name;
  guint n_seeds;
  guint n_frames;
  gboolean is_scripted;
  gboolean drops_spans;
  gboolean loses_words;        /* live passes, at the default latency */
  gboolean cuts_between_words; /* by ending turns and changing options */
  gboolean cuts_anywhere;
  gboolean has_no_marks;
} Property;

typedef struct {
  gint64 start, end;
  gchar text[8];
} Word;

typedef struct {
  GArray *samples;
  GArray *script; /* ScriptedToken */
  GArray *words;  /* Word */
  guint n_spans;
  gboolean has_no_marks;
} Talk;

/* What a stream has said so far. */
typedef struct {
  StenoStream *stream;
  const GArray *spoken; /* Word; NULL unless the stream must get each one right */
  GArray *words;        /* Word */
  guint64 free_ns;
  guint64 heard_ns;
  gboolean in_turn;
  guint n_turn_ends;
  guint n_unpunctuated;
  guint longest_clause;
} Hearing;

static StenoContext *context;
static const gchar *model_folder;
static const StenoParakeet *model;
static float noise[FRAME_SAMPLES * 50];

static void
talk_clear (Talk *talk)
{
  g_array_unref (talk->samples);
  g_array_unref (talk->script);
  g_array_unref (talk->words);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Talk, talk_clear)

static GArray *
encode (const gchar *text)
{
  return steno_tokenizer_encode (model->tokenizer, text);
}

static guint
find_token (const gchar *text)
{
  g_autoptr (GArray) tokens = encode (text);

  g_assert_cmpuint (tokens->len, ==, 1);
  return g_array_index (tokens, guint, 0);
}

static gint64
get_length (const Talk *talk)
{
  return talk->samples->len / FRAME_SAMPLES;
}

static void
add_silence (Talk *talk, gint n_frames)
{
  g_array_set_size (talk->samples, talk->samples->len + n_frames * FRAME_SAMPLES);
}

static void
add_burst (Talk *talk, gint64 n_frames)
{
  g_array_append_vals (talk->samples, noise, n_frames * FRAME_SAMPLES);
}

/* Some words are the last one again, or start as it did. */
static void
draw_text (const Talk *talk, GRand *rand, gchar *text)
{
  const gint n_letters = g_rand_int_range (rand, 1, 6), kind = g_rand_int_range (rand, 0, 10);

  for (gint i = 0; i < n_letters; i++)
    text[i] = (gchar) g_rand_int_range (rand, 'a', 'z' + 1);
  /* A lone "hm" or "uh" is refused on purpose. */
  text[0] += strchr ("hmu", text[0]) != NULL;
  if (kind < 2 && talk->words->len > 0)
    memcpy (text, g_array_index (talk->words, Word, talk->words->len - 1).text, kind ? 1 : 8);
}

static void
add_spelt_word (Talk *talk, const gchar *text, guint span)
{
  Word word = { .start = get_length (talk) };
  ScriptedToken token = { .frame = word.start + WORD_LEAD, .span = span };
  g_autofree gchar *spaced = g_strconcat (" ", text, NULL);
  g_autoptr (GArray) tokens = encode (spaced);

  g_strlcpy (word.text, text, sizeof word.text);
  for (guint i = 0; i < tokens->len; i++, token.frame += STAND_IN_TOKEN_FRAMES) {
    token.token = g_array_index (tokens, guint, i);
    token.flicker = token.token + 1;
    g_array_append_val (talk->script, token);
  }
  word.end = token.frame + 1;
  add_burst (talk, word.end - word.start);
  g_array_append_val (talk->words, word);
}

/* Punctuation may come long after its word. */
static void
add_gap (Talk *talk, GRand *rand, gint n_frames)
{
  if (!talk->has_no_marks && talk->script->len > 0 &&
      g_rand_int_range (rand, 0, n_frames > 12 ? 2 : 8) == 0) {
    ScriptedToken mark = g_array_index (talk->script, ScriptedToken, talk->script->len - 1);

    mark.token = mark.flicker = find_token (g_rand_boolean (rand) ? "." : ",");
    mark.frame = get_length (talk) + g_rand_int_range (rand, 0, MIN (n_frames, 70));
    mark.is_mark = TRUE;
    g_array_append_val (talk->script, mark);
  }
  add_silence (talk, n_frames);
}

static void
add_phrase (Talk *talk, GRand *rand, gint n_words, guint span)
{
  for (gint i = 0; i < n_words; i++) {
    Word word = { 0 };

    draw_text (talk, rand, word.text);
    add_spelt_word (talk, word.text, span);
    add_gap (talk, rand, g_rand_int_range (rand, 5, 12));
  }
}

/* Either a sentence that no live pass hears, or a last word that only the first ones do. */
static void
add_lost_words (Talk *talk, GRand *rand)
{
  const gboolean is_sentence = g_rand_boolean (rand);
  const guint first = talk->script->len;
  gint64 fades_at;

  if (is_sentence)
    add_phrase (talk, rand, g_rand_int_range (rand, 20, 40), 0);
  add_spelt_word (talk, "final", 0);
  fades_at = is_sentence ? 1 : get_length (talk) + 24;
  for (guint i = first; i < talk->script->len; i++)
    g_array_index (talk->script, ScriptedToken, i).fades_at = fades_at;
  add_silence (talk, g_rand_int_range (rand, 130, 200));
}

/* Phrases of any length, between pauses and stretches of sound without words. */
static Talk
make_talk (GRand *rand, const Property *property)
{
  Talk talk = {
    .samples =
        g_array_sized_new (FALSE, TRUE, sizeof (float), 2 * property->n_frames * FRAME_SAMPLES),
    .script = g_array_new (FALSE, FALSE, sizeof (ScriptedToken)),
    .words = g_array_new (FALSE, FALSE, sizeof (Word)),
    .has_no_marks = property->has_no_marks,
  };

  add_silence (&talk, g_rand_int_range (rand, 5, 60));
  if (property->has_no_marks)
    add_phrase (&talk, rand, 120, 0);
  while (get_length (&talk) < property->n_frames) {
    add_phrase (&talk, rand, g_rand_int_range (rand, 1, g_rand_boolean (rand) ? 5 : 50), 0);
    if (property->drops_spans && g_rand_boolean (rand)) {
      add_phrase (&talk, rand, MIN_SPAN_WORDS + g_rand_int_range (rand, 0, 20), ++talk.n_spans);
      continue;
    }
    if (property->loses_words) {
      add_lost_words (&talk, rand);
      continue;
    }
    if (g_rand_boolean (rand))
      add_gap (&talk, rand, g_rand_int_range (rand, 1, 180));
    for (gint n = g_rand_int_range (rand, -60, 25); n > 0; n--) {
      add_burst (&talk, 20);
      add_silence (&talk, 8);
    }
  }
  return talk;
}

static void
append_letters (Word *word, const gchar *text)
{
  for (gsize n = strlen (word->text); *text && n + 1 < sizeof word->text; text++) {
    if (g_ascii_isalpha (*text))
      word->text[n++] = g_ascii_tolower (*text);
  }
}

static void
take_final_word (Hearing *hearing, const StenoWord *heard)
{
  const Word word = { .start = (gint64) heard->start_ns / STENO_FRAME_NS };

  hearing->free_ns = heard->end_ns;
  if (!stand_in.script)
    return;
  hearing->n_unpunctuated += !heard->fragment;
  hearing->longest_clause = MAX (hearing->longest_clause, hearing->n_unpunctuated);
  if (strpbrk (heard->text, ",.?"))
    hearing->n_unpunctuated = 0;
  if (!heard->fragment)
    g_array_append_val (hearing->words, word);
  g_assert_cmpuint (hearing->words->len, >, 0);
  append_letters (&g_array_index (hearing->words, Word, hearing->words->len - 1), heard->text);
}

/* All but the newest partial word are the ones that follow the final words. */
static void
check_partial_words (Hearing *hearing, const StenoResult *result)
{
  for (guint i = 0; hearing->spoken && i + 1 < result->n_partial; i++) {
    const guint index = MIN (hearing->words->len + i, hearing->spoken->len - 1);
    const Word *spoken = &g_array_index (hearing->spoken, Word, index);
    Word word = { 0 };

    append_letters (&word, result->words[result->n_final + i].text);
    if (!g_str_equal (word.text, spoken->text)) {
      FAIL ("at frame %d, the partial word %s is not %s", (gint) spoken->start, word.text,
          spoken->text);
      hearing->spoken = NULL;
    }
  }
}

/* Checks what every result promises. */
static void
take_result (Hearing *hearing, const StenoResult *result)
{
  g_assert_cmpuint (result->heard_ns, >=, hearing->heard_ns);
  g_assert_false (result->speech_started && hearing->in_turn);
  hearing->heard_ns = result->heard_ns;
  hearing->in_turn |= result->speech_started;
  for (guint i = 0; i < result->n_final + result->n_partial; i++) {
    const StenoWord *word = &result->words[i];

    g_assert_true (hearing->in_turn);
    g_assert_true (word->text[0] && g_utf8_validate (word->text, -1, NULL));
    g_assert_false (word->text[0] == ' ' || g_str_has_suffix (word->text, " "));
    g_assert_false (word->fragment && word->space_before);
    g_assert_cmpuint (word->start_ns, >=, hearing->free_ns);
    g_assert_cmpuint (word->end_ns, >=, word->start_ns + 1000000);
    g_assert_true (word->confidence >= 0 && word->confidence <= 1);
    if (i < result->n_final)
      take_final_word (hearing, word);
  }
  check_partial_words (hearing, result);
  g_assert_cmpuint (result->settled_ns, >=, hearing->free_ns);
  hearing->free_ns = result->settled_ns;
  if (result->turn_ended) {
    g_assert_cmpuint (result->n_partial, ==, 0);
    hearing->in_turn = FALSE;
    hearing->n_turn_ends++;
  }
}

static void
drain (Hearing *hearing)
{
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  while (steno_stream_update (hearing->stream, &result, NULL, &error) && result)
    take_result (hearing, result);
  g_assert_no_error (error);
}

static StenoStream *
open_stream (GRand *rand, const Property *property)
{
  static const guint latencies_ms[] = { 1000, 1500, 1500, 2000, 11999, 12000, 30000 };
  const gboolean is_live = g_rand_boolean (rand);
  StenoStreamOptions options;
  StenoStream *stream;

  steno_stream_options_init (&options);
  options.model = model_folder;
  options.latency_ms = g_rand_boolean (rand)
      ? latencies_ms[g_rand_int_range (rand, 0, G_N_ELEMENTS (latencies_ms))]
      : (guint) g_rand_int_range (rand, 1000, g_rand_boolean (rand) ? 5000 : 30001);
  if (property->loses_words)
    options.latency_ms = STENO_DEFAULT_LATENCY_MS;
  if (property->cuts_between_words && g_rand_int_range (rand, 0, 4) == 0)
    options.end_of_turn_ms = g_rand_int_range (rand, 100, 3000);
  stream = steno_stream_new (context, &options, NULL, NULL);
  steno_stream_set_live (stream, is_live);
  g_test_message ("latency %u, end of turn %u, drift %d, failure odds %u%s", options.latency_ms,
      options.end_of_turn_ms, stand_in.drift, stand_in.failure_odds, is_live ? ", live" : "");
  return stream;
}

/* The words that are over before @sample. Sets @is_within if the next has begun. */
static guint
count_words_before (const Talk *talk, guint sample, gboolean *is_within)
{
  const Word *words = (const Word *) talk->words->data;
  guint n = 0;

  while (n < talk->words->len && words[n].end <= sample / FRAME_SAMPLES)
    n++;
  *is_within = n < talk->words->len && words[n].start < sample / FRAME_SAMPLES;
  return n;
}

/* Ends the turn or changes the options after @sample. Returns whether that cut a word. */
static gboolean
interfere (Hearing *hearing, const Talk *talk, guint sample, GRand *rand, const Property *property)
{
  const guint n_turn_ends = hearing->n_turn_ends;
  gboolean is_within;
  const guint n_spoken = count_words_before (talk, sample, &is_within);

  if (g_rand_boolean (rand)) {
    g_test_message ("configured at frame %u", sample / FRAME_SAMPLES);
    g_assert_true (steno_stream_configure (hearing->stream, g_rand_boolean (rand) ? "en" : "auto",
        g_rand_boolean (rand) ? "abc, b c" : NULL, STENO_TASK_TRANSCRIBE, NULL));
    return FALSE;
  }
  if (is_within && !property->cuts_anywhere)
    return FALSE;
  g_test_message ("turn ended at frame %u", sample / FRAME_SAMPLES);
  steno_stream_end_turn (hearing->stream);
  drain (hearing);
  g_assert_cmpuint (hearing->n_turn_ends, >, n_turn_ends);
  if (!property->cuts_anywhere && hearing->words->len != n_spoken)
    FAIL ("%u words are out at the turn's end, of %u", hearing->words->len, n_spoken);
  return is_within;
}

static gchar *
spell (const GArray *words, guint first, guint count)
{
  GString *text = g_string_new (NULL);

  for (guint i = first; i < words->len && i - first < count; i++)
    g_string_append_printf (text, " %s", g_array_index (words, Word, i).text);
  return g_string_free (text, FALSE);
}

/* A word that is cut in two may come as two wrong ones. */
static void
compare (const GArray *spoken, const GArray *heard, guint n_cut)
{
  g_autofree gchar *expected = spell (spoken, 0, G_MAXUINT), *actual = spell (heard, 0, G_MAXUINT);

  if (n_cut > 0) {
    const guint n_errors = steno_test_count_word_errors (expected, actual);

    if (n_errors > 2 * n_cut)
      FAIL ("%u errors from %u cuts", n_errors, n_cut);
    return;
  }
  for (guint i = 0; i < MAX (spoken->len, heard->len); i++) {
    const Word *word = &g_array_index (spoken, Word, MIN (i, spoken->len - 1));

    if (i >= MIN (spoken->len, heard->len) ||
        !g_str_equal (word->text, g_array_index (heard, Word, i).text) ||
        ABS (word->start - g_array_index (heard, Word, i).start) > MAX_DRIFT + 10) {
      g_autofree gchar *wanted = spell (spoken, MAX (i, 4) - 4, 10);
      g_autofree gchar *got = spell (heard, MAX (i, 4) - 4, 10);

      FAIL ("near frame %d,%s came as%s", (gint) word->start, wanted, got);
      return;
    }
  }
}

static void
try_seed (const Property *property, guint seed)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (seed);
  g_auto (Talk) talk = make_talk (rand, property);
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (Word));
  const gint max_piece = g_rand_boolean (rand) || property->loses_words ? 4000 : 200000;
  const gsize n_rows = get_length (&talk) / STENO_PARAKEET_ROW_FRAMES;
  const gboolean has_holes =
      property->cuts_anywhere || property->drops_spans || property->loses_words;
  Hearing hearing = { .spoken = has_holes ? NULL : talk.words, .words = words };
  gsize heap_bytes;
  guint n_cut = 0;

  g_test_message ("seed %u", seed);
  alarm (PATIENCE_S);
  if (seed % 4 >= 2 && !property->is_scripted)
    steno_test_make_voiced ((float *) talk.samples->data, talk.samples->len, rand);
  stand_in = (StandIn){
    .rand = rand,
    .script = property->is_scripted ? talk.script : NULL,
    .edge_mark = find_token ("?"),
    .drift = g_rand_int_range (rand, 0, MAX_DRIFT + 1),
    .failure_odds = seed % 3 == 0 ? 20 : 0,
    .move_odds = seed % 2,
  };
  hearing.stream = open_stream (rand, property);
  heap_bytes = steno_test_get_heap_bytes ();
  for (guint at = 0, size; at < talk.samples->len; at += size) {
    size = g_rand_int_range (rand, 1, max_piece);
    size = MIN (size, talk.samples->len - at);
    steno_stream_feed (hearing.stream, &g_array_index (talk.samples, float, at), size);
    if (property->cuts_between_words && seed % 4 > 0 &&
        g_rand_int_range (rand, 0, 200000) < (gint) size)
      n_cut += interfere (&hearing, &talk, at + size, rand, property);
    drain (&hearing);
  }
  /* A feed is queued whole, in room for up to three. */
  g_assert_cmpuint (steno_test_get_heap_bytes (), <, heap_bytes + 12 * (gsize) max_piece + 1000000);
  steno_stream_finish (hearing.stream);
  drain (&hearing);
  steno_stream_free (hearing.stream);

  g_assert_false (hearing.in_turn);
  g_assert_cmpuint (hearing.free_ns, >=, get_length (&talk) * STENO_FRAME_NS);
  /* The ends of a dropped span are not known exactly, so a second look may cut a word there. */
  if (property->is_scripted)
    compare (talk.words, words, n_cut + talk.n_spans);
  if (property->has_no_marks) {
    g_assert_cmpuint (hearing.longest_clause, >=, 30);
    g_assert_cmpuint (hearing.longest_clause, <=, 50);
  }
  /* However the model behaves, going back in the audio costs a bounded multiple. */
  g_assert_cmpuint (stand_in.n_encoded_rows, <, 30 * n_rows);
  g_assert_cmpuint (stand_in.n_decoder_passes, <, 10 * stand_in.n_encoded_rows);
}

static void
try_seeds (gconstpointer data)
{
  const Property *property = data;
  const gchar *only = g_getenv ("STENO_TEST_SEED");

  if (only)
    try_seed (property, (guint) g_ascii_strtoull (only, NULL, 10));
  for (guint seed = 0; !only && seed < property->n_seeds * (g_test_thorough () ? 10 : 1); seed++)
    try_seed (property, seed);
}

static void
test_sentence_after_a_stammer (void)
{
  static const gchar *const said[] = { "so", "so", "we", "took", "the", "late", "train", "back" };
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  g_auto (Talk) talk = make_talk (rand, &(Property){ 0 });
  g_autoptr (GArray) words = g_array_new (FALSE, FALSE, sizeof (Word));
  Hearing hearing = { .words = words };
  StenoStreamOptions options;

  for (gsize i = 0; i < G_N_ELEMENTS (said); i++) {
    add_spelt_word (&talk, said[i], 0);
    add_silence (&talk, 8);
  }
  g_array_index (talk.script, ScriptedToken, 0).is_stammer = TRUE;
  steno_test_make_voiced ((float *) talk.samples->data, talk.samples->len, NULL);
  stand_in = (StandIn){ .rand = rand, .script = talk.script, .edge_mark = find_token ("?") };
  steno_stream_options_init (&options);
  options.model = model_folder;
  options.latency_ms = 30000;
  hearing.stream = steno_stream_new (context, &options, NULL, NULL);
  steno_stream_feed (hearing.stream, (const float *) talk.samples->data, talk.samples->len);
  steno_stream_finish (hearing.stream);
  drain (&hearing);
  steno_stream_free (hearing.stream);
  compare (talk.words, words, 0);
}

static void
ignore_log (const gchar *domain, GLogLevelFlags level, const gchar *message, gpointer user_data)
{
}

int
main (int argc, char **argv)
{
  static const Property properties[] = {
    { .name = "/rules/every-word-comes-once",
        .n_seeds = 60,
        .n_frames = 3000,
        .is_scripted = TRUE,
        .cuts_between_words = TRUE },
    { .name = "/rules/dropped-spans-are-found",
        .n_seeds = 30,
        .n_frames = 3000,
        .is_scripted = TRUE,
        .drops_spans = TRUE },
    { .name = "/rules/words-that-live-passes-lose-are-found",
        .n_seeds = 15,
        .n_frames = 2000,
        .is_scripted = TRUE,
        .loses_words = TRUE },
    { .name = "/rules/long-clauses-get-commas",
        .n_seeds = 6,
        .is_scripted = TRUE,
        .has_no_marks = TRUE },
    { .name = "/rules/a-cut-harms-only-its-word",
        .n_seeds = 15,
        .n_frames = 1500,
        .is_scripted = TRUE,
        .cuts_between_words = TRUE,
        .cuts_anywhere = TRUE },
    { .name = "/rules/any-model-keeps-the-promises",
        .n_seeds = 40,
        .n_frames = 3000,
        .cuts_between_words = TRUE,
        .cuts_anywhere = TRUE },
  };
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autoptr (StenoContext) shared = context = steno_context_new ();
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);
  StenoTestParakeet shape;

  g_test_init (&argc, &argv, NULL);
  if (!g_test_verbose ())
    g_log_set_handler (G_LOG_DOMAIN, G_LOG_LEVEL_DEBUG, ignore_log, NULL);
  steno_test_parakeet_init (&shape, "parakeet-mini-64");
  shape.n_mels = 8;
  steno_test_parakeet_write (&shape, model_folder = folder);
  model = steno_parakeet_obtain (context, folder, NULL, NULL);
  g_assert_nonnull (model);
  for (gsize i = 0; i < G_N_ELEMENTS (noise); i++)
    noise[i] = (float) g_rand_double_range (rand, -0.2, 0.2);

  for (gsize i = 0; i < G_N_ELEMENTS (properties); i++)
    g_test_add_data_func (properties[i].name, &properties[i], try_seeds);
  g_test_add_func ("/rules/sentence-after-a-stammer", test_sentence_after_a_stammer);
  return g_test_run ();
}
