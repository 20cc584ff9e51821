/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The command line of `steno serve`.
 */
#pragma once

#include "gst/tool/serve/http/http.h"

#define STENO_NO_PORT (-1)

typedef enum {
  STENO_PORT_AGENT,
  STENO_PORT_HTTP,
  STENO_PORT_WYOMING,
  STENO_PORT_RAW,
  STENO_N_PORTS,
} StenoPort;

typedef struct {
  StenoToolSettings settings;
  StenoHttpOptions http;
  gchar *host;
  gint ports[STENO_N_PORTS];
  gint max_connections;
  gint max_load_percent;
  gint timeout_s;
} StenoServeOptions;

/* Returns an exit status, having told the user of any fault. Clear @self in any case. */
int steno_serve_options_parse (StenoServeOptions *self, gchar **args);
void steno_serve_options_clear (StenoServeOptions *self);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoServeOptions, steno_serve_options_clear)
