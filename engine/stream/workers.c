/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "stream/workers.h"

#include "base/log.h"
#include "base/wait.h"

/* A decoder pass for this many streams takes little longer than for one. */
#define WORKERS_PER_LANE 4

typedef enum {
  TASK_CONFIGURE,
  TASK_FEED,
  TASK_END_TURN,
  TASK_CLOSE,
} TaskKind;

typedef struct {
  TaskKind kind;
  StenoChunkOptions options;
  StenoChunkEnd end;
  gsize n_samples;
  float samples[];
} Task;

typedef struct {
  guint64 start_ns;
  GQueue tasks;   /* the first stays while it is under way */
  GQueue results; /* StenoChunkResult */
  gboolean is_taken;
  gboolean is_done;
  GError *error; /* comes after the results */
} Chunk;

typedef struct {
  StenoWorkers *all;
  StenoStream *stream;
  GThread *thread;
  guint64 pause_ns;
} Worker;

struct StenoWorkers {
  StenoContext *context;
  const StenoModel *model;
  gchar *model_name;
  StenoStreamOptions options; /* the caller's, less those that each chunk sets */
  guint limit;
  guint64 step_ns;
  gint is_live; /* atomic */
  GCancellable *stop;

  GMutex lock;
  GCond has_work;
  GCond has_progress;
  GPtrArray *workers;
  GQueue chunks;
  guint n_open; /* chunks that are not done */
  guint n_busy; /* workers that have a chunk */
  gboolean is_closing;
  GPtrArray *warnings; /* GError, each once */
  guint n_warned;
};

static void
free_task (gpointer data)
{
  Task *task = data;

  g_free (task->options.language);
  g_free (task->options.prompt);
  g_free (task);
}

static void
free_chunk (gpointer data)
{
  Chunk *chunk = data;

  g_queue_clear_full (&chunk->tasks, free_task);
  g_queue_clear_full (&chunk->results, g_free);
  g_clear_error (&chunk->error);
  g_free (chunk);
}

/* A worker's thread */

static void
keep_warning (const GError *warning, gpointer user_data)
{
  StenoWorkers *self = user_data;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  for (guint i = 0; i < self->warnings->len; i++) {
    if (g_str_equal (((const GError *) self->warnings->pdata[i])->message, warning->message))
      return;
  }
  g_ptr_array_add (self->warnings, g_error_copy (warning));
}

static void
apply_task (Worker *worker, const Task *task)
{
  const StenoChunkOptions *options = &task->options;

  switch (task->kind) {
    case TASK_CONFIGURE:
      steno_stream_apply_options (worker->stream,
          &(StenoStreamOptions){ .language = options->language,
              .initial_prompt = options->prompt,
              .task = options->task,
              .end_of_turn_ms = options->end_of_turn_ms });
      worker->pause_ns =
          (options->end_of_turn_ms ? options->end_of_turn_ms : STENO_PAUSE_MS) * (guint64) 1000000;
      break;
    case TASK_FEED:
      steno_stream_set_live (worker->stream, g_atomic_int_get (&worker->all->is_live));
      steno_stream_feed (worker->stream, task->samples, task->n_samples);
      break;
    case TASK_END_TURN:
      steno_stream_end_turn (worker->stream);
      break;
    case TASK_CLOSE:
      steno_stream_finish (worker->stream);
      break;
  }
}

static gboolean
run_task (Worker *worker, Chunk *chunk, const Task *task, GError **error)
{
  StenoWorkers *self = worker->all;
  const StenoResult *result;

  apply_task (worker, task);
  while (steno_stream_update (worker->stream, &result, self->stop, error)) {
    StenoChunkResult *copy;

    if (!result)
      return TRUE;
    copy = steno_chunk_result_new (result, chunk->start_ns);
    copy->end = task->end;
    copy->pause_ns = worker->pause_ns;
    g_mutex_lock (&self->lock);
    g_queue_push_tail (&chunk->results, copy);
    if (chunk == g_queue_peek_head (&self->chunks))
      g_cond_signal (&self->has_progress);
    g_mutex_unlock (&self->lock);
  }
  return FALSE;
}

/* Called with the lock. */
static void
run_chunk (Worker *worker, Chunk *chunk)
{
  StenoWorkers *self = worker->all;

  chunk->is_taken = TRUE;
  self->n_busy++;
  while (!chunk->is_done && !g_cancellable_is_cancelled (self->stop)) {
    const Task *task = g_queue_peek_head (&chunk->tasks);
    GError *error = NULL;

    if (!task) {
      g_cond_signal (&self->has_progress);
      g_cond_wait (&self->has_work, &self->lock);
      continue;
    }
    g_mutex_unlock (&self->lock);
    run_task (worker, chunk, task, &error);
    g_mutex_lock (&self->lock);
    chunk->error = error;
    chunk->is_done = error || task->kind == TASK_CLOSE;
    free_task (g_queue_pop_head (&chunk->tasks));
  }
  self->n_busy--;
  self->n_open--;
  g_cond_signal (&self->has_progress);
}

static Chunk *
find_waiting_chunk (StenoWorkers *self)
{
  for (const GList *link = self->chunks.head; link; link = link->next) {
    if (!((Chunk *) link->data)->is_taken)
      return link->data;
  }
  return NULL;
}

static gpointer
work (gpointer data)
{
  Worker *worker = data;
  StenoWorkers *self = worker->all;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  while (!self->is_closing) {
    Chunk *chunk = find_waiting_chunk (self);

    if (!chunk) {
      g_cond_wait (&self->has_work, &self->lock);
      continue;
    }
    steno_stream_reset (worker->stream);
    run_chunk (worker, chunk);
  }
  return NULL;
}

/* The caller's thread */

static void
give_warnings (StenoWorkers *self)
{
  g_mutex_lock (&self->lock);
  while (self->options.warning && self->n_warned < self->warnings->len) {
    const GError *warning = self->warnings->pdata[self->n_warned++];

    g_mutex_unlock (&self->lock);
    self->options.warning (warning, self->options.user_data);
    g_mutex_lock (&self->lock);
  }
  g_mutex_unlock (&self->lock);
}

/* A worker that packs, after its device has failed, is not on the thread that the caller expects.
 */
static void
show_packing (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  const StenoWorkers *self = user_data;

  if (self->step_ns == 0)
    self->options.pack_progress (file, done_bytes, total_bytes, self->options.user_data);
}

static gboolean
add_worker (StenoWorkers *self, GCancellable *cancellable, GError **error)
{
  StenoStreamOptions options = self->options;
  g_autofree Worker *worker = g_new0 (Worker, 1);

  options.warning = keep_warning;
  options.pack_progress = options.pack_progress ? show_packing : NULL;
  options.user_data = worker->all = self;
  worker->stream =
      steno_serial_stream_new (self->context, self->model, &options, cancellable, error);
  if (!worker->stream)
    return FALSE;
  if (self->step_ns == 0)
    self->step_ns = steno_stream_get_step_ns (worker->stream);
  worker->thread = g_thread_try_new ("steno-chunk", work, worker, error);
  if (!worker->thread) {
    steno_stream_free (worker->stream);
    return FALSE;
  }
  g_mutex_lock (&self->lock);
  g_ptr_array_add (self->workers, g_steal_pointer (&worker));
  g_mutex_unlock (&self->lock);
  return TRUE;
}

StenoWorkers *
steno_workers_new (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, guint max_workers, GCancellable *cancellable, GError **error)
{
  StenoWorkers *self = g_new (StenoWorkers, 1);
  StenoStats stats;
  gboolean is_ok;

  *self = (StenoWorkers){
    .context = steno_context_ref (context),
    .model = model,
    .options = *options,
    .stop = g_cancellable_new (),
    .workers = g_ptr_array_new_with_free_func (g_free),
    .warnings = g_ptr_array_new_with_free_func ((GDestroyNotify) g_error_free),
  };
  self->options.model = self->model_name = g_strdup (options->model);
  self->options.language = self->options.initial_prompt = NULL;
  self->options.task = STENO_TASK_TRANSCRIBE;
  g_mutex_init (&self->lock);
  g_cond_init (&self->has_work);
  g_cond_init (&self->has_progress);
  is_ok = add_worker (self, cancellable, error);
  give_warnings (self);
  if (!is_ok) {
    steno_workers_free (self);
    return NULL;
  }
  steno_workers_get_stats (self, &stats);
  self->limit = MIN (WORKERS_PER_LANE * (guint) stats.n_lanes, max_workers);
  return self;
}

void
steno_workers_reset (StenoWorkers *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  g_cancellable_cancel (self->stop);
  g_cond_broadcast (&self->has_work);
  while (self->n_busy > 0)
    g_cond_wait (&self->has_progress, &self->lock);
  g_queue_clear_full (&self->chunks, free_chunk);
  self->n_open = 0;
  g_cancellable_reset (self->stop);
}

void
steno_workers_free (StenoWorkers *self)
{
  steno_workers_reset (self);
  g_mutex_lock (&self->lock);
  self->is_closing = TRUE;
  g_cond_broadcast (&self->has_work);
  g_mutex_unlock (&self->lock);
  for (guint i = 0; i < self->workers->len; i++) {
    const Worker *worker = self->workers->pdata[i];

    g_thread_join (worker->thread);
    steno_stream_free (worker->stream);
  }
  g_ptr_array_unref (self->workers);
  g_ptr_array_unref (self->warnings);
  g_cond_clear (&self->has_progress);
  g_cond_clear (&self->has_work);
  g_mutex_clear (&self->lock);
  g_object_unref (self->stop);
  steno_context_unref (self->context);
  g_free (self->model_name);
  g_free (self);
}

guint
steno_workers_get_limit (StenoWorkers *self)
{
  return self->limit;
}

guint64
steno_workers_get_step_ns (StenoWorkers *self)
{
  return self->step_ns;
}

void
steno_workers_set_live (StenoWorkers *self, gboolean live)
{
  g_atomic_int_set (&self->is_live, live);
}

void
steno_workers_get_stats (StenoWorkers *self, StenoStats *stats)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  steno_stream_get_stats (((const Worker *) self->workers->pdata[0])->stream, stats);
  for (guint i = 1; i < self->workers->len; i++) {
    StenoStats more;

    steno_stream_get_stats (((const Worker *) self->workers->pdata[i])->stream, &more);
    stats->audio_ns += more.audio_ns;
    stats->compute_ns += more.compute_ns;
    stats->plans_compiled += more.plans_compiled;
    stats->plan_cache_hits += more.plan_cache_hits;
    stats->captures += more.captures;
    stats->replays += more.replays;
    stats->encoder_passes += more.encoder_passes;
    stats->encoder_rows += more.encoder_rows;
    stats->decoder_passes += more.decoder_passes;
    stats->decoder_rows += more.decoder_rows;
    stats->dispatches += more.dispatches;
    stats->bytes_moved += more.bytes_moved;
    stats->missed_ns += more.missed_ns;
  }
}

void
steno_workers_open_chunk (StenoWorkers *self, guint64 start_ns)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Chunk *chunk = g_new (Chunk, 1);

  steno_debug ("a chunk starts at %.2f s", (gdouble) start_ns / 1e9);
  *chunk = (Chunk){ .start_ns = start_ns };
  g_queue_push_tail (&self->chunks, chunk);
  self->n_open++;
}

static void
queue_task (StenoWorkers *self, Task head, const float *samples)
{
  Task *task = g_malloc (sizeof (Task) + head.n_samples * sizeof (float));
  Chunk *chunk;

  *task = head;
  if (samples)
    memcpy (task->samples, samples, head.n_samples * sizeof (float));
  g_mutex_lock (&self->lock);
  chunk = g_queue_peek_tail (&self->chunks);
  if (g_queue_is_empty (&chunk->tasks))
    g_cond_broadcast (&self->has_work);
  g_queue_push_tail (&chunk->tasks, task);
  g_mutex_unlock (&self->lock);
}

void
steno_workers_configure (StenoWorkers *self, const StenoChunkOptions *options)
{
  Task task = { .kind = TASK_CONFIGURE, .options = *options };

  task.options.language = g_strdup (options->language);
  task.options.prompt = g_strdup (options->prompt);
  queue_task (self, task, NULL);
}

void
steno_workers_feed (StenoWorkers *self, const float *samples, gsize n_samples)
{
  queue_task (self, (Task){ .kind = TASK_FEED, .n_samples = n_samples }, samples);
}

void
steno_workers_end_turn (StenoWorkers *self)
{
  queue_task (self, (Task){ .kind = TASK_END_TURN }, NULL);
}

void
steno_workers_close_chunk (StenoWorkers *self, StenoChunkEnd end)
{
  queue_task (self, (Task){ .kind = TASK_CLOSE, .end = end }, NULL);
}

/* If there is no room for another worker, those that there are give the same words. */
static void
add_workers (StenoWorkers *self, GCancellable *cancellable)
{
  g_autoptr (GError) error = NULL;
  guint n_wanted;

  g_mutex_lock (&self->lock);
  n_wanted = MIN (self->n_open, self->limit);
  g_mutex_unlock (&self->lock);
  while (self->workers->len < n_wanted && add_worker (self, cancellable, &error))
    continue;
  if (error && !g_cancellable_is_cancelled (cancellable)) {
    steno_debug ("going on with %u workers: %s", self->workers->len, error->message);
    self->limit = self->workers->len;
  }
}

static gboolean
take_result (StenoWorkers *self, gboolean wait, StenoChunkResult **result,
    GCancellable *cancellable, GError **error)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  Chunk *chunk;

  while ((chunk = g_queue_peek_head (&self->chunks)) &&
      !(*result = g_queue_pop_head (&chunk->results))) {
    if (chunk->error) {
      g_propagate_error (error, g_error_copy (chunk->error));
      return FALSE;
    }
    if (chunk->is_done)
      free_chunk (g_queue_pop_head (&self->chunks));
    else if (!wait || g_queue_is_empty (&chunk->tasks))
      break;
    else if (!steno_wait (&self->has_progress, &self->lock, cancellable, error))
      return FALSE;
  }
  return TRUE;
}

gboolean
steno_workers_take (StenoWorkers *self, gboolean wait, StenoChunkResult **result,
    GCancellable *cancellable, GError **error)
{
  gboolean is_ok;

  *result = NULL;
  add_workers (self, cancellable);
  is_ok = !g_cancellable_set_error_if_cancelled (cancellable, error) &&
      take_result (self, wait, result, cancellable, error);
  give_warnings (self);
  return is_ok;
}
