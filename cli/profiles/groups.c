#include "cli/profiles/groups.h"

#include "output/frame_name.h"
#include "output/generated_names.h"
#include "support/glob.h"
#include "support/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_PREFIX "label:"

static const struct {
    const char *name;
    const char *option; /* NULL if it needs nothing */
    enum need need;
} choices[] = {
    [BY_METHOD] = {.name = "method"},
    [BY_APP] = {.name = "app"},
    [BY_LINE] = {"line", "--by line", NEED_LINES},
    [BY_CLASS] = {.name = "class"},
    [BY_PACKAGE] = {.name = "package"},
    [BY_THREAD] = {"thread", "--by thread", NEED_THREADS},
    [BY_POOL] = {"pool", "--by pool", NEED_THREADS},
    [BY_STATE] = {"state", "--by state", NEED_STATES},
    [BY_SPAN] = {"span", "--by span", NEED_SPANS},
};

int grouping_parse(struct selection *selection, struct grouping *grouping) {
    const struct arguments *arguments = selection->arguments;
    bool has_app = arguments_has(arguments, "app");
    const char *text = arguments_value(arguments, "by");
    if (!text)
        text = has_app ? "app" : selection->spelling.lines ? "line" : "method";
    if (strcmp(text, LABEL_PREFIX "thread") == 0)
        text = "thread";
    *grouping = (struct grouping){.arguments = arguments};
    while (grouping->by < BY_LABEL && strcmp(text, choices[grouping->by].name) != 0)
        grouping->by++;
    grouping->has_lines =
        grouping->by == BY_LINE || (grouping->by <= BY_APP && selection->spelling.lines);
    if (has_app && grouping->by != BY_APP)
        return usage_error(arguments, "--app goes with --by app, not --by %s", text);
    if (grouping->by != BY_LABEL) {
        enum need need = choices[grouping->by].need;
        if (choices[grouping->by].option && !selection->needed_by[need])
            selection->needed_by[need] = choices[grouping->by].option;
        return STATUS_SUCCESS;
    }
    if (!starts_with(text, LABEL_PREFIX) || !text[strlen(LABEL_PREFIX)])
        return usage_error(arguments,
                           "--by '%s': expected method, app, line, class, package, thread, pool, "
                           "state, span or label:KEY",
                           text);
    grouping->label_key = text + strlen(LABEL_PREFIX);
    return STATUS_SUCCESS;
}

const char *grouping_name(const struct grouping *grouping) {
    return grouping->by == BY_LABEL ? grouping->label_key - strlen(LABEL_PREFIX)
                                    : choices[grouping->by].name;
}

void grouping_print_heading(const struct grouping *grouping) {
    const char *name = grouping->by == BY_LABEL ? "label"
                       : grouping->by == BY_APP ? "application's method"
                                                : grouping_name(grouping);
    for (; *name; name++)
        putchar(toupper((unsigned char)*name));
}

static void replace(struct buffer *name, const char *text) {
    buffer_truncate(name, 0);
    buffer_append_text(name, text);
}

static void make_comparable(enum profile_kind kind, struct buffer *name) {
    char *space = kind == KIND_THREAD ? strrchr(name->data, ' ') : NULL;
    if (space && starts_with(space, " tid=")) {
        *space = ']';
        buffer_truncate(name, (size_t)(space + 1 - name->data));
    } else if (kind == KIND_THREAD && starts_with(name->data, "[tid=")) {
        replace(name, "[thread]");
    }
    buffer_truncate(name, generated_name_normalize(name->data, name->size));
}

/* Leaves what precedes the last of the separators, and says whether there was one. */
static bool cut_last_part(struct buffer *name, const char *separators) {
    size_t size = strcspn(name->data, "(");
    while (size > 0 && !strchr(separators, name->data[size - 1]))
        size--;
    if (size > 1)
        buffer_truncate(name, size - 1);
    return size > 1;
}

static void make_class_or_package(enum group_by by, enum profile_kind kind, struct buffer *name) {
    static const char *const without_class[KIND_COUNT] = {[KIND_STUB] = "[stubs]",
                                                          [KIND_NATIVE] = "[native]",
                                                          [KIND_CPP] = "[native]",
                                                          [KIND_KERNEL] = "[kernel]"};
    if (without_class[kind])
        replace(name, without_class[kind]);
    if (!kind_is_java(kind) && kind != KIND_CLASS)
        return;
    make_comparable(kind, name);
    if (kind != KIND_CLASS)
        cut_last_part(name, ".");
    if (by == BY_PACKAGE && !name->failed && !cut_last_part(name, "/."))
        replace(name, "[no package]");
}

void group_name_of_frame(const struct grouping *grouping, enum profile_kind kind,
                         struct buffer *name) {
    if (name->failed)
        return;
    if (grouping->by == BY_CLASS || grouping->by == BY_PACKAGE)
        make_class_or_package(grouping->by, kind, name);
    else if (grouping->is_comparable)
        make_comparable(kind, name);
}

void group_name_of_pool(const char *thread, struct buffer *name) {
    while (*thread) {
        size_t digits = strspn(thread, "0123456789");
        buffer_append_byte(name, digits > 0 ? '*' : (unsigned char)*thread);
        thread += larger(digits, 1);
    }
}

/* Other profilers write `.` for `/`. */
static bool is_in_package(const char *name, const char *package) {
    for (; *package; name++, package++)
        if (*name != *package && (*name != '.' || *package != '/'))
            return false;
    return true;
}

bool is_jdk_method(const char *name) {
    static const char *const packages[] = {"java/",    "javax/",  "jdk/",        "sun/",
                                           "com/sun/", "openj9/", "com/ibm/oti/"};
    for (size_t i = 0; i < COUNT_OF(packages); i++)
        if (is_in_package(name, packages[i]))
            return true;
    return false;
}

bool is_application_frame(const struct grouping *grouping, enum profile_kind kind,
                          const char *name) {
    size_t cursor = 0;
    for (const char *glob; (glob = arguments_next(grouping->arguments, "app", &cursor));)
        if (glob_match_frame(glob, name, strlen(name)))
            return true;
    return !arguments_has(grouping->arguments, "app") && kind_is_java(kind) && !is_jdk_method(name);
}

static uint32_t intern_comparable(struct profile *copy, const struct profile *source,
                                  uint32_t frame, bool keeps_lines, struct buffer *text) {
    const char *name = profile_frame_name(source, frame);
    enum profile_kind kind = profile_frames(source)[frame].kind;
    struct frame_name parsed = frame_name_parse(name, strlen(name));
    buffer_truncate(text, 0);
    buffer_append(text, name, parsed.method_size);
    if (!text->failed)
        make_comparable(kind, text);
    if (keeps_lines && parsed.line > 0)
        buffer_printf(text, ":%" PRIu32, parsed.line);
    return text->failed ? PROFILE_NONE
                        : profile_intern(copy, text->data, text->size,
                                         kind_is_java(kind) ? KIND_JAVA : kind, NULL, 0);
}

struct profile *profile_comparable_copy(const struct profile *source, bool keeps_lines) {
    struct profile *copy = profile_create();
    uint32_t node_count = profile_node_count(source);
    uint32_t *nodes = calloc((size_t)node_count + profile_frame_count(source), sizeof *nodes);
    struct buffer text = {0};
    if (copy && nodes) {
        *profile_metadata(copy) = *profile_metadata(source);
        uint32_t *frames = nodes + node_count;
        for (uint32_t id = 0; id < profile_frame_count(source); id++)
            frames[id] = intern_comparable(copy, source, id, keeps_lines, &text);
        for (uint32_t id = PROFILE_OVERFLOW; id < node_count; id++) {
            const struct profile_node *node = &profile_nodes(source)[id];
            nodes[id] = profile_child(copy, nodes[node->parent], frames[node->frame]);
            profile_add(copy, nodes[id], node->count);
        }
    }
    bool is_whole = copy && nodes &&
                    profile_nodes(copy)[PROFILE_OVERFLOW].count ==
                        profile_nodes(source)[PROFILE_OVERFLOW].count;
    free(nodes);
    buffer_free(&text);
    if (is_whole)
        return copy;
    profile_destroy(copy);
    return NULL;
}
