/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Transcribing for the stream-level tests.
 */
#include "listener.h"

#define PIECE (STENO_SAMPLE_RATE / 10)

_Thread_local gboolean listener_is_busy;

void
listener_open (Listener *listener, StenoContext *context, const StenoStreamOptions *options,
    const float *samples, gsize n_samples)
{
  g_autoptr (GError) error = NULL;

  *listener = (Listener){ .stream = steno_stream_new (context, options, NULL, &error),
    .samples = samples,
    .n_samples = n_samples };
  g_assert_no_error (error);
}

static void
take_word (Listener *listener, const StenoWord *word)
{
  g_assert_cmpuint (word->start_ns, >=, listener->end_ns);
  listener->end_ns = word->end_ns;
  g_strlcat (listener->text, word->space_before ? " " : "", sizeof listener->text);
  g_strlcat (listener->text, word->text, sizeof listener->text);
  listener->digest = listener->digest * 31 + g_str_hash (word->text) +
      g_int64_hash (&word->start_ns) + g_int64_hash (&word->end_ns) +
      g_double_hash (&word->confidence);
}

static void
drain (Listener *listener)
{
  const StenoResult *result;
  GError *error = NULL;

  while (steno_stream_update (listener->stream, &result, NULL, &error) && result)
    for (guint i = 0; i < result->n_final; i++)
      take_word (listener, &result->words[i]);
  g_assert_no_error (error);
}

void
listener_transcribe (Listener *listener)
{
  *listener = (Listener){
    .stream = listener->stream, .samples = listener->samples, .n_samples = listener->n_samples
  };
  steno_stream_reset (listener->stream);
  listener_is_busy = TRUE;
  for (gsize at = 0; at < listener->n_samples; at += PIECE) {
    steno_stream_feed (
        listener->stream, listener->samples + at, MIN (PIECE, listener->n_samples - at));
    drain (listener);
  }
  steno_stream_finish (listener->stream);
  drain (listener);
  listener_is_busy = FALSE;
}

static gpointer
transcribe_in_thread (gpointer listener)
{
  listener_transcribe (listener);
  return NULL;
}

void
listeners_transcribe (Listener *listeners, guint n_listeners)
{
  g_autofree GThread **threads = g_new (GThread *, n_listeners);

  for (guint i = 0; i < n_listeners; i++)
    threads[i] = g_thread_new ("listener", transcribe_in_thread, &listeners[i]);
  for (guint i = 0; i < n_listeners; i++)
    g_thread_join (threads[i]);
}

StenoStats
listener_get_stats (Listener *listener)
{
  StenoStats stats;

  steno_stream_get_stats (listener->stream, &stats);
  return stats;
}

void
listener_close (Listener *listener)
{
  g_clear_pointer (&listener->stream, steno_stream_free);
}
