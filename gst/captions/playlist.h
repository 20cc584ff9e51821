/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An HLS media playlist and its segments on disk. Each file appears whole or not at all.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef struct {
  gchar *location; /* of a segment, with one %d or %05d for its number */
  gchar *playlist_location;
  guint target_duration_s;
  guint playlist_length; /* 0 is unlimited */
  guint max_files;       /* likewise; a listed file is never deleted */
} StenoPlaylistSettings;

typedef struct StenoPlaylist StenoPlaylist;

/* Writes an empty playlist. Bad settings are GST_LIBRARY_ERROR_SETTINGS. */
StenoPlaylist *steno_playlist_new (const StenoPlaylistSettings *settings, GError **error);
void steno_playlist_free (StenoPlaylist *self);

gboolean steno_playlist_add (
    StenoPlaylist *self, const gchar *contents, GstClockTime duration, GError **error);
gboolean steno_playlist_end (StenoPlaylist *self, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoPlaylist, steno_playlist_free)

G_END_DECLS
