/* Lists threads in a heap of one object, which serves as thread, flock, set, table and node. */
#include "walker/hotspot/containers.h"

#include "tests/unit/unit.h"

enum {
    BINS = 4
};

static struct object {
    const struct object *self, *null;
    uint64_t count;
    uint32_t length;
    const struct object *bins[BINS];
} object = {&object, NULL, BINS, BINS, {&object, &object, &object, &object}};

enum {
    SELF = offsetof(struct object, self),
    NONE = offsetof(struct object, null),
};

static uint32_t collections;
static bool is_collecting;

struct owners {
    bool collects; /* after the listing has begun */
    int calls;
};

static uintptr_t one_owner(void *context, uint32_t *weight) {
    static const void *handle = &object.self;
    struct owners *owners = context;
    collections += owners->collects;
    *weight = 1;
    return owners->calls++ == 0 ? (uintptr_t)&handle : 0;
}

static bool list(struct listing *listing, bool collects) {
    static struct hotspot vm;
    static struct container_layout layout;
    vm.heap.references = REFERENCES_PLAIN;
    vm.heap.collections = (uintptr_t)&collections;
    vm.heap.is_collecting = (uintptr_t)&is_collecting;
    vm.heap.is_known = true;
    layout = (struct container_layout){.flock_permit = {(uintptr_t)&object.self, SELF},
                                       .scope_previous = NONE,
                                       .map_count = offsetof(struct object, count),
                                       .map_cells = NONE,
                                       .node_hash = NONE,
                                       .node_next = NONE,
                                       .array_length = offsetof(struct object, length),
                                       .array_base = offsetof(struct object, bins)};
    *listing = (struct listing){.vm = &vm, .layout = &layout, .subset_size = 8};
    return containers_list(listing, 0, one_owner, &(struct owners){.collects = collects});
}

static void lists_the_threads_of_a_flock(void **state) {
    (void)state;
    static struct listing listing;
    assert_true(list(&listing, false));
    assert_in_range(listing.thread_count, BINS, MOST_LISTED);
    assert_ptr_equal(listing.threads[0].object.address, &object);
}

static void visits_no_table_whose_length_was_read_after_a_collection(void **state) {
    (void)state;
    static struct listing listing;
    assert_false(list(&listing, true));
    assert_int_equal(listing.thread_count, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_the_threads_of_a_flock),
        cmocka_unit_test(visits_no_table_whose_length_was_read_after_a_collection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
