/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Each 608 command is sent once. The customary repeat guards an analogue line against noise, and
 * would cost a sixth of a second at each new row.
 */
#include "gst/captions/codes.h"

enum {
  CEA608_RESUME_CAPTION_LOADING = 0x1420,
  CEA608_DELETE_TO_END_OF_ROW = 0x1424,
  CEA608_ROLL_UP_2 = 0x1425,
  CEA608_ERASE_DISPLAYED_MEMORY = 0x142c,
  CEA608_CARRIAGE_RETURN = 0x142d,
  CEA608_ERASE_NON_DISPLAYED_MEMORY = 0x142e,
  CEA608_END_OF_CAPTION = 0x142f,
  CEA608_TAB_OFFSET = 0x1720,
};

enum {
  CEA708_END_OF_TEXT = 0x03,
  CEA708_CARRIAGE_RETURN = 0x0d,
  CEA708_TOGGLE_WINDOWS = 0x8b,
  CEA708_DELETE_WINDOWS = 0x8c,
  CEA708_SET_PEN_LOCATION = 0x92,
  CEA708_DEFINE_WINDOW = 0x98,
};

/* 708's predefined window styles. */
typedef enum {
  STYLE_CENTRED_POP_ON = 3,
  STYLE_ROLL_UP = 4,
} WindowStyle;

/* Preamble address codes of rows 15 to 12, for white text. Twice the indent in fours is added. */
static const guint16 row_addresses[STENO_CC_MAX_ROWS] = { 0x1470, 0x1450, 0x1370, 0x1350 };

static void
put (StenoCode *code, guint8 byte)
{
  g_assert_cmpuint (code->n_service_bytes, <, STENO_CC_MAX_SERVICE_BYTES);
  code->service[code->n_service_bytes++] = byte;
}

static void
put_window (StenoCode *code, guint window, guint n_rows, guint n_columns, WindowStyle style)
{
  const guint8 visible = 0x20, rows_and_columns_locked = 0x18, in_percent = 0x80;
  const guint8 anchor_bottom_centre = 7, default_pen = 1;

  put (code, CEA708_DEFINE_WINDOW + window);
  put (code, (style == STYLE_ROLL_UP ? visible : 0) | rows_and_columns_locked);
  put (code, in_percent | 95);
  put (code, 50);
  put (code, anchor_bottom_centre << 4 | (n_rows - 1));
  put (code, n_columns - 1);
  put (code, style << 3 | default_pen);
}

static void
put_pen_row (StenoCode *code, guint row)
{
  put (code, CEA708_SET_PEN_LOCATION);
  put (code, row);
  put (code, 0);
}

static void
put_deletion (StenoCode *code, guint8 windows)
{
  put (code, CEA708_DELETE_WINDOWS);
  put (code, windows);
}

static StenoCode *
get_last (StenoCodes *self)
{
  return &g_array_index (self->queue, StenoCode, self->queue->len - 1);
}

static StenoCode *
add (StenoCodes *self, guint16 pair)
{
  StenoCode code = { .pair = pair };

  g_array_append_val (self->queue, code);
  self->last_pair = pair;
  return get_last (self);
}

static StenoCode *
add_basic_character (StenoCodes *self, guint8 character)
{
  if (steno_codes_is_empty (self) || (self->last_pair & 0xff) != 0)
    return add (self, character << 8);
  self->last_pair |= character;
  get_last (self)->pair = self->last_pair;
  return get_last (self);
}

void
steno_codes_init (StenoCodes *self)
{
  *self = (StenoCodes){ .queue = g_array_new (FALSE, FALSE, sizeof (StenoCode)) };
}

void
steno_codes_clear (StenoCodes *self)
{
  g_clear_pointer (&self->queue, g_array_unref);
}

gboolean
steno_codes_is_empty (const StenoCodes *self)
{
  return self->queue->len == 0;
}

StenoCode
steno_codes_pop (StenoCodes *self)
{
  g_assert_false (steno_codes_is_empty (self));

  StenoCode code = g_array_index (self->queue, StenoCode, 0);

  g_array_remove_index (self->queue, 0);
  return code;
}

void
steno_codes_add_new_row (StenoCodes *self, guint n_rows)
{
  g_assert (n_rows >= 2 && n_rows <= STENO_CC_MAX_ROWS);
  put_window (
      add (self, CEA608_ROLL_UP_2 + n_rows - 2), 0, n_rows, STENO_CC_COLUMNS, STYLE_ROLL_UP);

  StenoCode *code = add (self, CEA608_CARRIAGE_RETURN);

  put_pen_row (code, n_rows - 1);
  put (code, CEA708_CARRIAGE_RETURN);
  add (self, row_addresses[0]);
}

void
steno_codes_add_cell (StenoCodes *self, const StenoCell *cell)
{
  StenoCode *code;

  if (cell->cea608 <= 0x7f) {
    code = add_basic_character (self, cell->cea608);
  } else {
    if (cell->fallback != 0)
      add_basic_character (self, cell->fallback);
    /* A decoder would take the second of two equal codes for the customary repeat. */
    if (cell->cea608 == self->last_pair)
      add (self, CEA608_DELETE_TO_END_OF_ROW);
    code = add (self, cell->cea608);
  }
  if (cell->cea708 > 0xff)
    put (code, cell->cea708 >> 8);
  if (cell->cea708 != 0)
    put (code, cell->cea708 & 0xff);
}

void
steno_codes_add_caption (StenoCodes *self, const StenoCells *rows, guint n_rows, guint window)
{
  guint n_columns = 0;

  g_assert (n_rows >= 1 && n_rows <= STENO_CC_MAX_ROWS);
  for (guint i = 0; i < n_rows; i++)
    n_columns = MAX (n_columns, rows[i].n_cells);
  put_deletion (add (self, CEA608_RESUME_CAPTION_LOADING), 1 << window);
  put_window (add (self, CEA608_ERASE_NON_DISPLAYED_MEMORY), window, n_rows, n_columns,
      STYLE_CENTRED_POP_ON);

  for (guint i = 0; i < n_rows; i++) {
    guint indent = (STENO_CC_COLUMNS - rows[i].n_cells) / 2;

    put_pen_row (add (self, row_addresses[n_rows - 1 - i] + indent / 4 * 2), i);
    if (indent % 4 != 0)
      add (self, CEA608_TAB_OFFSET + indent % 4);
    for (guint column = 0; column < rows[i].n_cells; column++)
      steno_codes_add_cell (self, &rows[i].cells[column]);
  }
}

void
steno_code_end_text (StenoCode *code)
{
  if (code->n_service_bytes > 0)
    put (code, CEA708_END_OF_TEXT);
}

StenoCode
steno_code_show (guint window)
{
  StenoCode code = { .pair = CEA608_END_OF_CAPTION };

  put_deletion (&code, ~(1U << window));
  /* cc708overlay ignores the plainer DisplayWindows. */
  put (&code, CEA708_TOGGLE_WINDOWS);
  put (&code, 1 << window);
  return code;
}

StenoCode
steno_code_erase (guint8 kept_windows)
{
  StenoCode code = { .pair = CEA608_ERASE_DISPLAYED_MEMORY };

  put_deletion (&code, ~kept_windows);
  return code;
}
