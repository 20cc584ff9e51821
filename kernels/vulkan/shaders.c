/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Embeds what glslc made of the shaders.
 */
#include "kernels/vulkan/shaders.h"

static const uint32_t align[] = {
#include "align.inc"
};
static const uint32_t attention[] = {
#include "attention.inc"
};
static const uint32_t conv2d[] = {
#include "conv2d.inc"
};
static const uint32_t depthwise[] = {
#include "depthwise.inc"
};
static const uint32_t gates[] = {
#include "gates.inc"
};
static const uint32_t map[] = {
#include "map.inc"
};
static const uint32_t norm[] = {
#include "norm.inc"
};
static const uint32_t pick[] = {
#include "pick.inc"
};
static const uint32_t product_rows[] = {
#include "product-rows.inc"
};
static const uint32_t product_tiles[] = {
#include "product-tiles.inc"
};
static const uint32_t relative[] = {
#include "relative.inc"
};
static const uint32_t store[] = {
#include "store.inc"
};
static const uint32_t store_rows[] = {
#include "store-rows.inc"
};
static const uint32_t unfold[] = {
#include "unfold.inc"
};

StenoVkSpirv
steno_vk_shader_get_spirv (StenoVkShader shader)
{
  static const StenoVkSpirv all[] = {
    [STENO_VK_SHADER_ALIGN] = { align, sizeof align },
    [STENO_VK_SHADER_ATTENTION] = { attention, sizeof attention },
    [STENO_VK_SHADER_CONV2D] = { conv2d, sizeof conv2d },
    [STENO_VK_SHADER_DEPTHWISE] = { depthwise, sizeof depthwise },
    [STENO_VK_SHADER_GATES] = { gates, sizeof gates },
    [STENO_VK_SHADER_MAP] = { map, sizeof map },
    [STENO_VK_SHADER_NORM] = { norm, sizeof norm },
    [STENO_VK_SHADER_PICK] = { pick, sizeof pick },
    [STENO_VK_SHADER_PRODUCT_ROWS] = { product_rows, sizeof product_rows },
    [STENO_VK_SHADER_PRODUCT_TILES] = { product_tiles, sizeof product_tiles },
    [STENO_VK_SHADER_RELATIVE] = { relative, sizeof relative },
    [STENO_VK_SHADER_STORE] = { store, sizeof store },
    [STENO_VK_SHADER_STORE_ROWS] = { store_rows, sizeof store_rows },
    [STENO_VK_SHADER_UNFOLD] = { unfold, sizeof unfold },
  };

  return all[shader];
}
