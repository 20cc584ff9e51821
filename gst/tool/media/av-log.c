/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The log is the process's, but a reader works on one thread at a time, so errors are kept by
 * thread.
 */
#include "gst/tool/media/av-log.h"

#include <gst/gst.h>
#include <libavutil/error.h>
#include <libavutil/log.h>

#include "gst/text/lines.h"

GST_DEBUG_CATEGORY_STATIC (reader_debug);

static GPrivate first_error = G_PRIVATE_INIT (g_free);

static void G_GNUC_PRINTF (3, 0) on_log (void *source, int level, const char *format, va_list args)
{
  gchar line[256];

  if (level > AV_LOG_WARNING)
    return;
  g_vsnprintf (line, sizeof line, format, args);
  GST_CAT_INFO (reader_debug, "%s", g_strchomp (line));

  gboolean is_error = level <= AV_LOG_ERROR || g_str_has_prefix (line, STENO_AV_CORRUPT_PACKET) ||
      g_str_has_prefix (line, STENO_AV_MISSING_SEGMENT);

  if (is_error && !g_private_get (&first_error)) {
    /* It may quote the input. */
    g_autofree gchar *valid = g_utf8_make_valid (line, -1);

    g_private_set (&first_error, steno_lines_strip_controls (valid));
  }
}

void
steno_av_log_begin (void)
{
  static gsize is_done;

  if (g_once_init_enter (&is_done)) {
    GST_DEBUG_CATEGORY_INIT (reader_debug, "stenoreader", 0, "What libavformat and libavcodec say");
    av_log_set_callback (on_log);
    g_once_init_leave (&is_done, TRUE);
  }
  g_free (steno_av_log_take_error ());
}

gchar *
steno_av_log_take_error (void)
{
  gchar *text = g_private_get (&first_error);

  g_private_set (&first_error, NULL);
  return text;
}

gchar *
steno_av_explain (int code)
{
  gchar *logged = steno_av_log_take_error ();

  return logged ? logged : g_strdup (av_err2str (code));
}
