/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opens the Vulkan loader, lists its devices, and words its errors.
 */
#include "loader.h"

#include <glob.h>
#include <gmodule.h>

#define LOADER_NAME "libvulkan.so.1"
#define DRIVER_REMEDY "install the card's Vulkan driver (mesa-vulkan-drivers for Intel and AMD)"

gboolean
steno_vk_check (VkResult result, const gchar *doing, GError **error)
{
  if (result >= VK_SUCCESS)
    return TRUE;

  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS:
      g_set_error (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY,
          "Vulkan ran out of memory while %s; use a smaller model, fewer streams or backend=cpu",
          doing);
      break;
    case VK_ERROR_DEVICE_LOST:
      g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
          "The Vulkan device was lost while %s; see the kernel log, or use backend=cpu", doing);
      break;
    default:
      g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
          "Vulkan failed with VkResult %d while %s; update the driver, or use backend=cpu", result,
          doing);
  }
  return FALSE;
}

/* The library is small and stays loaded; the drivers come and go with instances. */
static PFN_vkGetInstanceProcAddr
open_library (GError **error)
{
  GModule *library = g_module_open (LOADER_NAME, G_MODULE_BIND_LOCAL);
  PFN_vkGetInstanceProcAddr find = NULL;

  if (!library || !g_module_symbol (library, "vkGetInstanceProcAddr", (gpointer *) &find))
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "No Vulkan loader (%s); install " LOADER_NAME " (libvulkan1)", g_module_error ());
  return find;
}

gboolean
steno_vk_loader_sees_hardware (void)
{
  glob_t nodes;

  if (!open_library (NULL))
    return FALSE;

  gboolean found =
      glob ("/dev/{dri/renderD*,nvidiactl,dxg,mali*,kgsl*}", GLOB_BRACE, NULL, &nodes) == 0;

  globfree (&nodes);
  return found;
}

static gboolean
create_instance (StenoVkLoader *loader, GError **error)
{
  const VkApplicationInfo application = { VK_STRUCTURE_TYPE_APPLICATION_INFO,
    .pEngineName = "steno", .apiVersion = VK_API_VERSION_1_2 };
  const VkInstanceCreateInfo info = { VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
    .pApplicationInfo = &application };
  PFN_vkGetInstanceProcAddr find = open_library (error);
  VkInstance instance = VK_NULL_HANDLE;

  if (!find)
    return FALSE;

  VkResult result =
      ((PFN_vkCreateInstance) find (NULL, "vkCreateInstance")) (&info, NULL, &instance);

  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "No Vulkan device: the loader finds no driver; " DRIVER_REMEDY);
    return FALSE;
  }
  if (!steno_vk_check (result, "starting the drivers", error))
    return FALSE;
  loader->instance = instance;
#define FIND_CALL(name) loader->name = (PFN_vk##name) find (instance, "vk" #name);
  STENO_VK_INSTANCE_CALLS (FIND_CALL)
  return TRUE;
}

StenoVkLoader *
steno_vk_loader_new (GError **error)
{
  g_autoptr (StenoVkLoader) loader = g_new0 (StenoVkLoader, 1);

  if (!create_instance (loader, error))
    return NULL;

  loader->n_cards = G_N_ELEMENTS (loader->cards);
  if (loader->EnumeratePhysicalDevices (loader->instance, &loader->n_cards, loader->cards) < 0 ||
      loader->n_cards == 0) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "No Vulkan device: the drivers find no card; " DRIVER_REMEDY
        " and check the access to /dev/dri");
    return NULL;
  }
  return g_steal_pointer (&loader);
}

void
steno_vk_loader_free (StenoVkLoader *loader)
{
  if (loader->instance)
    loader->DestroyInstance (loader->instance, NULL);
  g_free (loader);
}

static StenoDeviceType
type_of (VkPhysicalDeviceType type)
{
  if (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    return STENO_DEVICE_DISCRETE;
  return type == VK_PHYSICAL_DEVICE_TYPE_CPU ? STENO_DEVICE_SOFTWARE : STENO_DEVICE_INTEGRATED;
}

void
steno_vk_loader_describe (const StenoVkLoader *loader, guint index, StenoDeviceInfo *info)
{
  VkPhysicalDevice card = loader->cards[index];
  VkPhysicalDeviceIDProperties id = { VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES };
  VkPhysicalDeviceProperties2 all = { VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id };
  VkPhysicalDeviceMemoryProperties memory;

  loader->GetPhysicalDeviceProperties (card, &all.properties);
  if (all.properties.apiVersion >= VK_API_VERSION_1_1)
    loader->GetPhysicalDeviceProperties2 (card, &all);
  *info = (StenoDeviceInfo){ .type = type_of (all.properties.deviceType) };
  memcpy (info->uuid, id.deviceUUID, sizeof info->uuid);

  /* Mesa ends its names with the chip or the compiler's version, in brackets. */
  g_strlcpy (info->name, all.properties.deviceName, sizeof info->name);
  gchar *detail = strstr (info->name, " (");

  if (detail)
    *detail = '\0';

  loader->GetPhysicalDeviceMemoryProperties (card, &memory);
  for (guint i = 0; i < memory.memoryHeapCount; i++) {
    if (memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
      info->memory_bytes = MAX (info->memory_bytes, memory.memoryHeaps[i].size);
  }
}
