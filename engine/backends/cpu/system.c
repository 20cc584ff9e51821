/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Reads affinity, cgroup quotas and /proc.
 */
#include "backends/cpu/system.h"

#include <math.h>
#include <sched.h>
#include <string.h>

/* The words of a small file; none if it cannot be read. */
static GStrv
read_split (const gchar *folder, const gchar *name, const gchar *separators)
{
  g_autofree gchar *path = g_build_filename (folder, name, NULL);
  g_autofree gchar *text = NULL;

  return g_strsplit_set (g_file_get_contents (path, &text, NULL, NULL) ? text : "", separators, -1);
}

/* 0 if the file has no such number, as where it says "max". */
static gint64
read_number (const gchar *folder, const gchar *name, guint index)
{
  g_auto (GStrv) words = read_split (folder, name, " \n");

  return index < g_strv_length (words) ? g_ascii_strtoll (words[index], NULL, 10) : 0;
}

static gdouble
read_folder_quota (const gchar *folder, gboolean is_v2)
{
  gint64 quota_us = read_number (folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
  gint64 period_us = read_number (folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2 ? 1 : 0);

  if (quota_us <= 0 || period_us <= 0)
    return INFINITY;
  return (gdouble) quota_us / (gdouble) period_us;
}

gdouble
steno_cpu_read_quota (const gchar *root)
{
  g_auto (GStrv) lines = read_split (root, "proc/self/cgroup", "\n");
  gdouble n_cpus = INFINITY;

  for (GStrv line = lines; *line; line++) {
    g_auto (GStrv) fields = g_strsplit (*line, ":", 3); /* id:controllers:path */
    if (g_strv_length (fields) < 3)
      continue;

    g_auto (GStrv) controllers = g_strsplit (fields[1], ",", -1);
    gboolean is_v2 = !controllers[0];
    if (!is_v2 && !g_strv_contains ((const gchar *const *) controllers, "cpu"))
      continue;
    /* A container may see its own group at the mount's top, so every ancestor is tried. */
    for (gchar *end = strchr (fields[2], '\0'); end; end = strrchr (fields[2], '/')) {
      *end = '\0';
      g_autofree gchar *folder =
          g_build_filename (root, "sys/fs/cgroup", is_v2 ? "" : "cpu", fields[2], NULL);
      gdouble quota = read_folder_quota (folder, is_v2);
      n_cpus = MIN (n_cpus, quota);
    }
  }
  return n_cpus;
}

guint
steno_cpu_count_usable (void)
{
  cpu_set_t set;
  gdouble quota = ceil (steno_cpu_read_quota ("/"));
  guint n_cpus = sched_getaffinity (0, sizeof set, &set) == 0 ? (guint) CPU_COUNT (&set)
                                                              : g_get_num_processors ();

  return (guint) MIN (n_cpus, quota);
}

gchar *
steno_cpu_read_field (const gchar *path, const gchar *key)
{
  g_auto (GStrv) lines = read_split (path, NULL, "\n");

  for (GStrv line = lines; *line; line++) {
    gchar *colon = strchr (*line, ':');

    if (colon && g_str_has_prefix (*line, key))
      return g_strdup (g_strstrip (colon + 1));
  }
  return NULL;
}
