/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A thread for each connection of a protocol on plain TCP. These belong to the main loop.
 */
#pragma once

#include "gst/tool/serve/peer.h"

/* The owner sets all but n_running. */
typedef struct {
  StenoService *service;
  StenoProtocol protocol;
  guint limit; /* a connection beyond it costs only its socket */
  /* Blocks. What it leaves in the peer's unsent is sent last. */
  void (*serve) (StenoPeer *peer);
  void (*append_error) (GString *text, const GError *error);
  guint n_running;
} StenoVisits;

/* A StenoAcceptFunc. */
void steno_visits_accept (GSocket *socket, gpointer visits);
