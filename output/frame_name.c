#include "output/frame_name.h"

#include <string.h>

enum {
    ANNOTATION_SIZE = sizeof "_[j]" - 1,
    MAX_LINE_DIGITS = 9,
};

static bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static bool contains(const char *name, size_t size, const char *text) {
    return memmem(name, size, text, strlen(text)) != NULL;
}

static bool starts_with(const char *name, size_t size, const char *text) {
    return size >= strlen(text) && memcmp(name, text, strlen(text)) == 0;
}

static bool ends_with(const char *name, size_t size, const char *text) {
    return size >= strlen(text) && memcmp(name + size - strlen(text), text, strlen(text)) == 0;
}

static enum profile_kind annotated_kind(const char *name, size_t size) {
    if (size <= ANNOTATION_SIZE || name[size - 1] != ']' ||
        memcmp(name + size - ANNOTATION_SIZE, "_[", 2) != 0)
        return KIND_UNKNOWN;
    switch (name[size - 2]) {
    case '0':
        return KIND_INTERPRETED;
    case '1':
        return KIND_C1;
    case 'j':
        return KIND_COMPILED;
    case 'i':
        return KIND_INLINED;
    case 'k':
        return KIND_KERNEL;
    default:
        return KIND_UNKNOWN;
    }
}

static bool names_a_library(const char *name, size_t size) {
    for (const char *at = name; (at = memmem(at, size - (size_t)(at - name), ".so", 3)); at++) {
        size_t after = (size_t)(at - name) + 3;
        if (after == size || strchr("+`]", name[after]) ||
            (name[after] == '.' && after + 1 < size && is_digit(name[after + 1])))
            return true;
    }
    return false;
}

static enum profile_kind bracketed_kind(const char *name, size_t size) {
    static const char *const markers[] = {"[incomplete:",  "[truncated]", "[unknown_",
                                          "[not_walkable", "[break_",     "[no_Java_frame]"};
    for (size_t i = 0; i < COUNT_OF(markers); i++)
        if (starts_with(name, size, markers[i]))
            return KIND_MARKER;
    size_t digits = size - 1;
    while (is_digit(name[digits - 1]))
        digits--;
    if (ends_with(name, digits, " tid=") || ends_with(name, digits, "[tid=") ||
        ends_with(name, size, " virtual]") || starts_with(name, size, "[virtual]"))
        return KIND_THREAD;
    if (memchr(name, '=', size))
        return KIND_LABEL;
    if (names_a_library(name, size) || starts_with(name, size, "[unknown]") ||
        starts_with(name, size, "[vdso]"))
        return KIND_NATIVE;
    return KIND_STATE;
}

/* GCC names the parts and copies of a function like `inflate.cold` and `read.part.0`. */
static bool is_compiler_clone(const char *name, size_t size) {
    const char *dot = memrchr(name, '.', size);
    return !memchr(name, '/', size) &&
           (ends_with(name, size, ".cold") || (dot + 1 < name + size && is_digit(dot[1])));
}

static enum profile_kind plain_kind(const char *name, size_t size) {
    if (size >= 2 && name[0] == '[' && name[size - 1] == ']')
        return bracketed_kind(name, size);
    if (contains(name, size, "::"))
        return KIND_CPP;
    if (size == 0 || name[0] == '/' || name[0] == '[' || names_a_library(name, size))
        return KIND_NATIVE;
    if (ends_with(name, size, "[]"))
        return KIND_CLASS;
    if (memchr(name, '.', size))
        return is_compiler_clone(name, size) ? KIND_NATIVE : KIND_JAVA;
    if (ends_with(name, size, " stub") || contains(name, size, "_arraycopy") ||
        ends_with(name, size, "I2C/C2I adapters"))
        return KIND_STUB;
    return memchr(name, '/', size) ? KIND_CLASS : KIND_NATIVE;
}

struct frame_name frame_name_parse(const char *name, size_t size) {
    struct frame_name parsed = {.kind = annotated_kind(name, size)};
    if (parsed.kind == KIND_UNKNOWN)
        parsed.kind = plain_kind(name, size);
    else
        size -= ANNOTATION_SIZE;
    parsed.method_size = size;

    size_t digits = size;
    while (digits > 0 && size - digits < MAX_LINE_DIGITS && is_digit(name[digits - 1]))
        digits--;
    if (kind_is_java(parsed.kind) && digits < size && digits > 1 && name[digits - 1] == ':') {
        parsed.method_size = digits - 1;
        for (; digits < size; digits++)
            parsed.line = parsed.line * 10 + (uint32_t)(name[digits] - '0');
    }
    return parsed;
}
