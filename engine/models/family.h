/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The whole interface of a model family: how its checkpoints are found and loaded, and the
 * recognizer that turns one stream's frames into words. Frames are the stream's, of 20 ms.
 */
#pragma once

#include "audio/frames.h"
#include "device/seat.h"
#include "files/hub/hub.h"
#include "text/transcript.h"

typedef struct StenoFamily StenoFamily;
/* One stream's state. Each family defines its own. */
typedef gpointer StenoRecognizer;

/* What a stream needs to know of a loaded model. All of it is immutable, and a context keeps it. */
typedef struct {
  const StenoFamily *family;
  const StenoNetwork *network; /* first in the family's own model, so that it can be found */
  const StenoMel *mel;
  const gchar *const *languages; /* sorted codes, then NULL */
  guint max_frames;              /* the most that a recognizer lets the stream keep */
  const gchar *caveat;           /* a static warning for each new stream, or NULL */
} StenoModel;

/* The stream's own, lent for the recognizer's life. */
typedef struct {
  const StenoModel *model;
  StenoContext *context;
  StenoSeat *seat;
  StenoFrames *frames; /* from open to the closing update, the recognizer drops the old ones */
  StenoTranscript *transcript;
  StenoStats *stats;        /* for the passes and rows of the encoder and the decoder */
  guint latency_ms;         /* 30 s at most */
  StenoWarningFunc warning; /* may be NULL */
  gpointer user_data;
} StenoRecognizerHost;

/* What to listen for. The strings are borrowed for the call, and may be NULL. */
typedef struct {
  const gchar *language;
  const gchar *prompt; /* valid UTF-8 */
  StenoTask task;
} StenoRecognizerOptions;

typedef struct {
  gint64 step;           /* new frames an update */
  gint64 due_by;         /* while open: update at this frame at the latest */
  gint64 settled;        /* no later final word starts before this frame */
  const gchar *language; /* static; NULL while unknown */
  gboolean can_move;     /* while open: the seat's caches hold nothing of worth */
} StenoRecognizerStatus;

typedef struct {
  const gchar *name;
  const gchar *repository;
} StenoModelAlias;

struct StenoFamily {
  const gchar *model_type;        /* as in config.json */
  const StenoModelAlias *aliases; /* ends with a NULL name */

  /* Checks config.json, which is there already, and obtains the other files but the weights. */
  gboolean (*gather) (StenoHubSnapshot *snapshot, GError **error);
  /* Loads @folder, unless @context has it, and fills in all of @model but its family. */
  gboolean (*obtain) (StenoContext *context, const gchar *folder, StenoModel *model,
      GCancellable *cancellable, GError **error);
  /* Asked before a device is chosen. Only options that have passed reach a recognizer. */
  gboolean (*check_options) (
      const StenoModel *model, const StenoRecognizerOptions *options, GError **error);

  /* configure comes next. */
  StenoRecognizer (*create) (const StenoRecognizerHost *host);
  void (*destroy) (StenoRecognizer self);
  /* Takes effect at once. It is called while closed, or while the status says can_move. */
  void (*configure) (StenoRecognizer self, const StenoRecognizerOptions *options);
  /* The seat's caches are empty. Committed words stay. The stream calls this before the first
   * update and after every move, until it has succeeded. */
  gboolean (*restore) (StenoRecognizer self, GCancellable *cancellable, GError **error);
  /* Sound begins at frame @start, or else at the first that is kept. */
  void (*open) (StenoRecognizer self, gint64 start);
  /* Hears up to the newest frame and adds words to the transcript. With @closing all become final,
   * and open comes next. After a failure and a restore the call is repeated, and no word may be
   * lost or doubled. */
  gboolean (*update) (
      StenoRecognizer self, gboolean closing, GCancellable *cancellable, GError **error);
  /* Forgets the stream so far. What restore put into the caches stays. */
  void (*reset) (StenoRecognizer self);
  StenoRecognizerStatus (*get_status) (StenoRecognizer self);
};

/* Ends with NULL. */
extern const StenoFamily *const steno_families[];

/* The family that @folder's config.json names. */
const StenoFamily *steno_family_find (const gchar *folder, GError **error);
