/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Pairs formats with files. An error here is a misuse of the command line.
 */
#include "gst/tool/transcribe/targets.h"

#include "gst/tool/media/reader.h"

#define format_at(formats, index) g_array_index (formats, StenoFormat, index)

static void
clear_target (gpointer target)
{
  g_free (((StenoTarget *) target)->path);
}

static void
add (GArray *targets, const gchar *path, StenoFormat format)
{
  StenoTarget target = { .path = g_strcmp0 (path, "-") == 0 ? NULL : g_strdup (path),
    .format = format };

  g_array_append_val (targets, target);
}

static gboolean
contains (const GArray *formats, StenoFormat format)
{
  for (guint i = 0; i < formats->len; i++) {
    if (format_at (formats, i) == format)
      return TRUE;
  }
  return FALSE;
}

static GArray *
parse_formats (gchar **lists, GError **error)
{
  g_autoptr (GArray) formats = g_array_new (FALSE, FALSE, sizeof (StenoFormat));
  g_autofree gchar *all = lists ? g_strjoinv (",", lists) : g_strdup ("");
  g_auto (GStrv) names = g_strsplit (all, ",", -1);

  for (gchar **name = names; *name; name++) {
    StenoFormat format;

    if (!steno_format_parse (g_strstrip (*name), &format)) {
      g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
          "--format takes " STENO_FORMAT_NAMES ", not '%s'", *name);
      return NULL;
    }
    if (!contains (formats, format))
      g_array_append_val (formats, format);
  }
  return g_steal_pointer (&formats);
}

/* Programs rely on finding JSON Lines in a .json file for which no format was named. */
static gboolean
parse_extension (const gchar *path, const GArray *formats, StenoFormat *format)
{
  const gchar *dot = strrchr (path, '.');

  if (!dot || !steno_format_parse (dot + 1, format))
    return FALSE;
  if (*format == STENO_FORMAT_JSON && !contains (formats, STENO_FORMAT_JSON))
    *format = STENO_FORMAT_JSON_LINES;
  return TRUE;
}

static void
add_each_format (GArray *targets, const gchar *stem, const GArray *formats)
{
  for (guint i = 0; i < formats->len; i++) {
    StenoFormat format = format_at (formats, i);
    g_autofree gchar *path = g_strconcat (stem, ".", steno_format_get_extension (format), NULL);

    add (targets, path, format);
  }
}

static gchar *
name_stem (const gchar *folder, const gchar *input)
{
  g_autofree gchar *path = steno_location_get_path (input);

  if (!path && !g_str_equal (input, "-"))
    g_uri_split (input, G_URI_FLAGS_PARSE_RELAXED, NULL, NULL, NULL, NULL, &path, NULL, NULL, NULL);

  g_autofree gchar *name = g_path_get_basename (path ? path : "stdin");
  gchar *dot = strrchr (name + 1, '.');

  if (dot)
    *dot = '\0';
  return g_build_filename (folder, strspn (name, "./") == strlen (name) ? "index" : name, NULL);
}

/* A file's extension decides. One without a known extension takes the format at its own place in
 * the list, or the only one. */
static gboolean
add_each_path (GArray *targets, gchar **paths, const GArray *formats, GError **error)
{
  g_autoptr (GArray) written = g_array_new (FALSE, FALSE, sizeof (StenoFormat));

  for (guint i = 0; paths[i]; i++) {
    StenoFormat format;

    if (!parse_extension (paths[i], formats, &format))
      format = formats->len ? format_at (formats, MIN (i, formats->len - 1)) : STENO_FORMAT_TEXT;
    add (targets, paths[i], format);
    g_array_append_val (written, format);
  }
  for (guint i = 0; i < formats->len; i++) {
    if (!contains (written, format_at (formats, i))) {
      g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
          "No --output is named for the format %s",
          steno_format_get_extension (format_at (formats, i)));
      return FALSE;
    }
  }
  return TRUE;
}

static gboolean
add_targets (GArray *targets, const StenoTargetOptions *options, const gchar *input,
    GArray *formats, GError **error)
{
  const gchar *path = options->paths ? options->paths[0] : NULL;
  StenoFormat format = STENO_FORMAT_TEXT;
  g_autofree gchar *stem = NULL;

  if (path && (options->paths[1] || formats->len == 0))
    return add_each_path (targets, options->paths, formats, error);
  if (formats->len == 0)
    g_array_append_val (formats, format);
  if (formats->len == 1 && !options->folder) {
    add (targets, path, format_at (formats, 0));
    return TRUE;
  }

  if (path ? g_str_equal (path, "-") || g_str_equal (path, "/dev/stdout") : !input) {
    g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
        "Several formats need a file each: name them with --output");
    return FALSE;
  }
  if (!path)
    stem = name_stem (options->folder ? options->folder : ".", input);
  else if (parse_extension (path, formats, &format))
    stem = g_strndup (path, strrchr (path, '.') - path);
  add_each_format (targets, stem ? stem : path, formats);
  return TRUE;
}

GArray *
steno_targets_choose (const StenoTargetOptions *options, const gchar *input, GError **error)
{
  g_autoptr (GArray) formats = parse_formats (options->formats, error);
  g_autoptr (GArray) targets = g_array_new (FALSE, FALSE, sizeof (StenoTarget));

  g_array_set_clear_func (targets, clear_target);
  return formats && add_targets (targets, options, input, formats, error)
      ? g_steal_pointer (&targets)
      : NULL;
}
