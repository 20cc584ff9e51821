/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * PROGRESS messages and interruption, against a hub on loopback that serves a generated model.
 */
#include "generator.h"
#include "groups.h"
#include "rig.h"

#include <gio/gio.h>

typedef enum {
  HUB_WORKS,
  HUB_STALLS,   /* in the middle of the weights */
  HUB_CORRUPTS, /* the weights */
} HubMode;

typedef struct {
  HubMode mode;
  StenoTestFolder *files;
  StenoTestFolder *cache;
  StenoTestFolder *packed;
  GSocketListener *listener;
  GCancellable *stopping;
  GThread *thread;
  gint n_stalls; /* atomic, like the next */
  gint n_hang_ups;
} Hub;

static void
send_body (Hub *hub, GIOStream *connection, gchar *body, gsize size, gboolean weights)
{
  gboolean stalls = weights && hub->mode == HUB_STALLS;
  gchar byte;

  if (weights && hub->mode == HUB_CORRUPTS)
    body[size / 2] ^= 1;
  g_output_stream_write_all (g_io_stream_get_output_stream (connection), body,
      stalls ? size / 2 : size, NULL, hub->stopping, NULL);
  if (stalls) {
    g_atomic_int_inc (&hub->n_stalls);
    g_input_stream_read (g_io_stream_get_input_stream (connection), &byte, 1, hub->stopping, NULL);
    g_atomic_int_inc (&hub->n_hang_ups);
  }
}

static void
answer (Hub *hub, GIOStream *connection, const gchar *method, const gchar *target)
{
  GOutputStream *output = g_io_stream_get_output_stream (connection);
  g_autofree gchar *path = g_build_filename (hub->files, strrchr (target, '/'), NULL);
  g_autofree gchar *body = NULL;
  gsize size = 0;
  gboolean found = g_file_get_contents (path, &body, &size, NULL);
  g_autofree gchar *hash = g_compute_checksum_for_data (G_CHECKSUM_SHA256, (guchar *) body, size);

  g_output_stream_printf (output, NULL, NULL, NULL,
      "HTTP/1.1 %s\r\nX-Repo-Commit: %040d\r\nETag: \"%s\"\r\nContent-Length: %zu\r\n"
      "Connection: close\r\n\r\n",
      found ? "200 OK" : "404 Not Found\r\nX-Error-Code: EntryNotFound", 1, hash, size);
  if (found && g_str_equal (method, "GET"))
    send_body (hub, connection, body, size, g_str_has_suffix (path, ".safetensors"));
}

static gpointer
serve (gpointer data)
{
  Hub *hub = data;

  while (TRUE) {
    g_autoptr (GSocketConnection) connection =
        g_socket_listener_accept (hub->listener, NULL, hub->stopping, NULL);
    gchar request[4096] = "";

    if (connection == NULL)
      return NULL;
    g_socket_receive (
        g_socket_connection_get_socket (connection), request, sizeof request - 1, NULL, NULL);

    g_auto (GStrv) parts = g_strsplit (request, " ", 3);

    if (g_strv_length (parts) == 3)
      answer (hub, G_IO_STREAM (connection), parts[0], parts[1]);
  }
}

static void
start_hub (Hub *hub, gconstpointer mode)
{
  g_autoptr (GSocketAddress) any_port = g_inet_socket_address_new_from_string ("127.0.0.1", 0);
  g_autoptr (GSocketAddress) address = NULL;
  StenoTestCheckpoint checkpoint;

  /* The rig wants the real model's folder, which must not be looked for in this hub. */
  steno_test_get_tiny_model ();
  *hub = (Hub){ GPOINTER_TO_INT (mode), steno_test_folder_new (), steno_test_folder_new (),
    steno_test_use_private_cache (), g_socket_listener_new (), g_cancellable_new () };
  steno_test_checkpoint_init (&checkpoint, "mini");
  steno_test_checkpoint_write (&checkpoint, hub->files);
  g_assert_true (g_socket_listener_add_address (
      hub->listener, any_port, G_SOCKET_TYPE_STREAM, G_SOCKET_PROTOCOL_TCP, NULL, &address, NULL));

  g_autofree gchar *endpoint = g_strdup_printf (
      "http://127.0.0.1:%u", g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (address)));

  g_setenv ("HF_ENDPOINT", endpoint, TRUE);
  g_setenv ("HF_HUB_CACHE", hub->cache, TRUE);
  g_setenv ("HF_HUB_DOWNLOAD_TIMEOUT", "600", TRUE);
  g_setenv ("no_proxy", "127.0.0.1", TRUE);
  g_unsetenv ("HF_HUB_OFFLINE");
}

/* Until now, requests wait. */
static void
start_serving (Hub *hub)
{
  if (hub->thread == NULL)
    hub->thread = g_thread_new ("hub", serve, hub);
}

static void
stop_hub (Hub *hub, gconstpointer mode)
{
  g_cancellable_cancel (hub->stopping);
  g_thread_join (hub->thread);
  g_object_unref (hub->stopping);
  g_object_unref (hub->listener);
  steno_test_folder_free (hub->packed);
  steno_test_folder_free (hub->cache);
  steno_test_folder_free (hub->files);
}

/* A letter for each PROGRESS message but CONTINUE: Start, Done, Cancelled, Error. Those of packing
 * are small. */
static void
check_progress (Rig *rig, const gchar *expected)
{
  g_autoptr (GString) found = g_string_new (NULL);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&rig->lock);

  for (guint i = 0; i < rig->messages->len; i++) {
    GstProgressType type = GST_PROGRESS_TYPE_CONTINUE;
    g_autofree gchar *code = NULL;

    if (GST_MESSAGE_TYPE (rig->messages->pdata[i]) == GST_MESSAGE_PROGRESS)
      gst_message_parse_progress (rig->messages->pdata[i], &type, &code, NULL);
    if (type != GST_PROGRESS_TYPE_CONTINUE)
      g_string_append_c (found, (g_str_equal (code, "pack") ? "s.dce" : "S.DCE")[type]);
  }
  g_assert_cmpstr (found->str, ==, expected);
}

static void
test_complete (Hub *hub, gconstpointer mode)
{
  for (guint round = 0; round < 2; round++) {
    g_autoptr (Rig) rig = rig_new_playing ("model=test/mini", FALSE);

    start_serving (hub);
    rig_finish (rig);
    check_progress (rig, round == 0 ? "SDsd" : "");
  }
}

static void
test_failed (Hub *hub, gconstpointer mode)
{
  g_autoptr (Rig) rig = rig_new_playing ("model=test/mini", FALSE);

  start_serving (hub);
  check_fault (rig_wait_for_message (rig, GST_MESSAGE_ERROR), GST_RESOURCE_ERROR,
      GST_RESOURCE_ERROR_OPEN_READ, "model.safetensors");
  check_progress (rig, "SE");
}

static gboolean
is_stalled (Rig *rig, gconstpointer data)
{
  const Hub *hub = data;

  return g_atomic_int_get (&hub->n_stalls) > g_atomic_int_get (&hub->n_hang_ups);
}

static gboolean
has_stalled_again (Rig *rig, gconstpointer data)
{
  return g_atomic_int_get (&((const Hub *) data)->n_stalls) == 2;
}

/* The hub would never go on, so returning at all shows that the download was interrupted. */
static void
test_interrupted (Hub *hub, gconstpointer mode)
{
  g_autoptr (Rig) rig = rig_new_playing ("model=test/mini", TRUE);

  start_serving (hub);
  rig_wait (rig, is_stalled, hub);
  rig_push_silence (rig, 20 * GST_SECOND);
  g_assert_cmpuint (rig_get_stat (rig, "backlog"), ==, 20 * GST_SECOND);
  rig_set_clock (rig, 10 * GST_SECOND);
  rig_wait_for_position (rig, 8500 * MS);

  g_test_timer_start ();
  gst_harness_push_event (rig->harness, gst_event_new_flush_start ());
  gst_harness_push_event (rig->harness, gst_event_new_flush_stop (TRUE));
  g_test_message ("a flush took %.0f ms", g_test_timer_elapsed () * 1000);
  g_assert_cmpfloat (g_test_timer_last (), <, LONGEST_INTERRUPTION_S);
  rig_wait (rig, has_stalled_again, hub);

  g_test_timer_start ();
  rig_set_state (rig, GST_STATE_NULL);
  g_test_message ("stopping took %.0f ms", g_test_timer_elapsed () * 1000);
  g_assert_cmpfloat (g_test_timer_last (), <, LONGEST_INTERRUPTION_S);
  check_progress (rig, "SCSC");
  g_assert_cmpuint (rig_count_messages (rig, GST_MESSAGE_ERROR), ==, 0);
}

void
add_download_tests (void)
{
  g_test_add (
      "/download/complete", Hub, GINT_TO_POINTER (HUB_WORKS), start_hub, test_complete, stop_hub);
  g_test_add (
      "/download/failed", Hub, GINT_TO_POINTER (HUB_CORRUPTS), start_hub, test_failed, stop_hub);
  g_test_add ("/download/interrupted", Hub, GINT_TO_POINTER (HUB_STALLS), start_hub,
      test_interrupted, stop_hub);
}
