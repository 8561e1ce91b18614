#include "agent/profile/requests.h"

#include "agent/base/notices.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <stdlib.h>

#define OTHER_NAME "[other]"

enum {
    NAME_LIMIT = 500,
    /* The rest are for names that come again, so that a flood of names with ids in them does not
     * shut out the real ones. */
    NAMES_AT_FIRST_SIGHT = 400,
    NAME_SLOTS = 1024,
    REFUSED_SLOTS = 4096,
    SLOWEST_KEPT = 5,
    GENERATION_SLOTS = 1 << 14,
    GENERATION_LIMIT = GENERATION_SLOTS / 2,
    RECENT_SLOTS = 2048,
};

struct slow_request {
    struct log_request request;
    bool is_written;
};

struct name {
    uint64_t hash;
    uint64_t count; /* in this log */
    uint32_t text;
    struct slow_request slowest[SLOWEST_KEPT]; /* from the slowest; the unused have no id */
};

/* The keys of requests that have a sample. Some never end, so none is removed: when
 * the newer generation is full, the older is forgotten. */
struct generation {
    uint64_t keys[GENERATION_SLOTS];
    size_t count;
    int64_t filled_at; /* on the steady clock */
};

struct requests {
    struct sample_log *log;
    struct generation generations[2];
    unsigned newer;
    int64_t forgotten_until; /* a request that began before this may have had a sample */
    struct log_request recent[RECENT_SLOTS]; /* ended without one, which may yet come */

    struct name other;
    struct name *names;
    size_t name_count, name_capacity;
    uint16_t name_slots[NAME_SLOTS]; /* indices plus 1 */
    uint32_t refused[REFUSED_SLOTS]; /* hashes of names that were seen once */
    uint64_t left_out;               /* of this log, for lack of memory */
};

struct requests *requests_new(struct sample_log *log) {
    struct requests *requests = calloc(1, sizeof *requests);
    if (requests)
        requests->log = log;
    return requests;
}

void requests_free(struct requests *requests) {
    if (requests)
        free(requests->names);
    free(requests);
}

size_t requests_memory(const struct requests *requests) {
    return requests ? sizeof *requests + requests->name_capacity * sizeof *requests->names : 0;
}

/* Which requests have a sample. */

static uint64_t key_of(struct trace_id trace, uint64_t id) {
    return hash_word(hash_word(trace.low ^ hash_word(trace.high)) ^ id) | 1;
}

static uint64_t *slot_in(struct generation *generation, uint64_t key) {
    for (size_t at = key >> 1;; at++) {
        uint64_t *slot = &generation->keys[at % GENERATION_SLOTS];
        if (*slot == 0 || *slot == key)
            return slot;
    }
}

static bool recalls(struct requests *requests, uint64_t key) {
    return *slot_in(&requests->generations[0], key) || *slot_in(&requests->generations[1], key);
}

static void remember(struct requests *requests, uint64_t key) {
    struct generation *newer = &requests->generations[requests->newer];
    uint64_t *slot = slot_in(newer, key);
    newer->count += *slot == 0;
    *slot = key;
    if (newer->count < GENERATION_LIMIT)
        return;
    newer->filled_at = clock_now(CLOCK_MONOTONIC);
    requests->newer = !requests->newer;
    struct generation *older = &requests->generations[requests->newer];
    requests->forgotten_until = older->filled_at;
    memset(older, 0, sizeof *older);
}

static struct log_request *recent_slot(struct requests *requests, uint64_t key) {
    return &requests->recent[(key >> 32) % RECENT_SLOTS];
}

/* All three are cold, and this lets their misses overlap. */
static void fetch_slots(struct requests *requests, uint64_t key) {
    for (size_t i = 0; i < COUNT_OF(requests->generations); i++)
        __builtin_prefetch(&requests->generations[i].keys[(key >> 1) % GENERATION_SLOTS]);
    __builtin_prefetch(recent_slot(requests, key), 1);
}

static void write_request(struct requests *requests, const struct log_request *request) {
    requests->left_out += !sample_log_add_request(requests->log, request);
}

static void mark_as_written(struct name *name, uint64_t id) {
    for (size_t i = 0; i < SLOWEST_KEPT; i++)
        name->slowest[i].is_written |= name->slowest[i].request.id == id;
}

static void note_sample(struct requests *requests, const struct log_span *span) {
    uint64_t key = key_of(span->trace, span->request);
    struct log_request *ended = recent_slot(requests, key);
    if (ended->id != span->request || key_of(ended->trace, ended->id) != key) {
        remember(requests, key);
        return;
    }
    write_request(requests, ended);
    mark_as_written(&requests->other, ended->id);
    for (size_t i = 0; i < requests->name_count; i++) {
        if (requests->names[i].text == ended->name)
            mark_as_written(&requests->names[i], ended->id);
    }
    ended->id = 0;
}

uint32_t requests_add_span(struct requests *requests, const struct log_span *span) {
    if (span->request)
        note_sample(requests, span);
    return sample_log_intern_span(requests->log, span);
}

/* Names. */

static uint16_t *name_slot(struct requests *requests, uint64_t hash) {
    for (size_t at = hash;; at++) {
        uint16_t *slot = &requests->name_slots[at % NAME_SLOTS];
        if (*slot == 0 || requests->names[*slot - 1].hash == hash)
            return slot;
    }
}

static uint32_t intern_name(struct requests *requests, const char *name) {
    struct buffer text = {0};
    utf8_append_new_name(&text, name, strlen(name));
    uint32_t id = text.failed
                      ? PROFILE_NONE
                      : profile_intern_text(sample_log_stacks(requests->log), text.data, text.size);
    buffer_free(&text);
    return id;
}

static bool admits(struct requests *requests, uint64_t hash) {
    if (requests->name_count < NAMES_AT_FIRST_SIGHT)
        return true;
    uint32_t *refused = &requests->refused[hash % REFUSED_SLOTS];
    bool is_back = *refused == hash >> 32;
    *refused = hash >> 32;
    return is_back && requests->name_count < NAME_LIMIT;
}

/* NULL if out of memory. */
static struct name *name_for(struct requests *requests, const char *text) {
    uint64_t hash = hash_bytes(text, strlen(text));
    uint16_t *slot = name_slot(requests, hash);
    if (*slot)
        return &requests->names[*slot - 1];
    if (admits(requests, hash) &&
        array_grow_zeroed(&requests->names, &requests->name_capacity, requests->name_count + 1,
                          sizeof(struct name))) {
        struct name *name = &requests->names[requests->name_count];
        *name = (struct name){.hash = hash, .text = intern_name(requests, text)};
        if (name->text != PROFILE_NONE) {
            *slot = (uint16_t)++requests->name_count;
            return name;
        }
    }
    if (requests->other.count == 0)
        requests->other.text = intern_name(requests, OTHER_NAME);
    return requests->other.text == PROFILE_NONE ? NULL : &requests->other;
}

static void rank(struct name *name, const struct slow_request *entry) {
    size_t place = SLOWEST_KEPT;
    while (place > 0 && (!name->slowest[place - 1].request.id ||
                         name->slowest[place - 1].request.duration < entry->request.duration))
        place--;
    if (place == SLOWEST_KEPT)
        return;
    memmove(&name->slowest[place + 1], &name->slowest[place],
            (SLOWEST_KEPT - place - 1) * sizeof *entry);
    name->slowest[place] = *entry;
}

void requests_note_end(struct requests *requests, const struct request_end *end, int64_t utc) {
    uint64_t key = key_of(end->trace, end->id);
    fetch_slots(requests, key);
    struct name *name = name_for(requests, end->name);
    if (!name) {
        requests->left_out++;
        return;
    }
    name->count++;
    requests->left_out += !sample_log_count_durations(
        requests->log,
        &(struct log_duration_count){name->text, duration_bucket(end->duration), 1, end->duration});
    struct slow_request entry = {
        .request = {end->trace, end->id, utc - end->duration, end->duration, name->text},
        .is_written =
            recalls(requests, key) || end->time - end->duration < requests->forgotten_until};
    if (entry.is_written)
        write_request(requests, &entry.request);
    else
        *recent_slot(requests, key) = entry.request;
    rank(name, &entry);
}

/* Checkpoints and the next log. */

static void write_slowest_of(struct requests *requests, struct name *name, size_t count) {
    for (struct slow_request *slow = name->slowest; slow < name->slowest + count; slow++) {
        if (!slow->request.id || slow->is_written)
            continue;
        slow->is_written = true;
        write_request(requests, &slow->request);
        struct log_request *ended =
            recent_slot(requests, key_of(slow->request.trace, slow->request.id));
        if (ended->id == slow->request.id)
            ended->id = 0;
    }
}

static void write_slowest(struct requests *requests, size_t count) {
    write_slowest_of(requests, &requests->other, count);
    for (size_t i = 0; i < requests->name_count; i++)
        write_slowest_of(requests, &requests->names[i], count);
}

void requests_settle(struct requests *requests) {
    if (!requests)
        return;
    write_slowest(requests, 1);
    if (requests->other.count) {
        notice_raise("span_names", LOG_LEVEL_INFO,
                     "requests have too many names, so %" PRIu64
                     " of this window's count as " OTHER_NAME "; keep ids out of spans' names",
                     requests->other.count);
        notice_withdraw("span_names");
    }
    if (requests->left_out) {
        notice_raise("requests_memlimit", LOG_LEVEL_INFO,
                     "memlimit was reached, so %" PRIu64 " of this window's requests were left "
                     "out; raise it, or shorten loop",
                     requests->left_out);
        notice_withdraw("requests_memlimit");
    }
}

void requests_complete(struct requests *requests) {
    if (requests)
        write_slowest(requests, SLOWEST_KEPT);
}

static uint32_t carry_text_over(const struct sample_log *last, struct sample_log *log,
                                uint32_t text) {
    const struct profile *old = sample_log_stacks(last);
    return profile_intern_text(sample_log_stacks(log), profile_text(old, text),
                               profile_text_size(old, text));
}

/* Names that came more than once keep their places. */
static void carry_names_over(struct requests *requests, struct sample_log *log) {
    size_t old_count = requests->name_count;
    requests->name_count = 0;
    memset(requests->name_slots, 0, sizeof requests->name_slots);
    for (size_t i = 0; i < old_count; i++) {
        const struct name *old = &requests->names[i];
        struct name name = {.hash = old->hash, .text = PROFILE_NONE};
        if (old->count > 1)
            name.text = carry_text_over(requests->log, log, old->text);
        if (name.text == PROFILE_NONE)
            continue;
        requests->names[requests->name_count++] = name;
        *name_slot(requests, name.hash) = (uint16_t)requests->name_count;
    }
}

static int compare_keys(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Open rows go on in the next log, so their ended requests are repeated there: a live object keeps
 * its request's name however old it gets. */
static void repeat_requests(struct requests *requests, const struct sample_log *last) {
    struct log_tables old = sample_log_tables(last);
    size_t count = 0;
    uint64_t *keys = malloc(old.open_row_count * sizeof *keys);
    if (!keys) {
        requests->left_out++;
        return;
    }
    for (size_t i = 0; i < old.open_row_count; i++) {
        const struct log_span *span = &old.spans[old.open_rows[i].span];
        if (span->request)
            keys[count++] = key_of(span->trace, span->request);
    }
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 0; i < old.request_count; i++) {
        struct log_request request = old.requests[i];
        uint64_t key = key_of(request.trace, request.id);
        if (!bsearch(&key, keys, count, sizeof *keys, compare_keys))
            continue;
        request.name = carry_text_over(last, requests->log, request.name);
        if (request.name == PROFILE_NONE)
            requests->left_out++;
        else
            write_request(requests, &request);
    }
    free(keys);
}

void requests_move_to(struct requests *requests, struct sample_log *log) {
    if (!requests)
        return;
    requests_complete(requests);
    carry_names_over(requests, log);
    for (struct log_request *ended = requests->recent; ended < requests->recent + RECENT_SLOTS;
         ended++) {
        if (ended->id &&
            (ended->name = carry_text_over(requests->log, log, ended->name)) == PROFILE_NONE)
            ended->id = 0;
    }
    requests->other = (struct name){0};
    requests->left_out = 0;
    const struct sample_log *last = requests->log;
    requests->log = log;
    repeat_requests(requests, last);
}
