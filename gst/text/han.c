/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gst/text/han.h"

#include <unicode/ucnv.h>
#include <unicode/uset.h>
#include <unicode/utrans.h>

#define CHARACTER_BYTES 3 /* of all the common ones, in UTF-8 */

typedef struct {
  const gchar *charset;
  const UChar *transform;
  USet *own; /* both scripts use many characters that the transform would change */
  UTransliterator *transliterator;
} Script;

static Script simplified = { "GB2312", u"Hant-Hans" }, traditional = { "Big5", u"Hans-Hant" };
G_LOCK_DEFINE_STATIC (scripts);

static gunichar
convert (Script *script, gunichar c)
{
  UErrorCode status = U_ZERO_ERROR;
  UChar text[4] = { (UChar) c };
  int32_t length = 1, limit = 1;

  if (!script->own) {
    UConverter *converter = ucnv_open (script->charset, &status);

    script->own = uset_openEmpty ();
    ucnv_getUnicodeSet (converter, script->own, UCNV_ROUNDTRIP_SET, &status);
    ucnv_close (converter);
  }
  if (uset_contains (script->own, (UChar32) c))
    return c;
  if (!script->transliterator)
    script->transliterator =
        utrans_openU (script->transform, -1, UTRANS_FORWARD, NULL, 0, NULL, &status);
  utrans_transUChars (
      script->transliterator, text, &length, G_N_ELEMENTS (text), 0, &limit, &status);
  return U_SUCCESS (status) && length == 1 ? text[0] : c;
}

void
steno_han_convert (const gchar *script, gchar *text)
{
  for (; script && *text; text = g_utf8_next_char (text)) {
    gunichar c = g_utf8_get_char (text);

    if (g_unichar_get_script (c) != G_UNICODE_SCRIPT_HAN ||
        g_unichar_to_utf8 (c, NULL) != CHARACTER_BYTES)
      continue;
    G_LOCK (scripts);
    c = convert (g_str_equal (script, "Hans") ? &simplified : &traditional, c);
    G_UNLOCK (scripts);
    if (g_unichar_to_utf8 (c, NULL) == CHARACTER_BYTES)
      g_unichar_to_utf8 (c, text);
  }
}
