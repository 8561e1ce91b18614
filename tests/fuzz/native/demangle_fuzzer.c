#include "tests/fuzz/fuzz.h"
#include "walker/elf/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer symbol = {0};
    struct buffer name = {0};
    buffer_append_text(&symbol, "_");
    buffer_append(&symbol, data, size);
    demangle_append(&name, symbol.data);
    REQUIRE(!name.failed && name.size > 0 && name.size < 4 * symbol.size + 5000);
    buffer_free(&symbol);
    buffer_free(&name);
    return 0;
}
