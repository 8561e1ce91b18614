/* Says in /ingest's query which series a profile belongs to, and what time it covers. */
#pragma once

#include "output/metadata.h"

enum {
    SERIES_MAX_LABELS = 30, /* Pyroscope's own, ours, the tags, and those of each sample */
    SERIES_MAX_TAGS = 16,
    SERIES_MAX_TEXT = 2048,
};

/* How many labels that leaves for each sample. */
size_t series_room_for_labels(const struct metadata *metadata);

/* `part` counts from 0. Returns how many tags were left out. */
size_t series_append_query(struct buffer *query, const struct metadata *metadata, uint32_t part);
