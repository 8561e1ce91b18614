#include "cli/jvm/health.h"

#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

static void make_printable(char *text) {
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t character;
        size_t length = utf8_decode(text + at, size - at, &character);
        if (utf8_is_control(character) || character == UTF8_REPLACEMENT || length > 4)
            memset(text + at, '?', length);
        at += length;
    }
}

void health_parse(char *text, struct agent_health *health) {
    struct health_fields *fields = &health->agent;
    fields->count = health->session_count = 0;
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *key = strsep(&value, "=");
        if (!value || key[strspn(key, "abcdefghijklmnopqrstuvwxyz_.")])
            continue;
        if (strcmp(key, "session") == 0) {
            if (health->session_count == HEALTH_SESSION_LIMIT)
                return;
            fields = &health->sessions[health->session_count++];
            fields->count = 0;
        }
        make_printable(value);
        if (fields->count < HEALTH_FIELD_LIMIT) {
            fields->items[fields->count].key = key;
            fields->items[fields->count++].value = value;
        }
    }
}

const char *health_text(const struct health_fields *fields, const char *key) {
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->items[i].key, key) == 0)
            return fields->items[i].value;
    return "";
}

uint64_t health_number(const struct health_fields *fields, const char *key) {
    return strtoull(health_text(fields, key), NULL, 10);
}

const struct health_fields *health_session(const struct agent_health *health, uint64_t number) {
    for (size_t i = 0; i < health->session_count; i++)
        if (health_number(&health->sessions[i], "session") == number)
            return &health->sessions[i];
    return NULL;
}
