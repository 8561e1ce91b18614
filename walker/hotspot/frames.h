/* One step for each kind of frame in HotSpot's generated code. Each adds the frame to the trace and
 * moves the walk to its caller, or says why the walk ends. Signal-safe. */
#pragma once

#include "walker/core/walk.h"
#include "walker/hotspot/code_cache.h"

/* An interpreted frame's slots, in words from its fp, that are the same on every CPU. */
enum {
    SLOT_CALLER_SP = 2,
    SLOT_RETURN_ADDRESS = 1,
    SLOT_CALLER_FP = 0,
    SLOT_SENDER_SP = -1,
    SLOT_LAST_SP = -2,
    SLOT_METHOD = -3,
};

/* The caller's fp and the return address, which end a frame. */
enum {
    FRAME_RECORD_SIZE = 2 * sizeof(uintptr_t)
};

static inline uintptr_t slot_address(uintptr_t fp, int slot) {
    return fp + (uintptr_t)(slot * (intptr_t)sizeof(uintptr_t));
}

static inline bool walk_is_in_interpreter(const struct walk *walk, uintptr_t pc) {
    return pc - walk->interpreter_low < walk->interpreter_size;
}

static inline bool walk_is_in_code_cache(const struct walk *walk, uintptr_t pc) {
    const struct walker *walker = walk->walker;
    if (LIKELY(walker->interpreter_size != 0) && (pc < walker->code_low || pc >= walker->code_high))
        return false;
    return walk->vm && hotspot_is_generated(walk->vm, pc);
}

/* walker.c: the current frame's site, from the cache or newly defined. */
enum walk_end walk_site(struct walk *walk, uint64_t key, struct site **site);

/* code_sites.c */
enum walk_end generated_site_define(struct walk *walk, uint64_t key, struct site **site);
enum walk_end emit_interpreted(struct walk *walk, uintptr_t method, uintptr_t bytecode_pointer);

/* frames.c: frames that wait in a call. */
void hotspot_begin_walk(struct walk *walk);
/* Whether Java frames may lie below the current native one although there is no anchor. */
bool hotspot_may_be_in_java(const struct walk *walk);
enum walk_end step_to_anchor(struct walk *walk);
/* `live_pointer` is 0, or a newer bytecode pointer than the frame has. */
enum walk_end step_interpreted(struct walk *walk, uintptr_t live_pointer);
enum walk_end step_deoptimized(struct walk *walk, const struct site *site);
enum walk_end step_call_stub(struct walk *walk);
enum walk_end step_upcall_stub(struct walk *walk, const struct site *site);
enum walk_end step_runtime_stub(struct walk *walk, const struct site *site);
/* While frames are being rebuilt, only the JVM's record of them can be read. */
enum walk_end step_rebuilding(struct walk *walk);

/* frozen_frames.c */
struct heap_reader;
/* Adds all the frames that a Continuation object has in the heap. */
enum walk_end step_chunks(struct walk *walk, struct heap_reader *heap, uintptr_t continuation);
enum walk_end step_return_barrier(struct walk *walk);
/* From anywhere in the stubs that move frames from the heap to the stack. */
enum walk_end step_thawing(struct walk *walk, const struct blob *stubs);
/* Adds the frozen frames of the continuation that was entered at `entry`. */
enum walk_end step_frozen_frames(struct walk *walk, uintptr_t entry);
void note_continuation(struct walk *walk, const struct site *site);

static inline enum walk_end step_compiled(struct walk *walk, const struct site *site) {
    if (UNLIKELY(site->flags & SITE_CONTINUATION_FLAGS))
        note_continuation(walk, site);
    enum walk_end end = walk_emit(walk, site);
    return UNLIKELY(end != WALK_CONTINUES)
               ? end
               : walk_pop_frame(walk, walk->at.sp + site->frame_size, ARRIVED_BY_JAVA_CALL);
}

/* interrupted_frames.c: frames that may be half built, half gone, or have extra words pushed. */
enum walk_end step_unsettled(struct walk *walk, struct site *site);
enum walk_end step_unsettled_interpreter(struct walk *walk);
