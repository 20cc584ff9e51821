/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The process's account of which streams and models are on which card, and what they cost it.
 * A choice and its entry are one step, so streams that start together see each other.
 */
#pragma once

#include "device/placement.h"
#include "device/registry.h"
#include "graph/network.h"

/* A stream, or else a loaded model. Start from zeros; only the ledger changes it afterwards. */
typedef struct {
  const StenoNetwork *network;
  gboolean is_stream;
  StenoDemand demand; /* guessed from the network, until measured */

  GList link;
  StenoCard *card;
  gboolean live;
  gdouble busy_s; /* two sums that forget at the same rate */
  gdouble audio_s;
  gint64 idle_after_us;
} StenoTenant;

void steno_tenant_init_stream (
    StenoTenant *tenant, const StenoNetwork *network, StenoPrecision precision);

/* Enters @tenant on @card, or with NULL removes it. */
void steno_ledger_move (StenoTenant *tenant, StenoCard *card);
/* Enters a stream on the one of @cards that @strategy picks, and returns that card. With a NULL
 * @tenant it only picks. */
StenoCard *steno_ledger_place (StenoTenant *tenant, StenoDistribution strategy, GPtrArray *cards);
/* Moves a live stream's entry off an overloaded card, and returns the new one, or NULL. */
StenoCard *steno_ledger_reconsider (
    StenoTenant *tenant, StenoDistribution strategy, GPtrArray *cards);
/* Records that @audio_ns of the stream took @busy_ns of the whole card. */
void steno_ledger_charge (StenoTenant *tenant, gboolean live, guint64 busy_ns, guint64 audio_ns);
gdouble steno_ledger_get_live_load (StenoCard *card);
