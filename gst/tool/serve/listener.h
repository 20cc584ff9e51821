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
  StenoAcceptFunc func;
  gpointer user_data;
} StenoListener;

gboolean steno_listener_bind (
    StenoListener *self, GInetAddress *host, guint16 port, GError **error);
/* Opens the port, and logs it with its @purpose. */
gboolean steno_listener_start (StenoListener *self, const gchar *purpose, StenoAcceptFunc func,
    gpointer user_data, GError **error);
/* Connections that the kernel has already accepted would be reset with the port, and their audio
 * lost. This takes them in. */
void steno_listener_accept_waiting (StenoListener *self);
void steno_listener_close (StenoListener *self);
