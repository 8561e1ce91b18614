/* Fast-forwards a thread along its instructions, on paper, to a point where its frame is easy to
 * read. Only what moves and saves pointers is carried out; branches are tried both ways, since code
 * keeps its stack in order on every path. This unwinds from any instruction, with no list of
 * prologues or stubs. Signal-safe. */
#pragma once

#include "arch/cpu.h"
#include "walker/core/stack_memory.h"

enum follow_stop {
    FOLLOW_AT_RETURN,
    FOLLOW_AT_CALL, /* the pc is the call's return address */
    FOLLOW_AT_JUMP, /* one whose target is computed, or outside the code being followed */
};

enum {
    FOLLOW_STORE_LIMIT = 256,
    FOLLOW_BRANCH_LIMIT = 32,
    FOLLOW_SEEN_LIMIT = 512,
    FOLLOW_WINDOW = 128,
};

struct follow_store {
    uintptr_t address;
    uintptr_t value;
    bool is_known;
};

struct follow_branch {
    struct registers registers;
    uint32_t store_count;
};

/* Too large for a signal handler's stack. */
struct follower {
    const struct cpu *cpu;
    const struct stack_memory *stack;
    struct registers registers;
    struct instruction instruction; /* the one that it stopped at */
    uint32_t store_count;
    uint32_t shared_stores; /* the first stores, which untried branches need as they are */
    uint32_t branch_top;
    uint32_t branch_count;
    uint32_t seen_count;
    uintptr_t window_start;
    size_t window_size;
    uint8_t window[FOLLOW_WINDOW + LONGEST_INSTRUCTION];
    uint32_t seen[FOLLOW_SEEN_LIMIT];
    struct follow_store stores[FOLLOW_STORE_LIMIT];
    struct follow_branch branches[FOLLOW_BRANCH_LIMIT];
};

struct follow_request {
    const struct cpu *cpu;
    const struct stack_memory *stack;
    const struct registers *registers;
    uintptr_t code_low; /* jumps are taken within [code_low, code_high) */
    uintptr_t code_high;
    /* Says whether this stop will do. If not, a call is stepped over and other paths are tried. */
    bool (*accept)(void *context, const struct follower *follower, enum follow_stop stop);
    void *context;
};

/* False if no stop was accepted. */
bool follow(struct follower *follower, const struct follow_request *request);

/* These describe the thread as it would be at the stop. */
bool follow_register(const struct follower *follower, unsigned number, uintptr_t *value);
bool follow_read(const struct follower *follower, uintptr_t address, uintptr_t *word);
bool follow_wrote(const struct follower *follower, uintptr_t address);

/* Where a return instruction would lead. The fp is 0 if it is not known. */
bool follow_return(const struct follower *follower, struct position *caller);

/* Finds the caller of a native function that has no unwind rule. */
bool follow_to_native_caller(struct follower *follower, const struct cpu *cpu,
                             const struct stack_memory *stack, const struct registers *registers,
                             struct position *caller);

/* Where the C library calls a new thread's function from; 0 until one of the agent's has begun. */
extern _Atomic uintptr_t thread_entry_call;

/* Older toolchains give a program's first function, `_start`, no unwind information, and musl gives
 * a thread's none. */
static inline bool is_in_entry_function(uintptr_t process_entry, uintptr_t pc) {
    enum {
        ENTRY_FUNCTION_SIZE = 64
    };
    return pc - process_entry < ENTRY_FUNCTION_SIZE || pc == thread_entry_call;
}

/* Whether the instruction before `pc` is a call. */
bool is_after_call(const struct cpu *cpu, uintptr_t pc);

static inline struct position position_of_registers(const struct cpu *cpu,
                                                    const struct registers *registers) {
    return (struct position){registers->pc, registers->value[cpu->sp], registers->value[cpu->fp]};
}

static inline void registers_of_position(const struct cpu *cpu, struct position at,
                                         struct registers *registers) {
    registers->pc = at.pc;
    registers->value[cpu->sp] = at.sp;
    registers->value[cpu->fp] = at.fp;
    registers->known = UINT32_C(1) << cpu->sp | UINT32_C(1) << cpu->fp;
}
