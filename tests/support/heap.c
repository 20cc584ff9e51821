/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The size of the heap, for tests of flat memory.
 */
#include "support.h"

#include <malloc.h>

/* The sanitizers bring a malloc of their own, and this with it. */
extern size_t count_sanitized_bytes (void) __asm__("__sanitizer_get_current_allocated_bytes")
    __attribute__ ((weak));

gsize
steno_test_get_heap_bytes (void)
{
  struct mallinfo2 info;

  if (count_sanitized_bytes)
    return count_sanitized_bytes ();
  info = mallinfo2 ();
  return info.uordblks + info.hblkhd;
}
