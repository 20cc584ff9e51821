/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stream/speaker.h"

#include "models/whisper/languages.h"

#define LIKELY_SPEECH 0.4f /* no-speech probabilities */
#define POSSIBLE_SPEECH 0.65f
#define SURE_LANGUAGE 0.8f
#define CERTAIN_LANGUAGE 0.95f
#define PLAUSIBLE_LANGUAGE 0.1f
/* Words put to a noise, or in place of a banned sound tag, average a lower probability. */
#define BELIEVABLE_TOKEN 0.2f
#define MIN_LANGUAGE_FRAMES 50
#define MAX_LANGUAGE_FRAMES 130

void
steno_speaker_init (StenoSpeaker *speaker, gint wanted)
{
  *speaker = (StenoSpeaker){ wanted, wanted };
}

static gboolean
choose_language (StenoSpeaker *speaker, const StenoImpression *impression, gboolean closing)
{
  const gboolean is_known = speaker->language != STENO_LANGUAGE_AUTO;
  const gboolean is_sure = impression->languages[impression->language] > SURE_LANGUAGE &&
      speaker->n_speech_frames >= MIN_LANGUAGE_FRAMES;

  if (speaker->wanted != STENO_LANGUAGE_AUTO || speaker->language == (gint) impression->language)
    return TRUE;
  if (!is_sure && !closing && speaker->n_speech_frames < MAX_LANGUAGE_FRAMES)
    return FALSE;
  /* In doubt, people go on in the language that they were speaking. */
  if (is_sure || !is_known ||
      (speaker->n_speech_frames >= MAX_LANGUAGE_FRAMES &&
          impression->languages[speaker->language] < PLAUSIBLE_LANGUAGE))
    speaker->language = (gint) impression->language;
  return TRUE;
}

gboolean
steno_speaker_listen (
    StenoSpeaker *speaker, const StenoImpression *impression, gint64 n_new_frames, gboolean closing)
{
  const float top_language = impression->languages[impression->language];

  if (impression->no_speech >= (top_language > SURE_LANGUAGE ? POSSIBLE_SPEECH : LIKELY_SPEECH)) {
    speaker->n_speech_frames = 0;
    return FALSE;
  }
  speaker->n_speech_frames += n_new_frames;
  return choose_language (speaker, impression, closing);
}

gboolean
steno_speaker_believes (const StenoToken *tokens, guint n_tokens)
{
  float surplus = 0;

  for (guint i = 0; i < n_tokens; i++)
    surplus += tokens[i].is_mark ? 0 : tokens[i].unbanned - BELIEVABLE_TOKEN;
  return surplus >= 0;
}

gboolean
steno_speaker_reconsider (StenoSpeaker *speaker, const StenoImpression *impression)
{
  if (speaker->language == (gint) impression->language ||
      impression->languages[impression->language] < CERTAIN_LANGUAGE)
    return FALSE;
  speaker->language = (gint) impression->language;
  return TRUE;
}
