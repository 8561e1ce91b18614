/* Profiles from and to text, for tests. */
#pragma once

#include "output/reader.h"
#include "output/writer.h"
#include "support/hash.h"
#include "tests/unit/unit.h"

static inline struct profile *profile_of_bytes(const void *bytes, size_t size) {
    struct profile *profile = profile_create();
    struct error error;
    if (!profile_read_bytes(profile, bytes, size, "input", &error))
        fail_msg("%s", error.text);
    return profile;
}

static inline struct profile *profile_of(const char *text) {
    return profile_of_bytes(text, strlen(text));
}

static inline struct buffer written(const struct profile *profile, enum profile_format format) {
    struct buffer bytes = {0};
    struct sink sink = sink_to_buffer(&bytes);
    assert_true(buffer_reserve(&bytes, 0) && profile_write(profile, format, &sink));
    return bytes;
}

/* Destroys the profile. */
static inline void assert_collapses_to(struct profile *profile, const char *expected) {
    struct buffer text = written(profile, FORMAT_COLLAPSED);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
    profile_destroy(profile);
}

static inline uint32_t random_below(uint64_t *seed, uint32_t limit) {
    return (uint32_t)(hash_word(++*seed) % limit);
}
