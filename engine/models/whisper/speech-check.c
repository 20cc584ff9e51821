/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/speech-check.h"

#include "audio/speech.h"

#include <math.h>

/* No-speech probabilities. Sentences reach 0.6 and digits 0.9, so this alone cannot decide. */
#define POSSIBLE_SPEECH 0.65f
#define LIKELY_SPEECH 0.4f
#define SURE_LANGUAGE 0.8f
#define CERTAIN_LANGUAGE 0.95f
#define PLAUSIBLE_LANGUAGE 0.1f
#define LEADING_LANGUAGE 0.5f
#define SPOKEN_ODDS 5
/* Words put to a noise, or in place of a banned sound tag, average a lower probability. */
#define BELIEVABLE_TOKEN 0.15f
#define UNTAGGED_TOKEN 0.05f
#define DOUBTED_TOKEN 0.3f
#define RETRIED_TOKEN 0.5f /* each further try is one more chance for a noise */
#define PROOF_PER_NO_SPEECH 1.25f
#define PHRASE_TOKENS 8
#define WORD_TOKENS 2
#define CLATTER_PITCH_SHARE (1.0f / 16)
/* Near its noise a faint sound needs the first of these, and a phrase well above it the second. */
#define MURKY_TOKEN 0.6f
#define FAINT_TOKEN 0.3f
#define FAINT_PER_NO_SPEECH 2.0f
#define MURKY_LOG10 3.0f
#define CLEAR_LOG10 4.5f
#define SOFT_VOICE_LOG10 0.0f
#define FAINT_LOG10 1.0f
#define MAX_REPLY_FRAMES 75
#define MIN_LANGUAGE_FRAMES 50
#define MAX_LANGUAGE_FRAMES 140
#define MAX_OPEN_FRAMES 400 /* where the latency allows, and no language leads */
/* On this much sound, a mere lead says more than certainty did on the first second. */
#define AMPLE_LANGUAGE_FRAMES 300

void
steno_speech_check_init (StenoSpeechCheck *check, gint wanted)
{
  *check = (StenoSpeechCheck){
    .wanted = wanted,
    .language = wanted,
    .accent = STENO_LANGUAGE_AUTO,
    .level_log10 = SOFT_VOICE_LOG10,
  };
}

static void
set_language (StenoSpeechCheck *check, guint language)
{
  if (check->language != (gint) language) {
    check->accent = STENO_LANGUAGE_AUTO;
    check->was_garbled = FALSE;
  }
  check->language = (gint) language;
}

static gboolean
has_vowel (const StenoSpeechCheck *check)
{
  return check->n_pitch_frames >= STENO_VOWEL_FRAMES;
}

/* The likeliest language, with the odds raised for those that the stream has had. */
static guint
prefer_spoken (const StenoSpeechCheck *check, const StenoWhisperDetection *detection)
{
  guint best = detection->language;
  float most = detection->languages[best];

  for (guint i = 0; i < STENO_WHISPER_N_LANGUAGES; i++) {
    if (check->was_spoken[i] && detection->languages[i] * SPOKEN_ODDS > most) {
      most = detection->languages[i] * SPOKEN_ODDS;
      best = i;
    }
  }
  return best;
}

/* Returns FALSE if the words must wait for their language. */
static gboolean
choose_language (StenoSpeechCheck *check, const StenoWhisperDetection *detection, gboolean closing)
{
  const float lead = detection->languages[detection->language];
  const gboolean has_heard_enough = check->n_sound_frames >= MIN_LANGUAGE_FRAMES;
  /* People who change their language mostly go back to one that they have spoken. */
  const gboolean is_sure = has_heard_enough &&
      lead > (check->was_spoken[detection->language] ? LEADING_LANGUAGE : SURE_LANGUAGE);
  const gboolean can_wait = !closing && check->can_wait && check->n_held_frames < MAX_OPEN_FRAMES;

  if (check->wanted != STENO_LANGUAGE_AUTO)
    return TRUE;
  if (lead < LEADING_LANGUAGE && can_wait)
    return FALSE;
  if (has_heard_enough &&
      lead > (check->n_sound_frames >= MAX_LANGUAGE_FRAMES ? SURE_LANGUAGE : CERTAIN_LANGUAGE))
    check->was_spoken[detection->language] = TRUE;
  if (check->language == (gint) detection->language)
    return TRUE;
  if (!is_sure && !closing && check->n_held_frames < MAX_LANGUAGE_FRAMES)
    return FALSE;
  check->is_in_doubt = TRUE;
  /* In doubt, people go on in the language that they were speaking. */
  if (is_sure || check->language == STENO_LANGUAGE_AUTO ||
      (check->n_sound_frames >= 2 * MIN_LANGUAGE_FRAMES &&
          detection->languages[check->language] < PLAUSIBLE_LANGUAGE))
    set_language (check, is_sure ? detection->language : prefer_spoken (check, detection));
  return TRUE;
}

gboolean
steno_speech_check_admit (StenoSpeechCheck *check, const StenoWhisperDetection *detection,
    gint64 n_new_frames, gint64 n_sound_frames, gboolean closing)
{
  const gboolean has_language = detection->languages[detection->language] >
      (has_vowel (check) ? SURE_LANGUAGE : CERTAIN_LANGUAGE);
  const gboolean is_speech = detection->no_speech < POSSIBLE_SPEECH || has_vowel (check);

  check->no_speech = detection->no_speech;
  check->is_reply = closing && n_sound_frames <= MAX_REPLY_FRAMES && has_vowel (check);
  check->is_doubted = detection->no_speech >= POSSIBLE_SPEECH;
  check->is_likely = has_language || detection->no_speech < LIKELY_SPEECH;
  /* Once words are waiting, a moment's doubt must not restart the wait. */
  if (is_speech || check->n_held_frames > 0)
    check->n_held_frames += n_new_frames;
  check->n_sound_frames = n_sound_frames;
  if (is_speech ? !choose_language (check, detection, closing)
                : check->n_held_frames < MAX_LANGUAGE_FRAMES)
    return FALSE;
  check->n_held_frames = 0;
  return is_speech;
}

/* Punctuation is not heard, but the marks of "1.5%" are. */
static gboolean
is_said (const StenoToken *tokens, guint n_tokens, guint index)
{
  const StenoToken *token = &tokens[index];

  if (!token->is_mark)
    return TRUE;
  if (index == 0 || steno_token_count_digits (token - 1) == 0)
    return FALSE;
  return token->bytes[0] == '%' ||
      ((token->bytes[0] == '.' || token->bytes[0] == ',') && index + 1 < n_tokens &&
          !token[1].starts_word && !token[1].is_mark);
}

/* A token that comes again, in either case, is likely whatever the audio, and so proves nothing. */
static gboolean
is_evidence (const StenoToken *tokens, guint n_tokens, guint index)
{
  for (guint i = 0; i < index; i++) {
    if (steno_token_equal (&tokens[i], &tokens[index]))
      return FALSE;
  }
  return is_said (tokens, n_tokens, index);
}

/* A faint sound may be a quiet microphone, or talk in the background, which comes out as nonsense.
 * That lies nearer to the noise, and the model is less sure that it is speech. One wrong word does
 * less harm than a phrase. */
static float
get_faint_bar (const StenoSpeechCheck *check, guint n_tokens)
{
  const float clear = n_tokens > WORD_TOKENS ? FAINT_TOKEN : UNTAGGED_TOKEN;
  const float share = (check->clarity_log10 - MURKY_LOG10) / (CLEAR_LOG10 - MURKY_LOG10);

  return MIN (MURKY_TOKEN + CLAMP (share, 0, 1) * (clear - MURKY_TOKEN),
      FAINT_PER_NO_SPEECH * check->no_speech);
}

/* Whisper's best test for speech is whether it wants to write a sound tag. Where it does, or writes
 * a phrase that has no vowels, the words must prove themselves. Hard speech (robotic, accented,
 * whispered) is as uncertain as words put to a noise, but noises seldom give a long phrase. */
static float
get_bar (const StenoSpeechCheck *check, gboolean is_tag, guint n_tokens)
{
  /* A reply is as unsure at any level, and talk in the background goes on. */
  const gboolean is_faint = check->is_faint && !check->is_reply;
  const gboolean is_hard_speech = check->is_likely || n_tokens >= PHRASE_TOKENS;
  const gboolean is_clatter = n_tokens > WORD_TOKENS &&
      (float) check->n_pitch_frames < CLATTER_PITCH_SHARE * (float) check->n_sound_frames;
  float bar = check->is_retry       ? RETRIED_TOKEN
      : check->is_doubted           ? DOUBTED_TOKEN
      : is_tag || check->is_remnant ? BELIEVABLE_TOKEN
                                    : UNTAGGED_TOKEN;

  if (is_tag ? !is_hard_speech || !has_vowel (check) || is_faint : is_clatter && !is_hard_speech)
    bar = MAX (bar, check->no_speech * PROOF_PER_NO_SPEECH);
  return is_faint ? MAX (bar, get_faint_bar (check, n_tokens)) : bar;
}

gboolean
steno_speech_check_accepts (const StenoSpeechCheck *check, const StenoToken *tokens, guint n_tokens)
{
  float log_sum = 0;
  gboolean is_tag;
  guint count = 0;

  for (guint i = 0; i < n_tokens; i++) {
    if (is_evidence (tokens, n_tokens, i)) {
      log_sum += logf (MAX (tokens[i].unbanned, G_MINFLOAT));
      count++;
    }
  }
  if (count == 0)
    return FALSE;
  is_tag = steno_token_replaces_tag (&tokens[0]);
  return !(is_tag && check->is_doubted) &&
      log_sum >= (float) count * logf (get_bar (check, is_tag, count));
}

/* Another language's turn gives that language a share. An accent spreads the doubt thinly, or puts
 * it on the same rival at every step, without the language ever changing. */
gboolean
steno_speech_check_suspects_turns (StenoSpeechCheck *check, const StenoWhisperDetection *detection)
{
  gint rival = check->language == 0;

  for (gint i = 0; i < STENO_WHISPER_N_LANGUAGES; i++) {
    if (i != check->language && detection->languages[i] > detection->languages[rival])
      rival = i;
  }
  if (detection->languages[rival] < PLAUSIBLE_LANGUAGE || rival == check->accent)
    return FALSE;
  check->accent = rival;
  return TRUE;
}

gboolean
steno_speech_check_reconsider (
    StenoSpeechCheck *check, const StenoWhisperDetection *detection, gint64 n_sound_frames)
{
  const float probability = detection->languages[detection->language];
  const gboolean is_settled = probability > CERTAIN_LANGUAGE ||
      (check->is_in_doubt && probability > LEADING_LANGUAGE &&
          n_sound_frames >= AMPLE_LANGUAGE_FRAMES);
  const gint before = check->language;

  if (is_settled || (check->is_in_doubt && probability > SURE_LANGUAGE))
    set_language (check, detection->language);
  check->is_in_doubt = check->language != before || (check->is_in_doubt && !is_settled);
  return check->language != before;
}

void
steno_speech_check_note_level (StenoSpeechCheck *check, float level_log10, gboolean has_words)
{
  if (has_words)
    check->level_log10 = MIN (level_log10, SOFT_VOICE_LOG10);
  check->is_faint = level_log10 < check->level_log10 - FAINT_LOG10;
}
