/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The multipart form of an upload. Its file goes to disk as it comes, and nothing else is large.
 */
#pragma once

#include "gst/tool/serve/http/request.h"

typedef struct StenoForm StenoForm;

/* Checks the request's headers. */
StenoForm *steno_form_new (StenoRequest *request, GError **error);
void steno_form_free (StenoForm *self);
gboolean steno_form_add (StenoForm *self, const gchar *bytes, gsize n_bytes, GError **error);
/* Checks that the form is whole, has a file, and that its fields are text. */
gboolean steno_form_finish (StenoForm *self, GError **error);

/* The part "file", open at its start. It has no name on the disk, and stays the form's. */
int steno_form_get_file (const StenoForm *self);
/* The last value of a field; NULL if it is absent or empty. */
const gchar *steno_form_get (const StenoForm *self, const gchar *name);
/* All values of NAME and NAME[]. */
GStrv steno_form_get_all (const StenoForm *self, const gchar *name);
