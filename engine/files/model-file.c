/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reading the untrusted files of a model, and saying what is wrong with them.
 */
#include "files/model-file.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MAX_CAUSE_BYTES 400 /* a cause may quote a file, at any length */
#define UTF8_MARK "\xef\xbb\xbf"
#define REMEDY_WEB_PAGE "Download the file itself (a /resolve/ address, not /blob/)"

static const struct {
  const gchar *prefix;
  const gchar *what;
  const gchar *remedy;
} foreign_formats[] = {
  { "version https://git-lfs", "a git-lfs pointer, not the file itself",
      "Run \"git lfs pull\" in its folder, or give the model's Hugging Face id" },
  { "<!doctype", "an HTML page", REMEDY_WEB_PAGE },
  { "<html", "an HTML page", REMEDY_WEB_PAGE },
  { "<head", "an HTML page", REMEDY_WEB_PAGE },
  { "<?xml", "an XML or HTML page", REMEDY_WEB_PAGE },
  { "lmgg", "a ggml file for whisper.cpp", STENO_REMEDY_OTHER_MODEL },
  { "GGUF", "a GGUF (ggml) file", STENO_REMEDY_OTHER_MODEL },
  { "PK\x03\x04", "a PyTorch file or another zip archive", STENO_REMEDY_OTHER_MODEL },
  { "\x80\x02\x8a\x0a", "a PyTorch pickle", STENO_REMEDY_OTHER_MODEL },
};

static const struct {
  const gchar *pattern;
  const gchar *format;
} foreign_names[] = {
  { "pytorch_model*.bin", "PyTorch" },
  { "*.pt", "PyTorch" },
  { "ggml*.bin", "ggml" },
  { "*.gguf", "GGUF (ggml)" },
  { "model.bin", "CTranslate2" },
  { "*.onnx", "ONNX" },
  { "*.nemo", "NeMo" },
};

gboolean
steno_model_file_fail (
    GError **error, const gchar *path, const gchar *remedy, const gchar *cause_format, ...)
{
  gchar cause[MAX_CAUSE_BYTES];
  g_autofree gchar *message = NULL;
  g_autofree gchar *valid = NULL;
  va_list arguments;

  va_start (arguments, cause_format);
  g_vsnprintf (cause, sizeof cause, cause_format, arguments);
  va_end (arguments);
  for (gchar *c = cause; *c; c++) {
    if (g_ascii_iscntrl (*c))
      *c = '?';
  }
  message = g_strdup_printf ("%s: %s. %s.", path, cause, remedy);
  valid = g_utf8_make_valid (message, -1);
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_BAD_MODEL, valid);
  return FALSE;
}

gboolean
steno_model_file_check_format (const gchar *path, GError **error)
{
  guint64 size = 0;
  g_auto (StenoFd) fd = steno_model_file_open (path, &size, error);
  gchar head[256] = { 0 };
  const gchar *start = head;

  if (fd < 0)
    return FALSE;
  if (g_str_has_suffix (path, ".nemo"))
    return steno_model_file_fail (error, path, STENO_REMEDY_OTHER_MODEL, "this is a NeMo archive");
  if (size == 0)
    return steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED, "the file is empty");
  steno_read_at (fd, head, MIN (size, sizeof head - 1), 0);
  start += strspn (head, UTF8_MARK " \t\r\n");
  for (guint i = 0; i < G_N_ELEMENTS (foreign_formats); i++) {
    const gchar *prefix = foreign_formats[i].prefix;

    if (g_ascii_strncasecmp (start, prefix, strlen (prefix)) == 0)
      return steno_model_file_fail (
          error, path, foreign_formats[i].remedy, "this is %s", foreign_formats[i].what);
  }
  return TRUE;
}

void
steno_model_file_explain_missing (const gchar *folder, const gchar *name, GError **error)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  g_autofree gchar *path = g_build_filename (folder, name, NULL);
  const gchar *other;

  while (dir && (other = g_dir_read_name (dir))) {
    for (guint i = 0; i < G_N_ELEMENTS (foreign_names); i++) {
      if (g_pattern_match_simple (foreign_names[i].pattern, other)) {
        steno_model_file_fail (error, path, STENO_REMEDY_OTHER_MODEL,
            "the file is missing, and %s is in the %s format", other, foreign_names[i].format);
        return;
      }
    }
  }
  steno_model_file_fail (error, path,
      "Give the folder that holds a checkpoint's config.json, model.safetensors and tokenizer.json",
      "the file is missing");
}

gboolean
steno_model_file_exists (const gchar *folder, const gchar *name)
{
  g_autofree gchar *path = g_build_filename (folder, name, NULL);

  return g_file_test (path, G_FILE_TEST_EXISTS);
}

static gboolean
fail_with_errno (GError **error, const gchar *path)
{
  return steno_model_file_fail (error, path,
      errno == ENOENT ? "Download the whole checkpoint" : "Check its permissions and its disk",
      "cannot read it (%s)", g_strerror (errno));
}

StenoFd
steno_model_file_open (const gchar *path, guint64 *size, GError **error)
{
  /* Without O_NONBLOCK a named pipe would hang. */
  StenoFd fd = open (path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status;

  if (fd < 0 || fstat (fd, &status) != 0) {
    fail_with_errno (error, path);
  } else if (!S_ISREG (status.st_mode)) {
    steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED, "this is not a regular file");
  } else {
    *size = status.st_size;
    return fd;
  }
  steno_fd_clear (&fd);
  return -1;
}

/* Windows PowerShell saves redirected text as UTF-16. */
static gchar *
decode_text (const gchar *data, gsize size)
{
  g_autofree gchar *converted = NULL;

  if (g_str_has_prefix (data, "\xff\xfe") || g_str_has_prefix (data, "\xfe\xff")) {
    converted = g_convert (data, (gssize) size, "UTF-8", "UTF-16", NULL, &size, NULL);
    data = converted;
  }
  if (!data || !g_utf8_validate_len (data, size, NULL))
    return NULL;
  return g_strdup (g_str_has_prefix (data, UTF8_MARK) ? data + strlen (UTF8_MARK) : data);
}

gchar *
steno_model_file_read_text (const gchar *path, GError **error)
{
  guint64 size = 0;
  g_auto (StenoFd) fd = -1;
  g_autofree gchar *data = NULL;
  gchar *text = NULL;

  if (!steno_model_file_check_format (path, error) ||
      (fd = steno_model_file_open (path, &size, error)) < 0)
    return NULL;
  if (size > STENO_MAX_TEXT_FILE_BYTES) {
    steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED,
        "at %" G_GUINT64_FORMAT " MB it is too large for a file of its kind", size / 1000000);
    return NULL;
  }
  data = g_malloc0 (size + 1);
  if (!steno_read_at (fd, data, size, 0))
    fail_with_errno (error, path);
  else if (!(text = decode_text (data, size)))
    steno_model_file_fail (error, path, STENO_REMEDY_DAMAGED, "this is not UTF-8 text");
  return text;
}

gboolean
steno_is_hex (const gchar *text, gsize n_digits)
{
  return text && strlen (text) == n_digits && strspn (text, "0123456789abcdef") == n_digits;
}

void
steno_model_file_fingerprint (const gchar *path, GChecksum *checksum)
{
  g_autofree gchar *target = g_file_read_link (path, NULL);
  g_autofree gchar *name = g_path_get_basename (target ? target : path);
  gboolean named_by_hash = steno_is_hex (name, 40) || steno_is_hex (name, 64);
  struct stat status = { 0 };
  gint64 found = stat (path, &status) == 0;
  gint64 lasting[] = { found, status.st_size, status.st_mtim.tv_sec };
  gint64 local[] = { (gint64) status.st_ino, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
    status.st_ctim.tv_nsec };

  g_checksum_update (checksum, (const guchar *) name, -1);
  g_checksum_update (checksum, (const guchar *) lasting, sizeof lasting);
  /* A hub blob needs no more, so its fingerprint survives being copied into a container image. */
  if (!named_by_hash)
    g_checksum_update (checksum, (const guchar *) local, sizeof local);
}
