/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A page from anywhere can make a browser send requests to loopback. Origin gives that away, unless
 * the page's own name has been made to resolve to loopback; then Host does.
 */
#include "gst/tool/serve/http/access.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BEARER "Bearer "
/* A browser can give a WebSocket no header, but it can offer subprotocols. */
#define KEY_PROTOCOL "openai-insecure-api-key."

static gchar *
make_digest (const gchar *key)
{
  return g_compute_checksum_for_string (G_CHECKSUM_SHA256, key, -1);
}

static gboolean
load_keys (StenoAccess *self, const gchar *path, GError **error)
{
  g_autofree gchar *text = NULL;
  gsize length;

  if (!g_file_get_contents (path, &text, &length, error))
    return FALSE;
  if (!g_utf8_validate_len (text, length, NULL))
    return steno_fail (error, STENO_FAULT_FAILED, "%s is not UTF-8 text. Save it as that.", path);

  gsize n_skipped = g_str_has_prefix (text, BYTE_ORDER_MARK) ? strlen (BYTE_ORDER_MARK) : 0;
  g_auto (GStrv) lines = g_strsplit_set (text + n_skipped, "\r\n", -1);
  self->key_digests = g_ptr_array_new_with_free_func (g_free);
  for (GStrv line = lines; *line; line++) {
    if (*g_strstrip (*line))
      g_ptr_array_add (self->key_digests, make_digest (*line));
  }
  return self->key_digests->len > 0 ||
      steno_fail (error, STENO_FAULT_FAILED, "%s holds no key. Write one a line.", path);
}

gboolean
steno_access_init (
    StenoAccess *self, const StenoHttpOptions *options, gboolean is_loopback, GError **error)
{
  *self = (StenoAccess){ .options = options,
    .checks_host = is_loopback || options->allowed_hosts != NULL };
  return !options->api_key_file || load_keys (self, options->api_key_file, error);
}

void
steno_access_clear (StenoAccess *self)
{
  g_clear_pointer (&self->key_digests, g_ptr_array_unref);
}

static gboolean
is_listed (GStrv list, const gchar *text)
{
  for (; list && *list; list++) {
    if (g_str_equal (*list, "*") || g_ascii_strcasecmp (*list, text) == 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean
is_own_host (const StenoAccess *self, const gchar *host)
{
  g_autoptr (GSocketConnectable) parsed = g_network_address_parse (host, 0, NULL);
  if (!parsed)
    return FALSE;

  const gchar *name = g_network_address_get_hostname (G_NETWORK_ADDRESS (parsed));
  g_autoptr (GInetAddress) address = g_inet_address_new_from_string (name);
  return (address && g_inet_address_get_is_loopback (address)) ||
      g_ascii_strcasecmp (name, "localhost") == 0 || is_listed (self->options->allowed_hosts, name);
}

/* The scheme is not compared, since a proxy may have taken TLS off. */
static gboolean
is_same_origin (const gchar *origin, const gchar *host)
{
  const gchar *separator = strstr (origin, "://");

  return host && separator && g_ascii_strcasecmp (separator + strlen ("://"), host) == 0;
}

static gboolean
is_printable (const gchar *text)
{
  while (g_ascii_isgraph (*text))
    text++;
  return *text == '\0';
}

gboolean
steno_access_check_site (const StenoAccess *self, StenoRequest *request, GError **error)
{
  const gchar *host = steno_request_get_header (request, "Host");
  const gchar *origin = steno_request_get_header (request, "Origin");

  /* A browser always sends a Host; a proxy's health check may not. */
  if (host && self->checks_host && !is_own_host (self, host)) {
    return steno_fail (error, STENO_FAULT_FORBIDDEN,
        "The server does not answer to the name '%.100s'. --allow-host would let it.", host);
  }
  if (!origin || is_same_origin (origin, host))
    return TRUE;
  if (!is_printable (origin) || !is_listed (self->options->allowed_origins, origin)) {
    return steno_fail (error, STENO_FAULT_FORBIDDEN,
        "Pages from '%.100s' may not use the server. --allow-origin would let them.", origin);
  }
  request->allowed_origin = origin;
  return TRUE;
}

/* In a time that depends on neither the keys nor how much of one is right. */
static gboolean
is_key (const StenoAccess *self, const gchar *key)
{
  g_autofree gchar *digest = make_digest (key);
  gboolean is_known = FALSE;

  for (guint i = 0; i < self->key_digests->len; i++) {
    const gchar *known = self->key_digests->pdata[i];
    volatile gchar difference = 0;

    for (gsize j = 0; digest[j]; j++)
      difference |= digest[j] ^ known[j];
    is_known |= difference == 0;
  }
  return is_known;
}

static gchar *
find_key (StenoRequest *request)
{
  const gchar *authorization = steno_request_get_header (request, "Authorization");
  g_auto (GStrv) protocols = steno_request_get_list (request, "Sec-WebSocket-Protocol");

  if (authorization && g_ascii_strncasecmp (authorization, BEARER, strlen (BEARER)) == 0)
    return g_strstrip (g_strdup (authorization + strlen (BEARER)));
  for (GStrv protocol = protocols; *protocol; protocol++) {
    if (g_str_has_prefix (*protocol, KEY_PROTOCOL))
      return g_strdup (*protocol + strlen (KEY_PROTOCOL));
  }
  return NULL;
}

gboolean
steno_access_check_key (const StenoAccess *self, StenoRequest *request, GError **error)
{
  if (!self->key_digests)
    return TRUE;

  g_autofree gchar *key = find_key (request);
  return (key && is_key (self, key)) ||
      steno_fail (error, STENO_FAULT_UNAUTHORIZED,
          key ? "The API key is wrong."
              : "The server needs an API key. Send it as 'Authorization: Bearer KEY'.");
}
