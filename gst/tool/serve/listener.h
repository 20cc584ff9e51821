/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A listening port, on the main loop.
 */
#pragma once

#include <gio/gio.h>

/* Borrows @socket. */
typedef void (*StenoAcceptFunc) (GSocket *socket, gpointer user_data);

/* Starts from zeros. The functions after bind do nothing without it. */
typedef struct {
  GSocket *socket;
  GSource *source;
  guint stop_id;
  StenoAcceptFunc func;
  gpointer user_data;
} StenoListener;

gboolean steno_listener_bind (
    StenoListener *self, GInetAddress *host, guint16 port, GError **error);
/* Opens the port, and logs it with its @purpose. */
gboolean steno_listener_start (StenoListener *self, const gchar *purpose, StenoAcceptFunc func,
    gpointer user_data, GError **error);
/* Closes the port in a moment, when the socket becomes NULL. Each client that has connected is
 * accepted first, and the others are refused before they can send anything. */
void steno_listener_stop (StenoListener *self);
void steno_listener_close (StenoListener *self);
