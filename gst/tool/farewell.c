/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Closing a connection so that its last line arrives.
 */
#include "farewell.h"

#include <sys/socket.h>

#define MAX_LINGERING 512
#define LAST_SEND_BUFFER_BYTES (256 * 1024)

static GQueue lingering = G_QUEUE_INIT; /* of GSource, the oldest first */

/* The source holds the last reference to its socket. */
static void
end_lingering (GSource *source)
{
  g_queue_remove (&lingering, source);
  g_source_destroy (source);
  g_source_unref (source);
}

static gboolean
on_input (GSocket *socket, GIOCondition condition, gpointer user_data)
{
  static gchar bin[64 * 1024];
  GSource *source = user_data;
  g_autoptr (GError) error = NULL;
  gssize n_bytes = g_socket_receive_with_blocking (socket, bin, sizeof bin, FALSE, NULL, &error);
  gboolean is_open = n_bytes > 0 || g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK);

  if (is_open && g_get_monotonic_time () < g_source_get_ready_time (source))
    return G_SOURCE_CONTINUE;
  end_lingering (source);
  return G_SOURCE_REMOVE;
}

void
steno_farewell (GSocket *socket, const gchar *text, guint linger_s)
{
  /* The extra room takes the line even from a client that has stopped reading. If the send fails,
   * nobody is left to tell. */
  g_socket_set_option (socket, SOL_SOCKET, SO_SNDBUF, LAST_SEND_BUFFER_BYTES, NULL);
  g_socket_send_with_blocking (socket, text, strlen (text), FALSE, NULL, NULL);
  g_socket_shutdown (socket, FALSE, TRUE, NULL);

  if (lingering.length == MAX_LINGERING)
    end_lingering (g_queue_peek_head (&lingering));

  GSource *source = g_socket_create_source (socket, G_IO_IN, NULL);
  g_source_set_callback (source, G_SOURCE_FUNC (on_input), source, NULL);
  g_source_set_ready_time (source, g_get_monotonic_time () + linger_s * G_TIME_SPAN_SECOND);
  g_source_attach (source, NULL);
  g_queue_push_tail (&lingering, source);
}

gboolean
steno_farewells_are_pending (void)
{
  return lingering.length > 0;
}

void
steno_farewells_abandon (void)
{
  while (lingering.length > 0)
    end_lingering (g_queue_peek_head (&lingering));
}
