/* A library with each shape of frame that compilers make. */
#include <stdint.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default"), noinline))
#define OWN_FRAME __attribute__((noinline))

#ifndef HIDDEN_NAME
#define HIDDEN_NAME hidden
#endif

static volatile long sink;

OWN_FRAME static long HIDDEN_NAME(long value) {
#ifdef LONGER
    for (int i = 0; i < 3; i++)
        sink += value / (sink | 1);
#endif
    sink += value;
    return sink;
}

EXPORTED void *specimen_hidden_address(void) {
    return (void *)HIDDEN_NAME;
}

/* Exported, so that the library's own calls go through its PLT. */
EXPORTED long specimen_leaf(long value) {
    return value * 3 + sink;
}

extern long __specimen_leaf(long) __attribute__((alias("specimen_leaf"), visibility("default")));
extern long specimen_leaf_too(long) __attribute__((alias("specimen_leaf"), visibility("default")));

EXPORTED long specimen_variable_frame(long size) {
    volatile char bytes[size];
    bytes[0] = 1;
    return specimen_leaf(size) + bytes[0];
}

/* Alignment and a variable size together make GCC keep the frame's base in memory. */
EXPORTED long specimen_realigned_frame(long size) {
    _Alignas(64) volatile char aligned[64];
    volatile char bytes[size];
    aligned[0] = bytes[0] = 1;
    return specimen_variable_frame(size) + aligned[0] + bytes[0];
}

EXPORTED long specimen_huge_frame(long size) {
    volatile char bytes[70000];
    bytes[size] = 1;
    return specimen_realigned_frame(size) + bytes[size];
}

/* Keeps a frame pointer, so that a callee that loses it breaks the walk. */
EXPORTED long specimen_run(long size) {
    volatile char bytes[size];
    bytes[0] = 1;
    return specimen_huge_frame(size) + specimen_realigned_frame(size) + HIDDEN_NAME(size) +
           bytes[0];
}

EXPORTED int specimen_import(void) {
    return getenv("SPECIMEN") != NULL;
}

/* Assembly with no size and no unwind information. */
__asm__(".pushsection .text\n.balign 16\n.globl specimen_assembly\n"
        ".type specimen_assembly, %function\nspecimen_assembly:\n"
        ".rept 32\nnop\n.endr\n.popsection");

#ifdef __arm__ /* where no unwind table says that the next function has begun */
__asm__(".size specimen_assembly, 64");
#endif

#ifdef BULKY
/* More symbols than are worth copying. */
__asm__(".pushsection .text\n.macro filler\nfiller_with_a_name_that_takes_some_room_\\@: nop\n"
        ".endm\n.rept 20000\nfiller\n.endr\n.popsection");
#endif
