/* What a query met besides its rows, and what it tells the user of that: nothing is left out or
 * taken inexactly without a word. Each kind of thing is said once, with the first input's name. */
#pragma once

#include "cli/profiles/query/filter.h"
#include "cli/profiles/query/query.h"

struct occurrence {
    size_t count;
    const char *first_name;
};

struct findings {
    const char *default_event;
    char event[32];       /* without --event, the first seen, until the default turns up */
    char other_event[32]; /* the best of those that were left out */
    char other_events[LOG_MOST_EVENTS][32]; /* all of them, as --event takes them */
    size_t other_event_count;
    struct buffer sample_types;   /* that the last pprof file offers */
    bool must_choose;             /* another event was as good a default */
    const char *other_event_name; /* of an operand that was left out for its event */
    struct time_range covered;
    size_t failures;
    size_t emptied;
    bool has_spans;
    bool has_rows, has_kept_rows;
    const char *last_name;
    const char *last_merge_name;
    struct occurrence repeats;
    struct occurrence summed_snapshots; /* merges that an earlier version made */
    struct occurrence taken_whole;
    struct time_range taken_whole_range;
    struct occurrence refused;
    enum need unmet; /* by the first that was refused */
    char refused_event[32];
    struct filter_doubts doubts;
};

/* An event that was left out. `is_detail` if it is never the default. */
void findings_note_other_event(struct findings *findings, const char *event, bool is_detail);
void occurrence_note(struct occurrence *occurrence, const char *name);

/* Whether the part, before its filters, has all that the options need. Notes it if not. */
bool findings_admit(struct findings *findings, const struct query *query, const struct part *part);
/* Notes an input that has no times, if the options need them. */
bool findings_admit_untimed(struct findings *findings, const struct query *query, const char *name);

enum query_result findings_report(const struct findings *findings, const struct query *query,
                                  const struct totals *totals);
