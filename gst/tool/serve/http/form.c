/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Collects what libmicrohttpd's multipart parser finds.
 */
#include "gst/tool/serve/http/form.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "gst/tool/serve/http/quoter.h"

#define PARSER_BYTES (64 * 1024)
#define MAX_FIELDS 256
#define MAX_FIELD_BYTES (64 * 1024) /* of all names and values together */
/* What a body may have beside its file. */
#define MAX_OVERHEAD_BYTES (256 * 1024)

typedef struct {
  gchar *name;
  GString *value;
} Field;

struct StenoForm {
  StenoQuoter *quoter;
  struct MHD_PostProcessor *parser;
  guint max_file_mib;
  guint64 n_body_bytes;
  GError *error; /* from within the parser */

  int fd; /* -1 until there is a file */
  guint64 n_file_bytes;
  GArray *fields;
  gsize n_field_bytes;
};

static void
clear_field (gpointer data)
{
  Field *field = data;

  g_free (field->name);
  g_string_free (field->value, TRUE);
}

static gboolean
check_size (const StenoForm *self, guint64 n_bytes, guint64 n_spare_bytes, GError **error)
{
  return n_bytes <= ((guint64) self->max_file_mib << 20) + n_spare_bytes ||
      steno_fail (error, STENO_FAULT_TOO_LARGE,
          "The file is larger than %u MiB. Send its audio alone, or raise the server's "
          "--max-upload.",
          self->max_file_mib);
}

static gboolean
fail_to_spool (GError **error)
{
  return steno_fail (
      error, STENO_FAULT_FAILED, "The server could not store the upload: %s", g_strerror (errno));
}

/* Not /tmp, which is often in memory. */
static gboolean
open_spool (StenoForm *self, GError **error)
{
  const gchar *folder = g_getenv ("TMPDIR");
  g_autofree gchar *path =
      g_build_filename (folder && *folder ? folder : "/var/tmp", "steno-upload-XXXXXX", NULL);

  self->fd = g_mkstemp_full (path, O_RDWR | O_CLOEXEC, 0600);
  return (self->fd >= 0 && g_unlink (path) == 0) || fail_to_spool (error);
}

static gboolean
add_to_file (StenoForm *self, const gchar *bytes, guint64 offset, gsize n_bytes, GError **error)
{
  if (offset != self->n_file_bytes)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "The form has more than one 'file'.");
  self->n_file_bytes += n_bytes;
  if (!check_size (self, self->n_file_bytes, 0, error) ||
      (self->fd < 0 && !open_spool (self, error)))
    return FALSE;
  for (gssize n_written; n_bytes > 0; bytes += n_written, n_bytes -= n_written) {
    n_written = TEMP_FAILURE_RETRY (write (self->fd, bytes, n_bytes));
    if (n_written < 0)
      return fail_to_spool (error);
  }
  return TRUE;
}

static gboolean
add_to_field (StenoForm *self, const gchar *name, const gchar *bytes, guint64 offset, gsize n_bytes,
    GError **error)
{
  gboolean is_new = offset == 0 || self->fields->len == 0;

  if (n_bytes == 0)
    return TRUE;
  self->n_field_bytes += n_bytes + (is_new ? strlen (name) : 0);
  if (self->n_field_bytes > MAX_FIELD_BYTES || self->fields->len + is_new > MAX_FIELDS) {
    return steno_fail (error, STENO_FAULT_TOO_LARGE,
        "Beside 'file', the form may have %d fields of %d KiB in all. '%.40s' goes beyond that.",
        MAX_FIELDS, MAX_FIELD_BYTES / 1024, name);
  }
  if (is_new) {
    Field field = { .name = g_strdup (name), .value = g_string_new (NULL) };
    g_array_append_val (self->fields, field);
  }
  g_string_append_len (
      g_array_index (self->fields, Field, self->fields->len - 1).value, bytes, (gssize) n_bytes);
  return TRUE;
}

static enum MHD_Result
on_part (void *user_data, enum MHD_ValueKind kind, const char *name, const char *file_name,
    const char *type, const char *encoding, const char *bytes, uint64_t offset, size_t n_bytes)
{
  StenoForm *self = user_data;

  if (self->error)
    return MHD_NO;
  if (!name) {
    steno_fail (&self->error, STENO_FAULT_BAD_INPUT,
        "A part of the form lacks a header such as Content-Disposition: form-data; name=\"file\".");
  } else if (g_str_equal (name, "file")) {
    add_to_file (self, bytes, offset, n_bytes, &self->error);
  } else {
    add_to_field (self, name, bytes, offset, n_bytes, &self->error);
  }
  return self->error ? MHD_NO : MHD_YES;
}

StenoForm *
steno_form_new (StenoRequest *request, GError **error)
{
  const gchar *type = steno_request_get_header (request, "Content-Type");
  const gchar *length = steno_request_get_header (request, "Content-Length");
  StenoForm *self = g_new (StenoForm, 1);

  *self = (StenoForm){ .quoter = type ? steno_quoter_new (type) : NULL,
    .max_file_mib = request->options->max_upload_mib,
    .fd = -1,
    .fields = g_array_new (FALSE, FALSE, sizeof (Field)) };
  g_array_set_clear_func (self->fields, clear_field);
  if (self->quoter)
    self->parser = MHD_create_post_processor (request->mhd, PARSER_BYTES, on_part, self);

  if (!self->parser) {
    steno_fail (error, STENO_FAULT_BAD_INPUT,
        "The Content-Type must be multipart/form-data, with a boundary as its last parameter. The "
        "audio is the part 'file'.");
  } else if (!length ||
      check_size (self, g_ascii_strtoull (length, NULL, 10), MAX_OVERHEAD_BYTES, error)) {
    return self;
  }
  steno_form_free (self);
  return NULL;
}

void
steno_form_free (StenoForm *self)
{
  g_clear_pointer (&self->quoter, steno_quoter_free);
  g_clear_pointer (&self->parser, MHD_destroy_post_processor);
  if (self->fd >= 0)
    close (self->fd);
  g_clear_error (&self->error);
  g_array_unref (self->fields);
  g_free (self);
}

static gboolean
parse (StenoForm *self, gboolean is_last, GError **error)
{
  g_autoptr (GString) body = steno_quoter_pull (self->quoter, is_last);

  if (MHD_post_process (self->parser, body->str, body->len) == MHD_YES)
    return TRUE;
  if (!self->error)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "The multipart form is malformed.");
  g_propagate_error (error, g_error_copy (self->error));
  return FALSE;
}

gboolean
steno_form_add (StenoForm *self, const gchar *bytes, gsize n_bytes, GError **error)
{
  self->n_body_bytes += n_bytes;
  steno_quoter_push (self->quoter, bytes, n_bytes);
  return parse (self, FALSE, error) &&
      check_size (self, self->n_body_bytes, MAX_OVERHEAD_BYTES, error);
}

gboolean
steno_form_finish (StenoForm *self, GError **error)
{
  if (!parse (self, TRUE, error))
    return FALSE;
  if (MHD_destroy_post_processor (g_steal_pointer (&self->parser)) != MHD_YES)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "The form ends before its last boundary.");
  if (self->n_file_bytes == 0)
    return steno_fail (error, STENO_FAULT_BAD_INPUT, "The form's 'file' is missing or empty.");
  for (guint i = 0; i < self->fields->len; i++) {
    const Field *field = &g_array_index (self->fields, Field, i);

    if (!g_utf8_validate_len (field->value->str, field->value->len, NULL))
      return steno_fail (error, STENO_FAULT_BAD_INPUT, "'%.40s' is not UTF-8 text.", field->name);
  }
  return lseek (self->fd, 0, SEEK_SET) == 0 || fail_to_spool (error);
}

int
steno_form_get_file (const StenoForm *self)
{
  return self->fd;
}

const gchar *
steno_form_get (const StenoForm *self, const gchar *name)
{
  for (guint i = self->fields->len; i-- > 0;) {
    const Field *field = &g_array_index (self->fields, Field, i);
    if (g_str_equal (field->name, name))
      return field->value->str;
  }
  return NULL;
}

GStrv
steno_form_get_all (const StenoForm *self, const gchar *name)
{
  g_autofree gchar *with_brackets = g_strconcat (name, "[]", NULL);
  g_autoptr (GStrvBuilder) values = g_strv_builder_new ();

  for (guint i = 0; i < self->fields->len; i++) {
    const Field *field = &g_array_index (self->fields, Field, i);
    if (g_str_equal (field->name, name) || g_str_equal (field->name, with_brackets))
      g_strv_builder_add (values, field->value->str);
  }
  return g_strv_builder_end (values);
}
