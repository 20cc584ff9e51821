/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The hub's protocol. Each attempt starts again at the hub's own address for the file, because the
 * signed address that it redirects to expires.
 */
#include "files/hub/remote.h"

#include "files/hub/http.h"
#include "files/hub/settings.h"
#include "files/model-file.h"

#define MAX_REDIRECTS 10
#define MAX_FAILURES 5     /* in a row, with no byte gained */
#define FIRST_WAIT_MS 500u /* doubled after each */
#define MAX_WAIT_S 330     /* the hub counts requests over five minutes */
#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define URI_FLAGS (G_URI_FLAGS_ENCODED | G_URI_FLAGS_PARSE_RELAXED | G_URI_FLAGS_SCHEME_NORMALIZE)

#define REMEDY_NETWORK                                                                             \
  "Check the network, https_proxy and HF_ENDPOINT, or give the model as a folder"
#define REMEDY_SERVER "Try again later, or set HF_ENDPOINT to another copy of the hub"

struct StenoRemote {
  gchar *repository;
  gchar *endpoint;
  GUri *origin;
  gchar *token;
  gboolean token_refused;
  gboolean reached;         /* the hub has answered */
  gboolean repository_open; /* and has shown us a file of the repository */
  StenoHttp *http;
  StenoProgressFunc progress;
  gpointer user_data;
  GCancellable *cancellable;
};

/* The requests about one file. */
typedef struct {
  StenoRemote *remote;
  const gchar *revision;
  const gchar *name;
  gboolean at_hub;   /* the latest response came from the hub's origin */
  gboolean hopeless; /* the failure is not worth another attempt */
  guint n_failures;

  StenoRemoteFile *file; /* when describing */
  gboolean size_known;

  StenoBlob *blob; /* when downloading */
  gboolean body_started;
  guint64 most_bytes;
  guint n_bad_hashes;
  gint64 next_progress_us;
} Job;

static gboolean
is_web_address (GUri *uri)
{
  return uri && g_uri_get_host (uri) &&
      (g_str_equal (g_uri_get_scheme (uri), "https") ||
          g_str_equal (g_uri_get_scheme (uri), "http"));
}

static gboolean
has_same_origin (GUri *a, GUri *b)
{
  return g_str_equal (g_uri_get_scheme (a), g_uri_get_scheme (b)) &&
      g_ascii_strcasecmp (g_uri_get_host (a), g_uri_get_host (b)) == 0 &&
      g_uri_get_port (a) == g_uri_get_port (b);
}

StenoRemote *
steno_remote_new (const gchar *repository, StenoProgressFunc progress, gpointer user_data,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (StenoRemote) remote = g_new0 (StenoRemote, 1);

  remote->repository = g_strdup (repository);
  remote->endpoint = steno_hub_get_endpoint ();
  remote->origin = g_uri_parse (remote->endpoint, URI_FLAGS, NULL);
  remote->token = steno_hub_get_token ();
  remote->progress = progress;
  remote->user_data = user_data;
  remote->cancellable = cancellable;
  if (!is_web_address (remote->origin)) {
    g_set_error (error, STENO_ERROR, STENO_ERROR_DOWNLOAD,
        "Cannot download %s: HF_ENDPOINT is not a web address. Start it with https:// or unset it.",
        repository);
    return NULL;
  }
  remote->http = steno_http_new (error);
  return remote->http ? g_steal_pointer (&remote) : NULL;
}

void
steno_remote_free (StenoRemote *remote)
{
  g_clear_pointer (&remote->http, steno_http_free);
  g_clear_pointer (&remote->origin, g_uri_unref);
  g_free (remote->token);
  g_free (remote->endpoint);
  g_free (remote->repository);
  g_free (remote);
}

static const gchar *
get_header (const Job *job, const gchar *name)
{
  return steno_http_get_header (job->remote->http, name);
}

/* The message shows the hub's host alone, since an address may hold a password or a signature. */
static gboolean
fail (const Job *job, GError **error, StenoError code, const gchar *cause, const gchar *remedy)
{
  const StenoRemote *remote = job->remote;
  g_autofree gchar *message = g_strdup_printf ("Cannot download %s of %s from %s: %s. %s.",
      job->name, remote->repository, g_uri_get_host (remote->origin), cause, remedy);
  g_autofree gchar *valid = g_utf8_make_valid (message, -1);

  g_set_error_literal (error, STENO_ERROR, code, valid);
  return FALSE;
}

static gboolean
give_up (Job *job, GError **error, const gchar *cause)
{
  job->hopeless = TRUE;
  return fail (job, error, STENO_ERROR_DOWNLOAD, cause, REMEDY_SERVER);
}

/* A hub that has never answered is not tried again, so that having no network is quick to tell. */
static gboolean
fail_to_send (Job *job, const GError *cause, GError **error)
{
  gboolean untrusted = g_error_matches (cause, STENO_HTTP_ERROR, STENO_HTTP_ERROR_UNTRUSTED);

  if (cause->domain != STENO_HTTP_ERROR) {
    job->hopeless = TRUE;
    g_propagate_error (error, g_error_copy (cause));
    return FALSE;
  }
  job->hopeless =
      untrusted || (cause->code == STENO_HTTP_ERROR_UNREACHABLE && !job->remote->reached);
  return fail (job, error, STENO_ERROR_DOWNLOAD, cause->message,
      untrusted ? "Install ca-certificates, or set SSL_CERT_FILE to your network's certificates"
                : REMEDY_NETWORK);
}

static gboolean
fail_for_access (Job *job, GError **error, guint status)
{
  gboolean gated = g_strcmp0 (get_header (job, "x-error-code"), "GatedRepo") == 0;
  g_autofree gchar *cause = g_strdup_printf ("%s%s (HTTP %u)",
      gated ? "the model is gated" : "there is no such model, or it is private",
      job->remote->token_refused ? ", and the hub refused the token" : "", status);

  job->hopeless = TRUE;
  if (g_strcmp0 (get_header (job, "x-error-code"), "RevisionNotFound") == 0)
    return fail (job, error, STENO_ERROR_MODEL_NOT_FOUND,
        "the model has no such branch, tag or commit", "Check what follows the @");
  return fail (job, error, STENO_ERROR_MODEL_NOT_FOUND, cause,
      job->remote->token_refused ? "Check the name, and log in again or renew HF_TOKEN"
          : gated                ? "Accept its terms on its page and set HF_TOKEN"
                                 : "Check the name, or set HF_TOKEN to a token that may read it");
}

static gboolean
fail_for_status (Job *job, GError **error)
{
  guint status = steno_http_get_status (job->remote->http);
  gboolean denied = status == 401 || status == 403 || status == 404;
  gboolean expired = job->blob && !job->at_hub && (denied || status == 410);
  gboolean passing =
      status == 408 || status == 429 || (status >= 500 && status <= 504 && status != 501);
  g_autofree gchar *cause = g_strdup_printf (
      "%s (HTTP %u)", status == 429 ? "too many requests" : "the server refused", status);

  if (denied && !expired)
    return fail_for_access (job, error, status);
  job->hopeless = !expired && !passing;
  return fail (job, error, STENO_ERROR_DOWNLOAD, cause,
      status == 429 ? "Wait a few minutes, or set HF_TOKEN for a higher limit" : REMEDY_SERVER);
}

/* The first answer stands, so a hash linked by the hub goes before any that storage gives. */
static void
note_hash (StenoRemoteFile *file, const gchar *etag)
{
  g_autofree gchar *hash = NULL;

  if (!etag || *file->hash)
    return;
  hash = g_ascii_strdown (etag + (g_str_has_prefix (etag, "W/") ? 2 : 0), -1);
  g_strstrip (g_strdelimit (hash, "\"", ' '));
  if (steno_is_hex (hash, STENO_SHA1_DIGITS) || steno_is_hex (hash, STENO_SHA256_DIGITS))
    g_strlcpy (file->hash, hash, sizeof file->hash);
}

static void
note_size (Job *job, const gchar *text)
{
  if (text && !job->size_known)
    job->size_known = g_ascii_string_to_unsigned (text, 10, 0, G_MAXINT64, &job->file->size, NULL);
}

/* Returns whether all is known about the file. */
static gboolean
note_description (Job *job, guint status)
{
  StenoRemoteFile *file = job->file;
  const gchar *commit = get_header (job, "x-repo-commit");

  if (!*file->commit && steno_is_hex (commit, STENO_COMMIT_DIGITS))
    g_strlcpy (file->commit, commit, sizeof file->commit);
  note_hash (file, get_header (job, "x-linked-etag"));
  note_size (job, get_header (job, "x-linked-size"));
  if (status == 200) {
    /* A CDN's ETag looks like a SHA-256, but is not the file's. */
    if (job->at_hub || commit)
      note_hash (file, get_header (job, "etag"));
    note_size (job, get_header (job, "content-length"));
  }
  file->exists = *file->commit && *file->hash && job->size_known;
  return file->exists;
}

static void
report_progress (Job *job)
{
  const StenoRemote *remote = job->remote;
  gint64 now_us = g_get_monotonic_time ();

  if (!remote->progress ||
      (now_us < job->next_progress_us && job->blob->done_bytes < job->blob->size))
    return;
  job->next_progress_us = now_us + PROGRESS_INTERVAL_US;
  remote->progress (job->name, job->blob->done_bytes, job->blob->size, remote->user_data);
}

static gboolean
spoil (Job *job, GError **error, const gchar *cause)
{
  steno_blob_restart (job->blob);
  g_set_error_literal (error, STENO_HTTP_ERROR, STENO_HTTP_ERROR_BROKEN, cause);
  return FALSE;
}

static gboolean
on_body (gconstpointer data, gsize size, gpointer user_data, GError **error)
{
  Job *job = user_data;
  StenoBlob *blob = job->blob;

  if (!job->body_started) {
    const gchar *range = get_header (job, "content-range");
    g_autofree gchar *wanted = g_strdup_printf ("bytes %" G_GUINT64_FORMAT "-", blob->done_bytes);

    job->body_started = TRUE;
    if (steno_http_get_status (job->remote->http) == 200)
      steno_blob_restart (blob);
    else if (!range || !g_str_has_prefix (range, wanted))
      return spoil (job, error, "the server sent the wrong part of the file");
    report_progress (job);
  }
  if (size > blob->size - blob->done_bytes)
    return spoil (job, error, "the server sent more than the file's size");
  if (!steno_blob_append (blob, data, size, error))
    return FALSE;
  report_progress (job);
  return TRUE;
}

static gboolean
send_request (Job *job, GUri *uri, GError **error)
{
  StenoRemote *remote = job->remote;
  g_autofree gchar *url = g_uri_to_string (uri);
  g_autoptr (GError) cause = NULL;
  StenoHttpRequest request = {
    .url = url,
    .offset = job->blob ? job->blob->done_bytes : 0,
    .timeout_s = steno_hub_get_timeout_s (job->blob != NULL),
    .body = job->blob ? on_body : NULL,
    .user_data = job,
  };

  job->at_hub = has_same_origin (uri, remote->origin);
  job->body_started = FALSE;
  if (job->at_hub && !remote->token_refused)
    request.token = remote->token;
  if (!steno_http_send (remote->http, &request, remote->cancellable, &cause))
    return fail_to_send (job, cause, error);
  remote->reached = TRUE;
  return TRUE;
}

/* An expired token need not keep anyone from a public model. */
static gboolean
drop_refused_token (Job *job, guint status)
{
  StenoRemote *remote = job->remote;

  if (status != 401 || !job->at_hub || !remote->token || remote->token_refused)
    return FALSE;
  remote->token_refused = TRUE;
  return TRUE;
}

/* Follows redirects to the last response, or to the first that describes the file. */
static gboolean
follow (Job *job, GError **error)
{
  StenoRemote *remote = job->remote;
  g_autofree gchar *revision = g_uri_escape_string (job->revision, NULL, FALSE);
  g_autofree gchar *url =
      g_strjoin ("/", remote->endpoint, remote->repository, "resolve", revision, job->name, NULL);
  g_autoptr (GUri) uri = g_uri_parse (url, URI_FLAGS, NULL);

  for (guint i = 0; i <= MAX_REDIRECTS && is_web_address (uri); i++) {
    g_autoptr (GUri) previous = NULL;
    const gchar *location;
    guint status;

    if (!send_request (job, uri, error))
      return FALSE;
    status = steno_http_get_status (remote->http);
    location = get_header (job, "location");
    if (drop_refused_token (job, status))
      continue;
    if ((job->file && status < 400 && note_description (job, status)) || status / 100 != 3 ||
        !location)
      return TRUE;
    previous = uri;
    uri = g_uri_parse_relative (previous, location, URI_FLAGS, NULL);
  }
  return give_up (job, error, "the server's redirects lead nowhere");
}

/* Some copies of the hub answer with a bare 403 or 404, whatever is missing. */
static gboolean
is_absent_file (const Job *job, guint status)
{
  const gchar *code = get_header (job, "x-error-code");

  return code ? g_str_equal (code, "EntryNotFound")
              : job->remote->repository_open && (status == 403 || status == 404);
}

static gboolean
try_describe (Job *job, GError **error)
{
  guint status;

  *job->file = (StenoRemoteFile){ 0 };
  job->size_known = FALSE;
  if (!follow (job, error))
    return FALSE;
  status = steno_http_get_status (job->remote->http);
  job->file->is_absent = g_strcmp0 (get_header (job, "x-error-code"), "EntryNotFound") == 0;
  job->remote->repository_open |= job->file->exists;
  if (job->file->exists || is_absent_file (job, status))
    return TRUE;
  if (status != 200)
    return fail_for_status (job, error);
  job->hopeless = TRUE;
  return fail (job, error, STENO_ERROR_DOWNLOAD,
      "the answer lacks the file's commit, hash or size, so it is not a hub's", REMEDY_NETWORK);
}

static gboolean
try_download (Job *job, GError **error)
{
  StenoBlob *blob = job->blob;

  if (blob->done_bytes < blob->size) {
    guint status;

    if (!follow (job, error))
      return FALSE;
    status = steno_http_get_status (job->remote->http);
    if (status == 416)
      steno_blob_restart (blob);
    else if (status != 200 && status != 206)
      return fail_for_status (job, error);
  }
  if (blob->done_bytes < blob->size)
    return fail (job, error, STENO_ERROR_DOWNLOAD, "the file ended early", REMEDY_SERVER);
  if (steno_blob_matches_hash (blob))
    return TRUE;
  /* Once more, since the damage may lie in what an earlier run left. */
  steno_blob_restart (blob);
  job->hopeless = ++job->n_bad_hashes > 1;
  return fail (job, error, STENO_ERROR_DOWNLOAD, "the data does not match its hash", REMEDY_SERVER);
}

static gboolean
retry (Job *job, gboolean (*attempt) (Job *job, GError **error), GError **error)
{
  for (;;) {
    g_autoptr (GError) cause = NULL;
    gint64 wait_s;

    if (attempt (job, &cause))
      return TRUE;
    if (job->blob && job->blob->done_bytes > job->most_bytes) {
      job->most_bytes = job->blob->done_bytes;
      job->n_failures = 0;
    }
    wait_s = steno_http_get_retry_after_s (job->remote->http);
    if (job->hopeless || ++job->n_failures == MAX_FAILURES || wait_s > MAX_WAIT_S) {
      g_propagate_error (error, g_steal_pointer (&cause));
      return FALSE;
    }
    g_info ("Retrying after: %s", cause->message);
    if (!steno_sleep (wait_s >= 0 ? (guint) wait_s * 1000 : FIRST_WAIT_MS << (job->n_failures - 1),
            job->remote->cancellable, error))
      return FALSE;
  }
}

gboolean
steno_remote_describe (StenoRemote *remote, const gchar *revision, const gchar *name,
    StenoRemoteFile *file, GError **error)
{
  Job job = { .remote = remote, .revision = revision, .name = name, .file = file };

  return retry (&job, try_describe, error);
}

gboolean
steno_remote_download (
    StenoRemote *remote, const gchar *commit, const gchar *name, StenoBlob *blob, GError **error)
{
  Job job = { .remote = remote, .revision = commit, .name = name, .blob = blob };

  return retry (&job, try_download, error);
}
