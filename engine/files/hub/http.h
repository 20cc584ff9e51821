/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One cancellable HTTP request at a time, on libcurl. Redirects are left to the caller.
 */
#pragma once

#include "steno.h"

#define STENO_HTTP_ERROR (steno_http_error_quark ())

/* The message is the bare cause. */
typedef enum {
  STENO_HTTP_ERROR_UNREACHABLE, /* no connection, or no answer in time */
  STENO_HTTP_ERROR_BROKEN,      /* the connection failed on the way */
  STENO_HTTP_ERROR_UNTRUSTED,   /* the server's certificate */
} StenoHttpError;

GQuark steno_http_error_quark (void);

typedef struct StenoHttp StenoHttp;

/* Takes the next part of a 200 or 206 response. */
typedef gboolean (*StenoHttpBodyFunc) (
    gconstpointer data, gsize size, gpointer user_data, GError **error);

typedef struct {
  const gchar *url;
  const gchar *token;     /* or NULL */
  guint64 offset;         /* asks for the bytes from here on */
  guint timeout_s;        /* the longest silence */
  StenoHttpBodyFunc body; /* NULL makes it a HEAD request */
  gpointer user_data;
} StenoHttpRequest;

StenoHttp *steno_http_new (GError **error);
void steno_http_free (StenoHttp *http);
/* Succeeds if a response came, whatever its status. */
gboolean steno_http_send (
    StenoHttp *http, const StenoHttpRequest *request, GCancellable *cancellable, GError **error);

/* Of the latest response, also while its body arrives. */
guint steno_http_get_status (const StenoHttp *http);
/* @name is in lower case. NULL if absent. */
const gchar *steno_http_get_header (const StenoHttp *http, const gchar *name);
/* The wait that the response asks for, or -1. */
gint64 steno_http_get_retry_after_s (const StenoHttp *http);
