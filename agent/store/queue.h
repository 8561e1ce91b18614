/* The windows that are not yet on the disk, shared by the drain thread and the writer. Unless a
 * comment says otherwise, everything here needs the store's lock. Not signal-safe. */
#pragma once

#include "agent/store/journal_file.h"
#include "output/profile.h"

/* Checkpoints on their way to the journal. */
struct chunk {
    struct buffer bytes;
    bool begins_journal;
    int64_t samples; /* What the journal stands for once they are in it. */
};

/* A finished window. One that has to wait is packed as a journal, in a fraction of the memory. */
struct content {
    struct profile *profile;
    struct buffer packed;
    int64_t samples;
};

enum window_state {
    STATE_OPEN,
    STATE_FINISHED,
    STATE_DROPPED, /* Its content is gone, but the writer has yet to let go of its journal. */
};

struct window {
    struct window *next;
    size_t event;
    uint64_t number;
    struct window_id id;
    enum window_state state;
    struct content content;
    size_t memory; /* Of the content. */
    struct chunk pending;
    bool lost_journal;     /* Asks the drain thread to begin another. */
    bool known_to_writer;  /* From then on, only the writer may remove the window. */
    bool in_writers_hands; /* The writer is using the content without the lock. */

    /* The writer's own; no lock. */
    struct chunk outgoing;
    struct journal_file journal;
    int64_t journaled_samples;
};

struct loss {
    int64_t windows;
    int64_t samples;
};

struct queue {
    struct window *first, *last; /* Oldest first. */
    size_t finished_count;
    size_t memory;
    struct loss total_loss;
    struct loss *unrecorded; /* For each event: what no window on the disk tells of yet. */
};

/* These four need no lock. A window stands for the samples that it had to drop, too. */
int64_t samples_of(const struct profile *profile);
void content_pack(struct content *content);
void content_free(struct content *content);
void chunk_free(struct chunk *chunk);

void queue_append(struct queue *queue, struct window *window);

/* Marks the window finished, or notes that its content has changed size. */
void queue_set_finished(struct queue *queue, struct window *window);

/* Frees the window, whose journal must have been released. */
void queue_remove(struct queue *queue, struct window *window);

void queue_count_loss(struct queue *queue, size_t event, int64_t samples);
void queue_drop(struct queue *queue, struct window *window);

/* Drops the oldest windows, but not an event's latest, until the rest fit. Returns how many. */
size_t queue_trim(struct queue *queue, size_t limit);
