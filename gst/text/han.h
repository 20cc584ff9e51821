/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The two scripts of Chinese. A prompt leads Whisper to one of them, but does not bind it.
 */
#pragma once

#include <glib.h>

/* Replaces the characters of @text that only the other @script has. That is one of
 * steno_language_get_script, and NULL changes nothing. The text does not grow. */
void steno_han_convert (const gchar *script, gchar *text);
