/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The process's back ends and their cards. Both are found once and last for ever.
 */
#pragma once

#include "backends/backend.h"

/* What a back end enumerates. A StenoDevice is an opening of one. */
typedef struct {
  StenoBackendKind kind;
  guint number; /* within its kind, which several modules may share */
  const StenoBackend *backend;
  guint index; /* within its module */
  StenoDeviceInfo info;
  gchar *name;
  StenoCaptureRecord *record;

  /* Under steno_cards_lock. */
  gboolean opening;
  guint trusted;      /* a bit for each precision whose answers were right, until a failure */
  gdouble speed;      /* multiply-adds a second; 0 until measured */
  guint64 free_bytes; /* when last asked */
  guint64 last_turn;  /* rises with each stream placed */
} StenoCard;

extern GMutex steno_cards_lock;

/* Appends the cards of @kind if @mask allows it, or fails and says why there is none. With
 * @hardware_only, a back end that sees no sign of hardware is not started. The error is
 * STENO_ERROR_NO_DEVICE unless something that is installed is broken. */
gboolean steno_registry_find_cards (StenoBackendKind kind, StenoBackendMask mask,
    gboolean hardware_only, GPtrArray *cards, GError **error);
StenoCard *steno_registry_get_cpu (void);
/* The table of @kind's first module, for tests of a back end by itself. */
const StenoBackend *steno_backend_load (StenoBackendKind kind, GError **error);

/* Whether two back ends list the same piece of hardware. */
gboolean steno_cards_are_twins (const StenoCard *a, const StenoCard *b);
