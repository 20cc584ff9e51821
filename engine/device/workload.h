/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What streams of one model, latency and set of device options cost on each card. It lasts for the
 * process, and so outlives them.
 */
#pragma once

#include "device/registry.h"

typedef struct StenoWorkload StenoWorkload;

StenoWorkload *steno_workload_obtain (const StenoStreamOptions *options);

/* In multiply-adds a second. 0 says that the card is not worth using. */
void steno_workload_set_speed (StenoWorkload *workload, StenoCard *card, gdouble speed);
/* 0 if unknown. The caller holds steno_cards_lock. */
gdouble steno_workload_get_speed (const StenoWorkload *workload, const StenoCard *card);
/* The cards that the latest stream was placed among. */
void steno_workload_set_candidates (StenoWorkload *workload, const GPtrArray *cards);

/* Records that an update which ran the model on @audio_ns took @busy_ns of the whole card. Returns
 * that time, capped if it is so unusual that the process was probably stopped meanwhile. A stream
 * keeps @was_unusual from one update to the next: two in a row are believed. */
guint64 steno_workload_charge (StenoWorkload *workload, StenoCard *card, guint64 busy_ns,
    guint64 audio_ns, gboolean *was_unusual);
