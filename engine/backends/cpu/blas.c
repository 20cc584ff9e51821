/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The three functions of OpenBLAS that the back end uses.
 */
#include "backends/cpu/blas.h"

#include <gmodule.h>

enum {
  CBLAS_ROW_MAJOR = 101,
  CBLAS_NO_TRANSPOSE = 111,
};

struct StenoCpuBlas {
  void (*sgemm) (int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
      const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc);
  int (*get_num_threads) (void);
  void (*set_num_threads) (int n_threads);
};

static gpointer
open_library (gpointer data)
{
  static StenoCpuBlas blas;
  GModule *module = g_module_open ("libopenblas.so.0", G_MODULE_BIND_LAZY | G_MODULE_BIND_LOCAL);

  if (module && g_module_symbol (module, "cblas_sgemm", (gpointer *) &blas.sgemm) &&
      g_module_symbol (module, "openblas_get_num_threads", (gpointer *) &blas.get_num_threads) &&
      g_module_symbol (module, "openblas_set_num_threads", (gpointer *) &blas.set_num_threads))
    return &blas;
  g_debug ("f32 products run on the built-in kernels: %s", g_module_error ());
  return NULL;
}

const StenoCpuBlas *
steno_cpu_blas_get (void)
{
  static GOnce once = G_ONCE_INIT;

  if (g_strcmp0 (g_getenv ("STENO_CPU_BLAS"), "0") == 0)
    return NULL;
  return g_once (&once, open_library, NULL);
}

void
steno_cpu_blas_multiply (const StenoCpuBlas *blas, const StenoCpuFloatProduct *p, guint n_threads)
{
  /* The thread count belongs to the process, and the host may use OpenBLAS too: it is only ever
   * lowered, and put back. */
  G_LOCK_DEFINE_STATIC (thread_count);
  G_LOCK (thread_count);
  int n_before = blas->get_num_threads ();

  if ((int) n_threads < n_before)
    blas->set_num_threads ((int) n_threads);
  blas->sgemm (CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE, CBLAS_NO_TRANSPOSE, (int) p->n_rows,
      (int) p->n_cols, (int) p->depth, 1, p->x, (int) p->x_stride, p->y, (int) p->y_stride,
      p->accumulate, p->out, (int) p->out_stride);
  if ((int) n_threads < n_before)
    blas->set_num_threads (n_before);
  G_UNLOCK (thread_count);
}
