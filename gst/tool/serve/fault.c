/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Each fault's name in each protocol.
 */
#include "gst/tool/serve/fault.h"

#include <gst/gst.h>
#include <steno.h>

#include "gst/tool/serve/json.h"

#define INVALID "invalid_request_error"

static const struct {
  const gchar *code;
  guint http_status;
  const gchar *openai_type;
} faults[STENO_N_FAULTS] = {
  [STENO_FAULT_BUSY] = { "busy", 429, "rate_limit_error" },
  [STENO_FAULT_BAD_INPUT] = { "bad-input", 400, INVALID },
  [STENO_FAULT_TOO_LARGE] = { "too-large", 413, INVALID },
  [STENO_FAULT_TIMEOUT] = { "timeout", 408, INVALID },
  [STENO_FAULT_SHUTDOWN] = { "shutdown", 503, "server_error" },
  [STENO_FAULT_DISCONNECTED] = { "disconnected", 400, INVALID },
  [STENO_FAULT_FAILED] = { "failed", 500, "server_error" },
  [STENO_FAULT_UNAUTHORIZED] = { "unauthorized", 401, INVALID },
  [STENO_FAULT_FORBIDDEN] = { "forbidden", 403, INVALID },
  [STENO_FAULT_NOT_FOUND] = { "not-found", 404, INVALID },
  [STENO_FAULT_BAD_METHOD] = { "bad-method", 405, INVALID },
};

/* Not G_DEFINE_QUARK, whose cache two threads may race to fill. */
GQuark
steno_fault_quark (void)
{
  return g_quark_from_static_string ("steno_fault");
}

gboolean
steno_fail (GError **error, StenoFault fault, const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  g_propagate_error (error, g_error_new_valist (STENO_FAULT, fault, format, args));
  va_end (args);
  return FALSE;
}

StenoFault
steno_fault_of (const GError *error)
{
  if (error->domain == STENO_FAULT)
    return error->code;
  /* The server's own settings have passed the warm-up, so a bad one is the request's. */
  if (error->domain == GST_STREAM_ERROR ||
      g_error_matches (error, GST_LIBRARY_ERROR, GST_LIBRARY_ERROR_SETTINGS) ||
      g_error_matches (error, STENO_ERROR, STENO_ERROR_LANGUAGE) ||
      g_error_matches (error, STENO_ERROR, STENO_ERROR_INVALID_ARGUMENT))
    return STENO_FAULT_BAD_INPUT;
  return STENO_FAULT_FAILED;
}

const gchar *
steno_fault_get_code (StenoFault fault)
{
  return faults[fault].code;
}

guint
steno_fault_get_http_status (StenoFault fault)
{
  return faults[fault].http_status;
}

gchar *
steno_fault_describe_for_openai (const GError *error)
{
  StenoFault fault = steno_fault_of (error);
  g_autofree gchar *message = steno_quote (error->message);

  return g_strdup_printf ("\"message\":%s,\"type\":\"%s\",\"param\":null,\"code\":\"%s\"", message,
      faults[fault].openai_type, faults[fault].code);
}
