/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The src pad: negotiates the format and sends the timeline, by the audio and by the clock.
 */
#pragma once

#include "gst/pads/src-task.h"
#include "gst/text/composer.h"

G_BEGIN_DECLS

#define STENO_TEXT_CAPS "text/x-raw, format = (string) utf8; text/plain; application/x-json"

typedef struct StenoTextPad StenoTextPad;

typedef struct {
  StenoLayout text_unit;
  StenoCueLimits cue_limits;
  GstClockTime lateness;
  const gchar *language; /* interned: what to tag the text with until words say otherwise */
} StenoTextOptions;

/* It belongs to @pad. */
StenoTextPad *steno_text_pad_new (GstPad *pad, StenoLatency *latency, StenoEosFunc before_eos);
StenoSrcTask *steno_text_pad_get_src_task (StenoTextPad *self);
/* Only while the pad is inactive. */
void steno_text_pad_configure (StenoTextPad *self, const StenoTextOptions *options);

/* Hands over the first segment after a start or a flush. It does not wait its turn behind the
 * model, so that sinks preroll. Does not take @segment. */
void steno_text_pad_open (StenoTextPad *self, GstEvent *segment);
/* These two wait for room, and drop what they are given while flushing. Neither takes it. */
void steno_text_pad_add_update (StenoTextPad *self, const StenoUpdate *update);
void steno_text_pad_add_event (StenoTextPad *self, GstEvent *event);

/* Words that missed their deadline, since the pad was made. */
guint64 steno_text_pad_count_moved (StenoTextPad *self);

G_END_DECLS
