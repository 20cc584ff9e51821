/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * GLib drops its first table of quarks on purpose when that fills up, and GStreamer's leak tracer
 * leaks. Both are allocated before the tests start, the table even before main. A program that
 * includes this, once, has its leaks counted from its call of end_start_up on.
 */
#pragma once

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
__attribute__ ((section (".preinit_array"), used)) static void (*const ignore_start_up) (
    void) = __lsan_disable;
#define end_start_up __lsan_enable
#else
#define end_start_up()
#endif
