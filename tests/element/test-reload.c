/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A host may unload libsteno, whose path is the argument, and load it again.
 */
#include <dlfcn.h>
#include <steno.h>

static void
test_reload (gconstpointer path)
{
  GType first = G_TYPE_INVALID;

  for (guint round = 0; round < 3; round++) {
    void *library = dlopen (path, RTLD_NOW);

    g_assert_nonnull (library);

    GType (*get_type) (void) = (GType (*) (void)) dlsym (library, "steno_context_get_type");

    if (round == 0)
      first = get_type ();
    g_assert_cmpuint (get_type (), ==, first);
    g_assert_cmpint (dlclose (library), ==, 0);
    /* GObject keeps pointers to the library's strings and functions. */
    g_assert_cmpstr (g_type_name (first), ==, "StenoContext");
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_assert_cmpint (argc, ==, 2);
  g_test_add_data_func ("/reload", argv[1], test_reload);
  return g_test_run ();
}
