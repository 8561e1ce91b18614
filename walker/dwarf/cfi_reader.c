/* libunwind runs in its remote mode, against an address space that holds only one filtered frame
 * description and the probe. It never touches the process's memory, and so cannot fault in it. */
#include "walker/dwarf/cfi_reader.h"

#include "arch/host.h"
#include "walker/dwarf/cfi_filter.h"
#include "walker/dwarf/libunwind.h"
#include "walker/dwarf/probe.h"

#include <stdlib.h>
#include <string.h>

/* The make-believe address space. The probe's values all lie above it. */
enum {
    INDEX_ADDRESS = 0x1000,
    RECORDS_ADDRESS = 0x2000,
    CODE_ADDRESS = 0x10000000,
};

#define PROBE_ADDRESSES (UINT64_C(1) << 32)

/* A multiple of the word size that is one of no larger power of two. */
#define ODD_SKEW 0xff8

#if defined(__aarch64__)
#define PC_REGISTER UNW_AARCH64_PC
#else
#define PC_REGISTER UNW_REG_IP
#endif

/* The library that is loaded may have a longer cursor than the header that was compiled. */
union cursor_with_room {
    unw_cursor_t known;
    unw_word_t longest[4096];
};

struct cfi_reader {
    struct libunwind libunwind;
    unw_addr_space_t space;
    const struct cpu *cpu;
    struct filtered_frame filtered;
    struct extent code; /* the function, at its make-believe address */
    uint64_t shift;     /* from there to its real one */
    struct extent wanted;
    row_receiver *receive;
    void *context;
    struct probe probe;
    uint64_t pc;
    /* They start as zeros, because libunwind 1.6 for AArch64 reads a field that it never sets. */
    union cursor_with_room function_cursor, state_cursor;
};

static int find_function(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *function,
                         int wants_unwind_info, void *argument) {
    struct cfi_reader *cfi = argument;
    unw_dyn_info_t table = {
        .start_ip = cfi->code.start,
        .end_ip = cfi->code.start + cfi->code.size,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.table_data = INDEX_ADDRESS, .table_len = 1},
    };
    return cfi->libunwind.search_table(space, pc, &table, function, wants_unwind_info, argument);
}

static void release_function(unw_addr_space_t space, unw_proc_info_t *function, void *argument) {
    (void)space, (void)function, (void)argument;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libunwind fixes the type. */
static int find_generated_code(unw_addr_space_t space, unw_word_t *list, void *argument) {
    (void)space, (void)list, (void)argument;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int writes,
                         void *argument) {
    (void)space, (void)writes;
    struct cfi_reader *cfi = argument;
    const struct buffer *records = &cfi->filtered.bytes;
    uint64_t at = address - RECORDS_ADDRESS;
    *value = 0;
    if (at < records->size && records->size - at >= sizeof *value)
        memcpy(value, records->data + at, sizeof *value);
    else if (at < records->size)
        memcpy(value, records->data + at, records->size - at);
    else if (address == INDEX_ADDRESS)
        *value = (RECORDS_ADDRESS + cfi->filtered.description) << 32 | cfi->code.start;
    else if (address < PROBE_ADDRESSES || !probe_load(&cfi->probe, address, value))
        return -UNW_EINVAL;
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int writes, void *argument) {
    (void)space, (void)writes;
    struct cfi_reader *cfi = argument;
    if (number != PC_REGISTER && (unsigned)number >= REGISTER_COUNT)
        return -UNW_EBADREG;
    *value = number == PC_REGISTER ? cfi->pc : probe_register(&cfi->probe, number);
    return 0;
}

static struct unwind_rule try_state(struct cfi_reader *cfi, void *state, uint64_t pc,
                                    uint64_t skew) {
    const struct libunwind *libunwind = &cfi->libunwind;
    unw_cursor_t *cursor = &cfi->state_cursor.known;
    struct probe_outcome outcome;
    cfi->probe = (struct probe){.skew = skew};
    cfi->pc = pc;
    if (libunwind->init_remote(cursor, cfi->space, cfi) < 0 ||
        libunwind->apply_state(cursor, state) < 0 ||
        libunwind->get_register(cursor, UNW_REG_SP, &outcome.base) < 0 ||
        libunwind->get_register(cursor, UNW_REG_IP, &outcome.return_address) < 0)
        return (struct unwind_rule){0};
    if (libunwind->get_register(cursor, cfi->cpu->fp, &outcome.fp) < 0)
        outcome.fp = 0;
    return probe_explain(&cfi->probe, cfi->cpu, &outcome);
}

/* An expression may depend on anything. Linkers write one that depends on the place in a PLT
 * entry; any other must give the same rule wherever the pc is and however the stack is aligned. */
static struct unwind_rule try_state_with_expressions(struct cfi_reader *cfi, void *state) {
    struct unwind_rule first = try_state(cfi, state, CODE_ADDRESS, 0);
    struct unwind_rule expected = first;
    int push = 0;
    for (int place = 0; place < PLT_ENTRY_SIZE; place++) {
        struct unwind_rule rule = try_state(cfi, state, CODE_ADDRESS + place, ODD_SKEW);
        if (!same_rule(rule, expected) && push == 0 && place > 0 && first.kind == RULE_OFFSET &&
            first.base_offset == (int16_t)first.base_offset) {
            push = place;
            expected.base_offset += sizeof(uintptr_t);
        }
        if (!same_rule(rule, expected))
            return (struct unwind_rule){0};
    }
    if (push > 0) {
        first.kind = RULE_PLT;
        first.plt_offset = (int16_t)first.base_offset;
        first.plt_push = (int16_t)push;
    }
    return first;
}

static int receive_state(void *argument, void *state, size_t size, unw_word_t start,
                         unw_word_t end) {
    (void)size;
    struct cfi_reader *cfi = argument;
    end = smaller(end, cfi->code.start + cfi->code.size);
    struct extent code = {start + cfi->shift, end - start};
    if (start >= end ||
        !(extent_holds(code, cfi->wanted.start) || extent_holds(cfi->wanted, code.start)))
        return 0;
    struct unwind_rule rule = cfi->filtered.has_expressions ? try_state_with_expressions(cfi, state)
                                                            : try_state(cfi, state, start, 0);
    if (rule.kind != RULE_NONE)
        cfi->receive(cfi->context, code, &rule);
    return 0;
}

bool cfi_reader_read(struct cfi_reader *cfi, const struct frame_description *description,
                     struct extent wanted, row_receiver *receive, void *context) {
    cfi->code = (struct extent){CODE_ADDRESS, description->code.size};
    cfi->shift = description->code.start - CODE_ADDRESS;
    cfi->wanted = wanted;
    cfi->receive = receive;
    cfi->context = context;
    cfi->pc = CODE_ADDRESS;
    unw_cursor_t *cursor = &cfi->function_cursor.known;
    if (description->code.size > 0 &&
        cfi_filter(cfi->cpu, description, CODE_ADDRESS, &cfi->filtered) &&
        cfi->libunwind.init_remote(cursor, cfi->space, cfi) == 0)
        return cfi->libunwind.iterate_states(cursor, receive_state, cfi) != -UNW_ENOMEM;
    if (!cfi->filtered.bytes.failed)
        return true;
    buffer_free(&cfi->filtered.bytes);
    return false;
}

static void keep_rule(void *context, struct extent code, const struct unwind_rule *rule) {
    (void)code;
    *(struct unwind_rule *)context = *rule;
}

/* libunwind has changed its structures without changing its file's name. */
static bool passes_self_test(struct cfi_reader *cfi, struct error *error) {
    const struct cpu *cpu = cfi->cpu;
    const uint8_t base_at_sp_plus_24_and_return_below[] = {0x0c, cpu->sp, 24, 0x80 | 16, 1};
    struct cursor instructions = cursor_over(base_at_sp_plus_24_and_return_below,
                                             sizeof base_at_sp_plus_24_and_return_below);
    struct frame_preamble preamble = {.code_alignment = 1,
                                      .data_alignment = -8,
                                      .return_column = 16,
                                      .instructions = instructions};
    struct frame_description description = {{0, 4}, &preamble, instructions};
    struct unwind_rule rule = {0};
    if (!cfi_reader_read(cfi, &description, description.code, keep_rule, &rule))
        return false;
    return (rule.kind == RULE_OFFSET && rule.base_offset == 24 && rule.return_offset == -8) ||
           fail(error, LIBUNWIND_DIFFERS ": this one misreads a known unwind rule");
}

struct cfi_reader *cfi_reader_new(struct error *error) {
    /* Later versions copy a longer structure, and find no functions in the rest. */
    struct {
        unw_accessors_t known;
        void *later[8];
    } accessors = {.known = {.find_proc_info = find_function,
                             .put_unwind_info = release_function,
                             .get_dyn_info_list_addr = find_generated_code,
                             .access_mem = access_memory,
                             .access_reg = access_register}};
    struct cfi_reader *cfi = calloc(1, sizeof *cfi);
    if (!cfi)
        return NULL;
    cfi->cpu = host_cpu();
    if (libunwind_load(&cfi->libunwind, error))
        cfi->space = cfi->libunwind.create_address_space(&accessors.known, 0);
    if (cfi->space && passes_self_test(cfi, error))
        return cfi;
    cfi_reader_free(cfi);
    return NULL;
}

void cfi_reader_free(struct cfi_reader *cfi) {
    if (!cfi)
        return;
    if (cfi->space)
        cfi->libunwind.destroy_address_space(cfi->space);
    buffer_free(&cfi->filtered.bytes);
    free(cfi);
}
