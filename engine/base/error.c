/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "steno.h"

GQuark
steno_error_quark (void)
{
  return g_quark_from_static_string ("steno-error-quark");
}
