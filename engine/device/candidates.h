/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The cards that some options, and the environment, allow.
 */
#pragma once

#include "device/registry.h"

/* GPUs in the order of their back ends, and under auto the CPU last, less @ruled_out (which may be
 * NULL). @fault, if it is clear, takes the first that auto worked around. */
GPtrArray *steno_candidates_list (
    const StenoDeviceOptions *options, const GPtrArray *ruled_out, GError **fault, GError **error);
/* Whether the environment tells auto to take a GPU without comparing it with the CPU. */
gboolean steno_candidates_prefer_gpu (void);
gboolean steno_candidates_have_twin (const GPtrArray *cards, const StenoCard *card);
