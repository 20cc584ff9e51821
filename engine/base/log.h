/* SPDX-License-Identifier: LGPL-2.1-or-later */
#pragma once

#include <glib.h>

/* g_debug allocates even when nobody listens, and an update in its steady state must not. */
#define steno_debug(...)                                                                           \
  G_STMT_START                                                                                     \
  {                                                                                                \
    if (!g_log_writer_default_would_drop (G_LOG_LEVEL_DEBUG, G_LOG_DOMAIN))                        \
      g_debug (__VA_ARGS__);                                                                       \
  }                                                                                                \
  G_STMT_END
