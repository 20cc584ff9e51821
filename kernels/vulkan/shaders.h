/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The compute shaders, as SPIR-V.
 */
#pragma once

#include "kernels/vulkan/interface.h"

#include <stddef.h>

typedef enum {
  STENO_VK_SHADER_ALIGN,
  STENO_VK_SHADER_ATTENTION,
  STENO_VK_SHADER_CONV2D,
  STENO_VK_SHADER_DEPTHWISE,
  STENO_VK_SHADER_GATES,
  STENO_VK_SHADER_MAP,
  STENO_VK_SHADER_NORM,
  STENO_VK_SHADER_PICK,
  STENO_VK_SHADER_PRODUCT_ROWS,
  STENO_VK_SHADER_PRODUCT_TILES,
  STENO_VK_SHADER_RELATIVE,
  STENO_VK_SHADER_STORE,
  STENO_VK_SHADER_STORE_ROWS,
  STENO_VK_SHADER_UNFOLD,
  STENO_VK_N_SHADERS,
} StenoVkShader;

typedef struct {
  const uint32_t *words;
  size_t n_bytes;
} StenoVkSpirv;

StenoVkSpirv steno_vk_shader_get_spirv (StenoVkShader shader);
