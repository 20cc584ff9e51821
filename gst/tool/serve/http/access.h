/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Who may make a request: by its Host, its Origin and its key.
 */
#pragma once

#include "gst/tool/serve/http/request.h"

typedef struct {
  const StenoHttpOptions *options;
  gboolean checks_host;
  GPtrArray *key_digests; /* NULL if no key is needed */
} StenoAccess;

/* Clear @self also after a failure. */
gboolean steno_access_init (
    StenoAccess *self, const StenoHttpOptions *options, gboolean is_loopback, GError **error);
void steno_access_clear (StenoAccess *self);

/* Keeps other sites' pages out of the server. Sets the request's allowed_origin. */
gboolean steno_access_check_site (const StenoAccess *self, StenoRequest *request, GError **error);
gboolean steno_access_check_key (const StenoAccess *self, StenoRequest *request, GError **error);
