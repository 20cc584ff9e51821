/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The record that a steno-transcript message, a StenoTranscriptMeta and a JSON line all hold.
 */
#pragma once

#include "gst/text/words.h"

G_BEGIN_DECLS

#define STENO_TRANSCRIPT_META_NAME "StenoTranscriptMeta"
/* BCP 47's "undetermined". */
#define STENO_LANGUAGE_UNKNOWN "und"

typedef struct {
  const GArray *words;
  gboolean final;
  const gchar *language;
  const gchar *speaker;      /* or NULL */
  const GstSegment *segment; /* the input's */
  GstClockTime position;     /* the timestamp of a record without words */
} StenoRecord;

/* What the worker hands both source pads after each step. */
typedef struct {
  GArray *words; /* the new final words */
  gboolean utterance_end;
  gboolean finalized;    /* the application wants all text out now */
  const gchar *language; /* interned */
  const gchar *speaker;  /* or NULL */
  /* A run is a stretch of audio with continuous timestamps. They are numbered from 1. */
  guint64 run;
  GstClockTime settled; /* no later word of this run starts before this */
  gboolean run_start;   /* @settled is where a run starts */
  gboolean run_end;     /* @settled is where the run ends */
} StenoUpdate;

/* The first subtag of @code, interned, or STENO_LANGUAGE_UNKNOWN if that is no language, as in
 * "auto". */
const gchar *steno_language_get_primary (const gchar *code);

void steno_record_register_meta (void);

/* One line, without its newline. */
gchar *steno_record_to_json (const StenoRecord *self);
/* Named steno-transcript. */
GstStructure *steno_record_to_structure (const StenoRecord *self);
/* Replaces the meta of an earlier transcriber. @buffer must be writable. */
void steno_record_attach (const StenoRecord *self, GstBuffer *buffer);

G_END_DECLS
