/* Makes a log's rows fewer without losing any weight, by joining those that differ only in detail.
 * It takes the least loss that frees enough: first the exact times, ever more coarsely, and then
 * one column after another. Pauses and the longest waits stay as they are for as long as others
 * can be joined. It needs no memory. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

enum thinning_depth {
    THIN_DETAILS, /* what no collapsed file of the log shows */
    THIN_NAMES,   /* threads and labels too */
    THIN_STACKS,  /* some stacks too, which always frees enough */
};

enum {
    /* Enough for THIN_STACKS to keep a row for each event and still free a quarter. */
    THINNING_FEWEST_ROWS = 4 * LOG_MOST_EVENTS
};

/* How far a log has been thinned. Zero-initialised is not at all. */
struct thinning {
    unsigned step;
};

/* `rows` are those of `tables`. Returns how many are left, which may be more than `goal`. */
size_t thin_rows(struct thinning *thinning, const struct log_tables *tables,
                 struct sample_row *rows, size_t goal, enum thinning_depth deepest);

void thinning_describe(const struct thinning *thinning, bool has_times, struct metadata *metadata);
