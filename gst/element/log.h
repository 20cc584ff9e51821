/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The plugin's debug category.
 */
#pragma once

#include <gst/gst.h>

GST_DEBUG_CATEGORY_EXTERN (steno_debug);
#define GST_CAT_DEFAULT steno_debug
