/* Frames that wait in a call, and so have the shape that the JVM itself relies on. */
#include "walker/hotspot/frames.h"

#include "walker/hotspot/methods.h"

static struct anchor read_anchor(const struct hotspot *vm, uintptr_t address) {
    struct anchor anchor = {.sp = peek64(address + vm->thread.anchor_sp)};
    if (anchor.sp != 0) {
        anchor.pc = peek64(address + vm->thread.anchor_pc);
        anchor.fp = peek64(address + vm->thread.anchor_fp);
    }
    return anchor;
}

static void find_interpreter(struct walk *walk) {
    const struct interpreter_layout *layout = &walk->vm->interpreter;
    uintptr_t queue = peek64(layout->code);
    if (!queue)
        return;
    walk->interpreter_low = peek64(queue + layout->buffer);
    walk->interpreter_size = peek32(queue + layout->buffer_size);
    /* The JVM trims it as it starts, which is over by the time that a thread is known. */
    if (walk->request->vm_thread) {
        walk->walker->interpreter_low = walk->interpreter_low;
        walk->walker->interpreter_size = walk->interpreter_size;
        hotspot_code_bounds(walk->vm, &walk->walker->code_low, &walk->walker->code_high);
    }
}

HOT_CODE void hotspot_begin_walk(struct walk *walk) {
    const struct hotspot *vm = walk->vm;
    struct walker *walker = walk->walker;
    walk->interpreter_low = walker->interpreter_low;
    walk->interpreter_size = walker->interpreter_size;
    if (UNLIKELY(walk->interpreter_size == 0))
        find_interpreter(walk);
    if (!walk->request->vm_thread)
        return;
    if (walk->at.pc >= walker->code_low && walk->at.pc < walker->code_high) {
        __builtin_prefetch(sites_first_slot(walk->sites, walk->at.pc | KEY_INTERRUPTED));
        for (size_t at = 0; at < offsetof(struct hotspot, heap); at += CACHE_LINE)
            __builtin_prefetch((const char *)vm + at);
        blob_fetch(vm, walk->at.pc);
    }
    walk->anchor = read_anchor(vm, walk->request->vm_thread + vm->thread.anchor);
    methods_begin_walk(walk);
}

bool hotspot_may_be_in_java(const struct walk *walk) {
    uintptr_t thread = walk->request->vm_thread;
    return walk->vm && thread && !walk->has_left_java &&
           (int32_t)peek32(thread + walk->vm->thread.state) == walk->vm->thread.in_java;
}

HOT_CODE enum walk_end step_to_anchor(struct walk *walk) {
    struct position java = {walk->anchor.pc, walk->anchor.sp, walk->anchor.fp};
    walk->anchor.sp = 0;
    /* With no pc, the anchor relies on the return address that the call pushed. */
    if (java.pc == 0 && !stack_read(&walk->stack, java.sp - sizeof(uintptr_t), &java.pc))
        return WALK_BAD_STACK;
    java.pc &= walk->code_address_mask;
    if (walk->first_java_pc == 0)
        walk->first_java_pc = java.pc;
    /* Native code may have moved to a stack of its own, anywhere. */
    if (!stack_holds(&walk->stack, java.sp)) {
        uintptr_t thread = walk->request->vm_thread;
        uintptr_t high = thread ? peek64(thread + walk->vm->thread.stack_base) : 0;
        uintptr_t size = thread ? peek64(thread + walk->vm->thread.stack_size) : 0;
        walk->stack = (struct stack_memory){.low = high - size, .high = high};
    }
    walk->at = java;
    walk->arrival = ARRIVED_BY_JAVA_CALL;
    return stack_holds(&walk->stack, java.sp) ? WALK_CONTINUES : WALK_BAD_STACK;
}

enum walk_end step_interpreted(struct walk *walk, uintptr_t live_pointer) {
    uintptr_t fp = walk->at.fp;
    uintptr_t method, bytecode_pointer, sender_sp;
    if (UNLIKELY(fp < walk->at.sp ||
                 !stack_read(&walk->stack, slot_address(fp, SLOT_METHOD), &method) ||
                 !stack_read(&walk->stack, slot_address(fp, SLOT_SENDER_SP), &sender_sp) ||
                 !stack_read(&walk->stack, slot_address(fp, walk->vm->interpreter.bytecode_slot),
                             &bytecode_pointer)))
        return WALK_BAD_STACK;
    enum walk_end end =
        emit_interpreted(walk, method, live_pointer ? live_pointer : bytecode_pointer);
    if (LIKELY(end == WALK_CONTINUES))
        end = walk_pop_frame(walk, slot_address(fp, SLOT_CALLER_SP), ARRIVED_BY_JAVA_CALL);
    /* Room for the locals was made below a compiled caller, whose size counts from its own sp. */
    if (LIKELY(end == WALK_CONTINUES) && !walk_is_in_interpreter(walk, walk->at.pc) &&
        sender_sp > walk->at.sp)
        walk->at.sp = sender_sp;
    return end;
}

/* The frame keeps the return address that it had, and only that tells which methods it inlines. */
enum walk_end step_deoptimized(struct walk *walk, const struct site *site) {
    uintptr_t original;
    if (!stack_read(&walk->stack, walk->at.sp + site->original_pc_offset, &original) ||
        original == walk->at.pc)
        return WALK_DEOPTIMIZING;
    walk->at.pc = original & walk->code_address_mask;
    walk->arrival = ARRIVED_BY_JAVA_CALL;
    return WALK_CONTINUES;
}

/* Both kinds of entry save their caller's fp and return address first, at the top of the frame. */
static enum walk_end leave_java(struct walk *walk, struct anchor anchor, bool anchor_is_known) {
    walk->anchor = anchor;
    walk->has_left_java = anchor_is_known;
    if (walk->request->java_only && anchor_is_known)
        return anchor.sp != 0 ? step_to_anchor(walk) : WALK_ROOT;
    return walk_pop_frame(walk, slot_address(walk->at.fp, SLOT_CALLER_SP), ARRIVED_BY_OTHER_CALL);
}

HOT_CODE enum walk_end step_call_stub(struct walk *walk) {
    const struct hotspot *vm = walk->vm;
    uintptr_t wrapper;
    if (!stack_read(&walk->stack, slot_address(walk->at.fp, vm->cpu->hotspot.call_wrapper_slot),
                    &wrapper) ||
        wrapper <= walk->at.fp || !stack_holds(&walk->stack, wrapper))
        return WALK_BAD_STACK;
    return leave_java(walk, read_anchor(vm, wrapper + vm->thread.wrapper_anchor), true);
}

/* The frame data is an anchor and then the thread. Where the JVM does not say which of the stub's
 * few fields locates it, finding the thread there proves which. 0 if none does. */
static uintptr_t find_upcall_anchor(const struct walk *walk, const struct blob *blob) {
    enum {
        STUB_FIELDS = 3,
        ANCHOR_SIZE = 3 * sizeof(uintptr_t)
    };
    const struct code_layout *code = &walk->vm->code;
    if (code->upcall_frame_data != ABSENT)
        return walk->at.sp + peek32(blob->start + code->upcall_frame_data);
    for (size_t i = 0; i < STUB_FIELDS && walk->request->vm_thread; i++) {
        uintptr_t field = blob->start + code->blob_header_size + i * sizeof(uintptr_t);
        uintptr_t data = walk->at.sp + peek32(field);
        uintptr_t thread;
        if (data < walk->at.fp && stack_read(&walk->stack, data + ANCHOR_SIZE, &thread) &&
            thread == walk->request->vm_thread)
            return data;
    }
    return 0;
}

enum walk_end step_upcall_stub(struct walk *walk, const struct site *site) {
    struct blob blob;
    if (!blob_find(walk->vm, walk->at.pc, &blob) || blob.kind != BLOB_UPCALL)
        return WALK_UNKNOWN_FRAME;
    enum walk_end end = walk_emit(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    uintptr_t anchor = find_upcall_anchor(walk, &blob);
    return leave_java(walk, anchor ? read_anchor(walk->vm, anchor) : (struct anchor){0},
                      anchor != 0);
}

static uintptr_t rebuilding_record(const struct walk *walk) {
    uintptr_t thread = walk->request->vm_thread;
    return thread ? peek64(thread + walk->vm->thread.deopt_frames) : 0;
}

enum walk_end step_rebuilding(struct walk *walk) {
    enum {
        FRAME_PC = sizeof(uintptr_t)
    };
    const struct thread_layout *layout = &walk->vm->thread;
    uintptr_t record = rebuilding_record(walk);
    if (!record)
        return WALK_DEOPTIMIZING;
    walk->anchor.sp = 0;
    walk->at.pc = peek64(record + layout->deopt_original + FRAME_PC);
    walk->arrival = ARRIVED_BY_JAVA_CALL;
    struct site *original;
    if (walk_site(walk, walk->at.pc, &original) != WALK_CONTINUES ||
        original->kind != SITE_COMPILED)
        return WALK_DEOPTIMIZING;
    uintptr_t caller = record + layout->deopt_caller;
    walk->at = (struct position){
        .pc = peek64(caller + FRAME_PC),
        .sp = peek64(caller + layout->frame_fp + sizeof(uintptr_t)),
        .fp = peek64(caller + layout->frame_fp),
    };
    /* The record passes over frozen callers, as the JVM's own walks may. */
    struct site *entry;
    enum walk_end end = walk_emit(walk, original);
    if (end == WALK_CONTINUES && !walk_is_in_interpreter(walk, walk->at.pc) &&
        walk_site(walk, walk->at.pc, &entry) == WALK_CONTINUES &&
        (entry->flags & SITE_ENTERS_CONTINUATION))
        return step_frozen_frames(walk, walk->at.sp);
    return end;
}

enum walk_end step_runtime_stub(struct walk *walk, const struct site *site) {
    struct blob blob;
    if (!blob_find(walk->vm, walk->at.pc, &blob) || blob_is_method(&blob))
        return WALK_UNKNOWN_FRAME;
    enum walk_end end = walk_emit(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    if (blob.kind == BLOB_DEOPTIMIZER) {
        /* The record is that of the innermost call; one further down is still collecting it. */
        if (rebuilding_record(walk) && !walk->has_left_java)
            return step_rebuilding(walk);
        /* Its second call comes from a small frame of its own, above the rebuilt ones. */
        uintptr_t caller;
        if (walk->at.fp - walk->at.sp < 2 * sizeof(uintptr_t) + 1 &&
            stack_read(&walk->stack, slot_address(walk->at.fp, SLOT_RETURN_ADDRESS), &caller) &&
            walk_is_in_interpreter(walk, caller & walk->code_address_mask))
            return walk_pop_frame(walk, slot_address(walk->at.fp, SLOT_CALLER_SP),
                                  ARRIVED_BY_JAVA_CALL);
    }
    return blob.frame_size == 0
               ? WALK_UNKNOWN_FRAME
               : walk_pop_frame(walk, walk->at.sp + blob.frame_size, ARRIVED_BY_JAVA_CALL);
}
