/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "models/whisper/checkpoint.h"

#define STENO_LANGUAGE_AUTO (-1)
#define STENO_WHISPER_N_LANGUAGES 100

/* The code of the language whose token is start + 1 + @index. English is 0. */
const gchar *steno_whisper_language_get_code (guint index);
/* The sorted codes, then NULL. Free the array alone. */
const gchar **steno_whisper_list_languages (const StenoWhisperConfig *config);
/* A sentence that leads the model to the script that @tag asks for, or "". */
const gchar *steno_whisper_language_get_primer (const gchar *tag);
/* Reads a BCP 47 @tag in any case and with either separator; NULL, "" and "auto" give
 * STENO_LANGUAGE_AUTO. The error for one that the model lacks lists those it has. */
gboolean steno_whisper_language_parse (
    const StenoWhisperConfig *config, const gchar *tag, gint *index, GError **error);
