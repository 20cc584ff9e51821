/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * FFmpeg's libraries tell the cause of a fault, and some faults at all, only in their log.
 */
#pragma once

#include <glib.h>

/* These warnings count as errors. They are the only signs that a broadcast has lost packets, and a
 * playlist an entry. */
#define STENO_AV_CORRUPT_PACKET "Packet corrupt"
#define STENO_AV_MISSING_SEGMENT "Failed to open segment"

/* Forgets this thread's error. From now on the log goes to GStreamer's debug category
 * "stenoreader", and not to standard error. */
void steno_av_log_begin (void);
/* The first error that was logged on this thread since the last call, or NULL. */
gchar *steno_av_log_take_error (void);
/* That error, or else the meaning of @code. */
gchar *steno_av_explain (int code);
