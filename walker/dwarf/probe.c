#include "walker/dwarf/probe.h"

#include "support/hash.h"

/* A value's upper half marks its origin: a register's number, or REGISTER_COUNT plus a load's.
 * The marks are scattered so that no sum of two passes for a third. */
static uint64_t value_of(const struct probe *probe, size_t origin) {
    uint64_t mark = (hash_word(origin) >> 40 | 1 << 24) << 6 | origin;
    return (mark << 32) + (UINT64_C(1) << 31) + probe->skew;
}

uint64_t probe_register(const struct probe *probe, unsigned number) {
    return value_of(probe, number);
}

bool probe_load(struct probe *probe, uint64_t address, uint64_t *value) {
    size_t load = 0;
    while (load < probe->load_count && probe->loads[load] != address)
        load++;
    if (load == PROBE_MOST_LOADS)
        return false;
    if (load == probe->load_count)
        probe->loads[probe->load_count++] = address;
    *value = value_of(probe, REGISTER_COUNT + load);
    return true;
}

struct term {
    enum {
        TERM_UNKNOWN,
        TERM_REGISTER,
        TERM_LOAD
    } kind;
    unsigned number;  /* of the register */
    uint64_t address; /* of the load */
    int64_t offset;
};

static struct term trace_back(const struct probe *probe, uint64_t value) {
    unsigned origin = value >> 32 & 0x3f;
    int64_t offset = (int64_t)(value - value_of(probe, origin));
    if (offset != (int32_t)offset || origin >= REGISTER_COUNT + probe->load_count)
        return (struct term){TERM_UNKNOWN, 0, 0, 0};
    if (origin < REGISTER_COUNT)
        return (struct term){TERM_REGISTER, origin, 0, offset};
    return (struct term){TERM_LOAD, 0, probe->loads[origin - REGISTER_COUNT], offset};
}

static bool narrow(uint64_t distance, int16_t *offset) {
    *offset = (int16_t)distance;
    return *offset == (int64_t)distance;
}

static bool explain_base(const struct probe *probe, uint64_t base, struct unwind_rule *rule) {
    struct term term = trace_back(probe, base);
    if (term.kind == TERM_REGISTER) {
        rule->kind = RULE_OFFSET;
        rule->base_register = term.number;
        rule->base_offset = (int32_t)term.offset;
        return true;
    }
    struct term address = trace_back(probe, term.address);
    rule->kind = RULE_LOADED;
    rule->base_register = address.number;
    return term.kind == TERM_LOAD && address.kind == TERM_REGISTER &&
           narrow(address.offset, &rule->load_offset) && narrow(term.offset, &rule->load_addend);
}

static enum saved_kind explain_saved(const struct probe *probe, const struct cpu *cpu,
                                     unsigned base_register, uint64_t base, uint64_t value,
                                     int16_t *offset) {
    struct term term = trace_back(probe, value);
    if (term.kind == TERM_REGISTER && term.offset == 0) {
        *offset = (int16_t)term.number;
        return SAVED_IN_REGISTER;
    }
    if (term.kind == TERM_LOAD && term.offset == 0) {
        if (narrow(term.address - base, offset))
            return SAVED_AT_BASE;
        if (narrow(term.address - probe_register(probe, cpu->fp), offset))
            return SAVED_AT_FP;
        if (narrow(term.address - probe_register(probe, base_register), offset))
            return SAVED_AT_REGISTER;
    }
    *offset = 0;
    return SAVED_LOST;
}

struct unwind_rule probe_explain(const struct probe *probe, const struct cpu *cpu,
                                 const struct probe_outcome *outcome) {
    struct unwind_rule rule = {0};
    if (outcome->return_address == 0)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (!explain_base(probe, outcome->base, &rule))
        return (struct unwind_rule){0};
    rule.return_kind = explain_saved(probe, cpu, rule.base_register, outcome->base,
                                     outcome->return_address, &rule.return_offset);
    if (outcome->fp != probe_register(probe, cpu->fp))
        rule.fp_kind = explain_saved(probe, cpu, rule.base_register, outcome->base, outcome->fp,
                                     &rule.fp_offset);
    return rule.return_kind == SAVED_LOST ? (struct unwind_rule){0} : rule;
}
