/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Paths are opened here and not by libavformat, which would take "take:2.wav" for an address.
 */
#include "gst/tool/media/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <libavutil/opt.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gst/tool/media/av-log.h"

#define CANCEL_POLL_MS 50
#define NETWORK_TIMEOUT_S 30
#define LOCAL_PROTOCOLS "file,crypto,data"
#define NETWORK_PROTOCOLS "http,https,httpproxy,tcp,tls,crypto"

static gboolean
has_scheme (const gchar *location, const gchar *scheme)
{
  return g_ascii_strncasecmp (location, scheme, strlen (scheme)) == 0 &&
      !g_file_test (location, G_FILE_TEST_EXISTS);
}

gchar *
steno_location_get_path (const gchar *location)
{
  if (g_str_equal (location, "-") || has_scheme (location, "http://") ||
      has_scheme (location, "https://"))
    return NULL;
  if (!has_scheme (location, "file:"))
    return g_strdup (location);

  /* FFmpeg's own form is a plain path after the colon. */
  gchar *path = g_filename_from_uri (location, NULL, NULL);

  return path ? path : g_strdup (location + strlen ("file:"));
}

static gssize
fail_with_errno (GError **error)
{
  int code = errno;

  g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (code), g_strerror (code));
  return -1;
}

static gssize
read_fd (gpointer user_data, guint8 *bytes, gsize n_bytes, GError **error)
{
  StenoOrigin *self = user_data;

  while (!g_cancellable_set_error_if_cancelled (self->cancellable, error)) {
    if (poll (&(struct pollfd){ .fd = self->fd, .events = POLLIN }, 1, CANCEL_POLL_MS) <= 0)
      continue;

    gssize n_read = read (self->fd, bytes, n_bytes);

    if (n_read >= 0)
      return n_read;
    if (errno != EINTR && errno != EAGAIN)
      return fail_with_errno (error);
  }
  return -1;
}

static gint64
seek_fd (gpointer user_data, gint64 offset, int whence)
{
  StenoOrigin *self = user_data;

  if (offset < 0 || offset > G_MAXINT64 - self->fd_start)
    return -1;
  offset = lseek (self->fd, offset + (whence == SEEK_SET ? self->fd_start : 0), whence);
  return offset < 0 ? -1 : offset - self->fd_start;
}

static gssize
fail_on_network (StenoOrigin *self, int code, GError **error)
{
  g_autofree gchar *cause = steno_av_explain (code);

  if (!g_cancellable_set_error_if_cancelled (self->cancellable, error))
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "The download failed: %s", cause);
  return -1;
}

static gssize
read_connection (gpointer user_data, guint8 *bytes, gsize n_bytes, GError **error)
{
  StenoOrigin *self = user_data;
  int n_read = avio_read_partial (self->connection, bytes, (int) n_bytes);

  if (n_read > 0)
    return n_read;
  if (self->connection->error < 0)
    n_read = self->connection->error;
  return n_read == 0 || n_read == AVERROR_EOF ? 0 : fail_on_network (self, n_read, error);
}

static gint64
seek_connection (gpointer user_data, gint64 offset, int whence)
{
  StenoOrigin *self = user_data;

  /* The end is asked for only to learn the size, which needs no request. */
  if (whence == SEEK_END)
    return avio_size (self->connection);
  return avio_seek (self->connection, offset, whence);
}

static int
is_cancelled (void *cancellable)
{
  return g_cancellable_is_cancelled (cancellable);
}

static StenoOrigin *
origin_new (GCancellable *cancellable)
{
  StenoOrigin *self = g_new (StenoOrigin, 1);

  *self = (StenoOrigin){
    .bytes = { .user_data = self },
    .interrupt = { .callback = is_cancelled, .opaque = cancellable },
    .cancellable = cancellable ? g_object_ref (cancellable) : NULL,
    .fd = -1,
  };
  return self;
}

void
steno_origin_free (StenoOrigin *self)
{
  if (self->fd >= 0)
    close (self->fd);
  avio_closep (&self->connection);
  g_clear_object (&self->cancellable);
  g_free (self->name);
  g_free (self);
}

/* Takes @fd, which may be the -1 of a failure. */
static StenoOrigin *
adopt_fd (int fd, GCancellable *cancellable, GError **error)
{
  struct stat status;

  if (fd < 0) {
    fail_with_errno (error);
    return NULL;
  }

  StenoOrigin *self = origin_new (cancellable);

  self->fd = fd;
  self->bytes.read = read_fd;
  if (fstat (fd, &status) == 0 && S_ISREG (status.st_mode)) {
    self->bytes.seek = seek_fd;
    self->fd_start = lseek (fd, 0, SEEK_CUR);
  }
  return self;
}

StenoOrigin *
steno_origin_open_fd (int fd, GCancellable *cancellable, GError **error)
{
  return adopt_fd (fcntl (fd, F_DUPFD_CLOEXEC, 0), cancellable, error);
}

void
steno_origin_set_network_options (AVDictionary **options)
{
  av_dict_set (options, "tls_verify", "1", 0);
  av_dict_set_int (options, "rw_timeout", NETWORK_TIMEOUT_S * G_TIME_SPAN_SECOND, 0);
}

static StenoOrigin *
open_connection (const gchar *address, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoOrigin) self = origin_new (cancellable);
  AVDictionary *options = NULL;
  guint8 *final_address = NULL;

  self->name = g_strdup (address);
  for (gchar *letter = self->name; *letter != ':'; letter++)
    *letter = g_ascii_tolower (*letter);
  steno_origin_set_network_options (&options);
  av_dict_set (&options, "protocol_whitelist", NETWORK_PROTOCOLS, 0);
  av_dict_set (&options, "user_agent", "steno/" STENO_VERSION, 0);

  int code = avio_open2 (&self->connection, self->name, AVIO_FLAG_READ, &self->interrupt, &options);

  av_dict_free (&options);
  if (code < 0) {
    fail_on_network (self, code, error);
    return NULL;
  }
  if (av_opt_get (self->connection, "location", AV_OPT_SEARCH_CHILDREN, &final_address) >= 0) {
    g_free (self->name);
    self->name = g_strdup ((gchar *) final_address);
    av_free (final_address);
  }
  self->protocols = NETWORK_PROTOCOLS;
  self->bytes.read = read_connection;
  if (self->connection->seekable & AVIO_SEEKABLE_NORMAL)
    self->bytes.seek = seek_connection;
  return g_steal_pointer (&self);
}

StenoOrigin *
steno_origin_open (const gchar *location, GCancellable *cancellable, GError **error)
{
  g_autofree gchar *path = steno_location_get_path (location);

  if (!path && !g_str_equal (location, "-"))
    return open_connection (location, cancellable, error);

  /* Without O_NONBLOCK, opening a FIFO would wait for its writer, past any cancellation. */
  StenoOrigin *self = path
      ? adopt_fd (open (path, O_RDONLY | O_NONBLOCK | O_CLOEXEC), cancellable, error)
      : steno_origin_open_fd (STDIN_FILENO, cancellable, error);

  if (self && path) {
    self->name = g_strconcat ("file:", path, NULL);
    self->protocols = LOCAL_PROTOCOLS;
  }
  return self;
}
