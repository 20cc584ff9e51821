/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs the element's tests, with real speech through the tiny model.
 */
#include "groups.h"
#include "tests/support/start-up-leaks.h"

#include <gst/gst.h>

/* The tracer's lock would order all threads, and so hide races. */
#ifdef __SANITIZE_THREAD__
#define TRACE_LEAKS FALSE
#else
#define TRACE_LEAKS TRUE
#endif

/* Under a sanitizer the scanner cannot load our plugin, and this process must not load all the
 * system's. So the scanner does those, and ours is loaded by name. */
static void
init_gstreamer (void)
{
  g_autofree gchar *plugin =
      g_build_filename (g_getenv ("GST_PLUGIN_PATH"), "libgststeno.so", NULL);
  gboolean sanitized = g_getenv ("GST_REGISTRY_FORK") != NULL;

  if (TRACE_LEAKS)
    g_setenv ("GST_TRACERS", "leaks", TRUE);
  if (sanitized) {
    g_unsetenv ("GST_REGISTRY_FORK");
    g_unsetenv ("GST_PLUGIN_PATH");
    g_unsetenv ("LD_PRELOAD");
  }
  gst_init (NULL, NULL);
  if (sanitized)
    gst_object_unref (gst_plugin_load_file (plugin, NULL));
  end_start_up ();
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  init_gstreamer ();
  add_interface_tests ();
  add_text_tests ();
  add_time_tests ();
  add_audio_pad_tests ();
  add_race_tests ();
  add_control_tests ();
  add_parakeet_tests ();
  add_live_tests ();
  add_fault_tests ();
  add_download_tests ();
  add_speech_tests ();
  add_sharing_tests ();
  add_endurance_tests ();

  int status = g_test_run ();

  /* The leak tracer warns here of anything still alive, and warnings are fatal. */
  gst_deinit ();
  return status;
}
