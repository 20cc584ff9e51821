/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The registry's side of the backend mask.
 */
#pragma once

#include "steno.h"

#define STENO_N_BACKEND_KINDS (STENO_BACKEND_OTHER + 1)

/* The bits that a value of TRANSCRIBE_BACKENDS (or NULL) allows. Warns of unknown tokens. */
StenoBackendMask steno_backend_mask_parse (const gchar *text);
/* Fixes the process's mask, then says whether @kind may run, and if not, which mask forbids it. */
gboolean steno_backend_mask_admit (StenoBackendMask mask, StenoBackendKind kind, GError **error);
