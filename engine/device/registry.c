/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finds back-end modules by file name, opens those that the mask allows, and lists their cards.
 */
#include "device/registry.h"

#include "device/mask.h"

#include <dlfcn.h>
#include <gmodule.h>
#include <string.h>

/* Each try may reset the GPU that draws the desktop. */
#define MIN_BACK_OFF_US G_TIME_SPAN_MINUTE
#define MAX_BACK_OFF_US (4 * G_TIME_SPAN_HOUR)

typedef struct {
  const StenoBackend *backend;
  GPtrArray *cards; /* NULL until enumerated */
} Module;

typedef struct {
  GMutex lock;
  GArray *modules; /* NULL until searched */
  guint n_cards;
  GError *error; /* the most telling reason for a missing card */
} Kind;

GMutex steno_cards_lock;
static Kind kinds[STENO_N_BACKEND_KINDS];

static gboolean
is_module_of (const gchar *file, StenoBackendKind kind)
{
  g_autofree gchar *stem = g_strconcat ("libsteno-", steno_backend_kind_get_name (kind), NULL);

  if (!g_str_has_prefix (file, stem) || !g_str_has_suffix (file, ".so"))
    return FALSE;
  return file[strlen (stem)] == '-' || g_str_equal (file + strlen (stem), ".so");
}

/* Maps file names to paths. The first folder to have a name wins. */
static void
scan_folder (const gchar *folder, StenoBackendKind kind, GTree *found)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  const gchar *file;

  while (dir && (file = g_dir_read_name (dir)))
    if (is_module_of (file, kind) && !g_tree_lookup (found, file))
      g_tree_insert (found, g_strdup (file), g_build_filename (folder, file, NULL));
}

static GStrv
list_folders (void)
{
  g_autoptr (GStrvBuilder) folders = g_strv_builder_new ();
  const gchar *path = secure_getenv ("STENO_BACKEND_PATH");
  g_auto (GStrv) named = g_strsplit (path ? path : "", G_SEARCHPATH_SEPARATOR_S, -1);
  Dl_info self;

  for (gchar **folder = named; *folder; folder++)
    if (**folder)
      g_strv_builder_add (folders, *folder);
  if (dladdr (kinds, &self) && self.dli_fname) {
    g_autofree gchar *here = g_path_get_dirname (self.dli_fname);
    g_autofree gchar *installed = g_build_filename (here, "steno", NULL);
    g_autofree gchar *built = g_build_filename (here, "backends", NULL);

    g_strv_builder_add_many (folders, installed, built, NULL);
  }
  return g_strv_builder_end (folders);
}

static gint
compare_names (gconstpointer a, gconstpointer b, gpointer unused)
{
  return strcmp (a, b);
}

static GTree *
find_module_files (StenoBackendKind kind)
{
  GTree *found = g_tree_new_full (compare_names, NULL, g_free, g_free);
  g_auto (GStrv) folders = list_folders ();

  for (gchar **folder = folders; *folder; folder++) {
    g_autofree gchar *own = g_build_filename (*folder, steno_backend_kind_get_name (kind), NULL);

    scan_folder (*folder, kind, found);
    scan_folder (own, kind, found);
  }
  return found;
}

static const StenoBackend *
open_module (const gchar *path, GError **error)
{
  GModule *module = g_module_open (path, G_MODULE_BIND_LOCAL);
  const StenoBackend *(*get_table) (void);
  const StenoBackend *backend;

  if (module)
    g_module_make_resident (module);
  if (!module || !g_module_symbol (module, "steno_backend_get_table", (gpointer *) &get_table)) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
        "%s is not a usable module (%s): rebuild or remove it", path, g_module_error ());
    return NULL;
  }
  backend = get_table ();
  if (!backend || backend->abi != STENO_BACKEND_ABI) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
        "%s was built for another version of Steno: rebuild or remove it", path);
    return NULL;
  }
  return backend;
}

/* Takes @error. A breakage tells more than an absence. */
static void
note_error (Kind *entry, GError *error)
{
  if (!entry->error || g_error_matches (entry->error, STENO_ERROR, STENO_ERROR_NO_DEVICE)) {
    g_clear_error (&entry->error);
    entry->error = error;
  } else {
    g_error_free (error);
  }
}

static void
load_modules (Kind *entry, StenoBackendKind kind)
{
  g_autoptr (GTree) files = NULL;

  if (entry->modules)
    return;
  entry->modules = g_array_new (FALSE, FALSE, sizeof (Module));
  if (kind == STENO_BACKEND_CPU) {
    Module module = { .backend = steno_cpu_backend_get_table () };

    g_array_append_val (entry->modules, module);
    return;
  }

  files = find_module_files (kind);
  if (g_tree_nnodes (files) == 0)
    g_set_error (&entry->error, STENO_ERROR, STENO_ERROR_NO_DEVICE,
        "its module, libsteno-%s.so, is not installed", steno_backend_kind_get_name (kind));
  for (GTreeNode *node = g_tree_node_first (files); node; node = g_tree_node_next (node)) {
    GError *error = NULL;
    Module module = { .backend = open_module (g_tree_node_value (node), &error) };

    if (module.backend)
      g_array_append_val (entry->modules, module);
    else
      note_error (entry, error);
  }
}

static void
enumerate (Kind *entry, StenoBackendKind kind, Module *module)
{
  g_autoptr (GArray) infos = g_array_new (FALSE, TRUE, sizeof (StenoDeviceInfo));
  GError *error = NULL;

  module->cards = g_ptr_array_new ();
  if (!module->backend->enumerate (infos, &error)) {
    note_error (entry, error);
    return;
  }
  for (guint i = 0; i < infos->len; i++) {
    StenoCard *card = g_new (StenoCard, 1);

    *card = (StenoCard){ .kind = kind,
      .number = entry->n_cards++,
      .backend = module->backend,
      .index = i,
      .info = g_array_index (infos, StenoDeviceInfo, i) };
    card->name = g_strdup_printf ("%s:%u %.*s", steno_backend_kind_get_name (kind), card->number,
        (gint) sizeof card->info.name, card->info.name);
    card->record = steno_capture_record_new ();
    g_ptr_array_add (module->cards, card);
  }
}

static void
set_unavailable (const Kind *entry, StenoBackendKind kind, GError **error)
{
  g_set_error (error, STENO_ERROR, entry->error ? entry->error->code : STENO_ERROR_NO_DEVICE,
      "The %s back end is unavailable: %s", steno_backend_kind_get_name (kind),
      entry->error ? entry->error->message : "none was found");
}

gboolean
steno_registry_find_cards (StenoBackendKind kind, StenoBackendMask mask, gboolean hardware_only,
    GPtrArray *cards, GError **error)
{
  Kind *entry = &kinds[kind];
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&entry->lock);
  guint n_before = cards->len;

  if (!steno_backend_mask_admit (mask, kind, error))
    return FALSE;
  load_modules (entry, kind);
  for (guint i = 0; i < entry->modules->len; i++) {
    Module *module = &g_array_index (entry->modules, Module, i);

    if (!module->cards) {
      if (hardware_only && module->backend->sees_hardware && !module->backend->sees_hardware ())
        continue;
      enumerate (entry, kind, module);
    }
    g_ptr_array_extend (cards, module->cards, NULL, NULL);
  }
  if (cards->len == n_before)
    set_unavailable (entry, kind, error);
  return cards->len > n_before;
}

StenoCard *
steno_registry_get_cpu (void)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  steno_registry_find_cards (STENO_BACKEND_CPU, STENO_BACKEND_MASK_CPU, FALSE, cards, NULL);
  return cards->pdata[0];
}

const StenoBackend *
steno_backend_load (StenoBackendKind kind, GError **error)
{
  Kind *entry = &kinds[kind];
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&entry->lock);

  if (!steno_backend_mask_admit (STENO_BACKEND_MASK_ALL, kind, error))
    return NULL;
  load_modules (entry, kind);
  if (entry->modules->len == 0) {
    set_unavailable (entry, kind, error);
    return NULL;
  }
  return g_array_index (entry->modules, Module, 0).backend;
}

void
steno_card_back_off (StenoCard *card, const gchar *message)
{
  gint64 now_us = g_get_monotonic_time ();

  /* The CPU is the last resort, and other openings of a card report the same failure. */
  if (card->kind == STENO_BACKEND_CPU || steno_card_is_backing_off (card))
    return;
  if (now_us - card->retry_at_us > MAX_BACK_OFF_US)
    card->back_off_us = 0;
  card->back_off_us = CLAMP (4 * card->back_off_us, MIN_BACK_OFF_US, MAX_BACK_OFF_US);
  card->retry_at_us = now_us + card->back_off_us;
  g_free (card->failure);
  card->failure = g_strdup (message);
}

gboolean
steno_card_is_backing_off (const StenoCard *card)
{
  return g_get_monotonic_time () < card->retry_at_us;
}

gboolean
steno_card_check_back_off (const StenoCard *card, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&steno_cards_lock);

  if (!steno_card_is_backing_off (card))
    return TRUE;
  g_set_error (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED,
      "%s: %s. It is not tried again for %" G_GINT64_FORMAT " s", card->name, card->failure,
      (card->retry_at_us - g_get_monotonic_time ()) / G_TIME_SPAN_SECOND + 1);
  return FALSE;
}

gboolean
steno_cards_are_twins (const StenoCard *a, const StenoCard *b)
{
  static const guint8 unknown[sizeof a->info.uuid];

  return a->kind != b->kind && memcmp (a->info.uuid, b->info.uuid, sizeof unknown) == 0 &&
      memcmp (a->info.uuid, unknown, sizeof unknown) != 0;
}

static void
description_free (gpointer data)
{
  StenoDeviceDescription *description = data;

  g_free (description->name);
  g_free (description->unavailable);
  g_free (description);
}

GPtrArray *
steno_list_devices (StenoBackendMask mask)
{
  static const gchar *const type_names[] = { "discrete", "integrated", "cpu", "software" };
  GPtrArray *list = g_ptr_array_new_with_free_func (description_free);

  for (guint kind = STENO_BACKEND_CPU; kind < STENO_N_BACKEND_KINDS; kind++) {
    g_autoptr (GPtrArray) cards = g_ptr_array_new ();
    g_autoptr (GError) error = NULL;

    if (!steno_registry_find_cards (kind, mask, FALSE, cards, &error)) {
      StenoDeviceDescription none = { .kind = kind, .unavailable = g_strdup (error->message) };

      g_ptr_array_add (list, g_memdup2 (&none, sizeof none));
    }
    for (guint i = 0; i < cards->len; i++) {
      const StenoCard *card = cards->pdata[i];
      StenoDeviceDescription one = { .kind = kind,
        .name = g_strdup (card->name),
        .type = type_names[card->info.type],
        .memory_bytes = card->info.memory_bytes };

      g_ptr_array_add (list, g_memdup2 (&one, sizeof one));
    }
  }
  return list;
}
