/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Helpers for every test. They abort with a message rather than return an error.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

/* Speech: the LibriVox sentences of Debian's pocketsphinx-testdata, which last 7.1, 3.0, 5.3, 6.1
 * and 3.3 s. */

#define STENO_TEST_N_SENTENCES 5

typedef struct {
  gchar *path; /* a 16 kHz mono 16-bit WAV file; NULL for joined sentences */
  gchar *text; /* the reference, in lower case without punctuation */
  float *samples;
  gsize n_samples;
} StenoTestSpeech;

StenoTestSpeech *steno_test_speech_load (guint index);
/* Sentences @first to @first + @count - 1, each followed by @pause_ms of silence. */
StenoTestSpeech *steno_test_speech_join (guint first, guint count, guint pause_ms);
/* Appends the @speech from @from_ms to @to_ms, and @pause_ms of silence. */
void steno_test_speech_append (
    GArray *samples, const StenoTestSpeech *speech, guint from_ms, guint to_ms, guint pause_ms);
void steno_test_speech_scale (StenoTestSpeech *speech, float gain);
/* Turns each run of samples between zeros into a buzz with a voice's pitch and syllables. With
 * @rand, some are 30 dB quieter. */
void steno_test_make_voiced (float *samples, gsize n_samples, GRand *rand);
void steno_test_speech_free (StenoTestSpeech *speech);

/* Words are compared in lower case without punctuation. Hyphens part them, and "Mr." is "mister".
 */

GStrv steno_test_split_words (const gchar *text);
guint steno_test_count_words (const gchar *text);
/* Substitutions, insertions and deletions. */
guint steno_test_count_word_errors (const gchar *reference, const gchar *hypothesis);

/* The folder of openai/whisper-tiny, fetched if need be. Link steno_dep or engine_dep too. */
const gchar *steno_test_get_tiny_model (void);

/* The bytes that malloc has handed out and not got back. */
gsize steno_test_get_heap_bytes (void);

/* The path of a temporary folder. With g_autoptr, it goes with all its contents. */
typedef gchar StenoTestFolder;

StenoTestFolder *steno_test_folder_new (void);
void steno_test_folder_free (StenoTestFolder *folder);
/* Replaces the file @name in @folder. A @size of -1 means that @data is a string. */
void steno_test_write_file (
    const gchar *folder, const gchar *name, gconstpointer data, gssize size);
/* Points XDG_CACHE_HOME at a new folder, leaving the Hugging Face cache where it was. Use it before
 * opening generated checkpoints, or their packed weights stay in the user's cache. */
StenoTestFolder *steno_test_use_private_cache (void);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTestSpeech, steno_test_speech_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoTestFolder, steno_test_folder_free)

G_END_DECLS
