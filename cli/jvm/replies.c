#include "cli/jvm/replies.h"

#include "support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char see_its_log[] = "the agent could not start; the JVM's standard error says why";

/* Moves past a line that is one number. */
static bool read_number_line(const char **at, long *number) {
    char *end;
    *number = strtol(*at, &end, 10);
    if (end == *at || (*end && *end != '\n'))
        return false;
    *at = *end ? end + 1 : end;
    return true;
}

static bool fail_with_text(const char *text, struct error *error) {
    char line[400];
    snprintf(line, sizeof line, "%s", text);
    for (char *at = line; (at = strchr(at, '\n'));)
        *at = at[1] ? ' ' : '\0';
    return fail(error, "%s",
                *line ? line : "the JVM could not load the library, and gave no reason");
}

/* The first line is the command's status. JDK 8 follows it with the agent's result, and later ones
 * with `return code: ` and that. Since 21 the status is 0 even if nothing was loaded. */
bool hotspot_reply_is_success(const char *reply, struct error *error) {
    static const char label[] = "return code: ";
    long status;
    long result;
    if (!*reply)
        return fail(error, "the JVM hung up; it accepts only its own user and group");
    if (!read_number_line(&reply, &status))
        return fail(error, "the JVM's reply makes no sense: %.100s", reply);
    const char *rest = starts_with(reply, label) ? reply + strlen(label) : reply;
    if (status != 0 || !read_number_line(&rest, &result))
        return fail_with_text(reply, error);
    return result == 0 || fail(error, see_its_log);
}

bool openj9_reply_is_success(const char *reply, struct error *error) {
    if (starts_with(reply, "ATTACH_ACK"))
        return true;
    return strstr(reply, "AgentInitializationException") ? fail(error, see_its_log)
                                                         : fail_with_text(reply, error);
}

/* Both in the machine's byte order. Offsets in an entry count from its start. */
struct perf_header {
    unsigned char magic[4];
    uint8_t byte_order, major_version, minor_version, is_accessible;
    uint32_t used, overflow;
    int64_t change_time;
    uint32_t first_entry, entry_count;
};

struct perf_entry {
    uint32_t size, name_offset, vector_size;
    uint8_t type, flags, units, variability;
    uint32_t data_offset;
};

static bool copy_counter(const struct perf_entry *entry, const char *bytes, char *value,
                         size_t value_size) {
    const char *data = bytes + entry->data_offset;
    size_t room = entry->size - entry->data_offset;
    int64_t number;
    if (entry->type == 'B') {
        int size = (int)strnlen(data, smaller(smaller(room, entry->vector_size), value_size));
        snprintf(value, value_size, "%.*s", size, data);
        return true;
    }
    if (entry->type != 'J' || room < sizeof number)
        return false;
    memcpy(&number, data, sizeof number);
    snprintf(value, value_size, "%" PRId64, number);
    return true;
}

bool perf_data_find(const void *bytes, size_t size, const char *name, char *value,
                    size_t value_size) {
    struct perf_header header;
    struct perf_entry entry;
    if (size < sizeof header || memcmp(bytes, "\xca\xfe\xc0\xc0", sizeof header.magic) != 0)
        return false;
    memcpy(&header, bytes, sizeof header);
    size_t name_size = strlen(name) + 1;
    for (size_t at = header.first_entry; at + sizeof entry <= size; at += entry.size) {
        const char *start = (const char *)bytes + at;
        memcpy(&entry, start, sizeof entry);
        if (entry.size < sizeof entry || entry.size > size - at || entry.data_offset > entry.size)
            return false;
        if (entry.name_offset + name_size <= entry.size &&
            memcmp(start + entry.name_offset, name, name_size) == 0)
            return copy_counter(&entry, start, value, value_size);
    }
    return false;
}
