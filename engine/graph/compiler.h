/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The passes that every back end shares.
 */
#pragma once

#include "graph/graph.h"

/* In place: removes dead ops, fuses if @fusion is set, and lays the values out in scratch memory.
 * Unused values go and the rest are renumbered; inputs and outputs keep their ports. */
void steno_graph_optimize (StenoGraph *graph, gboolean fusion);
