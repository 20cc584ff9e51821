/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The server's log.
 */
#include "gst/tool/serve/log.h"

#include "gst/tool/console.h"

void
steno_log (const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);

  g_autoptr (GDateTime) now = g_date_time_new_now_utc ();
  g_autofree gchar *stamp = g_date_time_format (now, "%FT%TZ");
  g_autofree gchar *line = g_utf8_make_valid (text, -1);

  for (gchar *at = line; *at; at = g_utf8_next_char (at)) {
    if (g_unichar_iscntrl (g_utf8_get_char (at)))
      memset (at, ' ', g_utf8_next_char (at) - at);
  }
  steno_console_say ("%s %s", stamp, line);
}

gchar *
steno_describe_address (GSocketAddress *address)
{
  g_autoptr (GSocketAddress) owned = address;
  return owned ? g_socket_connectable_to_string (G_SOCKET_CONNECTABLE (owned)) : g_strdup ("?");
}
