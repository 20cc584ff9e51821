/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Bytes from a descriptor or from HTTP, with waits that can be cancelled.
 */
#pragma once

#include <libavformat/avio.h>

#include "gst/tool/media/reader.h"

typedef struct {
  StenoByteSource bytes;
  gchar *name;            /* for libavformat: it hints at the format, and playlists start from it */
  const gchar *protocols; /* what a playlist from here may open */
  AVIOInterruptCB interrupt;

  GCancellable *cancellable;
  int fd;
  gint64 fd_start;
  AVIOContext *connection;
} StenoOrigin;

StenoOrigin *steno_origin_open (const gchar *location, GCancellable *cancellable, GError **error);
/* Works on a duplicate of @fd. */
StenoOrigin *steno_origin_open_fd (int fd, GCancellable *cancellable, GError **error);
void steno_origin_free (StenoOrigin *self);
/* Adds what every connection needs, also those that a playlist opens. */
void steno_origin_set_network_options (AVDictionary **options);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoOrigin, steno_origin_free)
