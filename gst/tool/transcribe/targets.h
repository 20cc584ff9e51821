/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Which formats go to which files, by --output, --output-dir and --format.
 */
#pragma once

#include "gst/tool/formats/writer.h"

typedef struct {
  gchar *path; /* NULL for standard output */
  StenoFormat format;
} StenoTarget;

typedef struct {
  gchar **paths;   /* of --output, or NULL */
  gchar **formats; /* of --format, each a list with commas; or NULL */
  gchar *folder;
} StenoTargetOptions;

/* Returns the StenoTargets for @input, which is NULL for live sound. */
GArray *steno_targets_choose (
    const StenoTargetOptions *options, const gchar *input, GError **error);
