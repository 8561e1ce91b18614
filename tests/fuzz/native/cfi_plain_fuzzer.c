/* The general tier's reader of unwind instructions, which builds on any CPU. */
#include "tests/fuzz/fuzz.h"
#include "walker/dwarf/cfi_reader.h"

#include <string.h>

static const struct extent code = {0x1000, 0x400};

static void check_row(void *end, struct extent row, const struct unwind_rule *rule) {
    REQUIRE(row.size > 0 && row.start >= *(uint64_t *)end && rule->kind != RULE_NONE);
    *(uint64_t *)end = row.start + row.size;
    REQUIRE(extent_holds(code, row.start) && extent_holds(code, row.start + row.size - 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct {
        uint8_t code_alignment;
        int8_t data_alignment;
        uint8_t return_column, shared_size;
    } header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    data += sizeof header;
    size -= sizeof header;
    size_t shared = smaller(header.shared_size, size);
    const struct frame_preamble preamble = {.code_alignment = header.code_alignment,
                                            .data_alignment = header.data_alignment,
                                            .return_column = header.return_column,
                                            .instructions = cursor_over(data, shared)};
    const struct frame_description description = {code, &preamble,
                                                  cursor_over(data + shared, size - shared)};
    struct cfi_reader *cfi = cfi_reader_new(NULL);
    uint64_t end = code.start;
    REQUIRE(cfi && cfi_reader_read(cfi, &description, code, check_row, &end));
    cfi_reader_free(cfi);
    return 0;
}
