/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reading a request's headers, and answering it.
 */
#include "gst/tool/serve/http/request.h"

#define RETRY_AFTER_S "1"
/* The page uses nothing from another host, and may not be framed. */
#define POLICY "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"

const gchar *
steno_request_get_header (StenoRequest *self, const gchar *name)
{
  return MHD_lookup_connection_value (self->mhd, MHD_HEADER_KIND, name);
}

const gchar *
steno_request_get_argument (StenoRequest *self, const gchar *name)
{
  return MHD_lookup_connection_value (self->mhd, MHD_GET_ARGUMENT_KIND, name);
}

typedef struct {
  const gchar *name;
  GStrvBuilder *items;
} ListSearch;

static enum MHD_Result
add_items (void *user_data, enum MHD_ValueKind kind, const char *name, const char *value)
{
  ListSearch *search = user_data;

  if (value && g_ascii_strcasecmp (name, search->name) == 0) {
    g_auto (GStrv) items = g_strsplit (value, ",", -1);
    for (GStrv item = items; *item; item++)
      g_strv_builder_add (search->items, g_strstrip (*item));
  }
  return MHD_YES;
}

GStrv
steno_request_get_list (StenoRequest *self, const gchar *name)
{
  g_autoptr (GStrvBuilder) items = g_strv_builder_new ();

  MHD_get_connection_values (
      self->mhd, MHD_HEADER_KIND, add_items, &(ListSearch){ .name = name, .items = items });
  return g_strv_builder_end (items);
}

gboolean
steno_request_open_session (StenoRequest *self, GError **error)
{
  if (!steno_service_check_running (self->service, error))
    return FALSE;
  self->session = steno_session_open (self->service, self->route->protocol, self->socket, error);
  return self->session != NULL;
}

void
steno_request_finish (StenoRequest *self, const GError *error)
{
  if (self->is_finished)
    return;
  self->is_finished = TRUE;
  if (self->state)
    self->route->free_state (g_steal_pointer (&self->state));
  if (self->session) {
    steno_session_close (g_steal_pointer (&self->session), error);
  } else if (error) {
    steno_service_refuse (self->service, self->route ? self->route->protocol : STENO_PROTOCOL_HTTP,
        self->socket, error);
  }
}

gboolean
steno_request_queue (StenoRequest *self, guint status, struct MHD_Response *response)
{
  if (!response)
    return FALSE;
  if (status != MHD_HTTP_SWITCHING_PROTOCOLS) {
    MHD_add_response_header (response, "Cache-Control", "no-store");
    MHD_add_response_header (response, "Content-Security-Policy", POLICY);
    MHD_add_response_header (response, "X-Content-Type-Options", "nosniff");
    if (self->allowed_origin)
      MHD_add_response_header (response, "Access-Control-Allow-Origin", self->allowed_origin);
    if (steno_service_is_draining (self->service))
      MHD_add_response_header (response, "Connection", "close");
  }

  enum MHD_Result result = MHD_queue_response (self->mhd, status, response);
  MHD_destroy_response (response);
  return result == MHD_YES;
}

static struct MHD_Response *
make_response (StenoRequest *self, const gchar *type, const gchar *body, gsize n_bytes)
{
  struct MHD_Response *response =
      MHD_create_response_from_buffer (n_bytes, (gpointer) body, MHD_RESPMEM_MUST_COPY);

  if (response)
    MHD_add_response_header (response, "Content-Type", type);
  steno_connection_expect_reading (self->connection, n_bytes);
  return response;
}

gboolean
steno_request_reply (
    StenoRequest *self, guint status, const gchar *type, const gchar *body, gsize n_bytes)
{
  return steno_request_queue (self, status, make_response (self, type, body, n_bytes));
}

static gchar *
make_error_body (const GError *error)
{
  g_autofree gchar *members = steno_fault_describe_for_openai (error);

  return g_strdup_printf ("{\"error\":{%s}}\n", members);
}

static gboolean
is_passing (StenoFault fault)
{
  return fault == STENO_FAULT_BUSY || fault == STENO_FAULT_SHUTDOWN;
}

gboolean
steno_request_reply_error (StenoRequest *self, const GError *error)
{
  StenoFault fault = steno_fault_of (error);
  g_autofree gchar *body = make_error_body (error);
  struct MHD_Response *response = make_response (self, STENO_JSON_TYPE, body, strlen (body));

  if (response && is_passing (fault))
    MHD_add_response_header (response, "Retry-After", RETRY_AFTER_S);
  if (response && fault == STENO_FAULT_UNAUTHORIZED)
    MHD_add_response_header (response, "WWW-Authenticate", "Bearer");
  if (response && fault == STENO_FAULT_BAD_METHOD)
    MHD_add_response_header (response, "Allow", self->route->method);
  return steno_request_queue (self, steno_fault_get_http_status (fault), response);
}

gchar *
steno_http_format_error (const GError *error, const gchar *allowed_origin)
{
  StenoFault fault = steno_fault_of (error);
  guint status = steno_fault_get_http_status (fault);
  g_autofree gchar *body = make_error_body (error);
  GString *text = g_string_new (NULL);

  g_string_printf (text,
      "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Type: " STENO_JSON_TYPE
      "\r\nContent-Length: %" G_GSIZE_FORMAT "\r\n",
      status, MHD_get_reason_phrase_for (status), strlen (body));
  if (is_passing (fault))
    g_string_append (text, "Retry-After: " RETRY_AFTER_S "\r\n");
  if (allowed_origin)
    g_string_append_printf (text, "Access-Control-Allow-Origin: %s\r\n", allowed_origin);
  g_string_append_printf (text, "\r\n%s", body);
  return g_string_free (text, FALSE);
}
