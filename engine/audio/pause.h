/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Finds the best place to cut a stretch of raw audio.
 */
#pragma once

#include <glib.h>

/* Returns a sample in the longest and deepest pause, at a multiple of 20 ms. The @samples must last
 * 2 s or more. */
gsize steno_find_pause (const float *samples, gsize n_samples);
