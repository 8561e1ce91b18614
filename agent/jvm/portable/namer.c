#include "agent/jvm/portable/namer.h"

#include "agent/jvm/portable/bindings.h"
#include "support/arena.h"
#include "support/clock.h"
#include "support/hash.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUCKETS = 4096,
    FULL_CATALOG = 4 << 20,
};

/* A redefined method keeps its id but not its lines, and JVMTI does not say when that happens. */
#define LINES_LAST SECOND

struct catalog {
    atomic_uint references;
    struct arena arena;
};

struct variant {
    struct frame frame;
    struct variant *next;
};

struct method {
    struct named_method named;
    jmethodID id;
    jweak class;
    struct method *next;
    struct variant *variants;
    jvmtiLineNumberEntry *lines;
    jint line_count;
    int64_t lines_read_at;
    uint64_t checked_in; /* the number of the last stack for which its class was still there */
};

struct namer {
    jvmtiEnv *jvmti;
    uint32_t first_id, id_step, next_id;
    uint64_t stack_number;
    bool is_out_of_memory;
    struct catalog *catalog;
    size_t size_of_lines;
    atomic_size_t memory;
    struct method *buckets[BUCKETS];
};

struct namer *namer_new(jvmtiEnv *jvmti, uint32_t first_id, uint32_t id_step) {
    struct namer *namer = calloc(1, sizeof *namer);
    if (namer) {
        namer->jvmti = jvmti;
        namer->first_id = first_id;
        namer->id_step = id_step;
    }
    return namer;
}

void namer_free(struct namer *namer) {
    free(namer);
}

size_t namer_memory(const struct namer *namer) {
    return namer->memory;
}

void catalog_release(struct catalog *catalog) {
    if (catalog && atomic_fetch_sub(&catalog->references, 1) == 1) {
        arena_free(&catalog->arena);
        free(catalog);
    }
}

static void forget_lines(struct namer *namer, struct method *method) {
    namer->size_of_lines -= method->line_count * sizeof *method->lines;
    jvmti_free(namer->jvmti, method->lines);
    method->lines = NULL;
    method->line_count = 0;
}

static void remove_method(struct namer *namer, JNIEnv *jni, struct method **link) {
    struct method *method = *link;
    *link = method->next;
    forget_lines(namer, method);
    (*jni)->DeleteWeakGlobalRef(jni, method->class);
}

static bool start_catalog(struct namer *namer, JNIEnv *jni) {
    for (size_t i = 0; namer->catalog && i < BUCKETS; i++) {
        while (namer->buckets[i])
            remove_method(namer, jni, &namer->buckets[i]);
    }
    catalog_release(namer->catalog);
    namer->next_id = namer->first_id;
    if ((namer->catalog = calloc(1, sizeof *namer->catalog)))
        namer->catalog->references = 1;
    return namer->catalog != NULL;
}

static void *take(struct namer *namer, size_t size) {
    void *memory = arena_take(&namer->catalog->arena, size);
    namer->is_out_of_memory |= !memory;
    return memory ? memset(memory, 0, size) : NULL;
}

static const char *keep(struct namer *namer, const char *text, size_t size) {
    char *kept = take(namer, size + 1);
    return kept ? memcpy(kept, text, size) : "";
}

static const char *keep_and_free(struct namer *namer, char *text) {
    const char *kept = text ? keep(namer, text, strlen(text)) : "";
    jvmti_free(namer->jvmti, text);
    return kept;
}

/* The signature is `Ljava/lang/Thread;`. */
static bool read_class(struct namer *namer, jclass class, struct java_method *names) {
    jvmtiEnv *jvmti = namer->jvmti;
    char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    size_t size = strlen(signature);
    size_t wrapping = size > 2 && signature[0] == 'L';
    names->class_name = keep(namer, signature + wrapping, size - 2 * wrapping);
    jvmti_free(jvmti, signature);

    char *file = NULL;
    bool has_file = (*jvmti)->GetSourceFileName(jvmti, class, &file) == JVMTI_ERROR_NONE;
    names->source_file = keep_and_free(namer, has_file ? file : NULL);
    return true;
}

static bool read_method(struct namer *namer, jmethodID id, struct named_method *method) {
    jvmtiEnv *jvmti = namer->jvmti;
    char *name = NULL;
    char *signature = NULL;
    if ((*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    method->names.name = keep_and_free(namer, name);
    method->names.signature = keep_and_free(namer, signature);
    jboolean is_native = false;
    (*jvmti)->IsMethodNative(jvmti, id, &is_native);
    method->is_native = is_native;
    method->function = is_native ? bindings_find(id) : 0;
    return true;
}

/* The class is fetched first, since only that reference keeps it from being unloaded meanwhile. */
static struct method *new_method(struct namer *namer, JNIEnv *jni, jmethodID id) {
    jvmtiEnv *jvmti = namer->jvmti;
    jclass class = NULL;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE || !class)
        return NULL;
    struct method *method = take(namer, sizeof *method);
    if (method && read_class(namer, class, &method->named.names) &&
        read_method(namer, id, &method->named) && !namer->is_out_of_memory) {
        method->id = id;
        method->class = (*jni)->NewWeakGlobalRef(jni, class);
    }
    (*jni)->DeleteLocalRef(jni, class);
    return method && method->class ? method : NULL;
}

/* Some JVMs give the id of an unloaded method to another. */
static struct method *find_method(struct namer *namer, JNIEnv *jni, jmethodID id) {
    struct method **link = &namer->buckets[hash_word((uintptr_t)id) % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    struct method *method = *link;
    if (method && method->checked_in != namer->stack_number &&
        (*jni)->IsSameObject(jni, method->class, NULL)) {
        remove_method(namer, jni, link);
        method = NULL;
    }
    if (!method && id && (method = new_method(namer, jni, id))) {
        method->next = *link;
        *link = method;
    }
    if (method)
        method->checked_in = namer->stack_number;
    return method;
}

static void read_lines(struct namer *namer, JNIEnv *jni, struct method *method) {
    jvmtiEnv *jvmti = namer->jvmti;
    jobject class = (*jni)->NewLocalRef(jni, method->class);
    if (!class)
        return;
    forget_lines(namer, method);
    jint count;
    jvmtiLineNumberEntry *lines;
    if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &count, &lines) == JVMTI_ERROR_NONE) {
        method->lines = lines;
        method->line_count = count;
        namer->size_of_lines += count * sizeof *lines;
    }
    (*jni)->DeleteLocalRef(jni, class);
}

/* The table is in no particular order. */
static uint16_t line_at(struct namer *namer, JNIEnv *jni, struct method *method, jint location,
                        int64_t now) {
    if (method->named.is_native)
        return 0;
    if (method->lines_read_at == 0 || now - method->lines_read_at > LINES_LAST) {
        read_lines(namer, jni, method);
        method->lines_read_at = now;
    }
    jlocation wanted = location < 0 ? 0 : location;
    const jvmtiLineNumberEntry *best = NULL;
    for (jint i = 0; i < method->line_count; i++) {
        const jvmtiLineNumberEntry *entry = &method->lines[i];
        if (entry->start_location <= wanted &&
            (!best || entry->start_location > best->start_location))
            best = entry;
    }
    return best ? (uint16_t)best->line_number : 0;
}

static const struct frame *frame_of(struct namer *namer, struct method *method, uint8_t kind,
                                    uint16_t line) {
    struct variant *variant = method->variants;
    while (variant && (variant->frame.kind != kind || variant->frame.line != line))
        variant = variant->next;
    if (!variant && (variant = take(namer, sizeof *variant))) {
        variant->frame = (struct frame){
            .id = namer->next_id, .line = line, .kind = kind, .method = &method->named.names};
        namer->next_id += namer->id_step;
        variant->next = method->variants;
        method->variants = variant;
    }
    return variant ? &variant->frame : NULL;
}

static size_t size_in_use(const struct namer *namer) {
    return namer->catalog->arena.size + namer->size_of_lines;
}

struct catalog *namer_name(struct namer *namer, JNIEnv *jni, struct raw_stack stack,
                           bool wants_lines, const struct frame **frames) {
    if ((!namer->catalog || size_in_use(namer) > FULL_CATALOG) && !start_catalog(namer, jni))
        return NULL;
    namer->stack_number++;
    namer->is_out_of_memory = false;
    int64_t now = wants_lines ? clock_now(CLOCK_MONOTONIC) : 0;
    for (uint32_t i = 0; i < stack.depth && !namer->is_out_of_memory; i++) {
        const struct raw_frame *raw = &stack.frames[i];
        struct method *method = find_method(namer, jni, raw->method);
        uint16_t line = method && wants_lines ? line_at(namer, jni, method, raw->location, now) : 0;
        frames[i] = method ? frame_of(namer, method, raw->kind, line) : NULL;
    }
    namer->memory = sizeof *namer + size_in_use(namer);
    if (namer->is_out_of_memory)
        return NULL;
    namer->catalog->references++;
    return namer->catalog;
}
