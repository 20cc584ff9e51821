/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What every shader starts with. None uses a subgroup operation or counts on lanes running in
 * step, so the subgroup size does not matter.
 */
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require

#include "interface.h"

layout (local_size_x_id = 0) in;
layout (constant_id = 1) const uint ROWS = 1;
layout (constant_id = 2) const uint FORMAT = 0;
layout (constant_id = 3) const bool RAGGED = false;
layout (constant_id = 4) const bool NORM = false;

#define THREADS gl_WorkGroupSize.x
#define THREAD gl_LocalInvocationID.x

/* Stands for minus infinity, which a driver need not honour. */
const float LOWEST = -1e38;

layout (push_constant, std430) uniform Push { StenoVkArgs args; };

layout (binding = STENO_VK_BINDING_TABLE, std430) readonly buffer Table {
  uint n_valid[STENO_VK_N_ROW_KINDS];
  StenoVkEntry entries[];
};
layout (binding = STENO_VK_BINDING_X, std430) readonly buffer XQuads { vec4 x_quads[]; };
layout (binding = STENO_VK_BINDING_X, std430) readonly buffer XFloats { float x_floats[]; };
layout (binding = STENO_VK_BINDING_X, std430) readonly buffer XIndices { uint x_indices[]; };
layout (binding = STENO_VK_BINDING_Y, std430) readonly buffer YQuads { vec4 y_quads[]; };
layout (binding = STENO_VK_BINDING_Y, std430) readonly buffer YFloats { float y_floats[]; };
layout (binding = STENO_VK_BINDING_OUT, std430) writeonly buffer OutQuads { vec4 out_quads[]; };
layout (binding = STENO_VK_BINDING_OUT, std430) writeonly buffer OutFloats { float out_floats[]; };

layout (buffer_reference, std430, buffer_reference_align = 4) readonly buffer Floats { float at[]; };
layout (buffer_reference, std430, buffer_reference_align = 16) readonly buffer Quads { vec4 at[]; };
layout (buffer_reference, std430, buffer_reference_align = 16) readonly buffer HalfOctets {
  uvec4 at[];
};
layout (buffer_reference, std430, buffer_reference_align = 8) buffer HalfQuads { uvec2 at[]; };

bool
has (uint flag)
{
  return (args.flags & flag) != 0;
}

uint
divide_up (uint n, uint d)
{
  return (n + d - 1) / d;
}

uint
valid_rows ()
{
  return min (n_valid[args.row_kind], args.max_rows);
}

/* A long line of workgroups is folded to fit the device's limits, so it may run past the work. */
uint
group_index ()
{
  return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

/* Four of x's floats from any one on. None is read from @end on. */
vec4
gather_x (uint start, uint end)
{
  uvec4 at = min (start + uvec4 (0, 1, 2, 3), end - 1);

  return vec4 (x_floats[at.x], x_floats[at.y], x_floats[at.z], x_floats[at.w]);
}

/* Replaces the columns from @n_cols on, whatever they hold. */
vec4
trim (vec4 v, uint quad, uint n_cols, float filler)
{
  return mix (vec4 (filler), v, lessThan (4 * quad + uvec4 (0, 1, 2, 3), uvec4 (n_cols)));
}

float
sum_of (vec4 v)
{
  return (v.x + v.y) + (v.z + v.w);
}

float
max_of (vec4 v)
{
  return max (max (v.x, v.y), max (v.z, v.w));
}

/* Some drivers' packHalf2x16 truncates, so round to the nearest even first. */
uvec2
pack_quad (vec4 v)
{
  uvec4 bits = floatBitsToUint (clamp (v, -65504.0, 65504.0));

  v = uintBitsToFloat ((bits + 0xfffu + ((bits >> 13) & 1u)) & ~0x1fffu);
  return uvec2 (packHalf2x16 (v.xy), packHalf2x16 (v.zw));
}

vec4
unpack_quad (uvec2 halves)
{
  return vec4 (unpackHalf2x16 (halves.x), unpackHalf2x16 (halves.y));
}

/* sum += m v, in the order that makes four fused multiply-adds of it. */
void
accumulate (inout vec4 sum, mat4 m, vec4 v)
{
  sum = sum + m[0] * v.x + m[1] * v.y + m[2] * v.z + m[3] * v.w;
}
