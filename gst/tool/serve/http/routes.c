/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The table of paths, and those that answer at once.
 */
#include "gst/tool/serve/http/routes.h"

#include "gst/tool/serve/json.h"

#define PAGE_RESOURCES "/steno/page"
#define MODEL_PATH "/v1/models/"

static gboolean
reply_text (StenoRequest *request, guint status, const gchar *type, const GString *text)
{
  return steno_request_reply (request, status, type, text->str, text->len);
}

/* A full server is healthy: it answers at once, and to take it away would overload the others. */
static gboolean
report_health (StenoRequest *request, GError **error)
{
  guint headroom = steno_service_report_headroom_percent (request->service);
  gboolean is_draining = steno_service_is_draining (request->service);
  g_autoptr (GString) text = g_string_new (NULL);

  g_string_printf (text, "{\"status\":\"%s\",\"headroom\":%u}\n", is_draining ? "draining" : "ok",
      is_draining ? 0 : headroom);
  return reply_text (
      request, is_draining ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK, STENO_JSON_TYPE, text);
}

static gboolean
report_metrics (StenoRequest *request, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);

  steno_service_append_metrics (request->service, text);
  return reply_text (request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text);
}

static void
append_model (GString *text, const StenoServedModel *model)
{
  g_autofree gchar *name = steno_quote (model->name);
  g_autofree gchar *languages = g_strjoinv ("\",\"", model->languages);

  g_string_append_printf (text,
      "{\"id\":%s,\"object\":\"model\",\"created\":%" G_GINT64_FORMAT
      ",\"owned_by\":\"steno\",\"languages\":[\"%s\"]}",
      name, model->loaded_at_s, languages);
}

static gboolean
list_models (StenoRequest *request, GError **error)
{
  GPtrArray *models = request->service->models;
  g_autoptr (GString) text = g_string_new ("{\"object\":\"list\",\"data\":[");

  for (guint i = 0; i < models->len; i++)
    append_model (g_string_append (text, i ? "," : ""), models->pdata[i]);
  return reply_text (request, MHD_HTTP_OK, STENO_JSON_TYPE, g_string_append (text, "]}\n"));
}

/* The model that a request with this name would get. */
static gboolean
show_model (StenoRequest *request, GError **error)
{
  g_autoptr (GString) text = g_string_new (NULL);

  append_model (
      text, steno_models_find (request->service->models, request->path + strlen (MODEL_PATH)));
  return reply_text (request, MHD_HTTP_OK, STENO_JSON_TYPE, g_string_append_c (text, '\n'));
}

static gboolean
send_page_file (StenoRequest *request, GError **error)
{
  const gchar *path = request->route->path[1] ? request->route->path : "/index.html";
  g_autofree gchar *resource = g_strconcat (PAGE_RESOURCES, path, NULL);
  g_autoptr (GBytes) bytes =
      g_resources_lookup_data (resource, G_RESOURCE_LOOKUP_FLAGS_NONE, error);
  const gchar *type = g_str_has_suffix (path, ".js") ? "text/javascript; charset=utf-8"
      : g_str_has_suffix (path, ".css")              ? "text/css; charset=utf-8"
                                                     : "text/html; charset=utf-8";

  return bytes &&
      steno_request_reply (
          request, MHD_HTTP_OK, type, g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
}

/* Only an origin that is allowed gets this far. */
static gboolean
answer_preflight (StenoRequest *request, GError **error)
{
  const gchar *headers = steno_request_get_header (request, "Access-Control-Request-Headers");
  struct MHD_Response *response = MHD_create_response_from_buffer (0, NULL, MHD_RESPMEM_PERSISTENT);

  if (response && headers)
    MHD_add_response_header (response, "Access-Control-Allow-Headers", headers);
  if (response)
    MHD_add_response_header (response, "Access-Control-Allow-Methods", "GET, POST");
  steno_connection_expect_reading (request->connection, 0);
  return steno_request_queue (request, MHD_HTTP_NO_CONTENT, response);
}

#define GET(at, func, public)                                                                      \
  (&(const StenoRoute){ .method = "GET",                                                           \
      .path = (at),                                                                                \
      .protocol = STENO_PROTOCOL_HTTP,                                                             \
      .is_public = (public),                                                                       \
      .respond = (func) })

const StenoRoute steno_preflight_route = { .method = "OPTIONS",
  .protocol = STENO_PROTOCOL_HTTP,
  .is_public = TRUE,
  .respond = answer_preflight };

static const StenoRoute *const routes[] = {
  &steno_transcription_route,
  &steno_translation_route,
  &steno_realtime_route,
  GET ("/v1/models", list_models, FALSE),
  GET (MODEL_PATH "*", show_model, FALSE),
  GET ("/metrics", report_metrics, FALSE),
  GET ("/health", report_health, TRUE),
  GET ("/", send_page_file, TRUE),
  GET ("/page.css", send_page_file, TRUE),
  GET ("/page.js", send_page_file, TRUE),
  GET ("/capture.js", send_page_file, TRUE),
};

const StenoRoute *
steno_routes_find (const gchar *path)
{
  for (gsize i = 0; g_utf8_validate (path, -1, NULL) && i < G_N_ELEMENTS (routes); i++) {
    if (g_pattern_match_simple (routes[i]->path, path))
      return routes[i];
  }
  return NULL;
}
