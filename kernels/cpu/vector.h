/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Vectors of LANES floats or integers. The vector kernels are written once over these and over the
 * few primitives that each register width's header adds:
 *
 *   fused (a, b, c)        a b + c, rounded once
 *   larger (a, b)          the maximum of each lane
 *   swap_lanes (x, d)      lane i takes lane i ^ d, for a power of two d
 *   round_to_ints (x)      to the nearest, ties to even
 *   store_bytes (...)      four vectors of integers as bytes, in order
 *   merge_lanes (a, b, d)  lane i is b's where i & d is set, and otherwise a's
 *   load_halves (...)      a vector from IEEE half precision
 *   store_halves (...)     and back, to the nearest
 */
#pragma once

#include "levels.h"

#include <string.h>

#define INLINE static inline __attribute__ ((always_inline))
/* For loops over an array of vectors, which must end up in registers. */
#define UNROLL _Pragma ("GCC unroll 16")
#define NO_UNROLL _Pragma ("GCC unroll 1")
#define BLOCK_VECTORS (BLOCK / LANES)

typedef float Floats __attribute__ ((vector_size (4 * LANES)));
typedef int32_t Ints __attribute__ ((vector_size (4 * LANES)));
typedef uint16_t Shorts __attribute__ ((vector_size (4 * LANES)));
typedef uint32_t Bits __attribute__ ((vector_size (4 * LANES)));

INLINE Floats
splat (float x)
{
  return x - (Floats){ 0 };
}

INLINE Ints
splat_int (int32_t x)
{
  return x + (Ints){ 0 };
}

/* Four bytes in every lane. */
INLINE Ints
splat_quad (const void *bytes)
{
  int32_t quad;

  memcpy (&quad, bytes, sizeof quad);
  return splat_int (quad);
}

INLINE Floats
load (const void *from)
{
  Floats x;

  memcpy (&x, from, sizeof x);
  return x;
}

INLINE Ints
load_ints (const void *from)
{
  Ints x;

  memcpy (&x, from, sizeof x);
  return x;
}

/* The first @n lanes, and @rest in the others. */
INLINE Floats
load_some (const float *from, size_t n, float rest)
{
  if (n == LANES)
    return load (from);

  Floats x = splat (rest);
  memcpy (&x, from, n * sizeof (float));
  return x;
}

INLINE void
store (float *to, Floats x)
{
  memcpy (to, &x, sizeof x);
}

INLINE void
store_some (float *to, size_t n, Floats x)
{
  memcpy (to, &x, n * sizeof (float));
}

INLINE Floats
to_floats (Ints x)
{
  return __builtin_convertvector(x, Floats);
}

INLINE Floats
magnitude (Floats x)
{
  return (Floats) ((Ints) x & INT32_MAX);
}

/* Runs the statement over @n elements, a vector at a time: @i is its first, and @count its length,
 * which is a constant for all but a last, short one. */
#define FOR_VECTORS(i, count, n, ...)                                                              \
  do {                                                                                             \
    size_t i = 0;                                                                                  \
    for (const size_t count = LANES; (i) + LANES <= (n); (i) += LANES) {                           \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
    if ((i) < (n)) {                                                                               \
      const size_t count = (n) % LANES;                                                            \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  } while (0)

/* Calls @tile (n, ...) with @n_rows, from 1 to TILE_ROWS, as a constant. */
#define TILE_ROWS ((size_t) STENO_CPU_TILE_ROWS)
#define CALL_TILE(tile, n_rows, ...)                                                               \
  switch (n_rows) {                                                                                \
    case 1:                                                                                        \
      tile (1, __VA_ARGS__);                                                                       \
      break;                                                                                       \
    case 2:                                                                                        \
      tile (2, __VA_ARGS__);                                                                       \
      break;                                                                                       \
    case 3:                                                                                        \
      tile (3, __VA_ARGS__);                                                                       \
      break;                                                                                       \
    case 4:                                                                                        \
      tile (4, __VA_ARGS__);                                                                       \
      break;                                                                                       \
    case 5:                                                                                        \
      tile (5, __VA_ARGS__);                                                                       \
      break;                                                                                       \
    default:                                                                                       \
      tile (6, __VA_ARGS__);                                                                       \
  }

/* The height of the next tile. The last two share what is left, so that neither is very short. */
INLINE size_t
next_tile_rows (size_t n_left)
{
  if (n_left <= TILE_ROWS)
    return n_left;
  return n_left < 2 * TILE_ROWS ? (n_left + 1) / 2 : TILE_ROWS;
}
