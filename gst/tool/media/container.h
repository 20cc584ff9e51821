/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opening a container with libavformat, and choosing its audio track.
 */
#pragma once

#include <libavformat/avformat.h>

#include "gst/tool/media/feed.h"
#include "gst/tool/media/origin.h"

/* Without an @origin that allows protocols, nothing but @feed can be read. */
AVFormatContext *steno_container_open (
    StenoFeed *feed, const StenoOrigin *origin, gboolean is_trusted, GError **error);
/* The audio track @number, from 1, or with 0 the default one. NULL if there is none so far. */
AVStream *steno_container_find_track (const AVFormatContext *container, guint number);
guint steno_container_count_tracks (const AVFormatContext *container);
/* Such as "1 (eng), 2 (deu, Commentary; transcribed)". */
gchar *steno_container_list_tracks (const AVFormatContext *container, const AVStream *chosen);
