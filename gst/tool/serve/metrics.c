/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The counters in Prometheus's text format.
 */
#include "gst/tool/serve/metrics.h"

/* The last bucket has no bound. */
static const gdouble bounds_s[STENO_N_DELAY_BUCKETS - 1] = { 0.05, 0.1, 0.15, 0.3, 0.5, 0.75, 1,
  1.5, 2.5, 5, 10 };

const gchar *
steno_protocol_get_name (StenoProtocol protocol)
{
  static const gchar *const names[STENO_N_PROTOCOLS] = {
    [STENO_PROTOCOL_RAW] = "tcp",
    [STENO_PROTOCOL_HTTP] = "http",
    [STENO_PROTOCOL_REALTIME] = "realtime",
    [STENO_PROTOCOL_WYOMING] = "wyoming",
  };
  return names[protocol];
}

void
steno_histogram_add (StenoHistogram *self, gdouble delay_s)
{
  guint bucket = 0;

  while (bucket < G_N_ELEMENTS (bounds_s) && delay_s > bounds_s[bucket])
    bucket++;
  self->counts[bucket]++;
  self->sum_s += MAX (delay_s, 0);
}

void
steno_metrics_append_head (GString *text, const gchar *name, const gchar *type, const gchar *help)
{
  g_string_append_printf (text, "# HELP steno_%s %s\n# TYPE steno_%s %s\n", name, help, name, type);
}

void
steno_metrics_append_value (
    GString *text, const gchar *name, const gchar *type, const gchar *help, gdouble value)
{
  steno_metrics_append_head (text, name, type, help);
  g_string_append_printf (text, "steno_%s %.12g\n", name, value);
}

static void
append_by_protocol (GString *text, const gchar *name, const gchar *type, const gchar *help,
    const guint64 counts[STENO_N_PROTOCOLS])
{
  steno_metrics_append_head (text, name, type, help);
  for (guint protocol = 0; protocol < STENO_N_PROTOCOLS; protocol++) {
    g_string_append_printf (text, "steno_%s{protocol=\"%s\"} %" G_GUINT64_FORMAT "\n", name,
        steno_protocol_get_name (protocol), counts[protocol]);
  }
}

/* A series that appears with its first event has no rate then, so the one that matters most to an
 * alert, @always, is there from the start. */
static void
append_faults (GString *text, const gchar *name, const gchar *help,
    const guint64 counts[STENO_N_PROTOCOLS][STENO_N_FAULTS], StenoFault always)
{
  steno_metrics_append_head (text, name, "counter", help);
  for (guint protocol = 0; protocol < STENO_N_PROTOCOLS; protocol++) {
    for (guint fault = 0; fault < STENO_N_FAULTS; fault++) {
      if (counts[protocol][fault] == 0 && fault != always)
        continue;
      g_string_append_printf (text, "steno_%s{protocol=\"%s\",code=\"%s\"} %" G_GUINT64_FORMAT "\n",
          name, steno_protocol_get_name (protocol), steno_fault_get_code (fault),
          counts[protocol][fault]);
    }
  }
}

static void
append_histogram (GString *text, const gchar *name, const gchar *help, const StenoHistogram *self)
{
  guint64 count = 0;

  steno_metrics_append_head (text, name, "histogram", help);
  for (guint i = 0; i < STENO_N_DELAY_BUCKETS; i++) {
    g_autofree gchar *bound =
        i < G_N_ELEMENTS (bounds_s) ? g_strdup_printf ("%g", bounds_s[i]) : g_strdup ("+Inf");

    count += self->counts[i];
    g_string_append_printf (
        text, "steno_%s_bucket{le=\"%s\"} %" G_GUINT64_FORMAT "\n", name, bound, count);
  }
  g_string_append_printf (text, "steno_%s_sum %.12g\nsteno_%s_count %" G_GUINT64_FORMAT "\n", name,
      self->sum_s, name, count);
}

void
steno_metrics_append (const StenoMetrics *self, GString *text)
{
  append_by_protocol (text, "streams", "gauge", "Streams being transcribed.", self->n_streams);
  append_by_protocol (
      text, "started_streams_total", "counter", "Streams that were admitted.", self->n_started);
  append_faults (text, "refusals_total", "Clients turned away before any transcription.",
      self->n_refused, STENO_FAULT_BUSY);
  append_faults (text, "dropped_streams_total", "Streams that ended in an error.", self->n_dropped,
      STENO_FAULT_FAILED);
  steno_metrics_append_value (text, "audio_seconds_total", "counter", "Audio transcribed.",
      (gdouble) self->audio_ns * 1e-9);
  steno_metrics_append_value (text, "compute_seconds_total", "counter",
      "Time that a lane of a device spent on it.", (gdouble) self->compute_ns * 1e-9);
  steno_metrics_append_value (text, "skipped_audio_seconds_total", "counter",
      "Live audio that was received, and cleared or cut off before its words were final.",
      (gdouble) self->skipped_ns * 1e-9);
  append_histogram (text, "word_delay_seconds",
      "From the end of a word of live audio to its final text.", &self->word_delay);
  append_histogram (text, "commit_delay_seconds",
      "From a commit or audio-stop to the turn's final text.", &self->commit_delay);
}
