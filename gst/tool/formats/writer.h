/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Turns passages into a transcript in one format. It does no input or output: text is appended to
 * the caller's string as soon as it is final.
 */
#pragma once

#include "gst/text/composer.h"
#include "gst/tool/formats/segment.h"
#include "gst/tool/passage.h"

typedef enum {
  STENO_FORMAT_TEXT,
  STENO_FORMAT_SRT,
  STENO_FORMAT_VTT,
  STENO_FORMAT_JSON_LINES, /* the element's records */
  STENO_FORMAT_JSON,       /* one document, as openai-whisper writes it */
  STENO_FORMAT_TSV,
} StenoFormat;

#define STENO_FORMAT_NAMES "text, srt, vtt, json, jsonl or tsv"

/* Takes a format's name or its extension, in any case. */
gboolean steno_format_parse (const gchar *name, StenoFormat *format);
const gchar *steno_format_get_extension (StenoFormat format);

/* What SRT and WebVTT hold. */
typedef struct {
  StenoCueLimits limits;
  StenoLayout unit; /* captions, unless the user has asked for words or rolling lines */
} StenoSubtitleStyle;

#define STENO_DEFAULT_SUBTITLE_STYLE                                                               \
  ((StenoSubtitleStyle){ .limits = STENO_DEFAULT_CUE_LIMITS, .unit = STENO_LAYOUT_CAPTIONS })

typedef struct StenoWriter StenoWriter;

/* @speakers names each source, ends with NULL and must outlive the writer. They are merged in time.
 * Without it there is one source, which has no label. */
StenoWriter *steno_writer_new (
    StenoFormat format, const StenoSubtitleStyle *style, const gchar *const *speakers);
void steno_writer_add (StenoWriter *self, const StenoPassage *passage, GString *out);
/* Appends the rest. A transcript without words is a valid document too. */
void steno_writer_finish (StenoWriter *self, GString *out);
void steno_writer_free (StenoWriter *self);

/* With STENO_FORMAT_JSON, the StenoSegments so far, for a caller that needs another shape. */
const GPtrArray *steno_writer_get_segments (const StenoWriter *self);
/* The language of most of the words so far, or "und". */
const gchar *steno_writer_get_language (const StenoWriter *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoWriter, steno_writer_free)
