/* Finds the fields of the JDK's classes through which the walker reads virtual threads. Their
 * offsets come from Unsafe, which needs none of libjvm's symbols. No class is initialised on our
 * account. After the first call that fails, an inquiry makes no more. */
#include "agent/jvm/hotspot/java_fields.h"

#include "support/peek.h"
#include "walker/hotspot/containers.h"
#include "walker/hotspot/vm_structs.h"

struct inquiry {
    JNIEnv *jni;
    jobject unsafe;
    jclass unsafe_class;
    jclass class_class;
    bool has_failed;
};

static bool is_well(struct inquiry *inquiry, bool has_result) {
    JNIEnv *jni = inquiry->jni;
    inquiry->has_failed |= (*jni)->ExceptionCheck(jni) || !has_result;
    return !inquiry->has_failed;
}

static jmethodID unsafe_method(struct inquiry *inquiry, const char *name, const char *signature) {
    JNIEnv *jni = inquiry->jni;
    if (inquiry->has_failed)
        return NULL;
    jmethodID method = (*jni)->GetMethodID(jni, inquiry->unsafe_class, name, signature);
    return is_well(inquiry, method) ? method : NULL;
}

static jstring string(struct inquiry *inquiry, const char *text) {
    jstring made = inquiry->has_failed ? NULL : (*inquiry->jni)->NewStringUTF(inquiry->jni, text);
    return is_well(inquiry, made) ? made : NULL;
}

/* Unlike FindClass, this does not initialise the class. */
static jclass boot_class(struct inquiry *inquiry, const char *name) {
    JNIEnv *jni = inquiry->jni;
    jstring text = string(inquiry, name);
    jmethodID for_name = text ? (*jni)->GetStaticMethodID(
                                    jni, inquiry->class_class, "forName",
                                    "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;")
                              : NULL;
    if (!is_well(inquiry, for_name))
        return NULL;
    jclass found =
        (*jni)->CallStaticObjectMethod(jni, inquiry->class_class, for_name, text, JNI_FALSE, NULL);
    return is_well(inquiry, found) ? found : NULL;
}

static int32_t field_offset(struct inquiry *inquiry, jclass holder, const char *name) {
    JNIEnv *jni = inquiry->jni;
    jmethodID method =
        unsafe_method(inquiry, "objectFieldOffset", "(Ljava/lang/Class;Ljava/lang/String;)J");
    jstring text = string(inquiry, name);
    jlong offset = text ? (*jni)->CallLongMethod(jni, inquiry->unsafe, method, holder, text) : 0;
    return is_well(inquiry, offset > 0) ? (int32_t)offset : 0;
}

/* -1 if it fails. */
static int32_t static_offset(struct inquiry *inquiry, jclass holder, const char *name) {
    JNIEnv *jni = inquiry->jni;
    jmethodID offset_of =
        unsafe_method(inquiry, "staticFieldOffset", "(Ljava/lang/reflect/Field;)J");
    jstring text = string(inquiry, name);
    jmethodID find = text ? (*jni)->GetMethodID(jni, inquiry->class_class, "getDeclaredField",
                                                "(Ljava/lang/String;)Ljava/lang/reflect/Field;")
                          : NULL;
    jobject field =
        is_well(inquiry, find) ? (*jni)->CallObjectMethod(jni, holder, find, text) : NULL;
    jlong offset = is_well(inquiry, field)
                       ? (*jni)->CallLongMethod(jni, inquiry->unsafe, offset_of, field)
                       : 0;
    return is_well(inquiry, offset > 0) ? (int32_t)offset : ABSENT;
}

static uint64_t read_word(struct inquiry *inquiry, jobject object, jlong offset) {
    JNIEnv *jni = inquiry->jni;
    jmethodID method = unsafe_method(inquiry, "getLong", "(Ljava/lang/Object;J)J");
    jlong word = method ? (*jni)->CallLongMethod(jni, inquiry->unsafe, method, object, offset) : 0;
    return is_well(inquiry, true) ? (uint64_t)word : 0;
}

static uintptr_t klass_of(struct inquiry *inquiry, const struct hotspot *vm, jclass mirror) {
    uintptr_t klass_offset = vm_address(vm->structs, "java_lang_Class", "_klass_offset");
    uintptr_t klass =
        is_well(inquiry, klass_offset) ? read_word(inquiry, mirror, peek32(klass_offset)) : 0;
    return is_well(inquiry, klass) ? klass : 0;
}

static int32_t array_base(struct inquiry *inquiry, jclass array) {
    JNIEnv *jni = inquiry->jni;
    jmethodID method = unsafe_method(inquiry, "arrayBaseOffset0", "(Ljava/lang/Class;)I");
    jint base = method ? (*jni)->CallIntMethod(jni, inquiry->unsafe, method, array) : 0;
    return is_well(inquiry, base > 0) ? base : 0;
}

/* A chunk's stack begins where an ordinary object of its class would end. */
static int32_t instance_size(struct inquiry *inquiry, const struct hotspot *vm, jclass mirror) {
    int32_t size_offset = vm_offset(vm->structs, "Klass", "_layout_helper");
    uintptr_t klass = klass_of(inquiry, vm, mirror);
    /* The low bits are flags. */
    return is_well(inquiry, size_offset != ABSENT) ? (int32_t)(peek32(klass + size_offset) & ~7u)
                                                   : 0;
}

/* After a failure that was to be expected. */
static void carry_on(struct inquiry *inquiry) {
    (*inquiry->jni)->ExceptionClear(inquiry->jni);
    inquiry->has_failed = false;
}

static struct inquiry begin_inquiry(JNIEnv *jni) {
    struct inquiry inquiry = {.jni = jni, .class_class = (*jni)->FindClass(jni, "java/lang/Class")};
    if (!is_well(&inquiry, inquiry.class_class) ||
        !(inquiry.unsafe_class = boot_class(&inquiry, "jdk.internal.misc.Unsafe")))
        return inquiry;
    jfieldID instance = (*jni)->GetStaticFieldID(jni, inquiry.unsafe_class, "theUnsafe",
                                                 "Ljdk/internal/misc/Unsafe;");
    if (!is_well(&inquiry, instance))
        return inquiry;
    inquiry.unsafe = (*jni)->GetStaticObjectField(jni, inquiry.unsafe_class, instance);
    is_well(&inquiry, inquiry.unsafe);
    return inquiry;
}

static bool find_fields(const struct hotspot *vm, JNIEnv *jni, struct heap_layout *heap) {
    struct inquiry inquiry = begin_inquiry(jni);
    jclass chunk = boot_class(&inquiry, "jdk.internal.vm.StackChunk");
    heap->chunk_parent = field_offset(&inquiry, chunk, "parent");
    heap->chunk_sp = field_offset(&inquiry, chunk, "sp");
    heap->chunk_size = field_offset(&inquiry, chunk, "size");
    heap->chunk_stack = instance_size(&inquiry, vm, chunk);
    heap->continuation_tail =
        field_offset(&inquiry, boot_class(&inquiry, "jdk.internal.vm.Continuation"), "tail");
    jclass thread = boot_class(&inquiry, "java.lang.Thread");
    heap->thread_name = field_offset(&inquiry, thread, "name");
    heap->thread_id = field_offset(&inquiry, thread, "tid");
    jclass virtual_thread = boot_class(&inquiry, "java.lang.VirtualThread");
    heap->thread_continuation = field_offset(&inquiry, virtual_thread, "cont");
    heap->thread_carrier = field_offset(&inquiry, virtual_thread, "carrierThread");
    jclass string_class = boot_class(&inquiry, "java.lang.String");
    heap->string_bytes = field_offset(&inquiry, string_class, "value");
    heap->string_coder = field_offset(&inquiry, string_class, "coder");
    heap->byte_array_base = array_base(&inquiry, boot_class(&inquiry, "[B"));
    if (inquiry.has_failed)
        return false;
    heap->chunk_bottom = field_offset(&inquiry, chunk, "bottom");
    if (!inquiry.has_failed)
        return true;
    /* Early releases of JDK 21 give the size of the arguments that lie past the last frame. */
    carry_on(&inquiry);
    heap->chunk_bottom = ABSENT;
    heap->chunk_arguments = field_offset(&inquiry, chunk, "argsize");
    return !inquiry.has_failed;
}

void hotspot_find_java_fields(struct hotspot *vm, JNIEnv *jni) {
    if (hotspot_read_heap_layout(vm) && find_fields(vm, jni, &vm->heap))
        atomic_store_explicit(&vm->heap.is_known, true, memory_order_release);
}

static uintptr_t compressed_class_setting(const struct hotspot *vm, const char *name,
                                          const char *older_name) {
    uintptr_t address = vm_address(vm->structs, "CompressedKlassPointers", name);
    return address ? address : vm_address(vm->structs, "CompressedKlassPointers", older_name);
}

/* Tries each kind of object header on an object whose class is known. */
static void find_class_encoding(struct inquiry *inquiry, const struct hotspot *vm,
                                struct container_layout *layout) {
    uintptr_t klass = klass_of(inquiry, vm, inquiry->class_class);
    uintptr_t base = peek64(compressed_class_setting(vm, "_base", "_narrow_klass._base"));
    unsigned shift = peek32(compressed_class_setting(vm, "_shift", "_narrow_klass._shift")) % 64;
    const struct {
        struct class_encoding classes;
        int32_t header_size;
    } kinds[] = {
        {{.word = 0, .low_bit = 42, .mask = UINT32_MAX, .shift = shift, .base = base}, 8},
        {{.word = 8, .mask = UINT32_MAX, .shift = shift, .base = base}, 12},
        {{.word = 8, .mask = UINTPTR_MAX}, 16},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        layout->classes = kinds[i].classes;
        layout->array_length = kinds[i].header_size;
        uint64_t word = read_word(inquiry, inquiry->class_class, layout->classes.word);
        if (class_decode(&layout->classes, word) == klass)
            return;
    }
    inquiry->has_failed = true;
}

/* The reference is never deleted, as these classes are never unloaded. */
static struct static_field find_static(struct inquiry *inquiry, jclass holder, const char *name) {
    enum {
        HANDLE_TAG = 3
    };
    int32_t offset = static_offset(inquiry, holder, name);
    jobject global = offset != ABSENT ? (*inquiry->jni)->NewGlobalRef(inquiry->jni, holder) : NULL;
    is_well(inquiry, global);
    return (struct static_field){(uintptr_t)global & ~(uintptr_t)HANDLE_TAG, offset};
}

/* The states and their numbers differ even between updates of one JDK. */
static void find_states(struct inquiry *inquiry, jclass virtual_thread, uint8_t *states) {
    static const struct {
        const char *name;
        enum virtual_state state;
    } names[] = {
        {"STARTED", VIRTUAL_RUNNABLE},    {"RUNNABLE", VIRTUAL_RUNNABLE},
        {"UNPARKED", VIRTUAL_RUNNABLE},   {"YIELDED", VIRTUAL_RUNNABLE},
        {"UNBLOCKED", VIRTUAL_RUNNABLE},  {"PARKED", VIRTUAL_PARKED},
        {"TIMED_PARKED", VIRTUAL_PARKED}, {"BLOCKED", VIRTUAL_BLOCKED},
        {"WAIT", VIRTUAL_WAITING},        {"TIMED_WAIT", VIRTUAL_WAITING},
    };
    bool can_park = false;
    for (size_t i = 0; i < COUNT_OF(names) && !inquiry->has_failed; i++) {
        int32_t offset = static_offset(inquiry, virtual_thread, names[i].name);
        uint32_t number = (uint32_t)read_word(inquiry, virtual_thread, offset);
        if (number > 0 && number < VIRTUAL_STATE_VALUES) {
            states[number] = names[i].state;
            can_park |= names[i].state == VIRTUAL_PARKED;
        }
        carry_on(inquiry);
    }
    is_well(inquiry, can_park);
}

static void find_map_fields(struct inquiry *inquiry, struct container_layout *layout) {
#define MAP "java.util.concurrent.ConcurrentHashMap"
    jclass map = boot_class(inquiry, MAP), node = boot_class(inquiry, MAP "$Node");
    layout->set_map = field_offset(inquiry, boot_class(inquiry, MAP "$CollectionView"), "map");
    layout->map_table = field_offset(inquiry, map, "table");
    layout->map_count = field_offset(inquiry, map, "baseCount");
    layout->map_cells = field_offset(inquiry, map, "counterCells");
    layout->cell_count = field_offset(inquiry, boot_class(inquiry, MAP "$CounterCell"), "value");
    layout->node_hash = field_offset(inquiry, node, "hash");
    layout->node_key = field_offset(inquiry, node, "key");
    layout->node_next = field_offset(inquiry, node, "next");
    layout->node_next_table =
        field_offset(inquiry, boot_class(inquiry, MAP "$ForwardingNode"), "nextTable");
    layout->node_first = field_offset(inquiry, boot_class(inquiry, MAP "$TreeBin"), "first");
    layout->array_base = array_base(inquiry, boot_class(inquiry, "[Ljava.lang.Object;"));
#undef MAP
}

static void find_flock_fields(struct inquiry *inquiry, const struct hotspot *vm,
                              struct container_layout *layout) {
    jclass flock = boot_class(inquiry, "jdk.internal.misc.ThreadFlock");
    jclass scope = boot_class(inquiry, "jdk.internal.misc.ThreadFlock$ThreadContainerImpl");
    layout->flock_scope_class = klass_of(inquiry, vm, scope);
    layout->flock_permit = find_static(inquiry, flock, "PERMIT");
    layout->flock_threads = field_offset(inquiry, flock, "threads");
    layout->scope_flock = field_offset(inquiry, scope, "flock");
    layout->scope_previous =
        field_offset(inquiry, boot_class(inquiry, "jdk.internal.vm.StackableScope"), "previous");
    layout->thread_scopes =
        field_offset(inquiry, boot_class(inquiry, "java.lang.Thread"), "headStackableScopes");
}

static void find_container_fields(struct inquiry *inquiry, const struct hotspot *vm,
                                  struct container_layout *layout) {
    jclass thread = boot_class(inquiry, "java.lang.VirtualThread");
    layout->virtual_thread_class = klass_of(inquiry, vm, thread);
    layout->thread_state = field_offset(inquiry, thread, "state");
    layout->scheduler = find_static(inquiry, thread, "DEFAULT_SCHEDULER");
    find_states(inquiry, thread, layout->states);
    layout->registry = find_static(inquiry, boot_class(inquiry, "jdk.internal.vm.ThreadContainers"),
                                   "CONTAINER_REGISTRY");
    jclass root =
        boot_class(inquiry, "jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer");
    layout->root_threads = find_static(inquiry, root, "VTHREADS");
    layout->referent =
        field_offset(inquiry, boot_class(inquiry, "java.lang.ref.Reference"), "referent");
    jclass executor = boot_class(inquiry, "java.util.concurrent.ThreadPerTaskExecutor");
    layout->executor_class = klass_of(inquiry, vm, executor);
    layout->executor_threads = field_offset(inquiry, executor, "threads");
    jclass shared = boot_class(inquiry, "jdk.internal.vm.SharedThreadContainer");
    layout->shared_class = klass_of(inquiry, vm, shared);
    layout->shared_threads = field_offset(inquiry, shared, "virtualThreads");
}

static bool find_containers(const struct hotspot *vm, JNIEnv *jni,
                            struct container_layout *layout) {
    enum {
        LOCAL_REFERENCES = 256
    };
    if (!vm->heap.is_known)
        return false;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return false;
    }
    struct inquiry inquiry = begin_inquiry(jni);
    find_class_encoding(&inquiry, vm, layout);
    find_map_fields(&inquiry, layout);
    find_flock_fields(&inquiry, vm, layout);
    find_container_fields(&inquiry, vm, layout);
    (*jni)->ExceptionClear(jni);
    (*jni)->PopLocalFrame(jni, NULL);
    return !inquiry.has_failed;
}

const struct container_layout *hotspot_containers(const struct hotspot *vm, JNIEnv *jni) {
    static struct container_layout layout;
    static bool has_inquired, is_understood;
    if (!has_inquired)
        is_understood = find_containers(vm, jni, &layout);
    has_inquired = true;
    return is_understood ? &layout : NULL;
}
