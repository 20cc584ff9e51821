/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Starts and joins the connections' threads, and sends their last words.
 */
#include "gst/tool/serve/visits.h"

#include "gst/tool/serve/linger.h"

typedef struct {
  StenoVisits *visits;
  StenoPeer peer;
  GThread *thread;
} Visit;

static void
close_visit (Visit *self)
{
  steno_linger_close (self->peer.socket, self->peer.unsent->str, self->visits->service->timeout_s);
  g_object_unref (self->peer.socket);
  steno_peer_clear (&self->peer);
  g_free (self);
}

static gboolean
on_ended (gpointer user_data)
{
  Visit *self = user_data;

  g_thread_join (self->thread);
  self->visits->n_running--;
  close_visit (self);
  return G_SOURCE_REMOVE;
}

static gpointer
run (gpointer user_data)
{
  Visit *self = user_data;

  self->visits->serve (&self->peer);
  /* Not at idle priority, or a flood of connections would keep its place taken. */
  g_idle_add_full (G_PRIORITY_HIGH, on_ended, self, NULL);
  return NULL;
}

void
steno_visits_accept (GSocket *socket, gpointer visits)
{
  StenoVisits *self = visits;
  Visit *visit = g_new0 (Visit, 1);
  g_autoptr (GError) error = NULL;

  visit->visits = self;
  steno_peer_init (&visit->peer, self->service, g_object_ref (socket));
  if (self->n_running < self->limit)
    visit->thread = g_thread_try_new ("steno-client", run, visit, NULL);
  if (visit->thread) {
    self->n_running++;
    return;
  }
  steno_fail (&error, STENO_FAULT_BUSY,
      "The server has reached its limit of %u connections. Try again later.", self->n_running);
  steno_service_refuse (self->service, self->protocol, socket, error);
  self->append_error (visit->peer.unsent, error);
  close_visit (visit);
}
