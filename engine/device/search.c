/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From the allowed cards to a working device: which are worth using, and trying them in turn.
 */
#include "device/search.h"

#include "device/candidates.h"
#include "device/probe.h"
#include "device/trial.h"

/* A GPU costs start-up time and memory, and timings are noisy, so it has to win clearly. */
#define MIN_GPU_GAIN 1.2

/* Messages of faults that a search has worked around. Under steno_cards_lock. */
static GHashTable *reported;

/* Each piece of hardware once. */
static GPtrArray *
select_candidates (const GPtrArray *cards)
{
  GPtrArray *candidates = g_ptr_array_new ();

  for (guint i = 0; i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];

    if (card->kind == STENO_BACKEND_CPU ? candidates->len == 0 || !steno_candidates_prefer_gpu ()
                                        : !steno_candidates_have_twin (candidates, card))
      g_ptr_array_add (candidates, card);
  }
  return candidates;
}

/* The device joins @held, so that the winner need not be opened twice. */
static StenoDevice *
hold_open (const StenoSearch *search, StenoCard *card, GPtrArray *held, GCancellable *cancellable,
    GError **error)
{
  StenoDevice *device = steno_device_open_card (card, search->options, cancellable, error);

  if (device)
    g_ptr_array_add (held, device);
  return device;
}

static gboolean
find_speed (const StenoSearch *search, StenoCard *card, StenoSpeed *speed, GPtrArray *held,
    GCancellable *cancellable, GError **error)
{
  const StenoNetwork *network = search->load_entry->network;
  g_autofree gchar *key = steno_speed_get_key (card, search->options, network, search->precision);
  StenoDevice *device;

  if (steno_speed_recall (card, key, speed))
    return TRUE;
  device = hold_open (search, card, held, cancellable, error);
  return device && steno_probe_check (device, network, search->precision, cancellable, error) &&
      steno_probe_time (device, network, search->precision, key, speed, cancellable, error);
}

/* A card whose memory is known, and which is closed, stays closed. */
static gboolean
update_free_memory (const StenoSearch *search, StenoCard *card, GPtrArray *held,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoDevice) open = steno_device_find_open (card, search->options);
  StenoDevice *device;
  gboolean is_known;

  g_mutex_lock (&steno_cards_lock);
  is_known = card->has_free_bytes;
  g_mutex_unlock (&steno_cards_lock);
  if (is_known && !open)
    return TRUE;
  device = hold_open (search, card, held, cancellable, error);
  return device && steno_device_measure_memory (device, cancellable, error);
}

/* Times the candidates, and drops GPUs that would not beat the CPU. Returns NULL on success, or
 * else the card that @error is about. */
static StenoCard *
compare_candidates (StenoSearch *search, GPtrArray *held, GCancellable *cancellable, GError **error)
{
  GPtrArray *candidates = search->candidates;
  StenoWorkload *workload = search->load_entry->workload;
  const StenoCard *last = candidates->pdata[candidates->len - 1];
  g_autofree StenoSpeed *speeds = g_new (StenoSpeed, candidates->len);
  gdouble to_beat;

  for (guint i = 0; i < candidates->len; i++)
    if (!find_speed (search, candidates->pdata[i], &speeds[i], held, cancellable, error))
      return candidates->pdata[i];

  to_beat = last->kind == STENO_BACKEND_CPU ? speeds[candidates->len - 1].of_lane : 0;
  for (guint i = candidates->len; i-- > 0;) {
    StenoCard *card = candidates->pdata[i];
    gboolean is_used = card == last || speeds[i].of_lane >= MIN_GPU_GAIN * to_beat;

    steno_workload_set_speed (workload, card, is_used ? speeds[i].of_card : 0);
    if (!is_used) {
      g_debug ("Passing over %s, which has %.2f times the CPU's speed", card->name,
          speeds[i].of_lane / to_beat);
      g_ptr_array_remove_index (candidates, i);
    }
  }
  for (guint i = 0; i < candidates->len && candidates->len > 1; i++)
    if (!update_free_memory (search, candidates->pdata[i], held, cancellable, error))
      return candidates->pdata[i];
  return NULL;
}

gboolean
steno_search_try (StenoSearch *search, StenoCard *card, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoDevice) device =
      steno_device_open_card (card, search->options, cancellable, error);

  return device &&
      steno_probe_check (
          device, search->load_entry->network, search->precision, cancellable, error) &&
      search->settle (device, search->user_data, cancellable, error);
}

/* Returns NULL on success, or else the card that @error is about. */
static StenoCard *
try_candidates (StenoSearch *search, GPtrArray *held, GCancellable *cancellable, GError **error)
{
  StenoCard *card =
      search->candidates->len > 1 ? compare_candidates (search, held, cancellable, error) : NULL;

  if (card)
    return card;
  card = steno_load_place (search->load_entry, search->options->distribution, search->candidates);
  if (!steno_search_try (search, card, cancellable, error))
    return card;
  steno_workload_set_candidates (search->load_entry->workload, search->candidates);
  return NULL;
}

/* The first card that lacks an op or has failed lately, and why. Neither is news. */
static StenoCard *
find_unusable (const StenoSearch *search, const GPtrArray *cards, GError **error)
{
  for (guint i = 0; i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];

    g_assert (card);
    if (!steno_card_check_back_off (card, error) ||
        (search->admit && !search->admit (card, search->user_data, error)))
      return card;
  }
  return NULL;
}

static void
drop_fault_if_reported (StenoSearch *search)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  if (!reported)
    reported = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  if (search->fault && !g_hash_table_add (reported, g_strdup (search->fault->message)))
    g_clear_error (&search->fault);
}

gboolean
steno_search_run (StenoSearch *search, GCancellable *cancellable, GError **error)
{
  g_autoptr (GPtrArray) ruled_out = search->failed_cards
      ? g_ptr_array_copy (search->failed_cards, NULL, NULL)
      : g_ptr_array_new ();
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) steno_device_unref);
  g_autoptr (GError) failure =
      g_error_new_literal (STENO_ERROR, STENO_ERROR_NO_DEVICE, "No device is left to try");

  while (steno_error_is_device_fault (failure)) {
    g_autoptr (GPtrArray) cards =
        steno_candidates_list (search->options, ruled_out, &search->fault, error);
    StenoCard *failed;

    if (!cards)
      return FALSE;
    if (cards->len == 0)
      break;
    g_clear_error (&failure);
    failed = find_unusable (search, cards, &failure);
    if (!failed) {
      g_clear_pointer (&search->candidates, g_ptr_array_unref);
      search->candidates = select_candidates (cards);
      failed = try_candidates (search, held, cancellable, &failure);
      if (!failed) {
        drop_fault_if_reported (search);
        return TRUE;
      }
      if (!search->fault)
        search->fault = g_error_copy (failure);
    }
    g_debug ("Passing over %s: %s", failed->name, failure->message);
    g_ptr_array_add (ruled_out, failed);
  }
  g_propagate_error (error, g_steal_pointer (&failure));
  return FALSE;
}

void
steno_search_clear (StenoSearch *search)
{
  g_clear_error (&search->fault);
  g_clear_pointer (&search->candidates, g_ptr_array_unref);
}

void
steno_search_forget_faults (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  g_clear_pointer (&reported, g_hash_table_unref);
}

/* A device that is opened for no model is timed on a chain of products. */

static StenoGraph *
build_chain (const StenoNetwork *network, guint n_rows, guint n_picks)
{
  StenoGraph *graph = steno_graph_new (&network->weights, NULL, 0, n_rows, n_picks);
  gint x = steno_graph_input (graph, STENO_ROWS_RUN, 0, network->weights.items->n_cols);

  for (guint i = 0; i < 16; i++)
    x = steno_graph_matmul (graph, x, 0);
  steno_graph_output (graph, steno_graph_select (graph, x));
  return graph;
}

static const guint chain_rows = 128;
static const StenoWeight chain_matrix = {
  .name = "chain",
  .role = STENO_WEIGHT_MATRIX,
  .n_rows = 512,
  .n_cols = 512,
  .read = steno_trial_read_noise,
};
static const StenoStage chain_stage = {
  .buckets = &chain_rows,
  .n_buckets = 1,
  .max_picks = 1,
  .build = build_chain,
};
static const StenoNetwork chain = {
  .weights = { .items = &chain_matrix, .n_items = 1 },
  .stages = &chain_stage,
  .n_stages = 1,
};

static StenoDeviceOptions
options_or_defaults (const StenoDeviceOptions *options)
{
  StenoDeviceOptions defaults;

  steno_device_options_init (&defaults);
  return options ? *options : defaults;
}

static gboolean
keep_device (StenoDevice *device, gpointer result, GCancellable *cancellable, GError **error)
{
  *(StenoDevice **) result = steno_device_ref (device);
  return TRUE;
}

StenoDevice *
steno_device_open (const StenoDeviceOptions *options, GError **error)
{
  StenoStreamOptions fastest = { .device = options_or_defaults (options) };
  StenoLoadEntry entry = { .network = &chain };
  StenoDevice *device = NULL;
  g_auto (StenoSearch) search = {
    .options = &fastest.device,
    .load_entry = &entry,
    .settle = keep_device,
    .user_data = (gpointer) &device,
  };

  fastest.device.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  entry.workload = steno_workload_obtain (&fastest);
  if (steno_search_run (&search, NULL, error) && search.fault)
    g_message ("%s. Using %s", search.fault->message, steno_device_get_name (device));
  steno_load_move (&entry, NULL);
  return device;
}

/* 0 unless the card has been timed, was found worth using, and works. */
static gdouble
get_known_speed (const StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return steno_card_is_backing_off (card) ? 0 : card->speed;
}

gdouble
steno_get_load (const StenoDeviceOptions *options)
{
  StenoDeviceOptions used = options_or_defaults (options);
  g_autoptr (GPtrArray) cards = steno_candidates_list (&used, NULL, NULL, NULL);
  g_autoptr (GPtrArray) pooled = g_ptr_array_new ();
  gboolean spills = steno_placement_spills (used.distribution);
  gdouble highest = 0, weighted = 0, total_speed = 0;

  for (guint i = 0; cards && i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];
    gdouble load = steno_load_get_live (card), speed = get_known_speed (card);

    if (steno_candidates_have_twin (pooled, card))
      continue;
    /* Cards that pass streams on to each other form one pool. */
    if (spills && speed > 0) {
      g_ptr_array_add (pooled, card);
      weighted += load * speed;
      total_speed += speed;
    } else {
      highest = MAX (highest, load);
    }
  }
  return total_speed > 0 ? MAX (highest, weighted / total_speed) : highest;
}
