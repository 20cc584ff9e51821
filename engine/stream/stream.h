/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The two kinds of stream behind the public one.
 */
#pragma once

#include "models/family.h"

/* The silence that ends a turn, unless the caller has set another. */
#define STENO_PAUSE_MS 2000

/* As in steno.h, but the options have been checked, and a finished stream is neither fed nor ended
 * again. */
typedef struct {
  void (*free) (gpointer self);
  void (*configure) (gpointer self, const StenoRecognizerOptions *options);
  void (*set_live) (gpointer self, gboolean live);
  void (*set_end_of_turn) (gpointer self, guint silence_ms);
  guint64 (*get_step_ns) (gpointer self);
  void (*feed) (gpointer self, const float *samples, gsize n_samples);
  void (*end_turn) (gpointer self);
  void (*finish) (gpointer self);
  gboolean (*update) (
      gpointer self, const StenoResult **result, GCancellable *cancellable, GError **error);
  void (*reset) (gpointer self);
  void (*get_stats) (gpointer self, StenoStats *stats);
} StenoStreamClass;

#define STENO_STREAM_CLASS(kind)                                                                   \
  {                                                                                                \
    kind##_free, kind##_configure, kind##_set_live, kind##_set_end_of_turn, kind##_get_step_ns,    \
        kind##_feed, kind##_end_turn, kind##_finish, kind##_update, kind##_reset, kind##_get_stats \
  }

/* The first member of each kind. */
struct StenoStream {
  const StenoStreamClass *class;
  StenoModel model;
  gboolean is_finished;
};

/* steno_stream_new for a @model that is loaded, and outlives the stream. */
StenoStream *steno_stream_new_for_model (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);
StenoStream *steno_serial_stream_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);
StenoStream *steno_chunked_stream_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);

/* Sets those of the checked @options that may change later. */
void steno_stream_apply_options (StenoStream *stream, const StenoStreamOptions *options);
