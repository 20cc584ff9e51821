/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Wyoming, the protocol of Home Assistant's voice services.
 */
#pragma once

#include "gst/tool/serve/peer.h"

/* Serves a connection to its end. What is left in @peer's unsent is to be sent last. */
void steno_wyoming_serve (StenoPeer *peer);
void steno_wyoming_append_error (GString *text, const GError *error);
