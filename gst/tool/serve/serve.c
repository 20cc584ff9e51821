/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno serve`: listens, gives each client a thread, answers HAProxy's agent check, and drains.
 * Everything here runs on the main loop.
 */
#include <glib-unix.h>
#include <sys/resource.h>

#include "gst/tool/commands.h"
#include "gst/tool/serve/client.h"
#include "gst/tool/serve/linger.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT 7836
#define DEFAULT_MAX_CONNECTIONS 64
#define DEFAULT_MAX_LOAD_PERCENT 90
#define DEFAULT_TIMEOUT_S 30
#define NO_PORT (-1)
#define LISTEN_BACKLOG 1024
#define DRAIN_POLL_MS 50
/* A proxy goes on sending clients until its next check, so a drain serves those too. */
#define PROXY_NOTICE_US (2 * G_TIME_SPAN_SECOND)
/* How long the last lines get to arrive once no client is left. */
#define EXIT_GRACE_US G_TIME_SPAN_SECOND

typedef struct {
  GSocket *socket;
  GSource *source;
} Listener;

typedef struct {
  StenoToolSettings settings;
  gchar *host;
  gint port;
  gint agent_port;
  gint max_connections;
  gint max_load_percent;
  gint timeout_s;

  StenoCapacity capacity;
  StenoService service;
  GMainLoop *loop;
  Listener listener;
  Listener agent;
  GHashTable *threads; /* of each running StenoClient */
  gboolean is_draining;
  gint64 listen_until_us; /* in a drain; 0 if no proxy has ever checked */
  gint64 last_closed_at_us;
} Server;

typedef struct {
  Server *server;
  StenoClient *client;
} Visit;

/* Clients */

static gboolean
on_client_ended (gpointer user_data)
{
  g_autofree Visit *visit = user_data;
  Server *self = visit->server;

  g_thread_join (g_hash_table_lookup (self->threads, visit->client));
  g_hash_table_remove (self->threads, visit->client);
  steno_client_close (visit->client);
  self->last_closed_at_us = g_get_monotonic_time ();
  return G_SOURCE_REMOVE;
}

static gpointer
run_client (gpointer user_data)
{
  Visit *visit = user_data;

  steno_client_run (visit->client);
  /* Not at idle priority, or a flood of connections would keep its place taken. */
  g_idle_add_full (G_PRIORITY_HIGH, on_client_ended, visit, NULL);
  return NULL;
}

static void
welcome (Server *self, GSocket *socket)
{
  StenoClient *client = steno_client_new (&self->service, socket);
  guint n_clients = g_hash_table_size (self->threads);
  Visit *visit = g_memdup2 (&(Visit){ self, client }, sizeof (Visit));
  GThread *thread = n_clients < (guint) self->max_connections
      ? g_thread_try_new ("steno-client", run_client, visit, NULL)
      : NULL;

  if (thread) {
    g_hash_table_insert (self->threads, client, thread);
    return;
  }
  g_autofree gchar *reason = g_strdup_printf (
      "The server has reached its limit of %u connections. Try again later.", n_clients);
  steno_client_refuse (client, reason);
  steno_client_close (client);
  g_free (visit);
}

static gboolean
accept_client (Server *self)
{
  g_autoptr (GSocket) socket = g_socket_accept (self->listener.socket, NULL, NULL);

  if (socket)
    welcome (self, socket);
  return socket != NULL;
}

static gboolean
on_connection (GSocket *listening, GIOCondition condition, gpointer user_data)
{
  accept_client (user_data);
  return G_SOURCE_CONTINUE;
}

/* A weight of 0 is HAProxy's drain. It is not called by that name, since only "ready" would undo
 * it, and that would undo an operator's own drain as well. A full server keeps 1%, so that when all
 * are full a client still gets its error line. */
static gboolean
on_agent_check (GSocket *listening, GIOCondition condition, gpointer user_data)
{
  Server *self = user_data;
  g_autoptr (GSocket) socket = g_socket_accept (listening, NULL, NULL);
  guint headroom = steno_capacity_get_headroom_percent (&self->capacity);
  gboolean is_full = g_hash_table_size (self->threads) >= (guint) self->max_connections;
  guint weight = self->is_draining ? 0 : is_full ? 1 : MAX (headroom, 1);

  if (!self->is_draining)
    self->listen_until_us = g_get_monotonic_time () + PROXY_NOTICE_US;
  if (socket) {
    g_autofree gchar *line = g_strdup_printf ("up %u%%\n", weight);
    steno_linger_close (socket, line, 1);
  }
  return G_SOURCE_CONTINUE;
}

/* Listening */

static gboolean
listener_bind (Listener *self, const gchar *host, gint port, GError **error)
{
  g_autoptr (GResolver) resolver = g_resolver_get_default ();
  g_autolist (GInetAddress) hosts = g_resolver_lookup_by_name (resolver, host, NULL, error);
  if (!hosts)
    return FALSE;

  g_autoptr (GSocketAddress) address = g_inet_socket_address_new (hosts->data, port);
  self->socket = g_socket_new (
      g_socket_address_get_family (address), G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, error);
  return self->socket && g_socket_bind (self->socket, address, TRUE, error);
}

static gboolean
listener_start (
    Listener *self, const gchar *purpose, GSocketSourceFunc func, Server *server, GError **error)
{
  g_socket_set_blocking (self->socket, FALSE);
  g_socket_set_listen_backlog (self->socket, LISTEN_BACKLOG);
  if (!g_socket_listen (self->socket, error))
    return FALSE;

  self->source = g_socket_create_source (self->socket, G_IO_IN, NULL);
  g_source_set_callback (self->source, G_SOURCE_FUNC (func), server, NULL);
  g_source_attach (self->source, NULL);

  g_autofree gchar *address =
      steno_describe_address (g_socket_get_local_address (self->socket, NULL));
  steno_log ("listening for %s on %s", purpose, address);
  return TRUE;
}

static void
listener_close (Listener *self)
{
  if (self->source)
    g_source_destroy (self->source);
  g_clear_pointer (&self->source, g_source_unref);
  g_clear_object (&self->socket);
}

/* Stopping */

/* Connections that the kernel has already accepted would be reset with the listener, and their
 * audio lost, so they are taken in first. */
static void
stop_listening (Server *self)
{
  for (guint i = 0; self->listener.socket && i <= LISTEN_BACKLOG && accept_client (self); i++)
    continue;
  listener_close (&self->listener);
}

static gboolean
on_drain_poll (gpointer user_data)
{
  Server *self = user_data;
  gint64 now_us = g_get_monotonic_time ();
  gboolean in_grace = now_us - self->last_closed_at_us < EXIT_GRACE_US;

  if (now_us >= self->listen_until_us)
    stop_listening (self);
  if (self->listener.socket || g_hash_table_size (self->threads) > 0 ||
      (in_grace && steno_linger_is_pending ()))
    return G_SOURCE_CONTINUE;
  g_main_loop_quit (self->loop);
  return G_SOURCE_REMOVE;
}

static gboolean
on_terminate (gpointer user_data)
{
  Server *self = user_data;

  if (self->is_draining)
    return G_SOURCE_CONTINUE;
  if (!self->listen_until_us)
    stop_listening (self);
  self->is_draining = TRUE;
  steno_log ("draining %u connections", g_hash_table_size (self->threads));
  g_timeout_add (DRAIN_POLL_MS, on_drain_poll, self);
  return G_SOURCE_CONTINUE;
}

static gboolean
on_interrupt (gpointer user_data)
{
  Server *self = user_data;
  g_autoptr (GList) clients = NULL;

  stop_listening (self);
  on_terminate (self);
  clients = g_hash_table_get_keys (self->threads);
  for (GList *link = clients; link; link = link->next)
    steno_client_interrupt (link->data);
  return G_SOURCE_CONTINUE;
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

/* The ports are bound first, so that a clash shows at once, and opened only when the model is in.
 */
static gboolean
serve (Server *self, GError **error)
{
  const gchar *host = self->host ? self->host : DEFAULT_HOST;
  gboolean has_agent = self->agent_port != NO_PORT;

  raise_file_limit ();
  if (!listener_bind (&self->listener, host, self->port, error) ||
      (has_agent && !listener_bind (&self->agent, host, self->agent_port, error)) ||
      !steno_warm_up (&self->settings, error))
    return FALSE;
  if (self->max_load_percent && !steno_capacity_calibrate (&self->capacity, &self->settings, error))
    return FALSE;
  steno_log ("model %s, room for %u streams", steno_tool_settings_get_model (&self->settings),
      steno_capacity_get_limit (&self->capacity));

  g_unix_signal_add (SIGTERM, on_terminate, self);
  g_unix_signal_add (SIGINT, on_interrupt, self);
  if ((has_agent && !listener_start (&self->agent, "agent checks", on_agent_check, self, error)) ||
      !listener_start (&self->listener, "audio", on_connection, self, error))
    return FALSE;
  g_main_loop_run (self->loop);
  steno_log ("stopped");
  return TRUE;
}

static int
run (Server *self)
{
  g_autoptr (GMainLoop) loop = g_main_loop_new (NULL, FALSE);
  g_autoptr (GHashTable) threads = g_hash_table_new (NULL, NULL);
  g_autoptr (GError) error = NULL;

  self->loop = loop;
  self->threads = threads;
  self->service = (StenoService){ &self->settings, &self->capacity, self->timeout_s };
  steno_capacity_init (&self->capacity, self->max_connections, self->max_load_percent);

  int status = serve (self, &error) ? STENO_EXIT_OK : steno_failure (error);
  steno_linger_abandon ();
  listener_close (&self->agent);
  listener_close (&self->listener);
  steno_capacity_clear (&self->capacity);
  return status;
}

static int
parse (Server *self, gchar **args)
{
#define DEFAULT(value) " (default: " G_STRINGIFY (value) ")"
  const GOptionEntry entries[] = {
    { "host", 0, 0, G_OPTION_ARG_STRING, &self->host,
        "The address to listen on (default: " DEFAULT_HOST ")", "ADDRESS" },
    { "port", 'p', 0, G_OPTION_ARG_INT, &self->port, "0 takes a free one" DEFAULT (DEFAULT_PORT),
        "PORT" },
    { "agent-port", 0, 0, G_OPTION_ARG_INT, &self->agent_port,
        "Report the headroom to HAProxy's agent check here", "PORT" },
    { "max-connections", 0, 0, G_OPTION_ARG_INT, &self->max_connections,
        "Refuse connections beyond this" DEFAULT (DEFAULT_MAX_CONNECTIONS), "N" },
    { "max-load", 0, 0, G_OPTION_ARG_INT, &self->max_load_percent,
        "Refuse streams beyond this load; 0 is off" DEFAULT (DEFAULT_MAX_LOAD_PERCENT), "PERCENT" },
    { "timeout", 0, 0, G_OPTION_ARG_INT, &self->timeout_s,
        "Drop a client that stalls this long" DEFAULT (DEFAULT_TIMEOUT_S), "SECONDS" },
    { NULL },
  };
#undef DEFAULT
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (context,
      "A client sends WAV, FLAC, Ogg, MP3, Matroska, MPEG-TS or the like over TCP, reads JSON\n"
      "Lines, and ends its audio by shutting its sending side down.\n"
      "SIGTERM lets the clients finish. SIGINT ends their audio where it is.");
  steno_tool_settings_add_options (&self->settings, context);
  g_option_context_add_main_entries (context, entries, NULL);
  if (!steno_parse_arguments (context, args))
    return STENO_EXIT_USAGE;
  if (self->port < 0 || self->agent_port < NO_PORT || MAX (self->port, self->agent_port) > 65535)
    return steno_usage_error ("A port lies between 0 and 65535");
  if (self->max_connections < 1 || self->timeout_s < 1 || self->max_load_percent < 0)
    return steno_usage_error ("--max-connections and --timeout start at 1, and --max-load at 0");
  return steno_tool_settings_prepare (&self->settings);
}

int
steno_command_serve (gchar **args)
{
  Server server = { .port = DEFAULT_PORT,
    .agent_port = NO_PORT,
    .max_connections = DEFAULT_MAX_CONNECTIONS,
    .max_load_percent = DEFAULT_MAX_LOAD_PERCENT,
    .timeout_s = DEFAULT_TIMEOUT_S };

  steno_tool_settings_init (&server.settings);
  int status = parse (&server, args);
  if (status == STENO_EXIT_OK)
    status = run (&server);
  g_free (server.host);
  steno_tool_settings_clear (&server.settings);
  return status;
}
