/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The mock hub's servers. They use a thread a connection and a connection a request.
 */
#include "mock-hub.h"

/* It looks like a SHA-256, as the real CDN's does. */
#define CDN_ETAG "cdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcdcd"

typedef struct {
  MockHub *hub;
  GSocket *socket;
  guint port;
  GThread *thread;
} Server;

struct MockHub {
  const gchar *files;
  GStrv saved_environment;
  Server origin;
  Server cdn;
  GCancellable *stop;

  GMutex mutex;
  GCond changed;
  GPtrArray *log;
  GArray *faults;
  gboolean plain;
  gboolean released;
};

typedef struct {
  MockHub *hub;
  GSocket *socket;
  const gchar *server;
  gboolean head;
  gchar *file;
  gsize offset;
  gboolean plain;
  MockFault fault;
} Request;

static void
send_bytes (const Request *request, const gchar *data, gsize size)
{
  for (gssize n = 0; size > 0 && n >= 0; data += MAX (n, 0), size -= MAX (n, 0))
    n = g_socket_send (request->socket, data, size, request->hub->stop, NULL);
}

static void G_GNUC_PRINTF (3, 4)
    send_head (const Request *request, gsize body_bytes, const gchar *format, ...)
{
  g_autoptr (GString) head = g_string_new ("HTTP/1.1 ");
  va_list arguments;

  va_start (arguments, format);
  g_string_append_vprintf (head, format, arguments);
  va_end (arguments);
  g_string_append_printf (head, "\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n", body_bytes);
  send_bytes (request, head->str, head->len);
}

static void
wait_for_release (MockHub *hub)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&hub->mutex);

  while (!hub->released)
    g_cond_wait (&hub->changed, &hub->mutex);
}

static void
send_file (const Request *request, GString *data, const gchar *headers)
{
  MockAction action = request->fault.action;
  gboolean ranged = request->offset > 0 && action != MOCK_IGNORE_RANGE;
  gsize offset = ranged && action != MOCK_WRONG_RANGE ? request->offset : 0;
  gsize part;

  if (action == MOCK_CORRUPT)
    data->str[data->len - 1] ^= 1;
  if (action == MOCK_OVERLONG)
    g_string_append (data, "more");
  if (ranged)
    send_head (request, data->len - offset, "206 Partial\r\n%s\r\nContent-Range: bytes %zu-%zu/%zu",
        headers, offset, data->len - 1, data->len);
  else
    send_head (request, data->len, "200 OK\r\n%s", headers);
  if (request->head)
    return;

  part = MIN (MOCK_PART_BYTES, data->len - offset);
  send_bytes (request, data->str + offset, part);
  if (action == MOCK_HOLD)
    wait_for_release (request->hub);
  if (action != MOCK_CUT)
    send_bytes (request, data->str + offset + part, data->len - offset - part);
}

static gchar *
hash_file (const GString *data, gboolean large)
{
  g_autoptr (GString) hashed = g_string_new (NULL);

  if (!large)
    g_string_append_printf (hashed, "blob %zu%c", data->len, 0);
  g_string_append_len (hashed, data->str, (gssize) data->len);
  return g_compute_checksum_for_data (
      large ? G_CHECKSUM_SHA256 : G_CHECKSUM_SHA1, (const guchar *) hashed->str, hashed->len);
}

static void
answer_with_file (const Request *request)
{
  gboolean large = g_str_has_suffix (request->file, ".safetensors");
  g_autoptr (GString) data = read_file (request->hub->files, request->file);
  g_autofree gchar *hash = hash_file (data, large);
  g_autofree gchar *headers =
      g_strdup_printf ("ETag: W/\"%s\"\r\nX-Repo-Commit: " MOCK_COMMIT, hash);

  if (g_str_equal (request->server, "cdn"))
    send_file (request, data, "ETag: \"" CDN_ETAG "\"");
  else if (request->plain || g_str_equal (request->server, "api"))
    send_file (request, data, headers);
  else if (large)
    send_head (request, 0,
        "302 Found\r\nLocation: http://127.0.0.1:%u/%s?Signature=a%%2Fb\r\n"
        "X-Repo-Commit: " MOCK_COMMIT "\r\nX-Linked-ETag: \"%s\"\r\nX-Linked-Size: %zu",
        request->hub->cdn.port, request->file, hash, data->len);
  else
    send_head (request, 0, "307 Moved\r\nLocation: /api/resolve-cache/%s?etag=%%22", request->file);
}

static void
answer (const Request *request)
{
  g_autofree gchar *path = g_build_filename (request->hub->files, request->file, NULL);

  if (request->fault.action == MOCK_REPLY) {
    send_head (request, 4, "%s", request->fault.reply);
    send_bytes (request, "oops", request->head ? 0 : 4);
  } else if (g_file_test (path, G_FILE_TEST_EXISTS)) {
    answer_with_file (request);
  } else {
    send_head (request, 0, request->plain ? "403 No" : "404 No\r\nX-Error-Code: EntryNotFound");
  }
}

static gchar *
find_field (const gchar *text, const gchar *pattern)
{
  g_auto (GStrv) parts = g_regex_split_simple (pattern, text, 0, 0);

  return g_strv_length (parts) > 1 ? g_strdup (parts[1]) : NULL;
}

static void
record (Request *request, const gchar *text)
{
  MockHub *hub = request->hub;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&hub->mutex);
  g_autofree gchar *token = find_field (text, "\nAuthorization: Bearer (.*)\r");
  GString *line = g_string_new (request->head ? "HEAD" : "GET");

  g_string_append_printf (line, " %s %s", request->server, request->file);
  if (request->offset > 0)
    g_string_append_printf (line, " from=%zu", request->offset);
  if (token)
    g_string_append_printf (line, " token=%s", token);
  for (guint i = 0; i < hub->faults->len && request->fault.action == MOCK_NONE; i++) {
    MockFault *fault = &g_array_index (hub->faults, MockFault, i);

    if (fault->count > 0 && g_pattern_match_simple (fault->pattern, line->str)) {
      fault->count--;
      request->fault = *fault;
    }
  }
  request->plain = hub->plain;
  g_ptr_array_add (hub->log, g_string_free (line, FALSE));
  g_cond_broadcast (&hub->changed);
}

/* Only the first file is asked of the branch, and signed addresses arrive as they were given. */
static void
check_request (const Request *request, const gchar *text)
{
  g_assert_nonnull (strstr (text, "\r\nAccept-Encoding: identity\r\n"));
  if (g_str_equal (request->server, "cdn"))
    g_assert_nonnull (strstr (text, "?Signature=a%2Fb "));
  if (g_str_equal (request->server, "hub") && !strstr (text, "/resolve/" MOCK_COMMIT "/"))
    g_assert_true (strstr (text, "/resolve/main/config.json ") ||
        strstr (text, "/resolve/refs%2Fpr%2F1/config.json "));
}

static gpointer
serve (gpointer data)
{
  g_autofree Request *request = data;
  g_autoptr (GSocket) socket = request->socket;
  g_autofree gchar *offset = NULL;
  gchar text[4096] = { 0 };

  for (gsize size = 0; !strstr (text, "\r\n\r\n");) {
    gssize n =
        g_socket_receive (socket, text + size, sizeof text - 1 - size, request->hub->stop, NULL);

    if (n <= 0)
      return NULL;
    size += n;
  }
  offset = find_field (text, "\nRange: bytes=(\\d+)-\r");
  request->offset = offset ? g_ascii_strtoull (offset, NULL, 10) : 0;
  request->head = g_str_has_prefix (text, "HEAD ");
  request->file = find_field (text, "^\\w+ [^? ]*/([^? ]*)");
  if (strstr (text, " /api/"))
    request->server = "api";
  check_request (request, text);
  record (request, text);
  answer (request);
  g_free (request->file);
  return NULL;
}

static gpointer
accept_connections (gpointer data)
{
  Server *server = data;
  MockHub *hub = server->hub;
  g_autoptr (GPtrArray) threads = g_ptr_array_new ();
  GSocket *socket;

  while ((socket = g_socket_accept (server->socket, hub->stop, NULL))) {
    Request request = { hub, socket, server == &hub->cdn ? "cdn" : "hub" };

    g_ptr_array_add (
        threads, g_thread_new ("request", serve, g_memdup2 (&request, sizeof request)));
  }
  for (guint i = 0; i < threads->len; i++)
    g_thread_join (threads->pdata[i]);
  return NULL;
}

GSocket *
mock_bind_port (guint *port)
{
  GSocket *socket = g_socket_new (G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
  g_autoptr (GSocketAddress) any_port = g_inet_socket_address_new_from_string ("127.0.0.1", 0);
  g_autoptr (GSocketAddress) bound = NULL;

  g_assert_true (g_socket_bind (socket, any_port, FALSE, NULL));
  bound = g_socket_get_local_address (socket, NULL);
  *port = g_inet_socket_address_get_port (G_INET_SOCKET_ADDRESS (bound));
  return socket;
}

void
mock_set_endpoint (const gchar *scheme, guint port)
{
  g_autofree gchar *endpoint = g_strdup_printf ("%s://127.0.0.1:%u/", scheme, port);

  g_setenv ("HF_ENDPOINT", endpoint, TRUE);
}

static void
start_server (MockHub *hub, Server *server)
{
  server->hub = hub;
  g_assert_true (g_socket_listen (server->socket, NULL));
  server->thread = g_thread_new ("server", accept_connections, server);
}

static void
stop_server (Server *server)
{
  g_thread_join (server->thread);
  g_object_unref (server->socket);
}

/* Makes the hub's variables those of @environment, which may be NULL. */
static void
set_hub_variables (GStrv environment)
{
  g_auto (GStrv) names = g_listenv ();

  for (gchar **name = names; *name; name++) {
    if (g_str_has_prefix (*name, "HF_") || g_str_has_prefix (*name, "HUGGINGFACE_"))
      g_unsetenv (*name);
  }
  for (gchar **entry = environment; entry && *entry; entry++) {
    g_auto (GStrv) pair = g_strsplit (*entry, "=", 2);

    if (pair[0] && pair[1])
      g_setenv (pair[0], pair[1], TRUE);
  }
}

void
mock_set_up (Mock *mock, gconstpointer unused)
{
  StenoTestCheckpoint shape = mini_shape ();
  MockHub *hub = g_new0 (MockHub, 1);

  shape.width = 32;
  mock->hub = hub;
  mock->files = write_checkpoint (&shape);
  mock->home = steno_test_folder_new ();
  mock->cancellable = g_cancellable_new ();
  hub->files = mock->files;
  hub->stop = g_cancellable_new ();
  hub->log = g_ptr_array_new_with_free_func (g_free);
  hub->faults = g_array_new (FALSE, FALSE, sizeof (MockFault));
  g_mutex_init (&hub->mutex);
  g_cond_init (&hub->changed);
  hub->cdn.socket = mock_bind_port (&hub->cdn.port);
  hub->origin.socket = mock_bind_port (&hub->origin.port);

  hub->saved_environment = g_get_environ ();
  set_hub_variables (NULL);
  mock_set_endpoint ("http", hub->origin.port);
  g_setenv ("HF_HOME", mock->home, TRUE);
  g_setenv ("HF_HUB_ETAG_TIMEOUT", "60", TRUE);
  g_setenv ("HF_HUB_DOWNLOAD_TIMEOUT", "60", TRUE);
  g_setenv ("no_proxy", "127.0.0.1", TRUE);
  start_server (hub, &hub->cdn);
  start_server (hub, &hub->origin);
}

void
mock_tear_down (Mock *mock, gconstpointer unused)
{
  MockHub *hub = mock->hub;

  mock_release (mock);
  g_cancellable_cancel (hub->stop);
  stop_server (&hub->origin);
  stop_server (&hub->cdn);
  set_hub_variables (hub->saved_environment);
  g_strfreev (hub->saved_environment);
  g_object_unref (hub->stop);
  g_ptr_array_unref (hub->log);
  g_array_unref (hub->faults);
  g_mutex_clear (&hub->mutex);
  g_cond_clear (&hub->changed);
  g_free (hub);
  g_clear_error (&mock->error);
  g_object_unref (mock->cancellable);
  steno_test_folder_free (mock->home);
  steno_test_folder_free (mock->files);
}

void
mock_be_plain (Mock *mock)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mock->hub->mutex);

  mock->hub->plain = TRUE;
}

void
mock_add_fault (Mock *mock, MockFault fault)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mock->hub->mutex);

  g_array_append_val (mock->hub->faults, fault);
}

void
mock_release (Mock *mock)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mock->hub->mutex);

  mock->hub->released = TRUE;
  g_cond_broadcast (&mock->hub->changed);
}

guint
mock_count (Mock *mock, const gchar *pattern)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&mock->hub->mutex);
  guint count = 0;

  for (guint i = 0; i < mock->hub->log->len; i++)
    count += g_pattern_match_simple (pattern, mock->hub->log->pdata[i]);
  return count;
}

void
mock_await (Mock *mock, const gchar *pattern, guint count)
{
  while (mock_count (mock, pattern) < count)
    g_usleep (1000);
}

static void
on_progress (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  Mock *mock = user_data;

  g_assert_cmpuint (done_bytes, <=, total_bytes);
  mock->n_reports++;
  mock->weights_reported |= g_str_has_suffix (file, ".safetensors") && done_bytes == total_bytes;
}

void
mock_expect_fetch (Mock *mock)
{
  g_autofree gchar *folder =
      steno_model_fetch (MOCK_MODEL, on_progress, mock, mock->cancellable, &mock->error);
  g_auto (GStrv) served = find_files (mock->files, "*");

  g_assert_no_error (mock->error);
  g_assert_true (g_str_has_prefix (folder, mock->home));
  for (gchar **path = served; *path; path++) {
    g_autoptr (GString) expected = read_file (*path, NULL);
    g_autoptr (GString) actual = read_file (folder, strrchr (*path, '/'));

    g_assert_true (g_string_equal (expected, actual));
  }
  steno_whisper_checkpoint_free (open_checkpoint (folder));
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/blobs/*.incomplete"), ==, 0);
}

void
mock_expect_failure (Mock *mock, StenoError code, const gchar *pattern)
{
  g_assert_null (
      steno_model_fetch (MOCK_MODEL, on_progress, mock, mock->cancellable, &mock->error));
  expect_error (&mock->error, code, pattern);
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/refs/*"), ==, 0);
  g_assert_cmpuint (count_files (mock->home, MOCK_SNAPSHOT "/*.safetensors"), ==, 0);
}
