/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs the element's tests, with real speech through the tiny model.
 */
#include "groups.h"

#include <gst/gst.h>

/* The tracer's lock would order all threads, and so hide races. */
#ifdef __SANITIZE_THREAD__
#define TRACE_LEAKS FALSE
#else
#define TRACE_LEAKS TRUE
#endif

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  if (TRACE_LEAKS)
    g_setenv ("GST_TRACERS", "leaks", TRUE);
  gst_init (NULL, NULL);
  add_interface_tests ();
  add_text_tests ();
  add_time_tests ();
  add_audio_pad_tests ();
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
