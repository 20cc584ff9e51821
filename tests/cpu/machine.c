/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Peak arithmetic is a loop of independent multiplications on registers, with the instructions that
 * the level's products are made of. Without VNNI those are the three that add byte products into 32
 * bits, which the kernels' short sums can beat. The best of many short trials shrugs off other
 * processes.
 */
#include "machine.h"

#include <string.h>
#include <time.h>

#define N_STEPS 40000
#define N_TRIALS 200
#define READ_TASK_BYTES ((gsize) 4 << 20)
#define READ_BYTES (64 * READ_TASK_BYTES) /* far more than any cache */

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

typedef struct {
  const StenoCpuKernels *kernels;
  const guint8 *data;
} Reading;

double
read_seconds (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

static double
time_on_all_threads (const StenoCpuDevice *device, StenoCpuTaskFunc func, gconstpointer job)
{
  double began = read_seconds ();

  steno_cpu_pool_run (device->pool, func, job, device->n_threads, device->n_threads);
  return read_seconds () - began;
}

static void
run_loop (gconstpointer loop, guint task, guint thread)
{
  for (int i = 0; i < 2; i++)
    ((const Loop *) loop)->run ();
}

/* 0 for plain C, whose instructions are the compiler's choice. */
static double
measure_macs (const StenoCpuDevice *device, const Loop *loop)
{
  double best_s = G_MAXDOUBLE;

  for (int i = 0; i < N_TRIALS && loop->run; i++) {
    double seconds = time_on_all_threads (device, run_loop, loop);

    best_s = MIN (best_s, seconds);
  }
  return device->n_threads * 2.0 * N_STEPS * 12 * loop->macs / best_s;
}

static void
read_part (gconstpointer job, guint task, guint thread)
{
  const Reading *reading = job;

  reading->kernels->peak ((const float *) (reading->data + task * READ_TASK_BYTES % READ_BYTES),
      READ_TASK_BYTES / sizeof (float));
}

static double
measure_reading (const StenoCpuDevice *device)
{
  g_autofree guint8 *data = g_malloc (2 * READ_BYTES);
  double best_s = G_MAXDOUBLE;

  memset (data, 1, 2 * READ_BYTES);
  for (gsize i = 0; i < N_TRIALS; i++) {
    const Reading reading = { &device->kernels,
      data + i * device->n_threads * READ_TASK_BYTES % READ_BYTES };
    double seconds = time_on_all_threads (device, read_part, &reading);

    best_s = MIN (best_s, seconds);
  }
  return (double) (device->n_threads * READ_TASK_BYTES) / best_s;
}

Limits
measure_limits (const StenoCpuDevice *device)
{
  const Loop *level = loops[device->kernels.level];

  return (Limits){ measure_macs (device, &level[0]), measure_macs (device, &level[1]),
    measure_reading (device) };
}
