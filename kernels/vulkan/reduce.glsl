/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Sums and maxima over a workgroup, four at a time. Every thread calls, and gets the result.
 * THREADS is a multiple of FAN.
 */
const uint FAN = 16;

/* The includer may ask for more, and use it between reductions. */
#ifndef POOL_QUADS
#define POOL_QUADS (THREADS + FAN)
#endif
shared vec4 pool[POOL_QUADS];

vec4
reduce (vec4 v, bool greatest)
{
  pool[FAN + THREAD] = v;
  barrier ();
  if (THREAD < FAN) {
    for (uint i = FAN + THREAD; i < THREADS; i += FAN)
      v = greatest ? max (v, pool[FAN + i]) : v + pool[FAN + i];
    pool[THREAD] = v;
  }
  barrier ();
  v = pool[0];
  [[dont_unroll]] for (uint i = 1; i < FAN; i++)
    v = greatest ? max (v, pool[i]) : v + pool[i];
  return v;
}

vec4
reduce_sum (vec4 v)
{
  return reduce (v, false);
}

vec4
reduce_max (vec4 v)
{
  return reduce (v, true);
}
