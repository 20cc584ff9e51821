/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Binding, listening and accepting.
 */
#include "gst/tool/serve/listener.h"

#include <linux/filter.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "gst/tool/serve/log.h"

#define BACKLOG 1024
/* For a handshake's last ACK, which a Linux client may hold back for 200 ms. */
#define HANDSHAKE_MS 300
#define BIND_RETRY_MS 50
#define TCP_FLAGS_OFFSET 13

gboolean
steno_listener_bind (StenoListener *self, GInetAddress *host, guint16 port, GError **error)
{
  g_autoptr (GSocketAddress) address = g_inet_socket_address_new (host, port);

  self->socket = g_socket_new (
      g_socket_address_get_family (address), G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, error);
  if (!self->socket)
    return FALSE;
  /* The port may be that of a server which has just been told to stop. */
  for (guint waited_ms = 0; waited_ms < 2 * HANDSHAKE_MS; waited_ms += BIND_RETRY_MS) {
    if (g_socket_bind (self->socket, address, TRUE, NULL))
      return TRUE;
    g_usleep (BIND_RETRY_MS * G_TIME_SPAN_MILLISECOND);
  }
  return g_socket_bind (self->socket, address, TRUE, error);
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

static gboolean
on_handshakes_done (gpointer user_data)
{
  StenoListener *self = user_data;

  for (guint i = 0; i <= BACKLOG && accept_one (self); i++)
    continue;
  steno_listener_close (self);
  return G_SOURCE_REMOVE;
}

/* Closing a port resets the connections that the kernel has made or is making, whose clients may
 * have sent their requests. So new SYNs are dropped first. They are sent again, and then refused.
 */
void
steno_listener_stop (StenoListener *self)
{
  struct sock_filter drop_syn[] = {
    BPF_STMT (BPF_LD | BPF_B | BPF_ABS, TCP_FLAGS_OFFSET),
    BPF_JUMP (BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
    BPF_STMT (BPF_RET | BPF_K, 0),
    BPF_STMT (BPF_RET | BPF_K, G_MAXUINT32),
  };
  const struct sock_fprog program = { .len = G_N_ELEMENTS (drop_syn), .filter = drop_syn };

  if (!self->source || self->stop_id)
    return;
  if (setsockopt (g_socket_get_fd (self->socket), SOL_SOCKET, SO_ATTACH_FILTER, &program,
          sizeof program) != 0)
    steno_log ("warning: a client that connects just now may be reset: %s", g_strerror (errno));
  self->stop_id = g_timeout_add (HANDSHAKE_MS, on_handshakes_done, self);
}

void
steno_listener_close (StenoListener *self)
{
  g_clear_handle_id (&self->stop_id, g_source_remove);
  if (self->source)
    g_source_destroy (self->source);
  g_clear_pointer (&self->source, g_source_unref);
  g_clear_object (&self->socket);
}
