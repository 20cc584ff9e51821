/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One client of `steno serve`. The transcription's thread reads the socket, and the client's
 * own thread writes it. Nothing is queued without bound on the way, so TCP holds back a client
 * that sends faster than it is transcribed, and no audio is dropped.
 */
#include "gst/tool/serve/client.h"

#include <gio/gnetworking.h>
#include <json-glib/json-glib.h>

#include "gst/tool/console.h"
#include "gst/tool/serve/linger.h"

/* Small, so that a client that does not read is found out in minutes of speech, not hours. */
#define SEND_BUFFER_BYTES (8 * 1024)
/* Demuxers keep whatever a header announces; this bounds it. */
#define MAX_MIB_WITHOUT_AUDIO 16
#define MEASURE_INTERVAL_NS (2 * GST_SECOND)
/* For a demuxer that neither reads on, ends nor fails. Longer than any step of a usable model. */
#define MAX_STANDSTILL_S 120

struct StenoClient {
  const StenoService *service;
  GSocket *socket;
  gchar *address;
  GCancellable *stop_reading;
  gboolean is_admitted;
  GError *error;

  /* The reader's. */
  guint64 n_bytes;
  guint64 n_bytes_without_audio;
  gint64 waited_without_audio_us;
  gint has_new_audio; /* atomic */
  gint is_alive;      /* atomic: set on any progress, and taken by the writer */

  /* The writer's. */
  GString *unsent;
  StenoProgress progress;
  StenoProgress measured;
  gboolean has_spoken; /* since it was last measured */
  gint64 alive_at_us;
};

gchar *
steno_describe_address (GSocketAddress *address)
{
  g_autoptr (GSocketAddress) owned = address;
  return owned ? g_socket_connectable_to_string (G_SOCKET_CONNECTABLE (owned)) : g_strdup ("?");
}

void
steno_log (const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);

  g_autoptr (GDateTime) now = g_date_time_new_now_utc ();
  g_autofree gchar *stamp = g_date_time_format (now, "%FT%TZ");
  steno_console_say ("%s %s", stamp, g_strdelimit (text, "\r\n", ' '));
}

StenoClient *
steno_client_new (const StenoService *service, GSocket *socket)
{
  StenoClient *self = g_new0 (StenoClient, 1);

  self->service = service;
  self->socket = g_object_ref (socket);
  self->address = steno_describe_address (g_socket_get_remote_address (socket, NULL));
  self->stop_reading = g_cancellable_new ();
  self->unsent = g_string_new (NULL);
  g_socket_set_blocking (socket, FALSE);
  g_socket_set_option (socket, IPPROTO_TCP, TCP_NODELAY, TRUE, NULL);
  g_socket_set_option (socket, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES, NULL);
  return self;
}

/* Reading */

/* The time-out counts only time spent waiting for the client, and only audio winds it back: a slow
 * server is not the client's fault, and a trickle of junk keeps no place. */
static gboolean
wait_for_bytes (StenoClient *self, GError **error)
{
  guint timeout_s = self->service->timeout_s;

  for (;;) {
    if (g_atomic_int_and (&self->has_new_audio, 0))
      self->n_bytes_without_audio = self->waited_without_audio_us = 0;

    gint64 left_us = timeout_s * G_TIME_SPAN_SECOND - self->waited_without_audio_us;
    if (g_cancellable_is_cancelled (self->stop_reading)) {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED,
          "The server is shutting down. Send the rest of the audio on a new connection.");
      return FALSE;
    }
    if (self->n_bytes_without_audio > (guint64) MAX_MIB_WITHOUT_AUDIO << 20) {
      g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE,
          "There is no audio in %d MiB of data. Send a format that can be streamed.",
          MAX_MIB_WITHOUT_AUDIO);
      return FALSE;
    }
    if (left_us <= 0) {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
          "No audio came for %u s. Keep sending, or shut the sending side down to end the stream.",
          timeout_s);
      return FALSE;
    }

    gint64 start_us = g_get_monotonic_time ();
    gboolean is_ready = g_socket_condition_timed_wait (
        self->socket, G_IO_IN, MIN (left_us, G_TIME_SPAN_SECOND), self->stop_reading, NULL);
    self->waited_without_audio_us += g_get_monotonic_time () - start_us;
    g_atomic_int_set (&self->is_alive, TRUE);
    if (is_ready)
      return TRUE;
  }
}

/* A fault of the input ends the audio like a half-close, so the words before it are delivered. */
static gssize
receive (gpointer user_data, guint8 *bytes, gsize room, GError **error)
{
  StenoClient *self = user_data;
  gssize n_bytes = wait_for_bytes (self, error)
      ? g_socket_receive (self->socket, (gchar *) bytes, room, NULL, error)
      : -1;

  if (n_bytes == 0 && self->n_bytes == 0) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_WRONG_TYPE, "No audio was sent.");
    return -1;
  }
  self->n_bytes += MAX (n_bytes, 0);
  self->n_bytes_without_audio += MAX (n_bytes, 0);
  return n_bytes;
}

static void
on_heard (gpointer user_data)
{
  StenoClient *self = user_data;

  g_atomic_int_set (&self->has_new_audio, TRUE);
  g_atomic_int_set (&self->is_alive, TRUE);
}

static gboolean
admit (StenoClient *self, GError **error)
{
  self->is_admitted = steno_capacity_admit (self->service->capacity, error);
  if (self->is_admitted)
    steno_log ("%s started", self->address);
  return self->is_admitted;
}

/* Writing */

static void
on_warning (gpointer user_data, const gchar *text)
{
  StenoClient *self = user_data;

  steno_log ("%s warning: %s", self->address, text);
}

static gboolean
send_unsent (StenoClient *self, GError **error)
{
  guint timeout_s = self->service->timeout_s;
  gint64 deadline_us = g_get_monotonic_time () + timeout_s * G_TIME_SPAN_SECOND;

  while (self->unsent->len > 0) {
    gint64 left_us = MAX (deadline_us - g_get_monotonic_time (), 0);
    if (!g_socket_condition_timed_wait (self->socket, G_IO_OUT, left_us, NULL, NULL)) {
      g_set_error (error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT,
          "The results were not read for %u s. Read them while sending.", timeout_s);
      return FALSE;
    }
    gssize n_sent = g_socket_send (self->socket, self->unsent->str, self->unsent->len, NULL, error);
    if (n_sent < 0)
      return FALSE;
    g_string_erase (self->unsent, 0, n_sent);
  }
  return TRUE;
}

static void
measure (StenoClient *self, StenoTranscription *transcription)
{
  self->progress = steno_transcription_get_progress (transcription);
  if (self->progress.audio_ns < self->measured.audio_ns + MEASURE_INTERVAL_NS)
    return;
  if (self->has_spoken)
    steno_capacity_measure (self->service->capacity, &self->measured, &self->progress);
  self->measured = self->progress;
  self->has_spoken = FALSE;
}

static gboolean
check_alive (StenoClient *self, gboolean has_result, GError **error)
{
  gint64 now_us = g_get_monotonic_time ();

  if (g_atomic_int_and (&self->is_alive, 0) || has_result)
    self->alive_at_us = now_us;
  if (now_us - self->alive_at_us < MAX_STANDSTILL_S * G_TIME_SPAN_SECOND)
    return TRUE;
  g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_DEMUX,
      "Decoding stood still for %d s. The stream is probably damaged.", MAX_STANDSTILL_S);
  return FALSE;
}

static gboolean
relay_results (StenoClient *self, StenoTranscription *transcription, GError **error)
{
  self->alive_at_us = g_get_monotonic_time ();
  for (;;) {
    g_autoptr (StenoPassage) result = NULL;
    StenoPull pull = steno_transcription_pull (transcription, &result, error);

    if (result && result->json) {
      g_string_append_printf (self->unsent, "%s\n", result->json);
      self->has_spoken = TRUE;
    }
    measure (self, transcription);
    if (pull == STENO_PULL_END || pull == STENO_PULL_ERROR)
      return pull == STENO_PULL_END;
    if (!send_unsent (self, error) || !check_alive (self, result != NULL, error))
      return FALSE;
  }
}

void
steno_client_run (StenoClient *self)
{
  g_autoptr (StenoReader) reader =
      steno_reader_open_bytes (&(StenoByteSource){ .read = receive, .user_data = self },
          &(StenoReaderOptions){ .warn = on_warning, .user_data = self }, &self->error);

  if (!reader || !admit (self, &self->error))
    return;

  StenoTranscription *transcription = steno_transcription_new (self->service->settings,
      &(StenoHooks){ .heard = on_heard, .warn = on_warning, .user_data = self });

  if (steno_transcription_add_reader (
          transcription, g_steal_pointer (&reader), NULL, &self->error)) {
    steno_transcription_start (transcription);
    relay_results (self, transcription, &self->error);
  }
  g_cancellable_cancel (self->stop_reading);
  steno_transcription_free (transcription);
  steno_capacity_release (self->service->capacity);
}

void
steno_client_interrupt (StenoClient *self)
{
  g_cancellable_cancel (self->stop_reading);
}

void
steno_client_refuse (StenoClient *self, const gchar *reason)
{
  g_set_error_literal (&self->error, G_IO_ERROR, G_IO_ERROR_BUSY, reason);
}

/* Closing */

static const gchar *
get_error_code (const GError *error)
{
  if (error->domain == GST_STREAM_ERROR)
    return "bad-input";
  if (error->domain != G_IO_ERROR)
    return "failed";
  switch (error->code) {
    case G_IO_ERROR_BUSY:
      return "busy";
    case G_IO_ERROR_TIMED_OUT:
      return "timeout";
    case G_IO_ERROR_CANCELLED:
      return "shutdown";
    default:
      return "disconnected";
  }
}

static void
append_error_line (GString *text, const GError *error)
{
  g_autoptr (JsonNode) node = json_node_alloc ();
  g_autofree gchar *message = g_utf8_make_valid (error->message, -1);
  g_autofree gchar *quoted = json_to_string (json_node_init_string (node, message), FALSE);

  g_string_append_printf (text, "{\"error\":%s,\"code\":\"%s\"}\n", quoted, get_error_code (error));
}

void
steno_client_close (StenoClient *self)
{
  gdouble audio_s = (gdouble) self->progress.audio_ns / GST_SECOND;

  if (!self->error) {
    steno_log ("%s finished: %.1f s of audio took %.2f s", self->address, audio_s,
        (gdouble) self->progress.compute_ns / GST_SECOND);
    /* Without it, a complete transcript would look like one whose server has died. */
    g_string_append (self->unsent, "{\"done\":true,\"text\":\"\",\"final\":true,\"words\":[]}\n");
  } else {
    steno_log ("%s %s (%s): %s", self->address, self->is_admitted ? "dropped" : "refused",
        get_error_code (self->error), self->error->message);
    append_error_line (self->unsent, self->error);
  }
  steno_linger_close (self->socket, self->unsent->str, self->service->timeout_s);

  g_string_free (self->unsent, TRUE);
  g_clear_error (&self->error);
  g_object_unref (self->stop_reading);
  g_free (self->address);
  g_object_unref (self->socket);
  g_free (self);
}
