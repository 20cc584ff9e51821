/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/mel.h"

#include "steno.h"

#include <math.h>

#define N_BINS (STENO_MEL_SPAN / 2 + 1)
#define RANGE_LOG10 8.0f

/* The 400-point transform is two rounds of 20-point ones, written as products of small matrices so
 * that the compiler turns them into vector code on any CPU. */
#define RADIX 20
#define N_OUTER (RADIX / 2 + 1)

typedef struct {
  float re[RADIX];
  float im[RADIX];
} Row;

typedef struct {
  guint first_bin;
  guint n_bins;
  const float *weights;
} Band;

struct StenoMel {
  float window[STENO_MEL_SPAN];
  Row roots[RADIX];          /* exp (-2 pi i j k / 20) */
  Row twiddles[RADIX];       /* exp (-2 pi i j k / 400) */
  float weights[2 * N_BINS]; /* no bin lies under more than two triangles */
  guint n_bands;
  Band bands[];
};

/* Slaney's scale: linear up to 1 kHz (15 mel), logarithmic above. */
static double
mel_to_hz (double mel)
{
  return mel < 15 ? mel * 1000 / 15 : 1000 * pow (6.4, (mel - 15) / 27);
}

static void
make_bands (StenoMel *mel)
{
  const double top_mel = 15 + 27 * log (STENO_SAMPLE_RATE / 2000.0) / log (6.4);
  const double spacing = top_mel / (mel->n_bands + 1);
  float *weight = mel->weights;

  for (guint i = 0; i < mel->n_bands; i++) {
    double low = mel_to_hz (i * spacing), peak = mel_to_hz ((i + 1) * spacing);
    double high = mel_to_hz ((i + 2) * spacing);
    Band *band = &mel->bands[i];

    band->weights = weight;
    for (guint bin = 0; bin < N_BINS; bin++) {
      double hz = (double) bin * STENO_SAMPLE_RATE / STENO_MEL_SPAN;
      double height = MIN ((hz - low) / (peak - low), (high - hz) / (high - peak));

      if (height <= 0)
        continue;
      if (band->n_bins++ == 0)
        band->first_bin = bin;
      *weight++ = (float) (height * 2 / (high - low));
    }
  }
}

static void
make_roots (Row *rows, guint period)
{
  for (guint j = 0; j < RADIX; j++) {
    for (guint k = 0; k < RADIX; k++) {
      rows[j].re[k] = (float) cos (2 * G_PI * j * k / period);
      rows[j].im[k] = (float) -sin (2 * G_PI * j * k / period);
    }
  }
}

StenoMel *
steno_mel_new (guint n_mels)
{
  StenoMel *mel = g_malloc0 (sizeof *mel + n_mels * sizeof (Band));

  for (guint i = 0; i < STENO_MEL_SPAN; i++)
    mel->window[i] = (float) (0.5 - 0.5 * cos (2 * G_PI * i / STENO_MEL_SPAN));
  make_roots (mel->roots, RADIX);
  make_roots (mel->twiddles, STENO_MEL_SPAN);
  mel->n_bands = n_mels;
  make_bands (mel);
  return mel;
}

void
steno_mel_free (StenoMel *mel)
{
  g_free (mel);
}

guint
steno_mel_get_n_bands (const StenoMel *mel)
{
  return mel->n_bands;
}

/* The transform of samples j, j + 20, j + 40..., times its twiddles. */
static void
transform_column (const StenoMel *mel, const float *samples, guint j, Row *out)
{
  Row sum = { 0 };

  for (guint i = 0; i < RADIX; i++) {
    float x = samples[i * RADIX + j] * mel->window[i * RADIX + j];

#pragma GCC unroll 20
    for (guint k = 0; k < RADIX; k++) {
      sum.re[k] += x * mel->roots[i].re[k];
      sum.im[k] += x * mel->roots[i].im[k];
    }
  }
  for (guint k = 0; k < RADIX; k++) {
    out->re[k] = sum.re[k] * mel->twiddles[j].re[k] - sum.im[k] * mel->twiddles[j].im[k];
    out->im[k] = sum.re[k] * mel->twiddles[j].im[k] + sum.im[k] * mel->twiddles[j].re[k];
  }
}

/* The power of bins 20 outer to 20 outer + 19. */
static void
combine_columns (const StenoMel *mel, const Row *columns, guint outer, float *power)
{
  Row sum = { 0 };

  for (guint j = 0; j < RADIX; j++) {
    float re = mel->roots[outer].re[j], im = mel->roots[outer].im[j];

#pragma GCC unroll 20
    for (guint k = 0; k < RADIX; k++) {
      sum.re[k] += re * columns[j].re[k] - im * columns[j].im[k];
      sum.im[k] += re * columns[j].im[k] + im * columns[j].re[k];
    }
  }
  for (guint k = 0; k < RADIX; k++)
    power[k] = sum.re[k] * sum.re[k] + sum.im[k] * sum.im[k];
}

void
steno_mel_get_power (const StenoMel *mel, const float *samples, float *power)
{
  Row columns[RADIX];
  float spectrum[N_OUTER * RADIX];

  for (guint j = 0; j < RADIX; j++)
    transform_column (mel, samples, j, &columns[j]);
  for (gsize outer = 0; outer < N_OUTER; outer++)
    combine_columns (mel, columns, outer, spectrum + outer * RADIX);

  for (guint i = 0; i < mel->n_bands; i++) {
    const Band *band = &mel->bands[i];
    float sum = 0;

    for (guint bin = 0; bin < band->n_bins; bin++)
      sum += band->weights[bin] * spectrum[band->first_bin + bin];
    power[i] = sum;
  }
}

void
steno_mel_normalize (
    const float *power, gsize count, float level_log10, float target_log10, float *out)
{
  const float least = powf (10, level_log10 - RANGE_LOG10);
  const float offset = target_log10 - level_log10 + 4;

  for (gsize i = 0; i < count; i++)
    out[i] = (logf (MAX (power[i], least)) * (float) (1 / G_LN10) + offset) / 4;
}
