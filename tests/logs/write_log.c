/* Turns lines of tab-separated fields on standard input into one log on standard output. The lines
 * are those that tests/harness/logs.py makes; times are in microseconds. */
#include "output/frame_name.h"
#include "output/samples/samples_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sample_log *written;
static char *rest;

static char *field(void) {
    char *text = strsep(&rest, "\t\n");
    if (!text)
        abort();
    return text;
}

static int64_t number(void) {
    return strtoll(field(), NULL, 10);
}

static int64_t time_field(void) {
    return number() * 1000;
}

static uint32_t text_field(void) {
    const char *text = field();
    return profile_intern_text(sample_log_stacks(written), text, strlen(text));
}

static uint32_t stack_field(void) {
    struct profile *stacks = sample_log_stacks(written);
    uint32_t node = PROFILE_ROOT;
    for (char *path = field(), *name; (name = strsep(&path, ";")) && *name;) {
        struct frame_name parsed = frame_name_parse(name, strlen(name));
        uint32_t frame =
            profile_intern(stacks, name, parsed.method_size, parsed.kind, NULL, parsed.line);
        node = profile_child(stacks, node, frame);
    }
    return node;
}

static uint32_t thread_fields(void) {
    const char *name = field();
    uint64_t id = (uint64_t)number();
    return *name ? sample_log_intern_thread(written, name, strlen(name), id, false) : 0;
}

static void read_metadata(struct metadata *metadata) {
    for (const char *key; *(key = field());)
        if (!metadata_set(metadata, key, field()))
            abort();
}

static void read_event(void) {
    const char *name = field();
    int event = sample_log_add_event(written, name, (unsigned)number());
    read_metadata(sample_log_event_metadata(written, (unsigned)event));
}

static void read_row(void) {
    struct sample_row row = {.event = (uint8_t)sample_log_find_event(written, field())};
    row.time = time_field();
    row.duration = time_field();
    row.weight = (uint64_t)number();
    row.stack = stack_field();
    row.labels = stack_field();
    row.thread = thread_fields();
    row.peer = thread_fields();
    const char *state = field();
    row.state = thread_state_named(state, strlen(state));
    row.flags = (uint8_t)number();
    uint64_t trace = (uint64_t)number();
    if (trace)
        row.span =
            sample_log_intern_span(written, &(struct log_span){{0, trace}, trace + 1, trace});
    sample_log_add(written, &row);
}

static void read_request(void) {
    struct log_request request = {.id = (uint64_t)number()};
    request.trace.low = request.id;
    request.start = time_field();
    request.duration = time_field();
    request.name = text_field();
    sample_log_add_request(written, &request);
}

static void read_count(void) {
    struct log_duration_count count = {.name = text_field(), .count = 1};
    count.total_duration = time_field();
    count.bucket = duration_bucket(count.total_duration);
    sample_log_count_durations(written, &count);
}

static void read_reading(void) {
    struct process_reading reading = {.time = time_field(), .resident = -1, .heap_used = -1};
    reading.span = time_field();
    reading.cpu_time = time_field();
    reading.throttled = time_field();
    sample_log_add_reading(written, &reading);
}

int main(void) {
    written = sample_log_create(true, (struct spelling){0});
    char *line = NULL;
    for (size_t size; getline(&line, &size, stdin) > 0;) {
        rest = line;
        const char *kind = field();
        if (strcmp(kind, "log") == 0)
            read_metadata(profile_metadata(sample_log_stacks(written)));
        else if (strcmp(kind, "event") == 0)
            read_event();
        else if (strcmp(kind, "row") == 0)
            read_row();
        else if (strcmp(kind, "request") == 0)
            read_request();
        else if (strcmp(kind, "count") == 0)
            read_count();
        else
            read_reading();
    }
    free(line);
    struct sink sink = sink_to_descriptor(STDOUT_FILENO);
    return !samples_write(written, &sink);
}
