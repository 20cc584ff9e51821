/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Live input. The clock is a test clock and a slow CPU is a worker held in the bus handler, so
 * nothing here depends on the machine's speed.
 */
#include "groups.h"
#include "rig.h"

#include <gio/gio.h>

#define LATENCY (1500 * MS)
/* How far a clock-driven gap may reach beyond what is due. */
#define LEAD (40 * MS)

static void
check_covered_at (Rig *rig, GstClockTime now, GstClockTime expected)
{
  rig_set_clock (rig, now);
  rig_wait_for_position (rig, expected);
  g_assert_cmpuint (rig_get_position (rig), <=, expected + LEAD);
}

/* No caps, no segment, no buffer. */
static void
test_source_that_never_starts (void)
{
  g_autoptr (Rig) rig = rig_new ("");

  rig_start (rig, "text/x-raw", TRUE);
  check_covered_at (rig, 5 * GST_SECOND, 5 * GST_SECOND - LATENCY);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  rig->next_pts = 5 * GST_SECOND;
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_short_sentences (rig, 1);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);
}

static void
test_stalled_source (void)
{
  g_autoptr (Rig) rig = rig_new ("lateness=400");

  rig_start (rig, "text/x-raw", TRUE);
  gst_harness_set_upstream_latency (rig->harness, 100 * MS);
  gst_harness_set_src_caps_str (rig->harness, SPEECH_CAPS);
  rig_push_silence (rig, GST_SECOND);
  check_covered_at (rig, 4 * GST_SECOND, 2 * GST_SECOND);
  check_covered_at (rig, 9 * GST_SECOND, 7 * GST_SECOND);

  /* In PAUSED the running time stands still, whatever the clock says. */
  rig_set_state (rig, GST_STATE_PAUSED);
  rig_set_clock (rig, 60 * GST_SECOND);
  rig_finish (rig);
  rig_check_timeline (rig);
  g_assert_cmpuint (rig_get_position (rig), <=, 7 * GST_SECOND + LEAD);
}

static void
test_late_words_are_moved (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);
  guint n_moved = 0;

  check_covered_at (rig, 3 * GST_SECOND, 3 * GST_SECOND - LATENCY);

  GstClockTime passed = rig_get_position (rig);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autofree gchar *text = rig_get_text (rig, " ");
  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);

  check_short_sentences (text, 1);
  g_assert_cmpuint (GST_BUFFER_PTS (buffers->pdata[0]), ==, passed);
  g_assert_cmpuint (GST_BUFFER_DURATION (buffers->pdata[0]), ==, MS);
  for (guint i = 0; i < buffers->len; i++) {
    GstClockTime spoken = get_uint64 (get_meta (buffers->pdata[i]), "timestamp");

    n_moved += spoken != GST_BUFFER_PTS (buffers->pdata[i]);
    if (spoken > passed + LEAD)
      g_assert_cmpuint (GST_BUFFER_PTS (buffers->pdata[i]), ==, spoken);
  }
  g_assert_true (n_moved > 0 && n_moved < buffers->len);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, n_moved);
  g_assert_cmpuint (rig_get_stat (rig, "max-observed-delay"), >, 2 * GST_SECOND);
}

static gboolean
has_words (Rig *rig, gconstpointer data)
{
  g_mutex_unlock (&rig->lock);
  g_autoptr (GArray) words = rig_get_words (rig);
  g_mutex_lock (&rig->lock);
  return words->len > 0;
}

/* The source stalls in mid-cue, and the cue leaves at its deadline. */
static void
test_cue_leaves_by_the_clock (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("text-unit=captions", TRUE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  rig_push (rig, speech->samples, 2 * SPEECH_RATE);
  rig_wait (rig, has_words, NULL);
  rig_wait_for_position (rig, 1);
  rig_set_clock (rig, 10 * GST_SECOND);
  rig_wait_for_position (rig, 1500 * MS);

  g_autofree gchar *text = rig_get_text (rig, " ");

  g_assert_cmpuint (steno_test_count_words (text), >=, 1);
}

static GstMessage *
find_warning (Rig *rig, const gchar *phrase, guint *count)
{
  GstMessage *last = NULL;

  *count = 0;
  for (guint i = 0; i < rig->messages->len; i++) {
    g_autoptr (GError) warning = NULL;

    if (GST_MESSAGE_TYPE (rig->messages->pdata[i]) != GST_MESSAGE_WARNING)
      continue;
    gst_message_parse_warning (rig->messages->pdata[i], &warning, NULL);
    if (strstr (warning->message, phrase) != NULL) {
      last = rig->messages->pdata[i];
      ++*count;
    }
  }
  return last;
}

static gboolean
is_caught_up (Rig *rig, gconstpointer data)
{
  return rig_get_stat (rig, "backlog") < GST_SECOND;
}

/* Twice the worker falls far behind. It catches up in fewer steps, and says so once. */
static void
test_behind_real_time (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);
  guint n_warnings;

  rig_wait_until_loaded (rig);
  for (guint round = 0; round < 2; round++) {
    rig_hold_worker (rig, TRUE);
    rig_push_sentence (rig, SHORT_SENTENCE);
    rig_wait_until_held (rig);
    rig_push_silence (rig, 25 * GST_SECOND);
    g_assert_cmpuint (rig_get_stat (rig, "backlog"), >=, 25 * GST_SECOND);
    rig_hold_worker (rig, FALSE);
    rig_wait (rig, is_caught_up, NULL);
  }
  rig_finish (rig);
  rig_check_short_sentences (rig, 2);
  find_warning (rig, "behind real time", &n_warnings);
  g_assert_cmpuint (n_warnings, ==, 1);
  g_assert_cmpuint (rig_get_stat (rig, "skipped-time"), ==, 0);
  /* Steps of the usual size would take 15 passes for the speech alone. */
  g_assert_cmpuint (rig_get_stat (rig, "encoder-passes"), <, 15);
}

/* Lag cannot grow for ever, and memory cannot either. */
static void
test_skips_the_oldest (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("max-backlog=4000", TRUE);
  const GstStructure *details;
  guint n_warnings;

  rig_hold_worker (rig, TRUE);
  rig_push_sentence (rig, 4);
  rig_wait_until_held (rig);
  for (guint i = 0; i < 20; i++)
    rig_push_sentence (rig, 0);
  rig_push_silence (rig, GST_SECOND);

  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  g_assert_cmpuint (rig_get_stat (rig, "backlog"), <, 8 * GST_SECOND);
  g_assert_cmpuint (rig_get_stat (rig, "skipped-time"), >, 140 * GST_SECOND);
  rig_hold_worker (rig, FALSE);
  rig_finish (rig);
  rig_check_timeline (rig);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, find_word (words, 4 * GST_SECOND), start);
  gst_message_parse_warning_details (find_warning (rig, "Skipped", &n_warnings), &details);
  g_assert_cmpuint (n_warnings, <, 10);
  g_assert_cmpint (
      ABS (GST_CLOCK_DIFF (get_uint64 (details, "end"), start - GST_SECOND)), <=, 100 * MS);
}

static void
test_jitter (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (GRand) random = g_rand_new_with_seed (7);

  for (gsize first = 0; first + 320 <= speech->n_samples; first += 320) {
    rig->next_pts = first * GST_SECOND / SPEECH_RATE + g_rand_int_range (random, 0, 100) * MS;
    rig_push (rig, speech->samples + first, 320);
  }
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_short_sentences (rig, 1);
  g_assert_cmpuint (rig_count_utterances (rig), ==, 1);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);
}

/* The timeline follows the clock, so it does not go back with the timestamps. */
static void
test_timestamps_fall_back (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", TRUE);

  rig_push_silence (rig, 10 * GST_SECOND);
  rig_set_clock (rig, 10 * GST_SECOND);
  rig->next_pts = 0;
  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);

  g_autoptr (GPtrArray) buffers = rig_get_buffers (rig, rig->text);
  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, 0, 0);
  g_assert_cmpuint (GST_BUFFER_PTS (buffers->pdata[0]), ==, 10 * GST_SECOND);
}

static GSubprocess *
start_sound_server (const gchar *folder, const gchar *socket)
{
  g_autoptr (GSubprocessLauncher) launcher = g_subprocess_launcher_new (
      G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
  g_autofree gchar *protocol =
      g_strdup_printf ("module-native-protocol-unix auth-anonymous=1 socket=%s", socket);

  g_subprocess_launcher_setenv (launcher, "HOME", folder, TRUE);
  g_subprocess_launcher_setenv (launcher, "XDG_RUNTIME_DIR", folder, TRUE);
  g_subprocess_launcher_setenv (launcher, "XDG_CONFIG_HOME", folder, TRUE);
  g_subprocess_launcher_unsetenv (launcher, "LD_PRELOAD");
  g_subprocess_launcher_unsetenv (launcher, "LD_LIBRARY_PATH");
  /* The idle time ends the server if this test dies first. */
  return g_subprocess_launcher_spawn (launcher, NULL, "pulseaudio", "-n", "--exit-idle-time=120",
      "--use-pid-file=no", "-L", "module-null-sink sink_name=mic norewinds=1", "-L", protocol,
      NULL);
}

static gboolean
file_exists (Rig *rig, gconstpointer path)
{
  return g_file_test (path, G_FILE_TEST_EXISTS);
}

static gboolean
has_heard (Rig *rig, gconstpointer word)
{
  g_mutex_unlock (&rig->lock);
  g_autofree gchar *text = rig_get_text (rig, " ");
  g_mutex_lock (&rig->lock);
  return strstr (text, word) != NULL;
}

static void
play (const gchar *socket, const gchar *path)
{
  g_autofree gchar *description = g_strdup_printf (
      "filesrc location=%s ! wavparse ! pulsesink server=unix:%s device=mic buffer-time=2000000",
      path, socket);
  g_autoptr (GstElement) player = gst_parse_launch (description, NULL);
  g_autoptr (GstBus) bus = gst_element_get_bus (player);

  gst_element_set_state (player, GST_STATE_PLAYING);

  g_autoptr (GstMessage) end =
      gst_bus_timed_pop_filtered (bus, GST_CLOCK_TIME_NONE, GST_MESSAGE_EOS | GST_MESSAGE_ERROR);

  g_assert_cmpint (GST_MESSAGE_TYPE (end), ==, GST_MESSAGE_EOS);
  gst_element_set_state (player, GST_STATE_NULL);
}

/* Words arrive while the microphone is still on. */
static void
listen_to_speech (const gchar *socket)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (Rig) rig = rig_new_pipeline ("pulsesrc server=unix:%s device=mic.monitor "
                                          "buffer-time=5000000 ! TRANSCRIBER name=t ! text/plain ! "
                                          "fakesink sync=true",
      socket);

  rig_wait (rig, file_exists, socket);
  rig_set_state (rig, GST_STATE_PLAYING);
  rig_wait_until_loaded (rig);
  rig_wait_for_position (rig, 500 * MS);
  play (socket, speech->path);
  rig_wait (rig, has_heard, "young");
  gst_element_send_event (rig->pipeline, gst_event_new_eos ());
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_short_sentences (rig, 1);
}

static void
test_microphone (void)
{
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autofree gchar *socket = g_build_filename (folder, "socket", NULL);

  if (!require_element ("pulsesrc"))
    return;

  g_autoptr (GSubprocess) server = start_sound_server (folder, socket);

  if (server == NULL) {
    g_test_skip ("pulseaudio is not installed");
    return;
  }
  listen_to_speech (socket);
  g_subprocess_force_exit (server);
  g_subprocess_wait (server, NULL, NULL);
}

void
add_live_tests (void)
{
  g_test_add_func ("/live/source-that-never-starts", test_source_that_never_starts);
  g_test_add_func ("/live/stalled-source", test_stalled_source);
  g_test_add_func ("/live/late-words-are-moved", test_late_words_are_moved);
  g_test_add_func ("/live/cue-leaves-by-the-clock", test_cue_leaves_by_the_clock);
  g_test_add_func ("/live/behind-real-time", test_behind_real_time);
  g_test_add_func ("/live/skips-the-oldest", test_skips_the_oldest);
  g_test_add_func ("/live/jitter", test_jitter);
  g_test_add_func ("/live/timestamps-fall-back", test_timestamps_fall_back);
  g_test_add_func ("/microphone/speech", test_microphone);
}
