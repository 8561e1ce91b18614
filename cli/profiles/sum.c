#include "cli/profiles/sum.h"

#include "output/samples/fold.h"
#include "output/samples/span_labels.h"

#include <unistd.h>

bool sum_init(struct sum *sum) {
    sum->profile = profile_create();
    /* An error is kinder than the kernel's choice of a process to kill. */
    long pages = sysconf(_SC_PHYS_PAGES);
    if (sum->profile && pages > 0)
        profile_limit_memory(sum->profile, (size_t)(pages / 2 * sysconf(_SC_PAGESIZE)));
    return sum->profile != NULL;
}

void sum_free(struct sum *sum) {
    profile_destroy(sum->profile);
}

bool sum_scale(void *context, uint64_t factor) {
    struct sum *sum = context;
    if (factor == 0) {
        sum_free(sum);
        return sum_init(sum);
    }
    for (uint32_t id = PROFILE_OVERFLOW; id < profile_node_count(sum->profile); id++)
        profile_add(sum->profile, id, profile_nodes(sum->profile)[id].count * (factor - 1));
    return true;
}

bool sum_add(void *context, struct part *part, struct error *error) {
    struct sum *sum = context;
    struct speller *speller = speller_create(part->log, part->spelling, sum->profile);
    bool has_room = true;
    for (size_t i = 0; speller && i < part->row_count; i++) {
        const struct sample_row *row = &part->rows[i];
        uint32_t node = speller_place(speller, row);
        if (sum->labels_spans && row->span && node != PROFILE_OVERFLOW) {
            const struct log_request *request = part_request(part, row);
            node = span_labels_place(sum->profile, node, &part->tables.spans[row->span],
                                     request ? profile_text(part->stacks, request->name) : NULL);
            has_room &= node != PROFILE_OVERFLOW;
        }
        profile_add(sum->profile, node, row->weight);
    }
    bool is_whole = has_room && speller && !speller_has_failed(speller);
    speller_destroy(speller);
    return is_whole || fail(error, "out of memory");
}
