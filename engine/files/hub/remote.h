/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One repository on the hub: what its files' hashes are, and their bytes. Requests are retried.
 */
#pragma once

#include "files/hub/blob.h"
#include "files/hub/store.h"

typedef struct StenoRemote StenoRemote;

/* Checked: the commit and the hash are plain hexadecimal. */
typedef struct {
  gboolean exists;
  gboolean is_absent; /* the hub says so itself; a mirror's bare refusal may be passing */
  gchar commit[STENO_COMMIT_DIGITS + 1];
  gchar hash[STENO_SHA256_DIGITS + 1];
  guint64 size;
} StenoRemoteFile;

StenoRemote *steno_remote_new (const gchar *repository, StenoProgressFunc progress,
    gpointer user_data, GCancellable *cancellable, GError **error);
void steno_remote_free (StenoRemote *remote);

/* Succeeds also if the repository lacks the file @name. @revision is a branch, tag or commit. */
gboolean steno_remote_describe (StenoRemote *remote, const gchar *revision, const gchar *name,
    StenoRemoteFile *file, GError **error);
/* Fills the open @blob until it matches its hash. */
gboolean steno_remote_download (
    StenoRemote *remote, const gchar *commit, const gchar *name, StenoBlob *blob, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoRemote, steno_remote_free)
