/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A blob on its way into the cache. It grows as HASH.incomplete, where a later run finds it, and
 * takes its name only once it matches its hash. The caller holds the blob's lock.
 */
#pragma once

#include "base/io.h"
#include "steno.h"

#define STENO_SHA1_DIGITS 40
#define STENO_SHA256_DIGITS 64

typedef struct {
  gchar *path;
  gboolean
      is_private; /* without a lock, the partial file is this process's own and is not resumed */
  gchar *partial_path;
  gchar *hash;
  guint64 size;
  guint64 done_bytes;
  GChecksum *checksum; /* of those bytes */
  StenoFd fd;
} StenoBlob;

/* @path ends in the hash: a SHA-256 of the content, or git's SHA-1. */
StenoBlob *steno_blob_new (const gchar *path, guint64 size, gboolean is_locked);
/* Removes the partial file if there is nothing in it to resume from. */
void steno_blob_free (StenoBlob *blob);

/* Whether the finished blob is there and sound. FALSE too when cancelled. */
gboolean steno_blob_is_stored (StenoBlob *blob, GCancellable *cancellable);
/* Takes up what an earlier download left. Fails if the disk has no room for the rest. */
gboolean steno_blob_open (StenoBlob *blob, GCancellable *cancellable, GError **error);
void steno_blob_restart (StenoBlob *blob);
gboolean steno_blob_append (StenoBlob *blob, gconstpointer data, gsize size, GError **error);
gboolean steno_blob_matches_hash (const StenoBlob *blob);
gboolean steno_blob_commit (StenoBlob *blob, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoBlob, steno_blob_free)
