/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Tells ThreadSanitizer about GLib's synchronisation, which is built on futexes and on atomics in
 * uninstrumented code. Preload it; in a process without TSan it only passes calls on.
 */
#include <dlfcn.h>
#include <glib-object.h>

#undef g_bit_lock
#undef g_bit_trylock
#undef g_bit_unlock
#undef g_once_init_enter
#undef g_once_init_leave

extern void __tsan_acquire (const volatile void *address) __attribute__ ((weak));
extern void __tsan_release (const volatile void *address) __attribute__ ((weak));
const char *__tsan_default_suppressions (void);

/* GLib's own definition of @name. */
#define REAL(name)                                                                                 \
  ({                                                                                               \
    static gpointer cached;                                                                        \
    if (!g_atomic_pointer_get (&cached))                                                           \
      g_atomic_pointer_set (&cached, dlsym (RTLD_NEXT, #name));                                    \
    (__typeof__ (&(name))) g_atomic_pointer_get (&cached);                                         \
  })

/* Calls inside one library cannot be interposed, so the memory that these libraries allocate, copy
 * and free under their private locks would look like a race. Only those libc calls are ignored:
 * every access from our own code is checked, also in a callback from them.
 *
 * GStreamer's state and stream locks, the recursive ones, are taken in both orders by decodebin. */
const char *
__tsan_default_suppressions (void)
{
  return "called_from_lib:libglib-2.0.so\n"
         "called_from_lib:libgobject-2.0.so\n"
         "called_from_lib:libgio-2.0.so\n"
         "called_from_lib:libgstreamer-1.0.so\n"
         "deadlock:g_rec_mutex_lock\n";
}

static void
acquire (const volatile void *address)
{
  if (__tsan_acquire)
    __tsan_acquire (address);
}

static void
release (const volatile void *address)
{
  if (__tsan_release)
    __tsan_release (address);
}

/* Each defines GLib's function @name around the real one. @object is what it synchronises on. */
#define ACQUIRES(name, object, parameters, ...)                                                    \
  void name parameters                                                                             \
  {                                                                                                \
    REAL (name) (__VA_ARGS__);                                                                     \
    acquire (object);                                                                              \
  }
#define MAY_ACQUIRE(type, name, object, parameters, ...)                                           \
  type name parameters                                                                             \
  {                                                                                                \
    type result = REAL (name) (__VA_ARGS__);                                                       \
    if (result)                                                                                    \
      acquire (object);                                                                            \
    return result;                                                                                 \
  }
#define RELEASES(name, object, parameters, ...)                                                    \
  void name parameters                                                                             \
  {                                                                                                \
    release (object);                                                                              \
    REAL (name) (__VA_ARGS__);                                                                     \
  }

/* clang-format off */
ACQUIRES (g_mutex_lock, mutex, (GMutex *mutex), mutex)
MAY_ACQUIRE (gboolean, g_mutex_trylock, mutex, (GMutex *mutex), mutex)
RELEASES (g_mutex_unlock, mutex, (GMutex *mutex), mutex)

ACQUIRES (g_rec_mutex_lock, rec_mutex, (GRecMutex *rec_mutex), rec_mutex)
MAY_ACQUIRE (gboolean, g_rec_mutex_trylock, rec_mutex, (GRecMutex *rec_mutex), rec_mutex)
RELEASES (g_rec_mutex_unlock, rec_mutex, (GRecMutex *rec_mutex), rec_mutex)

ACQUIRES (g_rw_lock_writer_lock, rw_lock, (GRWLock *rw_lock), rw_lock)
ACQUIRES (g_rw_lock_reader_lock, rw_lock, (GRWLock *rw_lock), rw_lock)
RELEASES (g_rw_lock_writer_unlock, rw_lock, (GRWLock *rw_lock), rw_lock)
RELEASES (g_rw_lock_reader_unlock, rw_lock, (GRWLock *rw_lock), rw_lock)

ACQUIRES (g_bit_lock, address, (volatile gint *address, gint lock_bit), address, lock_bit)
MAY_ACQUIRE (gboolean, g_bit_trylock, address, (volatile gint *address, gint lock_bit), address, lock_bit)
RELEASES (g_bit_unlock, address, (volatile gint *address, gint lock_bit), address, lock_bit)

RELEASES (g_async_queue_push, queue, (GAsyncQueue *queue, gpointer data), queue, data)
MAY_ACQUIRE (gpointer, g_async_queue_pop, queue, (GAsyncQueue *queue), queue)
MAY_ACQUIRE (gpointer, g_async_queue_try_pop, queue, (GAsyncQueue *queue), queue)
MAY_ACQUIRE (gpointer, g_async_queue_timeout_pop, queue, (GAsyncQueue *queue, guint64 timeout), queue, timeout)

RELEASES (g_once_init_leave, location, (volatile void *location, gsize result), location, result)
#if GLIB_CHECK_VERSION(2, 80, 0)
#undef g_once_init_enter_pointer
#undef g_once_init_leave_pointer
RELEASES (g_once_init_leave_pointer, location, (void *location, gpointer result), location, result)

gboolean
g_once_init_enter_pointer (void *location)
{
  return g_once_init_enter (location);
}
#endif
/* clang-format on */

gboolean
g_once_init_enter (volatile void *location)
{
  gboolean first = REAL (g_once_init_enter) (location);

  acquire (location);
  return first;
}

typedef struct {
  GOnce *once;
  GThreadFunc func;
  gpointer arg;
} OnceCall;

static gpointer
call_once (gpointer data)
{
  OnceCall *call = data;
  gpointer result = call->func (call->arg);

  /* The fast path of g_once is an inline atomic load of this field. */
  release (&call->once->status);
  return result;
}

gpointer
g_once_impl (GOnce *once, GThreadFunc func, gpointer arg)
{
  gpointer result = REAL (g_once_impl) (once, call_once, &(OnceCall){ once, func, arg });

  acquire (&once->status);
  return result;
}

void
g_cond_wait (GCond *cond, GMutex *mutex)
{
  release (mutex);
  REAL (g_cond_wait) (cond, mutex);
  acquire (mutex);
}

gboolean
g_cond_wait_until (GCond *cond, GMutex *mutex, gint64 end_time)
{
  release (mutex);
  gboolean signalled = REAL (g_cond_wait_until) (cond, mutex, end_time);
  acquire (mutex);
  return signalled;
}

/* Whoever drops the last reference has seen what the other holders did. */

gboolean
g_atomic_ref_count_dec (gatomicrefcount *arc)
{
  release (arc);
  gboolean last = REAL (g_atomic_ref_count_dec) (arc);
  if (last)
    acquire (arc);
  return last;
}

static _Thread_local GDestroyNotify box_clear_func;

static void
clear_box (gpointer mem_block)
{
  acquire (mem_block);
  if (box_clear_func)
    box_clear_func (mem_block);
}

void
g_atomic_rc_box_release_full (gpointer mem_block, GDestroyNotify clear_func)
{
  release (mem_block);
  box_clear_func = clear_func;
  REAL (g_atomic_rc_box_release_full) (mem_block, clear_box);
}

void
g_object_unref (gpointer object)
{
  const volatile guint *count = &((GObject *) object)->ref_count;

  if (object) {
    release (count);
    if (*count == 1)
      acquire (count);
  }
  REAL (g_object_unref) (object);
}

/* The head of a GstMiniObject: an event, a buffer or a message. */
typedef struct {
  GType type;
  gint count;
} MiniObject;

void gst_mini_object_unref (MiniObject *object);

/* Only the last reference goes to GStreamer, so the thread that frees is the one that acquires. */
void
gst_mini_object_unref (MiniObject *object)
{
  release (&object->count);
  for (gint count; (count = g_atomic_int_get (&object->count)) > 1;) {
    if (g_atomic_int_compare_and_exchange (&object->count, count, count - 1))
      return;
  }
  acquire (&object->count);
  REAL (gst_mini_object_unref) (object);
}
