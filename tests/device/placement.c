/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The strategies as pure functions.
 */
#include "device/placement.h"

#define ROUND_ROBIN STENO_DISTRIBUTION_ROUND_ROBIN
#define LOAD_BALANCED STENO_DISTRIBUTION_LOAD_BALANCED
#define DATA_LOCAL STENO_DISTRIBUTION_DATA_LOCAL
#define SINGLE_DEVICE STENO_DISTRIBUTION_SINGLE_DEVICE

static const StenoDemand demand = { .work = 1, .model_bytes = 100, .state_bytes = 10 };

static StenoCardStatus
idle (gdouble speed)
{
  return (StenoCardStatus){ .speed = speed, .free_bytes = 1000 };
}

static void
add_streams (StenoCardStatus *device, gint n)
{
  device->n_streams += n;
  device->load = device->live_load = device->n_streams * demand.work / device->speed;
  device->free_bytes -= n * demand.state_bytes + (device->holds_model ? 0 : demand.model_bytes);
  device->holds_model = TRUE;
}

/* Places live streams one after another. @expected has a device's number for each. */
static void
assert_places (
    StenoDistribution strategy, StenoCardStatus a, StenoCardStatus b, const gchar *expected)
{
  StenoCardStatus devices[] = { a, b };
  gchar got[32] = "";

  for (guint i = 0; expected[i]; i++) {
    guint chosen = steno_placement_choose (strategy, devices, 2, &demand);

    add_streams (&devices[chosen], 1);
    devices[chosen].last_turn = i + 1;
    got[i] = (gchar) ('0' + chosen);
  }
  g_assert_cmpstr (got, ==, expected);
}

static void
test_unequal_speed (void)
{
  assert_places (ROUND_ROBIN, idle (3), idle (7), "01010101");
  assert_places (LOAD_BALANCED, idle (3), idle (7), "11011011");
  assert_places (DATA_LOCAL, idle (3), idle (7), "11111100");
  assert_places (SINGLE_DEVICE, idle (3), idle (7), "11111111");
}

static void
test_round_robin_refills (void)
{
  StenoCardStatus busy = idle (9);

  add_streams (&busy, 2);
  assert_places (ROUND_ROBIN, busy, idle (9), "1101");
}

static void
test_model_attracts (void)
{
  StenoCardStatus holder = idle (4);

  holder.holds_model = TRUE;
  assert_places (DATA_LOCAL, holder, idle (50), "000011");
  assert_places (LOAD_BALANCED, holder, idle (50), "111111");
}

static void
test_memory (void)
{
  StenoCardStatus small = idle (100);

  small.free_bytes = 125;
  assert_places (ROUND_ROBIN, small, idle (10), "010111");
  assert_places (LOAD_BALANCED, small, idle (10), "001111");
  assert_places (DATA_LOCAL, small, idle (10), "001111");
  assert_places (SINGLE_DEVICE, small, idle (10), "000000");
}

static void
test_reserve (void)
{
  StenoCardStatus reserve = idle (3), devices[] = { idle (10), idle (5), idle (20) };

  reserve.is_reserve = TRUE;
  assert_places (LOAD_BALANCED, reserve, idle (4), "1111001");
  assert_places (DATA_LOCAL, reserve, idle (4), "1111001");
  assert_places (ROUND_ROBIN, reserve, idle (4), "111111");
  assert_places (SINGLE_DEVICE, reserve, idle (4), "111111");
  /* One that cannot keep up with a single stream is no help. */
  reserve.speed = 0.5;
  assert_places (LOAD_BALANCED, reserve, idle (4), "1111111");

  devices[2].is_reserve = TRUE;
  add_streams (&devices[0], 9);
  g_assert_cmpuint (steno_placement_reconsider (LOAD_BALANCED, devices, 3, &demand, 0), ==, 1);
  add_streams (&devices[1], 4);
  g_assert_cmpuint (steno_placement_reconsider (LOAD_BALANCED, devices, 3, &demand, 0), ==, 2);
}

static void
test_reconsider (void)
{
  StenoCardStatus devices[] = { idle (10), idle (1), idle (10) };

  add_streams (&devices[0], 8);
  g_assert_cmpuint (steno_placement_reconsider (LOAD_BALANCED, devices, 3, &demand, 0), ==, 0);
  add_streams (&devices[0], 1);
  g_assert_cmpuint (steno_placement_reconsider (LOAD_BALANCED, devices, 3, &demand, 0), ==, 2);
  g_assert_cmpuint (steno_placement_reconsider (DATA_LOCAL, devices, 3, &demand, 0), ==, 2);
  g_assert_cmpuint (steno_placement_reconsider (ROUND_ROBIN, devices, 3, &demand, 0), ==, 0);
  g_assert_cmpuint (steno_placement_reconsider (SINGLE_DEVICE, devices, 3, &demand, 0), ==, 0);
  devices[2].free_bytes = 109;
  g_assert_cmpuint (steno_placement_reconsider (LOAD_BALANCED, devices, 3, &demand, 0), ==, 0);
}

static void
test_moves_come_to_rest (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (2);

  for (guint round = 0; round < 500; round++) {
    StenoCardStatus devices[4];
    guint n_moves = 0, n_streams = 0, n_still = 0;

    for (guint i = 0; i < 4; i++) {
      devices[i] = idle (g_rand_double_range (rand, 1, 20));
      add_streams (&devices[i], g_rand_int_range (rand, 0, 20));
      n_streams += devices[i].n_streams;
    }
    for (guint from = 0; n_still < 4; from = (from + 1) % 4) {
      guint to = steno_placement_reconsider (LOAD_BALANCED, devices, 4, &demand, from);

      add_streams (&devices[from], -1);
      add_streams (&devices[to], 1);
      n_still = to == from ? n_still + 1 : 0;
      n_moves += to != from;
      g_assert_cmpuint (n_moves, <=, n_streams);
    }
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/placement/unequal-speed", test_unequal_speed);
  g_test_add_func ("/placement/round-robin-refills", test_round_robin_refills);
  g_test_add_func ("/placement/model-attracts", test_model_attracts);
  g_test_add_func ("/placement/memory", test_memory);
  g_test_add_func ("/placement/reserve", test_reserve);
  g_test_add_func ("/placement/reconsider", test_reconsider);
  g_test_add_func ("/placement/moves-come-to-rest", test_moves_come_to_rest);
  return g_test_run ();
}
