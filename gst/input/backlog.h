/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The queue from the streaming thread to the worker. Live audio that does not fit is skipped;
 * other audio waits.
 */
#pragma once

#include <gst/gst.h>

G_BEGIN_DECLS

typedef enum {
  STENO_BACKLOG_AUDIO,
  STENO_BACKLOG_RUN_END,
  STENO_BACKLOG_SKIP, /* audio is missing here */
  STENO_BACKLOG_EVENT,
  STENO_BACKLOG_FINALIZE,
  STENO_BACKLOG_SETTING,
} StenoBacklogItemKind;

typedef struct {
  StenoBacklogItemKind kind;
  guint64 run;
  GstClockTime timestamp; /* of the first sample, or of the run's end */
  GArray *samples;        /* floats at the engine's rate */
  GstEvent *event;
  guint property; /* of a setting, like the next */
  GValue value;
} StenoBacklogItem;

void steno_backlog_item_free (StenoBacklogItem *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoBacklogItem, steno_backlog_item_free)

typedef struct StenoBacklog StenoBacklog;

/* Warnings about skipped audio are posted on @element. */
StenoBacklog *steno_backlog_new (GstElement *element);
void steno_backlog_free (StenoBacklog *self);

/* Lets the backlog take items, with at most @limit of live audio. */
void steno_backlog_open (StenoBacklog *self, GstClockTime limit);
/* Empties the backlog, wakes whoever waits on it, and refuses items. Settings are the exception to
 * both, so that a flush loses none. */
void steno_backlog_close (StenoBacklog *self);
void steno_backlog_forget_settings (StenoBacklog *self);

/* Takes the contents of @item. Returns FALSE if the backlog is closed. */
gboolean steno_backlog_push (StenoBacklog *self, const StenoBacklogItem *item, gboolean live);
/* The same for an item that the application asks for. It never waits or posts. */
void steno_backlog_push_request (StenoBacklog *self, const StenoBacklogItem *item);
/* Returns FALSE if no item comes within @timeout and the backlog stays open. */
gboolean steno_backlog_wait (StenoBacklog *self, GstClockTime timeout);
/* Waits for an item that is not audio, or for at least @batch of audio, and returns the oldest
 * item. Returns NULL if the backlog is closed. */
StenoBacklogItem *steno_backlog_pop (StenoBacklog *self, GstClockTime batch);
/* The next item if it is there and is audio, else NULL. */
StenoBacklogItem *steno_backlog_try_pop_audio (StenoBacklog *self);

GstClockTime steno_backlog_get_queued (StenoBacklog *self);
/* Since the backlog was made. */
GstClockTime steno_backlog_get_skipped (StenoBacklog *self);

G_END_DECLS
