/* Steps through native frames, and keeps for later those that cannot be walked yet. */
#include "walker/hotspot/frames.h"

enum {
    RED_ZONE = 128
};

/* A return address can lie past the end of its function; the call before it cannot. */
static uintptr_t address_to_look_up(const struct walk *walk) {
    return walk->at.pc - (walk->arrival != ARRIVED_BY_INTERRUPT);
}

static enum site_kind kind_for(enum native_lookup found) {
    return found == NATIVE_FOUND     ? SITE_NATIVE
           : found == NATIVE_NO_RULE ? SITE_NATIVE_WITHOUT_RULE
                                     : SITE_NATIVE_PENDING;
}

static bool ends_at_fp(const struct cpu *cpu, struct unwind_rule rule) {
    return same_rule(rule, (struct unwind_rule){.kind = RULE_OFFSET,
                                                .base_register = cpu->fp,
                                                .base_offset = FRAME_RECORD_SIZE,
                                                .return_kind = SAVED_AT_BASE,
                                                .return_offset = -(int)sizeof(uintptr_t),
                                                .fp_kind = SAVED_AT_BASE,
                                                .fp_offset = -FRAME_RECORD_SIZE});
}

static void set_rule(const struct walk *walk, struct site *site, const struct native_site *native) {
    site->rule = native->rule;
    if (walk->arrival != ARRIVED_BY_INTERRUPT && native->witness_address == 0 &&
        ends_at_fp(walk->walker->cpu, native->rule))
        site->flags = SITE_ENDS_AT_FP;
}

enum walk_end native_site_define(struct walk *walk, uintptr_t key, struct site **site) {
    struct native_site native;
    enum native_lookup found =
        walk->walker->modules
            ? modules_lookup(walk->walker->modules, address_to_look_up(walk), &native)
            : NATIVE_NO_MODULE;
    if (found == NATIVE_NO_MODULE)
        return WALK_UNKNOWN_CODE;
    void *draft = sites_draft(walk->sites, sizeof native.address);
    if (!draft)
        return WALK_OVERLOADED;
    memcpy(draft, &native.address, sizeof native.address);
    *site = walk_add_site(walk, key, kind_for(found),
                          (struct definition){DEFINE_NATIVE_SITE, 0, sizeof native.address});
    if (!*site)
        return WALK_OVERLOADED;
    if (found == NATIVE_FOUND)
        set_rule(walk, *site, &native);
    site_set_witness(*site, native.witness_address, native.witness);
    return WALK_CONTINUES;
}

static enum walk_end emit_native(struct walk *walk, const struct site *site) {
    return walk->request->java_only ? WALK_CONTINUES : walk_emit(walk, site);
}

/* The Java frames below are still known if there is an anchor. */
static enum walk_end lose_native_callers(struct walk *walk, enum walk_end reason) {
    if (walk->anchor.sp == 0)
        return reason;
    walk->gap = reason;
    enum walk_end end = walk_emit_id(walk, SITE_OF_GAP);
    return end != WALK_CONTINUES ? end : step_to_anchor(walk);
}

static bool keep_slice(struct walk *walk) {
    struct trace_header *header = &walk->sites->header;
    struct slice_header *slice = &walk->walker->slice;
    size_t room = SLICES_CAPACITY - header->slices_size;
    if (room <= sizeof *slice || !stack_holds(&walk->stack, walk->at.sp & ~(sizeof(void *) - 1)))
        return false;
    slice->registers = *walk_registers(walk);
    slice->is_interrupted = walk->arrival == ARRIVED_BY_INTERRUPT;
    slice->vm = walk->vm;
    slice->java_sp = walk->anchor.sp;
    slice->modules_stamp = walk->walker->modules ? modules_stamp(walk->walker->modules) : 0;
    /* A leaf may keep saved registers below its sp. */
    slice->low = larger(walk->at.sp - (slice->is_interrupted ? RED_ZONE : 0), walk->stack.low);
    slice->low &= ~(sizeof(uintptr_t) - 1);
    uintptr_t high = walk->anchor.sp > slice->low ? walk->anchor.sp : walk->stack.high;
    size_t wanted = smaller(high, walk->stack.high) - slice->low;
    /* Later slices of this walk need room too. */
    room = (room - sizeof *slice) * (walk->anchor.sp ? 3 : 4) / 4;
    unsigned char *to = walk->walker->tail + header->slices_size;
    slice->size =
        peek_bytes(slice->low + walk->stack.bias, to + sizeof *slice, smaller(wanted, room));
    slice->size &= ~(sizeof(uintptr_t) - 1);
    slice->is_cut = wanted > room;
    memcpy(to, slice, sizeof *slice);
    header->slices_size += sizeof *slice + slice->size;
    return true;
}

/* Leaves the native frames from here on to the reader, which can wait for their rules. */
static enum walk_end defer(struct walk *walk) {
    /* Waking the reader can cost this thread its core, so it is left for walks that lose frames. */
    walk->awaits_rules |= walk->anchor.sp == 0 && hotspot_may_be_in_java(walk);
    if (walk->request->java_only)
        return hotspot_may_be_in_java(walk) ? WALK_NO_UNWIND_INFO : WALK_ROOT;
    if (walk->depth == walk->max_depth)
        return WALK_TRUNCATED;
    if (!keep_slice(walk))
        return lose_native_callers(walk, WALK_SLICE_TOO_SHORT);
    walk_emit_id(walk, SITE_OF_SLICE);
    if (walk->anchor.sp != 0)
        return step_to_anchor(walk);
    walk->owes_native_frames = true;
    return WALK_ROOT;
}

enum walk_end step_unknown_code(struct walk *walk) {
    /* It may be a new library, which may soon be gone again. */
    walk->awaits_rules = true;
    return defer(walk);
}

static enum walk_end step_signal_frame(struct walk *walk) {
    const struct cpu *cpu = walk->walker->cpu;
    walk->interrupted = &walk->walker->registers;
    enum walk_end end =
        walk_move(walk, position_of_registers(cpu, walk->interrupted), ARRIVED_BY_INTERRUPT);
    return end == WALK_CONTINUES ? end : lose_native_callers(walk, end);
}

enum walk_end step_native(struct walk *walk, struct site *site) {
    const struct cpu *cpu = walk->walker->cpu;
    enum walk_end end = emit_native(walk, site);
    if (UNLIKELY(end != WALK_CONTINUES))
        return end;
    struct position caller = walk->at;
    end = unwind_step(cpu, &site->rule, &walk->stack,
                      walk->arrival == ARRIVED_BY_INTERRUPT ? walk->interrupted : NULL, &caller);
    if (LIKELY(end == WALK_CONTINUES))
        end = walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
    if (LIKELY(end == WALK_CONTINUES || (end == WALK_ROOT && walk->anchor.sp == 0)))
        return end;
    if (unwind_signal_frame(cpu, &site->rule, &walk->stack, &walk->at, &walk->walker->registers))
        return step_signal_frame(walk);
    /* A first frame above Java frames belongs to a stack of the library's own making. */
    return lose_native_callers(walk, end == WALK_ROOT ? WALK_BAD_STACK : end);
}

static bool find_return(struct walk *walk, struct position *caller) {
    return follow_to_native_caller(&walk->walker->follower, walk->walker->cpu, &walk->stack,
                                   walk_registers(walk), caller);
}

enum walk_end step_native_without_rule(struct walk *walk, struct site *site) {
    enum walk_end end = emit_native(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    if (is_in_entry_function(walk->walker->process_entry, walk->at.pc))
        return WALK_ROOT;
    struct position caller;
    if (!find_return(walk, &caller))
        return lose_native_callers(walk, WALK_NO_UNWIND_INFO);
    return walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
}

enum walk_end step_native_pending(struct walk *walk, struct site *site) {
    struct native_site native;
    enum native_lookup found =
        modules_lookup(walk->walker->modules, address_to_look_up(walk), &native);
    site->kind = kind_for(found);
    if (found == NATIVE_FOUND) {
        set_rule(walk, site, &native);
        return step_native(walk, site);
    }
    if (found == NATIVE_NO_RULE)
        return step_native_without_rule(walk, site);
    /* Without an anchor, the Java frames below can be reached only now. */
    struct position caller;
    if (walk->anchor.sp != 0 || !hotspot_may_be_in_java(walk) || !find_return(walk, &caller))
        return defer(walk);
    enum walk_end end = emit_native(walk, site);
    return end != WALK_CONTINUES ? end : walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
}
