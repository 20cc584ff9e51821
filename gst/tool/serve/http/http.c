/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Connections and the life of their requests. libmicrohttpd gives each connection a thread.
 *
 * The time limits are kept here, by a watchdog on the main loop: libmicrohttpd's own is wound back
 * by any byte, so a trickle would keep a place for ever. And each socket is held a second time, so
 * that it can linger after the library has closed it.
 */
#include <fcntl.h>

#include "gst/tool/serve/http/access.h"
#include "gst/tool/serve/http/routes.h"
#include "gst/tool/serve/linger.h"

/* For a request's line and headers, and then for reading its body. */
#define CONNECTION_MEMORY_BYTES (64 * 1024)
/* A body or an answer must move this much within each time-out. */
#define MIN_PROGRESS_BYTES (16 * 1024)
#define WATCHDOG_MS 100
/* From a connection's last answer until its reading is stopped, after which input resets it. */
#define LAST_READING_US G_TIME_SPAN_SECOND

struct StenoHttp {
  StenoService *service;
  const StenoHttpOptions *options;
  StenoAccess access;
  struct MHD_Daemon *daemon;

  GMutex lock;
  GQueue connections;
  guint watchdog_id; /* 0 without connections */
};

struct StenoConnection {
  StenoHttp *http;
  GSocket *socket;
  int library_fd;
  gsize n_recent_bytes; /* of the body, since the deadline last moved */

  /* Under the lock. */
  gboolean is_busy; /* from a request's headers until it is idle again, or gone */
  gint64 idle_since_us;
  gint64 deadline_us;      /* 0 for none */
  StenoRequest *receiving; /* while its body is coming */
  GError *cut;             /* why the watchdog has ended it */
  gint64 cut_at_us;
};

#define LOCK(http) g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(http)->lock)

/* Time limits */

static gint64
get_deadline (StenoHttp *self, gsize n_bytes)
{
  return g_get_monotonic_time () +
      (gint64) (1 + n_bytes / MIN_PROGRESS_BYTES) * self->service->timeout_s * G_TIME_SPAN_SECOND;
}

void
steno_connection_expect_reading (StenoConnection *self, gsize n_bytes)
{
  LOCK (self->http);
  self->deadline_us = get_deadline (self->http, n_bytes);
}

void
steno_connection_expect_nothing (StenoConnection *self)
{
  LOCK (self->http);
  self->deadline_us = 0;
}

static void
send_error_now (StenoConnection *self, const StenoRequest *request, const GError *error)
{
  g_autofree gchar *text =
      steno_http_format_error (error, request ? request->allowed_origin : NULL);

  g_socket_send_with_blocking (self->socket, text, strlen (text), FALSE, NULL, NULL);
}

static gboolean
check_connection (StenoConnection *self, gint64 now_us, GError **error)
{
  StenoService *service = self->http->service;
  gboolean is_late = self->deadline_us && now_us > self->deadline_us;

  if (!self->is_busy && is_late)
    return steno_fail (error, STENO_FAULT_TIMEOUT, "No request came in %u s.", service->timeout_s);
  if (!self->is_busy)
    return steno_service_check_idle (service, now_us - self->idle_since_us, error);
  if (is_late) {
    return steno_fail (error, STENO_FAULT_TIMEOUT, "Less than %d KiB was %s in %u s.",
        MIN_PROGRESS_BYTES / 1024, self->receiving ? "sent" : "read", service->timeout_s);
  }
  return !self->receiving || steno_service_check_running (service, error);
}

/* A connection that seems idle is answered too, since its next request may be on the way. */
static void
watch (StenoConnection *self)
{
  gint64 now_us = g_get_monotonic_time ();

  if (self->cut_at_us) {
    if (now_us > self->cut_at_us + LAST_READING_US)
      g_socket_shutdown (self->socket, TRUE, FALSE, NULL);
  } else if (!check_connection (self, now_us, &self->cut)) {
    if (self->receiving || !self->is_busy)
      send_error_now (self, self->receiving, self->cut);
    g_socket_shutdown (self->socket, FALSE, TRUE, NULL);
    self->cut_at_us = now_us;
  }
}

static gboolean
on_watchdog (gpointer user_data)
{
  StenoHttp *self = user_data;
  LOCK (self);

  for (GList *link = self->connections.head; link; link = link->next)
    watch (link->data);
  if (self->connections.length == 0)
    self->watchdog_id = 0;
  return self->watchdog_id != 0;
}

/* Connections */

static guint
get_connection_limit (StenoHttp *self)
{
  return self->service->max_connections + STENO_SPARE_CONNECTIONS;
}

static void
await_request (StenoConnection *self)
{
  self->is_busy = FALSE;
  self->idle_since_us = g_get_monotonic_time ();
  self->deadline_us = get_deadline (self->http, 0);
}

/* It is watched from here on, although the library takes it up later, on a thread of its own. */
static StenoConnection *
open_connection (StenoHttp *self, GSocket *socket)
{
  LOCK (self);
  int fd = self->connections.length < get_connection_limit (self)
      ? fcntl (g_socket_get_fd (socket), F_DUPFD_CLOEXEC, 0)
      : -1;

  if (fd < 0)
    return NULL;

  StenoConnection *connection = g_new (StenoConnection, 1);
  *connection =
      (StenoConnection){ .http = self, .socket = g_object_ref (socket), .library_fd = fd };
  await_request (connection);
  g_queue_push_head (&self->connections, connection);
  if (!self->watchdog_id)
    self->watchdog_id = g_timeout_add (WATCHDOG_MS, on_watchdog, self);
  return connection;
}

/* The newest, since one that is closed may still be listed with the same number. */
static StenoConnection *
find_connection (StenoHttp *self, struct MHD_Connection *mhd)
{
  int fd = MHD_get_connection_info (mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  LOCK (self);
  GList *link = self->connections.head;

  while (((StenoConnection *) link->data)->library_fd != fd)
    link = link->next;
  return link->data;
}

static void
free_connection (StenoConnection *self)
{
  LOCK (self->http);

  g_queue_remove (&self->http->connections, self);
  g_object_unref (self->socket);
  g_clear_error (&self->cut);
  g_free (self);
}

static gboolean
on_connection_closed (gpointer user_data)
{
  StenoConnection *self = user_data;

  steno_linger_close (self->socket, "", self->http->service->timeout_s);
  free_connection (self);
  return G_SOURCE_REMOVE;
}

static void
on_connection (void *user_data, struct MHD_Connection *mhd, void **connection,
    enum MHD_ConnectionNotificationCode code)
{
  if (code == MHD_CONNECTION_NOTIFY_STARTED)
    *connection = find_connection (user_data, mhd);
  else
    g_idle_add_full (G_PRIORITY_HIGH, on_connection_closed, *connection, NULL);
}

/* Requests */

/* Fails if the watchdog has been quicker, and has answered. */
static gboolean
set_receiving (StenoConnection *self, StenoRequest *request)
{
  LOCK (self->http);

  self->is_busy = TRUE;
  self->receiving = self->cut ? NULL : request;
  self->deadline_us = request ? get_deadline (self->http, 0) : 0;
  self->n_recent_bytes = 0;
  return !self->cut;
}

static gboolean
begin_request (StenoHttp *self, StenoRequest *request, const gchar *method, GError **error)
{
  const StenoRoute *route = request->route =
      g_str_equal (method, "OPTIONS") ? &steno_preflight_route : steno_routes_find (request->path);

  if (!steno_access_check_site (&self->access, request, error))
    return FALSE;
  if (!route) {
    return steno_fail (error, STENO_FAULT_NOT_FOUND,
        "There is no such path. A client's base URL must end in /v1.");
  }
  if (!route->is_public && !steno_access_check_key (&self->access, request, error))
    return FALSE;
  if (!g_str_equal (g_str_equal (method, "HEAD") && !route->begin ? "GET" : method, route->method))
    return steno_fail (error, STENO_FAULT_BAD_METHOD, "This path takes %s.", route->method);
  return !route->begin || route->begin (request, error);
}

static enum MHD_Result
refuse (StenoRequest *request, const GError *error)
{
  steno_request_finish (request, error);
  return steno_request_reply_error (request, error) ? MHD_YES : MHD_NO;
}

static enum MHD_Result
take_body (StenoRequest *request, const gchar *bytes, gsize n_bytes)
{
  StenoConnection *connection = request->connection;
  g_autoptr (GError) error = NULL;

  if (!request->route->take_body)
    steno_fail (&error, STENO_FAULT_BAD_INPUT, "This request takes no body.");
  else if (request->route->take_body (request, bytes, n_bytes, &error)) {
    connection->n_recent_bytes += n_bytes;
    return connection->n_recent_bytes < MIN_PROGRESS_BYTES || set_receiving (connection, request)
        ? MHD_YES
        : MHD_NO;
  }
  if (set_receiving (connection, NULL)) {
    steno_request_finish (request, error);
    send_error_now (connection, request, error);
  }
  return MHD_NO;
}

/* Called when the headers have come, for each piece of the body, and at the end. */
static enum MHD_Result
on_request (void *user_data, struct MHD_Connection *mhd, const char *path, const char *method,
    const char *version, const char *bytes, size_t *n_bytes, void **request_data)
{
  StenoHttp *self = user_data;
  StenoConnection *connection =
      MHD_get_connection_info (mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
  StenoRequest *request = *request_data;
  g_autoptr (GError) error = NULL;

  if (request && request->is_finished)
    return MHD_NO;
  if (request && *n_bytes > 0) {
    gsize n_taken = *n_bytes;
    *n_bytes = 0;
    return take_body (request, bytes, n_taken);
  }
  if (!set_receiving (connection, NULL))
    return MHD_NO;
  if (request) {
    return request->route->respond (request, &error) ? MHD_YES
        : error                                      ? refuse (request, error)
                                                     : MHD_NO;
  }

  *request_data = request = g_new (StenoRequest, 1);
  *request = (StenoRequest){ .service = self->service,
    .options = self->options,
    .mhd = mhd,
    .connection = connection,
    .socket = connection->socket,
    .path = path };
  if (!begin_request (self, request, method, &error))
    return refuse (request, error);
  return set_receiving (connection, request) ? MHD_YES : MHD_NO;
}

static void
on_request_ended (void *user_data, struct MHD_Connection *mhd, void **request_data,
    enum MHD_RequestTerminationCode code)
{
  StenoHttp *self = user_data;
  g_autofree StenoRequest *request = g_steal_pointer (request_data);
  g_autoptr (GError) error = NULL;

  if (!request)
    return;

  StenoConnection *connection = request->connection;
  g_mutex_lock (&self->lock);
  connection->receiving = NULL;
  if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
    await_request (connection);
  error = connection->cut ? g_error_copy (connection->cut) : NULL;
  g_mutex_unlock (&self->lock);

  if (!error && request->session)
    steno_fail (&error, STENO_FAULT_DISCONNECTED, "The connection ended before the answer had.");
  steno_request_finish (request, error);
}

/* The port */

StenoHttp *
steno_http_new (
    StenoService *service, const StenoHttpOptions *options, gboolean is_loopback, GError **error)
{
  StenoHttp *self = g_new (StenoHttp, 1);

  *self = (StenoHttp){ .service = service, .options = options };
  g_mutex_init (&self->lock);
  if (!steno_access_init (&self->access, options, is_loopback, error)) {
    steno_http_free (self);
    return NULL;
  }
  /* The library's limit drops a connection unanswered, so it is only a backstop for ours. */
  self->daemon = MHD_start_daemon (MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
          MHD_USE_NO_LISTEN_SOCKET | MHD_USE_ITC | MHD_ALLOW_UPGRADE,
      0, NULL, NULL, on_request, self, MHD_OPTION_NOTIFY_CONNECTION, on_connection, self,
      MHD_OPTION_NOTIFY_COMPLETED, on_request_ended, self, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
      (size_t) CONNECTION_MEMORY_BYTES, MHD_OPTION_CONNECTION_LIMIT,
      2 * get_connection_limit (self), MHD_OPTION_END);
  if (!self->daemon) {
    steno_fail (error, STENO_FAULT_FAILED, "libmicrohttpd could not start.");
    g_clear_pointer (&self, steno_http_free);
  }
  return self;
}

void
steno_http_accept (StenoHttp *self, GSocket *socket)
{
  g_autoptr (GSocketAddress) address = g_socket_get_remote_address (socket, NULL);
  g_autoptr (GError) error = NULL;
  struct sockaddr_storage native;

  if (!address || !g_socket_address_to_native (address, &native, sizeof native, NULL))
    return;

  StenoConnection *connection = open_connection (self, socket);
  if (connection &&
      MHD_add_connection (self->daemon, connection->library_fd, (struct sockaddr *) &native,
          (socklen_t) g_socket_address_get_native_size (address)) == MHD_YES)
    return;

  g_clear_pointer (&connection, free_connection);
  steno_fail (&error, STENO_FAULT_BUSY, "The server has too many connections. Try again later.");
  steno_service_refuse (self->service, STENO_PROTOCOL_HTTP, socket, error);
  g_autofree gchar *answer = steno_http_format_error (error, NULL);
  steno_linger_close (socket, answer, self->service->timeout_s);
}

gboolean
steno_http_has_connections (StenoHttp *self)
{
  LOCK (self);
  return self->connections.length > 0;
}

void
steno_http_free (StenoHttp *self)
{
  g_clear_pointer (&self->daemon, MHD_stop_daemon);
  while (steno_http_has_connections (self))
    g_main_context_iteration (NULL, TRUE);
  g_clear_handle_id (&self->watchdog_id, g_source_remove);
  steno_access_clear (&self->access);
  g_mutex_clear (&self->lock);
  g_free (self);
}
