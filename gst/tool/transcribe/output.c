/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A regular file is written beside its target and renamed. Anything else is written in place.
 */
#include "gst/tool/transcribe/output.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <libavformat/avformat.h>
#include <poll.h>
#include <unistd.h>

#define MAX_LINKS 40
#define CANCEL_POLL_MS 50
#define SNIFFED_BYTES 4096

struct StenoOutput {
  gchar *name;           /* as the user gave it; NULL for standard output */
  gchar *path;           /* with the links followed */
  gchar *temporary_path; /* NULL when writing in place */
  int fd;
  GCancellable *cancellable;
};

gboolean
steno_output_has_media_name (const gchar *path)
{
  const AVOutputFormat *format = av_guess_format (NULL, path, NULL);

  return format &&
      (format->audio_codec != AV_CODEC_ID_NONE || format->video_codec != AV_CODEC_ID_NONE);
}

/* The descriptor that @path stands for, as /dev/fd/1 does, or -1. */
static int
get_descriptor (const gchar *path)
{
  g_autofree gchar *folder = g_path_get_dirname (path);
  g_autofree gchar *name = g_path_get_basename (path);
  g_autofree gchar *real_folder = realpath (folder, NULL);
  g_autofree gchar *own_folder = realpath ("/proc/self/fd", NULL);
  guint64 fd;

  return own_folder && g_strcmp0 (real_folder, own_folder) == 0 &&
          g_ascii_string_to_unsigned (name, 10, 0, G_MAXINT, &fd, NULL)
      ? (int) fd
      : -1;
}

/* Unlike realpath, this follows a link to nothing, and stops at a descriptor. */
static gchar *
follow_links (const gchar *name)
{
  gchar *path = g_strdup (name);

  for (guint i = 0; i < MAX_LINKS && get_descriptor (path) < 0; i++) {
    g_autofree gchar *target = g_file_read_link (path, NULL);
    g_autofree gchar *folder = g_path_get_dirname (path);

    if (!target)
      break;
    g_free (path);
    path =
        g_path_is_absolute (target) ? g_strdup (target) : g_build_filename (folder, target, NULL);
  }
  return path;
}

gboolean
steno_output_would_destroy (const gchar *path)
{
  g_autofree gchar *target = follow_links (path);
  gchar head[SNIFFED_BYTES];

  if (get_descriptor (target) >= 0 || !g_file_test (target, G_FILE_TEST_IS_REGULAR))
    return FALSE;

  int fd = open (target, O_RDONLY | O_CLOEXEC);
  gssize length = fd < 0 ? -1 : read (fd, head, sizeof head);

  if (fd >= 0)
    close (fd);
  if (length != 0 && steno_output_has_media_name (target))
    return length < 0 || !g_utf8_validate (head, length, NULL);

  /* Subtitles in UTF-16 have zeros too. */
  gboolean is_utf16 =
      length >= 2 && (memcmp (head, "\xff\xfe", 2) == 0 || memcmp (head, "\xfe\xff", 2) == 0);

  return length > 0 && !is_utf16 && memchr (head, '\0', length) != NULL;
}

static gboolean
fail (const StenoOutput *self, GError **error)
{
  int code = errno;

  if (!g_cancellable_set_error_if_cancelled (self->cancellable, error)) {
    g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (code), "Cannot write %s: %s",
        self->name ? self->name : "to standard output", g_strerror (code));
  }
  return FALSE;
}

static int
open_in_place (StenoOutput *self, gboolean is_fifo)
{
  for (;;) {
    int fd = open (self->path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd >= 0 || !is_fifo || errno != ENXIO || g_cancellable_is_cancelled (self->cancellable))
      return fd;
    g_usleep (CANCEL_POLL_MS * G_TIME_SPAN_MILLISECOND);
  }
}

static int
open_path (StenoOutput *self)
{
  int given_fd = get_descriptor (self->path);
  GStatBuf target;

  /* Opening it anew would lose its offset, and a shell's >>. */
  if (given_fd >= 0)
    return fcntl (given_fd, F_DUPFD_CLOEXEC, 0);

  gboolean exists = g_stat (self->path, &target) == 0;

  if (exists && !S_ISREG (target.st_mode))
    return open_in_place (self, S_ISFIFO (target.st_mode));
  if (exists ? g_access (self->path, W_OK) != 0 : errno != ENOENT)
    return -1;

  g_autofree gchar *folder = g_path_get_dirname (self->path);
  g_autofree gchar *temporary_path = g_build_filename (folder, "steno-XXXXXX.part", NULL);
  int fd = g_mkstemp_full (temporary_path, O_WRONLY | O_CLOEXEC, 0666);

  if (fd < 0)
    return -1;
  if (exists)
    fchmod (fd, target.st_mode & ACCESSPERMS);
  self->temporary_path = g_steal_pointer (&temporary_path);
  return fd;
}

StenoOutput *
steno_output_open (const gchar *path, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoOutput) self = g_new (StenoOutput, 1);

  *self = (StenoOutput){
    .name = g_strdup (path), .path = path ? follow_links (path) : NULL, .cancellable = cancellable
  };
  self->fd = path ? open_path (self) : fcntl (STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  return self->fd >= 0 || fail (self, error) ? g_steal_pointer (&self) : NULL;
}

/* A pipe that has room takes PIPE_BUF bytes without blocking. */
gboolean
steno_output_write (StenoOutput *self, const GString *text, GError **error)
{
  for (gsize done = 0; done < text->len;) {
    if (poll (&(struct pollfd){ .fd = self->fd, .events = POLLOUT }, 1, CANCEL_POLL_MS) <= 0) {
      if (g_cancellable_set_error_if_cancelled (self->cancellable, error))
        return FALSE;
      continue;
    }

    gssize n_written = write (self->fd, text->str + done, MIN (text->len - done, PIPE_BUF));

    if (n_written < 0 && errno != EINTR && errno != EAGAIN)
      return fail (self, error);
    done += MAX (n_written, 0);
  }
  return TRUE;
}

gboolean
steno_output_sync (StenoOutput *self, GError **error)
{
  return !self->temporary_path || fsync (self->fd) == 0 || fail (self, error);
}

gboolean
steno_output_commit (StenoOutput *self, GError **error)
{
  if (self->temporary_path && g_rename (self->temporary_path, self->path) != 0)
    return fail (self, error);
  g_clear_pointer (&self->temporary_path, g_free);
  return TRUE;
}

gchar *
steno_output_keep_partial (StenoOutput *self)
{
  return g_steal_pointer (&self->temporary_path);
}

void
steno_output_free (StenoOutput *self)
{
  if (self->fd >= 0)
    close (self->fd);
  if (self->temporary_path)
    g_unlink (self->temporary_path);
  g_free (self->temporary_path);
  g_free (self->path);
  g_free (self->name);
  g_free (self);
}
