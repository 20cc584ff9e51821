/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The GstContext, plan reuse, and several streams in one pipeline.
 */
#include "generator.h"
#include "groups.h"
#include "rig.h"

#define N_STREAMS 8

static StenoContext *
peek_context (GstElement *element)
{
  g_autoptr (GstContext) context = gst_element_get_context (element, "steno.context");

  g_assert_true (gst_context_is_persistent (context));
  return g_value_get_boxed (
      gst_structure_get_value (gst_context_get_structure (context), "context"));
}

/* The file played through a transcriber with no context yet. */
static Rig *
new_unshared_rig (const gchar *more)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (SHORT_SENTENCE);

  rig_share_context (FALSE);

  Rig *rig = rig_new_pipeline (
      "filesrc location=%s ! wavparse ! TRANSCRIBER name=t latency=4000 ! fakesink %s",
      speech->path, more);

  rig_share_context (TRUE);
  return rig;
}

static void
check_replay_compiles_nothing (Rig *rig)
{
  guint64 n_compiled = rig_get_stat (rig, "plans-compiled");

  rig_finish (rig);
  rig_check_transcript (rig, "1");
  g_assert_cmpuint (rig_get_stat (rig, "plans-compiled"), ==, n_compiled);
  rig_forget (rig);
}

static void
test_plans_are_reused (void)
{
  static const GstState states[] = { GST_STATE_READY, GST_STATE_NULL };
  g_autoptr (Rig) rig = new_unshared_rig ("");
  g_autoptr (Rig) stranger = new_unshared_rig ("");
  g_autoptr (Rig) guest = new_unshared_rig ("");

  rig_finish (rig);
  g_assert_cmpuint (rig_get_stat (rig, "plans-compiled"), >, 0);
  rig_forget (rig);
  g_assert_true (gst_element_seek_simple (rig->pipeline, GST_FORMAT_TIME, GST_SEEK_FLAG_FLUSH, 0));
  check_replay_compiles_nothing (rig);
  for (guint i = 0; i < G_N_ELEMENTS (states); i++) {
    guint64 n_hits = rig_get_stat (rig, "plan-cache-hits");

    rig_set_state (rig, states[i]);
    check_replay_compiles_nothing (rig);
    g_assert_cmpuint (rig_get_stat (rig, "plan-cache-hits"), >, n_hits);
  }

  g_autoptr (GstContext) context = gst_element_get_context (rig->pipeline, "steno.context");

  gst_element_set_context (guest->pipeline, context);
  check_replay_compiles_nothing (guest);
  g_assert_cmpuint (rig_get_stat (guest, "plan-cache-hits"), >, 0);
  rig_finish (stranger);
  g_assert_cmpuint (rig_get_stat (stranger, "plans-compiled"), >, 0);
}

static gboolean
is_mapped_from (const gchar *folder)
{
  g_autofree gchar *maps = NULL;

  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  return strstr (maps, folder) != NULL;
}

/* With a model and a cache of its own, which no other test can be holding. */
static void
test_context_goes_with_the_pipeline (void)
{
  g_autofree gchar *usual_cache = g_strdup (g_get_user_cache_dir ());
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestFolder) model = steno_test_folder_new ();
  Rig *rig = new_unshared_rig ("");
  StenoTestCheckpoint checkpoint;

  steno_test_checkpoint_init (&checkpoint, "mini");
  steno_test_checkpoint_write (&checkpoint, model);
  g_object_set (rig->element, "model", model, NULL);
  rig_finish (rig);
  rig_set_state (rig, GST_STATE_NULL);
  g_assert_true (is_mapped_from (cache));
  rig_free (rig);
  g_assert_false (is_mapped_from (cache));
  g_setenv ("XDG_CACHE_HOME", usual_cache, TRUE);
}

static gpointer
go_to_ready (gpointer element)
{
  gst_element_set_state (element, GST_STATE_READY);
  return NULL;
}

/* Each sits in a bin of its own and starts on a thread of its own. */
static void
test_elements_that_start_together (void)
{
  for (guint round = 0; round < 20; round++) {
    g_autoptr (GstElement) pipeline = gst_object_ref_sink (gst_pipeline_new (NULL));
    GstElement *elements[N_STREAMS];
    GThread *threads[N_STREAMS];

    for (guint i = 0; i < N_STREAMS; i++) {
      GstElement *bin = gst_bin_new (NULL);

      elements[i] = gst_element_factory_make ("stenotranscriber", NULL);
      gst_bin_add (GST_BIN (bin), elements[i]);
      gst_bin_add (GST_BIN (pipeline), bin);
    }
    for (guint i = 0; i < N_STREAMS; i++)
      threads[i] = g_thread_new (NULL, go_to_ready, elements[i]);
    for (guint i = 0; i < N_STREAMS; i++)
      g_thread_join (threads[i]);

    g_autoptr (GstBus) bus = gst_element_get_bus (pipeline);
    g_autoptr (GstMessage) offer = gst_bus_pop_filtered (bus, GST_MESSAGE_HAVE_CONTEXT);

    g_assert_nonnull (offer);
    g_assert_null (gst_bus_pop_filtered (bus, GST_MESSAGE_HAVE_CONTEXT));
    for (guint i = 0; i < N_STREAMS; i++) {
      g_assert_true (peek_context (elements[i]) == peek_context (pipeline));
      gst_element_set_state (elements[i], GST_STATE_NULL);
    }
    gst_bus_set_flushing (bus, TRUE);
  }
}

static void
test_context_query (void)
{
  g_autoptr (GstElement) first =
      gst_object_ref_sink (gst_element_factory_make ("stenotranscriber", NULL));
  g_autoptr (GstElement) second =
      gst_object_ref_sink (gst_element_factory_make ("stenotranscriber", NULL));

  g_assert_true (gst_element_link_pads (first, "audio_src", second, "sink"));
  gst_element_set_state (second, GST_STATE_READY);
  gst_element_set_state (first, GST_STATE_READY);
  g_assert_true (peek_context (first) == peek_context (second));
  gst_element_set_state (first, GST_STATE_NULL);
  gst_element_set_state (second, GST_STATE_NULL);
}

static void
append_branch (GString *description, guint sentence, const gchar *name, const gchar *sink)
{
  g_autoptr (StenoTestSpeech) speech = steno_test_speech_load (sentence);

  g_string_append_printf (description, "filesrc location=%s ! wavparse ! TRANSCRIBER name=%s ! %s ",
      speech->path, name, sink);
}

/* The final results of the element called @name, times and confidence included. */
static gchar *
describe_results (Rig *rig, const gchar *name)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < rig->messages->len; i++) {
    GstMessage *message = rig->messages->pdata[i];

    if (gst_message_has_name (message, "steno-transcript") &&
        g_str_equal (GST_MESSAGE_SRC_NAME (message), name))
      g_string_append (
          text, gst_structure_get_string (gst_message_get_structure (message), "json"));
  }
  g_assert_cmpuint (text->len, >, 0);
  return g_string_free (text, FALSE);
}

static gchar *
hear_alone (guint sentence)
{
  g_autoptr (GString) description = g_string_new (NULL);

  append_branch (description, sentence, "t", "fakesink");

  g_autoptr (Rig) rig = rig_new_pipeline ("%s", description->str);

  rig_finish (rig);
  return describe_results (rig, "t");
}

static void
test_eight_streams (void)
{
  static const gchar *const names[N_STREAMS] = { "t", "u", "v", "w", "x", "y", "z", "a" };
  g_auto (GStrv) alone = g_new0 (gchar *, 3);
  g_autoptr (GString) description = g_string_new (NULL);

  alone[0] = hear_alone (1);
  alone[1] = hear_alone (4);
  for (guint i = 0; i < N_STREAMS; i++)
    append_branch (description, i % 2 ? 4 : 1, names[i], "fakesink");

  g_autoptr (Rig) rig = rig_new_pipeline ("%s", description->str);

  rig_finish (rig);
  for (guint i = 0; i < N_STREAMS; i++) {
    g_autofree gchar *together = describe_results (rig, names[i]);

    g_assert_cmpstr (together, ==, alone[i % 2]);
  }
}

/* The other stream is endless, and its sink stays in preroll. */
static void
test_blocked_sink (void)
{
  g_autoptr (Rig) blocked = rig_new_pipeline (
      "audiotestsrc wave=silence ! TRANSCRIBER name=t ! fakesink t.audio_src ! fakesink");
  g_autoptr (Rig) held = rig_new_playing ("", FALSE);
  g_autoptr (Rig) rig = rig_new_playing ("", FALSE);

  rig_set_state (blocked, GST_STATE_PAUSED);
  rig_wait_until_loaded (blocked);
  rig_hold_worker (held, TRUE);
  rig_push_sentence (held, 4);
  rig_wait_until_held (held);

  rig_push_sentence (rig, SHORT_SENTENCE);
  rig_finish (rig);
  rig_check_transcript (rig, "1");
}

void
add_sharing_tests (void)
{
  g_test_add_func ("/sharing/context-goes-with-the-pipeline", test_context_goes_with_the_pipeline);
  g_test_add_func ("/sharing/plans-are-reused", test_plans_are_reused);
  g_test_add_func ("/sharing/elements-that-start-together", test_elements_that_start_together);
  g_test_add_func ("/sharing/context-query", test_context_query);
  g_test_add_func ("/sharing/eight-streams", test_eight_streams);
  g_test_add_func ("/sharing/blocked-sink", test_blocked_sink);
}
