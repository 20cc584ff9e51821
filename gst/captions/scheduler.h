/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Decides what the caption channel carries next. Its times only ever go forward.
 */
#pragma once

#include <gst/gst.h>

#include "gst/captions/codes.h"

G_BEGIN_DECLS

/* Rows or pop-on captions that can wait, whatever their times. */
#define STENO_CC_MAX_WAITING 1024

typedef enum {
  STENO_CC_ROLL_UP,
  STENO_CC_POP_ON,
} StenoCcMode;

typedef struct {
  StenoCcMode mode;
  guint n_rows;             /* of roll-up */
  GstClockTime clear_after; /* 0 is never */
  GstClockTime max_backlog;
} StenoCcSettings;

typedef struct StenoCcScheduler StenoCcScheduler;

/* It starts by erasing whatever a decoder still shows. */
StenoCcScheduler *steno_cc_scheduler_new (const StenoCcSettings *settings);
void steno_cc_scheduler_free (StenoCcScheduler *self);

/* How long before its start text should be added, to appear on time. */
GstClockTime steno_cc_get_lead (StenoCcMode mode);

/* @duration may be GST_CLOCK_TIME_NONE. Returns a letter that had to be left out, or 0. */
gunichar steno_cc_scheduler_add_text (StenoCcScheduler *self, const gchar *text, gsize length,
    GstClockTime start, GstClockTime duration);
void steno_cc_scheduler_end_row (StenoCcScheduler *self);
/* Called once for each of 608's pairs. */
StenoCode steno_cc_scheduler_next (StenoCcScheduler *self, GstClockTime now);

/* Whether some text has yet to reach the screen. */
gboolean steno_cc_scheduler_has_text (const StenoCcScheduler *self);
/* Whether only padding will follow. */
gboolean steno_cc_scheduler_is_idle (const StenoCcScheduler *self);
/* The rows that were dropped since the last call. */
guint steno_cc_scheduler_take_dropped (StenoCcScheduler *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoCcScheduler, steno_cc_scheduler_free)

G_END_DECLS
