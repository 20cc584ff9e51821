/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One client of `steno serve`: bytes in, JSON Lines out.
 */
#pragma once

#include <gio/gio.h>

#include "gst/tool/serve/capacity.h"

/* What a server's clients share. */
typedef struct {
  const StenoToolSettings *settings;
  StenoCapacity *capacity;
  guint timeout_s;
} StenoService;

typedef struct StenoClient StenoClient;

StenoClient *steno_client_new (const StenoService *service, GSocket *socket);
/* Blocks until the client's stream has ended, well or badly. */
void steno_client_run (StenoClient *self);
/* From any thread: reads no more audio, and sends the words that were heard. */
void steno_client_interrupt (StenoClient *self);
/* Instead of running it. */
void steno_client_refuse (StenoClient *self, const gchar *reason);
/* On the main loop: logs how it went, sends the last line, and frees @self. */
void steno_client_close (StenoClient *self);

/* "127.0.0.1:7836" or "[::1]:7836". Takes @address, which may be NULL. */
gchar *steno_describe_address (GSocketAddress *address);
/* A line of the server's log. */
void steno_log (const gchar *format, ...) G_GNUC_PRINTF (1, 2);
