#include "agent/profile/frame_names.h"

#include "output/generated_names.h"
#include "support/utf8.h"

#include <string.h>

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static void append_safe_text(struct buffer *text, const char *name) {
    utf8_append_new_name(text, name, strlen(name));
}

/* Readers trim spaces, skip lines that start with `#`, and take a last ` 12` or ` 1.5` for a
 * count. */
static void finish_frame(struct buffer *text, size_t start) {
    if (text->size == start)
        buffer_append_text(text, "[unknown]");
    if (text->failed)
        return;
    char *first = text->data + start;
    char *last = text->data + text->size - 1;
    if (*first == '#' || *first == ' ')
        *first = '_';
    while (last > first && (is_digit(*last) || *last == '.'))
        last--;
    if (*last == ' ')
        *last = '_';
}

static void normalize_from(struct buffer *text, size_t start) {
    if (!text->failed && text->size > start)
        buffer_truncate(text,
                        start + generated_name_normalize(text->data + start, text->size - start));
}

/* The slash before a hidden class's address or hash does not end a package. */
static bool ends_package(const char *at) {
    return at[0] == '/' && at[1] && !is_digit(at[1]);
}

static void append_class_name(const struct naming_style *style, const char *name, size_t size,
                              struct buffer *text) {
    size_t start = text->size;
    utf8_append_new_name(text, name, size);
    if (!style->raw)
        normalize_from(text, start);
    if (text->failed || text->size == start || (!style->simple && !style->dotted))
        return;
    char *kept = text->data + start;
    for (const char *at = kept; *at; at++) {
        if (!ends_package(at))
            *kept++ = *at;
        else if (style->simple)
            kept = text->data + start;
        else
            *kept++ = '.';
    }
    buffer_truncate(text, kept - text->data);
}

static void append_java(const struct naming_style *style, const struct frame *frame,
                        struct buffer *text) {
    const struct java_method *method = frame->method;
    append_class_name(style, method->class_name, strlen(method->class_name), text);
    buffer_append_byte(text, '.');
    append_safe_text(text, method->name);
    if (style->signatures) {
        size_t start = text->size;
        append_safe_text(text, method->signature);
        if (!style->raw)
            normalize_from(text, start);
    }
}

static void append_native(const struct naming_style *style, struct modules *modules,
                          struct native_address address, struct buffer *text) {
    struct buffer name = {0};
    modules_append_name(modules, address, &name);
    if (name.failed) {
        text->failed = true;
    } else if (name.size > 0) {
        const char *file = style->library ? modules_file_name(modules, address.module) : NULL;
        size_t size = file ? strlen(file) : 0;
        if (size > 0 && !(strncmp(name.data, file, size) == 0 && name.data[size] == '+')) {
            utf8_append_new_name(text, file, size);
            buffer_append_byte(text, '`');
        }
        utf8_append_new_name(text, name.data, name.size);
    }
    buffer_free(&name);
}

/* Not every back end can ask the JVM which methods it hides, but these classes always are. */
static bool is_hidden_by_name(const char *class_name) {
    static const char lambda_form[] = "java/lang/invoke/LambdaForm$";
    static const char invoke[] = "java/lang/invoke/";
    if (strncmp(class_name, invoke, strlen(invoke)) == 0 && strstr(class_name, "$Holder"))
        return true;
    if (strncmp(class_name, lambda_form, strlen(lambda_form)) == 0) {
        const char *kind = class_name + strlen(lambda_form);
        return kind[0] && kind[1] >= 'A' && kind[1] <= 'Z';
    }
    const char *lambda = strstr(class_name, "$$Lambda");
    return (lambda && strchr("$+/.", lambda[strlen("$$Lambda")])) || strstr(class_name, "+0x") ||
           strstr(class_name, "/0x") || strstr(class_name, ".0x");
}

bool naming_hides(const struct naming_style *style, const struct frame *frame) {
    return style->no_hidden && frame_is_java(frame) &&
           (frame->method->is_hidden || is_hidden_by_name(frame->method->class_name));
}

void naming_append_frame(const struct naming_style *style, struct modules *modules,
                         const struct frame *frame, struct buffer *text) {
    size_t start = text->size;
    if (frame_is_java(frame))
        append_java(style, frame, text);
    else if (frame->kind == FRAME_NATIVE)
        append_native(style, modules, frame->native, text);
    else if (frame->stub_name)
        append_safe_text(text, frame->stub_name);
    finish_frame(text, start);
}

static const char *primitive_name(char code) {
    static const char codes[] = "ZBCSIJFDV";
    static const char *const names[] = {"boolean", "byte",  "char",   "short", "int",
                                        "long",    "float", "double", "void"};
    const char *found = code ? strchr(codes, code) : NULL;
    return found ? names[found - codes] : NULL;
}

void naming_append_class(const struct naming_style *style, const char *signature,
                         struct buffer *text) {
    size_t start = text->size;
    size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    size_t size = strlen(element);
    const char *primitive = dimensions > 0 && size == 1 ? primitive_name(element[0]) : NULL;
    if (primitive)
        buffer_append_text(text, primitive);
    else if (size > 2 && element[0] == 'L' && element[size - 1] == ';')
        append_class_name(style, element + 1, size - 2, text);
    else
        append_class_name(style, element, size, text);
    while (dimensions-- > 0)
        buffer_append_text(text, "[]");
    finish_frame(text, start);
}

void naming_append_label(const char *key, const char *value, struct buffer *text) {
    buffer_append_byte(text, '[');
    size_t start = text->size;
    append_safe_text(text, key);
    for (size_t at = start; at < text->size; at++)
        if (text->data[at] == '=')
            text->data[at] = '_';
    buffer_append_byte(text, '=');
    append_safe_text(text, value);
    buffer_append_byte(text, ']');
}

void naming_append_walk_end(enum walk_end end, struct buffer *text) {
    if (end == WALK_TRUNCATED)
        buffer_append_text(text, "[truncated]");
    else
        buffer_printf(text, "[incomplete:%s]", walk_end_name(end));
}

void naming_append_plain(const char *name, struct buffer *text) {
    size_t start = text->size;
    append_safe_text(text, name);
    finish_frame(text, start);
}
