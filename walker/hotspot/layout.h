/* Where this HotSpot keeps what the walker reads. Offsets are in bytes, and ABSENT where this
 * version has no such field. Addresses are those of the JVM's static fields.
 *
 * The folder has three layers, each of which uses only those before it:
 *   layout  vm_structs, layout, heap_layout: run once, outside the handler
 *   memory  code_cache, methods, heap, zgc, java_thread: read the JVM by that layout
 *   frames  code_sites, frames, interrupted_frames, frozen_frames: the steps of a walk */
#pragma once

#include "arch/cpu.h"
#include "support/error.h"

#include <stdatomic.h>

struct vm_structs;

enum {
    ABSENT = -1
};

/* A part of a code blob starts at a base, plus an offset that the blob holds. */
struct blob_part {
    int32_t base;   /* of a field that holds the base; ABSENT for the blob itself */
    int32_t offset; /* of a 32-bit field; ABSENT for 0 */
};

enum {
    MOST_BLOB_KINDS = 32
};

struct code_layout {
    uintptr_t single_heap; /* JDK 8 */
    uintptr_t heaps;
    int32_t array_length, array_data;
    int32_t heap_memory, heap_segment_map, heap_segment_shift;
    int32_t space_low, space_high, space_limit;
    int32_t block_size, block_used;
    int32_t blob_name, blob_size, blob_frame_size, blob_header_size;
    int32_t method, compile_id, level, state, entry_bytecode, original_pc_offset;
    int32_t upcall_frame_data;
    int32_t blob_kind;
    struct blob_part code, stubs;
    struct blob_part exception_handler; /* before `stubs` if there is none, as in C2's since 26 */
    struct blob_part deopt_handler, deopt_method_handle_handler; /* one and the same since 26 */
    struct blob_part pc_descriptions, pc_descriptions_end, scopes, metadata;
    int32_t pc_description_size, pc_description_offset, pc_description_scope;
    uint8_t excluded_bytes; /* UNSIGNED5 leaves out the byte 0 since JDK 20 */
};

enum {
    MOST_CODE_HEAPS = 8
};

/* All that a part of the code cache can ever grow into. */
struct code_heap {
    uintptr_t low;
    size_t size;
    uintptr_t segment_map;
    unsigned segment_shift;
};

struct code_heaps {
    atomic_uint count; /* 0 until the JVM has made them */
    struct code_heap heap[MOST_CODE_HEAPS];
};

struct method_layout {
    int32_t const_method;
    int32_t pool, name_index, signature_index, code_size, flags, const_method_size;
    int32_t pool_holder, pool_length, pool_size, pool_source_file;
    int32_t class_name, class_pool, class_source_file, class_loader_data;
    int32_t loader_object, loader_next, loader_is_for_one_class;
    int32_t symbol_length, symbol_body;
    int32_t hidden_flag_offset; /* in the Method; ABSENT if it is among the ConstMethod's flags */
    uint16_t hidden_flag;
    uint16_t line_table_flag;
    /* The address of a flag that is set before any method can be replaced, and that of a count of
     * redefinitions. The count, and a flag that is set later, may be found while walks go on. */
    _Atomic uintptr_t may_redefine, redefinition_count;
};

struct thread_layout {
    int32_t anchor, state, os_thread, stack_base, stack_size, deopt_frames;
    int32_t carrier_handle, virtual_thread_handle;
    int32_t os_thread_id;
    int32_t anchor_sp, anchor_pc, anchor_fp;
    int32_t wrapper_anchor;
    int32_t deopt_original, deopt_caller;
    int32_t frame_fp;               /* in HotSpot's `frame`; the unextended sp follows it */
    int32_t in_java, blocked;       /* values of `state` */
    int32_t os_state, monitor_wait; /* in the OSThread, and a value of it */
    int32_t current_id;
    int32_t tlab_start, tlab_top, tlab_end, allocated_bytes;
};

struct interpreter_layout {
    uintptr_t code;
    int32_t buffer, buffer_size;
    uintptr_t call_stub_return;
    int32_t bytecode_slot;
    uint8_t sender_sp_register;
};

enum reference_kind {
    REFERENCES_PLAIN,
    REFERENCES_FORWARDED, /* Shenandoah: a moved object's header leads to its copy */
    REFERENCES_COLOURED,  /* ZGC */
};

enum {
    OLD_TABLE,
    YOUNG_TABLE
};

struct zgc_layout {
    bool has_generations;
    bool can_forward;
    uintptr_t bad_mask, good_mask, offset_mask, load_shift;
    uintptr_t tables[2];
    int32_t page_start, alignment_shift, entry_count, entries; /* in a page's forwarding record */
};

/* What reading virtual threads takes. Filled in by calibration, and valid once `is_known`. */
struct heap_layout {
    atomic_bool is_known;
    enum reference_kind references;
    bool is_compressed;
    uintptr_t compressed_base;
    uint32_t compressed_shift;
    struct zgc_layout zgc;
    uintptr_t is_collecting, collections;
    int32_t continuation_tail;
    int32_t chunk_parent, chunk_sp, chunk_bottom, chunk_arguments, chunk_size, chunk_stack;
    int32_t thread_name, thread_id, thread_continuation, thread_carrier;
    int32_t string_bytes, string_coder, byte_array_base;
};

struct hotspot {
    struct interpreter_layout interpreter;
    struct thread_layout thread;
    struct code_layout code;
    struct code_heaps code_heaps;
    struct method_layout method;
    struct heap_layout heap;
    /* By the value of `code.blob_kind`, where that tells more than the blob's own name does. */
    const char *blob_names[MOST_BLOB_KINDS];
    const struct cpu *cpu;
    struct vm_structs *structs;
    uintptr_t jvm_address; /* anywhere in libjvm */
    intptr_t env_offset;
    void *thread_address_field; /* the jfieldID of Thread.eetop */
};

/* Fills in what `vm->structs` tells. Not signal-safe. */
bool hotspot_read_layout(struct hotspot *vm, struct error *error);

/* The same for the heap, once there is one, but for the fields of Java objects. False if this JVM
 * has no virtual threads, or they cannot be read. */
bool hotspot_read_heap_layout(struct hotspot *vm);
