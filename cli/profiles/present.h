/* What the commands print and write. */
#pragma once

#include "cli/profiles/query/query.h"
#include "support/units.h"

/* With `is_exact`, or without a unit to show, the bare number. */
struct unit_text format_amount(uint64_t count, enum count_unit unit, bool is_exact);
const char *unit_name(const struct metadata *metadata);

/* What was profiled and how complete the data is, in a few lines that start with `heading`. False
 * without memory. */
bool print_summary(const char *heading, const struct totals *totals);
/* For an output that has no place for them. */
void report_notices(const struct metadata *metadata);
/* The summary as members of a JSON object, with no comma before or after. */
void print_json_summary(const struct totals *totals);
/* A further member: `, "key": "text"`. */
void print_json_text(const char *key, const char *text);

/* Reports a mistake, and returns the exit status. `path` may be `-`. */
int check_output(const struct arguments *arguments, const char *path);

#define LIMIT_OPTION                                                                               \
    { "limit", 'n', "N", "Show N rows: 20 by default, all with 0 or --json" }
#define JSON_OPTION                                                                                \
    { "json", 0, NULL, "Print JSON, for a program to read" }

enum {
    USUAL_LIMIT = 20
};

/* Reports a mistake, and returns the exit status. */
int parse_limit(const struct arguments *arguments, size_t usual, size_t *limit);
/* Says how many rows the limit hid, if any. */
void print_hidden_rows(size_t count, size_t limit);
