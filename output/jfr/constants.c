/* A chunk must hold every constant that it uses. Yet the JDK's and Pyroscope's parsers take a key
 * that they know from an earlier chunk to mean what it did there, and `jfr view` tells classes
 * apart by their keys. So a constant keeps its key from chunk to chunk, and no key is given out
 * twice. */
#include "output/jfr/constants.h"

#include "output/dictionary.h"
#include "output/frame_name.h"
#include "output/jfr/encoding.h"
#include "output/jfr/types.h"
#include "output/samples/fold.h"
#include "support/hash.h"

#include <stdlib.h>

enum {
    LEAST_KEY = 1 << 22, /* above every kernel's thread ids, and every type's */
    SEEDED_KEYS = 1 << 27,
    MOST_KEYS = 1 << 30, /* some readers hold a key in an int */
    THREAD_CLAIMS = 1 << 14,
    POOL_MEMORY = 8 << 20,
    ENUMERATION_COUNT = 2,
};

enum pool_name {
    STRINGS,
    SYMBOLS,
    PACKAGES,
    CLASSES,
    METHODS,
    THREADS,
    STACKS,
    POOL_COUNT
};

/* async-profiler's converter knows these by their numbers. */
enum frame_type {
    INTERPRETED,
    COMPILED,
    INLINED,
    NATIVE,
    CPP,
    KERNEL,
    C1_COMPILED,
};

struct use {
    uint32_t key;
    bool is_in_chunk;
};

struct pool {
    struct dictionary entries;
    struct use *uses; /* of each entry */
    size_t use_capacity, count_in_chunk;
    uint32_t next_key;
};

struct jfr_constants {
    struct pool pools[POOL_COUNT];
    size_t size_in_chunk;
    struct buffer entry, text, frames;
    uint32_t thread_claims[THREAD_CLAIMS];

    const struct profile *tree;
    struct log_tables tables;
    /* By the log's ids; 0 for those that this chunk does not have. They share one allocation. */
    uint32_t *stack_keys, *method_keys, *thread_keys;
    size_t key_count;
};

struct jfr_constants *jfr_constants_create(uint64_t seed) {
    struct jfr_constants *constants = calloc(1, sizeof *constants);
    for (enum pool_name name = 0; constants && name < POOL_COUNT; name++)
        constants->pools[name].next_key = LEAST_KEY + (uint32_t)(hash_word(seed) % SEEDED_KEYS);
    return constants;
}

static void forget(struct pool *pool) {
    dictionary_free(&pool->entries);
    free(pool->uses);
    *pool = (struct pool){.next_key = pool->next_key > MOST_KEYS ? LEAST_KEY : pool->next_key};
}

void jfr_constants_destroy(struct jfr_constants *constants) {
    if (!constants)
        return;
    for (enum pool_name name = 0; name < POOL_COUNT; name++)
        forget(&constants->pools[name]);
    buffer_free(&constants->frames);
    buffer_free(&constants->entry);
    buffer_free(&constants->text);
    free(constants->stack_keys);
    free(constants);
}

bool jfr_constants_use_log(struct jfr_constants *constants, const struct sample_log *log) {
    constants->tree = sample_log_stacks(log);
    constants->tables = sample_log_tables(log);
    size_t nodes = profile_node_count(constants->tree);
    size_t frames = profile_frame_count(constants->tree);
    constants->key_count = nodes + frames + constants->tables.thread_count;
    free(constants->stack_keys);
    if (!(constants->stack_keys = calloc(constants->key_count, sizeof(uint32_t))))
        return false;
    constants->method_keys = constants->stack_keys + nodes;
    constants->thread_keys = constants->method_keys + frames;
    return true;
}

/* A new entry gets `wanted_key`, or the pool's next if that is 0. */
static uint32_t take(struct jfr_constants *constants, enum pool_name name, struct buffer *entry,
                     uint32_t wanted_key) {
    struct pool *pool = &constants->pools[name];
    size_t size = entry->size;
    entry->failed |= !array_grow_zeroed(&pool->uses, &pool->use_capacity, pool->entries.count + 1,
                                        sizeof *pool->uses);
    uint32_t number = dictionary_take(&pool->entries, entry);
    if (pool->entries.bytes.failed)
        return 0;
    struct use *use = &pool->uses[number];
    if (!use->key)
        use->key = wanted_key ? wanted_key : pool->next_key++;
    if (!use->is_in_chunk) {
        use->is_in_chunk = true;
        pool->count_in_chunk++;
        constants->size_in_chunk += sizeof use->key + size;
    }
    return use->key;
}

static uint32_t take_entry(struct jfr_constants *constants, enum pool_name name) {
    return take(constants, name, &constants->entry, 0);
}

static uint32_t text_key(struct jfr_constants *constants, enum pool_name pool, const char *text,
                         size_t size) {
    jfr_append_string(&constants->entry, text, size);
    return take_entry(constants, pool);
}

uint64_t jfr_string(struct jfr_constants *constants, const char *text) {
    return text_key(constants, STRINGS, text, strlen(text));
}

/* The converter shows a thread's key as its id. So the first name that an id has in the file gets
 * the id as its key, unless another id has taken its place in the table. */
static bool claim_own_id(struct jfr_constants *constants, const struct log_thread *thread,
                         const char *name) {
    if (thread->is_virtual || thread->id == 0 || thread->id >= LEAST_KEY)
        return false;
    uint32_t mark = (uint32_t)hash_word(hash_bytes(name, strlen(name)) + thread->id) | 1;
    uint32_t *claim = &constants->thread_claims[thread->id % THREAD_CLAIMS];
    if (!*claim)
        *claim = mark;
    return *claim == mark;
}

uint64_t jfr_thread(struct jfr_constants *constants, uint32_t id) {
    if (id == 0 || constants->thread_keys[id])
        return constants->thread_keys[id];
    const struct log_thread *thread = &constants->tables.threads[id];
    const char *name = profile_text(constants->tree, thread->name);
    struct buffer *entry = &constants->entry;
    jfr_append_text(entry, name);
    jfr_append_number(entry, thread->is_virtual ? 0 : thread->id);
    jfr_append_text(entry, name);
    JFR_APPEND_NUMBERS(entry, thread->is_virtual ? thread->id : 0, thread->is_virtual);
    uint32_t own_id = claim_own_id(constants, thread, name) ? (uint32_t)thread->id : 0;
    return constants->thread_keys[id] = take(constants, THREADS, entry, own_id);
}

/* `name` is as in a class file. */
static uint32_t class_key(struct jfr_constants *constants, const char *name, size_t size) {
    size_t start = 0, end = size;
    while (start < size && name[start] == '[')
        start++;
    start += start > 0;
    while (end > start && name[end - 1] != '/')
        end--;
    uint32_t package = 0;
    if (end > start + 1) {
        uint32_t symbol = text_key(constants, SYMBOLS, name + start, end - 1 - start);
        jfr_append_number(&constants->entry, symbol);
        package = take_entry(constants, PACKAGES);
    }
    const uint32_t loader = 0, modifiers = 0, symbol = text_key(constants, SYMBOLS, name, size);
    JFR_APPEND_NUMBERS(&constants->entry, loader, symbol, package, modifiers);
    return take_entry(constants, CLASSES);
}

static char primitive_code(const char *name, size_t size) {
    static const char *const names[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                        "Iint",     "Jlong", "Ffloat", "Ddouble"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i] + 1) == size && memcmp(names[i] + 1, name, size) == 0)
            return names[i][0];
    return 0;
}

static bool ends_in_class(const struct profile *tree, uint32_t node) {
    return node != PROFILE_ROOT &&
           profile_frames(tree)[profile_nodes(tree)[node].frame].kind == KIND_CLASS;
}

uint64_t jfr_leaf_class(struct jfr_constants *constants, uint32_t node) {
    if (!ends_in_class(constants->tree, node))
        return 0;
    uint32_t frame = profile_nodes(constants->tree)[node].frame;
    const char *name = profile_frame_name(constants->tree, frame);
    struct buffer *text = &constants->text;
    size_t size = strlen(name);
    buffer_truncate(text, 0);
    for (; size > 2 && memcmp(name + size - 2, "[]", 2) == 0; size -= 2)
        buffer_append_byte(text, '[');
    if (text->size == 0)
        return class_key(constants, name, size);
    char code = primitive_code(name, size);
    if (code)
        buffer_append_byte(text, code);
    else
        buffer_printf(text, "L%.*s;", (int)size, name);
    return class_key(constants, text->data, text->size);
}

/* Readers need one, so a method that was recorded without `sig` seems to take no arguments. */
static uint32_t descriptor_key(struct jfr_constants *constants, const char *signature) {
    struct buffer *text = &constants->text;
    buffer_truncate(text, 0);
    for (const char *at = signature ? signature : "()V"; *at; at++)
        buffer_append_byte(text, *at == '|' ? ';' : *at);
    return text_key(constants, SYMBOLS, text->data, text->size);
}

/* What is not Java is a method of a class without a name. */
static uint32_t named_method_key(struct jfr_constants *constants, const char *name, bool is_java) {
    const char *signature = is_java ? strrchr(name, '(') : NULL;
    const char *closing = signature ? strchr(signature, ')') : NULL;
    if (!closing || !closing[1] || !strchr("ZBCSIJFDVL[", closing[1]))
        signature = NULL;
    const char *end = signature ? signature : name + strlen(name);
    const char *dot = is_java ? memrchr(name, '.', (size_t)(end - name)) : NULL;
    const char *method = dot ? dot + 1 : name;
    uint32_t owner = class_key(constants, name, dot ? (size_t)(dot - name) : 0);
    uint32_t symbol = text_key(constants, SYMBOLS, method, (size_t)(end - method));
    const uint32_t descriptor = descriptor_key(constants, signature), modifiers = 0, is_hidden = 0;
    JFR_APPEND_NUMBERS(&constants->entry, owner, symbol, descriptor, modifiers, is_hidden);
    return take_entry(constants, METHODS);
}

static uint32_t method_key(struct jfr_constants *constants, uint32_t frame) {
    if (!constants->method_keys[frame])
        constants->method_keys[frame] =
            named_method_key(constants, profile_frame_name(constants->tree, frame),
                             kind_is_java(profile_frames(constants->tree)[frame].kind));
    return constants->method_keys[frame];
}

static enum frame_type frame_type_of(enum profile_kind kind) {
    switch (kind) {
    case KIND_INTERPRETED:
        return INTERPRETED;
    case KIND_C1:
        return C1_COMPILED;
    case KIND_JAVA:
    case KIND_COMPILED:
        return COMPILED;
    case KIND_INLINED:
        return INLINED;
    case KIND_CPP:
        return CPP;
    case KIND_KERNEL:
        return KERNEL;
    default:
        return NATIVE;
    }
}

/* A marker stays a frame, as most readers do not show that a stack is truncated. */
uint64_t jfr_stack(struct jfr_constants *constants, uint32_t leaf) {
    const struct profile *tree = constants->tree;
    const struct profile_node *nodes = profile_nodes(tree);
    const struct profile_frame *frames = profile_frames(tree);
    struct spelling spelling = constants->tables.spelling;
    if (ends_in_class(tree, leaf))
        leaf = nodes[leaf].parent;
    if (constants->stack_keys[leaf])
        return constants->stack_keys[leaf];
    uint32_t depth = 0;
    bool is_truncated = false;
    for (uint32_t id = leaf; id != PROFILE_ROOT; id = nodes[id].parent) {
        depth += spelling_shows_node(spelling, tree, &nodes[id]);
        is_truncated = frames[nodes[id].frame].kind == KIND_MARKER;
    }
    struct buffer *out = &constants->frames;
    JFR_APPEND_NUMBERS(out, is_truncated, larger(depth, 1));
    for (uint32_t id = leaf; id != PROFILE_ROOT; id = nodes[id].parent)
        if (spelling_shows_node(spelling, tree, &nodes[id]))
            JFR_APPEND_NUMBERS(out, method_key(constants, nodes[id].frame),
                               frames[nodes[id].frame].line, 0,
                               frame_type_of(frames[nodes[id].frame].kind));
    if (depth == 0)
        JFR_APPEND_NUMBERS(out, named_method_key(constants, NO_FRAMES, false), 0, 0, NATIVE);
    return constants->stack_keys[leaf] = take(constants, STACKS, out, 0);
}

uint64_t jfr_labels(struct jfr_constants *constants, uint32_t node) {
    if (node == PROFILE_ROOT)
        return 0;
    const struct profile_node *nodes = profile_nodes(constants->tree);
    struct buffer *text = &constants->text;
    buffer_truncate(text, 0);
    for (; node != PROFILE_ROOT; node = nodes[node].parent) {
        const char *label = profile_frame_name(constants->tree, nodes[node].frame);
        size_t size = strlen(label);
        if (size >= 2)
            buffer_printf(text, "%s%.*s", text->size ? ";" : "", (int)size - 2, label + 1);
    }
    return text_key(constants, STRINGS, text->data, text->size);
}

size_t jfr_constants_size(const struct jfr_constants *constants) {
    return constants->size_in_chunk;
}

static void append_names(struct buffer *out, enum jfr_type type, const char *const *names,
                         size_t count) {
    JFR_APPEND_NUMBERS(out, type, count);
    for (size_t key = 0; key < count; key++) {
        jfr_append_number(out, key);
        jfr_append_text(out, names[key]);
    }
}

static void append_enumerations(struct buffer *out) {
    static const char *const frame_types[] = {"Interpreted", "JIT compiled", "Inlined",    "Native",
                                              "C++",         "Kernel",       "C1 compiled"};
    static const char *const states[] = {
        [THREAD_STATE_NONE] = "STATE_DEFAULT",
        [THREAD_STATE_RUNNING] = "STATE_RUNNABLE",
        [THREAD_STATE_IN_SYSTEM_CALL] = "STATE_IN_SYSTEM_CALL",
        [THREAD_STATE_BLOCKED] = "STATE_BLOCKED_ON_MONITOR_ENTER",
        [THREAD_STATE_SLEEPING] = "STATE_SLEEPING",
        [THREAD_STATE_WAITING] = "STATE_IN_OBJECT_WAIT",
        [THREAD_STATE_PARKED] = "STATE_PARKED",
        [THREAD_STATE_PAUSED] = "STATE_PAUSED",
        [THREAD_STATE_RUNNABLE] = "STATE_WAITING_FOR_PROCESSOR",
        [JFR_STATE_UNKNOWN] = "STATE_UNKNOWN",
    };
    _Static_assert(THREAD_STATE_COUNT == THREAD_STATE_RUNNABLE + 1, "name the new state");
    append_names(out, JFR_FRAME_TYPE, frame_types, COUNT_OF(frame_types));
    append_names(out, JFR_THREAD_STATE, states, COUNT_OF(states));
}

static void append_pool(struct buffer *out, enum jfr_type type, struct pool *pool) {
    JFR_APPEND_NUMBERS(out, type, pool->count_in_chunk);
    for (size_t number = 0; number < pool->entries.count; number++) {
        if (!pool->uses[number].is_in_chunk)
            continue;
        struct byte_cursor entry = dictionary_entry(&pool->entries, number);
        jfr_append_number(out, pool->uses[number].key);
        buffer_append(out, entry.at, entry.left);
        pool->uses[number].is_in_chunk = false;
    }
    pool->count_in_chunk = 0;
}

void jfr_constants_move(struct jfr_constants *constants, struct buffer *out, size_t stack_memory) {
    static const enum jfr_type types[POOL_COUNT] = {
        JFR_STRING, JFR_SYMBOL, JFR_PACKAGE, JFR_CLASS, JFR_METHOD, JFR_THREAD, JFR_STACK_TRACE};
    const uint64_t time = 0, duration = 0, distance_to_next = 0, kind = 0;
    size_t count = ENUMERATION_COUNT;
    for (enum pool_name name = 0; name < POOL_COUNT; name++)
        count += constants->pools[name].count_in_chunk > 0; /* the JDK refuses an empty pool */
    JFR_APPEND_NUMBERS(out, JFR_CONSTANTS_RECORD, time, duration, distance_to_next, kind, count);
    append_enumerations(out);
    out->failed |= constants->text.failed;
    for (enum pool_name name = 0; name < POOL_COUNT; name++) {
        struct pool *pool = &constants->pools[name];
        out->failed |= pool->entries.bytes.failed;
        if (pool->count_in_chunk > 0)
            append_pool(out, types[name], pool);
        if (dictionary_size(&pool->entries) > (name == STACKS ? stack_memory : POOL_MEMORY))
            forget(pool);
    }
    constants->size_in_chunk = 0;
    memset(constants->stack_keys, 0, constants->key_count * sizeof(uint32_t));
}
