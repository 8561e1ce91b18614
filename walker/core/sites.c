#include "walker/core/sites.h"

/* A walk may begin only with this much room to spare, so that few walks run out. */
enum {
    SPARE_SITES = 2048,
    SPARE_METHODS = 2048
};

/* What a reader keeps for each definition, and for each scope in it. */
enum {
    READER_BYTES_EACH = 24,
    READER_BYTES_PER_SCOPE = sizeof(struct frame)
};

static void empty(struct sites *sites) {
    sites->site_count = sites->method_count = NO_ID + 1;
    sites->bytes = 0;
    sites->site[NO_ID].key = DEAD_KEY;
    sites->site[NO_ID].last_caller = NO_ID;
    sites->header = (struct trace_header){.flags = TRACE_STARTS_AFRESH};
}

void sites_init(struct sites *sites) {
    sites->most_bytes = MOST_SITE_BYTES;
    sites->site_mask = SITE_SLOTS - 1;
    sites->method_mask = COUNT_OF(sites->method_index) - 1;
    empty(sites);
}

void sites_make_small(struct sites *sites) {
    sites->site_mask = SMALL_SITE_SLOTS - 1;
    sites->method_mask = SMALL_METHOD_SLOTS - 1;
}

static size_t capacity_for(uint16_t mask) {
    return (mask + 1U) / 2;
}

static bool is_nearly_full(uint32_t count, uint16_t mask, size_t spare) {
    return count > capacity_for(mask) - smaller(spare, capacity_for(mask) / 2);
}

void sites_start_afresh(struct sites *sites) {
    sites->most_sites_before = larger(sites->most_sites_before, sites->site_count);
    sites->most_methods_before = larger(sites->most_methods_before, sites->method_count);
    if (sites->site_count > NO_ID + 1)
        memset(sites->site_index, 0, (sites->site_mask + 1U) * sizeof(site_id));
    if (sites->method_count > NO_ID + 1)
        memset(sites->method_index, 0, (sites->method_mask + 1U) * sizeof(method_id));
    empty(sites);
}

HOT_CODE void sites_begin_walk(struct sites *sites, bool wants_lines) {
    bool is_full = is_nearly_full(sites->site_count, sites->site_mask, SPARE_SITES) ||
                   is_nearly_full(sites->method_count, sites->method_mask, SPARE_METHODS) ||
                   sites->bytes > atomic_load_explicit(&sites->most_bytes, memory_order_relaxed) ||
                   sites->header.definitions_size > DEFINITIONS_CAPACITY / 2;
    if (UNLIKELY(++sites->walk_number == METHOD_IS_PERMANENT)) {
        sites->walk_number = 1;
        is_full = true;
    }
    if (UNLIKELY(is_full || (wants_lines && !sites->has_lines))) {
        sites_start_afresh(sites);
        sites->has_lines = wants_lines;
    }
}

HOT_CODE method_id *sites_method_slot(struct sites *sites, uintptr_t address) {
    for (size_t at = hash_word(address);; at++) {
        method_id *slot = &sites->method_index[at & sites->method_mask];
        if (*slot == NO_ID || sites->method[*slot].address == address)
            return slot;
    }
}

HOT_CODE void *sites_draft(struct sites *sites, size_t size) {
    size_t start = sites->header.definitions_size + sizeof(struct definition);
    bool fits = size <= UINT16_MAX && start + size <= DEFINITIONS_CAPACITY;
    return fits ? sites->definitions + start : NULL;
}

static void keep_draft(struct sites *sites, struct definition definition) {
    memcpy(sites->definitions + sites->header.definitions_size, &definition, sizeof definition);
    sites->header.definitions_size +=
        sizeof definition + align_up(definition.size, TRACE_ALIGNMENT);
    sites->bytes +=
        READER_BYTES_EACH +
        (definition.type == DEFINE_METHOD ? sizeof(struct known_method) : sizeof(struct site));
    sites->bytes += definition.type == DEFINE_JAVA_SITE
                        ? definition.size / sizeof(struct scope) * READER_BYTES_PER_SCOPE
                        : (size_t)definition.size + READER_BYTES_EACH;
}

HOT_CODE struct site *sites_add(struct sites *sites, uint64_t key, enum site_kind kind,
                                struct definition definition) {
    if (sites->site_count == capacity_for(sites->site_mask) || !sites_draft(sites, definition.size))
        return NULL;
    keep_draft(sites, definition);
    site_id *slot = sites_slot(sites, key);
    /* Other sites may still name the old one as their last caller. */
    if (*slot != NO_ID)
        sites->site[*slot].key = DEAD_KEY;
    *slot = (site_id)sites->site_count++;
    sites->site[*slot] = (struct site){.key = key, .kind = kind};
    return &sites->site[*slot];
}

method_id sites_add_method(struct sites *sites, struct known_method method,
                           struct definition definition) {
    if (sites->method_count == capacity_for(sites->method_mask))
        return NO_ID;
    keep_draft(sites, definition);
    method_id *slot = sites_method_slot(sites, method.address);
    *slot = (method_id)sites->method_count++;
    sites->method[*slot] = method;
    return *slot;
}

HOT_CODE void site_set_witness(struct site *site, uintptr_t address, uint32_t witness) {
    if (address == 0)
        return;
    intptr_t distance = (intptr_t)(address - site_address(site));
    /* A witness out of reach, or at no distance, is replaced by one that never holds. */
    bool is_usable = distance != 0 && distance == (int32_t)distance;
    site->witness_distance = is_usable ? (int32_t)distance : 1;
    site->witness = is_usable ? witness : ~peek32(site_address(site) + 1);
}

void sites_forget_unloadable(struct sites *sites) {
    for (size_t id = NO_ID + 1; id < sites->site_count; id++)
        if (sites->site[id].kind >= SITE_NATIVE && sites->site[id].witness_distance != 0)
            sites->site[id].key = DEAD_KEY;
}

size_t sites_memory(const struct sites *sites) {
    /* Another thread may be adding; an old count is good enough. */
    size_t count = larger(__atomic_load_n(&sites->site_count, __ATOMIC_RELAXED),
                          __atomic_load_n(&sites->most_sites_before, __ATOMIC_RELAXED));
    size_t methods = larger(__atomic_load_n(&sites->method_count, __ATOMIC_RELAXED),
                            __atomic_load_n(&sites->most_methods_before, __ATOMIC_RELAXED));
    return count * sizeof(struct site) + methods * sizeof(struct known_method);
}
