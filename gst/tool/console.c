/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages, and the rows of a terminal that are redrawn below them.
 */
#include "gst/tool/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "gst/text/lines.h"

#define BAR_COLUMNS 24
#define REDRAW_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define LOGGED_STEPS 5
#define ROW_UP "\033[A"
#define ERASE_BELOW "\r\033[J"

static struct {
  GMutex lock;
  gboolean quiet;
  FILE *terminal; /* on which the rows are */
  gchar *rows;    /* NULL if there are none. The cursor is at their end */
  gint64 bar_drawn_at_us;
  gint logged_step;
} console;

gboolean
steno_console_can_redraw (FILE *file)
{
  return isatty (fileno (file)) && g_strcmp0 (g_getenv ("TERM"), "dumb") != 0;
}

void
steno_console_get_size (FILE *terminal, guint *n_columns, guint *n_rows)
{
  struct winsize size;
  gboolean is_known = ioctl (fileno (terminal), TIOCGWINSZ, &size) == 0 && size.ws_col > 1;

  *n_columns = (is_known ? size.ws_col : 80) - 1;
  *n_rows = is_known && size.ws_row > 0 ? size.ws_row : 24;
}

/* A terminal that has been made narrower has wrapped the rows. */
static void
append_erasure (GString *text)
{
  g_autoptr (GString) plain = g_string_new (console.rows);
  guint n_columns, n_rows, n_used = 0;

  g_string_replace (plain, STENO_CONSOLE_DIM, "", 0);
  g_string_replace (plain, STENO_CONSOLE_PLAIN, "", 0);
  steno_console_get_size (console.terminal, &n_columns, &n_rows);

  g_auto (GStrv) rows = g_strsplit (plain->str, "\n", -1);

  for (gchar **row = rows; *row; row++)
    n_used += (MAX (steno_lines_measure (*row), 1) + n_columns) / (n_columns + 1);
  for (; n_used > 1; n_used--)
    g_string_append (text, ROW_UP);
  g_string_append (text, ERASE_BELOW);
}

/* In one write, so that nothing flickers. */
static void
redraw_locked (FILE *terminal, const gchar *lasting, const gchar *rows)
{
  g_autoptr (GString) text = g_string_new (NULL);

  if (console.rows)
    append_erasure (text);
  g_string_append_printf (text, "%s%s", lasting, rows);
  fputs (text->str, terminal);
  fflush (terminal);
  g_free (console.rows);
  console.rows = *rows != '\0' ? g_strdup (rows) : NULL;
  console.terminal = terminal;
}

void
steno_console_redraw (FILE *terminal, const gchar *lasting, const gchar *rows)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);

  if (*lasting != '\0' || !g_str_equal (rows, console.rows ? console.rows : ""))
    redraw_locked (terminal, lasting, rows);
}

static void G_GNUC_PRINTF (1, 0) say (const gchar *format, va_list args)
{
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);
  g_autofree gchar *rows = g_strdup (console.rows);

  if (rows)
    redraw_locked (console.terminal, "", "");
  fprintf (stderr, "%s\n", text);
  if (rows)
    redraw_locked (console.terminal, "", rows);
}

void
steno_console_say (const gchar *format, ...)
{
  va_list args;
  va_start (args, format);
  say (format, args);
  va_end (args);
}

void
steno_console_note (const gchar *format, ...)
{
  if (console.quiet)
    return;
  va_list args;
  va_start (args, format);
  say (format, args);
  va_end (args);
}

void
steno_console_set_quiet (gboolean quiet)
{
  console.quiet = quiet;
}

static gchar *
format_bar (gdouble fraction, const gchar *label)
{
  if (fraction < 0)
    return g_strdup (label);

  g_autofree gchar *done = g_strnfill ((gsize) (fraction * BAR_COLUMNS), '#');
  return g_strdup_printf ("[%-*s] %3d%% %s", BAR_COLUMNS, done, (gint) (fraction * 100), label);
}

void
steno_console_show_progress (gdouble fraction, const gchar *label)
{
  if (console.quiet)
    return;

  g_autofree gchar *bar = format_bar (MIN (fraction, 1), label);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);
  gint64 now_us = g_get_monotonic_time ();
  gint step = (gint) (fraction * LOGGED_STEPS);

  if (!steno_console_can_redraw (stderr)) {
    if (step > 0 && step != console.logged_step)
      fprintf (stderr, "%s\n", bar);
    console.logged_step = step;
  } else if (now_us - console.bar_drawn_at_us >= REDRAW_INTERVAL_US) {
    g_autofree gchar *row = g_utf8_make_valid (bar, -1);

    redraw_locked (stderr, "", row);
    console.bar_drawn_at_us = now_us;
  }
}

void
steno_console_end_progress (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);

  if (console.bar_drawn_at_us)
    redraw_locked (stderr, "", "");
  console.bar_drawn_at_us = 0;
  console.logged_step = 0;
}
