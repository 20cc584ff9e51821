/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * This file is linked in place of Whisper's runner and of the seat under it.
 */
#include "stand-in.h"

#include <string.h>

#define N_POSITIONS STENO_WHISPER_N_POSITIONS
/* The tokens below this are single bytes: marks, and pieces of characters. */
#define N_BYTE_TOKENS 256
#define COMMA 11
#define FULL_STOP 13
#define N_LANGUAGES 3
#define MAX_UNFROZEN_FRAMES 70
#define PAUSE_FRAMES 100
#define LONG_WINDOW_FRAMES 150
#define LARGE_PADDING_FRAMES 100

StandIn stand_in;

static const StenoFrames *frames;
static gboolean has_padding;
static guint32 fed[STENO_HYPOTHESIS_MAX_TOKENS];
static guint n_fed;
static gint64 encoded_start = -1; /* the window that the caches hold, and how much of it */
static guint n_encoded;
static guint n_padding;
static gint end_percent; /* how often a random guess ends; it changes now and then */

static gboolean
one_in (guint odds)
{
  return odds > 0 && g_rand_int_range (stand_in.rand, 0, (gint) odds) == 0;
}

static float
draw_probability (void)
{
  return (float) g_rand_double (stand_in.rand);
}

static gboolean
fails (GError **error)
{
  if (!one_in (stand_in.failure_odds))
    return FALSE;
  g_set_error_literal (error, STENO_ERROR, STENO_ERROR_DEVICE_FAILED, "Lost");
  return TRUE;
}

static gboolean
move (void)
{
  n_fed = n_encoded = 0;
  has_padding = FALSE;
  return TRUE;
}

StenoSeat *
steno_seat_new (StenoContext *context, const StenoNetwork *network,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error)
{
  move ();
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

/* Other families are linked too. */
gboolean
steno_seat_run (StenoSeat *seat, const StenoJob *job, GCancellable *cancellable, GError **error)
{
  g_assert_not_reached ();
}

gboolean
steno_seat_fail_over (
    StenoSeat *seat, const GError *cause, GCancellable *cancellable, GError **error)
{
  g_assert_error (cause, STENO_ERROR, STENO_ERROR_DEVICE_FAILED);
  return move ();
}

gboolean
steno_seat_rebalance (StenoSeat *seat, GCancellable *cancellable)
{
  /* A stream offers to move only when it has no keys to lose. */
  g_assert_true (frames->first > encoded_start || n_encoded <= MAX_UNFROZEN_FRAMES ||
      frames->end - frames->sound_end >= PAUSE_FRAMES);
  return one_in (stand_in.move_odds) && move ();
}

StenoWhisperRunner *
steno_whisper_runner_new (const StenoRecognizerHost *host)
{
  StenoWhisperRunner *runner = g_new0 (StenoWhisperRunner, 1);

  runner->model = (const StenoWhisper *) host->model->network;
  runner->attention = g_new (float, (gsize) N_POSITIONS *STENO_WHISPER_MAX_PICKS);
  frames = host->frames;
  return runner;
}

void
steno_whisper_runner_free (StenoWhisperRunner *runner)
{
  g_free (runner->attention);
  g_free (runner);
}

gboolean
steno_whisper_runner_load_padding (
    StenoWhisperRunner *runner, GCancellable *cancellable, GError **error)
{
  has_padding = !fails (error);
  return has_padding;
}

gboolean
steno_whisper_runner_encode (StenoWhisperRunner *runner, const float *power, guint n_mel_frames,
    float level_log10, guint first, guint end, GCancellable *cancellable, GError **error)
{
  const gint64 start = frames->first + (power - frames->power) / (2 * (gint64) frames->n_mels);

  g_assert_true (has_padding);
  g_assert_cmpuint (first, <, end);
  g_assert_cmpuint (end, <=, N_POSITIONS);
  g_assert_cmpint (start, >=, frames->first);
  g_assert_cmpint (start + n_mel_frames / 2, <=, frames->end);
  g_assert_cmpuint (first, <=, start == encoded_start ? n_encoded : 0);
  stand_in.n_encoded_frames += end - first;
  encoded_start = start;
  n_encoded = n_mel_frames / 2;
  n_padding = end - n_encoded;
  return !fails (error);
}

static gboolean
is_in_window (const ScriptedWord *word)
{
  return word->frame >= encoded_start && word->frame < encoded_start + n_encoded;
}

/* The scripted word in the window that is written after @token, or NULL. */
static const ScriptedWord *
find_word (guint token)
{
  const ScriptedWord *word = (const ScriptedWord *) stand_in.script->data;
  const ScriptedWord *end = word + stand_in.script->len, *next = NULL;

  for (; word < end; word++) {
    if (word->token == token)
      next = NULL;
    else if (is_in_window (word) && (!next || (next->is_shy && !word->is_shy)))
      next = word;
  }
  return next;
}

static gboolean
ends_sentence (guint token)
{
  for (guint i = 0; i < stand_in.script->len; i++) {
    const ScriptedWord *word = &g_array_index (stand_in.script, ScriptedWord, i);

    if (word->token == token)
      return word->ends_sentence;
  }
  return FALSE;
}

static StenoWhisperDetection
weigh_languages (void)
{
  StenoWhisperDetection detection = { .no_speech = 0.1f };
  float n_words = 0;

  for (guint i = 0; i < stand_in.script->len; i++) {
    const ScriptedWord *word = &g_array_index (stand_in.script, ScriptedWord, i);

    if (!is_in_window (word) ||
        (word->is_unheeded && find_word (STENO_NO_TOKEN)->language != word->language))
      continue;
    n_words++;
    if (++detection.languages[word->language] > detection.languages[detection.language])
      detection.language = word->language;
  }
  for (guint i = 0; i < N_LANGUAGES; i++)
    detection.languages[i] /= n_words;
  return detection;
}

gboolean
steno_whisper_runner_detect (StenoWhisperRunner *runner, StenoWhisperDetection *detection,
    GCancellable *cancellable, GError **error)
{
  const ScriptedWord *word = stand_in.script ? find_word (STENO_NO_TOKEN) : NULL;

  if (word && stand_in.weighs_languages) {
    *detection = weigh_languages ();
  } else if (stand_in.script) {
    *detection = (StenoWhisperDetection){ word ? 0.1f : 0.9f, word ? word->language : 0 };
    detection->languages[detection->language] = word && !one_in (3) ? 0.99f : 0.5f;
  } else {
    *detection = (StenoWhisperDetection){ draw_probability (),
      g_rand_int_range (stand_in.rand, 0, N_LANGUAGES) };
    detection->languages[detection->language] = 1 - draw_probability () / 4;
  }
  n_fed = 0;
  return !fails (error);
}

static StenoPrediction
predict_from_script (const StenoWhisperRunner *runner, guint position, float *attention)
{
  const guint token = fed[position - (fed[position] < N_BYTE_TOKENS)];
  const gboolean has_text = token < runner->model->config->end;
  const ScriptedWord *word = find_word (token);
  float probability;
  gint64 frame;

  if (ends_sentence (fed[position]))
    return (StenoPrediction){ FULL_STOP, 0.9f, 0.9f, 0.01f };
  if (!word || (word->starts_turn && has_text) ||
      (word->is_stammer && n_encoded > LONG_WINDOW_FRAMES) ||
      (stand_in.is_large && !has_text && n_padding < LARGE_PADDING_FRAMES))
    return (StenoPrediction){ .end = 1 };
  /* Like Whisper, it may take a comma for a sign that the clause's last word has been written. */
  if (fed[position] == COMMA && find_word (word->token) && !find_word (word->token)->starts_turn)
    word = find_word (word->token);
  frame = word->wrong_frame && has_text ? word->wrong_frame : word->frame;
  probability = word->is_unsure ||
          (word->is_unheeded && fed[1] != runner->model->config->start + 1 + word->language)
      ? 0.3f
      : 0.9f;
  for (gint64 i = -2; i <= 2; i++)
    attention[CLAMP (frame - encoded_start + i, 0, N_POSITIONS - 1)] += 0.2f;
  return (StenoPrediction){ word->token, probability, probability, 0.01f };
}

static StenoPrediction
predict_at_random (const StenoWhisperRunner *runner, guint position, float *attention)
{
  GRand *rand = stand_in.rand;
  const gint n_tokens = one_in (3) ? N_BYTE_TOKENS : (gint) runner->model->config->end;
  const gint steady = (gint) position * 8, anywhere = g_rand_int_range (rand, 0, (gint) n_encoded);
  const float probability = draw_probability ();

  if (one_in (100))
    end_percent = g_rand_int_range (rand, 0, 3) * g_rand_int_range (rand, 0, 51);
  attention[MIN (one_in (4) ? anywhere : steady, (gint) n_encoded)] = 1;
  attention[n_encoded - 1] += 0.3f;
  return (StenoPrediction){ g_rand_int_range (rand, 0, n_tokens), probability, probability,
    g_rand_int_range (rand, 0, 100) < end_percent };
}

const StenoPrediction *
steno_whisper_runner_decode (StenoWhisperRunner *runner, const guint32 *tokens, guint n_tokens,
    guint position, guint n_picks, GCancellable *cancellable, GError **error)
{
  g_assert_cmpint (encoded_start, ==, frames->first);
  g_assert_cmpuint (n_encoded, >, 0);
  g_assert_cmpuint (position + n_tokens, <=, runner->model->n_text_positions);
  g_assert_cmpuint (n_picks - 1, <, MIN (n_tokens, STENO_WHISPER_MAX_PICKS));
  /* What is not fed again must be in the decoder's cache. */
  g_assert_cmpuint (position, <=, n_fed);
  g_assert_cmpmem (fed, position * sizeof *fed, tokens - position, position * sizeof *fed);
  memcpy (fed + position, tokens, n_tokens * sizeof *fed);
  n_fed = position + n_tokens;

  for (guint i = 0, at = n_fed - n_picks; i < n_picks; i++, at++) {
    float *attention =
        memset (runner->attention + i * N_POSITIONS, 0, N_POSITIONS * sizeof (float));

    runner->predictions[i] = stand_in.script ? predict_from_script (runner, at, attention)
                                             : predict_at_random (runner, at, attention);
    runner->predictions[i].attention = attention;
  }
  return fails (error) ? NULL : runner->predictions;
}
