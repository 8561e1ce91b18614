#include "output/samples/span_labels.h"

#include "output/samples/fold.h"
#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NODES_WITH_IDS = 1 << 21
};

static uint32_t add_label(struct profile *profile, uint32_t node, const char *key,
                          const char *value) {
    char text[320];
    int size = snprintf(text, sizeof text, "[%s=%.256s]", key, value);
    return profile_child(profile, node,
                         profile_intern(profile, text, (size_t)size, KIND_LABEL, NULL, 0));
}

uint32_t span_labels_place(struct profile *profile, uint32_t node, const struct log_span *span,
                           const char *request_name) {
    struct profile_node leaf = profile_nodes(profile)[node];
    node = leaf.parent;
    if (request_name && *request_name)
        node = add_label(profile, node, "span_name", request_name);
    if (span->request && profile_node_count(profile) < MOST_NODES_WITH_IDS) {
        char id[17];
        (void)snprintf(id, sizeof id, "%016" PRIx64, span->request);
        node = add_label(profile, node, "span_id", id);
    }
    return profile_child(profile, node, leaf.frame);
}

void span_labels_note_limit(struct profile *profile) {
    for (uint32_t id = 0;
         profile_node_count(profile) >= MOST_NODES_WITH_IDS && id < profile_frame_count(profile);
         id++)
        if (starts_with(profile_frame_name(profile, id), "[span_id=")) {
            metadata_set(profile_metadata(profile), "notice.span_ids",
                         "there were too many requests, so the later samples have no span_id");
            return;
        }
}

static int compare_ids(const void *first, const void *second) {
    const struct log_request *a = first, *b = second;
    int order = (a->id > b->id) - (a->id < b->id);
    return order ? order : memcmp(&a->trace, &b->trace, sizeof a->trace);
}

static bool add_rows(struct profile *profile, const struct sample_log *log, unsigned event,
                     struct speller *speller, const struct log_request *requests) {
    struct log_tables tables = sample_log_tables(log);
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++) {
        if (row->event != event || row->weight == 0)
            continue;
        uint32_t node = speller_place(speller, row);
        if (row->span && node != PROFILE_OVERFLOW) {
            const struct log_span *span = &tables.spans[row->span];
            struct log_request wanted = {.trace = span->trace, .id = span->request};
            const struct log_request *request =
                bsearch(&wanted, requests, tables.request_count, sizeof wanted, compare_ids);
            node = span_labels_place(profile, node, span,
                                     request ? profile_text(sample_log_stacks(log), request->name)
                                             : NULL);
            if (node == PROFILE_OVERFLOW)
                return false;
        }
        profile_add(profile, node, row->weight);
    }
    return !speller_has_failed(speller);
}

bool span_labels_fold(struct profile *profile, const struct sample_log *log, unsigned event) {
    struct log_tables tables = sample_log_tables(log);
    struct log_request *requests = calloc(tables.request_count + 1, sizeof *requests);
    struct speller *speller = speller_create(log, tables.spelling, profile);
    bool is_whole = requests && speller && fold_metadata(log, event, profile_metadata(profile));
    if (is_whole && tables.request_count > 0) {
        memcpy(requests, tables.requests, tables.request_count * sizeof *requests);
        qsort(requests, tables.request_count, sizeof *requests, compare_ids);
    }
    is_whole = is_whole && add_rows(profile, log, event, speller, requests);
    span_labels_note_limit(profile);
    speller_destroy(speller);
    free(requests);
    return is_whole;
}
