/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Whole streams on two lavapipe devices, and on two stand-in CUDA cards of unequal speed.
 * Choose by -p: /vulkan, /cuda or /both.
 */
#include "device/candidates.h"
#include "listener.h"
#include "tests/support/generator.h"

#include <json-glib/json-glib.h>

#define N_STREAMS 16

static StenoTestFolder *folder;
static StenoTestSpeech *speech;

typedef struct {
  StenoContext *context;
  Listener listeners[4 * N_STREAMS];
  guint n_listeners;
} Group;

static void
group_clear (Group *group)
{
  while (group->n_listeners > 0)
    listener_close (&group->listeners[--group->n_listeners]);
  g_clear_pointer (&group->context, steno_context_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Group, group_clear)

/* Adds a stream with 1.2 s of speech of its own, and returns its device's number. */
static guint
add_stream (Group *group, StenoBackendKind kind, StenoDistribution strategy)
{
  Listener *listener = &group->listeners[group->n_listeners++];
  StenoStreamOptions options;

  g_assert_cmpuint (group->n_listeners, <=, G_N_ELEMENTS (group->listeners));
  if (!group->context)
    group->context = steno_context_new ();
  rig_options_init (&options, kind, NULL);
  options.model = folder;
  options.profile.precision = STENO_PRECISION_F32;
  options.device.mask = STENO_BACKEND_MASK_ALL;
  options.device.distribution = strategy;
  listener_open (listener, group->context, &options,
      speech->samples + (gsize) group->n_listeners * 1400, STENO_SAMPLE_RATE * 12 / 10);
  return rig_card_number (listener_get_stats (listener).device);
}

/* Returns the faster device. */
static guint
assert_strategies_differ (StenoBackendKind kind)
{
  g_auto (Group) group = { 0 };
  guint fast = add_stream (&group, kind, STENO_DISTRIBUTION_SINGLE_DEVICE), slow = 1 - fast;

  for (guint i = 0; i < 3; i++)
    g_assert_cmpuint (add_stream (&group, kind, STENO_DISTRIBUTION_SINGLE_DEVICE), ==, fast);
  group_clear (&group);

  for (guint i = 0; i < 4; i++)
    g_assert_cmpuint (
        add_stream (&group, kind, STENO_DISTRIBUTION_ROUND_ROBIN), ==, i % 2 ? fast : slow);
  group_clear (&group);

  g_assert_cmpuint (add_stream (&group, kind, STENO_DISTRIBUTION_ROUND_ROBIN), ==, slow);
  for (guint i = 0; i < 3; i++)
    g_assert_cmpuint (add_stream (&group, kind, STENO_DISTRIBUTION_DATA_LOCAL), ==, slow);
  group_clear (&group);

  /* The slow device gets a stream once the fast one has enough. */
  g_assert_cmpuint (add_stream (&group, kind, STENO_DISTRIBUTION_LOAD_BALANCED), ==, fast);
  while (add_stream (&group, kind, STENO_DISTRIBUTION_LOAD_BALANCED) == fast)
    continue;
  g_test_message ("load-balanced: %u to 1", group.n_listeners - 1);
  return fast;
}

/* The loader takes each library once, so the second device needs a copy of it. */
static void
double_lavapipe (void)
{
  g_autofree gchar *copy = g_build_filename (folder, "libvulkan_lvp.so", NULL);
  g_autofree gchar *manifest = g_build_filename (folder, "icd.json", NULL);
  g_autofree gchar *both = g_strconcat (g_getenv ("VK_ICD_FILENAMES"), ":", manifest, NULL);
  g_autofree gchar *json = NULL, *library = NULL;
  g_autoptr (JsonNode) root = NULL;
  JsonObject *icd;
  gsize size;

  g_assert_true (g_file_get_contents (g_getenv ("VK_ICD_FILENAMES"), &json, NULL, NULL));
  root = json_from_string (json, NULL);
  icd = json_object_get_object_member (json_node_get_object (root), "ICD");
  g_assert_true (g_file_get_contents (
      json_object_get_string_member (icd, "library_path"), &library, &size, NULL));
  g_assert_true (g_file_set_contents (copy, library, (gssize) size, NULL));
  json_object_set_string_member (icd, "library_path", copy);
  g_free (json);
  json = json_to_string (root, FALSE);
  g_assert_true (g_file_set_contents (manifest, json, -1, NULL));
  g_setenv ("VK_ICD_FILENAMES", both, TRUE);
}

static void
test_two_lavapipes (void)
{
  double_lavapipe ();
  assert_strategies_differ (STENO_BACKEND_VULKAN);
}

static void
test_unequal_cuda_cards (void)
{
  if (!rig_in_fresh_process ())
    return;
  g_setenv ("STAND_IN_CUDA", "delay-us=15000;delay-us=2000", TRUE);
  g_assert_cmpuint (assert_strategies_differ (STENO_BACKEND_CUDA), ==, 1);
}

/* Kernels launched for one stream on average, and for all of them at once. */
static void
test_launches_of_many_streams (void)
{
  g_auto (Group) group = { 0 };
  guint64 n_apart = 0, n_together = 0;

  for (guint i = 0; i < N_STREAMS; i++)
    add_stream (&group, STENO_BACKEND_CUDA, STENO_DISTRIBUTION_LOAD_BALANCED);
  for (guint i = 0; i < N_STREAMS; i++) {
    listener_transcribe (&group.listeners[i]);
    n_apart += listener_get_stats (&group.listeners[i]).dispatches;
  }
  listeners_transcribe (group.listeners, N_STREAMS);
  for (guint i = 0; i < N_STREAMS; i++)
    n_together += listener_get_stats (&group.listeners[i]).dispatches;
  n_together -= n_apart;

  g_test_message ("%d streams take %.2f times the launches of one", N_STREAMS,
      (gdouble) n_together * N_STREAMS / (gdouble) n_apart);
  g_assert_cmpuint (n_together, >, 0);
  g_assert_cmpuint (n_together * N_STREAMS, <=, 2 * n_apart);
}

/* Two CUDA cards, of which lavapipe seems to be the second. */
static void
test_card_of_two_back_ends (void)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();
  g_autoptr (GString) setting = g_string_new ("delay-us=0;uuid=");
  g_auto (Group) group = { 0 };

  if (!rig_in_fresh_process ())
    return;
  g_assert_true (
      steno_registry_find_cards (STENO_BACKEND_VULKAN, STENO_BACKEND_MASK_ALL, FALSE, cards, NULL));
  for (guint i = 0; i < 16; i++)
    g_string_append_printf (setting, "%02x", ((StenoCard *) cards->pdata[0])->info.uuid[i]);
  g_setenv ("STAND_IN_CUDA", setting->str, TRUE);
  g_setenv ("STENO_AUTO_SOFTWARE", "1", TRUE);
  for (guint i = 0; i < 4; i++) {
    g_assert_cmpuint (
        add_stream (&group, STENO_BACKEND_AUTO, STENO_DISTRIBUTION_ROUND_ROBIN), ==, i % 2);
    g_assert_true (g_str_has_prefix (listener_get_stats (&group.listeners[i]).device, "cuda:"));
  }
}

static StenoCard *
get_lavapipe (void)
{
  g_autoptr (GPtrArray) cards = g_ptr_array_new ();

  g_assert_true (
      steno_registry_find_cards (STENO_BACKEND_VULKAN, STENO_BACKEND_MASK_ALL, FALSE, cards, NULL));
  return cards->pdata[0];
}

/* Returns how many of the cards are Vulkan's. */
static guint
count_vulkan_candidates (StenoBackendKind kind, StenoBackendMask mask, gint device_id)
{
  g_autoptr (GPtrArray) cards = NULL;
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.backend = kind;
  options.mask = mask;
  options.cuda.device_id = device_id;
  cards = steno_candidates_list (&options, NULL, NULL, NULL);
  return cards && g_ptr_array_find (cards, get_lavapipe (), NULL);
}

/* Lavapipe poses as an NVIDIA card that CUDA does not list. */
static void
test_hidden_cards (void)
{
  const StenoBackendMask vulkan = STENO_BACKEND_MASK_VULKAN,
                         both = vulkan | STENO_BACKEND_MASK_CUDA;

  if (!rig_in_fresh_process ())
    return;
  g_setenv ("STENO_AUTO_SOFTWARE", "1", TRUE);
  g_unsetenv ("CUDA_VISIBLE_DEVICES");
  get_lavapipe ()->info.vendor = STENO_VENDOR_NVIDIA;
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_AUTO, both, -1), ==, 1);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_AUTO, both, 0), ==, 0);

  g_setenv ("CUDA_VISIBLE_DEVICES", "0", TRUE);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_AUTO, both, -1), ==, 0);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_VULKAN, both, -1), ==, 0);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_AUTO, vulkan, -1), ==, 0);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_VULKAN, vulkan, -1), ==, 1);
  g_setenv ("CUDA_VISIBLE_DEVICES", "", TRUE);
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_VULKAN, vulkan, -1), ==, 0);
  get_lavapipe ()->info.vendor = 0x1002;
  g_assert_cmpuint (count_vulkan_candidates (STENO_BACKEND_AUTO, both, -1), ==, 1);
}

static void
test_vulkan_is_the_fallback (void)
{
  g_autofree gchar *maps = NULL;
  g_autoptr (StenoDevice) first = NULL, second = NULL;

  if (!rig_in_fresh_process ())
    return;
  g_setenv ("STENO_AUTO_SOFTWARE", "1", TRUE);
  first = steno_device_open (NULL, NULL);
  g_assert_true (g_str_has_prefix (steno_device_get_name (first), "cuda:"));
  g_assert_true (g_file_get_contents ("/proc/self/maps", &maps, NULL, NULL));
  g_assert_null (strstr (maps, "libvulkan"));

  steno_card_back_off (first->card, "card lost");
  second = steno_device_open (NULL, NULL);
  g_assert_true (g_str_has_prefix (steno_device_get_name (second), "vulkan:"));
}

int
main (int argc, char **argv)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autoptr (StenoTestFolder) model = steno_test_folder_new ();
  g_autoptr (StenoTestSpeech) sentence = steno_test_speech_load (0);
  g_auto (Group) on_cpu = { 0 };
  StenoTestCheckpoint checkpoint;

  g_test_init (&argc, &argv, NULL);
  folder = model;
  speech = sentence;
  steno_test_checkpoint_init (&checkpoint, "mini");
  checkpoint.n_encoder_layers = checkpoint.n_decoder_layers = 1;
  steno_test_checkpoint_write (&checkpoint, folder);
  /* This leaves the model's padding in the disk cache, and spares the slow devices that pass. */
  add_stream (&on_cpu, STENO_BACKEND_CPU, STENO_DISTRIBUTION_LOAD_BALANCED);

  g_test_add_func ("/vulkan/strategies", test_two_lavapipes);
  g_test_add_func ("/cuda/strategies", test_unequal_cuda_cards);
  g_test_add_func ("/cuda/launches-of-many-streams", test_launches_of_many_streams);
  g_test_add_func ("/both/one-card-counts-once", test_card_of_two_back_ends);
  g_test_add_func ("/both/hidden-cards", test_hidden_cards);
  g_test_add_func ("/both/vulkan-is-the-fallback", test_vulkan_is_the_fallback);
  return g_test_run ();
}
