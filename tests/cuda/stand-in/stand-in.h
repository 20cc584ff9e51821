/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Steers the stand-in for NVIDIA's driver and cuBLAS, which runs our kernels on the host.
 *
 * STAND_IN_CUDA lists the cards, parted by ";", each as settings parted by ",". Unset, it means one
 * card; "none" means no card. For example:
 * "memory-mib=2048;delay-us=300,fail=cuGraphLaunch,after=9"
 *
 *   memory-mib=8192  arch=90  processors=4  cooperative=1  uuid=HEX (distinct by default)
 *   delay-us=0       added to each kernel and product, and slept by whoever waits for it
 *   fail=CALL        after=0 more good calls of that name fail with code=719, times=1 in a row.
 *                    Codes 700 to 719 are sticky: every later use of the context fails too.
 *   hang=CALL        after=0 more calls of that name, no work on the card ever ends, and a call
 *                    that waits for some never returns
 *   spoil=NAME       one result of that kernel, or of cublasGemmEx, is wrong at each launch
 *   version=13000, reverse=1 (run blocks and threads last to first): for the whole driver
 *
 * A misuse of either library is a mistake. It aborts the process, unless mistakes are allowed, when
 * it gets the real driver's answer. STAND_IN_CUDA_REPORT names a file that gets "card:name count"
 * lines at exit.
 */
#pragma once

#include <glib.h>

#define STAND_IN_ALL_CARDS (-1)

/* Applies more settings to a card. */
void stand_in_set (int card, const char *settings);
void stand_in_allow_mistakes (gboolean allow);

/* @name is a call without its _v2, or one of: "kernels" (those run, products included), "mistakes",
 * "waits" (queries that saw work end), "blocked" (calls stuck on a hung card), "odd-products"
 * (their width is no multiple of 8), "bytes" (allocated now) and "streams" (alive now). */
gint64 stand_in_count (int card, const char *name);

/* Calls @func once, at the start of the next @call, on the caller's thread and with no lock held.
 */
void stand_in_before (const char *call, void (*func) (gpointer data), gpointer data);
