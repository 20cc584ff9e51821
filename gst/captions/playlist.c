/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A segment is written before the playlist names it, and deleted after the playlist has let it go.
 */
#include "gst/captions/playlist.h"

#include <glib/gstdio.h>

struct StenoPlaylist {
  gchar *path;
  /* A segment's path around its number. The user's pattern never reaches printf. */
  gchar *prefix;
  gchar *suffix;
  gint n_digits;
  guint target_duration_s;
  guint length;
  guint max_files;

  guint64 n_segments;
  GQueue entries; /* the playlist's lines for each listed segment */
};

static gboolean
parse_location (StenoPlaylist *self, const gchar *location)
{
  g_autoptr (GRegex) pattern =
      g_regex_new ("^(.*)%(0[0-9]|)[du]([^/%]*)$", G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  if (location == NULL || !g_regex_match (pattern, location, 0, &match))
    return FALSE;

  g_autofree gchar *digits = g_match_info_fetch (match, 2);

  self->prefix = g_match_info_fetch (match, 1);
  self->n_digits = (gint) g_ascii_strtoll (digits, NULL, 10);
  self->suffix = g_match_info_fetch (match, 3);
  return TRUE;
}

static gchar *
get_segment_path (const StenoPlaylist *self, guint64 number)
{
  return g_strdup_printf (
      "%s%0*" G_GUINT64_FORMAT "%s", self->prefix, self->n_digits, number, self->suffix);
}

static gboolean
write_playlist (const StenoPlaylist *self, const gchar *last_line, GError **error)
{
  g_autoptr (GString) text = g_string_new ("#EXTM3U\n#EXT-X-VERSION:3\n");

  g_string_append_printf (text,
      "#EXT-X-TARGETDURATION:%u\n#EXT-X-MEDIA-SEQUENCE:%" G_GUINT64_FORMAT "\n",
      self->target_duration_s, self->n_segments - self->entries.length);
  for (const GList *entry = self->entries.head; entry != NULL; entry = entry->next)
    g_string_append (text, entry->data);
  g_string_append (text, last_line);
  return g_file_set_contents (self->path, text->str, -1, error);
}

StenoPlaylist *
steno_playlist_new (const StenoPlaylistSettings *settings, GError **error)
{
  g_autoptr (StenoPlaylist) self = g_new (StenoPlaylist, 1);
  gboolean keeps_all = settings->playlist_length == 0 || settings->max_files == 0;

  *self = (StenoPlaylist){
    .path = g_strdup (settings->playlist_location),
    .target_duration_s = settings->target_duration_s,
    .length = settings->playlist_length,
    .max_files = keeps_all ? 0 : MAX (settings->max_files, settings->playlist_length),
  };
  if (self->path == NULL || !parse_location (self, settings->location)) {
    g_set_error (error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS, "%s",
        self->path ? "location needs a %d or %05d in its file name, for the segment's number"
                   : "playlist-location is not set");
    return NULL;
  }
  return write_playlist (self, "", error) ? g_steal_pointer (&self) : NULL;
}

void
steno_playlist_free (StenoPlaylist *self)
{
  g_queue_clear_full (&self->entries, g_free);
  g_free (self->path);
  g_free (self->prefix);
  g_free (self->suffix);
  g_free (self);
}

gboolean
steno_playlist_add (
    StenoPlaylist *self, const gchar *contents, GstClockTime duration, GError **error)
{
  g_autofree gchar *path = get_segment_path (self, self->n_segments);
  g_autofree gchar *name = g_path_get_basename (path);
  g_autofree gchar *uri = g_uri_escape_string (name, NULL, FALSE);
  guint duration_ms = (duration + GST_MSECOND - 1) / GST_MSECOND;

  if (!g_file_set_contents (path, contents, -1, error))
    return FALSE;
  self->n_segments++;
  g_queue_push_tail (&self->entries,
      g_strdup_printf ("#EXTINF:%u.%03u,\n%s\n", duration_ms / 1000, duration_ms % 1000, uri));
  if (self->length > 0 && self->entries.length > self->length)
    g_free (g_queue_pop_head (&self->entries));
  if (!write_playlist (self, "", error))
    return FALSE;

  if (self->max_files > 0 && self->n_segments > self->max_files) {
    g_autofree gchar *old = get_segment_path (self, self->n_segments - self->max_files - 1);

    /* It may have been tidied away already, which is no reason to stop a broadcast. */
    (void) g_unlink (old);
  }
  return TRUE;
}

gboolean
steno_playlist_end (StenoPlaylist *self, GError **error)
{
  return write_playlist (self, "#EXT-X-ENDLIST\n", error);
}
