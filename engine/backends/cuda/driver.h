/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The NVIDIA driver and cuBLAS, opened at run time. Types and exported names both come from the
 * toolkit's headers, whose macros turn cuMemAlloc into cuMemAlloc_v2.
 */
#pragma once

#include "steno.h"

#include <cublas_v2.h>
#include <cuda.h>

/* Every driver has these. */
#define STENO_CUDA_STARTING_CALLS(X)                                                               \
  X (cuDriverGetVersion)                                                                           \
  X (cuInit)                                                                                       \
  X (cuGetErrorName)                                                                               \
  X (cuGetErrorString)

#define STENO_CUDA_DRIVER_CALLS(X)                                                                 \
  STENO_CUDA_STARTING_CALLS (X)                                                                    \
  X (cuDeviceGetCount)                                                                             \
  X (cuDeviceGet)                                                                                  \
  X (cuDeviceGetName)                                                                              \
  X (cuDeviceGetUuid)                                                                              \
  X (cuDeviceGetAttribute)                                                                         \
  X (cuDeviceTotalMem)                                                                             \
  X (cuDevicePrimaryCtxRetain)                                                                     \
  X (cuDevicePrimaryCtxRelease)                                                                    \
  X (cuCtxPushCurrent)                                                                             \
  X (cuCtxPopCurrent)                                                                              \
  X (cuModuleLoadData)                                                                             \
  X (cuModuleGetFunction)                                                                          \
  X (cuModuleUnload)                                                                               \
  X (cuMemGetInfo)                                                                                 \
  X (cuMemAlloc)                                                                                   \
  X (cuMemAllocManaged)                                                                            \
  X (cuMemFree)                                                                                    \
  X (cuMemHostAlloc)                                                                               \
  X (cuMemHostGetDevicePointer)                                                                    \
  X (cuMemFreeHost)                                                                                \
  X (cuMemcpyHtoDAsync)                                                                            \
  X (cuMemcpyDtoHAsync)                                                                            \
  X (cuMemsetD8Async)                                                                              \
  X (cuStreamCreate)                                                                               \
  X (cuStreamQuery)                                                                                \
  X (cuStreamDestroy)                                                                              \
  X (cuStreamBeginCapture)                                                                         \
  X (cuStreamEndCapture)                                                                           \
  X (cuGraphInstantiateWithFlags)                                                                  \
  X (cuGraphLaunch)                                                                                \
  X (cuGraphDestroy)                                                                               \
  X (cuGraphExecDestroy)                                                                           \
  X (cuLaunchKernel)                                                                               \
  X (cuLaunchCooperativeKernel)

#define STENO_CUDA_BLAS_CALLS(X)                                                                   \
  X (cublasCreate)                                                                                 \
  X (cublasDestroy)                                                                                \
  X (cublasSetStream)                                                                              \
  X (cublasSetWorkspace)                                                                           \
  X (cublasGetStatusName)                                                                          \
  X (cublasGemmEx)

typedef struct {
#define STENO_CUDA_DECLARE(name) __typeof__ (name) *(name);
  STENO_CUDA_DRIVER_CALLS (STENO_CUDA_DECLARE)
  STENO_CUDA_BLAS_CALLS (STENO_CUDA_DECLARE)
#undef STENO_CUDA_DECLARE
} StenoCudaApi;

/* Filled by the first steno_cuda_load that succeeds, and constant from then on. */
extern StenoCudaApi steno_cuda_api;

/* Opens and starts the driver and, if it has a card, opens cuBLAS. Both stay loaded. */
gboolean steno_cuda_load (GError **error);

gboolean steno_cuda_check (CUresult result, const gchar *call, GError **error);
gboolean steno_cuda_check_blas (cublasStatus_t status, const gchar *call, GError **error);

/* Each makes a call and returns whether it worked. */
#define STENO_CU(error, call, ...)                                                                 \
  steno_cuda_check (steno_cuda_api.call (__VA_ARGS__), #call, error)
#define STENO_CUBLAS(error, call, ...)                                                             \
  steno_cuda_check_blas (steno_cuda_api.call (__VA_ARGS__), #call, error)
