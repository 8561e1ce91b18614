/* Reads of memory that may not be there. A failed read gives 0. All signal-safe.
 *
 * Behind a fault handler of ours they are plain loads. Otherwise the kernel copies the memory,
 * which takes a microsecond, so two things spare most of those calls: memory that can never be
 * unmapped is still loaded, and a walk reuses its copies. Loading a page because it was readable a
 * moment ago would be cheaper still, and would crash the JVM if another thread had just unmapped
 * it. */
#pragma once

#include "support/common.h"
#include "support/tier.h"

#include <stdatomic.h>
#include <string.h>

/* Set only while a SIGSEGV and SIGBUS handler that calls peek_recover() is first in line. */
extern atomic_bool peek_is_guarded;

/* If the fault in `ucontext` is one of these reads, arranges to resume after it. */
bool peek_recover(void *ucontext);

/* In the general tier, peek_recover() abandons `risky` if it faults, and this returns false. It
 * must hold no lock. */
bool peek_call(void (*risky)(void *), void *argument);
/* What `peek_is_guarded` is elsewhere, for the general tier. */
extern atomic_bool peek_call_is_guarded;

/* Copies as much of the range as can be read, from its start, and returns that size. */
size_t peek_bytes(uintptr_t address, void *destination, size_t size);

/* Asks the kernel, with no risk of a fault: EINVAL if the word at `address` can be read, EFAULT if
 * not, and anything else if it would not say. */
int peek_probe(uintptr_t address);

/* Declares a range whose readable part starts at `low` and never shrinks. Call it again to notice
 * that it has grown. */
void peek_trust_growing_range(uintptr_t low, size_t size);

/* In between, this thread's unguarded reads may give what the memory held at any time since the
 * start. They nest, and the end takes what the start gave, which may be NULL. */
struct peek_copies *peek_begin_reuse(void);
void peek_end_reuse(struct peek_copies *copies);
/* From here to that end each read is fresh again, for memory that is read twice to see a change. */
void peek_stop_reuse(void);

uint64_t peek_unguarded(uintptr_t address, size_t size);

/* Each load is listed in a section, as its own address and the one after it. */
#define PEEK_LISTED(load)                                                                          \
    "1: " load "\n2:\n.pushsection sampler_peeks,\"a\"\n.balign 4\n"                               \
    ".long 1b - .\n.long 2b - .\n.popsection"

#if defined(__x86_64__)
#define PEEK_LOAD_8 "movzbl (%1), %k0"
#define PEEK_LOAD_16 "movzwl (%1), %k0"
#define PEEK_LOAD_32 "movl (%1), %k0"
#define PEEK_LOAD_64 "movq (%1), %0"
#elif defined(__aarch64__)
#define PEEK_LOAD_8 "ldrb %w0, [%1]"
#define PEEK_LOAD_16 "ldrh %w0, [%1]"
#define PEEK_LOAD_32 "ldr %w0, [%1]"
#define PEEK_LOAD_64 "ldr %0, [%1]"
#endif

#if IN_GENERAL_TIER
/* It has no guarded loads, so `peek_is_guarded` is never set. */
#define PEEK_LOAD(bits, value, address) (value) = *(const volatile uint##bits##_t *)(address)
#else
/* The "m" operand tells the compiler that the load sees earlier stores. */
#define PEEK_LOAD(bits, value, address)                                                            \
    __asm__ volatile(PEEK_LISTED(PEEK_LOAD_##bits)                                                 \
                     : "+r"(value)                                                                 \
                     : "r"(address), "m"(*(const char(*)[(bits) / 8])(address)))
#endif

#define PEEK_DEFINE(bits)                                                                          \
    static inline uint##bits##_t peek_load##bits(uintptr_t address) {                              \
        uint64_t value = 0;                                                                        \
        PEEK_LOAD(bits, value, address);                                                           \
        return (uint##bits##_t)value;                                                              \
    }                                                                                              \
    static inline uint##bits##_t peek##bits(uintptr_t address) {                                   \
        if (UNLIKELY(!atomic_load_explicit(&peek_is_guarded, memory_order_relaxed)))               \
            return (uint##bits##_t)peek_unguarded(address, (bits) / 8);                            \
        return peek_load##bits(address);                                                           \
    }

PEEK_DEFINE(8)
PEEK_DEFINE(16)
PEEK_DEFINE(32)
PEEK_DEFINE(64)

/* A pointer, or a size_t. */
static inline uintptr_t peek_word(uintptr_t address) {
    return sizeof address == sizeof(uint64_t) ? (uintptr_t)peek64(address) : peek32(address);
}
