/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Messages and a progress bar on standard error.
 */
#include "gst/tool/console.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_COLUMNS 24
#define REDRAW_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
#define LOGGED_STEPS 5
#define ERASE_LINE "\r\033[K"

static struct {
  GMutex lock;
  gboolean quiet;
  gint64 drawn_at_us; /* 0 while the terminal shows no bar */
  gint logged_step;
} console;

static void
erase_bar (void)
{
  if (console.drawn_at_us)
    fputs (ERASE_LINE, stderr);
  console.drawn_at_us = 0;
}

static void G_GNUC_PRINTF (1, 0) say (const gchar *format, va_list args)
{
  g_autofree gchar *text = g_strdup_vprintf (format, args);
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);

  erase_bar ();
  fprintf (stderr, "%s\n", text);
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

/* A line that wraps could not be erased. */
static gint
get_usable_columns (void)
{
  struct winsize size;
  return ioctl (STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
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

  if (!isatty (STDERR_FILENO)) {
    if (step > 0 && step != console.logged_step)
      fprintf (stderr, "%s\n", bar);
    console.logged_step = step;
  } else if (now_us - console.drawn_at_us >= REDRAW_INTERVAL_US) {
    fprintf (stderr, ERASE_LINE "%.*s", get_usable_columns (), bar);
    console.drawn_at_us = now_us;
  }
}

void
steno_console_end_progress (void)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&console.lock);

  erase_bar ();
  console.logged_step = 0;
}
