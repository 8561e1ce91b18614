/* A small model of HotSpot's memory, and a stack that tests build by hand, root first. */
#pragma once

#include "walker/hotspot/layout.h"
#include "walker/walker.h"

enum {
    MODEL_STACK_WORDS = 8192
};

struct model_symbol {
    uint32_t header;
    uint16_t length;
    char text[58];
};

/* The Method, ConstMethod, constant pool and class in one. */
struct model_method {
    struct model_method *const_method, *pool, *holder, *class_pool;
    const void *loader;
    struct model_symbol *class_name;
    uint32_t pool_length;
    uint16_t name_index, signature_index, code_size, flags;
    struct model_symbol *pool_entries[3];
    struct model_symbol symbols[3];
    uint8_t bytecode[16];
    uint8_t line_table[8];
};

struct model_call {
    int32_t pc_offset;
    int32_t scope_offset;
};

/* One block of the code heap. */
struct model_blob {
    uint64_t is_used;
    const char *name;
    int32_t size, frame_words, compile_id, level, original_pc_offset;
    int32_t code_at, stubs_at, deopt_handler_at, calls_at, scopes_at, metadata_at;
    struct model_method *method;
    struct model_method *metadata[4];
    struct model_call calls[2];
    uint8_t scopes[32];
    uint8_t code[256];
};

struct model {
    const struct cpu *cpu;
    struct hotspot vm;
    struct walker *walker;
    struct trace_reader *reader;
    struct registers registers;
    struct walk_request request;
    struct position top; /* of the newest frame */
    struct stack result;
    uintptr_t stack[MODEL_STACK_WORDS];
};

/* The stack begins with the call stub through which native code entered Java. */
struct model *model_new(const struct cpu *cpu);
void model_free(struct model *model);
void model_clear_stack(struct model *model);

/* Bytecode 0 is on `line`, and 4 on the line after it. */
void model_method(struct model_method *method, const char *class_name, const char *name,
                  uint8_t line);

/* Compiled code with one call, at bytecode 4 of each of the methods, outermost first. */
struct model_blob *model_compile(unsigned frame_words, size_t count,
                                 struct model_method *methods[]);
uintptr_t model_return_address(const struct model_blob *blob);

void model_push_interpreted(struct model *model, struct model_method *method,
                            unsigned bytecode_index);
void model_push_compiled(struct model *model, const struct model_blob *blob);

/* Redirects the newest frame, which is `blob`'s, as deoptimisation does. */
void model_deoptimize(struct model *model, const struct model_blob *blob);

/* Has the newest frame call the JVM, so that a walk starts from its anchor. */
void model_call_out(struct model *model);

/* Walks, and spells the result root first, as `[reason];Class.method:line_kind;...`. */
const char *model_walk(struct model *model);
