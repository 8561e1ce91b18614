#include "agent/profile/stack_table.h"

#include "output/samples/fold.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    RECENT_PATHS = 8,
    KNOWN_STACKS = 1 << 10,
    LEAST_GAIN = 16 << 10,
    BYTES_FOR_A_CUT = 80, /* its node, and a row */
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
    struct profile *tree;
    struct frame_table named;
    struct stack_limits limits;
    size_t cut_bytes;
    uint32_t cut_frame;
    bool is_full;

    /* A stack that was seen lately costs one lookup, by a hash of the walker's frames. */
    struct known_stack known[KNOWN_STACKS];
    /* A thread's next stack mostly starts like its last one, which saves those lookups. */
    struct path recent[RECENT_PATHS];
};

struct stack_table *stack_table_new(const struct options *options, struct profile *tree) {
    struct stack_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    table->tree = tree;
    table->named =
        (struct frame_table){.options = options, .tree = tree, .keeps_detail = options->times};
    table->cut_frame = profile_intern_name(tree, "[incomplete:memlimit]");
    /* These are needed most when there is no room left for them. */
    profile_child(tree, PROFILE_ROOT, table->cut_frame);
    profile_child(tree, PROFILE_ROOT, profile_intern_name(tree, DROPPED_FRAME));
    return table;
}

void stack_table_free(struct stack_table *table) {
    if (!table)
        return;
    frame_table_free(&table->named);
    for (size_t i = 0; i < RECENT_PATHS; i++)
        free(table->recent[i].steps);
    free(table);
}

size_t stack_table_memory(const struct stack_table *table) {
    size_t total = sizeof *table + frame_table_memory(&table->named);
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
    return table->named.options->times && !table->named.keeps_detail;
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
    return (struct placed_stack){node, (uint8_t)table->named.matches, true};
}

static struct placed_stack place(struct stack_table *table, struct path *path) {
    if (!array_reserve(&path->steps, &path->capacity, table->named.depth, sizeof *path->steps))
        return cut_below(table, PROFILE_ROOT);
    const uint32_t *past_root = table->named.frames + table->named.depth;
    size_t depth = 0;
    size_t comparable = smaller(path->depth, table->named.depth);
    while (depth < comparable && path->steps[depth].frame == *(past_root - 1 - depth))
        depth++;
    uint32_t node = depth ? path->steps[depth - 1].node : PROFILE_ROOT;
    for (; depth < table->named.depth; depth++) {
        uint32_t frame = *(past_root - 1 - depth);
        uint32_t child = step_down(table, node, frame);
        if (child == PROFILE_NONE)
            break;
        path->steps[depth] = (struct path_step){frame, child};
        node = child;
    }
    path->depth = depth;
    return depth == table->named.depth
               ? (struct placed_stack){node, (uint8_t)table->named.matches, false}
               : cut_below(table, node);
}

/* Of all that frame_table_name_stack() looks at. 0 if some frame cannot be told again. */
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
    if (table->named.keeps_detail && table->limits.detail &&
        profile_memory(table->tree) >= table->limits.detail)
        frame_table_give_up_detail(&table->named);
    if (!frame_table_name_stack(&table->named, observation))
        return cut_below(table, PROFILE_ROOT);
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
        uint32_t label =
            frame_table_add_label(&table->named, key, value, table->limits.labels, &placed.matches);
        uint32_t node = step_down(table, placed.node, label);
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
    if (node == PROFILE_ROOT)
        return PROFILE_ROOT;
    if (!frame_table_copy_stack(&table->named, source, node))
        return cut_below(table, PROFILE_ROOT).node;
    return place(table, &table->recent[0]).node;
}
