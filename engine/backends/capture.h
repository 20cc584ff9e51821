/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A card's record of which of its back-end streams are capturing a graph or command buffer.
 *
 * Each stream has a state: idle -> prepare -> begin -> end -> idle. Any other call is refused and
 * changes nothing. Move the state before the driver call that it stands for.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef struct StenoCaptureRecord StenoCaptureRecord;
typedef struct StenoCaptureState StenoCaptureState;
typedef struct StenoCaptureStatus StenoCaptureStatus;

typedef enum {
  STENO_CAPTURE_IDLE,
  STENO_CAPTURE_PREPARING,
  STENO_CAPTURE_RECORDING,
} StenoCapturePhase;

typedef enum {
  STENO_CAPTURE_END_REFUSED,   /* it was not recording */
  STENO_CAPTURE_END_COMPLETE,  /* keep the graph */
  STENO_CAPTURE_END_ABANDONED, /* ended by another than the owner: closed, with no graph */
} StenoCaptureEnd;

StenoCaptureRecord *steno_capture_record_new (void);
void steno_capture_record_free (StenoCaptureRecord *record);
/* A state for one more back-end stream. Only states write the record. */
StenoCaptureState *steno_capture_record_stream (StenoCaptureRecord *record);
/* The read-only view, which lives as long as the record. */
const StenoCaptureStatus *steno_capture_record_status (StenoCaptureRecord *record);
/* Calls @func, which would break an open capture, while there is none: now, or else when the last
 * one closes, on that thread. No capture is prepared while it runs. */
void steno_capture_record_defer (StenoCaptureRecord *record, GDestroyNotify func, gpointer data);
/* Waits until no capture is open and every deferred call has run. */
void steno_capture_record_drain (StenoCaptureRecord *record);

gboolean steno_capture_state_prepare (StenoCaptureState *state, gconstpointer owner);
gboolean steno_capture_state_begin (StenoCaptureState *state);
/* With COMPLETE or ABANDONED, @close (if any) is called with the outcome after the state has left
 * RECORDING and before deferred calls may run: the driver's end call belongs there. */
StenoCaptureEnd steno_capture_state_end (StenoCaptureState *state, gconstpointer owner,
    void (*close) (StenoCaptureEnd outcome, gpointer data), gpointer data);
/* Back to idle from any phase. */
void steno_capture_state_abort (StenoCaptureState *state);
StenoCapturePhase steno_capture_state_get_phase (const StenoCaptureState *state);
/* Aborts first. */
void steno_capture_state_free (StenoCaptureState *state);

/* Is any stream preparing or recording? One atomic load. */
gboolean steno_capture_status_is_active (const StenoCaptureStatus *status);
/* How many streams are in @phase. */
guint steno_capture_status_count (const StenoCaptureStatus *status, StenoCapturePhase phase);

G_END_DECLS
