/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An upload's transcript in one of OpenAI's response formats, whole or as server-sent events.
 */
#pragma once

#include "gst/tool/formats/writer.h"
#include "gst/tool/serve/http/form.h"

typedef struct StenoAnswer StenoAnswer;

/* Reads and checks the form's response_format, timestamp_granularities and stream. */
StenoAnswer *steno_answer_new (
    const StenoForm *form, StenoTask task, const StenoSubtitleStyle *style, GError **error);
void steno_answer_free (StenoAnswer *self);

gboolean steno_answer_is_streamed (const StenoAnswer *self);
const gchar *steno_answer_get_type (const StenoAnswer *self);

/* Each appends to @body what can be sent so far. */
void steno_answer_add (StenoAnswer *self, const StenoPassage *passage, GString *body);
/* @language stands in if no word has shown one. @warnings are strings. */
void steno_answer_finish (StenoAnswer *self, GstClockTime duration, const gchar *language,
    const GPtrArray *warnings, GString *body);
/* Ends a stream of events that has begun. */
void steno_answer_append_error_event (const GError *error, GString *body);
