/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The handshake, and wslay between a peer's socket and whole messages. Fragments are joined here,
 * since wslay would keep each in an allocation of its own.
 */
#include "gst/tool/serve/http/websocket.h"

#include <wslay/wslay.h>

#define READ_BYTES (64 * 1024)
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11" /* from RFC 6455 */
#define KEY_LENGTH 24

struct StenoWebSocket {
  StenoPeer peer;
  wslay_event_context_ptr wslay;
  GByteArray *input; /* received, and not yet parsed */
  gsize n_parsed;
  gboolean in_control_frame;
  GByteArray *message; /* the one that is coming */
  GQueue messages;
  GError *error; /* after it, no more is parsed */
};

/* wslay's callbacks. None of them does I/O. */

static ssize_t
on_receive (wslay_event_context_ptr wslay, uint8_t *bytes, size_t size, int flags, void *user_data)
{
  StenoWebSocket *self = user_data;
  gsize n_bytes = self->error ? 0 : MIN (size, self->input->len - self->n_parsed);

  if (n_bytes == 0) {
    wslay_event_set_error (wslay, WSLAY_ERR_WOULDBLOCK);
    return -1;
  }
  memcpy (bytes, self->input->data + self->n_parsed, n_bytes);
  self->n_parsed += n_bytes;
  return (ssize_t) n_bytes;
}

static ssize_t
on_send (
    wslay_event_context_ptr wslay, const uint8_t *bytes, size_t n_bytes, int flags, void *user_data)
{
  StenoWebSocket *self = user_data;

  g_string_append_len (self->peer.unsent, (const gchar *) bytes, (gssize) n_bytes);
  return (ssize_t) n_bytes;
}

static void
on_frame (wslay_event_context_ptr wslay, const struct wslay_event_on_frame_recv_start_arg *frame,
    void *user_data)
{
  StenoWebSocket *self = user_data;

  self->in_control_frame = wslay_is_ctrl_frame (frame->opcode);
  if (self->error || self->in_control_frame)
    return;
  if (frame->opcode == WSLAY_BINARY_FRAME) {
    steno_fail (&self->error, STENO_FAULT_BAD_INPUT,
        "Messages must be JSON in text frames, with audio in base64.");
  } else if (frame->payload_length > ((guint64) STENO_MAX_MESSAGE_MIB << 20) - self->message->len) {
    steno_fail (&self->error, STENO_FAULT_TOO_LARGE,
        "A message is larger than %d MiB. Send the audio in smaller pieces.",
        STENO_MAX_MESSAGE_MIB);
  }
}

static void
on_chunk (wslay_event_context_ptr wslay, const struct wslay_event_on_frame_recv_chunk_arg *chunk,
    void *user_data)
{
  StenoWebSocket *self = user_data;

  if (!self->error && !self->in_control_frame)
    g_byte_array_append (self->message, chunk->data, chunk->data_length);
}

static void
on_message (wslay_event_context_ptr wslay, const struct wslay_event_on_msg_recv_arg *message,
    void *user_data)
{
  StenoWebSocket *self = user_data;

  if (self->error || wslay_is_ctrl_frame (message->opcode))
    return;
  g_queue_push_tail (&self->messages, self->message);
  self->message = g_byte_array_new ();
}

/* The handshake */

static gboolean
has_item (StenoRequest *request, const gchar *header, const gchar *wanted)
{
  g_auto (GStrv) items = steno_request_get_list (request, header);

  for (GStrv item = items; *item; item++) {
    if (g_ascii_strcasecmp (*item, wanted) == 0)
      return TRUE;
  }
  return FALSE;
}

gboolean
steno_websocket_check_request (StenoRequest *request, GError **error)
{
  const gchar *key = steno_request_get_header (request, "Sec-WebSocket-Key");

  return (has_item (request, "Upgrade", "websocket") &&
             has_item (request, "Connection", "upgrade") &&
             has_item (request, "Sec-WebSocket-Version", "13") && key &&
             strlen (key) == KEY_LENGTH) ||
      steno_fail (error, STENO_FAULT_BAD_INPUT,
          "This path is a WebSocket, of version 13. A proxy must pass the Upgrade on.");
}

static void
on_upgraded (void *user_data, struct MHD_Connection *mhd, void *request_data,
    const char *early_bytes, size_t n_early_bytes, MHD_socket fd,
    struct MHD_UpgradeResponseHandle *handle)
{
  static const struct wslay_event_callbacks callbacks = { .recv_callback = on_receive,
    .send_callback = on_send,
    .on_frame_recv_start_callback = on_frame,
    .on_frame_recv_chunk_callback = on_chunk,
    .on_msg_recv_callback = on_message };
  StenoWebSocketFunc func = user_data;
  StenoRequest *request = request_data;
  StenoWebSocket self = { .input = g_byte_array_new (), .message = g_byte_array_new () };

  steno_connection_expect_nothing (request->connection);
  steno_peer_init (&self.peer, request->service, request->socket);
  g_byte_array_append (self.input, (const guint8 *) early_bytes, n_early_bytes);
  if (wslay_event_context_server_init (&self.wslay, &callbacks, &self) == 0) {
    wslay_event_config_set_no_buffering (self.wslay, TRUE);
    wslay_event_config_set_max_recv_msg_length (self.wslay, G_MAXUINT64);
    func (request, &self);
    wslay_event_context_free (self.wslay);
  }
  g_queue_clear_full (&self.messages, (GDestroyNotify) g_byte_array_unref);
  g_byte_array_unref (self.message);
  g_byte_array_unref (self.input);
  g_clear_error (&self.error);
  steno_peer_clear (&self.peer);
  MHD_upgrade_action (handle, MHD_UPGRADE_ACTION_CLOSE);
}

gboolean
steno_websocket_accept (StenoRequest *request, const gchar *protocol, StenoWebSocketFunc func)
{
  g_autofree gchar *text =
      g_strconcat (steno_request_get_header (request, "Sec-WebSocket-Key"), ACCEPT_SUFFIX, NULL);
  g_autoptr (GChecksum) checksum = g_checksum_new (G_CHECKSUM_SHA1);
  guint8 digest[20];
  gsize n_digest_bytes = sizeof digest;

  g_checksum_update (checksum, (const guchar *) text, -1);
  g_checksum_get_digest (checksum, digest, &n_digest_bytes);

  g_autofree gchar *accept = g_base64_encode (digest, n_digest_bytes);
  struct MHD_Response *response = MHD_create_response_for_upgrade (on_upgraded, func);
  if (!response)
    return FALSE;
  MHD_add_response_header (response, "Upgrade", "websocket");
  MHD_add_response_header (response, "Sec-WebSocket-Accept", accept);
  if (has_item (request, "Sec-WebSocket-Protocol", protocol))
    MHD_add_response_header (response, "Sec-WebSocket-Protocol", protocol);
  steno_connection_expect_reading (request->connection, 0);
  return steno_request_queue (request, MHD_HTTP_SWITCHING_PROTOCOLS, response);
}

/* Messages */

StenoPeer *
steno_websocket_get_peer (StenoWebSocket *self)
{
  return &self->peer;
}

gboolean
steno_websocket_has_early_input (StenoWebSocket *self)
{
  return self->input->len > 0;
}

static gboolean
flush (StenoWebSocket *self, GError **error)
{
  wslay_event_send (self->wslay);
  return steno_peer_flush (&self->peer, error);
}

static gboolean
read_socket (StenoWebSocket *self, GError **error)
{
  g_byte_array_set_size (self->input, READ_BYTES);

  gssize n_bytes = steno_peer_receive (&self->peer, self->input->data, READ_BYTES, error);
  g_byte_array_set_size (self->input, MAX (n_bytes, 0));
  if (n_bytes == 0)
    steno_fail (error, STENO_FAULT_DISCONNECTED, "The connection ended without a closing frame.");
  return n_bytes > 0;
}

gboolean
steno_websocket_receive (StenoWebSocket *self, GError **error)
{
  if (self->input->len == 0 && !read_socket (self, error))
    return FALSE;

  gboolean is_parsed = wslay_event_recv (self->wslay) == 0;
  self->n_parsed = 0;
  g_byte_array_set_size (self->input, 0);
  if (self->error) {
    g_propagate_error (error, g_error_copy (self->error));
    return FALSE;
  }
  if (wslay_event_get_close_received (self->wslay))
    return FALSE;
  /* wslay has queued a closing frame that says why. */
  if (!is_parsed || !wslay_event_want_read (self->wslay))
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "A frame breaks the WebSocket protocol.");
  return flush (self, error);
}

GByteArray *
steno_websocket_take_message (StenoWebSocket *self)
{
  return g_queue_pop_head (&self->messages);
}

/* Once a closing frame is queued, wslay takes no more. */
static void
queue_text (StenoWebSocket *self, const gchar *text)
{
  wslay_event_queue_msg (self->wslay,
      &(struct wslay_event_msg){
          .opcode = WSLAY_TEXT_FRAME, .msg = (const uint8_t *) text, .msg_length = strlen (text) });
}

gboolean
steno_websocket_send (StenoWebSocket *self, const gchar *text, GError **error)
{
  queue_text (self, text);
  return flush (self, error);
}

static guint16
get_close_code (const GError *error)
{
  switch (steno_fault_of (error)) {
    case STENO_FAULT_SHUTDOWN:
      return WSLAY_CODE_GOING_AWAY;
    case STENO_FAULT_TOO_LARGE:
      return WSLAY_CODE_MESSAGE_TOO_BIG;
    case STENO_FAULT_FAILED:
      return WSLAY_CODE_INTERNAL_SERVER_ERROR;
    default:
      return WSLAY_CODE_POLICY_VIOLATION;
  }
}

void
steno_websocket_close (StenoWebSocket *self, const gchar *text, const GError *error)
{
  /* A control frame would overtake the text. */
  if (text)
    queue_text (self, text);
  wslay_event_send (self->wslay);
  wslay_event_queue_close (
      self->wslay, error ? get_close_code (error) : WSLAY_CODE_NORMAL_CLOSURE, NULL, 0);
  wslay_event_send (self->wslay);
  if (self->peer.unsent->len > 0)
    g_socket_send (self->peer.socket, self->peer.unsent->str, self->peer.unsent->len, NULL, NULL);
  g_socket_shutdown (self->peer.socket, FALSE, TRUE, NULL);
}
