/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * libFuzzer's entry points. The script beside this file builds and runs them.
 */
#include "fuzz-targets.h"

int LLVMFuzzerInitialize (int *argc, char ***argv);
int LLVMFuzzerTestOneInput (const guint8 *data, gsize size);

static const FuzzTarget *target = fuzz_targets;
static const gchar *folder;

int
LLVMFuzzerInitialize (int *argc, char ***argv)
{
  folder = g_getenv ("FUZZ_FOLDER");
  for (; target->file; target++) {
    g_autofree gchar *name = fuzz_get_name (target);

    if (g_strcmp0 (name, g_getenv ("FUZZ_FILE")) == 0)
      break;
  }
  if (!folder || !target->file)
    g_error ("Set FUZZ_FOLDER to a scratch folder and FUZZ_FILE to a name from fuzz-targets.c");
  g_log_set_always_fatal (G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  fuzz_prepare (target, folder);
  return 0;
}

int
LLVMFuzzerTestOneInput (const guint8 *data, gsize size)
{
  fuzz_run (target, folder, data, size);
  return 0;
}
