/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Snapshots of Hugging Face repositories, in the cache that huggingface_hub uses.
 */
#pragma once

#include "steno.h"

/* A snapshot that is being looked at or filled. */
typedef struct StenoHubSnapshot StenoHubSnapshot;

/* Asks for each file that a model needs, and returns whether it has them all. */
typedef gboolean (*StenoGatherFunc) (StenoHubSnapshot *snapshot, GError **error);

/* Whether @text has the form "owner/name" or "owner/name@revision". */
gboolean steno_hub_is_repository (const gchar *text);
/* Returns the folder of a cached snapshot that satisfies @gather, with no request unless it may
 * lack an optional file. Failing that, it downloads from the revision, by default main. */
gchar *steno_hub_fetch (const gchar *id, StenoGatherFunc gather, StenoProgressFunc progress,
    gpointer user_data, GCancellable *cancellable, GError **error);

/* Sets @found to whether the snapshot now holds the file @name, which is a plain file name. With a
 * NULL @found, a missing file is an error. */
gboolean steno_hub_snapshot_obtain (
    StenoHubSnapshot *snapshot, const gchar *name, gboolean *found, GError **error);
/* Known once a file has been found. */
const gchar *steno_hub_snapshot_get_folder (const StenoHubSnapshot *snapshot);
const gchar *steno_hub_snapshot_get_repository (const StenoHubSnapshot *snapshot);
