/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * An opened card. The process shares one for each card and set of options that matter to it.
 */
#pragma once

#include "device/registry.h"

/* As a lane: the whole device. */
#define STENO_ALL_LANES G_MAXUINT

typedef struct StenoScheduler StenoScheduler;

struct StenoDevice {
  StenoCard *card;
  const StenoBackend *backend;
  gpointer handle;
  guint n_lanes;
  guint serial; /* unique in the process */
  StenoScheduler *scheduler;

  /* Private. */
  StenoDeviceOptions options;
  guint n_refs;             /* under steno_cards_lock */
  guint64 empty_free_bytes; /* on opening, and so presumably after closing */
  gint failed;
  GMutex lock;
  GCond turn_ended;
  GQueue turns; /* those being taken and those waited for, oldest first */
};

/* The CPU's lanes each have processors of their own; a GPU's share the card. */
static inline gboolean
steno_device_has_separate_lanes (const StenoDevice *device)
{
  return device->card->info.type == STENO_DEVICE_CPU;
}

/* How many seconds of runs it gets through in a second. */
gdouble steno_device_get_parallelism (const StenoDevice *device);

/* A claim on a lane, which lives on its taker's stack. */
typedef struct {
  GList link;
  guint lane;
} StenoTurn;

/* A new reference to an opening that has not failed, or NULL. */
StenoDevice *steno_device_find_open (const StenoCard *card, const StenoDeviceOptions *options);
/* Opens @card, or shares such an opening. It checks no answers. */
StenoDevice *steno_device_open_card (
    StenoCard *card, const StenoDeviceOptions *options, GCancellable *cancellable, GError **error);
/* The same for the card that is named "KIND:@number". NULL @options mean the defaults. */
StenoDevice *steno_device_open_index (
    StenoBackendKind kind, guint number, const StenoDeviceOptions *options, GError **error);

/* Keeps the back end's rule on calls that may overlap: first come, first served. */
gboolean steno_device_begin_turn (
    StenoDevice *device, StenoTurn *turn, guint lane, GCancellable *cancellable, GError **error);
void steno_device_end_turn (StenoDevice *device, StenoTurn *turn);

/* Passes on @cause from a back-end call, taking it, with the device's name in front. A device that
 * says it has failed is not handed out again, and its card is left alone for a while and then
 * checked anew. Returns FALSE. */
gboolean steno_device_report (StenoDevice *device, GError *cause, GError **error);
gboolean steno_device_has_failed (StenoDevice *device);
/* Whether another device might do better. */
gboolean steno_error_is_device_fault (const GError *error);

/* Updates the card's free_bytes. */
gboolean steno_device_measure_memory (
    StenoDevice *device, GCancellable *cancellable, GError **error);
