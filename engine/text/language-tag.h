/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From the BCP 47 tags that users write to the codes that models know.
 */
#pragma once

#include "steno.h"

#define STENO_REMEDY_LANGUAGE "Use auto or one of"

/* Sets @code to the member of @known, which ends with NULL, that @tag names in any case and with
 * either separator. NULL, "" and "auto" give NULL. The error lists @known after @remedy. */
gboolean steno_language_find (const gchar *tag, const gchar *const *known, const gchar *remedy,
    const gchar **code, GError **error);
