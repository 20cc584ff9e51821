/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The raw TCP protocol: a container's bytes in, JSON Lines out.
 */
#pragma once

#include "gst/tool/serve/peer.h"

/* Blocks until the stream has ended, well or badly. The last line is left in @peer's unsent. */
void steno_raw_serve (StenoPeer *peer);
void steno_raw_append_error (GString *text, const GError *error);
