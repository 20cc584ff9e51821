/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "steno.h"

typedef gpointer (*StenoLoadFunc) (gpointer user_data, GCancellable *cancellable, GError **error);

/* Returns the object that @context keeps under @key, loading it if need be. Callers with one key
 * wait, cancellably, for a single load; a failure is not kept. Objects are destroyed with the
 * context, newest first. */
gpointer steno_context_obtain (StenoContext *context, const gchar *key, StenoLoadFunc load,
    gpointer user_data, GDestroyNotify destroy, GCancellable *cancellable, GError **error);
