#include "walker/familiar_frames.h"

#include "walker/hotspot/frames.h"
#include "walker/hotspot/methods.h"

enum {
    MOST_GUESSES = 64,
    /* Compiled frames keep the stack aligned to this, and end in a return address. */
    FRAME_ALIGNMENT = 2 * sizeof(uintptr_t),
    PLACES_AT_ONCE = 64,
    MOST_PLACES = 4 * PLACES_AT_ONCE,
};

__attribute__((no_sanitize("address"))) static inline uintptr_t
return_address_at(const struct walk *walk, uintptr_t record, size_t place) {
    return ((const uintptr_t *)(record + place * FRAME_ALIGNMENT))[SLOT_RETURN_ADDRESS] &
           walk->code_address_mask;
}

/* One bit for each place that points into generated code. Branches here would be mispredicted. */
static inline uint64_t find_code_pointers(const struct walk *walk, uintptr_t record,
                                          size_t places) {
    uintptr_t low = walk->walker->code_low, size = walk->walker->code_high - low;
    uint64_t found = 0;
    while (places-- > 0)
        found = 2 * found + (return_address_at(walk, record, places) - low < size);
    return found;
}

/* A compiled frame's site tells where the next return address is, so a plain walk waits for one
 * cache miss after another. This guesses the coming sites from the stack alone, and fetches them
 * all at once. The guesses reach nothing but the CPU's cache. */
HOT_CODE __attribute__((noinline)) static void look_ahead(struct walk *walk, uintptr_t sp) {
    const struct sites *sites = walk->sites;
    const site_id *slots[MOST_GUESSES];
    size_t count = 0;
    uintptr_t record = align_up(sp, FRAME_ALIGNMENT);
    size_t left = record < walk->stack.high
                      ? smaller((walk->stack.high - record) / FRAME_ALIGNMENT, MOST_PLACES)
                      : 0;
    while (left > 0 && count < MOST_GUESSES) {
        size_t places = smaller(left, PLACES_AT_ONCE);
        for (uint64_t found = find_code_pointers(walk, record, places);
             found && count < MOST_GUESSES; found &= found - 1) {
            slots[count] =
                sites_first_slot(sites, return_address_at(walk, record, __builtin_ctzll(found)));
            __builtin_prefetch(slots[count++]);
        }
        record += places * FRAME_ALIGNMENT;
        left -= places;
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&sites->site[*slots[i]]);
    walk->looked_ahead_to = record;
}

__attribute__((no_sanitize("address"))) static inline uintptr_t word_at(uintptr_t fp, int slot) {
    return *(const uintptr_t *)slot_address(fp, slot);
}

/* Whether the slots that name an interpreted frame and its caller lie in [sp, high). */
static inline bool frame_is_within(struct position at, int lowest_slot, uintptr_t high) {
    return at.fp % sizeof at.fp == 0 && at.fp <= high - FRAME_RECORD_SIZE &&
           at.fp >= at.sp + (uintptr_t)-lowest_slot * sizeof at.fp;
}

/* Looking ahead pays only in a stack that keeps departing from the way that it went last time.
 * After it, a wrong last caller would be the only miss left. */
static inline site_id find_compiled(struct walk *walk, site_id callee, struct position at) {
    enum {
        SURPRISES_WORTH_A_LOOK = 2
    };
    struct sites *sites = walk->sites;
    if (sites->site[callee].key == at.pc)
        return callee;
    if (at.sp >= walk->looked_ahead_to) {
        site_id id = sites->site[callee].last_caller;
        if (LIKELY(sites->site[id].key == at.pc))
            return id;
        if (id == NO_ID || walk->surprises == SURPRISES_WORTH_A_LOOK)
            look_ahead(walk, at.sp);
        else
            walk->surprises++;
    }
    return sites_find_new_caller(sites, callee, at.pc);
}

HOT_CODE void pass_familiar_java_frames(struct walk *walk) {
    if (!walk->stack.is_mapped || walk->stack.bias != 0 ||
        !stack_holds(&walk->stack, walk->at.sp) || !walk->vm)
        return;
    struct sites *sites = walk->sites;
    const uintptr_t high = walk->stack.high;
    const uintptr_t witness_to_block_flag = hotspot_block_flag(walk->vm, 0);
    const bool passes_interpreted = walk->methods_stay;
    const int key_slot = sites->has_lines ? walk->vm->interpreter.bytecode_slot : SLOT_METHOD;
    struct position at = walk->at;
    uint32_t depth = walk->depth;
    site_id callee = walk->last_site;
    for (site_id id; depth < walk->max_depth; walk->trace[depth++] = callee = id) {
        uintptr_t record, caller_sp;
        if (LIKELY(!walk_is_in_interpreter(walk, at.pc))) {
            id = find_compiled(walk, callee, at);
            const struct site *site = &sites->site[id];
            uintptr_t witness = at.pc + (uintptr_t)(intptr_t)site->witness_distance;
            /* A site that calls itself has just been checked. */
            if (UNLIKELY(site->key != at.pc || !(site->flags & SITE_IS_ORDINARY_CALL) ||
                         site->frame_size > high - at.sp ||
                         (id != callee && (peek32(witness) != site->witness ||
                                           !peek8(witness + witness_to_block_flag)))))
                break;
            caller_sp = at.sp + site->frame_size;
            record = caller_sp - FRAME_RECORD_SIZE;
            at.pc = word_at(record, SLOT_RETURN_ADDRESS) & walk->code_address_mask;
        } else {
            if (UNLIKELY(!passes_interpreted || !frame_is_within(at, key_slot, high)))
                break;
            record = at.fp;
            uint64_t key = word_at(record, key_slot) | KEY_INTERPRETED;
            uintptr_t sender_sp = word_at(record, SLOT_SENDER_SP);
            id = sites_find_caller(sites, callee, key);
            if (UNLIKELY(
                    !site_is_of_permanent_method(&sites->site[id], word_at(record, SLOT_METHOD)) ||
                    sender_sp > high || sender_sp % sizeof sender_sp != 0))
                break;
            at.pc = word_at(record, SLOT_RETURN_ADDRESS) & walk->code_address_mask;
            caller_sp = larger(record + FRAME_RECORD_SIZE,
                               walk_is_in_interpreter(walk, at.pc) ? 0 : sender_sp);
        }
        at.sp = caller_sp;
        at.fp = word_at(record, SLOT_CALLER_FP);
    }
    walk->at = at;
    walk->depth = depth;
    walk->last_site = callee;
}

HOT_CODE void pass_familiar_native_frames(struct walk *walk) {
    if (walk->request->java_only)
        return;
    struct sites *sites = walk->sites;
    struct position at = walk->at;
    uint32_t depth = walk->depth;
    site_id callee = walk->last_site;
    for (site_id id; depth < walk->max_depth; walk->trace[depth++] = callee = id) {
        id = sites_find_caller(sites, callee, at.pc);
        struct position caller = {.sp = at.fp + FRAME_RECORD_SIZE};
        if (UNLIKELY(
                !(sites->site[id].flags & SITE_ENDS_AT_FP) || at.fp < at.sp ||
                !stack_read(&walk->stack, slot_address(at.fp, SLOT_CALLER_FP), &caller.fp) ||
                !stack_read(&walk->stack, slot_address(at.fp, SLOT_RETURN_ADDRESS), &caller.pc) ||
                (caller.pc &= walk->code_address_mask) == 0))
            break;
        at = caller;
    }
    walk->at = at;
    walk->depth = depth;
    walk->last_site = callee;
}
