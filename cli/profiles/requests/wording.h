/* Puts the findings of `why` into words, for the terminal and the page alike. Each function appends
 * one line of plain text, without a newline. */
#pragma once

#include "cli/profiles/requests/why.h"

/* "running", "processor", "pause", "lock", "pool", "sleep", "io", "join" or "wait". */
const char *activity_name(enum activity activity);

/* `the slowest 24 of 2,400 requests took 108 ms on average, and typical ones 3 ms` */
void word_groups(struct buffer *text, const struct answer *answer);
/* Why there is no cause; nothing if there is one. */
void word_verdict(struct buffer *text, const struct answer *answer,
                  const struct why_findings *findings);
/* `sleeping in shop/Fraud.check, calling java/lang/Thread.sleep` */
void word_whereabouts(struct buffer *text, const struct whereabouts *where);
/* `held by reindex-*, which was running in shop/Index.rebuild` */
void word_holder(struct buffer *text, const char *thread, const struct whereabouts *holder);
/* `202 ms each in 12 of the 24; 242 samples` */
void word_evidence(struct buffer *text, const struct answer *answer, const struct cause *cause);

struct trace_text {
    char text[33];
};

struct trace_text format_trace(struct trace_id trace);
