/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The whole interface of a back end. The CPU's is built in. Any other is a module named
 * libsteno-KIND[-anything].so that exports steno_backend_get_table.
 *
 * Calls on one opened device never overlap, except that run calls do, up to n_lanes of them, each
 * on another lane and with other states, and that resolve_precision, describe_arithmetic,
 * load_weights, free_weights, new_state, free_state, read_cache and write_cache may come from any
 * thread at any time. No call is tied to a thread. A card may be open several times with different
 * options.
 *
 * Errors are STENO_ERROR_NO_DEVICE (absent, or a limit is too small), _OUT_OF_MEMORY and
 * _DEVICE_FAILED. After a failure every free function and close still work.
 */
#pragma once

#include "backends/capture.h"
#include "graph/graph.h"

G_BEGIN_DECLS

#define STENO_BACKEND_ABI 2

/* A back end lowers ops in a switch with no default, so that a new op stops its build. */
#pragma GCC diagnostic error "-Wswitch"

/* In the order that auto prefers. */
typedef enum {
  STENO_DEVICE_DISCRETE,
  STENO_DEVICE_INTEGRATED,
  STENO_DEVICE_CPU,
  STENO_DEVICE_SOFTWARE,
} StenoDeviceType;

typedef struct {
  gchar name[96];
  StenoDeviceType type;
  guint8 uuid[16]; /* all zeros if unknown */
  guint64 memory_bytes;
  gchar driver[64]; /* its name and version, by which measurements are remembered */
  guint32 vendor;   /* the PCI vendor id, or 0 */
} StenoDeviceInfo;

#define STENO_VENDOR_NVIDIA 0x10de

typedef struct {
  gpointer state; /* from new_state; may be NULL if the graph has no caches */
  guint first_row;
  guint n_rows;
  guint position;
  guint n_keys; /* at least 1 where attention is not causal */
} StenoSegment;

/* Added to by run. */
typedef struct {
  guint64 captures;
  guint64 replays;
  guint64 dispatches;
  guint64 bytes_moved;
  gdouble idle_share; /* of the lane, which the run left unused */
} StenoRunCounters;

typedef struct {
  guint lane;
  const StenoSegment *segments; /* at most STENO_MAX_SEGMENTS, each with a state of its own */
  guint n_segments;
  guint n_rows;         /* the sum of the segments' */
  const guint32 *picks; /* ascending rows of the run */
  guint n_picks;        /* may be 0 */
  /* Dense host memory with the valid rows only. */
  gconstpointer inputs[STENO_MAX_PORTS];
  gpointer outputs[STENO_MAX_PORTS];
  GCancellable *cancellable; /* may be NULL; a cancelled run leaves its cache rows undefined */
  StenoRunCounters *counters;
  GError **warning; /* may be NULL; set, if still clear, for a fault that the run worked around */
  gdouble slack; /* the run may take this much longer, as a multiple of its time, to save power */
} StenoRun;

static inline guint
steno_run_valid_rows (const StenoRun *run, const StenoValue *value)
{
  switch (value->row_kind) {
    case STENO_ROWS_RUN:
      return run->n_rows;
    case STENO_ROWS_PICKED:
      return run->n_picks;
    case STENO_ROWS_FRAMES:
      return 2 * run->n_rows + 3 * run->n_segments;
    default:
      return value->n_rows;
  }
}

typedef struct {
  guint abi;

  /* Appends a StenoDeviceInfo a device. With none, it fails and says why. */
  gboolean (*enumerate) (GArray *infos, GError **error);
  /* @record is the card's, shared by all its openings, and outlives them. Sets @n_lanes to the
   * number of runs that can be under way at once. */
  gpointer (*open) (guint index, const StenoDeviceOptions *options, StenoCaptureRecord *record,
      guint *n_lanes, GError **error);
  void (*close) (gpointer device);
  guint64 (*get_free_bytes) (gpointer device);
  /* The precision that it runs when asked for @wanted; never AUTO. */
  StenoPrecision (*resolve_precision) (gpointer device, StenoPrecision wanted);

  /* @weights last only for the call, and one thread at a time may read them. */
  gpointer (*load_weights) (gpointer device, const StenoWeights *weights, StenoPrecision precision,
      GCancellable *cancellable, GError **error);
  void (*free_weights) (gpointer device, gpointer weights);

  gpointer (*new_state) (gpointer device, const StenoCacheShape *caches, guint n_caches,
      StenoPrecision precision, GError **error);
  void (*free_state) (gpointer device, gpointer state);
  /* @rows is [n_rows, 2, n_heads * 64]: each row's key, then its value. A ring's is
   * [n_rows, n_cols], and @first_row counts its rows, not positions. */
  gboolean (*read_cache) (gpointer device, gpointer state, guint cache, guint first_row,
      guint n_rows, float *rows, GError **error);
  gboolean (*write_cache) (gpointer device, gpointer state, guint cache, guint first_row,
      guint n_rows, const float *rows, GError **error);

  /* @graph has been through the compiler, and it and @weights (NULL if it uses none) outlive the
   * plan. @profile's precision is resolved. A plan runs on any lane. */
  gpointer (*compile) (gpointer device, const StenoGraph *graph, gpointer weights,
      const StenoProfile *profile, GError **error);
  void (*free_plan) (gpointer device, gpointer plan);
  /* Returns with the outputs in place. After a plan's first run on a lane it allocates nothing. */
  gboolean (*run) (gpointer device, gpointer plan, const StenoRun *run, GError **error);

  /* Optional. A cheap look for signs of a real device, before enumerate starts the drivers. Where
   * it finds none, auto leaves the back end alone. */
  gboolean (*sees_hardware) (void);
  /* Optional. What changes results at @precision besides the card's name, such as a choice of
   * kernels. The same in every process. */
  gchar *(*describe_arithmetic) (gpointer device, StenoPrecision precision);
  /* Whether it has all that @graph, as built, needs. If not, it fails with STENO_ERROR_NO_DEVICE
   * and names what it lacks. Asked from any thread, before a card is opened for a stream; compile
   * sees no graph that it refuses. NULL means that it has everything. */
  gboolean (*supports) (const StenoGraph *graph, GError **error);
  /* Optional. The share of the time in which all its threads may run: below 1 under a CPU quota. */
  gdouble (*get_time_share) (gpointer device);
} StenoBackend;

/* For supports: says that @op is lacking, and returns FALSE. */
static inline gboolean
steno_backend_refuse_op (const StenoOp *op, GError **error)
{
  g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE, "this back end lacks the op \"%s\"",
      steno_op_get_name (op->code));
  return FALSE;
}

STENO_API const StenoBackend *steno_backend_get_table (void);
const StenoBackend *steno_cpu_backend_get_table (void);

G_END_DECLS
