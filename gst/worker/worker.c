/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Feeds the engine. After a failure it goes on passing events and dropping audio, so that EOS
 * arrives and nothing waits for it.
 */
#include "gst/worker/worker.h"

#include "gst/element/faults.h"
#include "gst/element/log.h"
#include "gst/input/converter.h"
#include "gst/worker/loader.h"

/* The most audio fed at a time. The rest stays in the backlog, where it can be skipped. */
#define LARGEST_FEED (5 * GST_SECOND)
/* The most live audio that gathers unseen. */
#define LARGEST_BATCH (250 * GST_MSECOND)
/* How long a file's source must stand still to count as blocked, and again once it has been. */
#define FIRST_STALL (2 * GST_SECOND)
#define NEXT_STALL (50 * GST_MSECOND)

struct StenoWorker {
  GstElement *element;
  StenoBacklog *backlog;
  StenoPublisher *publisher;
  StenoLoader *loader;
  StenoRefusalFunc on_refusal;
  GCancellable *cancellable;
  GThread *thread;
  gint failed; /* atomic */

  StenoContext *context;
  GstClockTime max_backlog;

  /* The thread's own while it runs. */
  StenoSettings settings;     /* as of the audio that it has reached */
  StenoStreamOptions options; /* from those */
  StenoStream *stream;
  guint64 fed_ns; /* since the stream's last reset */
  guint64 heard_ns;
  gboolean quiet; /* the last result had no words */
  gboolean stalled;
  GstClockTime excused_lag; /* what is left of the backlog that loading caused */
  gboolean warned_of_lag;
};

StenoWorker *
steno_worker_new (StenoBacklog *backlog, StenoPublisher *publisher, StenoRefusalFunc on_refusal)
{
  StenoWorker *self = g_new (StenoWorker, 1);

  *self = (StenoWorker){ .element = publisher->latency->element,
    .backlog = backlog,
    .publisher = publisher,
    .loader = steno_loader_new (publisher->latency),
    .on_refusal = on_refusal,
    .cancellable = g_cancellable_new () };
  steno_settings_init (&self->settings);
  return self;
}

void
steno_worker_free (StenoWorker *self)
{
  steno_loader_free (self->loader);
  steno_settings_clear (&self->settings);
  g_object_unref (self->cancellable);
  g_free (self);
}

static gboolean
apply_replacements (StenoWorker *self, GError **error)
{
  StenoReplacements *list = steno_replacements_parse (
      g_value_get_string (&self->settings.values[STENO_PROP_REPLACEMENTS]), error);

  if (list != NULL)
    steno_replacer_set_list (&self->publisher->replacer, list);
  return list != NULL;
}

/* Hands a setting that can change while playing to whoever uses it. */
static gboolean
apply_setting (StenoWorker *self, StenoProperty property, GError **error)
{
  const StenoStreamOptions *options = &self->options;

  switch (property) {
    case STENO_PROP_REPLACEMENTS:
      return apply_replacements (self, error);
    case STENO_PROP_SPEAKER:
      steno_publisher_set_speaker (
          self->publisher, self->fed_ns, steno_settings_get_string (&self->settings, property));
      return TRUE;
    case STENO_PROP_END_OF_TURN:
      if (self->stream != NULL)
        steno_stream_set_end_of_turn (self->stream, options->end_of_turn_ms);
      return TRUE;
    default:
      if (self->stream != NULL &&
          !steno_stream_configure (
              self->stream, options->language, options->initial_prompt, options->task, error))
        return FALSE;
      self->publisher->replacer.han_script = steno_language_get_script (options->language);
      return TRUE;
  }
}

gboolean
steno_worker_configure (
    StenoWorker *self, StenoContext *context, const StenoSettings *settings, GError **error)
{
  steno_settings_copy (settings, &self->settings);
  if (!steno_settings_get_options (&self->settings, &self->options, error) ||
      !apply_setting (self, STENO_PROP_REPLACEMENTS, error) ||
      !apply_setting (self, STENO_PROP_SPEAKER, error))
    return FALSE;
  self->publisher->replacer.han_script = steno_language_get_script (self->options.language);
  self->context = steno_context_ref (context);
  self->max_backlog = steno_settings_get_time (settings, STENO_PROP_MAX_BACKLOG);
  self->warned_of_lag = FALSE;
  return TRUE;
}

static void
free_stream (StenoWorker *self)
{
  steno_element_stats_set_stream (self->publisher->stats, NULL);
  g_clear_pointer (&self->stream, steno_stream_free);
}

void
steno_worker_unload (StenoWorker *self)
{
  free_stream (self);
  g_clear_pointer (&self->context, steno_context_unref);
}

static void
fail (StenoWorker *self, const GError *error)
{
  if (g_cancellable_is_cancelled (self->cancellable))
    return;
  steno_post_fault (self->element, GST_MESSAGE_ERROR, error);
  g_atomic_int_set (&self->failed, TRUE);
  free_stream (self);
}

static void
load (StenoWorker *self)
{
  g_autoptr (GError) error = NULL;
  gint64 start_us = g_get_monotonic_time ();

  self->stream =
      steno_loader_load (self->loader, self->context, &self->options, self->cancellable, &error);
  self->excused_lag = (g_get_monotonic_time () - start_us) * GST_USECOND;
  if (self->stream == NULL) {
    fail (self, error);
    return;
  }
  GST_INFO_OBJECT (self->element, "loaded %s in %" GST_TIME_FORMAT, self->options.model,
      GST_TIME_ARGS (self->excused_lag));
  steno_element_stats_set_stream (self->publisher->stats, self->stream);
}

static GstClockTime
get_unheard (StenoWorker *self)
{
  return self->fed_ns - MIN (self->heard_ns, self->fed_ns);
}

static void
check_lag (StenoWorker *self)
{
  GstClockTime lag = steno_backlog_get_queued (self->backlog);

  GST_LOG_OBJECT (self->element, "%" GST_TIME_FORMAT " of audio is waiting", GST_TIME_ARGS (lag));
  self->excused_lag = MIN (self->excused_lag, lag);
  if (self->warned_of_lag || lag <= self->excused_lag + self->options.latency_ms * GST_MSECOND)
    return;
  self->warned_of_lag = TRUE;
  GST_ELEMENT_WARNING (self->element, CORE, CLOCK,
      ("Transcription is behind real time, so words will be late. Use a smaller model (tiny and "
       "base are the smallest), a higher latency or more threads."),
      ("%" GST_TIME_FORMAT " of audio is waiting", GST_TIME_ARGS (lag)));
}

/* Runs updates until the engine needs more audio. */
static void
infer (StenoWorker *self)
{
  g_autoptr (GError) error = NULL;
  const StenoResult *result;

  while (self->stream != NULL && !g_cancellable_is_cancelled (self->cancellable)) {
    steno_element_stats_set_unheard (self->publisher->stats, get_unheard (self));
    if (!steno_stream_update (self->stream, &result, self->cancellable, &error)) {
      fail (self, error);
      return;
    }
    if (result == NULL)
      return;
    self->heard_ns = result->heard_ns;
    self->quiet = result->n_final + result->n_partial == 0;
    steno_publisher_add_result (self->publisher, result);
  }
}

/* Takes @item, and whatever audio follows it. */
static void
transcribe (StenoWorker *self, StenoBacklogItem *item)
{
  guint64 limit_ns = self->fed_ns + LARGEST_FEED;
  gboolean live = steno_latency_is_live (self->publisher->latency);

  if (self->fed_ns == 0) {
    GST_DEBUG_OBJECT (self->element,
        "transcribing run %" G_GUINT64_FORMAT " from %" GST_TIME_FORMAT ", %s", item->run,
        GST_TIME_ARGS (item->timestamp), live ? "live" : "not live");
    steno_publisher_start (self->publisher, item->run, item->timestamp);
  }
  steno_stream_set_live (self->stream, live);
  while (item != NULL) {
    steno_time_map_add (&self->publisher->map, self->fed_ns, item->timestamp);
    steno_stream_feed (self->stream, (const gfloat *) item->samples->data, item->samples->len);
    self->fed_ns += item->samples->len * STENO_SAMPLE_DURATION;
    steno_backlog_item_free (item);
    item = self->fed_ns < limit_ns ? steno_backlog_try_pop_audio (self->backlog) : NULL;
  }
  infer (self);
  if (live)
    check_lag (self);
}

static void
reset_stream (StenoWorker *self)
{
  if (self->stream != NULL && self->fed_ns > 0)
    steno_stream_reset (self->stream);
  self->fed_ns = self->heard_ns = 0;
  steno_element_stats_set_unheard (self->publisher->stats, 0);
}

static void
drain (StenoWorker *self)
{
  if (self->stream != NULL && self->fed_ns > 0) {
    steno_stream_finish (self->stream);
    infer (self);
  }
  reset_stream (self);
}

static void
finalize_turn (StenoWorker *self)
{
  steno_publisher_begin_finalize (self->publisher);
  if (self->stream != NULL && self->fed_ns > 0) {
    steno_stream_end_turn (self->stream);
    infer (self);
  }
  if (!g_cancellable_is_cancelled (self->cancellable))
    steno_publisher_end_finalize (self->publisher);
}

static void
change_setting (StenoWorker *self, StenoProperty property, const GValue *value)
{
  const gchar *name = steno_property_get_spec (property)->name;
  g_auto (GValue) earlier = G_VALUE_INIT;
  g_autoptr (GError) error = NULL;

  GST_DEBUG_OBJECT (self->element, "%s changes %" GST_TIME_FORMAT " into the run", name,
      GST_TIME_ARGS (self->fed_ns));
  g_value_copy (&self->settings.values[property], g_value_init (&earlier, G_VALUE_TYPE (value)));
  steno_settings_set (&self->settings, property, value);
  steno_settings_get_options (&self->settings, &self->options, NULL);
  if (apply_setting (self, property, &error))
    return;

  steno_settings_set (&self->settings, property, &earlier);
  steno_settings_get_options (&self->settings, &self->options, NULL);
  self->on_refusal (self->element, property, value, &earlier);
  g_prefix_error (&error, "The change of %s was refused. ", name);
  steno_post_fault (self->element, GST_MESSAGE_WARNING, error);
}

/* Takes @item. */
static void
handle_item (StenoWorker *self, StenoBacklogItem *item)
{
  switch (item->kind) {
    case STENO_BACKLOG_AUDIO:
      if (self->stream != NULL) {
        transcribe (self, item);
        return;
      }
      break;
    case STENO_BACKLOG_RUN_END:
      drain (self);
      steno_publisher_end_run (self->publisher, item->run, item->timestamp);
      break;
    case STENO_BACKLOG_SKIP:
      GST_DEBUG_OBJECT (self->element, "audio was skipped; restarting the engine's stream");
      drain (self);
      steno_publisher_break (self->publisher);
      break;
    case STENO_BACKLOG_EVENT:
      steno_publisher_add_event (self->publisher, item->event);
      break;
    case STENO_BACKLOG_FINALIZE:
      finalize_turn (self);
      break;
    case STENO_BACKLOG_SETTING:
      change_setting (self, item->property, &item->value);
      break;
  }
  steno_backlog_item_free (item);
}

/* Language detection and music can hold the engine more than the latency behind. If the source then
 * stops, it is most likely waiting for a muxer that is waiting for the text. */
static void
avoid_deadlock (StenoWorker *self)
{
  GstClockTime latency = self->options.latency_ms * GST_MSECOND;

  if (self->publisher->settled_ns + latency >= self->fed_ns ||
      steno_latency_is_live (self->publisher->latency)) {
    self->stalled = FALSE;
  } else if (!steno_backlog_wait (self->backlog, self->stalled ? NEXT_STALL : FIRST_STALL)) {
    GST_DEBUG_OBJECT (self->element,
        "upstream stalled; advancing the text to %" GST_TIME_FORMAT " of the run",
        GST_TIME_ARGS (self->fed_ns - latency));
    self->stalled = TRUE;
    steno_publisher_advance_unsettled (self->publisher, self->fed_ns - latency);
  }
}

/* Waking for each buffer would be most of the cost of a silent microphone. The batch ends where the
 * engine's next step does, so it delays no word. A short end of turn can come at any frame. */
static GstClockTime
choose_batch (StenoWorker *self)
{
  if (self->stream == NULL || (!self->quiet && self->options.end_of_turn_ms > 0) ||
      !steno_latency_is_live (self->publisher->latency))
    return 0;

  GstClockTime step = steno_stream_get_step_ns (self->stream);

  return MIN (step - MIN (get_unheard (self), step), LARGEST_BATCH);
}

static gpointer
run (gpointer data)
{
  StenoWorker *self = data;
  StenoBacklogItem *item;

  if (self->stream == NULL)
    load (self);
  while ((item = steno_backlog_pop (self->backlog, choose_batch (self))) != NULL) {
    handle_item (self, item);
    avoid_deadlock (self);
  }
  reset_stream (self);
  steno_publisher_reset (self->publisher);
  return NULL;
}

void
steno_worker_start (StenoWorker *self)
{
  g_autoptr (GError) error = NULL;

  g_atomic_int_set (&self->failed, FALSE);
  g_cancellable_reset (self->cancellable);
  steno_backlog_open (self->backlog, self->max_backlog);
  self->thread = g_thread_try_new ("steno-worker", run, self, &error);
  if (self->thread == NULL) {
    fail (self, error);
    steno_backlog_close (self->backlog);
  }
}

void
steno_worker_interrupt (StenoWorker *self)
{
  steno_backlog_close (self->backlog);
  g_cancellable_cancel (self->cancellable);
}

void
steno_worker_stop (StenoWorker *self)
{
  steno_worker_interrupt (self);
  if (self->thread != NULL)
    g_thread_join (g_steal_pointer (&self->thread));
}

gboolean
steno_worker_has_failed (StenoWorker *self)
{
  return g_atomic_int_get (&self->failed);
}
