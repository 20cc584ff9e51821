/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Closing a connection so that its last line arrives.
 */
#include "gst/tool/serve/linger.h"

#include <sys/socket.h>

#define MAX_LINGERING 512
#define LAST_SEND_BUFFER_BYTES (256 * 1024)

typedef struct {
  GSource *input; /* holds the last reference to the socket */
  guint timer_id;
} LingeringSocket;

static GQueue lingering = G_QUEUE_INIT; /* the oldest first */

static gboolean
end_lingering (gpointer user_data)
{
  g_autofree LingeringSocket *self = user_data;

  g_queue_remove (&lingering, self);
  g_source_remove (self->timer_id);
  g_source_destroy (self->input);
  g_source_unref (self->input);
  return G_SOURCE_REMOVE;
}

static gboolean
on_input (GSocket *socket, GIOCondition condition, gpointer user_data)
{
  static gchar bin[64 * 1024];
  g_autoptr (GError) error = NULL;
  gssize n_bytes = g_socket_receive_with_blocking (socket, bin, sizeof bin, FALSE, NULL, &error);

  if (n_bytes > 0 || g_error_matches (error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK))
    return G_SOURCE_CONTINUE;
  return end_lingering (user_data);
}

void
steno_linger_close (GSocket *socket, const gchar *text, guint linger_s)
{
  /* The extra room takes the line even from a client that has stopped reading. If the send fails,
   * nobody is left to tell. */
  g_socket_set_option (socket, SOL_SOCKET, SO_SNDBUF, LAST_SEND_BUFFER_BYTES, NULL);
  g_socket_send_with_blocking (socket, text, strlen (text), FALSE, NULL, NULL);
  g_socket_shutdown (socket, FALSE, TRUE, NULL);

  if (lingering.length == MAX_LINGERING)
    end_lingering (g_queue_peek_head (&lingering));

  LingeringSocket *self = g_new (LingeringSocket, 1);
  self->timer_id = g_timeout_add_seconds (linger_s, end_lingering, self);
  self->input = g_socket_create_source (socket, G_IO_IN, NULL);
  g_source_set_callback (self->input, G_SOURCE_FUNC (on_input), self, NULL);
  g_source_attach (self->input, NULL);
  g_queue_push_tail (&lingering, self);
}

gboolean
steno_linger_is_pending (void)
{
  return lingering.length > 0;
}

void
steno_linger_abandon (void)
{
  while (lingering.length > 0)
    end_lingering (g_queue_peek_head (&lingering));
}
