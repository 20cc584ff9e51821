/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Opening, sharing and closing devices, and taking turns on them.
 */
#include "device/device.h"

#include "base/wait.h"
#include "device/scheduler.h"

/* Under steno_cards_lock. */
static GList *open_devices;
static guint n_opened;
static GCond opening_ended;

static gboolean
same_cuda_config (const StenoCudaConfig *a, const StenoCudaConfig *b)
{
  return !a->enable_memory_pools == !b->enable_memory_pools &&
      a->pool_growth_size == b->pool_growth_size && !a->enable_async_ops == !b->enable_async_ops &&
      !a->enable_mapped_memory == !b->enable_mapped_memory &&
      !a->enable_unified_memory == !b->enable_unified_memory &&
      !a->enable_cuda_graphs == !b->enable_cuda_graphs &&
      !a->enable_cooperative_groups == !b->enable_cooperative_groups &&
      a->max_streams == b->max_streams;
}

static gboolean
serves (StenoDevice *device, const StenoCard *card, const StenoDeviceOptions *options)
{
  if (device->card != card || steno_device_has_failed (device))
    return FALSE;
  if (card->kind == STENO_BACKEND_CPU)
    return device->options.n_threads == options->n_threads;
  return card->kind != STENO_BACKEND_CUDA ||
      same_cuda_config (&device->options.cuda, &options->cuda);
}

static StenoDevice *
share (const StenoCard *card, const StenoDeviceOptions *options)
{
  for (GList *link = open_devices; link; link = link->next) {
    StenoDevice *device = link->data;

    if (serves (device, card, options)) {
      device->n_refs++;
      return device;
    }
  }
  return NULL;
}

StenoDevice *
steno_device_find_open (const StenoCard *card, const StenoDeviceOptions *options)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return share (card, options);
}

static StenoDevice *
device_new (StenoCard *card, const StenoDeviceOptions *options, GError **error)
{
  g_autofree StenoDevice *device = g_new (StenoDevice, 1);
  GError *cause = NULL;

  *device = (StenoDevice){
    .card = card, .backend = card->backend, .n_lanes = 1, .options = *options, .n_refs = 1
  };
  device->handle =
      card->backend->open (card->index, &device->options, card->record, &device->n_lanes, &cause);
  if (!device->handle) {
    steno_device_report (device, cause, error);
    return NULL;
  }
  device->empty_free_bytes = card->backend->get_free_bytes (device->handle);
  g_mutex_init (&device->lock);
  g_cond_init (&device->turn_ended);
  device->scheduler =
      steno_scheduler_new (device->n_lanes, steno_device_has_separate_lanes (device));
  return g_steal_pointer (&device);
}

StenoDevice *
steno_device_open_card (
    StenoCard *card, const StenoDeviceOptions *options, GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);
  StenoDevice *device;

  while (card->opening)
    if (!steno_wait (&opening_ended, &steno_cards_lock, cancellable, error))
      return NULL;
  device = share (card, options);
  if (device)
    return device;

  card->opening = TRUE;
  g_mutex_unlock (&steno_cards_lock);
  device = device_new (card, options, error);
  g_mutex_lock (&steno_cards_lock);
  card->opening = FALSE;
  g_cond_broadcast (&opening_ended);
  if (device) {
    device->serial = n_opened++;
    open_devices = g_list_prepend (open_devices, device);
  }
  return device;
}

StenoDevice *
steno_device_open_index (
    StenoBackendKind kind, guint number, const StenoDeviceOptions *options, GError **error)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();
  StenoDeviceOptions defaults;

  steno_device_options_init (&defaults);
  if (!options)
    options = &defaults;
  if (!steno_registry_find_cards (kind, options->mask, FALSE, cards, error))
    return NULL;
  if (number >= cards->len) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE, "There is no device %s:%u",
        steno_backend_kind_get_name (kind), number);
    return NULL;
  }
  return steno_device_open_card (cards->pdata[number], options, NULL, error);
}

StenoDevice *
steno_device_ref (StenoDevice *device)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  device->n_refs++;
  return device;
}

void
steno_device_unref (StenoDevice *device)
{
  gboolean last;

  g_mutex_lock (&steno_cards_lock);
  last = --device->n_refs == 0;
  if (last) {
    open_devices = g_list_remove (open_devices, device);
    device->card->free_bytes = device->empty_free_bytes;
  }
  g_mutex_unlock (&steno_cards_lock);
  if (!last)
    return;

  steno_scheduler_free (device->scheduler);
  device->backend->close (device->handle);
  g_cond_clear (&device->turn_ended);
  g_mutex_clear (&device->lock);
  g_free (device);
}

const gchar *
steno_device_get_name (StenoDevice *device)
{
  return device->card->name;
}

gdouble
steno_device_get_parallelism (const StenoDevice *device)
{
  const StenoBackend *backend = device->backend;
  gdouble time_share = backend->get_time_share ? backend->get_time_share (device->handle) : 1;

  return time_share * (steno_device_has_separate_lanes (device) ? device->n_lanes : 1);
}

static gboolean
must_wait (const StenoTurn *turn)
{
  for (const GList *link = turn->link.prev; link; link = link->prev) {
    guint lane = ((const StenoTurn *) link->data)->lane;

    if (lane == turn->lane || lane == STENO_ALL_LANES || turn->lane == STENO_ALL_LANES)
      return TRUE;
  }
  return FALSE;
}

gboolean
steno_device_begin_turn (
    StenoDevice *device, StenoTurn *turn, guint lane, GCancellable *cancellable, GError **error)
{
  gboolean ok = TRUE;

  *turn = (StenoTurn){ .link.data = turn, .lane = lane };
  g_mutex_lock (&device->lock);
  g_queue_push_tail_link (&device->turns, &turn->link);
  while (ok && must_wait (turn))
    ok = steno_wait (&device->turn_ended, &device->lock, cancellable, error);
  g_mutex_unlock (&device->lock);
  if (!ok)
    steno_device_end_turn (device, turn);
  return ok;
}

void
steno_device_end_turn (StenoDevice *device, StenoTurn *turn)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&device->lock);

  g_queue_unlink (&device->turns, &turn->link);
  if (!g_queue_is_empty (&device->turns))
    g_cond_broadcast (&device->turn_ended);
}

gboolean
steno_error_is_device_fault (const GError *error)
{
  return g_error_matches (error, STENO_ERROR, STENO_ERROR_NO_DEVICE) ||
      g_error_matches (error, STENO_ERROR, STENO_ERROR_OUT_OF_MEMORY) ||
      g_error_matches (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
}

gboolean
steno_device_report (StenoDevice *device, GError *cause, GError **error)
{
  if (g_error_matches (cause, STENO_ERROR, STENO_ERROR_DEVICE_FAILED)) {
    g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

    /* Late news of an old opening says nothing about a newer one. */
    if (g_atomic_int_compare_and_exchange (&device->failed, FALSE, TRUE)) {
      device->card->trusted = 0;
      steno_card_back_off (device->card, cause->message);
    }
  }
  if (steno_error_is_device_fault (cause)) {
    g_prefix_error (&cause, "%s: ", device->card->name);
    g_debug ("%s", cause->message);
  }
  g_propagate_error (error, cause);
  return FALSE;
}

gboolean
steno_device_has_failed (StenoDevice *device)
{
  return g_atomic_int_get (&device->failed);
}

gboolean
steno_device_measure_memory (StenoDevice *device, GCancellable *cancellable, GError **error)
{
  StenoTurn turn;
  guint64 free_bytes;

  if (!steno_device_begin_turn (device, &turn, STENO_ALL_LANES, cancellable, error))
    return FALSE;
  free_bytes = device->backend->get_free_bytes (device->handle);
  steno_device_end_turn (device, &turn);

  g_mutex_lock (&steno_cards_lock);
  device->card->free_bytes = free_bytes;
  device->card->has_free_bytes = TRUE;
  g_mutex_unlock (&steno_cards_lock);
  return TRUE;
}
