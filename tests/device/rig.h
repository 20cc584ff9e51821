/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the device tests share: the mock cards, and a toy network with streams to run on it.
 */
#pragma once

#include "device/device.h"
#include "device/seat.h"
#include "mock.h"

/* Calls g_test_init, and points the registry at the mock modules alone. */
void rig_init (int *argc, char ***argv);

/* Opens the mock module of @kind. */
Mock *rig_get_mock (StenoBackendKind kind);
/* Makes the three cards of the "other" kind well-behaved, unchecked and untimed again. */
MockCard *rig_reset_cards (void);
/* The registry's view of one of them. */
StenoCard *rig_get_card (guint number);
void rig_keep_only_first_card (void);
/* The number in a name such as "other:2 mock". */
guint rig_card_number (const gchar *name);

/* Runs the test again in a process of its own, where this returns TRUE. */
gboolean rig_in_fresh_process (void);
void rig_assert_error (const GError *error, StenoError code, const gchar *pattern);

/* A clock for steno_scheduler_set_clock, which moves only when told to. */
gint64 rig_read_clock (void);
void rig_advance_clock (gint us);

#define RIG_WAIT_UNTIL(condition)                                                                  \
  for (gint64 end_us = g_get_monotonic_time () + 60 * G_TIME_SPAN_SECOND; !(condition);            \
       g_usleep (200))                                                                             \
  g_assert_cmpint (g_get_monotonic_time (), <, end_us)

/* Counts the warnings of a stream, and keeps the last. */
typedef struct {
  guint count;
  gchar last[256];
} RigWarnings;

void rig_options_init (StenoStreamOptions *options, StenoBackendKind kind, RigWarnings *warnings);

/* The toy network: an encoder of frames, and a decoder of tokens that attends to it. */

#define TOY_WIDTH 64
#define TOY_MAX_ROWS 64
#define TOY_MAX_PICKS 12
#define TOY_N_BANDS 8

enum {
  TOY_ENCODER,
  TOY_DECODER
};

extern const StenoNetwork toy_network;

/* A job with its memory. Seeds give the inputs. */
typedef struct {
  StenoJob job;
  float frames[(2 * TOY_MAX_ROWS + 3) * TOY_N_BANDS];
  gint32 tokens[TOY_MAX_ROWS];
  guint32 picks[TOY_MAX_PICKS];
  float output[TOY_MAX_ROWS * TOY_WIDTH];
} ToyJob;

/* The decoder picks its last @n_picks rows, and sees the encoder's first row. */
void toy_job_init (ToyJob *toy, guint stage, guint n_rows, guint n_picks, guint seed);
StenoSeat *toy_seat_new (StenoContext *context, const StenoStreamOptions *options);
StenoStats toy_seat_get_stats (StenoSeat *seat);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoSeat, steno_seat_free)
