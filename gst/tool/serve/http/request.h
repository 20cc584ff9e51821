/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One HTTP request and its answer, on its connection's thread.
 */
#pragma once

#include <microhttpd.h>

#include "gst/tool/serve/http/http.h"

#define STENO_JSON_TYPE "application/json"
#define STENO_TEXT_TYPE "text/plain; charset=utf-8"

typedef struct StenoRequest StenoRequest;
typedef struct StenoConnection StenoConnection;

/* On a failure the server answers with the error. Only respond is needed. */
typedef struct {
  const gchar *method;
  const gchar *path;
  StenoProtocol protocol;
  gboolean is_public; /* it needs no key */
  /* The headers have come. */
  gboolean (*begin) (StenoRequest *request, GError **error);
  gboolean (*take_body) (StenoRequest *request, const gchar *bytes, gsize n_bytes, GError **error);
  /* The whole request has come. May block. */
  gboolean (*respond) (StenoRequest *request, GError **error);
  /* Frees the state, and leaves the session to the server. */
  GDestroyNotify free_state;
} StenoRoute;

struct StenoRequest {
  StenoService *service;
  const StenoHttpOptions *options;
  struct MHD_Connection *mhd;
  StenoConnection *connection;
  GSocket *socket;
  const gchar *path;
  const StenoRoute *route;     /* NULL if there is none */
  const gchar *allowed_origin; /* a foreign one that may read the answer, or NULL */
  StenoSession *session;       /* the route's, if it has opened one */
  gpointer state;              /* the route's */
  gboolean is_finished;        /* it has been logged */
};

/* NULL if it is absent. */
const gchar *steno_request_get_header (StenoRequest *self, const gchar *name);
const gchar *steno_request_get_argument (StenoRequest *self, const gchar *name);
/* The items of a header that is a list, from all its lines. */
GStrv steno_request_get_list (StenoRequest *self, const gchar *name);
gboolean steno_request_open_session (StenoRequest *self, GError **error);
/* Frees the state, closes the session, and logs how it went; only the first call counts. */
void steno_request_finish (StenoRequest *self, const GError *error);

/* Takes @response. These return whether it was queued. */
gboolean steno_request_queue (StenoRequest *self, guint status, struct MHD_Response *response);
gboolean steno_request_reply (
    StenoRequest *self, guint status, const gchar *type, const gchar *body, gsize n_bytes);
gboolean steno_request_reply_error (StenoRequest *self, const GError *error);
/* A whole answer that closes the connection, for where libmicrohttpd cannot give one: before it has
 * the connection, and in the middle of a body. */
gchar *steno_http_format_error (const GError *error, const gchar *allowed_origin);

/* The connection is dropped unless the client has taken @n_bytes in good time. */
void steno_connection_expect_reading (StenoConnection *self, gsize n_bytes);
/* The client is waiting for the server, so no time limit runs. */
void steno_connection_expect_nothing (StenoConnection *self);
