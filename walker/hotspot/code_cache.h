/* Finds generated code, and reads what the compilers recorded about it. Signal-safe. */
#pragma once

#include "support/peek.h"
#include "walker/hotspot/layout.h"

enum blob_kind {
    BLOB_COMPILED,
    BLOB_NATIVE_WRAPPER, /* also the method-handle and continuation intrinsics */
    BLOB_DEOPTIMIZER,
    BLOB_ADAPTER,
    BLOB_EXCEPTION,
    BLOB_SAFEPOINT,
    BLOB_UPCALL,
    BLOB_CONTINUATION_STUBS,
    BLOB_DISPATCH, /* vtable and itable stubs */
    BLOB_OTHER,
};

enum {
    LONGEST_BLOB_NAME = 63
};

struct blob {
    uintptr_t start;
    uintptr_t end;
    uint32_t frame_size; /* in bytes, with the return address; 0 if it has no fixed frame */
    enum blob_kind kind;
    char name[LONGEST_BLOB_NAME + 1];
};

bool hotspot_is_generated(const struct hotspot *vm, uintptr_t pc);
/* All that the code cache can ever grow into. */
void hotspot_code_bounds(const struct hotspot *vm, uintptr_t *low, uintptr_t *high);

/* Once the JVM has started, this spares later searches a few cache misses. */
void hotspot_remember_code_heaps(struct hotspot *vm);

/* Starts the first cache miss that blob_find() will have. */
void blob_fetch(const struct hotspot *vm, uintptr_t pc);
bool blob_find(const struct hotspot *vm, uintptr_t pc, struct blob *blob);

/* Moves on to the next blob of one of the code cache's heaps, or from a zeroed one to its first.
 * The JVM may free it at any time. A wide gap counts as the end. */
bool blob_find_next(const struct hotspot *vm, size_t heap_index, struct blob *blob);

static inline bool blob_is_method(const struct blob *blob) {
    return blob->kind <= BLOB_NATIVE_WRAPPER;
}

static inline bool blob_is_from_c1(const struct hotspot *vm, const struct blob *method) {
    enum {
        HIGHEST_C1_LEVEL = 3
    };
    uint8_t level = peek8(method->start + vm->code.level);
    return level >= 1 && level <= HIGHEST_C1_LEVEL;
}

uintptr_t blob_part(const struct blob *blob, struct blob_part part);
bool blob_is_deopt_handler(const struct hotspot *vm, const struct blob *blob, uintptr_t pc);

/* A freed method's header stays as it was, compile id and all; only the flag of its block, at
 * this address, says that it is no longer in use. */
static inline uintptr_t hotspot_block_flag(const struct hotspot *vm, uintptr_t compile_id) {
    return compile_id - vm->code.compile_id - vm->code.block_size + vm->code.block_used;
}

/* Reads the chain of inlined methods at one pc, innermost first. */
struct scope_reader {
    uintptr_t scopes;
    uintptr_t metadata;
    uint32_t next; /* 0 after the outermost */
};

/* Starts at the description that covers the instruction which ends at `pc`. Returns whether it is
 * for exactly that pc, as that of a call is. */
bool scopes_open(const struct hotspot *vm, const struct blob *blob, uintptr_t pc,
                 struct scope_reader *reader);
bool scopes_next(const struct hotspot *vm, struct scope_reader *reader, uintptr_t *method,
                 int32_t *bytecode_index);

static inline bool blob_describes_call(const struct hotspot *vm, const struct blob *blob,
                                       uintptr_t return_address) {
    struct scope_reader unused;
    return scopes_open(vm, blob, return_address, &unused);
}

/* Reads one number in HotSpot's UNSIGNED5 encoding, and moves `address` past it. */
uint32_t read_unsigned5(const struct hotspot *vm, uintptr_t *address);
