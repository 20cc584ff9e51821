/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One repository's part of the Hugging Face cache:
 *
 *   models--org--name/blobs/HASH               a file's content
 *   models--org--name/snapshots/COMMIT/FILE    a relative link to a blob
 *   models--org--name/refs/REVISION            a commit
 *   models--org--name/.no_exist/COMMIT/FILE    marks a file that the commit lacks
 *   .locks/models--org--name/HASH.lock
 *
 * Hashes, commits and names go into paths as they are, so the caller has checked them.
 */
#pragma once

#include "base/io.h"
#include "steno.h"

#define STENO_COMMIT_DIGITS 40

typedef struct {
  gchar *folder;
  gchar *locks;
} StenoStore;

void steno_store_init (StenoStore *store, const gchar *repository);
void steno_store_clear (StenoStore *store);

gchar *steno_store_get_snapshot (const StenoStore *store, const gchar *commit);
gchar *steno_store_get_blob (const StenoStore *store, const gchar *hash);
/* The commits that may stand for @revision. For main, its own is followed by those that no other
 * ref names, the newest first. */
GPtrArray *steno_store_list_commits (const StenoStore *store, const gchar *revision);
gboolean steno_store_is_absent (const StenoStore *store, const gchar *commit, const gchar *name);
void steno_store_mark_absent (const StenoStore *store, const gchar *commit, const gchar *name);

/* Waits for the right to write a blob, which lasts until the descriptor is closed. -1 on failure.
 * Clears @is_held on a file system without locks. */
StenoFd steno_store_lock (const StenoStore *store, const gchar *hash, gboolean *is_held,
    GCancellable *cancellable, GError **error);
gboolean steno_store_link (const StenoStore *store, const gchar *commit, const gchar *name,
    const gchar *hash, GError **error);
gboolean steno_store_set_ref (
    const StenoStore *store, const gchar *revision, const gchar *commit, GError **error);

/* Makes the folder that @path is in. */
gboolean steno_store_make_parent (const gchar *path, GError **error);
/* Sets the error for a failure to write @path, from errno, and returns FALSE. */
gboolean steno_store_fail (GError **error, const gchar *path);
/* Returns FALSE, at once, when cancelled. */
gboolean steno_sleep (guint duration_ms, GCancellable *cancellable, GError **error);
