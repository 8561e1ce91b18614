#include "agent/profile/lane_reader.h"

#include "agent/capture/capture.h"
#include "agent/capture/stack_room.h"
#include "support/clock.h"
#include "walker/modules/library_hook.h"

#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum {
    /* Holds the deepest trace several times over. Pages count only once they are touched. */
    RING_SIZE = 2 << 20,
    FIRST_LANES_FOR_CORES = 8,
    SPARE_LANES = 2,
    /* For producers that are preempted, which those outside a handler often are. */
    LATER_SPARE_LANES = 12,
    /* Tending costs memory, and the low lanes take most samples. */
    TENDED_LANES = 2,
    KEPT_RING_BYTES = 256 << 10,
    CLAIM_ATTEMPTS = 1000,

    WALK_STACK_USE = 7 << 10,
    USUAL_SIGNAL_FRAME = 5 << 10,
    SMALLEST_PAGE = 4 << 10,
    /* HotSpot protects 4 by default, and lets the user choose up to this many. */
    MOST_GUARD_PAGES = 21,
};

struct lane_reader {
    const struct backend *backend;
    void *reader;
    uint32_t replacements;
    size_t touched;
};

static struct {
    const struct backend *backend;
    struct modules *modules;
    size_t cores;
    struct lane_reader readers[LANE_LIMIT];
} collector;

static struct lanes *const lanes = &capture_state.lanes;

static size_t count_cores(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed)
                                                               : LANE_LIMIT;
}

static void set_stack_margins(void) {
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t signal_frame = larger(getauxval(AT_MINSIGSTKSZ), USUAL_SIGNAL_FRAME);
    stack_margins.needed = align_up(WALK_STACK_USE + signal_frame, SMALLEST_PAGE);
    stack_margins.safe = stack_margins.needed + MOST_GUARD_PAGES * page_size;
}

/* The lane is claimed, or not yet in use. It is unchanged on failure. */
static bool equip(unsigned index) {
    const struct backend *backend = collector.backend;
    void *tracer = backend->tracer_new(collector.modules);
    void *reader = tracer ? backend->reader_new(collector.modules) : NULL;
    if (!reader) {
        if (tracer)
            backend->tracer_free(tracer);
        return false;
    }
    struct lane *lane = &lanes->lane[index];
    struct lane_reader *old = &collector.readers[index];
    if (old->backend) {
        old->backend->tracer_free(lane->tracer);
        old->backend->reader_free(old->reader);
    }
    lane->backend = old->backend = backend;
    lane->tracer = tracer;
    old->reader = reader;
    old->replacements++;
    return true;
}

static bool add_lane(void) {
    unsigned index = lanes->count;
    if (index >= smaller(LANE_LIMIT, collector.cores + LATER_SPARE_LANES))
        return false;
    void *bytes = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, RING_SIZE, MADV_NOHUGEPAGE);
    if (!equip(index)) {
        munmap(bytes, RING_SIZE);
        return false;
    }
    lanes->lane[index].ring.bytes = bytes;
    lanes->lane[index].ring.capacity = RING_SIZE;
    lanes->count = index + 1;
    return true;
}

static void read_record(unsigned index, const char *record, size_t size, observer *observe) {
    struct observation observation = {.sample = (const struct sample *)record, .lane = index};
    size_t offset = sizeof(struct sample);
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        if (observation.sample->text_sizes[i])
            observation.texts[i] = record + offset;
        offset += observation.sample->text_sizes[i];
    }
    offset = align_up(offset, sizeof(uint64_t));

    const struct lane_reader *reader = &collector.readers[index];
    if (offset == size) {
        observation.stack.end = WALK_LOW_STACK;
    } else {
        observation.generation = (uint64_t)reader->replacements << 32 |
                                 reader->backend->read(reader->reader, record + offset,
                                                       size - offset, &observation.stack);
    }
    observe(&observation);
}

/* Stops at what was there at the start, so that a flood of samples cannot keep it here. */
static size_t empty_lane(unsigned index, observer *observe) {
    struct ring *ring = &lanes->lane[index].ring;
    size_t end = atomic_load_explicit(&ring->head, memory_order_relaxed);
    size_t count = 0;
    size_t size;
    for (const char *record; ring->tail < end && (record = ring_front(ring, &size)); count++) {
        read_record(index, record, size, observe);
        ring_pop(ring);
    }
    size_t *touched = &collector.readers[index].touched;
    *touched = larger(*touched, smaller(end, RING_SIZE));
    return count;
}

/* Gives back the pages that a burst has touched, once the lane has been quiet for a round. */
static void shrink_lane(unsigned index) {
    struct lane *lane = &lanes->lane[index];
    size_t *touched = &collector.readers[index].touched;
    if (*touched <= KEPT_RING_BYTES || !lane_try_claim(lane))
        return;
    if (ring_used(&lane->ring) == 0 && madvise(lane->ring.bytes + KEPT_RING_BYTES,
                                               RING_SIZE - KEPT_RING_BYTES, MADV_DONTNEED) == 0)
        *touched = KEPT_RING_BYTES;
    lane_release(lane);
}

static void replace_backend_of(unsigned index, observer *observe) {
    struct lane *lane = &lanes->lane[index];
    const struct timespec pause = to_timespec(MILLISECOND);
    for (int attempt = 0; attempt < CLAIM_ATTEMPTS; attempt++) {
        if (lane_try_claim(lane)) {
            empty_lane(index, observe);
            equip(index);
            lane_release(lane);
            return;
        }
        nanosleep(&pause, NULL);
    }
}

bool collector_use_backend(const struct backend *backend, observer *observe, struct error *error) {
    if (!collector.modules) {
        if (!(collector.modules = modules_new()))
            return fail(error, "out of memory for the list of libraries");
        library_hook_install(collector.modules);
        set_stack_margins();
    }
    capture_state.backend = collector.backend = backend;
    collector.cores = count_cores();

    for (unsigned i = 0; i < lanes->count; i++) {
        if (collector.readers[i].backend != backend)
            replace_backend_of(i, observe);
    }
    size_t wanted = smaller(collector.cores, FIRST_LANES_FOR_CORES) + SPARE_LANES;
    while (lanes->count < wanted && add_lane()) {
    }
    return lanes->count > 0 || fail(error, "out of memory for samples");
}

const struct backend *collector_backend(void) {
    return collector.backend;
}

struct modules *collector_modules(void) {
    return collector.modules;
}

static void report_problem_once(void) {
    static bool is_reported;
    const char *problem = modules_problem(collector.modules);
    if (problem && !is_reported)
        log_warn("%s", problem);
    is_reported |= problem != NULL;
}

size_t collector_collect(observer *observe) {
    if (!collector.backend)
        return 0;
    modules_update(collector.modules);
    report_problem_once();
    if (collector.backend->update)
        collector.backend->update(collector.modules);
    if (atomic_exchange(&lanes->were_all_claimed, false)) {
        for (unsigned added = 0, wanted = lanes->count / 2; added < wanted && add_lane();)
            added++;
    }

    size_t total = 0;
    for (unsigned i = 0; i < lanes->count; i++) {
        size_t count = empty_lane(i, observe);
        lane_rewind(&lanes->lane[i]);
        if (count == 0)
            shrink_lane(i);
        else if (i < TENDED_LANES && lanes->lane[i].backend->tracer_tend)
            lanes->lane[i].backend->tracer_tend(lanes->lane[i].tracer);
        total += count;
    }
    return total;
}

int64_t collector_capture_time(void) {
    int64_t total = 0;
    for (unsigned i = 0; i < lanes->count; i++)
        total += lanes->lane[i].busy_time;
    return total;
}

size_t collector_memory(void) {
    size_t total = collector.modules ? modules_memory(collector.modules) : 0;
    for (unsigned i = 0; i < lanes->count; i++) {
        const struct lane_reader *reader = &collector.readers[i];
        total += reader->touched + reader->backend->reader_memory(reader->reader) +
                 reader->backend->tracer_memory(lanes->lane[i].tracer);
    }
    return total;
}
