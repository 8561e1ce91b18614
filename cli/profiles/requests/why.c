#include "cli/profiles/requests/why.h"

#include "cli/profiles/requests/verdict.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_SCENES = 100000
};

/* A scene whose names are still ids, as the tree's texts may move. */
struct draft {
    int64_t start, length, interval;
    double samples;
    uint64_t thread_id;
    uint32_t thread, node, holder;
};

struct why {
    struct selection selection; /* without the options that say what is slow */
    int64_t slower_than;
    struct trace_id trace;
    struct ledger ledger;
    struct census census;
    struct bucket_sum *traced; /* by name */
    size_t traced_capacity;
    struct buffer traced_ids; /* as a later log can repeat a request */
    struct draft *drafts;
    size_t draft_count, draft_capacity;
    struct why_findings findings;
};

struct why *why_create(const struct selection *selection) {
    struct why *why = malloc(sizeof *why);
    if (!why)
        return NULL;
    *why = (struct why){.selection = *selection,
                        .slower_than = selection->slower_than,
                        .trace = selection->trace,
                        .findings.trace_start = INT64_MAX};
    why->selection.slower_than = 0;
    why->selection.trace = (struct trace_id){0};
    if (!ledger_init(&why->ledger, duration_bucket(why->slower_than))) {
        why_destroy(why);
        return NULL;
    }
    why->census.texts = why->ledger.tree;
    return why;
}

void why_destroy(struct why *why) {
    if (!why)
        return;
    verdicts_free(&why->findings);
    free(why->findings.scenes);
    census_free(&why->census);
    ledger_free(&why->ledger);
    free(why->traced);
    buffer_free(&why->traced_ids);
    free(why->drafts);
    free(why);
}

static bool is_wanted_trace(const struct why *why, struct trace_id trace) {
    return trace_is_given(why->trace) && traces_are_equal(why->trace, trace);
}

static bool is_new_request(struct why *why, uint64_t id) {
    for (size_t at = 0; at < why->traced_ids.size; at += sizeof id)
        if (memcmp(why->traced_ids.data + at, &id, sizeof id) == 0)
            return false;
    buffer_append(&why->traced_ids, &id, sizeof id);
    return true;
}

static bool count_traced_requests(struct why *why, const struct part *part) {
    for (size_t i = 0; i < part->tables.request_count; i++) {
        const struct log_request *request = &part->tables.requests[i];
        if (!is_wanted_trace(why, request->trace) || !is_new_request(why, request->id))
            continue;
        uint32_t name = census_text(&why->census, part, request->name);
        if (name == PROFILE_NONE ||
            !array_grow_zeroed(&why->traced, &why->traced_capacity, name + 1, sizeof *why->traced))
            return false;
        why->traced[name].count++;
        why->traced[name].duration += (double)request->duration;
        why->findings.trace_start = earlier(why->findings.trace_start, request->start);
    }
    return !why->traced_ids.failed;
}

static bool add_draft(struct why *why, const struct part *part, const struct step *step,
                      uint32_t node, uint32_t holder) {
    if (why->draft_count == MOST_SCENES)
        return why->findings.is_coarse = true;
    const struct log_thread *thread = &part->tables.threads[step->row->thread];
    uint32_t name = census_text(&why->census, part, thread->name);
    if (name == PROFILE_NONE || !array_reserve(&why->drafts, &why->draft_capacity,
                                               why->draft_count + 1, sizeof *why->drafts))
        return false;
    double samples = step->interval > 0 ? (double)step->length / (double)step->interval : 1;
    why->drafts[why->draft_count++] = (struct draft){
        step->start, step->length, step->interval, samples, thread->id, name, node, holder};
    return true;
}

static bool enter_requests(struct why *why, struct ledger_page *page, struct step_reader *reader) {
    struct request_steps next;
    while (step_reader_next(reader, &next)) {
        if (next.count == 0)
            return true;
        bool is_traced = is_wanted_trace(why, next.trace);
        for (const struct step *step = next.steps; step < next.steps + next.count; step++) {
            uint32_t holder, node = ledger_enter(page, next.request, is_traced, step, &holder);
            if (is_traced && !add_draft(why, page->part, step, node, holder))
                return false;
        }
    }
    return false;
}

static bool enter_part(struct why *why, const struct part *part) {
    struct sites *sites = sites_create(part->stacks, why->selection.arguments);
    struct step_reader *reader = sites ? step_reader_create(part, sites, why->trace) : NULL;
    bool has_memory = reader != NULL;
    if (has_memory) {
        struct why_findings *findings = &why->findings;
        findings->wall_interval = later(findings->wall_interval, step_reader_interval(reader));
        findings->lacks_wall |= step_reader_interval(reader) == 0;
        findings->has_locks |= sample_log_find_event(part->log, "lock") >= 0;
        struct ledger_page page = {
            .ledger = &why->ledger, .part = part, .sites = sites, .reader = reader};
        ledger_open_page(&page);
        has_memory = enter_requests(why, &page, reader);
        has_memory &= ledger_close_page(&page);
    }
    step_reader_destroy(reader);
    sites_destroy(sites);
    return has_memory;
}

bool why_add(void *context, struct part *part, struct error *error) {
    struct why *why = context;
    bool has_requests = part->tables.span_count > 1 || part->tables.duration_count_count > 0;
    /* The horizon's own window can still have samples of a request that ends just before it. */
    return (census_add(&why->census, part, &why->selection) && count_traced_requests(why, part) &&
            (!has_requests || enter_part(why, part)) &&
            ledger_settle(&why->ledger, later(part->horizon, SECOND) - SECOND)) ||
           fail(error, "out of memory");
}

static int compare_drafts(const void *first, const void *second) {
    const struct draft *a = first, *b = second;
    if (a->thread_id != b->thread_id)
        return (a->thread_id > b->thread_id) - (a->thread_id < b->thread_id);
    return (a->start > b->start) - (a->start < b->start);
}

static int compare_scenes(const void *first, const void *second) {
    const struct scene *a = first, *b = second;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : (a->length < b->length) - (a->length > b->length);
}

/* A thread that stays in one of the application's methods is one scene, whatever that calls. */
static bool continues(const struct why *why, struct scene *scene, const struct draft *last,
                      const struct draft *next) {
    struct whereabouts *was = &scene->where, is = ledger_whereabouts(&why->ledger, next->node);
    if (next->thread_id != last->thread_id || next->thread != last->thread ||
        next->start > last->start + last->length + next->interval || is.activity != was->activity ||
        is.subject != was->subject || is.method != was->method ||
        (is.activity != ACTIVITY_RUNNING && is.call != was->call))
        return false;
    was->call = is.call == was->call ? was->call : "";
    was->inner = is.inner == was->inner && *was->call ? was->inner : "";
    return true;
}

static bool tell_story(struct why *why) {
    struct why_findings *findings = &why->findings;
    const struct ledger *ledger = &why->ledger;
    if (why->draft_count == 0)
        return true;
    if (!(findings->scenes = calloc(why->draft_count, sizeof *findings->scenes)))
        return false;
    qsort(why->drafts, why->draft_count, sizeof *why->drafts, compare_drafts);
    struct scene *scene = NULL;
    double samples = 0;
    for (const struct draft *draft = why->drafts; draft < why->drafts + why->draft_count; draft++) {
        if (!scene || !continues(why, scene, draft - 1, draft)) {
            scene = &findings->scenes[findings->scene_count++];
            *scene = (struct scene){.start = draft->start,
                                    .thread = profile_text(ledger->tree, draft->thread),
                                    .where = ledger_whereabouts(ledger, draft->node),
                                    .holder_thread = ledger_holder_thread(ledger, draft->holder),
                                    .holder = ledger_whereabouts(ledger, draft->holder)};
            samples = 0;
        }
        samples += draft->samples;
        scene->length = time_after(scene->length, draft->length);
        scene->samples = samples < 1 ? 1 : (uint64_t)(samples + 0.5);
    }
    qsort(findings->scenes, findings->scene_count, sizeof *findings->scenes, compare_scenes);
    if (findings->trace_start == INT64_MAX)
        findings->trace_start = findings->scenes[0].start;
    return true;
}

const struct why_findings *why_conclude(struct why *why) {
    struct why_findings *findings = &why->findings;
    bool is_traced = trace_is_given(why->trace);
    if (!ledger_settle(&why->ledger, INT64_MAX) ||
        (is_traced && !array_grow_zeroed(&why->traced, &why->traced_capacity,
                                         why->census.name_count + 1, sizeof *why->traced)))
        return NULL;
    findings->stacks = why->ledger.stacks;
    findings->covered = why->census.covered;
    findings->is_estimate = why->census.is_estimate;
    findings->is_coarse |= why->ledger.is_tree_full || why->ledger.shift > 0;
    struct inquiry inquiry = {&why->ledger, &why->census, why->slower_than,
                              is_traced ? why->traced : NULL};
    return verdicts_reach(&inquiry, findings) && tell_story(why) ? findings : NULL;
}
