/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * /v1/realtime: OpenAI's Realtime transcription. Each turn is an item, whose final words leave as
 * deltas while it is spoken.
 */
#include "gst/tool/serve/http/realtime-config.h"
#include "gst/tool/serve/http/routes.h"
#include "gst/tool/serve/http/websocket.h"

/* Clients keep a socket open between calls, and while a microphone is muted. */
#define IDLE_TIMEOUTS 10
#define BUFFER "input_audio_buffer."
#define TRANSCRIPTION "conversation.item.input_audio_transcription."
#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

typedef struct {
  StenoRequest *request;
  StenoWebSocket *socket;
  StenoLive *live;
  StenoRealtimeConfig config;
  gboolean wants_partials;
  gchar *id; /* part of every id, so that those of two sessions differ */
  guint64 n_events;

  /* The open turn. */
  guint64 item;           /* from 1 */
  guint64 committed_item; /* the last one; 0 for none */
  guint64 start_ns;
  gboolean is_speaking; /* speech_started has been sent */
  GString *text;
  GString *partial;
} Realtime;

static void
free_realtime (gpointer data)
{
  Realtime *self = data;

  steno_live_free (self->live);
  steno_realtime_config_clear (&self->config);
  g_string_free (self->text, TRUE);
  g_string_free (self->partial, TRUE);
  g_free (self->id);
  g_free (self);
}

/* Events */

static gchar *
make_event (Realtime *self, const gchar *type, const gchar *members)
{
  return g_strdup_printf ("{\"type\":\"%s\",\"event_id\":\"event_%s_%" G_GUINT64_FORMAT "\"%s%s}",
      type, self->id, ++self->n_events, *members ? "," : "", members);
}

static gchar *
make_error_event (Realtime *self, const GError *error, const gchar *cause_id)
{
  g_autofree gchar *fault = steno_fault_describe_for_openai (error);
  g_autofree gchar *id = steno_quote (cause_id);
  g_autofree gchar *members = g_strdup_printf ("\"error\":{%s,\"event_id\":%s}", fault, id);

  return make_event (self, "error", members);
}

static gboolean
send_event (Realtime *self, const gchar *type, const gchar *members, GError **error)
{
  g_autofree gchar *event = make_event (self, type, members);

  return steno_websocket_send (self->socket, event, error);
}

static gchar *
quote_item (Realtime *self, guint64 item)
{
  return item ? g_strdup_printf ("\"item_%s_%" G_GUINT64_FORMAT "\"", self->id, item)
              : g_strdup ("null");
}

static gboolean G_GNUC_PRINTF (4, 5)
    send_item_event (Realtime *self, GError **error, const gchar *type, const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree gchar *rest = g_strdup_vprintf (format, args);
  va_end (args);

  g_autofree gchar *item = quote_item (self, self->item);
  g_autofree gchar *members = g_strdup_printf ("\"item_id\":%s,%s", item, rest);
  return send_event (self, type, members, error);
}

static gboolean
send_session (Realtime *self, const gchar *type, GError **error)
{
  g_autofree gchar *audio =
      steno_realtime_config_describe (&self->config, self->request->session->model);
  g_autofree gchar *members = g_strdup_printf (
      "\"session\":{\"type\":\"transcription\",\"object\":\"realtime.transcription_session\","
      "\"id\":\"sess_%s\",\"audio\":%s}",
      self->id, audio);

  return send_event (self, type, members, error);
}

/* Turns */

static void
begin_turn (Realtime *self, guint64 start_ns)
{
  self->item++;
  self->start_ns = start_ns;
  self->is_speaking = FALSE;
  g_string_truncate (self->text, 0);
  g_string_truncate (self->partial, 0);
}

static gboolean
complete_turn (Realtime *self, guint64 end_ns, GError **error)
{
  g_autofree gchar *previous = quote_item (self, self->committed_item);
  g_autofree gchar *text = steno_quote (self->text->str);

  end_ns = MAX (end_ns, self->start_ns);
  if ((self->is_speaking &&
          !send_item_event (self, error, BUFFER "speech_stopped",
              "\"audio_end_ms\":%" G_GUINT64_FORMAT, end_ns / GST_MSECOND)) ||
      !send_item_event (self, error, BUFFER "committed", "\"previous_item_id\":%s", previous) ||
      !send_item_event (self, error, TRANSCRIPTION "completed",
          "\"content_index\":0,\"transcript\":%s,\"usage\":{\"type\":\"duration\",\"seconds\":%."
          "3f}",
          text, (gdouble) (end_ns - self->start_ns) / GST_SECOND))
    return FALSE;
  self->committed_item = self->item;
  begin_turn (self, end_ns);
  return TRUE;
}

static gboolean
start_speaking (Realtime *self, guint64 speech_start_ns, GError **error)
{
  guint64 padding_ns = self->config.prefix_padding_ms * GST_MSECOND;

  self->is_speaking = TRUE;
  self->start_ns = MAX (self->start_ns + padding_ns, speech_start_ns) - padding_ns;
  return send_item_event (self, error, BUFFER "speech_started",
      "\"audio_start_ms\":%" G_GUINT64_FORMAT, self->start_ns / GST_MSECOND);
}

static gboolean
send_words (Realtime *self, const StenoLiveResult *result, GError **error)
{
  g_autoptr (GString) partial = g_string_new (NULL);
  gsize n_sent = self->text->len;

  steno_append_words (self->text, result->finals);
  if (self->text->len > n_sent) {
    g_autofree gchar *delta = steno_quote (self->text->str + n_sent);

    g_string_truncate (self->partial, 0);
    if (!send_item_event (
            self, error, TRANSCRIPTION "delta", "\"content_index\":0,\"delta\":%s", delta))
      return FALSE;
  }

  steno_append_words (partial, result->partials);
  if (partial->len > 0 && self->text->len > 0 && steno_words_at (result->partials, 0)->space_before)
    g_string_prepend_c (partial, ' ');
  if (!self->wants_partials || g_string_equal (partial, self->partial))
    return TRUE;

  g_autofree gchar *text = steno_quote (g_string_assign (self->partial, partial->str)->str);
  return send_item_event (self, error, "steno.partial", "\"text\":%s", text);
}

static gboolean
on_result (const StenoLiveResult *result, gpointer user_data, GError **error)
{
  Realtime *self = user_data;
  gboolean detects_turns = self->config.detection != STENO_TURNS_BY_COMMIT;

  if ((detects_turns && result->is_speaking && !self->is_speaking &&
          !start_speaking (self, result->speech_start_ns, error)) ||
      !send_words (self, result, error))
    return FALSE;
  if ((detects_turns && result->is_speaking && result->turn_ended) ||
      self->text->len >= STENO_MAX_TURN_BYTES)
    return complete_turn (self, result->speech_end_ns, error);
  return TRUE;
}

/* Turns that end by silence come first, so that at most one ends by the commit. */
static gboolean
commit (Realtime *self, gboolean even_if_empty, GError **error)
{
  if (self->config.detection != STENO_TURNS_BY_COMMIT && !steno_live_catch_up (self->live, error))
    return FALSE;

  guint64 item = self->item;
  if (!steno_live_end_turn (self->live, error))
    return FALSE;
  if (self->text->len == 0 && (self->item != item || !even_if_empty))
    return TRUE;
  return complete_turn (self, steno_live_get_fed_ns (self->live), error);
}

/* The client's events. A fault of the event itself goes to @refusal, and the session goes on. */

/* Takes @config's contents on success. */
static gboolean
configure (Realtime *self, StenoRealtimeConfig *config, GError **error)
{
  StenoServedModel *model = steno_models_find (self->request->service->models, config->hints.model);

  if (!steno_live_configure (self->live, model, &config->hints, error))
    return FALSE;
  steno_live_set_format (self->live, &config->format);
  steno_live_set_end_of_turn (
      self->live, config->detection == STENO_TURNS_BY_COMMIT ? 0 : config->silence_ms);
  steno_realtime_config_clear (&self->config);
  self->config = *config;
  config->hints = (StenoHints){ NULL };
  return TRUE;
}

static gboolean
update_session (Realtime *self, JsonNode *event, GError **refusal, GError **error)
{
  g_auto (StenoRealtimeConfig) config;
  JsonNode *session = NULL;

  steno_realtime_config_copy (&self->config, &config);
  if (!steno_message_get_object (event, "session", &session, refusal) ||
      !steno_realtime_config_update (&config, session, refusal))
    return TRUE;

  /* The audio so far is heard as it was meant, and by the model that began it. */
  gboolean changes_model = self->request->session->model !=
      steno_models_find (self->request->service->models, config.hints.model);
  if (!steno_live_catch_up (self->live, error) || (changes_model && !commit (self, FALSE, error)))
    return FALSE;
  return !configure (self, &config, refusal) || send_session (self, "session.updated", error);
}

/* GLib's decoder skips what it does not know. */
static gboolean
is_base64 (const gchar *text)
{
  gsize n_digits = strspn (text, BASE64_DIGITS), n_pads = strspn (text + n_digits, "=");

  return text[n_digits + n_pads] == '\0' && n_pads <= 2 && (n_digits + n_pads) % 4 == 0;
}

static gboolean
append (Realtime *self, JsonNode *event, GError **refusal, GError **error)
{
  const gchar *text = NULL;
  gsize n_bytes;

  if (!steno_message_get_string (event, "audio", &text, refusal))
    return TRUE;
  if (!text || !is_base64 (text)) {
    steno_fail (
        refusal, STENO_FAULT_BAD_INPUT, "'audio' must be base64, with padding and no line breaks.");
    return TRUE;
  }

  g_autofree guint8 *bytes = g_base64_decode (text, &n_bytes);
  if (n_bytes == 0)
    return TRUE;
  steno_websocket_get_peer (self->socket)->waited_us = 0;
  return steno_live_feed (self->live, bytes, n_bytes, error);
}

/* A turn that silence has ended is out of the buffer, even if it has yet to be transcribed. */
static gboolean
clear (Realtime *self, GError **error)
{
  if (self->config.detection != STENO_TURNS_BY_COMMIT && !steno_live_catch_up (self->live, error))
    return FALSE;
  steno_live_clear (self->live);
  begin_turn (self, steno_live_get_fed_ns (self->live));
  return send_event (self, BUFFER "cleared", "", error);
}

static gboolean
handle_event (Realtime *self, JsonNode *event, GError **refusal, GError **error)
{
  const gchar *type = "";

  if (!steno_message_get_string (event, "type", &type, refusal))
    return TRUE;
  if (g_str_equal (type, BUFFER "append"))
    return append (self, event, refusal, error);
  if (g_str_equal (type, BUFFER "commit"))
    return commit (self, TRUE, error);
  if (g_str_equal (type, BUFFER "clear"))
    return clear (self, error);
  if (g_str_equal (type, "session.update"))
    return update_session (self, event, refusal, error);
  steno_fail (refusal, STENO_FAULT_BAD_INPUT,
      "An event's 'type' must be session.update, or " BUFFER "append, .commit or .clear.");
  return TRUE;
}

/* Takes @message. */
static gboolean
handle_message (Realtime *self, GByteArray *message, GError **error)
{
  g_autoptr (GError) refusal = NULL;
  g_autoptr (JsonNode) event = steno_message_parse (message->data, message->len, &refusal);
  const gchar *id = NULL;

  g_byte_array_unref (message);
  if (event && !handle_event (self, event, &refusal, error))
    return FALSE;
  if (!refusal)
    return TRUE;
  steno_message_get_string (event, "event_id", &id, NULL);

  g_autofree gchar *answer = make_error_event (self, refusal, id);
  return steno_websocket_send (self->socket, answer, error);
}

/* The session */

/* Returns at the end, with no @error if the client has closed the socket. */
static void
converse (Realtime *self, GError **error)
{
  StenoPeer *peer = steno_websocket_get_peer (self->socket);
  guint timeout_s = IDLE_TIMEOUTS * peer->service->timeout_s;

  if (!send_session (self, "session.created", error))
    return;
  while (steno_websocket_has_early_input (self->socket) ||
      steno_live_wait (self->live, peer, timeout_s, error)) {
    g_autoptr (GError) ending = NULL;
    gboolean goes_on = steno_websocket_receive (self->socket, &ending);

    if (!goes_on && !ending)
      return;
    for (GByteArray *message; (message = steno_websocket_take_message (self->socket));) {
      if (!handle_message (self, message, error))
        return;
    }
    if (!goes_on) {
      g_propagate_error (error, g_steal_pointer (&ending));
      return;
    }
  }
}

static void
run (StenoRequest *request, StenoWebSocket *socket)
{
  Realtime *self = request->state;
  g_autoptr (GError) error = NULL;

  self->socket = socket;
  converse (self, &error);

  /* The words that were heard come first, if the client is there and reading. */
  StenoFault fault = error ? steno_fault_of (error) : STENO_FAULT_DISCONNECTED;
  if (fault != STENO_FAULT_DISCONNECTED && fault != STENO_FAULT_FAILED &&
      steno_websocket_get_peer (socket)->unsent->len == 0)
    commit (self, FALSE, NULL);

  g_autofree gchar *last = error ? make_error_event (self, error, NULL) : NULL;
  steno_request_finish (request, error);
  steno_websocket_close (socket, last, error);
}

/* Before the handshake's answer, so that a full server says so with a status that clients retry. */
static gboolean
begin (StenoRequest *request, GError **error)
{
  if (!steno_websocket_check_request (request, error) ||
      !steno_request_open_session (request, error))
    return FALSE;

  g_auto (StenoRealtimeConfig) config;
  Realtime *self = request->state = g_new (Realtime, 1);

  *self = (Realtime){ .request = request,
    .live = steno_live_new (request->session, on_result, self),
    .wants_partials = g_strcmp0 (steno_request_get_argument (request, "partials"), "true") == 0,
    .id = g_strdup_printf ("%08x%08x", g_random_int (), g_random_int ()),
    .item = 1,
    .text = g_string_new (NULL),
    .partial = g_string_new (NULL) };
  steno_realtime_config_init (&config, steno_request_get_argument (request, "model"));
  return configure (self, &config, error);
}

static gboolean
respond (StenoRequest *request, GError **error)
{
  return steno_websocket_accept (request, "realtime", run);
}

const StenoRoute steno_realtime_route = {
  .method = "GET",
  .path = "/v1/realtime",
  .protocol = STENO_PROTOCOL_REALTIME,
  .begin = begin,
  .respond = respond,
  .free_state = free_realtime,
};
