/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The names of languages.
 */
#pragma once

#include <glib.h>

/* The code for a name in English or in the language itself, such as "German" or "deutsch". Anything
 * else is returned as it is, for the model to judge. */
gchar *steno_language_get_code (const gchar *name);
/* In English and in lower case, as Whisper has it; or the code, if it is unknown. */
gchar *steno_language_get_name (const gchar *code);
