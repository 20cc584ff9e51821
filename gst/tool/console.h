/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages and a progress bar on standard error. Any thread may call these.
 */
#pragma once

#include <glib.h>

/* Writes a line, above the bar if there is one. */
void steno_console_say (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* The same, for what is neither a warning nor an error. */
void steno_console_note (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* Turns notes and the bar off. */
void steno_console_set_quiet (gboolean quiet);

/* Redraws the bar on a terminal. Elsewhere it writes a line for each fifth of the way. A negative
 * @fraction means that the total is unknown. */
void steno_console_show_progress (gdouble fraction, const gchar *label);
void steno_console_end_progress (void);
