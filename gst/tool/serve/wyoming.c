/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A Wyoming event is a line of JSON, then data_length bytes of more JSON, then payload_length bytes
 * of PCM. A connection holds a place only from an utterance's first audio to its transcript.
 */
#include "gst/tool/serve/wyoming.h"

#include "gst/tool/serve/json.h"
#include "gst/tool/serve/live.h"

#define READ_BYTES (64 * 1024)
#define MAX_JSON_BYTES (64 * 1024)
#define MAX_PAYLOAD_BYTES (16 * 1024 * 1024)
#define ABOUT "\"installed\":true,\"attribution\":{\"name\":\"Steno\",\"url\":\"\"}"

typedef struct {
  JsonNode *header;
  JsonNode *data; /* may be NULL */
  const gchar *type;
  const guint8 *payload;
  guint n_payload_bytes;
} Event;

typedef struct {
  StenoPeer *peer;
  GByteArray *input;
  gsize n_used; /* of the input, by earlier events */
  StenoHints hints;
  gboolean has_had_last_utterance; /* it ended after the ports had closed */

  /* The utterance; the session is NULL between two. */
  StenoSession *session;
  StenoLive *live;
  StenoPcmFormat format;
  GString *text;
  const gchar *language;
} Connection;

static void
clear_event (Event *event)
{
  g_clear_pointer (&event->header, json_node_unref);
  g_clear_pointer (&event->data, json_node_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Event, clear_event)

/* Writing */

static void G_GNUC_PRINTF (3, 4)
    append_event (GString *text, const gchar *type, const gchar *data_format, ...)
{
  va_list args;
  va_start (args, data_format);
  g_autofree gchar *data = g_strdup_vprintf (data_format, args);
  va_end (args);

  /* Not in the first line, whose length clients limit. */
  g_string_append_printf (
      text, "{\"type\":\"%s\",\"data_length\":%" G_GSIZE_FORMAT "}\n%s", type, strlen (data), data);
}

static void
append_text_event (Connection *self, const gchar *type, const gchar *text)
{
  g_autofree gchar *quoted = steno_quote (text);

  append_event (self->peer->unsent, type, "{\"text\":%s}", quoted);
}

void
steno_wyoming_append_error (GString *text, const GError *error)
{
  g_autofree gchar *message = steno_quote (error->message);

  append_event (text, "error", "{\"text\":%s,\"code\":\"%s\"}", message,
      steno_fault_get_code (steno_fault_of (error)));
}

static void
describe (Connection *self)
{
  GPtrArray *models = self->peer->service->models;
  g_autoptr (GString) list = g_string_new (NULL);

  for (guint i = 0; i < models->len; i++) {
    const StenoServedModel *model = models->pdata[i];
    g_autofree gchar *name = steno_quote (model->name);
    g_autofree gchar *languages = g_strjoinv ("\",\"", model->languages);

    g_string_append_printf (list,
        "%s{\"name\":%s,\"description\":%s,\"version\":null," ABOUT ",\"languages\":[\"%s\"]}",
        i ? "," : "", name, name, languages);
  }
  append_event (self->peer->unsent, "info",
      "{\"asr\":[{\"name\":\"steno\",\"description\":\"Steno speech transcription\",\"version\":"
      "\"" STENO_VERSION "\"," ABOUT ",\"supports_transcript_streaming\":true,"
      "\"requires_external_vad\":true,\"models\":[%s]}]}",
      list->str);
}

/* Reading. A FALSE without an error is the connection's proper end. */

static gboolean
wait_between_utterances (Connection *self, GError **error)
{
  StenoService *service = self->peer->service;

  while (!steno_peer_has_input (self->peer)) {
    if (!steno_service_check_idle (service, self->peer->waited_us, error) ||
        !steno_peer_wait (self->peer, service->timeout_s, service->interrupt, error))
      return FALSE;
  }
  return steno_service_check_running (service, error);
}

static gboolean
read_more (Connection *self, GError **error)
{
  guint8 bytes[READ_BYTES];

  g_byte_array_remove_range (self->input, 0, self->n_used);
  self->n_used = 0;
  if (self->session
          ? !steno_live_wait (self->live, self->peer, self->peer->service->timeout_s, error)
          : !wait_between_utterances (self, error))
    return FALSE;

  gssize n_bytes = steno_peer_receive (self->peer, bytes, sizeof bytes, error);
  if (n_bytes == 0 && (self->session || self->input->len > 0)) {
    return steno_fail (error, STENO_FAULT_DISCONNECTED, "The connection ended %s.",
        self->session ? "before audio-stop" : "within an event");
  }
  if (n_bytes > 0)
    g_byte_array_append (self->input, bytes, n_bytes);
  return n_bytes > 0;
}

/* Returns the next @n_bytes, which last until more is read. */
static const guint8 *
read_bytes (Connection *self, gsize n_bytes, GError **error)
{
  while (self->input->len - self->n_used < n_bytes) {
    if (!read_more (self, error))
      return NULL;
  }
  return self->input->data + self->n_used;
}

static gboolean
measure_line (Connection *self, gsize *length, GError **error)
{
  for (*length = 1; *length <= MAX_JSON_BYTES; (*length)++) {
    const guint8 *line = read_bytes (self, *length, error);

    if (!line)
      return FALSE;
    if (line[0] != '{') {
      return steno_fail (error, STENO_FAULT_BAD_INPUT,
          "This port speaks Wyoming, whose events begin with a line of JSON.");
    }
    if (line[*length - 1] == '\n')
      return TRUE;
  }
  return steno_fail (error, STENO_FAULT_TOO_LARGE, "An event's first line is longer than %d bytes.",
      MAX_JSON_BYTES);
}

static gboolean
read_event (Connection *self, Event *event, GError **error)
{
  gsize n_line_bytes;
  guint n_data_bytes = 0;

  if (!measure_line (self, &n_line_bytes, error))
    return FALSE;
  event->header = steno_message_parse (self->input->data + self->n_used, n_line_bytes, error);
  if (!event->header || !steno_message_get_string (event->header, "type", &event->type, error) ||
      !steno_message_get_uint (
          event->header, "data_length", 0, MAX_JSON_BYTES, &n_data_bytes, error) ||
      !steno_message_get_uint (
          event->header, "payload_length", 0, MAX_PAYLOAD_BYTES, &event->n_payload_bytes, error))
    return FALSE;
  if (!event->type)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "An event has no 'type'.");

  gsize n_bytes = n_line_bytes + n_data_bytes + event->n_payload_bytes;
  const guint8 *bytes = read_bytes (self, n_bytes, error);
  if (!bytes)
    return FALSE;
  self->n_used += n_bytes;
  event->payload = bytes + n_line_bytes + n_data_bytes;
  if (n_data_bytes > 0)
    event->data = steno_message_parse (bytes + n_line_bytes, n_data_bytes, error);
  return n_data_bytes == 0 || event->data;
}

/* The object that has the member @name: the data after the line overrides that within it. */
static JsonNode *
find_data (const Event *event, const gchar *name)
{
  return steno_message_get (event->data, name) ? event->data
                                               : steno_message_get (event->header, "data");
}

/* Utterances */

static gboolean
on_result (const StenoLiveResult *result, gpointer user_data, GError **error)
{
  Connection *self = user_data;
  gsize n_sent = self->text->len;

  self->language = g_intern_string (result->language);
  steno_append_words (self->text, result->finals);
  if (self->text->len > STENO_MAX_TURN_BYTES) {
    return steno_fail (error, STENO_FAULT_TOO_LARGE,
        "The transcript is longer than %d bytes. Send audio-stop sooner.", STENO_MAX_TURN_BYTES);
  }
  if (self->text->len > n_sent)
    append_text_event (self, "transcript-chunk", self->text->str + n_sent);
  return steno_peer_flush (self->peer, error);
}

/* Home Assistant offers the languages of all models, and names none. */
static StenoServedModel *
choose_model (Connection *self)
{
  GPtrArray *models = self->peer->service->models;

  for (guint i = 0; !self->hints.model && self->hints.language && i < models->len; i++) {
    StenoServedModel *model = models->pdata[i];
    if (g_strv_contains ((const gchar *const *) model->languages, self->hints.language))
      return model;
  }
  return steno_models_find (models, self->hints.model);
}

static gboolean
begin_utterance (Connection *self, GError **error)
{
  if (self->has_had_last_utterance &&
      !steno_service_check_idle (self->peer->service, G_MAXINT64, error))
    return FALSE;
  self->session =
      steno_session_open (self->peer->service, STENO_PROTOCOL_WYOMING, self->peer->socket, error);
  if (!self->session)
    return FALSE;
  self->live = steno_live_new (self->session, on_result, self);
  self->language = NULL;
  g_string_truncate (self->text, 0);
  if (!steno_live_configure (self->live, choose_model (self), &self->hints, error))
    return FALSE;
  append_event (self->peer->unsent, "transcript-start", "{}");
  return TRUE;
}

static void
end_utterance (Connection *self, const GError *error)
{
  g_clear_pointer (&self->live, steno_live_free);
  steno_session_close (g_steal_pointer (&self->session), error);
  steno_hints_clear (&self->hints);
  self->format = (StenoPcmFormat){ 0 };
}

static gboolean
handle_transcribe (Connection *self, const Event *event, GError **error)
{
  const gchar *name = NULL, *language = NULL, *prompt = NULL;
  JsonNode *context = steno_message_get (find_data (event, "context"), "context");

  if (!steno_message_get_string (find_data (event, "name"), "name", &name, error) ||
      !steno_message_get_string (find_data (event, "language"), "language", &language, error) ||
      !steno_message_get_string (context, "prompt", &prompt, error))
    return FALSE;
  steno_hints_clear (&self->hints);
  self->hints = (StenoHints){
    .model = g_strdup (name), .language = g_strdup (language), .prompt = g_strdup (prompt)
  };
  return !self->session ||
      steno_live_configure (self->live, self->session->model, &self->hints, error);
}

static gboolean
handle_audio (Connection *self, const Event *event, GError **error)
{
  StenoPcmFormat *format = &self->format;

  if (!steno_message_get_uint (find_data (event, "rate"), "rate", STENO_MIN_PCM_RATE,
          STENO_MAX_PCM_RATE, &format->rate, error) ||
      !steno_message_get_uint (find_data (event, "width"), "width", 1, 4, &format->width, error) ||
      !steno_message_get_uint (find_data (event, "channels"), "channels", 1, STENO_MAX_PCM_CHANNELS,
          &format->n_channels, error))
    return FALSE;
  if (!format->rate || !format->width || !format->n_channels)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "Audio needs 'rate', 'width' and 'channels'.");
  if (!self->session && !begin_utterance (self, error))
    return FALSE;
  steno_live_set_format (self->live, format);
  if (event->n_payload_bytes == 0)
    return TRUE;
  self->peer->waited_us = 0;
  return steno_live_feed (self->live, event->payload, event->n_payload_bytes, error);
}

static gboolean
handle_audio_stop (Connection *self, GError **error)
{
  if ((!self->session && !begin_utterance (self, error)) ||
      !steno_live_end_turn (self->live, error))
    return FALSE;

  g_autofree gchar *text = steno_quote (self->text->str);
  g_autofree gchar *language = steno_quote (self->language);
  append_event (self->peer->unsent, "transcript", "{\"text\":%s,\"language\":%s}", text, language);
  append_event (self->peer->unsent, "transcript-stop", "{}");
  end_utterance (self, NULL);
  self->has_had_last_utterance =
      g_atomic_int_get (&self->peer->service->state) == STENO_SERVICE_CLOSED;
  return TRUE;
}

/* Other events are for other kinds of service. */
static gboolean
handle_event (Connection *self, const Event *event, GError **error)
{
  const gchar *text = NULL;

  if (g_str_equal (event->type, "audio-chunk") || g_str_equal (event->type, "audio-start"))
    return handle_audio (self, event, error);
  if (g_str_equal (event->type, "audio-stop"))
    return handle_audio_stop (self, error);
  if (g_str_equal (event->type, "transcribe"))
    return handle_transcribe (self, event, error);
  if (g_str_equal (event->type, "describe"))
    describe (self);
  if (g_str_equal (event->type, "ping")) {
    if (!steno_message_get_string (find_data (event, "text"), "text", &text, error))
      return FALSE;
    append_text_event (self, "pong", text);
  }
  return TRUE;
}

/* A cut-off utterance gets no transcript: a voice assistant would act on half a command. */
void
steno_wyoming_serve (StenoPeer *peer)
{
  g_autoptr (GByteArray) input = g_byte_array_new ();
  g_autoptr (GString) text = g_string_new (NULL);
  g_autoptr (GError) error = NULL;
  Connection self = { .peer = peer, .input = input, .text = text };

  for (gboolean goes_on = TRUE; goes_on;) {
    g_auto (Event) event = { NULL };

    goes_on = read_event (&self, &event, &error) && handle_event (&self, &event, &error) &&
        steno_peer_flush (peer, &error);
  }
  if (error)
    steno_wyoming_append_error (peer->unsent, error);
  /* Home Assistant hangs up on the transcript, which resets the connection if more was sent. */
  if (self.session)
    end_utterance (&self, error);
  else if (error && steno_fault_of (error) != STENO_FAULT_DISCONNECTED)
    steno_service_refuse (peer->service, STENO_PROTOCOL_WYOMING, peer->socket, error);
  steno_hints_clear (&self.hints);
}
