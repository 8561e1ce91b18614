#include "output/samples/fold.h"

#include "output/frame_name.h"
#include "support/hash.h"

#include <inttypes.h>
#include <stdlib.h>

#define HIDDEN (PROFILE_NONE - 1)

/* Where a node of the stack table went, below the node of a thread and its labels. */
struct placement {
    uint32_t base;
    uint32_t placed; /* plus 1, so that 0 is unknown */
};

struct recent_stack {
    uint32_t stack;
    struct placement placement;
};

enum {
    RECENT_STACKS = 4096,
    /* Frames that no table holds. They follow those of the states. */
    PINNED_FRAME = THREAD_STATE_COUNT,
    NO_FRAMES_FRAME,
    WORD_COUNT
};

/* The arrays of ids hold each plus 1. */
struct speller {
    const struct profile *stacks;
    struct log_tables tables;
    struct spelling spelling;
    struct profile *profile;
    uint32_t *frames;
    uint32_t *thread_nodes;
    uint32_t words[WORD_COUNT];
    struct placement *placements;
    /* A node remembers one base, and a pool's threads take turns on the same stacks. */
    struct recent_stack *recent;
    uint32_t *path;
    size_t path_capacity;
    struct buffer text;
    bool has_failed;
    bool has_lost_names;
};

struct speller *speller_create(const struct sample_log *log, struct spelling spelling,
                               struct profile *profile) {
    struct speller *speller = malloc(sizeof *speller);
    if (!speller)
        return NULL;
    const struct profile *stacks = sample_log_stacks(log);
    struct log_tables tables = sample_log_tables(log);
    *speller = (struct speller){
        .stacks = stacks,
        .tables = tables,
        .spelling = spelling,
        .profile = profile,
        .frames = calloc(profile_frame_count(stacks), sizeof *speller->frames),
        .thread_nodes = calloc(tables.thread_count, sizeof *speller->thread_nodes),
        .placements = calloc(profile_node_count(stacks), sizeof *speller->placements),
        .recent = calloc(RECENT_STACKS, sizeof *speller->recent)};
    if (speller->frames && speller->thread_nodes && speller->placements && speller->recent)
        return speller;
    speller_destroy(speller);
    return NULL;
}

void speller_destroy(struct speller *speller) {
    if (!speller)
        return;
    free(speller->frames);
    free(speller->thread_nodes);
    free(speller->placements);
    free(speller->recent);
    free(speller->path);
    buffer_free(&speller->text);
    free(speller);
}

bool speller_has_failed(const struct speller *speller) {
    return speller->has_failed;
}

/* Interns the text that has been put together, and empties it. */
static uint32_t take_text(struct speller *speller, enum profile_kind kind, const char *file,
                          uint32_t line) {
    struct buffer *text = &speller->text;
    uint32_t frame =
        text->failed ? PROFILE_NONE
                     : profile_intern(speller->profile, text->data, text->size, kind, file, line);
    buffer_truncate(text, 0);
    return frame;
}

static const char *name_of_word(unsigned word) {
    return word == PINNED_FRAME      ? "pinned"
           : word == NO_FRAMES_FRAME ? "no_java_frames"
                                     : thread_state_name(word);
}

static size_t find_state_words(const struct sample_row *row, unsigned words[MOST_STATE_WORDS]) {
    size_t count = 0;
    if (row->flags & ROW_PINNED)
        words[count++] = PINNED_FRAME;
    /* Scripts know a thread that waits for a processor as running. */
    if (row->state == THREAD_STATE_RUNNABLE)
        words[count++] = THREAD_STATE_RUNNING;
    if (*thread_state_name(row->state))
        words[count++] = row->state;
    return count;
}

void spell_frame_name(struct buffer *text, const struct profile *stacks,
                      const struct profile_frame *frame, struct spelling spelling) {
    static const char *const annotations[KIND_COUNT] = {[KIND_INTERPRETED] = "_[0]",
                                                        [KIND_C1] = "_[1]",
                                                        [KIND_COMPILED] = "_[j]",
                                                        [KIND_INLINED] = "_[i]",
                                                        [KIND_KERNEL] = "_[k]"};
    buffer_append(text, profile_text(stacks, frame->name), profile_text_size(stacks, frame->name));
    if (spelling.lines && frame->line && kind_is_java(frame->kind))
        buffer_printf(text, ":%" PRIu32, frame->line);
    if (spelling.annotate && annotations[frame->kind])
        buffer_append_text(text, annotations[frame->kind]);
}

void spell_thread_name(struct buffer *text, const struct profile *stacks,
                       const struct log_thread *thread) {
    const char *name = profile_text(stacks, thread->name);
    buffer_printf(text, "[%s%s", name, *name ? " " : "");
    if (thread->is_virtual)
        buffer_append_text(text, "virtual]");
    else
        buffer_printf(text, "tid=%" PRIu64 "]", thread->id);
}

size_t spell_state_words(const struct sample_row *row, const char *words[MOST_STATE_WORDS]) {
    unsigned numbers[MOST_STATE_WORDS];
    size_t count = find_state_words(row, numbers);
    for (size_t i = 0; i < count; i++)
        words[i] = name_of_word(numbers[i]);
    return count;
}

static uint32_t spell_frame(struct speller *speller, const struct profile_frame *frame) {
    struct spelling spelling = speller->spelling;
    enum profile_kind kind = frame->kind;
    if (spelling_hides_kind(spelling, kind))
        return HIDDEN;
    spell_frame_name(&speller->text, speller->stacks, frame, spelling);
    uint32_t line = spelling.lines || !kind_is_java(kind) ? frame->line : 0;
    /* A frame for each tier would multiply the nodes, for a difference that is not shown. */
    if (!spelling.annotate && kind_is_java(kind))
        kind = KIND_JAVA;
    return take_text(speller, kind, profile_text(speller->stacks, frame->file), line);
}

bool is_native_gap(const struct profile *stacks, const struct profile_node *node) {
    static const char incomplete[] = "[incomplete:";
    if (node->parent == PROFILE_ROOT || profile_frames(stacks)[node->frame].kind != KIND_MARKER)
        return false;
    const char *name = profile_frame_name(stacks, node->frame);
    return strncmp(name, incomplete, strlen(incomplete)) == 0 && !strstr(name, ":memlimit]") &&
           !strstr(name, ":out_of_memory]");
}

static uint32_t child(struct speller *speller, uint32_t parent, uint32_t frame) {
    uint32_t node = profile_child(speller->profile, parent, frame);
    bool is_stored = parent == PROFILE_OVERFLOW || (parent == PROFILE_ROOT && frame == 0);
    speller->has_failed |= node == PROFILE_OVERFLOW && !is_stored;
    return node;
}

static uint32_t place_node(struct speller *speller, uint32_t parent,
                           const struct profile_node *node) {
    uint32_t *known = &speller->frames[node->frame];
    uint32_t frame = *known - 1;
    if (UNLIKELY(*known == 0)) {
        frame = spell_frame(speller, &profile_frames(speller->stacks)[node->frame]);
        *known = frame + 1;
    }
    if (frame == HIDDEN || (speller->spelling.no_native && is_native_gap(speller->stacks, node)))
        return parent;
    return child(speller, parent, frame);
}

static bool is_placed(struct placement placement, uint32_t base) {
    return placement.placed && placement.base == base;
}

static uint32_t place_path(struct speller *speller, uint32_t base, uint32_t last) {
    const struct profile_node *nodes = profile_nodes(speller->stacks);
    size_t depth = 0;
    uint32_t id = last;
    for (; id != PROFILE_ROOT && !is_placed(speller->placements[id], base); id = nodes[id].parent) {
        if (depth == speller->path_capacity &&
            !array_reserve(&speller->path, &speller->path_capacity, depth + 1, sizeof id))
            return child(speller, PROFILE_ROOT, PROFILE_NONE);
        speller->path[depth++] = id;
    }
    uint32_t placed = id == PROFILE_ROOT ? base : speller->placements[id].placed - 1;
    while (depth > 0) {
        id = speller->path[--depth];
        placed = place_node(speller, placed, &nodes[id]);
        speller->placements[id] = (struct placement){base, placed + 1};
    }
    return placed;
}

static uint32_t place_stack(struct speller *speller, uint32_t base, uint32_t stack) {
    if (base == PROFILE_ROOT || stack == PROFILE_ROOT)
        return place_path(speller, base, stack);
    struct recent_stack *recent =
        &speller->recent[hash_word((uint64_t)base << 32 | stack) % RECENT_STACKS];
    if (recent->stack != stack || !is_placed(recent->placement, base))
        *recent = (struct recent_stack){stack, {base, place_path(speller, base, stack) + 1}};
    return recent->placement.placed - 1;
}

static uint32_t place_thread(struct speller *speller, uint32_t id) {
    if (!speller->spelling.threads || id == 0)
        return PROFILE_ROOT;
    if (speller->thread_nodes[id] == 0) {
        spell_thread_name(&speller->text, speller->stacks, &speller->tables.threads[id]);
        speller->thread_nodes[id] =
            child(speller, PROFILE_ROOT, take_text(speller, KIND_THREAD, NULL, 0)) + 1;
    }
    return speller->thread_nodes[id] - 1;
}

static uint32_t place_word(struct speller *speller, uint32_t parent, unsigned word) {
    if (speller->words[word] == 0) {
        buffer_printf(&speller->text, "[%s]", name_of_word(word));
        speller->words[word] = take_text(speller, KIND_STATE, NULL, 0) + 1;
    }
    return child(speller, parent, speller->words[word] - 1);
}

static uint32_t place_state(struct speller *speller, uint32_t node, const struct sample_row *row) {
    unsigned words[MOST_STATE_WORDS];
    for (size_t i = 0, count = find_state_words(row, words); i < count; i++)
        node = place_word(speller, node, words[i]);
    return node;
}

uint32_t speller_place(struct speller *speller, const struct sample_row *row) {
    uint32_t base = place_stack(speller, place_thread(speller, row->thread), row->labels);
    uint32_t node = place_stack(speller, base, row->stack);
    if (speller->tables.events[row->event].traits & TRAIT_STATE_LEAF)
        node = place_state(speller, node, row);
    return node == base ? place_word(speller, node, NO_FRAMES_FRAME) : node;
}

bool fold_metadata(const struct sample_log *log, unsigned event, struct metadata *metadata) {
    struct buffer text = {0};
    metadata_format(profile_metadata(sample_log_stacks(log)), &text);
    metadata_format(&sample_log_tables(log).events[event].metadata, &text);
    bool is_good = !text.failed && metadata_parse(metadata, text.data, text.size, NULL);
    buffer_free(&text);
    return is_good;
}

/* Each thread and each set of labels has its own copy of a stack, so a fold can be many times as
 * large as its log. Past the limit, a row that needs more nodes goes without the two. */
static uint32_t place_within(struct speller *speller, const struct sample_row *row, size_t limit) {
    if (!limit || !(row->labels || (row->thread && speller->spelling.threads)))
        return speller_place(speller, row);
    bool had_failed = speller->has_failed;
    profile_limit_memory(speller->profile, limit);
    uint32_t node = speller_place(speller, row);
    profile_limit_memory(speller->profile, SIZE_MAX);
    if (node != PROFILE_OVERFLOW)
        return node;
    speller->has_failed = had_failed;
    speller->has_lost_names = true;
    struct sample_row bare = *row;
    bare.thread = bare.labels = 0;
    return speller_place(speller, &bare);
}

bool fold_into(struct profile *profile, const struct sample_log *log, const struct fold *fold) {
    struct speller *speller = speller_create(log, fold->spelling, profile);
    struct log_tables tables = sample_log_tables(log);
    size_t limit = sample_log_fold_limit(log);
    if (limit)
        profile_limit_memory(profile, SIZE_MAX); /* it then grows in small steps */
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++) {
        if (row->event != fold->event)
            continue;
        uint64_t weight = fold->weigh ? fold->weigh(fold->context, row) : row->weight;
        if (weight > 0)
            profile_add(profile, speller ? place_within(speller, row, limit) : PROFILE_OVERFLOW,
                        weight);
    }
    bool is_whole = speller && !speller->has_failed;
    is_whole &= fold_metadata(log, fold->event, profile_metadata(profile));
    if (speller && speller->has_lost_names)
        metadata_set(profile_metadata(profile), "notice.names_left_out",
                     "to stay under the memory limit, some samples have no thread and no labels");
    speller_destroy(speller);
    return is_whole;
}

struct profile *fold_event(const struct sample_log *log, unsigned event) {
    struct profile *profile = profile_create();
    struct fold fold = {.event = event, .spelling = sample_log_tables(log).spelling};
    if (profile && fold_into(profile, log, &fold))
        return profile;
    profile_destroy(profile);
    return NULL;
}
