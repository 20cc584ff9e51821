/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A WAV's stated length is often wrong: a recorder that died never updated it, a pipe's writer
 * could not know it, and it wraps at 4 GiB. libavformat stops there in silence. So here the audio
 * ends at that length only if a chunk or nothing follows.
 */
#include "gst/tool/media/feed.h"

#include <libavutil/mem.h>

#define BUFFER_BYTES 32768
#define CHUNK_HEADER_BYTES 8
#define WAVE_BYTE_RATE_OFFSET 8
#define MAX_WAVE_HEADER_BYTES (1 << 20)
/* Writers to a pipe state 0, or a length near the largest, signed or not. */
#define LEAST_UNKNOWN_LENGTH 0x7ff00000
#define OGG_HEADER_BYTES 27
#define MAX_OGG_PAGE_BYTES 65307
#define OGG_LAST_PAGE 0x04

/* GStreamer's own macro loads from an unaligned address. */
static guint32
read_le32 (gconstpointer bytes)
{
  guint32 value;

  memcpy (&value, bytes, sizeof value);
  return GUINT32_FROM_LE (value);
}

static guint64
read_le64 (gconstpointer bytes)
{
  return read_le32 (bytes) | (guint64) read_le32 ((const guint8 *) bytes + 4) << 32;
}

static gsize
read_source (StenoFeed *self, guint8 *bytes, gsize n_bytes)
{
  gssize n_read = self->has_ended
      ? 0
      : self->source.read (self->source.user_data, bytes, n_bytes, &self->error);

  self->has_ended = n_read <= 0;
  return MAX (n_read, 0);
}

/* Whether the next @n_bytes exist. They are then in self->ahead. */
static gboolean
look_ahead (StenoFeed *self, gsize n_bytes)
{
  while (self->ahead->len < n_bytes && !self->has_ended) {
    guint8 bytes[4096];

    g_byte_array_append (self->ahead, bytes, read_source (self, bytes, sizeof bytes));
  }
  return self->ahead->len >= n_bytes;
}

static gboolean
move_to (StenoFeed *self, gint64 position)
{
  if (self->error || self->source.seek (self->source.user_data, position, SEEK_SET) < 0)
    return FALSE;
  self->position = position;
  self->has_ended = FALSE;
  g_byte_array_set_size (self->ahead, 0);
  return TRUE;
}

static void
find_wave_data (StenoFeed *self)
{
  gsize format_at = 0;
  gsize at = strlen ("RIFF....WAVE");

  if (!look_ahead (self, at) || memcmp (self->ahead->data, "RIFF", 4) != 0 ||
      memcmp (self->ahead->data + 8, "WAVE", 4) != 0)
    return;
  while (at < MAX_WAVE_HEADER_BYTES && look_ahead (self, at + CHUNK_HEADER_BYTES)) {
    const guint8 *chunk = self->ahead->data + at;
    gsize length = read_le32 (chunk + 4);

    at += CHUNK_HEADER_BYTES;
    if (memcmp (chunk, "fmt ", 4) == 0 && length >= WAVE_BYTE_RATE_OFFSET + sizeof (guint32))
      format_at = at;
    if (format_at > 0 && memcmp (chunk, "data", 4) == 0) {
      gboolean may_be_true = length < LEAST_UNKNOWN_LENGTH || self->source.seek;

      self->is_wave = TRUE;
      self->bytes_per_second = read_le32 (self->ahead->data + format_at + WAVE_BYTE_RATE_OFFSET);
      self->header_end = self->source.seek ? -1 : (gint64) at;
      self->data_end = length > 0 && may_be_true ? (gint64) (at + length) : -1;
      self->has_pad_byte = length % 2;
      self->may_be_shorter = length >= LEAST_UNKNOWN_LENGTH;
      return;
    }
    at += length + length % 2;
  }
}

/* Wave64 and RF64 state the file's size in 64 bits, which libavformat does not compare. */
static void
check_long_wave_size (StenoFeed *self)
{
  if (self->size < 0 || !look_ahead (self, strlen ("RF64....WAVEds64....") + sizeof (guint64)))
    return;

  const guint8 *head = self->ahead->data;
  guint64 stated = memcmp (head, "riff", 4) == 0 ? read_le64 (head + 16)
      : memcmp (head, "RF64", 4) == 0            ? read_le64 (head + 20)
                                                 : 0;

  self->is_cut_short = stated > (guint64) self->size && stated < G_MAXINT64;
}

/* Another file's RIFF header is none: its audio follows. */
static gboolean
is_chunk_or_tag (const StenoFeed *self, gsize offset)
{
  const gchar *name = (const gchar *) self->ahead->data + offset;
  gint64 room = self->size < 0 ? MAX_WAVE_HEADER_BYTES * 64 : self->size - self->data_end;

  if (memcmp (name, "ID3", 3) == 0 || memcmp (name, "TAG", 3) == 0 ||
      memcmp (name, "APETAGEX", 8) == 0)
    return TRUE;
  for (guint i = 0; i < 4; i++) {
    if (!g_ascii_isalnum (name[i]) && name[i] != ' ' && name[i] != '_')
      return FALSE;
  }
  return memcmp (name, "RIFF", 4) != 0 && read_le32 (name + 4) <= room;
}

/* The position is at the stated end or, after a seek, beyond it. Not every writer pads. */
static void
check_data_end (StenoFeed *self)
{
  gint64 position = self->position;

  if (position > self->data_end)
    move_to (self, self->data_end);
  self->is_data_end_checked = TRUE;
  self->is_overlong = look_ahead (self, self->has_pad_byte + CHUNK_HEADER_BYTES) &&
      !is_chunk_or_tag (self, 0) && !is_chunk_or_tag (self, self->has_pad_byte);
  if (position != self->position)
    move_to (self, position);
  if (self->is_overlong)
    self->data_end = -1;
}

static int
on_read (void *user_data, uint8_t *bytes, int n_wanted)
{
  StenoFeed *self = user_data;

  if (self->data_end >= 0 && self->position >= self->data_end && !self->is_data_end_checked)
    check_data_end (self);

  gint64 end = self->header_end >= 0 ? self->header_end : self->data_end;
  gsize n_bytes = end < 0 ? n_wanted : CLAMP (end - self->position, 0, n_wanted);

  if (n_bytes == 0)
    return AVERROR_EOF;
  if (self->ahead->len > 0) {
    n_bytes = MIN (n_bytes, self->ahead->len);
    memcpy (bytes, self->ahead->data, n_bytes);
    g_byte_array_remove_range (self->ahead, 0, n_bytes);
  } else {
    n_bytes = read_source (self, bytes, n_bytes);
  }
  self->position += (gint64) n_bytes;
  self->is_cut_short |= n_bytes == 0 && self->data_end >= 0 && !self->may_be_shorter;
  return n_bytes > 0 ? (int) n_bytes : AVERROR_EOF;
}

static int64_t
on_seek (void *user_data, int64_t offset, int whence)
{
  StenoFeed *self = user_data;

  if (whence & AVSEEK_SIZE)
    return self->size;
  return (whence & ~AVSEEK_FORCE) == SEEK_SET && move_to (self, offset) ? offset : AVERROR (EIO);
}

void
steno_feed_init (StenoFeed *self, const StenoByteSource *source)
{
  *self = (StenoFeed){
    .source = *source,
    .size = source->seek ? source->seek (source->user_data, 0, SEEK_END) : -1,
    .ahead = g_byte_array_new (),
    .header_end = -1,
    .data_end = -1,
    .io = avio_alloc_context (av_malloc (BUFFER_BYTES), BUFFER_BYTES, FALSE, self, on_read, NULL,
        source->seek ? on_seek : NULL),
  };
  if (source->seek)
    move_to (self, 0);
  find_wave_data (self);
  check_long_wave_size (self);
}

/* The WAV demuxer looks at 64 KiB of audio before it returns, which of a live stream is seconds. */
void
steno_feed_resume (StenoFeed *self)
{
  if (self->header_end >= 0)
    self->io->eof_reached = FALSE;
  self->header_end = -1;
}

gboolean
steno_feed_lacks_last_ogg_page (StenoFeed *self)
{
  if (self->size < 0 || !move_to (self, MAX (self->size - MAX_OGG_PAGE_BYTES, 0)))
    return FALSE;
  look_ahead (self, MAX_OGG_PAGE_BYTES);
  for (gssize at = (gssize) self->ahead->len - OGG_HEADER_BYTES; at >= 0; at--) {
    const guint8 *page = self->ahead->data + at;

    if (memcmp (page, "OggS", 5) == 0)
      return !(page[5] & OGG_LAST_PAGE);
  }
  return FALSE;
}

void
steno_feed_clear (StenoFeed *self)
{
  if (self->io)
    av_freep (&self->io->buffer);
  avio_context_free (&self->io);
  g_clear_pointer (&self->ahead, g_byte_array_unref);
  g_clear_error (&self->error);
}
