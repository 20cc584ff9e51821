/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A cue's words laid out in closed-caption rows.
 */
#pragma once

#include "gst/captions/charset.h"

G_BEGIN_DECLS

/* Both arrays hold StenoCells. The cue's own lines are kept if each fits a row. Otherwise the rows
 * are as few, and then as even, as they can be. */
GArray *steno_wrap_cue (const GArray *words);

G_END_DECLS
