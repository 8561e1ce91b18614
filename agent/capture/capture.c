#include "agent/capture/capture.h"

#include "agent/base/doorbell.h"
#include "agent/capture/stack_room.h"
#include "agent/jvm/backend.h"
#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "arch/host.h"
#include "support/clock.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LONGEST_TEXT = 4096,
    /* Reading the clock is a noticeable part of a short walk, so few are timed. */
    TIMED_EVERY = 16,
    /* Anything longer was preemption, not work, unless it happens again. */
    LONGEST_WALK = 500 * MICROSECOND,
    NAME_LIFETIME_BITS = 28,
    WAKE_DRAIN_AT = 128 << 10,
};

HOT_DATA struct capture_state capture_state;

struct texts {
    const char *text[TEXT_COUNT];
    char name[TEXT_CELL_SIZE];
};

static const char *thread_name(const struct thread *thread, struct texts *texts) {
    const struct backend *backend = backend_in_use;
    if (backend->thread_name && backend->thread_name(thread, texts->name, sizeof texts->name))
        return texts->name;
    const struct text_cell *name = thread->name;
    if (name && text_cell_get(name)[0])
        return text_cell_get(name);
    return syscall(SYS_prctl, PR_GET_NAME, texts->name) == 0 ? texts->name : NULL;
}

static uint32_t label_block_of(const struct thread *thread, const struct label_store *store) {
    const struct backend *backend = backend_in_use;
    uint64_t id =
        store->has_virtual_threads && backend->java_thread_id ? backend->java_thread_id(thread) : 0;
    uint32_t block = id ? labels_block_of_virtual_thread(store, id) : 0;
    return block ? block : thread->label_block;
}

HOT_CODE const char *capture_read_block(const struct label_store *store, uint32_t block,
                                        struct sample *sample) {
    uint16_t size =
        block ? (uint16_t)smaller(store->blocks[block].size, sizeof store->blocks->text) : 0;
    sample->text_sizes[TEXT_LABELS] = size;
    return size ? store->blocks[block].text : NULL;
}

static struct log_span span_of(const struct thread *thread) {
    const struct backend *backend = backend_in_use;
    bool needs_id = span_cells_have_virtual_threads() && backend->java_thread_id;
    return span_of_thread(thread, needs_id ? backend->java_thread_id(thread) : 0);
}

static uint16_t size_of_text(const char *text) {
    return text ? (uint16_t)(strnlen(text, LONGEST_TEXT) + 1) : 0;
}

/* Reading a name costs several cache misses, so the drain thread remembers it. It is sent again
 * after a quarter of a second, and through each new lane, since lanes are read in any order. */
static bool is_name_due(const struct lane *lane, struct capture *capture, uint16_t *stamp) {
    enum thread_naming naming = capture_state.thread_naming;
    *stamp =
        (uint16_t)(0x8000 | capture->sample.time >> NAME_LIFETIME_BITS << LANE_BITS | lane->number);
    return naming == NAMING_EXACT ||
           (naming == NAMING_RECENT && capture->thread->name_stamp != *stamp);
}

/* Returns the size of all that comes before the trace. */
static size_t gather_texts(struct capture *capture, bool has_name, struct texts *texts) {
    uint16_t *sizes = capture->sample.text_sizes;
    texts->text[TEXT_THREAD_NAME] = has_name ? thread_name(capture->thread, texts) : NULL;
    sizes[TEXT_THREAD_NAME] = size_of_text(texts->text[TEXT_THREAD_NAME]);
    texts->text[TEXT_CLASS] = capture->class_signature;
    sizes[TEXT_CLASS] = size_of_text(capture->class_signature);
    texts->text[TEXT_KERNEL] = capture->kernel_depth ? (const char *)capture->kernel_frames : NULL;
    sizes[TEXT_KERNEL] = capture->kernel_depth ? capture->kernel_depth * sizeof(uint64_t) + 1 : 0;
    const struct label_store *store = label_store;
    texts->text[TEXT_LABELS] = capture_read_block(
        store, LIKELY(!store) ? 0 : label_block_of(capture->thread, store), &capture->sample);

    size_t size = sizeof(struct sample);
    for (size_t i = 0; i < TEXT_COUNT; i++)
        size += sizes[i];
    return align_up(size, sizeof(uint64_t));
}

static bool write_record(struct lane *lane, struct capture *capture, const struct trace *trace) {
    struct ring *ring = &lane->ring;
    struct texts texts;
    uint16_t name_stamp;
    bool has_name = is_name_due(lane, capture, &name_stamp);
    size_t trace_offset = gather_texts(capture, has_name, &texts);
    char *record = ring_reserve(ring, trace_offset + trace->size);
    if (!record)
        return false;
    if (has_name)
        capture->thread->name_stamp = name_stamp;

    memcpy(record, &capture->sample, sizeof capture->sample);
    char *at = record + sizeof capture->sample;
    for (size_t i = 0; i < TEXT_COUNT; i++) {
        size_t size = capture->sample.text_sizes[i];
        if (texts.text[i]) {
            memcpy(at, texts.text[i], size - 1);
            at[size - 1] = '\0';
            at += size;
        }
    }
    at = record + trace_offset;
    for (size_t i = 0; i < COUNT_OF(trace->pieces); i++) {
        if (trace->pieces[i].size)
            memcpy(at, trace->pieces[i].bytes, trace->pieces[i].size);
        at += trace->pieces[i].size;
    }
    ring_publish(ring);
    return true;
}

/* Not inlined, so that its frame is not there before the room for it is known. */
HOT_CODE __attribute__((noinline)) static bool walk_into(struct lane *lane, struct capture *capture,
                                                         uint32_t depth) {
    struct registers registers;
    if (capture->ucontext)
        host_registers_from_context(capture->ucontext, &registers);
    else
        host_registers_here(&registers);

    struct trace_request request = {
        .walk =
            {
                .registers = &registers,
                .stack = stack_to_walk(capture->thread, registers.value[host_cpu()->sp]),
                .vm_thread = capture->thread->vm_thread,
                .max_depth = depth,
                .java_only = !capture->ucontext && !capture->wants_native_frames,
                .wants_lines = capture_state.wants_lines,
                .wants_virtual_thread_name = capture_state.thread_naming != NAMING_NONE,
            },
        .thread = capture->thread,
        .is_cpu_sample = capture->is_cpu_sample,
        .ucontext = capture->ucontext,
        .jni = capture->jni,
    };
    struct trace trace = {0};
    lane->backend->trace(lane->tracer, &request, &trace);
    if (!write_record(lane, capture, &trace))
        return false;
    capture->is_urgent = trace.awaits_rules;
    lane->backend->trace_delivered(lane->tracer);
    return true;
}

/* With so little stack, not even a guarded read may be risked. */
static bool write_without_stack(struct ring *ring, const struct sample *sample) {
    struct sample *record = ring_reserve(ring, sizeof *record);
    if (!record)
        return false;
    *record = *sample;
    ring_publish(ring);
    return true;
}

static bool capture_into(struct lane *lane, struct capture *capture, uint32_t depth) {
    __builtin_prefetch(lane->tracer);
    __builtin_prefetch((const void *)capture->thread->vm_thread);
    ring_fetch_head(&lane->ring);
    if (!capture->sample.time)
        capture->sample.time = clock_now(CLOCK_MONOTONIC);
    if (UNLIKELY(!stack_has_room(capture->thread, capture->ucontext)))
        return write_without_stack(&lane->ring, &capture->sample);
    if (span_cells)
        capture->sample.span = span_of(capture->thread);
    struct pacing *pacing = &capture->thread->pacing;
    bool is_due = ++lane->walks % TIMED_EVERY == 0;
    if (LIKELY(!is_due && !pacing->slow_walk))
        return walk_into(lane, capture, depth);

    int64_t start = clock_now(CLOCK_MONOTONIC);
    bool is_written = walk_into(lane, capture, depth);
    int64_t end = clock_now(CLOCK_MONOTONIC);
    int64_t proven = capture->ucontext ? pacing_note_walk(pacing, start, end) : 0;
    if (is_due)
        lane->busy_time += TIMED_EVERY * smaller(end - start, larger(proven, LONGEST_WALK));
    return is_written;
}

void capture_drop(unsigned event, uint64_t weight) {
    capture_state.dropped[event].weight += weight;
    capture_state.dropped[event].samples++;
}

HOT_CODE bool capture_sample(struct capture *capture) {
    uint32_t depth = atomic_load_explicit(&capture_state.depth, memory_order_acquire);
    if (depth == 0)
        return false;
    capture->sample.tid = capture->thread->tid;
    capture->sample.thread = capture->thread->number;

    struct lane *lane = lanes_claim(&capture_state.lanes, &capture->thread->lane);
    bool is_written = false;
    if (LIKELY(lane)) {
        /* One that has been replaced cannot be trusted, even until the lane gets the new one. */
        is_written = lane->backend == backend_in_use && capture_into(lane, capture, depth);
        capture->is_urgent |=
            ring_used(&lane->ring) >= smaller(lane->ring.capacity / 4, WAKE_DRAIN_AT);
        lane_release(lane);
    }
    if (UNLIKELY(!is_written))
        capture_drop(capture->sample.event, capture->sample.weight);
    if (UNLIKELY(!is_written || capture->is_urgent))
        doorbell_ring();
    else
        doorbell_ring_if_idle();
    return is_written;
}
