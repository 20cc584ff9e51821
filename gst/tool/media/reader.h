/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * One audio track of a file, an address or a stranger's bytes, decoded by libavformat and
 * libavcodec. Media that cannot be read gives an error in GST_STREAM_ERROR; an error of the bytes'
 * own source is passed on as it is. One thread at a time may use a reader, and it blocks.
 */
#pragma once

#include <gio/gio.h>
#include <gst/gst.h>

typedef struct StenoReader StenoReader;

/* Zero is the default of each. */
typedef struct {
  guint track; /* among the audio tracks, from 1; else the one that is flagged as the default */
  GstClockTime start;
  GstClockTime duration;
  /* Tells of audio that is missing or damaged, and of other tracks. On the reading thread. */
  void (*warn) (gpointer user_data, const gchar *text);
  gpointer user_data;
} StenoReaderOptions;

typedef struct {
  /* Waits for at least one byte. Returns 0 at the end, or -1 with @error. */
  gssize (*read) (gpointer user_data, guint8 *bytes, gsize n_bytes, GError **error);
  /* As lseek, with SEEK_SET, or with 0 from SEEK_END for the size. NULL for a stream, whose audio
   * is then given as soon as it has come. */
  gint64 (*seek) (gpointer user_data, gint64 offset, int whence);
  gpointer user_data;
} StenoByteSource;

/* Each returns when the first audio has been decoded. */

/* @location is a path, "-" for standard input, or a file:, http: or https: address. */
StenoReader *steno_reader_open (const gchar *location, const StenoReaderOptions *options,
    GCancellable *cancellable, GError **error);
/* These two take untrusted bytes, which can make the reader open no file or address. */
StenoReader *steno_reader_open_bytes (
    const StenoByteSource *source, const StenoReaderOptions *options, GError **error);
/* @fd stays the caller's, and is read from its current offset. */
StenoReader *steno_reader_open_fd (
    int fd, const StenoReaderOptions *options, GCancellable *cancellable, GError **error);
void steno_reader_free (StenoReader *self);

typedef struct {
  const gfloat *samples; /* interleaved; they last until the next read */
  guint n_frames;        /* 0 at the end */
  guint n_channels;      /* this and the rate may change */
  guint rate;
  GstClockTime start; /* in media time, which a player would show */
} StenoAudioBlock;

/* The audio before a fault is given first. */
gboolean steno_reader_read (StenoReader *self, StenoAudioBlock *block, GError **error);
/* Of the first block. */
guint steno_reader_get_n_channels (const StenoReader *self);
/* How much audio there is to read, as far as the header tells; else 0. */
GstClockTime steno_reader_get_duration (const StenoReader *self);

/* The local path that @location names, or NULL for standard input or an address on a network. */
gchar *steno_location_get_path (const gchar *location);

G_DEFINE_AUTOPTR_CLEANUP_FUNC (StenoReader, steno_reader_free)
