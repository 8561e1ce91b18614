#include "agent/jvm/portable/method_cache.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/jvm/jvm.h"
#include "support/arena.h"
#include "support/clock.h"
#include "support/hash.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum {
    BUCKETS = 4096,
    FULL_CATALOG = 4 << 20,
    LEAST_CATALOG = 128 << 10,
    /* Each lane has a catalog, and a reader may still hold the one before. */
    CATALOG_SHARE = 16,
    BINDING_BUCKETS = 2048,
    BINDINGS_PER_BUCKET = 4,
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

struct method_cache {
    jvmtiEnv *jvmti;
    uint32_t first_id, id_step, next_id;
    uint64_t stack_number;
    bool is_out_of_memory;
    struct catalog *catalog;
    size_t size_of_lines;
    atomic_size_t memory;
    struct method *buckets[BUCKETS];
};

/* A native method's name does not tell its function if the library has used RegisterNatives. */
struct binding {
    jmethodID method;
    uintptr_t function;
};

/* Never held across a call into the JVM. A full bucket forgets its oldest binding. */
static pthread_mutex_t bindings_lock = PTHREAD_MUTEX_INITIALIZER;
static struct binding bindings[BINDING_BUCKETS][BINDINGS_PER_BUCKET];

static struct binding *bucket_of(jmethodID method) {
    return bindings[hash_word((uintptr_t)method) % BINDING_BUCKETS];
}

static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                            void *function, void **replacement) {
    (void)jvmti, (void)jni, (void)thread, (void)replacement;
    struct binding *bucket = bucket_of(method);
    pthread_mutex_lock(&bindings_lock);
    memmove(bucket + 1, bucket, (BINDINGS_PER_BUCKET - 1) * sizeof *bucket);
    *bucket = (struct binding){method, (uintptr_t)function};
    pthread_mutex_unlock(&bindings_lock);
}

static uintptr_t find_binding(jmethodID method) {
    const struct binding *bucket = bucket_of(method);
    uintptr_t function = 0;
    pthread_mutex_lock(&bindings_lock);
    for (size_t i = 0; i < BINDINGS_PER_BUCKET && !function; i++)
        function = bucket[i].method == method ? bucket[i].function : 0;
    pthread_mutex_unlock(&bindings_lock);
    return function;
}

void method_cache_prepare(void) {
    jvmtiEnv *jvmti = jvm_jvmti();
    if ((*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_line_numbers = true}))
        notice_raise("no_lines", LOG_LEVEL_INFO, "this JVM gives no line numbers");
    if ((*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_get_source_file_name = true}))
        notice_raise("no_source_files", LOG_LEVEL_INFO, "this JVM does not name source files");
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = true};
    const jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    jvmtiEnv *own = jvm_new_jvmti();
    if (!own || !jvm_subscribe(own, &capabilities, &callbacks) ||
        !jvm_set_event(own, JVMTI_EVENT_NATIVE_METHOD_BIND, true))
        notice_raise("no_bindings", LOG_LEVEL_INFO,
                     "this JVM does not tell how native methods are bound, so those that were "
                     "registered by hand have unproven callers");
}

struct method_cache *method_cache_new(uint32_t first_id, uint32_t id_step) {
    struct method_cache *cache = calloc(1, sizeof *cache);
    if (cache) {
        cache->jvmti = jvm_jvmti();
        cache->first_id = first_id;
        cache->id_step = id_step;
    }
    return cache;
}

size_t method_cache_memory(const struct method_cache *cache) {
    return cache->memory;
}

void catalog_release(struct catalog *catalog) {
    if (catalog && atomic_fetch_sub(&catalog->references, 1) == 1) {
        arena_free(&catalog->arena);
        free(catalog);
    }
}

static void forget_lines(struct method_cache *cache, struct method *method) {
    cache->size_of_lines -= method->line_count * sizeof *method->lines;
    jvmti_free(cache->jvmti, method->lines);
    method->lines = NULL;
    method->line_count = 0;
}

static void remove_method(struct method_cache *cache, JNIEnv *jni, struct method **link) {
    struct method *method = *link;
    *link = method->next;
    forget_lines(cache, method);
    (*jni)->DeleteWeakGlobalRef(jni, method->class);
}

static bool start_catalog(struct method_cache *cache, JNIEnv *jni) {
    for (size_t i = 0; cache->catalog && i < BUCKETS; i++) {
        while (cache->buckets[i])
            remove_method(cache, jni, &cache->buckets[i]);
    }
    catalog_release(cache->catalog);
    cache->next_id = cache->first_id;
    if ((cache->catalog = calloc(1, sizeof *cache->catalog)))
        cache->catalog->references = 1;
    return cache->catalog != NULL;
}

static void *take(struct method_cache *cache, size_t size) {
    void *memory = arena_take(&cache->catalog->arena, size);
    cache->is_out_of_memory |= !memory;
    return memory ? memset(memory, 0, size) : NULL;
}

static const char *keep(struct method_cache *cache, const char *text, size_t size) {
    char *kept = take(cache, size + 1);
    return kept ? memcpy(kept, text, size) : "";
}

static const char *keep_and_free(struct method_cache *cache, char *text) {
    const char *kept = text ? keep(cache, text, strlen(text)) : "";
    jvmti_free(cache->jvmti, text);
    return kept;
}

/* The signature is `Ljava/lang/Thread;`. */
static bool read_class(struct method_cache *cache, jclass class, struct java_method *names) {
    jvmtiEnv *jvmti = cache->jvmti;
    char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    size_t size = strlen(signature);
    size_t wrapping = size > 2 && signature[0] == 'L';
    names->class_name = keep(cache, signature + wrapping, size - 2 * wrapping);
    jvmti_free(jvmti, signature);

    char *file = NULL;
    bool has_file = (*jvmti)->GetSourceFileName(jvmti, class, &file) == JVMTI_ERROR_NONE;
    names->source_file = keep_and_free(cache, has_file ? file : NULL);
    return true;
}

static bool read_method(struct method_cache *cache, jmethodID id, struct named_method *method) {
    jvmtiEnv *jvmti = cache->jvmti;
    char *name = NULL;
    char *signature = NULL;
    jboolean is_native;
    if ((*jvmti)->IsMethodNative(jvmti, id, &is_native) != JVMTI_ERROR_NONE ||
        (*jvmti)->GetMethodName(jvmti, id, &name, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    method->names.name = keep_and_free(cache, name);
    method->names.signature = keep_and_free(cache, signature);
    method->is_native = is_native;
    method->function = is_native ? find_binding(id) : 0;
    return true;
}

/* The class is fetched first, since only that reference keeps it from being unloaded meanwhile. */
static struct method *new_method(struct method_cache *cache, JNIEnv *jni, jmethodID id) {
    jvmtiEnv *jvmti = cache->jvmti;
    jclass class = NULL;
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE || !class)
        return NULL;
    struct method *method = take(cache, sizeof *method);
    if (method && read_class(cache, class, &method->named.names) &&
        read_method(cache, id, &method->named) && !cache->is_out_of_memory) {
        method->id = id;
        method->class = (*jni)->NewWeakGlobalRef(jni, class);
        if ((cache->is_out_of_memory = !method->class))
            jvm_failed(jni);
    }
    (*jni)->DeleteLocalRef(jni, class);
    return method && method->class ? method : NULL;
}

/* Some JVMs give the id of an unloaded method to another. */
static struct method *find_method(struct method_cache *cache, JNIEnv *jni, jmethodID id) {
    struct method **link = &cache->buckets[hash_word((uintptr_t)id) % BUCKETS];
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    struct method *method = *link;
    if (method && method->checked_in != cache->stack_number &&
        (*jni)->IsSameObject(jni, method->class, NULL)) {
        remove_method(cache, jni, link);
        method = NULL;
    }
    if (!method && id && (method = new_method(cache, jni, id))) {
        method->next = *link;
        *link = method;
    }
    if (method)
        method->checked_in = cache->stack_number;
    return method;
}

static void read_lines(struct method_cache *cache, JNIEnv *jni, struct method *method) {
    jvmtiEnv *jvmti = cache->jvmti;
    jobject class = (*jni)->NewLocalRef(jni, method->class);
    if (!class)
        return;
    forget_lines(cache, method);
    jint count;
    jvmtiLineNumberEntry *lines;
    if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &count, &lines) == JVMTI_ERROR_NONE) {
        method->lines = lines;
        method->line_count = count;
        cache->size_of_lines += count * sizeof *lines;
    }
    (*jni)->DeleteLocalRef(jni, class);
}

/* The table is in no particular order. */
static uint16_t line_at(struct method_cache *cache, JNIEnv *jni, struct method *method,
                        jint location, int64_t now) {
    if (method->named.is_native)
        return 0;
    if (method->lines_read_at == 0 || now - method->lines_read_at > LINES_LAST) {
        read_lines(cache, jni, method);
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

static const struct frame *frame_of(struct method_cache *cache, struct method *method, uint8_t kind,
                                    uint16_t line) {
    struct variant *variant = method->variants;
    while (variant && (variant->frame.kind != kind || variant->frame.line != line))
        variant = variant->next;
    if (!variant && (variant = take(cache, sizeof *variant))) {
        variant->frame = (struct frame){
            .id = cache->next_id, .line = line, .kind = kind, .method = &method->named.names};
        cache->next_id += cache->id_step;
        variant->next = method->variants;
        method->variants = variant;
    }
    return variant ? &variant->frame : NULL;
}

static size_t size_in_use(const struct method_cache *cache) {
    return cache->catalog->arena.size + cache->size_of_lines;
}

static bool is_full(const struct method_cache *cache) {
    size_t size = size_in_use(cache);
    return size > smaller(FULL_CATALOG, budget_limit() / CATALOG_SHARE) ||
           (size > LEAST_CATALOG && budget_spare() == 0);
}

struct catalog *method_cache_name(struct method_cache *cache, JNIEnv *jni, struct raw_stack stack,
                                  bool wants_lines, const struct frame **frames) {
    if ((!cache->catalog || is_full(cache)) && !start_catalog(cache, jni))
        return NULL;
    cache->stack_number++;
    cache->is_out_of_memory = false;
    int64_t now = wants_lines ? clock_now(CLOCK_MONOTONIC) : 0;
    for (uint32_t i = 0; i < stack.depth && !cache->is_out_of_memory; i++) {
        const struct raw_frame *raw = &stack.frames[i];
        struct method *method = find_method(cache, jni, raw->method);
        uint16_t line = method && wants_lines ? line_at(cache, jni, method, raw->location, now) : 0;
        frames[i] = method ? frame_of(cache, method, raw->kind, line) : NULL;
    }
    cache->memory = sizeof *cache + size_in_use(cache);
    if (cache->is_out_of_memory)
        return NULL;
    cache->catalog->references++;
    return cache->catalog;
}
