#include "cli/profiles/ranking.h"

#include "output/frame_name.h"
#include "output/samples/fold.h"
#include "support/glob.h"

#include <stdlib.h>
#include <string.h>

/* What a frame is to the ranking. */
struct role {
    uint32_t group : 27;
    uint32_t is_known : 1;
    uint32_t is_hidden : 1;
    uint32_t is_state : 1;
    uint32_t is_application : 1;
    uint32_t is_matched : 1;
};

#define MOST_GROUPS (1u << 27)

/* Beside each text of `names`. */
struct name_notes {
    struct role role; /* of the frames of this name and kind, whatever their line */
    uint32_t kind;
};

/* A group's total on the side being added, apart from the rest so that more fit in the cache. */
struct counter {
    uint64_t total;
    uint64_t last_stack; /* in which it was counted */
    uint32_t open_calls; /* on the path to the node being visited */
};

/* Beside each node of a part. */
struct branch {
    uint64_t self, total;
    uint32_t first_child, next_sibling; /* 0 ends a list */
};

struct ranking {
    struct grouping grouping;
    struct neighbours neighbours;
    struct profile *names;
    struct group *groups; /* by text */
    struct name_notes *notes;
    struct counter *counters;
    size_t count, group_capacity, note_capacity, counter_capacity;
    struct group matched;
    uint64_t stack_number;
    struct buffer text;
    bool has_failed;

    /* Of the part being added. */
    const struct part *part;
    enum side side;
    struct role *frame_roles;
    struct role *text_roles;
    uint32_t *thread_groups; /* 0 until known */
};

/* Without memory, gives the group of the empty name. */
static uint32_t group_named(struct ranking *ranking, const char *name, size_t size) {
    uint32_t id = profile_intern_text(ranking->names, name, size);
    if (LIKELY(id < ranking->count))
        return id;
    if (id >= MOST_GROUPS ||
        !array_reserve(&ranking->groups, &ranking->group_capacity, id + 1, sizeof(struct group)) ||
        !array_reserve(&ranking->counters, &ranking->counter_capacity, id + 1,
                       sizeof(struct counter)) ||
        !array_reserve(&ranking->notes, &ranking->note_capacity, id + 1, sizeof *ranking->notes)) {
        ranking->has_failed = true;
        return 0;
    }
    for (; ranking->count <= id; ranking->count++) {
        ranking->groups[ranking->count] = (struct group){0};
        ranking->counters[ranking->count] = (struct counter){0};
        ranking->notes[ranking->count] = (struct name_notes){0};
    }
    return id;
}

struct ranking *ranking_create(struct grouping grouping, struct neighbours neighbours) {
    struct ranking *ranking = malloc(sizeof *ranking);
    if (!ranking)
        return NULL;
    *ranking =
        (struct ranking){.grouping = grouping, .neighbours = neighbours, .names = profile_create()};
    if (ranking->names && group_named(ranking, "", 0) == 0 && !ranking->has_failed)
        return ranking;
    ranking_destroy(ranking);
    return NULL;
}

void ranking_destroy(struct ranking *ranking) {
    if (!ranking)
        return;
    profile_destroy(ranking->names);
    free(ranking->groups);
    free(ranking->notes);
    free(ranking->counters);
    buffer_free(&ranking->text);
    free(ranking);
}

/* Empties the text. */
static uint32_t group_of_text(struct ranking *ranking) {
    struct buffer *text = &ranking->text;
    ranking->has_failed |= text->failed;
    uint32_t group = text->failed ? 0 : group_named(ranking, text->data, text->size);
    buffer_truncate(text, 0);
    return group;
}

static uint32_t group_of_word(struct ranking *ranking, const char *word) {
    return group_named(ranking, word, strlen(word));
}

static struct role role_of_name(struct ranking *ranking, const struct profile_frame *frame) {
    const struct grouping *grouping = &ranking->grouping;
    const char *name = profile_text(ranking->part->stacks, frame->name);
    size_t size = profile_text_size(ranking->part->stacks, frame->name);
    enum profile_kind kind = kind_is_java(frame->kind) ? KIND_JAVA : frame->kind;
    uint32_t id = group_named(ranking, name, size);
    if (ranking->notes[id].role.is_known && ranking->notes[id].kind == kind)
        return ranking->notes[id].role;
    buffer_append(&ranking->text, name, frame_name_parse(name, size).method_size);
    group_name_of_frame(grouping, kind, &ranking->text);
    const char *glob = ranking->neighbours.glob;
    struct role role = {.group = group_of_text(ranking),
                        .is_known = true,
                        .is_state = kind == KIND_STATE,
                        .is_application =
                            grouping->by == BY_APP && is_application_frame(grouping, kind, name),
                        .is_matched = glob && glob_match_frame(glob, name, size)};
    ranking->notes[id].role = role;
    ranking->notes[id].kind = kind;
    return role;
}

static void append_line(struct buffer *text, uint32_t line) {
    char digits[12], *at = digits + sizeof digits;
    for (; line > 0; line /= 10)
        *--at = (char)('0' + line % 10);
    *--at = ':';
    buffer_append(text, at, (size_t)(digits + sizeof digits - at));
}

static struct role find_role(struct ranking *ranking, uint32_t id) {
    const struct part *part = ranking->part;
    const struct profile_frame *frame = &profile_frames(part->stacks)[id];
    struct role *by_text = &ranking->text_roles[frame->name];
    bool is_java = kind_is_java(frame->kind);
    if (is_java && !by_text->is_known)
        *by_text = role_of_name(ranking, frame);
    struct role role = is_java ? *by_text : role_of_name(ranking, frame);
    role.is_hidden = spelling_hides_kind(part->spelling, frame->kind);
    const char *glob = ranking->neighbours.glob;
    if (is_java && frame->line > 0 && glob && strchr(glob, ':') && !role.is_matched) {
        spell_frame_name(&ranking->text, part->stacks, frame, (struct spelling){.lines = true});
        role.is_matched =
            !ranking->text.failed && glob_match_frame(glob, ranking->text.data, ranking->text.size);
        buffer_truncate(&ranking->text, 0);
    }
    if (ranking->grouping.has_lines && is_java && frame->line > 0) {
        buffer_append_text(&ranking->text, profile_text(ranking->names, role.group));
        append_line(&ranking->text, frame->line);
        role.group = group_of_text(ranking);
    }
    return ranking->frame_roles[id] = role;
}

static inline struct role role_of(struct ranking *ranking, uint32_t frame) {
    struct role role = ranking->frame_roles[frame];
    return LIKELY(role.is_known) ? role : find_role(ranking, frame);
}

static inline void count_total(struct ranking *ranking, uint32_t group, uint64_t weight) {
    struct counter *counter = &ranking->counters[group];
    counter->total += counter->last_stack != ranking->stack_number ? weight : 0;
    counter->last_stack = ranking->stack_number;
}

static void settle_totals(struct ranking *ranking) {
    for (size_t id = 0; id < ranking->count; id++) {
        ranking->groups[id].total[ranking->side] += ranking->counters[id].total;
        ranking->counters[id].total = 0;
    }
}

static void count_self(struct ranking *ranking, uint32_t group, uint64_t weight) {
    ranking->groups[group].self[ranking->side] += weight;
    count_total(ranking, group, weight);
}

/* A walk from a leaf to the root, over the frames that are shown. */
struct walk {
    const struct profile_node *nodes;
    uint32_t next;
    struct role role;
};

static inline bool step(struct ranking *ranking, struct walk *walk) {
    const struct part *part = ranking->part;
    while (walk->next != PROFILE_ROOT) {
        const struct profile_node *node = &walk->nodes[walk->next];
        walk->next = node->parent;
        walk->role = role_of(ranking, node->frame);
        if (LIKELY(!part->spelling.no_native) ||
            (!walk->role.is_hidden && !is_native_gap(part->stacks, node)))
            return true;
    }
    return false;
}

static void count_neighbours(struct ranking *ranking, struct walk walk, uint64_t weight) {
    struct role callee = {0};
    bool is_callee_last = false, has_matched = false, is_in_leaf = true;
    for (; step(ranking, &walk); callee = walk.role) {
        struct role caller = walk.role;
        if (caller.is_matched && !callee.is_known)
            ranking->matched.self[ranking->side] += weight;
        has_matched |= caller.is_matched;
        if (callee.is_known && caller.is_matched != callee.is_matched) {
            if (ranking->neighbours.are_callers && callee.is_matched)
                (is_in_leaf ? count_self : count_total)(ranking, caller.group, weight);
            else if (!ranking->neighbours.are_callers && caller.is_matched)
                (is_callee_last ? count_self : count_total)(ranking, callee.group, weight);
        }
        is_in_leaf &= caller.is_matched;
        is_callee_last = !callee.is_known;
    }
    if (ranking->neighbours.are_callers && callee.is_matched)
        (is_in_leaf ? count_self : count_total)(ranking, group_of_word(ranking, "[no caller]"),
                                                weight);
    ranking->matched.total[ranking->side] += has_matched ? weight : 0;
}

/* The leaf of a wall-clock stack is the thread's state; the time is that of the method under it. */
static bool looks_under_states(const struct part *part) {
    return strcmp(part->event->metadata.event, "wall") == 0 || part->tables.has_times;
}

static bool is_passed_over(const struct ranking *ranking, struct role role, uint32_t parent) {
    return role.is_state && parent != PROFILE_ROOT &&
           strcmp(ranking->part->event->metadata.event, "wall") == 0;
}

static void count_stack(struct ranking *ranking, uint32_t leaf, uint64_t weight, bool needs_self) {
    struct walk walk = {profile_nodes(ranking->part->stacks), leaf, {0}};
    bool is_by_app = ranking->grouping.by == BY_APP;
    ranking->stack_number++;
    if (ranking->neighbours.glob) {
        count_neighbours(ranking, walk, weight);
        return;
    }
    while (needs_self && step(ranking, &walk)) {
        if (is_by_app && !walk.role.is_application)
            continue;
        needs_self = is_passed_over(ranking, walk.role, walk.next);
        (needs_self ? count_total : count_self)(ranking, walk.role.group, weight);
    }
    while (step(ranking, &walk))
        if (!is_by_app || walk.role.is_application)
            count_total(ranking, walk.role.group, weight);
    if (needs_self)
        count_self(ranking, group_of_word(ranking, is_by_app ? NO_APP_GROUP : "[no_java_frames]"),
                   weight);
}

static uint32_t group_of_thread(struct ranking *ranking, const struct sample_row *row) {
    if (row->thread == 0)
        return group_of_word(ranking, "[no thread]");
    uint32_t *group = &ranking->thread_groups[row->thread];
    if (*group)
        return *group;
    const struct part *part = ranking->part;
    const struct log_thread *thread = &part->tables.threads[row->thread];
    const char *name = part_thread_name(part, row);
    if (ranking->grouping.by == BY_THREAD && *name) {
        buffer_append_text(&ranking->text, name);
    } else if (ranking->grouping.by == BY_POOL) {
        group_name_of_pool(*name                ? name
                           : thread->is_virtual ? "[virtual]"
                                                : "[no name]",
                           &ranking->text);
    } else {
        spell_thread_name(&ranking->text, part->stacks, thread);
        group_name_of_frame(&ranking->grouping, KIND_THREAD, &ranking->text);
    }
    return *group = group_of_text(ranking);
}

/* The value of a tag stands in for a label, as in --label. */
static const char *tag_of(const struct metadata *metadata, const char *wanted) {
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        if (strcmp(key, wanted) == 0)
            return value;
    return strcmp(wanted, "service") == 0 ? metadata->service
           : strcmp(wanted, "host") == 0  ? metadata->host
                                          : "";
}

static uint32_t group_of_label(struct ranking *ranking, const struct sample_row *row) {
    const struct profile *stacks = ranking->part->stacks;
    const char *key = ranking->grouping.label_key;
    size_t size = strlen(key);
    for (uint32_t id = row->labels; id != PROFILE_ROOT; id = profile_nodes(stacks)[id].parent) {
        const char *label = profile_frame_name(stacks, profile_nodes(stacks)[id].frame);
        if (strlen(label) > size + strlen("[=]") && strncmp(label + 1, key, size) == 0 &&
            label[size + 1] == '=')
            return group_named(ranking, label + size + 2, strlen(label) - size - strlen("[=]"));
    }
    const char *tag = tag_of(&ranking->part->event->metadata, key);
    buffer_printf(&ranking->text, *tag ? "%s" : "[no %s]", *tag ? tag : key);
    return group_of_text(ranking);
}

static uint32_t group_of_row(struct ranking *ranking, const struct sample_row *row) {
    const struct log_request *request = part_request(ranking->part, row);
    switch (ranking->grouping.by) {
    case BY_STATE:
        return group_of_word(ranking, row->state ? thread_state_name(row->state) : "[no state]");
    case BY_SPAN:
        return group_of_word(ranking, request && request->name
                                          ? profile_text(ranking->part->stacks, request->name)
                                      : row->span ? "[unfinished span]"
                                                  : "[no span]");
    case BY_LABEL:
        return group_of_label(ranking, row);
    default:
        return group_of_thread(ranking, row);
    }
}

/* Counts the frames that a row's columns are spelled as, and says whether its leaf is among them.
 */
static bool count_columns(struct ranking *ranking, const struct sample_row *row) {
    const struct part *part = ranking->part;
    ranking->stack_number++;
    if (part->spelling.threads && row->thread)
        count_total(ranking, group_of_thread(ranking, row), row->weight);
    for (struct walk walk = {profile_nodes(part->stacks), row->labels, {0}}; step(ranking, &walk);)
        count_total(ranking, walk.role.group, row->weight);
    const char *words[MOST_STATE_WORDS];
    size_t count = part->event->traits & TRAIT_STATE_LEAF ? spell_state_words(row, words) : 0;
    bool has_self = count > 0 && (row->stack == PROFILE_ROOT || !looks_under_states(part));
    for (size_t i = 0; i < count; i++) {
        buffer_append_byte(&ranking->text, '[');
        buffer_append_text(&ranking->text, words[i]);
        buffer_append_byte(&ranking->text, ']');
        (has_self && i + 1 == count ? count_self : count_total)(ranking, group_of_text(ranking),
                                                                row->weight);
    }
    return has_self;
}

/* Counts each node's own weight, and turns `branches` into a tree of the nodes that have any. */
static void sum_branches(struct ranking *ranking, struct branch *branches) {
    const struct profile_node *nodes = profile_nodes(ranking->part->stacks);
    for (uint32_t id = profile_node_count(ranking->part->stacks) - 1; id > PROFILE_ROOT; id--) {
        struct branch *branch = &branches[id], *parent = &branches[nodes[id].parent];
        if (branch->self > 0) {
            struct role role = role_of(ranking, nodes[id].frame);
            if (is_passed_over(ranking, role, nodes[id].parent))
                role = role_of(ranking, nodes[nodes[id].parent].frame);
            ranking->groups[role.group].self[ranking->side] += branch->self;
        }
        if ((branch->total += branch->self) > 0) {
            parent->total += branch->total;
            branch->next_sibling = parent->first_child;
            parent->first_child = id;
        }
    }
}

/* If every frame counts, a node need be visited only once, however many stacks pass through it. */
static void count_tree(struct ranking *ranking, struct branch *branches) {
    const struct profile_node *nodes = profile_nodes(ranking->part->stacks);
    sum_branches(ranking, branches);
    for (uint32_t id = branches[PROFILE_ROOT].first_child; id;) {
        uint32_t group = role_of(ranking, nodes[id].frame).group;
        struct counter *counter = &ranking->counters[group];
        counter->total += counter->open_calls++ == 0 ? branches[id].total : 0;
        uint32_t next = branches[id].first_child;
        for (; !next && id != PROFILE_ROOT; id = nodes[id].parent) {
            ranking->counters[ranking->frame_roles[nodes[id].frame].group].open_calls--;
            next = branches[id].next_sibling;
        }
        id = next;
    }
}

/* Many rows share a stack, so each stack is walked once, with the sum of their weights. */
static void count_frames(struct ranking *ranking, struct branch *branches) {
    const struct part *part = ranking->part;
    enum group_by by = ranking->grouping.by;
    bool shows_columns = (by == BY_METHOD || by == BY_LINE) && !ranking->neighbours.glob;
    for (const struct sample_row *row = part->rows; row < part->rows + part->row_count; row++)
        if (shows_columns && count_columns(ranking, row))
            count_stack(ranking, row->stack, row->weight, false);
        else
            branches[row->stack].self += row->weight;
    bool counts_all = by != BY_APP && !ranking->neighbours.glob && !part->spelling.no_native;
    uint32_t end = counts_all ? PROFILE_ROOT + 1 : profile_node_count(part->stacks);
    for (uint32_t id = PROFILE_ROOT; id < end; id++)
        if (branches[id].self > 0)
            count_stack(ranking, id, branches[id].self, true);
    if (counts_all)
        count_tree(ranking, branches);
}

bool ranking_add(struct ranking *ranking, enum side side, const struct part *part) {
    if (side != ranking->side)
        settle_totals(ranking);
    ranking->part = part;
    ranking->side = side;
    ranking->frame_roles = calloc(profile_frame_count(part->stacks), sizeof(struct role));
    ranking->text_roles = calloc(profile_text_count(part->stacks), sizeof(struct role));
    ranking->thread_groups = calloc(part->tables.thread_count, sizeof(uint32_t));
    struct branch *branches = calloc(profile_node_count(part->stacks), sizeof *branches);
    if (!ranking->frame_roles || !ranking->text_roles || !ranking->thread_groups || !branches)
        ranking->has_failed = true;
    else if (groups_frames(&ranking->grouping))
        count_frames(ranking, branches);
    else
        for (size_t i = 0; i < part->row_count; i++) {
            ranking->stack_number++;
            count_self(ranking, group_of_row(ranking, &part->rows[i]), part->rows[i].weight);
        }
    free(ranking->frame_roles);
    free(ranking->text_roles);
    free(ranking->thread_groups);
    free(branches);
    return !ranking->has_failed && !ranking->text.failed;
}

void ranking_scale(struct ranking *ranking, enum side side, uint64_t factor) {
    settle_totals(ranking);
    for (size_t id = 0; id <= ranking->count; id++) {
        struct group *group = id < ranking->count ? &ranking->groups[id] : &ranking->matched;
        group->self[side] *= factor;
        group->total[side] *= factor;
    }
}

struct group_table ranking_finish(struct ranking *ranking) {
    settle_totals(ranking);
    struct group_table table = {.groups = ranking->groups, .matched = ranking->matched};
    for (uint32_t id = 0; id < ranking->count; id++) {
        struct group group = ranking->groups[id];
        group.name = profile_text(ranking->names, id);
        if (group.total[BEFORE] > 0 || group.total[AFTER] > 0)
            table.groups[table.count++] = group;
    }
    return table;
}
