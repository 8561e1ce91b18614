#include "tests/unit/walker/model_vm.h"

#include "walker/hotspot/frames.h"

#include <stdlib.h>

#include "tests/unit/unit.h"

enum {
    SEGMENT_SHIFT = 9,
    BLOBS = 64,
    RETURN_OFFSET = 32,
    DEOPT_OFFSET = 240,
    LINE_TABLE = 1
};
_Static_assert(sizeof(struct model_blob) <= 1 << SEGMENT_SHIFT, "a blob fits one segment");

#define IN_METHOD(field) ((int32_t)offsetof(struct model_method, field))
#define IN_BLOB(field) ((int32_t)(offsetof(struct model_blob, field) - sizeof(uint64_t)))
#define PART(field)                                                                                \
    { ABSENT, IN_BLOB(field) }

struct space {
    uintptr_t low, high;
};

static struct {
    union {
        struct model_blob blob;
        uint8_t segment[1 << SEGMENT_SHIFT];
    } blocks[BLOBS];
    size_t block_count;
    int32_t compile_id;
    uint8_t segment_map[BLOBS];
    struct heap {
        struct space memory, map;
        uint32_t shift;
    } heap, *heap_pointer;
    uint8_t interpreter_code[256];
    struct queue {
        uint8_t *buffer;
        uint32_t size;
    } interpreter, *interpreter_pointer;
    uintptr_t call_stub_return;
    struct thread {
        struct anchor anchor;
        uintptr_t nothing;
    } thread;
} jvm;

static void describe(struct hotspot *vm, const struct cpu *cpu) {
    vm->cpu = cpu;
    vm->interpreter = (struct interpreter_layout){
        .code = (uintptr_t)&jvm.interpreter_pointer,
        .buffer_size = offsetof(struct queue, size),
        .call_stub_return = (uintptr_t)&jvm.call_stub_return,
        .bytecode_slot = cpu->hotspot.bytecode_slot,
        .sender_sp_register = cpu->hotspot.sender_sp_register,
    };
    const int32_t nothing = offsetof(struct thread, nothing);
    vm->thread = (struct thread_layout){
        .state = nothing,
        .stack_base = nothing,
        .stack_size = nothing,
        .deopt_frames = nothing,
        .virtual_thread_handle = ABSENT,
        .anchor_pc = offsetof(struct anchor, pc),
        .anchor_fp = offsetof(struct anchor, fp),
    };
    vm->code = (struct code_layout){
        .single_heap = (uintptr_t)&jvm.heap_pointer,
        .heap_segment_map = offsetof(struct heap, map),
        .heap_segment_shift = offsetof(struct heap, shift),
        .space_limit = offsetof(struct space, high),
        .block_size = sizeof(uint64_t),
        .blob_name = IN_BLOB(name),
        .blob_size = IN_BLOB(size),
        .blob_frame_size = IN_BLOB(frame_words),
        .method = IN_BLOB(method),
        .compile_id = IN_BLOB(compile_id),
        .level = IN_BLOB(level),
        .original_pc_offset = IN_BLOB(original_pc_offset),
        .code = PART(code_at),
        .stubs = PART(stubs_at),
        .exception_handler = PART(deopt_handler_at),
        .deopt_handler = PART(deopt_handler_at),
        .deopt_method_handle_handler = PART(deopt_handler_at),
        .pc_descriptions = PART(calls_at),
        .pc_descriptions_end = PART(scopes_at),
        .scopes = PART(scopes_at),
        .metadata = PART(metadata_at),
        .pc_description_size = sizeof(struct model_call),
        .pc_description_scope = offsetof(struct model_call, scope_offset),
    };
    vm->method = (struct method_layout){
        .const_method = IN_METHOD(const_method),
        .pool = IN_METHOD(pool),
        .class_pool = IN_METHOD(class_pool),
        .class_loader_data = IN_METHOD(loader),
        .name_index = IN_METHOD(name_index),
        .signature_index = IN_METHOD(signature_index),
        .code_size = IN_METHOD(code_size),
        .flags = IN_METHOD(flags),
        .const_method_size = IN_METHOD(bytecode),
        .pool_holder = IN_METHOD(holder),
        .pool_length = IN_METHOD(pool_length),
        .pool_size = IN_METHOD(pool_entries),
        .pool_source_file = ABSENT,
        .class_name = IN_METHOD(class_name),
        .class_source_file = ABSENT,
        .symbol_length = offsetof(struct model_symbol, length),
        .symbol_body = offsetof(struct model_symbol, text),
        .hidden_flag_offset = ABSENT,
        .line_table_flag = LINE_TABLE,
    };
}

static struct model_blob *new_blob(const char *name, unsigned frame_words) {
    assert_true(jvm.block_count < BLOBS);
    struct model_blob *blob = &jvm.blocks[jvm.block_count++].blob;
    *blob = (struct model_blob){
        .is_used = 1,
        .name = name,
        .size = sizeof *blob - sizeof blob->is_used,
        .frame_words = (int32_t)frame_words,
        .code_at = IN_BLOB(code),
    };
    return blob;
}

struct model *model_new(const struct cpu *cpu) {
    memset(&jvm, 0, sizeof jvm);
    jvm.heap = (struct heap){{(uintptr_t)jvm.blocks, (uintptr_t)(jvm.blocks + BLOBS)},
                             {(uintptr_t)jvm.segment_map, 0},
                             SEGMENT_SHIFT};
    jvm.heap_pointer = &jvm.heap;
    jvm.interpreter = (struct queue){jvm.interpreter_code, sizeof jvm.interpreter_code};
    jvm.interpreter_pointer = &jvm.interpreter;
    jvm.call_stub_return = model_return_address(new_blob("StubRoutines", 0));

    struct model *model = calloc(1, sizeof *model);
    assert_non_null(model);
    model->cpu = cpu;
    describe(&model->vm, cpu);
    model->walker = walker_new(cpu, NULL, &model->vm);
    model->reader = trace_reader_new(cpu, NULL);
    assert_true(model->walker && model->reader);
    model->request = (struct walk_request){
        .registers = &model->registers,
        .stack = {(uintptr_t)model->stack, (uintptr_t)(model->stack + MODEL_STACK_WORDS), 0, true},
        .vm_thread = (uintptr_t)&jvm.thread,
        .max_depth = 2048,
        .java_only = true,
    };
    model_clear_stack(model);
    return model;
}

void model_free(struct model *model) {
    walker_free(model->walker);
    trace_reader_free(model->reader);
    free(model);
}

void model_clear_stack(struct model *model) {
    memset(model->stack, 0, sizeof model->stack);
    uintptr_t *empty_anchor = model->stack + MODEL_STACK_WORDS - 4;
    uintptr_t *fp = empty_anchor - 2;
    fp[model->cpu->hotspot.call_wrapper_slot] = (uintptr_t)empty_anchor;
    model->top = (struct position){jvm.call_stub_return, (uintptr_t)(fp - 16), (uintptr_t)fp};
    jvm.thread.anchor.sp = 0;
}

void model_method(struct model_method *method, const char *class_name, const char *name,
                  uint8_t line) {
    static const uintptr_t boot_loader[1];
    const char *texts[] = {class_name, name, "()V"};
    *method = (struct model_method){
        .const_method = method,
        .pool = method,
        .holder = method,
        .class_pool = method,
        .loader = boot_loader,
        .class_name = &method->symbols[0],
        .pool_length = 3,
        .name_index = 1,
        .signature_index = 2,
        .code_size = sizeof method->bytecode,
        .flags = LINE_TABLE,
        /* A long step of 0 bytecodes and `line` lines, then a short one of 4 and 1. */
        .line_table = {0xff, 0, (uint8_t)(line << 1), 4 << 3 | 1},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        method->symbols[i].length = (uint16_t)strlen(texts[i]);
        memcpy(method->symbols[i].text, texts[i], method->symbols[i].length);
        method->pool_entries[i] = &method->symbols[i];
    }
}

struct model_blob *model_compile(unsigned frame_words, size_t count,
                                 struct model_method *methods[]) {
    enum {
        C2 = 4,
        CALL_BYTECODE = 4
    };
    struct model_blob *blob = new_blob("nmethod", frame_words);
    blob->compile_id = ++jvm.compile_id;
    blob->level = C2;
    blob->stubs_at = blob->deopt_handler_at = IN_BLOB(code) + DEOPT_OFFSET;
    blob->calls_at = IN_BLOB(calls);
    blob->scopes_at = IN_BLOB(scopes);
    blob->metadata_at = IN_BLOB(metadata);
    blob->method = methods[0];
    uint8_t outer = 0;
    for (size_t i = 0; i < count; i++) {
        uint8_t at = (uint8_t)(1 + 3 * i);
        blob->metadata[i] = methods[i];
        memcpy(blob->scopes + at, (uint8_t[]){outer, (uint8_t)(i + 1), CALL_BYTECODE + 1}, 3);
        outer = at;
    }
    blob->calls[0] = (struct model_call){RETURN_OFFSET, outer};
    blob->calls[1] = (struct model_call){INT32_MAX, 0};
    return blob;
}

uintptr_t model_return_address(const struct model_blob *blob) {
    return (uintptr_t)blob->code + RETURN_OFFSET;
}

static uintptr_t *save_caller(const struct model *model, unsigned words_between) {
    uintptr_t *record = (uintptr_t *)model->top.sp - words_between - 2;
    record[SLOT_CALLER_FP] = model->top.fp;
    record[SLOT_RETURN_ADDRESS] = model->top.pc;
    return record;
}

void model_push_interpreted(struct model *model, struct model_method *method,
                            unsigned bytecode_index) {
    enum {
        LOCALS = 4,
        FRAME_WORDS = 12
    };
    uintptr_t *fp = save_caller(model, LOCALS);
    fp[SLOT_SENDER_SP] = model->top.sp;
    fp[SLOT_METHOD] = (uintptr_t)method;
    fp[model->cpu->hotspot.bytecode_slot] = (uintptr_t)(method->bytecode + bytecode_index);
    model->top = (struct position){(uintptr_t)jvm.interpreter_code + RETURN_OFFSET,
                                   (uintptr_t)(fp - FRAME_WORDS), (uintptr_t)fp};
}

void model_push_compiled(struct model *model, const struct model_blob *blob) {
    save_caller(model, 0);
    /* Compiled code uses the fp as any other register. */
    model->top = (struct position){model_return_address(blob),
                                   model->top.sp - blob->frame_words * sizeof(uintptr_t), 12345};
}

void model_deoptimize(struct model *model, const struct model_blob *blob) {
    *(uintptr_t *)(model->top.sp + blob->original_pc_offset) = model->top.pc;
    model->top.pc = (uintptr_t)blob->code + DEOPT_OFFSET;
}

void model_call_out(struct model *model) {
    jvm.thread.anchor = (struct anchor){model->top.sp, model->top.pc, model->top.fp};
    registers_of_position(model->cpu, (struct position){(uintptr_t)&abort, model->top.sp - 64, 0},
                          &model->registers);
}

const char *model_walk(struct model *model) {
    static const char *const kinds[] = {
        [FRAME_INTERPRETED] = "0", [FRAME_C1] = "1", [FRAME_COMPILED] = "j", [FRAME_INLINED] = "i"};
    static struct buffer text;
    static struct buffer bytes;
    struct trace trace;
    walker_walk(model->walker, &model->request, &trace);

    buffer_truncate(&bytes, 0);
    for (size_t i = 0; i < COUNT_OF(trace.pieces); i++)
        buffer_append(&bytes, trace.pieces[i].bytes, trace.pieces[i].size);
    walker_trace_delivered(model->walker);
    trace_reader_read(model->reader, bytes.data, trace.size, &model->result);

    buffer_truncate(&text, 0);
    buffer_printf(&text, "[%s]", walk_end_name(model->result.end));
    for (uint32_t i = model->result.depth; i-- > 0;) {
        const struct frame *frame = model->result.frames[i];
        if (frame && frame_is_java(frame))
            buffer_printf(&text, ";%s.%s:%u_%s", frame->method->class_name, frame->method->name,
                          frame->line, kinds[frame->kind]);
        else
            buffer_append_text(&text, frame ? ";stub" : ";gap");
    }
    return text.data;
}
