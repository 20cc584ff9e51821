/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The commands of `steno`. Each takes its own arguments and returns the exit status.
 */
#pragma once

#include <glib.h>

enum {
  STENO_EXIT_OK = 0,
  STENO_EXIT_FAILED = 1,
  STENO_EXIT_USAGE = 2,
};

int steno_command_transcribe (gchar **args);
int steno_command_serve (gchar **args);
int steno_command_fetch (gchar **args);
int steno_command_devices (gchar **args);

/* Parses @args, whose first is the command's name. On failure it has told the user. */
gboolean steno_parse_arguments (GOptionContext *context, gchar **args);
/* Tells the user, and returns STENO_EXIT_USAGE. */
int steno_usage_error (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
/* Tells the user, and returns STENO_EXIT_FAILED. */
int steno_failure (const GError *error);
