/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reading and writing a client's socket.
 */
#include "gst/tool/serve/peer.h"

#include <gio/gnetworking.h>

void
steno_peer_init (StenoPeer *self, StenoService *service, GSocket *socket)
{
  *self = (StenoPeer){ .service = service, .socket = socket, .unsent = g_string_new (NULL) };
  g_socket_set_blocking (socket, FALSE);
  g_socket_set_option (socket, IPPROTO_TCP, TCP_NODELAY, TRUE, NULL);
}

void
steno_peer_clear (StenoPeer *self)
{
  g_string_free (self->unsent, TRUE);
}

gboolean
steno_peer_has_input (StenoPeer *self)
{
  return g_socket_condition_check (self->socket, G_IO_IN) != 0;
}

gboolean
steno_peer_wait (StenoPeer *self, guint timeout_s, GCancellable *stop, GError **error)
{
  gint64 left_us = timeout_s * G_TIME_SPAN_SECOND - self->waited_us;
  gint64 start_us = g_get_monotonic_time ();

  if (!steno_service_check_running (self->service, error))
    return FALSE;
  if (left_us <= 0) {
    return steno_fail (error, STENO_FAULT_TIMEOUT,
        "No audio came for %u s. Keep sending, or end the stream.", timeout_s);
  }
  g_socket_condition_timed_wait (
      self->socket, G_IO_IN, MIN (left_us, G_TIME_SPAN_SECOND), stop, NULL);
  self->waited_us += g_get_monotonic_time () - start_us;
  return TRUE;
}

gssize
steno_peer_receive (StenoPeer *self, guint8 *bytes, gsize size, GError **error)
{
  g_autoptr (GError) cause = NULL;
  gssize n_bytes = g_socket_receive (self->socket, (gchar *) bytes, size, NULL, &cause);

  if (cause)
    steno_fail (error, STENO_FAULT_DISCONNECTED, "%s", cause->message);
  return n_bytes;
}

gboolean
steno_peer_flush (StenoPeer *self, GError **error)
{
  guint timeout_s = self->service->timeout_s;
  gint64 deadline_us = g_get_monotonic_time () + timeout_s * G_TIME_SPAN_SECOND;

  while (self->unsent->len > 0) {
    g_autoptr (GError) cause = NULL;
    gint64 left_us = MAX (deadline_us - g_get_monotonic_time (), 0);

    if (!g_socket_condition_timed_wait (self->socket, G_IO_OUT, left_us, NULL, NULL)) {
      return steno_fail (error, STENO_FAULT_TIMEOUT,
          "The results were not read for %u s. Read them while sending.", timeout_s);
    }
    gssize n_sent =
        g_socket_send (self->socket, self->unsent->str, self->unsent->len, NULL, &cause);
    if (n_sent < 0)
      return steno_fail (error, STENO_FAULT_DISCONNECTED, "%s", cause->message);
    g_string_erase (self->unsent, 0, n_sent);
  }
  return TRUE;
}
