/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Admission on libsteno's estimate of the capacity, and the account of each session.
 */
#include "gst/tool/serve/service.h"

#include "gst/tool/serve/log.h"

/* Shares that should add up to 1 may miss it by rounding. */
#define ROUNDING 1e-6
/* A live client may have gathered this much while it connected, and its clock may run this fast. */
#define MAX_LEAD_US (3 * G_TIME_SPAN_SECOND)
#define MAX_CLOCK_RATIO 1.02
#define MAX_LOSSES 16
#define MAX_IDLE_IN_DRAIN_US G_TIME_SPAN_SECOND

#define LOCK(service) g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&(service)->lock)

void
steno_service_init (StenoService *self)
{
  *self = (StenoService){ .interrupt = g_cancellable_new () };
  g_mutex_init (&self->lock);
}

void
steno_service_clear (StenoService *self)
{
  g_clear_pointer (&self->models, g_ptr_array_unref);
  g_object_unref (self->interrupt);
  g_mutex_clear (&self->lock);
}

gboolean
steno_service_is_draining (StenoService *self)
{
  return g_atomic_int_get (&self->state) != STENO_SERVICE_RUNNING;
}

gboolean
steno_service_check_running (StenoService *self, GError **error)
{
  return !g_cancellable_is_cancelled (self->interrupt) ||
      steno_fail (error, STENO_FAULT_SHUTDOWN,
          "The server is shutting down. Send the rest of the audio on a new connection.");
}

gboolean
steno_service_check_idle (StenoService *self, gint64 idle_us, GError **error)
{
  if (!g_cancellable_is_cancelled (self->interrupt) &&
      (g_atomic_int_get (&self->state) != STENO_SERVICE_CLOSED || idle_us < MAX_IDLE_IN_DRAIN_US))
    return TRUE;
  return steno_fail (
      error, STENO_FAULT_SHUTDOWN, "The server is shutting down. Try again on a new connection.");
}

guint
steno_service_count_sessions (StenoService *self)
{
  LOCK (self);
  return self->sessions.length;
}

guint
steno_service_get_limit (StenoService *self, StenoServedModel *model)
{
  gdouble n_streams = steno_served_model_get_capacity (model) * self->max_load_percent / 100;

  return n_streams > 0 ? (guint) CLAMP (n_streams, 1, self->max_connections)
                       : self->max_connections;
}

/* The share of the capacity that the sessions other than @except have. Under the lock. */
static gdouble
get_used_share (StenoService *self, const StenoSession *except, guint *n_streams)
{
  gdouble share = 0;

  *n_streams = 0;
  for (guint i = 0; i < self->models->len; i++) {
    guint n_of_model = 0;

    for (const GList *link = self->sessions.head; link; link = link->next) {
      const StenoSession *session = link->data;
      n_of_model += session != except && session->model == self->models->pdata[i];
    }
    share += (gdouble) n_of_model / steno_service_get_limit (self, self->models->pdata[i]);
    *n_streams += n_of_model;
  }
  return share;
}

guint
steno_service_report_headroom_percent (StenoService *self)
{
  guint n_streams;
  LOCK (self);

  if (!steno_service_is_draining (self))
    self->checked_at_us = g_get_monotonic_time ();
  if (self->sessions.length >= self->max_connections)
    return 0;

  gdouble free_share = 1 - get_used_share (self, NULL, &n_streams) + ROUNDING;
  return (guint) (100 * MAX (free_share, 0));
}

gint64
steno_service_get_check_time (StenoService *self)
{
  LOCK (self);
  return self->checked_at_us;
}

void
steno_service_append_metrics (StenoService *self, GString *text)
{
  const StenoServedModel *first = self->models->pdata[0];
  guint n_streams;

  steno_metrics_append_value (text, "draining", "gauge", "1 once the server has been told to stop.",
      steno_service_is_draining (self));
  steno_metrics_append_value (text, "load_ratio", "gauge",
      "The share of the devices' time that Realtime and Wyoming streams take.",
      steno_get_load (&first->options.device));
  steno_metrics_append_head (
      text, "capacity_streams", "gauge", "How many streams of this model alone are admitted.");
  for (guint i = 0; i < self->models->len; i++) {
    StenoServedModel *model = self->models->pdata[i];
    g_autofree gchar *label = g_strdelimit (g_utf8_make_valid (model->name, -1), "\"\\\n", '_');

    g_string_append_printf (text, "steno_capacity_streams{model=\"%s\"} %u\n", label,
        steno_service_get_limit (self, model));
  }

  LOCK (self);
  steno_metrics_append_value (text, "capacity_used_ratio", "gauge",
      "The share of the capacity that the open streams hold.",
      get_used_share (self, NULL, &n_streams));
  steno_metrics_append (&self->metrics, text);
}

/* The raw protocol's lines have the address alone. */
static gchar *
make_name (StenoProtocol protocol, GSocket *socket)
{
  g_autofree gchar *address = steno_describe_address (g_socket_get_remote_address (socket, NULL));

  return protocol == STENO_PROTOCOL_RAW
      ? g_steal_pointer (&address)
      : g_strdup_printf ("%s %s", address, steno_protocol_get_name (protocol));
}

static void
record_fault (StenoService *self, StenoProtocol protocol, const gchar *name, gboolean was_admitted,
    const GError *error)
{
  StenoFault fault = steno_fault_of (error);

  g_mutex_lock (&self->lock);
  (was_admitted ? self->metrics.n_dropped : self->metrics.n_refused)[protocol][fault]++;
  g_mutex_unlock (&self->lock);
  steno_log ("%s %s (%s): %s", name, was_admitted ? "dropped" : "refused",
      steno_fault_get_code (fault), error->message);
}

void
steno_service_refuse (
    StenoService *self, StenoProtocol protocol, GSocket *socket, const GError *error)
{
  g_autofree gchar *name = make_name (protocol, socket);

  record_fault (self, protocol, name, FALSE, error);
}

/* Sessions */

StenoSession *
steno_session_open (StenoService *service, StenoProtocol protocol, GSocket *socket, GError **error)
{
  LOCK (service);

  if (service->sessions.length >= service->max_connections) {
    steno_fail (error, STENO_FAULT_BUSY,
        "The server has reached its limit of %u connections. Try again later.",
        service->max_connections);
    return NULL;
  }

  StenoSession *self = g_new (StenoSession, 1);
  *self = (StenoSession){ .service = service,
    .losses = g_ptr_array_new_with_free_func (g_free),
    .protocol = protocol,
    .name = make_name (protocol, socket),
    .opened_at_us = g_get_monotonic_time () };
  g_queue_push_tail (&service->sessions, self);
  return self;
}

/* Under the lock. */
static gboolean
check_room (StenoSession *self, guint limit, GError **error)
{
  guint n_streams;

  return get_used_share (self->service, self, &n_streams) + 1.0 / limit <= 1 + ROUNDING ||
      steno_fail (error, STENO_FAULT_BUSY,
          "The server could not keep up with another stream: it has %u, and its capacity is %u. "
          "Try again later.",
          n_streams, limit);
}

gboolean
steno_session_check_room (StenoSession *self, GError **error)
{
  StenoService *service = self->service;
  guint limit = 1;
  LOCK (service);

  for (guint i = 0; i < service->models->len; i++)
    limit = MAX (limit, steno_service_get_limit (service, service->models->pdata[i]));
  return check_room (self, limit, error);
}

static gboolean
take_share (StenoSession *self, StenoServedModel *model, GError **error)
{
  StenoService *service = self->service;
  LOCK (service);

  if (!check_room (self, steno_service_get_limit (service, model), error))
    return FALSE;
  service->metrics.n_streams[self->protocol] += !self->model;
  service->metrics.n_started[self->protocol] += !self->model;
  self->model = model;
  return TRUE;
}

gboolean
steno_session_admit (StenoSession *self, StenoServedModel *model, GError **error)
{
  gboolean is_new = !self->model;

  if (self->model != model && !take_share (self, model, error))
    return FALSE;
  if (is_new)
    steno_log ("%s started", self->name);
  return TRUE;
}

void
steno_session_close (StenoSession *self, const GError *error)
{
  StenoService *service = self->service;

  g_mutex_lock (&service->lock);
  g_queue_remove (&service->sessions, self);
  service->metrics.n_streams[self->protocol] -= self->model != NULL;
  g_mutex_unlock (&service->lock);

  if (error) {
    record_fault (service, self->protocol, self->name, self->model != NULL, error);
  } else {
    steno_log ("%s finished: %.1f s of audio took %.2f s", self->name,
        (gdouble) self->audio_ns * 1e-9, (gdouble) self->compute_ns * 1e-9);
  }
  g_ptr_array_unref (self->losses);
  g_free (self->name);
  g_free (self);
}

void
steno_session_warn (StenoSession *self, const gchar *text)
{
  steno_log ("%s warning: %s", self->name, text);
}

void
steno_session_add_loss (StenoSession *self, const gchar *text)
{
  if (self->losses->len < MAX_LOSSES) {
    g_ptr_array_add (self->losses, g_strdup (text));
    steno_session_warn (self, text);
  }
}

void
steno_session_set_progress (StenoSession *self, guint64 audio_ns, guint64 compute_ns)
{
  LOCK (self->service);

  self->service->metrics.audio_ns += audio_ns - self->audio_ns;
  self->service->metrics.compute_ns += compute_ns - self->compute_ns;
  self->audio_ns = audio_ns;
  self->compute_ns = compute_ns;
}

/* Audio that was not awaited may have lain in the socket, so it cannot make the origin later. */
void
steno_session_note_audio (StenoSession *self, guint64 end_ns, gboolean was_awaited)
{
  gint64 origin_us = g_get_monotonic_time () - (gint64) (end_ns / 1000);

  if (was_awaited || !self->origin_us || origin_us < self->origin_us)
    self->origin_us = origin_us;
  self->received_ns = end_ns;
}

gboolean
steno_session_is_live (StenoSession *self)
{
  gint64 age_us = g_get_monotonic_time () - self->opened_at_us;

  return (gdouble) self->received_ns / 1000 <= (gdouble) age_us * MAX_CLOCK_RATIO + MAX_LEAD_US;
}

void
steno_session_note_word (StenoSession *self, guint64 end_ns)
{
  gint64 delay_us = g_get_monotonic_time () - self->origin_us - (gint64) (end_ns / 1000);
  LOCK (self->service);

  steno_served_model_count_word (self->model);
  if (steno_session_is_live (self))
    steno_histogram_add (&self->service->metrics.word_delay, (gdouble) delay_us * 1e-6);
}

void
steno_session_note_commit (StenoSession *self, gint64 delay_us)
{
  LOCK (self->service);
  steno_histogram_add (&self->service->metrics.commit_delay, (gdouble) delay_us * 1e-6);
}

void
steno_session_note_skip (StenoSession *self, guint64 duration_ns)
{
  LOCK (self->service);
  self->service->metrics.skipped_ns += duration_ns;
}
