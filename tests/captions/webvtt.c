/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * stenovttsink's files, and the segmenter behind them.
 */
#include "groups.h"
#include "rig.h"

#include "gst/captions/segmenter.h"

#include <glib/gstdio.h>

#define PLAYLIST_HEAD "#EXTM3U\n#EXT-X-VERSION:3\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:"

typedef struct {
  gchar *path;
} Folder;

static void
make_folder (Folder *folder, gconstpointer unused)
{
  folder->path = g_dir_make_tmp ("steno-test-XXXXXX", NULL);
}

static void
remove_folder (Folder *folder, gconstpointer unused)
{
  g_autoptr (GDir) files = g_dir_open (folder->path, 0, NULL);

  for (const gchar *name; files != NULL && (name = g_dir_read_name (files)) != NULL;) {
    g_autofree gchar *path = g_build_filename (folder->path, name, NULL);

    g_assert_no_errno (g_unlink (path));
  }
  g_rmdir (folder->path);
  g_clear_pointer (&folder->path, g_free);
}

static gchar *
describe_sink (const Folder *folder, const gchar *properties)
{
  return g_strdup_printf ("stenovttsink location=\"%s/a #%%02d.vtt\" playlist-location=%s/a.m3u8 "
                          "target-duration=2 %s",
      folder->path, folder->path, properties);
}

static Rig *
start_sink (const Folder *folder, const gchar *properties)
{
  g_autofree gchar *launch = describe_sink (folder, properties);

  return rig_new (launch, NULL);
}

/* NULL expects no such file. */
static void
assert_file (const Folder *folder, const gchar *name, const gchar *expected)
{
  g_autofree gchar *path = g_build_filename (folder->path, name, NULL);
  g_autofree gchar *contents = NULL;

  g_file_get_contents (path, &contents, NULL, NULL);
  g_assert_cmpstr (contents, ==, expected);
}

static void
test_files (Folder *folder, gconstpointer unused)
{
  g_autoptr (Rig) rig = start_sink (folder, "");

  rig_send_segment (rig, (GstSegment){ .start = 100 * GST_SECOND });
  rig_say (rig, "R&D <b>\r\n\n--> \xff\x1b!", 101500 * MS, 1000 * MS);
  assert_file (folder, "a.m3u8", PLAYLIST_HEAD "0\n");
  /* Silence alone moves the playlist on. */
  rig_send (rig, gst_event_new_gap (102500 * MS, 3500 * MS));
  assert_file (folder, "a #00.vtt",
      "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:01:00:00.000,MPEGTS:324000000\n\n"
      "01:00:01.500 --> 01:00:02.500\nR&amp;D &lt;b&gt;\n--&gt; \ufffd !\n\n");
  assert_file (
      folder, "a #02.vtt", "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:01:00:04.000,MPEGTS:324360000\n\n");

  rig_say (rig, " \n", 106000 * MS, 100 * MS);
  rig_say (rig, "Late.", 103000 * MS, 250 * MS);
  rig_send (rig, gst_event_new_eos ());
  assert_file (folder, "a #03.vtt",
      "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:01:00:06.000,MPEGTS:324540000\n\n"
      "01:00:06.000 --> 01:00:06.250\nLate.\n\n");
  assert_file (folder, "a.m3u8",
      PLAYLIST_HEAD "0\n#EXTINF:2.000,\na%20%2300.vtt\n#EXTINF:2.000,\na%20%2301.vtt\n"
                    "#EXTINF:2.000,\na%20%2302.vtt\n#EXTINF:0.250,\na%20%2303.vtt\n"
                    "#EXT-X-ENDLIST\n");
}

static void
test_window_slides_past_the_wrap (Folder *folder, gconstpointer unused)
{
  /* Ten seconds before 2^33. */
  g_autoptr (Rig) rig =
      start_sink (folder, "playlist-length=2 max-files=3 mpegts-time-offset=8589034530");

  rig_send (rig, gst_event_new_gap (0, 14 * GST_SECOND));
  assert_file (folder, "a.m3u8",
      PLAYLIST_HEAD "5\n#EXTINF:2.000,\na%20%2305.vtt\n#EXTINF:2.000,\na%20%2306.vtt\n");
  assert_file (folder, "a #03.vtt", NULL);
  assert_file (
      folder, "a #04.vtt", "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:26:30:41.717,MPEGTS:8589754530\n\n");
  assert_file (folder, "a #06.vtt", "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:26:30:45.717,MPEGTS:179938\n\n");
}

static void
test_flush_and_jump (Folder *folder, gconstpointer unused)
{
  g_autoptr (Rig) rig = start_sink (folder, "mpegts-time-offset=0");

  rig_say (rig, "Kept.", 0, GST_SECOND);
  rig_flush (rig);
  assert_file (folder, "a #00.vtt",
      "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:0\n\n00:00:00.000 --> "
      "00:00:01.000\nKept.\n\n");
  rig_send_segment (rig, (GstSegment){ 0 });
  rig_say (rig, "Far.", GST_SECOND * 36000, GST_SECOND);
  rig_send (rig, gst_event_new_eos ());
  assert_file (folder, "a #01.vtt",
      "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:10:00:00.000,MPEGTS:3240000000\n\n"
      "10:00:00.000 --> 10:00:01.000\nFar.\n\n");
}

static void
test_failures (Folder *folder, gconstpointer unused)
{
  static const gchar *const cases[][3] = {
    { "location", "%s%n.vtt", "%05d" },
    { "location", "a.vtt", "%05d" },
    { "playlist-location", "/dev/null/a.m3u8", "/dev/null/a.m3u8" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree gchar *launch = describe_sink (folder, "");
    g_autoptr (GstElement) sink = gst_object_ref_sink (gst_parse_launch (launch, NULL));
    g_autoptr (GstBus) bus = gst_bus_new ();

    g_object_set (sink, cases[i][0], cases[i][1], NULL);
    gst_element_set_bus (sink, bus);
    g_assert_cmpint (gst_element_set_state (sink, GST_STATE_PAUSED), ==, GST_STATE_CHANGE_FAILURE);
    rig_expect (&(Rig){ .bus = bus }, GST_MESSAGE_ERROR, cases[i][2]);
    gst_element_set_state (sink, GST_STATE_NULL);
    gst_bus_set_flushing (bus, TRUE);
  }

  g_autoptr (Rig) rig = start_sink (folder, "");

  g_assert_cmpint (rig_say (rig, "When?", GST_CLOCK_TIME_NONE, 0), ==, GST_FLOW_ERROR);
  rig_expect (rig, GST_MESSAGE_ERROR, "timestamps");
  remove_folder (folder, NULL);
  g_assert_cmpint (rig_say (rig, "Where?", 3 * GST_SECOND, GST_SECOND), ==, GST_FLOW_ERROR);
  rig_expect (rig, GST_MESSAGE_ERROR, "#00.vtt");
  make_folder (folder, NULL);
}

/* Cues may overlap. Each is in exactly the segments that it touches, and those leave no hole. */
static void
test_cues_and_segments (void)
{
  for (guint seed = 0; seed < 50; seed++) {
    g_autoptr (GRand) random = g_rand_new_with_seed (seed);
    GstClockTime length = g_rand_int_range (random, 1, 7) * GST_SECOND, duration, covered = 0;
    g_autoptr (StenoSegmenter) segmenter = steno_segmenter_new (0, length, 0);
    GstClockTime starts[20], ends[20], time = 0, last_end = 0;
    guint n_cues = 0;

    for (gboolean finished = FALSE; !finished;) {
      finished = n_cues == G_N_ELEMENTS (starts);
      if (finished) {
        steno_segmenter_finish (segmenter);
      } else {
        g_autofree gchar *text = g_strdup_printf ("cue %u.", n_cues);

        time += g_rand_int_range (random, 0, 20) * MS * 500;
        starts[n_cues] = time;
        ends[n_cues] = time + g_rand_int_range (random, 1, 16) * MS * 500;
        last_end = MAX (last_end, ends[n_cues]);
        steno_segmenter_add_cue (segmenter, text, strlen (text), time, ends[n_cues++]);
        steno_segmenter_advance (segmenter, time);
      }
      for (gchar *file; (file = steno_segmenter_pop (segmenter, &duration)); g_free (file)) {
        for (guint i = 0; i < n_cues; i++) {
          g_autofree gchar *text = g_strdup_printf ("\ncue %u.\n\n", i);

          g_assert_cmpint (
              strstr (file, text) != NULL, ==, starts[i] < covered + duration && ends[i] > covered);
        }
        covered += duration;
        g_assert_true (duration == length || covered == last_end);
      }
      g_assert_true (finished ? covered == last_end : covered == time - time % length);
    }
  }
}

void
add_webvtt_tests (void)
{
  g_test_add ("/webvtt/files", Folder, NULL, make_folder, test_files, remove_folder);
  g_test_add ("/webvtt/window-slides-past-the-wrap", Folder, NULL, make_folder,
      test_window_slides_past_the_wrap, remove_folder);
  g_test_add (
      "/webvtt/flush-and-jump", Folder, NULL, make_folder, test_flush_and_jump, remove_folder);
  g_test_add ("/webvtt/failures", Folder, NULL, make_folder, test_failures, remove_folder);
  g_test_add_func ("/webvtt/cues-and-segments", test_cues_and_segments);
}
