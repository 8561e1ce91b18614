/* What the commands print and write. */
#pragma once

#include "cli/profiles/load.h"
#include "support/units.h"

/* With `is_exact`, or without a unit to show, the bare number. */
struct unit_text format_amount(uint64_t count, enum count_unit unit, bool is_exact);

/* What was profiled and how complete the data is, in a line or two that start with `heading`. */
void print_summary(const char *heading, const struct sum *sum);

/* Adds the notes to `page`. `path` may be `-`. Reports a failure. */
bool write_page(struct html_page page, const struct sum *sum, enum load_result result,
                const char *path);

/* Reports a mistake, and returns the exit status. `path` may be `-`. */
int check_output(const struct arguments *arguments, const char *path);

#define LIMIT_OPTION                                                                               \
    { "limit", 'n', "N", "Show N methods: 20 by default, 0 for all" }

/* Reports a mistake, and returns the exit status. */
int parse_limit(const struct arguments *arguments, size_t *limit);
/* Says how many rows the limit hid, if any. */
void print_hidden_rows(size_t count, size_t limit);
