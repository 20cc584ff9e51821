/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The context: one load for many callers, and orderly destruction.
 */
#include "base/context.h"
#include "rig.h"

static GString *destroyed;
static gint n_loads, may_finish;

static void
destroy (gpointer name)
{
  g_string_append (destroyed, name);
}

static gpointer
load (gpointer name, GCancellable *cancellable, GError **error)
{
  g_atomic_int_inc (&n_loads);
  RIG_WAIT_UNTIL (g_atomic_int_get (&may_finish));
  return g_cancellable_set_error_if_cancelled (cancellable, error) ? NULL : name;
}

static gpointer
obtain_a (gpointer context)
{
  return steno_context_obtain (context, "a", load, "a", destroy, NULL, NULL);
}

static gpointer
load_b_with_c (gpointer context, GCancellable *cancellable, GError **error)
{
  steno_context_obtain (context, "c", load, "c", destroy, NULL, NULL);
  return "b";
}

static void
test_context (void)
{
  StenoContext *context = steno_context_new ();
  g_autoptr (GCancellable) cancelled = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  GThread *threads[4];

  destroyed = g_string_new (NULL);
  g_cancellable_cancel (cancelled);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("obtain", obtain_a, context);
  RIG_WAIT_UNTIL (g_atomic_int_get (&n_loads) > 0);
  g_assert_null (steno_context_obtain (context, "a", load, "a", destroy, cancelled, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_atomic_int_set (&may_finish, TRUE);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    g_assert_cmpstr (g_thread_join (threads[i]), ==, "a");
  g_assert_cmpint (n_loads, ==, 1);

  /* A failure is not kept, and a load may obtain what it depends on. */
  g_assert_null (steno_context_obtain (context, "b", load, "b", destroy, cancelled, NULL));
  g_assert_nonnull (
      steno_context_obtain (context, "b", load_b_with_c, context, destroy, NULL, NULL));

  g_boxed_free (STENO_TYPE_CONTEXT, g_boxed_copy (STENO_TYPE_CONTEXT, context));
  g_assert_cmpstr (destroyed->str, ==, "");
  steno_context_unref (context);
  g_assert_cmpstr (destroyed->str, ==, "bca");
  g_string_free (destroyed, TRUE);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/context/loads-once-and-destroys-in-order", test_context);
  return g_test_run ();
}
