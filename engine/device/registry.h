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
  guint trusted; /* a bit for each check that it has passed since its last failure */
  gdouble speed; /* multiply-adds a second on the model last placed; 0 if not timed or not used */
  guint64 free_bytes; /* when last asked */
  gboolean has_free_bytes;
  guint64 last_turn;  /* rises with each stream placed */
  gchar *failure;     /* the latest */
  gint64 back_off_us; /* after it */
  gint64 retry_at_us;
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

/* Keeps new streams off a card that has failed with @message, for longer each time. The caller of
 * these two holds steno_cards_lock. */
void steno_card_back_off (StenoCard *card, const gchar *message);
gboolean steno_card_is_backing_off (const StenoCard *card);
/* Fails, with the card's last failure, while that lasts. */
gboolean steno_card_check_back_off (const StenoCard *card, GError **error);

/* Whether two back ends list the same piece of hardware. */
gboolean steno_cards_are_twins (const StenoCard *a, const StenoCard *b);
