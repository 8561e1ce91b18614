#include "agent/jvm/portable/jni_names.h"

#include "support/utf8.h"

#include <stdio.h>
#include <string.h>

/* Each of these returns what follows in the symbol, or NULL if that differs or was NULL. */

static const char *skip(const char *symbol, const char *text) {
    size_t size = strlen(text);
    return symbol && strncmp(symbol, text, size) == 0 ? symbol + size : NULL;
}

static const char *skip_code_unit(const char *symbol, uint32_t unit) {
    char text[sizeof "_0ffff"] = {(char)unit};
    if (unit == '/')
        text[0] = '_';
    else if (unit == '_' || unit == ';' || unit == '[')
        (void)snprintf(text, sizeof text, "_%c", unit == '_' ? '1' : unit == ';' ? '2' : '3');
    else if (unit - '0' >= 10 && (unit | ('a' - 'A')) - 'a' >= 26)
        (void)snprintf(text, sizeof text, "_0%04x", unit & 0xffff);
    return skip(symbol, text);
}

static const char *skip_escaped(const char *symbol, const char *text, size_t size) {
    for (size_t at = 0; symbol && at < size;) {
        uint32_t point;
        at += utf8_decode(text + at, size - at, &point);
        if (point > 0xffff) {
            symbol = skip_code_unit(symbol, 0xd800 + ((point - 0x10000) >> 10));
            point = 0xdc00 + (point & 0x3ff);
        }
        symbol = skip_code_unit(symbol, point);
    }
    return symbol;
}

static bool is_end(const char *symbol) {
    return symbol && (*symbol == '\0' || *symbol == '.');
}

bool jni_name_matches(const char *symbol, const struct java_method *method) {
    symbol = skip_escaped(skip(symbol, "Java_"), method->class_name, strlen(method->class_name));
    symbol = skip_escaped(skip(symbol, "_"), method->name, strlen(method->name));
    const char *parameters = method->signature + (method->signature[0] == '(');
    return is_end(symbol) ||
           is_end(skip_escaped(skip(symbol, "__"), parameters, strcspn(parameters, ")")));
}
