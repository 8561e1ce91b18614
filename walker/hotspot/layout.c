/* Works out the layout from which fields exist, never from a version number: vendors backport. */
#include "walker/hotspot/layout.h"

#include "walker/hotspot/vm_structs.h"

#define NMETHOD "nmethod|CompiledMethod|CodeBlob"
#define THREAD "JavaThread|Thread"
#define KLASS "InstanceKlass|Klass"

struct reading {
    const struct vm_structs *structs;
    struct error *error;
    bool is_complete;
};

static void note_missing(struct reading *reading, const char *types, const char *field) {
    if (reading->is_complete)
        reading->is_complete =
            fail(reading->error, "this JVM does not describe %s::%s", types, field);
}

static int32_t optional(const struct reading *reading, const char *types, const char *field) {
    return vm_offset(reading->structs, types, field);
}

static int32_t required(struct reading *reading, const char *types, const char *field) {
    int32_t offset = optional(reading, types, field);
    if (offset == ABSENT)
        note_missing(reading, types, field);
    return offset;
}

static int32_t either(struct reading *reading, const char *types, const char *field,
                      const char *other_field) {
    int32_t offset = optional(reading, types, field);
    return offset != ABSENT ? offset : required(reading, types, other_field);
}

static uintptr_t address(struct reading *reading, const char *types, const char *field) {
    uintptr_t found = vm_address(reading->structs, types, field);
    if (!found)
        note_missing(reading, types, field);
    return found;
}

static int32_t size(struct reading *reading, const char *type) {
    int32_t found = vm_size(reading->structs, type);
    if (found == ABSENT)
        note_missing(reading, type, "sizeof");
    return found;
}

static struct blob_part in_blob(int32_t offset) {
    return (struct blob_part){ABSENT, offset};
}

/* A part that some versions point to, and others keep an offset for. */
static struct blob_part pointed_to_or(struct reading *reading, const char *pointer,
                                      const char *offset, const char *older_offset) {
    int32_t base = optional(reading, NMETHOD, pointer);
    return base != ABSENT ? (struct blob_part){base, ABSENT}
                          : in_blob(either(reading, NMETHOD, offset, older_offset));
}

static void read_code_heap(struct reading *reading, struct code_layout *code) {
    code->single_heap = vm_address(reading->structs, "CodeCache", "_heap");
    if (!code->single_heap) {
        code->heaps = address(reading, "CodeCache", "_heaps");
        code->array_length = required(reading, "GrowableArrayBase|GenericGrowableArray", "_len");
        code->array_data = required(reading, "GrowableArray<int>", "_data");
    }
    code->heap_memory = required(reading, "CodeHeap", "_memory");
    code->heap_segment_map = required(reading, "CodeHeap", "_segmap");
    code->heap_segment_shift = required(reading, "CodeHeap", "_log2_segment_size");
    code->space_low = required(reading, "VirtualSpace", "_low");
    code->space_high = required(reading, "VirtualSpace", "_high");
    code->space_limit = required(reading, "VirtualSpace", "_high_boundary");
    code->block_size = size(reading, "HeapBlock");
    code->block_used = required(reading, "HeapBlock::Header", "_used");
}

static void read_debug_info(struct reading *reading, struct code_layout *code) {
    int32_t immutable = optional(reading, NMETHOD, "_immutable_data");
    code->pc_descriptions =
        (struct blob_part){immutable, required(reading, NMETHOD, "_scopes_pcs_offset")};
    if (immutable != ABSENT) {
        code->scopes =
            (struct blob_part){immutable, required(reading, NMETHOD, "_scopes_data_offset")};
        code->pc_descriptions_end = code->scopes;
        code->metadata = (struct blob_part){required(reading, NMETHOD, "_mutable_data"),
                                            required(reading, NMETHOD, "_relocation_size")};
    } else {
        code->scopes = pointed_to_or(reading, "_scopes_data_begin", "_scopes_data_offset",
                                     "_scopes_data_offset");
        code->pc_descriptions_end = in_blob(required(reading, NMETHOD, "_dependencies_offset"));
        code->metadata = in_blob(required(reading, NMETHOD, "_metadata_offset"));
    }
    code->pc_description_size = size(reading, "PcDesc");
    code->pc_description_offset = required(reading, "PcDesc", "_pc_offset");
    code->pc_description_scope = required(reading, "PcDesc", "_scope_decode_offset");
    code->excluded_bytes = optional(reading, KLASS, "_fieldinfo_stream") != ABSENT;
}

static void read_blobs(struct reading *reading, struct code_layout *code) {
    code->blob_name = required(reading, "CodeBlob", "_name");
    code->blob_size = required(reading, "CodeBlob", "_size");
    code->blob_frame_size = required(reading, "CodeBlob", "_frame_size");
    code->blob_header_size = size(reading, "CodeBlob");
    code->method = required(reading, NMETHOD, "_method");
    code->compile_id = required(reading, NMETHOD, "_compile_id");
    code->level = required(reading, NMETHOD, "_comp_level");
    code->state = optional(reading, NMETHOD, "_state");
    code->entry_bytecode = required(reading, NMETHOD, "_entry_bci");
    code->original_pc_offset = required(reading, NMETHOD, "_orig_pc_offset");
    code->upcall_frame_data = optional(reading, "UpcallStub", "_frame_data_offset");
    code->code = pointed_to_or(reading, "_code_begin", "_code_offset", "_code_offset");
    code->stubs = in_blob(required(reading, NMETHOD, "_stub_offset"));
    code->exception_handler = in_blob(required(reading, NMETHOD, "_exception_offset"));
    code->blob_kind = optional(reading, "CodeBlob", "_kind");
}

/* Names change between releases, and an adapter from an AOT cache is named after its signature.
 * Where blobs have kinds, these keep the names that they always had. */
static void read_blob_names(const struct reading *reading, struct hotspot *vm) {
    static const char *const names[][2] = {
        {"CodeBlobKind::Adapter", "I2C/C2I adapters"},
        {"CodeBlobKind::MHAdapter", "MethodHandles adapters"},
        {"CodeBlobKind::Vtable", "vtable chunks"},
        {"CodeBlobKind::Deoptimization", "DeoptimizationBlob"},
        {"CodeBlobKind::UncommonTrap", "UncommonTrapBlob"},
        {"CodeBlobKind::Exception", "ExceptionBlob"},
        {"CodeBlobKind::Safepoint", "SafepointBlob"},
    };
    for (size_t i = 0; i < COUNT_OF(names) && vm->code.blob_kind != ABSENT; i++) {
        uint32_t kind = (uint32_t)vm_constant(reading->structs, names[i][0], ABSENT);
        if (kind < MOST_BLOB_KINDS)
            vm->blob_names[kind] = names[i][1];
    }
}

static void read_deopt_handlers(struct reading *reading, struct code_layout *code) {
    int32_t entry = optional(reading, NMETHOD, "_deopt_handler_entry_offset");
    if (entry != ABSENT) {
        code->deopt_handler = code->deopt_method_handle_handler = in_blob(entry);
        return;
    }
    code->deopt_handler = pointed_to_or(reading, "_deopt_handler_begin", "_deopt_handler_offset",
                                        "_deoptimize_offset");
    code->deopt_method_handle_handler = pointed_to_or(
        reading, "_deopt_mh_handler_begin", "_deopt_mh_handler_offset", "_deoptimize_mh_offset");
}

static void read_hidden_flag(struct reading *reading, struct method_layout *method) {
    enum {
        IN_CONST_METHOD = 1 << 12,
        AFTER_INTRINSIC_ID = 1 << 3
    };
    if (optional(reading, "ConstMethod", "_flags._flags") != ABSENT) {
        method->hidden_flag_offset = ABSENT;
        method->hidden_flag = IN_CONST_METHOD;
    } else if (optional(reading, "Method", "_flags") != ABSENT) {
        method->hidden_flag_offset = optional(reading, "Method", "_flags");
        method->hidden_flag = vm_constant(reading->structs, "Method::_hidden", 0);
    } else {
        method->hidden_flag_offset = required(reading, "Method", "_intrinsic_id") + 1;
        method->hidden_flag = AFTER_INTRINSIC_ID;
    }
}

static void read_methods(struct reading *reading, struct method_layout *method) {
    method->const_method = required(reading, "Method", "_constMethod");
    method->pool = required(reading, "ConstMethod", "_constants");
    method->name_index = required(reading, "ConstMethod", "_name_index");
    method->signature_index = required(reading, "ConstMethod", "_signature_index");
    method->code_size = required(reading, "ConstMethod", "_code_size");
    method->flags = either(reading, "ConstMethod", "_flags._flags", "_flags");
    method->const_method_size = size(reading, "ConstMethod");
    method->pool_holder = required(reading, "ConstantPool", "_pool_holder");
    method->pool_length = required(reading, "ConstantPool", "_length");
    method->pool_size = size(reading, "ConstantPool");
    method->pool_source_file = optional(reading, "ConstantPool", "_source_file_name_index");
    method->class_name = required(reading, KLASS, "_name");
    method->class_pool = required(reading, KLASS, "_constants");
    method->class_source_file = optional(reading, KLASS, "_source_file_name_index");
    method->class_loader_data = required(reading, KLASS, "_class_loader_data");
    method->loader_object = optional(reading, "ClassLoaderData", "_class_loader");
    method->loader_next = optional(reading, "ClassLoaderData", "_next");
    method->loader_is_for_one_class =
        optional(reading, "ClassLoaderData", "_has_class_mirror_holder");
    if (method->loader_is_for_one_class == ABSENT)
        method->loader_is_for_one_class = optional(reading, "ClassLoaderData", "_is_anonymous");
    method->symbol_length = required(reading, "Symbol", "_length");
    method->symbol_body = required(reading, "Symbol", "_body");
    method->line_table_flag = vm_constant(
        reading->structs,
        "ConstMethod::_has_linenumber_table|ConstMethodFlags::_misc_has_linenumber_table", 0);
    method->may_redefine =
        vm_address(reading->structs, "JvmtiExport", "_can_hotswap_or_post_breakpoint");
    read_hidden_flag(reading, method);
}

static int32_t in_tlab(const struct reading *reading, const char *field) {
    int32_t tlab = optional(reading, THREAD, "_tlab");
    int32_t within = optional(reading, "ThreadLocalAllocBuffer", field);
    return tlab == ABSENT || within == ABSENT ? ABSENT : tlab + within;
}

static void read_threads(struct reading *reading, struct thread_layout *thread) {
    thread->anchor = required(reading, THREAD, "_anchor");
    thread->state = required(reading, THREAD, "_thread_state");
    thread->os_thread = required(reading, THREAD, "_osthread");
    thread->stack_base = required(reading, THREAD, "_stack_base");
    thread->stack_size = required(reading, THREAD, "_stack_size");
    thread->deopt_frames = required(reading, THREAD, "_vframe_array_head");
    thread->carrier_handle = optional(reading, THREAD, "_threadObj");
    thread->virtual_thread_handle = optional(reading, THREAD, "_vthread");
    thread->os_thread_id = required(reading, "OSThread", "_thread_id");
    thread->anchor_sp = required(reading, "JavaFrameAnchor", "_last_Java_sp");
    thread->anchor_pc = required(reading, "JavaFrameAnchor", "_last_Java_pc");
    thread->anchor_fp = required(reading, "JavaFrameAnchor", "_last_Java_fp");
    thread->wrapper_anchor = required(reading, "JavaCallWrapper", "_anchor");
    thread->deopt_original = required(reading, "vframeArray", "_original");
    thread->deopt_caller = required(reading, "vframeArray", "_caller");
    /* Continuations brought one more field ahead of it. */
    thread->frame_fp = (thread->virtual_thread_handle != ABSENT ? 5 : 4) * (int)sizeof(uintptr_t);
    thread->in_java = vm_constant(reading->structs, "_thread_in_Java", ABSENT);
    thread->blocked = vm_constant(reading->structs, "_thread_blocked", ABSENT);
    thread->os_state = optional(reading, "OSThread|OSThreadBase", "_state");
    thread->monitor_wait = vm_constant(reading->structs, "MONITOR_WAIT", ABSENT);
    thread->current_id = optional(reading, THREAD, "_monitor_owner_id");
    thread->tlab_start = in_tlab(reading, "_start");
    thread->tlab_top = in_tlab(reading, "_top");
    thread->tlab_end = in_tlab(reading, "_end");
    thread->allocated_bytes = optional(reading, "Thread", "_allocated_bytes");
}

static void read_interpreter(struct reading *reading, struct hotspot *vm) {
    const struct hotspot_conventions *conventions = &vm->cpu->hotspot;
    struct interpreter_layout *interpreter = &vm->interpreter;
    interpreter->code = address(reading, "AbstractInterpreter", "_code");
    interpreter->buffer = required(reading, "StubQueue", "_stub_buffer");
    interpreter->buffer_size = required(reading, "StubQueue", "_buffer_limit");
    interpreter->call_stub_return = address(reading, "StubRoutines", "_call_stub_return_address");
    /* The mirror joined the frame in the release that split the code heap. */
    interpreter->bytecode_slot = vm->code.single_heap ? conventions->bytecode_slot_without_mirror
                                                      : conventions->bytecode_slot;
    interpreter->sender_sp_register = vm->thread.virtual_thread_handle != ABSENT
                                          ? conventions->sender_sp_register_loom
                                          : conventions->sender_sp_register;
}

bool hotspot_read_layout(struct hotspot *vm, struct error *error) {
    struct reading reading = {vm->structs, error, true};
    read_code_heap(&reading, &vm->code);
    read_blobs(&reading, &vm->code);
    read_blob_names(&reading, vm);
    read_deopt_handlers(&reading, &vm->code);
    read_debug_info(&reading, &vm->code);
    read_methods(&reading, &vm->method);
    read_threads(&reading, &vm->thread);
    read_interpreter(&reading, vm);
    vm->jvm_address = vm->interpreter.code;
    return reading.is_complete;
}
