/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What a server counts, and Prometheus's text format. The service's lock guards it.
 */
#pragma once

#include "gst/tool/serve/fault.h"

typedef enum {
  STENO_PROTOCOL_RAW,
  STENO_PROTOCOL_HTTP,
  STENO_PROTOCOL_REALTIME,
  STENO_PROTOCOL_WYOMING,
  STENO_N_PROTOCOLS,
} StenoProtocol;

#define STENO_N_DELAY_BUCKETS 12

typedef struct {
  guint64 counts[STENO_N_DELAY_BUCKETS]; /* not cumulative */
  gdouble sum_s;
} StenoHistogram;

typedef struct {
  guint64 n_streams[STENO_N_PROTOCOLS];
  guint64 n_started[STENO_N_PROTOCOLS];
  guint64 n_refused[STENO_N_PROTOCOLS][STENO_N_FAULTS];
  guint64 n_dropped[STENO_N_PROTOCOLS][STENO_N_FAULTS];
  guint64 audio_ns;
  guint64 compute_ns;
  guint64 skipped_ns;
  StenoHistogram word_delay;
  StenoHistogram commit_delay;
} StenoMetrics;

const gchar *steno_protocol_get_name (StenoProtocol protocol);
void steno_histogram_add (StenoHistogram *self, gdouble delay_s);

void steno_metrics_append (const StenoMetrics *self, GString *text);
/* The lines that go before a metric's samples. @name lacks its prefix. */
void steno_metrics_append_head (
    GString *text, const gchar *name, const gchar *type, const gchar *help);
void steno_metrics_append_value (
    GString *text, const gchar *name, const gchar *type, const gchar *help, gdouble value);
