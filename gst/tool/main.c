/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The `steno` command: picks a subcommand and runs it.
 */
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "gst/tool/commands.h"
#include "gst/tool/console.h"

static const struct {
  const gchar *name;
  int (*run) (gchar **args);
  const gchar *summary;
} commands[] = {
  { "transcribe", steno_command_transcribe,
      "Turn files, the microphone or the desktop's sound into text or subtitles" },
  { "serve", steno_command_serve,
      "Transcribe for clients of OpenAI's API, Home Assistant, a browser or TCP" },
  { "fetch", steno_command_fetch, "Download models ahead of time" },
  { "devices", steno_command_devices, "List compute devices and microphones" },
};

int
steno_usage_error (const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  va_end (args);

  steno_console_say (
      "steno: %s\nTry '%s --help'.", text, g_get_prgname () ? g_get_prgname () : "steno");
  return STENO_EXIT_USAGE;
}

int
steno_failure (const GError *error)
{
  steno_console_say ("steno: %s", error->message);
  return STENO_EXIT_FAILED;
}

gboolean
steno_parse_arguments (GOptionContext *context, gchar **args)
{
  g_autoptr (GError) error = NULL;
  g_auto (GStrv) rest = g_strdupv (args);

  if (!g_option_context_parse_strv (context, &rest, &error))
    steno_usage_error ("%s", error->message);
  else if (rest[1])
    steno_usage_error ("Unexpected argument '%s'", rest[1]);
  else
    return TRUE;
  return FALSE;
}

static void
print_help (FILE *to)
{
  fputs ("Usage: steno COMMAND [OPTION...]\n\nCommands:\n", to);
  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++)
    fprintf (to, "  %-12s%s\n", commands[i].name, commands[i].summary);
  fputs ("\nExamples:\n"
         "  steno transcribe talk.mp4 -o talk.srt\n"
         "  steno transcribe --mic\n"
         "\n'steno COMMAND --help' lists a command's options, and 'steno --version' the version.\n",
      to);
}

/* Only the character set follows the locale: numbers keep their decimal point. Where it is ASCII,
 * as in a bare container, GLib would refuse a prompt with an accent. */
static void
set_character_set (void)
{
  setlocale (LC_CTYPE, "");
  if (g_str_equal (nl_langinfo (CODESET), "ANSI_X3.4-1968"))
    setlocale (LC_CTYPE, "C.UTF-8");
}

int
main (int argc, char **argv)
{
  set_character_set ();
  g_set_application_name ("Steno");
  /* Past a file size limit, fail the write and clean up. */
  signal (SIGXFSZ, SIG_IGN);

  if (argc < 2) {
    print_help (stderr);
    return STENO_EXIT_USAGE;
  }
  if (g_strv_contains ((const gchar *[]){ "--help", "-h", "help", NULL }, argv[1])) {
    print_help (stdout);
    return STENO_EXIT_OK;
  }
  if (g_str_equal (argv[1], "--version")) {
    puts ("steno " STENO_VERSION);
    return STENO_EXIT_OK;
  }

  for (gsize i = 0; i < G_N_ELEMENTS (commands); i++) {
    if (g_str_equal (argv[1], commands[i].name)) {
      g_autofree gchar *name = g_strconcat ("steno ", argv[1], NULL);
      g_set_prgname (name);
      return commands[i].run (argv + 1);
    }
  }
  if (g_file_test (argv[1], G_FILE_TEST_IS_REGULAR))
    return steno_usage_error ("To transcribe that file, run: steno transcribe '%s'", argv[1]);
  return steno_usage_error ("Unknown command '%s'", argv[1]);
}
