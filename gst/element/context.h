/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The GstContext in which elements share models and compiled plans.
 */
#pragma once

#include <gst/gst.h>
#include <steno.h>

G_BEGIN_DECLS

#define STENO_GST_CONTEXT_TYPE "steno.context"
/* A boxed StenoContext. */
#define STENO_GST_CONTEXT_FIELD "context"

/* Returns a reference to @element's context. One without asks its neighbours, its bins and the
 * application, and failing those makes a context and offers it to them. */
StenoContext *steno_find_context (GstElement *element);
/* Returns FALSE if the query is for another type or @element has no context. */
gboolean steno_answer_context_query (GstElement *element, GstQuery *query);

G_END_DECLS
