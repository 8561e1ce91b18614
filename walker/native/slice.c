#include "walker/native/slice.h"

#include "walker/core/follow.h"
#include "walker/hotspot/code_cache.h"
#include "walker/native/unwind.h"

#include <stdlib.h>
#include <sys/auxv.h>

/* Generated code may push a few words between setting its anchor and making its call. */
enum {
    LARGEST_CALL_AREA = 256
};

struct slice_walk {
    const struct cpu *cpu;
    struct stack_memory stack;
    struct registers registers;
    struct position at;
    bool is_interrupted;
};

static enum walk_end step_without_rule(struct slice_walk *walk) {
    if (is_in_entry_function(getauxval(AT_ENTRY), walk->at.pc) ||
        ends_back_chain(walk->cpu, &walk->stack, walk->at.sp))
        return WALK_ROOT;
    if (!walk->is_interrupted)
        registers_of_position(walk->cpu, walk->at, &walk->registers);
    struct follower *follower = malloc(sizeof *follower);
    bool is_found = follower && follow_to_native_caller(follower, walk->cpu, &walk->stack,
                                                        &walk->registers, &walk->at);
    free(follower);
    walk->is_interrupted = false;
    return is_found ? WALK_CONTINUES : WALK_NO_UNWIND_INFO;
}

static enum walk_end step(struct slice_walk *walk, const struct unwind_rule *rule) {
    const struct cpu *cpu = walk->cpu;
    if (unwind_signal_frame(cpu, rule, &walk->stack, &walk->at, &walk->registers)) {
        walk->at = position_of_registers(cpu, &walk->registers);
        walk->is_interrupted = true;
        return WALK_CONTINUES;
    }
    const struct registers *leaf = walk->is_interrupted ? &walk->registers : NULL;
    walk->is_interrupted = false;
    return unwind_step(cpu, rule, &walk->stack, leaf, &walk->at);
}

/* An address in no module may also be in one that has been unloaded since. */
static bool has_reached_java(const struct cpu *cpu, const struct slice_header *slice,
                             struct position at) {
    /* AArch64's interpreter anchors at its top operand, and keeps the sp below room for all. */
    bool is_within_frame =
        cpu->lr != NO_REGISTER && at.sp < slice->java_sp && slice->java_sp < at.fp;
    return (slice->java_sp - at.sp <= LARGEST_CALL_AREA || is_within_frame) && slice->vm &&
           hotspot_is_generated(slice->vm, at.pc);
}

enum walk_end slice_walk(const struct cpu *cpu, struct modules *modules,
                         const struct slice_header *slice, const void *words,
                         bool (*add)(void *context, struct native_address address), void *context) {
    struct slice_walk walk = {
        .cpu = cpu,
        .stack = {slice->low, slice->low + slice->size, (uintptr_t)words - slice->low, true},
        .registers = slice->registers,
        .at = position_of_registers(cpu, &slice->registers),
        .is_interrupted = slice->is_interrupted,
    };
    for (unsigned depth = 0; depth < WALK_DEPTH_LIMIT; depth++) {
        if (slice->resumed_at.sp != 0 && walk.at.sp >= slice->resumed_at.sp)
            return memcmp(&walk.at, &slice->resumed_at, sizeof walk.at) == 0 ? WALK_CONTINUES
                                                                             : WALK_BAD_STACK;
        struct native_site site;
        enum native_lookup found =
            !modules ? NATIVE_NO_MODULE
                     : modules_resolve_since(modules, slice->modules_stamp,
                                             walk.at.pc - !walk.is_interrupted, &site);
        if (found == NATIVE_NO_MODULE)
            return !slice->resumed_at.sp && has_reached_java(cpu, slice, walk.at)
                       ? WALK_CONTINUES
                       : WALK_UNKNOWN_CODE;
        if (!add(context, site.address))
            return WALK_OVERLOADED;
        enum walk_end end =
            found == NATIVE_FOUND ? step(&walk, &site.rule) : step_without_rule(&walk);
        if (end == WALK_ROOT && (slice->java_sp != 0 || slice->resumed_at.sp != 0))
            return WALK_BAD_STACK;
        if (end != WALK_CONTINUES)
            return end == WALK_BAD_STACK && slice->is_cut ? WALK_SLICE_TOO_SHORT : end;
    }
    return WALK_TRUNCATED;
}
