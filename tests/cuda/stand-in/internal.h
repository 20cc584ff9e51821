/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in's parts. One lock covers all of it, kernels included.
 */
#pragma once

#include "fibres.h"
#include "stand-in.h"

#include <cuda.h>

typedef struct CUctx_st Card; /* and its primary context */
typedef struct CUstream_st Stream;

struct CUctx_st {
  int index;
  int memory_mib;
  int arch;
  int processors;
  int cooperative;
  int delay_us;
  CUuuid uuid;
  char spoiled[48];
  char fail_call[48];
  int fail_after;
  int fail_times;
  int fail_code; /* 0 hangs the card */

  GHashTable *counts;
  int n_retains;
  int n_objects; /* modules and cuBLAS handles */
  CUresult sticky;
  gboolean is_hung;
  GList *graphs;
  GList *streams;
  GList *allocations;
};

/* Something queued on a stream. @data is copied with it. */
typedef struct {
  void (*run) (Card *card, gconstpointer data);
  gboolean is_kernel;
  GBytes *data;
} Work;

extern int stand_in_reverse;

/* Calls */

typedef enum {
  NEEDS_NOTHING,
  NEEDS_INIT,
  NEEDS_CONTEXT, /* a current one, unless the call names its card through a stream or an address */
} Needs;

typedef struct {
  const char *name;
  Card *card;
  CUresult refusal;
  gint64 sleep_us; /* slept once the lock has gone */
} Call;

/* Takes the lock, counts the call, and sees whether it may go ahead. */
Call stand_in_begin (const char *name, Needs needs, Card *card);
void stand_in_end (Call *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Call, stand_in_end)

#define BEGIN_CALL(needs, card)                                                                    \
  g_auto (Call) call = stand_in_begin (__func__, needs, card);                                     \
  if (call.refusal)                                                                                \
  return call.refusal

/* For calls that free something. They do so even in a failed context, as its end would, and then
 * return its error. */
#define BEGIN_FREE(owner)                                                                          \
  g_auto (Call) call = stand_in_begin (__func__, NEEDS_CONTEXT, owner);                            \
  if (call.refusal && !(call.card && call.card->sticky))                                           \
  return call.refusal

/* Lets go of the lock, and never returns. */
void stand_in_block (const Call *call);
/* Returns @code. */
CUresult stand_in_mistake (const Call *call, CUresult code, const char *what);
gint64 stand_in_add (Card *card, const char *name, gint64 amount);
Card *stand_in_card (int index);
Card *stand_in_current_card (void);

/* Memory */

/* The host's view of @n_bytes at @address, or NULL unless one allocation of @card holds them. */
gpointer stand_in_resolve (Card *card, CUdeviceptr address, gsize n_bytes);

/* Streams */

Card *stand_in_stream_card (CUstream stream);
gboolean stand_in_stream_is_capturing (CUstream stream);
/* Adds to the capture or the queue. Nothing runs until something waits for it. */
CUresult stand_in_queue (Call *call, CUstream stream, void (*run) (Card *, gconstpointer),
    gboolean is_kernel, gconstpointer data, gsize size);
void stand_in_wait (Call *call, CUstream stream);
void stand_in_wait_for_all (Call *call);
/* A mistake that also ruins the capture on @stream, if there is one. */
CUresult stand_in_spoil (const Call *call, CUstream stream, CUresult code, const char *what);
/* For calls that a capture forbids by its mode and thread, or in any case if @always. */
CUresult stand_in_check_captures (const Call *call, gboolean always);
