/* Nothing stops the thread or the collector, so a read counts only if the thread was unmounted and
 * its frames the same before and after, and no object that led to them has moved. */
#include "agent/sources/wall/frozen_thread.h"

#include "agent/base/budget.h"
#include "agent/capture/capture.h"
#include "agent/jvm/hotspot/backend.h"
#include "agent/profile/lane_reader.h"
#include "agent/sources/source.h"
#include "agent/sources/wall/virtual_stack.h"
#include "agent/threads/span_cells.h"
#include "agent/threads/threads.h"
#include "arch/host.h"
#include "output/samples/sample_log.h"
#include "support/hash.h"
#include "walker/walker.h"

#include <stdlib.h>

enum {
    WORD = sizeof(uintptr_t),
    /* As far as the JDK's frames of a wait reach, when they are interpreted. */
    GLANCE_WORDS = 160,
    PIECE_WORDS = 256,
    MOST_WORDS = 1 << 20,
    MOST_OWNERS = 256,
};

struct frozen_reader {
    const struct listing *listing;
    struct walker *walker;
    struct trace_reader *traces;
    struct buffer trace;
    uint32_t number; /* its frames' ids are not those of an earlier reader */
};

struct frozen_reader *frozen_reader_new(const struct listing *listing) {
    static uint32_t count;
    struct frozen_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->listing = listing;
    reader->number = ++count;
    reader->walker = walker_new(host_cpu(), lane_reader_modules(), listing->vm);
    reader->traces = trace_reader_new(host_cpu(), lane_reader_modules());
    if (reader->walker && reader->traces)
        return reader;
    frozen_reader_free(reader);
    return NULL;
}

void frozen_reader_free(struct frozen_reader *reader) {
    if (!reader)
        return;
    walker_free(reader->walker);
    if (reader->traces)
        trace_reader_free(reader->traces);
    buffer_free(&reader->trace);
    free(reader);
}

size_t frozen_reader_memory(const struct frozen_reader *reader) {
    size_t caches = walker_memory(reader->walker) + trace_reader_memory(reader->traces);
    walker_limit_memory(reader->walker, budget_cap(caches));
    return sizeof *reader + reader->trace.capacity + caches;
}

struct owners {
    const struct thread *thread;
    uint32_t step, skips;
};

static uintptr_t next_owner(void *context, uint32_t *weight) {
    struct owners *owners = context;
    *weight = owners->step;
    while ((owners->thread = thread_after(owners->thread))) {
        if (owners->skips++ % owners->step != 0)
            continue;
        /* A thread that has ended can leave the address of its JavaThread behind. */
        uintptr_t vm_thread = owners->thread->vm_thread;
        if (vm_thread && hotspot_thread_id(backend_hotspot_vm, vm_thread) == owners->thread->tid)
            return vm_thread;
    }
    return 0;
}

bool frozen_list(struct listing *listing, uint64_t turn) {
    struct owners owners = {.step = (uint32_t)threads_count() / MOST_OWNERS + 1,
                            .skips = (uint32_t)hash_word(turn) / 2};
    return containers_list(listing, turn, next_owner, &owners);
}

static uintptr_t continuation_of(struct heap_reader *heap, const struct listed_thread *thread) {
    return heap_field(heap, thread->object.address, heap->layout->thread_continuation);
}

/* Each word is hashed by itself, so that the multiplications overlap. */
static uint64_t hash_words(uint64_t hash, const uint64_t *words, size_t count) {
    uint64_t sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += hash_word(words[i] + i * UINT64_C(0x9e3779b97f4a7c15));
    return hash_word(hash ^ sum);
}

static int64_t latest_time_in(const uint64_t *words, size_t count, uint64_t now) {
    uint64_t latest = 0;
    for (size_t i = 0; i < count; i++)
        latest = words[i] <= now && words[i] > latest ? words[i] : latest;
    return (int64_t)latest;
}

/* Returns how many words are left of `most`. */
static size_t mark_chunk(struct chunk_bounds bounds, size_t most, struct frozen_marks *marks) {
    for (uintptr_t at = bounds.top - WORD; at < bounds.end && most > 0;) {
        uint64_t words[PIECE_WORDS];
        size_t count = smaller(smaller((bounds.end - at) / WORD, PIECE_WORDS), most);
        if (peek_bytes(at, words, count * WORD) != count * WORD)
            return 0;
        if (marks->top == 0) {
            marks->top = hash_words(bounds.end - bounds.top, words, smaller(count, GLANCE_WORDS));
            marks->latest_time = marks->time ? latest_time_in(words, count, marks->time) : 0;
        }
        marks->whole = hash_words(marks->whole, words, count);
        at += count * WORD;
        most -= count;
    }
    return most;
}

enum frozen_result frozen_mark(const struct listing *listing, const struct listed_thread *thread,
                               bool is_glance, struct frozen_marks *marks) {
    struct heap_reader heap = listing_reader(listing, thread);
    *marks = (struct frozen_marks){.time = is_glance ? 0 : clock_now(CLOCK_MONOTONIC),
                                   .collections = heap.collections};
    marks->state = listing_state(listing, thread);
    if (marks->state == VIRTUAL_ELSEWHERE)
        return heap_end(&heap) ? FROZEN_ELSEWHERE : FROZEN_MOVED;
    size_t left = is_glance ? GLANCE_WORDS : MOST_WORDS;
    uintptr_t chunk =
        heap_field(&heap, continuation_of(&heap, thread), heap.layout->continuation_tail);
    for (unsigned count = 0; chunk && count < MOST_CHUNKS; count++) {
        left = mark_chunk(heap_chunk_bounds(heap.layout, chunk), left, marks);
        chunk = left ? heap_field(&heap, chunk, heap.layout->chunk_parent) : 0;
    }
    marks->whole = is_glance ? 0 : marks->whole;
    bool is_still = listing_state(listing, thread) == marks->state;
    return !heap_end(&heap) ? FROZEN_MOVED : is_still ? FROZEN_READ : FROZEN_CHANGED;
}

void frozen_describe_unread(const struct listed_thread *thread, enum virtual_state state,
                            struct frozen_thread *read) {
    static const uint8_t states[] = {[VIRTUAL_RUNNABLE] = THREAD_STATE_RUNNABLE,
                                     [VIRTUAL_PARKED] = THREAD_STATE_PARKED,
                                     [VIRTUAL_BLOCKED] = THREAD_STATE_BLOCKED,
                                     [VIRTUAL_WAITING] = THREAD_STATE_WAITING};
    read->name[0] = '\0';
    read->sample = (struct sample){.event = EVENT_WALL, .state = states[state]};
    read->observation = (struct observation){
        .sample = &read->sample,
        .stack = {.end = WALK_FROZEN_FRAMES,
                  .virtual_thread = read->name,
                  .virtual_thread_id = thread->id},
        .modules = lane_reader_modules(),
        .lane = LANE_LIMIT,
    };
}

static void copy_labels(const struct listed_thread *thread, struct frozen_thread *read) {
    const struct label_store *store = label_store;
    uint32_t block = store ? labels_block_of_virtual_thread(store, thread->id) : 0;
    const char *labels = capture_read_block(store, block, &read->sample);
    if (!labels)
        return;
    size_t size = read->sample.text_sizes[TEXT_LABELS];
    memcpy(read->labels, labels, size - 1);
    read->labels[size - 1] = '\0';
    read->observation.texts[TEXT_LABELS] = read->labels;
}

static void take_stack(struct frozen_reader *reader, const struct trace *trace,
                       struct observation *observation) {
    if (reader->trace.failed)
        buffer_free(&reader->trace);
    buffer_truncate(&reader->trace, 0);
    for (size_t i = 0; i < COUNT_OF(trace->pieces); i++)
        buffer_append(&reader->trace, trace->pieces[i].bytes, trace->pieces[i].size);
    if (reader->trace.failed)
        return;
    walker_trace_delivered(reader->walker);
    struct stack stack;
    trace_reader_read(reader->traces, reader->trace.data, reader->trace.size, &stack);
    observation->generation =
        (uint64_t)reader->number << 32 | trace_reader_generation(reader->traces);
    /* One that has yet to run for the first time has no frames. */
    bool is_new = stack.depth == 0 && observation->sample->state == THREAD_STATE_RUNNABLE;
    if (stack.end == WALK_FROZEN_FRAMES ||
        (stack.end == WALK_ROOT && !is_new && !virtual_stack_is_whole(&stack)))
        return;
    observation->stack.frames = stack.frames;
    observation->stack.depth = stack.depth;
    observation->stack.end = stack.end;
}

enum frozen_result frozen_read(struct frozen_reader *reader, const struct listed_thread *thread,
                               const struct frozen_marks *marks, struct frozen_thread *read) {
    frozen_describe_unread(thread, marks->state, read);
    struct heap_reader heap = listing_reader(reader->listing, thread);
    const struct walk_request request = {.max_depth = capture_state.depth,
                                         .wants_lines = capture_state.wants_lines};
    struct trace trace;
    walker_walk_frozen(reader->walker, &request, &heap, continuation_of(&heap, thread), &trace);
    if (capture_state.thread_naming != NAMING_NONE)
        heap_thread_name(&heap, thread->object.address, read->name, sizeof read->name);
    copy_labels(thread, read);
    read->sample.span = span_of_virtual_thread(thread->id);

    struct frozen_marks after;
    enum frozen_result result = frozen_mark(reader->listing, thread, false, &after);
    if (result == FROZEN_MOVED || !heap_end(&heap))
        return FROZEN_MOVED;
    if (result != FROZEN_READ || after.state != marks->state || after.whole != marks->whole)
        return FROZEN_CHANGED;
    take_stack(reader, &trace, &read->observation);
    if (marks->state == VIRTUAL_PARKED && virtual_stack_is_sleeping(&read->observation.stack))
        read->sample.state = THREAD_STATE_SLEEPING;
    return FROZEN_READ;
}
