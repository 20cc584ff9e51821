/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The server's end of a WebSocket that carries text, on wslay. One thread uses it.
 */
#pragma once

#include "gst/tool/serve/http/request.h"
#include "gst/tool/serve/peer.h"

/* 15 MiB of audio in base64, and its JSON. */
#define STENO_MAX_MESSAGE_MIB 21

typedef struct StenoWebSocket StenoWebSocket;

/* Has the socket to itself until it returns. */
typedef void (*StenoWebSocketFunc) (StenoRequest *request, StenoWebSocket *socket);

gboolean steno_websocket_check_request (StenoRequest *request, GError **error);
/* Answers the handshake, selecting @protocol if the client offers it. @func runs once that is sent,
 * which may be never. */
gboolean steno_websocket_accept (
    StenoRequest *request, const gchar *protocol, StenoWebSocketFunc func);

StenoPeer *steno_websocket_get_peer (StenoWebSocket *self);
/* Whether bytes that came with the handshake are still to be received. */
gboolean steno_websocket_has_early_input (StenoWebSocket *self);
/* Reads some of the input, which must be waiting, and answers pings. Returns FALSE at the end: with
 * no error if the client has closed the socket in order. Messages before that can still be taken.
 */
gboolean steno_websocket_receive (StenoWebSocket *self, GError **error);
/* The next whole message, or NULL. */
GByteArray *steno_websocket_take_message (StenoWebSocket *self);
gboolean steno_websocket_send (StenoWebSocket *self, const gchar *text, GError **error);
/* Sends @text, if there is one, and the closing frame that fits @error. Does not wait. */
void steno_websocket_close (StenoWebSocket *self, const gchar *text, const GError *error);
