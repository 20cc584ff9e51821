/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Fetching a model with a progress bar.
 */
#pragma once

#include <glib.h>

/* Returns the model's folder. */
gchar *steno_fetch_with_progress (const gchar *model, GError **error);
