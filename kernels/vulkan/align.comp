/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * ALIGN: a workgroup a pick. It finds each chosen head's softmax denominator, then sums the heads'
 * probabilities for each key.
 */
#version 450
#include "common.glsl"
#include "cache.glsl"
#include "reduce.glsl"

shared float log_totals[64];

uint row;
Keys keys;

float
score (uint head, uint key)
{
  uvec2 state = entries[row].state;
  uint query = row * args.x_quads + 16 * head;
  vec4 sum = vec4 (0);

  for (uint octet = 0; octet < 8; octet++) {
    uvec4 halves = HalfOctets (state).at[key_octet (head, row_of_key (keys, key), octet)];

    sum += unpack_quad (halves.xy) * x_quads[query + 2 * octet];
    sum += unpack_quad (halves.zw) * x_quads[query + 2 * octet + 1];
  }
  return args.scale * sum_of (sum) + bonus_of_key (keys, key);
}

/* Removes the lowest head from the set. */
uint
take_head (inout uvec2 heads)
{
  uint head = heads.x != 0 ? findLSB (heads.x) : 32 + findLSB (heads.y);

  heads ^= head < 32 ? uvec2 (1u << head, 0) : uvec2 (0, 1u << (head - 32));
  return head;
}

float
log_total (uint head)
{
  float peak = LOWEST, total = 0;

  for (uint key = THREAD; key < keys.n_all; key += THREADS) {
    float next = score (head, key), raised = max (peak, next);

    total = total * exp (peak - raised) + exp (next - raised);
    peak = raised;
  }

  float highest = reduce_max (vec4 (peak)).x;

  return highest + log (reduce_sum (vec4 (total * exp (peak - highest))).x);
}

void
main ()
{
  uint pick = group_index ();

  if (pick >= valid_rows ())
    return;
  row = entries[pick].picked_row;
  keys = keys_of (row);

  for (uvec2 heads = args.heads; heads != uvec2 (0);) {
    uint head = take_head (heads);
    float value = log_total (head);

    if (THREAD == 0)
      log_totals[head] = value;
  }
  barrier ();

  for (uint key = THREAD; key < args.n_out; key += THREADS) {
    uint at = 4 * pick * args.out_quads + key;
    float sum = 0;

    for (uvec2 heads = key < keys.n_own ? args.heads : uvec2 (0); heads != uvec2 (0);) {
      uint head = take_head (heads);

      sum += exp (score (head, key) - log_totals[head]);
    }
    out_floats[at] = args.share * sum + (has (STENO_VK_FLAG_ADD) ? y_floats[at] : 0.0);
  }
}
