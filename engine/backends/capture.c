/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The capture record. Transitions take the record's lock; readers need only atomic loads.
 */
#include "backends/capture.h"

struct StenoCaptureStatus {
  gint n_active;
  gint n_in_phase[STENO_CAPTURE_RECORDING + 1];
};

struct StenoCaptureRecord {
  StenoCaptureStatus status;
  GMutex lock;
  GCond changed;
  guint n_open;     /* the active states, and those whose driver call is still closing */
  guint n_breaking; /* threads inside a call that would break a capture */
  GQueue deferred;
};

struct StenoCaptureState {
  StenoCaptureRecord *record;
  gint phase;
  gconstpointer owner;
};

typedef struct {
  GDestroyNotify func;
  gpointer data;
} Deferred;

StenoCaptureRecord *
steno_capture_record_new (void)
{
  StenoCaptureRecord *record = g_new0 (StenoCaptureRecord, 1);

  g_mutex_init (&record->lock);
  g_cond_init (&record->changed);
  return record;
}

void
steno_capture_record_free (StenoCaptureRecord *record)
{
  g_mutex_clear (&record->lock);
  g_cond_clear (&record->changed);
  g_free (record);
}

StenoCaptureState *
steno_capture_record_stream (StenoCaptureRecord *record)
{
  StenoCaptureState *state = g_new0 (StenoCaptureState, 1);

  state->record = record;
  g_atomic_int_inc (&record->status.n_in_phase[STENO_CAPTURE_IDLE]);
  return state;
}

const StenoCaptureStatus *
steno_capture_record_status (StenoCaptureRecord *record)
{
  return &record->status;
}

/* Called with the lock, which it drops around the call. */
static void
call_breaking (StenoCaptureRecord *record, GDestroyNotify func, gpointer data)
{
  record->n_breaking++;
  g_mutex_unlock (&record->lock);
  func (data);
  g_mutex_lock (&record->lock);
  record->n_breaking--;
  g_cond_broadcast (&record->changed);
}

void
steno_capture_record_defer (StenoCaptureRecord *record, GDestroyNotify func, gpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&record->lock);
  Deferred call = { .func = func, .data = data };

  if (record->n_open == 0)
    call_breaking (record, func, data);
  else
    g_queue_push_tail (&record->deferred, g_memdup2 (&call, sizeof call));
}

void
steno_capture_record_drain (StenoCaptureRecord *record)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&record->lock);

  while (record->n_open > 0 || record->n_breaking > 0)
    g_cond_wait (&record->changed, &record->lock);
}

/* Called with the lock. */
static void
close_capture (StenoCaptureRecord *record)
{
  record->n_open--;
  while (record->n_open == 0 && !g_queue_is_empty (&record->deferred)) {
    g_autofree Deferred *call = g_queue_pop_head (&record->deferred);

    call_breaking (record, call->func, call->data);
  }
  g_cond_broadcast (&record->changed);
}

/* Called with the lock. */
static void
publish (StenoCaptureState *state, StenoCapturePhase phase)
{
  StenoCaptureStatus *status = &state->record->status;

  g_atomic_int_add (
      &status->n_active, (phase != STENO_CAPTURE_IDLE) - (state->phase != STENO_CAPTURE_IDLE));
  g_atomic_int_inc (&status->n_in_phase[phase]);
  g_atomic_int_add (&status->n_in_phase[state->phase], -1);
  g_atomic_int_set (&state->phase, phase);
}

gboolean
steno_capture_state_prepare (StenoCaptureState *state, gconstpointer owner)
{
  StenoCaptureRecord *record = state->record;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&record->lock);

  while (record->n_breaking > 0)
    g_cond_wait (&record->changed, &record->lock);
  if (state->phase != STENO_CAPTURE_IDLE)
    return FALSE;
  record->n_open++;
  state->owner = owner;
  publish (state, STENO_CAPTURE_PREPARING);
  return TRUE;
}

gboolean
steno_capture_state_begin (StenoCaptureState *state)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&state->record->lock);

  if (state->phase != STENO_CAPTURE_PREPARING)
    return FALSE;
  publish (state, STENO_CAPTURE_RECORDING);
  return TRUE;
}

StenoCaptureEnd
steno_capture_state_end (StenoCaptureState *state, gconstpointer owner,
    void (*close) (StenoCaptureEnd outcome, gpointer data), gpointer data)
{
  StenoCaptureRecord *record = state->record;
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&record->lock);
  StenoCaptureEnd outcome =
      owner == state->owner ? STENO_CAPTURE_END_COMPLETE : STENO_CAPTURE_END_ABANDONED;

  if (state->phase != STENO_CAPTURE_RECORDING)
    return STENO_CAPTURE_END_REFUSED;
  publish (state, STENO_CAPTURE_IDLE);
  if (close) {
    g_mutex_unlock (&record->lock);
    close (outcome, data);
    g_mutex_lock (&record->lock);
  }
  close_capture (record);
  return outcome;
}

void
steno_capture_state_abort (StenoCaptureState *state)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&state->record->lock);

  if (state->phase == STENO_CAPTURE_IDLE)
    return;
  publish (state, STENO_CAPTURE_IDLE);
  close_capture (state->record);
}

StenoCapturePhase
steno_capture_state_get_phase (const StenoCaptureState *state)
{
  return g_atomic_int_get (&state->phase);
}

void
steno_capture_state_free (StenoCaptureState *state)
{
  steno_capture_state_abort (state);
  g_atomic_int_add (&state->record->status.n_in_phase[STENO_CAPTURE_IDLE], -1);
  g_free (state);
}

gboolean
steno_capture_status_is_active (const StenoCaptureStatus *status)
{
  return g_atomic_int_get (&status->n_active) > 0;
}

guint
steno_capture_status_count (const StenoCaptureStatus *status, StenoCapturePhase phase)
{
  return (guint) g_atomic_int_get (&status->n_in_phase[phase]);
}
