/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "audio/mel.h"

#include "base/quad.h"
#include "steno.h"

#include <math.h>

#define MAX_BINS 257
#define RANGE_LOG10 8.0f

/* The transform is two rounds of small ones, 400 as 20 x 20 and 512 as 32 x 16, written as products
 * of matrices on vectors of four. */
#define MAX_RADIX 32
#define INNER_RADIX(n_points) ((n_points) == STENO_MEL_SPAN ? 20u : 32u)
/* A slice is as much of a row as sixteen registers can sum. */
#define MAX_SLICE_QUADS 5
#define SPECIALISED static inline __attribute__ ((always_inline))
#define UNROLLED _Pragma ("GCC unroll 5")

typedef struct {
  StenoQuad re[MAX_RADIX / 4];
  StenoQuad im[MAX_RADIX / 4];
} Row;

typedef struct {
  StenoQuad re[MAX_SLICE_QUADS];
  StenoQuad im[MAX_SLICE_QUADS];
} Slice;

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
      rows[j].re[k / 4][k % 4] = (float) cos (2 * G_PI * j * k / period);
      rows[j].im[k / 4][k % 4] = (float) -sin (2 * G_PI * j * k / period);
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

/* The transform of the samples j, j + outer, j + 2 outer..., times its twiddles: the slice from
 * quad @first on. */
SPECIALISED void
transform_column (const StenoMel *mel, const float *samples, gsize j, gsize outer, gsize first,
    gsize n_quads, Slice *out)
{
  const Row *twiddles = &mel->twiddles[j];
  Slice sum = { 0 };

  for (gsize i = 0; i < STENO_MEL_SPAN / outer; i++) {
    const float x = samples[i * outer + j];

    UNROLLED
    for (gsize k = 0; k < n_quads; k++) {
      sum.re[k] += x * mel->inner_roots[i].re[first + k];
      sum.im[k] += x * mel->inner_roots[i].im[first + k];
    }
  }
  UNROLLED
  for (gsize k = 0; k < n_quads; k++) {
    out->re[k] = sum.re[k] * twiddles->re[first + k] - sum.im[k] * twiddles->im[first + k];
    out->im[k] = sum.re[k] * twiddles->im[first + k] + sum.im[k] * twiddles->re[first + k];
  }
}

/* The power of that slice of the bins in the group that @roots are for. */
SPECIALISED void
combine_columns (
    const Slice *columns, const Row *roots, gsize outer, gsize n_quads, StenoQuad *power)
{
  Slice sum = { 0 };

  for (gsize j = 0; j < outer; j++) {
    const float re = roots->re[j / 4][j % 4], im = roots->im[j / 4][j % 4];

    UNROLLED
    for (gsize k = 0; k < n_quads; k++) {
      sum.re[k] += re * columns[j].re[k] - im * columns[j].im[k];
      sum.im[k] += re * columns[j].im[k] + im * columns[j].re[k];
    }
  }
  UNROLLED
  for (gsize k = 0; k < n_quads; k++)
    power[k] = sum.re[k] * sum.re[k] + sum.im[k] * sum.im[k];
}

SPECIALISED void
transform (const StenoMel *mel, const float *samples, guint n_points, StenoQuad *spectrum)
{
  const gsize outer = n_points / INNER_RADIX (n_points), row_quads = INNER_RADIX (n_points) / 4;
  const gsize n_quads = row_quads > MAX_SLICE_QUADS ? row_quads / 2 : row_quads;
  Slice columns[MAX_RADIX];

  for (gsize first = 0; first < row_quads; first += n_quads) {
    for (gsize j = 0; j < outer; j++)
      transform_column (mel, samples, j, outer, first, n_quads, &columns[j]);
    for (gsize group = 0; group <= outer / 2; group++) {
      combine_columns (
          columns, &mel->outer_roots[group], outer, n_quads, spectrum + group * row_quads + first);
    }
  }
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
  float windowed[STENO_MEL_SPAN] = { 0 };
  StenoQuad quads[(MAX_BINS - 1 + MAX_RADIX) / 4];
  const float *spectrum = (const float *) quads;

  for (guint i = 1; i < STENO_MEL_SPAN; i++)
    windowed[i] = (samples[i] - mel->spec.pre_emphasis * samples[i - 1]) * mel->window[i];
  if (mel->spec.n_points == STENO_MEL_SPAN)
    transform (mel, windowed, STENO_MEL_SPAN, quads);
  else
    transform (mel, windowed, 512, quads);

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
