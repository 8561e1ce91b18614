/* A make-believe machine that shows what a DWARF rule does. Each register and each word of memory
 * holds a value far from all others, so a result tells which of them it came from. */
#pragma once

#include "walker/dwarf/rule.h"

enum {
    PROBE_MOST_LOADS = 8
};

struct probe {
    uint64_t skew; /* added to every value, to expose rules that round */
    uint64_t loads[PROBE_MOST_LOADS];
    size_t load_count;
};

/* What applying a rule to the machine gave. */
struct probe_outcome {
    uint64_t base;
    uint64_t return_address; /* 0 if undefined */
    uint64_t fp;             /* the same */
};

uint64_t probe_register(const struct probe *probe, unsigned number);
bool probe_load(struct probe *probe, uint64_t address, uint64_t *value);

/* The rule with that outcome; of kind RULE_NONE if there is none. */
struct unwind_rule probe_explain(const struct probe *probe, const struct cpu *cpu,
                                 const struct probe_outcome *outcome);
