/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The two scripts of Chinese. A prompt leads Whisper to one of them, but does not bind it.
 */
#pragma once

#include <glib.h>

typedef enum {
  STENO_HAN_ANY,
  STENO_HAN_SIMPLIFIED,
  STENO_HAN_TRADITIONAL,
} StenoHanScript;

/* The one that a language @tag asks for. It may be NULL. */
StenoHanScript steno_han_script_from_tag (const gchar *tag);
/* Replaces the characters of @text that only the other script has. The text does not grow. */
void steno_han_convert (StenoHanScript script, gchar *text);
