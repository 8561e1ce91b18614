/* One walk in progress, as the step for each kind of frame sees it. Signal-safe. */
#pragma once

#include "walker/core/follow.h"
#include "walker/core/sites.h"

/* How the walk came to the frame that it is at, and so how much is known of that frame. */
enum arrival {
    /* From a Java callee or an anchor: the frame has the shape that the JVM describes. */
    ARRIVED_BY_JAVA_CALL,
    /* From native code or a stub: generated code may have pushed more around such a call. */
    ARRIVED_BY_OTHER_CALL,
    /* By a signal: the frame may be in any state. */
    ARRIVED_BY_INTERRUPT,
};

/* Where the JVM noted that Java code called out. The sp is 0 if there is no such note. */
struct anchor {
    uintptr_t sp;
    uintptr_t pc;
    uintptr_t fp;
};

struct walk {
    struct position at;
    enum arrival arrival;
    uint32_t depth;
    uint32_t max_depth;
    site_id last_site;
    uint8_t surprises;         /* callers that were not the last ones */
    uintptr_t looked_ahead_to; /* the sites of frames below this address are on their way */

    struct sites *sites;
    site_id *trace;
    const struct hotspot *vm;
    uintptr_t interpreter_low;
    uintptr_t interpreter_size;
    uintptr_t code_address_mask;
    struct stack_memory stack;
    struct anchor anchor; /* for the next Java frame */
    const struct registers *interrupted;
    struct position inherited_at;
    const struct walk_request *request;
    struct walker *walker;
    enum walk_end gap;
    uint8_t short_slices;
    bool owes_native_frames; /* the root is in the last slice */
    bool awaits_rules;
    bool methods_stay;  /* none that is permanent has been redefined since it was interned */
    bool has_left_java; /* it has passed a call into Java, whose anchor tells what lies below */
    /* Not 0 while a virtual thread's frames are being copied to the heap: where they begin. */
    uint32_t freezing_from;
    uintptr_t first_java_pc;
};

enum {
    SLICES_CAPACITY = 64 * 1024,
    DEEPEST_INLINING = 512
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): what every walk reads comes first. */
struct walker {
    const struct cpu *cpu;
    struct modules *modules;
    const struct hotspot *vm;
    /* These are 0 until they are final. */
    uintptr_t interpreter_low, interpreter_size;
    uintptr_t code_low, code_high;
    uint32_t modules_stamp;
    struct pinned_module jvm;
    uintptr_t process_entry;
    int32_t
        entry_offset; /* of a JavaThread's newest continuation entry; 0 until it is looked for */
    bool has_asked_for_huge_page, may_have_huge_page; /* the background thread's */
    size_t memory_limit;                              /* likewise */
    bool is_small;
    uint32_t longest_trace;
    struct sites sites;

    site_id trace[WALK_DEPTH_LIMIT + 2];
    struct scope scopes[DEEPEST_INLINING];
    struct registers registers; /* of a frame other than the first */
    struct follower follower;
    struct slice_header slice;
    unsigned char tail[SLICES_CAPACITY + LONGEST_THREAD_NAME]; /* slices, then the name */
    unsigned char name[LONGEST_THREAD_NAME];
};

static inline enum walk_end walk_emit_id(struct walk *walk, site_id id) {
    if (UNLIKELY(walk->depth == walk->max_depth))
        return WALK_TRUNCATED;
    walk->trace[walk->depth++] = id;
    return WALK_CONTINUES;
}

/* Adds the site's frames to the trace. */
static inline enum walk_end walk_emit(struct walk *walk, const struct site *site) {
    return walk_emit_id(walk, sites_id(walk->sites, site));
}

/* The site that has `key`, which may be out of date, or NULL. */
static inline struct site *walk_find_site(struct walk *walk, uint64_t key) {
    struct sites *sites = walk->sites;
    site_id id = sites_find_caller(sites, walk->last_site, key);
    if (id == NO_ID)
        return NULL;
    walk->last_site = id;
    return &sites->site[id];
}

/* As sites_add(). */
static inline struct site *walk_add_site(struct walk *walk, uint64_t key, enum site_kind kind,
                                         struct definition definition) {
    struct site *site = sites_add(walk->sites, key, kind, definition);
    if (site) {
        site_id id = sites_id(walk->sites, site);
        walk->sites->site[walk->last_site].last_caller = id;
        walk->last_site = id;
    }
    return site;
}

/* Moves on to a caller, which must lie further up the stack. */
static inline enum walk_end walk_move(struct walk *walk, struct position caller,
                                      enum arrival arrival) {
    if (UNLIKELY(caller.sp < walk->at.sp || caller.sp > walk->stack.high))
        return WALK_BAD_STACK;
    walk->at = caller;
    walk->arrival = arrival;
    return WALK_CONTINUES;
}

/* Moves past a frame that ends, at `caller_sp`, in its caller's fp and return address. */
static inline enum walk_end walk_pop_frame(struct walk *walk, uintptr_t caller_sp,
                                           enum arrival arrival) {
    struct position caller = {.sp = caller_sp};
    if (UNLIKELY(caller_sp <= walk->at.sp ||
                 !stack_read(&walk->stack, caller_sp - sizeof(uintptr_t), &caller.pc) ||
                 !stack_read(&walk->stack, caller_sp - 2 * sizeof(uintptr_t), &caller.fp)))
        return WALK_BAD_STACK;
    caller.pc &= walk->code_address_mask;
    walk->at = caller;
    walk->arrival = arrival;
    return WALK_CONTINUES;
}

/* All that is known of the current frame's registers. */
const struct registers *walk_registers(struct walk *walk);

/* Keeps, for the caller, the registers that the follower had when it returned there. */
void walk_inherit_registers(struct walk *walk, struct position caller);

/* Follows the current frame's code within [low, high); see follow.h. */
bool walk_follow(struct walk *walk, uintptr_t low, uintptr_t high,
                 bool (*accept)(void *, const struct follower *, enum follow_stop), void *context);
