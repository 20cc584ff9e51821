/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the Vulkan tests share.
 */
#pragma once

#include "stand-in/stand-in.h"

#include <gmodule.h>

/* Opens the loader that the back end will get, and returns its controls, all cleared. */
static inline StandIn *
reset_stand_in (void)
{
  GModule *library = g_module_open ("libvulkan.so.1", G_MODULE_BIND_LOCAL);
  StandIn *controls = NULL;

  if (!library || !g_module_symbol (library, "stand_in", (gpointer *) &controls))
    g_error ("Run this through meson test, which puts the stand-in loader on LD_LIBRARY_PATH");
  *controls = (StandIn){ 0 };
  return controls;
}
