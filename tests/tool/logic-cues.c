/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where cues and lines break: worked examples, then seeded words under seeded limits.
 */
#include "logic.h"

#include "gst/text/cues.h"
#include "gst/text/lines.h"

#define MS GST_MSECOND
#define N_SEEDS 60

typedef struct {
  const gchar *name;
  const gchar *language;
  guint max_line_length;
  guint max_lines;
  guint word_ms;
  const gchar *words; /* parted by spaces, or by | where the script has none */
  const gchar *cues;
} Example;

static const Example examples[] = {
  { "no-word-left-over", "en", 42, 2, 300,
      "Seventeen people came down early yesterday morning hoping somebody would finally open "
      "everything.",
      "Seventeen people came down early|yesterday morning hoping somebody/would finally open "
      "everything." },
  { "articles", "en", 20, 2, 300, "Jo walked to the old bridge.", "Jo walked/to the old bridge." },
  { "titles", "en", 24, 2, 300, "Please welcome Mr. Dashwood today.",
      "Please welcome/Mr. Dashwood today." },
  { "german", "de", 30, 2, 300, "Wir gehen heute mit dem kleinen Hund raus.",
      "Wir gehen heute/mit dem kleinen Hund raus." },
  { "brief-sentences-join", "en", 42, 2, 200, "Yes. That is what we all hoped to hear.",
      "Yes. That is what we all hoped to hear." },
  { "sentences-part", "en", 42, 2, 400, "We have arrived. You may get off.",
      "We have arrived.|You may get off." },
  { "one-line", "en", 20, 1, 400, "When it rains, we stay at home.",
      "When it rains,|we stay at home." },
  { "french-marks", "fr", 14, 2, 300, "Tu viens demain ?", "Tu viens/demain ?" },
  { "chinese", "zh", 16, 2, 200, "今|天|我|们|学|习|历|史|吗|？", "今天我们学习/历史吗？" },
  { "thai", "th", 14, 2, 200, "ป|รั|บ|ต|ัว|ให้|เข้|า|กั|บ|สิ่|ง|แว|ด|ล้|อม", "ปรับตัวให้เข้า/กับสิ่งแวดล้อม" },
};

static void
say (StenoCues *cues, const gchar *text, guint word_ms)
{
  gboolean has_spaces = strchr (text, '|') == NULL;
  g_auto (GStrv) words = g_strsplit (text, has_spaces ? " " : "|", -1);

  for (guint i = 0; words[i] != NULL; i++) {
    steno_cues_add (cues,
        &(StenoTimedWord){ .text = words[i],
            .start = i * word_ms * MS,
            .end = (i + 1) * word_ms * MS,
            .space_before = has_spaces });
  }
}

static void
test_example (gconstpointer data)
{
  const Example *example = data;
  g_autoptr (GString) found = g_string_new (NULL);
  StenoTimeline timeline = { 0 };
  g_auto (StenoCues) cues;

  steno_cues_init (&cues);
  cues.language = example->language;
  cues.limits.max_line_length = example->max_line_length;
  cues.limits.max_lines = example->max_lines;
  say (&cues, example->words, example->word_ms);
  steno_cues_flush (&cues, 60 * GST_SECOND, &timeline);
  for (GList *link = timeline.pieces.head; link != NULL; link = link->next) {
    StenoPiece *piece = link->data;

    if (piece->text != NULL)
      g_string_append_printf (found, "%s%s", found->len ? "|" : "", piece->text);
  }
  g_assert_cmpstr (g_strdelimit (found->str, "\n", '/'), ==, example->cues);
  steno_timeline_clear (&timeline);
}

static void
test_time_to_read (void)
{
  static const guint next_and_end_ms[][2] = { { 9000, 2000 }, { 1500, 1416 } };

  for (gsize i = 0; i < G_N_ELEMENTS (next_and_end_ms); i++) {
    StenoTimeline timeline = { 0 };
    g_auto (StenoCues) cues;

    steno_cues_init (&cues);
    say (&cues, "Thirty-four columns, said quickly.", 200);
    steno_cues_flush (&cues, next_and_end_ms[i][0] * MS, &timeline);
    g_assert_cmpuint (timeline.position, ==, next_and_end_ms[i][1] * MS);
    steno_timeline_clear (&timeline);
  }
}

static void
check_cue (const StenoPiece *cue, const StenoCueLimits *limits, GString *shown)
{
  g_auto (GStrv) lines = g_strsplit (cue->text, "\n", -1);

  g_assert_cmpuint (cue->start, ==, steno_words_at (cue->words, 0)->start);
  g_assert_cmpuint (cue->duration, <=, limits->max_duration);
  g_assert_cmpuint (g_strv_length (lines), <=, limits->max_lines);
  for (guint i = 0; lines[i] != NULL; i++) {
    g_assert_cmpuint (steno_lines_measure (lines[i]), <=, limits->max_line_length);
    g_string_append (shown, lines[i]);
  }
}

/* Every word is longer than twice the gap, so the gap can always be kept. */
static void
try_seed (GRand *random)
{
  static const gchar *const texts[] = { "the", "of", "we", "harbour", "went,", "home.", "語", "น้ำ",
    "Donaudampfschiff" };
  g_autoptr (GString) said = g_string_new (NULL);
  g_autoptr (GString) shown = g_string_new (NULL);
  StenoTimeline timeline = { 0 };
  GstClockTime time = 0, free_from = 0;
  g_auto (StenoCues) cues;

  steno_cues_init (&cues);
  cues.lookahead = g_rand_boolean (random) ? 20 * GST_SECOND : 0;
  cues.limits = (StenoCueLimits){
    .max_line_length = g_rand_int_range (random, 10, 60),
    .max_lines = g_rand_int_range (random, 1, STENO_MAX_CUE_LINES + 1),
    .reading_speed = g_rand_int_range (random, 1, 30),
    .min_duration = g_rand_int_range (random, 0, 4000) * MS,
    .max_duration = g_rand_int_range (random, 1000, 9000) * MS,
    .gap = g_rand_int_range (random, 0, 40) * MS,
  };
  for (guint i = 0; i < 150; i++) {
    StenoTimedWord word = { .text =
                                (gchar *) texts[g_rand_int_range (random, 0, G_N_ELEMENTS (texts))],
      .start =
          time + (g_rand_int_range (random, 0, 10) ? 0 : g_rand_int_range (random, 0, 4000) * MS),
      .space_before = TRUE };

    steno_cues_settle (&cues, word.start, &timeline);
    word.end = time =
        word.start + (strlen (word.text) > 10 ? 2000 : g_rand_int_range (random, 80, 500)) * MS;
    steno_cues_add (&cues, &word);
    g_string_append (said, word.text);
  }
  steno_cues_flush (&cues, time, &timeline);

  for (GList *link = timeline.pieces.head; link != NULL; link = link->next) {
    const StenoPiece *piece = link->data;

    if (piece->text == NULL)
      continue;
    check_cue (piece, &cues.limits, shown);
    g_assert_cmpuint (piece->start, >=, free_from);
    free_from = piece->start + piece->duration + cues.limits.gap;
  }
  g_string_replace (shown, " ", "", 0);
  g_assert_cmpstr (shown->str, ==, said->str);
  steno_timeline_clear (&timeline);
}

static void
test_random_limits (void)
{
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);

    try_seed (random);
  }
}

void
add_cue_tests (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (examples); i++) {
    g_autofree gchar *path = g_strconcat ("/cues/", examples[i].name, NULL);

    g_test_add_data_func (path, &examples[i], test_example);
  }
  g_test_add_func ("/cues/time-to-read", test_time_to_read);
  g_test_add_func ("/cues/random-limits", test_random_limits);
}
