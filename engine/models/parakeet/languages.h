/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A checkpoint does not list its languages, and the model takes none. Its vocabulary tells which it
 * can write, and in what script each token is.
 */
#pragma once

#include "models/parakeet/model.h"

/* Sets the model's languages and scripts. */
void steno_parakeet_find_languages (StenoParakeet *model);
/* COMMON for NULL. */
GUnicodeScript steno_parakeet_language_get_script (const gchar *code);
