/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A libvulkan.so.1 that stands in front of the real loader. It turns on validation with its
 * synchronization checks, counts calls, dresses lavapipe up as other cards, and injects faults.
 */
#pragma once

#include <gio/gio.h>

typedef enum {
  CARD_LAVAPIPE,
  /* The memory types of an NVIDIA card. Mapping the card's own memory aborts. */
  CARD_DISCRETE,
  /* Integrated, with a 1 MiB heap of its own, 128 threads a workgroup and 16 workgroups a line. */
  CARD_CRAMPED,
} Card;

/* Zero means no change and no fault. */
typedef struct {
  Card card; /* starts as $STAND_IN_CARD says: "discrete" or "cramped" */
  guint64 heap_bytes;
  guint32 storage_range;
  gboolean no_cards;
  gboolean two_drivers; /* list the card twice, under two driver ids */
  guint32 vendor;
  gboolean no_addresses;
  gboolean skip_attention; /* which makes every answer wrong */
  guint lose_at_submit;    /* these four compare with the counts below */
  guint hang_at_submit;    /* destroying memory or the device afterwards aborts */
  guint drop_barrier;
  guint refuse_from_request;
  GCancellable *cancel_on_submit;
  /* Kernels are numbered from 1 as they first appear, by their code and constants. This one writes
   * one wrong float or, if it writes only to a cache, nothing. */
  guint spoiled_kernel;
  gboolean expect_hazards; /* otherwise, any message of the validation layer aborts */

  guint n_instances;
  guint n_submits;
  guint n_barriers;
  guint n_requests; /* calls that make or record something, and so may run out of memory */
  guint n_allocations;
  guint n_dispatches;
  guint n_hazards;
  guint64 kernels_built;      /* a bit each */
  gsize pipeline_cache_bytes; /* that the latest cache started with */
} StandIn;

/* For a test to look up. */
extern __attribute__ ((visibility ("default"))) StandIn stand_in;
