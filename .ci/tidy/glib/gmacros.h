/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * For clang-tidy alone. GLib defines five inline functions for each type that has a g_autoptr,
 * and every check would walk a thousand of them for every file. No check follows a clean-up.
 */
#pragma once
#pragma clang system_header

#include_next <glib/gmacros.h>

#undef _GLIB_DEFINE_AUTOPTR_CLEANUP_FUNCS
#undef g_autoptr
#undef g_autolist
#define _GLIB_DEFINE_AUTOPTR_CLEANUP_FUNCS(type, parent, cleanup)
#define g_autoptr(type) __attribute__ ((unused)) __typeof__ (type *)
#define g_autolist(type) g_autoptr (GList)
