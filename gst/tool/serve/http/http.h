/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The HTTP port: OpenAI's API, its Realtime socket, /health, /metrics and the page.
 * These functions belong to the main loop.
 */
#pragma once

#include "gst/tool/serve/service.h"

typedef struct {
  gchar *api_key_file;
  GStrv allowed_origins;
  GStrv allowed_hosts;
  gint max_upload_mib;
} StenoHttpOptions;

typedef struct StenoHttp StenoHttp;

/* Borrows @options. Fails in a build without HTTP. */
StenoHttp *steno_http_new (
    StenoService *service, const StenoHttpOptions *options, gboolean is_loopback, GError **error);
void steno_http_accept (StenoHttp *self, GSocket *socket);
/* In a drain, the idle ones are soon refused and closed. */
gboolean steno_http_has_connections (StenoHttp *self);
void steno_http_free (StenoHttp *self);
