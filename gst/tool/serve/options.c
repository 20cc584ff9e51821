/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Parses and checks the server's options.
 */
#include "gst/tool/serve/options.h"

#include "gst/tool/commands.h"

#define DEFAULT_HOST "127.0.0.1"
#define DEFAULT_PORT 7836
#define DEFAULT_MAX_CONNECTIONS 64
#define DEFAULT_MAX_LOAD_PERCENT 90
#define DEFAULT_TIMEOUT_S 30
#define DEFAULT_MAX_UPLOAD_MIB 2048

#define DEFAULT(value) " (default: " G_STRINGIFY (value) ")"

static gboolean
parse_raw_port (const gchar *text, gint *port)
{
  gchar *end;

  if (g_str_equal (text, "off")) {
    *port = STENO_NO_PORT;
    return TRUE;
  }

  gint64 number = g_ascii_strtoll (text, &end, 0);
  *port = (gint) number;
  return *text && !*end && number >= 0 && number <= G_MAXUINT16;
}

static int
check_http (const StenoServeOptions *self)
{
  const StenoHttpOptions *http = &self->http;

  if (self->ports[STENO_PORT_HTTP] == STENO_NO_PORT &&
      (http->api_key_file || http->allowed_origins || http->allowed_hosts))
    return steno_usage_error ("--api-key-file, --allow-origin and --allow-host need --http-port");
  for (GStrv origin = http->allowed_origins; origin && *origin; origin++) {
    if (!g_regex_match_simple ("^(\\*|null|[^/]+://[^/*]+)$", *origin, 0, 0))
      return steno_usage_error ("An origin is * or like https://example.org, not '%s'", *origin);
  }
  for (GStrv host = http->allowed_hosts; host && *host; host++) {
    if (strpbrk (*host, ":/") && !g_hostname_is_ip_address (*host))
      return steno_usage_error ("--allow-host takes a name without a port, not '%s'", *host);
  }
  return STENO_EXIT_OK;
}

static int
check (StenoServeOptions *self, const gchar *raw_port)
{
  gboolean are_ports_valid = !raw_port || parse_raw_port (raw_port, &self->ports[STENO_PORT_RAW]);
  gboolean has_port = FALSE;

  /* A key would be worth little beside a port that asks for none. */
  if (!raw_port && !self->http.api_key_file)
    self->ports[STENO_PORT_RAW] = DEFAULT_PORT;
  for (guint i = 0; i < STENO_N_PORTS; i++) {
    are_ports_valid &= self->ports[i] >= STENO_NO_PORT && self->ports[i] <= G_MAXUINT16;
    has_port |= i != STENO_PORT_AGENT && self->ports[i] != STENO_NO_PORT;
  }
  if (!are_ports_valid)
    return steno_usage_error ("A port lies between 0 and 65535");
  if (self->max_connections < 1 || self->timeout_s < 1 || self->max_load_percent < 0)
    return steno_usage_error ("--max-connections and --timeout start at 1, and --max-load at 0");
  if (self->http.max_upload_mib < 1)
    return steno_usage_error ("--max-upload starts at 1");
  if (check_http (self) != STENO_EXIT_OK)
    return STENO_EXIT_USAGE;
  if (!has_port)
    return steno_usage_error ("With --port off, give --http-port or --wyoming-port");
  return steno_tool_settings_prepare (&self->settings);
}

int
steno_serve_options_parse (StenoServeOptions *self, gchar **args)
{
  g_autofree gchar *raw_port = NULL;
  const GOptionEntry entries[] = {
    { "host", 0, 0, G_OPTION_ARG_STRING, &self->host,
        "The address to listen on (default: " DEFAULT_HOST ")", "ADDRESS" },
    { "http-port", 0, 0, G_OPTION_ARG_INT, &self->ports[STENO_PORT_HTTP],
        "Serve OpenAI's API, its Realtime socket and a page here", "PORT" },
    { "wyoming-port", 0, 0, G_OPTION_ARG_INT, &self->ports[STENO_PORT_WYOMING],
        "Serve Home Assistant here", "PORT" },
    { "port", 'p', 0, G_OPTION_ARG_STRING, &raw_port,
        "For raw TCP, or off; 0 takes a free one" DEFAULT (DEFAULT_PORT), "PORT" },
    { "agent-port", 0, 0, G_OPTION_ARG_INT, &self->ports[STENO_PORT_AGENT],
        "Report the headroom to HAProxy's agent check here", "PORT" },
    { "api-key-file", 0, 0, G_OPTION_ARG_FILENAME, &self->http.api_key_file,
        "HTTP clients must give one of its lines as their key", "FILE" },
    { "allow-origin", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->http.allowed_origins,
        "Let this site's pages use the server; may be repeated", "ORIGIN" },
    { "allow-host", 0, 0, G_OPTION_ARG_STRING_ARRAY, &self->http.allowed_hosts,
        "Answer to this name too, as behind a proxy; may be repeated", "NAME" },
    { "max-upload", 0, 0, G_OPTION_ARG_INT, &self->http.max_upload_mib,
        "Refuse larger files" DEFAULT (DEFAULT_MAX_UPLOAD_MIB), "MIB" },
    { "max-connections", 0, 0, G_OPTION_ARG_INT, &self->max_connections,
        "Refuse connections beyond this" DEFAULT (DEFAULT_MAX_CONNECTIONS), "N" },
    { "max-load", 0, 0, G_OPTION_ARG_INT, &self->max_load_percent,
        "Refuse streams beyond this load; 0 is off" DEFAULT (DEFAULT_MAX_LOAD_PERCENT), "PERCENT" },
    { "timeout", 0, 0, G_OPTION_ARG_INT, &self->timeout_s,
        "Drop a client that stalls this long" DEFAULT (DEFAULT_TIMEOUT_S), "SECONDS" },
    { NULL },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  *self = (StenoServeOptions){ .http.max_upload_mib = DEFAULT_MAX_UPLOAD_MIB,
    .ports = { [0 ... STENO_N_PORTS - 1] = STENO_NO_PORT },
    .max_connections = DEFAULT_MAX_CONNECTIONS,
    .max_load_percent = DEFAULT_MAX_LOAD_PERCENT,
    .timeout_s = DEFAULT_TIMEOUT_S };
  steno_tool_settings_init (&self->settings);
  g_option_context_set_summary (context,
      "With --http-port, give a client of OpenAI's API the base URL http://HOST:PORT/v1, or open\n"
      "http://HOST:PORT in a browser. --model may be repeated, and a request may name one.\n"
      "On raw TCP a client sends WAV, FLAC, Ogg, MP3, Matroska, MPEG-TS or the like, reads JSON\n"
      "Lines, and ends its audio by shutting its sending side down.\n"
      "SIGTERM lets the clients finish. SIGINT ends their audio where it is.");
  steno_tool_settings_add_options (&self->settings, context);
  g_option_context_add_main_entries (context, entries, NULL);
  if (!steno_parse_arguments (context, args))
    return STENO_EXIT_USAGE;
  if (!self->host)
    self->host = g_strdup (DEFAULT_HOST);
  return check (self, raw_port);
}

void
steno_serve_options_clear (StenoServeOptions *self)
{
  g_free (self->host);
  g_free (self->http.api_key_file);
  g_strfreev (self->http.allowed_origins);
  g_strfreev (self->http.allowed_hosts);
  steno_tool_settings_clear (&self->settings);
}
