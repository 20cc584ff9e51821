/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The Vulkan loader, opened at run time, with an instance and its physical devices.
 */
#pragma once

#include "backends/backend.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#define STENO_VK_INSTANCE_CALLS(X)                                                                 \
  X (CreateDevice)                                                                                 \
  X (DestroyInstance)                                                                              \
  X (EnumerateDeviceExtensionProperties)                                                           \
  X (EnumeratePhysicalDevices)                                                                     \
  X (GetDeviceProcAddr)                                                                            \
  X (GetPhysicalDeviceFeatures2)                                                                   \
  X (GetPhysicalDeviceMemoryProperties)                                                            \
  X (GetPhysicalDeviceMemoryProperties2)                                                           \
  X (GetPhysicalDeviceProperties)                                                                  \
  X (GetPhysicalDeviceProperties2)                                                                 \
  X (GetPhysicalDeviceQueueFamilyProperties)

#define STENO_VK_DECLARE_CALL(name) PFN_vk##name name;

typedef struct {
  VkInstance instance;
  VkPhysicalDevice cards[16];
  guint32 n_cards; /* at least 1 */
  STENO_VK_INSTANCE_CALLS (STENO_VK_DECLARE_CALL)
} StenoVkLoader;

/* Whether there is a loader and a GPU's device node. It starts no driver. */
gboolean steno_vk_loader_sees_hardware (void);

/* Leaves the drivers loaded only if they have found hardware. */
gboolean steno_vk_loader_enumerate (GArray *infos, GError **error);
/* The process's one instance. It is never destroyed: making one takes a tenth of a second or more,
 * and some drivers misbehave once they have been unloaded. */
const StenoVkLoader *steno_vk_loader_get (GError **error);
void steno_vk_loader_describe (const StenoVkLoader *loader, guint index, StenoDeviceInfo *info);

/* Returns whether @result is a success. @doing completes "Vulkan failed while ...". */
gboolean steno_vk_check (VkResult result, const gchar *doing, GError **error);
