/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "logic.h"

#include <gst/gst.h>

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  add_cue_tests ();
  add_writer_tests ();
  return g_test_run ();
}
