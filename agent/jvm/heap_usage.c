/* Each of HotSpot's collectors keeps its usage in a few words that never move: a count of bytes, or
 * the top and the bottom of each space. They are found once, in the tables that the JVM exports.
 * An address is 0 where this JVM has no such field, and so is all that is reached from it. */
#include "agent/jvm/heap_usage.h"

#include "agent/jvm/jvm_library.h"
#include "support/peek.h"

#include <fnmatch.h>

enum {
    MOST_TERMS = 64,
    ZGC_NUMA_STRIDE = 4096, /* between the copies of what ZGC keeps for each node */
    LONGEST_COUNTER_NAME = 64,
};

static struct {
    const struct vm_structs *structs;
    bool has_searched;
    bool has_counters; /* which have 64 bits on every CPU */
    struct {
        uintptr_t top, bottom; /* a count has no bottom */
    } terms[MOST_TERMS];
    size_t term_count;
} heap;

static uintptr_t field(uintptr_t object, const char *types, const char *name) {
    int32_t offset = vm_offset(heap.structs, types, name);
    if (!object || offset < 0)
        return 0;
    uintptr_t static_address = vm_address(heap.structs, types, name);
    return static_address ? static_address : object + offset;
}

static uintptr_t follow(uintptr_t object, const char *types, const char *name) {
    uintptr_t pointer = field(object, types, name);
    return pointer ? peek_word(pointer) : 0;
}

static bool add_term(uintptr_t top, uintptr_t bottom) {
    if (!top || heap.term_count == MOST_TERMS)
        return false;
    heap.terms[heap.term_count].top = top;
    heap.terms[heap.term_count++].bottom = bottom;
    return true;
}

static bool add_space(uintptr_t space, const char *types) {
    uintptr_t bottom = field(space, types, "_bottom");
    return bottom && add_term(field(space, types, "_top"), bottom);
}

/* The survivor spaces swap their roles, and one of them is empty. */
static bool add_young_spaces(uintptr_t young, const char *type, const char *space_types) {
    return add_space(follow(young, type, "_eden_space"), space_types) &&
           add_space(follow(young, type, "_from_space"), space_types) &&
           add_space(follow(young, type, "_to_space"), space_types);
}

static bool find_g1(uintptr_t g1) {
    return add_term(field(g1, "G1CollectedHeap", "_summary_bytes_used"), 0) ||
           add_term(field(follow(g1, "G1CollectedHeap", "_allocator"), "G1Allocator",
                          "_summary_bytes_used"),
                    0);
}

static bool find_parallel(uintptr_t parallel) {
    static const char type[] = "ParallelScavengeHeap", spaces[] = "MutableSpace|ImmutableSpace";
    return add_young_spaces(follow(parallel, type, "_young_gen"), "PSYoungGen", spaces) &&
           add_space(follow(follow(parallel, type, "_old_gen"), "PSOldGen", "_object_space"),
                     spaces);
}

static bool find_serial(uintptr_t serial) {
    static const char types[] = "SerialHeap|GenCollectedHeap", spaces[] = "ContiguousSpace|Space";
    uintptr_t both = field(serial, types, "_gens");
    uintptr_t young = both ? peek_word(both) : follow(serial, types, "_young_gen");
    uintptr_t old = both ? peek_word(both + sizeof both) : follow(serial, types, "_old_gen");
    return add_young_spaces(young, "DefNewGeneration", spaces) &&
           add_space(follow(old, "TenuredGeneration|OneContigSpaceCardGeneration", "_the_space"),
                     spaces);
}

static bool find_zgc(uintptr_t zgc) {
    /* JDK 21 to 23 have two, and call the older one X. */
    if (vm_size(heap.structs, "XHeap") >= 0 && !vm_flag_is_on(heap.structs, "ZGenerational")) {
        uintptr_t pages = field(field(zgc, "XCollectedHeap", "_heap"), "XHeap", "_page_allocator");
        return add_term(field(pages, "XPageAllocator", "_used"), 0);
    }
    uintptr_t pages = field(field(zgc, "ZCollectedHeap", "_heap"), "ZHeap", "_page_allocator");
    if (add_term(field(pages, "ZPageAllocator", "_used"), 0))
        return true;
    uintptr_t first =
        follow(field(pages, "ZPageAllocator", "_partitions"), "ZPerNUMAZPartition", "_addr");
    uintptr_t count = vm_address(heap.structs, "ZNUMA", "_count");
    bool is_found = first && count;
    for (size_t i = 0; is_found && i < peek32(count); i++)
        is_found = add_term(field(first + i * ZGC_NUMA_STRIDE, "ZPartition", "_used"), 0);
    return is_found;
}

static bool find_shenandoah(uintptr_t shenandoah) {
    static const char type[] = "ShenandoahHeap";
    uintptr_t free_set = follow(shenandoah, type, "_free_set");
    uintptr_t generation = follow(shenandoah, type, "_global_generation");
    return add_term(field(free_set, "ShenandoahFreeSet", "_total_global_used"), 0) ||
           add_term(field(generation, "ShenandoahGeneration", "_used"), 0) ||
           add_term(field(shenandoah, type, "_used"), 0);
}

static bool find_epsilon(uintptr_t epsilon) {
    return add_space(follow(epsilon, "EpsilonHeap", "_space"), "ContiguousSpace|Space");
}

static int32_t read_int(uintptr_t object, const char *type, const char *name) {
    uintptr_t address = field(object, type, name);
    return address ? (int32_t)peek32(address) : 0;
}

/* What jstat shows. It can be switched off, and some collectors update it only now and then. */
static void find_performance_counters(void) {
    static const char head[] = "PerfDataPrologue", type[] = "PerfDataEntry";
    uintptr_t pointer = vm_address(heap.structs, "PerfMemory", "_prologue");
    uintptr_t prologue = pointer ? peek_word(pointer) : 0;
    uintptr_t entry = prologue + read_int(prologue, head, "entry_offset");
    for (int32_t left = read_int(prologue, head, "num_entries"); left > 0; left--) {
        char name[LONGEST_COUNTER_NAME] = "";
        peek_bytes(entry + read_int(entry, type, "name_offset"), name, sizeof name - 1);
        if (fnmatch("sun.gc.generation.?.space.?.used", name, 0) == 0)
            add_term(entry + read_int(entry, type, "data_offset"), 0);
        entry += read_int(entry, type, "entry_length");
    }
}

static void find_terms(void) {
    static const struct {
        const char *flag;
        bool (*find)(uintptr_t collected_heap);
    } collectors[] = {
        {"UseG1GC", find_g1}, {"UseParallelGC", find_parallel},     {"UseSerialGC", find_serial},
        {"UseZGC", find_zgc}, {"UseShenandoahGC", find_shenandoah}, {"UseEpsilonGC", find_epsilon},
    };
    for (size_t i = 0; i < COUNT_OF(collectors); i++) {
        if (vm_flag_is_on(heap.structs, collectors[i].flag) &&
            collectors[i].find(jvm_library_heap()))
            return;
    }
    heap.term_count = 0;
    heap.has_counters = true;
    find_performance_counters();
}

int64_t heap_usage(void) {
    if (!heap.has_searched && (heap.structs = jvm_library_structs()))
        find_terms();
    heap.has_searched = true;
    int64_t total = 0;
    for (size_t i = 0; i < heap.term_count; i++) {
        uint64_t bottom = heap.terms[i].bottom ? peek_word(heap.terms[i].bottom) : 0;
        /* A space that is being moved can have its top below its bottom. */
        uintptr_t top = heap.terms[i].top;
        int64_t used = (int64_t)((heap.has_counters ? peek64(top) : peek_word(top)) - bottom);
        total += used > 0 ? used : 0;
    }
    return heap.term_count ? total : -1;
}
