/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writing a transcript. A file appears under its name only when it is whole.
 */
#pragma once

#include <gst/gst.h>

typedef struct StenoFormat StenoFormat;

struct StenoFormat {
  const gchar *name;
  const gchar *extension;
  const gchar *results_type; /* the caps to ask of the element */
  const gchar *header;
  /* For subtitles: what stands between seconds and milliseconds. 0 for a format without cues. */
  gchar cue_separator;
  gboolean is_markup; /* an ampersand must be escaped */
};

/* By name or by extension, in any case. */
const StenoFormat *steno_format_find (const gchar *name);

typedef struct StenoOutput StenoOutput;

/* A NULL @path means standard output. */
StenoOutput *steno_output_open (const gchar *path, const StenoFormat *format, GError **error);
gboolean steno_output_write (StenoOutput *self, GstSample *result, GError **error);
/* Puts the file in its place. */
gboolean steno_output_commit (StenoOutput *self, GError **error);
/* Leaves what has been written under its temporary name, and returns that. NULL if there is none.
 */
gchar *steno_output_keep_partial (StenoOutput *self);
/* Removes a file that was neither committed nor kept. */
void steno_output_free (StenoOutput *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoOutput, steno_output_free)
