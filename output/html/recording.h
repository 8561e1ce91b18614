/* Gathers logs, one at a time, for a page that shows all their events over time. It keeps every row
 * while they fit, and then joins rows into ever coarser steps; no weight is lost. Not signal-safe.
 */
#pragma once

#include "output/html/html.h"
#include "output/samples/sample_log.h"

struct html_recording;

/* What to take from one log. */
struct html_log {
    const struct sample_log *log;
    const struct sample_row *rows;
    size_t row_count;
    struct spelling spelling;
    /* By id, with the times that the rows' weights cover. NULL for an event to leave out. */
    const struct metadata *events[LOG_MOST_EVENTS];
};

/* A request is in a group if from <= its duration < to. Times are nanoseconds. */
struct html_group {
    uint64_t count;
    int64_t from, to;
};

/* One reason why requests of a name were slow. */
struct html_cause {
    int64_t extra; /* in each slow request, on average; 0 for a mere remark */
    const char *text;
    const char *evidence;
    struct trace_id example; /* zero for none */
};

/* The page opens on `event`, which also takes the counts that do not name theirs. It is NULL for
 * cpu, or else the first. `most_rows` is 0 for what a browser opens quickly. NULL without memory.
 */
struct html_recording *html_recording_create(const char *event, size_t most_rows);
void html_recording_destroy(struct html_recording *recording);

/* Fails without memory, and for counts that cannot be added to the earlier ones. */
bool html_recording_add(struct html_recording *recording, const struct html_log *log,
                        struct error *error);
/* All of a log but its open rows. */
bool html_recording_add_whole(struct html_recording *recording, const struct sample_log *log,
                              struct error *error);
/* As many rows as may be kept beside a log that has a memory limit; 0 if it has none. */
size_t html_rows_beside(const struct sample_log *log);

/* Gives the page the answer to why a name's requests were slow. Its causes follow it. */
void html_recording_add_answer(struct html_recording *recording, const char *name,
                               const char *summary, struct html_group slow,
                               struct html_group typical);
void html_recording_add_cause(struct html_recording *recording, const struct html_cause *cause);

/* Of `page` it takes the title and the notes. Nothing can be added afterwards. */
bool html_recording_write(struct html_recording *recording, const struct html_page *page,
                          struct sink *sink);
