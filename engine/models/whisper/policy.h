/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * How a latency is spent. Lengths are frames of 20 ms.
 */
#pragma once

#include <glib.h>

typedef struct {
  gint64 latency;   /* from a word's start to its output */
  gint64 step;      /* new frames an update */
  gint64 redo;      /* earlier frames that an update encodes again */
  gint64 edge;      /* a word is final once the next starts this far before the newest audio */
  gint64 sure_edge; /* the same for a word that the model is sure of */
  gint64 hold;      /* any word is, once its own last token lies this far back */
  gint64 window;    /* the length at which a window restarts */
  gint64 context;   /* the least committed speech that the next window keeps */
  gint64 unread;    /* a guess ends with the first word this close to the newest audio */
} StenoWhisperPolicy;

StenoWhisperPolicy steno_whisper_policy_for_latency (guint latency_ms, gboolean is_english);
