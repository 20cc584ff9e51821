/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * What every call of the stand-in goes through: settings, counts, injected failures and mistakes.
 * Also the calls on cards and contexts.
 */
#include "internal.h"

#include <stdio.h>

#define MAX_CARDS 16
#define MAX_CONTEXT_DEPTH 8

int stand_in_reverse;

static GMutex lock;
static Card cards[MAX_CARDS];
static int n_cards;
static int version = CUDA_VERSION;
static gboolean initialised;
static gboolean mistakes_allowed;
static struct {
  const char *call;
  void (*func) (gpointer data);
  gpointer data;
} hook;

static _Thread_local Card *context_stack[MAX_CONTEXT_DEPTH + 1]; /* from index 1 */
static _Thread_local int context_depth;

static void
apply_setting (Card *card, const char *key, const char *value)
{
  const struct {
    const char *key;
    int *field;
  } numbers[] = {
    { "memory-mib", &card->memory_mib },
    { "arch", &card->arch },
    { "processors", &card->processors },
    { "cooperative", &card->cooperative },
    { "delay-us", &card->delay_us },
    { "after", &card->fail_after },
    { "times", &card->fail_times },
    { "code", &card->fail_code },
    { "version", &version },
    { "reverse", &stand_in_reverse },
  };

  for (guint i = 0; i < G_N_ELEMENTS (numbers); i++) {
    if (g_str_equal (key, numbers[i].key)) {
      *numbers[i].field = (int) g_ascii_strtoll (value, NULL, 10);
      return;
    }
  }
  if (g_str_equal (key, "fail") || g_str_equal (key, "hang")) {
    g_strlcpy (card->fail_call, value, sizeof card->fail_call);
    card->fail_after = 0;
    card->fail_times = 1;
    card->fail_code = g_str_equal (key, "fail") ? CUDA_ERROR_LAUNCH_FAILED : 0;
  } else if (g_str_equal (key, "spoil")) {
    g_strlcpy (card->spoiled, value, sizeof card->spoiled);
  } else if (g_str_equal (key, "uuid")) {
    card->uuid = (CUuuid){ { 0 } };
    for (guint i = 0; i < 2 * sizeof card->uuid && value[i]; i++)
      card->uuid.bytes[i / 2] |= (char) (g_ascii_xdigit_value (value[i]) << (i % 2 ? 0 : 4));
  } else {
    g_error ("stand-in: unknown setting %s", key);
  }
}

void
stand_in_set (int card, const char *settings)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  g_auto (GStrv) pairs = g_strsplit (settings, ",", -1);

  for (char **pair = pairs; *pair; pair++) {
    g_auto (GStrv) parts = g_strsplit (*pair, "=", 2);

    if (parts[0])
      apply_setting (&cards[card], parts[0], parts[1] ? parts[1] : "");
  }
}

__attribute__ ((constructor)) static void
read_environment (void)
{
  const char *list = g_getenv ("STAND_IN_CUDA");
  g_auto (GStrv) settings = g_strsplit (list && *list ? list : ",", ";", MAX_CARDS);
  gboolean none = g_strcmp0 (list, "none") == 0;

  for (int i = 0; settings[i]; i++) {
    cards[i] = (Card){
      .index = i,
      .memory_mib = 8192,
      .arch = 90,
      .processors = 4,
      .cooperative = TRUE,
      .uuid.bytes = { 's', 't', 'a', 'n', 'd', (char) i },
    };
    cards[i].counts = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
    if (!none)
      stand_in_set (n_cards++, settings[i]);
  }
}

__attribute__ ((destructor)) static void
write_report (void)
{
  const char *path = g_getenv ("STAND_IN_CUDA_REPORT");
  FILE *file = path ? fopen (path, "w") : NULL;
  GHashTableIter iter;
  gpointer name;

  for (int i = 0; file && i < n_cards; i++) {
    g_hash_table_iter_init (&iter, cards[i].counts);
    while (g_hash_table_iter_next (&iter, &name, NULL))
      fprintf (file, "%d:%s %" G_GINT64_FORMAT "\n", i, (char *) name, stand_in_count (i, name));
  }
  if (file)
    fclose (file);
}

/* What belongs to no card is put down to the first. */
gint64
stand_in_add (Card *card, const char *name, gint64 amount)
{
  GHashTable *counts = (card ? card : cards)->counts;
  gint64 *count = g_hash_table_lookup (counts, name);

  if (!count) {
    count = g_new0 (gint64, 1);
    g_hash_table_insert (counts, (gpointer) g_intern_string (name), count);
  }
  return *count += amount;
}

gint64
stand_in_count (int card, const char *name)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);
  gint64 total = 0;

  for (int i = 0; i < n_cards; i++) {
    if (card == i || card == STAND_IN_ALL_CARDS)
      total += stand_in_add (&cards[i], name, 0);
  }
  return total;
}

void
stand_in_allow_mistakes (gboolean allow)
{
  mistakes_allowed = allow;
}

void
stand_in_before (const char *call, void (*func) (gpointer data), gpointer data)
{
  g_autoptr (GMutexLocker) locker = g_mutex_locker_new (&lock);

  hook.call = call;
  hook.func = func;
  hook.data = data;
}

CUresult
stand_in_mistake (const Call *call, CUresult code, const char *what)
{
  if (!mistakes_allowed)
    g_error ("stand-in: %s: %s (code %d)", call->name, what, code);
  stand_in_add (call->card, "mistakes", 1);
  return code;
}

void
stand_in_block (const Call *call)
{
  static GCond never;

  stand_in_add (call->card, "blocked", 1);
  for (;;)
    g_cond_wait (&never, &lock);
}

Card *
stand_in_card (int index)
{
  return index >= 0 && index < n_cards ? &cards[index] : NULL;
}

Card *
stand_in_current_card (void)
{
  return context_stack[context_depth];
}

static void
run_hook (const char *name)
{
  __typeof__ (hook) taken = hook;

  if (g_strcmp0 (taken.call, name) != 0)
    return;
  hook.call = NULL;
  g_mutex_unlock (&lock);
  taken.func (taken.data);
  g_mutex_lock (&lock);
}

static CUresult
injected_failure (Card *card, const char *name)
{
  if (!g_str_equal (card->fail_call, name) || card->fail_times == 0 || card->fail_after-- > 0)
    return CUDA_SUCCESS;
  card->fail_times--;
  card->is_hung |= card->fail_code == 0;
  if (card->fail_code >= 700 && card->fail_code <= 719)
    card->sticky = (CUresult) card->fail_code;
  return (CUresult) card->fail_code;
}

Call
stand_in_begin (const char *name, Needs needs, Card *card)
{
  Call call = { .name = name, .card = card ? card : stand_in_current_card () };
  char plain[48];

  g_strlcpy (plain, name, MIN (sizeof plain, strcspn (name, "_") + 1));
  g_mutex_lock (&lock);
  run_hook (plain);
  stand_in_add (call.card, plain, 1);
  if (needs != NEEDS_NOTHING && !initialised)
    call.refusal = stand_in_mistake (&call, CUDA_ERROR_NOT_INITIALIZED, "before cuInit");
  else if (needs == NEEDS_CONTEXT && (!call.card || call.card->n_retains == 0))
    call.refusal = stand_in_mistake (&call, CUDA_ERROR_INVALID_CONTEXT, "no context");
  else if (needs == NEEDS_CONTEXT && call.card->sticky)
    call.refusal = call.card->sticky;
  else
    call.refusal = injected_failure (call.card ? call.card : cards, plain);
  return call;
}

void
stand_in_end (Call *call)
{
  g_mutex_unlock (&lock);
  if (call->sleep_us > 0)
    g_usleep ((gulong) call->sleep_us);
}

/* The driver */

CUresult
cuDriverGetVersion (int *driverVersion)
{
  *driverVersion = version;
  return CUDA_SUCCESS;
}

CUresult
cuInit (unsigned int Flags)
{
  BEGIN_CALL (NEEDS_NOTHING, NULL);
  initialised = n_cards > 0;
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult
cuGetErrorName (CUresult error, const char **pStr)
{
#define NAME(code)                                                                                 \
  case code:                                                                                       \
    *pStr = #code;                                                                                 \
    return CUDA_SUCCESS
  switch (error) {
    NAME (CUDA_ERROR_OUT_OF_MEMORY);
    NAME (CUDA_ERROR_NO_DEVICE);
    NAME (CUDA_ERROR_INVALID_DEVICE);
    NAME (CUDA_ERROR_NO_BINARY_FOR_GPU);
    NAME (CUDA_ERROR_LAUNCH_FAILED);
    NAME (CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    default:
      *pStr = NULL;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult
cuGetErrorString (CUresult error, const char **pStr)
{
  *pStr = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "the stand-in said no";
  return CUDA_SUCCESS;
}

/* Cards */

#define BEGIN_CARD_CALL(index)                                                                     \
  Card *card = stand_in_card (index);                                                              \
  BEGIN_CALL (NEEDS_INIT, card);                                                                   \
  if (!card)                                                                                       \
  return stand_in_mistake (&call, CUDA_ERROR_INVALID_DEVICE, "no such card")

CUresult
cuDeviceGetCount (int *count)
{
  BEGIN_CALL (NEEDS_INIT, NULL);
  *count = n_cards;
  return CUDA_SUCCESS;
}

CUresult
cuDeviceGet (CUdevice *device, int ordinal)
{
  BEGIN_CARD_CALL (ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult
cuDeviceGetName (char *name, int len, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  g_strlcpy (name, "Stand-in", (gsize) len);
  return CUDA_SUCCESS;
}

CUresult
cuDeviceGetUuid (CUuuid *uuid, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  *uuid = card->uuid;
  return CUDA_SUCCESS;
}

CUresult
cuDeviceTotalMem (size_t *bytes, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  *bytes = (size_t) card->memory_mib << 20;
  return CUDA_SUCCESS;
}

CUresult
cuDeviceGetAttribute (int *pi, CUdevice_attribute attrib, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  const int values[][2] = {
    { CU_DEVICE_ATTRIBUTE_INTEGRATED, FALSE },
    { CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, TRUE },
    { CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, TRUE },
    { CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, card->cooperative },
    { CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, card->processors },
    { CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, card->arch / 10 },
    { CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, card->arch % 10 },
  };

  for (guint i = 0; i < G_N_ELEMENTS (values); i++) {
    if (values[i][0] == (int) attrib) {
      *pi = values[i][1];
      return CUDA_SUCCESS;
    }
  }
  return stand_in_mistake (&call, CUDA_ERROR_INVALID_VALUE, "an attribute that is not modelled");
}

/* Contexts */

CUresult
cuDevicePrimaryCtxRetain (CUcontext *pctx, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  card->n_retains++;
  *pctx = card;
  return CUDA_SUCCESS;
}

/* The last release heals a failed context. A healthy one must have been left empty. */
CUresult
cuDevicePrimaryCtxRelease (CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  if (card->n_retains == 0)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_CONTEXT, "not retained");
  if (--card->n_retains > 0)
    return CUDA_SUCCESS;
  if (card->allocations || card->streams || card->graphs || card->n_objects > 0)
    stand_in_mistake (&call, CUDA_SUCCESS, "memory, a stream or an object was never freed");
  card->sticky = CUDA_SUCCESS;
  return CUDA_SUCCESS;
}

CUresult
cuCtxPushCurrent (CUcontext ctx)
{
  BEGIN_CALL (NEEDS_INIT, ctx);
  if (!ctx || ctx->n_retains == 0 || context_depth == MAX_CONTEXT_DEPTH)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_CONTEXT, "a dead context, or none popped");
  context_stack[++context_depth] = ctx;
  return CUDA_SUCCESS;
}

CUresult
cuCtxPopCurrent (CUcontext *pctx)
{
  BEGIN_CALL (NEEDS_INIT, NULL);
  if (context_depth == 0)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_CONTEXT, "no context");
  *pctx = context_stack[context_depth--];
  return CUDA_SUCCESS;
}

/* The driver exports the 32-bit calls of old under the plain names, so a wrong dlsym succeeds. */

#undef cuDeviceTotalMem
#undef cuMemAlloc
CUresult cuDeviceTotalMem (unsigned int *bytes, CUdevice dev);
CUresult cuMemAlloc (unsigned int *dptr, unsigned int bytesize);

CUresult
cuDeviceTotalMem (unsigned int *bytes, CUdevice dev)
{
  BEGIN_CARD_CALL (dev);
  *bytes = G_MAXUINT32;
  return stand_in_mistake (&call, CUDA_SUCCESS, "the unversioned name");
}

CUresult
cuMemAlloc (unsigned int *dptr, unsigned int bytesize)
{
  BEGIN_CALL (NEEDS_INIT, NULL);
  *dptr = 0;
  return stand_in_mistake (&call, CUDA_ERROR_INVALID_CONTEXT, "the unversioned name");
}
