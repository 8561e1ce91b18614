#include "walker/native/native_frames.h"

#include "walker/hotspot/frames.h"
#include "walker/native/unwind.h"

enum {
    RED_ZONE = 128
};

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

static enum native_lookup look_up(const struct walk *walk, struct native_site *native) {
    const struct walker *walker = walk->walker;
    /* A return address can lie past the end of its function; the call before it cannot. */
    uintptr_t pc = walk->at.pc - (walk->arrival != ARRIVED_BY_INTERRUPT);
    if (pinned_module_holds(&walker->jvm, pc) && pinned_module_lookup(&walker->jvm, pc, native))
        return NATIVE_FOUND;
    return walker->modules ? modules_lookup(walker->modules, pc, native) : NATIVE_NO_MODULE;
}

enum walk_end native_site_define(struct walk *walk, uint64_t key, struct site **site) {
    struct native_site native;
    enum native_lookup found = look_up(walk, &native);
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

/* `resumed_at` is as in the header. */
static bool keep_slice(struct walk *walk, struct position resumed_at) {
    struct trace_header *header = &walk->sites->header;
    struct slice_header *slice = &walk->walker->slice;
    size_t room = SLICES_CAPACITY - header->slices_size;
    if (room <= sizeof *slice || !stack_holds(&walk->stack, walk->at.sp & ~(sizeof(void *) - 1)))
        return false;
    slice->registers = *walk_registers(walk);
    slice->is_interrupted = walk->arrival == ARRIVED_BY_INTERRUPT;
    slice->vm = walk->vm;
    slice->java_sp = walk->anchor.sp;
    slice->resumed_at = resumed_at;
    slice->modules_stamp = walk->walker->modules ? modules_stamp(walk->walker->modules) : 0;
    /* A leaf may keep saved registers below its sp. */
    slice->low = larger(walk->at.sp - (slice->is_interrupted ? RED_ZONE : 0), walk->stack.low);
    slice->low &= ~(sizeof(uintptr_t) - 1);
    uintptr_t high = walk->anchor.sp > slice->low ? walk->anchor.sp : walk->stack.high;
    size_t wanted = smaller(resumed_at.sp ? resumed_at.sp : high, walk->stack.high) - slice->low;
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
    if (!keep_slice(walk, (struct position){0}))
        return lose_native_callers(walk, WALK_SLICE_TOO_SHORT);
    walk_emit_id(walk, SITE_OF_SLICE);
    if (walk->anchor.sp != 0)
        return step_to_anchor(walk);
    walk->owes_native_frames = true;
    return WALK_ROOT;
}

/* The JVM's own frames are linked by their fp, so a missing rule need not cost a copy of the whole
 * stack. The link can skip a frame that has none, so the reader still walks the part up to it. */
static bool defer_to_next_link(struct walk *walk) {
    enum {
        MOST_SLICES = 4,
        LONGEST_SLICE = 2048
    };
    const struct walker *walker = walk->walker;
    uintptr_t fp = walk->at.fp;
    struct position link = {.sp = fp + FRAME_RECORD_SIZE};
    /* Where calls use a link register, the fp does not tell where its frame ends. */
    if (walker->cpu->lr != NO_REGISTER || walk->request->java_only ||
        walk->short_slices == MOST_SLICES || walk->depth == walk->max_depth ||
        fp - walk->at.sp > LONGEST_SLICE || !pinned_module_holds(&walker->jvm, walk->at.pc) ||
        !stack_read(&walk->stack, slot_address(fp, SLOT_CALLER_FP), &link.fp) ||
        !stack_read(&walk->stack, slot_address(fp, SLOT_RETURN_ADDRESS), &link.pc) ||
        !pinned_module_holds(&walker->jvm, link.pc) || !keep_slice(walk, link))
        return false;
    walk->short_slices++;
    walk_emit_id(walk, SITE_OF_SLICE);
    walk->at = link;
    walk->arrival = ARRIVED_BY_OTHER_CALL;
    return true;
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

HOT_CODE static enum walk_end unwind(struct walk *walk, const struct unwind_rule *rule) {
    const struct cpu *cpu = walk->walker->cpu;
    struct position caller = walk->at;
    enum walk_end end =
        unwind_step(cpu, rule, &walk->stack,
                    walk->arrival == ARRIVED_BY_INTERRUPT ? walk->interrupted : NULL, &caller);
    if (LIKELY(end == WALK_CONTINUES))
        end = walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
    if (LIKELY(end == WALK_CONTINUES || (end == WALK_ROOT && walk->anchor.sp == 0)))
        return end;
    if (unwind_signal_frame(cpu, rule, &walk->stack, &walk->at, &walk->walker->registers))
        return step_signal_frame(walk);
    /* A first frame above Java frames belongs to a stack of the library's own making. */
    return lose_native_callers(walk, end == WALK_ROOT ? WALK_BAD_STACK : end);
}

HOT_CODE enum walk_end step_native(struct walk *walk, struct site *site) {
    enum walk_end end = emit_native(walk, site);
    return LIKELY(end == WALK_CONTINUES) ? unwind(walk, &site->rule) : end;
}

HOT_CODE enum walk_end step_jvm_leaf(struct walk *walk, const struct native_site *leaf) {
    walk->sites->header.leaf = leaf->address;
    enum walk_end end = walk_emit_id(walk, SITE_OF_LEAF);
    return LIKELY(end == WALK_CONTINUES) ? unwind(walk, &leaf->rule) : end;
}

static bool find_return(struct walk *walk, struct position *caller) {
    return follow_to_native_caller(&walk->walker->follower, walk->walker->cpu, &walk->stack,
                                   walk_registers(walk), caller);
}

enum walk_end step_native_without_rule(struct walk *walk, struct site *site) {
    enum walk_end end = emit_native(walk, site);
    if (end != WALK_CONTINUES)
        return end;
    if (is_in_entry_function(walk->walker->process_entry, walk->at.pc) ||
        ends_back_chain(walk->walker->cpu, &walk->stack, walk->at.sp))
        return WALK_ROOT;
    struct position caller;
    if (!find_return(walk, &caller))
        return lose_native_callers(walk, WALK_NO_UNWIND_INFO);
    return walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
}

enum walk_end step_native_pending(struct walk *walk, struct site *site) {
    struct native_site native;
    enum native_lookup found = look_up(walk, &native);
    site->kind = kind_for(found);
    if (found == NATIVE_FOUND) {
        set_rule(walk, site, &native);
        return step_native(walk, site);
    }
    if (found == NATIVE_NO_RULE)
        return step_native_without_rule(walk, site);
    /* The rules of a library that can be unloaded have to be read before that. */
    walk->awaits_rules |= site->witness_distance != 0;
    if (walk->anchor.sp != 0)
        return defer(walk);
    if (!hotspot_may_be_in_java(walk))
        return defer_to_next_link(walk) ? WALK_CONTINUES : defer(walk);
    /* Without an anchor, the Java frames below can be reached only now. */
    struct position caller;
    if (!find_return(walk, &caller))
        return defer(walk);
    enum walk_end end = emit_native(walk, site);
    return end != WALK_CONTINUES ? end : walk_move(walk, caller, ARRIVED_BY_OTHER_CALL);
}
