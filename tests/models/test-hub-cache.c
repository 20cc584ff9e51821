/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The Hugging Face cache: its layout, its reuse, other processes, full disks and cancellation.
 */
#include "mock-hub.h"

#include <glib/gstdio.h>

#define WEIGHTS "GET cdn model.safetensors*"
#define PARTIAL MOCK_STORE "/blobs/*.incomplete"
#define OTHER_COMMIT "ffffffffffffffffffffffffffffffffffffffff"

static gchar *
find_weights_blob (const Mock *mock)
{
  g_autoptr (GString) data = read_file (mock->files, "model.safetensors");
  g_autofree gchar *hash =
      g_compute_checksum_for_data (G_CHECKSUM_SHA256, (const guchar *) data->str, data->len);

  return g_build_filename (mock->home, MOCK_STORE, "blobs", hash, NULL);
}

static GSubprocess *
start_fetch (void)
{
  g_autofree gchar *self = g_file_read_link ("/proc/self/exe", NULL);

  return g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_PIPE, NULL, self, "--fetch", MOCK_MODEL, NULL);
}

static void
expect_output (GSubprocess *process, const gchar *suffix)
{
  g_autofree gchar *output = NULL;

  g_assert_true (g_subprocess_communicate_utf8 (process, NULL, NULL, &output, NULL, NULL));
  if (!g_subprocess_get_successful (process) || !g_str_has_suffix (output, suffix))
    g_error ("The other process said: %s", output);
}

/* Starts another process, and returns once it is stuck in the middle of the weights. */
static GSubprocess *
start_held_fetch (Mock *mock)
{
  g_autofree gchar *blob = find_weights_blob (mock);
  g_autofree gchar *partial = g_strconcat (blob, ".incomplete", NULL);
  GSubprocess *process;
  GStatBuf status;

  mock_add_fault (mock, (MockFault){ WEIGHTS, 1, MOCK_HOLD });
  process = start_fetch ();
  while (g_stat (partial, &status) != 0 || status.st_size < MOCK_PART_BYTES)
    g_usleep (1000);
  return process;
}

static void
test_layout (Mock *mock, gconstpointer unused)
{
  g_autofree gchar *blob = find_weights_blob (mock);
  g_autofree gchar *link = g_build_filename (mock->home, MOCK_SNAPSHOT, "model.safetensors", NULL);
  g_autofree gchar *expected = g_strconcat ("../../blobs", strrchr (blob, '/'), NULL);
  g_autofree gchar *target = NULL;
  g_autoptr (GString) ref = NULL;

  mock_expect_fetch (mock);
  g_assert_true (mock->weights_reported);
  target = g_file_read_link (link, NULL);
  g_assert_cmpstr (target, ==, expected);
  ref = read_file (mock->home, MOCK_STORE "/refs/main");
  g_assert_cmpstr (ref->str, ==, MOCK_COMMIT);
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/blobs/*"), ==, 4);
  g_assert_cmpuint (
      count_files (mock->home, "hub/.locks/models--acme--whisper-mini/*.lock"), ==, 4);
}

static void
test_reuse (Mock *mock, gconstpointer unused)
{
  g_autoptr (GSubprocess) process = NULL;
  guint n_requests;

  mock_expect_fetch (mock);
  n_requests = mock_count (mock, "*");
  mock->n_reports = 0;
  mock_expect_fetch (mock);
  process = start_fetch ();
  expect_output (process, MOCK_SNAPSHOT); /* so it has not even loaded libcurl */

  /* Another tool has moved main to a snapshot that it did not fill. */
  steno_test_write_file (mock->home, MOCK_STORE "/refs/main", OTHER_COMMIT, -1);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, "*"), ==, n_requests);
  g_assert_cmpuint (mock->n_reports, ==, 0);
}

static void
test_main_goes_first (Mock *mock, gconstpointer unused)
{
  StenoTestCheckpoint shape = mini_shape ();
  g_autofree gchar *newer =
      g_build_filename (mock->home, MOCK_STORE, "snapshots", OTHER_COMMIT, NULL);
  g_autofree gchar *folder = NULL;

  mock_expect_fetch (mock);
  steno_test_checkpoint_write (&shape, newer);
  mock_expect_fetch (mock);
  steno_test_write_file (mock->home, MOCK_STORE "/refs/main", OTHER_COMMIT "\n", -1);
  folder = steno_model_fetch (MOCK_MODEL, NULL, NULL, NULL, NULL);
  g_assert_cmpstr (folder, ==, newer);
}

static void
test_revisions (Mock *mock, gconstpointer unused)
{
  g_autofree gchar *branch = steno_model_fetch (MOCK_MODEL "@refs/pr/1", NULL, NULL, NULL, NULL);
  g_autoptr (GString) ref = read_file (mock->home, MOCK_STORE "/refs/refs/pr/1");
  g_autofree gchar *again = NULL, *pinned = NULL;

  g_assert_true (g_str_has_suffix (branch, MOCK_SNAPSHOT));
  g_assert_cmpstr (ref->str, ==, MOCK_COMMIT);
  g_setenv ("TRANSFORMERS_OFFLINE", "1", TRUE);
  g_unsetenv ("HF_HUB_OFFLINE");
  again = steno_model_fetch (MOCK_MODEL "@refs/pr/1", NULL, NULL, NULL, NULL);
  pinned = steno_model_fetch (MOCK_MODEL "@" MOCK_COMMIT, NULL, NULL, NULL, NULL);
  g_assert_cmpstr (again, ==, branch);
  g_assert_cmpstr (pinned, ==, branch);
  /* Another branch does not stand for main. */
  g_assert_null (steno_model_fetch (MOCK_MODEL, NULL, NULL, NULL, &mock->error));
  expect_error (&mock->error, STENO_ERROR_MODEL_NOT_FOUND, "*no complete copy*");
  g_assert_null (steno_model_fetch (MOCK_MODEL "@a/../../b", NULL, NULL, NULL, &mock->error));
  expect_error (&mock->error, STENO_ERROR_MODEL_NOT_FOUND, "There is no model*");
  g_unsetenv ("TRANSFORMERS_OFFLINE");

  mock_add_fault (
      mock, (MockFault){ "*", 1, MOCK_REPLY, "404 No\r\nX-Error-Code: RevisionNotFound" });
  g_assert_null (steno_model_fetch (MOCK_MODEL "@main", NULL, NULL, NULL, &mock->error));
  expect_error (&mock->error, STENO_ERROR_MODEL_NOT_FOUND, "*no such branch*");
}

static void
test_optional_files (Mock *mock, gconstpointer unused)
{
  static const gchar *const replies[] = { "400 Bad", "404 No\r\nX-Error-Code: EntryNotFound",
    NULL };

  mock_expect_fetch (mock);
  remove_file (mock->home, MOCK_SNAPSHOT "/generation_config.json");
  mock_expect_fetch (mock);
  g_assert_cmpuint (count_files (mock->home, MOCK_SNAPSHOT "/generation_config.json"), ==, 1);

  /* A failing hub does no harm, and a true absence is asked about once. */
  remove_file (mock->home, MOCK_SNAPSHOT "/generation_config.json");
  for (guint i = 0; i < G_N_ELEMENTS (replies); i++) {
    const guint before = mock_count (mock, "*");
    g_autofree gchar *folder = NULL;

    if (replies[i])
      mock_add_fault (mock, (MockFault){ "HEAD hub generation*", 1, MOCK_REPLY, replies[i] });
    folder = steno_model_fetch (MOCK_MODEL, NULL, NULL, NULL, NULL);
    g_assert_true (g_str_has_suffix (folder, MOCK_SNAPSHOT));
    g_assert_cmpuint (mock_count (mock, "*") - before, ==, replies[i] != NULL);
  }
}

static void
test_shared_cache (Mock *mock, gconstpointer unused)
{
  g_auto (GStrv) locks = NULL;
  GStatBuf status;

  g_setenv ("HF_HUB_CACHE", "${HF_HOME}/hub", TRUE);
  mock_expect_fetch (mock);
  g_unsetenv ("HF_HUB_CACHE");
  locks = find_files (mock->home, "hub/.locks/*/*.lock");
  g_assert_no_errno (g_stat (locks[0], &status));
  g_assert_cmpuint (status.st_mode & 0777, ==, 0664);
}

static void
test_repair (Mock *mock, gconstpointer unused)
{
  g_autofree gchar *blob = find_weights_blob (mock);
  g_autoptr (GString) data = read_file (mock->files, "model.safetensors");

  mock_expect_fetch (mock);
  remove_file (mock->home, MOCK_SNAPSHOT "/model.safetensors");
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, WEIGHTS), ==, 1);

  data->str[data->len / 2] ^= 1;
  steno_test_write_file (blob, NULL, data->str, (gssize) data->len);
  remove_file (mock->home, MOCK_SNAPSHOT "/model.safetensors");
  mock_expect_fetch (mock);
  remove_file (blob, NULL);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, WEIGHTS), ==, 3);
  g_assert_cmpuint (mock_count (mock, "GET api *"), ==, 3);
}

static void
test_variables (Mock *mock, gconstpointer unused)
{
  g_autofree gchar *other = g_build_filename (mock->home, "other", NULL);
  g_autofree gchar *user_cache = g_strdup (g_getenv ("XDG_CACHE_HOME"));

  g_setenv ("HF_HUB_OFFLINE", "True", TRUE);
  mock_expect_failure (mock, STENO_ERROR_MODEL_NOT_FOUND, "*" MOCK_STORE "*HF_HUB_OFFLINE*Unset*");
  g_assert_null (steno_model_fetch ("turbo", NULL, NULL, NULL, &mock->error));
  expect_error (&mock->error, STENO_ERROR_MODEL_NOT_FOUND, "*openai/whisper-large-v3-turbo,*");
  g_assert_cmpuint (mock_count (mock, "*"), ==, 0);

  g_setenv ("HF_HUB_OFFLINE", "0", TRUE);
  g_setenv ("HF_HUB_CACHE", other, TRUE);
  mock_expect_fetch (mock);
  g_assert_cmpuint (count_files (mock->home, "other/models--*"), ==, 1);

  g_setenv ("HF_HUB_CACHE", "", TRUE);
  g_unsetenv ("HF_HOME");
  g_setenv ("XDG_CACHE_HOME", mock->home, TRUE);
  mock_expect_fetch (mock);
  g_setenv ("XDG_CACHE_HOME", user_cache, TRUE);
  g_assert_cmpuint (count_files (mock->home, "huggingface/" MOCK_STORE), ==, 1);
}

static void
test_full_disk (Mock *mock, gconstpointer unused)
{
  disk_room_bytes = MOCK_PART_BYTES;
  mock_expect_failure (
      mock, STENO_ERROR_DOWNLOAD, "Cannot write *: No space left*Free some*HF_HUB_CACHE*");
  disk_room_bytes = -1;
  g_assert_cmpuint (mock_count (mock, WEIGHTS), ==, 1);
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/blobs/*"), ==, 3);
  mock_expect_fetch (mock);
}

static void
test_unwritable (Mock *mock, gconstpointer unused)
{
  steno_test_write_file (mock->home, "hub", "", 0);
  mock_expect_failure (mock, STENO_ERROR_DOWNLOAD, "Cannot write */hub/*a writable folder*");
}

static void
test_no_links (Mock *mock, gconstpointer unused)
{
  disk_lacks_links = TRUE;
  mock_expect_fetch (mock);
  disk_lacks_links = FALSE;
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/blobs/*"), ==, 0);
}

static void
test_two_processes (Mock *mock, gconstpointer unused)
{
  g_autoptr (GSubprocess) first = start_held_fetch (mock);
  g_autoptr (GSubprocess) second = start_fetch ();

  mock_await (mock, "HEAD hub model.safetensors", 2);
  mock_release (mock);
  expect_output (first, MOCK_SNAPSHOT " libcurl");
  expect_output (second, MOCK_SNAPSHOT " libcurl");
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, WEIGHTS), ==, 1);
}

static void
test_killed (Mock *mock, gconstpointer damage)
{
  g_autoptr (GSubprocess) process = start_held_fetch (mock);
  g_auto (GStrv) partial = find_files (mock->home, PARTIAL);

  g_subprocess_force_exit (process);
  g_subprocess_wait (process, NULL, NULL);
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/refs/*"), ==, 0);
  if (damage)
    steno_test_write_file (partial[0], NULL, damage, -1);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, damage ? WEIGHTS " from=4" : WEIGHTS " from=100000"), ==, 1);
  g_assert_cmpuint (mock_count (mock, WEIGHTS), ==, damage ? 3 : 2);
}

static gpointer
fetch_until_cancelled (gpointer data)
{
  Mock *mock = data;

  return steno_model_fetch (MOCK_MODEL, NULL, NULL, mock->cancellable, &mock->error);
}

/* Each fetch would wait for a minute or more. The bound leaves room for a loaded machine. */
static void
cancel_after (Mock *mock, const gchar *pattern, guint count)
{
  GThread *thread = g_thread_new ("fetch", fetch_until_cancelled, mock);
  gint64 elapsed_us;

  mock_await (mock, pattern, count);
  g_usleep (100 * G_TIME_SPAN_MILLISECOND);
  elapsed_us = -g_get_monotonic_time ();
  g_cancellable_cancel (mock->cancellable);
  g_assert_null (g_thread_join (thread));
  elapsed_us += g_get_monotonic_time ();
  g_test_message ("Cancelled in %.1f ms", (double) elapsed_us / 1000);
  g_assert_cmpint (elapsed_us, <, 5 * G_TIME_SPAN_SECOND);
  g_assert_error (mock->error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_clear_error (&mock->error);
  g_cancellable_reset (mock->cancellable);
}

static void
test_cancel_connecting (Mock *mock, gconstpointer unused)
{
  guint port;
  g_autoptr (GSocket) silent = mock_bind_port (&port);

  g_assert_true (g_socket_listen (silent, NULL));
  mock_set_endpoint ("https", port);
  cancel_after (mock, "*", 0);
}

static void
test_cancel_download (Mock *mock, gconstpointer unused)
{
  mock_add_fault (mock, (MockFault){ WEIGHTS, 1, MOCK_HOLD });
  cancel_after (mock, WEIGHTS, 1);
  mock_expect_fetch (mock);
}

static void
test_cancel_backing_off (Mock *mock, gconstpointer unused)
{
  mock_add_fault (mock, (MockFault){ "*", 1, MOCK_REPLY, "429 Wait\r\nRetry-After: 60" });
  cancel_after (mock, "*", 1);
}

static void
test_cancel_waiting_for_lock (Mock *mock, gconstpointer unused)
{
  g_autoptr (GSubprocess) holder = start_held_fetch (mock);

  cancel_after (mock, "HEAD hub model.safetensors", 2);
  mock_release (mock);
  expect_output (holder, MOCK_SNAPSHOT " libcurl");
}

void
add_hub_cache_tests (void)
{
  mock_add_test ("/hub-cache/layout", NULL, test_layout);
  mock_add_test ("/hub-cache/reuse", NULL, test_reuse);
  mock_add_test ("/hub-cache/main-goes-first", NULL, test_main_goes_first);
  mock_add_test ("/hub-cache/revisions", NULL, test_revisions);
  mock_add_test ("/hub-cache/optional-files", NULL, test_optional_files);
  mock_add_test ("/hub-cache/shared", NULL, test_shared_cache);
  mock_add_test ("/hub-cache/repair", NULL, test_repair);
  mock_add_test ("/hub-cache/variables", NULL, test_variables);
  mock_add_test ("/hub-cache/full-disk", NULL, test_full_disk);
  mock_add_test ("/hub-cache/unwritable", NULL, test_unwritable);
  mock_add_test ("/hub-cache/no-links", NULL, test_no_links);
  mock_add_test ("/hub-cache/two-processes", NULL, test_two_processes);
  mock_add_test ("/hub-cache/killed", NULL, test_killed);
  mock_add_test ("/hub-cache/killed-and-damaged", "junk", test_killed);
  mock_add_test ("/hub-cancel/connecting", NULL, test_cancel_connecting);
  mock_add_test ("/hub-cancel/download", NULL, test_cancel_download);
  mock_add_test ("/hub-cancel/backing-off", NULL, test_cancel_backing_off);
  mock_add_test ("/hub-cancel/waiting-for-lock", NULL, test_cancel_waiting_for_lock);
}
