#include "output/window/name.h"

#include "output/utc.h"
#include "support/clock.h"

#include <stdio.h>
#include <string.h>

static const char *const suffixes[] = {
    [WINDOW_FINISHED] = ".collapsed.gz", [WINDOW_JOURNAL] = ".journal",
    [WINDOW_PARTIAL] = ".partial",       [WINDOW_RECOVERING] = ".recovering",
    [WINDOW_SAMPLES] = ".samples",
};

void window_time_format(int64_t utc, char text[WINDOW_TIME_SIZE]) {
    struct utc_text extended = utc_format(utc - utc % MILLISECOND);
    for (const char *at = extended.text; *at; at++)
        if (*at != '-' && *at != ':')
            *text++ = *at;
    *text = '\0';
}

struct window_name window_name(const struct window_id *id, enum window_file file) {
    char time[WINDOW_TIME_SIZE];
    window_time_format(id->start, time);
    struct window_name name;
    snprintf(name.text, sizeof name.text, "%s-%s-%u-%s%s%s%.16s", time, id->host, id->pid,
             id->instance, *id->event ? "." : "", id->event, suffixes[file]);
    return name;
}

int64_t window_start_in_name(int64_t start, int64_t loop) {
    return start - start % (loop % SECOND == 0 ? SECOND : MILLISECOND);
}

struct window_id window_id_for_event(const struct window_id *id, const char *event) {
    struct window_id other = *id;
    snprintf(other.event, sizeof other.event, "%.*s", WINDOW_EVENT_SIZE - 1, event);
    return other;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_character(char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z');
}

/* As in `page-faults`. Without digits, that cannot be a host's end with its pid. */
static bool is_letter_or_dash(char c) {
    return (c >= 'a' && c <= 'z') || c == '-';
}

static bool is_host_character(char c) {
    return is_word_character(c) || (c >= 'A' && c <= 'Z') || c == '-' || c == '.' || c == '_';
}

static bool take_text(const char **at, const char *text) {
    size_t size = strlen(text);
    if (strncmp(*at, text, size) != 0)
        return false;
    *at += size;
    return true;
}

static bool take_number(const char **at, int digits, int least, int most, int *value) {
    return utc_read_digits(at, digits, value) && *value >= least && *value <= most;
}

static bool take_time(const char **at, int64_t *utc) {
    int year, month, day, hour, minute, second, millisecond = 0;
    int64_t days;
    if (!utc_read_digits(at, 4, &year) || !utc_read_digits(at, 2, &month) ||
        !utc_read_digits(at, 2, &day) || !utc_days_since_1970(year, month, day, &days) ||
        !take_text(at, "T") || !take_number(at, 2, 0, 23, &hour) ||
        !take_number(at, 2, 0, 59, &minute) || !take_number(at, 2, 0, 59, &second) ||
        (take_text(at, ".") && !take_number(at, 3, 1, 999, &millisecond)))
        return false;
    *utc = (((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND + millisecond * MILLISECOND;
    return take_text(at, "Z");
}

/* Copies the run of allowed characters before `*end`, and steps back over its separator. */
static bool take_last(const char *first, const char **end, char separator, bool (*allowed)(char),
                      char *field, size_t capacity) {
    const char *start = *end;
    while (start > first && allowed(start[-1]))
        start--;
    size_t size = *end - start;
    if (size == 0 || size >= capacity || start[-1] != separator)
        return false;
    memcpy(field, start, size);
    field[size] = '\0';
    *end = start - 1;
    return true;
}

static bool parse_pid(const char *digits, uint32_t *pid) {
    if (digits[0] == '0' && digits[1])
        return false;
    for (*pid = 0; *digits; digits++)
        *pid = *pid * 10 + (*digits - '0');
    return true;
}

static const char *find_suffix(const char *name, enum window_file *file) {
    size_t size = strlen(name);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        size_t suffix_size = strlen(suffixes[i]);
        if (size > suffix_size && strcmp(name + size - suffix_size, suffixes[i]) == 0) {
            *file = (enum window_file)i;
            return name + size - suffix_size;
        }
    }
    return NULL;
}

/* A host may hold dots and dashes, so the fields after it are taken from the right. */
bool window_name_parse(const char *name, struct window_id *id, enum window_file *file) {
    *id = (struct window_id){0};
    if (!take_time(&name, &id->start) || !take_text(&name, "-"))
        return false;
    char pid[10] = "";
    const char *end = find_suffix(name, file);
    if (!end)
        return false;
    bool has_event = take_last(name, &end, '.', is_word_character, id->event, sizeof id->event) ||
                     take_last(name, &end, '.', is_letter_or_dash, id->event, sizeof id->event);
    return *file != (has_event ? WINDOW_SAMPLES : WINDOW_FINISHED) &&
           take_last(name, &end, '-', is_word_character, id->instance, sizeof id->instance) &&
           take_last(name, &end, '-', is_digit, pid, sizeof pid) && parse_pid(pid, &id->pid) &&
           end > name && take_last(name, &end, '-', is_host_character, id->host, sizeof id->host);
}

bool window_id_is_valid(const struct window_id *id, enum window_file file) {
    struct window_id parsed;
    return window_name_parse(window_name(id, file).text, &parsed, &file) &&
           window_id_compare(id, &parsed) == 0;
}

void window_id_set_host(struct window_id *id, const char *host) {
    snprintf(id->host, sizeof id->host, "%s", host[0] ? host : "unknown");
    for (char *at = id->host; *at; at++)
        if (!is_host_character(*at))
            *at = '_';
}

int window_id_compare(const struct window_id *a, const struct window_id *b) {
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    int order = strcmp(a->instance, b->instance);
    return order != 0 ? order : strcmp(a->event, b->event);
}
