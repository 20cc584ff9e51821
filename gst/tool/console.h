/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages on standard error, and the rows at the bottom of a terminal that are redrawn: a progress
 * bar, or live captions. Any thread may call these.
 */
#pragma once

#include <glib.h>
#include <stdio.h>

#define STENO_CONSOLE_DIM "\033[2m"
#define STENO_CONSOLE_PLAIN "\033[0m"

/* Writes a line, above the redrawn rows if there are any. */
void steno_console_say (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* The same, for what is neither a warning nor an error. */
void steno_console_note (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* Turns notes and the bar off. */
void steno_console_set_quiet (gboolean quiet);

/* Redraws the bar on a terminal. Elsewhere it writes a line for each fifth of the way. A negative
 * @fraction means that the total is unknown. */
void steno_console_show_progress (gdouble fraction, const gchar *label);
void steno_console_end_progress (void);

/* Whether @file is a terminal whose cursor can be moved. */
gboolean steno_console_can_redraw (FILE *file);
/* The columns leave the last one free, since terminals differ in when they wrap. */
void steno_console_get_size (FILE *terminal, guint *n_columns, guint *n_rows);
/* Erases the redrawn rows, writes the whole lines @lasting, and draws @rows below them. Those have
 * no newline at their end, and no escapes but the two above. */
void steno_console_redraw (FILE *terminal, const gchar *lasting, const gchar *rows);
