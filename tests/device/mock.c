/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The module that stands in for the metal, rocm and other kinds.
 */
#include "mock.h"

#include <math.h>

STENO_API Mock mock = { .n_cards = 1, .cards = { { .n_lanes = 1, .free_bytes = G_MAXUINT64 } } };

typedef struct {
  MockCard *card;
  gpointer cpu;
  GMutex cpu_lock; /* the CPU has one lane */
} Device;

#define CPU (steno_cpu_backend_get_table ())

static gpointer
cpu_of (gpointer device)
{
  return ((Device *) device)->cpu;
}

static gboolean
check (gboolean ok, StenoError code, const gchar *message, GError **error)
{
  if (!ok)
    g_set_error_literal (error, STENO_ERROR, (gint) code, message);
  return ok;
}

static gboolean
check_present (MockCard *card, GError **error)
{
  return check (!g_atomic_int_get (&card->lost), STENO_ERROR_DEVICE_FAILED, "card lost", error);
}

static gboolean
mock_sees_hardware (void)
{
  return !mock.no_sign_of_hardware;
}

static gboolean
mock_enumerate (GArray *infos, GError **error)
{
  mock.n_enumerations++;
  for (guint i = 0; i < mock.n_cards; i++) {
    StenoDeviceInfo info = {
      .name = "mock", .type = mock.cards[i].type, .uuid = { mock.cards[i].uuid }
    };

    g_array_append_val (infos, info);
  }
  return check (!mock.broken_driver, STENO_ERROR_DEVICE_FAILED, "driver too old", error) &&
      check (mock.n_cards > 0, STENO_ERROR_NO_DEVICE, "no card", error);
}

static gpointer
mock_open (guint index, const StenoDeviceOptions *options, StenoCaptureRecord *record,
    guint *n_lanes, GError **error)
{
  StenoDeviceOptions one_thread = { .n_threads = 1 };
  Device *device;

  if (!check_present (&mock.cards[index], error))
    return NULL;
  device = g_new0 (Device, 1);
  device->card = &mock.cards[index];
  device->cpu = CPU->open (0, &one_thread, record, n_lanes, error);
  g_mutex_init (&device->cpu_lock);
  g_atomic_int_inc (&device->card->n_open);
  *n_lanes = device->card->n_lanes;
  return device;
}

static void
mock_close (gpointer data)
{
  Device *device = data;

  g_atomic_int_add (&device->card->n_open, -1);
  CPU->close (device->cpu);
  g_mutex_clear (&device->cpu_lock);
  g_free (device);
}

static guint64
mock_get_free_bytes (gpointer device)
{
  return ((Device *) device)->card->free_bytes;
}

static StenoPrecision
mock_resolve_precision (gpointer device, StenoPrecision wanted)
{
  return CPU->resolve_precision (cpu_of (device), wanted);
}

static gpointer
mock_load_weights (gpointer device, const StenoWeights *weights, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  g_atomic_int_inc (&((Device *) device)->card->n_weight_loads);
  return CPU->load_weights (cpu_of (device), weights, precision, cancellable, error);
}

static void
mock_free_weights (gpointer device, gpointer weights)
{
  CPU->free_weights (cpu_of (device), weights);
}

static gpointer
mock_new_state (gpointer device, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error)
{
  if (!check (!((Device *) device)->card->no_states, STENO_ERROR_OUT_OF_MEMORY, "full", error))
    return NULL;
  return CPU->new_state (cpu_of (device), caches, n_caches, precision, error);
}

static void
mock_free_state (gpointer device, gpointer state)
{
  CPU->free_state (cpu_of (device), state);
}

static gboolean
mock_read_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    float *rows, GError **error)
{
  MockCard *card = ((Device *) device)->card;

  g_atomic_int_inc (&card->n_cache_reads);
  if (!check_present (card, error) ||
      !CPU->read_cache (cpu_of (device), state, cache, first_row, n_rows, rows, error))
    return FALSE;
  if (card->nan_caches)
    rows[0] = NAN;
  return TRUE;
}

static gboolean
mock_write_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    const float *rows, GError **error)
{
  return check_present (((Device *) device)->card, error) &&
      CPU->write_cache (cpu_of (device), state, cache, first_row, n_rows, rows, error);
}

static gpointer
mock_compile (gpointer device, const StenoGraph *graph, gpointer weights,
    const StenoProfile *profile, GError **error)
{
  MockCard *card = ((Device *) device)->card;

  if (!check (card->max_rows == 0 || graph->n_rows <= card->max_rows, STENO_ERROR_OUT_OF_MEMORY,
          "full", error))
    return NULL;
  g_atomic_int_inc (&card->n_plans);
  return CPU->compile (cpu_of (device), graph, weights, profile, error);
}

static void
mock_free_plan (gpointer device, gpointer plan)
{
  g_atomic_int_add (&((Device *) device)->card->n_plans, -1);
  CPU->free_plan (cpu_of (device), plan);
}

static gboolean
mock_run (gpointer data, gpointer plan, const StenoRun *run, GError **error)
{
  Device *device = data;
  MockCard *card = device->card;
  StenoRun on_cpu = *run;
  gboolean ok;

  g_atomic_int_inc (&card->n_runs);
  if (g_atomic_int_get (&card->runs_until_lost) &&
      g_atomic_int_dec_and_test (&card->runs_until_lost))
    g_atomic_int_set (&card->lost, TRUE);
  if ((card->on_run && !card->on_run (run, error)) || !check_present (card, error))
    return FALSE;
  if (card->delay_us > 0)
    g_usleep (card->delay_us);

  on_cpu.lane = 0;
  g_mutex_lock (&device->cpu_lock);
  ok = CPU->run (device->cpu, plan, &on_cpu, error);
  g_mutex_unlock (&device->cpu_lock);
  if (card->wrong)
    ((float *) run->outputs[0])[STENO_PICK_RAW] += 0.5f;
  run->counters->dispatches += 100;
  return ok;
}

const StenoBackend *
steno_backend_get_table (void)
{
  static const StenoBackend table = {
    .abi = STENO_BACKEND_ABI,
    .enumerate = mock_enumerate,
    .open = mock_open,
    .close = mock_close,
    .get_free_bytes = mock_get_free_bytes,
    .resolve_precision = mock_resolve_precision,
    .load_weights = mock_load_weights,
    .free_weights = mock_free_weights,
    .new_state = mock_new_state,
    .free_state = mock_free_state,
    .read_cache = mock_read_cache,
    .write_cache = mock_write_cache,
    .compile = mock_compile,
    .free_plan = mock_free_plan,
    .run = mock_run,
    .sees_hardware = mock_sees_hardware,
  };

  return &table;
}
