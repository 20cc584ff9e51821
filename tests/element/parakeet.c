/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The element with a generated Parakeet, whose words are nonsense but always the same.
 */
#include "parakeet.h"
#include "groups.h"
#include "rig.h"

typedef struct {
  gchar *usual_cache;
  StenoTestFolder *cache;
  StenoTestFolder *model;
} Fixture;

static void
set_up (Fixture *fixture, gconstpointer unused)
{
  StenoTestParakeet checkpoint;

  /* The rig names it, and it must be found before the cache changes. */
  steno_test_get_tiny_model ();
  fixture->usual_cache = g_strdup (g_get_user_cache_dir ());
  fixture->cache = steno_test_use_private_cache ();
  fixture->model = steno_test_folder_new ();
  g_assert_true (steno_test_parakeet_init (&checkpoint, "parakeet-mini"));
  steno_test_parakeet_write (&checkpoint, fixture->model);
}

static void
tear_down (Fixture *fixture, gconstpointer unused)
{
  g_setenv ("XDG_CACHE_HOME", fixture->usual_cache, TRUE);
  g_free (fixture->usual_cache);
  steno_test_folder_free (fixture->model);
  steno_test_folder_free (fixture->cache);
}

static Rig *
start (Fixture *fixture, const gchar *properties)
{
  g_autofree gchar *all = g_strdup_printf ("model=\"%s\" %s", fixture->model, properties);

  return rig_new_playing (all, FALSE);
}

/* Plays a sentence to the end, and checks it against libsteno. */
static void
check_sentence (Rig *rig, const gchar *language)
{
  GstClockTime start = rig_push_sentence (rig, SHORT_SENTENCE);

  rig_finish (rig);
  rig_check_timeline (rig);

  g_autofree gchar *transcript = rig_get_transcript (rig);
  g_autoptr (GPtrArray) results = rig_get_results (rig, TRUE);

  g_assert_cmpstr (
      transcript, ==, get_engine_text (rig->element, rig->runs->pdata[rig->runs->len - 1]));
  g_assert_cmpuint (results->len, >, 0);
  g_assert_cmpuint (get_uint64 (results->pdata[0], "timestamp"), >=, start);
  for (guint i = 0; i < results->len; i++)
    g_assert_cmpstr (gst_structure_get_string (results->pdata[i], "language"), ==, language);
  g_assert_cmpuint (rig_get_stat (rig, "moved-words"), ==, 0);
}

/* The language is named only while it is given, also across a flush. */
static void
test_words_and_language (Fixture *fixture, gconstpointer unused)
{
  g_autoptr (Rig) rig = start (fixture, "language-code=de");

  check_sentence (rig, "de");
  g_object_set (rig->element, "language-code", "auto", NULL);
  gst_harness_push_event (rig->harness, gst_event_new_flush_start ());
  gst_harness_push_event (rig->harness, gst_event_new_flush_stop (TRUE));
  rig_forget (rig);
  rig_push_segment (rig, 50 * GST_SECOND, 0, 1);
  check_sentence (rig, "und");
}

static void
test_cannot_translate (Fixture *fixture, gconstpointer unused)
{
  g_autoptr (Rig) rig = start (fixture, "");
  StenoTask task;

  g_object_set (rig->element, "task", STENO_TASK_TRANSLATE, NULL);
  check_fault (rig_wait_for_message (rig, GST_MESSAGE_WARNING), GST_LIBRARY_ERROR,
      GST_LIBRARY_ERROR_SETTINGS, "translate");
  g_object_get (rig->element, "task", &task, NULL);
  g_assert_cmpint (task, ==, STENO_TASK_TRANSCRIBE);
  check_sentence (rig, "en");
}

void
add_parakeet_tests (void)
{
  g_test_add (
      "/parakeet/words-and-language", Fixture, NULL, set_up, test_words_and_language, tear_down);
  g_test_add (
      "/parakeet/cannot-translate", Fixture, NULL, set_up, test_cannot_translate, tear_down);
}
