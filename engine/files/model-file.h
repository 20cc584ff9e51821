/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reading the untrusted files of a model, and saying what is wrong with them.
 */
#pragma once

#include "base/io.h"
#include "steno.h"

#define STENO_MAX_TEXT_FILE_BYTES ((gsize) 16 << 20)

#define STENO_REMEDY_DAMAGED "Delete it and download it again"
#define STENO_REMEDY_MISMATCH "Use the files of one checkpoint together, unchanged"
#define STENO_REMEDY_OTHER_MODEL                                                                   \
  "Choose a Whisper or Parakeet TDT checkpoint in Hugging Face's safetensors format, such as "     \
  "openai/whisper-base or nvidia/parakeet-tdt-0.6b-v3"

/* Sets STENO_ERROR_BAD_MODEL to "path: cause. remedy." and returns FALSE. */
gboolean steno_model_file_fail (GError **error, const gchar *path, const gchar *remedy,
    const gchar *cause_format, ...) G_GNUC_PRINTF (4, 5);
/* Fails, with a better error than a parser's, if @path is something that is often mistaken for a
 * model's file: a git-lfs pointer, a web page, another engine's format. */
gboolean steno_model_file_check_format (const gchar *path, GError **error);
/* Sets the error for a @folder that lacks the file @name, by what it holds instead. */
void steno_model_file_explain_missing (const gchar *folder, const gchar *name, GError **error);

/* Whether @name is in @folder and is not a broken link. */
gboolean steno_model_file_exists (const gchar *folder, const gchar *name);
/* Opens a regular file, or returns -1. */
StenoFd steno_model_file_open (const gchar *path, guint64 *size, GError **error);
/* Returns valid UTF-8 without a byte order mark. */
gchar *steno_model_file_read_text (const gchar *path, GError **error);
/* Adds to @checksum what changes when the file does, without reading it. */
void steno_model_file_fingerprint (const gchar *path, GChecksum *checksum);

/* Whether @text is exactly @n_digits lower-case hexadecimal digits. */
gboolean steno_is_hex (const gchar *text, gsize n_digits);
