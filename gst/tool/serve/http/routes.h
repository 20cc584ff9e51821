/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What each path of the HTTP port does.
 */
#pragma once

#include "gst/tool/serve/http/request.h"

extern const StenoRoute steno_transcription_route;
extern const StenoRoute steno_translation_route;
extern const StenoRoute steno_realtime_route;
/* For OPTIONS, on any path. */
extern const StenoRoute steno_preflight_route;

/* NULL if there is none. */
const StenoRoute *steno_routes_find (const gchar *path);
