/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Puts steps on a stream.
 */
#include "step.h"

#include "pool.h"
#include "wait.h"

static gboolean
queue_kernel (StenoCudaDevice *device, CUstream stream, const StenoCudaStep *step, GError **error)
{
  CUfunction kernel = device->kernels[step->kernel];
  guint shared_bytes = (guint) (step->shared_floats * sizeof (float));
  gpointer arguments[] = { (gpointer) &step->args };

  if (step->kernel == STENO_CUDA_KERNEL_pick_cooperative)
    return STENO_CU (error, cuLaunchCooperativeKernel, kernel, step->grid_x, step->grid_y, 1,
        step->n_threads, 1, 1, shared_bytes, stream, arguments);
  return STENO_CU (error, cuLaunchKernel, kernel, step->grid_x, step->grid_y, 1, step->n_threads, 1,
      1, shared_bytes, stream, arguments, NULL);
}

/* cuBLAS is column-major, and so sees each matrix transposed: it is asked for out^T = y^T x^T. */
static gboolean
queue_product (cublasHandle_t blas, const StenoCudaProduct *product, GError **error)
{
  static const float one = 1.0f, zero = 0.0f;
  cudaDataType type = product->is_half ? CUDA_R_16F : CUDA_R_32F;
  int n_rows = (int) product->n_rows, n_cols = (int) product->n_cols, depth = (int) product->depth;

  return STENO_CUBLAS (error, cublasGemmEx, blas,
      product->y_is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, n_cols, n_rows, depth,
      &one, steno_cuda_pointer (product->y), type, product->y_is_transposed ? depth : n_cols,
      steno_cuda_pointer (product->x), type, depth, &zero, steno_cuda_pointer (product->out),
      CUDA_R_32F, n_cols, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

gboolean
steno_cuda_step_queue (
    StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaStep *step, GError **error)
{
  const StenoCudaCopy *copy = &step->args.copy;

  switch (step->kind) {
    case STENO_CUDA_STEP_KERNEL:
      return queue_kernel (device, lane->stream, step, error);
    case STENO_CUDA_STEP_PRODUCT:
      return queue_product (lane->blas, &step->args.product, error);
    case STENO_CUDA_STEP_UPLOAD:
      return STENO_CU (
          error, cuMemcpyHtoDAsync, copy->card, copy->host, copy->n_bytes, lane->stream);
    default:
      return STENO_CU (
          error, cuMemcpyDtoHAsync, copy->host, copy->card, copy->n_bytes, lane->stream);
  }
}

gboolean
steno_cuda_steps_run (StenoCudaDevice *device, StenoCudaLane *lane, const StenoCudaStep *steps,
    guint n_steps, GError **error)
{
  gboolean ok = TRUE;

  for (guint i = 0; ok && i < n_steps; i++) {
    ok = steno_cuda_step_queue (device, lane, &steps[i], error);
    if (!ok || i + 1 == n_steps || !device->config.enable_async_ops)
      ok = steno_cuda_lane_finish (device, lane, ok, error);
  }
  return ok;
}
