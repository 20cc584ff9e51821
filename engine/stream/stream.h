/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include "models/family.h"

/* steno_stream_new for a @model that is loaded, and outlives the stream. */
StenoStream *steno_stream_new_for_model (StenoContext *context, const StenoModel *model,
    const StenoStreamOptions *options, GCancellable *cancellable, GError **error);
