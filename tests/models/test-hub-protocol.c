/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The hub's protocol: redirects, tokens, retries, resuming and refusals.
 */
#include "mock-hub.h"

#define ALWAYS G_MAXUINT
#define CONFIG "HEAD hub config.json*"
#define WEIGHTS "GET cdn model.safetensors*"
#define AT_ONCE "\r\nRetry-After: 0"
#define HASH "0123456789abcdef0123456789abcdef01234567"
#define DESCRIPTION(commit, hash, size)                                                            \
  "302 Found\r\nLocation: /api/config.json\r\nX-Repo-Commit: " commit "\r\nX-Linked-ETag: " hash   \
  "\r\nX-Linked-Size: " size

/* Afterwards, n_requests requests have matched the pattern. */
typedef struct {
  const gchar *name;
  MockFault faults[2];
  const gchar *pattern;
  guint n_requests;
  StenoError code;
  const gchar *message; /* NULL if the fetch succeeds */
} Scenario;

static const Scenario scenarios[] = {
  { "408", { { CONFIG, 1, MOCK_REPLY, "408 Slow" AT_ONCE } }, CONFIG, 2 },
  { "500", { { CONFIG, 1, MOCK_REPLY, "500 Broken" } }, CONFIG, 2 },
  { "502", { { WEIGHTS, 4, MOCK_REPLY, "502 Broken" AT_ONCE } }, WEIGHTS, 5 },
  { "504", { { WEIGHTS, 1, MOCK_REPLY, "504 Slow\r\nRetry-After: Wed, 21 Oct 2015 07:28:00 GMT" } },
      WEIGHTS, 2 },
  { "renamed",
      { { CONFIG, 1, MOCK_REPLY, "307 Moved\r\nLocation: /acme/new/resolve/main/config.json" } },
      CONFIG, 2 },
  { "expired-address", { { WEIGHTS, 1, MOCK_REPLY, "403 Expired" AT_ONCE } },
      "GET hub model.safetensors", 2 },
  { "resume", { { WEIGHTS, 1, MOCK_CUT } }, WEIGHTS " from=100000", 1 },
  { "progress-renews-retries",
      { { WEIGHTS " from=*", 3, MOCK_REPLY, "503 Busy" AT_ONCE }, { WEIGHTS, 3, MOCK_CUT } },
      WEIGHTS, 7 },
  { "range-ignored", { { WEIGHTS, 1, MOCK_CUT }, { WEIGHTS, 1, MOCK_IGNORE_RANGE } }, WEIGHTS, 2 },
  { "range-wrong", { { WEIGHTS, 1, MOCK_CUT }, { WEIGHTS, 1, MOCK_WRONG_RANGE } },
      "GET cdn model.safetensors", 2 },
  { "range-refused", { { WEIGHTS, 1, MOCK_CUT }, { WEIGHTS, 1, MOCK_REPLY, "416 No" AT_ONCE } },
      "GET cdn model.safetensors", 2 },
  { "overlong", { { WEIGHTS, 1, MOCK_OVERLONG } }, "GET cdn model.safetensors", 2 },
  { "corrupt-once", { { WEIGHTS, 1, MOCK_CORRUPT } }, WEIGHTS, 2 },

  { "wrong-sha256", { { WEIGHTS, ALWAYS, MOCK_CORRUPT } }, WEIGHTS, 2, STENO_ERROR_DOWNLOAD,
      "*model.safetensors of " MOCK_MODEL "*does not match its hash. Try again*" },
  { "wrong-sha1", { { "GET api tok*", ALWAYS, MOCK_CORRUPT } }, "GET api tok*", 2,
      STENO_ERROR_DOWNLOAD, "*tokenizer.json*does not match its hash*" },
  { "503", { { WEIGHTS, ALWAYS, MOCK_REPLY, "503 Busy" AT_ONCE } }, WEIGHTS, 5,
      STENO_ERROR_DOWNLOAD, "*model.safetensors*HTTP 503*Try again later*" },
  { "501", { { CONFIG, ALWAYS, MOCK_REPLY, "501 No" } }, "*", 1, STENO_ERROR_DOWNLOAD,
      "*HTTP 501*" },
  { "429-for-a-day", { { CONFIG, ALWAYS, MOCK_REPLY, "429 Wait\r\nRetry-After: 86400" } }, "*", 1,
      STENO_ERROR_DOWNLOAD, "*too many requests*HF_TOKEN*" },
  { "unknown-model", { { CONFIG, ALWAYS, MOCK_REPLY, "401 No\r\nX-Error-Code: RepoNotFound" } },
      "*", 1, STENO_ERROR_MODEL_NOT_FOUND,
      "*" MOCK_MODEL "*no such model, or it is private*HF_TOKEN*" },
  { "bare-403", { { CONFIG, ALWAYS, MOCK_REPLY, "403 No" } }, "*", 1, STENO_ERROR_MODEL_NOT_FOUND,
      "*no such model*" },
  { "gated", { { "HEAD hub gen*", ALWAYS, MOCK_REPLY, "403 No\r\nX-Error-Code: GatedRepo" } },
      "HEAD hub gen*", 1, STENO_ERROR_MODEL_NOT_FOUND, "*is gated*Accept its terms*" },
  { "captive-portal", { { CONFIG, ALWAYS, MOCK_REPLY, "200 OK\r\nContent-Type: text/html" } }, "*",
      1, STENO_ERROR_DOWNLOAD, "*lacks the file's commit, hash or size*Check the network*" },
  { "redirect-loop", { { "*", ALWAYS, MOCK_REPLY, "302 Found\r\nLocation: /api/config.json" } },
      "*", 11, STENO_ERROR_DOWNLOAD, "*redirects lead nowhere*" },
  { "redirect-to-a-file",
      { { CONFIG, ALWAYS, MOCK_REPLY, "302 Found\r\nLocation: file:///absent" } }, "*", 1,
      STENO_ERROR_DOWNLOAD, "*redirects lead nowhere*" },
  { "path-as-commit",
      { { CONFIG, ALWAYS, MOCK_REPLY, "200 OK\r\nX-Repo-Commit: ../../x\r\nETag: " HASH } }, "*", 1,
      STENO_ERROR_DOWNLOAD, "*lacks the file's commit*" },
  { "path-as-hash",
      { { CONFIG, ALWAYS, MOCK_REPLY,
          "200 OK\r\nX-Repo-Commit: " MOCK_COMMIT "\r\nETag: ../../x" } },
      "*", 1, STENO_ERROR_DOWNLOAD, "*lacks the file's commit*" },
  { "huge-json", { { CONFIG, ALWAYS, MOCK_REPLY, DESCRIPTION (MOCK_COMMIT, HASH, "900000000") } },
      "*", 1, STENO_ERROR_BAD_MODEL, "*config.json is absurdly large*" },
  { "larger-than-the-disk",
      { { "HEAD hub model*", ALWAYS, MOCK_REPLY,
          DESCRIPTION (MOCK_COMMIT, HASH, "900000000000000000") } },
      "GET * model*", 0, STENO_ERROR_DOWNLOAD,
      "Cannot write *No space left*Free some disk space*" },
};

static void
test_scenario (Mock *mock, gconstpointer data)
{
  const Scenario *scenario = data;

  for (guint i = 0; i < G_N_ELEMENTS (scenario->faults); i++)
    mock_add_fault (mock, scenario->faults[i]);
  if (scenario->message)
    mock_expect_failure (mock, scenario->code, scenario->message);
  else
    mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, scenario->pattern), ==, scenario->n_requests);
  g_assert_cmpuint (count_files (mock->home, MOCK_STORE "/blobs/*.incomplete"), ==, 0);
}

/* RateLimit goes before Retry-After, which here would be too long to wait for. */
static void
test_rate_limit (Mock *mock, gconstpointer unused)
{
  gint64 start_us = g_get_monotonic_time ();

  mock_add_fault (mock,
      (MockFault){ CONFIG, 1, MOCK_REPLY,
          "429 Wait\r\nRateLimit: \"resolvers\";r=0;t=1\r\nRetry-After: 86400" });
  mock_expect_fetch (mock);
  g_assert_cmpint (g_get_monotonic_time () - start_us, >=, G_USEC_PER_SEC);
}

static void
test_token (Mock *mock, gconstpointer in_file)
{
  steno_test_write_file (mock->home, "token", in_file ? "hf_mock\n" : "hf_other", -1);
  if (!in_file)
    g_setenv ("HF_TOKEN", "hf_mock", TRUE);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, "* token=hf_mock"), ==,
      mock_count (mock, "* hub *") + mock_count (mock, "* api *"));
  g_assert_cmpuint (mock_count (mock, "* cdn *"), ==, 1);
  g_assert_cmpuint (mock_count (mock, "* cdn * token=*"), ==, 0);
}

static void
test_refused_token (Mock *mock, gconstpointer unused)
{
  g_setenv ("HF_TOKEN", "hf_expired", TRUE);
  mock_add_fault (mock, (MockFault){ CONFIG, 2, MOCK_REPLY, "401 No" });
  mock_expect_failure (mock, STENO_ERROR_MODEL_NOT_FOUND, "*the hub refused the token*");
  mock_add_fault (mock, (MockFault){ "* token=*", ALWAYS, MOCK_REPLY, "401 No" });
  mock_expect_fetch (mock);
}

static void
test_malformed_token (Mock *mock, gconstpointer unused)
{
  g_setenv ("HF_TOKEN", "hf_mock\r\nRange: bytes=1-", TRUE);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, "*=*"), ==, 0);
}

static void
test_stall (Mock *mock, gconstpointer unused)
{
  g_setenv ("HF_HUB_DOWNLOAD_TIMEOUT", "1", TRUE);
  mock_add_fault (mock, (MockFault){ WEIGHTS, 1, MOCK_HOLD });
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, WEIGHTS), >=, 2);
}

static void
test_no_network (Mock *mock, gconstpointer unused)
{
  guint port;
  g_autoptr (GSocket) socket = mock_bind_port (&port);
  const gchar *message = "*config.json of " MOCK_MODEL " from 127.0.0.1: *Check the network*";
  GSocket *connection;
  guint n_connections = 0;

  mock_set_endpoint ("http", port);
  mock_expect_failure (mock, STENO_ERROR_DOWNLOAD, message);

  /* A server that never answers is tried once. */
  g_setenv ("HF_HUB_ETAG_TIMEOUT", "1", TRUE);
  g_assert_true (g_socket_listen (socket, NULL));
  mock_expect_failure (mock, STENO_ERROR_DOWNLOAD, message);
  g_socket_set_blocking (socket, FALSE);
  for (; (connection = g_socket_accept (socket, NULL, NULL)); n_connections++)
    g_object_unref (connection);
  g_assert_cmpuint (n_connections, ==, 1);

  g_setenv ("HF_ENDPOINT", "127.0.0.1", TRUE);
  mock_expect_failure (mock, STENO_ERROR_DOWNLOAD, "*HF_ENDPOINT is not a web address*");
  g_assert_cmpuint (count_files (mock->home, "*"), ==, 0);
}

static void
test_plain_mirror (Mock *mock, gconstpointer unused)
{
  StenoTestCheckpoint shape = mini_shape ();

  shape.n_shards = 3;
  shape.no_tokenizer_json = shape.no_generation_config = TRUE;
  remove_file (mock->files, "model.safetensors");
  remove_file (mock->files, "tokenizer.json");
  remove_file (mock->files, "generation_config.json");
  steno_test_checkpoint_write (&shape, mock->files);
  mock_be_plain (mock);
  mock_expect_fetch (mock);
  g_assert_cmpuint (mock_count (mock, "GET *"), ==, 8);

  /* The files that the repository lacks are not asked for again. */
  g_setenv ("HF_HUB_OFFLINE", "1", TRUE);
  mock_expect_fetch (mock);
}

static void
test_unusable_repository (Mock *mock, gconstpointer unused)
{
  remove_file (mock->files, "model.safetensors");
  mock_expect_failure (
      mock, STENO_ERROR_BAD_MODEL, MOCK_MODEL ": *no model.safetensors*convert PyTorch*");
  steno_test_write_file (mock->files, "model.safetensors.index.json",
      "{\"weight_map\": {\"a\": \"../../../x.safetensors\"}}", -1);
  mock_expect_failure (mock, STENO_ERROR_BAD_MODEL, "*index.json: *not the plain name*");
  g_assert_cmpuint (mock_count (mock, "*x.safetensors*"), ==, 0);
}

static void
test_other_architecture (Mock *mock, gconstpointer unused)
{
  edit_file (mock->files, "config.json", "whisper", "llama");
  mock_expect_failure (mock, STENO_ERROR_BAD_MODEL, "*config.json: the architecture is \"llama\"*");
  g_assert_cmpuint (mock_count (mock, "*"), ==, mock_count (mock, "* config.json"));
}

void
add_hub_protocol_tests (void)
{
  for (guint i = 0; i < G_N_ELEMENTS (scenarios); i++) {
    g_autofree gchar *path = g_strconcat ("/hub-protocol/", scenarios[i].name, NULL);

    mock_add_test (path, &scenarios[i], test_scenario);
  }
  mock_add_test ("/hub-protocol/rate-limit", NULL, test_rate_limit);
  mock_add_test ("/hub-protocol/token-in-variable", NULL, test_token);
  mock_add_test ("/hub-protocol/token-in-file", "file", test_token);
  mock_add_test ("/hub-protocol/refused-token", NULL, test_refused_token);
  mock_add_test ("/hub-protocol/malformed-token", NULL, test_malformed_token);
  mock_add_test ("/hub-protocol/stall", NULL, test_stall);
  mock_add_test ("/hub-protocol/no-network", NULL, test_no_network);
  mock_add_test ("/hub-protocol/plain-mirror", NULL, test_plain_mirror);
  mock_add_test ("/hub-protocol/unusable-repository", NULL, test_unusable_repository);
  mock_add_test ("/hub-protocol/other-architecture", NULL, test_other_architecture);
}
