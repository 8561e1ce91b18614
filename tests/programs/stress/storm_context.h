/* What storm.c does with the registers of an interrupted thread. */
#pragma once

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Each CPU keeps the general registers, the sp and the pc in one row of words. Scrambling is for
 * those that have our own walker, where the pc comes last. */
#if defined(__x86_64__)
#define WORDS_OF(context) ((uintptr_t *)(context)->uc_mcontext.gregs)
#define SYSTEM_CALL "\x0f\x05"
enum {
    RESULT = REG_RAX,
    SP = REG_RSP,
    PC = REG_RIP
};
#elif defined(__aarch64__)
#define WORDS_OF(context) ((uintptr_t *)(context)->uc_mcontext.regs)
#define SYSTEM_CALL "\x01\x00\x00\xd4"
enum {
    RESULT = 0,
    SP = 31,
    PC = 32
};
#elif defined(__i386__)
#define WORDS_OF(context) ((uintptr_t *)(context)->uc_mcontext.gregs)
#define SYSTEM_CALL "\xcd\x80"
enum {
    RESULT = REG_EAX,
    SP = REG_ESP,
    PC = REG_EIP
};
#elif defined(__powerpc64__)
#define WORDS_OF(context) ((uintptr_t *)(context)->uc_mcontext.gp_regs)
#define SYSTEM_CALL "\x02\x00\x00\x44"
#define INTERRUPTED EINTR
enum {
    RESULT = 3,
    SP = 1,
    PC = 32
};
#elif defined(__arm__)
#define WORDS_OF(context) ((uintptr_t *)&(context)->uc_mcontext + 3)
#define SYSTEM_CALL "\x00\xdf"
enum {
    RESULT = 0,
    SP = 13,
    PC = 15
};
#elif defined(__s390x__)
#define WORDS_OF(context) ((uintptr_t *)&(context)->uc_mcontext)
#define SYSTEM_CALL "\x0a"
enum {
    RESULT = 4,
    SP = 17,
    PC = 1
};
#elif defined(__riscv)
#define WORDS_OF(context) ((uintptr_t *)(context)->uc_mcontext.__gregs)
#define SYSTEM_CALL "\x73\x00\x00\x00"
enum {
    RESULT = 10,
    SP = 2,
    PC = 0
};
#endif

#ifndef INTERRUPTED
#define INTERRUPTED (-EINTR)
#endif

enum {
    COPIED_WORDS = 512
};

struct scrambled {
    ucontext_t context;
    _Alignas(16) uintptr_t stack[COPIED_WORDS];
};

static uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state >> 32 | *state << 32;
}

/* The signal has either failed a system call, or put the pc back for it to be made again. */
static bool was_waiting(const ucontext_t *context) {
    const uintptr_t *words = WORDS_OF(context);
    const char *code = (const char *)words[PC];
    size_t same = 0;
    while (same < sizeof SYSTEM_CALL - 1 && code[same] == SYSTEM_CALL[same])
        same++;
    return same == sizeof SYSTEM_CALL - 1 || words[RESULT] == (uintptr_t)INTERRUPTED;
}

/* Wholly random words end a walk at once; words near true ones lead it further astray. */
static uintptr_t wild_word(struct scrambled *scrambled, uint64_t *random) {
    uintptr_t on_stack = scrambled->stack[next_random(random) % COPIED_WORDS];
    uintptr_t in_register = WORDS_OF(&scrambled->context)[next_random(random) % (PC + 1)];
    const uintptr_t choices[] = {
        on_stack,
        on_stack + next_random(random) % 512 - 256,
        on_stack ^ (uintptr_t)1 << next_random(random) % 64,
        in_register,
        in_register + next_random(random) % 65536 - 32768,
        WORDS_OF(&scrambled->context)[PC] + next_random(random) % 8192 - 4096,
        (uintptr_t)&scrambled->stack[next_random(random) % COPIED_WORDS],
        next_random(random) % 512 - 256,
        next_random(random),
    };
    return choices[next_random(random) % (sizeof choices / sizeof *choices)];
}

static void move_to_copy(uintptr_t *words, size_t count, uintptr_t sp, const uintptr_t *copy) {
    for (size_t i = 0; i < count; i++) {
        if (words[i] - sp < COPIED_WORDS * sizeof *copy)
            words[i] += (uintptr_t)copy - sp;
    }
}

/* The real stack is left alone, because the collector may be reading it. */
static void copy_context(const ucontext_t *real, struct scrambled *scrambled) {
    scrambled->context = *real;
    uintptr_t *registers = WORDS_OF(&scrambled->context);
    uintptr_t sp = registers[SP];
    const struct iovec from = {(void *)sp, sizeof scrambled->stack};
    const struct iovec to = {scrambled->stack, sizeof scrambled->stack};
    memset(scrambled->stack, 0, sizeof scrambled->stack);
    process_vm_readv(getpid(), &to, 1, &from, 1, 0);
    move_to_copy(registers, PC, sp, scrambled->stack);
    move_to_copy(scrambled->stack, COPIED_WORDS, sp, scrambled->stack);
}

static void damage(struct scrambled *scrambled, uint64_t *random) {
    uintptr_t *registers = WORDS_OF(&scrambled->context);
    for (uint64_t left = next_random(random) % 24; left > 0; left--) {
        size_t reach = COPIED_WORDS >> next_random(random) % 6;
        scrambled->stack[next_random(random) % reach] = wild_word(scrambled, random);
    }
    for (uint64_t left = next_random(random) % 8; left > 0; left--)
        registers[next_random(random) % (PC + 1)] = wild_word(scrambled, random);
}
