/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Maps the engine's error codes to GStreamer's.
 */
#include "gst/element/faults.h"

#include <steno.h>

typedef struct {
  GQuark domain;
  gint code;
} Fault;

static Fault
classify (const GError *error)
{
  if (g_error_matches (error, G_IO_ERROR, G_IO_ERROR_NO_SPACE) ||
      g_error_matches (error, G_FILE_ERROR, G_FILE_ERROR_NOSPC))
    return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_NO_SPACE_LEFT };

  switch (error->domain == STENO_ERROR ? error->code : -1) {
    case STENO_ERROR_INVALID_ARGUMENT:
    case STENO_ERROR_LANGUAGE:
      return (Fault){ .domain = GST_LIBRARY_ERROR, .code = GST_LIBRARY_ERROR_SETTINGS };
    case STENO_ERROR_MODEL_NOT_FOUND:
    case STENO_ERROR_NO_DEVICE:
      return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_NOT_FOUND };
    case STENO_ERROR_DOWNLOAD:
      return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_OPEN_READ };
    case STENO_ERROR_BAD_MODEL:
      return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_READ };
    case STENO_ERROR_OUT_OF_MEMORY:
      return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_NO_SPACE_LEFT };
    default:
      return (Fault){ .domain = GST_RESOURCE_ERROR, .code = GST_RESOURCE_ERROR_FAILED };
  }
}

void
steno_post_fault (GstElement *element, GstMessageType type, const GError *error)
{
  Fault fault = classify (error);

  gst_element_message_full (element, type, fault.domain, fault.code,
      g_utf8_make_valid (error->message, -1), NULL, __FILE__, GST_FUNCTION, __LINE__);
}
