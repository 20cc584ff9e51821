/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Peak arithmetic is a loop of independent multiplications on registers, with the instructions that
 * the level's products are made of. Without VNNI those are the three that add byte products into 32
 * bits, which the kernels' short sums can beat.
 */
#include "machine.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define N_STEPS 80000
#define READ_TASK_BYTES ((gsize) 4 << 20)
#define READ_BYTES (128 * READ_TASK_BYTES) /* far more than any cache */

typedef struct {
  void (*run) (void);
  double macs; /* in one instruction group; the loops have twelve */
} Loop;

#define TWELVE(op)                                                                                 \
  op (0) op (1) op (2) op (3) op (4) op (5) op (6) op (7) op (8) op (9) op (10) op (11)

#if defined(__x86_64__)
#define DEFINE_LOOP(name, op)                                                                      \
  static void name (void)                                                                          \
  {                                                                                                \
    __asm__ volatile("vzeroall" ::: CLOBBERS);                                                     \
    for (int i = 0; i < N_STEPS; i++)                                                              \
      __asm__ volatile(TWELVE (op)::: CLOBBERS);                                                   \
    __asm__ volatile("vzeroupper");                                                                \
  }
#define CLOBBERS                                                                                   \
  "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",         \
      "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"
#define ONE(name, reg, i) name " %%" reg "14, %%" reg "15, %%" reg #i "\n"
#define PAIRS(reg, i)                                                                              \
  ONE ("vpmaddubsw", reg, 13)                                                                      \
  "vpmaddwd %%" reg "14, %%" reg "13, %%" reg "13\n"                                               \
  "vpaddd %%" reg "13, %%" reg #i ", %%" reg #i "\n"
#define FMA_256(i) ONE ("vfmadd231ps", "ymm", i)
#define FMA_512(i) ONE ("vfmadd231ps", "zmm", i)
#define PAIRS_256(i) PAIRS ("ymm", i)
#define PAIRS_512(i) PAIRS ("zmm", i)
#define DOT_256(i) ONE ("%{vex%} vpdpbusd", "ymm", i)
#define DOT_512(i) ONE ("vpdpbusd", "zmm", i)

DEFINE_LOOP (fma_256, FMA_256)
DEFINE_LOOP (fma_512, FMA_512)
DEFINE_LOOP (pairs_256, PAIRS_256)
DEFINE_LOOP (pairs_512, PAIRS_512)
DEFINE_LOOP (dot_256, DOT_256)
DEFINE_LOOP (dot_512, DOT_512)

/* Bytes, then floats. */
static const Loop loops[STENO_CPU_N_LEVELS][2] = {
  [STENO_CPU_LEVEL_AVX2] = { { pairs_256, 32 }, { fma_256, 8 } },
  [STENO_CPU_LEVEL_AVX_VNNI] = { { dot_256, 32 }, { fma_256, 8 } },
  [STENO_CPU_LEVEL_AVX512] = { { pairs_512, 64 }, { fma_512, 16 } },
  [STENO_CPU_LEVEL_AVX512_VNNI] = { { dot_512, 64 }, { fma_512, 16 } },
};
#elif defined(__aarch64__)
#define DEFINE_LOOP(name, op)                                                                      \
  static void name (void)                                                                          \
  {                                                                                                \
    for (int i = 0; i < N_STEPS; i++)                                                              \
      __asm__ volatile(".arch_extension dotprod\n" TWELVE (op)::                                   \
                           : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10",    \
                       "v11", "v12", "v13");                                                       \
  }
#define FMA(i) "fmla v" #i ".4s, v14.4s, v15.4s\n"
#define PAIRS(i)                                                                                   \
  "smull v12.8h, v14.8b, v15.8b\nsmull2 v13.8h, v14.16b, v15.16b\naddp v12.8h, v12.8h, "           \
  "v13.8h\nsadalp v" #i ".4s, v12.8h\n"
#define DOT(i) "sdot v" #i ".4s, v14.16b, v15.16b\n"

DEFINE_LOOP (fma_128, FMA)
DEFINE_LOOP (pairs_128, PAIRS)
DEFINE_LOOP (dot_128, DOT)

static const Loop loops[STENO_CPU_N_LEVELS][2] = {
  [STENO_CPU_LEVEL_NEON] = { { pairs_128, 16 }, { fma_128, 4 } },
  [STENO_CPU_LEVEL_NEON_DOT] = { { dot_128, 16 }, { fma_128, 4 } },
};
#else
static const Loop loops[STENO_CPU_N_LEVELS][2];
#endif

enum {
  BYTE_MACS,
  FLOAT_MACS,
  READING,
  N_LIMITS,
};

struct Gauge {
  const StenoCpuDevice *device;
  StenoCpuMemory memory;
  double *seconds[N_LIMITS];
  guint n_trials;
};

double
read_seconds (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static int
compare_doubles (const void *a, const void *b)
{
  return (*(const double *) a > *(const double *) b) - (*(const double *) a < *(const double *) b);
}

double
find_lower_quartile (double *seconds, gsize n)
{
  qsort (seconds, n, sizeof (double), compare_doubles);
  return seconds[n / 4];
}

typedef struct {
  StenoCpuTaskFunc func;
  gconstpointer job;
  gint n_absent;
  gint caller_cpu;
  double began;
} Race;

/* Left alone, the pool would let one thread take all the tasks, and a busy system would put two
 * threads on one CPU. */
static void
start_together (gconstpointer data, guint task, guint thread)
{
  Race *race = (Race *) data;

  cpu_set_t allowed, others;

  sched_getaffinity (0, sizeof allowed, &allowed);
  others = allowed;
  CPU_CLR (race->caller_cpu, &others);
  if (thread > 0)
    sched_setaffinity (0, sizeof others, &others);
  sched_setaffinity (0, sizeof allowed, &allowed);

  double now = read_seconds ();
  if (g_atomic_int_dec_and_test (&race->n_absent))
    race->began = now;
  while (g_atomic_int_get (&race->n_absent) > 0)
    continue;
  race->func (race->job, task, thread);
}

static double
time_on_all_threads (const StenoCpuDevice *device, StenoCpuTaskFunc func, gconstpointer job)
{
  Race race = { func, job, (gint) device->n_threads, sched_getcpu () };

  steno_cpu_pool_run (
      device->lanes[0].pool, start_together, &race, device->n_threads, device->n_threads);
  return read_seconds () - race.began;
}

static void
run_loop (gconstpointer loop, guint task, guint thread)
{
  ((const Loop *) loop)->run ();
}

static void
read_part (gconstpointer job, guint task, guint thread)
{
  const Gauge *gauge = job;
  gsize part = (gsize) gauge->n_trials * gauge->device->n_threads + task;

  gauge->device->kernels.peak (
      (const float *) (gauge->memory.data + part * READ_TASK_BYTES % READ_BYTES),
      READ_TASK_BYTES / sizeof (float));
}

Gauge *
gauge_new (const StenoCpuDevice *device, guint max_trials)
{
  Gauge *gauge = g_new0 (Gauge, 1);

  gauge->device = device;
  if (!steno_cpu_memory_resize (&gauge->memory, READ_BYTES, TRUE, "the benchmark", NULL))
    g_error ("Cannot allocate the memory to read");
  memset (gauge->memory.data, 1, gauge->memory.size);
  for (guint i = 0; i < N_LIMITS; i++)
    gauge->seconds[i] = g_new (double, max_trials);
  return gauge;
}

void
gauge_add_trial (Gauge *gauge)
{
  const StenoCpuDevice *device = gauge->device;

  for (guint i = 0; i < READING; i++) {
    const Loop *loop = &loops[device->kernels.level][i];

    gauge->seconds[i][gauge->n_trials] =
        loop->run ? time_on_all_threads (device, run_loop, loop) : INFINITY;
  }
  gauge->seconds[READING][gauge->n_trials] = time_on_all_threads (device, read_part, gauge);
  gauge->n_trials++;
}

Limits
gauge_finish (Gauge *gauge)
{
  const Loop *level = loops[gauge->device->kernels.level];
  double rates[N_LIMITS];

  for (guint i = 0; i < N_LIMITS; i++) {
    double work = i == READING ? READ_TASK_BYTES : 12 * level[i].macs * N_STEPS;

    rates[i] =
        work * gauge->device->n_threads / find_lower_quartile (gauge->seconds[i], gauge->n_trials);
    g_free (gauge->seconds[i]);
  }
  steno_cpu_memory_clear (&gauge->memory);
  g_free (gauge);
  return (Limits){ rates[BYTE_MACS], rates[FLOAT_MACS], rates[READING] };
}
