/* Draws the line between a name's slow and typical requests, and decides which differences between
 * them are causes. docs/why.md gives the rules and their reasons. */
#pragma once

#include "cli/profiles/requests/ledger.h"

struct inquiry {
    const struct ledger *ledger;
    const struct census *census; /* its texts are those of the ledger's tree */
    int64_t slower_than;         /* 0 if not given */
    /* With a trace, its requests by name; the count is that of the census's names. Or NULL. */
    const struct bucket_sum *traced;
};

/* Fills in the answers; `findings` must have its `wall_interval`. False without memory. */
bool verdicts_reach(const struct inquiry *inquiry, struct why_findings *findings);
void verdicts_free(struct why_findings *findings);
