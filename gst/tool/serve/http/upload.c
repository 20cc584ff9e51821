/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * /v1/audio/transcriptions and /v1/audio/translations. The spooled file goes the way of a file of
 * `steno transcribe`, and gives the same words.
 */
#include <poll.h>

#include "gst/tool/serve/http/answer.h"
#include "gst/tool/serve/http/routes.h"
#include "gst/tool/transcription.h"

#define EVENT_BLOCK_BYTES (16 * 1024)

typedef struct {
  StenoRequest *request;
  StenoForm *form;
  StenoAnswer *answer;
  StenoToolSettings settings; /* with the answer */
  StenoTranscription *transcription;
  GString *body; /* not sent yet */
  gboolean has_ended;
  GError *error; /* what has ended a stream of events */
} Upload;

static void
free_upload (gpointer data)
{
  Upload *self = data;

  g_clear_pointer (&self->transcription, steno_transcription_free);
  g_clear_pointer (&self->answer, steno_answer_free);
  steno_tool_settings_clear (&self->settings);
  steno_form_free (self->form);
  g_string_free (self->body, TRUE);
  g_clear_error (&self->error);
  g_free (self);
}

/* Receiving */

static gboolean
begin (StenoRequest *request, GError **error)
{
  StenoForm *form = steno_form_new (request, error);

  if (!form)
    return FALSE;

  Upload *self = request->state = g_new (Upload, 1);
  *self = (Upload){ .request = request, .form = form, .body = g_string_new (NULL) };
  return steno_request_open_session (request, error) &&
      steno_session_check_room (request->session, error);
}

static gboolean
take_body (StenoRequest *request, const gchar *bytes, gsize n_bytes, GError **error)
{
  Upload *self = request->state;

  return steno_form_add (self->form, bytes, n_bytes, error);
}

/* Transcribing */

static void
on_reader_warning (gpointer user_data, const gchar *text)
{
  Upload *self = user_data;

  steno_session_add_loss (self->request->session, text);
}

static void
on_element_warning (gpointer user_data, const gchar *text)
{
  Upload *self = user_data;

  steno_session_warn (self->request->session, text);
}

/* Returns the model. */
static StenoServedModel *
read_fields (Upload *self, GError **error)
{
  g_auto (StenoHints) hints = {
    .model = g_strdup (steno_form_get (self->form, "model")),
    .language = g_strdup (steno_form_get (self->form, "language")),
    .languages = steno_form_get_all (self->form, "languages"),
    .prompt = g_strdup (steno_form_get (self->form, "prompt")),
    .keywords = steno_form_get_all (self->form, "keywords"),
  };
  StenoServedModel *model = steno_models_find (self->request->service->models, hints.model);
  gboolean translates = self->request->route == &steno_translation_route;
  g_autofree gchar *prompt = steno_hints_make_prompt (&hints, model);

  if (!steno_hints_check (&hints, error))
    return NULL;
  /* A translation is asked for because the speech is not in the usual language. */
  if (translates && !hints.language && !hints.languages[0])
    hints.language = g_strdup ("auto");
  steno_tool_settings_copy (&model->settings, &self->settings);
  /* The command's chunks, but one at a time: an upload is admitted as one stream. */
  steno_tool_settings_set (&self->settings, "latency", G_STRINGIFY (STENO_CHUNKED_LATENCY_MS));
  steno_tool_settings_set (
      &self->settings, "language-code", steno_hints_get_language (&hints, model));
  steno_tool_settings_set (&self->settings, "initial-prompt", prompt);
  if (translates)
    steno_tool_settings_set (&self->settings, "task", "translate");
  self->answer = steno_answer_new (self->form,
      translates ? STENO_TASK_TRANSLATE : model->options.task, &self->settings.subtitles, error);
  return self->answer ? model : NULL;
}

static gboolean
start (Upload *self, GError **error)
{
  const StenoReaderOptions options = { .warn = on_reader_warning, .user_data = self };
  const StenoHooks hooks = { .warn = on_element_warning, .user_data = self };
  StenoServedModel *model =
      steno_form_finish (self->form, error) ? read_fields (self, error) : NULL;
  g_autoptr (StenoReader) reader =
      model ? steno_reader_open_fd (steno_form_get_file (self->form), &options, NULL, error) : NULL;

  if (!reader || !steno_session_admit (self->request->session, model, error))
    return FALSE;
  self->transcription = steno_transcription_new (&self->settings, &hooks);
  if (!steno_transcription_add_reader (self->transcription, g_steal_pointer (&reader), NULL, error))
    return FALSE;
  steno_transcription_start (self->transcription);
  return TRUE;
}

static gboolean
check_wanted (Upload *self, GError **error)
{
  struct pollfd client = { .fd = g_socket_get_fd (self->request->socket), .events = POLLRDHUP };

  if (poll (&client, 1, 0) > 0)
    return steno_fail (error, STENO_FAULT_DISCONNECTED, "The client left before its answer.");
  return steno_service_check_running (self->request->service, error);
}

/* Goes on until there is something to send. */
static gboolean
transcribe (Upload *self, GError **error)
{
  while (self->body->len == 0 && !self->has_ended) {
    g_autoptr (StenoPassage) passage = NULL;

    if (!check_wanted (self, error))
      return FALSE;

    StenoPull pull = steno_transcription_pull (self->transcription, &passage, error);
    StenoProgress progress = steno_transcription_get_progress (self->transcription);
    steno_session_set_progress (self->request->session, progress.audio_ns, progress.compute_ns);
    if (pull == STENO_PULL_ERROR)
      return FALSE;
    if (passage)
      steno_answer_add (self->answer, passage, self->body);
    if (pull == STENO_PULL_END) {
      /* This joins the reader's thread, so the warnings are complete. */
      g_clear_pointer (&self->transcription, steno_transcription_free);
      steno_answer_finish (self->answer, progress.read_ns,
          g_hash_table_lookup (self->settings.properties, "language-code"),
          self->request->session->losses, self->body);
      self->has_ended = TRUE;
    }
  }
  return TRUE;
}

/* Answering */

static ssize_t
on_events_wanted (void *user_data, uint64_t position, char *bytes, size_t size)
{
  StenoRequest *request = user_data;
  Upload *self = request->state;

  if (!self)
    return MHD_CONTENT_READER_END_OF_STREAM;
  steno_connection_expect_nothing (request->connection);
  if (!transcribe (self, &self->error)) {
    steno_answer_append_error_event (self->error, self->body);
    self->has_ended = TRUE;
  }

  gsize n_bytes = MIN (size, self->body->len);
  memcpy (bytes, self->body->str, n_bytes);
  g_string_erase (self->body, 0, (gssize) n_bytes);
  steno_connection_expect_reading (request->connection, 0);
  if (self->has_ended && self->body->len == 0) {
    g_autoptr (GError) error = g_steal_pointer (&self->error);
    steno_request_finish (request, error);
  }
  return (ssize_t) n_bytes;
}

/* For the formats that have no place for warnings. */
static gchar *
make_warning_header (const GPtrArray *warnings)
{
  GString *text = g_string_new (NULL);

  for (guint i = 0; i < warnings->len; i++)
    g_string_append_printf (text, "%s%.200s", i > 0 ? " " : "", (const gchar *) warnings->pdata[i]);
  for (gchar *at = text->str; *at; at++)
    *at = g_ascii_isprint (*at) ? *at : '?';
  return g_string_free (text, FALSE);
}

/* Events begin only with the first words, so that most faults still get their status. */
static gboolean
respond (StenoRequest *request, GError **error)
{
  Upload *self = request->state;

  if (!start (self, error) || !transcribe (self, error))
    return FALSE;

  gboolean is_streamed = steno_answer_is_streamed (self->answer);
  g_autofree gchar *warning =
      is_streamed ? NULL : make_warning_header (self->request->session->losses);
  struct MHD_Response *response = is_streamed
      ? MHD_create_response_from_callback (
            MHD_SIZE_UNKNOWN, EVENT_BLOCK_BYTES, on_events_wanted, request, NULL)
      : MHD_create_response_from_buffer (self->body->len, self->body->str, MHD_RESPMEM_MUST_COPY);

  if (!response)
    return FALSE;
  MHD_add_response_header (response, "Content-Type", steno_answer_get_type (self->answer));
  if (is_streamed)
    MHD_add_response_header (response, "X-Accel-Buffering", "no");
  if (warning && *warning) {
    MHD_add_response_header (response, "Steno-Warning", warning);
    MHD_add_response_header (response, "Access-Control-Expose-Headers", "Steno-Warning");
  }
  steno_connection_expect_reading (request->connection, self->body->len);
  if (!is_streamed)
    steno_request_finish (request, NULL);
  return steno_request_queue (request, MHD_HTTP_OK, response);
}

#define UPLOAD_ROUTE(at)                                                                           \
  {                                                                                                \
    .method = "POST", .path = (at), .protocol = STENO_PROTOCOL_HTTP, .begin = begin,               \
    .take_body = take_body, .respond = respond, .free_state = free_upload                          \
  }

const StenoRoute steno_transcription_route = UPLOAD_ROUTE ("/v1/audio/transcriptions");
const StenoRoute steno_translation_route = UPLOAD_ROUTE ("/v1/audio/translations");
