/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Packing a large model: its memory, its progress, a disk that fills up, and later starts.
 */
#include "backends/cpu/weights.h"
#include "base/cache-file.h"
#include "base/io.h"
#include "graph/progress.h"
#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define N_COLS 4096
#define TENSOR_ROWS 256
#define TENSOR_BYTES (sizeof (float) * TENSOR_ROWS * N_COLS)
#define N_TENSORS (STENO_CACHE_LARGE_BYTES / TENSOR_BYTES + 1)

static StenoCpuKernels kernels;
static StenoWeight items[N_TENSORS];
static const StenoWeights source = { .fingerprint = "large", .items = items, .n_items = N_TENSORS };
static guint64 n_read_rows;

static float
mark (gsize tensor, gsize row)
{
  return (float) (1 + tensor * TENSOR_ROWS + row);
}

/* Each row's first and last floats say which it is. */
static gboolean
read_rows (const StenoWeight *weight, guint first_row, guint n_rows, float *out, GError **error)
{
  memset (out, 0, sizeof (float) * n_rows * N_COLS);
  for (gsize r = 0; r < n_rows; r++)
    out[r * N_COLS] = out[(r + 1) * N_COLS - 1] = mark ((gsize) (weight - items), first_row + r);
  n_read_rows += n_rows;
  return TRUE;
}

/* Returns whether it packed. */
static gboolean
load_and_check (const StenoWeights *weights)
{
  const guint64 before = n_read_rows;
  g_autoptr (GError) error = NULL;
  StenoCpuWeights *loaded =
      steno_cpu_weights_load (&kernels, weights, STENO_PRECISION_INT8, NULL, &error);

  g_assert_no_error (error);
  for (gsize i = 0; i < weights->n_items; i++) {
    for (gsize r = 0; r < TENSOR_ROWS; r++) {
      g_assert_cmpfloat (loaded->tensors[i].floats[r * N_COLS], ==, mark (i, r));
      g_assert_cmpfloat (loaded->tensors[i].floats[(r + 1) * N_COLS - 1], ==, mark (i, r));
    }
  }
  steno_cpu_weights_free (loaded);
  return n_read_rows > before;
}

/* NULL unless there is exactly one. */
static gchar *
find_file (const gchar *cache, const gchar *name)
{
  g_autofree gchar *pattern = g_build_filename (cache, "steno", name, NULL);
  glob_t found = { 0 };
  gchar *path = glob (pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1
      ? g_strdup (found.gl_pathv[0])
      : NULL;

  globfree (&found);
  return path;
}

static guint64
count_process_reads (void)
{
  g_autofree gchar *text = NULL;

  if (!g_file_get_contents ("/proc/self/io", &text, NULL, NULL))
    return 0;
  return g_ascii_strtoull (text + strlen ("rchar:"), NULL, 10);
}

static gboolean
start_hashes (void)
{
  const guint64 before = count_process_reads ();

  g_assert_false (load_and_check (&source));
  return count_process_reads () - before >= STENO_CACHE_LARGE_BYTES;
}

static void
test_later_starts (void)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autofree gchar *entry = NULL, *stamp = NULL;
  g_auto (StenoFd) fd = -1;

  if (count_process_reads () == 0) {
    g_test_skip ("This kernel does not count a process's reads");
    return;
  }
  g_assert_true (load_and_check (&source));
  g_assert_false (start_hashes ());
  entry = find_file (cache, "*.bin");
  stamp = find_file (cache, "*.checked");

  /* As after a boot. */
  g_assert_true (g_file_set_contents (stamp, "another", -1, NULL));
  g_assert_true (start_hashes ());
  g_assert_false (start_hashes ());

  /* Long enough for any file system's clock. */
  g_usleep (20 * G_TIME_SPAN_MILLISECOND);
  fd = open (entry, O_WRONLY | O_CLOEXEC);
  g_assert_cmpint (pwrite (fd, "x", 1, 50000000), ==, 1);
  g_assert_true (load_and_check (&source));
}

static void
test_disk_fills_up (void)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  g_autofree gchar *left = NULL;
  StenoWeights some = source;
  struct rlimit limit;

  some.n_items = 7;
  g_assert_no_errno (getrlimit (RLIMIT_FSIZE, &limit));
  g_assert_no_errno (setrlimit (
      RLIMIT_FSIZE, &(struct rlimit){ .rlim_cur = 5 * TENSOR_BYTES, .rlim_max = limit.rlim_max }));
  g_assert_true (load_and_check (&some));
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &limit));
  left = find_file (cache, "*");
  g_assert_null (left);
}

#define PART_BYTES ((gsize) 3 << 20)
#define N_PARTS 12

static gboolean
fill_and_measure (gpointer data, gsize *n_filled, gpointer peak_bytes, GError **error)
{
  const gsize page_bytes = (gsize) sysconf (_SC_PAGESIZE),
              n_pages = N_PARTS * PART_BYTES / page_bytes;
  g_autofree guint8 *pages = g_malloc (n_pages);
  gsize n_bytes = 0;

  memset ((guint8 *) data + *n_filled, 1, PART_BYTES);
  *n_filled += PART_BYTES;
  g_assert_no_errno (mincore (data, N_PARTS * PART_BYTES, pages));
  for (gsize i = 0; i < n_pages; i++)
    n_bytes += pages[i] & 1 ? page_bytes : 0;
  *(gsize *) peak_bytes = MAX (*(gsize *) peak_bytes, n_bytes);
  return TRUE;
}

static void
test_parts_leave_memory (void)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  gsize peak_bytes = 0;
  g_autoptr (GBytes) entry = steno_cache_file_obtain_in_parts (
      "test", "key", N_PARTS * PART_BYTES, fill_and_measure, &peak_bytes, NULL, NULL);

  g_assert_null (memchr (g_bytes_get_data (entry, NULL), 0, N_PARTS * PART_BYTES));
  g_assert_cmpuint (peak_bytes, >=, PART_BYTES);
  g_assert_cmpuint (peak_bytes, <, N_PARTS * PART_BYTES / 2);
}

typedef struct {
  guint n_reports;
  guint64 done_bytes;
} Reports;

static void
note_progress (const gchar *file, guint64 done_bytes, guint64 total_bytes, gpointer user_data)
{
  Reports *reports = user_data;

  g_assert_cmpuint (total_bytes, ==, 2 * TENSOR_BYTES);
  g_assert_true (reports->n_reports++ == 0 ? done_bytes == 0 : done_bytes > reports->done_bytes);
  reports->done_bytes = done_bytes;
}

static void
test_progress (void)
{
  g_autoptr (StenoTestFolder) cache = steno_test_use_private_cache ();
  StenoWeights some = source, watched;

  some.n_items = 2;
  for (guint start = 0; start < 2; start++) {
    Reports reports = { 0 };
    StenoWatchedWeights *watch = steno_weights_watch (
        &some, (StenoProgress){ .func = note_progress, .user_data = &reports }, &watched);

    g_assert_cmpint (load_and_check (&watched), ==, start == 0);
    g_assert_cmpuint (reports.done_bytes, <, 2 * TENSOR_BYTES);
    steno_watched_weights_finish (watch, TRUE);
    g_assert_true (start == 0 ? reports.n_reports > 4 : reports.n_reports == 0);
    g_assert_cmpuint (reports.done_bytes, ==, start == 0 ? 2 * TENSOR_BYTES : 0);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  steno_cpu_kernels_init (&kernels, STENO_CPU_LEVEL_C);
  for (gsize i = 0; i < N_TENSORS; i++)
    items[i] = (StenoWeight){
      .name = "table",
      .role = STENO_WEIGHT_TABLE,
      .n_rows = TENSOR_ROWS,
      .n_cols = N_COLS,
      .read = read_rows,
    };
  g_test_add_func ("/packing/later-starts", test_later_starts);
  g_test_add_func ("/packing/disk-fills-up", test_disk_fills_up);
  g_test_add_func ("/packing/parts-leave-memory", test_parts_leave_memory);
  g_test_add_func ("/packing/progress", test_progress);
  return g_test_run ();
}
