/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Defaults, names and limits of the public options.
 */
#include "steno.h"

#define MIB ((guint64) 1 << 20)
#define MAX_POOL_GROWTH_BYTES (65536 * MIB)
#define MAX_CUDA_STREAMS 1024

const gchar *
steno_backend_kind_get_name (StenoBackendKind kind)
{
  static const gchar *const names[] = { "auto", "cpu", "metal", "vulkan", "cuda", "rocm", "other" };

  return (guint) kind < G_N_ELEMENTS (names) ? names[kind] : "unknown";
}

const gchar *
steno_precision_get_name (StenoPrecision precision)
{
  static const gchar *const names[] = { "auto", "f32", "f16", "int8" };

  return (guint) precision < G_N_ELEMENTS (names) ? names[precision] : "unknown";
}

void
steno_profile_init (StenoProfile *profile)
{
  *profile = (StenoProfile){ .precision = STENO_PRECISION_AUTO, .fusion = TRUE };
}

void
steno_cuda_config_init (StenoCudaConfig *config)
{
  *config = (StenoCudaConfig){
    .device_id = -1,
    .enable_memory_pools = TRUE,
    .pool_growth_size = 64 * MIB,
    .enable_async_ops = TRUE,
    .enable_mapped_memory = TRUE,
    .enable_cuda_graphs = TRUE,
    .max_streams = 16,
  };
}

gboolean
steno_cuda_config_validate (const StenoCudaConfig *config, GError **error)
{
  if (config->device_id < -1) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "device-id is %d: give a CUDA device's number, or -1 for any", config->device_id);
    return FALSE;
  }
  if (config->pool_growth_size == 0 || config->pool_growth_size > MAX_POOL_GROWTH_BYTES) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "pool-growth-size is %" G_GUINT64_FORMAT ": give a size in bytes above 0, up to 64 GiB",
        config->pool_growth_size);
    return FALSE;
  }
  if (config->max_streams < 1 || config->max_streams > MAX_CUDA_STREAMS) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "max-streams is %u: give a number from 1 to %d", config->max_streams, MAX_CUDA_STREAMS);
    return FALSE;
  }
  return TRUE;
}

void
steno_device_options_init (StenoDeviceOptions *options)
{
  *options = (StenoDeviceOptions){
    .mask = STENO_BACKEND_MASK_ALL,
    .backend = STENO_BACKEND_AUTO,
    .distribution = STENO_DISTRIBUTION_LOAD_BALANCED,
  };
  steno_cuda_config_init (&options->cuda);
}
