/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A stream's cache, in f16: keys [head, 8, row, 8], so that neighbouring threads score neighbouring
 * rows, and then values [head, row, 64].
 */
uint
key_octet (uint head, uint row, uint octet)
{
  return args.cache_quad / 2 + (head * 8 + octet) * args.cache_rows + row;
}

uint
value_quad (uint head, uint row, uint quad)
{
  return args.cache_quad + ((args.n_heads + head) * args.cache_rows + row) * 16 + quad;
}

/* @quad counts along a run row's key and on through its value. */
void
store_quad (uint row, uint quad, vec4 v)
{
  uint head = quad / 16, position = entries[row].position;
  uint index = head < args.n_heads ? 2 * key_octet (head, position, quad % 16 / 2) + quad % 2
                                   : value_quad (head - args.n_heads, position, quad % 16);

  HalfQuads (entries[row].state).at[index] = pack_quad (v);
}

/* The keys that a query sees, numbered without a gap: its own, then the spare ones. */
struct Keys {
  uint n_own;
  uint n_all;
  uint skip; /* from a spare key's number to its row */
  float spare_bonus;
};

Keys
keys_of (uint row)
{
  if (has (STENO_VK_FLAG_CAUSAL))
    return Keys (entries[row].position + 1, entries[row].position + 1, 0, 0.0);

  uint n_own = entries[row].n_keys;
  uint n_covered = min (divide_up (n_own, args.spare_stride), args.n_spare);

  return Keys (n_own, n_own + args.n_spare - n_covered, args.spare_row + n_covered - n_own,
      log (float (args.spare_stride)));
}

/* Numbers past the end give the last key's row, since other rows may hold anything. */
uint
row_of_key (Keys keys, uint key)
{
  key = min (key, keys.n_all - 1);
  return key < keys.n_own ? key : key + keys.skip;
}

float
bonus_of_key (Keys keys, uint key)
{
  return key < keys.n_own ? 0.0 : keys.spare_bonus;
}
