/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * A hub and its CDN on two loopback ports, serving a generated checkpoint under any id. While it
 * lasts, the environment points at it and at an empty HF_HOME.
 *
 * Each request is logged as "METHOD SERVER FILE[ from=OFFSET][ token=TOKEN]", where SERVER is
 * "hub", "api" (the hub again, after a relative redirect) or "cdn". Patterns are globs over such
 * lines.
 */
#pragma once

#include "common.h"

#define MOCK_MODEL "acme/whisper-mini"
#define MOCK_COMMIT "0123456789abcdef0123456789abcdef01234567"
#define MOCK_STORE "hub/models--acme--whisper-mini"
#define MOCK_SNAPSHOT MOCK_STORE "/snapshots/" MOCK_COMMIT
#define MOCK_PART_BYTES 100000

typedef enum {
  MOCK_NONE,
  MOCK_REPLY,        /* answers with the fault's own status and headers */
  MOCK_CUT,          /* hangs up after MOCK_PART_BYTES of the body */
  MOCK_HOLD,         /* pauses there until released */
  MOCK_CORRUPT,      /* changes a byte */
  MOCK_OVERLONG,     /* sends more than the file has */
  MOCK_IGNORE_RANGE, /* answers 200 with the whole file */
  MOCK_WRONG_RANGE,  /* answers 206 with the whole file */
} MockAction;

typedef struct {
  const gchar *pattern;
  guint count; /* how many requests it applies to */
  MockAction action;
  const gchar *reply; /* such as "404 Not Found\r\nX-Error-Code: RepoNotFound" */
} MockFault;

typedef struct MockHub MockHub;

typedef struct {
  StenoTestFolder *files; /* what is served */
  StenoTestFolder *home;  /* HF_HOME */
  MockHub *hub;
  GCancellable *cancellable;
  GError *error;
  guint n_reports;
  gboolean weights_reported; /* progress reached the end of the weights */
} Mock;

void mock_set_up (Mock *mock, gconstpointer unused);
void mock_tear_down (Mock *mock, gconstpointer unused);
/* Answers as a plain mirror does: 200 with the hash in ETag, or a bare 403. */
void mock_be_plain (Mock *mock);
/* The first fault that matches a request and is not used up applies. */
void mock_add_fault (Mock *mock, MockFault fault);
void mock_release (Mock *mock);
guint mock_count (Mock *mock, const gchar *pattern);
void mock_await (Mock *mock, const gchar *pattern, guint count);

/* Fetches MOCK_MODEL, and checks that the snapshot opens and that its files are the served ones. */
void mock_expect_fetch (Mock *mock);
/* Checks that the fetch fails so, and that it leaves nothing that looks complete. */
void mock_expect_failure (Mock *mock, StenoError code, const gchar *pattern);

/* A loopback port of our own that is bound but does not listen yet. */
GSocket *mock_bind_port (guint *port);
void mock_set_endpoint (const gchar *scheme, guint port);

#define mock_add_test(path, data, test)                                                            \
  g_test_add (path, Mock, data, mock_set_up, test, mock_tear_down)
