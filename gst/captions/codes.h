/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The commands of CEA-608's channel CC1 and of a CEA-708 service. They are made side by side, so
 * both show the same rows at the same moments.
 */
#pragma once

#include "gst/captions/charset.h"

G_BEGIN_DECLS

#define STENO_CC_MAX_ROWS 4
#define STENO_CC_MAX_SERVICE_BYTES 8

/* What one frame carries. All zero is padding. */
typedef struct {
  guint16 pair; /* 608's two bytes, without parity */
  guint8 service[STENO_CC_MAX_SERVICE_BYTES];
  guint n_service_bytes;
} StenoCode;

/* Codes that wait to be sent. */
typedef struct {
  GArray *queue;
  guint16 last_pair; /* the last one queued, even if it has gone */
} StenoCodes;

void steno_codes_init (StenoCodes *self);
void steno_codes_clear (StenoCodes *self);
gboolean steno_codes_is_empty (const StenoCodes *self);
StenoCode steno_codes_pop (StenoCodes *self);

/* Scrolls a roll-up window of @n_rows, and sets it up for a receiver that has just tuned in. */
void steno_codes_add_new_row (StenoCodes *self, guint n_rows);
void steno_codes_add_cell (StenoCodes *self, const StenoCell *cell);
/* Loads a centred pop-on caption out of sight, for 708 into @window, which is 0 or 1. */
void steno_codes_add_caption (StenoCodes *self, const StenoCells *rows, guint n_rows, guint window);

/* Has a 708 decoder draw at once what @code writes. */
void steno_code_end_text (StenoCode *code);
/* Replaces what is on the screen with the caption that was loaded into @window. */
StenoCode steno_code_show (guint window);
/* @kept_windows has a bit for each 708 window that is being loaded. */
StenoCode steno_code_erase (guint8 kept_windows);

G_END_DECLS
