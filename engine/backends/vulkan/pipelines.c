/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Builds pipelines on demand, through a VkPipelineCache that is kept on disk.
 */
#include "pipelines.h"

#include "base/cache-file.h"

#define CACHE_KIND "vulkan"
#define N_CONSTANTS (sizeof (StenoVkVariant) / sizeof (guint32))

G_STATIC_ASSERT (sizeof (StenoVkArgs) <= 128);

typedef struct {
  StenoVkKernel kernel;
  VkPipeline pipeline;
} Built;

static VkResult
create_layouts (StenoVkPipelines *pipelines)
{
  StenoVkGpu *gpu = pipelines->gpu;
  VkDescriptorSetLayoutBinding bindings[STENO_VK_N_BINDINGS];
  const VkDescriptorSetLayoutCreateInfo set = {
    .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
    .bindingCount = G_N_ELEMENTS (bindings),
    .pBindings = bindings
  };
  const VkPushConstantRange args = {
    .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .offset = 0, .size = sizeof (StenoVkArgs)
  };
  const VkPipelineLayoutCreateInfo layout = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
    .setLayoutCount = 1,
    .pSetLayouts = &pipelines->set_layout,
    .pushConstantRangeCount = 1,
    .pPushConstantRanges = &args,
  };

  for (guint i = 0; i < G_N_ELEMENTS (bindings); i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){
      .binding = i,
      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
      .descriptorCount = 1,
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
    };

  VkResult result =
      gpu->CreateDescriptorSetLayout (gpu->device, &set, NULL, &pipelines->set_layout);

  if (result != VK_SUCCESS)
    return result;
  return gpu->CreatePipelineLayout (gpu->device, &layout, NULL, &pipelines->layout);
}

/* Drivers trust these bytes, so the key names the driver's build, and the file has a checksum. */
static VkResult
load_cache (StenoVkPipelines *pipelines)
{
  StenoVkGpu *gpu = pipelines->gpu;
  const VkPhysicalDeviceProperties *card = &gpu->properties;
  g_autofree gchar *uuid = g_base64_encode (card->pipelineCacheUUID, VK_UUID_SIZE);
  VkPipelineCacheCreateInfo info = { .sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO };

  pipelines->cache_key = g_strdup_printf ("pipelines " STENO_VERSION " %x %x %x %s", card->vendorID,
      card->deviceID, card->driverVersion, uuid);
  g_autoptr (GBytes) saved = steno_cache_file_load (CACHE_KIND, pipelines->cache_key);

  if (saved)
    info.pInitialData = g_bytes_get_data (saved, &info.initialDataSize);
  pipelines->saved_bytes = info.initialDataSize;
  return gpu->CreatePipelineCache (gpu->device, &info, NULL, &pipelines->cache);
}

StenoVkPipelines *
steno_vk_pipelines_new (StenoVkGpu *gpu, GError **error)
{
  StenoVkPipelines *pipelines = g_new0 (StenoVkPipelines, 1);

  pipelines->gpu = gpu;
  pipelines->built = g_array_new (FALSE, FALSE, sizeof (Built));
  if (!steno_vk_check (create_layouts (pipelines), "making the pipeline layout", error) ||
      !steno_vk_check (load_cache (pipelines), "making the pipeline cache", error))
    g_clear_pointer (&pipelines, steno_vk_pipelines_free);
  return pipelines;
}

void
steno_vk_pipelines_free (StenoVkPipelines *pipelines)
{
  StenoVkGpu *gpu = pipelines->gpu;

  for (guint i = 0; i < pipelines->built->len; i++)
    gpu->DestroyPipeline (gpu->device, g_array_index (pipelines->built, Built, i).pipeline, NULL);
  gpu->DestroyPipelineCache (gpu->device, pipelines->cache, NULL);
  gpu->DestroyPipelineLayout (gpu->device, pipelines->layout, NULL);
  gpu->DestroyDescriptorSetLayout (gpu->device, pipelines->set_layout, NULL);
  g_array_unref (pipelines->built);
  g_free (pipelines->cache_key);
  g_free (pipelines);
}

static VkResult
build (StenoVkPipelines *pipelines, const StenoVkKernel *kernel, VkPipeline *pipeline)
{
  StenoVkGpu *gpu = pipelines->gpu;
  StenoVkSpirv spirv = steno_vk_shader_get_spirv (kernel->shader);
  const VkShaderModuleCreateInfo code = {
    .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
    .codeSize = spirv.n_bytes,
    .pCode = spirv.words,
  };
  VkSpecializationMapEntry entries[N_CONSTANTS];
  const VkSpecializationInfo constants = {
    .mapEntryCount = N_CONSTANTS,
    .pMapEntries = entries,
    .dataSize = sizeof kernel->variant,
    .pData = &kernel->variant,
  };
  VkComputePipelineCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
    .stage = { .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .pName = "main",
        .pSpecializationInfo = &constants },
    .layout = pipelines->layout,
  };
  VkResult result = gpu->CreateShaderModule (gpu->device, &code, NULL, &info.stage.module);

  if (result != VK_SUCCESS)
    return result;
  for (guint32 i = 0; i < N_CONSTANTS; i++)
    entries[i] = (VkSpecializationMapEntry){
      .constantID = i, .offset = i * sizeof (guint32), .size = sizeof (guint32)
    };
  result = gpu->CreateComputePipelines (gpu->device, pipelines->cache, 1, &info, NULL, pipeline);
  gpu->DestroyShaderModule (gpu->device, info.stage.module, NULL);
  return result;
}

VkPipeline
steno_vk_pipelines_obtain (StenoVkPipelines *pipelines, const StenoVkKernel *kernel, GError **error)
{
  Built new = { .kernel = *kernel };

  for (guint i = 0; i < pipelines->built->len; i++) {
    const Built *built = &g_array_index (pipelines->built, Built, i);

    if (memcmp (&built->kernel, kernel, sizeof *kernel) == 0)
      return built->pipeline;
  }
  if (!steno_vk_check (build (pipelines, kernel, &new.pipeline), "building a shader", error))
    return VK_NULL_HANDLE;
  g_array_append_val (pipelines->built, new);
  return new.pipeline;
}

void
steno_vk_pipelines_save (StenoVkPipelines *pipelines)
{
  StenoVkGpu *gpu = pipelines->gpu;
  gsize size = 0;

  if (gpu->GetPipelineCacheData (gpu->device, pipelines->cache, &size, NULL) != VK_SUCCESS ||
      size == pipelines->saved_bytes)
    return;

  g_autofree guint8 *data = g_try_malloc (size);

  pipelines->saved_bytes = size;
  if (data && gpu->GetPipelineCacheData (gpu->device, pipelines->cache, &size, data) == VK_SUCCESS)
    steno_cache_file_save (CACHE_KIND, pipelines->cache_key, data, size);
}
