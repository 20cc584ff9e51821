/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The element's properties as command-line options, and loading the plugin.
 */
#include "gst/tool/settings.h"

#include <steno.h>

#include "gst/tool/commands.h"
#include "gst/tool/languages.h"

#define ELEMENT_NAME "stenotranscriber"

static const struct {
  const gchar *option;
  gchar letter;
  const gchar *property;
  const gchar *prefix;      /* goes before the option's value; may be NULL */
  const gchar *placeholder; /* NULL if it takes no value */
  const gchar *help;
} options[] = {
  { .option = "model",
      .letter = 'm',
      .property = "model",
      .placeholder = "MODEL",
      .help = "base (default), parakeet, tiny, small, turbo, a Hugging Face id or a folder" },
  { .option = "language",
      .letter = 'l',
      .property = "language-code",
      .placeholder = "LANGUAGE",
      .help = "Such as de or German (default: detect it)" },
  { .option = "translate",
      .property = "task",
      .prefix = "translate",
      .help = "Write English, whatever is spoken (Whisper only)" },
  { .option = "latency",
      .property = "latency",
      .placeholder = "MS",
      .help = "From a word's start to its output; more is cheaper" },
  { .option = "prompt",
      .property = "initial-prompt",
      .placeholder = "TEXT",
      .help = "Names and jargon to favour" },
  { .option = "backend",
      .property = "backend",
      .placeholder = "KIND",
      .help = "auto (default), cpu, vulkan or cuda" },
  { .option = "precision",
      .property = "compile-profile",
      .prefix = "profile,precision=",
      .placeholder = "TYPE",
      .help = "auto (default), f32, f16 or int8" },
  { .option = "threads",
      .letter = 't',
      .property = "threads",
      .placeholder = "N",
      .help = "CPU threads (default: all that the process may use)" },
  { .option = "max-line-length",
      .property = "max-line-length",
      .placeholder = "N",
      .help = "Columns in a line of subtitles (default: 42)" },
  { .option = "max-lines",
      .property = "max-lines",
      .placeholder = "N",
      .help = "Lines in a cue (default: 2)" },
  { .option = "min-cue-duration",
      .property = "min-cue-duration",
      .placeholder = "MS",
      .help = "Unless the next cue is due (default: 1000)" },
  { .option = "max-cue-duration",
      .property = "max-cue-duration",
      .placeholder = "MS",
      .help = "The longest that a cue stays up (default: 7000)" },
  { .option = "cue-gap",
      .property = "cue-gap",
      .placeholder = "MS",
      .help = "Between two cues (default: 84)" },
  { .option = "reading-speed",
      .property = "reading-speed",
      .placeholder = "N",
      .help = "Columns a second to leave time for (default: 17)" },
  { .option = "set",
      .placeholder = "PROPERTY=VALUE",
      .help = "Any property of " ELEMENT_NAME "; may be repeated" },
};

void
steno_tool_settings_init (StenoToolSettings *settings)
{
  *settings = (StenoToolSettings){
    .properties = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .models = g_ptr_array_new_with_free_func (g_free),
    .subtitles = STENO_DEFAULT_SUBTITLE_STYLE,
    .warnings = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
  };
}

void
steno_tool_settings_clear (StenoToolSettings *settings)
{
  g_clear_pointer (&settings->properties, g_hash_table_unref);
  g_clear_pointer (&settings->models, g_ptr_array_unref);
  g_clear_pointer (&settings->warnings, g_hash_table_unref);
  g_clear_list (&settings->contexts, (GDestroyNotify) gst_context_unref);
}

void
steno_tool_settings_copy (const StenoToolSettings *settings, StenoToolSettings *copy)
{
  GHashTableIter iter;
  gpointer name, text;

  *copy = (StenoToolSettings){
    .properties = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free),
    .models = g_ptr_array_ref (settings->models),
    .subtitles = settings->subtitles,
    .warnings = g_hash_table_ref (settings->warnings),
  };
  g_hash_table_iter_init (&iter, settings->properties);
  while (g_hash_table_iter_next (&iter, &name, &text))
    steno_tool_settings_set (copy, name, text);
  for (GList *link = settings->contexts; link; link = link->next)
    copy->contexts = g_list_append (copy->contexts, gst_context_ref (link->data));
}

void
steno_tool_settings_set (StenoToolSettings *settings, const gchar *property, const gchar *value)
{
  g_hash_table_insert (settings->properties, g_strdup (property), g_strdup (value));
}

static gboolean
on_option (const gchar *name, const gchar *value, gpointer user_data, GError **error)
{
  StenoToolSettings *settings = user_data;
  gsize i = 0;

  while (name[1] != options[i].letter && !g_str_equal (name + 2, options[i].option))
    i++;

  g_autofree gchar *property = g_strdup (options[i].property);
  if (!property) {
    const gchar *equals = strchr (value, '=');
    if (!equals) {
      g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
          "--set takes PROPERTY=VALUE, not '%s'", value);
      return FALSE;
    }
    property = g_strndup (value, equals - value);
    value = equals + 1;
  }

  g_autofree gchar *text = g_str_equal (property, "language-code")
      ? steno_language_get_code (value)
      : g_strconcat (options[i].prefix ? options[i].prefix : "", value, NULL);

  if (g_str_equal (property, "model"))
    g_ptr_array_add (settings->models, g_strdup (text));
  steno_tool_settings_set (settings, property, text);
  return TRUE;
}

void
steno_tool_settings_add_options (StenoToolSettings *settings, GOptionContext *context)
{
  GOptionGroup *group = g_option_group_new ("main", "", "", settings, NULL);

  for (gsize i = 0; i < G_N_ELEMENTS (options); i++) {
    const GOptionEntry entries[] = {
      { .long_name = options[i].option,
          .short_name = options[i].letter,
          .flags = options[i].placeholder ? 0 : G_OPTION_FLAG_NO_ARG,
          .arg = G_OPTION_ARG_CALLBACK,
          .arg_data = on_option,
          .description = options[i].help,
          .arg_description = options[i].placeholder },
      { NULL },
    };
    g_option_group_add_entries (group, entries);
  }
  g_option_context_set_main_group (context, group);
}

void
steno_tool_settings_set_default (
    StenoToolSettings *settings, const gchar *property, const gchar *value)
{
  if (!g_hash_table_contains (settings->properties, property))
    steno_tool_settings_set (settings, property, value);
}

const gchar *
steno_tool_settings_get_model (const StenoToolSettings *settings)
{
  const gchar *model = g_hash_table_lookup (settings->properties, "model");
  return model ? model : STENO_DEFAULT_MODEL;
}

/* The values of an enumeration, the range of a number, and nothing for other types. */
static gchar *
list_choices (GParamSpec *spec)
{
  GString *text = g_string_new (NULL);

  if (G_IS_PARAM_SPEC_ENUM (spec)) {
    for (GEnumValue *each = G_PARAM_SPEC_ENUM (spec)->enum_class->values; each->value_nick; each++)
      g_string_append_printf (text, "%s%s", text->len ? ", " : "; it takes ", each->value_nick);
  } else if (G_IS_PARAM_SPEC_UINT (spec) && G_PARAM_SPEC_UINT (spec)->maximum < G_MAXUINT) {
    g_string_printf (text, "; it takes %u to %u", G_PARAM_SPEC_UINT (spec)->minimum,
        G_PARAM_SPEC_UINT (spec)->maximum);
  }
  return g_string_free (text, FALSE);
}

static gboolean
parse_value (GParamSpec *spec, const gchar *text, GValue *value)
{
  g_value_init (value, spec->value_type);
  /* GStreamer's parser would take quotes off a string, and wrap a negative number around. */
  if (G_VALUE_HOLDS_STRING (value)) {
    g_value_set_string (value, text);
    return TRUE;
  }
  if (G_VALUE_HOLDS_UINT (value) &&
      !g_ascii_string_to_unsigned (text, 10, 0, G_MAXUINT, NULL, NULL))
    return FALSE;
  return gst_value_deserialize (value, text) && !g_param_value_validate (spec, value);
}

static gboolean
set_property (GstElement *element, const gchar *name, const gchar *text, GError **error)
{
  GParamSpec *spec = g_object_class_find_property (G_OBJECT_GET_CLASS (element), name);
  g_auto (GValue) value = G_VALUE_INIT;

  if (!spec || !(spec->flags & G_PARAM_WRITABLE) || spec->owner_type == GST_TYPE_OBJECT) {
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
        ELEMENT_NAME " has no property '%s' to set", name);
    return FALSE;
  }
  if (!parse_value (spec, text, &value)) {
    g_autofree gchar *choices = list_choices (spec);
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "'%s' is no valid %s%s", text,
        name, choices);
    return FALSE;
  }
  g_object_set_property (G_OBJECT (element), name, &value);
  return TRUE;
}

GstElement *
steno_tool_settings_make_transcriber (const StenoToolSettings *settings, GError **error)
{
  GstElement *element = steno_make_element (ELEMENT_NAME, error);
  GHashTableIter iter;
  gpointer name, text;

  if (!element)
    return NULL;
  g_object_set (element, "post-messages", FALSE, NULL);
  g_hash_table_iter_init (&iter, settings->properties);
  while (g_hash_table_iter_next (&iter, &name, &text)) {
    if (!set_property (element, name, text, error)) {
      gst_object_unref (element);
      return NULL;
    }
  }
  for (GList *link = settings->contexts; link; link = link->next)
    gst_element_set_context (element, link->data);
  return element;
}

GstElement *
steno_make_element (const gchar *factory, GError **error)
{
  GstElement *element = gst_element_factory_make (factory, NULL);

  if (!element) {
    g_set_error (error, GST_CORE_ERROR, GST_CORE_ERROR_MISSING_PLUGIN,
        "GStreamer lacks the element %s. Install its plugin, or name its folder in "
        "GST_PLUGIN_PATH.",
        factory);
  }
  return element;
}

/* The plugin that was built or installed with this program goes before any on GStreamer's path. */
static gboolean
load_own_plugin (GError **error)
{
  static const gchar *const folders[] = { "..", STENO_BIN_TO_LIB "/gstreamer-1.0" };
  g_autofree gchar *program = g_file_read_link ("/proc/self/exe", NULL);
  g_autofree gchar *program_folder = g_path_get_dirname (program ? program : "/");

  for (gsize i = 0; i < G_N_ELEMENTS (folders); i++) {
    g_autofree gchar *relative = g_build_filename (folders[i], "libgststeno.so", NULL);
    g_autofree gchar *path = g_canonicalize_filename (relative, program_folder);
    if (g_file_test (path, G_FILE_TEST_EXISTS)) {
      g_autoptr (GstPlugin) plugin = gst_plugin_load_file (path, error);
      return plugin != NULL;
    }
  }
  return TRUE;
}

/* The command makes its own cues, for all formats from one pass, by the element's properties. */
static void
read_subtitle_style (StenoToolSettings *settings, GstElement *transcriber)
{
  StenoCueLimits *limits = &settings->subtitles.limits;
  guint min_ms, max_ms, gap_ms;

  g_object_get (transcriber, "max-line-length", &limits->max_line_length, "max-lines",
      &limits->max_lines, "reading-speed", &limits->reading_speed, "min-cue-duration", &min_ms,
      "max-cue-duration", &max_ms, "cue-gap", &gap_ms, NULL);
  limits->min_duration = min_ms * GST_MSECOND;
  limits->max_duration = max_ms * GST_MSECOND;
  limits->gap = gap_ms * GST_MSECOND;
  if (g_hash_table_contains (settings->properties, "text-unit"))
    g_object_get (transcriber, "text-unit", &settings->subtitles.unit, NULL);
}

int
steno_tool_settings_prepare (StenoToolSettings *settings)
{
  g_autoptr (GError) error = NULL;

  if (!gst_init_check (NULL, NULL, &error) || !load_own_plugin (&error))
    return steno_failure (error);

  g_autoptr (GstElement) trial = steno_tool_settings_make_transcriber (settings, &error);
  if (trial) {
    read_subtitle_style (settings, trial);
    return STENO_EXIT_OK;
  }
  return error->domain == G_OPTION_ERROR ? steno_usage_error ("%s", error->message)
                                         : steno_failure (error);
}
