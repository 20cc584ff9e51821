/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A live client's turns: PCM in, results out, all on the caller's thread.
 *
 * This drives libsteno without the element. A live element never holds its source back and skips
 * audio instead, and one that is not live has no priority over uploads. A socket allows both: the
 * stream goes first on its device, and a client that outruns it waits in TCP.
 */
#pragma once

#include "gst/text/words.h"
#include "gst/tool/serve/peer.h"

/* A turn is ended, or refused, when its text has reached this. */
#define STENO_MAX_TURN_BYTES (1024 * 1024)

typedef enum {
  STENO_PCM_LINEAR, /* signed and little-endian */
  STENO_PCM_MULAW,
  STENO_PCM_ALAW,
} StenoPcmCoding;

typedef struct {
  StenoPcmCoding coding;
  guint rate;
  guint width; /* bytes a sample: 1 to 4 */
  guint n_channels;
} StenoPcmFormat;

#define STENO_MIN_PCM_RATE 8000
#define STENO_MAX_PCM_RATE 192000
#define STENO_MAX_PCM_CHANNELS 8

/* A StenoResult after the replacements. All times count from the first audio. */
typedef struct {
  const GArray *finals; /* StenoTimedWord */
  const GArray *partials;
  const gchar *language; /* NULL while unknown */
  gboolean is_speaking;  /* from a turn's first word up to the result that ends it */
  gboolean turn_ended;
  guint64 speech_start_ns; /* with is_speaking */
  guint64 speech_end_ns;   /* with turn_ended; else how far the text is settled */
} StenoLiveResult;

typedef struct StenoLive StenoLive;
typedef gboolean (*StenoLiveFunc) (
    const StenoLiveResult *result, gpointer user_data, GError **error);

/* Borrows @session. Configure it and set its format before feeding it. */
StenoLive *steno_live_new (StenoSession *session, StenoLiveFunc func, gpointer user_data);
void steno_live_free (StenoLive *self);

/* Admits the session to @model. Another model than before drops the open turn. After a failure
 * nothing has changed. */
gboolean steno_live_configure (
    StenoLive *self, StenoServedModel *model, const StenoHints *hints, GError **error);
void steno_live_set_format (StenoLive *self, const StenoPcmFormat *format);
/* The silence that ends a turn; 0 is off. */
void steno_live_set_end_of_turn (StenoLive *self, guint silence_ms);

/* Takes any number of bytes. It transcribes only once several seconds have gathered. */
gboolean steno_live_feed (StenoLive *self, const guint8 *bytes, gsize n_bytes, GError **error);
/* Transcribes what is due. */
gboolean steno_live_catch_up (StenoLive *self, GError **error);
/* Returns once @peer has input. If it has none yet, this catches up first: so a stream that is
 * behind reads all that has come, and takes a bigger step. */
gboolean steno_live_wait (StenoLive *self, StenoPeer *peer, guint timeout_s, GError **error);
/* Makes all the audio so far final. */
gboolean steno_live_end_turn (StenoLive *self, GError **error);
/* Drops the audio whose words are not final. Time goes on. */
void steno_live_clear (StenoLive *self);

guint64 steno_live_get_fed_ns (StenoLive *self);

/* Appends StenoTimedWords, with no space in front if @text is empty. */
void steno_append_words (GString *text, const GArray *words);
