/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Binding, listening and accepting.
 */
#include "gst/tool/serve/listener.h"

#include "gst/tool/serve/log.h"

#define BACKLOG 1024

gboolean
steno_listener_bind (StenoListener *self, GInetAddress *host, guint16 port, GError **error)
{
  g_autoptr (GSocketAddress) address = g_inet_socket_address_new (host, port);

  self->socket = g_socket_new (
      g_socket_address_get_family (address), G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, error);
  return self->socket && g_socket_bind (self->socket, address, TRUE, error);
}

static gboolean
accept_one (StenoListener *self)
{
  g_autoptr (GSocket) socket = g_socket_accept (self->socket, NULL, NULL);

  if (socket)
    self->func (socket, self->user_data);
  return socket != NULL;
}

static gboolean
on_connection (GSocket *listening, GIOCondition condition, gpointer user_data)
{
  accept_one (user_data);
  return G_SOURCE_CONTINUE;
}

gboolean
steno_listener_start (StenoListener *self, const gchar *purpose, StenoAcceptFunc func,
    gpointer user_data, GError **error)
{
  if (!self->socket)
    return TRUE;
  g_socket_set_blocking (self->socket, FALSE);
  g_socket_set_listen_backlog (self->socket, BACKLOG);
  if (!g_socket_listen (self->socket, error))
    return FALSE;

  self->func = func;
  self->user_data = user_data;
  self->source = g_socket_create_source (self->socket, G_IO_IN, NULL);
  g_source_set_callback (self->source, G_SOURCE_FUNC (on_connection), self, NULL);
  g_source_attach (self->source, NULL);

  g_autofree gchar *address =
      steno_describe_address (g_socket_get_local_address (self->socket, NULL));
  steno_log ("listening for %s on %s", purpose, address);
  return TRUE;
}

void
steno_listener_accept_waiting (StenoListener *self)
{
  for (guint i = 0; self->source && i <= BACKLOG && accept_one (self); i++)
    continue;
}

void
steno_listener_close (StenoListener *self)
{
  if (self->source)
    g_source_destroy (self->source);
  g_clear_pointer (&self->source, g_source_unref);
  g_clear_object (&self->socket);
}
