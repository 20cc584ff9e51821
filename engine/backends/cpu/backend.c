/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The CPU back end's table.
 */
#include "backends/cpu/cache.h"
#include "backends/cpu/cpu.h"
#include "backends/cpu/plan.h"
#include "backends/cpu/system.h"

#include <math.h>

/* Much past this, an update's products have too few blocks of columns to go round. More CPUs than
 * that do better to serve other streams. */
#define LANE_THREADS 8
#define MAX_THREADS 256

static gint level_limit = STENO_CPU_N_LEVELS;
static guint n_assumed_cpus;

static StenoCpuLevel
read_environment_limit (void)
{
  static gint has_warned;
  const gchar *wanted = g_getenv ("STENO_CPU_LEVEL");
  g_autoptr (GString) names = g_string_new (NULL);

  for (StenoCpuLevel level = 0; level < STENO_CPU_N_LEVELS; level++) {
    if (wanted && g_ascii_strcasecmp (wanted, steno_cpu_level_get_name (level)) == 0)
      return level;
    g_string_append_printf (names, " %s", steno_cpu_level_get_name (level));
  }
  if (wanted && *wanted && g_atomic_int_compare_and_exchange (&has_warned, FALSE, TRUE))
    g_warning ("Ignoring STENO_CPU_LEVEL=%s. The levels are:%s.", wanted, names->str);
  return STENO_CPU_N_LEVELS - 1;
}

void
steno_cpu_backend_limit_level (StenoCpuLevel level)
{
  g_atomic_int_set (&level_limit, level);
}

StenoCpuLevel
steno_cpu_backend_get_level (void)
{
  StenoCpuLevel limit = g_atomic_int_get (&level_limit);

  return steno_cpu_level_find_best (limit < STENO_CPU_N_LEVELS ? limit : read_environment_limit ());
}

void
steno_cpu_backend_assume_cpus (guint n_cpus)
{
  g_atomic_int_set (&n_assumed_cpus, n_cpus);
}

static guint
count_cpus (void)
{
  guint n_cpus = g_atomic_int_get (&n_assumed_cpus);

  return n_cpus > 0 ? n_cpus : steno_cpu_count_usable ();
}

static guint64
read_memory_bytes (const gchar *key)
{
  g_autofree gchar *kilobytes = steno_cpu_read_field ("/proc/meminfo", key);

  return kilobytes ? g_ascii_strtoull (kilobytes, NULL, 10) * 1024 : 0;
}

static gboolean
cpu_enumerate (GArray *infos, GError **error)
{
  StenoDeviceInfo info = { .type = STENO_DEVICE_CPU,
    .memory_bytes = read_memory_bytes ("MemTotal") };
  g_autofree gchar *model = steno_cpu_read_field ("/proc/cpuinfo", "model name");

  g_snprintf (info.name, sizeof info.name, "%.70s (%s)", model ? model : "CPU",
      steno_cpu_level_get_name (steno_cpu_backend_get_level ()));
  g_array_append_val (infos, info);
  return TRUE;
}

static gpointer
cpu_open (guint index, const StenoDeviceOptions *options, StenoCaptureRecord *record,
    guint *n_lanes, GError **error)
{
  guint n_threads = options->n_threads > 0 ? MIN (options->n_threads, MAX_THREADS) : count_cpus ();
  StenoCpuDevice *device;

  *n_lanes = options->n_threads > 0 ? 1 : MAX ((n_threads + LANE_THREADS / 2) / LANE_THREADS, 1);
  device = g_malloc0 (sizeof (StenoCpuDevice) + *n_lanes * sizeof (StenoCpuLane));
  steno_cpu_kernels_init (&device->kernels, steno_cpu_backend_get_level ());
  device->plans = g_ptr_array_new ();
  device->n_threads = n_threads / *n_lanes;
  device->n_lanes = *n_lanes;
  device->time_share = fmin (1, steno_cpu_read_quota ("/") / (device->n_threads * device->n_lanes));
  for (guint i = 0; i < device->n_lanes; i++)
    device->lanes[i].pool = steno_cpu_pool_new (device->n_threads);
  return device;
}

static void
cpu_close (gpointer data)
{
  StenoCpuDevice *device = data;

  for (guint i = 0; i < device->n_lanes; i++) {
    steno_cpu_pool_free (device->lanes[i].pool);
    steno_cpu_memory_clear (&device->lanes[i].scratch);
  }
  g_ptr_array_unref (device->plans);
  g_free (device);
}

static guint64
cpu_get_free_bytes (gpointer device)
{
  guint64 n_bytes = read_memory_bytes ("MemAvailable");

  return n_bytes > 0 ? n_bytes : G_MAXUINT64;
}

static gdouble
cpu_get_time_share (gpointer device)
{
  return ((StenoCpuDevice *) device)->time_share;
}

static StenoPrecision
cpu_resolve_precision (gpointer device, StenoPrecision wanted)
{
  gboolean is_float = wanted == STENO_PRECISION_F32 || wanted == STENO_PRECISION_F16;

  return is_float ? STENO_PRECISION_F32 : STENO_PRECISION_INT8;
}

static const StenoCpuKernels *
get_kernels (gpointer device)
{
  return &((StenoCpuDevice *) device)->kernels;
}

static gchar *
cpu_describe_arithmetic (gpointer device, StenoPrecision precision)
{
  gboolean has_blas = precision == STENO_PRECISION_F32 && steno_cpu_blas_get ();

  return g_strconcat (
      steno_cpu_level_get_name (get_kernels (device)->level), has_blas ? "+blas" : "", NULL);
}

static gpointer
cpu_load_weights (gpointer device, const StenoWeights *weights, StenoPrecision precision,
    GCancellable *cancellable, GError **error)
{
  return steno_cpu_weights_load (get_kernels (device), weights, precision, cancellable, error);
}

static void
cpu_free_weights (gpointer device, gpointer weights)
{
  steno_cpu_weights_free (weights);
}

static gpointer
cpu_new_state (gpointer device, const StenoCacheShape *caches, guint n_caches,
    StenoPrecision precision, GError **error)
{
  return steno_cpu_state_new (caches, n_caches, precision, error);
}

static void
cpu_free_state (gpointer device, gpointer state)
{
  steno_cpu_state_free (state);
}

/* Reads into @out, or writes from @in. */
static void
transfer_rows (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    const float *in, float *out)
{
  guint n_heads = steno_cpu_state_count_heads (state, cache);
  gsize width = (gsize) n_heads * STENO_HEAD_SIZE;
  const StenoCpuStrips ring = steno_cpu_state_get_ring (state, cache);

  for (gsize r = 0; r < n_rows && ring.n_cols > 0; r++) {
    if (in)
      steno_cpu_strips_write_row (get_kernels (device), &ring, first_row + r, in + r * ring.n_cols);
    else
      steno_cpu_strips_read_row (get_kernels (device), &ring, first_row + r, out + r * ring.n_cols);
  }
  for (guint h = 0; h < n_heads; h++) {
    const StenoCpuHead head = steno_cpu_state_get_head (state, cache, h);

    for (gsize r = 0, at = h * (gsize) STENO_HEAD_SIZE; r < n_rows; r++, at += 2 * width) {
      if (in)
        steno_cpu_head_write (get_kernels (device), &head, first_row + r, in + at, in + at + width);
      else
        steno_cpu_head_read (
            get_kernels (device), &head, first_row + r, out + at, out + at + width);
    }
  }
}

static gboolean
cpu_read_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    float *rows, GError **error)
{
  transfer_rows (device, state, cache, first_row, n_rows, NULL, rows);
  return TRUE;
}

static gboolean
cpu_write_cache (gpointer device, gpointer state, guint cache, guint first_row, guint n_rows,
    const float *rows, GError **error)
{
  transfer_rows (device, state, cache, first_row, n_rows, rows, NULL);
  return TRUE;
}

static gpointer
cpu_compile (gpointer device, const StenoGraph *graph, gpointer weights,
    const StenoProfile *profile, GError **error)
{
  return steno_cpu_plan_new (device, graph, weights, profile, error);
}

static void
cpu_free_plan (gpointer device, gpointer plan)
{
  steno_cpu_plan_free (device, plan);
}

static gboolean
cpu_run (gpointer data, gpointer plan, const StenoRun *run, GError **error)
{
  StenoCpuDevice *device = data;
  guint step = 0, n_steps = ((StenoCpuPlan *) plan)->steps->len;

  while (step < n_steps && !g_cancellable_set_error_if_cancelled (run->cancellable, error))
    steno_cpu_plan_run_step (device, plan, run, step++);
  steno_cpu_pool_rest (device->lanes[run->lane].pool);
  if (run->slack > 0)
    run->counters->idle_share =
        1 - (gdouble) steno_cpu_count_run_threads (device, run) / device->n_threads;
  return step == n_steps;
}

const StenoBackend *
steno_cpu_backend_get_table (void)
{
  static const StenoBackend table = {
    .abi = STENO_BACKEND_ABI,
    .enumerate = cpu_enumerate,
    .open = cpu_open,
    .close = cpu_close,
    .get_free_bytes = cpu_get_free_bytes,
    .resolve_precision = cpu_resolve_precision,
    .load_weights = cpu_load_weights,
    .free_weights = cpu_free_weights,
    .new_state = cpu_new_state,
    .free_state = cpu_free_state,
    .read_cache = cpu_read_cache,
    .write_cache = cpu_write_cache,
    .compile = cpu_compile,
    .free_plan = cpu_free_plan,
    .run = cpu_run,
    .get_time_share = cpu_get_time_share,
    .describe_arithmetic = cpu_describe_arithmetic,
  };

  return &table;
}
