/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One input of `steno transcribe`, from its source to its output.
 */
#include "gst/tool/transcribe/job.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gio.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gst/tool/console.h"

/* timeout(1) and sudo deliver one request as two signals, which must not count as impatience. */
#define MIN_SECOND_SIGNAL_GAP_US (500 * G_TIME_SPAN_MILLISECOND)

static gint caught_signal;
static gint n_signals;

typedef struct {
  StenoFileJob *job;
  gchar *name;
  int fd;
  gboolean is_listening;
  gint64 ended_at_us; /* when the microphone was closed, or 0 */
  gint n_signals_seen;
} Run;

static void
on_signal (int number)
{
  g_atomic_int_set (&caught_signal, number);
  g_atomic_int_inc (&n_signals);
}

void
steno_file_jobs_catch_signals (void)
{
  static const int numbers[] = { SIGINT, SIGTERM, SIGHUP };

  for (gsize i = 0; i < G_N_ELEMENTS (numbers); i++) {
    /* nohup's choice stands. */
    if (signal (numbers[i], on_signal) == SIG_IGN && numbers[i] == SIGHUP)
      signal (numbers[i], SIG_IGN);
  }
}

int
steno_file_jobs_get_signal (void)
{
  return g_atomic_int_get (&caught_signal);
}

static void
on_warning (gpointer user_data, const gchar *text)
{
  Run *run = user_data;

  steno_console_say ("steno: %s: warning: %s", run->name, text);
}

static void
on_microphone_heard (gpointer user_data)
{
  Run *run = user_data;

  if (!run->is_listening)
    steno_console_note ("Listening to %s. Press Ctrl-C to stop.", run->name);
  run->is_listening = TRUE;
}

/* filesrc lets a demuxer seek, but could not be stopped while it waits on a pipe. */
static GstElement *
open_file (Run *run, GError **error)
{
  const gchar *path = run->job->input;
  struct stat status;

  run->fd =
      g_str_equal (path, "-") ? dup (STDIN_FILENO) : open (path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (run->fd < 0 || fstat (run->fd, &status) != 0) {
    g_set_error_literal (error, G_IO_ERROR, g_io_error_from_errno (errno), g_strerror (errno));
    return NULL;
  }

  GstElement *source = steno_make_element (S_ISREG (status.st_mode) ? "filesrc" : "fdsrc", error);
  g_autofree gchar *location = g_strdup_printf ("/dev/fd/%d", run->fd);
  if (source && S_ISREG (status.st_mode))
    g_object_set (source, "location", location, NULL);
  else if (source)
    g_object_set (source, "fd", run->fd, NULL);
  return source;
}

static gboolean
start (Run *run, StenoTranscription *transcription, GError **error)
{
  GstElement *source;

  if (run->job->input) {
    source = open_file (run, error);
    return source &&
        steno_transcription_start_media (transcription, source, STENO_MEDIA_LOCAL, error);
  }
  source = gst_device_create_element (run->job->microphone, NULL);
  if (!source) {
    g_set_error (error, G_IO_ERROR, G_IO_ERROR_FAILED, "GStreamer cannot open this microphone.");
    return FALSE;
  }
  return steno_transcription_start_raw (transcription, source, error);
}

/* The first signal ends a microphone's audio. Any other cancels the job. */
static gboolean
obey_signals (Run *run, StenoTranscription *transcription, GError **error)
{
  gint n_now = g_atomic_int_get (&n_signals);
  gint64 now_us = g_get_monotonic_time ();

  if (n_now == run->n_signals_seen)
    return TRUE;
  run->n_signals_seen = n_now;

  if (!run->job->input && !run->ended_at_us) {
    steno_transcription_end_input (transcription);
    run->ended_at_us = now_us;
  }
  if (run->ended_at_us && now_us - run->ended_at_us < MIN_SECOND_SIGNAL_GAP_US)
    return TRUE;
  g_set_error_literal (error, G_IO_ERROR, G_IO_ERROR_CANCELLED, "Interrupted.");
  return FALSE;
}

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
transcribe (Run *run, StenoOutput *output, GError **error)
{
  StenoFileJob *job = run->job;
  StenoHooks hooks = {
    .heard = job->input ? NULL : on_microphone_heard, .warn = on_warning, .user_data = run
  };
  g_autoptr (StenoTranscription) transcription =
      steno_transcription_new (job->settings, job->format->results_type, &hooks);

  if (!start (run, transcription, error))
    return FALSE;
  for (;;) {
    g_autoptr (GstSample) result = NULL;
    StenoPull pull = steno_transcription_pull (transcription, &result, error);

    /* A signal also kills whatever feeds a pipe, so it goes before the end of the input. */
    if (pull == STENO_PULL_ERROR || !obey_signals (run, transcription, error))
      return FALSE;
    if (pull == STENO_PULL_END)
      return TRUE;
    if (result && !steno_output_write (output, result, error))
      return FALSE;
    publish_progress (job, transcription);
  }
}

static void
report_failure (Run *run, StenoOutput *output, const GError *error)
{
  /* What was said into a microphone cannot be had again. */
  g_autofree gchar *partial =
      output && !run->job->input ? steno_output_keep_partial (output) : NULL;

  steno_console_say ("steno: %s: %s", run->name, error->message);
  if (partial)
    steno_console_say ("steno: The transcript so far is in %s", partial);
  run->job->has_failed = TRUE;
}

void
steno_file_job_run (StenoFileJob *job)
{
  g_autofree gchar *name =
      job->input ? g_strdup (job->input) : gst_device_get_display_name (job->microphone);
  Run run = { .job = job, .name = name, .fd = -1 };

  if (!steno_file_jobs_get_signal ()) {
    g_autoptr (GError) error = NULL;
    g_autoptr (StenoOutput) output = steno_output_open (job->output, job->format, &error);
    if (!output || !transcribe (&run, output, &error) || !steno_output_commit (output, &error))
      report_failure (&run, output, error);
  }
  if (run.fd >= 0)
    close (run.fd);
  g_atomic_int_set (&job->is_done, TRUE);
}
