/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Decoders for CEA-608's CC1 and CEA-708's service 1. They share no code or table with the encoder,
 * and fail the test on anything that a television would not show as plain white text.
 */
#pragma once

#include <glib.h>

#define SCREEN_ROWS 15
#define SCREEN_COLUMNS 32

typedef struct {
  gunichar cells[SCREEN_ROWS][SCREEN_COLUMNS];
} Screen;

typedef struct {
  Screen displayed, hidden;
  guint depth; /* of roll-up */
  gboolean loading;
  guint row, column;
  guint16 last_command;
  GString *past; /* each row that has been on the screen, and a newline */
} Decoder608;

typedef struct {
  Screen screen;
  gboolean defined, visible;
  guint n_rows, n_columns, row, column;
} Window;

typedef struct {
  Window windows[8];
  Window *current;
  guint8 packet[128];
  guint n_bytes;
  gint sequence;
  GString *past;
} Decoder708;

typedef struct {
  Decoder608 cea608;
  Decoder708 cea708;
  guint n_pairs; /* of field 1, padding included */
} Receiver;

Receiver *receiver_new (void);
void receiver_free (Receiver *self);
/* One frame's cc_data. */
void receiver_feed (Receiver *self, const guint8 *bytes, gsize size);

/* The rows of @screen from @first on that are not blank, without their indent, each with a newline.
 */
void screen_append_rows (const Screen *screen, guint first, GString *text);
void screen_scroll (Screen *screen, guint top, guint bottom);

void decoder_608_feed (Decoder608 *self, guint8 first, guint8 second);
gchar *decoder_608_get_screen (const Decoder608 *self);
/* All that has been shown, the row being written included. */
gchar *decoder_608_get_rows (const Decoder608 *self);

void decoder_708_feed (Decoder708 *self, gboolean starts_packet, guint8 first, guint8 second);
gchar *decoder_708_get_screen (const Decoder708 *self);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (Receiver, receiver_free)
