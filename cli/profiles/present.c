#include "cli/profiles/present.h"

#include "cli/json.h"
#include "cli/report.h"
#include "output/writer.h"
#include "support/clock.h"
#include "support/utf8.h"

#include <inttypes.h>
#include <string.h>

struct unit_text format_amount(uint64_t count, enum count_unit unit, bool is_exact) {
    if (!is_exact && unit == UNIT_NANOSECONDS && count > 0 && count <= INT64_MAX)
        return format_time((int64_t)count);
    if (!is_exact && unit == UNIT_BYTES && count > 0)
        return format_size(count);
    struct unit_text result;
    snprintf(result.text, sizeof result.text, "%" PRIu64, count);
    return result;
}

const char *unit_name(const struct metadata *metadata) {
    return metadata->unit == UNIT_UNKNOWN && *metadata->other_unit
               ? metadata->other_unit
               : count_unit_name(metadata->unit);
}

static void append_total(struct buffer *text, const struct metadata *metadata, uint64_t total) {
    int64_t time;
    if (metadata->unit == UNIT_UNKNOWN)
        buffer_printf(text, "%s %s", format_count(total).text,
                      *metadata->other_unit ? metadata->other_unit : "in all");
    else if (metadata->unit != UNIT_INTERVALS)
        buffer_append_text(text, format_amount(total, metadata->unit, false).text);
    else if (!__builtin_mul_overflow(total, metadata->interval, &time))
        buffer_printf(text, "%s (%s intervals of %s)", format_time(time).text,
                      format_count(total).text, format_time(metadata->interval).text);
}

static void append_health(struct buffer *text, int64_t count, const char *what) {
    if (count > 0)
        buffer_printf(text, "%s%s %s", text->size > 0 ? ", " : "",
                      format_count((uint64_t)count).text, what);
}

/* Empties `text`. */
static void print_line(const char *heading, struct buffer *text) {
    struct buffer line = {0};
    utf8_append_printable(&line, text->data, text->size);
    if (line.size > 0)
        printf("%s%s\n", heading, line.data);
    text->failed |= line.failed;
    buffer_free(&line);
    buffer_truncate(text, 0);
}

static void append_overview(struct buffer *text, const struct totals *totals) {
    const struct metadata *metadata = &totals->metadata;
    if (*metadata->event)
        buffer_printf(text, "%s, ", metadata->event);
    append_total(text, metadata, totals->weight);
    if (*metadata->service)
        buffer_printf(text, ", %s", metadata->service);
    if (metadata->start > 0 && metadata->end > 0)
        buffer_printf(text, ", %s",
                      format_period(metadata->start, metadata->end, totals->is_cut).text);
    if (totals->is_snapshot && totals->parts > 1)
        buffer_printf(text, ", the last snapshots of %s processes",
                      format_count(totals->parts).text);
    else if (totals->is_snapshot && metadata->merged == 1)
        buffer_append_text(text, ", the snapshot at its end");
    else if (totals->parts > 1)
        buffer_printf(text, ", from %s profiles", format_count(totals->parts).text);
}

static double explained_share(const struct process_totals *process) {
    return (double)process->sampled_cpu_time / (double)process->cpu_time;
}

static bool can_explain_resident(const struct totals *totals) {
    return strcmp(totals->metadata.event, "nativelive") == 0 && totals->process.final_resident > 0;
}

static void append_resident_shares(struct buffer *text, const struct totals *totals) {
    const struct process_totals *process = &totals->process;
    double heap = 100 * (double)process->final_heap / (double)process->final_resident;
    double native = 100 * (double)totals->unfiltered / (double)process->final_resident;
    buffer_printf(text, "of the resident size at the end, %s, the sampled sites explain %.0f%%",
                  format_size(process->final_resident).text, native);
    if (process->final_heap > 0)
        buffer_printf(text, " and the heap in use %.0f%%", heap);
    if (heap + native > 100)
        buffer_append_text(text, "; some of what was allocated is not resident");
}

static bool next_notice(const struct metadata *metadata, size_t *cursor, const char **key,
                        const char **text) {
    while (metadata_next_other(metadata, cursor, key, text))
        if (strncmp(*key, "notice.", strlen("notice.")) == 0) {
            *key += strlen("notice.");
            return true;
        }
    return false;
}

bool print_summary(const char *heading, const struct totals *totals) {
    const struct metadata *metadata = &totals->metadata;
    struct buffer text = {0};
    append_overview(&text, totals);
    print_line(heading, &text);

    char margin[16];
    snprintf(margin, sizeof margin, "%*s", (int)strlen(heading), "");
    if (totals->is_filtered && totals->unfiltered > 0)
        buffer_printf(&text, "the filters keep %.1f%%",
                      100 * (double)totals->weight / (double)totals->unfiltered);
    print_line(margin, &text);
    append_health(&text, metadata->samples, totals->is_snapshot ? "new samples" : "samples");
    append_health(&text, metadata->incomplete, "incomplete");
    append_health(&text, metadata->shortened, "shortened");
    append_health(&text, metadata->dropped, "dropped");
    append_health(&text, metadata->dropped_windows, "windows lost");
    append_health(&text, metadata->threads_without_timer, "threads without a timer");
    print_line(margin, &text);
    if (totals->process.cpu_time > 0)
        buffer_printf(&text, "the samples explain %.0f%% of the process's CPU time, which was %s",
                      100 * explained_share(&totals->process),
                      format_time(totals->process.cpu_time).text);
    print_line(margin, &text);
    if (totals->process.peak_resident > 0)
        buffer_printf(&text, "up to %s was resident",
                      format_size(totals->process.peak_resident).text);
    if (totals->process.peak_resident > 0 && totals->process.peak_heap > 0)
        buffer_printf(&text, "; the heap in use reached %s and ended at %s",
                      format_size(totals->process.peak_heap).text,
                      format_size(totals->process.last_heap).text);
    print_line(margin, &text);
    if (can_explain_resident(totals))
        append_resident_shares(&text, totals);
    print_line(margin, &text);
    if (totals->process.throttled > 0)
        buffer_printf(&text, "the process was throttled for %s by its cgroup's CPU limit",
                      format_time(totals->process.throttled).text);
    print_line(margin, &text);
    buffer_append_text(&text, metadata->bias);
    print_line(margin, &text);
    const char *key, *notice;
    for (size_t cursor = 0; next_notice(metadata, &cursor, &key, &notice);) {
        buffer_printf(&text, "note: %s", notice);
        print_line(margin, &text);
    }
    bool is_whole = !text.failed;
    buffer_free(&text);
    return is_whole;
}

void report_notices(const struct metadata *metadata) {
    const char *key, *notice;
    for (size_t cursor = 0; next_notice(metadata, &cursor, &key, &notice);)
        report("note: %s", notice);
}

void print_json_text(const char *key, const char *text) {
    printf(", \"%s\": ", key);
    print_json_string(stdout, text);
}

void print_json_summary(const struct totals *totals) {
    const struct metadata *metadata = &totals->metadata;
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {{"interval", metadata->interval},
                   {"start_us", metadata->start / MICROSECOND},
                   {"end_us", metadata->end / MICROSECOND},
                   {"profiles", (int64_t)totals->parts},
                   {"samples", metadata->samples},
                   {"incomplete", metadata->incomplete},
                   {"shortened", metadata->shortened},
                   {"dropped", metadata->dropped},
                   {"dropped_windows", metadata->dropped_windows},
                   {"threads_without_timer", metadata->threads_without_timer},
                   {"process_cpu_us", totals->process.cpu_time / MICROSECOND},
                   {"peak_resident_bytes", totals->process.peak_resident},
                   {"peak_heap_bytes", totals->process.peak_heap},
                   {"last_heap_bytes", totals->process.last_heap},
                   {"final_resident_bytes", totals->process.final_resident},
                   {"final_heap_bytes", totals->process.final_heap},
                   {"throttled_us", totals->process.throttled / MICROSECOND}};
    printf("\"total\": %" PRIu64, totals->weight);
    print_json_text("unit", unit_name(metadata));
    printf(", \"unfiltered\": %" PRIu64, totals->unfiltered);
    if (*metadata->event)
        print_json_text("event", metadata->event);
    if (*metadata->service)
        print_json_text("service", metadata->service);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].value > 0)
            printf(", \"%s\": %" PRId64, numbers[i].key, numbers[i].value);
    if (totals->process.cpu_time > 0)
        printf(", \"explained\": %.4f", explained_share(&totals->process));
    if (totals->is_partial)
        fputs(", \"partial\": true", stdout);
    if (*metadata->bias)
        print_json_text("bias", metadata->bias);
    fputs(", \"notices\": {", stdout);
    const char *key, *notice, *separator = "";
    for (size_t cursor = 0; next_notice(metadata, &cursor, &key, &notice); separator = ", ") {
        fputs(separator, stdout);
        print_json_string(stdout, key);
        fputs(": ", stdout);
        print_json_string(stdout, notice);
    }
    putchar('}');
}

int check_output(const struct arguments *arguments, const char *path) {
    struct error error;
    if (strcmp(path, "-") == 0 || profile_check_path(path, &error))
        return STATUS_SUCCESS;
    return profile_format_of_path(path) == FORMAT_UNKNOWN ? usage_error(arguments, "%s", error.text)
                                                          : report_failure("%s", error.text);
}

int parse_limit(const struct arguments *arguments, size_t usual, size_t *limit) {
    const char *text = arguments_value(arguments, "limit");
    uint64_t number = arguments_has(arguments, "json") ? 0 : usual;
    struct error error;
    if (text && !parse_count(text, 0, UINT32_MAX, &number, &error))
        return usage_error(arguments, "--limit '%s': %s", text, error.text);
    *limit = number > 0 ? number : SIZE_MAX;
    return STATUS_SUCCESS;
}

void print_hidden_rows(size_t count, size_t limit) {
    if (count > limit)
        printf("... and %s more; -n 0 shows all\n", format_count(count - limit).text);
}
