/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/bias.h"

#include "models/parakeet/languages.h"

#include <math.h>

/* Logits. The method is NeMo's phrase boosting, whose bonuses of 1 and 2 mend too few names live.
 */
#define FIRST_BONUS 2.5f
#define LATER_BONUS 5.0f
#define SCRIPT_PENALTY 4.0f
#define EVIDENT_TOKENS 8
/* A word that the ban has changed counts this much against the language, and any other 1 for it. */
#define MISFIT 2
#define EVIDENT_MISFIT 8

typedef struct {
  guint token;
  float bonus;
  guint first_child; /* 0 for none */
  guint next_sibling;
} Node;

static Node *
node_at (const StenoBias *self, guint index)
{
  return &g_array_index (self->trie, Node, index);
}

static guint
find_child (const StenoBias *self, guint parent, guint token)
{
  guint child = node_at (self, parent)->first_child;

  while (child && node_at (self, child)->token != token)
    child = node_at (self, child)->next_sibling;
  return child;
}

static void
add_phrase (StenoBias *self, const gchar *phrase)
{
  g_autoptr (GArray) tokens = steno_tokenizer_encode (self->model->tokenizer, phrase);

  for (guint depth = 0, parent = 0; depth < tokens->len; depth++) {
    const Node node = {
      .token = g_array_index (tokens, guint, depth),
      .bonus = depth == 0 ? FIRST_BONUS : LATER_BONUS + logf ((float) depth + 1),
      .next_sibling = node_at (self, parent)->first_child,
    };
    guint child = find_child (self, parent, node.token);

    if (!child) {
      child = node_at (self, parent)->first_child = self->trie->len;
      g_array_append_val (self->trie, node);
    }
    parent = child;
  }
}

void
steno_bias_init (
    StenoBias *self, const StenoParakeet *model, const gchar *language, const gchar *prompt)
{
  g_autofree gchar *composed = g_utf8_normalize (prompt ? prompt : "", -1, G_NORMALIZE_NFKC);
  g_auto (GStrv) phrases = g_strsplit_set (composed, ",;\r\n", -1);

  *self = (StenoBias){
    .model = model,
    .trie = g_array_new (FALSE, TRUE, sizeof (Node)),
    .script = steno_parakeet_language_get_script (language),
    .is_strict = language != NULL,
  };
  g_array_set_size (self->trie, 1);
  for (gchar **phrase = phrases; *phrase; phrase++) {
    const gchar *text = g_strstrip (*phrase);
    g_autoptr (GString) spaced = g_string_new (" ");

    if (!*text)
      continue;
    add_phrase (self, g_string_append (spaced, text)->str);
    /* As it would begin a sentence. */
    g_string_append_unichar (
        g_string_truncate (spaced, 1), g_unichar_totitle (g_utf8_get_char (text)));
    add_phrase (self, g_string_append (spaced, g_utf8_next_char (text))->str);
  }
}

void
steno_bias_clear (StenoBias *self)
{
  g_clear_pointer (&self->trie, g_array_unref);
}

void
steno_bias_note_final (StenoBias *self, guint token)
{
  const GUnicodeScript script = self->model->scripts[token];

  if (self->is_strict || script == G_UNICODE_SCRIPT_COMMON)
    return;
  self->n_recent = script == self->recent ? MIN (self->n_recent + 1, EVIDENT_TOKENS) : 1;
  self->recent = script;
  if (self->n_recent == EVIDENT_TOKENS)
    self->script = script;
  else if (script != self->script)
    self->script = G_UNICODE_SCRIPT_COMMON;
}

void
steno_bias_forget (StenoBias *self)
{
  self->n_recent = 0;
  if (!self->is_strict)
    self->script = G_UNICODE_SCRIPT_COMMON;
}

gboolean
steno_bias_misfits (StenoBias *self, const StenoToken *token)
{
  /* No bonus makes up for so much. */
  const gboolean was_banned = logf (token->probability / token->unbanned) < -FIRST_BONUS;

  if (!self->is_strict || self->misfit < 0)
    return FALSE;
  self->misfit = MAX (self->misfit + (was_banned ? MISFIT : -1), 0);
  if (self->misfit >= EVIDENT_MISFIT)
    self->misfit = -1;
  return self->misfit < 0;
}

typedef struct {
  guint token;
  float score;
  gboolean needs_letters;
} Choice;

static gboolean
is_foreign (const StenoBias *self, guint token)
{
  const GUnicodeScript script = self->model->scripts[token];

  return script != self->script && script != G_UNICODE_SCRIPT_COMMON &&
      self->script != G_UNICODE_SCRIPT_COMMON;
}

static void
consider (const StenoBias *self, guint token, float score, Choice *best)
{
  const GUnicodeScript script = self->model->scripts[token];

  if (score <= best->score || (best->needs_letters && script == G_UNICODE_SCRIPT_COMMON))
    return;
  if (is_foreign (self, token))
    score -= self->is_strict ? INFINITY : SCRIPT_PENALTY;
  if (score > best->score) {
    best->token = token;
    best->score = score;
  }
}

static void
consider_children (const StenoBias *self, guint parent, const float *logits, Choice *best)
{
  for (guint child = node_at (self, parent)->first_child; child;
       child = node_at (self, child)->next_sibling) {
    const Node *node = node_at (self, child);

    consider (self, node->token, logits[node->token] + node->bonus, best);
  }
}

guint
steno_bias_choose (const StenoBias *self, const float *logits, guint wanted, guint *node)
{
  /* Letters that are banned must not turn into digits or punctuation. */
  Choice best = { .score = -INFINITY, .needs_letters = is_foreign (self, wanted) };
  guint child;

  for (guint token = 0; token + 1 < self->model->config.n_tokens; token++)
    consider (self, token, logits[token], &best);
  consider_children (self, 0, logits, &best);
  consider_children (self, *node, logits, &best);
  child = find_child (self, *node, best.token);
  *node = child ? child : find_child (self, 0, best.token);
  return best.token;
}
