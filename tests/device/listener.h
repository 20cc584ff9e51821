/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stream on the public API that transcribes some speech and keeps what it heard.
 */
#pragma once

#include "rig.h"
#include "tests/support/support.h"

typedef struct {
  StenoStream *stream;
  const float *samples;
  gsize n_samples;
  gchar text[1024];
  guint32 digest; /* of the words with their times and confidences */
  guint64 end_ns;
} Listener;

/* Whether this thread is feeding or updating a stream. */
extern _Thread_local gboolean listener_is_busy;

void listener_open (Listener *listener, StenoContext *context, const StenoStreamOptions *options,
    const float *samples, gsize n_samples);
/* From the start, in pieces of 100 ms. Checks that words never overlap. */
void listener_transcribe (Listener *listener);
/* Each on a thread of its own. */
void listeners_transcribe (Listener *listeners, guint n_listeners);
StenoStats listener_get_stats (Listener *listener);
void listener_close (Listener *listener);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Listener, listener_close)
