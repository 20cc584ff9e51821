/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The search for a device: the cards that some options allow, tried until one takes the work.
 */
#pragma once

#include "device/device.h"
#include "device/load.h"

/* Sets up on @device. A device fault sends the search on; any other error ends it. */
typedef gboolean (*StenoSettleFunc) (
    StenoDevice *device, gpointer user_data, GCancellable *cancellable, GError **error);

typedef struct {
  const StenoDeviceOptions *options;
  StenoPrecision precision;
  StenoLoadEntry
      *load_entry;         /* names the network, and is entered on each card before it is tried */
  GPtrArray *failed_cards; /* cards not to try; may be NULL */
  StenoSettleFunc settle;
  gpointer user_data;
  /* Optional. Cards that it refuses are passed over unopened, and that is no fault. If it refuses
   * all, the search fails with its error. */
  gboolean (*admit) (const StenoCard *card, gpointer user_data, GError **error);

  /* Results. */
  GError *fault; /* the first that was worked around, unless the process has had it before */
  GPtrArray *candidates; /* the cards that the last choice was made from */
} StenoSearch;

gboolean steno_search_run (StenoSearch *search, GCancellable *cancellable, GError **error);
/* Opens, checks and settles on this one card. */
gboolean steno_search_try (
    StenoSearch *search, StenoCard *card, GCancellable *cancellable, GError **error);
void steno_search_clear (StenoSearch *search);
/* For tests: as in a new process. */
void steno_search_forget_faults (void);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoSearch, steno_search_clear)
