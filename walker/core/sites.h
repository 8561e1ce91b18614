/* The decoded-frame cache: what an address means, and how to get past its frame. It belongs to one
 * walker, so nothing here is shared. It only grows, and starts afresh when full. Signal-safe. */
#pragma once

#include "support/hash.h"
#include "walker/core/trace_format.h"

enum site_kind {
    SITE_COMPILED,
    SITE_DEOPTIMIZED, /* a compiled frame whose return address was redirected */
    SITE_INTERPRETED,
    SITE_CALL_STUB, /* native code calls Java */
    SITE_UPCALL_STUB,
    SITE_STUB,
    SITE_RETURN_BARRIER, /* the callers are frozen in the heap */
    SITE_NATIVE,
    SITE_NATIVE_WITHOUT_RULE,
    SITE_NATIVE_PENDING, /* its rule has been asked for */
};

enum site_flag {
    SITE_IN_CODE_HEAP = 1,   /* the witness is in a block that must also still be in use */
    SITE_FRAME_IS_PLAIN = 2, /* if interrupted here, the frame is just as it is during calls */
    SITE_ENTERS_CONTINUATION = 4,
    SITE_FREEZES_CONTINUATION = 8,
    SITE_CONTINUATION_FLAGS = SITE_ENTERS_CONTINUATION | SITE_FREEZES_CONTINUATION,
    SITE_METHOD_IS_PERMANENT = 16,
    SITE_IS_ORDINARY_CALL = 32, /* in a compiled method: popping its frame is all there is to do */
    SITE_ENDS_AT_FP = 64,    /* a call in native code that stays, with a frame record at its fp */
    SITE_HAS_NO_FRAME = 128, /* if interrupted here, only the return address has been pushed */
};

/* A key is a return address, or one of these tags on some other address. */
#define KEY_INTERRUPTED (UINT64_C(1) << 63)
#define KEY_INTERPRETED (UINT64_C(1) << 62)

#define DEAD_KEY UINT64_MAX

struct site {
    uint64_t key;
    /* Code is freed and its addresses reused, so a site holds only while the 32 bits at this
     * distance from its address are `witness`. 0 if it holds for good. */
    int32_t witness_distance;
    uint32_t witness;
    union {
        struct unwind_rule rule;
        struct {
            uint32_t frame_size;
            int32_t original_pc_offset;
        };
        struct {
            method_id method;
            uint32_t method_address; /* its low half, to check a frame that is found by bytecode */
        };
    };
    site_id last_caller; /* tried before the index: stacks repeat, and neighbours share lines */
    uint8_t kind;
    uint8_t flags;
};
_Static_assert(sizeof(struct site) * 2 == CACHE_LINE, "two sites fill a cache line");

struct known_method {
    uintptr_t address;
    uint32_t fingerprint; /* of its names, because addresses are reused */
    uint32_t checked_in;  /* the last walk that compared it, or METHOD_IS_PERMANENT */
};

#define METHOD_IS_PERMANENT UINT32_MAX

enum {
    DEFINITIONS_CAPACITY = 96 * 1024,
    SITE_SLOTS = 2 * SITE_LIMIT,
    MOST_SITE_BYTES = 4 << 20,
    SMALL_SITE_SLOTS = 4096,
    SMALL_METHOD_SLOTS = 2048,
};

struct sites {
    uint32_t site_count;
    uint32_t method_count;
    uint32_t bytes;         /* roughly what all that is defined takes, here and in the reader */
    atomic_uint most_bytes; /* any thread may lower it */
    uint32_t walk_number;
    uint16_t site_mask, method_mask; /* of the slots in use, which are twice as many as the items */
    uint32_t most_sites_before, most_methods_before; /* pages stay when it starts afresh */
    bool has_lines;
    uint64_t era; /* between two redefinitions of classes */
    /* The header and the definitions that have not been delivered yet. */
    struct trace_header header;
    unsigned char definitions[DEFINITIONS_CAPACITY];
    _Alignas(CACHE_LINE) struct site site[SITE_LIMIT];
    struct known_method method[METHOD_LIMIT];
    site_id site_index[SITE_SLOTS];
    method_id method_index[2 * METHOD_LIMIT];
};

/* `sites` is zeroed. */
void sites_init(struct sites *sites);
/* Before the first walk. It then holds few stacks, and touches few pages. */
void sites_make_small(struct sites *sites);

/* Forgets everything, and tells the reader so. Not in the middle of a walk. */
void sites_start_afresh(struct sites *sites);
/* Starts afresh if little room is left, or if lines are wanted for the first time. */
void sites_begin_walk(struct sites *sites, bool wants_lines);

static inline bool site_is_of_permanent_method(const struct site *site, uintptr_t method) {
    return (site->flags & SITE_METHOD_IS_PERMANENT) && site->method_address == (uint32_t)method;
}

static inline uintptr_t site_address(const struct site *site) {
    return site->key & ~(KEY_INTERRUPTED | KEY_INTERPRETED);
}

static inline site_id sites_id(const struct sites *sites, const struct site *site) {
    return (site_id)(site - sites->site);
}

/* Where the search for `key` starts. */
static inline const site_id *sites_first_slot(const struct sites *sites, uint64_t key) {
    return &sites->site_index[hash_word(key) & sites->site_mask];
}

/* The index slot that has `key`, or the free one where it belongs. */
static inline site_id *sites_slot(struct sites *sites, uint64_t key) {
    for (size_t at = hash_word(key);; at++) {
        site_id *slot = &sites->site_index[at & sites->site_mask];
        if (*slot == NO_ID || sites->site[*slot].key == key)
            return slot;
    }
}

/* Looks `key` up, and notes it as the last caller of `callee`. NO_ID if it is new. */
static inline site_id sites_find_new_caller(struct sites *sites, site_id callee, uint64_t key) {
    return sites->site[callee].last_caller = *sites_slot(sites, key);
}

/* The same, but tries the last caller first. */
static inline site_id sites_find_caller(struct sites *sites, site_id callee, uint64_t key) {
    site_id id = sites->site[callee].last_caller;
    return LIKELY(sites->site[id].key == key) ? id : sites_find_new_caller(sites, callee, key);
}

/* For methods, as sites_first_slot() and sites_slot(). */
static inline const method_id *sites_first_method_slot(const struct sites *sites,
                                                       uintptr_t address) {
    return &sites->method_index[hash_word(address) & sites->method_mask];
}

method_id *sites_method_slot(struct sites *sites, uintptr_t address);

/* Room for a definition's content of up to `size` bytes. NULL if there is none. */
void *sites_draft(struct sites *sites, size_t size);

/* These make the draft a definition, in place of any earlier one for the same key or address. They
 * give NULL or NO_ID if the table is full. */
struct site *sites_add(struct sites *sites, uint64_t key, enum site_kind kind,
                       struct definition definition);
method_id sites_add_method(struct sites *sites, struct known_method method,
                           struct definition definition);

void site_set_witness(struct site *site, uintptr_t address, uint32_t witness);

/* A library without a build id may share its witness with the one that takes its place. */
void sites_forget_unloadable(struct sites *sites);

/* The part of `site` and `method` that has ever been used. */
size_t sites_memory(const struct sites *sites);
