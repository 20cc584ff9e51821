/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs the tests of stenoccenc and stenovttsink. They need no model and no clock.
 */
#include "groups.h"
#include "tests/support/start-up-leaks.h"

#include <gst/gst.h>

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  gst_init (NULL, NULL);
  end_start_up ();
  add_channel_tests ();
  add_encoder_tests ();
  add_webvtt_tests ();
  return g_test_run ();
}
