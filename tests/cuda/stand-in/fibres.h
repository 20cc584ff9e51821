/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Runs a CUDA grid on the host, a fibre for each thread. Warps take turns, each running up to its
 * next barrier, so a missing barrier shows in one of the two orders. One grid runs at a time.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

/* An address on a card is the host's with the card's tag, so the host cannot follow it by accident,
 * nor a kernel one of the host or of another card. */
#define STAND_IN_TAG_SHIFT 56
#define STAND_IN_WARP 32

static inline guint64
stand_in_address_tag (int card)
{
  return (guint64) (card + 1) << STAND_IN_TAG_SHIFT;
}

typedef struct {
  unsigned x, y, z;
} Dim3;

typedef struct {
  const char *name;
  void (*run) (const void *arguments);
  gsize argument_bytes;
  void (*spoil) (const void *arguments); /* after a run, makes one of its results wrong */
} HostKernel;

typedef struct {
  const HostKernel *kernel;
  Dim3 grid;
  Dim3 block;
  gsize shared_bytes;
  gboolean cooperative;
} HostLaunch;

/* What the running fibre sees. */
typedef struct {
  Dim3 thread_index;
  Dim3 block_index;
  Dim3 block_size;
  Dim3 grid_size;
  float *shared;
  guint64 address_tag;
  /* The running warp's shuffles, by turns, as a lane may offer again before another has read. */
  float offered[2][STAND_IN_WARP];
  unsigned turn;
} FibreView;

G_GNUC_INTERNAL extern FibreView fibre_view;
G_GNUC_INTERNAL extern const HostKernel host_kernels[]; /* ends with a NULL name */

G_GNUC_INTERNAL void fibres_run (
    const HostLaunch *launch, const void *arguments, int card, gboolean reverse);

/* For kernels. Each aborts unless all the threads that it concerns take part. */
G_GNUC_INTERNAL void fibre_sync_warp (void);
G_GNUC_INTERNAL void fibre_sync_block (void);
G_GNUC_INTERNAL void fibre_sync_grid (void);
G_GNUC_INTERNAL G_GNUC_NORETURN void fibre_fault (const char *what);

static inline float
fibre_shuffle_xor (float value, int distance)
{
  float *offered = fibre_view.offered[fibre_view.turn];
  const unsigned lane = fibre_view.thread_index.x % STAND_IN_WARP;

  offered[lane] = value;
  fibre_sync_warp ();
  return offered[lane ^ (unsigned) distance];
}

/* IEEE half precision, with nothing asked of the host's CPU. */
extern float stand_in_half_values[1 << 16];
G_GNUC_INTERNAL guint16 stand_in_round_to_half (float value);

G_END_DECLS
