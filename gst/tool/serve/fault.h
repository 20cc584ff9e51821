/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Why a client was refused or dropped, in the terms that all protocols and the log share.
 */
#pragma once

#include <glib.h>

#define STENO_FAULT (steno_fault_quark ())

typedef enum {
  STENO_FAULT_BUSY,
  STENO_FAULT_BAD_INPUT,
  STENO_FAULT_TOO_LARGE,
  STENO_FAULT_TIMEOUT,
  STENO_FAULT_SHUTDOWN,
  STENO_FAULT_DISCONNECTED,
  STENO_FAULT_FAILED,
  STENO_FAULT_UNAUTHORIZED,
  STENO_FAULT_FORBIDDEN,
  STENO_FAULT_NOT_FOUND,
  STENO_FAULT_BAD_METHOD,
  STENO_N_FAULTS,
} StenoFault;

GQuark steno_fault_quark (void);
/* Sets @error, and returns FALSE. */
gboolean steno_fail (GError **error, StenoFault fault, const gchar *format, ...)
    G_GNUC_PRINTF (3, 4);

/* Also for the errors of libsteno, GStreamer and sockets. */
StenoFault steno_fault_of (const GError *error);
/* Such as "bad-input". */
const gchar *steno_fault_get_code (StenoFault fault);
guint steno_fault_get_http_status (StenoFault fault);
/* The members of OpenAI's error object, without its braces. */
gchar *steno_fault_describe_for_openai (const GError *error);
