#include "agent/profile/frame_table.h"

#include "agent/profile/frame_names.h"
#include "output/samples/fold.h"
#include "support/glob.h"

#include <stdlib.h>
#include <string.h>

enum {
    NO_ROOM = (1 << 28) - 1,
    EXTRA_FRAMES = 2,       /* the class, and a marker */
    BYTES_FOR_A_LABEL = 80, /* beside its text */
};

/* What a frame of the walker's has become. */
struct named {
    uint32_t frame : 28;
    uint32_t is_known : 1;
    uint32_t is_hidden : 1;
    uint32_t matches : 2;
};

struct names {
    struct named *named;
    size_t capacity;
};

struct lane_names {
    struct names by_id;
    struct names by_method; /* much smaller, and enough without lines and kinds */
    uint64_t generation;
};

static void forget_names(struct lane_names *names) {
    free(names->by_id.named);
    free(names->by_method.named);
    *names = (struct lane_names){0};
}

static void forget_all_names(struct frame_table *table) {
    for (size_t i = 0; i < table->lane_count; i++)
        forget_names(&table->lanes[i]);
}

void frame_table_free(struct frame_table *table) {
    forget_all_names(table);
    free(table->lanes);
    buffer_free(&table->text);
    free(table->frames);
}

size_t frame_table_memory(const struct frame_table *table) {
    size_t total =
        table->capacity * sizeof *table->frames + table->lane_count * sizeof *table->lanes;
    for (size_t i = 0; i < table->lane_count; i++)
        total += (table->lanes[i].by_id.capacity + table->lanes[i].by_method.capacity) *
                 sizeof(struct named);
    return total;
}

void frame_table_give_up_detail(struct frame_table *table) {
    table->keeps_detail = false;
    forget_all_names(table);
}

static bool matches_any(const struct option_list *patterns, const struct buffer *text) {
    for (size_t i = 0; i < patterns->count; i++) {
        if (glob_match_frame(patterns->items[i], text->data, text->size))
            return true;
    }
    return false;
}

unsigned filter_match_of(const struct options *options, const struct buffer *text) {
    return (matches_any(&options->include, text) ? MATCHES_INCLUDE : 0) |
           (matches_any(&options->exclude, text) ? MATCHES_EXCLUDE : 0);
}

/* Interns the text that has been put together, and empties it. */
static struct named take_text(struct frame_table *table, enum profile_kind kind, const char *file,
                              uint32_t line) {
    const struct options *options = table->options;
    struct buffer *text = &table->text;
    if (text->failed) {
        buffer_free(text);
        return (struct named){.frame = NO_ROOM};
    }
    uint32_t frame = profile_intern(table->tree, text->data, text->size, kind, file, line);
    struct named named = {.frame = smaller(frame, NO_ROOM), .is_known = frame != PROFILE_NONE};
    if (options->include.count || options->exclude.count) {
        if (named.is_known) {
            buffer_truncate(text, 0);
            spell_frame_name(text, table->tree, &profile_frames(table->tree)[frame],
                             (struct spelling){.lines = options->naming.lines,
                                               .annotate = options->naming.annotate});
        }
        named.matches = filter_match_of(options, text);
    }
    buffer_truncate(text, 0);
    return named;
}

static uint32_t id_of(struct named named) {
    return named.frame == NO_ROOM ? PROFILE_NONE : named.frame;
}

static void push(struct frame_table *table, struct named named) {
    table->frames[table->depth++] = id_of(named);
    table->matches |= named.matches;
}

static void push_text(struct frame_table *table, enum profile_kind kind) {
    push(table, take_text(table, kind, NULL, 0));
}

static void push_marker(struct frame_table *table, enum walk_end end) {
    naming_append_walk_end(end, &table->text);
    push_text(table, KIND_MARKER);
}

static enum profile_kind kind_of(const struct frame *frame, const struct buffer *name) {
    static const enum profile_kind kinds[] = {
        [FRAME_INTERPRETED] = KIND_INTERPRETED, [FRAME_C1] = KIND_C1,
        [FRAME_COMPILED] = KIND_COMPILED,       [FRAME_JAVA] = KIND_JAVA,
        [FRAME_INLINED] = KIND_INLINED,         [FRAME_STUB] = KIND_STUB,
        [FRAME_NATIVE] = KIND_NATIVE,
    };
    bool is_cpp = frame->kind == FRAME_NATIVE && name->size && strstr(name->data, "::");
    return is_cpp ? KIND_CPP : kinds[frame->kind];
}

/* A frame for each tier and line multiplies the tree's nodes. */
static struct profile_frame details_of(const struct frame_table *table, const struct frame *frame) {
    const struct naming_style *style = &table->options->naming;
    return (struct profile_frame){
        .kind = table->keeps_detail || style->annotate ? kind_of(frame, &table->text) : KIND_JAVA,
        .line = table->keeps_detail || style->lines ? frame->line : 0};
}

static struct named name_frame(struct frame_table *table, struct modules *modules,
                               const struct frame *frame) {
    const struct options *options = table->options;
    if (naming_hides(&options->naming, frame) ||
        (options->cstack == CSTACK_NO && frame->kind == FRAME_NATIVE))
        return (struct named){.is_known = true, .is_hidden = true};
    naming_append_frame(&options->naming, modules, frame, &table->text);
    if (!frame_is_java(frame))
        return take_text(table, kind_of(frame, &table->text), NULL, 0);
    struct profile_frame details = details_of(table, frame);
    return take_text(table, details.kind, frame->method->source_file, details.line);
}

static inline bool knows(const struct names *names, uint32_t id) {
    return id < names->capacity && names->named[id].is_known;
}

static struct named remember(struct names *names, uint32_t id, struct named named) {
    if (id != FRAME_NO_ID &&
        array_grow_zeroed(&names->named, &names->capacity, id + 1, sizeof named))
        names->named[id] = named;
    return named;
}

static inline struct named name_by_method(struct frame_table *table, struct names *methods,
                                          struct modules *modules, const struct frame *frame) {
    return LIKELY(knows(methods, frame->method_number))
               ? methods->named[frame->method_number]
               : remember(methods, frame->method_number, name_frame(table, modules, frame));
}

/* Spelling a method costs far more than giving it another line or tier, but filters see those. */
static struct named name_in_detail(struct frame_table *table, struct names *methods,
                                   struct modules *modules, const struct frame *frame) {
    if (!frame->method_number || table->options->include.count || table->options->exclude.count)
        return name_frame(table, modules, frame);
    struct named named = name_by_method(table, methods, modules, frame);
    if (!named.is_known || named.is_hidden)
        return named;
    const struct profile_frame *spelled = &profile_frames(table->tree)[named.frame];
    struct profile_frame details = details_of(table, frame);
    details.name = spelled->name;
    details.file = spelled->file;
    uint32_t id = profile_intern_frame(table->tree, details);
    return (struct named){.frame = smaller(id, NO_ROOM), .is_known = id != PROFILE_NONE};
}

/* Returns how the stack ends, given the session's own depth limit. */
static enum walk_end push_frames(struct frame_table *table, const struct observation *observation) {
    const struct stack *stack = &observation->stack;
    const struct options *options = table->options;
    struct lane_names *names = &table->lanes[observation->lane];
    if (stack->depth > 0 && names->generation != observation->generation) {
        forget_names(names);
        names->generation = observation->generation;
    }
    bool goes_by_method =
        !table->keeps_detail && !options->naming.lines && !options->naming.annotate;
    size_t limit = table->depth + options->depth;
    uint32_t depth = stack->depth - (options->cstack == CSTACK_VMX ? 0 : stack->plumbing);
    for (uint32_t i = 0; i < depth; i++) {
        const struct frame *frame = stack->frames[i];
        struct named named = {.is_hidden = options->cstack == CSTACK_NO};
        if (frame && goes_by_method && frame->method_number)
            named = name_by_method(table, &names->by_method, observation->modules, frame);
        else if (LIKELY(frame && knows(&names->by_id, frame->id)))
            named = names->by_id.named[frame->id];
        else if (frame)
            named = remember(&names->by_id, frame->id,
                             name_in_detail(table, &names->by_method, observation->modules, frame));
        if (named.is_hidden)
            continue;
        if (table->depth == limit)
            return WALK_TRUNCATED;
        if (frame)
            push(table, named);
        else
            push_marker(table, stack->gap);
    }
    return stack->end;
}

static void push_stack(struct frame_table *table, const struct observation *observation) {
    if (observation->sole_frame) {
        naming_append_plain(observation->sole_frame, &table->text);
        /* A cause is what its row is about, as a class is: --no-native must not hide it. */
        push_text(table, observation->sole_frame[0] == '[' ? KIND_UNKNOWN : KIND_CLASS);
        return;
    }
    if (observation->texts[TEXT_CLASS]) {
        naming_append_class(&table->options->naming, observation->texts[TEXT_CLASS], &table->text);
        push_text(table, KIND_CLASS);
    }
    for (size_t i = 0; table->options->kernel_frames && i < observation->kernel_depth; i++) {
        naming_append_plain(observation->kernel_frames[i], &table->text);
        push_text(table, KIND_KERNEL);
    }
    enum walk_end end = push_frames(table, observation);
    if (end != WALK_ROOT) {
        push_marker(table, end);
    } else if (table->depth == 0 && observation->sample->state == THREAD_STATE_NONE) {
        buffer_append_text(&table->text, "[no_java_frames]");
        push_text(table, KIND_STATE);
    }
}

static bool begin_stack(struct frame_table *table, size_t most_frames) {
    table->depth = table->matches = 0;
    return array_reserve(&table->frames, &table->capacity, most_frames, sizeof *table->frames);
}

bool frame_table_name_stack(struct frame_table *table, const struct observation *observation) {
    if (!begin_stack(table, observation->stack.depth + observation->kernel_depth + EXTRA_FRAMES) ||
        !array_grow_zeroed(&table->lanes, &table->lane_count, observation->lane + 1,
                           sizeof *table->lanes))
        return false;
    push_stack(table, observation);
    return true;
}

bool frame_table_copy_stack(struct frame_table *table, const struct profile *source,
                            uint32_t node) {
    const struct profile_node *nodes = profile_nodes(source);
    size_t depth = 0;
    for (uint32_t at = node; at != PROFILE_ROOT; at = nodes[at].parent)
        depth++;
    if (!begin_stack(table, depth))
        return false;
    for (; node != PROFILE_ROOT; node = nodes[node].parent)
        table->frames[table->depth++] = profile_intern_from(table->tree, source, nodes[node].frame);
    return true;
}

/* Labels with ever new values must not crowd out the stacks. */
uint32_t frame_table_add_label(struct frame_table *table, const char *key, const char *value,
                               size_t most_bytes, uint8_t *matches) {
    struct buffer *text = &table->text;
    naming_append_label(key, value, text);
    if (most_bytes && !text->failed && !profile_has_text(table->tree, text->data, text->size)) {
        table->label_bytes += text->size + BYTES_FOR_A_LABEL;
        if (table->label_bytes > most_bytes) {
            buffer_truncate(text, 0);
            return PROFILE_NONE;
        }
    }
    struct named label = take_text(table, KIND_LABEL, NULL, 0);
    *matches |= label.matches;
    return id_of(label);
}
