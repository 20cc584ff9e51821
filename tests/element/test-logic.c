/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs the tests of the element's pure parts.
 */
#include "logic.h"

#include <gst/gst.h>

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_setenv ("GST_REGISTRY_DISABLE", "yes", TRUE);
  gst_init (NULL, NULL);
  add_composer_tests ();
  add_converter_tests ();
  add_option_tests ();
  add_replacer_tests ();
  return g_test_run ();
}
