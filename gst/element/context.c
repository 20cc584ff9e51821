/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finds or makes the shared context. GstElement and GstBin keep it, through NULL too, since it is
 * persistent.
 */
#include "gst/element/context.h"

/* Held from asking the bin to offering it a context, so that elements which start at the same time
 * on different threads do not each make one. A bus handler may start another element. */
static GRecMutex search_lock;

static StenoContext *
get_own (GstElement *element)
{
  g_autoptr (GstContext) context = gst_element_get_context (element, STENO_GST_CONTEXT_TYPE);
  StenoContext *shared = NULL;

  if (context != NULL) {
    gst_structure_get (gst_context_get_structure (context), STENO_GST_CONTEXT_FIELD,
        STENO_TYPE_CONTEXT, &shared, NULL);
  }
  return shared;
}

/* Returns whether to go on to the next pad. */
static gboolean
ask_peer (GstElement *element, GstPad *pad, gpointer user_data)
{
  g_autoptr (GstQuery) query = gst_query_new_context (STENO_GST_CONTEXT_TYPE);
  GstContext *context = NULL;

  if (gst_pad_peer_query (pad, query))
    gst_query_parse_context (query, &context);
  if (context != NULL)
    gst_element_set_context (element, context);
  return context == NULL;
}

static StenoContext *
offer_new (GstElement *element)
{
  GstContext *context = gst_context_new (STENO_GST_CONTEXT_TYPE, TRUE);
  StenoContext *shared = steno_context_new ();

  gst_structure_set (gst_context_writable_structure (context), STENO_GST_CONTEXT_FIELD,
      STENO_TYPE_CONTEXT, shared, NULL);
  gst_element_set_context (element, context);
  gst_element_post_message (element, gst_message_new_have_context (GST_OBJECT (element), context));
  return shared;
}

StenoContext *
steno_find_context (GstElement *element)
{
  StenoContext *shared = get_own (element);

  if (shared != NULL)
    return shared;
  gst_element_foreach_pad (element, ask_peer, NULL);

  g_autoptr (GRecMutexLocker) locker = g_rec_mutex_locker_new (&search_lock);

  shared = get_own (element);
  if (shared != NULL)
    return shared;
  gst_element_post_message (
      element, gst_message_new_need_context (GST_OBJECT (element), STENO_GST_CONTEXT_TYPE));
  shared = get_own (element);
  return shared ? shared : offer_new (element);
}

gboolean
steno_answer_context_query (GstElement *element, GstQuery *query)
{
  const gchar *type;

  if (!gst_query_parse_context_type (query, &type) || !g_str_equal (type, STENO_GST_CONTEXT_TYPE))
    return FALSE;

  g_autoptr (GstContext) context = gst_element_get_context (element, type);

  if (context != NULL)
    gst_query_set_context (query, context);
  return context != NULL;
}
