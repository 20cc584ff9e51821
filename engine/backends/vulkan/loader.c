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
  const VkApplicationInfo application = {
    .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
    .pEngineName = "steno",
    .apiVersion = VK_API_VERSION_1_2,
  };
  const VkInstanceCreateInfo info = {
    .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
    .pApplicationInfo = &application,
  };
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

typedef struct {
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceIDProperties id;
  VkPhysicalDeviceDriverProperties driver;
} Identity;

/* What an older driver does not know stays zero. */
static void
identify (const StenoVkLoader *loader, VkPhysicalDevice card, Identity *identity)
{
  VkPhysicalDeviceProperties2 all = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
    .pNext = &identity->id,
  };

  *identity = (Identity){
    .id.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES,
    .driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES,
  };
  loader->GetPhysicalDeviceProperties (card, &identity->properties);
  if (identity->properties.apiVersion >= VK_API_VERSION_1_2)
    identity->id.pNext = &identity->driver;
  if (identity->properties.apiVersion >= VK_API_VERSION_1_1)
    loader->GetPhysicalDeviceProperties2 (card, &all);
}

/* One card under two drivers, such as RADV and AMDVLK, counts once. Within one driver equal UUIDs
 * may be two cards of one model. */
static void
drop_second_drivers (StenoVkLoader *loader)
{
  Identity kept[G_N_ELEMENTS (loader->cards)];
  guint32 n_kept = 0;

  for (guint i = 0; i < loader->n_cards; i++) {
    const Identity *card = &kept[n_kept];
    gboolean is_new = TRUE;

    identify (loader, loader->cards[i], &kept[n_kept]);
    for (const Identity *other = kept; other < card; other++)
      is_new &= other->driver.driverID == card->driver.driverID || other->driver.driverID == 0 ||
          memcmp (other->id.deviceUUID, card->id.deviceUUID, VK_UUID_SIZE) != 0;
    if (is_new)
      loader->cards[n_kept++] = loader->cards[i];
  }
  loader->n_cards = n_kept;
}

static StenoVkLoader shared;
G_LOCK_DEFINE_STATIC (shared);

static void
stop (void)
{
  shared.DestroyInstance (g_steal_pointer (&shared.instance), NULL);
}

static gboolean
start (GError **error)
{
  if (shared.instance)
    return TRUE;
  if (!create_instance (&shared, error))
    return FALSE;

  shared.n_cards = G_N_ELEMENTS (shared.cards);
  if (shared.EnumeratePhysicalDevices (shared.instance, &shared.n_cards, shared.cards) < 0 ||
      shared.n_cards == 0) {
    g_set_error_literal (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "No Vulkan device: the drivers find no card; " DRIVER_REMEDY
        " and check the access to /dev/dri");
    stop ();
    return FALSE;
  }
  drop_second_drivers (&shared);
  return TRUE;
}

const StenoVkLoader *
steno_vk_loader_get (GError **error)
{
  gboolean started;

  G_LOCK (shared);
  started = start (error);
  G_UNLOCK (shared);
  return started ? &shared : NULL;
}

gboolean
steno_vk_loader_enumerate (GArray *infos, GError **error)
{
  gboolean is_wanted, started;

  G_LOCK (shared);
  is_wanted = shared.instance != NULL;
  started = start (error);
  for (guint i = 0; started && i < shared.n_cards; i++) {
    StenoDeviceInfo info;

    steno_vk_loader_describe (&shared, i, &info);
    g_array_append_val (infos, info);
    is_wanted |= info.type != STENO_DEVICE_SOFTWARE;
  }
  if (started && !is_wanted)
    stop ();
  G_UNLOCK (shared);
  return started;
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
  VkPhysicalDeviceMemoryProperties memory;
  Identity identity;

  identify (loader, card, &identity);
  *info = (StenoDeviceInfo){
    .type = type_of (identity.properties.deviceType),
    .vendor = identity.properties.vendorID,
  };
  memcpy (info->uuid, identity.id.deviceUUID, sizeof info->uuid);
  g_snprintf (info->driver, sizeof info->driver, "%.20s %x %.30s", identity.driver.driverName,
      identity.properties.driverVersion, identity.driver.driverInfo);

  /* Mesa ends its names with the chip or the compiler's version, in brackets. */
  g_strlcpy (info->name, identity.properties.deviceName, sizeof info->name);
  gchar *detail = strstr (info->name, " (");

  if (detail)
    *detail = '\0';

  loader->GetPhysicalDeviceMemoryProperties (card, &memory);
  for (guint i = 0; i < memory.memoryHeapCount; i++) {
    if (memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT)
      info->memory_bytes = MAX (info->memory_bytes, memory.memoryHeaps[i].size);
  }
}
