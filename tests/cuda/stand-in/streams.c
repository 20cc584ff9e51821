/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The stand-in's streams, captures and graphs.
 */
#include "internal.h"

struct CUstream_st {
  Card *card;
  gboolean blocking;
  GArray *queued;   /* Work */
  GArray *captured; /* NULL unless it is capturing */
  CUstreamCaptureMode mode;
  GThread *capturer;
  gboolean invalidated;
  gboolean was_polled;
};

struct CUgraph_st {
  Card *card;
  GArray *works;
};

struct CUgraphExec_st {
  struct CUgraph_st copy;
};

static void
clear_work (gpointer work)
{
  g_bytes_unref (((Work *) work)->data);
}

static GArray *
new_works (void)
{
  GArray *works = g_array_new (FALSE, FALSE, sizeof (Work));

  g_array_set_clear_func (works, clear_work);
  return works;
}

static GArray *
append_works (GArray *to, const GArray *from)
{
  for (guint i = 0; i < from->len; i++)
    g_bytes_ref (g_array_index (from, Work, i).data);
  return g_array_append_vals (to, from->data, from->len);
}

static void
run_work (Call *call, const Work *work)
{
  if (call->card->sticky)
    return;
  work->run (call->card, g_bytes_get_data (work->data, NULL));
  if (work->is_kernel) {
    stand_in_add (call->card, "kernels", 1);
    call->sleep_us += call->card->delay_us;
  }
}

Card *
stand_in_stream_card (CUstream stream)
{
  return stream ? stream->card : NULL;
}

gboolean
stand_in_stream_is_capturing (CUstream stream)
{
  return stream && stream->captured;
}

void
stand_in_wait (Call *call, CUstream stream)
{
  if (!stream)
    return;
  if (call->card->is_hung)
    stand_in_block (call);
  for (guint i = 0; i < stream->queued->len; i++)
    run_work (call, &g_array_index (stream->queued, Work, i));
  g_array_set_size (stream->queued, 0);
}

void
stand_in_wait_for_all (Call *call)
{
  for (GList *link = call->card->streams; link; link = link->next)
    stand_in_wait (call, link->data);
}

CUresult
stand_in_spoil (const Call *call, CUstream stream, CUresult code, const char *what)
{
  if (stand_in_stream_is_capturing (stream))
    stream->invalidated = TRUE;
  return stand_in_mistake (call, code, what);
}

CUresult
stand_in_check_captures (const Call *call, gboolean always)
{
  CUresult result = CUDA_SUCCESS;

  for (GList *link = call->card->streams; link; link = link->next) {
    Stream *stream = link->data;
    gboolean forbids = always || stream->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        (stream->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
            stream->capturer == g_thread_self ());

    if (stream->captured && forbids)
      result = stand_in_spoil (
          call, stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "during a capture that forbids it");
  }
  return result;
}

/* The NULL stream would have to wait for every blocking one. */
static CUresult
run_on_null_stream (Call *call, const Work *work)
{
  for (GList *link = call->card->streams; link; link = link->next) {
    Stream *stream = link->data;

    if (stream->blocking && stream->captured)
      return stand_in_spoil (
          call, stream, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is capturing");
  }
  run_work (call, work);
  return CUDA_SUCCESS;
}

CUresult
stand_in_queue (Call *call, CUstream stream, void (*run) (Card *, gconstpointer),
    gboolean is_kernel, gconstpointer data, gsize size)
{
  g_autoptr (GBytes) bytes = g_bytes_new (data, size);
  Work work = { .run = run, .is_kernel = is_kernel, .data = bytes };

  if (!stream)
    return run_on_null_stream (call, &work);
  if (stream->invalidated)
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  g_array_append_val (stream->captured ? stream->captured : stream->queued, work);
  g_bytes_ref (bytes);
  return CUDA_SUCCESS;
}

CUresult
cuStreamCreate (CUstream *phStream, unsigned int Flags)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  Stream stream = {
    .card = call.card, .blocking = !(Flags & CU_STREAM_NON_BLOCKING), .queued = new_works ()
  };

  *phStream = g_memdup2 (&stream, sizeof stream);
  call.card->streams = g_list_prepend (call.card->streams, *phStream);
  stand_in_add (call.card, "streams", 1);
  return CUDA_SUCCESS;
}

CUresult
cuStreamDestroy (CUstream hStream)
{
  BEGIN_FREE (hStream->card);
  stand_in_wait (&call, hStream);
  call.card->streams = g_list_remove (call.card->streams, hStream);
  stand_in_add (call.card, "streams", -1);
  g_clear_pointer (&hStream->captured, g_array_unref);
  g_array_unref (hStream->queued);
  g_free (hStream);
  return call.refusal;
}

static CUresult
check_may_wait (const Call *call, CUstream stream)
{
  return stand_in_stream_is_capturing (stream)
      ? stand_in_spoil (call, stream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it is capturing")
      : stand_in_check_captures (call, FALSE);
}

CUresult
cuStreamSynchronize (CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  CUresult refusal = check_may_wait (&call, hStream);

  if (!refusal)
    stand_in_wait (&call, hStream);
  return refusal;
}

/* The first look at new work finds it unfinished. */
CUresult
cuStreamQuery (CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, hStream->card);
  CUresult refusal = check_may_wait (&call, hStream);

  if (refusal || hStream->queued->len == 0)
    return refusal;
  hStream->was_polled = !hStream->was_polled;
  if (hStream->was_polled || call.card->is_hung)
    return CUDA_ERROR_NOT_READY;
  stand_in_add (call.card, "waits", 1);
  stand_in_wait (&call, hStream);
  return CUDA_SUCCESS;
}

CUresult
cuCtxSynchronize (void)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  CUresult refusal = stand_in_check_captures (&call, TRUE);

  if (!refusal)
    stand_in_wait_for_all (&call);
  return refusal;
}

CUresult
cuStreamBeginCapture (CUstream hStream, CUstreamCaptureMode mode)
{
  BEGIN_CALL (NEEDS_CONTEXT, stand_in_stream_card (hStream));
  if (!hStream)
    return stand_in_mistake (&call, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the NULL stream");
  if (hStream->captured)
    return stand_in_mistake (&call, CUDA_ERROR_ILLEGAL_STATE, "it is capturing already");
  hStream->captured = new_works ();
  hStream->mode = mode;
  hStream->capturer = g_thread_self ();
  return CUDA_SUCCESS;
}

/* However it fails, an injected failure included, it closes the capture. */
CUresult
cuStreamEndCapture (CUstream hStream, CUgraph *phGraph)
{
  g_auto (Call) call = stand_in_begin (__func__, NEEDS_CONTEXT, hStream->card);
  g_autoptr (GArray) works = g_steal_pointer (&hStream->captured);
  gboolean invalidated = hStream->invalidated;

  *phGraph = NULL;
  hStream->invalidated = FALSE;
  if (call.refusal)
    return call.refusal;
  if (!works)
    return stand_in_mistake (&call, CUDA_ERROR_ILLEGAL_STATE, "it is not capturing");
  if (hStream->mode != CU_STREAM_CAPTURE_MODE_RELAXED && hStream->capturer != g_thread_self ())
    return stand_in_mistake (&call, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread's");
  if (invalidated)
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *phGraph = g_new (struct CUgraph_st, 1);
  **phGraph = (struct CUgraph_st){ .card = call.card, .works = g_steal_pointer (&works) };
  call.card->graphs = g_list_prepend (call.card->graphs, *phGraph);
  return CUDA_SUCCESS;
}

CUresult
cuGraphInstantiateWithFlags (CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
  BEGIN_CALL (NEEDS_CONTEXT, NULL);
  CUresult refusal = stand_in_check_captures (&call, FALSE);

  if (refusal)
    return refusal;
  *phGraphExec = g_new (struct CUgraphExec_st, 1);
  (*phGraphExec)->copy = (struct CUgraph_st){ .card = hGraph->card,
    .works = append_works (new_works (), hGraph->works) };
  hGraph->card->graphs = g_list_prepend (hGraph->card->graphs, *phGraphExec);
  return CUDA_SUCCESS;
}

CUresult
cuGraphLaunch (CUgraphExec hGraphExec, CUstream hStream)
{
  BEGIN_CALL (NEEDS_CONTEXT, hStream->card);
  if (hStream->captured)
    return stand_in_spoil (
        &call, hStream, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it is capturing");
  if (hGraphExec->copy.card != hStream->card)
    return stand_in_mistake (&call, CUDA_ERROR_INVALID_VALUE, "another card's graph");
  append_works (hStream->queued, hGraphExec->copy.works);
  return CUDA_SUCCESS;
}

static CUresult
destroy_graph (const Call *call, struct CUgraph_st *graph)
{
  CUresult refusal = stand_in_check_captures (call, FALSE);

  if (refusal)
    return refusal;
  graph->card->graphs = g_list_remove (graph->card->graphs, graph);
  g_array_unref (graph->works);
  g_free (graph);
  return call->refusal;
}

CUresult
cuGraphDestroy (CUgraph hGraph)
{
  BEGIN_FREE (hGraph->card);
  return destroy_graph (&call, hGraph);
}

CUresult
cuGraphExecDestroy (CUgraphExec hGraphExec)
{
  BEGIN_FREE (hGraphExec->copy.card);
  return destroy_graph (&call, &hGraphExec->copy);
}
