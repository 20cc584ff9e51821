/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * From options to cards.
 */
#include "device/candidates.h"

#include "device/mask.h"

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

gboolean
steno_candidates_have_twin (const GPtrArray *cards, const StenoCard *card)
{
  for (guint i = 0; i < cards->len; i++)
    if (steno_cards_are_twins (card, cards->pdata[i]))
      return TRUE;
  return FALSE;
}

static gboolean
is_switched_on (const gchar *variable)
{
  return g_strcmp0 (g_getenv (variable), "1") == 0;
}

gboolean
steno_candidates_prefer_gpu (void)
{
  return is_switched_on ("STENO_AUTO_PREFER_GPU") || is_switched_on ("STENO_AUTO_SOFTWARE");
}

/* Applies cuda-config's device-id: only that card stays, with other back ends' views of it. A
 * number that no card has rules out CUDA alone. */
static gboolean
keep_device_id (GPtrArray *cards, gint device_id, GError **error)
{
  const StenoCard *chosen = NULL;
  guint n_cuda = 0;

  for (guint i = 0; device_id >= 0 && i < cards->len; i++) {
    const StenoCard *card = cards->pdata[i];

    n_cuda += card->kind == STENO_BACKEND_CUDA;
    if (card->kind == STENO_BACKEND_CUDA && card->number == (guint) device_id)
      chosen = card;
  }
  for (guint i = cards->len; n_cuda > 0 && i-- > 0;) {
    const StenoCard *card = cards->pdata[i];

    if (chosen ? card != chosen && !steno_cards_are_twins (card, chosen)
               : card->kind == STENO_BACKEND_CUDA)
      g_ptr_array_remove_index (cards, i);
  }
  if (chosen || n_cuda == 0)
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
      "There is no CUDA device %d: set cuda-config's device-id from 0 to %u, or to -1 for any",
      device_id, n_cuda - 1);
  return FALSE;
}

/* Only CUDA can tell which cards CUDA_VISIBLE_DEVICES means. If it lists none, auto takes none of
 * NVIDIA's, while a named back end takes any unless the variable hides all. */
static void
drop_hidden_cards (const StenoDeviceOptions *options, GPtrArray *cards)
{
  const gchar *visible = g_getenv ("CUDA_VISIBLE_DEVICES");
  g_autoptr (GPtrArray) shown = NULL;

  for (guint i = cards->len; visible && i-- > 0;) {
    const StenoCard *card = cards->pdata[i];

    if (card->kind == STENO_BACKEND_CUDA || card->info.vendor != STENO_VENDOR_NVIDIA)
      continue;
    if (!shown) {
      shown = g_ptr_array_new ();
      steno_registry_find_cards (STENO_BACKEND_CUDA, options->mask, FALSE, shown, NULL);
    }
    if (shown->len == 0 && options->backend != STENO_BACKEND_AUTO && visible[0] != '\0' &&
        visible[0] != '-')
      return;
    if (!steno_candidates_have_twin (shown, card)) {
      g_debug ("CUDA_VISIBLE_DEVICES hides %s", card->name);
      g_ptr_array_remove_index (cards, i);
    }
  }
}

static void
drop_ruled_out (GPtrArray *cards, const GPtrArray *ruled_out)
{
  for (guint i = 0; ruled_out && i < ruled_out->len; i++)
    g_ptr_array_remove (cards, ruled_out->pdata[i]);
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
  drop_hidden_cards (options, cards);
  if (cards->len > 0)
    return keep_device_id (cards, options->cuda.device_id, error);
  g_set_error (error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
      "CUDA_VISIBLE_DEVICES hides every %s device; name one in it, or unset it",
      steno_backend_kind_get_name (options->backend));
  return FALSE;
}

static gboolean
can_cuda_serve (
    const StenoDeviceOptions *options, const GPtrArray *cards, const GPtrArray *ruled_out)
{
  g_autoptr (GPtrArray) left = g_ptr_array_new ();

  g_ptr_array_extend (left, (GPtrArray *) cards, NULL, NULL);
  keep_device_id (left, options->cuda.device_id, NULL);
  drop_ruled_out (left, ruled_out);
  return left->len > 0 && ((const StenoCard *) left->pdata[0])->kind == STENO_BACKEND_CUDA;
}

/* A broken GPU is a fault. Having none is one only if the mask has been narrowed to some GPU kinds,
 * which shows that one was expected. Vulkan starts every installed driver, so unless it is expected
 * it is left alone while CUDA can serve. */
static void
list_auto (
    const StenoDeviceOptions *options, const GPtrArray *ruled_out, GPtrArray *cards, GError **fault)
{
  const StenoBackendMask mask = steno_backend_mask_get_effective (options->mask);
  gboolean hardware_only = !is_switched_on ("STENO_AUTO_SOFTWARE");
  g_autoptr (GError) error = NULL, absence = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (gpu_kinds); i++) {
    const gboolean is_expected = mask != STENO_BACKEND_MASK_ALL &&
        steno_backend_mask_contains (mask, steno_backend_mask_for_backend (gpu_kinds[i]));

    if (gpu_kinds[i] == STENO_BACKEND_VULKAN && !is_expected &&
        can_cuda_serve (options, cards, ruled_out))
      continue;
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
  drop_hidden_cards (options, cards);
  if (!keep_device_id (cards, options->cuda.device_id, &error))
    note_fault (fault, error);
  if (cards->len == 0 && absence)
    note_fault (fault, absence);
  g_ptr_array_add (cards, steno_registry_get_cpu ());
}

GPtrArray *
steno_candidates_list (
    const StenoDeviceOptions *options, const GPtrArray *ruled_out, GError **fault, GError **error)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  if (!validate (options, error))
    return NULL;
  if (options->backend == STENO_BACKEND_AUTO)
    list_auto (options, ruled_out, cards, fault);
  else if (!list_named (options, cards, error))
    return NULL;
  drop_ruled_out (cards, ruled_out);
  return g_steal_pointer (&cards);
}
