/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Where a stream goes, as pure functions of the candidate cards' status.
 */
#pragma once

#include "backends/backend.h"

/* The share of a device's time beyond which live streams count as overloading it. */
#define STENO_FULL_LOAD 0.85

typedef struct {
  gboolean is_reserve; /* takes only what overloads the others */
  gdouble speed;       /* multiply-adds a second, above 0 */
  gdouble load;        /* the share of its time that all its streams would take in real time */
  gdouble live_load;   /* the measured share that its live streams take */
  guint n_streams;
  guint64 last_turn; /* higher where a stream was placed more recently */
  guint64 free_bytes;
  gboolean holds_model;
} StenoCardStatus;

typedef struct {
  gdouble work; /* multiply-adds a second of audio */
  guint64 model_bytes;
  guint64 state_bytes;
} StenoDemand;

/* Whether @strategy passes streams on from a device that is overloaded. */
gboolean steno_placement_spills (StenoDistribution strategy);
/* Returns an index into @devices, of which there is at least one. The first of equals wins. */
guint steno_placement_choose (StenoDistribution strategy, const StenoCardStatus *devices,
    guint n_devices, const StenoDemand *demand);
/* Where a live stream that is counted on device @current should go on: @current, unless that is
 * overloaded and the move would clearly help. */
guint steno_placement_reconsider (StenoDistribution strategy, const StenoCardStatus *devices,
    guint n_devices, const StenoDemand *demand, guint current);
