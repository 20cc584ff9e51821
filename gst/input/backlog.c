/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Back-pressure for files, and skipping the oldest audio for live sources.
 */
#include "gst/input/backlog.h"

#include "gst/element/log.h"
#include "gst/input/converter.h"

/* Enough that decoding a file never keeps the worker waiting. */
#define FILE_LIMIT (5 * GST_SECOND)
/* Items without audio take no time, so they are bounded by number. */
#define MARKER_LIMIT 1024
/* A hole is named when the worker reaches it. One that keeps growing is named at this length, and
 * again at each doubling. */
#define FIRST_NOTICE GST_SECOND

typedef struct {
  GstClockTime start;
  GstClockTime end;
  GstClockTime length; /* 0 if there is no hole */
} Hole;

struct StenoBacklog {
  GstElement *element;

  GMutex lock;
  GCond changed;
  GQueue items;
  guint n_markers;
  gboolean closed;
  GstClockTime limit;
  GstClockTime batch; /* the least audio worth waking the worker for */
  GstClockTime queued;
  GstClockTime skipped;
  Hole hole; /* skipped audio that no warning has named yet */
  GstClockTime notice_length;
};

void
steno_backlog_item_free (StenoBacklogItem *item)
{
  g_clear_pointer (&item->samples, g_array_unref);
  gst_clear_event (&item->event);
  if (G_IS_VALUE (&item->value))
    g_value_unset (&item->value);
  g_free (item);
}

static GstClockTime
get_duration (const StenoBacklogItem *item)
{
  return item->samples ? item->samples->len * STENO_SAMPLE_DURATION : 0;
}

StenoBacklog *
steno_backlog_new (GstElement *element)
{
  StenoBacklog *self = g_new0 (StenoBacklog, 1);

  self->element = element;
  self->closed = TRUE;
  g_mutex_init (&self->lock);
  g_cond_init (&self->changed);
  return self;
}

void
steno_backlog_free (StenoBacklog *self)
{
  g_queue_clear_full (&self->items, (GDestroyNotify) steno_backlog_item_free);
  g_mutex_clear (&self->lock);
  g_cond_clear (&self->changed);
  g_free (self);
}

void
steno_backlog_open (StenoBacklog *self, GstClockTime limit)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  self->closed = FALSE;
  self->limit = limit;
  self->notice_length = FIRST_NOTICE;
}

static void
insert (StenoBacklog *self, GList *before, const StenoBacklogItem *item)
{
  g_queue_insert_before (&self->items, before, g_memdup2 (item, sizeof *item));
  self->queued += get_duration (item);
  self->n_markers += item->kind != STENO_BACKLOG_AUDIO;
}

static StenoBacklogItem *
take (StenoBacklog *self, GList *link)
{
  StenoBacklogItem *item = link->data;

  g_queue_delete_link (&self->items, link);
  self->queued -= get_duration (item);
  self->n_markers -= item->kind != STENO_BACKLOG_AUDIO;
  return item;
}

/* Drops the settings, or else all but them. */
static void
drop_items (StenoBacklog *self, gboolean settings)
{
  for (GList *link = self->items.head, *next; link != NULL; link = next) {
    next = link->next;
    if ((((StenoBacklogItem *) link->data)->kind == STENO_BACKLOG_SETTING) == settings)
      steno_backlog_item_free (take (self, link));
  }
}

void
steno_backlog_close (StenoBacklog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drop_items (self, FALSE);
  self->closed = TRUE;
  self->hole.length = 0;
  g_cond_broadcast (&self->changed);
}

void
steno_backlog_forget_settings (StenoBacklog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  drop_items (self, TRUE);
}

static gboolean
can_be_skipped (const StenoBacklogItem *item)
{
  if (item->kind == STENO_BACKLOG_FINALIZE || item->kind == STENO_BACKLOG_SETTING)
    return FALSE;
  return item->event == NULL || !GST_EVENT_IS_STICKY (item->event);
}

static void
widen_hole (StenoBacklog *self, const StenoBacklogItem *audio)
{
  if (self->hole.length == 0) {
    GST_DEBUG_OBJECT (self->element,
        "%" GST_TIME_FORMAT " is queued; skipping from %" GST_TIME_FORMAT,
        GST_TIME_ARGS (self->queued), GST_TIME_ARGS (audio->timestamp));
    self->hole.start = audio->timestamp;
  }
  self->hole.end = audio->timestamp + get_duration (audio);
  self->hole.length += get_duration (audio);
  self->skipped += get_duration (audio);
}

/* Drops the oldest items, but no sticky event or request and not the newest item, and marks the
 * place. */
static void
skip_oldest (StenoBacklog *self)
{
  GList *link = self->items.head;
  gboolean dropped = FALSE;

  while ((self->queued > self->limit || self->n_markers > MARKER_LIMIT) && link->next != NULL) {
    GList *next = link->next;
    StenoBacklogItem *item = link->data;

    if (item->kind == STENO_BACKLOG_AUDIO)
      widen_hole (self, item);
    if (can_be_skipped (item)) {
      steno_backlog_item_free (take (self, link));
      dropped = TRUE;
    }
    link = next;
  }
  if (dropped)
    insert (self, self->items.head, &(StenoBacklogItem){ .kind = STENO_BACKLOG_SKIP });
}

static Hole
take_hole (StenoBacklog *self, GstClockTime next_notice_length)
{
  Hole hole = self->hole;

  self->hole.length = 0;
  self->notice_length = next_notice_length;
  return hole;
}

static void
warn_of_hole (StenoBacklog *self, const Hole *hole)
{
  if (hole->length == 0)
    return;
  GST_ELEMENT_WARNING_WITH_DETAILS (self->element, CORE, CLOCK,
      ("Skipped the audio from %" GST_TIME_FORMAT " to %" GST_TIME_FORMAT
       ": transcription is more than max-backlog behind. Use a smaller model, a higher latency or "
       "a larger max-backlog.",
          GST_TIME_ARGS (hole->start), GST_TIME_ARGS (hole->end)),
      (NULL), ("start", G_TYPE_UINT64, hole->start, "end", G_TYPE_UINT64, hole->end, NULL));
}

static gboolean
is_full_for_a_file (StenoBacklog *self)
{
  return self->queued >= FILE_LIMIT || self->n_markers >= MARKER_LIMIT;
}

static gboolean
has_work (StenoBacklog *self)
{
  return self->closed || self->n_markers > 0 || (self->queued > 0 && self->queued >= self->batch);
}

gboolean
steno_backlog_push (StenoBacklog *self, const StenoBacklogItem *item, gboolean live)
{
  Hole hole = { 0 };

  g_mutex_lock (&self->lock);
  while (!live && !self->closed && is_full_for_a_file (self))
    g_cond_wait (&self->changed, &self->lock);

  gboolean open = !self->closed;

  insert (self, NULL, item);
  if (!open)
    steno_backlog_item_free (take (self, self->items.tail));
  else if (live && (item->kind == STENO_BACKLOG_AUDIO || self->n_markers > MARKER_LIMIT))
    skip_oldest (self);
  if (open && self->hole.length >= self->notice_length)
    hole = take_hole (self, 2 * self->notice_length);
  if (has_work (self))
    g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);

  warn_of_hole (self, &hole);
  return open;
}

void
steno_backlog_push_request (StenoBacklog *self, const StenoBacklogItem *item)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  if (self->closed && item->kind != STENO_BACKLOG_SETTING)
    return;
  insert (self, NULL, item);
  g_cond_broadcast (&self->changed);
}

gboolean
steno_backlog_wait (StenoBacklog *self, GstClockTime timeout)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  gint64 end_us = g_get_monotonic_time () + GST_TIME_AS_USECONDS (timeout);

  self->batch = 0;
  while (!has_work (self)) {
    if (!g_cond_wait_until (&self->changed, &self->lock, end_us))
      return FALSE;
  }
  return TRUE;
}

StenoBacklogItem *
steno_backlog_pop (StenoBacklog *self, GstClockTime batch)
{
  g_mutex_lock (&self->lock);
  self->batch = MIN (batch, self->limit / 2);
  while (!has_work (self))
    g_cond_wait (&self->changed, &self->lock);

  StenoBacklogItem *item = self->closed ? NULL : take (self, self->items.head);
  Hole hole = take_hole (self, FIRST_NOTICE);

  g_cond_broadcast (&self->changed);
  g_mutex_unlock (&self->lock);

  warn_of_hole (self, &hole);
  return item;
}

StenoBacklogItem *
steno_backlog_try_pop_audio (StenoBacklog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);
  const StenoBacklogItem *head = g_queue_peek_head (&self->items);

  if (head == NULL || head->kind != STENO_BACKLOG_AUDIO)
    return NULL;
  g_cond_broadcast (&self->changed);
  return take (self, self->items.head);
}

GstClockTime
steno_backlog_get_queued (StenoBacklog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->queued;
}

GstClockTime
steno_backlog_get_skipped (StenoBacklog *self)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&self->lock);

  return self->skipped;
}
