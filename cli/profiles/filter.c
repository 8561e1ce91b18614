#include "cli/profiles/filter.h"

#include "support/glob.h"

#include <stdlib.h>
#include <string.h>

enum condition {
    INCLUDED = 1,
    EXCLUDED = 2,
    FIRST_LABEL = 4,
};

static bool has_key(const char *label, const char *key, size_t key_size) {
    return strcspn(label, "=") == key_size && memcmp(label, key, key_size) == 0;
}

/* Labels with the same key are one condition, which any of them meets. */
static uint32_t condition_of_key(const struct filter *filter, const char *key, size_t key_size) {
    for (size_t i = 0; i < filter->label_count; i++)
        if (has_key(filter->labels[i], key, key_size))
            return (uint32_t)FIRST_LABEL << i;
    return 0;
}

void filter_init(struct filter *filter, const struct arguments *arguments) {
    *filter = (struct filter){.arguments = arguments,
                              .required = arguments_has(arguments, "include") ? INCLUDED : 0};
    size_t cursor = 0;
    for (const char *label; filter->label_count < FILTER_MAX_LABELS &&
                            (label = arguments_next(arguments, "label", &cursor));) {
        filter->labels[filter->label_count++] = label;
        filter->required |= condition_of_key(filter, label, strcspn(label, "="));
    }
    filter->is_active = filter->required || arguments_has(arguments, "exclude");
}

void filter_free(struct filter *filter) {
    free(filter->met_by_frame);
    free(filter->met_by_node);
}

static uint32_t met_by_label(const struct filter *filter, const char *key, size_t key_size,
                             const char *value, size_t value_size) {
    for (size_t i = 0; i < filter->label_count; i++) {
        const char *label = filter->labels[i];
        if (has_key(label, key, key_size) &&
            (label[key_size] == '\0' || glob_match(label + key_size + 1, value, value_size)))
            return condition_of_key(filter, key, key_size);
    }
    return 0;
}

static uint32_t met_by_tag(const struct filter *filter, const char *key, const char *value) {
    return *value ? met_by_label(filter, key, strlen(key), value, strlen(value)) : 0;
}

static bool matches_any(const struct filter *filter, const char *option, const char *name) {
    size_t cursor = 0;
    for (const char *glob; (glob = arguments_next(filter->arguments, option, &cursor));)
        if (glob_match_frame(glob, name, strlen(name)))
            return true;
    return false;
}

static uint32_t met_by_name(const struct filter *filter, const char *name) {
    uint32_t met = (matches_any(filter, "include", name) ? INCLUDED : 0) |
                   (matches_any(filter, "exclude", name) ? EXCLUDED : 0);
    const char *equals = strchr(name, '=');
    if (name[0] == '[' && equals && name[strlen(name) - 1] == ']')
        met |= met_by_label(filter, name + 1, (size_t)(equals - name) - 1, equals + 1,
                            strlen(equals) - 2);
    return met;
}

bool filter_prepare(struct filter *filter, const struct profile *profile,
                    const struct metadata *metadata) {
    if (!filter->is_active)
        return true;
    if (!array_reserve(&filter->met_by_frame, &filter->frame_capacity, profile_frame_count(profile),
                       sizeof(uint32_t)) ||
        !array_reserve(&filter->met_by_node, &filter->node_capacity, profile_node_count(profile),
                       sizeof(uint32_t)))
        return false;
    for (; filter->frame_count < profile_frame_count(profile); filter->frame_count++)
        filter->met_by_frame[filter->frame_count] =
            met_by_name(filter, profile_frame_name(profile, (uint32_t)filter->frame_count));
    for (; filter->node_count < profile_node_count(profile); filter->node_count++) {
        const struct profile_node *node = &profile_nodes(profile)[filter->node_count];
        filter->met_by_node[filter->node_count] =
            filter->node_count == PROFILE_ROOT
                ? 0
                : filter->met_by_node[node->parent] | filter->met_by_frame[node->frame];
    }
    filter->met_by_tags = met_by_tag(filter, "service", metadata->service) |
                          met_by_tag(filter, "host", metadata->host);
    const char *key, *value;
    for (size_t cursor = 0; metadata_next_tag(metadata, &cursor, &key, &value);)
        filter->met_by_tags |= met_by_tag(filter, key, value);
    return true;
}

bool filter_keeps(const struct filter *filter, uint32_t node) {
    return !filter->is_active || ((filter->met_by_node[node] | filter->met_by_tags) &
                                  (filter->required | EXCLUDED)) == filter->required;
}

void filter_describe(const struct filter *filter, struct buffer *text) {
    static const char *const options[] = {"include", "exclude", "label"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        size_t cursor = 0;
        for (const char *value; (value = arguments_next(filter->arguments, options[i], &cursor));)
            buffer_printf(text, " --%s '%s'", options[i], value);
    }
}
