/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * PICK: a workgroup a row, in one pass over the logits.
 */
#version 450
#include "common.glsl"
#include "reduce.glsl"

const uint N_FIELDS = 4; /* before the raw logits: see StenoPickField */

void
main ()
{
  uint row = group_index ();

  if (row >= valid_rows ())
    return;

  /* x: over the allowed tokens. y: over all. */
  vec2 peak = vec2 (LOWEST), total = vec2 (0);
  uint token = 0;

  for (uint quad = THREAD; quad < args.x_quads; quad += THREADS) {
    vec4 logits = trim (x_quads[row * args.x_quads + quad], quad, args.n_in, LOWEST);
    vec4 allowed = mix (vec4 (LOWEST), logits, equal (Quads (args.weight).at[quad], vec4 (0)));
    vec2 raised = max (peak, vec2 (max_of (allowed), max_of (logits)));

    if (raised.x > peak.x)
      token = 4 * quad +
          (allowed.x == raised.x ? 0 : allowed.y == raised.x ? 1 : allowed.z == raised.x ? 2 : 3);
    total = total * exp (peak - raised) +
        vec2 (sum_of (exp (allowed - raised.x)), sum_of (exp (logits - raised.y)));
    peak = raised;
  }

  vec2 highest = reduce_max (vec4 (peak, 0, 0)).xy;
  vec2 logs = highest + log (reduce_sum (vec4 (total * exp (peak - highest), 0, 0)).xy);
  float first = abs (reduce_max (vec4 (peak.x == highest.x ? -float (token) : LOWEST)).x);

  if (THREAD == 0)
    out_quads[row * args.out_quads] = vec4 (first, highest.x, logs);
  for (uint i = THREAD; N_FIELDS + i < args.n_out; i += THREADS)
    out_floats[4 * row * args.out_quads + N_FIELDS + i] =
        x_floats[4 * row * args.x_quads + args.column + i];
}
