/* A compiled frame's site tells where the next return address is, so a plain walk waits for one
 * cache miss after another. This guesses the coming sites from the stack alone, and fetches them
 * all at once. The guesses reach nothing but the CPU's cache. */
#include "walker/hotspot/frames.h"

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

HOT_CODE void walk_look_ahead(struct walk *walk, uintptr_t sp) {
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
