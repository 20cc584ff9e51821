/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The scheduler and the packer, without pads, as a receiver sees them.
 */
#include "groups.h"
#include "receiver.h"

#include "gst/captions/packer.h"

#define N_SEEDS 24
#define MS GST_MSECOND

static const gint rates[][2] = { { 25, 1 }, { 30000, 1001 }, { 60000, 1001 }, { 24000, 1001 },
  { 24, 1 }, { 30, 1 }, { 50, 1 }, { 60, 1 } };

/* All that both standards have. */
static const gunichar shared_characters[] =
    U"!\"#$%&'()*+,-./0123456789:;<=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[\\]^_abcdefghijklmnopqrstuvwxyz"
    U"{|}~áéíóúç÷Ññ█®°½¿™¢£♪àèâêîôûÁÉÓÚÜü¡©℠•“”ÀÂÇÈÊËëÎÏïÔÙùÛ«»ÃãÍÌìÒòÕõÄäÖöß¥¤¦ÅåØø┌┐└┘";

typedef struct {
  StenoCcSettings settings;
  StenoCcScheduler *scheduler;
  StenoCcPacker packer;
  Receiver *receiver;
  guint64 n_frames;
} Channel;

static Channel *
channel_new (StenoCcSettings settings, guint rate)
{
  Channel *self = g_new (Channel, 1);

  settings.n_rows = MAX (settings.n_rows, 2);
  settings.clear_after = 3 * GST_SECOND;
  if (settings.max_backlog == 0)
    settings.max_backlog = 3600 * GST_SECOND;
  rate %= G_N_ELEMENTS (rates);
  *self = (Channel){
    .settings = settings,
    .scheduler = steno_cc_scheduler_new (&settings),
    .packer = { .fps_n = rates[rate][0], .fps_d = rates[rate][1] },
    .receiver = receiver_new (),
  };
  return self;
}

static void
channel_free (Channel *self)
{
  steno_cc_scheduler_free (self->scheduler);
  receiver_free (self->receiver);
  g_free (self);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Channel, channel_free)

static GstClockTime
get_now (const Channel *self)
{
  return self->n_frames * self->packer.fps_d * GST_SECOND / self->packer.fps_n;
}

static void
send_frame (Channel *self)
{
  guint8 bytes[STENO_CC_MAX_FRAME_BYTES];
  gsize size = steno_cc_packer_pack (&self->packer, self->scheduler, get_now (self), bytes);
  guint fps = (self->packer.fps_n + self->packer.fps_d / 2) / self->packer.fps_d;

  receiver_feed (self->receiver, bytes, size);
  self->n_frames++;
  /* 9600 bits a second in all, and one pair of CC1 in a frame, or in two of the fast ones. */
  g_assert_cmpuint (size / 3 * 16 * fps, ==, 9600);
  g_assert_cmpuint (
      self->receiver->n_pairs, ==, fps > 30 ? (self->n_frames + 1) / 2 : self->n_frames);
}

static void
run_until (Channel *self, GstClockTime time)
{
  while (get_now (self) < time)
    send_frame (self);
}

static void
finish (Channel *self)
{
  while (!steno_cc_scheduler_is_idle (self->scheduler))
    send_frame (self);
}

static gunichar
say (Channel *self, const gchar *text, GstClockTime start, GstClockTime duration)
{
  GstClockTime lead = steno_cc_get_lead (self->settings.mode);

  run_until (self, MAX (start, lead) - lead);
  return steno_cc_scheduler_add_text (self->scheduler, text, strlen (text), start, duration);
}

static void
assert_screen (const Channel *self, const gchar *expected)
{
  g_autofree gchar *cea608 = decoder_608_get_screen (&self->receiver->cea608);
  g_autofree gchar *cea708 = decoder_708_get_screen (&self->receiver->cea708);

  g_assert_cmpstr (cea608, ==, expected);
  g_assert_cmpstr (cea708, ==, expected);
}

static void
assert_screen_at (Channel *self, GstClockTime time, const gchar *expected)
{
  run_until (self, time);
  assert_screen (self, expected);
}

static gchar *
make_word (GRand *random)
{
  GString *word = g_string_new (NULL);
  gunichar character = 'a';

  /* Repeats and full rows are where the traps are. */
  for (gint n = g_rand_int_range (random, 1, g_rand_int_range (random, 0, 6) ? 9 : 32); n > 0;
       n--) {
    if (g_rand_int_range (random, 0, 4) != 0)
      character =
          shared_characters[g_rand_int_range (random, 0, G_N_ELEMENTS (shared_characters) - 1)];
    g_string_append_unichar (word, character);
  }
  return g_string_free (word, FALSE);
}

static void
test_round_trip (gconstpointer mode)
{
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    g_autoptr (Channel) channel = channel_new (
        (StenoCcSettings){ .mode = GPOINTER_TO_INT (mode), .n_rows = 2 + seed % 3 }, seed);
    g_autoptr (GString) said = g_string_new (NULL);
    GstClockTime time = 0;

    g_test_message ("seed %u", seed);
    for (guint i = 0; i < 40; i++) {
      g_autoptr (GString) text = g_string_new (NULL);
      GstClockTime duration = g_rand_int_range (random, 0, 3000) * MS;

      for (gint n = g_rand_int_range (random, 1, i % 4 ? 4 : 30); n > 0; n--) {
        g_autofree gchar *word = make_word (random);

        g_string_append_printf (text, "%s%c", word, g_rand_int_range (random, 0, 5) ? ' ' : '\n');
      }
      g_assert_cmpuint (
          say (channel, text->str, time, i % 7 ? duration : GST_CLOCK_TIME_NONE), ==, 0);
      g_string_append (said, text->str);
      if (g_rand_int_range (random, 0, 8) == 0)
        steno_cc_scheduler_end_row (channel->scheduler);
      time += duration + g_rand_int_range (random, 0, i % 5 ? 200 : 20000) * MS;
    }
    finish (channel);
    assert_screen (channel, "");

    gchar *shown = channel->receiver->cea608.past->str;

    g_assert_cmpstr (channel->receiver->cea708.past->str, ==, shown);
    g_assert_cmpstr (g_strdelimit (shown, "\n", ' '), ==, g_strdelimit (said->str, "\n", ' '));
    g_assert_cmpuint (steno_cc_scheduler_take_dropped (channel->scheduler), ==, 0);
  }
}

/* The receiver fails on a strange command, and a familiar one would erase or split the marks. */
static void
test_text_is_never_a_command (void)
{
  static const gchar *const traps[] = { "\x14\x2c", "\x14\x2d", "\x10\x25", "\x03", "\x7f",
    "\xc2\x8c", "\xc2\x98", "\xc2\x8f", "\x94\x2c", "\x1b[2J", "\xff", "\xe2\x80\xae" };

  for (guint seed = 0; seed < 10 * N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    g_autoptr (Channel) channel =
        channel_new ((StenoCcSettings){ .mode = seed % 2, .n_rows = 4 }, seed / 2);
    g_autoptr (GString) text = g_string_new ("<< ");

    for (guint i = 0; i < 6; i++) {
      g_string_append (text, traps[g_rand_int_range (random, 0, G_N_ELEMENTS (traps))]);
      g_string_append_c (text, (gchar) g_rand_int_range (random, 0, 256));
      g_string_append_unichar (text, g_rand_int_range (random, 0, i % 2 ? 0x300 : 0x10000));
    }
    g_strdelimit (g_string_append (text, " >>")->str, "\n", ' ');
    steno_cc_scheduler_add_text (channel->scheduler, text->str, text->len, 0, GST_CLOCK_TIME_NONE);
    run_until (channel, 2900 * MS);

    g_autofree gchar *cea608 = decoder_608_get_screen (&channel->receiver->cea608);
    g_autofree gchar *cea708 = decoder_708_get_screen (&channel->receiver->cea708);

    g_assert_true (g_str_has_prefix (cea608, "<<") && g_str_has_suffix (cea608, ">>\n"));
    g_assert_true (g_str_has_prefix (cea708, "<<") && g_str_has_suffix (cea708, ">>\n"));
  }
}

static void
test_nearest_letters (void)
{
  static const struct {
    const gchar *text, *cea608, *cea708;
    gunichar missing;
  } cases[] = {
    { "cœur Œuvre Haÿ", "coeur OEuvre Hay\n", "cœur Œuvre Haÿ\n" },
    { "l’été… ‘oui’ – ‹1›", "l'été... 'oui' - <1>\n", "l’été… ‘oui’ - <1>\n" },
    { "Łódź Dvořák ığdır Việt", "Lódz Dvorák igdir Viet\n", "Lódz Dvorák igdir Viet\n" },
    { "1º 2ª 5 € — `x`", "1o 2a 5 EUR — 'x'\n", "1º 2ª 5 EUR - `x`\n" },
    { "e\u0301te\u0301\u00a0! co\u00adop 😀", "été ! coop\n", "été ! coop\n" },
    { "a Привет, b 日本。 cд", "a b c\n", "a b c\n", U'П' },
    { "0123456789012345678901234567890Ü1", "0123456789012345678901234567890\nÜ1\n",
        "0123456789012345678901234567890\nÜ1\n" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (Channel) channel = channel_new ((StenoCcSettings){ 0 }, i);

    g_assert_cmphex (say (channel, cases[i].text, 0, 0), ==, cases[i].missing);
    finish (channel);
    g_assert_cmpstr (channel->receiver->cea608.past->str, ==, cases[i].cea608);
    g_assert_cmpstr (channel->receiver->cea708.past->str, ==, cases[i].cea708);
  }

  /* Latin-1 and Latin Extended-A, which cover Europe's Latin alphabets. */
  for (gunichar letter = 0xaa; letter < 0x180; letter++) {
    gchar text[8];
    gunichar missing = 0;
    g_autoptr (GArray) words =
        steno_charset_spell (text, g_unichar_to_utf8 (letter, text), &missing);

    g_assert_cmphex (missing, ==, 0);
    g_assert_true (words->len == 1 || !g_unichar_isalpha (letter));
  }
}

static void
test_rows_roll_and_clear (void)
{
  static const gchar *const last_rows[] = { "d\ne\n", "c\nd\ne\n", "b\nc\nd\ne\n" };

  for (guint n_rows = 2; n_rows <= 4; n_rows++) {
    g_autoptr (Channel) channel = channel_new ((StenoCcSettings){ .n_rows = n_rows }, n_rows);

    for (guint i = 0; i < 5; i++) {
      say (channel, (gchar[]){ (gchar) ('a' + i), '\0' }, i * GST_SECOND, 500 * MS);
      steno_cc_scheduler_end_row (channel->scheduler);
    }
    assert_screen_at (channel, 7450 * MS, last_rows[n_rows - 2]);
    assert_screen_at (channel, 7600 * MS, "");
    /* A buffer's words share its time. */
    say (channel, "one two", 10 * GST_SECOND, 2 * GST_SECOND);
    assert_screen_at (channel, 10950 * MS, "one\n");
    assert_screen_at (channel, 11200 * MS, "one two\n");
  }
}

static void
test_cues_pop_on_time (void)
{
  static const gchar full[] = "Même l'élève qui était à côté de la forêt\n"
                              "n'a pas vu où ça se passe, près de l'île.";
  static const gchar wrapped[] =
      "Même l'élève qui était à côté\nde la forêt n'a pas vu où ça\nse passe, près de l'île.\n";

  for (guint rate = 0; rate < G_N_ELEMENTS (rates); rate++) {
    g_autoptr (Channel) channel = channel_new ((StenoCcSettings){ .mode = STENO_CC_POP_ON }, rate);

    say (channel, full, 5000 * MS, 4000 * MS);
    assert_screen_at (channel, 5000 * MS, "");
    assert_screen_at (channel, 5050 * MS, wrapped);
    say (channel, "Yes.\nNo, never.", 9000 * MS, 2000 * MS);
    assert_screen_at (channel, 9000 * MS, wrapped);
    assert_screen_at (channel, 9050 * MS, "Yes.\nNo, never.\n");
    /* Centred, on the lowest rows. */
    g_assert_cmpuint (channel->receiver->cea608.displayed.cells[13][14], ==, 'Y');
    g_assert_cmpuint (channel->receiver->cea608.displayed.cells[14][11], ==, 'N');
    /* This one is being loaded while the other is erased. */
    say (channel, full, 13000 * MS, 2000 * MS);
    assert_screen_at (channel, 11000 * MS, "Yes.\nNo, never.\n");
    assert_screen_at (channel, 11050 * MS, "");
    assert_screen_at (channel, 13050 * MS, wrapped);
    assert_screen_at (channel, 15050 * MS, "");
  }
}

/* Every row has its own number, twice, so one that is cut or mixed with another shows. */
static void
test_overload_drops_whole_rows (gconstpointer mode)
{
  for (guint seed = 0; seed < N_SEEDS; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    GstClockTime bound = g_rand_int_range (random, 500, 6000) * MS, time = 0;
    g_autoptr (Channel) channel = channel_new (
        (StenoCcSettings){ .mode = GPOINTER_TO_INT (mode), .max_backlog = bound }, seed);
    guint n_rows = seed == 0 ? 3 * STENO_CC_MAX_WAITING : 100, n_shown = 0;
    gint last = -1;

    for (guint i = 0; i < n_rows; i++) {
      g_autofree gchar *row = g_strdup_printf ("%015u %015u", i, i);

      time += seed == 0 ? 0 : g_rand_int_range (random, 0, 400) * MS;
      say (channel, row, time, 0);
    }
    run_until (channel, time + bound + GST_SECOND);
    g_assert_false (steno_cc_scheduler_has_text (channel->scheduler));
    finish (channel);

    for (const gchar *row = channel->receiver->cea608.past->str; *row != '\0'; row += 32) {
      g_assert_cmpmem (row, 15, row + 16, 15);
      g_assert_cmpint (g_ascii_strtoll (row, NULL, 10), >, last);
      last = (gint) g_ascii_strtoll (row, NULL, 10);
      n_shown++;
    }
    /* The channel stays busy: a row takes less than a second. */
    g_assert_cmpuint (n_shown, >, time / GST_SECOND);
    g_assert_cmpuint (n_shown, <, n_rows);
    g_assert_cmpuint (n_shown + steno_cc_scheduler_take_dropped (channel->scheduler), ==, n_rows);
  }
}

void
add_channel_tests (void)
{
  gconstpointer roll_up = GINT_TO_POINTER (STENO_CC_ROLL_UP);
  gconstpointer pop_on = GINT_TO_POINTER (STENO_CC_POP_ON);

  g_test_add_data_func ("/channel/round-trip/roll-up", roll_up, test_round_trip);
  g_test_add_data_func ("/channel/round-trip/pop-on", pop_on, test_round_trip);
  g_test_add_data_func ("/channel/overload/roll-up", roll_up, test_overload_drops_whole_rows);
  g_test_add_data_func ("/channel/overload/pop-on", pop_on, test_overload_drops_whole_rows);
  g_test_add_func ("/channel/text-is-never-a-command", test_text_is_never_a_command);
  g_test_add_func ("/channel/nearest-letters", test_nearest_letters);
  g_test_add_func ("/channel/rows-roll-and-clear", test_rows_roll_and_clear);
  g_test_add_func ("/channel/cues-pop-on-time", test_cues_pop_on_time);
}
