/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finds out what the CPU can do, and fills the table level by level.
 */
#include "levels.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

static const struct {
  StenoCpuLevel base;
  void (*init) (StenoCpuKernels *kernels);
} levels[STENO_CPU_N_LEVELS] = {
  [STENO_CPU_LEVEL_C] = { STENO_CPU_LEVEL_C, steno_cpu_init_plain },
#if defined(__x86_64__)
  [STENO_CPU_LEVEL_AVX2] = { STENO_CPU_LEVEL_C, steno_cpu_init_avx2 },
  [STENO_CPU_LEVEL_AVX_VNNI] = { STENO_CPU_LEVEL_AVX2, steno_cpu_init_avx_vnni },
  [STENO_CPU_LEVEL_AVX512] = { STENO_CPU_LEVEL_AVX2, steno_cpu_init_avx512 },
  [STENO_CPU_LEVEL_AVX512_VNNI] = { STENO_CPU_LEVEL_AVX512, steno_cpu_init_avx512_vnni },
#elif defined(__aarch64__)
  [STENO_CPU_LEVEL_NEON] = { STENO_CPU_LEVEL_C, steno_cpu_init_neon },
  [STENO_CPU_LEVEL_NEON_DOT] = { STENO_CPU_LEVEL_NEON, steno_cpu_init_neon_dot },
#endif
};

/* Whether the CPU has what @level adds to its base. */
static bool
has_instructions (StenoCpuLevel level)
{
#if defined(STENO_CPU_EMULATED)
  return true;
#elif defined(__x86_64__)
  unsigned eax, ebx, ecx, edx;

  switch (level) {
    case STENO_CPU_LEVEL_AVX2:
      return __builtin_cpu_supports ("avx2") && __builtin_cpu_supports ("fma") &&
          __get_cpuid (1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    case STENO_CPU_LEVEL_AVX_VNNI:
      return __get_cpuid_count (7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
    case STENO_CPU_LEVEL_AVX512:
      return __builtin_cpu_supports ("avx512f") && __builtin_cpu_supports ("avx512bw") &&
          __builtin_cpu_supports ("avx512dq") && __builtin_cpu_supports ("avx512vl");
    default:
      return __builtin_cpu_supports ("avx512vnni");
  }
#elif defined(__aarch64__)
  return level == STENO_CPU_LEVEL_NEON || (getauxval (AT_HWCAP) & HWCAP_ASIMDDP);
#else
  return false;
#endif
}

const char *
steno_cpu_level_get_name (StenoCpuLevel level)
{
  static const char *const names[STENO_CPU_N_LEVELS] = { "c", "avx2", "avx-vnni", "avx512",
    "avx512-vnni", "neon", "neon-dot" };

  return names[level];
}

bool
steno_cpu_level_is_supported (StenoCpuLevel level)
{
  for (; level != STENO_CPU_LEVEL_C; level = levels[level].base) {
    if (!levels[level].init || !has_instructions (level))
      return false;
  }
  return true;
}

StenoCpuLevel
steno_cpu_level_find_best (StenoCpuLevel limit)
{
  while (!steno_cpu_level_is_supported (limit))
    limit--;
  return limit;
}

void
steno_cpu_kernels_init (StenoCpuKernels *kernels, StenoCpuLevel level)
{
  if (level != STENO_CPU_LEVEL_C)
    steno_cpu_kernels_init (kernels, levels[level].base);
  levels[level].init (kernels);
  kernels->level = level;
}
