/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno transcribe`: turns its arguments into jobs, and runs them.
 */
#include <errno.h>
#include <glib/gstdio.h>
#include <signal.h>
#include <unistd.h>

#include "gst/tool/commands.h"
#include "gst/tool/console.h"
#include "gst/tool/transcribe/job.h"
#include "gst/tool/transcribe/microphone.h"

/* Nobody waits for a file's first word, and whole windows cost the least. */
#define FILE_LATENCY_MS "30000"
#define DEFAULT_JOBS 4
#define POLL_INTERVAL_US (50 * G_TIME_SPAN_MILLISECOND)

typedef struct {
  StenoToolSettings settings;
  gchar **inputs;
  gboolean use_microphone;
  gchar *microphone_name;
  gchar *output;
  gchar *output_folder;
  gchar *format_name;
  gint max_jobs;
  gboolean quiet;

  const StenoFormat *format;
  StenoFileJob *jobs;
  guint n_jobs;
} Request;

static void
request_clear (Request *request)
{
  for (guint i = 0; i < request->n_jobs; i++) {
    g_free (request->jobs[i].output);
    gst_clear_object (&request->jobs[i].microphone);
  }
  g_free (request->jobs);
  g_free (request->format_name);
  g_free (request->output_folder);
  g_free (request->output);
  g_free (request->microphone_name);
  g_strfreev (request->inputs);
  steno_tool_settings_clear (&request->settings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Request, request_clear)

static gboolean
parse (Request *request, gchar **args)
{
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
        "Write to FILE, in the format of its extension", "FILE" },
    { "output-dir", 'd', 0, G_OPTION_ARG_FILENAME, &request->output_folder,
        "Write a file for each input into FOLDER", "FOLDER" },
    { "format", 'f', 0, G_OPTION_ARG_STRING, &request->format_name,
        "text (default), srt, vtt or jsonl", "FORMAT" },
    { "jobs", 'j', 0, G_OPTION_ARG_INT, &request->max_jobs,
        "With --output-dir: inputs at a time (default: " G_STRINGIFY (DEFAULT_JOBS) ")", "N" },
    { "mic", 0, 0, G_OPTION_ARG_NONE, &request->use_microphone,
        "Listen to the default microphone until Ctrl-C" },
    { "mic-name", 0, 0, G_OPTION_ARG_STRING, &request->microphone_name,
        "Listen to the microphone whose name contains NAME", "NAME" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &request->quiet, "Show only warnings and errors" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &request->inputs, NULL,
        "FILE... | --mic" },
    { NULL },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (context,
      "Transcribes audio or video files (- is standard input), or the microphone.\n"
      "The latency is " FILE_LATENCY_MS " ms for files, and 1500 ms for the microphone.");
  steno_tool_settings_add_options (&request->settings, context);
  g_option_context_add_main_entries (context, entries, NULL);
  return steno_parse_arguments (context, args);
}

static const StenoFormat *
choose_format (const Request *request)
{
  if (request->format_name)
    return steno_format_find (request->format_name);

  const gchar *dot = request->output ? strrchr (request->output, '.') : NULL;
  const StenoFormat *format = dot ? steno_format_find (dot + 1) : NULL;
  return format ? format : steno_format_find ("text");
}

/* Returns what is wrong with the combination of options, or NULL. */
static const gchar *
find_misuse (const Request *request)
{
  gboolean has_several = request->inputs && request->inputs[1];

  if (!request->format)
    return "--format takes text, srt, vtt or jsonl";
  if (request->use_microphone == (request->inputs != NULL))
    return "Give either files or --mic";
  if (request->max_jobs < 1)
    return "--jobs must be 1 or more";
  if (request->output_folder && (request->output || request->use_microphone))
    return "--output-dir goes with neither --output nor --mic";
  if (has_several && !request->output_folder &&
      (request->output || request->format != steno_format_find ("text")))
    return "Several inputs need a file each: use --output-dir";
  return NULL;
}

static gchar *
name_output (const Request *request, const gchar *input)
{
  if (!request->output_folder)
    return g_strcmp0 (request->output, "-") == 0 ? NULL : g_strdup (request->output);

  g_autofree gchar *stem = g_path_get_basename (g_strcmp0 (input, "-") == 0 ? "stdin" : input);
  gchar *dot = strrchr (stem + 1, '.');
  if (dot)
    *dot = '\0';
  g_autofree gchar *name = g_strconcat (stem, ".", request->format->extension, NULL);
  return g_build_filename (request->output_folder, name, NULL);
}

static void
make_jobs (Request *request)
{
  request->n_jobs = request->inputs ? g_strv_length (request->inputs) : 1;
  request->jobs = g_new0 (StenoFileJob, request->n_jobs);
  for (guint i = 0; i < request->n_jobs; i++) {
    const gchar *input = request->inputs ? request->inputs[i] : NULL;
    request->jobs[i] = (StenoFileJob){ .settings = &request->settings,
      .format = request->format,
      .input = input,
      .output = name_output (request, input) };
  }
}

static gboolean
is_same_file (const gchar *a, const gchar *b)
{
  GStatBuf x, y;

  return g_stat (a, &x) == 0 && g_stat (b, &y) == 0 && S_ISREG (x.st_mode) &&
      x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

/* No output may replace its input, or another output. */
static int
check_outputs (const Request *request)
{
  g_autoptr (GHashTable) inputs_by_output = g_hash_table_new (g_str_hash, g_str_equal);

  for (guint i = 0; i < request->n_jobs; i++) {
    const StenoFileJob *job = &request->jobs[i];
    if (!job->input || !job->output)
      continue;
    const gchar *rival = g_hash_table_lookup (inputs_by_output, job->output);
    if (rival) {
      return steno_usage_error (
          "%s and %s would both be written to %s", rival, job->input, job->output);
    }
    if (is_same_file (g_str_equal (job->input, "-") ? "/dev/stdin" : job->input, job->output))
      return steno_usage_error ("%s is both the input and the output", job->output);
    g_hash_table_insert (inputs_by_output, job->output, (gpointer) job->input);
  }
  return STENO_EXIT_OK;
}

/* Fails the jobs whose file is missing now, since the model may take minutes to download. Returns
 * whether any is left. */
static gboolean
check_inputs (Request *request)
{
  gboolean any_left = FALSE;

  for (guint i = 0; i < request->n_jobs; i++) {
    StenoFileJob *job = &request->jobs[i];
    int code = 0;
    if (job->input && !g_str_equal (job->input, "-")) {
      if (g_access (job->input, R_OK) != 0)
        code = errno;
      else if (g_file_test (job->input, G_FILE_TEST_IS_DIR))
        code = EISDIR;
    }
    if (code)
      steno_console_say ("steno: %s: %s", job->input, g_strerror (code));
    job->has_failed = job->is_done = code != 0;
    any_left |= !code;
  }
  return any_left;
}

static gboolean
open_resources (Request *request, GError **error)
{
  if (request->use_microphone) {
    request->jobs[0].microphone = steno_microphone_find (request->microphone_name, error);
    if (!request->jobs[0].microphone)
      return FALSE;
  }
  if (request->output_folder && g_mkdir_with_parents (request->output_folder, 0777) != 0) {
    g_set_error (error, G_FILE_ERROR, g_file_error_from_errno (errno), "Cannot make %s: %s",
        request->output_folder, g_strerror (errno));
    return FALSE;
  }
  return steno_warm_up (&request->settings, error);
}

/* Words that scroll by are their own progress, and a bar would be drawn across them. */
static gboolean
wants_bar (const Request *request)
{
  struct stat status;

  return !request->use_microphone && isatty (STDERR_FILENO) &&
      (request->jobs[0].output ||
          (fstat (STDOUT_FILENO, &status) == 0 && S_ISREG (status.st_mode)));
}

/* Returns whether any job has yet to end. */
static gboolean
draw_bar (Request *request)
{
  guint n_done = 0;
  gint audio_s = 0;
  gdouble sum = 0;

  for (guint i = 0; i < request->n_jobs; i++) {
    StenoFileJob *job = &request->jobs[i];
    gboolean is_done = g_atomic_int_get (&job->is_done);
    n_done += is_done;
    sum += is_done ? 1 : g_atomic_int_get (&job->per_mille) / 1000.0;
    audio_s += g_atomic_int_get (&job->audio_s);
  }

  g_autofree gchar *label = g_strdup_printf ("%d:%02d:%02d of audio, %u of %u files",
      audio_s / 3600, audio_s / 60 % 60, audio_s % 60, n_done, request->n_jobs);
  steno_console_show_progress (sum / request->n_jobs, label);
  return n_done < request->n_jobs;
}

static void
run_job (gpointer job, gpointer user_data)
{
  steno_file_job_run (job);
}

static int
run_jobs (Request *request)
{
  /* Transcripts that share standard output must come in turn. */
  GThreadPool *pool = g_thread_pool_new (
      run_job, NULL, request->output_folder ? request->max_jobs : 1, FALSE, NULL);
  gboolean show_bar = wants_bar (request);

  if (request->use_microphone || request->jobs[0].output)
    steno_file_jobs_catch_signals ();
  for (guint i = 0; i < request->n_jobs; i++) {
    if (!request->jobs[i].is_done)
      g_thread_pool_push (pool, &request->jobs[i], NULL);
  }
  while (show_bar && draw_bar (request))
    g_usleep (POLL_INTERVAL_US);
  g_thread_pool_free (pool, FALSE, TRUE);
  steno_console_end_progress ();

  /* Dying of the signal makes a shell leave its loop too. */
  if (steno_file_jobs_get_signal () && !request->use_microphone) {
    signal (steno_file_jobs_get_signal (), SIG_DFL);
    raise (steno_file_jobs_get_signal ());
  }
  for (guint i = 0; i < request->n_jobs; i++) {
    if (request->jobs[i].has_failed)
      return STENO_EXIT_FAILED;
  }
  return STENO_EXIT_OK;
}

int
steno_command_transcribe (gchar **args)
{
  g_auto (Request) request = { .max_jobs = DEFAULT_JOBS };
  g_autoptr (GError) error = NULL;

  steno_tool_settings_init (&request.settings);
  if (!parse (&request, args))
    return STENO_EXIT_USAGE;
  request.use_microphone |= request.microphone_name != NULL;
  request.format = choose_format (&request);
  const gchar *misuse = find_misuse (&request);
  if (misuse)
    return steno_usage_error ("%s", misuse);

  steno_console_set_quiet (request.quiet);
  if (!request.use_microphone)
    steno_tool_settings_set_default (&request.settings, "latency", FILE_LATENCY_MS);
  if (request.format->cue_separator)
    steno_tool_settings_set_default (&request.settings, "text-unit", "captions");
  make_jobs (&request);

  int status = check_outputs (&request);
  if (status == STENO_EXIT_OK)
    status = steno_tool_settings_prepare (&request.settings);
  if (status != STENO_EXIT_OK)
    return status;
  if (!check_inputs (&request))
    return STENO_EXIT_FAILED;
  return open_resources (&request, &error) ? run_jobs (&request) : steno_failure (error);
}
