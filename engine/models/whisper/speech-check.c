/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "models/whisper/speech-check.h"

#include <math.h>

/* No-speech probabilities. Sentences reach 0.6 and digits 0.9, so this alone cannot decide. */
#define POSSIBLE_SPEECH 0.65f
#define LIKELY_SPEECH 0.4f
#define SURE_LANGUAGE 0.8f
#define CERTAIN_LANGUAGE 0.95f
#define PLAUSIBLE_LANGUAGE 0.1f
#define LEADING_LANGUAGE 0.5f
/* Words put to a noise, or in place of a banned sound tag, average a lower probability. */
#define BELIEVABLE_TOKEN 0.15f
#define UNTAGGED_TOKEN 0.05f
#define DOUBTED_TOKEN 0.3f
#define PROOF_PER_NO_SPEECH 1.25f
#define PHRASE_TOKENS 8
#define SOFT_VOICE_LOG10 0.0f
#define FAINT_LOG10 1.0f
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
  if (check->language != (gint) language)
    check->accent = STENO_LANGUAGE_AUTO;
  check->language = (gint) language;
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
    set_language (check, detection->language);
  return TRUE;
}

gboolean
steno_speech_check_admit (StenoSpeechCheck *check, const StenoWhisperDetection *detection,
    gint64 n_new_frames, gint64 n_sound_frames, gboolean closing)
{
  const gboolean has_language = detection->languages[detection->language] > SURE_LANGUAGE;
  const gboolean is_speech = detection->no_speech < POSSIBLE_SPEECH || check->has_pitch;

  check->no_speech = detection->no_speech;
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

/* A token that comes again, in either case, is likely whatever the audio, and so proves nothing. */
static gboolean
is_evidence (const StenoToken *tokens, guint index)
{
  for (guint i = 0; i < index; i++) {
    if (tokens[i].size == tokens[index].size &&
        g_ascii_strncasecmp ((const gchar *) tokens[i].bytes, (const gchar *) tokens[index].bytes,
            tokens[i].size) == 0)
      return FALSE;
  }
  return !tokens[index].is_mark;
}

/* Whisper's best test for speech is whether it wants to write a sound tag. Where it does, or the
 * sound is faint, the words must prove themselves. Hard speech (robotic, accented, noisy) is as
 * uncertain as words put to a noise, but noises seldom give a whole phrase. Faint talk and clatter
 * do, so they get no such benefit of the doubt. */
gboolean
steno_speech_check_accepts (const StenoSpeechCheck *check, const StenoToken *tokens, guint n_tokens)
{
  float least = BELIEVABLE_TOKEN, log_sum = 0;
  guint count = 0;

  for (guint i = 0; i < n_tokens; i++) {
    if (is_evidence (tokens, i)) {
      log_sum += logf (MAX (tokens[i].unbanned, G_MINFLOAT));
      count++;
    }
  }
  if (count == 0)
    return FALSE;
  if (!steno_token_replaces_tag (&tokens[0]) && !check->is_faint)
    least = check->is_doubted ? DOUBTED_TOKEN
        : check->is_remnant   ? BELIEVABLE_TOKEN
                              : UNTAGGED_TOKEN;
  else if (check->is_doubted)
    return FALSE;
  else if (check->is_faint || !check->has_pitch || !(check->is_likely || count >= PHRASE_TOKENS))
    least = MAX (least, check->no_speech * PROOF_PER_NO_SPEECH);
  return log_sum >= (float) count * logf (least);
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

/* Talk in the background, raised to full level, comes out as nonsense. So a sound must first give
 * words at the level of the last speaker, or of a soft voice, before it is raised any further. */
float
steno_speech_check_get_level (StenoSpeechCheck *check, float measured_log10, gboolean has_words)
{
  if (has_words)
    check->level_log10 = MIN (measured_log10, SOFT_VOICE_LOG10);
  check->is_faint = measured_log10 < check->level_log10 - FAINT_LOG10;
  return MAX (measured_log10, check->level_log10);
}
