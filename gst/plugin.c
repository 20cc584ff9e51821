/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The steno plugin. Loading it opens no model, back end or driver.
 */
#include "gst/captions/cc-encoder.h"
#include "gst/captions/vtt-sink.h"
#include "gst/element/log.h"
#include "gst/element/transcriber.h"
#include "gst/text/record.h"

#define PACKAGE "steno"

GST_DEBUG_CATEGORY (steno_debug);

static gboolean
plugin_init (GstPlugin *plugin)
{
  GST_DEBUG_CATEGORY_INIT (steno_debug, "stenotranscriber", 0, "Steno speech transcription");
  steno_record_register_meta ();
  return gst_element_register (
             plugin, "stenotranscriber", GST_RANK_NONE, GST_TYPE_STENO_TRANSCRIBER) &&
      gst_element_register (plugin, "stenoccenc", GST_RANK_NONE, GST_TYPE_STENO_CC_ENC) &&
      gst_element_register (plugin, "stenovttsink", GST_RANK_NONE, GST_TYPE_STENO_VTT_SINK);
}

GST_PLUGIN_DEFINE (GST_VERSION_MAJOR, GST_VERSION_MINOR, steno, "Live speech transcription",
    plugin_init, STENO_VERSION, "LGPL", "Steno", "Unknown package origin")
