/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Ctrl-C and its kin as requests, so that files can be completed or cleaned up.
 */
#pragma once

#include <glib.h>

/* From now on SIGINT, SIGTERM and SIGHUP are counted instead of killing the process. */
void steno_interrupt_catch (void);
/* How many requests have come. Any thread may ask. */
guint steno_interrupt_count (void);
/* Dies of the last signal, if there was one, which makes a shell leave its loop too. */
void steno_interrupt_die (void);
