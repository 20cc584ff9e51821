/* SPDX-License-Identifier: LGPL-2.1-or-later
 *
 * Switches between stacks, for fibres.c. swapcontext makes a system call each time, so x86-64 has a
 * switch of its own. It ends in a jump, since a return to another stack is mispredicted.
 */
#pragma once

#include <glib.h>

#ifdef __x86_64__

typedef void **Place; /* a stack: six saved registers, then where to return to */

G_GNUC_INTERNAL void switch_place (Place *from, Place *to);
__asm__(".pushsection .text\n"
        ".globl switch_place; .hidden switch_place; .type switch_place, @function\n"
        "switch_place:\n"
        "push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi); mov (%rsi), %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "pop %rax; jmp *%rax\n"
        ".size switch_place, . - switch_place; .popsection");

/* @stack is zeroed, and its end aligned to 16 bytes. @start must never return. */
static inline void
make_place (Place *place, void *stack, gsize n_bytes, void (*start) (void))
{
  *place = (Place) ((char *) stack + n_bytes) - 8;
  (*place)[6] = (void *) start;
}

#else

#include <ucontext.h>

typedef ucontext_t Place;

#define switch_place swapcontext

static inline void
make_place (Place *place, void *stack, gsize n_bytes, void (*start) (void))
{
  getcontext (place);
  place->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = n_bytes };
  makecontext (place, start, 0);
}

#endif
