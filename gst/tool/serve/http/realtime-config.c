/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reads session.update. A member that is absent changes nothing; one that is null is reset.
 */
#include "gst/tool/serve/http/realtime-config.h"

#define DEFAULT_RATE 24000
#define G711_RATE 8000
#define DEFAULT_SILENCE_MS 500
#define DEFAULT_PREFIX_PADDING_MS 300
/* Shorter silences lie within words. */
#define MIN_SILENCE_MS 100
#define MAX_MS 60000

static const gchar *const format_names[] = {
  [STENO_PCM_LINEAR] = "audio/pcm",
  [STENO_PCM_MULAW] = "audio/pcmu",
  [STENO_PCM_ALAW] = "audio/pcma",
};

static void
set_coding (StenoRealtimeConfig *self, StenoPcmCoding coding)
{
  gboolean is_linear = coding == STENO_PCM_LINEAR;

  self->format = (StenoPcmFormat){ .coding = coding,
    .rate = is_linear ? DEFAULT_RATE : G711_RATE,
    .width = is_linear ? 2 : 1,
    .n_channels = 1 };
}

/* OpenAI's models of these names detect no turns, so their clients commit without saying so. */
static void
choose_default_detection (StenoRealtimeConfig *self)
{
  const gchar *model = self->hints.model ? self->hints.model : "";

  if (self->has_chosen_detection)
    return;
  self->detection = g_str_has_prefix (model, "gpt-realtime-whisper") ||
          g_str_has_prefix (model, "gpt-live-transcribe")
      ? STENO_TURNS_BY_COMMIT
      : STENO_TURNS_SERVER_VAD;
}

void
steno_realtime_config_init (StenoRealtimeConfig *self, const gchar *model)
{
  *self = (StenoRealtimeConfig){ .hints.model = g_strdup (model),
    .silence_ms = DEFAULT_SILENCE_MS,
    .prefix_padding_ms = DEFAULT_PREFIX_PADDING_MS };
  set_coding (self, STENO_PCM_LINEAR);
  choose_default_detection (self);
}

void
steno_realtime_config_copy (const StenoRealtimeConfig *self, StenoRealtimeConfig *copy)
{
  *copy = *self;
  steno_hints_copy (&self->hints, &copy->hints);
}

void
steno_realtime_config_clear (StenoRealtimeConfig *self)
{
  steno_hints_clear (&self->hints);
}

static gboolean
read_format (StenoRealtimeConfig *self, JsonNode *input, GError **error)
{
  JsonNode *format = NULL;
  const gchar *type = format_names[STENO_PCM_LINEAR];

  if (!steno_message_get_object (input, "format", &format, error) ||
      !steno_message_get_string (format, "type", &type, error))
    return FALSE;
  if (!format)
    return TRUE;
  for (guint coding = 0; coding < G_N_ELEMENTS (format_names); coding++) {
    if (g_str_equal (type, format_names[coding])) {
      set_coding (self, coding);
      return coding != STENO_PCM_LINEAR ||
          steno_message_get_uint (
              format, "rate", STENO_MIN_PCM_RATE, STENO_MAX_PCM_RATE, &self->format.rate, error);
    }
  }
  return steno_fail (error, STENO_FAULT_BAD_INPUT,
      "The format's 'type' must be audio/pcm, audio/pcmu or audio/pcma.");
}

static gboolean
read_string (JsonNode *node, const gchar *name, gchar **value, GError **error)
{
  const gchar *given = NULL;

  if (!steno_message_get_string (node, name, &given, error))
    return FALSE;
  if (steno_message_get (node, name)) {
    g_free (*value);
    *value = g_strdup (given);
  }
  return TRUE;
}

static gboolean
read_transcription (StenoHints *hints, JsonNode *input, GError **error)
{
  JsonNode *node = NULL;

  if (!steno_message_get_object (input, "transcription", &node, error))
    return FALSE;
  if (steno_message_get (node, "language") || steno_message_get (node, "languages")) {
    g_clear_pointer (&hints->language, g_free);
    g_clear_pointer (&hints->languages, g_strfreev);
  }
  if (steno_message_get (node, "keywords"))
    g_clear_pointer (&hints->keywords, g_strfreev);
  return read_string (node, "model", &hints->model, error) &&
      read_string (node, "language", &hints->language, error) &&
      read_string (node, "prompt", &hints->prompt, error) &&
      steno_message_get_strings (node, "languages", &hints->languages, error) &&
      steno_message_get_strings (node, "keywords", &hints->keywords, error);
}

/* Silence stands in for meaning: the less eager, the longer. */
static guint
get_semantic_silence_ms (const gchar *eagerness)
{
  return g_str_equal (eagerness, "high") ? 500 : g_str_equal (eagerness, "low") ? 1600 : 800;
}

static gboolean
read_detection (StenoRealtimeConfig *self, JsonNode *input, GError **error)
{
  JsonNode *node = NULL;
  const gchar *type = "server_vad", *eagerness = "auto";

  if (!steno_message_get (input, "turn_detection"))
    return TRUE;
  self->has_chosen_detection = TRUE;
  self->silence_ms = DEFAULT_SILENCE_MS;
  self->prefix_padding_ms = DEFAULT_PREFIX_PADDING_MS;
  if (!steno_message_get_object (input, "turn_detection", &node, error) ||
      !steno_message_get_string (node, "type", &type, error) ||
      !steno_message_get_string (node, "eagerness", &eagerness, error) ||
      !steno_message_get_uint (node, "silence_duration_ms", 0, MAX_MS, &self->silence_ms, error) ||
      !steno_message_get_uint (
          node, "prefix_padding_ms", 0, MAX_MS, &self->prefix_padding_ms, error))
    return FALSE;

  self->silence_ms = MAX (self->silence_ms, MIN_SILENCE_MS);
  if (!node) {
    self->detection = STENO_TURNS_BY_COMMIT;
  } else if (g_str_equal (type, "server_vad")) {
    self->detection = STENO_TURNS_SERVER_VAD;
  } else if (g_str_equal (type, "semantic_vad")) {
    self->detection = STENO_TURNS_SEMANTIC_VAD;
    self->silence_ms = get_semantic_silence_ms (eagerness);
  } else {
    return steno_fail (error, STENO_FAULT_BAD_INPUT,
        "'turn_detection' must be null, or of the type server_vad or semantic_vad.");
  }
  return TRUE;
}

gboolean
steno_realtime_config_update (StenoRealtimeConfig *self, JsonNode *session, GError **error)
{
  JsonNode *audio = NULL, *input = NULL;
  const gchar *type = "transcription";

  if (!steno_message_get_string (session, "type", &type, error))
    return FALSE;
  if (!g_str_equal (type, "transcription")) {
    return steno_fail (error, STENO_FAULT_BAD_INPUT,
        "The server only transcribes, so the session's 'type' must be transcription.");
  }
  /* To ignore the beta's format would be to hear noise. */
  if (steno_message_get (session, "input_audio_format")) {
    return steno_fail (error, STENO_FAULT_BAD_INPUT,
        "'input_audio_format' is of the retired beta. Use audio.input.format.");
  }
  if (!steno_message_get_object (session, "audio", &audio, error) ||
      !steno_message_get_object (audio, "input", &input, error) ||
      !read_format (self, input, error) || !read_transcription (&self->hints, input, error) ||
      !read_detection (self, input, error))
    return FALSE;
  choose_default_detection (self);
  return TRUE;
}

gchar *
steno_realtime_config_describe (const StenoRealtimeConfig *self, const StenoServedModel *model)
{
  const gchar *code = steno_hints_get_language (&self->hints, model);
  g_autofree gchar *name = steno_quote (model->name);
  g_autofree gchar *language = steno_quote (g_str_equal (code, "auto") ? NULL : code);
  g_autofree gchar *prompt = steno_quote (self->hints.prompt);
  GString *text = g_string_new (NULL);

  g_string_printf (
      text, "{\"input\":{\"format\":{\"type\":\"%s\"", format_names[self->format.coding]);
  if (self->format.coding == STENO_PCM_LINEAR)
    g_string_append_printf (text, ",\"rate\":%u", self->format.rate);
  g_string_append_printf (text,
      "},\"transcription\":{\"model\":%s,\"language\":%s,\"prompt\":%s},\"turn_detection\":", name,
      language, prompt);
  switch (self->detection) {
    case STENO_TURNS_BY_COMMIT:
      g_string_append (text, "null");
      break;
    case STENO_TURNS_SERVER_VAD:
      g_string_append_printf (text,
          "{\"type\":\"server_vad\",\"silence_duration_ms\":%u,\"prefix_padding_ms\":%u}",
          self->silence_ms, self->prefix_padding_ms);
      break;
    case STENO_TURNS_SEMANTIC_VAD:
      g_string_append (text, "{\"type\":\"semantic_vad\"}");
      break;
  }
  return g_string_free (g_string_append (text, "}}"), FALSE);
}
