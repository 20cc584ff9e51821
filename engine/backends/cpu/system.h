/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What the system grants this process.
 */
#pragma once

#include <glib.h>

/* The CPUs in the affinity mask, or fewer if a cgroup's quota, rounded up, says so. */
guint steno_cpu_count_usable (void);
/* The tightest CPU quota over the process's cgroups and their parents, in CPUs, or infinity.
 * @root stands for "/". */
gdouble steno_cpu_read_quota (const gchar *root);
/* A "key: value" line of a file such as /proc/cpuinfo, or NULL. */
gchar *steno_cpu_read_field (const gchar *path, const gchar *key);
