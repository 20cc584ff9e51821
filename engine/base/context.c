/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The context: a keyed store of whatever streams share, each object loaded once.
 */
#include "base/context.h"

#include "base/wait.h"

struct StenoContext {
  GMutex lock;
  GCond loaded;
  GHashTable *by_key; /* to the object, or to NULL while it is loading */
  GQueue entries;     /* newest first */
};

typedef struct {
  gpointer object;
  GDestroyNotify destroy;
} Entry;

G_DEFINE_BOXED_TYPE (StenoContext, steno_context, steno_context_ref, steno_context_unref)

StenoContext *
steno_context_new (void)
{
  StenoContext *context = g_atomic_rc_box_new0 (StenoContext);

  g_mutex_init (&context->lock);
  g_cond_init (&context->loaded);
  context->by_key = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  return context;
}

StenoContext *
steno_context_ref (StenoContext *context)
{
  return g_atomic_rc_box_acquire (context);
}

static void
entry_free (gpointer data)
{
  Entry *entry = data;

  if (entry->destroy)
    entry->destroy (entry->object);
  g_free (entry);
}

static void
context_clear (gpointer data)
{
  StenoContext *context = data;

  g_queue_clear_full (&context->entries, entry_free);
  g_hash_table_unref (context->by_key);
  g_cond_clear (&context->loaded);
  g_mutex_clear (&context->lock);
}

void
steno_context_unref (StenoContext *context)
{
  g_atomic_rc_box_release_full (context, context_clear);
}

gpointer
steno_context_obtain (StenoContext *context, const gchar *key, StenoLoadFunc load,
    gpointer user_data, GDestroyNotify destroy, GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&context->lock);
  Entry entry = { NULL, destroy };

  while (g_hash_table_lookup_extended (context->by_key, key, NULL, &entry.object)) {
    if (entry.object)
      return entry.object;
    if (!steno_wait (&context->loaded, &context->lock, cancellable, error))
      return NULL;
  }

  g_hash_table_insert (context->by_key, g_strdup (key), NULL);
  g_mutex_unlock (&context->lock);
  entry.object = load (user_data, cancellable, error);
  g_mutex_lock (&context->lock);

  if (entry.object) {
    g_hash_table_insert (context->by_key, g_strdup (key), entry.object);
    g_queue_push_head (&context->entries, g_memdup2 (&entry, sizeof entry));
  } else {
    g_hash_table_remove (context->by_key, key);
  }
  g_cond_broadcast (&context->loaded);
  return entry.object;
}
