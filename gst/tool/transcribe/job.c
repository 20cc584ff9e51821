/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Pulls the passages of one transcription, and hands each to every output.
 */
#include "gst/tool/transcribe/job.h"

#include "gst/tool/console.h"
#include "gst/tool/transcribe/interrupt.h"
#include "gst/tool/transcribe/output.h"
#include "gst/tool/transcribe/screen.h"

typedef struct {
  StenoOutput *output;
  StenoWriter *writer;
} Destination;

typedef struct {
  StenoFileJob *job;
  gchar **speakers;
  Destination *destinations; /* one for each target */
  StenoScreen *screen;
  gboolean has_words;
  gboolean is_ending;
} Run;

gboolean
steno_file_job_is_interrupted (const StenoFileJob *job)
{
  return steno_interrupt_count () > (job->input ? 0 : 1);
}

static void
tell (const Run *run, const gchar *kind, const gchar *text)
{
  const gchar *input = run->job->input;

  steno_console_say ("steno: %s%s%s%s", input ? input : "", input ? ": " : "", kind, text);
}

static void
on_warning (gpointer user_data, const gchar *text)
{
  tell (user_data, "warning: ", text);
}

static void
on_message (gpointer user_data, guint source, GstMessage *message)
{
  Run *run = user_data;

  if (!run->job->input && !run->is_ending && gst_message_has_name (message, "level"))
    steno_capture_check (run->job->captures->pdata[source]);
  if (run->screen)
    steno_screen_add_message (run->screen, source, gst_message_get_structure (message));
}

/* Sources */

static gboolean
name_channels (Run *run, guint n_channels, GError **error)
{
  if (run->speakers && g_strv_length (run->speakers) != n_channels) {
    g_set_error (error, GST_STREAM_ERROR, GST_STREAM_ERROR_FORMAT,
        "--speakers must give a name for each channel, and the audio has %u.", n_channels);
    return FALSE;
  }
  if (n_channels == 1)
    on_warning (run, "The audio has one channel, so its speakers cannot be told apart.");
  if (!run->speakers) {
    run->speakers = g_new0 (gchar *, n_channels + 1);
    for (guint i = 0; i < n_channels; i++)
      run->speakers[i] = g_strdup_printf ("%u", i + 1);
  }
  return TRUE;
}

static gboolean
add_input (Run *run, StenoTranscription *transcription, GError **error)
{
  StenoFileJob *job = run->job;
  StenoReaderOptions options = job->reading;

  options.warn = on_warning;
  options.user_data = run;

  g_autoptr (StenoReader) reader =
      steno_reader_open (job->input, &options, job->cancellable, error);

  return reader &&
      (!job->splits_channels || name_channels (run, steno_reader_get_n_channels (reader), error)) &&
      steno_transcription_add_reader (
          transcription, g_steal_pointer (&reader), (const gchar *const *) run->speakers, error);
}

static gboolean
add_captures (Run *run, StenoTranscription *transcription, GError **error)
{
  for (guint i = 0; i < run->job->captures->len; i++) {
    GstElement *source = steno_capture_get_source (run->job->captures->pdata[i]);

    if (!steno_transcription_add_source (
            transcription, source, run->speakers ? run->speakers[i] : NULL, error))
      return FALSE;
  }
  return TRUE;
}

/* Outputs */

static gboolean
open_outputs (Run *run, GError **error)
{
  const StenoFileJob *job = run->job;
  const gchar *const *speakers = (const gchar *const *) run->speakers;

  for (guint i = 0; i < job->targets->len; i++) {
    const StenoTarget *target = &g_array_index (job->targets, StenoTarget, i);
    Destination *destination = &run->destinations[i];

    /* The screen shows that text. */
    if (!target->path && job->terminal == stdout)
      continue;
    destination->output = steno_output_open (target->path, job->cancellable, error);
    if (!destination->output)
      return FALSE;
    destination->writer = steno_writer_new (target->format, &job->settings->subtitles, speakers);
  }
  if (job->terminal)
    run->screen = steno_screen_new (job->terminal, speakers);
  return TRUE;
}

/* A NULL @passage is the end. After an output has failed, the others are still written. */
static gboolean
write_all (Run *run, const StenoPassage *passage, GError **error)
{
  gboolean is_good = TRUE;

  for (guint i = 0; i < run->job->targets->len; i++) {
    const Destination *destination = &run->destinations[i];
    g_autoptr (GString) text = g_string_new (NULL);

    if (!destination->writer)
      continue;
    if (passage)
      steno_writer_add (destination->writer, passage, text);
    else
      steno_writer_finish (destination->writer, text);
    is_good &= steno_output_write (destination->output, text, is_good ? error : NULL);
  }
  return is_good;
}

static gboolean
for_each_output (Run *run, gboolean (*act) (StenoOutput *, GError **), GError **error)
{
  for (guint i = 0; i < run->job->targets->len; i++) {
    if (run->destinations[i].output && !act (run->destinations[i].output, error))
      return FALSE;
  }
  return TRUE;
}

/* Running */

static void
publish_progress (StenoFileJob *job, StenoTranscription *transcription)
{
  StenoProgress progress = steno_transcription_get_progress (transcription);
  guint64 done_ns = MIN (progress.audio_ns, progress.total_ns);

  g_atomic_int_set (&job->audio_s, (gint) (progress.audio_ns / GST_SECOND));
  g_atomic_int_set (&job->per_mille,
      progress.total_ns ? (gint) gst_util_uint64_scale (done_ns, 1000, progress.total_ns) : -1);
}

static gboolean
relay (Run *run, StenoTranscription *transcription, GError **error)
{
  steno_transcription_start (transcription);
  while (!steno_file_job_is_interrupted (run->job)) {
    g_autoptr (StenoPassage) passage = NULL;
    StenoPull pull = steno_transcription_pull (transcription, &passage, error);

    if (pull == STENO_PULL_END || pull == STENO_PULL_ERROR)
      return pull == STENO_PULL_END && !steno_file_job_is_interrupted (run->job);
    if (!run->job->input && !run->is_ending && steno_interrupt_count () > 0) {
      steno_transcription_end_input (transcription);
      run->is_ending = TRUE;
    }
    run->has_words |= passage && passage->words->len > 0;
    if (passage && run->screen)
      steno_screen_add_passage (run->screen, passage);
    if (passage && !write_all (run, passage, error))
      return FALSE;
    publish_progress (run->job, transcription);
  }
  return FALSE;
}

/* After an interruption it fails, perhaps without an error. */
static gboolean
transcribe (Run *run, GError **error)
{
  StenoFileJob *job = run->job;
  StenoHooks hooks = {
    .warn = on_warning,
    .message = job->terminal || !job->input ? on_message : NULL,
    .user_data = run,
  };
  g_autoptr (StenoTranscription) transcription = steno_transcription_new (job->settings, &hooks);
  gboolean is_whole = (job->input ? add_input : add_captures) (run, transcription, error) &&
      open_outputs (run, error) && relay (run, transcription, error);

  g_clear_pointer (&run->screen, steno_screen_free);
  /* Standard output gets the words that were held back, and so does a kept file. */
  if (is_whole || run->has_words)
    is_whole &= write_all (run, NULL, is_whole ? error : NULL);
  /* The reader may be waiting for bytes. */
  if (!is_whole)
    g_cancellable_cancel (job->cancellable);
  return is_whole;
}

static void
report_failure (Run *run, const GError *error)
{
  StenoFileJob *job = run->job;

  tell (run, "", !error || steno_file_job_is_interrupted (job) ? "Interrupted." : error->message);
  /* What was said into a microphone cannot be had again. */
  for (guint i = 0; i < job->targets->len && !job->input && run->has_words; i++) {
    StenoOutput *output = run->destinations[i].output;
    g_autofree gchar *partial = output ? steno_output_keep_partial (output) : NULL;

    if (partial)
      steno_console_say ("steno: The transcript so far is in %s", partial);
  }
  job->has_failed = TRUE;
}

void
steno_file_job_run (StenoFileJob *job)
{
  g_autofree Destination *destinations = g_new0 (Destination, job->targets->len);
  g_autoptr (GError) error = NULL;
  Run run = {
    .job = job,
    .speakers = g_strdupv ((gchar **) job->speakers),
    .destinations = destinations,
  };

  /* No file is replaced before all are safe on the disk. */
  if (!transcribe (&run, &error) || !for_each_output (&run, steno_output_sync, &error) ||
      !for_each_output (&run, steno_output_commit, &error))
    report_failure (&run, error);
  else if (!run.has_words)
    on_warning (&run, "No speech was found.");

  for (guint i = 0; i < job->targets->len; i++) {
    g_clear_pointer (&destinations[i].writer, steno_writer_free);
    g_clear_pointer (&destinations[i].output, steno_output_free);
  }
  g_strfreev (run.speakers);
}
