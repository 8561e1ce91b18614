/* The bytes of an input, unpacked if they are gzipped. Each gzip member that carries our metadata
 * starts a new part; other members continue the current one. Not signal-safe. */
#pragma once

#include "output/reader.h"

struct input_stream;

/* NULL without memory. */
struct input_stream *input_stream_create(const struct reading *reading);
void input_stream_destroy(struct input_stream *stream);

/* Starts the first part, or the next after a piece of size 0. */
bool input_stream_begin_part(struct input_stream *stream, struct metadata *metadata,
                             struct error *error);
/* Gives the next piece, good until the next call. Only the last of a part is short, and size 0 ends
 * the part. */
bool input_stream_next(struct input_stream *stream, const char **bytes, size_t *size,
                       struct error *error);
bool input_stream_has_more_parts(const struct input_stream *stream);

/* How many bytes have been read, and how many they unpacked to. */
uint64_t input_stream_packed_size(const struct input_stream *stream);
uint64_t input_stream_unpacked_size(const struct input_stream *stream);
