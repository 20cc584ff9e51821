/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The real tiny model. It stands alone in this file so that only its users must link the engine.
 */
#include "support.h"

#include "steno.h"

static gpointer
fetch_tiny (gpointer unused)
{
  g_autoptr (GError) error = NULL;
  gchar *folder = steno_model_fetch ("tiny", NULL, NULL, NULL, &error);

  g_assert_no_error (error);
  return folder;
}

const gchar *
steno_test_get_tiny_model (void)
{
  static GOnce once = G_ONCE_INIT;

  return g_once (&once, fetch_tiny, NULL);
}
