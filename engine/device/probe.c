/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Taking turns to check and to time cards.
 */
#include "device/probe.h"

#include "base/wait.h"
#include "device/known-answers.h"
#include "device/plan.h"

/* Under steno_cards_lock. */
static gboolean probing;
static GCond probe_ended;

static gboolean
begin_probe (GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  while (probing)
    if (!steno_wait (&probe_ended, &steno_cards_lock, cancellable, error))
      return FALSE;
  probing = TRUE;
  return TRUE;
}

static void
end_probe (StenoCard *card, guint passed)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  card->trusted |= passed;
  probing = FALSE;
  g_cond_broadcast (&probe_ended);
}

/* Of CUDA's settings, one chooses other kernels. */
static guint
get_trust_bit (StenoDevice *device, StenoSuite suite, StenoPrecision precision)
{
  gboolean cooperates =
      device->card->kind == STENO_BACKEND_CUDA && device->options.cuda.enable_cooperative_groups;

  G_STATIC_ASSERT (STENO_PRECISION_INT8 < 4 && STENO_N_SUITES <= 4);
  return 1u << (8 * suite + 4 * cooperates + steno_device_resolve_precision (device, precision));
}

static gboolean
is_trusted (const StenoCard *card, guint bit)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return card->kind == STENO_BACKEND_CPU || (card->trusted & bit) != 0;
}

gboolean
steno_probe_check (StenoDevice *device, const StenoNetwork *network, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  gboolean ok = TRUE;

  for (StenoSuite suite = 0; ok && suite < STENO_N_SUITES; suite++) {
    guint bit = get_trust_bit (device, suite, precision);

    if (is_trusted (device->card, bit) || !steno_suite_is_needed (suite, network))
      continue;
    if (!begin_probe (cancellable, error))
      return FALSE;
    ok = is_trusted (device->card, bit) ||
        steno_suite_check (suite, device, precision, cancellable, error);
    end_probe (device->card, ok ? bit : 0);
  }
  return ok;
}

gboolean
steno_probe_time (StenoDevice *device, const StenoNetwork *network, StenoPrecision precision,
    const gchar *key, StenoSpeed *speed, GCancellable *cancellable, GError **error)
{
  gboolean ok;

  if (!begin_probe (cancellable, error))
    return FALSE;
  ok = steno_speed_recall (device->card, key, speed) ||
      steno_speed_measure (device, network, precision, key, speed, cancellable, error);
  end_probe (device->card, 0);
  return ok;
}
