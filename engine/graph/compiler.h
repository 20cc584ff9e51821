/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "graph/graph.h"

/* The passes that every back end shares, in place: removes dead ops, fuses if @fusion is set, and
 * lays the values out in scratch memory. */
void steno_graph_optimize (StenoGraph *graph, gboolean fusion);
