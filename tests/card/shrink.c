/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * shrink pack|unpack < IN > OUT stores a safetensors file of f32 tensors in 8 bits, and back. The
 * header passes unchanged. Each block of 64 floats becomes a scale and 64 bytes.
 */
#include <glib.h>
#include <math.h>
#include <stdio.h>

#define BLOCK 64

typedef struct {
  float scale;
  gint8 values[BLOCK];
} Block;

static gboolean
copy_header (void)
{
  g_autofree gchar *header = NULL;
  guint64 size;

  if (fread (&size, sizeof size, 1, stdin) != 1 || size > 1 << 20)
    return FALSE;
  header = g_malloc0 (size + 1);
  return fread (header, size, 1, stdin) == 1 && !strstr (header, "F16\"") &&
      fwrite (&size, sizeof size, 1, stdout) == 1 && fwrite (header, size, 1, stdout) == 1;
}

static gboolean
pack (void)
{
  float floats[BLOCK];
  gsize n_read;

  while ((n_read = fread (floats, 1, sizeof floats, stdin)) == sizeof floats) {
    Block block = { .scale = G_MINFLOAT };

    for (guint i = 0; i < BLOCK; i++)
      block.scale = fmaxf (block.scale, fabsf (floats[i]) / G_MAXINT8);
    for (guint i = 0; i < BLOCK; i++)
      block.values[i] = (gint8) lrintf (floats[i] / block.scale);
    if (fwrite (&block, sizeof block, 1, stdout) != 1)
      return FALSE;
  }
  return n_read == 0;
}

static gboolean
unpack (void)
{
  Block block;
  gsize n_read;

  while ((n_read = fread (&block, 1, sizeof block, stdin)) == sizeof block) {
    float floats[BLOCK];

    for (guint i = 0; i < BLOCK; i++)
      floats[i] = block.scale * (float) block.values[i];
    if (fwrite (floats, sizeof floats, 1, stdout) != 1)
      return FALSE;
  }
  return n_read == 0;
}

int
main (int argc, char **argv)
{
  if (argc == 2 && copy_header () && (g_str_equal (argv[1], "pack") ? pack () : unpack ()) &&
      fflush (stdout) == 0)
    return 0;
  g_printerr (
      "Usage: shrink pack|unpack < IN > OUT, for whole blocks of f32, with room on the disk\n");
  return 1;
}
