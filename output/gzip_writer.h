/* Writes one gzip member, with a profile's metadata in its header. Not signal-safe. */
#pragma once

#include "output/metadata.h"
#include "output/sink.h"

/* Names our subfield of the header's extra field. */
#define GZIP_METADATA_ID "SM"
#define GZIP_SUBFIELD_HEADER_SIZE 4
/* Asks zlib for its largest window, and gzip's wrapper. */
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

/* Returns a sink that packs what it is given into `output`, or NULL without memory, which also
 * fails `output`. `metadata` may be NULL. */
struct sink *gzip_writer_open(const struct metadata *metadata, struct sink *output);
/* Frees that sink, which may be NULL, and passes its failure on. Returns whether all was written.
 */
bool gzip_writer_close(struct sink *input);
