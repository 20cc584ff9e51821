/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/mel.h"

#include "steno.h"

#include <math.h>

#define MAX_BINS 257
#define RANGE_LOG10 8.0f

/* The transform is two rounds of small ones, 400 as 20 x 20 and 512 as 32 x 16, written as products
 * of matrices so that the compiler turns them into vector code on any CPU. */
#define MAX_RADIX 32
#define INNER_RADIX(n_points) ((n_points) == STENO_MEL_SPAN ? 20u : 32u)
#define SPECIALISED static inline __attribute__ ((always_inline))
/* Unrolled, the sums stay in registers. Under ASan that takes minutes to compile. */
#ifdef __SANITIZE_ADDRESS__
#define UNROLLED
#else
#define UNROLLED _Pragma ("GCC unroll 32")
#endif

typedef struct {
  float re[MAX_RADIX];
  float im[MAX_RADIX];
} Row;

typedef struct {
  guint first_bin;
  guint n_bins;
  const float *weights;
  float flatness; /* one over the pre-emphasis's gain */
} Band;

struct StenoMel {
  StenoMelSpec spec;
  float window[STENO_MEL_SPAN];
  Row inner_roots[MAX_RADIX]; /* each exp (-2 pi i j k / n), for its own n */
  Row outer_roots[MAX_RADIX];
  Row twiddles[MAX_RADIX];
  float weights[2 * MAX_BINS]; /* no bin lies under more than two triangles */
  Band bands[STENO_MEL_MAX_BANDS];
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
  const double spacing = top_mel / (mel->spec.n_bands + 1);
  const double emphasis = mel->spec.pre_emphasis;
  float *weight = mel->weights;

  for (guint i = 0; i < mel->spec.n_bands; i++) {
    double low = mel_to_hz (i * spacing), peak = mel_to_hz ((i + 1) * spacing);
    double high = mel_to_hz ((i + 2) * spacing);
    Band *band = &mel->bands[i];

    band->weights = weight;
    band->flatness = (float) (1 /
        (1 + emphasis * emphasis - 2 * emphasis * cos (2 * G_PI * peak / STENO_SAMPLE_RATE)));
    for (guint bin = 0; bin <= mel->spec.n_points / 2; bin++) {
      double hz = (double) bin * STENO_SAMPLE_RATE / mel->spec.n_points;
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
  for (guint j = 0; j < MAX_RADIX; j++) {
    for (guint k = 0; k < MAX_RADIX; k++) {
      rows[j].re[k] = (float) cos (2 * G_PI * j * k / period);
      rows[j].im[k] = (float) -sin (2 * G_PI * j * k / period);
    }
  }
}

StenoMel *
steno_mel_new (const StenoMelSpec *spec)
{
  StenoMel *mel = g_new0 (StenoMel, 1);
  const guint period = STENO_MEL_SPAN - (spec->is_symmetric ? 1 : 0);

  g_assert_true (spec->n_points == STENO_MEL_SPAN || spec->n_points == 512);
  g_assert_cmpuint (spec->n_bands, <=, STENO_MEL_MAX_BANDS);
  mel->spec = *spec;
  for (guint i = 0; i < STENO_MEL_SPAN; i++)
    mel->window[i] = (float) (0.5 - 0.5 * cos (2 * G_PI * i / period));
  make_roots (mel->inner_roots, INNER_RADIX (spec->n_points));
  make_roots (mel->outer_roots, spec->n_points / INNER_RADIX (spec->n_points));
  make_roots (mel->twiddles, spec->n_points);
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
  return mel->spec.n_bands;
}

/* The transform of the samples j, j + outer, j + 2 outer..., times its twiddles. */
SPECIALISED void
transform_column (
    const StenoMel *mel, const float *samples, guint j, guint inner, guint outer, Row *out)
{
  Row sum = { 0 };

  for (guint i = 0; i < STENO_MEL_SPAN / outer; i++) {
    float x = samples[i * outer + j];

    UNROLLED
    for (guint k = 0; k < inner; k++) {
      sum.re[k] += x * mel->inner_roots[i].re[k];
      sum.im[k] += x * mel->inner_roots[i].im[k];
    }
  }
  for (guint k = 0; k < inner; k++) {
    out->re[k] = sum.re[k] * mel->twiddles[j].re[k] - sum.im[k] * mel->twiddles[j].im[k];
    out->im[k] = sum.re[k] * mel->twiddles[j].im[k] + sum.im[k] * mel->twiddles[j].re[k];
  }
}

/* The power of the @inner bins from inner times @group on. */
SPECIALISED void
combine_columns (
    const StenoMel *mel, const Row *columns, guint group, guint inner, guint outer, float *power)
{
  Row sum = { 0 };

  for (guint j = 0; j < outer; j++) {
    float re = mel->outer_roots[group].re[j], im = mel->outer_roots[group].im[j];

    UNROLLED
    for (guint k = 0; k < inner; k++) {
      sum.re[k] += re * columns[j].re[k] - im * columns[j].im[k];
      sum.im[k] += re * columns[j].im[k] + im * columns[j].re[k];
    }
  }
  for (guint k = 0; k < inner; k++)
    power[k] = sum.re[k] * sum.re[k] + sum.im[k] * sum.im[k];
}

SPECIALISED void
transform (const StenoMel *mel, const float *samples, guint n_points, float *spectrum)
{
  const guint inner = INNER_RADIX (n_points), outer = n_points / inner;
  Row columns[MAX_RADIX];

  for (guint j = 0; j < outer; j++)
    transform_column (mel, samples, j, inner, outer, &columns[j]);
  for (gsize group = 0; group <= outer / 2; group++)
    combine_columns (mel, columns, group, inner, outer, spectrum + group * inner);
}

void
steno_mel_flatten (const StenoMel *mel, const float *power, float *flat)
{
  for (guint i = 0; i < mel->spec.n_bands; i++)
    flat[i] = power[i] * mel->bands[i].flatness;
}

void
steno_mel_get_power (const StenoMel *mel, const float *samples, float *power)
{
  /* The window is zero at the first sample, so the one before it is not missed. */
  float windowed[STENO_MEL_SPAN] = { 0 }, spectrum[MAX_BINS - 1 + MAX_RADIX];

  for (guint i = 1; i < STENO_MEL_SPAN; i++)
    windowed[i] = (samples[i] - mel->spec.pre_emphasis * samples[i - 1]) * mel->window[i];
  if (mel->spec.n_points == STENO_MEL_SPAN)
    transform (mel, windowed, STENO_MEL_SPAN, spectrum);
  else
    transform (mel, windowed, 512, spectrum);

  for (guint i = 0; i < mel->spec.n_bands; i++) {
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
