/* The loop that picks a step for each frame. */
#include "walker/walker.h"

#include "walker/familiar_frames.h"
#include "walker/hotspot/frames.h"
#include "walker/hotspot/methods.h"
#include "walker/native/native_frames.h"

/* Steps that add no frame are few; this many more than the depth means that the walk is lost. */
enum {
    SPARE_STEPS = 1024
};

static void notice_unloads(struct walk *walk) {
    struct walker *walker = walk->walker;
    uint32_t stamp = modules_stamp(walker->modules);
    if (stamp != walker->modules_stamp) {
        walker->modules_stamp = stamp;
        sites_forget_unloadable(walk->sites);
    }
}

static inline bool site_holds(struct walk *walk, const struct site *site) {
    if (site->witness_distance == 0)
        return true;
    if (UNLIKELY(site->kind >= SITE_NATIVE))
        notice_unloads(walk);
    uintptr_t witness = site_address(site) + (uintptr_t)(intptr_t)site->witness_distance;
    return site->key != DEAD_KEY && peek32(witness) == site->witness &&
           (!(site->flags & SITE_IN_CODE_HEAP) || !walk->vm ||
            peek8(hotspot_block_flag(walk->vm, witness)));
}

HOT_CODE static enum walk_end define_site(struct walk *walk, uint64_t key, struct site **site) {
    if (walk_is_in_code_cache(walk, walk->at.pc))
        return generated_site_define(walk, key, site);
    return native_site_define(walk, key, site);
}

static inline enum walk_end find_site(struct walk *walk, uint64_t key, struct site **site) {
    site_id callee = walk->last_site;
    *site = walk_find_site(walk, key);
    /* A site that calls itself has just been checked. */
    if (LIKELY(*site && (walk->last_site == callee || site_holds(walk, *site))))
        return WALK_CONTINUES;
    walk->last_site = callee;
    return define_site(walk, key, site);
}

enum walk_end walk_site(struct walk *walk, uint64_t key, struct site **site) {
    return key & (KEY_INTERRUPTED | KEY_INTERPRETED) ? WALK_UNKNOWN_CODE
                                                     : find_site(walk, key, site);
}

/* A frame that waits in a call, and has the shape that its site describes. */
static enum walk_end step_at_call(struct walk *walk, struct site *site) {
    switch (site->kind) {
    case SITE_COMPILED:
        return step_compiled(walk, site);
    case SITE_DEOPTIMIZED:
        return step_deoptimized(walk, site);
    case SITE_CALL_STUB:
        return step_call_stub(walk);
    case SITE_UPCALL_STUB:
        return step_upcall_stub(walk, site);
    case SITE_STUB:
        return step_runtime_stub(walk, site);
    case SITE_RETURN_BARRIER:
        return step_return_barrier(walk);
    default:
        return WALK_BAD_STACK; /* Java frames never return straight to native code */
    }
}

static enum walk_end step(struct walk *walk) {
    if (walk->arrival == ARRIVED_BY_JAVA_CALL)
        pass_familiar_java_frames(walk);
    else if (walk->arrival == ARRIVED_BY_OTHER_CALL)
        pass_familiar_native_frames(walk);
    if (walk_is_in_interpreter(walk, walk->at.pc))
        return LIKELY(walk->arrival == ARRIVED_BY_JAVA_CALL) ? step_interpreted(walk, 0)
                                                             : step_unsettled_interpreter(walk);
    struct site *site;
    uint64_t tag = walk->arrival == ARRIVED_BY_INTERRUPT ? KEY_INTERRUPTED : 0;
    if (UNLIKELY(walk->at.pc & (KEY_INTERRUPTED | KEY_INTERPRETED)))
        return step_unknown_code(walk);
    enum walk_end end = find_site(walk, walk->at.pc | tag, &site);
    if (UNLIKELY(end != WALK_CONTINUES))
        return end == WALK_UNKNOWN_CODE && walk->arrival != ARRIVED_BY_JAVA_CALL
                   ? step_unknown_code(walk)
                   : end;
    if (LIKELY(walk->arrival == ARRIVED_BY_JAVA_CALL))
        return step_at_call(walk, site);
    if (site->kind < SITE_NATIVE)
        return step_unsettled(walk, site);
    if (LIKELY(site->kind == SITE_NATIVE))
        return step_native(walk, site);
    return site->kind == SITE_NATIVE_PENDING ? step_native_pending(walk, site)
                                             : step_native_without_rule(walk, site);
}

static void finish_trace(struct walk *walk, enum walk_end end, struct trace *trace) {
    struct walker *walker = walk->walker;
    struct trace_header *header = &walker->sites.header;
    header->end = walk->owes_native_frames ? WALK_CONTINUES : end;
    header->gap = walk->gap;
    header->depth = walk->depth;
    walker->trace[walk->depth] = NO_ID;
    if (UNLIKELY(header->name_size != 0))
        memcpy(walker->tail + header->slices_size, walker->name, header->name_size);
    *trace = (struct trace){
        .pieces = {{header, sizeof *header + header->definitions_size},
                   {walker->trace, align_up(walk->depth * sizeof(site_id), TRACE_ALIGNMENT)},
                   {walker->tail,
                    header->slices_size + align_up(header->name_size, TRACE_ALIGNMENT)}},
        .end = end,
        .awaits_rules = walk->awaits_rules,
    };
    trace->size = trace->pieces[0].size + trace->pieces[1].size + trace->pieces[2].size;
    if (UNLIKELY(trace->size > walker->longest_trace))
        __atomic_store_n(&walker->longest_trace, (uint32_t)trace->size, __ATOMIC_RELAXED);
}

static inline struct walk new_walk(struct walker *walker, const struct walk_request *request) {
    return (struct walk){
        .arrival = ARRIVED_BY_INTERRUPT,
        .max_depth = smaller(request->max_depth, WALK_DEPTH_LIMIT),
        .sites = &walker->sites,
        .trace = walker->trace,
        .vm = walker->vm,
        .code_address_mask = walker->cpu->code_address_mask,
        .stack = request->stack,
        .interrupted = request->registers,
        .request = request,
        .walker = walker,
    };
}

static inline void begin_trace(struct walk *walk) {
    sites_begin_walk(walk->sites, walk->request->wants_lines);
    struct trace_header *header = &walk->sites->header;
    header->flags &= TRACE_STARTS_AFRESH;
    header->slices_size = header->name_size = 0;
    if (walk->vm)
        hotspot_begin_walk(walk);
}

HOT_CODE void walker_walk(struct walker *walker, const struct walk_request *request,
                          struct trace *trace) {
    struct walk walk = new_walk(walker, request);
    walk.at = position_of_registers(walker->cpu, request->registers);
    struct peek_copies *copies =
        UNLIKELY(!atomic_load_explicit(&peek_is_guarded, memory_order_relaxed)) ? peek_begin_reuse()
                                                                                : NULL;
    begin_trace(&walk);

    enum walk_end end = WALK_CONTINUES;
    struct native_site leaf;
    if (!request->java_only && pinned_module_holds(&walker->jvm, walk.at.pc) &&
        pinned_module_lookup(&walker->jvm, walk.at.pc, &leaf))
        end = step_jvm_leaf(&walk, &leaf);
    else if (request->java_only && walk.anchor.sp != 0 && !walk_is_in_code_cache(&walk, walk.at.pc))
        end = step_to_anchor(&walk);
    for (uint32_t steps = 2 * walk.max_depth + SPARE_STEPS; end == WALK_CONTINUES; steps--)
        end = LIKELY(steps > 0) ? step(&walk) : WALK_BAD_STACK;
    if (UNLIKELY(copies))
        peek_end_reuse(copies);
    finish_trace(&walk, end, trace);
}

void walker_walk_frozen(struct walker *walker, const struct walk_request *request,
                        struct heap_reader *heap, uintptr_t continuation, struct trace *trace) {
    struct walk walk = new_walk(walker, request);
    walk.arrival = ARRIVED_BY_JAVA_CALL;
    struct peek_copies *copies = peek_is_guarded ? NULL : peek_begin_reuse();
    begin_trace(&walk);
    methods_begin_walk(&walk);
    enum walk_end end = step_chunks(&walk, heap, continuation);
    if (copies)
        peek_end_reuse(copies);
    finish_trace(&walk, end == WALK_CONTINUES ? WALK_ROOT : end, trace);
}

HOT_CODE void walker_trace_delivered(struct walker *walker) {
    walker->sites.header.definitions_size = 0;
    walker->sites.header.flags = 0;
}
