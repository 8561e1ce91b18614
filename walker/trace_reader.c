/* Turns a walker's traces back into stacks, keeping the definitions that they bring. */
#include "support/arena.h"
#include "support/buffer.h"
#include "walker/core/trace_format.h"
#include "walker/hotspot/stub_names.h"
#include "walker/native/slice.h"
#include "walker/walker.h"

#include <stdlib.h>

struct known_site {
    const struct frame *frames; /* NULL if there was no memory to keep them */
    uint16_t count;
    bool is_plumbing;
};

struct trace_reader {
    const struct cpu *cpu;
    struct modules *modules;
    struct stub_names stub_names;
    uint32_t generation;
    uint32_t frame_count;
    struct arena definitions;
    struct known_site *sites;
    size_t site_count, site_capacity;
    const struct java_method **methods;
    size_t method_count, method_capacity;
    /* These hold one stack. */
    struct arena scratch;
    struct frame leaf;
    const struct frame **frames;
    size_t depth, frame_capacity;
    size_t plumbing;
    bool is_overloaded;
    struct buffer thread_name;
};

struct trace_reader *trace_reader_new(const struct cpu *cpu, struct modules *modules) {
    struct trace_reader *reader = calloc(1, sizeof *reader);
    if (reader) {
        reader->cpu = cpu;
        reader->modules = modules;
    }
    return reader;
}

void trace_reader_free(struct trace_reader *reader) {
    if (!reader)
        return;
    arena_free(&reader->definitions);
    arena_free(&reader->scratch);
    free(reader->sites);
    free(reader->methods);
    free(reader->frames);
    buffer_free(&reader->thread_name);
    free(reader);
}

size_t trace_reader_memory(const struct trace_reader *reader) {
    return sizeof *reader + reader->definitions.size + reader->scratch.size +
           reader->site_capacity * sizeof *reader->sites +
           (reader->method_capacity + reader->frame_capacity) * sizeof(void *);
}

uint32_t trace_reader_generation(const struct trace_reader *reader) {
    return reader->generation;
}

static void start_afresh(struct trace_reader *reader) {
    arena_free(&reader->definitions);
    reader->site_count = reader->method_count = NO_ID + 1;
    reader->frame_count = 0;
    reader->generation++;
}

/* Where an array cannot grow, the ids past its end stay unknown, and so do those in any gap. */
static void *place_for(void *array_address, size_t *capacity, size_t id, size_t item_size) {
    size_t before = *capacity;
    if (!array_reserve(array_address, capacity, id + 1, item_size))
        return NULL;
    char *array;
    memcpy(&array, array_address, sizeof array);
    memset(array + before * item_size, 0, (*capacity - before) * item_size);
    return array + id * item_size;
}

static const char *after(const char *text) {
    return text + strlen(text) + 1;
}

static void define_method(struct trace_reader *reader, struct definition definition,
                          const char *content) {
    const struct java_method **place = place_for(&reader->methods, &reader->method_capacity,
                                                 reader->method_count++, sizeof *place);
    if (!place)
        return;
    struct java_method *method = arena_take(&reader->definitions, sizeof *method + definition.size);
    *place = method;
    if (!method)
        return;
    method->class_name = memcpy(method + 1, content, definition.size);
    method->name = after(method->class_name);
    method->signature = after(method->name);
    method->source_file = after(method->signature);
    method->is_hidden = definition.detail;
}

static bool fill_java(const struct trace_reader *reader, struct definition definition,
                      const char *content, struct frame *frames, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct scope scope;
        memcpy(&scope, content + i * sizeof scope, sizeof scope);
        frames[i].line = scope.line;
        frames[i].method_number = scope.method;
        frames[i].kind = i + 1 < count ? FRAME_INLINED : definition.detail;
        frames[i].method =
            scope.method < reader->method_capacity ? reader->methods[scope.method] : NULL;
        if (!frames[i].method)
            return false;
    }
    return true;
}

static bool fill_stub(struct trace_reader *reader, const char *content, struct frame *frame) {
    struct stub_origin origin;
    memcpy(&origin, content, sizeof origin);
    char name[LONGEST_STUB_NAME + 1];
    stub_name(&reader->stub_names, reader->modules, origin, content + sizeof origin, name);
    size_t size = strlen(name) + 1;
    char *kept = arena_take(&reader->definitions, size);
    frame->kind = FRAME_STUB;
    frame->stub_name = kept ? memcpy(kept, name, size) : NULL;
    return kept != NULL;
}

/* Whether the code is of the kind that starts every Java thread, rather than the application's. */
static bool is_plumbing(struct modules *modules, struct native_address address) {
    static const char *const libraries[] = {"libjvm.",    "libjli.", "libc.",   "libc-",
                                            "libpthread", "ld-musl", "libjsig."};
    const char *file = modules_file_name(modules, address.module);
    for (size_t i = 0; file && i < COUNT_OF(libraries); i++)
        if (strncmp(file, libraries[i], strlen(libraries[i])) == 0)
            return true;
    return false;
}

static void define_site(struct trace_reader *reader, struct definition definition,
                        const char *content) {
    struct known_site *site =
        place_for(&reader->sites, &reader->site_capacity, reader->site_count++, sizeof *site);
    if (!site)
        return;
    size_t count = definition.type == DEFINE_JAVA_SITE ? definition.size / sizeof(struct scope) : 1;
    struct frame *frames = arena_take(&reader->definitions, count * sizeof *frames);
    *site = (struct known_site){.count = (uint16_t)count};
    if (!frames)
        return;
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct frame){.id = reader->frame_count++, .kind = FRAME_NATIVE};
    if (definition.type == DEFINE_NATIVE_SITE) {
        memcpy(&frames->native, content, sizeof frames->native);
        site->is_plumbing = is_plumbing(reader->modules, frames->native);
    } else if (!(definition.type == DEFINE_STUB_SITE
                     ? fill_stub(reader, content, frames)
                     : fill_java(reader, definition, content, frames, count))) {
        return;
    }
    site->frames = frames;
}

static void read_definitions(struct trace_reader *reader, const char *at, const char *end) {
    while (at < end) {
        struct definition definition;
        memcpy(&definition, at, sizeof definition);
        at += sizeof definition;
        (definition.type == DEFINE_METHOD ? define_method : define_site)(reader, definition, at);
        at += align_up(definition.size, TRACE_ALIGNMENT);
    }
}

static bool add_frames(struct trace_reader *reader, const struct frame *frames, size_t count,
                       bool may_be_plumbing) {
    if (UNLIKELY(reader->depth + count > reader->frame_capacity) &&
        !array_reserve(&reader->frames, &reader->frame_capacity, reader->depth + count,
                       sizeof *reader->frames)) {
        reader->is_overloaded = true;
        return false;
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(reader->frames[reader->depth++] = frames ? frames + i : NULL);
    reader->plumbing = may_be_plumbing ? reader->plumbing + count : 0;
    return true;
}

static bool add_sliced_frame(void *context, struct native_address address) {
    struct trace_reader *reader = context;
    struct frame *frame = arena_take(&reader->scratch, sizeof *frame);
    if (!frame) {
        reader->is_overloaded = true;
        return false;
    }
    *frame = (struct frame){.id = FRAME_NO_ID, .kind = FRAME_NATIVE, .native = address};
    return add_frames(reader, frame, 1, is_plumbing(reader->modules, address));
}

static void add_leaf(struct trace_reader *reader, struct native_address address) {
    reader->leaf = (struct frame){.id = FRAME_NO_ID, .kind = FRAME_NATIVE, .native = address};
    add_frames(reader, &reader->leaf, 1, true);
}

/* Returns what follows the slice, or NULL if the rest of the trace is not to be trusted. */
static const char *add_slice(struct trace_reader *reader, const char *at, struct stack *stack) {
    struct slice_header slice;
    memcpy(&slice, at, sizeof slice);
    /* The ring aligns less strictly than a stack does. */
    void *words = arena_take(&reader->scratch, slice.size);
    enum walk_end end = WALK_OVERLOADED;
    if (words)
        end = slice_walk(reader->cpu, reader->modules, &slice,
                         memcpy(words, at + sizeof slice, slice.size), add_sliced_frame, reader);
    if (slice.resumed_at.sp != 0 && end != WALK_CONTINUES) {
        stack->end = end;
        return NULL;
    }
    if (slice.java_sp == 0 && slice.resumed_at.sp == 0) {
        stack->end = end;
    } else if (end != WALK_CONTINUES) {
        stack->gap = end;
        add_frames(reader, NULL, 1, false);
    }
    return at + sizeof slice + slice.size;
}

static void add_site(struct trace_reader *reader, site_id id) {
    const struct known_site *site = id < reader->site_capacity ? &reader->sites[id] : NULL;
    if (UNLIKELY(!site || !site->frames))
        reader->is_overloaded = true;
    else
        add_frames(reader, site->frames, site->count, site->is_plumbing);
}

/* The sites are cold by now, and this lets their misses overlap. */
static void fetch_sites(const struct trace_reader *reader, const site_id *ids, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < reader->site_capacity)
            __builtin_prefetch(&reader->sites[ids[i]]);
}

void trace_reader_read(struct trace_reader *reader, const void *bytes, size_t size,
                       struct stack *stack) {
    struct trace_header header;
    memcpy(&header, bytes, sizeof header);
    const char *definitions = (const char *)bytes + sizeof header;
    const site_id *ids = (const site_id *)(definitions + header.definitions_size);
    const char *slices = (const char *)ids + align_up(header.depth * sizeof *ids, TRACE_ALIGNMENT);
    if (header.flags & TRACE_STARTS_AFRESH)
        start_afresh(reader);
    read_definitions(reader, definitions, (const char *)ids);

    fetch_sites(reader, ids, header.depth);

    arena_free(&reader->scratch);
    reader->depth = reader->plumbing = 0;
    reader->is_overloaded = false;
    *stack = (struct stack){.end = header.end, .gap = header.gap};
    for (size_t i = 0; i < header.depth && slices && !reader->is_overloaded; i++) {
        if (ids[i] == SITE_OF_SLICE)
            slices = add_slice(reader, slices, stack);
        else if (ids[i] == SITE_OF_LEAF)
            add_leaf(reader, header.leaf);
        else if (ids[i] == SITE_OF_GAP)
            add_frames(reader, NULL, 1, false);
        else
            add_site(reader, ids[i]);
    }
    if (reader->is_overloaded)
        stack->end = WALK_OVERLOADED;
    stack->frames = reader->frames;
    stack->depth = (uint32_t)reader->depth;
    const struct frame *above = reader->plumbing < reader->depth
                                    ? reader->frames[reader->depth - reader->plumbing - 1]
                                    : NULL;
    if (above && frame_is_java(above) && stack->end == WALK_ROOT)
        stack->plumbing = (uint32_t)reader->plumbing;
    if (header.flags & TRACE_ON_VIRTUAL_THREAD) {
        size_t name_at = size - align_up(header.name_size, TRACE_ALIGNMENT);
        buffer_truncate(&reader->thread_name, 0);
        buffer_append(&reader->thread_name, (const char *)bytes + name_at, header.name_size);
        stack->virtual_thread = reader->thread_name.size ? reader->thread_name.data : "";
        stack->virtual_thread_id = header.virtual_thread_id;
    }
}
