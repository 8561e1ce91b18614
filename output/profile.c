#include "output/profile.h"

#include "output/frame_name.h"
#include "support/hash.h"
#include "support/utf8.h"

#include <stdlib.h>

struct text {
    uint32_t offset;
    uint32_t size;
    uint32_t plain_frame; /* the frame that has only this name, once there is one */
};

/* An open hash table of ids. The hash beside each id spares a visit to what it names. */
struct slot {
    uint32_t hash;
    uint32_t id; /* 0, which no table holds, in a free slot */
};

struct index {
    struct slot *slots;
    size_t size; /* a power of two */
    size_t used;
};

struct profile {
    struct profile_node *nodes;
    struct profile_frame *frames;
    struct text *texts;
    char *bytes;
    uint32_t node_count, frame_count, text_count, byte_count;
    size_t node_capacity, frame_capacity, text_capacity, byte_capacity;
    /* Leaves out each node that directly follows its parent, as most do in deep stacks. */
    struct index node_index;
    struct index frame_index;
    struct index text_index;
    uint64_t total;
    size_t memory;
    size_t memory_limit;
    struct metadata metadata;
};

enum {
    FIRST_CAPACITY = 64,
    LARGE_ARRAY = 128 << 10,
};

static bool may_allocate(const struct profile *profile, size_t bytes) {
    return profile->memory_limit == 0 || profile->memory + bytes <= profile->memory_limit;
}

/* Under a limit, what one large array has to spare is lost to the others, so it takes small steps,
 * and at the end ever smaller ones. */
static size_t growth_of(const struct profile *profile, size_t capacity, size_t item_size) {
    if (profile->memory_limit == 0)
        return capacity / 2;
    size_t room = profile->memory_limit - smaller(profile->memory, profile->memory_limit);
    return smaller(capacity * item_size < LARGE_ARRAY ? capacity / 2 : capacity / 8,
                   room / 2 / item_size);
}

static bool reserve(struct profile *profile, void *array_address, size_t *capacity, size_t needed,
                    size_t item_size) {
    if (LIKELY(needed <= *capacity))
        return true;
    size_t old = *capacity;
    size_t grown = old + larger(growth_of(profile, old, item_size), FIRST_CAPACITY);
    size_t wanted = smaller(larger(needed, grown), PROFILE_NONE);
    void *array;
    memcpy(&array, array_address, sizeof array);
    if (needed > wanted || !may_allocate(profile, (wanted - old) * item_size) ||
        !(array = realloc(array, wanted * item_size)))
        return false;
    memcpy(array_address, &array, sizeof array);
    *capacity = wanted;
    profile->memory += (wanted - old) * item_size;
    return true;
}

static void index_place(struct index *index, struct slot slot) {
    size_t at = slot.hash & (index->size - 1);
    while (index->slots[at].id)
        at = (at + 1) & (index->size - 1);
    index->slots[at] = slot;
    index->used++;
}

static bool index_reserve(struct profile *profile, struct index *index) {
    if (LIKELY(index->used < index->size / 4 * 3))
        return true;
    struct index grown = {.size = larger(index->size * 2, FIRST_CAPACITY)};
    size_t added = (grown.size - index->size) * sizeof(struct slot);
    /* A crowded index is slower, but better than none. */
    if (!may_allocate(profile, added))
        return index->used < index->size / 16 * 15;
    if (!(grown.slots = malloc(grown.size * sizeof(struct slot))))
        return false;
    /* A fresh page that is read first faults twice, and the second time interrupts the other cores.
     */
    explicit_bzero(grown.slots, grown.size * sizeof(struct slot));
    for (size_t i = 0; i < index->size; i++)
        if (index->slots[i].id)
            index_place(&grown, index->slots[i]);
    free(index->slots);
    *index = grown;
    profile->memory += added;
    return true;
}

/* Gives each id with this hash in turn, and then 0. `*probe` starts as the hash. */
static inline uint32_t index_next(const struct index *index, uint32_t hash, size_t *probe) {
    for (;;) {
        struct slot slot = index->slots[(*probe)++ & (index->size - 1)];
        if (!slot.id || slot.hash == hash)
            return slot.id;
    }
}

static uint32_t find_text(const struct profile *profile, const char *bytes, size_t size,
                          uint32_t hash) {
    size_t probe = hash;
    for (uint32_t id; (id = index_next(&profile->text_index, hash, &probe));) {
        const struct text *text = &profile->texts[id];
        if (text->size == size && memcmp(profile->bytes + text->offset, bytes, size) == 0)
            return id;
    }
    return PROFILE_NONE;
}

static uint32_t add_text(struct profile *profile, const char *bytes, size_t size, uint32_t hash) {
    if (!reserve(profile, &profile->bytes, &profile->byte_capacity, profile->byte_count + size + 1,
                 1) ||
        !reserve(profile, &profile->texts, &profile->text_capacity, profile->text_count + (size_t)1,
                 sizeof(struct text)) ||
        !index_reserve(profile, &profile->text_index))
        return PROFILE_NONE;
    uint32_t id = profile->text_count++;
    profile->texts[id] = (struct text){profile->byte_count, (uint32_t)size, PROFILE_NONE};
    memcpy(profile->bytes + profile->byte_count, bytes, size);
    profile->bytes[profile->byte_count + size] = '\0';
    profile->byte_count += (uint32_t)size + 1;
    if (id != PROFILE_EMPTY_TEXT)
        index_place(&profile->text_index, (struct slot){hash, id});
    return id;
}

/* Sixteen bytes at a time, as a reader checks every name of every window. */
static bool is_plain_ascii(const char *bytes, size_t size) {
    typedef signed char block __attribute__((vector_size(16)));
    block piece = (block){0} + ' ', found = {0};
    if (size < sizeof piece)
        memcpy(&piece, bytes, size);
    for (size_t at = 0; at < size; at += sizeof piece) {
        if (size >= sizeof piece)
            memcpy(&piece, bytes + smaller(at, size - sizeof piece), sizeof piece);
        found |= (piece < ' ') | (piece > '~') | (piece == ';');
    }
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return (halves[0] | halves[1]) == 0;
}

static uint32_t intern_cleaned_text(struct profile *profile, const char *bytes, size_t size) {
    struct buffer clean = {0};
    utf8_append_read_name(&clean, bytes, size);
    uint32_t id = PROFILE_NONE;
    if (!clean.failed && clean.data) {
        uint32_t hash = (uint32_t)hash_bytes(clean.data, clean.size);
        id = find_text(profile, clean.data, clean.size, hash);
        if (id == PROFILE_NONE)
            id = add_text(profile, clean.data, clean.size, hash);
    }
    buffer_free(&clean);
    return id;
}

/* Only clean texts are stored, so one that is found needs no check. */
uint32_t profile_intern_text(struct profile *profile, const char *bytes, size_t size) {
    if (size == 0)
        return PROFILE_EMPTY_TEXT;
    uint32_t hash = (uint32_t)hash_bytes(bytes, size);
    uint32_t id = find_text(profile, bytes, size, hash);
    if (id != PROFILE_NONE)
        return id;
    return is_plain_ascii(bytes, size) ? add_text(profile, bytes, size, hash)
                                       : intern_cleaned_text(profile, bytes, size);
}

bool profile_has_text(const struct profile *profile, const char *bytes, size_t size) {
    return size == 0 ||
           find_text(profile, bytes, size, (uint32_t)hash_bytes(bytes, size)) != PROFILE_NONE;
}

uint32_t profile_intern_frame(struct profile *profile, struct profile_frame frame) {
    uint32_t hash = (uint32_t)hash_bytes(&frame, sizeof frame);
    size_t probe = hash;
    for (uint32_t id; (id = index_next(&profile->frame_index, hash, &probe));)
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an empty index gives no id
        if (memcmp(&profile->frames[id - 1], &frame, sizeof frame) == 0)
            return id - 1;
    if (!reserve(profile, &profile->frames, &profile->frame_capacity,
                 profile->frame_count + (size_t)1, sizeof frame) ||
        !index_reserve(profile, &profile->frame_index))
        return PROFILE_NONE;
    profile->frames[profile->frame_count++] = frame;
    index_place(&profile->frame_index, (struct slot){hash, profile->frame_count});
    return profile->frame_count - 1;
}

uint32_t profile_intern(struct profile *profile, const char *name, size_t name_size,
                        enum profile_kind kind, const char *file, uint32_t line) {
    if (name_size == 0) {
        name = "[unknown]";
        name_size = strlen(name);
    }
    struct profile_frame frame = {.line = line, .kind = kind};
    frame.name = profile_intern_text(profile, name, name_size);
    frame.file = file ? profile_intern_text(profile, file, strlen(file)) : PROFILE_EMPTY_TEXT;
    if (frame.name == PROFILE_NONE || frame.file == PROFILE_NONE)
        return PROFILE_NONE;
    if (kind != KIND_UNKNOWN && kind < KIND_COUNT)
        return profile_intern_frame(profile, frame);

    struct text *text = &profile->texts[frame.name];
    bool is_plain = frame.file == PROFILE_EMPTY_TEXT && line == 0;
    if (is_plain && text->plain_frame != PROFILE_NONE)
        return text->plain_frame;
    struct frame_name parsed = frame_name_parse(profile->bytes + text->offset, text->size);
    frame.kind = parsed.kind;
    frame.line = line ? line : parsed.line;
    uint32_t id = profile_intern_frame(profile, frame);
    if (is_plain)
        text->plain_frame = id;
    return id;
}

uint32_t profile_intern_name(struct profile *profile, const char *name) {
    return profile_intern(profile, name, strlen(name), KIND_UNKNOWN, NULL, 0);
}

uint32_t profile_intern_from(struct profile *profile, const struct profile *source,
                             uint32_t frame) {
    const struct profile_frame *from = &source->frames[frame];
    return profile_intern(profile, profile_text(source, from->name),
                          profile_text_size(source, from->name), from->kind,
                          profile_text(source, from->file), from->line);
}

static inline uint32_t hash_node(uint32_t parent, uint32_t frame) {
    return (uint32_t)hash_word((uint64_t)parent << 32 | frame);
}

uint32_t profile_find_child(const struct profile *profile, uint32_t parent, uint32_t frame) {
    const struct profile_node *nodes = profile->nodes;
    if (parent + 1 == profile->node_count)
        return PROFILE_NONE;
    if (nodes[parent + 1].parent == parent && nodes[parent + 1].frame == frame)
        return parent + 1;
    uint32_t hash = hash_node(parent, frame);
    size_t probe = hash;
    for (uint32_t id; (id = index_next(&profile->node_index, hash, &probe));)
        if (nodes[id].parent == parent && nodes[id].frame == frame)
            return id;
    return PROFILE_NONE;
}

static uint32_t add_node(struct profile *profile, uint32_t parent, uint32_t frame) {
    uint32_t id = profile->node_count;
    bool follows_parent = id == parent + 1;
    if (!reserve(profile, &profile->nodes, &profile->node_capacity, id + (size_t)1,
                 sizeof(struct profile_node)) ||
        (!follows_parent && !index_reserve(profile, &profile->node_index)))
        return PROFILE_NONE;
    profile->nodes[profile->node_count++] = (struct profile_node){parent, frame, 0};
    if (!follows_parent)
        index_place(&profile->node_index, (struct slot){hash_node(parent, frame), id});
    return id;
}

uint32_t profile_child(struct profile *profile, uint32_t parent, uint32_t frame) {
    if (UNLIKELY(parent == PROFILE_OVERFLOW || frame == PROFILE_NONE))
        return PROFILE_OVERFLOW;
    uint32_t id = profile_find_child(profile, parent, frame);
    if (id == PROFILE_NONE)
        id = add_node(profile, parent, frame);
    return id == PROFILE_NONE ? PROFILE_OVERFLOW : id;
}

bool profile_add_chain(struct profile *profile, uint32_t parent, uint32_t *ids, size_t count) {
    const uint32_t *end = ids + count;
    for (; ids < end && parent + 1 != profile->node_count; ids++)
        if ((*ids = parent = profile_child(profile, parent, *ids)) == PROFILE_OVERFLOW)
            return false;
    /* The last node has no children, so the rest are new, and each follows its parent. */
    size_t node_count = profile->node_count + (size_t)(end - ids);
    if (!reserve(profile, &profile->nodes, &profile->node_capacity, node_count,
                 sizeof(struct profile_node)))
        return false;
    for (; ids < end; ids++) {
        profile->nodes[profile->node_count] = (struct profile_node){parent, *ids, 0};
        *ids = parent = profile->node_count++;
    }
    return true;
}

void profile_add(struct profile *profile, uint32_t node, uint64_t count) {
    uint32_t id = node == PROFILE_ROOT ? PROFILE_OVERFLOW : node;
    profile->nodes[id].count = saturating_add(profile->nodes[id].count, count);
    profile->total = saturating_add(profile->total, count);
}

bool profile_add_profile(struct profile *profile, const struct profile *source) {
    uint32_t *nodes = calloc((size_t)source->node_count + source->frame_count, sizeof *nodes);
    if (!nodes) {
        profile_add(profile, PROFILE_OVERFLOW, source->total);
        return false;
    }
    uint32_t *frames = nodes + source->node_count;
    for (uint32_t id = 0; id < source->frame_count; id++)
        frames[id] = profile_intern_from(profile, source, id);
    bool is_whole = true;
    for (uint32_t id = PROFILE_OVERFLOW; id < source->node_count; id++) {
        const struct profile_node *node = &source->nodes[id];
        nodes[id] = id == PROFILE_OVERFLOW
                        ? PROFILE_OVERFLOW
                        : profile_child(profile, nodes[node->parent], frames[node->frame]);
        profile_add(profile, nodes[id], node->count);
        if (nodes[id] == PROFILE_OVERFLOW && id != PROFILE_OVERFLOW && node->count > 0)
            is_whole = false;
    }
    free(nodes);
    return is_whole;
}

struct profile *profile_create(void) {
    struct profile *profile = calloc(1, sizeof *profile);
    if (!profile)
        return NULL;
    profile->memory = sizeof *profile;
    if (!index_reserve(profile, &profile->node_index) ||
        !index_reserve(profile, &profile->frame_index) ||
        add_text(profile, "", 0, 0) == PROFILE_NONE ||
        profile_intern_name(profile, "[incomplete:out_of_memory]") == PROFILE_NONE ||
        add_node(profile, PROFILE_NONE, PROFILE_NONE) == PROFILE_NONE ||
        add_node(profile, PROFILE_ROOT, 0) == PROFILE_NONE) {
        profile_destroy(profile);
        return NULL;
    }
    return profile;
}

void profile_destroy(struct profile *profile) {
    if (!profile)
        return;
    free(profile->nodes);
    free(profile->frames);
    free(profile->texts);
    free(profile->bytes);
    free(profile->node_index.slots);
    free(profile->frame_index.slots);
    free(profile->text_index.slots);
    free(profile);
}

struct metadata *profile_metadata(const struct profile *profile) {
    return (struct metadata *)&profile->metadata;
}

uint32_t profile_text_count(const struct profile *profile) {
    return profile->text_count;
}

uint32_t profile_frame_count(const struct profile *profile) {
    return profile->frame_count;
}

uint32_t profile_node_count(const struct profile *profile) {
    return profile->node_count;
}

const struct profile_node *profile_nodes(const struct profile *profile) {
    return profile->nodes;
}

const struct profile_frame *profile_frames(const struct profile *profile) {
    return profile->frames;
}

const char *profile_text(const struct profile *profile, uint32_t text) {
    return profile->bytes + profile->texts[text].offset;
}

size_t profile_text_size(const struct profile *profile, uint32_t text) {
    return profile->texts[text].size;
}

const char *profile_frame_name(const struct profile *profile, uint32_t frame) {
    return profile_text(profile, profile->frames[frame].name);
}

uint64_t profile_total(const struct profile *profile) {
    return profile->total;
}

size_t profile_memory(const struct profile *profile) {
    return profile->memory;
}

void profile_limit_memory(struct profile *profile, size_t bytes) {
    profile->memory_limit = bytes;
}
