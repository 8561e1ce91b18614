/* Writes the page's data, a JSON object that page/data.js describes, into the template. */
#include "output/html/html.h"

#include "output/html/encoding.h"
#include "output/html/template.h"
#include "output/profile.h"

#include <stdlib.h>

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
                           double count_per_sample) {
    uint32_t *page_ids = calloc(profile_node_count(profile), sizeof *page_ids);
    uint32_t *name_ids = calloc(profile_text_count(profile), sizeof *name_ids);
    bool done = false;
    if (!page_ids || !name_ids)
        goto out;
    number_used_nodes(profile, page_ids);
    buffer_append_text(out, "{\"metadata\":");
    html_append_metadata(out, profile_metadata(profile));
    html_append_factor_field(out, "countPerSample", count_per_sample);
    html_append_key(out, "names");
    append_names(out, profile, page_ids, name_ids);
    html_append_key(out, "nodes");
    append_nodes(out, profile, page_ids, name_ids);
    buffer_append_byte(out, '}');
    done = true;
out:
    free(page_ids);
    free(name_ids);
    return done;
}

void html_append_heading(struct buffer *out, const struct html_page *page) {
    buffer_append_text(out, "{\"notes\":[");
    for (size_t i = 0; i < page->note_count; i++) {
        buffer_append_text(out, i ? "," : "");
        html_append_string(out, page->notes[i]);
    }
    buffer_append_byte(out, ']');
    html_append_text_field(out, "title", page->title);
    html_append_text_field(out, "writer", "sampler " SAMPLER_VERSION);
}

static bool append_data(struct buffer *out, const struct html_page *page) {
    html_append_heading(out, page);
    html_append_text_field(out, "normalisedFor", page->normalised_for);
    html_append_factor_field(out, "beforeScale", page->before_scale);
    if (page->before) {
        html_append_key(out, "before");
        if (!append_profile(out, page->before, page->before_count_per_sample))
            return false;
    }
    html_append_key(out, "profile");
    if (!append_profile(out, page->profile, page->count_per_sample))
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
