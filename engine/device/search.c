/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From options to candidate cards, and from those to a working device.
 */
#include "device/search.h"

#include "device/mask.h"
#include "device/probe.h"

/* Of two back ends that list one card, the earlier is used. */
static const StenoBackendKind gpu_kinds[] = { STENO_BACKEND_CUDA, STENO_BACKEND_ROCM,
  STENO_BACKEND_METAL, STENO_BACKEND_OTHER, STENO_BACKEND_VULKAN };

static gboolean
validate (const StenoDeviceOptions *options, GError **error)
{
  if ((guint) options->backend >= STENO_N_BACKEND_KINDS ||
      (guint) options->distribution > STENO_DISTRIBUTION_SINGLE_DEVICE) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT,
        "The backend (%d) or distribution (%d) is not a value of its enum", (gint) options->backend,
        (gint) options->distribution);
    return FALSE;
  }
  return steno_cuda_config_validate (&options->cuda, error);
}

static void
note_fault (GError **fault, const GError *error)
{
  if (fault && !*fault)
    *fault = g_error_copy (error);
}

static gboolean
has_twin (const StenoCard *card, const GPtrArray *others)
{
  for (guint i = 0; i < others->len; i++)
    if (steno_cards_are_twins (card, others->pdata[i]))
      return TRUE;
  return FALSE;
}

/* Applies cuda-config's device-id, also to other back ends' views of the cards that it rules out.
 * A number that no card has rules out CUDA alone. */
static gboolean
keep_device_id (GPtrArray *cards, gint device_id, GError **error)
{
  g_autoptr (GPtrArray) ruled_out = g_ptr_array_new ();
  gboolean found = FALSE;

  for (guint i = cards->len; device_id >= 0 && i-- > 0;) {
    const StenoCard *card = cards->pdata[i];

    if (card->kind == STENO_BACKEND_CUDA && card->number == (guint) device_id)
      found = TRUE;
    else if (card->kind == STENO_BACKEND_CUDA)
      g_ptr_array_add (ruled_out, g_ptr_array_steal_index (cards, i));
  }
  if (!found && ruled_out->len > 0) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "There is no CUDA device %d: set cuda-config's device-id from 0 to %u, or to -1 for any",
        device_id, ruled_out->len - 1);
    return FALSE;
  }
  for (guint i = cards->len; i-- > 0;)
    if (has_twin (cards->pdata[i], ruled_out))
      g_ptr_array_remove_index (cards, i);
  return TRUE;
}

static gboolean
is_software (gconstpointer card, gconstpointer unused)
{
  return ((const StenoCard *) card)->info.type == STENO_DEVICE_SOFTWARE;
}

static gboolean
is_hardware (gconstpointer card, gconstpointer unused)
{
  return !is_software (card, unused);
}

static void
drop_software (GPtrArray *cards)
{
  guint index;

  while (g_ptr_array_find_with_equal_func (cards, NULL, is_software, &index))
    g_ptr_array_remove_index (cards, index);
}

static gboolean
list_named (const StenoDeviceOptions *options, GPtrArray *cards, GError **error)
{
  if (!steno_registry_find_cards (options->backend, options->mask, FALSE, cards, error))
    return FALSE;
  if (g_ptr_array_find_with_equal_func (cards, NULL, is_hardware, NULL))
    drop_software (cards);
  return keep_device_id (cards, options->cuda.device_id, error);
}

/* A broken GPU is a fault. Having none is one only if the mask has been narrowed to some GPU kinds,
 * which shows that one was expected. The CPU comes last. */
static void
list_auto (const StenoDeviceOptions *options, GPtrArray *cards, GError **fault)
{
  const StenoBackendMask mask = steno_backend_mask_get_effective (options->mask);
  gboolean hardware_only = g_strcmp0 (g_getenv ("STENO_AUTO_SOFTWARE"), "1") != 0;
  g_autoptr (GError) error = NULL, absence = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (gpu_kinds); i++) {
    const gboolean is_expected = mask != STENO_BACKEND_MASK_ALL &&
        steno_backend_mask_contains (mask, steno_backend_mask_for_backend (gpu_kinds[i]));

    if (steno_registry_find_cards (
            gpu_kinds[i], options->mask, hardware_only && !is_expected, cards, &error))
      continue;
    g_debug ("%s", error->message);
    if (!g_error_matches (error, STENO_ERROR, STENO_ERROR_NO_DEVICE))
      note_fault (fault, error);
    else if (is_expected)
      note_fault (&absence, error);
    g_clear_error (&error);
  }
  if (hardware_only)
    drop_software (cards);
  if (!keep_device_id (cards, options->cuda.device_id, &error))
    note_fault (fault, error);
  if (cards->len == 0 && absence)
    note_fault (fault, absence);
  g_ptr_array_add (cards, steno_registry_get_cpu ());
}

static GPtrArray *
list_cards (const StenoDeviceOptions *options, GError **fault, GError **error)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  if (!validate (options, error))
    return NULL;
  if (options->backend == STENO_BACKEND_AUTO)
    list_auto (options, cards, fault);
  else if (!list_named (options, cards, error))
    return NULL;
  return g_steal_pointer (&cards);
}

/* Each piece of hardware once, and the CPU only when nothing else is left. */
static GPtrArray *
select_candidates (const GPtrArray *cards)
{
  GPtrArray *candidates = g_ptr_array_new ();

  for (guint i = 0; i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];

    if (card->kind == STENO_BACKEND_CPU ? candidates->len == 0 : !has_twin (card, candidates))
      g_ptr_array_add (candidates, card);
  }
  return candidates;
}

/* 0 unless the card has been checked and timed. */
static gdouble
get_known_speed (const StenoCard *card)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  return card->trusted ? card->speed : 0;
}

/* Brings a candidate's speed and free memory up to date. A card that is known and closed stays
 * closed; others join @held, so that the winner need not be opened twice. */
static gboolean
survey (StenoSearch *search, StenoCard *card, GPtrArray *held, GCancellable *cancellable,
    GError **error)
{
  StenoDevice *device = steno_device_find_open (card, search->options);

  if (!device && get_known_speed (card) > 0)
    return TRUE;
  if (!device)
    device = steno_device_open_card (card, search->options, cancellable, error);
  if (!device)
    return FALSE;
  g_ptr_array_add (held, device);
  return steno_probe (device, search->precision, TRUE, cancellable, error) &&
      steno_device_measure_memory (device, cancellable, error);
}

gboolean
steno_search_try (StenoSearch *search, StenoCard *card, GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoDevice) device =
      steno_device_open_card (card, search->options, cancellable, error);

  return device && steno_probe (device, search->precision, FALSE, cancellable, error) &&
      search->settle (device, search->user_data, cancellable, error);
}

/* Returns NULL on success, or else the card that @error is about. */
static StenoCard *
try_candidates (StenoSearch *search, GPtrArray *held, GCancellable *cancellable, GError **error)
{
  GPtrArray *candidates = search->candidates;
  StenoCard *card;

  for (guint i = 0; i < candidates->len && candidates->len > 1; i++)
    if (!survey (search, candidates->pdata[i], held, cancellable, error))
      return candidates->pdata[i];
  card = steno_load_place (search->load_entry, search->options->distribution, candidates);
  return steno_search_try (search, card, cancellable, error) ? NULL : card;
}

static gboolean
keep_admitted (const StenoSearch *search, GPtrArray *cards, GError **error)
{
  g_autoptr (GError) refusal = NULL;

  for (guint i = cards->len; search->admit && i-- > 0;) {
    if (!search->admit (cards->pdata[i], search->user_data, refusal ? NULL : &refusal))
      g_ptr_array_remove_index (cards, i);
  }
  if (cards->len > 0 || !refusal)
    return TRUE;
  g_propagate_error (error, g_steal_pointer (&refusal));
  return FALSE;
}

gboolean
steno_search_run (StenoSearch *search, GCancellable *cancellable, GError **error)
{
  g_autoptr (GPtrArray) cards = list_cards (search->options, &search->fault, error);
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify) steno_device_unref);
  g_autoptr (GError) failure = NULL;

  if (!cards || !keep_admitted (search, cards, error))
    return FALSE;
  for (guint i = 0; search->failed_cards && i < search->failed_cards->len; i++)
    g_ptr_array_remove (cards, search->failed_cards->pdata[i]);

  failure = g_error_new_literal (STENO_ERROR, STENO_ERROR_NO_DEVICE, "No device is left to try");
  while (cards->len > 0 && steno_error_is_device_fault (failure)) {
    StenoCard *failed;

    g_clear_error (&failure);
    g_clear_pointer (&search->candidates, g_ptr_array_unref);
    search->candidates = select_candidates (cards);
    failed = try_candidates (search, held, cancellable, &failure);
    if (!failed)
      return TRUE;
    g_debug ("Passing over %s: %s", failed->name, failure->message);
    note_fault (&search->fault, failure);
    g_ptr_array_remove (cards, failed);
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
  StenoDeviceOptions fastest = options_or_defaults (options);
  StenoDevice *device = NULL;
  g_auto (StenoSearch) search = {
    .options = &fastest, .settle = keep_device, .user_data = (gpointer) &device
  };

  fastest.distribution = STENO_DISTRIBUTION_SINGLE_DEVICE;
  if (steno_search_run (&search, NULL, error) && search.fault)
    g_message ("%s. Using %s", search.fault->message, steno_device_get_name (device));
  return device;
}

gdouble
steno_get_load (const StenoDeviceOptions *options)
{
  StenoDeviceOptions used = options_or_defaults (options);
  g_autoptr (GPtrArray) cards = list_cards (&used, NULL, NULL);
  g_autoptr (GPtrArray) pooled = g_ptr_array_new ();
  gboolean spills = used.distribution == STENO_DISTRIBUTION_LOAD_BALANCED ||
      used.distribution == STENO_DISTRIBUTION_DATA_LOCAL;
  gdouble highest = 0, weighted = 0, total_speed = 0;

  for (guint i = 0; cards && i < cards->len; i++) {
    StenoCard *card = cards->pdata[i];
    gdouble load = steno_load_get_live (card), speed = get_known_speed (card);

    if (has_twin (card, pooled))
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
