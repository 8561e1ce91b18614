#include "cli/profiles/present.h"

#include "cli/report.h"
#include "output/atomic_file.h"
#include "output/writer.h"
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

static void append_total(struct buffer *text, const struct metadata *metadata, uint64_t total) {
    int64_t time;
    if (metadata->unit == UNIT_UNKNOWN)
        buffer_printf(text, "%s in all", format_count(total).text);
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
    buffer_free(&line);
    buffer_truncate(text, 0);
}

void print_summary(const char *heading, const struct sum *sum) {
    const struct metadata *metadata = profile_metadata(sum->profile);
    struct buffer text = {0};
    if (*metadata->event)
        buffer_printf(&text, "%s, ", metadata->event);
    append_total(&text, metadata, profile_total(sum->profile));
    if (*metadata->service)
        buffer_printf(&text, ", %s", metadata->service);
    if (metadata->start > 0 && metadata->end > 0)
        buffer_printf(&text, ", %s", format_span(metadata->start, metadata->end).text);
    if (sum->parts > 1)
        buffer_printf(&text, ", from %s profiles", format_count(sum->parts).text);
    print_line(heading, &text);

    char margin[16];
    snprintf(margin, sizeof margin, "%*s", (int)strlen(heading), "");
    if (sum->filter.is_active && sum->unfiltered_total > 0) {
        buffer_printf(&text, "the filters keep %.1f%%",
                      100 * (double)profile_total(sum->profile) / (double)sum->unfiltered_total);
        print_line(margin, &text);
    }
    append_health(&text, metadata->samples, "samples");
    append_health(&text, metadata->incomplete, "incomplete");
    append_health(&text, metadata->shortened, "shortened");
    append_health(&text, metadata->dropped, "dropped");
    append_health(&text, metadata->dropped_windows, "windows lost");
    append_health(&text, metadata->threads_without_timer, "threads without a timer");
    print_line(margin, &text);
    buffer_append_text(&text, metadata->bias);
    print_line(margin, &text);
    buffer_free(&text);
}

static bool write_bytes(const struct buffer *bytes, const char *path, struct error *error) {
    if (strcmp(path, "-") == 0) {
        fwrite(bytes->data, 1, bytes->size, stdout); /* main() checks the stream. */
        return true;
    }
    struct atomic_file file;
    if (!atomic_file_open(&file, path, error))
        return false;
    sink_write(&file.sink, bytes->data, bytes->size);
    return atomic_file_commit(&file, error);
}

bool write_page(struct html_page page, const struct sum *sum, enum load_result result,
                const char *path) {
    const char *notes[2];
    struct buffer filters = {0}, html = {0};
    page.notes = notes;
    if (sum->filter.is_active) {
        buffer_append_text(&filters, "Filtered with");
        filter_describe(&sum->filter, &filters);
        notes[page.note_count++] = filters.failed ? "Filtered" : filters.data;
    }
    if (result == LOAD_PARTIAL)
        notes[page.note_count++] = "Some of the input could not be read, and is missing here.";
    struct error error;
    bool is_written = html_write(&page, &html, &error) && write_bytes(&html, path, &error);
    if (!is_written)
        report("%s", error.text);
    buffer_free(&filters);
    buffer_free(&html);
    return is_written;
}

int check_output(const struct arguments *arguments, const char *path) {
    struct error error;
    if (strcmp(path, "-") == 0 || profile_check_path(path, &error))
        return STATUS_SUCCESS;
    return profile_format_of_path(path) == FORMAT_UNKNOWN ? usage_error(arguments, "%s", error.text)
                                                          : report_failure("%s", error.text);
}

int parse_limit(const struct arguments *arguments, size_t *limit) {
    const char *text = arguments_value(arguments, "limit");
    uint64_t number = 20;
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
