/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The op harness: small graphs, run on a back end and on a double-precision interpreter.
 */
#pragma once

#include "backends/backend.h"

#define MAX_WEIGHTS 48
#define MAX_CACHES 4

/* Test data */

typedef enum {
  DATA_DENSE,   /* bell-shaped, with a full mantissa */
  DATA_HALF,    /* the same, exact in f16 */
  DATA_COARSE,  /* a few levels, so that there are ties */
  DATA_TERNARY, /* -s, 0 or s, an s a row: at the ends of a quantiser's range, so it saturates */
} DataKind;

typedef struct {
  DataKind kind;
  float gain; /* near the standard deviation; 0 means 1 */
  float offset;
} Data;

void data_fill (GRand *rand, Data data, float *out, gsize n_rows, gsize n_cols);

/* Cases */

/* What may lose digits in a case. With the precision, it sets the tolerance. */
typedef enum {
  LOSS_NONE,      /* f32 at every precision */
  LOSS_STORAGE,   /* values and weights may be kept as f16 */
  LOSS_CACHE,     /* and keys and values pass through a cache */
  LOSS_ATTENTION, /* and their errors pass through a softmax */
  LOSS_STEEP,     /* with scores that would overflow exp */
  LOSS_RELATIVE,  /* as LOSS_STORAGE, through a softmax */
  LOSS_QUANTISED, /* one product, with weights at the profile's precision */
  LOSS_CHAIN,     /* whole layers */
} Loss;

typedef struct Subject Subject;

typedef struct {
  const gchar *name;
  void (*build) (Subject *subject);
  Loss loss;
  guint n_rows; /* capacities */
  guint n_picks;
  guint width; /* of the input */
  guint n_out;
  guint n_positions; /* bounds positions and n_keys; 0 means a little over n_rows */
  Data data;
  guint flags; /* the builder's own */
  gboolean large;
} Case;

/* Each list ends with a NULL name. */
extern const Case cases[];
extern const Case conformer_cases[];

/* A case's graph, as built and not yet optimised, and its weights. */
struct Subject {
  const Case *spec;
  GRand *rand;
  StenoGraph *graph;
  StenoWeights weights; /* each item's source is its floats */
  StenoWeight items[MAX_WEIGHTS];
  StenoCacheShape caches[MAX_CACHES];
  guint n_positions;
  guint n_tokens;         /* bounds an index input */
  guint max_segment_rows; /* 0 if any will do */
  gboolean has_rings;     /* so that positions may be of any size */
};

Subject *subject_new (const Case *spec);
void subject_free (Subject *subject);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (Subject, subject_free)

/* For builders. Each returns an index, and makes up the weights that it needs. */
gint add_weight (Subject *s, StenoWeightRole role, guint n_rows, guint n_cols, Data data);
gint add_matrix (Subject *s, StenoWeightRole role, guint n_out, guint n_in);
gint add_vector (Subject *s, guint n_cols, float offset);
gint add_table (Subject *s, guint n_rows, guint n_cols);
guint cols (const Subject *s, gint x);
gint input (Subject *s, guint n_cols);
gint bias (Subject *s, gint x);
gint norm (Subject *s, gint x);
gint linear (Subject *s, gint x, guint n_out);

/* The reference */

typedef enum {
  ROW_UNUSED = 0,
  ROW_READ = 1 << 0, /* before any write: its earlier contents count */
  ROW_WRITTEN = 1 << 1,
  ROW_ROUNDED = 1 << 2, /* the row of rounded is up to date */
} RowUse;

/* The rows are in write_cache's layout. */
typedef struct {
  float *before;
  float *after;
  float *rounded; /* what attention reads in place of after, if not NULL */
  guint8 *use;    /* a RowUse a row */
} ReferenceCache;

typedef enum {
  OPERAND_QUERY,
  OPERAND_KEY,
  OPERAND_VALUE,
} Operand;

/* One head of an operand of attention, as it is at int8. */
void round_head (Operand operand, const float *x, float *out);

/* Interprets a graph with no fused op. Each segment's state is an array of ReferenceCache. Returns
 * the valid rows of every value, as arrays of doubles. */
GPtrArray *reference_run (const StenoGraph *graph, const StenoRun *run);

/* Comparing */

/* Errors are relative to the expected element's size plus the typical size in its row. */
typedef struct {
  double worst;
  double squares;
  gsize count;
  gchar where[96]; /* the worst */
} Deviation;

void deviation_add_rows (Deviation *deviation, const float *got, const double *want,
    gsize first_row, gsize n_rows, gsize n_cols);
/* The same for graph value @index, which knows that PICK may choose among near ties. */
void deviation_add_value (Deviation *deviation, const StenoGraph *graph, GPtrArray *values,
    gint index, const float *got, gsize n_rows);
/* The share of the tolerance that it takes up: over 1 is a failure. */
double deviation_grade (const Deviation *deviation, Loss loss, StenoPrecision precision);

/* Running */

/* Every effort compiles and checks each plan. They differ in how many segment tables it plays. */
typedef enum {
  EFFORT_BRIEF,
  EFFORT_USUAL,
  EFFORT_THOROUGH,
} Effort;

typedef struct {
  Effort effort;
  const StenoBackend *backend;
  gpointer device;
  guint n_lanes;
  StenoPrecision precision; /* resolved */
} Target;

/* These report through g_test_fail. */
void check_case (const Target *target, const Case *spec);
void check_cache_round_trip (const Target *target);
void check_ring_round_trip (const Target *target);
