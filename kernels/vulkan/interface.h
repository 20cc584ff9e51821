/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the host and the shaders agree on. Both C and GLSL include this file.
 *
 * A quad is four neighbouring columns. A value is f32, and its rows start on whole quads.
 */
#ifndef STENO_VULKAN_INTERFACE_H
#define STENO_VULKAN_INTERFACE_H

#ifdef __STDC__
#include <stdint.h>
#define STENO_VK_U32 uint32_t
#define STENO_VK_U64 uint64_t
#define STENO_VK_STRUCT(name)                                                                      \
  typedef struct name name;                                                                        \
  struct name
#define STENO_VK_EITHER(first, second)                                                             \
  union {                                                                                          \
    uint32_t first, second;                                                                        \
  }
#else
#define STENO_VK_U32 uint
#define STENO_VK_U64 uvec2
#define STENO_VK_STRUCT(name) struct name
#ifdef STENO_VK_SECOND_NAMES
#define STENO_VK_EITHER(first, second) uint second
#else
#define STENO_VK_EITHER(first, second) uint first
#endif
#endif

/* Descriptors hold what a plan's dispatches pass to each other. Weights and caches are reached by
 * address, so no storage range limits them and a recording is tied to no stream. */
#define STENO_VK_BINDING_TABLE 0
#define STENO_VK_BINDING_X 1
#define STENO_VK_BINDING_Y 2
#define STENO_VK_BINDING_OUT 3 /* shaders write from here on */
#define STENO_VK_BINDING_PARTIALS 4
#define STENO_VK_BINDING_ARRIVALS 5
#define STENO_VK_N_BINDINGS 6

/* How a matrix is held. A panel is 32 of its n_out rows, as [n_in, 32] with zeros up to whole
 * quads. At f16, each two inputs' quads lie side by side, to make 16-byte loads. */
#define STENO_VK_FORMAT_PANELS_F16 0
#define STENO_VK_FORMAT_PANELS_F32 1
#define STENO_VK_FORMAT_ROWS 2 /* like a value: a table, a vector, or PRODUCT's y */
#define STENO_VK_PANEL 32

#define STENO_VK_TILE 64          /* rows and columns of a tiled product's workgroup */
#define STENO_VK_KEY_BLOCK 64     /* keys that attention scores at a time */
#define STENO_VK_QUERY_LANES 4    /* an attention tile is this many times ROWS queries */
#define STENO_VK_PARTIAL_QUADS 17 /* a split's weighted values, then its maximum and sum */
#define STENO_VK_RELATIVE_ROWS 4  /* rows that a workgroup of relative attention covers */
#define STENO_VK_ROWS_A_GROUP 8   /* rows that a workgroup of the few-row product covers */

#define STENO_VK_FLAG_BIAS 0x1u
#define STENO_VK_FLAG_GELU 0x2u
#define STENO_VK_FLAG_POSITIONS 0x4u
#define STENO_VK_FLAG_ADD 0x8u
#define STENO_VK_FLAG_STORE 0x10u
#define STENO_VK_FLAG_SELECT 0x20u
#define STENO_VK_FLAG_EMBED 0x40u
#define STENO_VK_FLAG_CAUSAL 0x80u
#define STENO_VK_FLAG_SILU 0x100u
#define STENO_VK_FLAG_RELU 0x200u
#define STENO_VK_FLAG_HALF_RING 0x400u
#define STENO_VK_FLAG_GLU 0x800u
#define STENO_VK_FLAG_LSTM 0x1000u
#define STENO_VK_FLAG_PAIR 0x2000u /* a convolution does the one before it too */

/* Specialization constants, in the order of their ids. */
STENO_VK_STRUCT (StenoVkVariant)
{
  STENO_VK_U32 threads;
  STENO_VK_U32 rows; /* that a thread sums at once */
  STENO_VK_U32 format;
  STENO_VK_U32 ragged; /* a product's rows or groups do not end on whole quads */
  STENO_VK_U32 norm;   /* a product normalizes x as it reads it */
};

/* Push constants: at most the 128 bytes that every device has. So some words have a second name,
 * in shaders that define STENO_VK_SECOND_NAMES. */
STENO_VK_STRUCT (StenoVkArgs)
{
  STENO_VK_U64 weight;
  STENO_VK_U64 bias;
  STENO_VK_U64 positions;
  STENO_VK_U64 first_weight; /* of a norm, or of the first of a pair of convolutions */
  STENO_VK_U64 first_bias;
  STENO_VK_U64 heads;
  STENO_VK_U32 flags;
  STENO_VK_U32 row_kind;
  STENO_VK_U32 max_rows;
  STENO_VK_U32 x_quads;
  STENO_VK_U32 out_quads;
  STENO_VK_U32 n_in; /* columns; of one group, in a product */
  STENO_VK_U32 n_out;
  STENO_VK_EITHER (n_groups, y_quads);
  STENO_VK_U32 column;
  STENO_VK_U32 cache_quad; /* where the cache starts in a state, in 8 bytes */
  STENO_VK_U32 cache_rows;
  STENO_VK_U32 n_heads;
  STENO_VK_EITHER (spare_row, zero_row);
  STENO_VK_EITHER (n_spare, n_past);
  STENO_VK_EITHER (spare_stride, image_width);
  STENO_VK_EITHER (split_keys, image_channels);
  STENO_VK_EITHER (max_splits, n_padding_lines);
  STENO_VK_U32 n_first_padding_lines;
  float scale;
  float share;
};

/* The table, which the host rewrites for each run, is the valid row count of each StenoRowKind and
 * then these. Entry i tells of row i, of pick i and of attention tile i. */
#define STENO_VK_N_ROW_KINDS 4

STENO_VK_STRUCT (StenoVkEntry)
{
  STENO_VK_U64 state;
  STENO_VK_U32 position;
  STENO_VK_U32 n_keys;
  STENO_VK_U32 segment;
  STENO_VK_U32 index; /* in the segment */
  STENO_VK_U32 segment_rows;
  STENO_VK_U32 picked_row;
  STENO_VK_U32 tile_first_row;
  STENO_VK_U32 tile_rows; /* all of one segment */
};

#endif
