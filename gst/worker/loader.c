/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * PROGRESS messages cover the download and end before loading, since gst-launch holds even a live
 * pipeline in PAUSED while one is open.
 */
#include "gst/worker/loader.h"

#include "gst/element/faults.h"

#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  GstElement *element;
  gboolean started;
  gint64 next_time_us;
} Download;

/* Takes @text. @percent is -1 if unknown. */
static void
post_progress (GstElement *element, GstProgressType type, gint percent, gchar *text)
{
  g_autofree gchar *valid = g_utf8_make_valid (text, -1);
  GstMessage *message = gst_message_new_progress (GST_OBJECT (element), type, "download", valid);

  gst_structure_set (
      gst_message_writable_structure (message), "percent", G_TYPE_INT, percent, NULL);
  gst_element_post_message (element, message);
  g_free (text);
}

static void
report_progress (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  Download *download = user_data;
  gint64 now_us = g_get_monotonic_time ();
  gint percent = total_bytes > 0 ? (gint) MIN (done_bytes * 100 / total_bytes, 100) : -1;

  if (now_us < download->next_time_us)
    return;
  post_progress (download->element,
      download->started ? GST_PROGRESS_TYPE_CONTINUE : GST_PROGRESS_TYPE_START, percent,
      percent < 0 ? g_strdup_printf ("Downloading %s", file)
                  : g_strdup_printf ("Downloading %s: %d%%", file, percent));
  download->started = TRUE;
  download->next_time_us = now_us + PROGRESS_INTERVAL_US;
}

static gchar *
fetch (GstElement *element, const gchar *model, GCancellable *cancellable, GError **error)
{
  Download download = { .element = element };
  gchar *folder = steno_model_fetch (model, report_progress, &download, cancellable, error);

  if (!download.started)
    return folder;
  if (folder != NULL)
    post_progress (element, GST_PROGRESS_TYPE_COMPLETE, 100, g_strconcat ("Fetched ", model, NULL));
  else if (g_cancellable_is_cancelled (cancellable))
    post_progress (element, GST_PROGRESS_TYPE_CANCELED, -1, g_strdup ("Download cancelled"));
  else
    post_progress (element, GST_PROGRESS_TYPE_ERROR, -1, g_strdup ("Download failed"));
  return folder;
}

static void
report_warning (const GError *warning, gpointer element)
{
  steno_post_fault (element, GST_MESSAGE_WARNING, warning);
}

StenoStream *
steno_load_stream (GstElement *element, StenoContext *context, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error)
{
  g_autofree gchar *folder = fetch (element, options->model, cancellable, error);
  StenoStreamOptions local = *options;

  if (folder == NULL)
    return NULL;
  local.model = folder;
  local.warning = report_warning;
  local.user_data = element;
  return steno_stream_new (context, &local, cancellable, error);
}
