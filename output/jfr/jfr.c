/* Readers add up all events of a type, and an object is in every snapshot that it lives through. So
 * snapshots get chunks of their own, which wait until it is known that no later one replaces them.
 */
#include "output/jfr/jfr.h"

#include "output/jfr/events.h"
#include "output/samples/fold.h"
#include "support/clock.h"
#include "support/hash.h"

#include <errno.h>
#include <stdlib.h>

#define OMISSION                                                                                   \
    "JFR's readers add snapshots up, so it has only the last of each process's live memory"

enum {
    CHUNK_SIZE = 8 << 20
};

struct snapshot {
    char instance[sizeof((struct metadata *)0)->instance];
    int64_t time;
    struct buffer chunks;
};

struct jfr_writer {
    struct sink *sink;
    struct jfr_chunk chunk;
    struct snapshot *snapshots;
    size_t snapshot_count, snapshot_capacity;
    bool has_left_out;
};

struct jfr_writer *jfr_writer_create(struct sink *sink) {
    struct jfr_writer *writer = calloc(1, sizeof *writer);
    if (writer)
        writer->sink = sink;
    return writer;
}

static bool has_snapshots(const struct sample_log *log) {
    struct log_tables tables = sample_log_tables(log);
    for (size_t id = 0; id < tables.event_count; id++)
        if (tables.events[id].traits & TRAIT_SNAPSHOT)
            return true;
    return false;
}

/* NULL without memory. */
static struct snapshot *find_snapshot(struct jfr_writer *writer, const struct metadata *metadata) {
    for (size_t i = 0; i < writer->snapshot_count; i++)
        if (strcmp(writer->snapshots[i].instance, metadata->instance) == 0) {
            writer->has_left_out = true;
            return &writer->snapshots[i];
        }
    if (!array_grow_zeroed(&writer->snapshots, &writer->snapshot_capacity,
                           writer->snapshot_count + 1, sizeof *writer->snapshots))
        return NULL;
    struct snapshot *snapshot = &writer->snapshots[writer->snapshot_count++];
    memcpy(snapshot->instance, metadata->instance, sizeof snapshot->instance);
    return snapshot;
}

static void write_snapshots(struct jfr_writer *writer, const struct sample_log *log,
                            struct sink *sink) {
    writer->chunk.sink = sink;
    if (writer->has_left_out)
        jfr_add_notice(&writer->chunk, "notice.snapshots", OMISSION);
    jfr_add_events(&writer->chunk, log, true);
    jfr_chunk_write(&writer->chunk, writer->chunk.end);
    writer->chunk.sink = writer->sink;
}

static bool hold_snapshots(struct jfr_writer *writer, const struct sample_log *log) {
    struct snapshot *snapshot = find_snapshot(writer, profile_metadata(sample_log_stacks(log)));
    if (!snapshot || snapshot->time > writer->chunk.end)
        return snapshot != NULL;
    struct sink held = sink_to_buffer(&snapshot->chunks);
    snapshot->time = writer->chunk.end;
    buffer_free(&snapshot->chunks);
    write_snapshots(writer, log, &held);
    return !held.failure;
}

void jfr_writer_add(struct jfr_writer *writer, const struct sample_log *log, bool is_alone) {
    const struct metadata *metadata = profile_metadata(sample_log_stacks(log));
    struct jfr_chunk *chunk = &writer->chunk;
    if (!chunk->constants)
        chunk->constants = jfr_constants_create(
            hash_bytes(metadata->instance, strlen(metadata->instance)) + (uint64_t)metadata->start);
    if (!chunk->constants || !jfr_constants_use_log(chunk->constants, log)) {
        sink_fail(writer->sink, ENOMEM);
        return;
    }
    chunk->sink = writer->sink;
    chunk->start = metadata->start;
    chunk->end = later(metadata->start, metadata->end);
    chunk->size_limit = smaller(writer_piece_limit(log), CHUNK_SIZE);
    jfr_add_events(chunk, log, false);
    jfr_chunk_write(chunk, chunk->end);
    if (!has_snapshots(log))
        return;
    if (is_alone || !*metadata->instance)
        write_snapshots(writer, log, writer->sink);
    else if (!hold_snapshots(writer, log))
        sink_fail(writer->sink, ENOMEM);
}

const char *jfr_writer_omission(const struct jfr_writer *writer) {
    return writer->has_left_out ? OMISSION : NULL;
}

void jfr_writer_finish(struct jfr_writer *writer) {
    for (size_t i = 0; i < writer->snapshot_count; i++) {
        struct buffer *chunks = &writer->snapshots[i].chunks;
        sink_write(writer->sink, chunks->data, chunks->size);
        buffer_free(chunks);
    }
    free(writer->snapshots);
    jfr_chunk_free(&writer->chunk);
    free(writer);
}
