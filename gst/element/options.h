/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reads the structure properties into the engine's options.
 */
#pragma once

#include <gst/gst.h>
#include <steno.h>

G_BEGIN_DECLS

/* A NULL structure leaves the defaults. An error names the property and the field. */
gboolean steno_parse_profile (const GstStructure *structure, StenoProfile *profile, GError **error);
gboolean steno_parse_cuda_config (
    const GstStructure *structure, StenoCudaConfig *config, GError **error);

G_END_DECLS
