/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whole reads and writes on file descriptors.
 */
#include "base/io.h"

#include <errno.h>
#include <sys/resource.h>
#include <unistd.h>

void
steno_fd_clear (StenoFd *fd)
{
  gint saved_errno = errno;

  if (*fd >= 0)
    close (*fd);
  *fd = -1;
  errno = saved_errno;
}

gboolean
steno_read_at (gint fd, gpointer data, gsize size, guint64 offset)
{
  for (gsize done = 0; done < size;) {
    gssize n = pread (fd, (guint8 *) data + done, size - done, (off_t) (offset + done));

    if (n == 0)
      errno = ENODATA;
    if (n > 0)
      done += n;
    else if (errno != EINTR)
      return FALSE;
  }
  return TRUE;
}

static gboolean
exceeds_size_limit (gint fd, gsize size)
{
  struct rlimit limit;

  return getrlimit (RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
      (rlim_t) lseek (fd, 0, SEEK_CUR) + size > limit.rlim_cur;
}

gboolean
steno_write_all (gint fd, gconstpointer data, gsize size)
{
  if (exceeds_size_limit (fd, size)) {
    errno = EFBIG;
    return FALSE;
  }
  for (gsize done = 0; done < size;) {
    gssize n = write (fd, (const guint8 *) data + done, size - done);

    if (n >= 0)
      done += n;
    else if (errno != EINTR)
      return FALSE;
  }
  return TRUE;
}

const gchar *
steno_get_user_cache_folder (void)
{
  const gchar *folder = g_getenv ("XDG_CACHE_HOME");

  return folder && *folder ? folder : g_get_user_cache_dir ();
}
