/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A client's socket, read and written with time limits. Errors are STENO_FAULTs.
 */
#pragma once

#include "gst/tool/serve/service.h"

typedef struct {
  StenoService *service;
  GSocket *socket;
  /* Only time spent waiting for the client counts, and the owner winds it back when audio comes: a
   * slow server is not the client's fault, and a trickle of junk keeps no place. */
  gint64 waited_us;
  GString *unsent;
} StenoPeer;

/* Borrows @socket. */
void steno_peer_init (StenoPeer *self, StenoService *service, GSocket *socket);
void steno_peer_clear (StenoPeer *self);

/* Whether receiving would not wait. */
gboolean steno_peer_has_input (StenoPeer *self);
/* Waits for input for a second at most, or until @stop fires. Fails once waited_us has reached
 * @timeout_s or the service has been interrupted. */
gboolean steno_peer_wait (StenoPeer *self, guint timeout_s, GCancellable *stop, GError **error);
/* Returns 0 at the end of the input, and -1 on an error. */
gssize steno_peer_receive (StenoPeer *self, guint8 *bytes, gsize size, GError **error);
/* Sends all of unsent within the service's time-out. */
gboolean steno_peer_flush (StenoPeer *self, GError **error);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoPeer, steno_peer_clear)
