#include "output/otlp/resource.h"

#include "output/dictionary.h"
#include "output/otlp/fields.h"
#include "output/protobuf.h"
#include "support/utf8.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SERVICE_NAME "service.name"

/* A decoder refuses the whole message for one string that is not UTF-8. */
static void append_text(struct buffer *out, unsigned field, const char *text, size_t size) {
    struct buffer valid = {0};
    utf8_append_printable(&valid, text, size);
    protobuf_move_message(out, field, &valid);
    buffer_free(&valid);
}

void otlp_append_text_value(struct buffer *out, const char *text, size_t size) {
    append_text(out, VALUE_STRING, text, size);
}

void otlp_append_number_value(struct buffer *out, uint64_t number) {
    varint_append(out, VALUE_INTEGER << 3); /* even a 0, to tell the value's type */
    varint_append(out, number);
}

/* Frees `value`. */
static void append_pair(struct buffer *out, unsigned field, const char *key, struct buffer *value) {
    struct buffer pair = {0};
    append_text(&pair, PAIR_KEY, key, strlen(key));
    protobuf_move_message(&pair, PAIR_VALUE, value);
    protobuf_move_message(out, field, &pair);
    buffer_free(&pair);
    buffer_free(value);
}

void otlp_append_number_pair(struct buffer *out, unsigned field, const char *key, uint64_t number) {
    struct buffer value = {0};
    otlp_append_number_value(&value, number);
    append_pair(out, field, key, &value);
}

struct resource {
    struct buffer *out;
    struct dictionary keys;
    struct buffer key;
};

static bool is_new(struct resource *resource, const char *key) {
    size_t count = resource->keys.count;
    buffer_append_text(&resource->key, key);
    return dictionary_take(&resource->keys, &resource->key) == count;
}

static void add(struct resource *resource, const char *key, const char *text) {
    if (!*text || !is_new(resource, key))
        return;
    struct buffer value = {0};
    otlp_append_text_value(&value, text, strlen(text));
    append_pair(resource->out, RESOURCE_ATTRIBUTE, key, &value);
}

static void add_service_and_tags(struct resource *resource, const struct metadata *metadata) {
    const char *key, *value;
    add(resource, SERVICE_NAME, metadata->service);
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        add(resource, key, value);
}

void otlp_append_resource(struct buffer *out, const struct metadata *metadata,
                          const struct metadata *overrides) {
    struct resource resource = {.out = out};
    add_service_and_tags(&resource, overrides);
    add_service_and_tags(&resource, metadata);
    add(&resource, SERVICE_NAME, "unknown_service:java");
    add(&resource, "service.instance.id", metadata->instance);
    add(&resource, "host.name", metadata->host);
    add(&resource, "process.runtime.description", metadata->jvm);
    if (metadata->pid > 0 && is_new(&resource, "process.pid"))
        otlp_append_number_pair(out, RESOURCE_ATTRIBUTE, "process.pid", (uint64_t)metadata->pid);
    out->failed |= resource.keys.bytes.failed;
    dictionary_free(&resource.keys);
    buffer_free(&resource.key);
}

static char *trim(char *text) {
    text += strspn(text, " \t");
    for (size_t size = strlen(text); size > 0 && isspace((unsigned char)text[size - 1]);)
        text[--size] = '\0';
    return text;
}

static bool percent_decode(char *text) {
    char *kept = text;
    for (const char *at = text; *at; kept++) {
        if (*at != '%') {
            *kept = *at++;
            continue;
        }
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return false;
        if (!(*kept = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16)))
            return false;
        at += 3;
    }
    *kept = '\0';
    return true;
}

bool otlp_parse_pairs(const char *list,
                      bool (*take)(void *context, const char *key, const char *value),
                      void *context) {
    char *copy = strdup(list), *rest = copy;
    bool is_good = copy != NULL;
    while (is_good && rest) {
        char *value = trim(strsep(&rest, ","));
        if (!*value)
            continue;
        char *key = trim(strsep(&value, "="));
        value = value ? trim(value) : NULL;
        is_good = *key && value && percent_decode(key) && percent_decode(value) &&
                  take(context, key, value);
    }
    free(copy);
    return is_good;
}

static bool take_attribute(void *overrides, const char *key, const char *value) {
    return strcmp(key, SERVICE_NAME) == 0 ? metadata_set(overrides, "service", value)
                                          : metadata_set_tag(overrides, key, value);
}

bool otlp_read_environment(struct metadata *overrides, struct error *error) {
    const char *attributes = getenv("OTEL_RESOURCE_ATTRIBUTES");
    bool is_good = !attributes || otlp_parse_pairs(attributes, take_attribute, overrides);
    if (!is_good)
        *overrides = (struct metadata){0};
    const char *service = getenv("OTEL_SERVICE_NAME");
    if (service && *service)
        metadata_set(overrides, "service", service);
    return is_good || fail(error, "OTEL_RESOURCE_ATTRIBUTES: expected KEY=VALUE,KEY=VALUE, with "
                                  "any other %% or comma as %%25 or %%2C, and 8 KiB at most");
}
