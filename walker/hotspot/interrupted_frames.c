/* Generated code that was interrupted, or that called out without an anchor. Its frame may be half
 * built or half gone, so its instructions are followed to a point where the frame is settled. */
#include "walker/hotspot/frames.h"
#include "walker/hotspot/methods.h"

enum {
    LARGEST_ARGUMENT_AREA = 258 * sizeof(uintptr_t), /* an adapter copies at most 255 arguments */
    LONGEST_FAR_CALL = 32,
};

struct search {
    struct walk *walk;
    const struct blob *blob;
    bool takes_jumps;
    bool passes_sender_sp;
    struct position caller;
    uintptr_t method; /* of an interpreted frame that was found on the way */
    uintptr_t bytecode_pointer;
};

/* Whether a Java callee could return to `pc`. */
static bool is_java_return(const struct walk *walk, uintptr_t pc) {
    struct blob blob;
    if (walk_is_in_interpreter(walk, pc))
        return true;
    if (!blob_find(walk->vm, pc, &blob))
        return false;
    return blob.kind == BLOB_CONTINUATION_STUBS || blob_is_deopt_handler(walk->vm, &blob, pc) ||
           is_after_call(walk->vm->cpu, pc);
}

static struct position position_at_stop(const struct follower *follower, uintptr_t pc) {
    struct position at = {.pc = pc & follower->cpu->code_address_mask};
    follow_register(follower, follower->cpu->sp, &at.sp);
    follow_register(follower, follower->cpu->fp, &at.fp);
    return at;
}

/* The interpreter returns by a jump through a register. */
static bool jumps_back(struct search *search, const struct follower *follower) {
    uintptr_t target;
    if (!follow_register(follower, follower->instruction.target_register, &target))
        return false;
    search->caller = position_at_stop(follower, target);
    return !walk_is_in_interpreter(search->walk, search->caller.pc) &&
           is_java_return(search->walk, search->caller.pc);
}

/* An exception is passed on with the return address already taken off the stack. */
static bool jumps_to_handler(struct search *search, const struct follower *follower) {
    struct position at = position_at_stop(follower, 0);
    uintptr_t noted = 0;
    follow_register(follower, follower->cpu->hotspot.exception_pc_register, &noted);
    bool is_exception_blob = search->blob && search->blob->kind == BLOB_EXCEPTION;
    /* These CPUs have no red zone, so the signal has overwritten all that was popped. */
    if (follower->cpu->lr != NO_REGISTER) {
        search->caller = position_at_stop(follower, noted);
        return is_exception_blob && is_java_return(search->walk, search->caller.pc);
    }
    if (follower->instruction.flow != FLOW_JUMP_INDIRECT)
        return false;
    /* The interpreter pops the exception after it. */
    for (int slot = -1; slot >= (search->blob ? -1 : -2); slot--) {
        if (follow_read(follower, slot_address(at.sp, slot), &at.pc) &&
            ((slot == -1 && is_exception_blob) || at.pc == noted) &&
            is_java_return(search->walk, at.pc)) {
            search->caller = at;
            return true;
        }
    }
    return false;
}

/* False for a jump to a fixed place elsewhere, which takes a register if it is far. */
static bool may_jump_within(const struct follower *follower, uintptr_t low, uintptr_t size) {
    uintptr_t target;
    return follower->instruction.flow == FLOW_JUMP_INDIRECT &&
           (!follow_register(follower, follower->instruction.target_register, &target) ||
            target - low < size);
}

/* A tail call leaves the return address in place. On the way into the interpreter, the arguments
 * lie between it and a compiled caller, whose own sp is passed in a register. */
static bool jumps_onward(struct search *search, const struct follower *follower) {
    const struct walk *walk = search->walk;
    if (!follow_return(follower, &search->caller) || !is_java_return(walk, search->caller.pc))
        return false;
    uintptr_t sender_sp;
    if (search->passes_sender_sp && !walk_is_in_interpreter(walk, search->caller.pc) &&
        may_jump_within(follower, walk->interpreter_low, walk->interpreter_size) &&
        follow_register(follower, walk->vm->interpreter.sender_sp_register, &sender_sp) &&
        sender_sp - search->caller.sp <= LARGEST_ARGUMENT_AREA)
        search->caller.sp = sender_sp;
    return true;
}

/* Frames that are found by their fp may see their sp end up lower than it is now. */
HOT_CODE static enum walk_end move_to_caller(struct walk *walk, struct position caller,
                                             enum arrival arrival) {
    if (walk_is_in_interpreter(walk, caller.pc) ||
        caller.pc == peek64(walk->vm->interpreter.call_stub_return))
        caller.sp = larger(caller.sp, walk->at.sp);
    return walk_move(walk, caller, arrival);
}

HOT_CODE static bool leaves(struct search *search, const struct follower *follower,
                            enum follow_stop stop) {
    if (stop == FOLLOW_AT_RETURN)
        return follow_return(follower, &search->caller);
    return stop == FOLLOW_AT_JUMP && search->takes_jumps &&
           (jumps_back(search, follower) || jumps_to_handler(search, follower) ||
            jumps_onward(search, follower));
}

/* A return proves more than a jump, which may be a switch, so all paths are tried for one first. */
HOT_CODE static bool follow_blob(struct search *search,
                                 bool (*accept)(void *, const struct follower *,
                                                enum follow_stop)) {
    const struct blob *blob = search->blob;
    if (walk_follow(search->walk, blob->start, blob->end, accept, search))
        return true;
    search->takes_jumps = true;
    return walk_follow(search->walk, blob->start, blob->end, accept, search);
}

HOT_CODE static bool pops_frame(struct search *search, const struct follower *follower) {
    struct position *caller = &search->caller;
    if (!follow_register(follower, follower->cpu->sp, &caller->sp))
        return false;
    caller->sp += search->blob->frame_size;
    bool is_read = follow_read(follower, slot_address(caller->sp, -1), &caller->pc);
    caller->pc &= follower->cpu->code_address_mask;
    if (!follow_read(follower, slot_address(caller->sp, -2), &caller->fp))
        caller->fp = 0;
    return is_read;
}

/* C1 calls one stub by a jump, having set the link register to a place that follows no call. */
static bool calls_by_jump(const struct search *search, const struct follower *follower) {
    uintptr_t link;
    return follow_register(follower, follower->cpu->lr, &link) && link > search->blob->start &&
           link < search->blob->end && !is_java_return(search->walk, link);
}

/* A compiled method's only computed jump is a switch. */
static bool is_switch(const struct search *search, const struct follower *follower) {
    const struct blob *blob = search->blob;
    return may_jump_within(follower, blob->start, blob->end - blob->start) &&
           follower->registers.pc < blob_part(blob, search->walk->vm->code.stubs);
}

HOT_CODE static bool accept_in_method(void *context, const struct follower *follower,
                                      enum follow_stop stop) {
    struct search *search = context;
    if (stop == FOLLOW_AT_CALL)
        return blob_describes_call(search->walk->vm, search->blob, follower->registers.pc) &&
               pops_frame(search, follower);
    if (stop == FOLLOW_AT_JUMP && search->takes_jumps && search->blob->kind == BLOB_COMPILED &&
        (is_switch(search, follower) || calls_by_jump(search, follower)) &&
        pops_frame(search, follower) && is_java_return(search->walk, search->caller.pc))
        return true;
    return leaves(search, follower, stop);
}

/* The frame is whole in the handler that exceptions are passed to. */
static bool is_in_exception_handler(const struct walk *walk, const struct blob *blob) {
    const struct code_layout *code = &walk->vm->code;
    uintptr_t handler = blob_part(blob, code->exception_handler);
    return blob->kind == BLOB_COMPILED && handler >= blob_part(blob, code->stubs) &&
           walk->at.pc >= handler && walk->at.pc < blob_part(blob, code->deopt_handler);
}

/* Since JDK 26 the deoptimisation handler is entered at its end, by a jump back to its call. */
static bool is_before_deopt_entry(const struct walk *walk, const struct blob *blob) {
    uintptr_t entry = blob_part(blob, walk->vm->code.deopt_handler);
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct instruction jump;
    return blob->kind == BLOB_COMPILED && entry - walk->at.pc <= LONGEST_FAR_CALL &&
           peek_bytes(entry, bytes, sizeof bytes) == sizeof bytes &&
           walk->vm->cpu->decode(bytes, entry, &jump) && jump.flow == FLOW_JUMP &&
           jump.target > blob->start && jump.target <= walk->at.pc;
}

/* Whether the caller that the follower found was on the stack already, where a call leaves it. */
static bool frame_is_whole(const struct walk *walk, const struct blob *blob,
                           struct position caller) {
    const struct follower *follower = &walk->walker->follower;
    return caller.sp == walk->at.sp + blob->frame_size &&
           !follow_wrote(follower, slot_address(caller.sp, -1)) &&
           !follow_wrote(follower, slot_address(caller.sp, -2));
}

static enum walk_end step_unsettled_method(struct walk *walk, struct site *site,
                                           const struct blob *blob) {
    if (is_before_deopt_entry(walk, blob))
        return step_deoptimized(walk, site);
    if (is_in_exception_handler(walk, blob) || (walk->arrival != ARRIVED_BY_INTERRUPT &&
                                                blob_describes_call(walk->vm, blob, walk->at.pc))) {
        site->flags |= SITE_FRAME_IS_PLAIN;
        return step_compiled(walk, site);
    }
    if (site->flags & (SITE_ENTERS_CONTINUATION | SITE_FREEZES_CONTINUATION))
        note_continuation(walk, site);
    /* The stubs through which its calls reach the interpreter run on behalf of the callee. */
    bool is_call_stub =
        blob->kind == BLOB_COMPILED && walk->at.pc >= blob_part(blob, walk->vm->code.stubs);
    if (is_call_stub && walk->at.pc > blob_part(blob, walk->vm->code.deopt_handler)) {
        walk_emit(walk, site);
        return WALK_DEOPTIMIZING;
    }
    enum walk_end end = is_call_stub ? WALK_CONTINUES : walk_emit(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    struct search search = {.walk = walk, .blob = blob};
    if (!follow_blob(&search, accept_in_method))
        return WALK_UNKNOWN_FRAME;
    if (blob->kind == BLOB_COMPILED && !is_call_stub && frame_is_whole(walk, blob, search.caller))
        site->flags |= SITE_FRAME_IS_PLAIN;
    return move_to_caller(walk, search.caller, ARRIVED_BY_JAVA_CALL);
}

/* C1's stub for a callee's exception swaps its return address for the handler's, and returns by a
 * pop and a jump. No call comes before that address. */
static bool returns_to_catch(struct search *search, const struct follower *follower) {
    struct position at = position_at_stop(follower, 0);
    uintptr_t popped;
    struct blob method;
    if (follower->cpu->lr != NO_REGISTER || follower->instruction.flow != FLOW_JUMP_INDIRECT ||
        !follow_register(follower, follower->instruction.target_register, &at.pc) ||
        !follow_read(follower, slot_address(at.sp, -1), &popped) || popped != at.pc ||
        !blob_find(search->walk->vm, at.pc, &method) || method.kind != BLOB_COMPILED)
        return false;
    search->caller = at;
    return true;
}

static bool accept_in_stub(void *context, const struct follower *follower, enum follow_stop stop) {
    struct search *search = context;
    if (stop == FOLLOW_AT_JUMP && search->blob->frame_size == FRAME_RECORD_SIZE &&
        returns_to_catch(search, follower))
        return true;
    /* C1's stubs hand their whole frame on to the one that forwards exceptions. */
    struct position at = position_at_stop(follower, 0);
    if (stop == FOLLOW_AT_JUMP && search->takes_jumps && search->blob->frame_size != 0 &&
        slot_address(at.fp, SLOT_CALLER_SP) == at.sp + search->blob->frame_size)
        return pops_frame(search, follower) && is_java_return(search->walk, search->caller.pc);
    return leaves(search, follower, stop);
}

/* A stub that throws, or that picks its own way back, still calls the JVM from a whole frame. */
static bool accept_runtime_call(void *context, const struct follower *follower,
                                enum follow_stop stop) {
    struct search *search = context;
    return stop == FOLLOW_AT_CALL && search->blob->frame_size != 0 &&
           pops_frame(search, follower) && is_java_return(search->walk, search->caller.pc);
}

/* A stub sets its anchor before it makes the call that completes it. Once the walk has left that
 * stub, the anchor would lead back to a return address from some earlier call. */
static void drop_passed_anchor(struct walk *walk) {
    if (walk->anchor.sp < walk->at.sp)
        walk->anchor.sp = 0;
}

static bool anchor_is_in(const struct walk *walk, const struct blob *blob) {
    uintptr_t pc = walk->anchor.pc;
    if (pc == 0 && walk->arrival != ARRIVED_BY_INTERRUPT)
        pc = walk->at.pc;
    return walk->anchor.sp != 0 && pc > blob->start && pc <= blob->end;
}

/* The usual case of the above needs no search: a method's witness is in its header. */
static bool anchor_is_before_call(const struct walk *walk, const struct site *site) {
    return site->kind == SITE_COMPILED && walk->anchor.sp != 0 && walk->anchor.pc <= walk->at.pc &&
           walk->anchor.pc > walk->at.pc + (uintptr_t)(intptr_t)site->witness_distance;
}

static enum walk_end step_unsettled_stub(struct walk *walk, struct site *site,
                                         const struct blob *blob) {
    enum walk_end end = walk_emit(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    if (blob->kind == BLOB_DEOPTIMIZER)
        return step_rebuilding(walk);
    if (blob->kind == BLOB_CONTINUATION_STUBS)
        return step_thawing(walk, blob);
    struct search search = {
        .walk = walk, .blob = blob, .passes_sender_sp = blob->kind == BLOB_ADAPTER};
    bool leaves_stub = follow_blob(&search, accept_in_stub);
    if (leaves_stub || walk_follow(walk, blob->start, blob->end, accept_runtime_call, &search)) {
        if (blob->kind == BLOB_DISPATCH && walk->arrival == ARRIVED_BY_INTERRUPT &&
            search.caller.sp == walk->at.sp + sizeof(uintptr_t) && search.caller.fp == walk->at.fp)
            site->flags |= SITE_HAS_NO_FRAME;
        /* The interpreter calls some stubs with its own caller's sp only in a register. */
        if (leaves_stub && !search.takes_jumps)
            walk_inherit_registers(walk, search.caller);
        return move_to_caller(walk, search.caller,
                              blob->kind == BLOB_SAFEPOINT ? ARRIVED_BY_JAVA_CALL
                                                           : ARRIVED_BY_OTHER_CALL);
    }
    return walk->anchor.sp != 0 && walk->anchor.pc != 0 ? step_to_anchor(walk) : WALK_UNKNOWN_FRAME;
}

/* A dispatch stub is called just as the method that it will jump to. */
static enum walk_end step_frameless_stub(struct walk *walk, const struct site *site) {
    struct position caller = {.sp = walk->at.sp + sizeof(uintptr_t), .fp = walk->at.fp};
    enum walk_end end = walk_emit(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    walk->anchor.sp = 0;
    return stack_read(&walk->stack, walk->at.sp, &caller.pc)
               ? walk_move(walk, caller, ARRIVED_BY_JAVA_CALL)
               : WALK_BAD_STACK;
}

HOT_CODE enum walk_end step_unsettled(struct walk *walk, struct site *site) {
    if (LIKELY(site->flags & SITE_FRAME_IS_PLAIN)) {
        walk->anchor.sp = 0;
        return step_compiled(walk, site);
    }
    if (site->flags & SITE_HAS_NO_FRAME)
        return step_frameless_stub(walk, site);
    if (site->kind == SITE_DEOPTIMIZED)
        return step_deoptimized(walk, site);
    if (walk->arrival != ARRIVED_BY_INTERRUPT &&
        (site->kind == SITE_CALL_STUB ||
         (site->kind == SITE_RETURN_BARRIER && !is_after_call(walk->vm->cpu, walk->at.pc)))) {
        walk->arrival = ARRIVED_BY_JAVA_CALL;
        return WALK_CONTINUES;
    }
    drop_passed_anchor(walk);
    if (anchor_is_before_call(walk, site))
        return step_to_anchor(walk);
    struct blob blob;
    if (!blob_find(walk->vm, walk->at.pc, &blob))
        return WALK_UNKNOWN_CODE;
    if (anchor_is_in(walk, &blob))
        return step_to_anchor(walk);
    if (!blob_is_method(&blob))
        return step_unsettled_stub(walk, site, &blob);
    walk->anchor.sp = 0;
    return site->kind == SITE_COMPILED ? step_unsettled_method(walk, site, &blob)
                                       : WALK_UNKNOWN_CODE;
}

/* The interpreter clears a frame's last sp while that frame runs, and sets it for each call. So a
 * whole frame with none is the innermost, and not some older one that the fp still points to. */
static bool is_running_frame(const struct walk *walk, uintptr_t *method) {
    uintptr_t fp = walk->at.fp;
    uintptr_t last_sp;
    int margin = walk->vm->cpu->hotspot.filled_frame_margin;
    return walk->at.sp <= slot_address(fp, walk->vm->interpreter.bytecode_slot - margin) &&
           stack_read(&walk->stack, slot_address(fp, SLOT_LAST_SP), &last_sp) && last_sp == 0 &&
           stack_read(&walk->stack, slot_address(fp, SLOT_METHOD), method) &&
           method_is_plausible(walk->vm, *method);
}

/* The same at a stop, where the clearing lies on the way. */
static bool settles_frame(struct search *search, const struct follower *follower) {
    const struct hotspot *vm = search->walk->vm;
    struct position at = position_at_stop(follower, 0);
    struct position *caller = &search->caller;
    uintptr_t last_sp = 0;
    uintptr_t method;
    bool is_cleared = follow_read(follower, slot_address(at.fp, SLOT_LAST_SP), &last_sp)
                          ? last_sp == 0
                          : follow_wrote(follower, slot_address(at.fp, SLOT_LAST_SP));
    /* On return from a call the sp is restored from memory, and may be unknown. */
    if (!is_cleared || at.sp >= slot_address(at.fp, vm->interpreter.bytecode_slot) ||
        !follow_read(follower, slot_address(at.fp, SLOT_METHOD), &method) ||
        !method_is_plausible(vm, method) ||
        !follow_read(follower, slot_address(at.fp, SLOT_RETURN_ADDRESS), &caller->pc) ||
        !follow_read(follower, slot_address(at.fp, SLOT_CALLER_FP), &caller->fp) ||
        !follow_read(follower, slot_address(at.fp, SLOT_SENDER_SP), &caller->sp))
        return false;
    caller->pc &= follower->cpu->code_address_mask;
    search->method = method;
    if (!follow_read(follower, slot_address(at.fp, vm->interpreter.bytecode_slot),
                     &search->bytecode_pointer))
        search->bytecode_pointer = 0;
    return true;
}

static bool accept_in_interpreter(void *context, const struct follower *follower,
                                  enum follow_stop stop) {
    struct search *search = context;
    if (settles_frame(search, follower))
        return true;
    uintptr_t target;
    /* No bytecode is dispatched through a register that the instructions before it did not load. */
    if (stop == FOLLOW_AT_JUMP &&
        follow_register(follower, follower->instruction.target_register, &target) &&
        walk_is_in_interpreter(search->walk, target)) {
        search->caller = position_at_stop(follower, target);
        return true;
    }
    return leaves(search, follower, stop);
}

/* While a frame runs, its bytecode pointer is in a register; the frame has an older one. */
static enum walk_end step_running_frame(struct walk *walk, uintptr_t method) {
    unsigned number = walk->vm->cpu->hotspot.bytecode_register;
    uintptr_t live = walk->interrupted->value[number];
    bool has_live_pointer = walk->sites->has_lines && walk->arrival == ARRIVED_BY_INTERRUPT &&
                            register_is_known(walk->interrupted, number) &&
                            method_bytecode_index(walk->vm, method, live) >= 0;
    walk->arrival = ARRIVED_BY_JAVA_CALL;
    return step_interpreted(walk, has_live_pointer ? live : 0);
}

enum walk_end step_unsettled_interpreter(struct walk *walk) {
    drop_passed_anchor(walk);
    if (walk->anchor.sp != 0 && walk->arrival != ARRIVED_BY_INTERRUPT)
        return step_to_anchor(walk);
    walk->anchor.sp = 0;
    uintptr_t method;
    if (LIKELY(is_running_frame(walk, &method)))
        return step_running_frame(walk, method);
    struct search search = {.walk = walk, .takes_jumps = true, .passes_sender_sp = true};
    if (!walk_follow(walk, walk->interpreter_low, walk->interpreter_low + walk->interpreter_size,
                     accept_in_interpreter, &search))
        return WALK_UNKNOWN_FRAME;
    enum walk_end end = search.method
                            ? emit_interpreted(walk, search.method, search.bytecode_pointer)
                            : WALK_CONTINUES;
    return end != WALK_CONTINUES ? end : move_to_caller(walk, search.caller, ARRIVED_BY_JAVA_CALL);
}
