/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A source's bytes as libavformat reads them, and what only the bytes tell of their length.
 */
#pragma once

#include <libavformat/avio.h>

#include "gst/tool/media/reader.h"

typedef struct {
  AVIOContext *io;
  GError *error;    /* the source's first; the bytes end there */
  gboolean is_wave; /* a WAV whose end is found here, so its demuxer must ignore the length */
  guint32 bytes_per_second; /* of such a WAV */
  gboolean is_cut_short;
  gboolean is_overlong; /* a WAV with audio beyond its stated length */

  StenoByteSource source;
  gint64 size; /* -1 if unknown */
  gint64 position;
  GByteArray *ahead; /* read from the source, and not yet by libavformat */
  gboolean has_ended;
  gint64 header_end; /* where a streamed WAV pauses until steno_feed_resume, or -1 */
  gint64 data_end;   /* the stated end of a WAV's audio while it is believed, or -1 */
  gboolean is_data_end_checked;
  gboolean has_pad_byte;
  gboolean may_be_shorter; /* the stated length may stand for "unknown" */
} StenoFeed;

void steno_feed_init (StenoFeed *self, const StenoByteSource *source);
/* To be called once the demuxer has read the header. */
void steno_feed_resume (StenoFeed *self);
/* Whether an Ogg file ends without its last page. To be called at the end. */
gboolean steno_feed_lacks_last_ogg_page (StenoFeed *self);
void steno_feed_clear (StenoFeed *self);
