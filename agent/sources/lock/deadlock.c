/* The edges are read one by one while the threads run, so a cycle counts only once each of its
 * edges has been the same in several reports running. A thread that has been in one wait all that
 * time cannot have let go of anything. */
#include "agent/sources/lock/deadlock.h"

#include "agent/base/notices.h"
#include "support/buffer.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOTICE "deadlock"

enum {
    SIGHTINGS_NEEDED = 3,
    /* What a notice has room for, less the words that say how many more there are. */
    LONGEST_TEXT = 290,
};

static struct {
    pthread_mutex_t lock;
    struct wait_edge *edges[EDGE_SOURCE_COUNT];
    size_t counts[EDGE_SOURCE_COUNT];
} graph = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Cuts between two characters. */
static void copy_name(char *to, size_t capacity, const char *name, size_t size) {
    struct buffer text = {0};
    utf8_append_new_name(&text, name, size);
    size = text.failed ? 0 : smaller(text.size, capacity - 1);
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    if (size)
        memcpy(to, text.data, size);
    to[size] = '\0';
    buffer_free(&text);
}

void deadlock_describe(struct wait_edge *edge, const char *thread_name,
                       const char *lock_signature) {
    copy_name(edge->thread_name, sizeof edge->thread_name, thread_name, strlen(thread_name));
    if (!edge->thread_name[0])
        (void)snprintf(edge->thread_name, sizeof edge->thread_name, "#%" PRIu64, edge->waiter);
    const char *name = lock_signature ? lock_signature : "La monitor";
    const char *package_end = strrchr(name, '/');
    name = package_end ? package_end + 1 : name + (name[0] == 'L');
    copy_name(edge->lock_name, sizeof edge->lock_name, name, strcspn(name, ";"));
}

static struct wait_edge *edge_from(uint64_t waiter) {
    for (size_t source = 0; source < EDGE_SOURCE_COUNT; source++) {
        for (size_t i = 0; i < graph.counts[source]; i++) {
            if (graph.edges[source][i].waiter == waiter)
                return &graph.edges[source][i];
        }
    }
    return NULL;
}

/* 0 if the edge is not on a certain cycle, or is not that cycle's first. */
static size_t length_of_cycle(const struct wait_edge *first) {
    const struct wait_edge *edge = first;
    for (size_t length = 1; length <= (size_t)EDGE_SOURCE_COUNT * MOST_WAIT_EDGES; length++) {
        if (!edge || edge->sightings < SIGHTINGS_NEEDED || edge->waiter < first->waiter)
            return 0;
        const struct wait_edge *next = edge_from(edge->holder);
        if (next && next->lock == edge->lock)
            return 0; /* the lock has just changed hands */
        if (next == first)
            return length;
        edge = next;
    }
    return 0;
}

static void spell_cycle(struct buffer *text, const struct wait_edge *edge, size_t length) {
    buffer_printf(text, "deadlock of %zu threads: \"%s\"", length, edge->thread_name);
    for (size_t i = 0; i < length; i++) {
        const struct wait_edge *next = edge_from(edge->holder);
        size_t size = text->size;
        buffer_printf(text, "%s waits for %s held by \"%s\"", i ? ", which" : "", edge->lock_name,
                      next->thread_name);
        if (text->size > LONGEST_TEXT) {
            buffer_truncate(text, size);
            buffer_append_text(text, ", and so on");
            return;
        }
        edge = next;
    }
}

static void tell_of_cycles(void) {
    struct buffer text = {0};
    size_t cycles = 0;
    for (size_t source = 0; source < EDGE_SOURCE_COUNT; source++) {
        for (size_t i = 0; i < graph.counts[source]; i++) {
            size_t length = length_of_cycle(&graph.edges[source][i]);
            if (length && cycles++ == 0)
                spell_cycle(&text, &graph.edges[source][i], length);
            for (struct wait_edge *edge = &graph.edges[source][i]; length > 0; length--) {
                edge->is_on_cycle = true;
                edge = edge_from(edge->holder);
            }
        }
    }
    if (cycles > 1)
        buffer_printf(&text, "; and %zu more", cycles - 1);
    if (cycles)
        notice_raise(NOTICE, LOG_LEVEL_INFO, "%s", text.failed ? "deadlock" : text.data);
    else
        notice_withdraw(NOTICE);
    buffer_free(&text);
}

void deadlock_report(enum edge_source source, const struct wait_edge *edges, size_t count) {
    struct wait_edge *copy = count ? malloc(count * sizeof *copy) : NULL;
    count = copy ? count : 0;
    pthread_mutex_lock(&graph.lock);
    for (size_t i = 0; i < count; i++) {
        const struct wait_edge *old = edge_from(edges[i].waiter);
        /* A collection can change a mark, which does not end a deadlock. */
        bool is_same = old && old->holder == edges[i].holder &&
                       (old->mark == edges[i].mark || old->is_on_cycle);
        copy[i] = edges[i];
        copy[i].sightings = is_same ? smaller(old->sightings + 1, SIGHTINGS_NEEDED) : 1;
    }
    free(graph.edges[source]);
    graph.edges[source] = copy;
    graph.counts[source] = count;
    tell_of_cycles();
    pthread_mutex_unlock(&graph.lock);
}

bool deadlock_is_awaited(uint64_t thread) {
    bool is_awaited = false;
    pthread_mutex_lock(&graph.lock);
    for (size_t source = 0; source < EDGE_SOURCE_COUNT; source++) {
        for (size_t i = 0; i < graph.counts[source]; i++)
            is_awaited |= graph.edges[source][i].holder == thread;
    }
    pthread_mutex_unlock(&graph.lock);
    return is_awaited;
}
