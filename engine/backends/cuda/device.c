/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Lists, opens and closes cards, and keeps their lanes.
 */
#include "device.h"

#include "pool.h"
#include "wait.h"

/* No card runs more kernels at once. */
#define MAX_LANES 128
#define MIN_COMPUTE_CAPABILITY 75

extern const unsigned long long steno_cuda_fatbin[];

/* Zero where the driver does not know it. */
static int
attribute (CUdevice card, CUdevice_attribute which)
{
  int value = 0;

  return STENO_CU (NULL, cuDeviceGetAttribute, &value, which, card) ? value : 0;
}

static gboolean
describe (int index, StenoDeviceInfo *info, GError **error)
{
  CUdevice card;
  CUuuid uuid;
  size_t memory_bytes;
  int version;

  if (!STENO_CU (error, cuDriverGetVersion, &version) ||
      !STENO_CU (error, cuDeviceGet, &card, index) ||
      !STENO_CU (error, cuDeviceGetName, info->name, sizeof info->name - 1, card) ||
      !STENO_CU (error, cuDeviceGetUuid, &uuid, card) ||
      !STENO_CU (error, cuDeviceTotalMem, &memory_bytes, card))
    return FALSE;
  info->type = attribute (card, CU_DEVICE_ATTRIBUTE_INTEGRATED) ? STENO_DEVICE_INTEGRATED
                                                                : STENO_DEVICE_DISCRETE;
  info->memory_bytes = memory_bytes;
  info->vendor = STENO_VENDOR_NVIDIA;
  g_snprintf (info->driver, sizeof info->driver, "CUDA %d.%d", version / 1000, version % 1000 / 10);
  memcpy (info->uuid, uuid.bytes, sizeof info->uuid);
  return TRUE;
}

gboolean
steno_cuda_enumerate (GArray *infos, GError **error)
{
  int n_cards = 0;

  if (!steno_cuda_load (error) || !STENO_CU (error, cuDeviceGetCount, &n_cards))
    return FALSE;
  for (int i = 0; i < n_cards; i++) {
    StenoDeviceInfo info = { 0 };

    if (!describe (i, &info, error))
      return FALSE;
    g_array_append_val (infos, info);
  }
  if (n_cards == 0)
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE, "The NVIDIA driver lists no card");
  return n_cards > 0;
}

StenoCudaScope *
steno_cuda_enter (StenoCudaDevice *device, GError **error)
{
  if (!steno_cuda_watchdog_check (device->watchdog, error) ||
      !STENO_CU (error, cuCtxPushCurrent, device->context))
    return NULL;
  return (StenoCudaScope *) device;
}

void
steno_cuda_leave (StenoCudaScope *scope)
{
  CUcontext context;

  steno_cuda_api.cuCtxPopCurrent (&context);
}

static void
fit_to_card (StenoCudaDevice *device)
{
  StenoCudaConfig *config = &device->config;
  CUdevice card = device->card;

  if (!attribute (card, CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY))
    config->enable_mapped_memory = FALSE;
  if (!attribute (card, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY))
    config->enable_unified_memory = FALSE;
  if (!attribute (card, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH))
    config->enable_cooperative_groups = FALSE;
  device->n_processors =
      (guint) MAX (1, attribute (card, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  /* The sizes that cuBLAS's manual recommends. */
  device->blas_workspace_bytes =
      attribute (card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9 ? 32 << 20 : 4 << 20;
}

static gboolean
load_kernels (StenoCudaDevice *device, GError **error)
{
#define KERNEL_NAME(name, Arguments) "steno_" #name,
  static const gchar *const names[] = { STENO_CUDA_KERNELS (KERNEL_NAME) };
  g_autoptr (StenoCudaScope) scope = steno_cuda_enter (device, error);
  CUmodule module;

  if (!scope || !STENO_CU (error, cuModuleLoadData, &module, steno_cuda_fatbin))
    return FALSE;
  device->module = module;
  for (guint i = 0; i < STENO_CUDA_N_KERNELS; i++) {
    if (!STENO_CU (error, cuModuleGetFunction, &device->kernels[i], module, names[i]))
      return FALSE;
  }
  return TRUE;
}

/* Asked before a context is made, which takes a tenth of a second and half a gigabyte. */
static gboolean
check_capability (CUdevice card, GError **error)
{
  int major = attribute (card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  int minor = attribute (card, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);

  if (10 * major + minor >= MIN_COMPUTE_CAPABILITY)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
      "This build has no code for the card: its compute capability is %d.%d, and CUDA needs 7.5 or "
      "later; try backend=vulkan",
      major, minor);
  return FALSE;
}

gpointer
steno_cuda_open (guint index, const StenoDeviceOptions *options, StenoCaptureRecord *record,
    guint *n_lanes, GError **error)
{
  StenoCudaWatchdog *watchdog = steno_cuda_watchdog_get (index);
  StenoCudaDevice *device;
  CUcontext context;
  CUdevice card;

  if (!steno_cuda_config_validate (&options->cuda, error) || !steno_cuda_load (error) ||
      !steno_cuda_watchdog_check (watchdog, error) ||
      !STENO_CU (error, cuDeviceGet, &card, (int) index) || !check_capability (card, error) ||
      !STENO_CU (error, cuDevicePrimaryCtxRetain, &context, card))
    return NULL;

  device = g_atomic_rc_box_new0 (StenoCudaDevice);
  *device = (StenoCudaDevice){
    .config = options->cuda,
    .record = record,
    .watchdog = watchdog,
    .card = card,
    .context = context,
  };
  g_mutex_init (&device->pool_lock);
  *n_lanes = device->n_lanes = MIN (options->cuda.max_streams, MAX_LANES);
  device->lanes = g_new0 (StenoCudaLane, device->n_lanes);
  for (guint i = 0; i < device->n_lanes; i++)
    g_mutex_init (&device->lanes[i].lock);
  fit_to_card (device);
  if (load_kernels (device, error))
    return device;
  steno_cuda_close (device);
  return NULL;
}

static void
clear_device (gpointer data)
{
  StenoCudaDevice *device = data;

  steno_cuda_api.cuDevicePrimaryCtxRelease (device->card);
  g_mutex_clear (&device->pool_lock);
  g_free (device->lanes);
}

void
steno_cuda_device_unref (StenoCudaDevice *device)
{
  g_atomic_rc_box_release_full (device, clear_device);
}

static void
clear_lane (StenoCudaDevice *device, StenoCudaLane *lane)
{
  if (lane->blas)
    steno_cuda_api.cublasDestroy (lane->blas);
  if (lane->stream) {
    steno_cuda_api.cuStreamDestroy (lane->stream);
    steno_capture_state_free (lane->capture);
  }
  steno_cuda_free (device, lane->blas_workspace);
  g_mutex_clear (&lane->lock);
}

static void
tear_down (gpointer data)
{
  StenoCudaDevice *device = data;
  StenoCudaScope *scope = steno_cuda_enter (device, NULL);

  for (guint i = 0; i < device->n_lanes; i++)
    clear_lane (device, &device->lanes[i]);
  steno_cuda_free_pinned (device, device->bounce);
  steno_cuda_pool_trim (device);
  if (device->module)
    steno_cuda_api.cuModuleUnload (device->module);
  g_clear_pointer (&scope, steno_cuda_leave);
  steno_cuda_device_unref (device);
}

/* Destroying a cuBLAS handle silently breaks every open capture on the card. */
void
steno_cuda_close (gpointer opened)
{
  steno_cuda_defer_free (opened, tear_down, opened);
}

StenoCudaLane *
steno_cuda_lane_take (StenoCudaDevice *device, guint index, GError **error)
{
  g_autoptr (StenoCudaLane) lane = &device->lanes[index];
  CUstream stream;

  g_mutex_lock (&lane->lock);
  if (!steno_cuda_watchdog_check (device->watchdog, error))
    return NULL;
  if (!lane->stream) {
    /* A blocking stream's capture would break at the host program's use of the NULL stream. */
    if (!STENO_CU (error, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING))
      return NULL;
    lane->stream = stream;
    lane->capture = steno_capture_record_stream (device->record);
  }
  return g_steal_pointer (&lane);
}

void
steno_cuda_lane_release (StenoCudaLane *lane)
{
  g_mutex_unlock (&lane->lock);
}

/* Without a workspace of ours, a captured product would allocate at every replay. Setting the
 * stream drops the workspace, so the order matters. */
gboolean
steno_cuda_lane_ensure_blas (StenoCudaDevice *device, StenoCudaLane *lane, GError **error)
{
  CUdeviceptr workspace;
  cublasHandle_t blas;

  if (lane->blas_workspace)
    return TRUE;
  if (!lane->blas) {
    if (!STENO_CUBLAS (error, cublasCreate, &blas))
      return FALSE;
    lane->blas = blas;
  }
  workspace = steno_cuda_alloc (device, device->blas_workspace_bytes, error);
  if (workspace && STENO_CUBLAS (error, cublasSetStream, lane->blas, lane->stream) &&
      STENO_CUBLAS (error, cublasSetWorkspace, lane->blas, steno_cuda_pointer (workspace),
          device->blas_workspace_bytes)) {
    lane->blas_workspace = workspace;
    return TRUE;
  }
  steno_cuda_free (device, workspace);
  return FALSE;
}
