/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A device's compute pipelines: one layout, a pipeline for each variant of a shader in use, and
 * the driver's cache of them on disk.
 */
#pragma once

#include "gpu.h"
#include "kernels/vulkan/shaders.h"

typedef struct {
  StenoVkShader shader;
  StenoVkVariant variant;
} StenoVkKernel;

struct StenoVkPipelines {
  StenoVkGpu *gpu;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipelineCache cache;
  gchar *cache_key;
  gsize saved_bytes;
  GArray *built;
};

StenoVkPipelines *steno_vk_pipelines_new (StenoVkGpu *gpu, GError **error);
void steno_vk_pipelines_free (StenoVkPipelines *pipelines);
/* The pipeline lasts as long as the device. */
VkPipeline steno_vk_pipelines_obtain (
    StenoVkPipelines *pipelines, const StenoVkKernel *kernel, GError **error);
/* Writes the disk cache, if it has changed and can be written. */
void steno_vk_pipelines_save (StenoVkPipelines *pipelines);
