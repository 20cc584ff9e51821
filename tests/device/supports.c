/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Placing a stream when a back end lacks one of its ops.
 */
#include "device/plan.h"
#include "rig.h"

static StenoOpCode lacking;

static gboolean
supports (const StenoGraph *graph, GError **error)
{
  for (guint i = 0; i < graph->ops->len; i++)
    if (steno_graph_op (graph, i)->code == lacking)
      return steno_backend_refuse_op (steno_graph_op (graph, i), error);
  return TRUE;
}

static MockCard *
reset_cards_without (StenoOpCode code)
{
  static StenoBackend table;
  MockCard *mocks = rig_reset_cards ();
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  lacking = code;
  steno_registry_find_cards (STENO_BACKEND_OTHER, STENO_BACKEND_MASK_ALL, FALSE, cards, NULL);
  table = *((StenoCard *) cards->pdata[0])->backend;
  table.supports = supports;
  for (guint i = 0; i < cards->len; i++)
    ((StenoCard *) cards->pdata[i])->backend = &table;
  return mocks;
}

static void
assert_untouched (const MockCard *cards)
{
  for (guint i = 0; i < MOCK_MAX_CARDS; i++)
    g_assert_cmpint (cards[i].n_open + cards[i].n_runs + cards[i].n_weight_loads, ==, 0);
}

/* Only the toy's last stage embeds. The rig aborts on a warning. */
static void
test_auto_passes_over (void)
{
  MockCard *cards = reset_cards_without (STENO_OP_EMBED);
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoSeat) seat = NULL;
  StenoStreamOptions options;

  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  seat = toy_seat_new (context, &options);
  g_assert_true (g_str_has_prefix (toy_seat_get_stats (seat).device, "cpu:0"));
  assert_untouched (cards);
}

static void
test_forced_fails (void)
{
  MockCard *cards = reset_cards_without (STENO_OP_EMBED);
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (GError) error = NULL;
  StenoStreamOptions options;

  rig_options_init (&options, STENO_BACKEND_OTHER, NULL);
  g_assert_null (steno_seat_new (context, &toy_network, &options, NULL, &error));
  rig_assert_error (error, STENO_ERROR_NO_DEVICE, "other:? mock: *lacks the op \"embed\"*cpu");
  assert_untouched (cards);
}

static void
test_unneeded_op (void)
{
  g_autoptr (StenoContext) context = steno_context_new ();
  g_autoptr (StenoSeat) seat = NULL;
  g_autoptr (StenoDevice) device = NULL;
  g_autoptr (GError) error = NULL;
  StenoStreamOptions options;

  reset_cards_without (STENO_OP_PRODUCT);
  rig_options_init (&options, STENO_BACKEND_AUTO, NULL);
  seat = toy_seat_new (context, &options);
  g_assert_true (g_str_has_prefix (toy_seat_get_stats (seat).device, "other:"));

  device = steno_device_open_index (STENO_BACKEND_OTHER, 0, NULL, NULL);
  g_assert_null (steno_product_compile (1, 1, 1, device, &error));
  rig_assert_error (error, STENO_ERROR_NO_DEVICE, "*lacks the op \"product\"");
}

int
main (int argc, char **argv)
{
  rig_init (&argc, &argv);
  g_test_add_func ("/supports/auto-passes-over", test_auto_passes_over);
  g_test_add_func ("/supports/forced-fails", test_forced_fails);
  g_test_add_func ("/supports/unneeded-op", test_unneeded_op);
  return g_test_run ();
}
