/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The process's account of which streams and models are on which card, and what they cost it.
 * A choice and its entry are one step, so streams that start together see each other.
 */
#pragma once

#include "device/placement.h"
#include "device/workload.h"
#include "graph/network.h"

/* A stream, or else a loaded model. Start from zeros; only these functions change it. */
typedef struct {
  const StenoNetwork *network;
  StenoWorkload *workload; /* of all that is ever placed */
  gboolean is_stream;
  StenoDemand demand; /* guessed from the network, until measured */

  GList link;
  StenoCard *card;
  gboolean live;
  gdouble busy_s; /* two sums that forget at the same rate */
  gdouble audio_s;
  gint64 idle_after_us;
} StenoLoadEntry;

void steno_load_entry_init_stream (
    StenoLoadEntry *entry, const StenoNetwork *network, const StenoStreamOptions *options);

/* Enters @entry on @card, or with NULL removes it. */
void steno_load_move (StenoLoadEntry *entry, StenoCard *card);
/* Enters a stream on the one of @cards that @strategy picks, and returns that card. */
StenoCard *steno_load_place (StenoLoadEntry *entry, StenoDistribution strategy, GPtrArray *cards);
/* Moves a live stream's entry off an overloaded card, and returns the new one, or NULL. */
StenoCard *steno_load_reconsider (
    StenoLoadEntry *entry, StenoDistribution strategy, GPtrArray *cards);
/* Records that @audio_ns of the stream took @busy_ns of the whole card. */
void steno_load_charge (StenoLoadEntry *entry, gboolean live, guint64 busy_ns, guint64 audio_ns);
gdouble steno_load_get_live (StenoCard *card);
