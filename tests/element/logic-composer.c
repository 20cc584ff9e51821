/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The text layouts and the timeline: worked examples, then seeded streams of random words.
 */
#include "logic.h"

#include "gst/text/composer.h"
#include "gst/text/cues.h"
#include "gst/text/lines.h"

#include <json-glib/json-glib.h>

#define MS GST_MSECOND
#define N_SEEDS 60
#define N_STEPS 120

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoComposer, steno_composer_clear)

static void
start (StenoComposer *composer, StenoLayout layout)
{
  steno_composer_init (composer);
  steno_composer_set_layout (composer, layout);
}

static void
apply (StenoComposer *composer, StenoUpdate update)
{
  g_autoptr (GArray) words = update.words ? g_array_ref (update.words) : steno_words_new ();
  GstSegment segment;

  gst_segment_init (&segment, GST_FORMAT_TIME);
  update.words = words;
  update.language = "en";
  steno_composer_update (composer, &update, &segment);
}

/* Says each word of @text in an update of its own, @word_ms long. "+" marks a fragment. */
static void
say (StenoComposer *composer, const gchar *text, guint start_ms, guint word_ms)
{
  g_auto (GStrv) texts = g_strsplit (text, " ", -1);

  for (guint i = 0; texts[i] != NULL; i++) {
    g_autoptr (GArray) words = steno_words_new ();
    gboolean fragment = *texts[i] == '+';
    GstClockTime begin = (start_ms + i * word_ms) * MS, end = begin + word_ms * MS;

    steno_words_append (
        words, &(StenoTimedWord){ texts[i] + fragment, begin, end, 1, !fragment, fragment });
    apply (composer, (StenoUpdate){ .words = words, .settled = end });
  }
}

static void
finish (StenoComposer *composer, guint end_ms)
{
  apply (composer, (StenoUpdate){ .settled = end_ms * MS, .run_end = TRUE });
}

/* "START-END:text" for text, "START-END" for a gap and "!" for an utterance's end. */
static void
assert_pieces (StenoComposer *composer, const gchar *expected)
{
  g_autoptr (GString) found = g_string_new (NULL);

  while (!g_queue_is_empty (&composer->timeline.pieces)) {
    g_autoptr (StenoPiece) piece = g_queue_pop_head (&composer->timeline.pieces);

    if (piece->kind == STENO_PIECE_UTTERANCE_END) {
      g_string_append (found, "!|");
      continue;
    }
    g_string_append_printf (found, "%u-%u%s%s|", (guint) (piece->start / MS),
        (guint) ((piece->start + piece->duration) / MS), piece->text ? ":" : "",
        piece->text ? piece->text : "");
  }
  g_assert_cmpstr (found->str, ==, expected);
}

static void
test_words (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_WORDS);
  say (&composer, "a<b> +, differ +ences now", 100, 100);
  finish (&composer, 1000);
  assert_pieces (
      &composer, "0-100|100-200:a‹b›|200-300|300-400:differ|400-500|500-600:ences now|!|600-1000|");
}

static void
test_last_fragments (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_WORDS);
  say (&composer, "988 +33 differ +ences", 0, 100);
  finish (&composer, 400);
  assert_pieces (&composer, "0-100:988|100-200:33|200-300:differ|300-400|400-401:ences|!|");
}

static void
test_late_words (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_WORDS);
  steno_composer_force (&composer, 500 * MS);
  say (&composer, "one two three four", 0, 200);
  g_assert_cmpuint (composer.timeline.n_moved, ==, 3);

  const StenoPiece *first = g_queue_peek_nth (&composer.timeline.pieces, 1);

  g_assert_cmpuint (steno_words_at (first->words, 0)->end, ==, 200 * MS);
  assert_pieces (&composer, "0-500|500-501:one|501-502:two|502-600:three|600-800:four|");
}

static void
test_plain (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_PLAIN);
  say (&composer, "<it> +'s so.", 0, 100);
  apply (&composer, (StenoUpdate){ .utterance_end = TRUE, .settled = 400 * MS });
  say (&composer, "Yes", 400, 100);
  assert_pieces (&composer, "0-100:<it>|100-200:'s|200-300: so.|300-300:\n|!|300-400|400-500:Yes|");
}

static void
test_cue_breaks (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_CAPTIONS);
  say (&composer,
      "When the ferry came in +, we walked along the harbour wall, past the nets and the boats "
      "that lay there.",
      0, 100);
  say (&composer, "Yes.", 4000, 200);
  finish (&composer, 9000);
  assert_pieces (&composer,
      "0-1116:When the ferry came in,\nwe walked along the harbour wall,|1116-1200|"
      "1200-3600:past the nets\nand the boats that lay there.|3600-4000|"
      "4000-5000:Yes.|!|5000-9000|");
}

static void
test_cue_at_deadline (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_CAPTIONS);
  say (&composer, "still open", 1000, 300);
  steno_composer_force (&composer, 1000 * MS);
  assert_pieces (&composer, "0-1000|");
  steno_composer_force (&composer, 1020 * MS);
  assert_pieces (&composer, "1000-1516:still open|");
}

static void
test_break (void)
{
  static const gchar *const expected[] = {
    [STENO_LAYOUT_CAPTIONS] = "0-116:so|!|116-200|200-250:no|!|250-300|",
    [STENO_LAYOUT_ROLLING] = "0-100:so|!|100-200:so|200-300:no|!|",
    [STENO_LAYOUT_PLAIN] = "0-100:so|100-100:\n|!|100-200|200-300:no|300-300:\n|!|",
  };

  for (StenoLayout layout = STENO_LAYOUT_CAPTIONS; layout <= STENO_LAYOUT_PLAIN; layout++) {
    g_auto (StenoComposer) composer;

    start (&composer, layout);
    say (&composer, "so", 0, 100);
    steno_composer_break (&composer, 200 * MS);
    say (&composer, "no", 200, 100);
    finish (&composer, 300);
    assert_pieces (&composer, expected[layout]);
  }
}

static void
test_rolling (void)
{
  g_auto (StenoComposer) composer;

  start (&composer, STENO_LAYOUT_ROLLING);
  say (&composer, "ääääääääääääääääääää öööööööööööööööööööö", 0, 100);
  say (&composer, "next +,", 1000, 100);
  say (&composer, "üüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüü", 1200, 100);
  say (&composer, "later", 5000, 100);
  assert_pieces (&composer,
      "0-100:ääääääääääääääääääää|100-200:ääääääääääääääääääää öööööööööööööööööööö|"
      "200-1000:ääääääääääääääääääää öööööööööööööööööööö|"
      "1000-1100:ääääääääääääääääääää öööööööööööööööööööö\nnext|"
      "1100-1200:ääääääääääääääääääää öööööööööööööööööööö\nnext,|"
      "1200-1300:next,\nüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüü|"
      "1300-4300:next,\nüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüüü|4300-5000|5000-5100:later|");
}

typedef struct {
  GRand *random;
  StenoComposer composer;
  gboolean live; /* a clock sometimes overtakes the words */
  GstClockTime time;
  GString *said;
  GString *sent;
  GstClockTime covered;
} Trial;

static void
append_without_spaces (GString *all, const gchar *text)
{
  for (; *text != '\0'; text++) {
    if (!g_ascii_isspace (*text))
      g_string_append_c (all, *text);
  }
}

static gboolean
one_in (Trial *trial, gint n)
{
  return g_rand_int_range (trial->random, 0, n) == 0;
}

static GstClockTime
draw_time (Trial *trial, gint usual_ms, gint rare_ms)
{
  return g_rand_int_range (trial->random, 0, one_in (trial, 15) ? rare_ms : usual_ms) * MS;
}

static void
draw_word (Trial *trial, GArray *words, gboolean may_be_fragment)
{
  static const gchar *const letters[] = { "a", "b", "é", "ж", "語", "𠮷", "x<", "x>", "x\"",
    "x\n\nx" };
  g_autoptr (GString) text = g_string_new (NULL);
  StenoTimedWord word = { .confidence = g_rand_double (trial->random) };

  for (gint n = g_rand_int_range (trial->random, 1, one_in (trial, 40) ? 120 : 8); n > 0; n--)
    g_string_append (text, letters[g_rand_int_range (trial->random, 0, G_N_ELEMENTS (letters))]);
  if (one_in (trial, 8))
    g_string_append (text, one_in (trial, 2) ? "," : "。");
  word.text = text->str;
  word.fragment = may_be_fragment && one_in (trial, 10);
  word.space_before = !word.fragment && !one_in (trial, 6);
  word.start = trial->time + draw_time (trial, 100, 5000);
  word.end = trial->time = word.start + MS + draw_time (trial, 500, 9000);
  steno_words_append (words, &word);
  append_without_spaces (trial->said, word.text);
}

static void
check_timed_text (Trial *trial, const StenoPiece *piece)
{
  g_auto (GStrv) lines = g_strsplit (piece->text, "\n", -1);
  StenoLayout layout = trial->composer.layout;

  g_assert_cmpuint (piece->duration, >, 0);
  g_assert_null (strpbrk (piece->text, "<>"));
  g_assert_cmpuint (g_strv_length (lines), >=, 1);
  g_assert_cmpuint (g_strv_length (lines), <=, layout == STENO_LAYOUT_WORDS ? 1 : 2);
  for (guint i = 0; lines[i] != NULL; i++) {
    g_assert_true (*lines[i] != '\0' && *lines[i] != ' ');
    if (layout != STENO_LAYOUT_WORDS)
      g_assert_cmpuint (steno_lines_measure (lines[i]), <=, 42);
  }
  if (layout == STENO_LAYOUT_CAPTIONS)
    g_assert_cmpuint (piece->duration, <=, STENO_LONGEST_CUE);
}

static void
check_text (Trial *trial, const StenoPiece *piece)
{
  g_autofree gchar *words = steno_words_join (piece->words, 0, piece->words->len);

  g_assert_true (g_utf8_validate (piece->text, -1, NULL));
  append_without_spaces (trial->sent, words);
  if (!trial->live && piece->words->len > 0)
    g_assert_cmpuint (piece->start, ==, steno_words_at (piece->words, 0)->start);

  if (trial->composer.layout == STENO_LAYOUT_JSON) {
    g_autoptr (JsonNode) record = json_from_string (piece->text, NULL);

    g_assert_cmpstr (strchr (piece->text, '\n'), ==, "\n");
    g_assert_cmpstr (
        json_object_get_string_member (json_node_get_object (record), "text"), ==, words);
  } else if (trial->composer.layout != STENO_LAYOUT_PLAIN) {
    check_timed_text (trial, piece);
  }
}

static void
check_pieces (Trial *trial)
{
  while (!g_queue_is_empty (&trial->composer.timeline.pieces)) {
    g_autoptr (StenoPiece) piece = g_queue_pop_head (&trial->composer.timeline.pieces);

    g_assert_cmpuint (piece->start, ==, trial->covered);
    trial->covered += piece->duration;
    if (piece->kind == STENO_PIECE_TEXT)
      check_text (trial, piece);
  }
}

static void
take_step (Trial *trial, gboolean last)
{
  g_autoptr (GArray) words = steno_words_new ();
  GstClockTime hold = trial->composer.layout == STENO_LAYOUT_CAPTIONS ? STENO_LONGEST_CUE : 0;

  for (gint n = g_rand_int_range (trial->random, 0, 5); n > 0; n--)
    draw_word (trial, words, words->len == 0);
  trial->time += draw_time (trial, 200, 4000);
  apply (&trial->composer,
      (StenoUpdate){ .words = words,
          .utterance_end = one_in (trial, 10),
          .settled = trial->time,
          .run_end = last });
  check_pieces (trial);
  g_assert_cmpuint (trial->covered + (last ? 0 : hold), >=, trial->time);

  if (trial->live && one_in (trial, 8)) {
    GstClockTime due = trial->covered + draw_time (trial, 300, 10000);

    steno_composer_force (&trial->composer, due);
    check_pieces (trial);
    g_assert_cmpuint (trial->covered, >=, due);
  }
}

static void
test_random_words (gconstpointer layout)
{
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    g_autoptr (GString) said = g_string_new (NULL);
    g_autoptr (GString) sent = g_string_new (NULL);
    Trial trial = { random, .live = seed % 2, .said = said, .sent = sent };

    start (&trial.composer, GPOINTER_TO_INT (layout));
    for (guint step = 1; step <= N_STEPS; step++)
      take_step (&trial, step == N_STEPS);
    g_assert_cmpstr (sent->str, ==, said->str);
    if (!trial.live)
      g_assert_cmpuint (trial.composer.timeline.n_moved, ==, 0);
    steno_composer_clear (&trial.composer);
  }
}

void
add_composer_tests (void)
{
  static const gchar *const names[] = { "words", "captions", "rolling", "plain", "json" };

  g_test_add_func ("/composer/words", test_words);
  g_test_add_func ("/composer/last-fragments", test_last_fragments);
  g_test_add_func ("/composer/late-words", test_late_words);
  g_test_add_func ("/composer/plain", test_plain);
  g_test_add_func ("/composer/cue-breaks", test_cue_breaks);
  g_test_add_func ("/composer/cue-at-deadline", test_cue_at_deadline);
  g_test_add_func ("/composer/break", test_break);
  g_test_add_func ("/composer/rolling", test_rolling);
  for (guint layout = 0; layout < G_N_ELEMENTS (names); layout++) {
    g_autofree gchar *path = g_strconcat ("/composer/random/", names[layout], NULL);

    g_test_add_data_func (path, GINT_TO_POINTER (layout), test_random_words);
  }
}
