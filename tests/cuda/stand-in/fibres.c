/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * The fibres, and halves. Built without sanitizers, which cannot follow a change of stack.
 */
#include "fibres.h"

#include "switch.h"

#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>

#define WARP STAND_IN_WARP
#define STACK_BYTES (128 << 10)

typedef enum {
  READY, /* none has stopped yet */
  AT_SHUFFLE,
  AT_BARRIER,
  AT_GRID_BARRIER,
  DONE,
} State;

typedef struct {
  Place place;
} Fibre;

FibreView fibre_view;
float stand_in_half_values[1 << 16];

static GPtrArray *fibres; /* never freed: each waits for the next kernel */
static Fibre **block_fibres;
static Place scheduler;
static const HostLaunch *running;
static const void *running_arguments;
static gboolean reversed;
static guint lanes_run; /* of the running warp, in this round */
static State warp_state;

static Fibre *
current (void)
{
  return block_fibres[fibre_view.thread_index.x];
}

static guint
in_order (guint index, guint count)
{
  return reversed ? count - 1 - index : index;
}

static State
agree (State so_far, State next)
{
  if (so_far != READY && so_far != next)
    fibre_fault ("only some threads reached a shuffle or barrier");
  return next;
}

/* Each lane hands over to the next, round after round while they stop at shuffles. */
static void
wait_in (State state)
{
  Fibre *self = current ();
  guint *thread = &fibre_view.thread_index.x;

  warp_state = agree (lanes_run > 0 ? warp_state : READY, state);
  lanes_run = (lanes_run + 1) % WARP;
  fibre_view.turn ^= lanes_run == 0;
  *thread = *thread / WARP * WARP + in_order (lanes_run, WARP);
  switch_place (
      &self->place, lanes_run > 0 || state == AT_SHUFFLE ? &current ()->place : &scheduler);
}

static void
fibre_main (void)
{
  for (;;) {
    running->kernel->run (running_arguments);
    wait_in (DONE);
  }
}

static void
add_fibre (void)
{
  Fibre *fibre = g_new0 (Fibre, 1);
  void *stack = mmap (NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

  if (stack == MAP_FAILED)
    g_error ("stand-in: no memory for a fibre");
  /* Staggered, or the tops of all stacks would share a few cache sets. */
  make_place (&fibre->place, stack, STACK_BYTES - fibres->len % 64 * 320, fibre_main);
  g_ptr_array_add (fibres, fibre);
}

void
fibre_fault (const char *what)
{
  g_error ("stand-in: %s, block (%u, %u): %s", running->kernel->name, fibre_view.block_index.x,
      fibre_view.block_index.y, what);
  abort ();
}

void
fibre_sync_warp (void)
{
  wait_in (AT_SHUFFLE);
}

void
fibre_sync_block (void)
{
  wait_in (AT_BARRIER);
}

void
fibre_sync_grid (void)
{
  if (!running->cooperative)
    fibre_fault ("a grid barrier needs a cooperative launch");
  wait_in (AT_GRID_BARRIER);
}

/* Each of these runs its threads until they all stop at something wider, and returns that. */

static State
run_warp (guint first_thread)
{
  fibre_view.thread_index.x = first_thread + in_order (0, WARP);
  switch_place (&scheduler, &current ()->place);
  return warp_state;
}

static State
run_block (guint64 index, Fibre **its_fibres, float *shared)
{
  guint n_warps = running->block.x / WARP;
  State state;

  block_fibres = its_fibres;
  fibre_view.shared = shared;
  fibre_view.block_index = (Dim3){ .x = index % running->grid.x, .y = index / running->grid.x };
  do {
    state = READY;
    for (guint warp = 0; warp < n_warps; warp++)
      state = agree (state, run_warp (in_order (warp, n_warps) * WARP));
  } while (state == AT_BARRIER);
  return state;
}

/* Runs @n_blocks at once. Each gets shared memory of the exact size, full of NaN. */
static void
run_blocks (guint first, guint n_blocks)
{
  g_autoptr (GPtrArray) shared = g_ptr_array_new_with_free_func (g_free);
  State state;

  while (fibres->len < n_blocks * running->block.x)
    add_fibre ();
  for (guint i = 0; i < n_blocks; i++) {
    gpointer memory = g_malloc (running->shared_bytes);

    g_ptr_array_add (shared, memory ? memset (memory, 0xff, running->shared_bytes) : NULL);
  }
  do {
    state = READY;
    for (guint turn = 0; turn < n_blocks; turn++) {
      guint i = in_order (turn, n_blocks);

      state = agree (state,
          run_block (first + i, (Fibre **) fibres->pdata + i * running->block.x, shared->pdata[i]));
    }
  } while (state == AT_GRID_BARRIER);
}

void
fibres_run (const HostLaunch *launch, const void *arguments, int card, gboolean reverse)
{
  guint n_blocks = launch->grid.x * launch->grid.y;

  if (!fibres)
    fibres = g_ptr_array_new ();
  running = launch;
  running_arguments = arguments;
  reversed = reverse;
  fibre_view = (FibreView){ .block_size = launch->block,
    .grid_size = launch->grid,
    .address_tag = stand_in_address_tag (card) };
  if (launch->cooperative)
    run_blocks (0, n_blocks);
  for (guint i = 0; !launch->cooperative && i < n_blocks; i++)
    run_blocks (in_order (i, n_blocks), 1);
}

__attribute__ ((constructor)) static void
fill_half_values (void)
{
  for (int bits = 0; bits < 1 << 16; bits++) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = ldexpf ((float) (exponent ? 1024 + fraction : fraction), MAX (exponent, 1) - 25);

    if (exponent == 31)
      size = fraction ? NAN : INFINITY;
    stand_in_half_values[bits] = bits >> 15 ? -size : size;
  }
}

/* To nearest, and ties to even. */
guint16
stand_in_round_to_half (float value)
{
  float size = fabsf (value);
  guint32 sign = signbit (value) ? 0x8000 : 0, bits;

  if (!(size < 65520.0f))
    return (guint16) (sign | (isnan (value) ? 0x7e00 : 0x7c00));
  if (size < 0x1p-14f)
    return (guint16) (sign | (guint32) lrintf (size * 0x1p24f));
  memcpy (&bits, &size, sizeof bits);
  bits += 0xfff + (bits >> 13 & 1);
  return (guint16) (sign | ((bits >> 13) - ((127 - 15) << 10)));
}
