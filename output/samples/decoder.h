/* Builds a log from the payloads that encoder.h makes, and trusts none of their bytes. Errors do
 * not name the input. Not signal-safe. */
#pragma once

#include "output/samples/columns.h"

/* Zero-initialised. After a failure it can only be freed. */
struct log_decoder {
    struct sample_log *log; /* from the description on */
    struct id_map maps[REFERENCE_COUNT];
    struct buffer description, open_rows;
    struct buffer items; /* of the table in hand */
    uint64_t name_budget;
    bool is_out_of_memory;
};

/* The description comes first, and once. */
bool decode_description(struct log_decoder *decoder, struct byte_cursor payload,
                        struct error *error);
bool decode_tables(struct log_decoder *decoder, struct byte_cursor payload, struct error *error);
bool decode_changes(struct log_decoder *decoder, struct byte_cursor payload, struct error *error);

/* Gives up the log, with its latest metadata and its open rows closed. NULL on failure. */
struct sample_log *decoder_finish(struct log_decoder *decoder, struct error *error);
void decoder_free(struct log_decoder *decoder);
