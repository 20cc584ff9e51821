/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The passes that every back end shares.
 */
#pragma once

#include "graph/graph.h"

/* In place: removes dead ops, fuses if @fusion is set, and lays the values out in scratch memory.
 * Unused values go and the rest are renumbered; inputs and outputs keep their ports. */
void steno_graph_optimize (StenoGraph *graph, gboolean fusion);
/* Its last pass, with @reach in place of STENO_FUSION_REACH. A back end that fuses nothing further
 * can save memory by repeating it on a copy, with 0. */
void steno_graph_lay_out (StenoGraph *graph, guint reach);
