/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * check-ops: every case, at each precision that the chosen device really has.
 */
#include "device/registry.h"
#include "harness.h"

#define EXIT_SKIPPED 77

static gchar *backend_name;
static gchar *precision_name;
static gint device_index;
static gint n_threads = 2;
static gboolean large;
static gboolean brief;
static gboolean may_skip;

static const GOptionEntry entries[] = {
  { "backend", 0, 0, G_OPTION_ARG_STRING, &backend_name, "cpu (default), vulkan, cuda...", "KIND" },
  { "device", 0, 0, G_OPTION_ARG_INT, &device_index, "The back end's device (default 0)", "N" },
  { "precision", 0, 0, G_OPTION_ARG_STRING, &precision_name, "f32, f16, int8 or auto", "NAME" },
  { "threads", 0, 0, G_OPTION_ARG_INT, &n_threads, "CPU threads (default 2)", "N" },
  { "large", 0, 0, G_OPTION_ARG_NONE, &large, "Add cases at real models' sizes", NULL },
  { "brief", 0, 0, G_OPTION_ARG_NONE, &brief, "Play fewer segment tables", NULL },
  { "may-skip", 0, 0, G_OPTION_ARG_NONE, &may_skip, "Skip, not fail, with no device", NULL },
  { NULL },
};

typedef struct {
  Target target;
  const Case *spec;
  void (*check) (const Target *target); /* in place of a case */
} Test;

static void
run_test (gconstpointer data)
{
  const Test *test = data;

  if (test->spec)
    check_case (&test->target, test->spec);
  else
    test->check (&test->target);
}

static void
add_test (const Target *target, const gchar *name, const Case *spec, void (*check) (const Target *))
{
  Test test = { .target = *target, .spec = spec, .check = check };
  g_autofree gchar *path =
      g_strdup_printf ("/%s/%s", steno_precision_get_name (target->precision), name);

  g_test_add_data_func_full (path, g_memdup2 (&test, sizeof test), run_test, g_free);
}

static void
add_cases (const Target *target, const Case *spec)
{
  for (; spec->name; spec++)
    if (large || !spec->large)
      add_test (target, spec->name, spec, NULL);
}

/* Returns whether --precision named any. */
static gboolean
add_tests (Target target)
{
  guint added = 0;

  for (StenoPrecision wanted = STENO_PRECISION_AUTO; wanted <= STENO_PRECISION_INT8; wanted++) {
    if (precision_name && !g_str_equal (precision_name, steno_precision_get_name (wanted)))
      continue;
    target.precision = target.backend->resolve_precision (target.device, wanted);
    if (added & 1u << target.precision)
      continue;
    added |= 1u << target.precision;
    add_test (&target, "cache", NULL, check_cache_round_trip);
    add_test (&target, "ring", NULL, check_ring_round_trip);
    add_cases (&target, cases);
    add_cases (&target, conformer_cases);
  }
  return added != 0;
}

static gboolean
open_target (Target *target, StenoCaptureRecord *record, GError **error)
{
  g_autoptr (GArray) infos = g_array_new (FALSE, TRUE, sizeof (StenoDeviceInfo));
  StenoDeviceOptions options;

  steno_device_options_init (&options);
  options.n_threads = (guint) n_threads;
  options.backend = STENO_BACKEND_CPU;
  while (backend_name && !g_str_equal (backend_name, steno_backend_kind_get_name (options.backend)))
    if (options.backend++ == STENO_BACKEND_OTHER) {
      g_set_error (error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "No such kind of back end");
      return FALSE;
    }
  target->backend = steno_backend_load (options.backend, error);
  if (!target->backend || !target->backend->enumerate (infos, error))
    return FALSE;
  if ((guint) device_index >= infos->len) {
    g_set_error (
        error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--device must be under %u", infos->len);
    return FALSE;
  }
  g_print ("# Device: %s\n", g_array_index (infos, StenoDeviceInfo, device_index).name);
  target->device =
      target->backend->open ((guint) device_index, &options, record, &target->n_lanes, error);
  return target->device != NULL;
}

int
main (int argc, char **argv)
{
  g_autoptr (GOptionContext) context =
      g_option_context_new ("[-p /PRECISION/OP[/CASE]] [-l] [-m thorough]");
  g_autoptr (GError) error = NULL;
  StenoCaptureRecord *record = steno_capture_record_new ();
  Target target = { 0 };
  int status = EXIT_FAILURE;

  g_option_context_add_main_entries (context, entries, NULL);
  g_option_context_set_ignore_unknown_options (context, TRUE);
  if (g_option_context_parse (context, &argc, &argv, &error)) {
    g_test_init (&argc, &argv, NULL);
    target.effort = g_test_thorough () ? EFFORT_THOROUGH : brief ? EFFORT_BRIEF : EFFORT_USUAL;
    if (argc > 1)
      g_printerr ("Unknown argument %s\n", argv[1]);
    else if (open_target (&target, record, &error) && !add_tests (target))
      g_printerr ("Unknown precision %s\n", precision_name);
    else if (target.device)
      status = g_test_run ();
  }
  if (error)
    g_printerr ("%s\n", error->message);
  if (may_skip && g_error_matches (error, STENO_ERROR, STENO_ERROR_NO_DEVICE))
    status = EXIT_SKIPPED;
  if (target.device)
    target.backend->close (target.device);
  steno_capture_record_free (record);
  return status;
}
