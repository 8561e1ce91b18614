/* The native methods of sampler.Agent and sampler.SpanCells. The JVM finds them by name in any
 * loaded agent, whichever class loader has the API. */
#include "agent/base/notices.h"
#include "agent/capture/capture.h"
#include "agent/capture/request_ends.h"
#include "agent/session/sessions.h"
#include "agent/sources/sources.h"
#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "agent/threads/threads.h"
#include "support/clock.h"
#include "support/thread_id.h"

#include <stdlib.h>

/* Texts cross as bytes, because JNI's strings are not quite UTF-8. */
static void throw_failure(JNIEnv *jni, jclass agent, bool is_in_options,
                          const struct error *error) {
    jsize size = (jsize)strlen(error->text);
    jmethodID throw = (*jni)->GetStaticMethodID(jni, agent, "fail", "(Z[B)V");
    jbyteArray text = throw ? (*jni)->NewByteArray(jni, size) : NULL;
    if (!text)
        return;
    (*jni)->SetByteArrayRegion(jni, text, 0, size, (const jbyte *)error->text);
    (*jni)->CallStaticVoidMethod(jni, agent, throw, (jboolean)is_in_options, text);
}

static bool open_sampling(JNIEnv *jni, enum backend_choice backend, struct error *error) {
    JavaVM *java_vm;
    if ((*jni)->GetJavaVM(jni, &java_vm) != JNI_OK)
        return fail(error, "cannot find the JVM");
    return sessions_open(java_vm, backend, error);
}

/* Pools that wipe their threads' thread-local variables ask again and again. */
static struct thread *lasting_slot(void) {
    struct thread *thread = threads_current();
    if (thread && thread->announces_exit)
        return thread;
    threads_lock();
    thread = threads_keep_current(current_thread_id());
    threads_unlock();
    return thread;
}

JNIEXPORT jobject JNICALL Java_sampler_Agent_labelBlocks(JNIEnv *jni, jclass agent) {
    (void)agent;
    size_t size;
    void *blocks = open_sampling(jni, BACKEND_AUTO, &(struct error){0}) ? labels_open(&size) : NULL;
    return blocks ? (*jni)->NewDirectByteBuffer(jni, blocks, (jlong)size) : NULL;
}

JNIEXPORT jint JNICALL Java_sampler_Agent_claimBlock(JNIEnv *jni, jclass agent,
                                                     jlong virtual_thread) {
    (void)jni, (void)agent;
    if (virtual_thread)
        return (jint)labels_claim_for_virtual_thread(virtual_thread);
    struct thread *thread = lasting_slot();
    return thread ? (jint)labels_claim_for_thread(thread) : 0;
}

JNIEXPORT void JNICALL Java_sampler_Agent_releaseBlock(JNIEnv *jni, jclass agent, jint block) {
    (void)jni, (void)agent;
    if (block > 0 && block <= LABEL_BLOCK_LIMIT)
        labels_release_from_virtual_thread(block);
}

static bool parse(JNIEnv *jni, jbyteArray bytes, struct options *options, struct error *error) {
    jsize size = (*jni)->GetArrayLength(jni, bytes);
    char *text = calloc((size_t)size + 1, 1);
    if (!text)
        return fail(error, "out of memory");
    (*jni)->GetByteArrayRegion(jni, bytes, 0, size, (jbyte *)text);
    bool is_parsed = strlen(text) == (size_t)size
                         ? options_parse(text, source_event_type, options, error)
                         : fail(error, "the options hold a NUL");
    free(text);
    if (!is_parsed || options->action == ACTION_START)
        return is_parsed;
    options_free(options);
    return fail(error, "these options do not start a profile");
}

JNIEXPORT jint JNICALL Java_sampler_Agent_start(JNIEnv *jni, jclass agent, jbyteArray text) {
    struct options options = {0};
    struct error error;
    if (!parse(jni, text, &options, &error)) {
        throw_failure(jni, agent, true, &error);
        return 0;
    }
    uint32_t session = 0;
    if (options_open_log(&options, &error) && open_sampling(jni, options.backend, &error))
        session = session_start(&options, &error);
    options_free(&options);
    if (!session)
        throw_failure(jni, agent, false, &error);
    return (jint)session;
}

/* For these two, session 0 is every session. */

JNIEXPORT void JNICALL Java_sampler_Agent_dump(JNIEnv *jni, jclass agent, jint session) {
    struct error error;
    if (!(session ? session_dump(session, &error) : session_dump_all(&error)))
        throw_failure(jni, agent, false, &error);
}

JNIEXPORT void JNICALL Java_sampler_Agent_stop(JNIEnv *jni, jclass agent, jint session) {
    struct error error;
    if (!(session ? session_stop(session, &error) : session_stop_all(&error)))
        throw_failure(jni, agent, false, &error);
}

/* sampler-otel.jar has SpanCells in a package of its own. */
#define SPAN_NATIVE(type, name, ...)                                                               \
    JNIEXPORT type JNICALL Java_sampler_otel_SpanCells_##name(__VA_ARGS__)                         \
        __attribute__((alias("Java_sampler_SpanCells_" #name)));                                   \
    JNIEXPORT type JNICALL Java_sampler_SpanCells_##name(__VA_ARGS__)

SPAN_NATIVE(jobject, open, JNIEnv *jni, jclass class) {
    (void)class;
    size_t size;
    void *cells =
        open_sampling(jni, BACKEND_AUTO, &(struct error){0}) ? span_cells_open(&size) : NULL;
    return cells ? (*jni)->NewDirectByteBuffer(jni, cells, (jlong)size) : NULL;
}

SPAN_NATIVE(jint, claimPlatform, JNIEnv *jni, jclass class, jlong id) {
    (void)jni, (void)class;
    return (jint)span_cells_claim_for_thread(lasting_slot(), id);
}

SPAN_NATIVE(jint, claimVirtual, JNIEnv *jni, jclass class, jlong id, jboolean may_open_level) {
    (void)jni, (void)class;
    return (jint)span_cells_claim_for_virtual_thread(id, may_open_level);
}

SPAN_NATIVE(void, releaseVirtual, JNIEnv *jni, jclass class, jint cell, jlong id) {
    (void)jni, (void)class;
    span_cells_release_from_virtual_thread(cell, id);
}

SPAN_NATIVE(void, endRequest, JNIEnv *jni, jclass class, jlong trace_high, jlong trace_low,
            jlong id, jlong duration, jstring name) {
    (void)class;
    if (capture_state.depth == 0)
        return;
    char text[3 * LONGEST_REQUEST_NAME + 1] = "";
    jsize length = (jsize)smaller((*jni)->GetStringLength(jni, name), LONGEST_REQUEST_NAME);
    (*jni)->GetStringUTFRegion(jni, name, 0, length, text);
    const struct request_end end = {
        {trace_high, trace_low}, id, clock_now(CLOCK_MONOTONIC), later(duration, 0)};
    request_ends_put(&end, text);
}

SPAN_NATIVE(void, reportLateStart, JNIEnv *jni, jclass class) {
    (void)jni, (void)class;
    notice_raise("otel", LOG_LEVEL_WARN,
                 "OpenTelemetry's context was in use before sampler-otel.jar was set up, so "
                 "requests are counted but have no samples; set it up earlier");
}
