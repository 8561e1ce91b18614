#include "output/metadata.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct metadata metadata, copy, sum = {0};
    if (!metadata_parse(&metadata, (const char *)data, size, NULL))
        return 0;
    struct buffer text = {0};
    metadata_format(&metadata, &text);
    REQUIRE(metadata_parse(&copy, text.data, text.size, NULL));
    REQUIRE(copy.start == metadata.start && copy.samples == metadata.samples);
    metadata_merge(&sum, &metadata);
    metadata_merge(&sum, &copy);
    buffer_free(&text);
    return 0;
}
