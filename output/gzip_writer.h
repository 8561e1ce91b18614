/* Writes one gzip member, with a profile's metadata in its header. Not signal-safe. */
#pragma once

#include "output/metadata.h"
#include "output/sink.h"

/* Names our subfield of the header's extra field. */
#define GZIP_METADATA_ID "SM"
#define GZIP_SUBFIELD_HEADER_SIZE 4

struct gzip_writer;

/* `metadata` may be NULL. Returns NULL without memory; other failures show in the sink. */
struct gzip_writer *gzip_writer_create(const struct metadata *metadata, struct sink *sink);
/* The first `shared` bytes are known to be those that the previous call began with. */
bool gzip_writer_add(struct gzip_writer *writer, const void *bytes, size_t size, size_t shared);
bool gzip_writer_finish(struct gzip_writer *writer);
void gzip_writer_destroy(struct gzip_writer *writer);
