/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Stands for the HTTP port in a build without its libraries.
 */
#include "gst/tool/serve/http/http.h"

StenoHttp *
steno_http_new (
    StenoService *service, const StenoHttpOptions *options, gboolean is_loopback, GError **error)
{
  steno_fail (error, STENO_FAULT_FAILED,
      "HTTP was left out of this build. Install libmicrohttpd and wslay with their headers, and "
      "build again with -Dhttp=enabled.");
  return NULL;
}

void
steno_http_accept (StenoHttp *self, GSocket *socket)
{
  g_assert_not_reached ();
}

gboolean
steno_http_has_connections (StenoHttp *self)
{
  g_assert_not_reached ();
}

void
steno_http_free (StenoHttp *self)
{
  g_assert_not_reached ();
}
