/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/parakeet/decoder.h"

#include <math.h>

/* Twice what the fastest speech needs. It bounds the work that a broken model can cause. */
#define MAX_TOKENS_A_ROW 3
/* Frozen tokens that are kept, for the words that are not out yet and those that they follow. */
#define N_KEPT_TOKENS 96

/* Step 0 is the last that is frozen. */
typedef struct {
  guint32 token;
  guint node; /* in the bias's trie */
  gint64 frame;
  guint n_tokens; /* with text, up to and including it */
  float state[];
} Step;

static Step *
step_at (const StenoParakeetDecoder *self, gsize index)
{
  return (Step *) (self->steps->data + index * g_array_get_element_size (self->steps));
}

void
steno_parakeet_decoder_init (
    StenoParakeetDecoder *self, StenoParakeetRunner *runner, const StenoBias *bias)
{
  const gsize n_pairs = (steno_parakeet_get_state_size (runner->model) + 1) / 2;

  *self = (StenoParakeetDecoder){
    .runner = runner,
    .bias = bias,
    .tokens = g_array_new (FALSE, FALSE, sizeof (StenoToken)),
    .steps = g_array_new (FALSE, FALSE, sizeof (Step) + n_pairs * 2 * sizeof (float)),
    .visits = g_array_new (FALSE, FALSE, sizeof (gint64)),
  };
}

void
steno_parakeet_decoder_clear (StenoParakeetDecoder *self)
{
  g_array_unref (self->tokens);
  g_array_unref (self->steps);
  g_array_unref (self->visits);
}

void
steno_parakeet_decoder_resume (StenoParakeetDecoder *self, gint64 frame)
{
  if (self->steps->len > 0) {
    g_array_remove_range (self->steps, 0, self->steps->len - 1);
    step_at (self, 0)->node = 0;
  }
  g_array_set_size (self->tokens, 0);
  g_array_set_size (self->visits, 0);
  self->n_frozen = 0;
  self->cursor = frame;
}

void
steno_parakeet_decoder_restart (StenoParakeetDecoder *self, gint64 frame)
{
  g_array_set_size (self->steps, 0);
  steno_parakeet_decoder_resume (self, frame);
}

/* Makes @token step @index. The last guess often had the same, and its state is then used again. */
static gboolean
predict (StenoParakeetDecoder *self, guint index, guint32 token, GCancellable *cancellable,
    GError **error)
{
  g_autofree float *zeros = NULL;

  if (index < self->steps->len && step_at (self, index)->token == token)
    return TRUE;
  g_array_set_size (self->steps, index + 1);
  *step_at (self, index) = (Step){ .token = token };
  if (index == 0)
    zeros = g_new0 (float, steno_parakeet_get_state_size (self->runner->model));
  if (steno_parakeet_runner_predict (self->runner, token,
          zeros ? zeros : step_at (self, index - 1)->state, step_at (self, index)->state,
          cancellable, error))
    return TRUE;
  g_array_set_size (self->steps, index);
  return FALSE;
}

static guint
find_largest (const float *values, guint count)
{
  guint best = 0;

  for (guint i = 1; i < count; i++) {
    if (values[i] > values[best])
      best = i;
  }
  return best;
}

/* The probability of the likeliest token, whose logit is @largest. */
static float
get_best_probability (const float *logits, guint count, float largest)
{
  float sum = 0;

  for (guint i = 0; i < count; i++) {
    if (logits[i] > largest - 16)
      sum += expf (logits[i] - largest);
  }
  return sum >= 1 ? 1 / sum : 0;
}

/* Whether there is speech at all is judged by the token that the model wanted, before any bias. */
static void
add_token (StenoParakeetDecoder *self, guint32 id, gint64 frame, float largest)
{
  const float *logits = self->runner->logits;
  const float best = get_best_probability (logits, self->runner->model->config.n_tokens, largest);
  const float share = expf (logits[id] - largest);
  const GArray *tokens = self->tokens;
  StenoToken token = {
    .id = id, .frame = frame, .probability = share <= 1 ? best * share : 0, .unbanned = best
  };

  token.bytes = steno_tokenizer_get_bytes (self->runner->model->tokenizer, id, &token.size);
  if (token.size == 0)
    return;
  steno_token_classify (
      &token, tokens->len ? &g_array_index (tokens, StenoToken, tokens->len - 1) : NULL);
  g_array_append_val (self->tokens, token);
}

gboolean
steno_parakeet_decoder_guess (
    StenoParakeetDecoder *self, gint64 from, gint64 to, GCancellable *cancellable, GError **error)
{
  const StenoParakeetConfig *config = &self->runner->model->config;
  const float *logits = self->runner->logits;
  const guint blank = config->n_tokens - 1;
  guint n_steps = 1, n_in_row = 0;
  gint64 frame = MAX (self->cursor, from);

  /* Not sooner: the last guess's words point into the tokens. */
  g_array_remove_range (self->tokens, 0, self->n_frozen - MIN (self->n_frozen, N_KEPT_TOKENS));
  self->n_frozen = MIN (self->n_frozen, N_KEPT_TOKENS);
  g_array_set_size (self->tokens, self->n_frozen);
  g_array_set_size (self->visits, 0);
  if (self->steps->len == 0 && !predict (self, 0, blank, cancellable, error))
    return FALSE;
  step_at (self, 0)->n_tokens = self->n_frozen;

  while (frame < to) {
    const guint row = (frame - from) / STENO_PARAKEET_ROW_FRAMES;
    guint token, duration, node = step_at (self, n_steps - 1)->node;

    g_array_append_val (self->visits, frame);
    if (!steno_parakeet_runner_join (
            self->runner, row, step_at (self, n_steps - 1)->state, cancellable, error))
      return FALSE;
    token = find_largest (logits, config->n_tokens);
    duration = config->durations[find_largest (logits + config->n_tokens, config->n_durations)];

    if (token != blank) {
      const float largest = logits[token];

      token = steno_bias_choose (self->bias, logits, token, &node);
      add_token (self, token, frame, largest);
      if (!predict (self, n_steps, token, cancellable, error))
        return FALSE;
      step_at (self, n_steps)->node = node;
      step_at (self, n_steps)->frame = frame;
      step_at (self, n_steps++)->n_tokens = self->tokens->len;
    }
    if (duration == 0 &&
        (token == blank || ++n_in_row == config->max_tokens_a_row ||
            n_steps > config->max_tokens_a_row + MAX_TOKENS_A_ROW * row))
      duration = 1;
    if (duration > 0)
      n_in_row = 0;
    frame += duration * STENO_PARAKEET_ROW_FRAMES;
  }
  g_array_append_val (self->visits, frame);
  g_array_set_size (self->steps, n_steps);
  return TRUE;
}

void
steno_parakeet_decoder_freeze (StenoParakeetDecoder *self, gint64 frame)
{
  guint last = 0;

  for (guint i = 0; i < self->visits->len && self->cursor < frame; i++)
    self->cursor = g_array_index (self->visits, gint64, i);
  while (last + 1 < self->steps->len && step_at (self, last + 1)->frame < frame)
    last++;
  self->n_frozen = step_at (self, last)->n_tokens;
  g_array_remove_range (self->steps, 0, last);
}
