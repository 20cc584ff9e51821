/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whole reads and writes on file descriptors. On failure, errno has the cause.
 */
#pragma once

#include <glib.h>

/* A file descriptor for g_auto; negative when there is none. */
typedef gint StenoFd;

void steno_fd_clear (StenoFd *fd);

/* Fails with ENODATA if the file ends early. */
gboolean steno_read_at (gint fd, gpointer data, gsize size, guint64 offset);
/* Fails with EFBIG where the process's file size limit would otherwise kill it. */
gboolean steno_write_all (gint fd, gconstpointer data, gsize size);
/* $XDG_CACHE_HOME or its default. Unlike GLib's function, it follows changes to the variable. */
const gchar *steno_get_user_cache_folder (void);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoFd, steno_fd_clear)
