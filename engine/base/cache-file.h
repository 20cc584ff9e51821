/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Derived data under $XDG_CACHE_HOME/steno. A file carries a format version, its key and a
 * checksum, and appears atomically. The cache is only ever a short cut.
 */
#pragma once

#include <gio/gio.h>

/* Fills all of @data, which starts zeroed. */
typedef gboolean (*StenoCacheFillFunc) (gpointer data, gpointer user_data, GError **error);
/* The same in parts. Fills @data from @n_filled on, which it advances. It may be sent back to 0,
 * with @data zeroed again, and must not touch what lies before @n_filled. */
typedef gboolean (*StenoCachePartFunc) (
    gpointer data, gsize *n_filled, gpointer user_data, GError **error);

/* From this size on, an entry's checksum is verified only once a boot, and when its file changes.
 */
#define STENO_CACHE_LARGE_BYTES ((gsize) 96 << 20)

/* Maps the entry, page-aligned and read-only. NULL if it is missing, stale or damaged. @kind is a
 * short word for the file's name; @key holds all that the contents depend on, a layout version
 * included. */
GBytes *steno_cache_file_load (const gchar *kind, const gchar *key);
/* Returns FALSE, and leaves nothing behind, if the cache cannot be written. */
gboolean steno_cache_file_save (
    const gchar *kind, const gchar *key, gconstpointer data, gsize size);
/* Loads an entry of exactly @size bytes, or fills and saves one, never holding two copies. With a
 * NULL @key or an unwritable cache the result lives in memory alone. Page-aligned. */
GBytes *steno_cache_file_obtain (const gchar *kind, const gchar *key, gsize size,
    StenoCacheFillFunc fill, gpointer user_data, GCancellable *cancellable, GError **error);
/* The same, but each part leaves memory as soon as it is written. */
GBytes *steno_cache_file_obtain_in_parts (const gchar *kind, const gchar *key, gsize size,
    StenoCachePartFunc fill, gpointer user_data, GCancellable *cancellable, GError **error);
