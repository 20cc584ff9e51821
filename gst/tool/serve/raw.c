/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One client of the raw protocol. The reader's thread reads the socket, and the client's own thread
 * writes it. Nothing is queued without bound on the way, so TCP holds back a client that sends
 * faster than it is transcribed, and no audio is dropped.
 */
#include "gst/tool/serve/raw.h"

#include <gio/gnetworking.h>

#include "gst/tool/serve/json.h"
#include "gst/tool/transcription.h"

/* Small, so that a client that does not read is found out in minutes of speech, not hours. */
#define SEND_BUFFER_BYTES (8 * 1024)
/* Demuxers keep whatever a header announces; this bounds it. */
#define MAX_MIB_WITHOUT_AUDIO 16

typedef struct {
  StenoPeer *peer;
  StenoSession *session;
  GCancellable *stop_reading;

  /* The reader's. */
  guint64 n_bytes;
  guint64 n_bytes_without_audio;
  gint was_awaited; /* atomic: set when bytes have come after a wait, and taken by the writer */
} Client;

/* Reading */

static gssize
read_bytes (gpointer user_data, guint8 *bytes, gsize size, GError **error)
{
  Client *self = user_data;
  StenoService *service = self->peer->service;
  gboolean has_waited = FALSE;

  if (self->n_bytes_without_audio > (guint64) MAX_MIB_WITHOUT_AUDIO << 20) {
    steno_fail (error, STENO_FAULT_BAD_INPUT,
        "There is no audio in %d MiB of data. Send a format that can be streamed.",
        MAX_MIB_WITHOUT_AUDIO);
    return -1;
  }
  for (; !steno_peer_has_input (self->peer); has_waited = TRUE) {
    if (!steno_peer_wait (self->peer, service->timeout_s, self->stop_reading, error) ||
        (!g_cancellable_is_cancelled (service->interrupt) &&
            g_cancellable_set_error_if_cancelled (self->stop_reading, error)))
      return -1;
  }

  gssize n_bytes = steno_service_check_running (service, error)
      ? steno_peer_receive (self->peer, bytes, size, error)
      : -1;
  if (n_bytes == 0 && self->n_bytes == 0) {
    steno_fail (error, STENO_FAULT_BAD_INPUT, "No audio was sent.");
    return -1;
  }
  self->n_bytes += MAX (n_bytes, 0);
  self->n_bytes_without_audio += MAX (n_bytes, 0);
  if (has_waited)
    g_atomic_int_set (&self->was_awaited, TRUE);
  return n_bytes;
}

static void
on_heard (gpointer user_data)
{
  Client *self = user_data;

  self->n_bytes_without_audio = self->peer->waited_us = 0;
}

static void
on_warning (gpointer user_data, const gchar *text)
{
  Client *self = user_data;

  steno_session_warn (self->session, text);
}

static void
on_loss (gpointer user_data, const gchar *text)
{
  Client *self = user_data;

  steno_session_add_loss (self->session, text);
}

static void
on_interrupt (GCancellable *interrupt, gpointer stop_reading)
{
  g_cancellable_cancel (stop_reading);
}

/* Writing */

static gboolean
relay_results (Client *self, StenoTranscription *transcription, GError **error)
{
  for (;;) {
    g_autoptr (StenoPassage) passage = NULL;
    StenoPull pull = steno_transcription_pull (transcription, &passage, error);
    StenoProgress progress = steno_transcription_get_progress (transcription);

    steno_session_set_progress (self->session, progress.audio_ns, progress.compute_ns);
    steno_session_note_audio (
        self->session, progress.read_ns, g_atomic_int_and (&self->was_awaited, 0));
    if (pull == STENO_PULL_END || pull == STENO_PULL_ERROR)
      return pull == STENO_PULL_END;
    if (!passage || !passage->json)
      continue;
    for (guint i = 0; i < passage->words->len; i++)
      steno_session_note_word (self->session, steno_words_at (passage->words, i)->end);
    g_string_append_printf (self->peer->unsent, "%s\n", passage->json);
    if (!steno_peer_flush (self->peer, error))
      return FALSE;
  }
}

/* Input that has no audio never takes a share of a device. */
static gboolean
transcribe (Client *self, GError **error)
{
  StenoServedModel *model = steno_models_find (self->peer->service->models, NULL);
  const StenoByteSource source = { .read = read_bytes, .user_data = self };
  const StenoReaderOptions options = { .warn = on_loss, .user_data = self };
  const StenoHooks hooks = { .heard = on_heard, .warn = on_warning, .user_data = self };
  g_autoptr (StenoReader) reader = steno_reader_open_bytes (&source, &options, error);

  if (!reader || !steno_session_admit (self->session, model, error))
    return FALSE;

  g_autoptr (StenoTranscription) transcription = steno_transcription_new (&model->settings, &hooks);
  if (!steno_transcription_add_reader (transcription, g_steal_pointer (&reader), NULL, error))
    return FALSE;
  steno_transcription_start (transcription);

  gboolean is_whole = relay_results (self, transcription, error);
  g_cancellable_cancel (self->stop_reading);
  return is_whole;
}

void
steno_raw_append_error (GString *text, const GError *error)
{
  g_autofree gchar *message = steno_quote (error->message);

  g_string_append_printf (text, "{\"error\":%s,\"code\":\"%s\"}\n", message,
      steno_fault_get_code (steno_fault_of (error)));
}

void
steno_raw_serve (StenoPeer *peer)
{
  StenoService *service = peer->service;
  g_autoptr (GCancellable) stop_reading = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  Client self = { .peer = peer,
    .session = steno_session_open (service, STENO_PROTOCOL_RAW, peer->socket, &error),
    .stop_reading = stop_reading };

  g_socket_set_option (peer->socket, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES, NULL);
  if (self.session) {
    gulong handler =
        g_cancellable_connect (service->interrupt, G_CALLBACK (on_interrupt), stop_reading, NULL);

    /* Without a last line, a complete transcript would look like one whose server has died. */
    if (transcribe (&self, &error)) {
      g_string_append (peer->unsent, "{\"done\":true,\"text\":\"\",\"final\":true,\"words\":[]");
      steno_append_warnings (peer->unsent, self.session->losses);
      g_string_append (peer->unsent, "}\n");
    }
    g_cancellable_disconnect (service->interrupt, handler);
    steno_session_close (self.session, error);
  } else {
    steno_service_refuse (service, STENO_PROTOCOL_RAW, peer->socket, error);
  }
  if (error)
    steno_raw_append_error (peer->unsent, error);
}
