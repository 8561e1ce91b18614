#include "agent/profile/spelling.h"

#include "agent/capture/lanes.h"
#include "agent/profile/naming.h"
#include "support/glob.h"

#include <stdlib.h>
#include <string.h>

/* What a frame of the walker's has become. */
struct spelled {
    uint32_t frame : 28;
    uint32_t is_known : 1;
    uint32_t is_hidden : 1;
    uint32_t is_included : 1;
    uint32_t is_excluded : 1;
};

enum {
    NO_ROOM = (1 << 28) - 1,
    /* The thread, the markers and the leaf; a label takes at least two bytes of its text. */
    EXTRA_FRAMES = 4,
};

struct table {
    struct spelled *spelled;
    size_t capacity;
};

struct lane_cache {
    struct table by_id;
    /* Much smaller, and enough unless the kind or the line of a Java frame is shown. */
    struct table by_method;
    uint64_t generation;
};

struct spelling {
    const struct options *options;
    struct lane_cache caches[LANE_LIMIT];
    struct buffer text;

    /* The stack in hand, leaf first until it is turned round. */
    struct profile *profile;
    uint32_t *frames;
    size_t capacity;
    size_t depth;
    bool is_included;
    bool is_excluded;
};

struct spelling *spelling_new(const struct options *options) {
    struct spelling *spelling = calloc(1, sizeof *spelling);
    if (spelling)
        spelling->options = options;
    return spelling;
}

static void clear_cache(struct lane_cache *cache) {
    free(cache->by_id.spelled);
    free(cache->by_method.spelled);
    *cache = (struct lane_cache){0};
}

void spelling_forget(struct spelling *spelling) {
    for (size_t i = 0; i < LANE_LIMIT; i++)
        clear_cache(&spelling->caches[i]);
}

void spelling_free(struct spelling *spelling) {
    if (!spelling)
        return;
    spelling_forget(spelling);
    buffer_free(&spelling->text);
    free(spelling->frames);
    free(spelling);
}

size_t spelling_memory(const struct spelling *spelling) {
    size_t total = sizeof *spelling + spelling->capacity * sizeof *spelling->frames;
    for (size_t i = 0; i < LANE_LIMIT; i++)
        total += (spelling->caches[i].by_id.capacity + spelling->caches[i].by_method.capacity) *
                 sizeof(struct spelled);
    return total;
}

static bool matches_any(const struct option_list *patterns, const struct buffer *text) {
    for (size_t i = 0; i < patterns->count; i++) {
        if (glob_match_frame(patterns->items[i], text->data, text->size))
            return true;
    }
    return false;
}

/* Interns the text that has been put together, and empties it. */
static struct spelled take_text(struct spelling *spelling, enum profile_kind kind, const char *file,
                                uint32_t line) {
    struct buffer *text = &spelling->text;
    if (text->failed) {
        buffer_free(text);
        return (struct spelled){.frame = NO_ROOM};
    }
    uint32_t frame = profile_intern(spelling->profile, text->data, text->size, kind, file, line);
    struct spelled spelled = {.frame = smaller(frame, NO_ROOM),
                              .is_known = true,
                              .is_included = matches_any(&spelling->options->include, text),
                              .is_excluded = matches_any(&spelling->options->exclude, text)};
    buffer_truncate(text, 0);
    return spelled;
}

static void push(struct spelling *spelling, struct spelled spelled) {
    spelling->frames[spelling->depth++] = spelled.frame == NO_ROOM ? PROFILE_NONE : spelled.frame;
    spelling->is_included |= spelled.is_included;
    spelling->is_excluded |= spelled.is_excluded;
}

static void push_text(struct spelling *spelling, enum profile_kind kind) {
    push(spelling, take_text(spelling, kind, NULL, 0));
}

static void push_marker(struct spelling *spelling, enum walk_end end) {
    naming_append_walk_end(end, &spelling->text);
    push_text(spelling, KIND_MARKER);
}

static enum profile_kind kind_of(const struct frame *frame, const struct buffer *name) {
    static const enum profile_kind kinds[] = {
        [FRAME_INTERPRETED] = KIND_INTERPRETED,
        [FRAME_C1] = KIND_C1,
        [FRAME_COMPILED] = KIND_COMPILED,
        [FRAME_INLINED] = KIND_INLINED,
        [FRAME_STUB] = KIND_STUB,
        [FRAME_NATIVE] = KIND_NATIVE,
    };
    bool is_cpp = frame->kind == FRAME_NATIVE && name->size && strstr(name->data, "::");
    return is_cpp ? KIND_CPP : kinds[frame->kind];
}

static struct spelled spell_frame(struct spelling *spelling, struct modules *modules,
                                  const struct frame *frame) {
    const struct options *options = spelling->options;
    if (naming_hides(&options->naming, frame) ||
        (options->cstack == CSTACK_NO && frame->kind == FRAME_NATIVE))
        return (struct spelled){.is_known = true, .is_hidden = true};

    naming_append_frame(&options->naming, modules, frame, &spelling->text);
    enum profile_kind kind = kind_of(frame, &spelling->text);
    if (!frame_is_java(frame))
        return take_text(spelling, kind, NULL, 0);
    /* A frame for each tier would multiply the tree's nodes, for a difference that is not shown. */
    return take_text(spelling, options->naming.annotate ? kind : KIND_JAVA,
                     frame->method->source_file, options->naming.lines ? frame->line : 0);
}

static inline struct spelled recall_or_spell(struct spelling *spelling, struct table *table,
                                             uint32_t id, struct modules *modules,
                                             const struct frame *frame) {
    size_t old = table->capacity;
    if (LIKELY(id < old && table->spelled[id].is_known))
        return table->spelled[id];
    struct spelled spelled = spell_frame(spelling, modules, frame);
    if (id != FRAME_NO_ID &&
        array_reserve(&table->spelled, &table->capacity, id + 1, sizeof spelled)) {
        memset(table->spelled + old, 0, (table->capacity - old) * sizeof spelled);
        table->spelled[id] = spelled;
    }
    return spelled;
}

/* Returns how the stack ends, given the session's own depth limit. */
static enum walk_end push_frames(struct spelling *spelling, struct modules *modules,
                                 const struct observation *observation) {
    const struct stack *stack = &observation->stack;
    const struct options *options = spelling->options;
    struct lane_cache *cache = &spelling->caches[observation->lane];
    if (stack->depth > 0 && cache->generation != observation->generation) {
        clear_cache(cache);
        cache->generation = observation->generation;
    }

    bool goes_by_method = !options->naming.lines && !options->naming.annotate;
    size_t limit = spelling->depth + options->depth;
    uint32_t depth = stack->depth - (options->cstack == CSTACK_VMX ? 0 : stack->plumbing);
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = stack->frames[i];
        struct spelled spelled = {.is_hidden = options->cstack == CSTACK_NO};
        if (LIKELY(frame)) {
            bool is_method = goes_by_method && frame->method_number != 0;
            spelled = recall_or_spell(spelling, is_method ? &cache->by_method : &cache->by_id,
                                      is_method ? frame->method_number : frame->id, modules, frame);
        }

        if (spelled.is_hidden)
            continue;
        if (spelling->depth == limit)
            return WALK_TRUNCATED;
        if (frame)
            push(spelling, spelled);
        else
            push_marker(spelling, stack->gap);
    }
    return stack->end;
}

static void push_leaf(struct spelling *spelling, const struct observation *observation) {
    const char *leaf = observation->texts[TEXT_LEAF];
    if (!leaf)
        return;
    if (observation->sample->event == EVENT_WALL) {
        buffer_append_text(&spelling->text, leaf);
        push_text(spelling, KIND_STATE);
    } else {
        naming_append_class(&spelling->options->naming, leaf, &spelling->text);
        push_text(spelling, KIND_CLASS);
    }
}

static void reverse(uint32_t *frames, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        uint32_t kept = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = kept;
    }
}

static const char *after(const char *text, const char *end) {
    return text < end ? text + strlen(text) + 1 : end;
}

static bool is_overridden(const char *key, const char *end) {
    for (const char *later = key; (later = after(after(later, end), end)) < end;) {
        if (strcmp(later, key) == 0)
            return true;
    }
    return false;
}

static void push_labels(struct spelling *spelling, const struct observation *observation) {
    const char *key = observation->texts[TEXT_LABELS];
    if (!key)
        return;
    const char *end = key + observation->sample->text_sizes[TEXT_LABELS];
    size_t first = spelling->depth;
    for (const char *value; (value = after(key, end)) < end; key = after(value, end)) {
        if (is_overridden(key, end))
            continue;
        naming_append_label(key, value, &spelling->text);
        push_text(spelling, KIND_LABEL);
    }
    reverse(spelling->frames + first, spelling->depth - first);
}

static void push_thread(struct spelling *spelling, const struct observation *observation) {
    if (observation->stack.virtual_thread)
        naming_append_virtual_thread(observation->stack.virtual_thread, &spelling->text);
    else
        naming_append_thread(observation->texts[TEXT_THREAD_NAME], observation->sample->tid,
                             &spelling->text);
    push_text(spelling, KIND_THREAD);
}

bool spelling_spell(struct spelling *spelling, struct profile *profile, struct modules *modules,
                    const struct observation *observation, struct spelled_stack *stack) {
    static const uint32_t no_room = PROFILE_NONE;
    size_t most =
        observation->stack.depth + observation->sample->text_sizes[TEXT_LABELS] / 2 + EXTRA_FRAMES;
    if (!array_reserve(&spelling->frames, &spelling->capacity, most, sizeof *spelling->frames)) {
        *stack = (struct spelled_stack){&no_room, 1};
        return true;
    }
    spelling->profile = profile;
    spelling->depth = 0;
    spelling->is_included = spelling->options->include.count == 0;
    spelling->is_excluded = false;

    push_leaf(spelling, observation);
    enum walk_end end = push_frames(spelling, modules, observation);
    if (end != WALK_ROOT) {
        push_marker(spelling, end);
    } else if (spelling->depth == 0) {
        buffer_append_text(&spelling->text, "[no_java_frames]");
        push_text(spelling, KIND_STATE);
    }
    push_labels(spelling, observation);
    if (spelling->options->threads)
        push_thread(spelling, observation);

    reverse(spelling->frames, spelling->depth);
    *stack = (struct spelled_stack){spelling->frames, spelling->depth};
    return spelling->is_included && !spelling->is_excluded;
}
