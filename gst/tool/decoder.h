/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A decodebin that decodes only sound.
 */
#pragma once

#include <gst/gst.h>

typedef enum {
  STENO_MEDIA_LOCAL,
  /* Bytes from a stranger: only elements that read nothing but their input may see them. */
  STENO_MEDIA_UNTRUSTED,
} StenoMediaTrust;

/* Called on a streaming thread for each decoded audio track. */
typedef void (*StenoTrackFunc) (GstPad *pad, gpointer user_data);

/* Returns a floating element. Media with no audio track makes it post an error. */
GstElement *steno_decoder_new (
    StenoMediaTrust trust, StenoTrackFunc on_track, gpointer user_data, GError **error);
/* Puts an error from inside @decoder into the user's terms, or returns NULL to leave it alone. */
GError *steno_decoder_explain (GstElement *decoder, const GError *error);
