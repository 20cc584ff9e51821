/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The options of `steno transcribe`, and which of them go together.
 */
#include "gst/tool/transcribe/request.h"

#include <libavutil/parseutils.h>

#include "gst/tool/commands.h"

#define DEFAULT_JOBS 4
#define LONGEST_TIME_US (G_TIME_SPAN_DAY * 1000)

/* What needs more parsing than GOption does. */
typedef struct {
  gchar *track;
  gchar *start;
  gchar *duration;
  gchar *speakers;
} Texts;

static gboolean
parse_options (StenoRequest *self, Texts *texts, gchar **args)
{
  const GOptionEntry entries[] = {
    { "output", 'o', 0, G_OPTION_ARG_FILENAME_ARRAY, &self->targets.paths,
        "Write to FILE, in the format of its extension; may be repeated", "FILE" },
    { "output-dir", 'd', 0, G_OPTION_ARG_FILENAME, &self->targets.folder,
        "Write the files of each input into FOLDER", "FOLDER" },
    { "format", 'f', 0, G_OPTION_ARG_STRING_ARRAY, &self->targets.formats,
        STENO_FORMAT_NAMES "; or several, with commas", "FORMAT" },
    { "jobs", 'j', 0, G_OPTION_ARG_INT, &self->max_jobs,
        "With --output-dir: inputs at a time (default: " G_STRINGIFY (DEFAULT_JOBS) ")", "N" },
    { "track", 0, 0, G_OPTION_ARG_STRING, &texts->track,
        "The audio track, from 1 (default: the one flagged as such)", "N" },
    { "start", 0, 0, G_OPTION_ARG_STRING, &texts->start, "Begin here, such as 90 or 1:30", "TIME" },
    { "duration", 0, 0, G_OPTION_ARG_STRING, &texts->duration, "Transcribe this much", "TIME" },
    { "split-channels", 0, 0, G_OPTION_ARG_NONE, &self->splits_channels,
        "Transcribe each channel alone, as a speaker" },
    { "speakers", 0, 0, G_OPTION_ARG_STRING, &texts->speakers,
        "The same, with their names, such as Agent,Caller", "NAMES" },
    { "mic", 0, 0, G_OPTION_ARG_NONE, &self->uses_microphone,
        "Listen to the default microphone until Ctrl-C" },
    { "mic-name", 0, 0, G_OPTION_ARG_STRING, &self->microphone_name,
        "Listen to the microphone whose name contains NAME", "NAME" },
    { "desktop", 0, 0, G_OPTION_ARG_NONE, &self->uses_desktop,
        "Listen to what the computer plays until Ctrl-C" },
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &self->quiet, "Show only warnings and errors" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &self->inputs, NULL,
        "FILE... | --mic | --desktop" },
    { NULL },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (context,
      "Transcribes audio or video files, http(s) addresses, standard input (-), or live sound.\n"
      "The latency is " STENO_FILE_LATENCY_MS " ms for files, and 1500 ms for live sound.");
  steno_tool_settings_add_options (&self->settings, context);
  g_option_context_add_main_entries (context, entries, NULL);
  return steno_parse_arguments (context, args);
}

static gboolean
parse_time (const gchar *text, gint64 least_us, GstClockTime *time)
{
  int64_t time_us = 0;

  if (text &&
      (av_parse_time (&time_us, text, TRUE) < 0 || time_us < least_us || time_us > LONGEST_TIME_US))
    return FALSE;
  *time = time_us * GST_USECOND;
  return TRUE;
}

static gboolean
parse_speakers (StenoRequest *self, const gchar *list)
{
  if (!list && self->uses_microphone && self->uses_desktop)
    list = "Mic,Desktop";
  if (!list)
    return TRUE;
  self->speakers = g_strsplit (list, ",", -1);
  self->splits_channels |= self->inputs != NULL;
  for (gchar **name = self->speakers; *name; name++) {
    if (*g_strstrip (*name) == '\0')
      return FALSE;
  }
  return self->speakers[0] != NULL;
}

/* Returns what is wrong, or NULL. */
static const gchar *
parse_texts (StenoRequest *self, const Texts *texts)
{
  guint64 track = 0;

  if (texts->track && !g_ascii_string_to_unsigned (texts->track, 10, 1, G_MAXINT, &track, NULL))
    return "--track counts the audio tracks from 1";
  self->reading.track = track;
  if (!parse_time (texts->start, 0, &self->reading.start))
    return "--start takes a time such as 90, 1:30 or 1:02:03.5";
  if (!parse_time (texts->duration, 1, &self->reading.duration))
    return "--duration takes a time above zero, such as 90 or 1:30";
  if (!parse_speakers (self, texts->speakers))
    return "--speakers takes names with commas between them";
  return NULL;
}

/* Returns what is wrong with the combination of options, or NULL. */
static const gchar *
find_misuse (const StenoRequest *self)
{
  guint n_captures = self->uses_microphone + self->uses_desktop;
  const StenoReaderOptions *reading = &self->reading;

  if ((n_captures > 0) == (self->inputs != NULL))
    return "Give either files or --mic, --desktop or both";
  if (self->max_jobs < 1)
    return "--jobs must be 1 or more";
  if (self->targets.folder && (self->targets.paths || n_captures > 0))
    return "--output-dir goes with neither --output nor live sound";
  if (n_captures > 0 &&
      (self->splits_channels || reading->track || reading->start || reading->duration))
    return "--track, --start, --duration and --split-channels are for files";
  if (n_captures > 0 && self->speakers && g_strv_length (self->speakers) != n_captures)
    return "--speakers takes a name for --mic and then one for --desktop, where each is given";
  return NULL;
}

int
steno_request_parse (StenoRequest *self, gchar **args)
{
  const gchar *misuse = NULL;
  Texts texts = { 0 };

  *self = (StenoRequest){ .max_jobs = DEFAULT_JOBS };
  steno_tool_settings_init (&self->settings);

  gboolean is_parsed = parse_options (self, &texts, args);

  self->uses_microphone |= self->microphone_name != NULL;
  if (is_parsed && !(misuse = parse_texts (self, &texts)))
    misuse = find_misuse (self);
  g_free (texts.track);
  g_free (texts.start);
  g_free (texts.duration);
  g_free (texts.speakers);

  self->has_short_latency =
      !self->inputs || g_hash_table_contains (self->settings.properties, "latency");
  if (self->inputs)
    steno_tool_settings_set_default (&self->settings, "latency", STENO_FILE_LATENCY_MS);
  if (misuse)
    return steno_usage_error ("%s", misuse);
  return is_parsed ? STENO_EXIT_OK : STENO_EXIT_USAGE;
}

void
steno_request_clear (StenoRequest *self)
{
  g_strfreev (self->targets.paths);
  g_strfreev (self->targets.formats);
  g_free (self->targets.folder);
  g_free (self->microphone_name);
  g_strfreev (self->speakers);
  g_strfreev (self->inputs);
  steno_tool_settings_clear (&self->settings);
}
