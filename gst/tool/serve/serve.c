/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno serve`: opens the ports, answers HAProxy's agent check, and drains. Everything here runs
 * on the main loop.
 */
#include <glib-unix.h>
#include <sys/resource.h>

#include "gst/tool/commands.h"
#include "gst/tool/serve/linger.h"
#include "gst/tool/serve/listener.h"
#include "gst/tool/serve/log.h"
#include "gst/tool/serve/options.h"
#include "gst/tool/serve/raw.h"
#include "gst/tool/serve/visits.h"
#include "gst/tool/serve/wyoming.h"

#define DRAIN_POLL_MS 50
/* A proxy goes on sending clients until its next check, so a drain serves those too. */
#define PROXY_NOTICE_US (2 * G_TIME_SPAN_SECOND)
/* How long the last lines get to arrive once no client is left. */
#define EXIT_GRACE_US G_TIME_SPAN_SECOND

typedef struct {
  const StenoServeOptions *options;
  StenoService service;
  GMainLoop *loop;
  StenoListener listeners[STENO_N_PORTS];
  StenoVisits raw;
  StenoVisits wyoming;
  StenoHttp *http; /* NULL without its port */
  gint64 busy_at_us;
} Server;

/* systemd's sd_notify protocol: one datagram to a path, or to an abstract name after "@". */
static void
notify_systemd (const gchar *state)
{
  const gchar *name = g_getenv ("NOTIFY_SOCKET");
  g_autoptr (GError) error = NULL;

  if (!name || !*name)
    return;

  g_autoptr (GSocketAddress) address = g_unix_socket_address_new_with_type (name + (*name == '@'),
      -1, *name == '@' ? G_UNIX_SOCKET_ADDRESS_ABSTRACT : G_UNIX_SOCKET_ADDRESS_PATH);
  g_autoptr (GSocket) socket = g_socket_new (
      G_SOCKET_FAMILY_UNIX, G_SOCKET_TYPE_DATAGRAM, G_SOCKET_PROTOCOL_DEFAULT, &error);
  if (!socket || g_socket_send_to (socket, address, state, strlen (state), NULL, &error) < 0)
    steno_log ("warning: systemd could not be notified: %s", error->message);
}

/* A weight of 0 is HAProxy's drain. It is not called by that name, since only "ready" would undo
 * it, and that would undo an operator's own drain as well. A full server keeps 1%, so that when all
 * are full a client still gets its error. */
static void
on_agent_check (GSocket *socket, gpointer user_data)
{
  StenoService *service = user_data;
  guint headroom = steno_service_report_headroom_percent (service);
  g_autofree gchar *line =
      g_strdup_printf ("up %u%%\n", steno_service_is_draining (service) ? 0 : MAX (headroom, 1));

  steno_linger_close (socket, line, 1);
}

static void
on_http_connection (GSocket *socket, gpointer user_data)
{
  steno_http_accept (user_data, socket);
}

/* Stopping */

/* The agent goes on saying that the server is draining. Returns whether the other ports are shut.
 */
static gboolean
stop_listening_once_noticed (Server *self)
{
  gint64 checked_at_us = steno_service_get_check_time (&self->service);
  gboolean are_shut = TRUE;

  if (checked_at_us && g_get_monotonic_time () < checked_at_us + PROXY_NOTICE_US &&
      !g_cancellable_is_cancelled (self->service.interrupt))
    return FALSE;
  g_atomic_int_set (&self->service.state, STENO_SERVICE_CLOSED);
  for (guint i = 0; i < STENO_N_PORTS; i++) {
    if (i != STENO_PORT_AGENT) {
      steno_listener_stop (&self->listeners[i]);
      are_shut &= self->listeners[i].socket == NULL;
    }
  }
  return are_shut;
}

static gboolean
on_drain_poll (gpointer user_data)
{
  Server *self = user_data;
  gint64 now_us = g_get_monotonic_time ();

  if (!stop_listening_once_noticed (self) || self->raw.n_running + self->wyoming.n_running > 0 ||
      (self->http && steno_http_has_connections (self->http)))
    self->busy_at_us = now_us;
  else if (now_us - self->busy_at_us >= EXIT_GRACE_US || !steno_linger_is_pending ()) {
    g_main_loop_quit (self->loop);
    return G_SOURCE_REMOVE;
  }
  return G_SOURCE_CONTINUE;
}

static gboolean
on_terminate (gpointer user_data)
{
  Server *self = user_data;

  if (steno_service_is_draining (&self->service))
    return G_SOURCE_CONTINUE;
  g_atomic_int_set (&self->service.state, STENO_SERVICE_DRAINING);
  self->busy_at_us = g_get_monotonic_time ();
  stop_listening_once_noticed (self);
  notify_systemd ("STOPPING=1");
  steno_log ("draining %u connections", steno_service_count_sessions (&self->service));
  g_timeout_add (DRAIN_POLL_MS, on_drain_poll, self);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_interrupt (gpointer user_data)
{
  Server *self = user_data;

  g_cancellable_cancel (self->service.interrupt);
  return on_terminate (self);
}

/* Starting */

/* A client takes several descriptors, and the usual soft limit is 1024. */
static void
raise_file_limit (void)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit (RLIMIT_NOFILE, &limit);
  }
}

static void
warn_of_open_ports (const StenoServeOptions *options, gboolean is_loopback)
{
  const gint *ports = options->ports;

  if (options->http.api_key_file &&
      (ports[STENO_PORT_RAW] != STENO_NO_PORT || ports[STENO_PORT_WYOMING] != STENO_NO_PORT))
    steno_log ("warning: the key guards HTTP only; raw TCP and Wyoming ask for none");
  if (!options->http.api_key_file && ports[STENO_PORT_HTTP] != STENO_NO_PORT && !is_loopback)
    steno_log ("warning: without --api-key-file, whoever reaches %s may use it", options->host);
}

static gboolean
bind_ports (Server *self, GError **error)
{
  const StenoServeOptions *options = self->options;
  g_autoptr (GResolver) resolver = g_resolver_get_default ();
  g_autolist (GInetAddress) hosts =
      g_resolver_lookup_by_name (resolver, options->host, NULL, error);

  if (!hosts)
    return FALSE;

  gboolean is_loopback = g_inet_address_get_is_loopback (hosts->data);
  if (options->ports[STENO_PORT_HTTP] != STENO_NO_PORT &&
      !(self->http = steno_http_new (&self->service, &options->http, is_loopback, error)))
    return FALSE;
  for (guint i = 0; i < STENO_N_PORTS; i++) {
    if (options->ports[i] != STENO_NO_PORT &&
        !steno_listener_bind (&self->listeners[i], hosts->data, options->ports[i], error))
      return FALSE;
  }
  warn_of_open_ports (options, is_loopback);
  return TRUE;
}

static gboolean
load_models (StenoService *service, const StenoToolSettings *settings, GError **error)
{
  service->models = steno_models_load (settings, service->max_load_percent > 0, error);
  for (guint i = 0; service->models && i < service->models->len; i++) {
    StenoServedModel *model = service->models->pdata[i];
    steno_log (
        "model %s, room for %u streams", model->name, steno_service_get_limit (service, model));
  }
  return service->models != NULL;
}

/* The ports are bound first, so that a clash shows at once, and opened only when the models are in.
 */
static gboolean
serve (Server *self, GError **error)
{
  StenoListener *listeners = self->listeners;

  raise_file_limit ();
  if (!bind_ports (self, error) || !load_models (&self->service, &self->options->settings, error))
    return FALSE;

  g_unix_signal_add (SIGTERM, on_terminate, self);
  g_unix_signal_add (SIGINT, on_interrupt, self);
  if (!steno_listener_start (
          &listeners[STENO_PORT_AGENT], "agent checks", on_agent_check, &self->service, error) ||
      !steno_listener_start (
          &listeners[STENO_PORT_HTTP], "HTTP", on_http_connection, self->http, error) ||
      !steno_listener_start (
          &listeners[STENO_PORT_WYOMING], "Wyoming", steno_visits_accept, &self->wyoming, error) ||
      !steno_listener_start (
          &listeners[STENO_PORT_RAW], "audio", steno_visits_accept, &self->raw, error))
    return FALSE;
  notify_systemd ("READY=1");
  g_main_loop_run (self->loop);
  steno_log ("stopped");
  return TRUE;
}

static int
run (const StenoServeOptions *options)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (GError) error = NULL;
  Server self = {
    .options = options,
    .loop = loop,
    .raw = { .service = &self.service,
        .protocol = STENO_PROTOCOL_RAW,
        .limit = options->max_connections,
        .serve = steno_raw_serve,
        .append_error = steno_raw_append_error },
    .wyoming = { .service = &self.service,
        .protocol = STENO_PROTOCOL_WYOMING,
        .limit = (guint) options->max_connections + STENO_SPARE_CONNECTIONS,
        .serve = steno_wyoming_serve,
        .append_error = steno_wyoming_append_error },
  };

  steno_service_init (&self.service);
  self.service.max_connections = options->max_connections;
  self.service.max_load_percent = options->max_load_percent;
  self.service.timeout_s = options->timeout_s;

  int status = serve (&self, &error) ? STENO_EXIT_OK : steno_failure (error);
  for (guint i = 0; i < STENO_N_PORTS; i++)
    steno_listener_close (&self.listeners[i]);
  g_clear_pointer (&self.http, steno_http_free);
  steno_linger_abandon ();
  steno_service_clear (&self.service);
  return status;
}

int
steno_command_serve (gchar **args)
{
  g_auto (StenoServeOptions) options;
  int status = steno_serve_options_parse (&options, args);

  return status == STENO_EXIT_OK ? run (&options) : status;
}
