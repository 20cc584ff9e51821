/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * gst-launch holds even a live pipeline in PAUSED if a PROGRESS message comes before it plays, and
 * what is said meanwhile is lost. So only a download and the packing of weights post them, and
 * packing lets the pipeline start first.
 */
#include "gst/worker/loader.h"

#include "gst/element/faults.h"

#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define TIME_TO_START_US G_TIME_SPAN_SECOND

typedef struct {
  GstElement *element;
  const gchar *code;
  gboolean started;
  gint64 next_time_us;
} Progress;

/* The stream's user_data. */
struct StenoLoader {
  StenoLatency *latency;
  Progress packing;
  gboolean loading; /* a stream that moves to another device may pack too, with no clear end */
  gint64 start_time_us;
};

/* Takes @text. @percent is -1 if unknown. */
static void
post_progress (Progress *progress, GstProgressType type, gint percent, gchar *text)
{
  g_autofree gchar *valid = g_utf8_make_valid (text, -1);
  GstMessage *message =
      gst_message_new_progress (GST_OBJECT (progress->element), type, progress->code, valid);

  gst_structure_set (
      gst_message_writable_structure (message), "percent", G_TYPE_INT, percent, NULL);
  gst_element_post_message (progress->element, message);
  g_free (text);
}

static void
advance (Progress *progress, const gchar *verb, const gchar *object, guint64 done_bytes,
    guint64 total_bytes)
{
  gint64 now_us = g_get_monotonic_time ();
  gint percent = total_bytes > 0 ? (gint) MIN (done_bytes * 100 / total_bytes, 100) : -1;

  if (now_us < progress->next_time_us)
    return;
  post_progress (progress, progress->started ? GST_PROGRESS_TYPE_CONTINUE : GST_PROGRESS_TYPE_START,
      percent,
      percent < 0 ? g_strdup_printf ("%s %s", verb, object)
                  : g_strdup_printf ("%s %s: %d%%", verb, object, percent));
  progress->started = TRUE;
  progress->next_time_us = now_us + PROGRESS_INTERVAL_US;
}

/* Takes @success, the text for that case, or NULL. */
static void
finish (Progress *progress, gchar *success, const gchar *noun, GCancellable *cancellable)
{
  if (!progress->started)
    g_free (success);
  else if (success != NULL)
    post_progress (progress, GST_PROGRESS_TYPE_COMPLETE, 100, success);
  else if (g_cancellable_is_cancelled (cancellable))
    post_progress (
        progress, GST_PROGRESS_TYPE_CANCELED, -1, g_strconcat (noun, " cancelled", NULL));
  else
    post_progress (progress, GST_PROGRESS_TYPE_ERROR, -1, g_strconcat (noun, " failed", NULL));
  progress->started = FALSE;
}

static void
report_download (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer progress)
{
  advance (progress, "Downloading", file, done_bytes, total_bytes);
}

static gchar *
fetch (GstElement *element, const gchar *model, GCancellable *cancellable, GError **error)
{
  Progress progress = { .element = element, .code = "download" };
  gchar *folder = steno_model_fetch (model, report_download, &progress, cancellable, error);

  finish (
      &progress, folder ? g_strconcat ("Fetched ", model, NULL) : NULL, "Download", cancellable);
  return folder;
}

static void
report_packing (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  StenoLoader *self = user_data;

  if (self->loading &&
      (steno_latency_is_playing (self->latency) ||
          g_get_monotonic_time () >= self->start_time_us + TIME_TO_START_US))
    advance (&self->packing, "Preparing", "the model", done_bytes, total_bytes);
}

static void
report_warning (const GError *warning, gpointer user_data)
{
  steno_post_fault (((StenoLoader *) user_data)->latency->element, GST_MESSAGE_WARNING, warning);
}

StenoLoader *
steno_loader_new (StenoLatency *latency)
{
  StenoLoader *self = g_new (StenoLoader, 1);

  *self = (StenoLoader){ .latency = latency,
    .packing = { .element = latency->element, .code = "pack" } };
  return self;
}

void
steno_loader_free (StenoLoader *self)
{
  g_free (self);
}

StenoStream *
steno_loader_load (StenoLoader *self, StenoContext *context, const StenoStreamOptions *options,
    GCancellable *cancellable, GError **error)
{
  g_autofree gchar *folder = fetch (self->latency->element, options->model, cancellable, error);
  StenoStreamOptions local = *options;

  if (folder == NULL)
    return NULL;
  local.model = folder;
  local.pack_progress = report_packing;
  local.warning = report_warning;
  local.user_data = self;
  self->start_time_us = g_get_monotonic_time ();
  self->loading = TRUE;

  StenoStream *stream = steno_stream_new (context, &local, cancellable, error);

  self->loading = FALSE;
  finish (
      &self->packing, stream ? g_strdup ("Prepared the model") : NULL, "Preparation", cancellable);
  return stream;
}
