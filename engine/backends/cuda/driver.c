/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opens the driver and cuBLAS, and turns their codes into errors.
 */
#include "driver.h"

#include <gmodule.h>

#define DRIVER_LIBRARY "libcuda.so.1"
#define BLAS_LIBRARY "libcublas.so." G_STRINGIFY (CUBLAS_VER_MAJOR)

StenoCudaApi steno_cuda_api;

typedef struct {
  const gchar *name;
  gpointer *address;
} Symbol;

/* G_STRINGIFY expands the name first. The unversioned names resolve too, to other signatures. */
#define SYMBOL(name) { G_STRINGIFY (name), (gpointer *) &steno_cuda_api.name },
static const Symbol starting_symbols[] = { STENO_CUDA_STARTING_CALLS (SYMBOL){ NULL } };
static const Symbol driver_symbols[] = { STENO_CUDA_DRIVER_CALLS (SYMBOL){ NULL } };
static const Symbol blas_symbols[] = { STENO_CUDA_BLAS_CALLS (SYMBOL){ NULL } };

gboolean
steno_cuda_check (CUresult result, const gchar *call, GError **error)
{
  const gchar *name = NULL, *text = NULL, *remedy = "";
  StenoError code = STENO_ERROR_DEVICE_FAILED;

  switch (result) {
    case CUDA_SUCCESS:
      return TRUE;
    case CUDA_ERROR_OUT_OF_MEMORY:
      code = STENO_ERROR_OUT_OF_MEMORY;
      remedy = "; free some of the card's memory, or use a smaller model or fewer streams";
      break;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
      code = STENO_ERROR_NO_DEVICE;
      break;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      code = STENO_ERROR_NO_DEVICE;
      remedy = "; this build has no code for the card, so try backend=vulkan";
      break;
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      remedy = "; update the NVIDIA driver";
      break;
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_LAUNCH_FAILED:
      remedy = "; CUDA may stay unusable until the process is restarted";
      break;
    default:
      break;
  }
  steno_cuda_api.cuGetErrorName (result, &name);
  steno_cuda_api.cuGetErrorString (result, &text);
  g_set_error (error, STENO_ERROR, code, "%s failed: %s (%s, %d)%s", call,
      text ? text : "unknown error", name ? name : "no name", result, remedy);
  return FALSE;
}

gboolean
steno_cuda_check_blas (cublasStatus_t status, const gchar *call, GError **error)
{
  if (status == CUBLAS_STATUS_SUCCESS)
    return TRUE;
  g_set_error (error, STENO_ERROR,
      status == CUBLAS_STATUS_ALLOC_FAILED ? STENO_ERROR_OUT_OF_MEMORY : STENO_ERROR_DEVICE_FAILED,
      "%s failed: %s", call, steno_cuda_api.cublasGetStatusName (status));
  return FALSE;
}

/* NVIDIA's libraries run threads of their own, so they are never closed. */
static GModule *
open_library (const gchar *name)
{
  GModule *library = g_module_open (name, G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);

  if (library)
    g_module_make_resident (library);
  return library;
}

static gboolean
resolve (GModule *library, const Symbol *symbols, GError **error)
{
  for (const Symbol *symbol = symbols; symbol->name; symbol++) {
    if (!g_module_symbol (library, symbol->name, symbol->address)) {
      g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
          "%s is too old, as it lacks %s; update it", g_module_name (library), symbol->name);
      return FALSE;
    }
  }
  return TRUE;
}

/* A driver runs code from any toolkit of its own major version or an earlier one. */
static gboolean
check_version (GError **error)
{
  int version = 0;

  if (!STENO_CU (error, cuDriverGetVersion, &version))
    return FALSE;
  if (version / 1000 >= CUDA_VERSION / 1000)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
      "The NVIDIA driver is too old: it supports CUDA %d.%d, and this build needs %d.0; update "
      "the driver, or build with an older toolkit",
      version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
  return FALSE;
}

/* The driver's age matters only once it has found a card. */
static gboolean
load_driver (GError **error)
{
  GModule *library = open_library (DRIVER_LIBRARY);

  if (!library) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "Cannot open " DRIVER_LIBRARY " (%s); install the NVIDIA driver", g_module_error ());
    return FALSE;
  }
  return resolve (library, starting_symbols, error) && STENO_CU (error, cuInit, 0) &&
      check_version (error) && resolve (library, driver_symbols, error);
}

/* The calls in use are the same in cuBLAS 12 and 13. */
static gboolean
load_blas (GError **error)
{
  static const gchar *const names[] = { BLAS_LIBRARY, "libcublas.so.13", "libcublas.so.12" };
  static const gchar *const folders[] = { "lib64", "lib" };
  const gchar *toolkit = secure_getenv ("CUDA_HOME");
  GModule *library = open_library (names[0]);
  g_autofree gchar *cause = g_strdup (g_module_error ());

  for (guint i = 0; !library && i < G_N_ELEMENTS (names); i++) {
    library = open_library (names[i]);
    for (guint k = 0; !library && k < G_N_ELEMENTS (folders); k++) {
      g_autofree gchar *path = g_build_filename (
          toolkit && *toolkit ? toolkit : CUDA_TOOLKIT, folders[k], names[i], NULL);

      library = open_library (path);
    }
  }
  if (!library)
    g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
        "Cannot open " BLAS_LIBRARY " (%s); install cuBLAS 12 or 13, and set CUDA_HOME or "
        "LD_LIBRARY_PATH if it is in an unusual place",
        cause);
  return library && resolve (library, blas_symbols, error);
}

gboolean
steno_cuda_load (GError **error)
{
  static GMutex lock;
  static gboolean loaded;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  loaded = loaded || (load_driver (error) && load_blas (error));
  return loaded;
}
