#include "cli/profiles/requests/ledger.h"

#include "cli/profiles/groups.h"
#include "output/samples/fold.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 1024,
    /* Past these, new paths end at their last known node, and bands are made wider. */
    MOST_NODES = 1 << 18,
    MOST_CELLS = 1 << 19,
    MOST_SHIFT = 6,
    MOST_STACK_BYTES = 64 << 20,
    /* A frame's `line` has its role, and above that its activity. */
    ROLE_BITS = 4,
};

struct claim {
    struct trace_id trace;
    uint64_t request;
    int64_t end;
    uint32_t bucket;
    uint32_t node;
    struct amount amount;
};

void amount_add(struct amount *sum, struct amount amount) {
    sum->time += amount.time;
    sum->queued += amount.queued;
    sum->samples += amount.samples;
    sum->variance += amount.variance;
}

bool ledger_init(struct ledger *ledger, uint32_t pivot) {
    *ledger = (struct ledger){.tree = profile_create(), .stacks = profile_create(), .pivot = pivot};
    if (ledger->stacks)
        profile_limit_memory(ledger->stacks, MOST_STACK_BYTES);
    return ledger->tree && ledger->stacks &&
           array_grow_zeroed(&ledger->nodes, &ledger->node_capacity, PROFILE_FIRST_NODE,
                             sizeof *ledger->nodes);
}

void ledger_free(struct ledger *ledger) {
    profile_destroy(ledger->tree);
    profile_destroy(ledger->stacks);
    free(ledger->nodes);
    free(ledger->cells);
    free(ledger->claims);
    free(ledger->touched);
}

/* Reading the tree */

static const struct profile_frame *frame_of(const struct ledger *ledger, uint32_t node) {
    return &profile_frames(ledger->tree)[profile_nodes(ledger->tree)[node].frame];
}

enum role ledger_role(const struct ledger *ledger, uint32_t node) {
    return frame_of(ledger, node)->line % (1 << ROLE_BITS);
}

uint32_t ledger_text(const struct ledger *ledger, uint32_t node) {
    return frame_of(ledger, node)->name;
}

struct whereabouts ledger_whereabouts(const struct ledger *ledger, uint32_t node) {
    struct whereabouts where = {.subject = "", .method = "", .caller = "", .call = "", .inner = ""};
    where.stack = ledger->nodes[node].example;
    for (; node >= PROFILE_FIRST_NODE; node = profile_nodes(ledger->tree)[node].parent) {
        const char *name = profile_text(ledger->tree, ledger_text(ledger, node));
        enum role role = ledger_role(ledger, node);
        if (role == ROLE_ACTIVITY || role == ROLE_HOLDER) {
            where.activity = frame_of(ledger, node)->line >> ROLE_BITS;
            where.subject = role == ROLE_ACTIVITY ? name : "";
            break;
        }
        const char **field = role == ROLE_INNER  ? &where.inner
                             : role == ROLE_CALL ? &where.call
                             : *where.method     ? &where.caller
                                                 : &where.method;
        /* A lambda tells less than the method that it is in, which comes next. */
        if (!**field && !(field == &where.caller && strstr(name, ".lambda$")))
            *field = name;
    }
    return where;
}

const char *ledger_holder_thread(const struct ledger *ledger, uint32_t node) {
    for (; node >= PROFILE_FIRST_NODE; node = profile_nodes(ledger->tree)[node].parent)
        if (ledger_role(ledger, node) == ROLE_HOLDER)
            return profile_text(ledger->tree, ledger_text(ledger, node));
    return NULL;
}

/* Growing the tree */

static uint32_t tree_text(struct ledger_page *page, uint32_t text) {
    if (page->texts[text] == 0)
        page->texts[text] =
            1 + profile_intern_text(page->ledger->tree, profile_text(page->part->stacks, text),
                                    profile_text_size(page->part->stacks, text));
    return page->texts[text] - 1;
}

/* Moves `*node` down. False if it has to stay. */
static bool descend(struct ledger *ledger, uint32_t *node, enum role role, uint32_t text,
                    enum activity activity) {
    struct profile *tree = ledger->tree;
    struct profile_frame wanted = {
        .name = text, .line = role | (uint32_t)activity << ROLE_BITS, .kind = KIND_STATE};
    uint32_t frame = text == PROFILE_NONE ? text : profile_intern_frame(tree, wanted);
    if (role > ROLE_ACTIVITY && profile_node_count(tree) >= MOST_NODES && frame != PROFILE_NONE &&
        profile_find_child(tree, *node, frame) == PROFILE_NONE) {
        ledger->is_tree_full = true;
        return false;
    }
    uint32_t child = profile_child(tree, *node, frame);
    if (child == PROFILE_OVERFLOW || !array_grow_zeroed(&ledger->nodes, &ledger->node_capacity,
                                                        child + 1, sizeof *ledger->nodes)) {
        ledger->has_failed = true;
        return false;
    }
    *node = child;
    return true;
}

/* The example comes from one of the slowest requests, and is seldom replaced. */
static void offer_example(struct ledger_page *page, uint32_t node, const struct sample_row *row,
                          int64_t duration) {
    struct ledger_node *data = &page->ledger->nodes[node];
    if (data->example && duration / 2 < data->example_duration)
        return;
    uint32_t example = speller_place(page->speller, row);
    if (example != PROFILE_OVERFLOW)
        data->example = example;
    data->example_duration = later(duration, 1);
}

static uint32_t place_site(struct ledger_page *page, uint32_t node, const struct sample_row *row,
                           enum activity activity) {
    struct ledger *ledger = page->ledger;
    struct site site;
    sites_find(page->sites, row->stack, activity, &site);
    for (size_t i = 0; i < site.depth; i++)
        if (!descend(ledger, &node, ROLE_METHOD, tree_text(page, site.methods[i]), 0))
            return node;
    if (descend(ledger, &node, ROLE_CALL, tree_text(page, site.call), 0))
        descend(ledger, &node, ROLE_INNER, tree_text(page, site.inner), 0);
    return node;
}

static uint32_t place_activity(struct ledger_page *page, const struct log_request *request,
                               enum activity activity, uint32_t subject) {
    uint32_t node = PROFILE_ROOT;
    if (descend(page->ledger, &node, ROLE_NAME, tree_text(page, request ? request->name : 0), 0))
        descend(page->ledger, &node, ROLE_ACTIVITY, tree_text(page, subject), activity);
    return node;
}

/* Where these two strike is a matter of chance, so their stacks are just what they are. */
static uint32_t place_blameless(struct ledger_page *page, uint32_t node, const struct step *step) {
    struct profile *stacks = page->ledger->stacks;
    bool is_pause = step->activity == ACTIVITY_PAUSE;
    uint32_t *example = &page->ledger->nodes[node].example;
    if (*example)
        return node;
    const char *subject = profile_text(page->part->stacks, step->subject);
    if (*subject)
        *example = profile_child(stacks, PROFILE_ROOT, profile_intern_name(stacks, subject));
    *example = profile_child(
        stacks, *example, profile_intern_name(stacks, is_pause ? "[paused]" : "[waiting_for_cpu]"));
    return node;
}

/* `row` is a sample of the holder, or NULL if only its thread is known. */
static uint32_t place_holder(struct ledger_page *page, uint32_t node, uint32_t thread,
                             const struct sample_row *row, int64_t duration) {
    const struct part *part = page->part;
    struct buffer pool = {0};
    group_name_of_pool(profile_text(part->stacks, part->tables.threads[thread].name), &pool);
    uint32_t text = pool.failed     ? PROFILE_NONE
                    : pool.size > 0 ? profile_intern_text(page->ledger->tree, pool.data, pool.size)
                                    : PROFILE_EMPTY_TEXT;
    buffer_free(&pool);
    enum activity activity = row ? sites_activity(page->sites, row) : ACTIVITY_RUNNING;
    /* It is the same work, whether or not it has a processor just then. */
    activity = activity == ACTIVITY_PROCESSOR ? ACTIVITY_RUNNING : activity;
    if (!descend(page->ledger, &node, ROLE_HOLDER, text, activity) || !row)
        return node;
    node = place_site(page, node, row, activity);
    offer_example(page, node, row, duration);
    return node;
}

/* Entering steps */

static void add_claim(struct ledger *ledger, struct claim claim, uint32_t node, double share) {
    if (!claim.request || claim.amount.time + claim.amount.queued <= 0)
        return;
    claim.node = node;
    claim.amount = (struct amount){claim.amount.time * share, claim.amount.queued * share,
                                   claim.amount.samples * share, claim.amount.variance * share};
    if (array_reserve(&ledger->claims, &ledger->claim_capacity, ledger->claim_count + 1,
                      sizeof *ledger->claims))
        ledger->claims[ledger->claim_count++] = claim;
    else
        ledger->has_failed = true;
}

/* Shares the wait among its holder's samples. Returns the node of the heaviest. */
static uint32_t claim_for_holders(struct ledger_page *page, struct claim claim, uint32_t waiter,
                                  const struct sample_row *lock, int64_t duration) {
    const struct timed_row *rows;
    size_t count = step_reader_holders(page->reader, lock, &rows);
    double total = 0, most = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)rows[i].row->weight;
    uint32_t heaviest = waiter;
    if (total == 0) {
        heaviest = lock->peer ? place_holder(page, waiter, lock->peer, NULL, duration) : waiter;
        add_claim(page->ledger, claim, heaviest, 1);
    }
    for (size_t i = 0; total > 0 && i < count; i++) {
        const struct sample_row *row = rows[i].row;
        uint32_t node = place_holder(page, waiter, row->thread, row, duration);
        add_claim(page->ledger, claim, node, (double)row->weight / total);
        heaviest = (double)row->weight > most ? node : heaviest;
        most = heaviest == node ? (double)row->weight : most;
    }
    return heaviest == waiter ? 0 : heaviest;
}

static struct claim claim_of(const struct log_request *request, bool is_traced,
                             const struct step *step) {
    if (!request)
        return (struct claim){0};
    /* However long a step is, only its two ends are in doubt. */
    double doubt = (double)earlier(step->interval, step->counted);
    double samples = step->interval > 0 ? (double)step->length / (double)step->interval : 1;
    return (struct claim){
        .trace = request->trace,
        .request = request->id,
        .end = time_after(request->start, request->duration),
        .bucket = is_traced ? TRACE_BAND : duration_bucket(request->duration),
        .amount = {.time = (double)step->counted, .samples = samples, .variance = doubt * doubt}};
}

uint32_t ledger_enter(struct ledger_page *page, const struct log_request *request, bool is_traced,
                      const struct step *step, uint32_t *holder) {
    struct ledger *ledger = page->ledger;
    *holder = 0;
    uint32_t node = ledger->has_failed
                        ? PROFILE_ROOT
                        : place_activity(page, request, step->activity, step->subject);
    if (ledger->has_failed)
        return PROFILE_ROOT;
    struct claim claim = claim_of(request, is_traced, step);
    int64_t duration = is_traced || !request ? INT64_MAX : request->duration;
    if (step->activity == ACTIVITY_PROCESSOR) {
        struct claim queued = claim;
        queued.amount = (struct amount){.queued = claim.amount.time};
        uint32_t running = place_activity(page, request, ACTIVITY_RUNNING, 0);
        add_claim(ledger, queued, place_site(page, running, step->row, ACTIVITY_RUNNING), 1);
    }
    if (step->activity == ACTIVITY_PROCESSOR || step->activity == ACTIVITY_PAUSE) {
        add_claim(ledger, claim, node, 1);
        return place_blameless(page, node, step);
    }
    node = place_site(page, node, step->row, step->activity);
    offer_example(page, node, step->row, duration);
    if (step->lock)
        *holder = claim_for_holders(page, claim, node, step->lock, duration);
    else
        add_claim(ledger, claim, node, 1);
    return node;
}

void ledger_open_page(struct ledger_page *page) {
    const struct part *part = page->part;
    page->speller = speller_create(part->log, part->spelling, page->ledger->stacks);
    page->texts = calloc(profile_text_count(part->stacks), sizeof *page->texts);
    page->ledger->has_failed |= !page->speller || !page->texts;
}

bool ledger_close_page(struct ledger_page *page) {
    speller_destroy(page->speller);
    free(page->texts);
    return !page->ledger->has_failed;
}

/* The cells */

uint32_t ledger_band(const struct ledger *ledger, uint32_t bucket) {
    uint32_t offset = (bucket - ledger->pivot) & ((1u << ledger->shift) - 1);
    return bucket == TRACE_BAND ? bucket : bucket - (uint32_t)smaller(offset, bucket);
}

static struct cell *slot_of(const struct ledger *ledger, uint32_t node, uint32_t band) {
    size_t mask = ledger->cell_capacity - 1, at = hash_word((uint64_t)node << 32 | band) & mask;
    struct cell *cells = ledger->cells;
    while (cells[at].node && (cells[at].node != node || cells[at].band != band))
        at = (at + 1) & mask;
    return &cells[at];
}

const struct cell *ledger_find_cell(const struct ledger *ledger, uint32_t node, uint32_t band) {
    const struct cell *cell = ledger->cell_count > 0 ? slot_of(ledger, node, band) : NULL;
    return cell && cell->node ? cell : NULL;
}

static void add_to_cells(struct ledger *ledger, struct cell cell) {
    cell.band = ledger_band(ledger, cell.band);
    struct cell *sum = slot_of(ledger, cell.node, cell.band);
    if (!sum->node) {
        *sum = cell;
        ledger->cell_count++;
        return;
    }
    amount_add(&sum->amount, cell.amount);
    sum->requests += cell.requests;
    if (cell.most > sum->most) {
        sum->most = cell.most;
        sum->trace = cell.trace;
    }
}

static bool make_room(struct ledger *ledger) {
    while (ledger->cell_count >= ledger->cell_capacity / 4 * 3) {
        struct cell *old = ledger->cells;
        size_t old_capacity = ledger->cell_capacity;
        bool widens = old_capacity >= MOST_CELLS && ledger->shift < MOST_SHIFT;
        size_t capacity = widens ? old_capacity : larger(2 * old_capacity, FIRST_CAPACITY);
        struct cell *cells = calloc(capacity, sizeof *cells);
        if (!cells)
            return false;
        ledger->cells = cells;
        ledger->cell_capacity = capacity;
        ledger->cell_count = 0;
        ledger->shift += widens;
        for (size_t i = 0; i < old_capacity; i++)
            if (old[i].node)
                add_to_cells(ledger, old[i]);
        free(old);
    }
    return true;
}

/* Each node on the claims' paths gets one request more, with the sum of those that pass it. */
static bool settle_request(struct ledger *ledger, const struct claim *claims, size_t count) {
    size_t touched = 0;
    for (const struct claim *claim = claims; claim < claims + count; claim++)
        for (uint32_t node = claim->node; node >= PROFILE_FIRST_NODE;
             node = profile_nodes(ledger->tree)[node].parent) {
            struct amount *open = &ledger->nodes[node].open;
            if (!array_reserve(&ledger->touched, &ledger->touched_capacity, touched + 1,
                               sizeof *ledger->touched))
                return false;
            ledger->touched[touched] = node;
            touched += open->time == 0 && open->queued == 0;
            amount_add(open, claim->amount);
        }
    for (size_t i = 0; i < touched; i++) {
        struct amount *open = &ledger->nodes[ledger->touched[i]].open;
        if (!make_room(ledger))
            return false;
        add_to_cells(ledger, (struct cell){ledger->touched[i], claims->bucket, *open,
                                           open->time > 0, open->time, claims->trace});
        *open = (struct amount){0};
    }
    return true;
}

/* In order of their requests' ends. */
static int compare_claims(const void *first, const void *second) {
    const struct claim *a = first, *b = second;
    if (a->end != b->end)
        return (a->end > b->end) - (a->end < b->end);
    if (a->request != b->request)
        return (a->request > b->request) - (a->request < b->request);
    return memcmp(&a->trace, &b->trace, sizeof a->trace);
}

bool ledger_settle(struct ledger *ledger, int64_t time) {
    struct claim *claims = ledger->claims;
    if (ledger->claim_count == 0)
        return true;
    qsort(claims, ledger->claim_count, sizeof *claims, compare_claims);
    size_t first = 0;
    for (size_t next; first < ledger->claim_count && claims[first].end <= time; first = next) {
        next = first + 1;
        while (next < ledger->claim_count && compare_claims(&claims[first], &claims[next]) == 0)
            next++;
        if (!settle_request(ledger, &claims[first], next - first))
            return false;
    }
    ledger->claim_count -= first;
    memmove(claims, claims + first, ledger->claim_count * sizeof *claims);
    return true;
}
