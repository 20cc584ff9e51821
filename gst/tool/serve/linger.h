/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Closing a connection so that its last line arrives.
 *
 * Closing a socket with unread input resets it, and a reset can destroy what the peer has yet to
 * read. So after the last line the socket stays open, and its input is thrown away, until the peer
 * closes too. This costs no thread, and belongs to the main loop's.
 */
#pragma once

#include <gio/gio.h>

/* Sends @text without blocking, and closes @socket within @linger_s. */
void steno_linger_close (GSocket *socket, const gchar *text, guint linger_s);
gboolean steno_linger_is_pending (void);
void steno_linger_abandon (void);
