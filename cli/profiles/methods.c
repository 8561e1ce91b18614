#include "cli/profiles/methods.h"

#include "output/frame_name.h"
#include "output/generated_names.h"

#include <stdlib.h>
#include <string.h>

struct subtree {
    uint64_t total;
    uint32_t first_child; /* 0 ends a list */
    uint32_t next_sibling;
};

static uint32_t method_of(struct method_table *table, const struct profile *profile,
                          uint32_t frame) {
    const char *name = profile_frame_name(profile, frame);
    return profile_intern_text(table->names, name,
                               frame_name_parse(name, strlen(name)).method_size);
}

/* Returns the method of each frame. */
static uint32_t *name_methods(struct method_table *table, const struct profile *profile) {
    uint32_t *methods = calloc(profile_frame_count(profile), sizeof *methods);
    for (uint32_t frame = 0; methods && frame < profile_frame_count(profile); frame++)
        if ((methods[frame] = method_of(table, profile, frame)) == PROFILE_NONE) {
            free(methods);
            return NULL;
        }
    return methods;
}

static struct subtree *sum_subtrees(const struct profile *profile) {
    const struct profile_node *nodes = profile_nodes(profile);
    struct subtree *subtrees = calloc(profile_node_count(profile), sizeof *subtrees);
    for (uint32_t id = profile_node_count(profile) - 1; subtrees && id > PROFILE_ROOT; id--) {
        struct subtree *parent = &subtrees[nodes[id].parent];
        subtrees[id].total += nodes[id].count;
        parent->total += subtrees[id].total;
        subtrees[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    return subtrees;
}

/* The leaf of a wall-clock stack is the thread's state; the time is that of the method under it. */
static uint32_t owner_of_count(const struct profile *profile, uint32_t id) {
    const struct profile_node *node = &profile_nodes(profile)[id];
    bool is_state = profile_frames(profile)[node->frame].kind == KIND_STATE &&
                    node->parent != PROFILE_ROOT &&
                    strcmp(profile_metadata(profile)->event, "wall") == 0;
    return is_state ? node->parent : id;
}

static bool count_side(struct method_table *table, enum side side, const struct profile *profile,
                       const uint32_t *method_of_frame) {
    const struct profile_node *nodes = profile_nodes(profile);
    struct subtree *subtrees = sum_subtrees(profile);
    uint32_t *open_calls = calloc(table->count, sizeof *open_calls);
    bool has_memory = subtrees && open_calls;
    for (uint32_t id = has_memory ? subtrees[PROFILE_ROOT].first_child : 0; id;) {
        uint32_t method = method_of_frame[nodes[id].frame];
        if (open_calls[method]++ == 0)
            table->methods[method].total[side] += subtrees[id].total;
        if (nodes[id].count > 0)
            table->methods[method_of_frame[nodes[owner_of_count(profile, id)].frame]].self[side] +=
                nodes[id].count;
        uint32_t next = subtrees[id].first_child;
        for (; !next && id != PROFILE_ROOT; id = nodes[id].parent) {
            open_calls[method_of_frame[nodes[id].frame]]--;
            next = subtrees[id].next_sibling;
        }
        id = next;
    }
    free(subtrees);
    free(open_calls);
    return has_memory;
}

static void keep_counted(struct method_table *table) {
    size_t kept = 0;
    for (uint32_t id = 0; id < table->count; id++) {
        struct method method = table->methods[id];
        method.name = profile_text(table->names, id);
        if (method.total[BEFORE] > 0 || method.total[AFTER] > 0)
            table->methods[kept++] = method;
    }
    table->count = kept;
}

bool method_table_build(struct method_table *table, const struct profile *before,
                        const struct profile *after) {
    *table = (struct method_table){.names = profile_create()};
    if (!table->names)
        return false;
    uint32_t *before_methods = before ? name_methods(table, before) : NULL;
    uint32_t *after_methods = name_methods(table, after);
    table->count = profile_text_count(table->names);
    table->methods = calloc(table->count, sizeof *table->methods);
    bool is_built =
        table->methods && after_methods && count_side(table, AFTER, after, after_methods) &&
        (!before || (before_methods && count_side(table, BEFORE, before, before_methods)));
    free(before_methods);
    free(after_methods);
    if (is_built)
        keep_counted(table);
    return is_built;
}

void method_table_free(struct method_table *table) {
    free(table->methods);
    profile_destroy(table->names);
}

static uint32_t intern_comparable(struct profile *copy, const struct profile *source,
                                  uint32_t frame, struct buffer *text) {
    const char *name = profile_frame_name(source, frame);
    enum profile_kind kind = profile_frames(source)[frame].kind;
    buffer_truncate(text, 0);
    buffer_append(text, name, frame_name_parse(name, strlen(name)).method_size);
    if (text->failed)
        return PROFILE_NONE;
    char *space = kind == KIND_THREAD ? strrchr(text->data, ' ') : NULL;
    if (space && strncmp(space, " tid=", strlen(" tid=")) == 0) {
        *space = ']';
        text->size = (size_t)(space + 1 - text->data);
    } else if (kind == KIND_THREAD && strncmp(name, "[tid=", strlen("[tid=")) == 0) {
        return profile_intern(copy, "[thread]", strlen("[thread]"), kind, NULL, 0);
    }
    return profile_intern(copy, text->data, generated_name_normalize(text->data, text->size),
                          kind_is_java(kind) ? KIND_JAVA : kind, NULL, 0);
}

struct profile *profile_comparable_copy(const struct profile *source) {
    struct profile *copy = profile_create();
    uint32_t node_count = profile_node_count(source);
    uint32_t *nodes = calloc((size_t)node_count + profile_frame_count(source), sizeof *nodes);
    struct buffer text = {0};
    if (copy && nodes) {
        *profile_metadata(copy) = *profile_metadata(source);
        uint32_t *frames = nodes + node_count;
        for (uint32_t id = 0; id < profile_frame_count(source); id++)
            frames[id] = intern_comparable(copy, source, id, &text);
        for (uint32_t id = PROFILE_OVERFLOW; id < node_count; id++) {
            const struct profile_node *node = &profile_nodes(source)[id];
            nodes[id] = profile_child(copy, nodes[node->parent], frames[node->frame]);
            profile_add(copy, nodes[id], node->count);
        }
    }
    bool is_whole = copy && nodes &&
                    profile_nodes(copy)[PROFILE_OVERFLOW].count ==
                        profile_nodes(source)[PROFILE_OVERFLOW].count;
    free(nodes);
    buffer_free(&text);
    if (is_whole)
        return copy;
    profile_destroy(copy);
    return NULL;
}
