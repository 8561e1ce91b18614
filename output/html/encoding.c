#include "output/html/encoding.h"

#include "support/utf8.h"

#include <math.h>
#include <string.h>

enum {
    DIGIT_BITS = 5,
    DIGIT_BASE = 1 << DIGIT_BITS,
};

/* The first half ends a number; the second half says that more digits follow. */
static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_";

void html_pack_number(struct buffer *out, uint64_t number) {
    for (; number >= DIGIT_BASE; number >>= DIGIT_BITS)
        buffer_append_byte(out, digits[DIGIT_BASE + number % DIGIT_BASE]);
    buffer_append_byte(out, digits[number]);
}

void html_append_string(struct buffer *out, const char *text) {
    buffer_append_byte(out, '"');
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t character;
        text += utf8_decode(text, end - text, &character);
        if (character < ' ' || character == '"' || character == '\\' || character == '<')
            buffer_printf(out, "\\u%04x", character);
        else
            utf8_append(out, character);
    }
    buffer_append_byte(out, '"');
}

void html_append_key(struct buffer *out, const char *key) {
    buffer_printf(out, ",\n\"%s\":", key);
}

void html_append_text_field(struct buffer *out, const char *key, const char *text) {
    html_append_key(out, key);
    html_append_string(out, text ? text : "");
}

/* With no decimal point, which the application's locale could turn into a comma. */
void html_append_factor_field(struct buffer *out, const char *key, double factor) {
    if (!isfinite(factor) || factor <= 0)
        factor = 1;
    int exponent = 0;
    while (factor < 1e15) {
        factor *= 10;
        exponent--;
    }
    html_append_key(out, key);
    buffer_printf(out, "%.0fe%d", factor, exponent);
}

void html_append_metadata(struct buffer *out, const struct metadata *metadata) {
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {
        {"start", metadata->start},
        {"end", metadata->end},
        {"duration", metadata_duration(metadata)},
        {"interval", metadata->interval},
        {"pid", metadata->pid},
        {"samples", metadata->samples},
        {"dropped", metadata->dropped},
        {"shortened", metadata->shortened},
        {"droppedWindows", metadata->dropped_windows},
        {"recovered", metadata->recovered},
        {"merged", metadata->merged},
        {"profilerCpu", metadata->profiler_cpu},
        {"profilerMemory", metadata->profiler_memory},
        {"threadsWithoutTimer", metadata->threads_without_timer},
    };
    buffer_append_text(out, "{\"others\":[");
    const char *key, *value, *separator = "[";
    for (size_t cursor = 0; metadata_next_other(metadata, &cursor, &key, &value);
         separator = ",[") {
        buffer_append_text(out, separator);
        html_append_string(out, key);
        buffer_append_byte(out, ',');
        html_append_string(out, value);
        buffer_append_byte(out, ']');
    }
    buffer_append_byte(out, ']');
    html_append_text_field(out, "event", metadata->event);
    html_append_text_field(out, "unit", count_unit_name(metadata->unit));
    html_append_text_field(out, "host", metadata->host);
    html_append_text_field(out, "service", metadata->service);
    html_append_text_field(out, "jvm", metadata->jvm);
    html_append_text_field(out, "backend", metadata->backend);
    html_append_text_field(out, "bias", metadata->bias);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        html_append_key(out, numbers[i].key);
        buffer_printf(out, "%lld", (long long)numbers[i].value);
    }
    buffer_append_byte(out, '}');
}
