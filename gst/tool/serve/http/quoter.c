/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A part's headers run from a delimiter to an empty line. The rest is left to the parser.
 */
#include "gst/tool/serve/http/quoter.h"

#include <string.h>

#define VALUE "(?|\"([^\"\r\n]+)\"|([^\";\\s]+))"
#define FORM_TYPE "^(?i:multipart/form-data)(?>.*?boundary=)" VALUE "\\s*+$"
/* Other quoted strings are skipped, since a file's name may hold anything. */
#define NAME "\"[^\"\r\n]*\"(*SKIP)(*FAIL)|;[ \t]*name=" VALUE
#define EMPTY_LINE "\r\n\r\n"
/* Longer ones pass as they are. */
#define MAX_HEADER_BYTES (8 * 1024)

struct StenoQuoter {
  gchar *delimiter;
  GRegex *name;
  GString *input;
  gboolean in_headers;
};

StenoQuoter *
steno_quoter_new (const gchar *content_type)
{
  g_autoptr (GRegex) form_type = g_regex_new (FORM_TYPE, G_REGEX_RAW, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;

  if (!g_regex_match (form_type, content_type, 0, &match))
    return NULL;

  StenoQuoter *self = g_new (StenoQuoter, 1);
  *self = (StenoQuoter){
    .delimiter = g_match_info_expand_references (match, "\r\n--\\1", NULL),
    .name = g_regex_new (NAME, G_REGEX_RAW, 0, NULL),
    /* An empty preamble, which makes the first delimiter like the others. */
    .input = g_string_new ("\r\n"),
  };
  return self;
}

void
steno_quoter_free (StenoQuoter *self)
{
  g_free (self->delimiter);
  g_regex_unref (self->name);
  g_string_free (self->input, TRUE);
  g_free (self);
}

void
steno_quoter_push (StenoQuoter *self, const gchar *bytes, gsize n_bytes)
{
  g_string_append_len (self->input, bytes, (gssize) n_bytes);
}

static void
append_headers (StenoQuoter *self, const gchar *bytes, gsize n_bytes, GString *output)
{
  g_autofree gchar *quoted =
      g_regex_replace (self->name, bytes, (gssize) n_bytes, 0, "; name=\"\\1\"", 0, NULL);

  if (quoted && !memchr (bytes, '\0', n_bytes))
    g_string_append (output, quoted);
  else
    g_string_append_len (output, bytes, (gssize) n_bytes);
}

GString *
steno_quoter_pull (StenoQuoter *self, gboolean is_last)
{
  GString *output = g_string_new (NULL);
  const gchar *next = self->input->str, *end = next + self->input->len;

  for (;;) {
    const gchar *mark = self->in_headers ? EMPTY_LINE : self->delimiter;
    gsize n_bytes = self->in_headers ? MIN (end - next, MAX_HEADER_BYTES) : end - next;
    const gchar *found = memmem (next, n_bytes, mark, strlen (mark));
    gsize n_taken = found ? found - next + strlen (mark) : 0;

    if (!found && !(self->in_headers && n_bytes == MAX_HEADER_BYTES))
      break;
    if (self->in_headers)
      append_headers (self, next, n_taken, output);
    else
      g_string_append_len (output, next, (gssize) n_taken);
    next += n_taken;
    self->in_headers = !self->in_headers;
  }

  gsize n_left = end - next;
  gsize n_held = is_last ? 0 : self->in_headers ? n_left : MIN (n_left, strlen (self->delimiter));
  g_string_append_len (output, next, (gssize) (n_left - n_held));
  g_string_erase (self->input, 0, (gssize) (self->input->len - n_held));
  return output;
}
