/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The activations.
 */
/* erfc by Abramowitz and Stegun's 7.1.26, within 1.5e-7. */
vec4
gelu (vec4 v)
{
  vec4 z = abs (v) * 0.70710678, t = 1.0 / (1.0 + 0.3275911 * z);
  vec4 series =
      0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)));

  return max (v, 0.0) - 0.5 * abs (v) * t * series * exp (-z * z);
}

/* Clamped, since a driver need not honour infinities. */
vec4
sigmoid (vec4 v)
{
  return 1.0 / (1.0 + exp (-clamp (v, -80.0, 80.0)));
}

vec4
activate (vec4 v)
{
  if (has (STENO_VK_FLAG_GELU))
    return gelu (v);
  if (has (STENO_VK_FLAG_SILU))
    return v * sigmoid (v);
  return has (STENO_VK_FLAG_RELU) ? max (v, 0.0) : v;
}
