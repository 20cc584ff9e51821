/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * AMD's real compiler, in Mesa's RADV, builds every shader with no spilled registers.
 */
#include "kernels/vulkan/shaders.h"

#include <glib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#define CHECK(call) g_assert_cmpint (call, ==, VK_SUCCESS)
#define N_CONSTANTS (sizeof (StenoVkVariant) / sizeof (guint32))

/* Besides the plain one of 64 threads. */
static const struct {
  StenoVkShader shader;
  StenoVkVariant variant;
} variants[] = {
  { .shader = STENO_VK_SHADER_ALIGN, .variant = { .threads = 512 } },
  { .shader = STENO_VK_SHADER_PICK, .variant = { .threads = 512 } },
  { .shader = STENO_VK_SHADER_ATTENTION, .variant = { .threads = 64, .rows = 4 } },
  { .shader = STENO_VK_SHADER_PRODUCT_ROWS, .variant = { .threads = 256, .rows = 4 } },
  { .shader = STENO_VK_SHADER_PRODUCT_ROWS,
      .variant = { .threads = 256, .rows = 4, .norm = TRUE } },
  { .shader = STENO_VK_SHADER_PRODUCT_ROWS, .variant = { .threads = 128, .rows = 8 } },
  { .shader = STENO_VK_SHADER_PRODUCT_ROWS,
      .variant = { .threads = 128, .rows = 8, .format = STENO_VK_FORMAT_PANELS_F32 } },
  { .shader = STENO_VK_SHADER_PRODUCT_TILES, .variant = { .threads = 128 } },
  { .shader = STENO_VK_SHADER_PRODUCT_TILES,
      .variant = { .threads = 128, .format = STENO_VK_FORMAT_PANELS_F32 } },
};

static VkDevice device;
static VkPipelineLayout layout;

/* Sums the statistics whose names have @word. There must be one. */
static guint64
get_statistic (VkPipeline pipeline, const gchar *word)
{
  const VkPipelineExecutableInfoKHR info = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
    .pipeline = pipeline,
  };
  PFN_vkGetPipelineExecutableStatisticsKHR get =
      (PFN_vkGetPipelineExecutableStatisticsKHR) vkGetDeviceProcAddr (
          device, "vkGetPipelineExecutableStatisticsKHR");
  VkPipelineExecutableStatisticKHR all[64];
  guint32 n = G_N_ELEMENTS (all), n_found = 0;
  guint64 sum = 0;

  for (guint i = 0; i < n; i++)
    all[i] = (VkPipelineExecutableStatisticKHR){
      .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR
    };
  CHECK (get (device, &info, &n, all));
  for (guint i = 0; i < n; i++) {
    if (strstr (all[i].name, word)) {
      sum += all[i].value.u64;
      n_found++;
    }
  }
  g_assert_cmpuint (n_found, >, 0);
  return sum;
}

static void
compile (StenoVkShader shader, StenoVkVariant variant)
{
  const StenoVkSpirv spirv = steno_vk_shader_get_spirv (shader);
  const VkShaderModuleCreateInfo code = {
    .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
    .codeSize = spirv.n_bytes,
    .pCode = spirv.words,
  };
  VkSpecializationMapEntry entries[N_CONSTANTS];
  const VkSpecializationInfo constants = {
    .mapEntryCount = N_CONSTANTS,
    .pMapEntries = entries,
    .dataSize = sizeof variant,
    .pData = &variant,
  };
  VkComputePipelineCreateInfo info = { .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO, .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
    .stage = { .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = VK_SHADER_STAGE_COMPUTE_BIT, .pName = "main", .pSpecializationInfo = &constants, }, .layout = layout, };
  VkPipeline pipeline;

  for (guint32 i = 0; i < N_CONSTANTS; i++)
    entries[i] = (VkSpecializationMapEntry){
      .constantID = i, .offset = i * sizeof (guint32), .size = sizeof (guint32)
    };
  CHECK (vkCreateShaderModule (device, &code, NULL, &info.stage.module));
  CHECK (vkCreateComputePipelines (device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  g_test_message ("Shader %d, %u threads, %u rows: %u waves a SIMD", shader, variant.threads,
      variant.rows, (guint) get_statistic (pipeline, "Subgroups per SIMD"));
  g_assert_cmpuint (get_statistic (pipeline, "Spilled VGPRs"), ==, 0);
  g_assert_cmpuint (get_statistic (pipeline, "Scratch size"), ==, 0);
  vkDestroyPipeline (device, pipeline, NULL);
  vkDestroyShaderModule (device, info.stage.module, NULL);
}

static void
open_device (VkInstance instance)
{
  const gchar *extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
    .queueCount = 1,
    .pQueuePriorities = &priority,
  };
  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
    .pipelineExecutableInfo = VK_TRUE,
  };
  const VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
    .pNext = &statistics,
    .bufferDeviceAddress = VK_TRUE,
  };
  const VkDeviceCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
    .pNext = &addresses,
    .queueCreateInfoCount = 1,
    .pQueueCreateInfos = &queue,
    .enabledExtensionCount = 1,
    .ppEnabledExtensionNames = &extension,
  };
  VkPhysicalDevice card;
  guint32 n_cards = 1;

  CHECK (vkEnumeratePhysicalDevices (instance, &n_cards, &card));
  g_assert_cmpuint (n_cards, ==, 1);
  CHECK (vkCreateDevice (card, &info, NULL, &device));
}

static void
test_no_spills (void)
{
  const VkApplicationInfo application = {
    .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
    .apiVersion = VK_API_VERSION_1_2,
  };
  const VkInstanceCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
    .pApplicationInfo = &application,
  };
  VkDescriptorSetLayoutBinding bindings[STENO_VK_N_BINDINGS];
  const VkDescriptorSetLayoutCreateInfo set = {
    .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
    .bindingCount = STENO_VK_N_BINDINGS,
    .pBindings = bindings,
  };
  const VkPushConstantRange args = {
    .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
    .size = sizeof (StenoVkArgs),
  };
  VkDescriptorSetLayout set_layout;
  const VkPipelineLayoutCreateInfo whole = {
    .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
    .setLayoutCount = 1,
    .pSetLayouts = &set_layout,
    .pushConstantRangeCount = 1,
    .pPushConstantRanges = &args,
  };
  VkInstance instance;

  if (!g_file_test (g_getenv ("VK_ICD_FILENAMES"), G_FILE_TEST_EXISTS)) {
    g_test_skip ("RADV is not installed (mesa-vulkan-drivers)");
    return;
  }
  CHECK (vkCreateInstance (&info, NULL, &instance));
  open_device (instance);
  for (guint i = 0; i < STENO_VK_N_BINDINGS; i++)
    bindings[i] = (VkDescriptorSetLayoutBinding){
      .binding = i,
      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
      .descriptorCount = 1,
      .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
    };
  CHECK (vkCreateDescriptorSetLayout (device, &set, NULL, &set_layout));
  CHECK (vkCreatePipelineLayout (device, &whole, NULL, &layout));

  for (StenoVkShader shader = 0; shader < STENO_VK_N_SHADERS; shader++)
    compile (shader, (StenoVkVariant){ .threads = 64, .rows = 1 });
  for (guint i = 0; i < G_N_ELEMENTS (variants); i++)
    compile (variants[i].shader, variants[i].variant);

  vkDestroyPipelineLayout (device, layout, NULL);
  vkDestroyDescriptorSetLayout (device, set_layout, NULL);
  vkDestroyDevice (device, NULL);
  vkDestroyInstance (instance, NULL);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/no-spills", test_no_spills);
  return g_test_run ();
}
