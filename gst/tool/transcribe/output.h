/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where a transcript goes. A file appears under its name only when it is whole.
 */
#pragma once

#include <gio/gio.h>

typedef struct StenoOutput StenoOutput;

/* Whether @path is a file that holds something else than text, and so must not be replaced. */
gboolean steno_output_would_destroy (const gchar *path);
/* Whether @path, by its extension, promises sound or pictures. */
gboolean steno_output_has_media_name (const gchar *path);

/* A NULL @path is standard output. @cancellable ends the waits for a FIFO's reader. */
StenoOutput *steno_output_open (const gchar *path, GCancellable *cancellable, GError **error);
gboolean steno_output_write (StenoOutput *self, const GString *text, GError **error);
/* Makes sure that all is on the disk. */
gboolean steno_output_sync (StenoOutput *self, GError **error);
/* Puts the file in its place. */
gboolean steno_output_commit (StenoOutput *self, GError **error);
/* Keeps the unfinished file, if there is one, and returns its path. */
gchar *steno_output_keep_partial (StenoOutput *self);
/* Without a commit, an earlier file stays as it was. */
void steno_output_free (StenoOutput *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoOutput, steno_output_free)
