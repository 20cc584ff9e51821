/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * check-kernels [--bench] [--expect LEVEL]: every kernel of every level that this CPU has, against
 * plain C, on odd shapes. It needs only the C library, so that it can be built for an emulator.
 */
#include "trials.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define N_SHAPES 48
#define BENCH_SECONDS 0.05
#define BENCH_BATCH 16

static const float untouched = -12345;

/* The rest of the output shows any write out of place. */
static void
prepare (const Trial *trial, const StenoCpuKernels *kernels, unsigned seed, Operands *operands)
{
  for (size_t i = 0; i < OUT_FLOATS; i++)
    operands->out[i] = untouched;
  operands->random = seed * 2654435761u + 1;
  operands->seed = seed;
  trial->prepare (kernels, operands);
}

static bool
agree (const Trial *trial, unsigned seed, const float *got, const float *want)
{
  for (size_t i = 0; i < OUT_FLOATS; i++) {
    if (got[i] == want[i] ||
        (want[i] != untouched &&
            fabsf (got[i] - want[i]) <= trial->absolute + trial->relative * fabsf (want[i])))
      continue;
    printf ("# shape %u: result %zu is %.9g, not %.9g\n", seed, i, got[i], want[i]);
    return false;
  }
  return true;
}

/* Both get operands that were made for the level under test. */
static bool
check (const Trial *trial, const StenoCpuKernels *kernels, const StenoCpuKernels *plain)
{
  static Operands operands;
  static float got[OUT_FLOATS];

  for (unsigned seed = 1; seed <= N_SHAPES; seed++) {
    prepare (trial, kernels, seed, &operands);
    trial->call (kernels, &operands);
    memcpy (got, operands.out, sizeof got);
    prepare (trial, kernels, seed, &operands);
    trial->call (plain, &operands);
    if (!agree (trial, seed, got, operands.out))
      return false;
  }
  return true;
}

static double
read_seconds (void)
{
  struct timespec now;

  clock_gettime (CLOCK_MONOTONIC, &now);
  return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* The best of many short batches, which other processes are least likely to have disturbed. */
static double
time_call (const Trial *trial, const StenoCpuKernels *kernels)
{
  static Operands operands;
  double best = INFINITY, spent = 0;

  prepare (trial, kernels, BENCH_SEED, &operands);
  while (spent < BENCH_SECONDS) {
    double began = read_seconds ();

    for (int i = 0; i < BENCH_BATCH; i++)
      trial->call (kernels, &operands);
    double seconds = read_seconds () - began;
    best = fmin (best, seconds / BENCH_BATCH);
    spent += seconds;
  }
  return best;
}

int
main (int argc, char **argv)
{
  const char *best = steno_cpu_level_get_name (steno_cpu_level_find_best (STENO_CPU_N_LEVELS - 1));
  bool is_bench = argc == 2 && strcmp (argv[1], "--bench") == 0;
  bool has_expectation = argc == 3 && strcmp (argv[1], "--expect") == 0;
  StenoCpuKernels plain, kernels;
  int n_tests = 0, n_failures = 0;

  if (argc > 1 && !is_bench && !has_expectation) {
    fprintf (stderr, "Usage: %s [--bench | --expect BEST_LEVEL]\n", argv[0]);
    return EXIT_FAILURE;
  }
  if (has_expectation && strcmp (argv[2], best) != 0) {
    printf ("Bail out! The best level here is %s, not %s\n", best, argv[2]);
    return EXIT_FAILURE;
  }
  steno_cpu_kernels_init (&plain, STENO_CPU_LEVEL_C);
  for (StenoCpuLevel level = STENO_CPU_LEVEL_C + 1; level < STENO_CPU_N_LEVELS; level++) {
    const char *name = steno_cpu_level_get_name (level);

    if (!steno_cpu_level_is_supported (level)) {
      printf ("ok %d %s # SKIP this CPU lacks it\n", ++n_tests, name);
      continue;
    }
    steno_cpu_kernels_init (&kernels, level);
    for (const Trial *trial = trials; trial->name; trial++) {
      bool passed = check (trial, &kernels, &plain);

      n_failures += !passed;
      printf ("%s %d %s/%s", passed ? "ok" : "not ok", ++n_tests, name, trial->name);
      if (is_bench) {
        double seconds = time_call (trial, &kernels);

        printf (
            ": %.2f us, %.1f times plain C", seconds * 1e6, time_call (trial, &plain) / seconds);
      }
      printf ("\n");
    }
  }
  printf ("1..%d\n", n_tests);
  return n_failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
