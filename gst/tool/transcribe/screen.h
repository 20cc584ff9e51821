/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Live captions on a terminal: final words stay, partial ones are dimmed and replaced in place, and
 * the last row shows the level of each source.
 */
#pragma once

#include <stdio.h>

#include "gst/tool/passage.h"

typedef struct StenoScreen StenoScreen;

/* @speakers is as for a writer. */
StenoScreen *steno_screen_new (FILE *terminal, const gchar *const *speakers);
/* Takes the words from steno-transcript messages, and the loudness from those of a level element.
 */
void steno_screen_add_message (StenoScreen *self, guint source, const GstStructure *message);
/* Takes the ends of utterances, which messages lack. */
void steno_screen_add_passage (StenoScreen *self, const StenoPassage *passage);
/* Leaves the final words on the terminal, and nothing else. */
void steno_screen_free (StenoScreen *self);
