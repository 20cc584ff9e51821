/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What all protocols share: the models, admission, the drain, the log and the metrics.
 *
 * A session is one client's stream. It takes a place, one of --max-connections, when it is opened,
 * and a share of the devices when it is admitted. Every admitted stream counts as speaking in real
 * time. The load of the moment would mislead both ways: silent lines cost nothing until all speak
 * at once, and one upload fills a device although it gives way to every newcomer.
 *
 * Any thread may call these, and one at a time uses a session.
 */
#pragma once

#include "gst/tool/serve/metrics.h"
#include "gst/tool/serve/models.h"

/* Connections that hold no place: idle ones, health checks, Wyoming's describe. */
#define STENO_SPARE_CONNECTIONS 256

typedef enum {
  STENO_SERVICE_RUNNING,
  STENO_SERVICE_DRAINING, /* new clients are still served, until a proxy has noticed */
  STENO_SERVICE_CLOSED,
} StenoServiceState;

typedef struct {
  /* Constant once clients come. */
  GPtrArray *models; /* StenoServedModel */
  guint max_connections;
  guint max_load_percent; /* 0 turns the measured limit off */
  guint timeout_s;
  GCancellable *interrupt; /* fires when all audio is to end where it is */

  gint state; /* atomic: a StenoServiceState */

  /* Private. */
  GMutex lock;
  GQueue sessions; /* those with a place */
  StenoMetrics metrics;
  gint64 checked_at_us;
} StenoService;

/* The caller sets the limits and the models. */
void steno_service_init (StenoService *self);
void steno_service_clear (StenoService *self);

gboolean steno_service_is_draining (StenoService *self);
/* Fails once the service has been interrupted. */
gboolean steno_service_check_running (StenoService *self, GError **error);
/* For a connection that has been between requests for @idle_us. It also fails once the ports are
 * closed and the client has had a moment to send what it came for. */
gboolean steno_service_check_idle (StenoService *self, gint64 idle_us, GError **error);
guint steno_service_count_sessions (StenoService *self);
/* How many streams of @model it would admit if it had no others. At least 1: a server that admitted
 * nobody could never measure again. */
guint steno_service_get_limit (StenoService *self, StenoServedModel *model);
/* Answers a proxy's check: the share of the capacity that is free, and 0 without a free place. */
guint steno_service_report_headroom_percent (StenoService *self);
/* When it last did so before a drain; 0 for never. */
gint64 steno_service_get_check_time (StenoService *self);
void steno_service_append_metrics (StenoService *self, GString *text);
/* Logs and counts a client that never had a session. */
void steno_service_refuse (
    StenoService *self, StenoProtocol protocol, GSocket *socket, const GError *error);

typedef struct {
  StenoService *service;
  StenoServedModel *model; /* NULL until it is admitted */
  GPtrArray *losses;       /* strings; to be read only when no other thread can add one */

  /* Private. */
  StenoProtocol protocol;
  gchar *name;
  guint64 audio_ns;
  guint64 compute_ns;
  gint64 opened_at_us;
  gint64 origin_us; /* when its audio would have begun, had it come in real time; 0 without audio */
  guint64 received_ns;
} StenoSession;

/* A failure has not been logged. */
StenoSession *steno_session_open (
    StenoService *service, StenoProtocol protocol, GSocket *socket, GError **error);
/* Fails if it could be admitted to no model just now. */
gboolean steno_session_check_room (StenoSession *self, GError **error);
/* May be called again, to change the model. After a failure it has what it had. */
gboolean steno_session_admit (StenoSession *self, StenoServedModel *model, GError **error);
/* Gives the place back, logs how it went, and frees @self. @error is NULL if all was well. */
void steno_session_close (StenoSession *self, const GError *error);
/* These two may be called from a further thread. A warning is for the log; a loss tells of the
 * client's own audio, and is kept for it too. */
void steno_session_warn (StenoSession *self, const gchar *text);
void steno_session_add_loss (StenoSession *self, const gchar *text);

/* The totals so far. */
void steno_session_set_progress (StenoSession *self, guint64 audio_ns, guint64 compute_ns);
/* A live client's audio up to @end_ns has been read. @was_awaited says that the server had to wait
 * for it, so that none lay unread in the socket. */
void steno_session_note_audio (StenoSession *self, guint64 end_ns, gboolean was_awaited);
/* Whether it sends no faster than real time. Otherwise it is sending a file. */
gboolean steno_session_is_live (StenoSession *self);
/* A final word of that audio is being sent. */
void steno_session_note_word (StenoSession *self, guint64 end_ns);
void steno_session_note_commit (StenoSession *self, gint64 delay_us);
void steno_session_note_skip (StenoSession *self, guint64 duration_ns);
