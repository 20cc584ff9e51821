/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Many state changes and seeks at random moments, and long streams. The leak tracer has the last
 * word, when the process ends.
 */
#include "groups.h"
#include "rig.h"

#include <malloc.h>

#define N_ROUNDS 200
/* Less than a second of audio that is never freed would take over all the rounds. */
#define LARGEST_GROWTH (1024 * 1024)

/* A sanitizer's allocator makes this 0, and has a leak check of its own. */
static gint64
get_heap_size (void)
{
  struct mallinfo2 heap = mallinfo2 ();

  return (gint64) (heap.uordblks + heap.hblkhd);
}

static void
check_growth (gint64 earlier_size)
{
  gint64 growth = get_heap_size () - earlier_size;

  g_test_message ("the heap grew by %" G_GINT64_FORMAT " bytes", growth);
  g_assert_cmpint (growth, <, LARGEST_GROWTH);
}

typedef void (*Disturbance) (Rig *rig, GRand *random);

static void
cycle_state (Rig *rig, GRand *random)
{
  rig_set_state (rig, g_rand_boolean (random) ? GST_STATE_NULL : GST_STATE_READY);
  rig_set_state (rig, g_rand_boolean (random) ? GST_STATE_PAUSED : GST_STATE_PLAYING);
}

static void
seek (Rig *rig, GRand *random)
{
  g_assert_true (gst_element_seek_simple (rig->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH,
      g_rand_int_range (random, 0, 2900) * MS));
  rig_set_state (rig, g_rand_boolean (random) ? GST_STATE_PAUSED : GST_STATE_PLAYING);
}

/* Plays the file from the start, and returns the heap's size once all is at rest. */
static gint64
play_through (Rig *rig)
{
  rig_set_state (rig, GST_STATE_READY);
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ERROR), ==, 0);
  rig_forget (rig);
  rig_finish (rig);
  rig_check_timeline (rig);
  rig_check_transcript (rig, "1");
  return get_heap_size ();
}

static void
test_disturbance (gconstpointer data)
{
  Disturbance disturb = (Disturbance) data;
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);
  g_autoptr (GRand) random = g_rand_new_with_seed (11);
  g_autoptr (Rig) rig = rig_new_pipeline (
      "filesrc location=%s ! wavparse ! TRANSCRIBER name=t ! fakesink t.audio_src ! fakesink",
      speech->path);
  gint64 size = play_through (rig);
  gdouble longest = 0;

  for (guint round = 0; round < N_ROUNDS; round++) {
    g_test_timer_start ();
    disturb (rig, random);
    longest = MAX (longest, g_test_timer_elapsed ());
    g_usleep (g_rand_int_range (random, 0, round % 10 == 0 ? 80000 : 8000));
    g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ERROR), ==, 0);
    rig_forget (rig);
  }
  g_test_message ("the slowest took %.0f ms", longest * 1000);
  g_assert_cmpfloat (longest, <, LONGEST_INTERRUPTION_S);
  play_through (rig);
  check_growth (size);
}

static gint64
stream_minutes (Rig *rig, guint n_minutes)
{
  for (guint minute = 0; minute < n_minutes; minute++) {
    if (minute % 5 == 0)
      rig_push_sentence (rig, SHORT_SENTENCE);
    /* A drifting clock, so that the map of timestamps has something to keep. */
    for (guint second = 0; second < 60; second++) {
      rig->next_pts += 3 * MS;
      rig_push_silence (rig, GST_SECOND);
    }
    rig_wait_for_position (rig, rig->next_pts - 2 * GST_SECOND);
    rig_forget (rig);
    while (gst_harness_events_in_queue (rig->harness) > 0)
      gst_event_unref (gst_harness_pull_event (rig->harness));
  }
  return get_heap_size ();
}

/* A quarter of an hour; three hours with "-m slow". */
static void
test_memory_is_flat (void)
{
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);
  gint64 size = stream_minutes (rig, 10);

  stream_minutes (rig, g_test_slow () ? 180 : 15);
  check_growth (size);

  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  rig_finish (rig);

  g_autoptr (GArray) words = rig_get_words (rig);

  check_sentence_time (words, 0, start);
}

void
add_endurance_tests (void)
{
  g_test_add_data_func ("/endurance/state-cycles", cycle_state, test_disturbance);
  g_test_add_data_func ("/endurance/seeks", seek, test_disturbance);
  g_test_add_func ("/pitfalls/memory-is-flat", test_memory_is_flat);
}
