/* Each moment of a wait goes to the nearest sighting of that lock's holder within the wait. A wait
 * that was too short to have one borrows the nearest from outside. Sightings come at random, so
 * over many such waits each holder gets its share. */
#include "agent/sources/lock/blame.h"

#include "agent/profile/window.h"
#include "agent/sources/source.h"
#include "support/buffer.h"
#include "support/hash.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SIGHTING_LIMIT = 1024,
    MOST_MISSES = 256,
    /* A holder has a row for each of this many waiters. The last stands for the others too. */
    MOST_SHARES = 16,
    /* Among more waits than this, each goes whole to one sighting. */
    MANY_WAITS = 256,
};

#define REACH SECOND
#define KEPT_FOR (REACH + SECOND / 2)

struct sighting {
    uint32_t lock;
    pid_t tid; /* 0 for a virtual thread, or for none */
    int64_t time;
    struct subject subject; /* zeros if no holder was found */
    uint32_t account;       /* sightings in a row that are alike have the same */
};

struct account {
    size_t count;
    pid_t tids[MOST_SHARES];
    struct blame shares[MOST_SHARES];
};

static struct {
    struct sighting *sightings; /* during a counting, by lock and then by time */
    size_t count, capacity;
    struct account **accounts; /* during a counting; NULL until one is charged */
    uint32_t serial;
    bool is_crowded;
} books;

static struct {
    pthread_mutex_t lock;
    struct sighting list[MOST_MISSES];
    size_t count;
} misses = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool add_sighting(const struct sighting *sighting) {
    if (books.count == SIGHTING_LIMIT ||
        !array_reserve(&books.sightings, &books.capacity, books.count + 1, sizeof *sighting))
        return false;
    books.sightings[books.count++] = *sighting;
    return true;
}

void blame_record_holder(const struct observation *observation) {
    struct observation kept = *observation;
    struct sample sample = *observation->sample;
    books.serial++;
    sample.subject =
        (struct subject){books.serial % SIGHTING_LIMIT + 1, books.serial / SIGHTING_LIMIT};
    kept.sample = &sample;
    kept.is_unfiltered = true; /* the waiter's stack decides */
    if (add_sighting(&(struct sighting){.lock = sample.lock,
                                        .tid = observation->stack.virtual_thread ? 0 : sample.tid,
                                        .time = sample.time,
                                        .subject = sample.subject}))
        windows_record(&kept);
}

void blame_note_no_holder(uint32_t lock, int64_t time) {
    pthread_mutex_lock(&misses.lock);
    if (misses.count < MOST_MISSES)
        misses.list[misses.count++] = (struct sighting){.lock = lock, .time = time};
    pthread_mutex_unlock(&misses.lock);
}

static int compare(const void *left, const void *right) {
    const struct sighting *a = left, *b = right;
    if (a->lock != b->lock)
        return a->lock < b->lock ? -1 : 1;
    return (a->time > b->time) - (a->time < b->time);
}

static bool are_alike(const struct sighting *a, const struct sighting *b) {
    if (a->lock != b->lock || !a->subject.number != !b->subject.number)
        return false;
    return !a->subject.number || windows_are_alike(EVENT_HOLDER, a->subject, b->subject);
}

void blame_begin(size_t wait_count) {
    pthread_mutex_lock(&misses.lock);
    while (misses.count > 0)
        add_sighting(&misses.list[--misses.count]);
    pthread_mutex_unlock(&misses.lock);
    books.is_crowded = wait_count > MANY_WAITS;
    if (books.count == 0 || wait_count == 0)
        return;
    struct sighting *all = books.sightings;
    qsort(all, books.count, sizeof *all, compare);
    for (uint32_t i = 0; i < books.count; i++)
        all[i].account = i > 0 && are_alike(&all[i - 1], &all[i]) ? all[i - 1].account : i;
    books.accounts = calloc(books.count, sizeof(struct account *));
}

/* The first sighting that is not before that one. */
static size_t find(uint32_t lock, int64_t time) {
    const struct sighting wanted = {.lock = lock, .time = time};
    size_t low = 0, high = books.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (compare(&books.sightings[middle], &wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_to_share(struct blame *share, const struct blame *part) {
    share->is_joined |= share->waiter.number != part->waiter.number;
    share->from = sooner(share->from, part->from);
    share->until = later(share->until, part->until);
    share->weight += part->weight;
}

/* NULL without memory. */
static struct account *account_of(const struct sighting *sighting) {
    struct account **account = books.accounts ? &books.accounts[sighting->account] : NULL;
    if (account && !*account)
        *account = calloc(1, sizeof **account);
    return account ? *account : NULL;
}

/* `sighting` is NULL for none. */
static void charge(const struct sighting *sighting, const struct waited *waited, int64_t from,
                   int64_t until, uint64_t weight) {
    const struct blame part = {.waiter = waited->subject,
                               .holder = sighting ? sighting->subject : (struct subject){0},
                               .from = from,
                               .until = until,
                               .weight = weight};
    struct account *account = sighting ? account_of(sighting) : NULL;
    if (!account) {
        windows_blame(EVENT_LOCK, EVENT_HOLDER, &part);
        return;
    }
    size_t i = 0;
    while (i < account->count && account->shares[i].waiter.number != part.waiter.number &&
           !(waited->tid && account->tids[i] == waited->tid))
        i++;
    if (i < account->count || i == MOST_SHARES) {
        add_to_share(&account->shares[smaller(i, MOST_SHARES - 1)], &part);
    } else {
        account->tids[account->count] = waited->tid;
        account->shares[account->count++] = part;
    }
}

static void charge_whole(const struct sighting *sighting, const struct waited *waited) {
    charge(sighting, waited, waited->from, waited->until, waited->weight);
}

/* No thread waits for itself. `step` is 1 or -1. */
static const struct sighting *next_to_borrow(const struct waited *waited, size_t at, int step) {
    for (; at < books.count && books.sightings[at].lock == waited->lock; at += step) {
        const struct sighting *sighting = &books.sightings[at];
        if (sighting->time < waited->start - REACH || sighting->time > waited->until + REACH)
            break;
        if (!waited->tid || sighting->tid != waited->tid)
            return sighting;
    }
    return NULL;
}

static const struct sighting *borrow(const struct waited *waited, size_t first_later) {
    const struct sighting *before = next_to_borrow(waited, first_later - 1, -1);
    const struct sighting *after = next_to_borrow(waited, first_later, 1);
    if (!before || !after)
        return before ? before : after;
    return waited->start - before->time < after->time - waited->until ? before : after;
}

/* Where the time of one sighting ends and that of the next begins. */
static int64_t border_after(size_t at) {
    return books.sightings[at].time + (books.sightings[at + 1].time - books.sightings[at].time) / 2;
}

/* Of those from `first` to `last`. */
static size_t nearest(uint32_t lock, int64_t time, size_t first, size_t last) {
    size_t at = smaller(larger(find(lock, time), first), last);
    return at > first && time < border_after(at - 1) ? at - 1 : at;
}

/* Returns the sighting that got the most. */
static size_t divide(const struct waited *waited, size_t first, size_t last) {
    double scale = (double)waited->weight / (double)(waited->until - waited->from);
    uint64_t left = waited->weight, most = 0;
    size_t at = nearest(waited->lock, waited->from, first, last), chief = at;
    for (int64_t from = waited->from, until; left > 0; from = until, at++) {
        until = at == last ? waited->until : sooner(border_after(at), waited->until);
        uint64_t weight = until == waited->until
                              ? left
                              : smaller((uint64_t)(scale * (double)(until - from)), left);
        charge(&books.sightings[at], waited, from, until, weight);
        left -= weight;
        if (weight > most && books.sightings[at].subject.number) {
            most = weight;
            chief = at;
        }
    }
    return chief;
}

void blame_share_out(const struct waited *waited) {
    size_t first = find(waited->lock, waited->start), end = find(waited->lock, waited->until + 1);
    if (first == end || waited->until <= waited->from) {
        charge_whole(waited->lock ? borrow(waited, end) : NULL, waited);
        return;
    }
    size_t chief;
    if (books.is_crowded) {
        uint64_t chance = hash_word((uint64_t)waited->from + waited->subject.number);
        int64_t moment = waited->from + (int64_t)(chance % (waited->until - waited->from));
        chief = nearest(waited->lock, moment, first, end - 1);
        charge_whole(&books.sightings[chief], waited);
    } else {
        chief = divide(waited, first, end - 1);
    }
    windows_set_peer(EVENT_LOCK, waited->subject, EVENT_HOLDER, books.sightings[chief].subject);
}

void blame_end(int64_t now) {
    for (size_t i = 0; books.accounts && i < books.count; i++) {
        struct account *account = books.accounts[i];
        for (size_t share = 0; account && share < account->count; share++)
            windows_blame(EVENT_LOCK, EVENT_HOLDER, &account->shares[share]);
        free(account);
    }
    free((void *)books.accounts);
    books.accounts = NULL;
    for (size_t i = books.count; i > 0; i--) {
        struct sighting *sighting = &books.sightings[i - 1];
        if (now - sighting->time < KEPT_FOR)
            continue;
        if (sighting->subject.number)
            windows_end(EVENT_HOLDER, sighting->subject);
        *sighting = books.sightings[--books.count];
    }
}

size_t blame_memory(void) {
    return books.capacity * sizeof *books.sightings;
}
