#include "agent/profile/stack_table.h"

#include "agent/profile/frame_names.h"
#include "output/samples/fold.h"
#include "support/glob.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    NO_ROOM = (1 << 28) - 1,
    EXTRA_FRAMES = 2, /* the class, and a marker */
    RECENT_PATHS = 8,
    KNOWN_STACKS = 1 << 10,
    LEAST_GAIN = 16 << 10,
    BYTES_FOR_A_CUT = 80,   /* its node, and a row */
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

struct path_step {
    uint32_t frame;
    uint32_t node;
};

struct path {
    struct path_step *steps;
    size_t depth;
    size_t capacity;
};

struct known_stack {
    uint64_t hash;
    struct placed_stack placed;
};

struct stack_table {
    const struct options *options;
    struct profile *tree;
    struct stack_limits limits;
    size_t cut_bytes, label_bytes;
    uint32_t cut_frame;
    bool is_full;
    bool keeps_detail;

    struct lane_names *lanes;
    size_t lane_count;
    /* A stack that was seen lately costs one lookup, by a hash of the walker's frames. */
    struct known_stack known[KNOWN_STACKS];
    /* A thread's next stack mostly starts like its last one, which saves those lookups. */
    struct path recent[RECENT_PATHS];

    /* The stack in hand, leaf first. A frame that found no room is PROFILE_NONE. */
    uint32_t *frames;
    size_t capacity;
    size_t depth;
    unsigned matches;
    struct buffer text;
};

struct stack_table *stack_table_new(const struct options *options, struct profile *tree) {
    struct stack_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->options = options;
    table->tree = tree;
    table->keeps_detail = options->times;
    table->cut_frame = profile_intern_name(tree, "[incomplete:memlimit]");
    /* These are needed most when there is no room left for them. */
    profile_child(tree, PROFILE_ROOT, table->cut_frame);
    profile_child(tree, PROFILE_ROOT, profile_intern_name(tree, DROPPED_FRAME));
    return table;
}

static void forget_names(struct lane_names *names) {
    free(names->by_id.named);
    free(names->by_method.named);
    *names = (struct lane_names){0};
}

void stack_table_free(struct stack_table *table) {
    if (!table)
        return;
    for (size_t i = 0; i < table->lane_count; i++)
        forget_names(&table->lanes[i]);
    free(table->lanes);
    for (size_t i = 0; i < RECENT_PATHS; i++)
        free(table->recent[i].steps);
    buffer_free(&table->text);
    free(table->frames);
    free(table);
}

size_t stack_table_memory(const struct stack_table *table) {
    size_t total = sizeof *table + table->capacity * sizeof *table->frames +
                   table->lane_count * sizeof *table->lanes;
    for (size_t i = 0; i < table->lane_count; i++)
        total += (table->lanes[i].by_id.capacity + table->lanes[i].by_method.capacity) *
                 sizeof(struct named);
    for (size_t i = 0; i < RECENT_PATHS; i++)
        total += table->recent[i].capacity * sizeof(struct path_step);
    return total;
}

void stack_table_limit_memory(struct stack_table *table, struct stack_limits limits) {
    /* Otherwise new stacks would take what the tree has grown by for the cuts. */
    if (limits.new_stacks >
        larger(table->limits.new_stacks, profile_memory(table->tree)) + LEAST_GAIN)
        table->is_full = false;
    if (table->is_full)
        limits.new_stacks = smaller(limits.new_stacks, table->limits.new_stacks);
    table->limits = limits;
    profile_limit_memory(table->tree, limits.new_stacks);
}

bool stack_table_is_coarse(const struct stack_table *table) {
    return table->options->times && !table->keeps_detail;
}

static void give_up_detail_if_short(struct stack_table *table) {
    if (!table->keeps_detail || !table->limits.detail ||
        profile_memory(table->tree) < table->limits.detail)
        return;
    table->keeps_detail = false;
    for (size_t i = 0; i < table->lane_count; i++)
        forget_names(&table->lanes[i]);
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
static struct named take_text(struct stack_table *table, enum profile_kind kind, const char *file,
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

static void push(struct stack_table *table, struct named named) {
    table->frames[table->depth++] = named.frame == NO_ROOM ? PROFILE_NONE : named.frame;
    table->matches |= named.matches;
}

static void push_text(struct stack_table *table, enum profile_kind kind) {
    push(table, take_text(table, kind, NULL, 0));
}

static void push_marker(struct stack_table *table, enum walk_end end) {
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
static struct profile_frame details_of(const struct stack_table *table, const struct frame *frame) {
    const struct naming_style *style = &table->options->naming;
    return (struct profile_frame){
        .kind = table->keeps_detail || style->annotate ? kind_of(frame, &table->text) : KIND_JAVA,
        .line = table->keeps_detail || style->lines ? frame->line : 0};
}

static struct named name_frame(struct stack_table *table, struct modules *modules,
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

static inline struct named name_by_method(struct stack_table *table, struct names *methods,
                                          struct modules *modules, const struct frame *frame) {
    return LIKELY(knows(methods, frame->method_number))
               ? methods->named[frame->method_number]
               : remember(methods, frame->method_number, name_frame(table, modules, frame));
}

/* Spelling a method costs far more than giving it another line or tier, but filters see those. */
static struct named name_in_detail(struct stack_table *table, struct names *methods,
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
static enum walk_end push_frames(struct stack_table *table, const struct observation *observation) {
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

static void push_stack(struct stack_table *table, const struct observation *observation) {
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

/* PROFILE_NONE if there is no room. */
static uint32_t step_down(struct stack_table *table, uint32_t parent, uint32_t frame) {
    if (frame == PROFILE_NONE)
        return PROFILE_NONE;
    if (UNLIKELY(table->is_full))
        return profile_find_child(table->tree, parent, frame);
    uint32_t node = profile_child(table->tree, parent, frame);
    table->is_full = node == PROFILE_OVERFLOW;
    return table->is_full ? PROFILE_NONE : node;
}

/* PROFILE_OVERFLOW if there is no room even for that. */
static uint32_t mark_cut(struct stack_table *table, uint32_t parent) {
    uint32_t node = profile_find_child(table->tree, parent, table->cut_frame);
    size_t most = table->limits.cuts;
    if (node != PROFILE_NONE)
        return node;
    if (most && table->cut_bytes >= most)
        return PROFILE_OVERFLOW;
    profile_limit_memory(table->tree,
                         most ? profile_memory(table->tree) + (most - table->cut_bytes) / 2 : 0);
    node = profile_child(table->tree, parent, table->cut_frame);
    profile_limit_memory(table->tree, table->limits.new_stacks);
    table->cut_bytes += BYTES_FOR_A_CUT;
    return node;
}

static struct placed_stack cut_below(struct stack_table *table, uint32_t parent) {
    uint32_t node = mark_cut(table, parent);
    while (node == PROFILE_OVERFLOW && parent != PROFILE_ROOT) {
        parent = profile_nodes(table->tree)[parent].parent;
        uint32_t earlier_cut = profile_find_child(table->tree, parent, table->cut_frame);
        if (earlier_cut != PROFILE_NONE)
            node = earlier_cut;
    }
    return (struct placed_stack){node, (uint8_t)table->matches, true};
}

static bool begin_stack(struct stack_table *table, size_t most_frames) {
    table->depth = table->matches = 0;
    return array_reserve(&table->frames, &table->capacity, most_frames, sizeof *table->frames);
}

static struct placed_stack place(struct stack_table *table, struct path *path) {
    if (!array_reserve(&path->steps, &path->capacity, table->depth, sizeof *path->steps))
        return cut_below(table, PROFILE_ROOT);
    const uint32_t *past_root = table->frames + table->depth;
    size_t depth = 0;
    size_t comparable = smaller(path->depth, table->depth);
    while (depth < comparable && path->steps[depth].frame == *(past_root - 1 - depth))
        depth++;
    uint32_t node = depth ? path->steps[depth - 1].node : PROFILE_ROOT;
    for (; depth < table->depth; depth++) {
        uint32_t frame = *(past_root - 1 - depth);
        uint32_t child = step_down(table, node, frame);
        if (child == PROFILE_NONE)
            break;
        path->steps[depth] = (struct path_step){frame, child};
        node = child;
    }
    path->depth = depth;
    return depth == table->depth ? (struct placed_stack){node, (uint8_t)table->matches, false}
                                 : cut_below(table, node);
}

/* Of all that push_stack() looks at. 0 if some frame cannot be told again. */
static uint64_t hash_stack(const struct observation *observation) {
    const struct stack *stack = &observation->stack;
    const char *class = observation->texts[TEXT_CLASS];
    const uint64_t facts[] = {observation->generation, observation->lane, stack->plumbing,
                              stack->end << 16 | stack->gap << 8 | !observation->sample->state,
                              class ? hash_bytes(class, strlen(class)) : 0};
    uint64_t hash = hash_bytes(facts, sizeof facts);
    for (size_t i = 0; i < observation->kernel_depth; i++)
        hash = hash_word(hash ^ (uintptr_t)observation->kernel_frames[i]);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const struct frame *frame = stack->frames[i];
        uint64_t identity = frame ? frame->id : FRAME_NO_ID;
        if (frame && identity == FRAME_NO_ID) {
            if (frame->kind != FRAME_NATIVE)
                return 0;
            identity = (uint64_t)frame->native.module << 32 | frame->native.offset;
        }
        hash = hash_word(hash ^ identity);
    }
    return observation->sole_frame ? 0 : hash;
}

struct placed_stack stack_table_add(struct stack_table *table,
                                    const struct observation *observation) {
    uint64_t hash = hash_stack(observation);
    struct known_stack *known = &table->known[hash % KNOWN_STACKS];
    if (hash && known->hash == hash)
        return known->placed;
    give_up_detail_if_short(table);
    if (!begin_stack(table, observation->stack.depth + observation->kernel_depth + EXTRA_FRAMES) ||
        !array_grow_zeroed(&table->lanes, &table->lane_count, observation->lane + 1,
                           sizeof *table->lanes))
        return cut_below(table, PROFILE_ROOT);
    push_stack(table, observation);
    struct placed_stack placed =
        place(table, &table->recent[(unsigned)observation->sample->tid % RECENT_PATHS]);
    if (hash && !placed.is_cut)
        *known = (struct known_stack){hash, placed};
    return placed;
}

static const char *after(const char *text, const char *end) {
    return text < end ? text + strlen(text) + 1 : end;
}

static bool is_overridden(const char *key, const char *end) {
    for (const char *inner = key; (inner = after(after(inner, end), end)) < end;) {
        if (strcmp(inner, key) == 0)
            return true;
    }
    return false;
}

/* Labels with ever new values must not crowd out the stacks. */
static struct named take_label(struct stack_table *table) {
    struct buffer *text = &table->text;
    if (table->limits.labels && !text->failed &&
        !profile_has_text(table->tree, text->data, text->size)) {
        table->label_bytes += text->size + BYTES_FOR_A_LABEL;
        if (table->label_bytes > table->limits.labels) {
            buffer_truncate(text, 0);
            return (struct named){.frame = NO_ROOM};
        }
    }
    return take_text(table, KIND_LABEL, NULL, 0);
}

struct placed_stack stack_table_add_labels(struct stack_table *table,
                                           const struct observation *observation) {
    struct placed_stack placed = {.node = PROFILE_ROOT};
    const char *key = observation->texts[TEXT_LABELS];
    if (!key)
        return placed;
    const char *end = key + observation->sample->text_sizes[TEXT_LABELS];
    for (const char *value; (value = after(key, end)) < end; key = after(value, end)) {
        if (is_overridden(key, end))
            continue;
        naming_append_label(key, value, &table->text);
        struct named label = take_label(table);
        uint32_t node =
            label.frame == NO_ROOM ? PROFILE_NONE : step_down(table, placed.node, label.frame);
        placed.matches |= label.matches;
        placed.is_cut |= node == PROFILE_NONE;
        if (node != PROFILE_NONE)
            placed.node = node;
    }
    return placed;
}

uint32_t stack_table_add_class_of(struct stack_table *table, uint32_t node, uint32_t other) {
    if (other == PROFILE_ROOT || other == PROFILE_OVERFLOW)
        return node;
    uint32_t frame = profile_nodes(table->tree)[other].frame;
    uint32_t leaf = profile_frames(table->tree)[frame].kind == KIND_CLASS
                        ? step_down(table, node, frame)
                        : PROFILE_NONE;
    return leaf == PROFILE_NONE ? node : leaf;
}

uint32_t stack_table_copy(struct stack_table *table, const struct profile *source, uint32_t node) {
    const struct profile_node *nodes = profile_nodes(source);
    size_t depth = 0;
    for (uint32_t at = node; at != PROFILE_ROOT; at = nodes[at].parent)
        depth++;
    if (depth == 0)
        return PROFILE_ROOT;
    if (!begin_stack(table, depth))
        return cut_below(table, PROFILE_ROOT).node;
    for (; node != PROFILE_ROOT; node = nodes[node].parent)
        table->frames[table->depth++] = profile_intern_from(table->tree, source, nodes[node].frame);
    return place(table, &table->recent[0]).node;
}
