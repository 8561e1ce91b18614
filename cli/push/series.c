#include "cli/push/series.h"

#include "support/clock.h"
#include "support/utf8.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_KEY = 128,
    OUR_LABELS = 5,
    SERVERS_LABELS = 4,
};

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* `service{key=value,...}` has no escapes, so what would end a value is replaced. */
static void append_value(struct buffer *name, const char *value) {
    size_t limit = name->size + SERIES_MAX_TEXT - 4;
    for (size_t left = strlen(value); left > 0 && name->size <= limit;) {
        uint32_t character;
        size_t size = utf8_decode(value, left, &character);
        bool is_syntax = character == ',' || character == '{' || character == '}';
        utf8_append(name, is_syntax || utf8_is_control(character) ? '_' : character);
        value += size;
        left -= size;
    }
}

static void append_label(struct buffer *name, const char *key, const char *value) {
    if (!*value)
        return;
    buffer_printf(name, ",%s=", key);
    append_value(name, value);
}

static bool is_taken(const struct buffer *name, const char *key) {
    static const char *const reserved[] = {"service_name", "pyroscope_spy", "sampler_part"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (strcmp(key, reserved[i]) == 0)
            return true;
    char pattern[2 * MAX_KEY];
    snprintf(pattern, sizeof pattern, ",%s=", key);
    return !name->failed && strstr(name->data, pattern);
}

static void append_tag(struct buffer *name, const char *tag, const char *value) {
    char key[MAX_KEY + SERIES_MAX_TAGS + 1] = {0};
    snprintf(key, MAX_KEY, "%s%s", isalpha((unsigned char)*tag) ? "" : "tag_", tag);
    size_t size = 0;
    for (; key[size]; size++)
        if (!is_word_character(key[size]))
            key[size] = '_';
    while (size + 1 < sizeof key && is_taken(name, key))
        key[size++] = '_';
    append_label(name, key, value);
}

/* Of the profiles with the same labels and start, Pyroscope's ingesters keep one. Windows start on
 * the same boundaries everywhere, so each agent and each part of a window is its own series. */
static size_t append_name(struct buffer *name, const struct metadata *metadata, uint32_t part) {
    const char *service = *metadata->service ? metadata->service : "java";
    /* No dots: what follows the last one can be taken for the profile's type. */
    for (const char *at = service; *at; at++)
        buffer_append_byte(name, is_word_character(*at) || *at == '-' ? *at : '_');
    buffer_append_text(name, "{service_name=");
    append_value(name, service);
    append_label(name, "host", metadata->host);
    buffer_printf(name, ",pid=%" PRId64, metadata->pid);
    append_label(name, "sampler_instance", metadata->instance);
    if (part > 0)
        buffer_printf(name, ",sampler_part=%" PRIu32, part + 1);

    size_t count = 0;
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        if (count++ < SERIES_MAX_TAGS)
            append_tag(name, key, value);
    buffer_append_byte(name, '}');
    return count - smaller(count, SERIES_MAX_TAGS);
}

size_t series_room_for_labels(const struct metadata *metadata) {
    size_t tags = 0;
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        tags++;
    return SERIES_MAX_LABELS - SERVERS_LABELS - OUR_LABELS - smaller(tags, SERIES_MAX_TAGS);
}

size_t series_append_query(struct buffer *query, const struct metadata *metadata, uint32_t part) {
    struct buffer name = {0};
    size_t left_out = append_name(&name, metadata, part);
    buffer_append_text(query, "name=");
    for (size_t i = 0; i < name.size; i++)
        if (is_word_character(name.data[i]) || name.data[i] == '-' || name.data[i] == '.')
            buffer_append_byte(query, name.data[i]);
        else
            buffer_printf(query, "%%%02X", (unsigned char)name.data[i]);
    query->failed |= name.failed;
    buffer_free(&name);

    /* Whole seconds suit every version. The exact times, which Pyroscope stores, are in the body.
     */
    int64_t from = metadata->start / SECOND;
    int64_t until = metadata->end / SECOND + (metadata->end % SECOND > 0);
    buffer_printf(query, "&from=%" PRId64 "&until=%" PRId64 "&format=pprof&spyName=javaspy", from,
                  until > from ? until : from + 1);
    return left_out;
}
