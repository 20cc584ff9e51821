/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * However a multipart body is cut, only the names in its parts' headers change.
 */
#include "gst/tool/serve/http/quoter.h"

#define TYPE "multipart/form-data; boundary=\"b 1\""
#define DELIMITER "\r\n--b 1"
#define DISPOSITION "\r\nContent-Disposition: form-data"

static void
append_any (GString *text, GRand *chance, const gchar *const *pieces, gint n_pieces)
{
  for (gint n = g_rand_int_range (chance, 0, 40); n > 0; n--) {
    const gchar *piece = pieces[g_rand_int_range (chance, 0, n_pieces)];
    g_string_append_len (text, piece, MAX (strlen (piece), 1));
  }
}

static GString *
quote_in_pieces (const GString *body, GRand *chance, gint max_piece_bytes)
{
  StenoQuoter *quoter = steno_quoter_new (TYPE);
  GString *output = g_string_new (NULL);

  for (gsize done = 0; done < body->len;) {
    gsize n_bytes = g_rand_int_range (chance, 1, max_piece_bytes + 1);

    n_bytes = MIN (n_bytes, body->len - done);
    steno_quoter_push (quoter, body->str + done, n_bytes);
    done += n_bytes;

    g_autoptr (GString) piece = steno_quoter_pull (quoter, done == body->len);
    g_string_append_len (output, piece->str, (gssize) piece->len);
    g_assert_cmpuint (output->len + 9000, >, done);
  }
  steno_quoter_free (quoter);
  return output;
}

static void
test_only_names_change (void)
{
  static const gchar *const headers[][2] = {
    { "; name=file; filename=a.wav", "; name=\"file\"; filename=a.wav" },
    { ";name=\"a; name=b\"", "; name=\"a; name=b\"" },
    { "; filename=\"\xff; name=b\"; name=a[]", "; filename=\"\xff; name=b\"; name=\"a[]\"" },
  };
  static const gchar *const contents[] = { "", "\xff", "\r\n", "\r\n--b 2", "x--b 1",
    "\r\nContent-Disposition: form-data; name=a" };
  g_autoptr (GRand) chance = g_rand_new_with_seed (1);

  for (gint i = 0; i < 300; i++) {
    g_autoptr (GString) body = g_string_new (NULL);
    g_autoptr (GString) expected = g_string_new (NULL);

    for (gint part = 0; part < 3; part++) {
      const gchar *const *header = headers[g_rand_int_range (chance, 0, G_N_ELEMENTS (headers))];
      g_autoptr (GString) content = g_string_new (NULL);

      append_any (content, chance, contents, G_N_ELEMENTS (contents));
      g_string_append_printf (body, DELIMITER DISPOSITION "%s\r\n\r\n", header[0]);
      g_string_append_printf (expected, DELIMITER DISPOSITION "%s\r\n\r\n", header[1]);
      g_string_append_len (body, content->str, (gssize) content->len);
      g_string_append_len (expected, content->str, (gssize) content->len);
    }
    g_string_append (g_string_erase (body, 0, 2), DELIMITER "--\r\n");
    g_string_append (expected, DELIMITER "--\r\n");

    g_autoptr (GString) output = quote_in_pieces (body, chance, 1 + i);
    g_assert_cmpmem (output->str, output->len, expected->str, expected->len);
  }
}

static void
test_junk_does_not_depend_on_its_cuts (void)
{
  g_autofree gchar *long_line = g_strnfill (3000, 'a');
  const gchar *const pieces[] = { "", "\"", "\r\n", "\r\n\r\n", DELIMITER, "; name=", ";", "\xff",
    long_line };
  g_autoptr (GRand) chance = g_rand_new_with_seed (2);

  for (gint i = 0; i < 300; i++) {
    g_autoptr (GString) body = g_string_new (DELIMITER);

    append_any (body, chance, pieces, G_N_ELEMENTS (pieces));

    g_autoptr (GString) whole = quote_in_pieces (body, chance, 1 << 30);
    g_autoptr (GString) output = quote_in_pieces (body, chance, 50 + i);
    g_assert_cmpmem (output->str, output->len, whole->str, whole->len);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/quoter/only-names-change", test_only_names_change);
  g_test_add_func ("/quoter/junk", test_junk_does_not_depend_on_its_cuts);
  return g_test_run ();
}
