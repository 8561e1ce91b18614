#include "output/window/journal_encoder.h"
#include "output/window/journal_format.h"
#include "output/window/name.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void check_journal(const void *bytes, size_t size) {
    struct error error = {""};
    struct profile *profile = journal_decode(bytes, size, NULL, &error);
    REQUIRE(profile || error.text[0]);
    if (!profile)
        return;
    struct buffer encoded = {0};
    journal_encode_whole(profile, &encoded);
    struct profile *again = journal_decode(encoded.data, encoded.size, NULL, NULL);
    REQUIRE(again && profile_total(again) == profile_total(profile));
    REQUIRE(profile_node_count(again) == profile_node_count(profile));
    profile_destroy(again);
    profile_destroy(profile);
    buffer_free(&encoded);
}

/* Otherwise nearly every mutation would end at a checksum. */
static void repair_checksums(char *bytes, size_t size) {
    uint32_t header[2];
    for (size_t at = JOURNAL_HEADER_SIZE; at + sizeof header <= size;
         at += sizeof header + header[0]) {
        memcpy(header, bytes + at, sizeof header);
        if (header[0] > size - at - sizeof header)
            return;
        header[1] = record_checksum(bytes + at + sizeof header, header[0]);
        memcpy(bytes + at, header, sizeof header);
    }
}

static void check_name(const char *name) {
    struct window_id id;
    enum window_file file;
    if (window_name_parse(name, &id, &file))
        REQUIRE(strcmp(window_name(&id, file).text, name) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_journal(data, size);
    struct buffer copy = {0};
    buffer_append(&copy, data, size);
    check_name(copy.data);
    repair_checksums(copy.data, size);
    check_journal(copy.data, size);
    buffer_free(&copy);
    return 0;
}
