/* A walker's memory comes and goes outside the signal handler. */
#include "walker/core/walk.h"
#include "walker/hotspot/layout.h"
#include "walker/walker.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum {
    HUGE_PAGE = 2 << 20,
    PAGE_BELOW_HUGE = 4096, /* with larger pages, huge ones are far larger too */
    SITES_WORTH_A_HUGE_PAGE = 1024,
    LIMIT_FOR_A_HUGE_PAGE = 4 << 20,
    /* All but the sites and the methods, and the far end of the longest trace. */
    FIXED_BYTES = sizeof(struct walker) - SITE_LIMIT * sizeof(struct site) -
                  METHOD_LIMIT * sizeof(struct known_method) -
                  WALK_DEPTH_LIMIT / 8 * 7 * sizeof(site_id),
    /* The reader's blocks are never quite full, and the last walk goes past the mark. */
    SLACK_BYTES = 96 << 10,
    UNUSED_BYTES = 2 * PAGE_BELOW_HUGE,
    /* The indexes, and the first page of each other array. */
    SMALL_FIXED_BYTES = SMALL_SITE_SLOTS * sizeof(site_id) +
                        SMALL_METHOD_SLOTS * sizeof(method_id) + (size_t)7 * PAGE_BELOW_HUGE,
    SMALL_SLACK_BYTES = 32 << 10,
};
_Static_assert(FIXED_BYTES + 2 * SLACK_BYTES <= (int)LEAST_WALKER_MEMORY, "room is left for sites");
_Static_assert(sizeof(struct walker) <= HUGE_PAGE, "a walker fits in one huge page");

static void *map_aligned(void) {
    char *start = mmap(NULL, 2 * (size_t)HUGE_PAGE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    size_t before = align_up((uintptr_t)start, HUGE_PAGE) - (uintptr_t)start;
    if (before > 0)
        munmap(start, before);
    munmap(start + before + HUGE_PAGE, HUGE_PAGE - before);
    madvise(start + before, HUGE_PAGE, MADV_NOHUGEPAGE);
    return start + before;
}

/* HotSpot commits its code heaps and their segment maps from the bottom up, and never gives back.
 */
static void trust_code_cache(const struct hotspot *vm) {
    for (unsigned i = 0; vm && !peek_is_guarded && i < vm->code_heaps.count; i++) {
        const struct code_heap *heap = &vm->code_heaps.heap[i];
        peek_trust_growing_range(heap->low, heap->size);
        peek_trust_growing_range(heap->segment_map,
                                 align_up(heap->size >> heap->segment_shift, PAGE_BELOW_HUGE));
    }
}

struct walker *walker_new(const struct cpu *cpu, struct modules *modules,
                          const struct hotspot *hotspot) {
    struct walker *walker = map_aligned();
    if (!walker)
        return NULL;
    walker->cpu = cpu;
    walker->modules = modules;
    walker->vm = hotspot;
    if (modules && hotspot)
        walker->jvm = modules_pin(modules, hotspot->jvm_address);
    walker->process_entry = getauxval(AT_ENTRY);
    walker->memory_limit = SIZE_MAX;
    trust_code_cache(hotspot);
    sites_init(&walker->sites);
    return walker;
}

void walker_free(struct walker *walker) {
    if (walker)
        munmap(walker, HUGE_PAGE);
}

void walker_make_small(struct walker *walker) {
    walker->is_small = true;
    sites_make_small(&walker->sites);
    walker_limit_memory(walker, 0);
}

void walker_limit_memory(struct walker *walker, size_t bytes) {
    if (walker->is_small) {
        walker->memory_limit = 0;
        bytes = smaller(larger(bytes, LEAST_SMALL_WALKER_MEMORY), MOST_SITE_BYTES);
        walker->sites.most_bytes = bytes - SMALL_FIXED_BYTES - SMALL_SLACK_BYTES;
        return;
    }
    walker->memory_limit = bytes;
    bool is_huge = walker->may_have_huge_page || bytes >= LIMIT_FOR_A_HUGE_PAGE;
    size_t taken = (is_huge ? HUGE_PAGE : FIXED_BYTES) + SLACK_BYTES;
    size_t least = LEAST_WALKER_MEMORY - FIXED_BYTES - SLACK_BYTES;
    walker->sites.most_bytes = smaller(larger(bytes, taken + least) - taken, MOST_SITE_BYTES);
}

/* MADV_COLLAPSE would override an administrator who has turned them off. */
static bool allows_huge_pages(void) {
    char setting[64] = "";
    int file = open("/sys/kernel/mm/transparent_hugepage/enabled", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool is_read = read(file, setting, sizeof setting - 1) > 0;
    close(file);
    return is_read && !strstr(setting, "[never]");
}

void walker_tend(struct walker *walker) {
    trust_code_cache(walker->vm);
    if (walker->has_asked_for_huge_page || walker->memory_limit < LIMIT_FOR_A_HUGE_PAGE ||
        __atomic_load_n(&walker->sites.site_count, __ATOMIC_RELAXED) < SITES_WORTH_A_HUGE_PAGE)
        return;
    walker->has_asked_for_huge_page = true;
    walker->may_have_huge_page = getpagesize() == PAGE_BELOW_HUGE && allows_huge_pages() &&
                                 madvise(walker, HUGE_PAGE, MADV_HUGEPAGE) == 0;
    /* Before Linux 6.1 this fails, and the kernel gets round to it by itself. */
    if (walker->may_have_huge_page)
        madvise(walker, HUGE_PAGE, MADV_COLLAPSE);
}

size_t walker_memory(const struct walker *walker) {
    if (walker->may_have_huge_page)
        return HUGE_PAGE;
    bool has_walked = __atomic_load_n(&walker->sites.walk_number, __ATOMIC_RELAXED) != 0;
    if (!has_walked)
        return UNUSED_BYTES;
    size_t longest_trace = __atomic_load_n(&walker->longest_trace, __ATOMIC_RELAXED);
    return (walker->is_small ? SMALL_FIXED_BYTES + longest_trace : FIXED_BYTES) +
           sites_memory(&walker->sites);
}
