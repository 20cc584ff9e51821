/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The server's log, on standard error. Any thread may call these.
 */
#pragma once

#include <gio/gio.h>

/* One line, whatever a client has put into the text. */
void steno_log (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* "127.0.0.1:7836" or "[::1]:7836". Takes @address, which may be NULL. */
gchar *steno_describe_address (GSocketAddress *address);
