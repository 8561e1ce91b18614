/* Every container keeps its threads in a ConcurrentHashMap, so a subset is every n-th of its bins.
 * A run of neighbouring bins would not do: a virtual thread's hash can be its serial number.
 *
 *   the root container     threads that were started directly
 *   the registry           weak references to executors and pools
 *   a thread's own scopes  flocks, which hold the subtasks of a StructuredTaskScope */
#include "walker/hotspot/containers.h"

#include "support/hash.h"
#include "support/peek.h"

#include <stdlib.h>

enum {
    REGISTRY_SUBSET_SIZE = 48,
    BINS_AT_ONCE = 512,
    LONGEST_CHAIN = 256,
    MOST_CELLS = 1024,
    MOST_RESIZES = 4,
    DEEPEST_SCOPES = 16,
    /* In place of a hash, in a bin's first node. */
    BIN_HAS_MOVED = -1,
    BIN_IS_TREE = -2,
};

typedef void key_visitor(struct listing *listing, struct held_object key, uint32_t weight);

static struct held_object hold(struct heap_reader *heap, uintptr_t address) {
    struct held_object held = {address, heap->watch_count ? heap->watches[0] : 0};
    heap->watch_count = 0;
    return held;
}

static void confirm(struct heap_reader *heap, struct held_object object) {
    atomic_thread_fence(memory_order_acquire);
    heap->is_lost |= object.watch && peek64(object.watch);
}

/* This also confirms all that was read from `object` before. */
static struct held_object follow(struct heap_reader *heap, struct held_object object,
                                 int32_t offset) {
    struct held_object target = hold(heap, heap_field(heap, object.address, offset));
    confirm(heap, object);
    return target;
}

static struct held_object follow_static(struct heap_reader *heap,
                                        const struct static_field *field) {
    return follow(heap, hold(heap, heap_handle(heap, (uintptr_t)&field->class_handle)),
                  field->offset);
}

static uintptr_t class_of(const struct listing *listing, struct held_object object) {
    const struct class_encoding *classes = &listing->layout->classes;
    return object.address ? class_decode(classes, peek64(object.address + classes->word)) : 0;
}

static int32_t reference_size(const struct listing *listing) {
    return listing->heap.layout->is_compressed ? sizeof(uint32_t) : sizeof(uint64_t);
}

static uint32_t length_of(const struct listing *listing, struct held_object array) {
    return array.address ? peek32(array.address + listing->layout->array_length) : 0;
}

static struct held_object element(struct listing *listing, struct held_object array,
                                  uint64_t index) {
    array.address += index * reference_size(listing);
    return follow(&listing->heap, array, listing->layout->array_base);
}

static struct listed_set read_set(struct listing *listing, struct held_object set,
                                  uint32_t weight) {
    const struct container_layout *layout = listing->layout;
    struct held_object map = follow(&listing->heap, set, layout->set_map);
    if (!map.address)
        return (struct listed_set){0};
    int64_t count = (int64_t)peek64(map.address + layout->map_count);
    struct held_object cells = follow(&listing->heap, map, layout->map_cells);
    for (uint32_t i = smaller(length_of(listing, cells), MOST_CELLS); i-- > 0;) {
        struct held_object cell = element(listing, cells, i);
        count += cell.address ? (int64_t)peek64(cell.address + layout->cell_count) : 0;
    }
    struct held_object table = follow(&listing->heap, map, layout->map_table);
    uint32_t length = length_of(listing, table);
    /* After a collection the length could be any word, and its bins would take minutes to visit. */
    if (!heap_end(&listing->heap)) {
        listing->heap.is_lost = true;
        return (struct listed_set){0};
    }
    return (struct listed_set){table, length, count > 0 && length ? (uint32_t)count : 0, weight};
}

static void add_set(struct listing *listing, struct held_object set, uint32_t weight) {
    struct listed_set read = read_set(listing, set, weight);
    if (read.count > 0 && listing->set_count < COUNT_OF(listing->sets))
        listing->sets[listing->set_count++] = read;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MOST_RESIZES deep */
static void visit_bin(struct listing *listing, const struct listed_set *set, uint64_t index,
                      key_visitor *visit, unsigned resizes) {
    const struct container_layout *layout = listing->layout;
    struct held_object node = element(listing, set->table, index);
    int32_t hash = node.address ? (int32_t)peek32(node.address + layout->node_hash) : 0;
    if (hash == BIN_HAS_MOVED) {
        struct listed_set doubled = *set;
        doubled.table = follow(&listing->heap, node, layout->node_next_table);
        doubled.length *= 2;
        listing->heap.is_lost |= resizes == MOST_RESIZES;
        for (uint64_t at = index; at < doubled.length && !listing->heap.is_lost; at += set->length)
            visit_bin(listing, &doubled, at, visit, resizes + 1);
        return;
    }
    if (hash == BIN_IS_TREE)
        node = follow(&listing->heap, node, layout->node_first);
    for (int i = 0; node.address && i < LONGEST_CHAIN; i++) {
        visit(listing, follow(&listing->heap, node, layout->node_key), set->weight);
        node = follow(&listing->heap, node, layout->node_next);
    }
}

/* A table never shrinks, so it can be large and nearly empty. */
static void visit_all_bins(struct listing *listing, const struct listed_set *set,
                           key_visitor *visit) {
    size_t size = (size_t)reference_size(listing);
    for (uint64_t first = 0; first < set->length && !listing->heap.is_lost; first += BINS_AT_ONCE) {
        uint64_t words[BINS_AT_ONCE];
        size_t bytes = smaller(set->length - first, BINS_AT_ONCE) * size;
        words[(bytes - 1) / sizeof *words] = 0;
        uintptr_t from = set->table.address + listing->layout->array_base + first * size;
        listing->heap.is_lost |= peek_bytes(from, words, bytes) != bytes;
        for (size_t at = 0; at < bytes && !listing->heap.is_lost; at += sizeof *words) {
            /* ZGC's null has a colour. */
            uint64_t word = words[at / sizeof *words];
            if (word == 0 || (listing->heap.layout->zgc.has_generations && word <= UINT16_MAX))
                continue;
            for (size_t part = at; part < smaller(at + sizeof *words, bytes); part += size)
                visit_bin(listing, set, first + part / size, visit, 0);
        }
    }
    confirm(&listing->heap, set->table);
}

/* Visits one in `parts` of the bins. With more parts than bins, that is mostly none. */
static void visit_part(struct listing *listing, struct listed_set set, uint64_t parts,
                       key_visitor *visit) {
    parts = smaller(parts, UINT32_MAX / set.weight);
    if (parts <= 1) {
        visit_all_bins(listing, &set, visit);
        return;
    }
    /* Successive turns go round the table, but a set that is itself met only now and then would
     * keep showing the same few parts that way. */
    uint64_t turn = (hash_word(set.table.address) >> 1) + listing->turn;
    uint64_t first = (set.weight > 1 ? hash_word(turn) : turn) % parts;
    listing->is_subset = true;
    set.weight *= (uint32_t)parts;
    for (uint64_t bin = first; bin < set.length && !listing->heap.is_lost; bin += parts)
        visit_bin(listing, &set, bin, visit, 0);
}

static void add_container(struct listing *listing, struct held_object reference, uint32_t weight) {
    const struct container_layout *layout = listing->layout;
    struct held_object container = follow(&listing->heap, reference, layout->referent);
    uintptr_t class = class_of(listing, container);
    if (class == layout->executor_class)
        add_set(listing, follow(&listing->heap, container, layout->executor_threads), weight);
    else if (class == layout->shared_class)
        add_set(listing, follow(&listing->heap, container, layout->shared_threads), weight);
}

static void add_thread(struct listing *listing, struct held_object thread, uint32_t weight) {
    if (class_of(listing, thread) != listing->layout->virtual_thread_class ||
        listing->thread_count == COUNT_OF(listing->threads))
        return;
    uint64_t id = peek64(thread.address + listing->heap.layout->thread_id);
    confirm(&listing->heap, thread);
    listing->threads[listing->thread_count++] = (struct listed_thread){thread, id, weight};
}

static void add_flocks_of(struct listing *listing, struct held_object thread, uint32_t weight) {
    const struct container_layout *layout = listing->layout;
    struct heap_reader *heap = &listing->heap;
    struct held_object scope = follow(heap, thread, layout->thread_scopes);
    for (int i = 0; scope.address && i < DEEPEST_SCOPES; i++) {
        if (class_of(listing, scope) == layout->flock_scope_class)
            add_set(listing,
                    follow(heap, follow(heap, scope, layout->scope_flock), layout->flock_threads),
                    weight);
        scope = follow(heap, scope, layout->scope_previous);
    }
}

static void add_flocks_of_platform_threads(struct listing *listing, owner_source *owners,
                                           void *context) {
    uint32_t weight;
    for (uintptr_t owner; (owner = owners(context, &weight));) {
        uintptr_t thread = heap_handle(&listing->heap, owner + listing->vm->thread.carrier_handle);
        add_flocks_of(listing, hold(&listing->heap, thread), weight);
    }
}

/* Those that could be listed whole come first, the smallest of them in front. */
static int compare_sets(const void *first, const void *second) {
    const struct listed_set *a = first, *b = second;
    if (a->weight != b->weight)
        return a->weight < b->weight ? -1 : 1;
    return (a->count > b->count) - (a->count < b->count);
}

static void add_threads_of_sets(struct listing *listing) {
    const struct listed_set *set = listing->sets, *end = set + listing->set_count;
    qsort(listing->sets, listing->set_count, sizeof *set, compare_sets);
    for (; set < end && set->weight == 1 && listing->thread_count + set->count <= MOST_LISTED_WHOLE;
         set++)
        visit_part(listing, *set, 1, add_thread);
    uint64_t others = 0;
    for (const struct listed_set *other = set; other < end; other++)
        others += (uint64_t)other->count * other->weight;
    for (; set < end; set++)
        visit_part(listing, *set, others / listing->subset_size / set->weight, add_thread);
    listing->set_count = 0;
}

bool containers_are_in_use(const struct hotspot *vm, const struct container_layout *layout) {
    struct heap_reader heap;
    if (!heap_begin(vm, &heap))
        return false;
    bool has_scheduler = follow_static(&heap, &layout->scheduler).address;
    return has_scheduler && heap_end(&heap);
}

bool containers_list(struct listing *listing, uint64_t turn, owner_source *owners, void *context) {
    const struct container_layout *layout = listing->layout;
    struct heap_reader *heap = &listing->heap;
    listing->turn = turn;
    listing->thread_count = listing->set_count = 0;
    listing->is_subset = false;
    if (!heap_begin(listing->vm, heap))
        return false;
    struct held_object containers = follow_static(heap, &layout->registry);
    struct held_object root = follow_static(heap, &layout->root_threads);
    listing->lacks_root = containers.address && !root.address;
    add_set(listing, root, 1);
    struct listed_set registry = read_set(listing, containers, 1);
    if (registry.count > 0)
        visit_part(listing, registry,
                   registry.count > MOST_LISTED_WHOLE ? registry.count / REGISTRY_SUBSET_SIZE : 1,
                   add_container);
    bool has_flocks = follow_static(heap, &layout->flock_permit).address;
    if (has_flocks)
        add_flocks_of_platform_threads(listing, owners, context);
    for (int depth = 0; listing->set_count > 0 && depth < DEEPEST_SCOPES; depth++) {
        size_t first = listing->thread_count;
        add_threads_of_sets(listing);
        for (size_t i = first; has_flocks && i < listing->thread_count; i++)
            add_flocks_of(listing, listing->threads[i].object, listing->threads[i].weight);
    }
    return heap_end(heap);
}

struct heap_reader listing_reader(const struct listing *listing,
                                  const struct listed_thread *thread) {
    struct heap_reader heap = listing->heap;
    heap.watches[0] = thread->object.watch;
    heap.watch_count = thread->object.watch != 0;
    return heap;
}

enum virtual_state listing_state(const struct listing *listing,
                                 const struct listed_thread *thread) {
    atomic_thread_fence(memory_order_acquire);
    uint32_t state = peek32(thread->object.address + listing->layout->thread_state);
    atomic_thread_fence(memory_order_acquire);
    return listing->layout->states[state % VIRTUAL_STATE_VALUES];
}
