#include "cli/profiles/requests/verdict.h"

#include "support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SLOW_SHARE 0.01
#define TYPICAL_SHARE 0.9
/* Of the extra time: a cause has at least the first, and anything else that is told the second. */
#define LEAST_SHARE 0.03
#define NOTABLE_SHARE 0.1
/* Twice the log of the likelihood ratio. Chance gives this once in 15,000 tries. */
#define LEAST_G 16
/* A time slice or two, or a young collection: any request can meet a delay below this. */
#define ORDINARY_DELAY (30.0 * MILLISECOND)
/* Those two strike at random, so they must also be much of what makes the whole group slow. */
#define ORDINARY_MEAN_DELAY (20.0 * MILLISECOND)
#define NOTABLE_DELAY (10.0 * MILLISECOND)
/* Below this, what befell only one or two requests is an accident. */
#define LONE_DELAY (100.0 * MILLISECOND)

enum {
    LEAST_SAMPLES = 4,
    LEAST_REQUESTS = 3,
    TELLING_SAMPLES = 10, /* in the extra time, for the lack of a cause to mean something */
};

/* A node's cells, summed for each group. */
struct balance {
    struct amount slow, typical;
    double requests; /* the slow ones that had time here */
    /* Sums, weighted by that time, of the time that each had here and of its duration. */
    double weighted_time, weighted_duration;
    uint32_t name; /* the text of the requests' name */
    uint32_t first_child, next_sibling;
};

struct bounds {
    uint32_t typical_end, slow_start; /* bands */
    struct bucket_sum slow, typical;
    uint32_t node; /* of the name; 0 if it has no samples */
};

struct court {
    const struct inquiry *inquiry;
    const struct ledger *ledger;
    struct why_findings *findings;
    struct bounds *bounds; /* by text */
    struct balance *balances;
    const struct bounds *groups; /* of the name being judged */
    double extra;                /* its slow requests' mean, less its typical ones' */
    uint32_t *picks;
    size_t pick_count;
};

static int64_t whole(double value) {
    return (int64_t)fmax(fmin(round(value), (double)(INT64_MAX / 4)), -(double)(INT64_MAX / 4));
}

static double ratio(double a, double b) {
    return b > 0 ? a / b : 0;
}

/* The two groups */

static struct bucket_sum sum_buckets(const struct name_census *name, size_t first, size_t end) {
    struct bucket_sum sum = {0};
    for (size_t bucket = first; bucket < smaller(end, name->bucket_count); bucket++) {
        sum.count += name->buckets[bucket].count;
        sum.duration += name->buckets[bucket].duration;
    }
    return sum;
}

/* Buckets are taken whole, so one that would bring in far more than was asked for stays out. */
static uint32_t find_slow_start(const struct name_census *name) {
    double wanted = fmax(SLOW_SHARE * name->all.count, 0.5), taken = 0;
    size_t start = name->bucket_count;
    for (; start > 0 && taken < wanted; start--) {
        double with_next = taken + name->buckets[start - 1].count;
        if (taken >= 0.5 && with_next > 2 * wanted)
            break;
        taken = with_next;
    }
    while (start < name->bucket_count && name->buckets[start].count == 0)
        start++;
    return (uint32_t)start;
}

static uint32_t find_typical_end(const struct name_census *name) {
    double taken = 0;
    size_t end = 0;
    for (; end < name->bucket_count; end++) {
        double with_next = taken + name->buckets[end].count;
        if (taken >= name->all.count / 2 && with_next > TYPICAL_SHARE * name->all.count)
            break;
        taken = with_next;
    }
    return (uint32_t)end;
}

static struct bounds draw_bounds(const struct court *court, uint32_t text) {
    const struct inquiry *inquiry = court->inquiry;
    const struct name_census *name = &inquiry->census->names[text];
    uint32_t start = inquiry->traced        ? TRACE_BAND
                     : inquiry->slower_than ? duration_bucket(inquiry->slower_than)
                                            : find_slow_start(name);
    start = ledger_band(court->ledger, start);
    uint32_t end = ledger_band(court->ledger, (uint32_t)smaller(find_typical_end(name), start));
    return (struct bounds){.typical_end = end,
                           .slow_start = start,
                           .slow = inquiry->traced ? inquiry->traced[text]
                                                   : sum_buckets(name, start, SIZE_MAX),
                           .typical = sum_buckets(name, 0, end)};
}

static const struct bounds *bounds_of(const struct court *court, uint32_t node) {
    uint32_t text = court->balances[node].name;
    return text < court->inquiry->census->name_count ? &court->bounds[text] : NULL;
}

static void add_slow_cell(const struct court *court, const struct cell *cell) {
    struct balance *balance = &court->balances[cell->node];
    struct bucket_sum slow = bounds_of(court, cell->node)->slow;
    double duration =
        cell->band == TRACE_BAND
            ? ratio(slow.duration, slow.count)
            : (double)duration_bucket_start(cell->band + (1u << court->ledger->shift));
    double requests = (double)cell->requests;
    /* A sample in a request that is shorter than the interval stands for several requests. */
    if (duration < (double)court->findings->wall_interval)
        requests = fmax(requests, ratio(cell->amount.time, duration));
    amount_add(&balance->slow, cell->amount);
    balance->requests += requests;
    balance->weighted_time += cell->amount.time * ratio(cell->amount.time, requests);
    balance->weighted_duration += cell->amount.time * duration;
}

static void fill_balances(struct court *court) {
    const struct ledger *ledger = court->ledger;
    const struct profile_node *nodes = profile_nodes(ledger->tree);
    for (uint32_t id = PROFILE_FIRST_NODE; id < profile_node_count(ledger->tree); id++) {
        struct balance *balance = &court->balances[id],
                       *parent = &court->balances[nodes[id].parent];
        bool is_name = nodes[id].parent == PROFILE_ROOT;
        balance->name = is_name ? ledger_text(ledger, id) : parent->name;
        balance->next_sibling = parent->first_child;
        parent->first_child = id;
        if (is_name && bounds_of(court, id))
            court->bounds[balance->name].node = id;
    }
    for (size_t i = 0; i < ledger->cell_capacity; i++) {
        const struct cell *cell = &ledger->cells[i];
        const struct bounds *bounds = cell->node ? bounds_of(court, cell->node) : NULL;
        if (bounds && cell->band >= bounds->slow_start)
            add_slow_cell(court, cell);
        else if (bounds && cell->band < bounds->typical_end)
            amount_add(&court->balances[cell->node].typical, cell->amount);
    }
}

/* What a node shows */

static double typical_time(const struct court *court, uint32_t node) {
    return ratio(court->balances[node].typical.time, court->groups->typical.count);
}

static double own_extra(const struct court *court, uint32_t node) {
    return ratio(court->balances[node].slow.time, court->groups->slow.count) -
           typical_time(court, node);
}

static double deviation(const struct court *court, uint32_t node) {
    const struct balance *balance = &court->balances[node];
    return hypot(ratio(sqrt(balance->slow.variance), court->groups->slow.count),
                 ratio(sqrt(balance->typical.variance), court->groups->typical.count));
}

/* Code that runs for much longer also waits longer for a processor, and is the cause of both. */
static double queued_extra(const struct court *court, uint32_t node) {
    const struct balance *balance = &court->balances[node];
    if (ledger_role(court->ledger, node) == ROLE_NAME ||
        own_extra(court, node) - 2 * deviation(court, node) < 2 * typical_time(court, node))
        return 0;
    return fmax(ratio(balance->slow.queued, court->groups->slow.count) -
                    ratio(balance->typical.queued, court->groups->typical.count),
                0);
}

static double extra_of(const struct court *court, uint32_t node) {
    return own_extra(court, node) + queued_extra(court, node);
}

static double g_term(double seen, double expected) {
    return seen > 0 && expected > 0 ? 2 * seen * log(seen / expected) : 0;
}

/* Whether the samples could have fallen so if both groups spent the same time here. The count of
 * samples is too strict a test for long waits, and the deviation too lax for a few samples. */
static bool is_beyond_chance(const struct court *court, uint32_t node) {
    const struct balance *balance = &court->balances[node];
    double extra = own_extra(court, node), sigma = deviation(court, node);
    if (extra <= 0 || court->inquiry->traced || sigma == 0)
        return extra > 0;
    double slow = balance->slow.samples, typical = balance->typical.samples;
    double share =
        ratio(court->groups->slow.count, court->groups->slow.count + court->groups->typical.count);
    double g =
        g_term(slow, (slow + typical) * share) + g_term(typical, (slow + typical) * (1 - share));
    return slow >= LEAST_SAMPLES && extra >= (g >= LEAST_G ? 2 : 4) * sigma;
}

static enum activity activity_of(const struct court *court, uint32_t node) {
    return ledger_whereabouts(court->ledger, node).activity;
}

/* Running code is one cause if it is in one method, or the same requests run all its parts. Waits
 * are named one by one. */
static bool are_better_apart(const struct court *court, uint32_t node, size_t first_pick) {
    double extra = 0, requests = 0;
    const char *method = ledger_whereabouts(court->ledger, node).method;
    bool is_one_method = court->pick_count > first_pick + 1;
    for (size_t i = first_pick; i < court->pick_count; i++) {
        extra += extra_of(court, court->picks[i]);
        requests += court->balances[court->picks[i]].requests;
        is_one_method &= ledger_whereabouts(court->ledger, court->picks[i]).method == method;
    }
    if (activity_of(court, node) != ACTIVITY_RUNNING)
        return extra >= 0.7 * extra_of(court, node);
    return !is_one_method && extra >= 0.8 * extra_of(court, node) &&
           (requests < 1.5 * court->balances[node].requests ||
            ledger_role(court->ledger, node) == ROLE_ACTIVITY);
}

/* Adds the deepest nodes that still have most of the extra time under `node`. */
static void pick_under(struct court *court, uint32_t node) { // NOLINT(misc-no-recursion)
    const struct balance *balance = &court->balances[node];
    double least = LEAST_SHARE * court->extra;
    if (ratio(balance->slow.time + balance->slow.queued, court->groups->slow.count) < least)
        return;
    size_t first_pick = court->pick_count;
    enum role role = ledger_role(court->ledger, node);
    for (uint32_t child = role == ROLE_INNER ? 0 : balance->first_child; child;
         child = court->balances[child].next_sibling)
        pick_under(court, child);
    if (role != ROLE_NAME && extra_of(court, node) >= least && is_beyond_chance(court, node) &&
        !are_better_apart(court, node, first_pick)) {
        court->pick_count = first_pick;
        court->picks[court->pick_count++] = node;
    }
}

/* From a node to a cause */

static uint32_t heaviest_child(const struct court *court, uint32_t node) {
    uint32_t heaviest = court->balances[node].first_child;
    for (uint32_t child = heaviest; child; child = court->balances[child].next_sibling)
        if (own_extra(court, child) > own_extra(court, heaviest))
            heaviest = child;
    return heaviest;
}

/* Follows the heaviest path to its inner node. `*dominant` is the last on it with half the time. */
static uint32_t follow(const struct court *court, uint32_t node, uint32_t *dominant) {
    double half = own_extra(court, node) / 2;
    *dominant = node;
    for (uint32_t child;
         ledger_role(court->ledger, node) != ROLE_INNER && (child = heaviest_child(court, node));) {
        node = child;
        *dominant = own_extra(court, node) >= half ? node : *dominant;
    }
    return node;
}

static void locate(const struct court *court, uint32_t node, struct cause *cause) {
    const struct ledger *ledger = court->ledger;
    uint32_t dominant, leaf = follow(court, node, &dominant);
    struct whereabouts deeper = ledger_whereabouts(ledger, dominant);
    cause->where = ledger_whereabouts(ledger, node);
    if (cause->where.method == deeper.method || !*cause->where.method)
        cause->where = deeper;
    else
        cause->where.inner = deeper.method;
    cause->where.stack = ledger->nodes[leaf].example;
    uint32_t holder = heaviest_child(court, leaf);
    if (!holder)
        return;
    leaf = follow(court, holder, &dominant);
    cause->holder_thread = ledger_holder_thread(ledger, holder);
    cause->holder = ledger_whereabouts(ledger, dominant);
    cause->holder.stack = ledger->nodes[leaf].example;
}

static void find_traces(const struct court *court, uint32_t node, struct cause *cause) {
    double most[EXAMPLE_TRACES] = {0};
    for (uint32_t band = court->groups->slow_start; band <= TRACE_BAND;) {
        const struct cell *cell = ledger_find_cell(court->ledger, node, band);
        size_t at = EXAMPLE_TRACES;
        while (cell && at > 0 && most[at - 1] < cell->most) {
            if (--at + 1 < EXAMPLE_TRACES) {
                most[at + 1] = most[at];
                cause->traces[at + 1] = cause->traces[at];
            }
            most[at] = cell->most;
            cause->traces[at] = cell->trace;
        }
        band = band > duration_bucket(INT64_MAX) ? TRACE_BAND + 1 : band + 1;
    }
}

/* `moved` is the part of a wait for a processor that other causes have taken. */
static struct cause cause_of(const struct court *court, uint32_t node, double moved) {
    const struct balance *balance = &court->balances[node];
    double time = balance->slow.time, count = court->groups->slow.count;
    /* Requests that only passed through must not water down those that stayed. */
    double requests = fmin(ratio(time * time, balance->weighted_time), count);
    double extra = extra_of(court, node) - moved, typical = typical_time(court, node);
    double each =
        fmin(ratio((extra + typical) * count, requests), ratio(balance->weighted_duration, time));
    double samples = balance->slow.samples * ratio(extra, extra + moved);
    struct cause cause = {.extra = whole(extra),
                          .margin = whole(2 * deviation(court, node)),
                          .queued = whole(queued_extra(court, node)),
                          .typical = whole(typical),
                          .each = whole(fmax(each - typical, extra)),
                          .requests = (uint64_t)whole(fmax(requests, 1)),
                          .samples = (uint64_t)whole(ceil(samples - 0.01))};
    locate(court, node, &cause);
    find_traces(court, node, &cause);
    return cause;
}

/* The slowest requests are those that met the most delays, even in a service with no fault. So it
 * is not enough that a difference is real. Whoever names the slow ones wants every real one. */
static bool stands_out(const struct court *court, const struct cause *cause) {
    if (court->inquiry->slower_than || court->inquiry->traced)
        return true;
    double each = (double)cause->each, typical = (double)cause->typical;
    if ((cause->requests < LEAST_REQUESTS && each < LONE_DELAY) || each < typical)
        return false;
    if (cause->where.activity == ACTIVITY_PAUSE || cause->where.activity == ACTIVITY_PROCESSOR)
        return starts_with(cause->where.subject, "Full GC") ||
               (each >= ORDINARY_DELAY && (double)cause->extra >= ORDINARY_MEAN_DELAY);
    if (each >= ORDINARY_DELAY || (double)cause->extra < court->extra / 2)
        return each >= ORDINARY_DELAY;
    struct bucket_sum all = court->groups->typical;
    bool is_foreign_to_typical = typical < 0.05 * ratio(all.duration, all.count);
    return is_foreign_to_typical ? each >= ratio(all.duration, all.count)
                                 : each >= NOTABLE_DELAY && each >= 5 * typical;
}

static int compare_causes(const void *first, const void *second) {
    const struct cause *a = first, *b = second;
    return (a->extra < b->extra) - (a->extra > b->extra);
}

static bool list_causes(struct court *court, struct answer *answer) {
    court->pick_count = 0;
    if (court->groups->node)
        pick_under(court, court->groups->node);
    if (!(answer->causes = calloc(court->pick_count + 1, sizeof *answer->causes)))
        return false;
    double queued = 0;
    for (size_t i = 0; i < court->pick_count; i++)
        queued += queued_extra(court, court->picks[i]);
    for (size_t i = 0; i < court->pick_count; i++) {
        uint32_t node = court->picks[i];
        bool is_processor = activity_of(court, node) == ACTIVITY_PROCESSOR;
        struct cause cause = cause_of(court, node, is_processor ? queued : 0);
        bool is_cause = stands_out(court, &cause);
        if ((double)cause.extra < (is_cause ? LEAST_SHARE : NOTABLE_SHARE) * court->extra)
            continue;
        answer->causes[answer->cause_count + answer->ordinary_count] =
            answer->causes[answer->cause_count];
        answer->causes[answer->cause_count] = cause;
        ++*(is_cause ? &answer->cause_count : &answer->ordinary_count);
    }
    qsort(answer->causes, answer->cause_count, sizeof *answer->causes, compare_causes);
    qsort(answer->causes + answer->cause_count, answer->ordinary_count, sizeof *answer->causes,
          compare_causes);
    return true;
}

/* The answers */

static void account_for_rest(const struct court *court, struct answer *answer) {
    uint32_t node = court->groups->node;
    double unseen = court->extra - (node ? own_extra(court, node) : 0);
    /* What sampling would miss by chance if the threads had been there all the time. */
    double interval = (double)court->findings->wall_interval;
    double sigma =
        sqrt(interval * fmin(interval, (double)answer->slow.mean) / court->groups->slow.count);
    bool is_real = unseen > 3 * sigma && unseen >= NOTABLE_SHARE * court->extra;
    answer->unseen = is_real ? whole(unseen) : 0;
    answer->scattered = whole(court->extra) - answer->unseen;
    for (size_t i = 0; i < answer->cause_count + answer->ordinary_count; i++)
        answer->scattered -= answer->causes[i].extra;
}

static enum verdict verdict_of(const struct court *court, const struct answer *answer) {
    if (answer->cause_count > 0)
        return VERDICT_EXPLAINED;
    if ((double)answer->unseen >= fmax(court->extra / 2, NOTABLE_DELAY))
        return VERDICT_UNSEEN;
    double expected =
        ratio(court->extra * court->groups->slow.count, (double)court->findings->wall_interval);
    return answer->ordinary_count == 0 && court->findings->wall_interval > 0 &&
                   expected < TELLING_SAMPLES
               ? VERDICT_TOO_FEW_SAMPLES
               : VERDICT_ORDINARY;
}

static struct request_group group_of(struct bucket_sum sum, int64_t from, int64_t to,
                                     double samples) {
    return (struct request_group){(uint64_t)whole(sum.count), from, to,
                                  whole(ratio(sum.duration, sum.count)), (uint64_t)whole(samples)};
}

static bool answer_for(struct court *court, uint32_t text, struct answer *answer) {
    const struct bounds *groups = court->groups = &court->bounds[text];
    const struct balance *balance = &court->balances[groups->node];
    bool is_traced = court->inquiry->traced;
    *answer = (struct answer){
        .name = profile_text(court->ledger->tree, text),
        .count = (uint64_t)whole(court->inquiry->census->names[text].all.count),
        .slow = group_of(groups->slow, is_traced ? 0 : duration_bucket_start(groups->slow_start),
                         INT64_MAX, balance->slow.samples),
        .typical = group_of(groups->typical, 0, duration_bucket_start(groups->typical_end),
                            balance->typical.samples),
        .verdict = VERDICT_NONE_SLOW};
    court->extra = (double)(answer->slow.mean - answer->typical.mean);
    if (answer->slow.count == 0 || court->extra <= 0 ||
        (answer->typical.count == 0 && !court->inquiry->slower_than))
        return true;
    if (!list_causes(court, answer))
        return false;
    account_for_rest(court, answer);
    answer->verdict = verdict_of(court, answer);
    return true;
}

static double lost_time(const struct answer *answer) {
    double each = 0;
    for (size_t i = 0; i < answer->cause_count; i++)
        each += (double)answer->causes[i].extra;
    each = each > 0 ? each : (double)(answer->slow.mean - answer->typical.mean);
    return answer->verdict == VERDICT_NONE_SLOW ? 0 : each * (double)answer->slow.count;
}

static int compare_answers(const void *first, const void *second) {
    const struct answer *a = first, *b = second;
    if ((a->cause_count > 0) != (b->cause_count > 0))
        return a->cause_count > 0 ? -1 : 1;
    int order = (lost_time(a) < lost_time(b)) - (lost_time(a) > lost_time(b));
    return order ? order : strcmp(a->name, b->name);
}

bool verdicts_reach(const struct inquiry *inquiry, struct why_findings *findings) {
    size_t names = inquiry->census->name_count, nodes = profile_node_count(inquiry->ledger->tree);
    struct court court = {.inquiry = inquiry,
                          .ledger = inquiry->ledger,
                          .findings = findings,
                          .bounds = calloc(names + 1, sizeof *court.bounds),
                          .balances = calloc(nodes, sizeof *court.balances),
                          .picks = calloc(nodes, sizeof *court.picks)};
    bool has_memory = court.bounds && court.balances && court.picks;
    for (uint32_t text = 0; has_memory && text < names; text++)
        court.bounds[text] = draw_bounds(&court, text);
    if (has_memory)
        fill_balances(&court);
    size_t capacity = 0;
    for (uint32_t text = 0; has_memory && text < names; text++)
        if (inquiry->traced ? inquiry->traced[text].count > 0
                            : inquiry->census->names[text].all.count >= 0.5)
            has_memory = array_reserve(&findings->answers, &capacity, findings->answer_count + 1,
                                       sizeof *findings->answers) &&
                         answer_for(&court, text, &findings->answers[findings->answer_count++]);
    if (has_memory && findings->answer_count > 0)
        qsort(findings->answers, findings->answer_count, sizeof *findings->answers,
              compare_answers);
    free(court.bounds);
    free(court.balances);
    free(court.picks);
    return has_memory;
}

void verdicts_free(struct why_findings *findings) {
    for (size_t i = 0; i < findings->answer_count; i++)
        free(findings->answers[i].causes);
    free(findings->answers);
}
