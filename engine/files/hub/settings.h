/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The environment variables that huggingface_hub follows. An empty one counts as unset.
 */
#pragma once

#include <glib.h>

gchar *steno_hub_get_cache_folder (void);
/* Without a slash at the end. */
gchar *steno_hub_get_endpoint (void);
/* NULL if there is none, or none that could go in a header. */
gchar *steno_hub_get_token (void);
gboolean steno_hub_is_offline (void);
/* The longest silence in a download, or in a request for a file's hash. */
guint steno_hub_get_timeout_s (gboolean download);

/* Replaces a leading "~/". */
gchar *steno_expand_home (const gchar *path);
