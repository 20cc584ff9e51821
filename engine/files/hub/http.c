/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * libcurl and the libraries it needs would cost every process 6 MB, so it is opened only when there
 * is something to download.
 */
#include "files/hub/http.h"

#include <curl/curl.h>
#include <gmodule.h>

#define POLL_MS 25 /* how soon a cancellation is seen */
#define RECEIVE_BUFFER_BYTES (256L << 10)

#define CURL_FUNCTIONS(X)                                                                          \
  X (global_init)                                                                                  \
  X (getdate)                                                                                      \
  X (easy_init)                                                                                    \
  X (easy_setopt)                                                                                  \
  X (easy_strerror)                                                                                \
  X (easy_cleanup)                                                                                 \
  X (multi_init)                                                                                   \
  X (multi_add_handle)                                                                             \
  X (multi_perform)                                                                                \
  X (multi_poll)                                                                                   \
  X (multi_info_read)                                                                              \
  X (multi_remove_handle)                                                                          \
  X (multi_cleanup)                                                                                \
  X (slist_append)                                                                                 \
  X (slist_free_all)

#define DECLARE_FUNCTION(name) __typeof__ (curl_##name) *(name);
#define LIST_FUNCTION(name) { "curl_" #name, (gpointer *) &curl.name },

static struct {
  CURL_FUNCTIONS (DECLARE_FUNCTION)
} curl;

struct StenoHttp {
  CURLM *multi; /* keeps connections open between requests */
  guint status;
  GHashTable *headers;
};

typedef struct {
  StenoHttp *http;
  const StenoHttpRequest *request;
  gint64 last_heard_us;
  gboolean body_declined;
  GError *body_error;
  gchar cause[CURL_ERROR_SIZE];
} Transfer;

/* Not G_DEFINE_QUARK, whose cache two threads may race to fill. */
GQuark
steno_http_error_quark (void)
{
  return g_quark_from_static_string ("steno_http_error");
}

/* The library stays loaded, since an abandoned name lookup may still be running in it. */
static gpointer
load_curl (gpointer unused)
{
  const struct {
    const gchar *name;
    gpointer *function;
  } symbols[] = { CURL_FUNCTIONS (LIST_FUNCTION) };
  GModule *module = g_module_open ("libcurl.so.4", G_MODULE_BIND_LOCAL);

  if (!module)
    module = g_module_open ("libcurl-gnutls.so.4", G_MODULE_BIND_LOCAL);
  for (guint i = 0; i < G_N_ELEMENTS (symbols); i++) {
    if (!module || !g_module_symbol (module, symbols[i].name, symbols[i].function))
      return NULL;
  }
  return curl.global_init (CURL_GLOBAL_DEFAULT) == CURLE_OK ? module : NULL;
}

StenoHttp *
steno_http_new (GError **error)
{
  static GOnce once = G_ONCE_INIT;
  StenoHttp *http;

  if (!g_once (&once, load_curl, NULL)) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_DOWNLOAD,
        "Downloading a model needs libcurl 7.66 or later. Install the libcurl4 package, or give "
        "the model as a folder.");
    return NULL;
  }
  http = g_new0 (StenoHttp, 1);
  http->multi = curl.multi_init ();
  http->headers = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  return http;
}

void
steno_http_free (StenoHttp *http)
{
  curl.multi_cleanup (http->multi);
  g_hash_table_unref (http->headers);
  g_free (http);
}

static gsize
on_header (gchar *data, gsize one, gsize size, gpointer user_data)
{
  Transfer *transfer = user_data;
  StenoHttp *http = transfer->http;
  g_autofree gchar *line = g_strndup (data, size);
  gchar *colon = strchr (line, ':');

  transfer->last_heard_us = g_get_monotonic_time ();
  if (g_str_has_prefix (line, "HTTP/")) {
    http->status = (guint) g_ascii_strtoull (line + strcspn (line, " "), NULL, 10);
    g_hash_table_remove_all (http->headers);
  } else if (colon && g_hash_table_size (http->headers) < 1000) {
    g_hash_table_insert (
        http->headers, g_ascii_strdown (line, colon - line), g_strdup (g_strstrip (colon + 1)));
  }
  return size;
}

static gsize
on_body (gchar *data, gsize one, gsize size, gpointer user_data)
{
  Transfer *transfer = user_data;
  const StenoHttpRequest *request = transfer->request;

  transfer->body_declined = transfer->http->status != 200 && transfer->http->status != 206;
  if (transfer->body_declined ||
      !request->body (data, size, request->user_data, &transfer->body_error))
    return 0;
  transfer->last_heard_us = g_get_monotonic_time ();
  return size;
}

/* libcurl itself follows the proxy variables, but not these. */
static const gchar *
find_certificates (void)
{
  static const gchar *const variables[] = { "CURL_CA_BUNDLE", "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE" };

  for (guint i = 0; i < G_N_ELEMENTS (variables); i++) {
    const gchar *path = g_getenv (variables[i]);

    if (path && *path)
      return path;
  }
  return NULL;
}

static struct curl_slist *
make_headers (const StenoHttpRequest *request)
{
  struct curl_slist *headers = curl.slist_append (NULL, "Accept-Encoding: identity");

  if (request->token) {
    g_autofree gchar *line = g_strconcat ("Authorization: Bearer ", request->token, NULL);

    headers = curl.slist_append (headers, line);
  }
  if (request->offset > 0) {
    g_autofree gchar *line =
        g_strdup_printf ("Range: bytes=%" G_GUINT64_FORMAT "-", request->offset);

    headers = curl.slist_append (headers, line);
  }
  return headers;
}

static void
configure (CURL *easy, Transfer *transfer, struct curl_slist *headers)
{
  curl.easy_setopt (easy, CURLOPT_URL, transfer->request->url);
  curl.easy_setopt (easy, CURLOPT_NOBODY, (long) !transfer->request->body);
  curl.easy_setopt (easy, CURLOPT_HTTPHEADER, headers);
  curl.easy_setopt (easy, CURLOPT_USERAGENT, "steno/" STENO_VERSION);
  curl.easy_setopt (easy, CURLOPT_NOSIGNAL, 1L);
  curl.easy_setopt (easy, CURLOPT_CONNECTTIMEOUT, (long) transfer->request->timeout_s);
  curl.easy_setopt (easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_BYTES);
  curl.easy_setopt (easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl.easy_setopt (easy, CURLOPT_ERRORBUFFER, transfer->cause);
  curl.easy_setopt (easy, CURLOPT_HEADERFUNCTION, on_header);
  curl.easy_setopt (easy, CURLOPT_HEADERDATA, transfer);
  curl.easy_setopt (easy, CURLOPT_WRITEFUNCTION, on_body);
  curl.easy_setopt (easy, CURLOPT_WRITEDATA, transfer);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
  /* Otherwise a cancellation waits for the name lookup in progress. */
  curl.easy_setopt (easy, CURLOPT_QUICK_EXIT, 1L);
#endif
  if (find_certificates ())
    curl.easy_setopt (easy, CURLOPT_CAINFO, find_certificates ());
}

static CURLcode
run (Transfer *transfer, GCancellable *cancellable)
{
  CURLM *multi = transfer->http->multi;
  gint64 timeout_us = (gint64) transfer->request->timeout_s * G_USEC_PER_SEC;

  while (!g_cancellable_is_cancelled (cancellable)) {
    gint count;
    const CURLMsg *done;

    if (curl.multi_perform (multi, &count) != CURLM_OK)
      return CURLE_FAILED_INIT;
    done = curl.multi_info_read (multi, &count);
    if (done)
      return done->data.result;
    if (g_get_monotonic_time () - transfer->last_heard_us > timeout_us)
      return CURLE_OPERATION_TIMEDOUT;
    curl.multi_poll (multi, NULL, 0, POLL_MS, NULL);
  }
  return CURLE_ABORTED_BY_CALLBACK;
}

static StenoHttpError
classify (CURLcode result)
{
  switch (result) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
      return STENO_HTTP_ERROR_UNREACHABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return STENO_HTTP_ERROR_UNTRUSTED;
    default:
      return STENO_HTTP_ERROR_BROKEN;
  }
}

gboolean
steno_http_send (
    StenoHttp *http, const StenoHttpRequest *request, GCancellable *cancellable, GError **error)
{
  Transfer transfer = {
    .http = http, .request = request, .last_heard_us = g_get_monotonic_time ()
  };
  struct curl_slist *headers = make_headers (request);
  CURL *easy = curl.easy_init ();
  CURLcode result = CURLE_FAILED_INIT;

  http->status = 0;
  g_hash_table_remove_all (http->headers);
  configure (easy, &transfer, headers);
  if (curl.multi_add_handle (http->multi, easy) == CURLM_OK)
    result = run (&transfer, cancellable);
  curl.multi_remove_handle (http->multi, easy);
  curl.easy_cleanup (easy);
  curl.slist_free_all (headers);

  if (transfer.body_error) {
    g_propagate_error (error, transfer.body_error);
    return FALSE;
  }
  if (g_cancellable_set_error_if_cancelled (cancellable, error))
    return FALSE;
  if (result == CURLE_OK || transfer.body_declined)
    return TRUE;
  g_set_error_literal (error, STENO_HTTP_ERROR, classify (result),
      *transfer.cause ? transfer.cause : curl.easy_strerror (result));
  return FALSE;
}

guint
steno_http_get_status (const StenoHttp *http)
{
  return http->status;
}

const gchar *
steno_http_get_header (const StenoHttp *http, const gchar *name)
{
  return g_hash_table_lookup (http->headers, name);
}

/* RateLimit reads "resolvers";r=0;t=55 and Retry-After is a number of seconds or a date. */
gint64
steno_http_get_retry_after_s (const StenoHttp *http)
{
  const gchar *limit = http->status == 429 ? steno_http_get_header (http, "ratelimit") : NULL;
  const gchar *after = steno_http_get_header (http, "retry-after");
  g_auto (GStrv) parts =
      g_regex_split_simple (";\\s*t\\s*=\\s*(\\d{1,9})", limit ? limit : "", G_REGEX_RAW, 0);
  gint64 seconds;

  if (g_strv_length (parts) > 1)
    return g_ascii_strtoll (parts[1], NULL, 10);
  if (!after)
    return -1;
  if (g_ascii_string_to_signed (after, 10, 0, G_MAXINT64, &seconds, NULL))
    return seconds;
  seconds = curl.getdate (after, NULL);
  return seconds < 0 ? -1 : MAX (seconds - time (NULL), 0);
}
