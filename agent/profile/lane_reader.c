#include "agent/profile/lane_reader.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/capture/stack_room.h"
#include "agent/jvm/backend.h"
#include "support/clock.h"
#include "walker/modules/library_hook.h"

#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef AT_MINSIGSTKSZ
#define AT_MINSIGSTKSZ 51
#endif

enum {
    /* Holds the deepest trace several times over. Pages count only once they are touched. */
    RING_SIZE = 2 << 20,
    LEAST_RING_SIZE = 256 << 10,
    LEAST_SPARE_RING_SIZE = 64 << 10,
    /* Every core's timer can fire on the same tick, so there is a lane for each from the start. */
    EXTRA_LANES = 2,
    /* For producers that are preempted, which those outside a handler often are. */
    LATER_EXTRA_LANES = 12,
    /* The rest are spares. */
    MOST_FULL_LANES = 10,
    LIMIT_FOR_EACH_FULL_LANE = 6 << 20,
    /* What a spare comes to once it is used. They may take half of the limit. */
    SPARE_LANE_BYTES = 128 << 10,
    /* The most that a tracer and its reader get is one part in so many of the limit. */
    TENDED_LANE_SHARE = 10,
    FULL_LANE_SHARE = 32,
    TENDED_RING_SHARE = 64,
    USUAL_MODULES_BYTES = 2 << 20,
    /* Tending costs memory, and the low lanes take most samples. */
    TENDED_LANES = 2,

    WALK_STACK_USE = 7 << 10,
    USUAL_SIGNAL_FRAME = 5 << 10,
    SMALLEST_PAGE = 4 << 10,
    /* HotSpot protects 4 by default, and lets the user choose up to this many. */
    MOST_GUARD_PAGES = 21,
};

struct lane_state {
    void *reader;
    uint32_t replacements;
    size_t touched;     /* of the ring */
    size_t ring_wanted; /* its capacity, as the budget now has it */
};

/* The name that a thread last sent. */
struct known_name {
    char *text;
    int64_t time;
    pid_t tid;
};

static struct {
    struct known_name *names; /* by the number of the thread's slot */
    size_t name_capacity;
    size_t name_bytes;
    struct modules *modules;
    size_t cores;
    size_t full_lanes;
    struct lane_state readers[LANE_LIMIT];
} reading;

static struct lanes *const lanes = &capture_state.lanes;

static void set_stack_margins(void) {
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    size_t signal_frame = larger(getauxval(AT_MINSIGSTKSZ), USUAL_SIGNAL_FRAME);
    capture_state.margins.needed = align_up(WALK_STACK_USE + signal_frame, SMALLEST_PAGE);
    capture_state.margins.safe = capture_state.margins.needed + MOST_GUARD_PAGES * page_size;
}

/* The lane is claimed, or not yet in use. It is unchanged on failure. */
static bool equip(unsigned index) {
    const struct backend *backend = backend_in_use;
    void *tracer = backend->tracer_new(reading.modules, lanes->lane[index].is_spare);
    void *reader = tracer ? backend->reader_new(reading.modules) : NULL;
    if (!reader) {
        if (tracer)
            backend->tracer_free(tracer);
        return false;
    }
    struct lane *lane = &lanes->lane[index];
    struct lane_state *old = &reading.readers[index];
    if (lane->backend) {
        lane->backend->tracer_free(lane->tracer);
        lane->backend->reader_free(old->reader);
    }
    lane->backend = backend;
    lane->tracer = tracer;
    old->reader = reader;
    old->replacements++;
    return true;
}

static size_t least_ring_size(const struct lane *lane) {
    if (lane->is_spare)
        return LEAST_SPARE_RING_SIZE;
    /* A full window is when the drain thread stops longest, to thin it. */
    size_t share = lane->number < TENDED_LANES ? budget_limit() / TENDED_RING_SHARE : 0;
    return ring_capacity_for(share, LEAST_RING_SIZE, RING_SIZE);
}

static bool add_lane(void) {
    unsigned index = lanes->count;
    size_t most = reading.full_lanes + budget_limit() / 2 / SPARE_LANE_BYTES;
    if (index >= smaller(smaller(LANE_LIMIT, most), reading.cores + LATER_EXTRA_LANES))
        return false;
    struct lane *lane = &lanes->lane[index];
    lane->number = (uint16_t)index;
    lane->is_spare = index >= reading.full_lanes;
    void *bytes = mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, RING_SIZE, MADV_NOHUGEPAGE);
    if (!equip(index)) {
        munmap(bytes, RING_SIZE);
        return false;
    }
    lane->ring.bytes = bytes;
    lane->ring.capacity = reading.readers[index].ring_wanted = least_ring_size(lane);
    lanes->count = index + 1;
    return true;
}

static const char *recall_name(const struct sample *sample, const char *sent) {
    if (!sample->thread || !array_grow_zeroed(&reading.names, &reading.name_capacity,
                                              sample->thread + 1, sizeof *reading.names))
        return sent;
    struct known_name *known = &reading.names[sample->thread];
    if (!sent)
        return known->tid == sample->tid ? known->text : NULL;
    if (sample->time < known->time)
        return sent;
    if (!known->text || strcmp(known->text, sent) != 0) {
        reading.name_bytes -= known->text ? strlen(known->text) : 0;
        free(known->text);
        known->text = strdup(sent);
        reading.name_bytes += known->text ? strlen(sent) : 0;
    }
    known->time = sample->time;
    known->tid = sample->tid;
    return sent;
}

static void read_record(unsigned index, const char *record, size_t size, observer *observe) {
    struct observation observation = {
        .sample = (const struct sample *)record, .modules = reading.modules, .lane = index};
    size_t offset = sizeof(struct sample);
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        if (observation.sample->text_sizes[i])
            observation.texts[i] = record + offset;
        offset += observation.sample->text_sizes[i];
    }
    offset = align_up(offset, sizeof(uint64_t));
    const char **name = &observation.texts[TEXT_THREAD_NAME];
    *name = recall_name(observation.sample, *name);

    const struct lane_state *reader = &reading.readers[index];
    if (offset == size) {
        observation.stack.end = WALK_LOW_STACK;
    } else {
        observation.generation =
            (uint64_t)reader->replacements << 32 |
            lanes->lane[index].backend->read(reader->reader, record + offset, size - offset,
                                             &observation.stack);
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
    size_t *touched = &reading.readers[index].touched;
    *touched = larger(*touched, align_up(smaller(end, ring->capacity), SMALLEST_PAGE));
    return count;
}

/* The lane is claimed and empty. */
static void give_pages_back(unsigned index, size_t kept) {
    struct ring *ring = &lanes->lane[index].ring;
    size_t *touched = &reading.readers[index].touched;
    ring_rewind(ring);
    if (*touched > kept && madvise(ring->bytes + kept, RING_SIZE - kept, MADV_DONTNEED) == 0)
        *touched = kept;
}

/* Gives back the pages that a burst has touched, once the lane has been quiet for a round. */
static void shrink_lane(unsigned index) {
    struct lane *lane = &lanes->lane[index];
    size_t kept = lane->is_spare ? LEAST_SPARE_RING_SIZE : LEAST_RING_SIZE;
    if (reading.readers[index].touched <= kept || !lane_try_claim(lane))
        return;
    if (ring_used(&lane->ring) == 0)
        give_pages_back(index, kept);
    lane_release(lane);
}

/* Only an empty ring can change, so for a busy one a later round tries again. */
static void resize_ring(unsigned index) {
    struct lane *lane = &lanes->lane[index];
    size_t wanted = reading.readers[index].ring_wanted;
    if (lane->ring.capacity == wanted || !lane_try_claim(lane))
        return;
    if (ring_used(&lane->ring) == 0) {
        give_pages_back(index, wanted);
        lane->ring.capacity = wanted;
    }
    lane_release(lane);
}

/* If the lane is busy, or memory is short, the next round tries again. */
static void replace_backend_of(unsigned index, observer *observe) {
    struct lane *lane = &lanes->lane[index];
    if (lane->backend == backend_in_use || !lane_try_claim(lane))
        return;
    empty_lane(index, observe);
    equip(index);
    lane_release(lane);
}

bool lane_reader_open(size_t cores, struct error *error) {
    if (!reading.modules) {
        if (!(reading.modules = modules_new()))
            return fail(error, "out of memory for the list of libraries");
        library_hook_install(reading.modules);
        set_stack_margins();
        reading.full_lanes = smaller(smaller(cores + EXTRA_LANES, MOST_FULL_LANES),
                                     larger(budget_limit() / LIMIT_FOR_EACH_FULL_LANE, 1));
    }
    reading.cores = cores;
    while (lanes->count < cores + EXTRA_LANES && add_lane()) {
    }
    lane_reader_limit_memory();
    for (unsigned i = 0; i < lanes->count; i++)
        resize_ring(i);
    return lanes->count > 0 || fail(error, "out of memory for samples");
}

struct modules *lane_reader_modules(void) {
    return reading.modules;
}

size_t lane_reader_read_all(observer *observe) {
    if (lanes->count == 0)
        return 0;
    modules_update(reading.modules);
    const char *problem = modules_problem(reading.modules);
    if (problem)
        notice_raise("native_frames", LOG_LEVEL_WARN, "%s", problem);
    if (modules_have_left_out_names(reading.modules))
        notice_raise("native_names", LOG_LEVEL_INFO,
                     "memlimit left no room for a large library's symbols, so its functions are "
                     "named by their offsets");
    if (backend_in_use->update)
        backend_in_use->update(reading.modules);
    if (atomic_exchange(&lanes->were_all_claimed, false)) {
        for (unsigned added = 0, wanted = lanes->count / 2;
             added < wanted && budget_claim(0, SPARE_LANE_BYTES) && add_lane();)
            added++;
    }

    size_t total = 0;
    for (unsigned i = 0; i < lanes->count; i++) {
        size_t count = empty_lane(i, observe);
        replace_backend_of(i, observe);
        lane_rewind(&lanes->lane[i]);
        resize_ring(i);
        if (count == 0)
            shrink_lane(i);
        else if (i < TENDED_LANES && lanes->lane[i].backend->tracer_tend)
            lanes->lane[i].backend->tracer_tend(lanes->lane[i].tracer);
        total += count;
    }
    return total;
}

int64_t lane_reader_capture_time(void) {
    int64_t total = 0;
    for (unsigned i = 0; i < lanes->count; i++)
        total += lanes->lane[i].busy_time;
    return total;
}

static size_t cache_memory(unsigned index) {
    const struct lane *lane = &lanes->lane[index];
    return lane->backend->reader_memory(reading.readers[index].reader) +
           lane->backend->tracer_memory(lane->tracer);
}

size_t lane_reader_memory(void) {
    size_t total = reading.modules ? modules_memory(reading.modules) : 0;
    total += reading.name_capacity * sizeof *reading.names + reading.name_bytes;
    for (unsigned i = 0; i < lanes->count; i++)
        total += reading.readers[i].touched + cache_memory(i);
    return total;
}

/* A library that finds no room for its symbols never gets them, so this much is always allowed. */
static size_t assured_modules_memory(void) {
    return smaller(budget_most(), USUAL_MODULES_BYTES + budget_limit() / 32);
}

size_t lane_reader_promised_memory(void) {
    size_t assured = assured_modules_memory();
    size_t in_modules = reading.modules ? modules_memory(reading.modules) : 0;
    size_t total = (assured - smaller(assured, in_modules)) / 2;
    for (unsigned i = 0; i < lanes->count; i++) {
        const struct lane *lane = &lanes->lane[i];
        size_t usual =
            lane->is_spare ? SPARE_LANE_BYTES : LEAST_WALKER_MEMORY + least_ring_size(lane);
        size_t missing = usual - smaller(usual, reading.readers[i].touched + cache_memory(i));
        total += i == 0 || lane->is_spare ? missing : missing / 2;
    }
    return total;
}

/* Of what is spare, the rings may take about half between them, and the caches the other half. */
static void limit_lane(unsigned index, size_t spare) {
    const struct lane *lane = &lanes->lane[index];
    size_t limit = budget_limit();
    size_t most = limit / TENDED_LANE_SHARE, growth = spare / 8;
    if (lane->is_spare) {
        most = limit / 4 / larger(lanes->count, FULL_LANE_SHARE);
        growth = spare / 8 / lanes->count;
    } else if (index >= TENDED_LANES) {
        most = limit / FULL_LANE_SHARE;
        growth = spare / 4 / reading.full_lanes;
    }
    lane->backend->tracer_limit_memory(lane->tracer, smaller(most, cache_memory(index) + growth));
    reading.readers[index].ring_wanted =
        ring_capacity_for(growth, least_ring_size(lane), RING_SIZE);
}

void lane_reader_limit_memory(void) {
    if (!reading.modules)
        return;
    modules_limit_memory(reading.modules, larger(budget_cap(modules_memory(reading.modules)),
                                                 assured_modules_memory()));
    size_t spare = budget_spare();
    for (unsigned i = 0; i < lanes->count; i++)
        limit_lane(i, spare);
}
