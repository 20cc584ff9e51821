/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The models that a server offers. All are loaded at its start, so no client causes a download.
 */
#pragma once

#include <steno.h>

#include "gst/tool/settings.h"

#define STENO_MAX_PROMPT_BYTES (16 * 1024)
#define STENO_MAX_NAME_BYTES 256

/* Constant once it is loaded, but for n_words. */
typedef struct {
  gchar *name;
  StenoToolSettings settings;
  /* The same settings, for a stream without the element. The model owns the strings. */
  StenoStreamOptions options;
  gchar *replacements;
  StenoContext *context;
  GStrv languages;
  gint64 loaded_at_s; /* since 1970 */
  gint n_words;       /* atomic: the first that it has delivered */
} StenoServedModel;

/* Returns a StenoServedModel for each --model. @measure times each on a synthetic signal. */
GPtrArray *steno_models_load (const StenoToolSettings *settings, gboolean measure, GError **error);
/* The first, unless @name, which may be NULL, is that of another. */
StenoServedModel *steno_models_find (GPtrArray *models, const gchar *name);

/* How many live streams the devices would keep up with, if all spoke. 0 if that is unknown. */
gdouble steno_served_model_get_capacity (StenoServedModel *self);
void steno_served_model_count_word (StenoServedModel *self);

/* What a request asks for. Each may be NULL. */
typedef struct {
  gchar *model;
  gchar *language;
  GStrv languages; /* the candidates */
  gchar *prompt;
  GStrv keywords;
} StenoHints;

void steno_hints_copy (const StenoHints *self, StenoHints *copy);
void steno_hints_clear (StenoHints *self);
gboolean steno_hints_check (const StenoHints *self, GError **error);
/* What the request leaves open is as on the command line. */
const gchar *steno_hints_get_language (const StenoHints *self, const StenoServedModel *model);
gchar *steno_hints_make_prompt (const StenoHints *self, const StenoServedModel *model);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (StenoHints, steno_hints_clear)
