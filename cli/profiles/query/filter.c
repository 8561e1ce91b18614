/* Each pattern is a condition, and each frame, thread and tag meets a set of them. A row passes if
 * its frames, its thread and its log together meet all that are required. */
#include "cli/profiles/query/filter.h"

#include "cli/profiles/query/bursts.h"
#include "output/samples/fold.h"
#include "support/glob.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t conditions;

#define INCLUDED UINT64_C(1)
#define EXCLUDED UINT64_C(2)
#define RIGHT_THREAD UINT64_C(4)
#define FIRST_LABEL UINT64_C(8)
#define FIRST_REQUIRED (FIRST_LABEL << MAX_REPEATS)
#define KNOWN (FIRST_REQUIRED << MAX_REPEATS) /* marks a set that has been worked out */

struct filter {
    const struct selection *selection;
    const struct part *part;
    struct spelling spelling;
    const char *labels[MAX_REPEATS];
    size_t label_count;
    conditions required;
    bool reads_stacks;

    conditions met_by_tags;
    conditions *met_by_thread;
    conditions *met_by_node;
    conditions met_by_state[THREAD_STATE_COUNT][2];
    struct buffer text;
};

static bool has_key(const char *label, const char *key, size_t key_size) {
    return strcspn(label, "=") == key_size && memcmp(label, key, key_size) == 0;
}

/* Labels with the same key are one condition, which any of them meets. */
static conditions condition_of_key(const struct filter *filter, const char *key, size_t key_size) {
    for (size_t i = 0; i < filter->label_count; i++)
        if (has_key(filter->labels[i], key, key_size))
            return FIRST_LABEL << i;
    return 0;
}

static conditions met_by_label(const struct filter *filter, const char *key, size_t key_size,
                               const char *value, size_t value_size) {
    for (size_t i = 0; i < filter->label_count; i++) {
        const char *label = filter->labels[i];
        if (has_key(label, key, key_size) &&
            (label[key_size] == '\0' || glob_match(label + key_size + 1, value, value_size)))
            return condition_of_key(filter, key, key_size);
    }
    return 0;
}

static conditions met_by_tag(const struct filter *filter, const char *key, const char *value) {
    return *value ? met_by_label(filter, key, strlen(key), value, strlen(value)) : 0;
}

static conditions met_by_metadata(const struct filter *filter, const struct metadata *metadata) {
    conditions met = met_by_tag(filter, "service", metadata->service) |
                     met_by_tag(filter, "host", metadata->host);
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        met |= met_by_tag(filter, key, value);
    return met;
}

static bool matches_any(const struct arguments *arguments, const char *option, const char *text) {
    size_t cursor = 0;
    for (const char *glob; (glob = arguments_next(arguments, option, &cursor));)
        if (glob_match(glob, text, strlen(text)))
            return true;
    return false;
}

/* What a frame meets by matching the option's value; `required` counts the --require so far. */
static conditions condition_of_option(const char *option, size_t *required) {
    return strcmp(option, "include") == 0   ? INCLUDED
           : strcmp(option, "exclude") == 0 ? EXCLUDED
           : strcmp(option, "require") == 0 ? FIRST_REQUIRED << (*required)++
                                            : 0;
}

static conditions met_by_name(const struct filter *filter, const char *name, size_t size) {
    const struct arguments *arguments = filter->selection->arguments;
    conditions met = 0;
    for (size_t i = 0, required = 0; i < arguments->given_count; i++) {
        conditions condition = condition_of_option(arguments->given[i].option->name, &required);
        if (condition && glob_match_frame(arguments->given[i].value, name, size))
            met |= condition;
    }
    const char *equals = name[0] == '[' && name[size - 1] == ']' ? strchr(name, '=') : NULL;
    if (equals)
        met |= met_by_label(filter, name + 1, (size_t)(equals - name) - 1, equals + 1,
                            strlen(equals) - 2);
    return met;
}

/* Empties the text. */
static conditions met_by_text(struct filter *filter) {
    struct buffer *text = &filter->text;
    conditions met = text->failed ? 0 : met_by_name(filter, text->data, text->size);
    buffer_truncate(text, 0);
    return met;
}

static bool judge_stacks(struct filter *filter) {
    const struct profile *stacks = filter->part->stacks;
    /* Frames that are spelled as their plain name need be matched only once for all its lines. */
    bool is_plain = !filter->spelling.lines && !filter->spelling.annotate;
    conditions *known =
        calloc(is_plain ? profile_text_count(stacks) : profile_frame_count(stacks), sizeof *known);
    filter->met_by_node = calloc(profile_node_count(stacks), sizeof *filter->met_by_node);
    bool has_memory = known && filter->met_by_node;
    const struct profile_node *nodes = profile_nodes(stacks);
    const struct profile_frame *frames = profile_frames(stacks);
    for (uint32_t id = PROFILE_OVERFLOW, end = profile_node_count(stacks); has_memory && id < end;
         id++) {
        const struct profile_frame *frame = &frames[nodes[id].frame];
        conditions *met = &known[is_plain ? frame->name : nodes[id].frame];
        if (!*met) {
            spell_frame_name(&filter->text, stacks, frame, filter->spelling);
            *met = KNOWN | met_by_text(filter);
        }
        filter->met_by_node[id] = filter->met_by_node[nodes[id].parent] | *met;
    }
    free(known);
    return has_memory;
}

/* pprof files have a thread as the labels `thread` and `thread_id`, so those match too. */
static conditions judge_thread(struct filter *filter, const struct log_thread *thread) {
    const struct arguments *arguments = filter->selection->arguments;
    const char *name = profile_text(filter->part->stacks, thread->name);
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, thread->id);
    conditions met = met_by_tag(filter, "thread", name) | met_by_tag(filter, "thread_id", id);
    size_t cursor = 0;
    for (const char *glob; (glob = arguments_next(arguments, "thread", &cursor));)
        if (glob_match(glob, name, strlen(name)) || strcmp(glob, id) == 0)
            met |= RIGHT_THREAD;
    if (filter->spelling.threads) {
        spell_thread_name(&filter->text, filter->part->stacks, thread);
        met |= met_by_text(filter);
    }
    return met;
}

static conditions met_by_state(struct filter *filter, const struct sample_row *row) {
    conditions *met = &filter->met_by_state[row->state][(row->flags & ROW_PINNED) != 0];
    if (!*met) {
        const char *words[MOST_STATE_WORDS];
        for (size_t i = 0, count = spell_state_words(row, words); i < count; i++) {
            buffer_printf(&filter->text, "[%s]", words[i]);
            *met |= met_by_text(filter);
        }
        *met |= KNOWN;
    }
    return *met;
}

static bool meets_conditions(struct filter *filter, const struct sample_row *row) {
    conditions met = filter->met_by_tags;
    if (row->thread && !filter->met_by_thread[row->thread])
        filter->met_by_thread[row->thread] =
            KNOWN | judge_thread(filter, &filter->part->tables.threads[row->thread]);
    met |= filter->met_by_thread[row->thread];
    if (filter->reads_stacks)
        met |= filter->met_by_node[row->stack] | filter->met_by_node[row->labels];
    if (filter->reads_stacks && filter->part->events[row->event].traits & TRAIT_STATE_LEAF)
        met |= met_by_state(filter, row);
    return (met & (filter->required | EXCLUDED)) == filter->required;
}

static bool is_right_trace(const struct selection *selection, struct trace_id trace) {
    struct trace_id wanted = selection->trace;
    return (wanted.high | wanted.low) == 0 ||
           (wanted.high == trace.high && wanted.low == trace.low);
}

bool filter_keeps_request(const struct part *part, const struct selection *selection,
                          const struct log_request *request) {
    return is_right_trace(selection, request->trace) &&
           request->duration >= selection->slower_than &&
           (!arguments_has(selection->arguments, "span") ||
            matches_any(selection->arguments, "span", profile_text(part->stacks, request->name)));
}

static bool is_in_request(const struct filter *filter, const struct sample_row *row,
                          struct filter_doubts *doubts) {
    const struct selection *selection = filter->selection;
    if (!is_right_trace(selection, filter->part->tables.spans[row->span].trace))
        return false;
    if (selection->slower_than == 0 && !arguments_has(selection->arguments, "span"))
        return true;
    const struct log_request *request = part_request(filter->part, row);
    doubts->open_requests += row->span && !request;
    return request && filter_keeps_request(filter->part, selection, request);
}

/* A thread that waits for a processor is spelled as running too. */
static bool is_in_state(unsigned states, enum thread_state state) {
    return states == 0 || states & 1u << state ||
           (state == THREAD_STATE_RUNNABLE && states & 1u << THREAD_STATE_RUNNING);
}

static bool passes(struct filter *filter, const struct sample_row *row,
                   struct filter_doubts *doubts) {
    const struct selection *selection = filter->selection;
    if (row->weight == 0 || !is_in_state(selection->states, row->state) ||
        row->duration < selection->longer_than || !meets_conditions(filter, row) ||
        !is_in_request(filter, row, doubts))
        return false;
    if (selection->longer_than == 0 || !(row->flags & ROW_JOINED))
        return true;
    doubts->joined_waits += row->state != THREAD_STATE_NONE && row->state != THREAD_STATE_RUNNING;
    return false;
}

static bool names_a_line(const char *glob) {
    const char *colon = strrchr(glob, ':');
    return colon && isdigit((unsigned char)colon[1]);
}

static void read_options(struct filter *filter) {
    const struct arguments *arguments = filter->selection->arguments;
    for (size_t i = 0, required = 0; i < arguments->given_count; i++) {
        const char *option = arguments->given[i].option->name, *value = arguments->given[i].value;
        conditions condition = condition_of_option(option, &required);
        filter->spelling.lines |=
            condition && names_a_line(value) && filter->part->tables.has_times;
        if (strcmp(option, "label") == 0) {
            filter->labels[filter->label_count++] = value;
            condition = condition_of_key(filter, value, strcspn(value, "="));
        }
        filter->reads_stacks |= condition != 0;
        filter->required |= strcmp(option, "thread") == 0 ? RIGHT_THREAD : condition & ~EXCLUDED;
    }
}

bool filter_rows(struct part *part, const struct selection *selection,
                 struct filter_doubts *doubts) {
    struct filter filter = {.selection = selection,
                            .part = part,
                            .spelling = part->spelling,
                            .met_by_thread =
                                calloc(part->tables.thread_count, sizeof *filter.met_by_thread)};
    read_options(&filter);
    filter.met_by_tags = met_by_metadata(&filter, &part->event->metadata);
    bool has_memory = filter.met_by_thread && (!filter.reads_stacks || judge_stacks(&filter));
    has_memory &= selection->bursts == 0 || bursts_keep(part, selection->bursts);
    bool has_filters = selection_has_filters(selection);
    size_t kept = 0;
    for (size_t i = 0; has_memory && i < part->row_count; i++)
        if (has_filters ? passes(&filter, &part->rows[i], doubts) : part->rows[i].weight > 0)
            part->rows[kept++] = part->rows[i];
    part->row_count = kept;
    has_memory &= !filter.text.failed;
    free(filter.met_by_thread);
    free(filter.met_by_node);
    buffer_free(&filter.text);
    return has_memory;
}
