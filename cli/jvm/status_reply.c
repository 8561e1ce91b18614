#include "cli/jvm/status_reply.h"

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

void status_parse(char *text, struct status_reply *reply) {
    struct status_fields *fields = &reply->agent;
    fields->count = reply->session_count = 0;
    for (char *value; (value = strsep(&text, "\n"));) {
        const char *key = strsep(&value, "=");
        if (!value || key[strspn(key, "abcdefghijklmnopqrstuvwxyz0123456789_.-")])
            continue;
        if (strcmp(key, "session") == 0) {
            if (reply->session_count == STATUS_SESSION_LIMIT)
                return;
            fields = &reply->sessions[reply->session_count++];
            fields->count = 0;
        }
        make_printable(value);
        if (fields->count < STATUS_FIELD_LIMIT) {
            fields->items[fields->count].key = key;
            fields->items[fields->count++].value = value;
        }
    }
}

const char *status_text(const struct status_fields *fields, const char *key) {
    for (size_t i = 0; i < fields->count; i++)
        if (strcmp(fields->items[i].key, key) == 0)
            return fields->items[i].value;
    return "";
}

uint64_t status_number(const struct status_fields *fields, const char *key) {
    return strtoull(status_text(fields, key), NULL, 10);
}

const struct status_fields *status_session(const struct status_reply *reply, uint64_t number) {
    for (size_t i = 0; i < reply->session_count; i++)
        if (status_number(&reply->sessions[i], "session") == number)
            return &reply->sessions[i];
    return NULL;
}
