/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Declares the properties, and turns their values into the engine's options.
 */
#include "gst/element/settings.h"

#include "gst/element/options.h"
#include "gst/text/cues.h"

#define DEFAULT_MAX_BACKLOG_MS 30000

static GParamSpec *specs[STENO_PROP_STATS + 1];

static const GEnumValue text_units[] = {
  { STENO_LAYOUT_WORDS, "One word a buffer", "words" },
  { STENO_LAYOUT_CAPTIONS, "Subtitle cues; adds max-cue-duration to the latency", "captions" },
  { STENO_LAYOUT_ROLLING, "The last lines so far, for a live overlay", "rolling" },
  { 0 },
};

static const GEnumValue tasks[] = {
  { STENO_TASK_TRANSCRIBE, "Text in the language that is spoken", "transcribe" },
  { STENO_TASK_TRANSLATE, "English text, from a multilingual Whisper model", "translate" },
  { 0 },
};

/* "all" comes first, so that it is what the default is printed as. */
static const GFlagsValue backend_masks[] = {
  { STENO_BACKEND_MASK_ALL, "Every back end", "all" },
  { STENO_BACKEND_MASK_CPU, "CPU, which is always allowed", "cpu" },
  { STENO_BACKEND_MASK_METAL, "Metal", "metal" },
  { STENO_BACKEND_MASK_VULKAN, "Vulkan", "vulkan" },
  { STENO_BACKEND_MASK_CUDA, "CUDA", "cuda" },
  { STENO_BACKEND_MASK_ROCM, "ROCm", "rocm" },
  { STENO_BACKEND_MASK_OTHER, "Any other kind", "other" },
  { 0 },
};

static const GEnumValue backends[] = {
  { STENO_BACKEND_AUTO, "The best working device", "auto" },
  { STENO_BACKEND_CPU, "CPU", "cpu" },
  { STENO_BACKEND_METAL, "Metal", "metal" },
  { STENO_BACKEND_VULKAN, "Vulkan", "vulkan" },
  { STENO_BACKEND_CUDA, "CUDA", "cuda" },
  { STENO_BACKEND_ROCM, "ROCm", "rocm" },
  { STENO_BACKEND_OTHER, "Any other kind", "other" },
  { 0 },
};

static const GEnumValue distributions[] = {
  { STENO_DISTRIBUTION_ROUND_ROBIN, "Each device in turn", "round-robin" },
  { STENO_DISTRIBUTION_LOAD_BALANCED, "The device with the most headroom", "load-balanced" },
  { STENO_DISTRIBUTION_DATA_LOCAL, "A device that already holds the model", "data-local" },
  { STENO_DISTRIBUTION_SINGLE_DEVICE, "The fastest device only", "single-device" },
  { 0 },
};

static GType
mark_as_api (GType type)
{
  gst_type_mark_as_plugin_api (type, 0);
  return type;
}

#define FLAGS (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_READY)
#define PLAYING_FLAGS (G_PARAM_READWRITE | G_PARAM_STATIC_STRINGS | GST_PARAM_MUTABLE_PLAYING)

static void
declare_transcription (void)
{
  specs[STENO_PROP_MODEL] = g_param_spec_string ("model", "Model",
      "A folder, a Hugging Face id, parakeet, or Whisper's tiny, base, small, medium, large-v3, "
      "turbo or an .en alias",
      STENO_DEFAULT_MODEL, FLAGS);
  specs[STENO_PROP_LANGUAGE_CODE] = g_param_spec_string ("language-code", "Language code",
      "The spoken language in BCP 47, such as en or en-US, or auto to detect it", "auto",
      PLAYING_FLAGS);
  specs[STENO_PROP_LATENCY] = g_param_spec_uint ("latency", "Latency",
      "Milliseconds from a word's start to its output, at least 1000; more is cheaper", 0,
      G_MAXUINT, STENO_DEFAULT_LATENCY_MS, FLAGS);
  specs[STENO_PROP_INITIAL_PROMPT] = g_param_spec_string ("initial-prompt", "Initial prompt",
      "Names and jargon that recognition should favour", "", PLAYING_FLAGS);
  specs[STENO_PROP_TASK] = g_param_spec_enum ("task", "Task", "Whether to transcribe or translate",
      mark_as_api (g_enum_register_static ("GstStenoTask", tasks)), STENO_TASK_TRANSCRIBE,
      PLAYING_FLAGS);
  specs[STENO_PROP_END_OF_TURN] = g_param_spec_uint ("end-of-turn", "End of turn",
      "Milliseconds of silence that make all words final and end the turn; 0 waits for a long "
      "pause",
      0, G_MAXUINT, 0, PLAYING_FLAGS);
  specs[STENO_PROP_MAX_BACKLOG] = g_param_spec_uint ("max-backlog", "Maximum backlog",
      "Milliseconds of live audio to keep while inference is behind", 0, G_MAXUINT,
      DEFAULT_MAX_BACKLOG_MS, FLAGS);
}

static void
declare_output (void)
{
  specs[STENO_PROP_LATENESS] = g_param_spec_uint ("lateness", "Lateness",
      "Milliseconds added to the running time of the text, and so to the time to recognise it in",
      0, G_MAXUINT, 0, FLAGS);
  specs[STENO_PROP_TRANSLATE_LATENCY] = g_param_spec_uint ("translate-latency", "Translate latency",
      "Has no effect; transcriberbin sets it", 0, G_MAXUINT, 0, FLAGS);
  specs[STENO_PROP_TEXT_UNIT] =
      g_param_spec_enum ("text-unit", "Text unit", "What a buffer of timed text holds",
          mark_as_api (g_enum_register_static ("GstStenoTextUnit", text_units)), STENO_LAYOUT_WORDS,
          FLAGS);
  specs[STENO_PROP_POST_MESSAGES] = g_param_spec_boolean ("post-messages", "Post messages",
      "Post partial and final results as steno-transcript messages, and turns as steno-speech",
      TRUE, PLAYING_FLAGS);
  specs[STENO_PROP_SPEAKER] = g_param_spec_string ("speaker", "Speaker",
      "A label for whoever speaks in the audio from now on", NULL, PLAYING_FLAGS);
  specs[STENO_PROP_REPLACEMENTS] = g_param_spec_string ("replacements", "Replacements",
      "WORDS to mask and WORDS=SPELLING to respell, with commas or line breaks between them", "",
      PLAYING_FLAGS);
  specs[STENO_PROP_STATS] =
      g_param_spec_boxed ("stats", "Statistics", "The device in use and this element's counters",
          GST_TYPE_STRUCTURE, G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

static void
declare_cues (void)
{
  const StenoCueLimits usual = STENO_DEFAULT_CUE_LIMITS;

  specs[STENO_PROP_MAX_LINE_LENGTH] = g_param_spec_uint ("max-line-length", "Maximum line length",
      "Columns in a line of a cue or of rolling text", 10, 200, usual.max_line_length, FLAGS);
  specs[STENO_PROP_MAX_LINES] = g_param_spec_uint ("max-lines", "Maximum lines",
      "Lines in a cue or in rolling text", 1, STENO_MAX_CUE_LINES, usual.max_lines, FLAGS);
  specs[STENO_PROP_MIN_CUE_DURATION] = g_param_spec_uint ("min-cue-duration",
      "Minimum cue duration", "Milliseconds for which a cue stays up, if the next allows", 0, 10000,
      usual.min_duration / GST_MSECOND, FLAGS);
  specs[STENO_PROP_MAX_CUE_DURATION] =
      g_param_spec_uint ("max-cue-duration", "Maximum cue duration",
          "Milliseconds that no cue exceeds", 1000, 30000, usual.max_duration / GST_MSECOND, FLAGS);
  specs[STENO_PROP_CUE_GAP] = g_param_spec_uint ("cue-gap", "Cue gap",
      "Milliseconds between two cues", 0, 500, usual.gap / GST_MSECOND, FLAGS);
  specs[STENO_PROP_READING_SPEED] = g_param_spec_uint ("reading-speed", "Reading speed",
      "Columns a second that a cue allows for, if the next allows", 1, 100, usual.reading_speed,
      FLAGS);
}

static void
declare_devices (void)
{
  specs[STENO_PROP_BACKEND_MASK] =
      g_param_spec_flags ("backend-mask", "Backend mask", "The back ends that may be opened",
          mark_as_api (g_flags_register_static ("GstStenoBackendMask", backend_masks)),
          STENO_BACKEND_MASK_ALL, FLAGS);
  specs[STENO_PROP_BACKEND] =
      g_param_spec_enum ("backend", "Backend", "The kind of device to run on",
          mark_as_api (g_enum_register_static ("GstStenoBackend", backends)), STENO_BACKEND_AUTO,
          FLAGS);
  specs[STENO_PROP_DISTRIBUTION_STRATEGY] = g_param_spec_enum ("distribution-strategy",
      "Distribution strategy", "How streams are spread over devices",
      mark_as_api (g_enum_register_static ("GstStenoDistributionStrategy", distributions)),
      STENO_DISTRIBUTION_LOAD_BALANCED, FLAGS);
  specs[STENO_PROP_COMPILE_PROFILE] = g_param_spec_boxed ("compile-profile", "Compile profile",
      "profile,precision=auto|f32|f16|int8,fusion=true|false", GST_TYPE_STRUCTURE, FLAGS);
  specs[STENO_PROP_CUDA_CONFIG] = g_param_spec_boxed ("cuda-config", "CUDA configuration",
      "config, then any of device-id, enable-memory-pools, pool-growth-size, enable-async-ops, "
      "enable-mapped-memory, enable-unified-memory, enable-cuda-graphs, "
      "enable-cooperative-groups and max-streams",
      GST_TYPE_STRUCTURE, FLAGS);
  specs[STENO_PROP_THREADS] = g_param_spec_uint ("threads", "Threads",
      "CPU threads; 0 follows the process's affinity and cgroup quota", 0, G_MAXUINT, 0, FLAGS);
}

void
steno_settings_install (GObjectClass *klass)
{
  declare_transcription ();
  declare_output ();
  declare_cues ();
  declare_devices ();
  g_object_class_install_properties (klass, G_N_ELEMENTS (specs), specs);
}

void
steno_settings_init (StenoSettings *self)
{
  *self = (StenoSettings){ 0 };
  for (guint i = STENO_PROP_MODEL; i < STENO_PROP_STATS; i++)
    g_param_value_set_default (specs[i], g_value_init (&self->values[i], specs[i]->value_type));
}

void
steno_settings_clear (StenoSettings *self)
{
  for (guint i = STENO_PROP_MODEL; i < STENO_PROP_STATS; i++)
    g_value_unset (&self->values[i]);
}

void
steno_settings_copy (const StenoSettings *self, StenoSettings *copy)
{
  for (guint i = STENO_PROP_MODEL; i < STENO_PROP_STATS; i++)
    g_value_copy (&self->values[i], &copy->values[i]);
}

void
steno_settings_set (StenoSettings *self, StenoProperty property, const GValue *value)
{
  if (G_VALUE_HOLDS_STRING (value) && g_value_get_string (value) == NULL)
    g_param_value_set_default (specs[property], &self->values[property]);
  else
    g_value_copy (value, &self->values[property]);
}

gboolean
steno_property_follows_stream (StenoProperty property)
{
  return (specs[property]->flags & GST_PARAM_MUTABLE_PLAYING) &&
      property != STENO_PROP_POST_MESSAGES;
}

GParamSpec *
steno_property_get_spec (StenoProperty property)
{
  return specs[property];
}

gboolean
steno_settings_has_value (const StenoSettings *self, StenoProperty property, const GValue *value)
{
  return g_param_values_cmp (specs[property], &self->values[property], value) == 0;
}

const gchar *
steno_settings_get_string (const StenoSettings *self, StenoProperty property)
{
  const gchar *text = g_value_get_string (&self->values[property]);

  return text != NULL && *text != '\0' ? text : NULL;
}

GstClockTime
steno_settings_get_time (const StenoSettings *self, StenoProperty property)
{
  return g_value_get_uint (&self->values[property]) * GST_MSECOND;
}

StenoLayout
steno_settings_get_text_unit (const StenoSettings *self)
{
  return g_value_get_enum (&self->values[STENO_PROP_TEXT_UNIT]);
}

StenoCueLimits
steno_settings_get_cue_limits (const StenoSettings *self)
{
  return (StenoCueLimits){
    .max_line_length = g_value_get_uint (&self->values[STENO_PROP_MAX_LINE_LENGTH]),
    .max_lines = g_value_get_uint (&self->values[STENO_PROP_MAX_LINES]),
    .reading_speed = g_value_get_uint (&self->values[STENO_PROP_READING_SPEED]),
    .min_duration = steno_settings_get_time (self, STENO_PROP_MIN_CUE_DURATION),
    .max_duration = steno_settings_get_time (self, STENO_PROP_MAX_CUE_DURATION),
    .gap = steno_settings_get_time (self, STENO_PROP_CUE_GAP),
  };
}

const gchar *
steno_settings_get_text_language (const StenoSettings *self)
{
  const gchar *code = g_value_get_string (&self->values[STENO_PROP_LANGUAGE_CODE]);

  if (g_value_get_enum (&self->values[STENO_PROP_TASK]) == STENO_TASK_TRANSLATE)
    return g_intern_static_string ("en");
  return steno_language_get_primary (code);
}

static GstClockTime
get_time_allowed (const StenoSettings *self)
{
  return steno_settings_get_time (self, STENO_PROP_LATENCY) +
      steno_settings_get_time (self, STENO_PROP_LATENESS);
}

gboolean
steno_settings_is_latency_too_short (const StenoSettings *self)
{
  return get_time_allowed (self) < STENO_MIN_LATENCY_MS * GST_MSECOND;
}

static GstClockTime
get_recognition_time (const StenoSettings *self)
{
  return MAX (get_time_allowed (self), STENO_MIN_LATENCY_MS * GST_MSECOND);
}

GstClockTime
steno_settings_get_reported_latency (const StenoSettings *self)
{
  gboolean cues = steno_settings_get_text_unit (self) == STENO_LAYOUT_CAPTIONS;

  return get_recognition_time (self) - steno_settings_get_time (self, STENO_PROP_LATENESS) +
      (cues ? steno_settings_get_time (self, STENO_PROP_MAX_CUE_DURATION) : 0);
}

gboolean
steno_settings_get_options (const StenoSettings *self, StenoStreamOptions *options, GError **error)
{
  const GValue *values = self->values;

  steno_stream_options_init (options);
  options->model = g_value_get_string (&values[STENO_PROP_MODEL]);
  options->language = g_value_get_string (&values[STENO_PROP_LANGUAGE_CODE]);
  options->initial_prompt = steno_settings_get_string (self, STENO_PROP_INITIAL_PROMPT);
  options->task = g_value_get_enum (&values[STENO_PROP_TASK]);
  options->end_of_turn_ms = g_value_get_uint (&values[STENO_PROP_END_OF_TURN]);
  options->latency_ms = MIN (get_recognition_time (self) / GST_MSECOND, G_MAXUINT);
  options->device.mask = g_value_get_flags (&values[STENO_PROP_BACKEND_MASK]);
  options->device.backend = g_value_get_enum (&values[STENO_PROP_BACKEND]);
  options->device.distribution = g_value_get_enum (&values[STENO_PROP_DISTRIBUTION_STRATEGY]);
  options->device.n_threads = g_value_get_uint (&values[STENO_PROP_THREADS]);
  return steno_parse_profile (
             g_value_get_boxed (&values[STENO_PROP_COMPILE_PROFILE]), &options->profile, error) &&
      steno_parse_cuda_config (
          g_value_get_boxed (&values[STENO_PROP_CUDA_CONFIG]), &options->device.cuda, error);
}
