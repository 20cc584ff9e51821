/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Writes safetensors files of seeded random weights.
 *
 * A weight depends on the seed, its tensor's name and shape and its index alone, and is exact in
 * all three types. So checkpoints that differ only in type or in shards compute the same.
 */
#pragma once

#include <glib.h>

G_BEGIN_DECLS

typedef enum {
  STENO_TEST_F32,
  STENO_TEST_F16,
  STENO_TEST_BF16,
} StenoTestType;

typedef struct {
  gchar name[80];
  guint shape[4];       /* 0 where the rank ends */
  gboolean is_gain;     /* its values lie near 1 */
  gint scale_log2;      /* otherwise they lie about 0, and this widens them */
  gboolean is_balanced; /* every second value is the last one's negative, so a mean input gives 0 */
  gsize fixed_index;
  float fixed_value; /* if not 0, it replaces the value at fixed_index */
} StenoTestTensor;

/* Appends a StenoTestTensor, and returns it for changes. @shape ends with 0. */
StenoTestTensor *steno_test_tensors_add (
    GArray *tensors, const gchar *prefix, const gchar *name, const guint *shape);
/* One shard is model.safetensors; more get an index. */
void steno_test_tensors_write (
    const GArray *list, guint seed, StenoTestType type, guint n_shards, const gchar *folder);

/* The bits of @value, rounded to @type. */
guint32 steno_test_encode_float (float value, StenoTestType type);

G_END_DECLS
