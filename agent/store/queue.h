/* The windows that are not yet on the disk, shared by the drain thread and the writer. Unless a
 * comment says otherwise, everything here needs the store's lock. Not signal-safe. */
#pragma once

#include "agent/store/journal_file.h"
#include "output/samples/sample_log.h"

/* By the store's events. A window stands for the samples that it had to drop, too. */
struct sample_counts {
    int64_t of[LOG_MOST_EVENTS];
};

/* By the store's events too. */
struct loss {
    struct sample_counts windows, samples;
};

/* Checkpoints on their way to the journal. */
struct chunk {
    struct buffer bytes;
    bool begins_journal;
    struct sample_counts samples; /* What the journal stands for once they are in it. */
};

/* A finished window. One that has to wait is packed as a journal, in a fraction of the memory. */
struct content {
    struct sample_log *log;
    struct buffer packed;
    struct sample_counts samples;
};

enum window_state {
    STATE_OPEN,
    STATE_FINISHED,
    STATE_DROPPED, /* Its content is gone, but the writer has yet to let go of its journal. */
};

struct window {
    struct window *next;
    uint64_t number;
    struct window_id id;
    enum window_state state;
    struct content content;
    size_t memory; /* Of the content. */
    size_t writing_memory;
    struct chunk pending;
    bool lost_journal;     /* Asks the drain thread to begin another. */
    bool known_to_writer;  /* From then on, only the writer may remove the window. */
    bool in_writers_hands; /* The writer is using the content without the lock. */

    /* The writer's own; no lock. */
    struct chunk outgoing;
    struct journal_file journal;
    struct sample_counts journaled_samples;
    uint64_t done_targets; /* A bit for each that is written or given up. */
    uint32_t written_events;
    struct loss earlier_loss; /* What its files tell of. */
};

struct queue {
    struct window *first, *last; /* Oldest first. */
    size_t event_count;
    size_t finished_count;
    size_t memory;
    size_t writing_memory; /* On top of that, for the windows that are not packed. */
    uint64_t lost_windows, lost_samples;
    struct loss unrecorded; /* What no window on the disk tells of yet. */
};

/* These three need no lock. */
void content_pack(struct content *content);
void content_free(struct content *content);
void chunk_free(struct chunk *chunk);

void queue_append(struct queue *queue, struct window *window);

/* Marks the window finished, or notes that its content has changed size. */
void queue_set_finished(struct queue *queue, struct window *window);

/* Frees the window, whose journal must have been released. */
void queue_remove(struct queue *queue, struct window *window);

/* Counts what is in none of the window's files, and not in its journal if that `is_journaled`. */
void queue_count_loss(struct queue *queue, const struct window *window, bool is_journaled);
void queue_drop(struct queue *queue, struct window *window);

/* Drops the oldest windows, but not the latest, until the rest fit. Returns how many. */
size_t queue_trim(struct queue *queue, size_t limit);
