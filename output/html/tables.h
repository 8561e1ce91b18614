/* What a page's recording holds: recording.c fills it, steps.c keeps its rows within bounds, and
 * recording_data.c writes it. Times are nanoseconds since 1970. Not signal-safe. */
#pragma once

#include "output/html/recording.h"

/* Beside a log's own flags; page/rows.js has the same. */
enum {
    ROW_UNTIMED = 16,     /* the sum of a whole window, which cannot be cut */
    ROW_OF_REQUESTS = 32, /* tells again of other rows' weight, for requests of a name and length */
    ROW_LEVEL = 64,       /* tells again of all rows' weight, in finer steps but with no stack */
};

/* The weight lies between `time` and `time + duration`, within one window. */
struct page_row {
    int64_t time, duration;
    uint64_t weight;
    uint32_t lead; /* milliseconds for which a wait had lasted at `time` */
    uint32_t stack, labels, thread;
    uint32_t peer; /* in a snapshot, its window */
    uint32_t request;
    uint8_t event, state, flags;
};

struct page_event {
    char name[32];
    struct metadata metadata;
    struct metadata stated; /* of the last log that says what it counts */
    unsigned traits;
    bool has_plain_counts;
    bool has_unknown_health;
    double weight, variance; /* the latter from sampling */
};

struct page_window {
    int64_t start, end;
    uint32_t process; /* 0 if unknown */
    uint32_t events;  /* a bit for each */
    bool has_times;
};

struct page_request {
    int64_t start, duration;
    uint32_t name; /* a text of the stack table; 0 until the request has ended */
};

/* The threads and requests that rows refer to. Made anew whenever rows are joined. */
struct page_subjects {
    struct sample_log *ids; /* a span stands for a request; one without a trace, for many */
    struct page_request *requests;
    size_t request_capacity;
};

struct html_recording {
    char opening[32];
    struct spelling spelling;
    struct sample_log *shared; /* has the stack table, and the counts of durations */
    struct page_subjects subjects;
    struct page_event *events[LOG_MOST_EVENTS];
    size_t event_count;
    struct page_window *windows;
    size_t window_count, window_capacity;
    struct process_reading *readings;
    size_t reading_count, reading_capacity, most_readings;
    int64_t start, end;

    struct page_row *rows;
    size_t row_count, row_capacity, most_rows;
    int64_t step; /* shorter rows are joined; 0 while every row is kept */
    int64_t level_step;
    uint32_t *slots; /* finds the row to join: its index plus 1 */
    size_t slot_count;

    struct buffer answers; /* as JSON */
    bool has_failed;
};

/* These give ids of `recording->subjects`, and note a lack of memory in the recording. */
uint32_t steps_thread(struct html_recording *recording, const struct sample_log *log, uint32_t id);
uint32_t steps_request(struct html_recording *recording, struct trace_id trace, uint64_t id);
/* Needs the room that steps_make_room() leaves. */
void steps_add(struct html_recording *recording, struct page_row row);
/* Returns whether that has changed the subjects' ids. */
bool steps_make_room(struct html_recording *recording);
/* Brings the last rows to the same steps as the others. */
void steps_finish(struct html_recording *recording);
bool steps_have_pools(const struct html_recording *recording);
void subjects_free(struct page_subjects *subjects);
