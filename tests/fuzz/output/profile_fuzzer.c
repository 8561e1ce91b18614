/* Whatever the reader takes, the writers can write, and their files read back with the same total.
 */
#include "output/reader.h"
#include "output/writer.h"
#include "tests/fuzz/fuzz.h"

static void check_round_trip(const struct profile *profile, enum profile_format format) {
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    struct profile *copy = profile_create();
    REQUIRE(profile_write(profile, format, &sink));
    REQUIRE(profile_read_bytes(copy, bytes.data, bytes.size, "copy", NULL));
    REQUIRE(profile_total(copy) == profile_total(profile));
    profile_destroy(copy);
    buffer_free(&bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct profile *profile = profile_create();
    struct error error;
    if (profile_read_bytes(profile, data, size, "input", &error) &&
        profile_total(profile) <= INT64_MAX) {
        check_round_trip(profile, FORMAT_COLLAPSED_GZIP);
        check_round_trip(profile, FORMAT_PPROF);
    }
    profile_destroy(profile);
    return 0;
}
