/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The capture record: every call in every phase, deferred calls, and many threads at once.
 */
#include "backends/capture.h"

#define IDLE STENO_CAPTURE_IDLE
#define PREPARING STENO_CAPTURE_PREPARING
#define RECORDING STENO_CAPTURE_RECORDING

typedef enum {
  PREPARE,
  BEGIN,
  END,
  END_BY_OTHER,
  ABORT,
  N_CALLS
} Call;

static const gchar owner, stranger;

static gint
make_call (StenoCaptureState *state, Call call)
{
  switch (call) {
    case PREPARE:
      return steno_capture_state_prepare (state, &owner);
    case BEGIN:
      return steno_capture_state_begin (state);
    case ABORT:
      steno_capture_state_abort (state);
      return 0;
    default:
      return steno_capture_state_end (state, call == END ? &owner : &stranger, NULL, NULL);
  }
}

static StenoCaptureState *
state_in (StenoCaptureRecord *record, StenoCapturePhase phase)
{
  StenoCaptureState *state = steno_capture_record_stream (record);

  for (Call call = PREPARE; call < (Call) phase; call++)
    g_assert_true (make_call (state, call));
  return state;
}

static void
assert_counts (StenoCaptureRecord *record, guint n_idle, guint n_preparing, guint n_recording)
{
  const StenoCaptureStatus *status = steno_capture_record_status (record);

  g_assert_cmpuint (steno_capture_status_count (status, IDLE), ==, n_idle);
  g_assert_cmpuint (steno_capture_status_count (status, PREPARING), ==, n_preparing);
  g_assert_cmpuint (steno_capture_status_count (status, RECORDING), ==, n_recording);
  g_assert_cmpint (steno_capture_status_is_active (status), ==, n_preparing + n_recording > 0);
}

static void
test_every_call_in_every_phase (void)
{
  static const struct {
    gint result;
    StenoCapturePhase next;
  } table[][N_CALLS] = {
    [IDLE] = { { TRUE, PREPARING }, { FALSE, IDLE }, { STENO_CAPTURE_END_REFUSED, IDLE },
        { STENO_CAPTURE_END_REFUSED, IDLE }, { 0, IDLE } },
    [PREPARING] = { { FALSE, PREPARING }, { TRUE, RECORDING },
        { STENO_CAPTURE_END_REFUSED, PREPARING }, { STENO_CAPTURE_END_REFUSED, PREPARING },
        { 0, IDLE } },
    [RECORDING] = { { FALSE, RECORDING }, { FALSE, RECORDING },
        { STENO_CAPTURE_END_COMPLETE, IDLE }, { STENO_CAPTURE_END_ABANDONED, IDLE }, { 0, IDLE } },
  };
  StenoCaptureRecord *record = steno_capture_record_new ();

  for (StenoCapturePhase phase = IDLE; phase <= RECORDING; phase++) {
    for (Call call = PREPARE; call < N_CALLS; call++) {
      StenoCaptureState *state = state_in (record, phase);
      StenoCapturePhase next = table[phase][call].next;

      g_assert_cmpint (make_call (state, call), ==, table[phase][call].result);
      g_assert_cmpint (steno_capture_state_get_phase (state), ==, next);
      assert_counts (record, next == IDLE, next == PREPARING, next == RECORDING);
      steno_capture_state_free (state);
      assert_counts (record, 0, 0, 0);
    }
  }
  steno_capture_record_free (record);
}

static void
test_refused_prepare_keeps_the_owner (void)
{
  StenoCaptureRecord *record = steno_capture_record_new ();
  StenoCaptureState *state = state_in (record, RECORDING);

  g_assert_false (steno_capture_state_prepare (state, &stranger));
  g_assert_cmpint (make_call (state, END), ==, STENO_CAPTURE_END_COMPLETE);
  steno_capture_state_free (state);
  steno_capture_record_free (record);
}

typedef struct {
  StenoCaptureRecord *record;
  gint n_in_driver; /* captures that a driver would see as open */
  gint n_deferred;
  gint n_called;
} Shared;

static void
break_captures (gpointer data)
{
  Shared *shared = data;

  g_assert_cmpint (g_atomic_int_get (&shared->n_in_driver), ==, 0);
  g_thread_yield ();
  g_assert_false (steno_capture_status_is_active (steno_capture_record_status (shared->record)));
  g_atomic_int_inc (&shared->n_called);
}

static void
defer (Shared *shared)
{
  g_atomic_int_inc (&shared->n_deferred);
  steno_capture_record_defer (shared->record, break_captures, shared);
}

static void
close_and_defer (StenoCaptureEnd outcome, gpointer data)
{
  Shared *shared = data;

  assert_counts (shared->record, 1, 0, 0);
  defer (shared);
  g_assert_cmpint (shared->n_called, ==, 1);
}

static void
test_defer (void)
{
  Shared shared = { .record = steno_capture_record_new () };
  StenoCaptureState *first, *second;

  defer (&shared);
  g_assert_cmpint (shared.n_called, ==, 1);
  first = state_in (shared.record, PREPARING);
  second = state_in (shared.record, RECORDING);
  defer (&shared);
  steno_capture_state_free (first);
  g_assert_cmpint (shared.n_called, ==, 1);
  steno_capture_state_end (second, &owner, close_and_defer, &shared);
  g_assert_cmpint (shared.n_called, ==, 3);
  steno_capture_state_free (second);
  steno_capture_record_free (shared.record);
}

static void
close_in_driver (StenoCaptureEnd outcome, gpointer data)
{
  g_thread_yield ();
  g_atomic_int_add (&((Shared *) data)->n_in_driver, -1);
}

static gpointer
hammer (gpointer data)
{
  Shared *shared = data;
  const StenoCaptureStatus *status = steno_capture_record_status (shared->record);
  StenoCaptureState *state = steno_capture_record_stream (shared->record);

  for (guint i = 0; i < 1000; i++) {
    g_assert_true (steno_capture_state_prepare (state, state));
    g_assert_true (steno_capture_status_is_active (status));
    if (i % 5 == 0) {
      steno_capture_state_free (state);
      state = steno_capture_record_stream (shared->record);
    } else {
      g_assert_true (steno_capture_state_begin (state));
      g_atomic_int_inc (&shared->n_in_driver);
      g_assert_cmpuint (steno_capture_status_count (status, RECORDING), >, 0);
      steno_capture_state_end (state, i % 2 ? state : NULL, close_in_driver, shared);
    }
    if (i % 3 == 0)
      defer (shared);
    if (i % 100 == 0)
      steno_capture_record_drain (shared->record);
  }
  steno_capture_state_free (state);
  return NULL;
}

static void
test_threads (void)
{
  Shared shared = { .record = steno_capture_record_new () };
  GThread *threads[6];

  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    threads[i] = g_thread_new ("hammer", hammer, &shared);
  for (guint i = 0; i < G_N_ELEMENTS (threads); i++)
    g_thread_join (threads[i]);
  assert_counts (shared.record, 0, 0, 0);
  g_assert_cmpint (shared.n_called, ==, shared.n_deferred);
  steno_capture_record_free (shared.record);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/capture/every-call-in-every-phase", test_every_call_in_every_phase);
  g_test_add_func (
      "/capture/refused-prepare-keeps-the-owner", test_refused_prepare_keeps_the_owner);
  g_test_add_func ("/capture/defer", test_defer);
  g_test_add_func ("/capture/threads", test_threads);
  return g_test_run ();
}
