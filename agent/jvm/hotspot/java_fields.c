/* Finds the fields of the JDK's classes through which the walker reads virtual threads. Their
 * offsets come from Unsafe, which needs none of libjvm's symbols. No class is initialised on our
 * account. After the first call that fails, an inquiry makes no more. */
#include "agent/jvm/hotspot/java_fields.h"

#include "support/peek.h"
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

static int32_t array_base(struct inquiry *inquiry, jclass array) {
    JNIEnv *jni = inquiry->jni;
    jmethodID method = unsafe_method(inquiry, "arrayBaseOffset0", "(Ljava/lang/Class;)I");
    jint base = method ? (*jni)->CallIntMethod(jni, inquiry->unsafe, method, array) : 0;
    return is_well(inquiry, base > 0) ? base : 0;
}

/* A chunk's stack begins where an ordinary object of its class would end. */
static int32_t instance_size(struct inquiry *inquiry, const struct hotspot *vm, jclass mirror) {
    JNIEnv *jni = inquiry->jni;
    uintptr_t klass_offset = vm_address(vm->structs, "java_lang_Class", "_klass_offset");
    int32_t size_offset = vm_offset(vm->structs, "Klass", "_layout_helper");
    jmethodID method = unsafe_method(inquiry, "getLong", "(Ljava/lang/Object;J)J");
    if (!is_well(inquiry, klass_offset && size_offset != ABSENT))
        return 0;
    jlong klass =
        (*jni)->CallLongMethod(jni, inquiry->unsafe, method, mirror, (jlong)peek32(klass_offset));
    /* The low bits are flags. */
    return is_well(inquiry, klass != 0) ? (int32_t)(peek32((uintptr_t)klass + size_offset) & ~7u)
                                        : 0;
}

static bool find_fields(const struct hotspot *vm, JNIEnv *jni, struct heap_layout *heap) {
    struct inquiry inquiry = {.jni = jni, .class_class = (*jni)->FindClass(jni, "java/lang/Class")};
    if (!is_well(&inquiry, inquiry.class_class) ||
        !(inquiry.unsafe_class = boot_class(&inquiry, "jdk.internal.misc.Unsafe")))
        return false;
    jfieldID instance = (*jni)->GetStaticFieldID(jni, inquiry.unsafe_class, "theUnsafe",
                                                 "Ljdk/internal/misc/Unsafe;");
    if (!is_well(&inquiry, instance))
        return false;
    inquiry.unsafe = (*jni)->GetStaticObjectField(jni, inquiry.unsafe_class, instance);
    is_well(&inquiry, inquiry.unsafe);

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
    heap->thread_continuation =
        field_offset(&inquiry, boot_class(&inquiry, "java.lang.VirtualThread"), "cont");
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
    (*jni)->ExceptionClear(jni);
    inquiry.has_failed = false;
    heap->chunk_bottom = ABSENT;
    heap->chunk_arguments = field_offset(&inquiry, chunk, "argsize");
    return !inquiry.has_failed;
}

void hotspot_find_java_fields(struct hotspot *vm, JNIEnv *jni) {
    if (hotspot_read_heap_layout(vm) && find_fields(vm, jni, &vm->heap))
        atomic_store_explicit(&vm->heap.is_known, true, memory_order_release);
}
