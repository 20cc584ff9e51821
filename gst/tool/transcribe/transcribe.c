/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno transcribe`: turns its request into jobs, checks them, and runs them.
 */
#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <unistd.h>

#include "gst/tool/commands.h"
#include "gst/tool/console.h"
#include "gst/tool/transcribe/interrupt.h"
#include "gst/tool/transcribe/job.h"
#include "gst/tool/transcribe/output.h"
#include "gst/tool/transcribe/request.h"

#define POLL_INTERVAL_US (50 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  StenoRequest *request;
  GPtrArray *captures;
  StenoFileJob *jobs;
  guint n_jobs;
  const StenoTarget *printed; /* a target that is standard output, or NULL */
  gboolean has_files;
} Batch;

static void
batch_clear (Batch *batch)
{
  for (guint i = 0; i < batch->n_jobs; i++) {
    g_clear_pointer (&batch->jobs[i].targets, g_array_unref);
    g_clear_object (&batch->jobs[i].cancellable);
  }
  g_free (batch->jobs);
  g_ptr_array_unref (batch->captures);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Batch, batch_clear)

static int
make_jobs (Batch *batch)
{
  const StenoRequest *request = batch->request;
  g_autoptr (GError) error = NULL;

  batch->n_jobs = request->inputs ? g_strv_length (request->inputs) : 1;
  batch->jobs = g_new0 (StenoFileJob, batch->n_jobs);
  for (guint i = 0; i < batch->n_jobs && !error; i++) {
    const gchar *input = request->inputs ? request->inputs[i] : NULL;

    batch->jobs[i] = (StenoFileJob){
      .settings = &request->settings,
      .input = input,
      .reading = request->reading,
      .splits_channels = request->splits_channels,
      .captures = batch->captures,
      .speakers = request->speakers,
      .targets = steno_targets_choose (&request->targets, input, &error),
      .cancellable = g_cancellable_new (),
    };
  }
  return error ? steno_usage_error ("%s", error->message) : STENO_EXIT_OK;
}

/* Checks */

static gboolean
is_input (const StenoFileJob *job, const gchar *path)
{
  g_autofree gchar *input = job->input ? steno_location_get_path (job->input) : NULL;
  GStatBuf x, y;

  if (g_strcmp0 (job->input, "-") == 0)
    input = g_strdup ("/dev/stdin");
  return input && g_stat (input, &x) == 0 && g_stat (path, &y) == 0 && S_ISREG (x.st_mode) &&
      x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* No output may replace its input, other media or another output. */
static int
check_file (const StenoFileJob *job, const gchar *path, GHashTable *jobs_by_path)
{
  g_autofree gchar *key = g_canonicalize_filename (path, NULL);
  const StenoFileJob *rival = g_hash_table_lookup (jobs_by_path, key);

  if (rival == job)
    return steno_usage_error ("%s is named twice as an output", path);
  if (rival) {
    return steno_usage_error (
        "%s and %s would both be written to %s", rival->input, job->input, path);
  }
  if (is_input (job, path))
    return steno_usage_error ("%s is both the input and the output", path);
  if (steno_output_would_destroy (path)) {
    return steno_usage_error ("%s holds media or other data, and a transcript would replace it. "
                              "Name a text file, such as one that ends in .srt.",
        path);
  }
  if (steno_output_has_media_name (path))
    steno_console_say ("steno: warning: %s will hold text, not sound or pictures.", path);
  g_hash_table_insert (jobs_by_path, g_steal_pointer (&key), (gpointer) job);
  return STENO_EXIT_OK;
}

static int
check_outputs (Batch *batch)
{
  g_autoptr (GHashTable) jobs_by_path =
      g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  gboolean is_shared = batch->n_jobs > 1;
  int status = STENO_EXIT_OK;

  for (guint i = 0; i < batch->n_jobs; i++) {
    const GArray *targets = batch->jobs[i].targets;

    for (guint j = 0; j < targets->len && status == STENO_EXIT_OK; j++) {
      const StenoTarget *target = &g_array_index (targets, StenoTarget, j);

      if (is_shared &&
          (batch->request->targets.paths || (!target->path && target->format != STENO_FORMAT_TEXT)))
        return steno_usage_error ("Several inputs need a file each: use --output-dir");
      if (!target->path && batch->printed && !is_shared)
        return steno_usage_error ("Only one output can be standard output");
      if (target->path)
        status = check_file (&batch->jobs[i], target->path, jobs_by_path);
      else
        batch->printed = target;
      batch->has_files |= target->path != NULL;
    }
  }
  return status;
}

/* Fails the jobs whose file is missing now, since the model may take minutes to download. Returns
 * whether any is left. */
static gboolean
check_inputs (Batch *batch)
{
  gboolean any_left = FALSE;

  for (guint i = 0; i < batch->n_jobs; i++) {
    StenoFileJob *job = &batch->jobs[i];
    g_autofree gchar *path = job->input ? steno_location_get_path (job->input) : NULL;
    const gchar *fault = NULL;

    if (path && g_access (path, R_OK) != 0) {
      fault = errno == ENOENT && strstr (path, "://")
          ? "Only file:, http: and https: addresses are read. Pipe others in through ffmpeg."
          : g_strerror (errno);
    } else if (path && g_file_test (path, G_FILE_TEST_IS_DIR)) {
      fault = g_strerror (EISDIR);
    }
    if (fault)
      steno_console_say ("steno: %s: %s", job->input, fault);
    job->has_failed = job->is_done = fault != NULL;
    any_left |= !fault;
  }
  return any_left;
}

static gboolean
add_capture (Batch *batch, StenoCapture *capture)
{
  if (capture)
    g_ptr_array_add (batch->captures, capture);
  return capture != NULL;
}

static gboolean
open_resources (Batch *batch, GError **error)
{
  StenoRequest *request = batch->request;
  const gchar *folder = request->targets.folder;

  if (request->uses_microphone &&
      !add_capture (batch, steno_capture_new_microphone (request->microphone_name, error)))
    return FALSE;
  if (request->uses_desktop && !add_capture (batch, steno_capture_new_desktop (error)))
    return FALSE;
  if (folder && g_mkdir_with_parents (folder, 0777) != 0) {
    g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (errno), "Cannot make %s: %s", folder,
        g_strerror (errno));
    return FALSE;
  }
  return steno_warm_up (&request->settings, error);
}

/* The terminal */

/* Words that scroll by, also through a pipe, would have rows drawn across them. */
static gboolean
is_terminal_free (const Batch *batch)
{
  const GArray *targets = batch->jobs[0].targets;
  struct stat status;

  for (guint i = 0; i < targets->len; i++) {
    const gchar *path = g_array_index (targets, StenoTarget, i).path;

    if (g_stat (path ? path : "/dev/stdout", &status) == 0 && !S_ISREG (status.st_mode))
      return FALSE;
  }
  return !batch->request->quiet && steno_console_can_redraw (stderr);
}

static FILE *
choose_terminal (const Batch *batch)
{
  const StenoRequest *request = batch->request;

  if (batch->printed && batch->printed->format == STENO_FORMAT_TEXT && batch->n_jobs == 1 &&
      request->has_short_latency && steno_console_can_redraw (stdout))
    return stdout;
  return !request->inputs && is_terminal_free (batch) ? stderr : NULL;
}

static void
draw_bar (Batch *batch)
{
  guint n_done = 0;
  gint audio_s = 0;
  gdouble sum = 0;

  for (guint i = 0; i < batch->n_jobs; i++) {
    StenoFileJob *job = &batch->jobs[i];
    gboolean is_done = g_atomic_int_get (&job->is_done);
    n_done += is_done;
    sum += is_done ? 1 : g_atomic_int_get (&job->per_mille) / 1000.0;
    audio_s += g_atomic_int_get (&job->audio_s);
  }

  g_autofree gchar *label = g_strdup_printf ("%d:%02d:%02d of audio, %u of %u files",
      audio_s / 3600, audio_s / 60 % 60, audio_s % 60, n_done, batch->n_jobs);
  steno_console_show_progress (sum / batch->n_jobs, label);
}

/* Running */

static void
run_job (gpointer data, gpointer finished)
{
  StenoFileJob *job = data;

  if (!steno_file_job_is_interrupted (job))
    steno_file_job_run (job);
  g_atomic_int_set (&job->is_done, TRUE);
  g_async_queue_push (finished, job);
}

static void
wait_for_jobs (Batch *batch, GAsyncQueue *finished, guint n_running)
{
  gboolean shows_bar = batch->request->inputs && is_terminal_free (batch);

  while (n_running > 0) {
    if (shows_bar)
      draw_bar (batch);
    n_running -= g_async_queue_timeout_pop (finished, POLL_INTERVAL_US) != NULL;
    for (guint i = 0; i < batch->n_jobs && steno_file_job_is_interrupted (&batch->jobs[i]); i++)
      g_cancellable_cancel (batch->jobs[i].cancellable);
  }
  steno_console_end_progress ();
}

static int
run_jobs (Batch *batch)
{
  const StenoRequest *request = batch->request;
  g_autoptr (GAsyncQueue) finished = g_async_queue_new ();
  /* Transcripts that share standard output must come in turn. */
  GThreadPool *pool =
      g_thread_pool_new (run_job, finished, batch->printed ? 1 : request->max_jobs, FALSE, NULL);
  guint n_running = 0;

  batch->jobs[0].terminal = choose_terminal (batch);
  if (!request->inputs || batch->has_files || batch->jobs[0].terminal)
    steno_interrupt_catch ();
  /* Dying of a closed pipe would leave the unfinished files behind. */
  if (batch->has_files)
    signal (SIGPIPE, SIG_IGN);
  for (guint i = 0; i < batch->n_jobs; i++) {
    if (!batch->jobs[i].has_failed)
      n_running += g_thread_pool_push (pool, &batch->jobs[i], NULL);
  }
  wait_for_jobs (batch, finished, n_running);
  g_thread_pool_free (pool, FALSE, TRUE);

  if (request->inputs)
    steno_interrupt_die ();
  for (guint i = 0; i < batch->n_jobs; i++) {
    if (batch->jobs[i].has_failed)
      return STENO_EXIT_FAILED;
  }
  return STENO_EXIT_OK;
}

int
steno_command_transcribe (gchar **args)
{
  g_auto (StenoRequest) request = { 0 };
  g_auto (Batch) batch = {
    .request = &request,
    .captures = g_ptr_array_new_with_free_func ((GDestroyNotify) steno_capture_free),
  };
  g_autoptr (GError) error = NULL;
  int status = steno_request_parse (&request, args);

  steno_console_set_quiet (request.quiet);
  if (status == STENO_EXIT_OK)
    status = make_jobs (&batch);
  if (status == STENO_EXIT_OK)
    status = check_outputs (&batch);
  if (status == STENO_EXIT_OK)
    status = steno_tool_settings_prepare (&request.settings);
  if (status != STENO_EXIT_OK)
    return status;
  if (!check_inputs (&batch))
    return STENO_EXIT_FAILED;
  return open_resources (&batch, &error) ? run_jobs (&batch) : steno_failure (error);
}
