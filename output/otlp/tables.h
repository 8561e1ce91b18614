/* The dictionary of an OTLP message. Each function gives an entry's index, and adds it if it is
 * new. Index 0 is every table's empty entry. Not signal-safe. */
#pragma once

#include "output/samples/sample_log.h"

struct otlp_tables;

/* A deeper stack keeps its leaf's end, under [truncated]; 0 is no limit. NULL without memory. */
struct otlp_tables *otlp_tables_create(uint32_t max_depth);
void otlp_tables_destroy(struct otlp_tables *tables);
/* Nodes are then this log's. False without memory. */
bool otlp_tables_use_log(struct otlp_tables *tables, const struct sample_log *log);

uint32_t otlp_string(struct otlp_tables *tables, const char *text);
uint32_t otlp_text_attribute(struct otlp_tables *tables, const char *key, size_t key_size,
                             const char *text, size_t size);
uint32_t otlp_number_attribute(struct otlp_tables *tables, const char *key, uint64_t number);
uint32_t otlp_stack(struct otlp_tables *tables, uint32_t node);
uint32_t otlp_link(struct otlp_tables *tables, const struct log_span *span);

/* About how much otlp_tables_move() would append. */
size_t otlp_tables_pending_size(const struct otlp_tables *tables);
/* Appends the entries that are new since last time, as fields of a ProfilesDictionary. Past
 * `memory_limit` it then forgets the entries, which are added again when they are next needed. */
void otlp_tables_move(struct otlp_tables *tables, struct buffer *out, size_t memory_limit);
