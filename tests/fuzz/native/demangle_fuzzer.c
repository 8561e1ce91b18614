#include "tests/fuzz/fuzz.h"
#include "walker/elf/demangle.h"

#include <string.h>

/* libiberty counts through a Rust binder's lifetimes even where it prints none, so a made-up number
 * takes for ever. A compiler writes how many the source has. */
static bool may_have_huge_binder(const char *symbol) {
    for (const char *at = symbol; symbol[1] == 'R' && (at = strchr(at + 1, 'G'));)
        if ((at[-1] == 'F' || at[-1] == 'D') && strcspn(at + 1, "_") > 1)
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct buffer symbol = {0};
    struct buffer name = {0};
    buffer_append_text(&symbol, "_");
    buffer_append(&symbol, data, size);
    demangle_append(&name, may_have_huge_binder(symbol.data) ? "skipped" : symbol.data);
    REQUIRE(!name.failed && name.size > 0 && name.size < 4 * symbol.size + 5000);
    buffer_free(&symbol);
    buffer_free(&name);
    return 0;
}
