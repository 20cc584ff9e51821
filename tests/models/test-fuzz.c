/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Seeded mutations of each file that the engine parses.
 */
#include "common.h"
#include "fuzz-targets.h"

#define N_RUNS 400

static void
mutate (GString *data, GRand *rand)
{
  static const gchar *const pieces[] = { "\"", "\\", "{", "}", "[", "]", ",", ":", "-", "0", "9",
    " ", "\n", "null", "1e999", "4294967296", "\\u0000", "\\ud83d", "\\ud83d\\ude00", "\xff", "../",
    "[]" };
  const gchar *piece = pieces[g_rand_int_range (rand, 0, G_N_ELEMENTS (pieces))];
  gint at = g_rand_int_range (rand, 0, (gint) data->len);
  gint length = g_rand_int_range (rand, 0, MIN ((gint) data->len - at, 16));

  switch (g_rand_int_range (rand, 0, 6)) {
    case 0:
      data->str[at] = (gchar) g_rand_int (rand);
      break;
    case 1:
      g_string_insert (data, at, piece);
      break;
    case 2:
      g_string_overwrite (data, at, piece);
      break;
    case 3:
      g_string_erase (data, at, length);
      break;
    case 4:
      g_string_insert_len (data, g_rand_int_range (rand, 0, at + 1), data->str + at, length);
      break;
    default:
      /* Another number keeps the syntax, so it reaches the checks behind the parser. */
      at += (gint) strcspn (data->str + at, "0123456789");
      if (data->str[at])
        data->str[at] = (gchar) g_rand_int_range (rand, '0', '9' + 1);
  }
}

static void
test_target (gconstpointer data)
{
  const FuzzTarget *target = data;
  g_autoptr (StenoTestFolder) folder = steno_test_folder_new ();
  g_autoptr (GRand) rand = g_rand_new_with_seed (g_str_hash (target->file));
  g_autoptr (GString) seed = NULL;
  guint n_accepted = 0;

  fuzz_prepare (target, folder);
  seed = read_file (folder, target->file);
  g_assert_true (fuzz_run (target, folder, seed->str, seed->len));
  for (guint run = 0; run < N_RUNS; run++) {
    g_autoptr (GString) input = g_string_new_len (seed->str, (gssize) seed->len);

    for (guint i = 0; i <= run % 3; i++)
      mutate (input, rand);
    n_accepted += fuzz_run (target, folder, input->str, input->len);
  }
  g_test_message ("%u of %u were accepted", n_accepted, N_RUNS);
  g_assert_true (n_accepted > 0 && n_accepted < N_RUNS);
}

void
add_fuzz_tests (void)
{
  for (const FuzzTarget *target = fuzz_targets; target->file; target++) {
    g_autofree gchar *name = fuzz_get_name (target);
    g_autofree gchar *path = g_strconcat ("/fuzz/", name, NULL);

    g_test_add_data_func (path, target, test_target);
  }
}
