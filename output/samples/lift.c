/* Views a profile as a log. Whatever would not be spelled the same again stays in a frame's name.
 */
#include "output/frame_name.h"
#include "output/samples/fold.h"

#include <stdlib.h>
#include <string.h>

/* The columns of the stacks that end at a node, were it not their leaf. */
struct columns {
    uint32_t thread, labels, stack;
};

struct lifter {
    const struct profile *profile;
    const struct profile_node *nodes;
    struct sample_log *log;
    struct profile *stacks;
    struct spelling spelling;
    uint32_t *frames; /* each plus 1 */
    struct columns *columns;
    bool has_failed;
};

enum {
    MOST_ID_DIGITS = 19
};

struct name {
    const char *text;
    size_t size;
};

static struct name name_of(const struct profile *profile, uint32_t frame) {
    uint32_t text = profile_frames(profile)[frame].name;
    return (struct name){profile_text(profile, text), profile_text_size(profile, text)};
}

static bool take_suffix(struct name *name, const char *suffix) {
    size_t size = strlen(suffix);
    if (name->size < size || memcmp(name->text + name->size - size, suffix, size) != 0)
        return false;
    name->size -= size;
    return true;
}

static bool take_brackets(struct name *name) {
    if (name->size < 2 || name->text[0] != '[' || !take_suffix(name, "]"))
        return false;
    *name = (struct name){name->text + 1, name->size - 1};
    return true;
}

static bool is_annotated(struct name name, struct frame_name parsed) {
    return parsed.method_size < name.size && name.text[name.size - 1] == ']';
}

static bool has_line(struct name name, struct frame_name parsed) {
    return parsed.line > 0 && name.text[parsed.method_size + 1] != '0';
}

static struct spelling find_spelling(const struct profile *profile) {
    struct spelling spelling = {0};
    for (uint32_t id = PROFILE_FIRST_FRAME; id < profile_frame_count(profile); id++) {
        struct name name = name_of(profile, id);
        struct frame_name parsed = frame_name_parse(name.text, name.size);
        spelling.threads |= parsed.kind == KIND_THREAD;
        spelling.lines |= has_line(name, parsed);
        spelling.annotate |= is_annotated(name, parsed);
    }
    return spelling;
}

static uint32_t lift_frame(const struct lifter *lifter, uint32_t id) {
    struct profile_frame frame = profile_frames(lifter->profile)[id];
    struct name name = name_of(lifter->profile, id);
    struct frame_name parsed = frame_name_parse(name.text, name.size);
    if (is_annotated(name, parsed)) {
        frame.kind = parsed.kind;
        name.size -= strlen("_[j]");
    } else if (lifter->spelling.annotate && kind_is_java(frame.kind)) {
        frame.kind = KIND_JAVA;
    } else if (lifter->spelling.annotate && frame.kind == KIND_KERNEL) {
        frame.kind = KIND_NATIVE;
    }
    if (kind_is_java(frame.kind) && has_line(name, parsed)) {
        frame.line = parsed.line;
        name.size = parsed.method_size;
    } else if (kind_is_java(frame.kind) && lifter->spelling.lines) {
        frame.line = 0;
    }
    return profile_intern(lifter->stacks, name.text, name.size, frame.kind,
                          profile_text(lifter->profile, frame.file), frame.line);
}

static uint32_t add_frame(struct lifter *lifter, uint32_t parent, uint32_t frame) {
    if (lifter->frames[frame] == 0)
        lifter->frames[frame] = lift_frame(lifter, frame) + 1;
    uint32_t lifted = lifter->frames[frame] - 1;
    uint32_t node = profile_child(lifter->stacks, parent, lifted);
    lifter->has_failed |= node == PROFILE_OVERFLOW && parent != PROFILE_OVERFLOW &&
                          (parent != PROFILE_ROOT || lifted != 0);
    return node;
}

/* 0 if the frame is not a thread's. */
static uint32_t lift_thread(struct lifter *lifter, uint32_t frame) {
    struct name name = name_of(lifter->profile, frame);
    if (!lifter->spelling.threads || !take_brackets(&name))
        return 0;
    uint64_t id = 0;
    bool is_virtual = take_suffix(&name, "virtual");
    if (!is_virtual) {
        size_t digits = 0;
        for (; name.size > 0 && strchr("0123456789", name.text[name.size - 1]); name.size--)
            digits++;
        const char *number = name.text + name.size;
        if (digits == 0 || digits > MOST_ID_DIGITS || *number == '0' || !take_suffix(&name, "tid="))
            return 0;
        id = strtoull(number, NULL, 10);
    }
    if (name.size > 0 && (!take_suffix(&name, " ") || name.size == 0))
        return 0;
    uint32_t thread = sample_log_intern_thread(lifter->log, name.text, name.size, id, is_virtual);
    lifter->has_failed |=
        thread == 0 || (name.size > 0 && sample_log_tables(lifter->log).threads[thread].name == 0);
    return thread;
}

static struct columns lift_node(struct lifter *lifter, const struct profile_node *node) {
    struct columns columns = lifter->columns[node->parent];
    if (node->parent == PROFILE_ROOT && (columns.thread = lift_thread(lifter, node->frame)))
        return columns;
    if (columns.stack == PROFILE_ROOT &&
        profile_frames(lifter->profile)[node->frame].kind == KIND_LABEL)
        columns.labels = add_frame(lifter, columns.labels, node->frame);
    else
        columns.stack = add_frame(lifter, columns.stack, node->frame);
    return columns;
}

/* Steps to the node's parent if its frame is the word in brackets. */
static bool take_word(const struct lifter *lifter, uint32_t *id, const char *word) {
    if (*id == PROFILE_ROOT)
        return false;
    struct name name = name_of(lifter->profile, lifter->nodes[*id].frame);
    if (!take_brackets(&name) || !take_suffix(&name, word) || name.size > 0)
        return false;
    *id = lifter->nodes[*id].parent;
    return true;
}

static enum thread_state state_at(const struct profile *profile, uint32_t id) {
    struct name name = name_of(profile, profile_nodes(profile)[id].frame);
    return take_brackets(&name) ? thread_state_named(name.text, name.size) : THREAD_STATE_NONE;
}

static void lift_row(struct lifter *lifter, uint32_t leaf) {
    struct sample_row row = {.weight = lifter->nodes[leaf].count,
                             .state = state_at(lifter->profile, leaf)};
    uint32_t id = row.state ? lifter->nodes[leaf].parent : leaf;
    if (row.state == THREAD_STATE_RUNNABLE && !take_word(lifter, &id, "running")) {
        row.state = THREAD_STATE_NONE;
        id = leaf;
    }
    if (row.state && take_word(lifter, &id, "pinned"))
        row.flags = ROW_PINNED;
    struct columns columns = lifter->columns[id];
    /* A thread or a label with nothing below it has to stand as the stack. */
    if (columns.stack == PROFILE_ROOT && !row.state) {
        columns = lifter->columns[lifter->nodes[leaf].parent];
        columns.stack = add_frame(lifter, PROFILE_ROOT, lifter->nodes[leaf].frame);
    }
    row.thread = columns.thread;
    row.labels = columns.labels;
    row.stack = columns.stack;
    sample_log_add(lifter->log, &row);
}

static unsigned find_traits(const struct profile *profile) {
    const char *event = profile_metadata(profile)->event;
    unsigned traits =
        strcmp(event, "live") == 0 || strcmp(event, "nativelive") == 0 ? TRAIT_SNAPSHOT : 0;
    for (uint32_t id = PROFILE_FIRST_NODE; id < profile_node_count(profile); id++)
        if (profile_nodes(profile)[id].count > 0 && state_at(profile, id))
            return traits | TRAIT_STATE_LEAF;
    return traits;
}

static void move_count(int64_t *to, int64_t *from) {
    *to = *from;
    *from = 0;
}

static bool lift_event(struct lifter *lifter) {
    struct metadata *shared = profile_metadata(lifter->stacks);
    *shared = *profile_metadata(lifter->profile);
    if (sample_log_add_event(lifter->log, shared->event, find_traits(lifter->profile)) < 0)
        return false;
    struct metadata *own = sample_log_event_metadata(lifter->log, 0);
    own->unit = shared->unit;
    shared->unit = UNIT_UNKNOWN;
    metadata_set(shared, "event", "");
    move_count(&own->interval, &shared->interval);
    move_count(&own->samples, &shared->samples);
    move_count(&own->dropped, &shared->dropped);
    move_count(&own->incomplete, &shared->incomplete);
    move_count(&own->shortened, &shared->shortened);
    return true;
}

struct sample_log *lift_profile(const struct profile *profile) {
    struct lifter lifter = {.profile = profile,
                            .nodes = profile_nodes(profile),
                            .spelling = find_spelling(profile),
                            .frames = calloc(profile_frame_count(profile), sizeof *lifter.frames),
                            .columns = calloc(profile_node_count(profile), sizeof *lifter.columns)};
    lifter.log = sample_log_create(false, lifter.spelling);
    lifter.stacks = lifter.log ? sample_log_stacks(lifter.log) : NULL;
    lifter.has_failed = !lifter.frames || !lifter.columns || !lifter.log || !lift_event(&lifter);
    for (uint32_t id = PROFILE_OVERFLOW; !lifter.has_failed && id < profile_node_count(profile);
         id++) {
        lifter.columns[id] = lift_node(&lifter, &lifter.nodes[id]);
        if (lifter.nodes[id].count > 0)
            lift_row(&lifter, id);
    }
    free(lifter.frames);
    free(lifter.columns);
    if (!lifter.has_failed && sample_log_tables(lifter.log).thinnings == 0)
        return lifter.log;
    sample_log_destroy(lifter.log);
    return NULL;
}
