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
  while (target->file && g_strcmp0 (target->file, g_getenv ("FUZZ_FILE")) != 0)
    target++;
  if (!folder || !target->file)
    g_error ("Set FUZZ_FOLDER to a scratch folder and FUZZ_FILE to a file in fuzz-targets.c");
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
