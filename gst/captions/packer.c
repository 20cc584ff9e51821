/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A 708 packet never spans frames, so a lost frame costs only its own characters.
 */
#include "gst/captions/packer.h"

/* The first byte of a cc_data triplet. */
enum {
  FIELD_1 = 0xfc,
  FIELD_2 = 0xfd,
  PACKET_DATA = 0xfe,
  PACKET_START = 0xff,
  PADDING = 0xfa,
};

#define SERVICE_NUMBER 1
#define TRIPLETS_PER_SECOND 600

static guint8
add_odd_parity (guint8 byte)
{
  return __builtin_parity (byte) ? byte : byte | 0x80;
}

static guint8 *
write_pair (guint8 *out, guint16 pair)
{
  *out++ = add_odd_parity (pair >> 8);
  *out++ = add_odd_parity (pair & 0xff);
  return out;
}

static guint8 *
write_field (guint8 *out, guint8 marker, guint16 pair)
{
  *out++ = marker;
  return write_pair (out, pair);
}

/* A zero ends the packet's service blocks, and pads it to whole triplets. */
static guint8 *
write_packet (StenoCcPacker *self, guint8 *out, const guint8 *service, guint n_bytes)
{
  guint8 packet[STENO_CC_MAX_SERVICE_BYTES + 3] = { 0 };
  guint n_pairs = (n_bytes + 3) / 2;

  packet[0] = (self->n_packets++ % 4) << 6 | n_pairs;
  if (n_bytes > 0) {
    packet[1] = SERVICE_NUMBER << 5 | n_bytes;
    memcpy (&packet[2], service, n_bytes);
  }
  for (gsize i = 0; i < n_pairs; i++) {
    *out++ = i == 0 ? PACKET_START : PACKET_DATA;
    *out++ = packet[2 * i];
    *out++ = packet[2 * i + 1];
  }
  return out;
}

static guint8 *
write_service (StenoCcPacker *self, guint8 *out, const StenoCode *code, const guint8 *end)
{
  if (code->n_service_bytes > 0) {
    out = write_packet (self, out, code->service, code->n_service_bytes);
    /* Some decoders act on a packet only when the next starts or padding follows, and cccombiner
     * removes padding. */
    out = write_packet (self, out, NULL, 0);
  }
  g_assert (out <= end);
  while (out < end) {
    *out++ = PADDING;
    *out++ = 0;
    *out++ = 0;
  }
  return out;
}

gsize
steno_cc_packer_pack (StenoCcPacker *self, StenoCcScheduler *scheduler, GstClockTime now,
    guint8 bytes[STENO_CC_MAX_FRAME_BYTES])
{
  gint fps = (self->fps_n + self->fps_d - 1) / self->fps_d;
  gboolean has_both_fields = fps <= 30;
  gboolean has_first_field = has_both_fields || !self->is_second_field;
  StenoCode code = has_first_field ? steno_cc_scheduler_next (scheduler, now) : (StenoCode){ 0 };
  guint8 *out = bytes;

  g_assert (fps >= 24 && fps <= 60);
  self->is_second_field = !has_both_fields && has_first_field;
  switch (self->format) {
    case STENO_CC_FORMAT_608_RAW:
      out = write_pair (out, code.pair);
      break;
    case STENO_CC_FORMAT_608_S334_1A:
      out = write_field (out, has_first_field ? 0x80 : 0x00, code.pair);
      break;
    case STENO_CC_FORMAT_CC_DATA:
      out = write_field (out, has_first_field ? FIELD_1 : FIELD_2, code.pair);
      if (has_both_fields)
        out = write_field (out, FIELD_2, 0);
      out = write_service (self, out, &code, bytes + (gsize) 3 * (TRIPLETS_PER_SECOND / fps));
      break;
  }
  return out - bytes;
}
