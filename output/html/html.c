/* Writes the page's data, a JSON object that page/data.js describes, into the template. */
#include "output/html/html.h"

#include "output/html/encoding.h"
#include "output/html/template.h"
#include "output/html/timeline.h"
#include "output/profile.h"

#include <math.h>
#include <stdlib.h>

static void append_key(struct buffer *out, const char *key) {
    buffer_printf(out, ",\n\"%s\":", key);
}

static void append_text_field(struct buffer *out, const char *key, const char *text) {
    append_key(out, key);
    html_append_string(out, text ? text : "");
}

/* With no decimal point, which the application's locale could turn into a comma. */
static void append_factor_field(struct buffer *out, const char *key, double factor) {
    if (!isfinite(factor) || factor <= 0)
        factor = 1;
    int exponent = 0;
    while (factor < 1e15) {
        factor *= 10;
        exponent--;
    }
    append_key(out, key);
    buffer_printf(out, "%.0fe%d", factor, exponent);
}

static void append_metadata(struct buffer *out, const struct metadata *metadata) {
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
    append_text_field(out, "event", metadata->event);
    append_text_field(out, "unit", count_unit_name(metadata->unit));
    append_text_field(out, "host", metadata->host);
    append_text_field(out, "service", metadata->service);
    append_text_field(out, "jvm", metadata->jvm);
    append_text_field(out, "backend", metadata->backend);
    append_text_field(out, "bias", metadata->bias);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        append_key(out, numbers[i].key);
        buffer_printf(out, "%lld", (long long)numbers[i].value);
    }
    buffer_append_byte(out, '}');
}

/* Numbers, from 1, the nodes that are on some stack with a count. The rest keep 0. */
static void number_used_nodes(const struct profile *profile, uint32_t *page_ids) {
    const struct profile_node *nodes = profile_nodes(profile);
    uint32_t node_count = profile_node_count(profile);
    for (uint32_t node = node_count - 1; node != PROFILE_ROOT; node--) {
        if (nodes[node].count || page_ids[node])
            page_ids[node] = page_ids[nodes[node].parent] = 1;
    }
    page_ids[PROFILE_ROOT] = 0;
    for (uint32_t node = 1, last_id = 0; node < node_count; node++) {
        if (page_ids[node])
            page_ids[node] = ++last_id;
    }
}

/* Lists the names in use, and numbers them from 1 in `name_ids`. */
static void append_names(struct buffer *out, const struct profile *profile,
                         const uint32_t *page_ids, uint32_t *name_ids) {
    const struct profile_node *nodes = profile_nodes(profile);
    const struct profile_frame *frames = profile_frames(profile);
    uint32_t last_id = 0;
    buffer_append_byte(out, '[');
    for (uint32_t node = 1; node < profile_node_count(profile); node++) {
        uint32_t name = frames[nodes[node].frame].name;
        if (page_ids[node] == 0 || name_ids[name] != 0)
            continue;
        buffer_append_text(out, last_id ? ",\n" : "\n");
        html_append_string(out, profile_text(profile, name));
        name_ids[name] = ++last_id;
    }
    buffer_append_byte(out, ']');
}

static void append_nodes(struct buffer *out, const struct profile *profile,
                         const uint32_t *page_ids, const uint32_t *name_ids) {
    const struct profile_node *nodes = profile_nodes(profile);
    buffer_append_byte(out, '"');
    for (uint32_t node = 1; node < profile_node_count(profile); node++) {
        if (page_ids[node] == 0)
            continue;
        const struct profile_frame *frame = &profile_frames(profile)[nodes[node].frame];
        html_pack_number(out, page_ids[node] - page_ids[nodes[node].parent]);
        html_pack_number(out, name_ids[frame->name] - 1);
        html_pack_number(out, frame->kind);
        html_pack_number(out, nodes[node].count);
    }
    buffer_append_byte(out, '"');
}

static bool append_profile(struct buffer *out, const struct profile *profile,
                           struct html_timeline *timeline, double count_per_sample) {
    uint32_t *page_ids = calloc(profile_node_count(profile), sizeof *page_ids);
    uint32_t *name_ids = calloc(profile_text_count(profile), sizeof *name_ids);
    bool done = false;
    if (!page_ids || !name_ids)
        goto out;
    number_used_nodes(profile, page_ids);
    buffer_append_text(out, "{\"metadata\":");
    append_metadata(out, profile_metadata(profile));
    append_factor_field(out, "countPerSample", count_per_sample);
    append_key(out, "names");
    append_names(out, profile, page_ids, name_ids);
    append_key(out, "nodes");
    append_nodes(out, profile, page_ids, name_ids);
    if (timeline) {
        append_key(out, "steps");
        if (!html_timeline_append(timeline, page_ids, profile_node_count(profile), out))
            goto out;
    }
    buffer_append_byte(out, '}');
    done = true;
out:
    free(page_ids);
    free(name_ids);
    return done;
}

static bool append_data(struct buffer *out, const struct html_page *page) {
    buffer_append_text(out, "{\"notes\":[");
    for (size_t i = 0; i < page->note_count; i++) {
        buffer_append_text(out, i ? "," : "");
        html_append_string(out, page->notes[i]);
    }
    buffer_append_byte(out, ']');
    append_text_field(out, "title", page->title);
    append_text_field(out, "writer", "sampler " SAMPLER_VERSION);
    append_text_field(out, "normalisedFor", page->normalised_for);
    append_factor_field(out, "beforeScale", page->before_scale);
    if (page->before) {
        append_key(out, "before");
        if (!append_profile(out, page->before, NULL, page->before_count_per_sample))
            return false;
    }
    append_key(out, "profile");
    if (!append_profile(out, page->profile, page->before ? NULL : page->timeline,
                        page->count_per_sample))
        return false;
    buffer_append_byte(out, '}');
    return true;
}

bool html_write(const struct html_page *page, struct buffer *out, struct error *error) {
    buffer_append_text(out, html_template_head);
    bool has_data = append_data(out, page);
    buffer_append_text(out, html_template_tail);
    if (!has_data || out->failed)
        return fail(error, "out of memory while making the flame graph");
    return true;
}
