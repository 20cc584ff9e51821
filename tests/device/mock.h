/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A back-end module for tests. It computes with the CPU's table and misbehaves on request.
 */
#pragma once

#include "backends/backend.h"

#define MOCK_MAX_CARDS 3

/* Change a card only while nothing runs on it, except for the atomic fields. */
typedef struct {
  StenoDeviceType type;
  guint8 uuid;
  guint n_lanes;
  guint64 free_bytes;
  gulong delay_us;      /* added to each run */
  guint max_rows;       /* if not 0, larger plans run out of memory */
  gboolean no_states;   /* states run out of memory */
  gboolean wrong;       /* one number of each run is off */
  gboolean nan_caches;  /* each read of a cache starts with NaN */
  gint runs_until_lost; /* atomic; if not 0, counts down to the run that loses the card */
  gint lost;            /* atomic; the card fails to open and to run */
  /* Called at the start of each run. FALSE fails it. */
  gboolean (*on_run) (const StenoRun *run, GError **error);

  gint n_open; /* atomic, as are the next */
  gint n_runs;
  gint n_weight_loads;
  gint n_plans;
  gint n_cache_reads;
} MockCard;

/* The module exports one as "mock". It starts with one well-behaved discrete card. */
typedef struct {
  guint n_cards;
  gboolean broken_driver;
  gboolean no_sign_of_hardware;
  guint n_enumerations;
  MockCard cards[MOCK_MAX_CARDS];
} Mock;
