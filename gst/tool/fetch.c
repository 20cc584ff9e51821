/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * `steno fetch`, and the download that the other commands begin with.
 */
#include "gst/tool/fetch.h"

#include <stdio.h>
#include <steno.h>

#include "gst/tool/commands.h"
#include "gst/tool/console.h"

/* Files below this size come at once; a bar for each would be noise. */
#define MIN_SHOWN_BYTES 10000000

static void
on_progress (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  const gchar **unannounced_model = user_data;

  if (*unannounced_model)
    steno_console_note ("Downloading the model %s", g_steal_pointer (unannounced_model));
  if (MAX (done_bytes, total_bytes) < MIN_SHOWN_BYTES)
    return;

  g_autofree gchar *size = g_format_size (MAX (done_bytes, total_bytes));
  g_autofree gchar *label = g_strdup_printf ("%s, %s", file, size);
  steno_console_show_progress (total_bytes ? (gdouble) done_bytes / total_bytes : -1, label);
}

gchar *
steno_fetch_with_progress (const gchar *model, GError **error)
{
  const gchar *unannounced_model = model;
  gchar *folder = steno_model_fetch (model, on_progress, &unannounced_model, NULL, error);

  steno_console_end_progress ();
  return folder;
}

int
steno_command_fetch (gchar **args)
{
  g_auto (GStrv) models = NULL;
  gboolean quiet = FALSE;
  const GOptionEntry entries[] = {
    { "quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Show no progress" },
    { G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &models, NULL, "[MODEL...]" },
    { NULL },
  };
  g_autoptr (GOptionContext) context = g_option_context_new (NULL);

  g_option_context_set_summary (context,
      "Downloads what the Hugging Face cache lacks of each model, and prints its folder.\n"
      "A model is tiny, base, small, medium, large-v3, turbo, parakeet or a Hugging Face id.\n"
      "The default is " STENO_DEFAULT_MODEL ".");
  g_option_context_add_main_entries (context, entries, NULL);
  if (!steno_parse_arguments (context, args))
    return STENO_EXIT_USAGE;
  steno_console_set_quiet (quiet);

  int status = STENO_EXIT_OK;
  gchar *default_models[] = { STENO_DEFAULT_MODEL, NULL };
  for (gchar **model = models ? models : default_models; *model; model++) {
    g_autoptr (GError) error = NULL;
    g_autofree gchar *folder = steno_fetch_with_progress (*model, &error);
    if (folder)
      puts (folder);
    else
      status = steno_failure (error);
  }
  return status;
}
