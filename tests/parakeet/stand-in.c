/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * This file is linked in place of Parakeet's runner, the seat under it and the list of families.
 */
#include "stand-in.h"

#include "models/parakeet/family.h"

#include <math.h>
#include <string.h>

#define ROW STENO_PARAKEET_ROW_FRAMES
#define DRIFT_FRAMES 60 /* this far from the newest audio, a token is on time */
#define LONG_PASS_FRAMES 100
#define SURE_LOGIT 20
#define DECODER_PASSES_AN_UPDATE 20

/* The predictor's state. */
enum {
  N_WRITTEN, /* one more than the script's index of the last token; 0 when fresh */
  HAS_EDGE_MARK,
  STATE_SIZE
};

StandIn stand_in;

static const StenoFrames *frames;
static struct {
  gint64 start, end;
  gboolean is_alone, flickers, ends_with_mark;
} heard; /* the last encoder pass */
static struct {
  gint64 start;
  guint position, n_settled, n_rows;
} stored;            /* the last one that wrote the caches */
static guint chosen; /* the N_WRITTEN that the last joint pass leads to */
static struct {
  gint blank_percent, n_tokens, n_durations;
  gdouble spread;
  guint oddity_odds;
} mood; /* of the random answers; it changes now and then */

static gboolean
one_in (guint odds)
{
  return odds > 0 && g_rand_int_range (stand_in.rand, 0, (gint) odds) == 0;
}

static gboolean
succeeds (guint failure_odds, GError **error)
{
  if (!one_in (failure_odds))
    return TRUE;
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED, "Lost");
  return FALSE;
}

static gboolean
move (void)
{
  stored.position = stored.n_settled = stored.n_rows = 0;
  return TRUE;
}

/* A pass names its audio only by a pointer into the stream's frames. */
static StenoRecognizer
create_recognizer (const StenoRecognizerHost *host)
{
  frames = host->frames;
  return steno_parakeet_family.create (host);
}

const StenoFamily *const steno_families[] = { &steno_parakeet_family, NULL };

const StenoFamily *
steno_family_find (const gchar *folder, GError **error)
{
  static StenoFamily family;

  family = steno_parakeet_family;
  family.create = create_recognizer;
  return &family;
}

StenoSeat *
steno_seat_new (StenoContext *context, const StenoNetwork *network,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  move ();
  mood.n_tokens = 0;
  return g_malloc (1);
}

void
steno_seat_free (StenoSeat *seat)
{
  g_free (seat);
}

void
steno_seat_begin_update (StenoSeat *seat, gboolean live, gint64 deadline_us)
{
}

void
steno_seat_end_update (StenoSeat *seat, guint64 audio_ns)
{
}

void
steno_seat_get_stats (StenoSeat *seat, StenoStats *stats)
{
}

gboolean
steno_seat_fail_over (
    StenoSeat *seat, const GError *cause, GCancellable *cancellable, GError **error)
{
  g_assert_error (cause, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  /* A random model can ask for so many passes that an update would never get through. */
  stand_in.failure_odds += stand_in.script ? 0 : stand_in.failure_odds / 8;
  return move ();
}

gboolean
steno_seat_rebalance (StenoSeat *seat, GCancellable *cancellable)
{
  return one_in (stand_in.move_odds) && move ();
}

StenoParakeetRunner *
steno_parakeet_runner_new (const StenoParakeet *model, StenoSeat *seat, StenoStats *stats)
{
  StenoParakeetRunner *runner = g_new0 (StenoParakeetRunner, 1);

  runner->model = model;
  runner->logits = g_new (float, model->config.n_tokens + model->config.n_durations);
  return runner;
}

void
steno_parakeet_runner_free (StenoParakeetRunner *runner)
{
  g_free (runner->logits);
  g_free (runner);
}

/* The past that a pass names must be in the caches, and must lead up to its audio. */
static void
check_past (const StenoParakeetPass *pass, guint n_rows)
{
  const guint lower_position = pass->position + pass->n_settled;

  g_assert_cmpuint (pass->n_settled, <, n_rows);
  if (lower_position > 0) {
    g_assert_cmpuint (pass->position, >=, stored.position);
    g_assert_cmpuint (lower_position, >=, stored.position + stored.n_settled);
    g_assert_cmpuint (lower_position, <=, stored.position + stored.n_rows);
    if (pass->has_lead || pass->n_settled > 0)
      g_assert_cmpint (heard.start - stored.start, ==, (pass->position - stored.position) * ROW);
  }
  stored.start = heard.start;
  stored.position = pass->position;
  stored.n_settled = pass->n_settled;
  stored.n_rows = MIN (n_rows, STENO_PARAKEET_N_KEPT);
}

gboolean
steno_parakeet_runner_encode (StenoParakeetRunner *runner, const StenoParakeetPass *pass,
    GCancellable *cancellable, GError **error)
{
  const guint n_rows =
      (pass->n_mel_frames + STENO_PARAKEET_SUBSAMPLING - 1) / STENO_PARAKEET_SUBSAMPLING;
  float features[STENO_MEL_MAX_BANDS];

  heard.start = frames->first + (pass->power - frames->power) / (2 * (gint64) frames->n_mels);
  heard.end = heard.start + pass->n_mel_frames / 2;
  heard.is_alone = pass->is_alone;
  heard.flickers = one_in (2);
  heard.ends_with_mark = one_in (3);
  g_assert_cmpuint (n_rows - 1, <, STENO_PARAKEET_MAX_ROWS);
  g_assert_cmpint (heard.start - (pass->has_lead ? ROW : 0), >=, frames->first);
  g_assert_cmpint (heard.end, <=, frames->end);
  steno_normalizer_apply (pass->normalizer, pass->power, frames->n_mels, features);
  for (guint i = 0; i < frames->n_mels; i++)
    g_assert_true (isfinite (features[i]));
  if (!pass->is_alone)
    check_past (pass, n_rows);
  stand_in.n_encoded_rows += n_rows;
  return succeeds (stand_in.failure_odds, error);
}

gsize
steno_parakeet_get_state_size (const StenoParakeet *model)
{
  return STATE_SIZE;
}

static gboolean
count_decoder_pass (GError **error)
{
  stand_in.n_decoder_passes++;
  return succeeds (stand_in.failure_odds * DECODER_PASSES_AN_UPDATE, error);
}

gboolean
steno_parakeet_runner_predict (StenoParakeetRunner *runner, guint32 token, const float *before,
    float *after, GCancellable *cancellable, GError **error)
{
  g_assert_cmpuint (token, <, runner->model->config.n_tokens);
  after[N_WRITTEN] = token == runner->model->config.n_tokens - 1 ? 0 : (float) chosen;
  after[HAS_EDGE_MARK] = token == stand_in.edge_mark;
  if (count_decoder_pass (error))
    return TRUE;
  after[N_WRITTEN] = 0;
  return FALSE;
}

static const ScriptedToken *
token_at (guint index)
{
  return &g_array_index (stand_in.script, ScriptedToken, index);
}

/* Returns the N_WRITTEN after the next token that the pass hears, or 0. */
static guint
find_next (guint n_written)
{
  for (guint i = n_written; i < stand_in.script->len && token_at (i)->frame < heard.end; i++) {
    const ScriptedToken *token = token_at (i);
    const gboolean is_skipped = n_written > 0
        ? token->span && token->span != token_at (n_written - 1)->span
        : token->is_mark;
    const gboolean has_faded = !heard.is_alone && token->fades_at && heard.end >= token->fades_at;

    if (token->is_stammer && token->frame >= heard.start &&
        heard.end - heard.start > LONG_PASS_FRAMES)
      return 0;
    if (!is_skipped && !has_faded && token->frame + STAND_IN_TOKEN_FRAMES > heard.start)
      return i + 1;
  }
  return 0;
}

/* The rows from @frame to where the pass places a token. */
static gint64
count_rows_to (guint n_written, gint64 frame)
{
  const gint64 spoken = token_at (n_written - 1)->frame;
  const gint64 nearness = heard.is_alone ? 0 : MAX (DRIFT_FRAMES - (heard.end - spoken), 0);

  return MAX (spoken - stand_in.drift * nearness / DRIFT_FRAMES - frame, 0) / ROW;
}

static void
answer_from_script (
    const StenoParakeetConfig *config, gint64 frame, const float *state, float *logits)
{
  const gint64 longest = config->n_durations - 1;
  guint token = config->n_tokens - 1, next = find_next (chosen = (guint) state[N_WRITTEN]);

  if (next && count_rows_to (next, frame) == 0) {
    const ScriptedToken *scripted = token_at (next - 1);
    const gboolean is_cut_off = heard.end - scripted->frame < STAND_IN_TOKEN_FRAMES;

    token = is_cut_off && heard.flickers ? scripted->flicker : scripted->token;
    next = find_next (chosen = next);
  } else if (!next && chosen && heard.ends_with_mark && !state[HAS_EDGE_MARK] &&
      frame + longest * ROW >= heard.end) {
    token = stand_in.edge_mark;
  }
  logits[token] = SURE_LOGIT;
  logits[config->n_tokens + (next ? MIN (count_rows_to (next, frame), longest) : longest)] = 1;
}

static void
answer_at_random (const StenoParakeetConfig *config, float *logits)
{
  static const float oddities[] = { NAN, INFINITY, -INFINITY, G_MAXFLOAT };
  const gint n_logits = (gint) (config->n_tokens + config->n_durations);
  GRand *rand = stand_in.rand;

  if (mood.n_tokens == 0 || one_in (700)) {
    mood.blank_percent = one_in (4) ? 0 : g_rand_int_range (rand, 0, 120);
    /* The first few tokens have no text, the next no letter, and many more start no word. */
    mood.n_tokens = ((gint) config->n_tokens - 1) >> g_rand_int_range (rand, 0, 8);
    mood.n_durations = g_rand_int_range (rand, 0, (gint) config->n_durations) + 1;
    mood.spread = g_rand_double_range (rand, 1, SURE_LOGIT);
    mood.oddity_odds = one_in (3) ? g_rand_int_range (rand, 1, 10) : 0;
  }
  logits[g_rand_int_range (rand, 0, 100) < mood.blank_percent
          ? (gint) config->n_tokens - 1
          : g_rand_int_range (rand, 0, mood.n_tokens)] = (float) mood.spread;
  logits[config->n_tokens + g_rand_int_range (rand, 0, mood.n_durations)] = 1;
  if (one_in (mood.oddity_odds)) {
    const float oddity = oddities[g_rand_int_range (rand, 0, G_N_ELEMENTS (oddities))];
    const gint first = one_in (2) ? 0 : g_rand_int_range (rand, 0, n_logits);
    const gint end = one_in (2) ? n_logits : first + 1;

    for (gint i = first; i < end; i++)
      logits[i] = oddity;
  }
}

gboolean
steno_parakeet_runner_join (StenoParakeetRunner *runner, guint row, const float *state,
    GCancellable *cancellable, GError **error)
{
  const StenoParakeetConfig *config = &runner->model->config;

  g_assert_cmpint (heard.start + row * ROW, <, heard.end);
  memset (runner->logits, 0, (config->n_tokens + config->n_durations) * sizeof (float));
  if (stand_in.script)
    answer_from_script (config, heard.start + row * ROW, state, runner->logits);
  else
    answer_at_random (config, runner->logits);
  return count_decoder_pass (error);
}
