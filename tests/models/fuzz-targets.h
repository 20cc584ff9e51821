/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One entry point a parser, for the suite's seeded mutations and for libFuzzer. Each takes any
 * bytes in the place of one file of a small, sound checkpoint.
 */
#pragma once

#include "support.h"

typedef struct {
  const gchar *file;
  /* Returns whether the parser accepted the folder, and aborts if it broke a promise. */
  gboolean (*run) (const gchar *folder, GError **error);
  gboolean is_parakeet;
} FuzzTarget;

/* Ends with a NULL file. */
extern const FuzzTarget fuzz_targets[];

/* Its file, after "parakeet-" for that family. */
gchar *fuzz_get_name (const FuzzTarget *target);
/* Writes the checkpoint, whose own @target->file is the seed. */
void fuzz_prepare (const FuzzTarget *target, const gchar *folder);
gboolean fuzz_run (const FuzzTarget *target, const gchar *folder, gconstpointer data, gsize size);
