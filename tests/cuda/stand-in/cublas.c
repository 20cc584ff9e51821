/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in for cuBLAS: column-major products of f16 or f32 into f32, through OpenBLAS.
 */
#include "internal.h"

#include <cblas.h>
#include <cublas_v2.h>

/* Rows of op(A) that are widened at a time, to stay in the cache. */
#define PANEL 256

struct cublasContext {
  Card *card;
  CUstream stream;
  gboolean has_workspace;
};

/* As it is stored. */
typedef struct {
  const void *data;
  int n_rows;
  int n_cols;
  int stride;
  gboolean is_half;
} Matrix;

typedef struct {
  Matrix a, b, c;
  gboolean a_is_transposed;
  float alpha, beta;
} Gemm;

/* An injected code is cuBLAS's own if it is small enough to be one. */
static cublasStatus_t
status_of (CUresult result)
{
  return (int) result <= (int) CUBLAS_STATUS_LICENSE_ERROR ? (cublasStatus_t) result
                                                           : CUBLAS_STATUS_EXECUTION_FAILED;
}

static cublasStatus_t
mistake (const Call *call, cublasStatus_t status, const char *what)
{
  stand_in_mistake (call, (CUresult) status, what);
  return status;
}

#define BEGIN_HANDLE_CALL()                                                                        \
  g_auto (Call) call = stand_in_begin (__func__, NEEDS_CONTEXT, NULL);                             \
  if (call.refusal)                                                                                \
    return status_of (call.refusal);                                                               \
  if (call.card != handle->card)                                                                   \
  return mistake (&call, CUBLAS_STATUS_EXECUTION_FAILED, "another card's context is current")

const char *
cublasGetStatusName (cublasStatus_t status)
{
  return status == CUBLAS_STATUS_ALLOC_FAILED ? "CUBLAS_STATUS_ALLOC_FAILED"
                                              : "CUBLAS_STATUS_OTHER";
}

cublasStatus_t
cublasCreate (cublasHandle_t *handle)
{
  g_auto (Call) call = stand_in_begin (__func__, NEEDS_CONTEXT, NULL);

  if (call.refusal)
    return status_of (call.refusal);
  if (stand_in_check_captures (&call, FALSE))
    return CUBLAS_STATUS_NOT_INITIALIZED;
  *handle = g_new0 (struct cublasContext, 1);
  (*handle)->card = call.card;
  call.card->n_objects++;
  return CUBLAS_STATUS_SUCCESS;
}

/* It waits for the whole card: it ruins every open capture, and still reports success. */
cublasStatus_t
cublasDestroy (cublasHandle_t handle)
{
  g_auto (Call) call = stand_in_begin (__func__, NEEDS_CONTEXT, handle->card);

  if (stand_in_current_card () != handle->card)
    mistake (&call, CUBLAS_STATUS_SUCCESS, "its context is not current");
  stand_in_check_captures (&call, TRUE);
  stand_in_wait_for_all (&call);
  call.card->n_objects--;
  g_free (handle);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasSetStream (cublasHandle_t handle, cudaStream_t streamId)
{
  BEGIN_HANDLE_CALL ();
  handle->stream = streamId;
  handle->has_workspace = FALSE;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasSetWorkspace (cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
  BEGIN_HANDLE_CALL ();
  CUdeviceptr address = GPOINTER_TO_SIZE (workspace);

  if (address % 256 != 0 || !stand_in_resolve (call.card, address, workspaceSizeInBytes))
    return mistake (&call, CUBLAS_STATUS_INVALID_VALUE, "not aligned memory on the card");
  handle->has_workspace = TRUE;
  return CUBLAS_STATUS_SUCCESS;
}

/* Part of @matrix as dense f32. */
static float *
widen (const Matrix *matrix, int first_row, int n_rows, int first_col, int n_cols)
{
  float *dense = g_new (float, (gsize) n_rows *(gsize) n_cols), *to = dense;

  for (int col = first_col; col < first_col + n_cols; col++, to += n_rows) {
    gsize start = (gsize) col * (gsize) matrix->stride + (gsize) first_row;
    const guint16 *halves = (const guint16 *) matrix->data + start;

    if (!matrix->is_half)
      memcpy (to, (const float *) matrix->data + start, (gsize) n_rows * sizeof (float));
    for (int row = 0; matrix->is_half && row < n_rows; row++)
      to[row] = stand_in_half_values[halves[row]];
  }
  return dense;
}

static void
run_gemm (Card *card, gconstpointer data)
{
  const Gemm *gemm = data;
  int m = gemm->c.n_rows, n = gemm->c.n_cols, k = gemm->b.n_rows;
  g_autofree float *b = widen (&gemm->b, 0, k, 0, n);

  for (int first = 0; first < m; first += PANEL) {
    int count = MIN (PANEL, m - first);
    g_autofree float *a = gemm->a_is_transposed ? widen (&gemm->a, 0, k, first, count)
                                                : widen (&gemm->a, first, count, 0, k);

    cblas_sgemm (CblasColMajor, gemm->a_is_transposed ? CblasTrans : CblasNoTrans, CblasNoTrans,
        count, n, k, gemm->alpha, a, gemm->a_is_transposed ? k : count, b, k, gemm->beta,
        (float *) gemm->c.data + first, gemm->c.stride);
  }
  if (g_str_equal (card->spoiled, "cublasGemmEx"))
    *(float *) gemm->c.data += 16;
}

/* Its data is NULL unless all of it lies, aligned, in one allocation. */
static Matrix
resolve (Card *card, const void *pointer, cudaDataType type, int n_rows, int n_cols, int stride)
{
  Matrix matrix = {
    .data = NULL,
    .n_rows = n_rows,
    .n_cols = n_cols,
    .stride = stride,
    .is_half = type == CUDA_R_16F,
  };
  gsize element_bytes = matrix.is_half ? 2 : 4, address = GPOINTER_TO_SIZE (pointer);

  if (n_rows > 0 && n_cols > 0 && stride >= n_rows && address % element_bytes == 0)
    matrix.data = stand_in_resolve (
        card, address, ((gsize) (n_cols - 1) * (gsize) stride + (gsize) n_rows) * element_bytes);
  return matrix;
}

cublasStatus_t
cublasGemmEx (cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m,
    int n, int k, const void *alpha, const void *A, cudaDataType Atype, int lda, const void *B,
    cudaDataType Btype, int ldb, const void *beta, void *C, cudaDataType Ctype, int ldc,
    cublasComputeType_t computeType, cublasGemmAlgo_t algo)
{
  BEGIN_HANDLE_CALL ();
  gboolean transposed = transa == CUBLAS_OP_T;
  Gemm gemm = {
    .a = resolve (call.card, A, Atype, transposed ? k : m, transposed ? m : k, lda),
    .b = resolve (call.card, B, Btype, k, n, ldb),
    .c = resolve (call.card, C, Ctype, m, n, ldc),
    .a_is_transposed = transposed,
    .alpha = *(const float *) alpha,
    .beta = *(const float *) beta,
  };

  if (Atype != Btype || (Atype != CUDA_R_16F && Atype != CUDA_R_32F) || Ctype != CUDA_R_32F ||
      computeType != CUBLAS_COMPUTE_32F || transb != CUBLAS_OP_N)
    return mistake (&call, CUBLAS_STATUS_NOT_SUPPORTED, "a kind of product that is not modelled");
  if (!gemm.a.data || !gemm.b.data || !gemm.c.data)
    return mistake (&call, CUBLAS_STATUS_INVALID_VALUE, "a bad size, stride or address");
  if (!handle->has_workspace && stand_in_stream_is_capturing (handle->stream))
    mistake (&call, CUBLAS_STATUS_SUCCESS, "with no workspace, the graph allocates as it runs");
  stand_in_add (call.card, "odd-products", m % 8 != 0);
  return status_of (stand_in_queue (&call, handle->stream, run_gemm, TRUE, &gemm, sizeof gemm));
}
