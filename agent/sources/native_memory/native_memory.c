/* The events `nativemem` and `nativelive`: what native code allocates, and has not yet freed. */
#include "agent/profile/window.h"
#include "agent/sources/native_memory/hooks.h"
#include "agent/sources/native_memory/libraries.h"
#include "agent/sources/native_memory/mappings.h"
#include "agent/sources/native_memory/meter.h"
#include "agent/sources/source.h"

#include <pthread.h>

static void forget_all(void) {
    blocks_forget_listed();
    mappings_remove(NULL, SIZE_MAX / 2);
}

static bool is_running;

/* The hooks rely on how these two CPUs pass arguments and bind symbols. */
static bool prepare(int64_t interval, struct error *error) {
    (void)interval;
#if defined(__x86_64__) || defined(__aarch64__)
    (void)error;
    return true;
#else
    return fail(error, "nativemem needs x86-64 or AArch64");
#endif
}

/* Nothing is sampled until every library's `free` is hooked. A thread that was inside a hook at the
 * last stop may have left a block. */
static bool start(const struct source_setup *setup, struct error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, mappings_open);
    if (!is_running)
        forget_all();
    is_running = true;
    blocks_fit_budget();
    if (!libraries_start(error))
        return false;
    meters_set_interval(setup->rate);
    return true;
}

static void stop(JNIEnv *jni) {
    (void)jni;
    is_running = false;
    meters_set_interval(0);
    libraries_stop();
    forget_all();
}

static bool is_in_module(const struct frame *frame, uint32_t module) {
    return frame && frame->kind == FRAME_NATIVE && frame->native.module == module;
}

/* The agent stands between Java and this function, but what a library allocates is its own. */
static bool is_loading_library(struct modules *modules, const struct frame *frame) {
    struct buffer name = {0};
    if (frame && frame->kind == FRAME_NATIVE)
        modules_append_name(modules, frame->native, &name);
    bool is_loading = name.size && strcmp(name.data, "JVM_LoadLibrary") == 0;
    buffer_free(&name);
    return is_loading;
}

/* Makes the allocator's caller the leaf. False if the memory is for the agent. */
static bool cut_own_frames(struct modules *modules, struct stack *stack) {
    struct native_site hooks;
    if (modules_resolve(modules, hooks_start(), &hooks) == NATIVE_NO_MODULE)
        return true;
    const struct frame *const *frames = stack->frames;
    uint32_t agent = hooks.address.module, leaf = 0;
    while (leaf < stack->depth && is_in_module(frames[leaf], agent))
        leaf++;
    for (uint32_t i = leaf; i < stack->depth && !(frames[i] && frame_is_java(frames[i])); i++) {
        if (!is_in_module(frames[i], agent))
            continue;
        if (frames[i]->native.offset - hooks.address.offset < hooks_size())
            leaf = i + 1;
        else if (i > leaf && !is_loading_library(modules, frames[i - 1]))
            return false;
    }
    stack->frames += leaf;
    stack->depth -= leaf;
    stack->plumbing = (uint32_t)smaller(stack->plumbing, stack->depth);
    return true;
}

/* One walk serves both events. `nativelive` only learns the stack, and weighs it later. */
static void record(const struct observation *observation) {
    struct sample sample = *observation->sample;
    struct observation part = *observation;
    part.sample = &sample;
    if (!cut_own_frames(part.modules, &part.stack))
        return;
    sample.subject = (struct subject){0};
    windows_record(&part);
    if (!block_is_followed(observation->sample->subject))
        return;
    sample.subject = observation->sample->subject;
    sample.event = EVENT_NATIVELIVE;
    sample.weight = 0;
    windows_record(&part);
}

static void settle(void) {
    blocks_weigh(EVENT_NATIVELIVE);
}

static size_t memory(void) {
    return meters_memory() + blocks_memory() + mappings_memory();
}

const struct source nativemem_source = {
    .type = {.name = "nativemem",
             .help = "Also sample malloc, new and mmap, once in this many bytes (128k)",
             .unit = UNIT_BYTES,
             .rate_kind = RATE_SIZE,
             .default_rate = 128 << 10,
             .least_rate = 1},
    .prepare = prepare,
    .start = start,
    .stop = stop,
    .record = record,
    .memory = memory,
};

const struct source nativelive_source = {
    .type = {.name = "nativelive",
             .selection = SELECT_WITH_PARTNER,
             .partner = "nativemem",
             .unit = UNIT_BYTES,
             .traits = TRAIT_SNAPSHOT},
    .counts_without_samples = true,
    .settle = settle,
};
