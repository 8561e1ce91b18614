#include "walker/hotspot/zgc.h"

#include "support/peek.h"

enum {
    TABLE_MAP = 8
};

/* A forwarding entry: whether it is in use, the new offset, and the old index in its page. */
enum {
    ENTRY_OFFSET_SHIFT = 1,
    ENTRY_OFFSET_BITS = 45,
    ENTRY_INDEX_SHIFT = 46
};

/* With generations, one of four bits says which moves of each the reference has seen. */
enum {
    COLOUR_BITS = 16,
    REMAPPED_SHIFT = 12,
    REMAPPED_BITS = 15,
    YOUNG_MOVE = 1,
    OLD_MOVE = 2
};
enum {
    REMEMBERED_TWICE = 3 << 4
};

/* Thomas Wang's integer hash, by which the collector places its entries. */
static uint32_t first_slot(uint32_t index) {
    uint32_t mixed = (index << 15) - index - 1;
    mixed = (mixed ^ mixed >> 12) * 5;
    mixed = (mixed ^ mixed >> 4) * 2057;
    return mixed ^ mixed >> 16;
}

/* The record of where a page's objects went; 0 if they stay. */
static uintptr_t find_forwarding(uintptr_t table, uintptr_t offset) {
    uintptr_t granule = offset >> ZGC_GRANULE_SHIFT;
    return granule < peek64(table) ? peek64(peek64(table + TABLE_MAP) + granule * sizeof(uintptr_t))
                                   : 0;
}

static bool forward(const struct zgc_layout *zgc, uintptr_t table, uintptr_t *offset,
                    uintptr_t *watch) {
    enum {
        LONGEST_PROBE = 256
    };
    uintptr_t forwarding = find_forwarding(table, *offset);
    if (!forwarding)
        return true;
    uint64_t index = (*offset - peek64(forwarding + zgc->page_start)) >>
                     peek64(forwarding + zgc->alignment_shift) % 64;
    uint64_t mask = peek64(forwarding + zgc->entry_count) - 1;
    for (uint64_t i = 0; i < LONGEST_PROBE; i++) {
        uint64_t slot = (first_slot((uint32_t)index) + i) & mask;
        uintptr_t address = forwarding + zgc->entries + slot * sizeof(uint64_t);
        uint64_t entry = peek64(address);
        if (entry == 0) {
            *watch = address;
            return true;
        }
        if (entry >> ENTRY_INDEX_SHIFT == index) {
            atomic_thread_fence(memory_order_acquire);
            *offset = entry >> ENTRY_OFFSET_SHIFT & ((UINT64_C(1) << ENTRY_OFFSET_BITS) - 1);
            return true;
        }
    }
    return false;
}

static bool resolve_stale_in_one_generation(const struct zgc_layout *zgc, uintptr_t reference,
                                            struct zgc_place *place) {
    uintptr_t offset_mask = peek64(zgc->offset_mask);
    uintptr_t offset = reference & offset_mask;
    bool has_seen_last_move = reference & (offset_mask + 1) << 2;
    if (!has_seen_last_move && !forward(zgc, zgc->tables[OLD_TABLE], &offset, &place->watch))
        return false;
    place->object = offset | peek64(zgc->good_mask);
    return true;
}

static bool resolve_stale_in_generations(const struct zgc_layout *zgc, uintptr_t reference,
                                         struct zgc_place *place) {
    unsigned colour = reference >> REMAPPED_SHIFT & REMAPPED_BITS;
    unsigned good = peek64(zgc->good_mask) >> REMAPPED_SHIFT & REMAPPED_BITS;
    /* AArch64 inverts these bits; its stale references are left unread. */
    if (colour == 0 || good == 0 || (colour & (colour - 1)) || (good & (good - 1)))
        return false;
    unsigned missed = __builtin_ctz(colour) ^ __builtin_ctz(good);
    uintptr_t address = reference >> (REMAPPED_SHIFT + 1 + __builtin_ctz(colour));
    uintptr_t offset_mask = peek64(zgc->offset_mask);
    uintptr_t offset = address & offset_mask;
    /* Having missed both, it can be in only one of the tables, unless its marks say it is old. */
    bool is_young = missed == YOUNG_MOVE ||
                    (missed != OLD_MOVE && (reference & REMEMBERED_TWICE) != REMEMBERED_TWICE &&
                     find_forwarding(zgc->tables[YOUNG_TABLE], offset));
    if (!forward(zgc, zgc->tables[is_young ? YOUNG_TABLE : OLD_TABLE], &offset, &place->watch))
        return false;
    place->object = (address & ~offset_mask) | offset;
    return true;
}

bool zgc_resolve(const struct zgc_layout *zgc, uintptr_t reference, struct zgc_place *place) {
    *place = (struct zgc_place){0};
    if (zgc->has_generations && reference >> COLOUR_BITS == 0)
        return true;
    if (!(reference & peek64(zgc->bad_mask))) {
        place->object =
            zgc->has_generations ? reference >> peek64(zgc->load_shift) % 64 : reference;
        return true;
    }
    if (!zgc->can_forward)
        return false;
    return zgc->has_generations ? resolve_stale_in_generations(zgc, reference, place)
                                : resolve_stale_in_one_generation(zgc, reference, place);
}
