#include "agent/jvm/portable/portable.h"

#include "agent/jvm/portable/method_cache.h"
#include "agent/jvm/portable/splice.h"
#include "agent/jvm/portable/stack_thread.h"
#include "arch/host.h"

#include <stdlib.h>

struct reader {
    struct modules *modules;
    struct trace_reader *native_reader;
    uint32_t native_generation;
    struct catalog *catalogs[SOURCE_COUNT]; /* those that the ids in use belong to */
    uint32_t generation;
    struct channel *channel_to_pop; /* whose first reply the last stack came from */

    /* These hold one stack. */
    const struct frame **frames;
    size_t capacity;
    struct frame *renumbered;
    size_t renumbered_capacity;
    struct buffer symbol;
    struct buffer bound_symbol;
};

void *portable_reader_new(struct modules *modules) {
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return NULL;
    reader->modules = modules;
    if ((reader->native_reader = trace_reader_new(host_cpu(), modules)))
        return reader;
    free(reader);
    return NULL;
}

void portable_reader_free(void *context) {
    struct reader *reader = context;
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        catalog_release(reader->catalogs[i]);
    trace_reader_free(reader->native_reader);
    free(reader->frames);
    free(reader->renumbered);
    buffer_free(&reader->symbol);
    buffer_free(&reader->bound_symbol);
    free(reader);
}

size_t portable_reader_memory(const void *context) {
    const struct reader *reader = context;
    return sizeof *reader + trace_reader_memory(reader->native_reader) +
           reader->capacity * sizeof(void *) + reader->renumbered_capacity * sizeof(struct frame);
}

static enum code_owner owner_of(void *context, const struct frame *frame) {
    const struct reader *reader = context;
    return code_owner_of(modules_file_name(reader->modules, frame->native.module));
}

static bool name_function(struct reader *reader, struct native_address address,
                          struct buffer *name) {
    if (name->failed)
        buffer_free(name);
    buffer_truncate(name, 0);
    modules_append_name(reader->modules, address, name);
    return name->size > 0 && !name->failed;
}

static bool implements(void *context, const struct frame *frame,
                       const struct named_method *method) {
    struct reader *reader = context;
    if (!name_function(reader, frame->native, &reader->symbol))
        return false;
    if (jni_name_matches(reader->symbol.data, &method->names))
        return true;
    struct native_site bound;
    return method->function &&
           modules_resolve(reader->modules, method->function, &bound) != NATIVE_NO_MODULE &&
           bound.address.module == frame->native.module &&
           name_function(reader, bound.address, &reader->bound_symbol) &&
           strcmp(reader->symbol.data, reader->bound_symbol.data) == 0;
}

static struct stack read_native(struct reader *reader, const void *bytes, size_t size) {
    struct stack stack = {.end = WALK_LOW_STACK};
    if (size == 0)
        return stack;
    trace_reader_read(reader->native_reader, bytes, size, &stack);
    uint32_t generation = trace_reader_generation(reader->native_reader);
    reader->generation += generation != reader->native_generation;
    reader->native_generation = generation;
    return stack;
}

static struct stack accept_reply(struct reader *reader, const struct stack_reply *reply,
                                 enum frame_source source) {
    if (reply->catalog) {
        reader->generation += reply->catalog != reader->catalogs[source];
        catalog_release(reader->catalogs[source]);
        reader->catalogs[source] = reply->catalog;
    }
    const char *name = (const char *)(reply->frames + reply->depth);
    return (struct stack){.frames = reply->frames,
                          .depth = reply->depth,
                          .end = reply->end,
                          .gap = reply->gap,
                          .virtual_thread = reply->is_on_virtual_thread ? name : NULL,
                          .virtual_thread_id = reply->virtual_thread_id};
}

/* Replies that came after their reader had given up are thrown away here. */
static const struct stack_reply *find_reply(struct channel *channel, uint32_t number) {
    size_t size;
    const struct stack_reply *reply;
    while ((reply = ring_front(&channel->replies, &size)) &&
           (int32_t)(reply->number - number) < 0) {
        catalog_release(reply->catalog);
        ring_pop(&channel->replies);
    }
    return reply && reply->number == number ? reply : NULL;
}

static struct stack await_java(struct reader *reader, const struct trace_start *start,
                               enum java_timing *timing) {
    bool is_in_time = stack_thread_await(start->channel, start->number, start->sent_at);
    const struct stack_reply *reply = find_reply(start->channel, start->number);
    if (!reply)
        return (struct stack){.end = is_in_time ? WALK_OVERLOADED : WALK_NO_JAVA_FRAMES};
    reader->channel_to_pop = start->channel;
    *timing = reply->timing;
    return accept_reply(reader, reply, SOURCE_STACK_THREAD);
}

static void renumber_native_frames(struct reader *reader, uint32_t depth) {
    struct frame *copy = reader->renumbered;
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = reader->frames[i];
        if (!frame || frame_is_java(frame) || frame->id == FRAME_NO_ID)
            continue;
        *copy = *frame;
        copy->id = frame->id * SOURCE_COUNT + SOURCE_WALKER;
        reader->frames[i] = copy++;
    }
}

static struct stack join(struct reader *reader, const struct stack *native,
                         const struct stack *java, enum java_timing timing) {
    size_t most = (size_t)native->depth + java->depth + 1;
    if (!array_reserve(&reader->frames, &reader->capacity, most, sizeof(void *)) ||
        !array_reserve(&reader->renumbered, &reader->renumbered_capacity, native->depth + 1,
                       sizeof *reader->renumbered))
        return (struct stack){.end = WALK_OVERLOADED};
    const struct native_facts facts = {owner_of, implements, reader};
    struct stack stack = splice_stacks(native, java, timing, &facts, reader->frames);
    renumber_native_frames(reader, stack.depth);
    return stack;
}

uint32_t portable_read(void *context, const void *bytes, size_t size, struct stack *stack) {
    struct reader *reader = context;
    if (reader->channel_to_pop)
        ring_pop(&reader->channel_to_pop->replies);
    reader->channel_to_pop = NULL;

    const struct trace_start *start = bytes;
    if (start->java_part == JAVA_PART_FOLLOWS) {
        *stack = accept_reply(reader, (const struct stack_reply *)(start + 1), SOURCE_CALLBACK);
        return reader->generation;
    }
    struct stack native = read_native(reader, start + 1, size - sizeof *start);
    struct stack java = {.end = start->end};
    enum java_timing timing = JAVA_LATER;
    if (start->java_part == JAVA_PART_REQUESTED)
        java = await_java(reader, start, &timing);
    *stack = join(reader, &native, &java, timing);
    return reader->generation;
}
