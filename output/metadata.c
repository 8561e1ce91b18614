#include "output/metadata.h"

#include "output/utc.h"
#include "support/units.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <string.h>

#define TAG_PREFIX "tag."
#define NOTICE_PREFIX "notice."

enum field_type {
    TEXT,
    UNIT,
    TIME,
    NUMBER,
};

enum merge_rule {
    AGREED,
    FIRST_GIVEN, /* for a text that holds if any part has it */
    SUMMED,
    LARGEST,
    SMALLEST,
};

struct field {
    const char *key;
    size_t offset;
    size_t size;
    enum field_type type;
    enum merge_rule rule;
};

#define FIELD(name, type, rule)                                                                    \
    { #name, offsetof(struct metadata, name), sizeof(((struct metadata *)0)->name), type, rule }

static const struct field fields[] = {
    FIELD(event, TEXT, AGREED),
    FIELD(unit, UNIT, AGREED),
    FIELD(other_unit, TEXT, FIRST_GIVEN),
    FIELD(interval, NUMBER, AGREED),
    FIELD(start, TIME, SMALLEST),
    FIELD(end, TIME, LARGEST),
    FIELD(duration, NUMBER, SUMMED),
    FIELD(host, TEXT, AGREED),
    FIELD(pid, NUMBER, AGREED),
    FIELD(instance, TEXT, AGREED),
    FIELD(service, TEXT, AGREED),
    FIELD(jvm, TEXT, AGREED),
    FIELD(backend, TEXT, AGREED),
    FIELD(bias, TEXT, FIRST_GIVEN),
    FIELD(samples, NUMBER, SUMMED),
    FIELD(dropped, NUMBER, SUMMED),
    FIELD(incomplete, NUMBER, SUMMED),
    FIELD(shortened, NUMBER, SUMMED),
    FIELD(dropped_windows, NUMBER, SUMMED),
    FIELD(recovered, NUMBER, SUMMED),
    FIELD(merged, NUMBER, SUMMED),
    FIELD(profiler_cpu, NUMBER, SUMMED),
    FIELD(profiler_memory, NUMBER, LARGEST),
    FIELD(threads_without_timer, NUMBER, LARGEST),
};

static void *value_of(const struct metadata *metadata, const struct field *field) {
    return (char *)metadata + field->offset;
}

const char *count_unit_name(enum count_unit unit) {
    static const char *const names[] = {"count", "intervals", "nanoseconds", "bytes"};
    return names[unit <= UNIT_BYTES ? unit : UNIT_UNKNOWN];
}

bool metadata_next_other(const struct metadata *metadata, size_t *cursor, const char **key,
                         const char **value) {
    if (*cursor >= metadata->others_size)
        return false;
    *key = metadata->others + *cursor;
    *value = *key + strlen(*key) + 1;
    *cursor = (size_t)(*value - metadata->others) + strlen(*value) + 1;
    return true;
}

bool metadata_next_tag(const struct metadata *metadata, size_t *cursor, const char **key,
                       const char **value) {
    while (metadata_next_other(metadata, cursor, key, value))
        if (strncmp(*key, TAG_PREFIX, strlen(TAG_PREFIX)) == 0) {
            *key += strlen(TAG_PREFIX);
            return true;
        }
    return false;
}

/* Leaves `*end` after the entry that it finds. */
static const char *find_other(const struct metadata *metadata, const char *prefix, const char *name,
                              size_t *end) {
    const char *key, *value;
    for (*end = 0; metadata_next_other(metadata, end, &key, &value);)
        if (strncmp(key, prefix, strlen(prefix)) == 0 && strcmp(key + strlen(prefix), name) == 0)
            return value;
    return NULL;
}

static void remove_other(struct metadata *metadata, size_t start, size_t end) {
    memmove(metadata->others + start, metadata->others + end, metadata->others_size - end);
    metadata->others_size -= end - start;
}

static bool set_other(struct metadata *metadata, const char *prefix, const char *name,
                      const char *value) {
    size_t end;
    size_t key_size = strlen(prefix) + strlen(name) + 1;
    const char *old = find_other(metadata, prefix, name, &end);
    size_t old_size = old ? key_size + strlen(old) + 1 : 0;
    size_t size = key_size + strlen(value) + 1;
    if (!*name || size > sizeof metadata->others - metadata->others_size + old_size)
        return false;
    remove_other(metadata, end - old_size, end);
    char *at = metadata->others + metadata->others_size;
    stpcpy(stpcpy(stpcpy(at, prefix), name) + 1, value);
    metadata->others_size += size;
    return true;
}

static void set_text(char *text, size_t capacity, const char *value) {
    size_t size = strnlen(value, capacity - 1);
    while (size > 0 && (value[size] & 0xc0) == 0x80)
        size--;
    memset(text, 0, capacity);
    memcpy(text, value, size);
}

static bool set_unit(struct metadata *metadata, const char *value) {
    for (enum count_unit unit = UNIT_UNKNOWN; unit <= UNIT_BYTES; unit++)
        if (strcmp(value, count_unit_name(unit)) == 0) {
            metadata->unit = unit;
            return true;
        }
    return false;
}

static bool set_field(struct metadata *metadata, const struct field *field, const char *value) {
    uint64_t number;
    switch (field->type) {
    case TEXT:
        set_text(value_of(metadata, field), field->size, value);
        return true;
    case UNIT:
        return set_unit(metadata, value);
    case TIME:
        return utc_parse(value, value_of(metadata, field));
    default:
        if (!parse_count(value, 0, INT64_MAX, &number, NULL))
            return false;
        *(int64_t *)value_of(metadata, field) = (int64_t)number;
        return true;
    }
}

static const struct field *find_field(const char *key) {
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcmp(key, fields[i].key) == 0)
            return &fields[i];
    return NULL;
}

bool metadata_set(struct metadata *metadata, const char *key, const char *value) {
    const struct field *field = find_field(key);
    if (field)
        return set_field(metadata, field, value);
    return strcmp(key, "version") != 0 && set_other(metadata, "", key, value);
}

bool metadata_set_tag(struct metadata *metadata, const char *key, const char *value) {
    return set_other(metadata, TAG_PREFIX, key, value);
}

static void append_escaped(struct buffer *text, const char *value, bool is_key) {
    for (size_t size = strlen(value), at = 0; at < size;) {
        uint32_t character;
        at += utf8_decode(value + at, size - at, &character);
        if (character == '\\')
            buffer_append_text(text, "\\\\");
        else if (character == '\n')
            buffer_append_text(text, "\\n");
        else if (character < ' ' || character == 0x7f || (is_key && character == '='))
            buffer_printf(text, "\\x%02x", character ? character : '?');
        else
            utf8_append(text, character);
    }
}

static void append_line(struct buffer *text, const char *key, const char *value) {
    append_escaped(text, key, true);
    buffer_append_byte(text, '=');
    append_escaped(text, value, false);
    buffer_append_byte(text, '\n');
}

static void append_field(struct buffer *text, const struct metadata *metadata,
                         const struct field *field) {
    const char *string = value_of(metadata, field);
    const int64_t *number = value_of(metadata, field);
    if (field->type == TEXT && *string)
        append_line(text, field->key, string);
    else if (field->type == UNIT && metadata->unit != UNIT_UNKNOWN)
        append_line(text, field->key, count_unit_name(metadata->unit));
    else if (field->type == TIME && *number > 0)
        append_line(text, field->key, utc_format(*number).text);
    /* Beside a count of samples, "none dropped" is worth saying. */
    else if (field->type == NUMBER &&
             (*number > 0 || (metadata->samples > 0 &&
                              (number == &metadata->dropped || number == &metadata->incomplete))))
        buffer_printf(text, "%s=%" PRId64 "\n", field->key, *number > 0 ? *number : 0);
}

void metadata_format(const struct metadata *metadata, struct buffer *text) {
    buffer_printf(text, "version=%d\n", METADATA_VERSION);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        append_field(text, metadata, &fields[i]);
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_other(metadata, &cursor, &key, &value);)
        append_line(text, key, value);
}

static int hex_digit(char character) {
    static const char digits[] = "0123456789abcdef";
    const char *found = memchr(digits, character, sizeof digits - 1);
    return found ? (int)(found - digits) : -1;
}

static void unescape(char *text) {
    for (const char *from = text; (*text = *from++); text++) {
        if (*text != '\\')
            continue;
        if (*from == 'n' || *from == '\\') {
            *text = *from++ == 'n' ? '\n' : '\\';
        } else if (*from == 'x' && hex_digit(from[1]) >= 0 && hex_digit(from[2]) >= 0) {
            *text = (char)(hex_digit(from[1]) * 16 + hex_digit(from[2]));
            from += 3;
        }
    }
}

static bool parse_line(struct metadata *metadata, char *key, struct error *error) {
    char *value = strchr(key, '=');
    if (!value)
        return fail(error, "its metadata has a line without '='");
    *value++ = '\0';
    unescape(key);
    unescape(value);
    uint64_t version;
    if (strcmp(key, "version") != 0) {
        /* Unknown keys that find no room are not worth refusing the stacks for. */
        if (metadata_set(metadata, key, value) || !find_field(key))
            return true;
    } else if (parse_count(value, 1, UINT64_MAX, &version, NULL)) {
        return version <= METADATA_VERSION ||
               fail(error, "it is in format version %" PRIu64 "; upgrade sampler to read it",
                    version);
    }
    return fail(error, "its metadata has a bad value for '%s'", key);
}

bool metadata_parse(struct metadata *metadata, const char *text, size_t size, struct error *error) {
    memset(metadata, 0, sizeof *metadata);
    struct buffer copy = {0};
    buffer_append(&copy, text, size);
    if (copy.failed)
        return fail(error, "out of memory");
    bool is_good = true;
    char *rest = copy.data;
    for (char *line; is_good && (line = strsep(&rest, "\n"));)
        is_good = !*line || parse_line(metadata, line, error);
    buffer_free(&copy);
    return is_good;
}

int64_t metadata_duration(const struct metadata *metadata) {
    if (metadata->duration > 0)
        return metadata->duration;
    return metadata->start > 0 && metadata->end > metadata->start ? metadata->end - metadata->start
                                                                  : 0;
}

/* Empty if the profile does not say. */
static const char *what_is_counted(const struct metadata *metadata) {
    if (metadata->unit == UNIT_UNKNOWN)
        return metadata->other_unit;
    return metadata->unit == UNIT_INTERVALS ? SAMPLES_UNIT : count_unit_name(metadata->unit);
}

static bool counts_time(const struct metadata *metadata) {
    return metadata->unit == UNIT_INTERVALS || metadata->unit == UNIT_NANOSECONDS;
}

bool metadata_check_units(const struct metadata *sum, const struct metadata *part,
                          struct error *error) {
    const char *ours = what_is_counted(sum), *theirs = what_is_counted(part);
    if (!*ours || !*theirs || strcmp(ours, theirs) == 0 || (counts_time(sum) && counts_time(part)))
        return true;
    return fail(error,
                "it counts %s, which cannot be added to or compared with %s; look at each by "
                "itself, or choose a sample type that both have with --event",
                theirs, ours);
}

static void merge_field(struct metadata *sum, const struct metadata *part,
                        const struct field *field) {
    void *ours = value_of(sum, field);
    const void *theirs = value_of(part, field);
    if (field->rule == FIRST_GIVEN) {
        if (!*(const char *)ours)
            memcpy(ours, theirs, field->size);
        return;
    }
    if (field->rule == AGREED) {
        if (field->type == TEXT ? strcmp(ours, theirs) != 0
                                : memcmp(ours, theirs, field->size) != 0)
            memset(ours, 0, field->size);
        return;
    }
    int64_t *number = ours;
    int64_t other = *(const int64_t *)theirs;
    if (field->rule == SUMMED) {
        if (__builtin_add_overflow(*number, other, number))
            *number = INT64_MAX;
    } else if (field->rule == LARGEST ? other > *number : other < *number) {
        *number = other;
    }
}

static bool is_notice(const char *key) {
    return strncmp(key, NOTICE_PREFIX, strlen(NOTICE_PREFIX)) == 0;
}

/* Where two parts word a notice differently, the first one's text stays. */
static void merge_others(struct metadata *sum, const struct metadata *part) {
    const char *key, *value;
    size_t ignored;
    for (size_t start = 0, end = 0; metadata_next_other(sum, &end, &key, &value); start = end) {
        const char *theirs = find_other(part, "", key, &ignored);
        if (!is_notice(key) && (!theirs || strcmp(value, theirs) != 0)) {
            remove_other(sum, start, end);
            end = start;
        }
    }
    for (size_t cursor = 0; metadata_next_other(part, &cursor, &key, &value);)
        if (is_notice(key) && !find_other(sum, "", key, &ignored))
            set_other(sum, "", key, value);
}

void metadata_merge(struct metadata *sum, const struct metadata *part) {
    struct metadata added = *part;
    added.duration = metadata_duration(part);
    added.merged = part->merged > 0 ? part->merged : 1;
    if (sum->merged == 0) {
        *sum = added;
        return;
    }
    /* A total that leaves out one part would be wrong. */
    bool has_duration = sum->duration > 0 && (added.duration > 0 || added.start > 0);
    has_duration |= sum->start > 0 && added.duration > 0;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        merge_field(sum, &added, &fields[i]);
    merge_others(sum, part);
    if (!has_duration)
        sum->duration = 0;
    if (sum->start == 0)
        sum->end = 0;
}
