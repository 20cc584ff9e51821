/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Puts the names of a multipart body's parts in double quotes, as it streams by. .NET leaves them
 * out, as MIME allows, and libmicrohttpd then finds no name. No byte of a part's content changes.
 */
#pragma once

#include <glib.h>

typedef struct StenoQuoter StenoQuoter;

/* NULL unless the type is a form's and ends with its boundary, as libmicrohttpd needs. */
StenoQuoter *steno_quoter_new (const gchar *content_type);
void steno_quoter_free (StenoQuoter *self);
void steno_quoter_push (StenoQuoter *self, const gchar *bytes, gsize n_bytes);
/* The next piece of the new body. Until @is_last, a few KiB may be held back. */
GString *steno_quoter_pull (StenoQuoter *self, gboolean is_last);
