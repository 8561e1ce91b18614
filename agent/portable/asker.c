#include "agent/portable/asker.h"

#include "agent/jvm.h"
#include "agent/own_thread.h"
#include "agent/portable/java_threads.h"
#include "support/clock.h"
#include "walker/portable/splice.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BATCH_LIMIT = 128,
    LOCAL_REFERENCES = 2 * BATCH_LIMIT + 16,
};

/* Stopping one thread means waiting until it gets a core. Once that has made questions this late,
 * all threads are stopped at once. */
#define LATE (20 * MILLISECOND)
/* How long a reader waits: for an asker that is stuck in one call, and at all. */
#define LONGEST_STALL (500 * MILLISECOND)
#define LONGEST_WAIT SECOND

struct pending {
    struct channel *channel;
    const struct question *question;
};

static struct {
    JavaVM *java_vm;
    jvmtiEnv *jvmti;
    jthreadGroup group;
    struct answerer *answerer;
    _Atomic int64_t busy_since; /* 0 while it sleeps */
    atomic_bool has_failed;
    sem_t has_started;

    struct channel channels[LANE_LIMIT];
    bool is_open[LANE_LIMIT];
    atomic_size_t channel_count;
} asker;

/* Only a native method can put a thread to sleep for long, so others save the system calls. */
static bool has_gone_to_sleep(const struct answer *answer, pid_t tid) {
    if (answer->depth == 0 || !frame_is_native_method(answer->frames[0]))
        return false;
    char text[128];
    (void)snprintf(text, sizeof text, "/proc/self/task/%d/stat", tid);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") S", 3) == 0;
}

/* Without an answer, or room for it, the reader finds the question passed over. */
static void deliver(struct pending pending, struct answer *answer, size_t size) {
    struct channel *channel = pending.channel;
    uint32_t number = pending.question->number;
    void *place = answer ? ring_reserve(&channel->answers, size) : NULL;
    if (place) {
        answer->number = number;
        memcpy(place, answer, size);
        ring_publish(&channel->answers);
        answerer_delivered(asker.answerer);
    }
    channel->last_answered = number;
    if (atomic_exchange(&channel->has_waiting_reader, false))
        syscall(SYS_futex, &channel->last_answered, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    asker.busy_since = clock_now(CLOCK_MONOTONIC);
}

static bool carries_virtual_thread(const struct answer *answer) {
    const struct frame *leaf = answer->depth > 0 ? answer->frames[0] : NULL;
    return leaf && strcmp(leaf->method->class_name, "jdk/internal/vm/Continuation") == 0;
}

/* JVMTI shows a carrier's own frames, and none of those that it is running. */
static struct answer *answer_for_carrier(JNIEnv *jni, const struct question *question,
                                         jthread carrier, size_t *size) {
    struct inspector *inspector = answerer_inspector(asker.answerer);
    jthread mounted = inspector_mounted_thread(inspector, carrier);
    struct raw_stack stack = {.end = WALK_NO_JAVA_FRAMES};
    jvmtiThreadInfo info = {0};
    if (mounted)
        stack = inspector_take(inspector, mounted, question->depth);
    if (mounted && question->wants_thread_name)
        (*asker.jvmti)->GetThreadInfo(asker.jvmti, mounted, &info);
    const char *name = info.name ? info.name : "";
    struct answer *answer = answerer_make(asker.answerer, jni, stack, question->wants_lines,
                                          mounted ? name : NULL, size);
    jvmti_free(asker.jvmti, info.name);
    (*jni)->DeleteLocalRef(jni, info.thread_group);
    (*jni)->DeleteLocalRef(jni, info.context_class_loader);
    (*jni)->DeleteLocalRef(jni, mounted);
    return answer;
}

/* `thread` is NULL if the stack was not taken from it just now. */
static void answer_with(JNIEnv *jni, struct pending pending, jthread thread,
                        struct raw_stack stack) {
    const struct question *question = pending.question;
    size_t size = 0;
    struct answer *answer =
        answerer_make(asker.answerer, jni, stack, question->wants_lines, NULL, &size);
    if (answer && thread && carries_virtual_thread(answer))
        answer = answer_for_carrier(jni, question, thread, &size);
    if (answer && !thread)
        answer->timing = JAVA_WITH_NATIVE;
    else if (answer)
        answer->timing = question->is_about_cpu_time && has_gone_to_sleep(answer, question->tid)
                             ? JAVA_AFTER_WORK
                             : JAVA_LATER;
    deliver(pending, answer, size);
}

static jthread thread_of(JNIEnv *jni, const struct question *question) {
    return java_threads_get(question->thread_number, question->tid, jni);
}

static bool brings_frames(const struct question *question) {
    return question->end != WALK_CONTINUES;
}

static const struct question *next_question(struct channel *channel) {
    size_t size;
    return ring_front(&channel->questions, &size);
}

static void answer_one(JNIEnv *jni, struct channel *channel, const struct question *question) {
    struct raw_stack stack = {.end = WALK_NO_JAVA_FRAMES};
    jthread thread = NULL;
    if (brings_frames(question))
        stack = (struct raw_stack){question->frames, question->depth, question->end};
    else if ((thread = thread_of(jni, question)))
        stack = inspector_take(answerer_inspector(asker.answerer), thread, question->depth);
    answer_with(jni, (struct pending){channel, question}, thread, stack);
    ring_pop(&channel->questions);
}

struct batch {
    size_t count;
    struct pending pending[BATCH_LIMIT];
    jthread thread_asked_about[BATCH_LIMIT]; /* NULL if it has left */
    _Alignas(struct question) char copies[BATCH_LIMIT][sizeof(struct question)];
    size_t thread_count;
    jthread threads[BATCH_LIMIT];
    uint32_t depth;
};

static void gather(struct batch *batch, JNIEnv *jni, struct channel *channel) {
    for (const struct question *question; batch->count < BATCH_LIMIT &&
                                          (question = next_question(channel)) &&
                                          !brings_frames(question);) {
        size_t at = batch->count++;
        batch->pending[at] =
            (struct pending){channel, memcpy(batch->copies[at], question, sizeof *question)};
        if ((batch->thread_asked_about[at] = thread_of(jni, question)))
            batch->threads[batch->thread_count++] = batch->thread_asked_about[at];
        batch->depth = larger(batch->depth, question->depth);
        ring_pop(&channel->questions);
    }
}

static void answer_many(JNIEnv *jni, size_t first_channel) {
    struct inspector *inspector = answerer_inspector(asker.answerer);
    struct batch batch = {0};
    size_t channels = asker.channel_count;
    for (size_t i = 0; i < channels; i++)
        gather(&batch, jni, &asker.channels[(first_channel + i) % channels]);
    /* Some JDKs crash on a list of one thread that is just ending. */
    bool are_many = batch.thread_count > 1;
    if (are_many)
        inspector_take_many(inspector, batch.threads, batch.thread_count, batch.depth);
    for (size_t i = 0, fetched = 0; i < batch.count; i++) {
        jthread thread = batch.thread_asked_about[i];
        struct raw_stack stack = {.end = WALK_NO_JAVA_FRAMES};
        if (thread)
            stack = are_many ? inspector_fetch(inspector, fetched++)
                             : inspector_take(inspector, thread, batch.depth);
        answer_with(jni, batch.pending[i], thread, stack);
    }
    inspector_forget_many(inspector);
}

/* False if there was no question. */
static bool serve(JNIEnv *jni, size_t index) {
    struct channel *channel = &asker.channels[index];
    const struct question *question = next_question(channel);
    if (!question)
        return false;
    int64_t now = asker.busy_since = clock_now(CLOCK_MONOTONIC);
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_failed(jni);
        deliver((struct pending){channel, question}, NULL, 0);
        ring_pop(&channel->questions);
        return true;
    }
    if (!brings_frames(question) && now - question->asked_at > LATE)
        answer_many(jni, index);
    else
        answer_one(jni, channel, question);
    jvm_failed(jni);
    (*jni)->PopLocalFrame(jni, NULL);
    return true;
}

static void sleep_until_called(void) {
    int awake = ASKER_AWAKE;
    asker.busy_since = 0;
    if (atomic_compare_exchange_strong(&asker_state, &awake, ASKER_ASLEEP))
        syscall(SYS_futex, &asker_state, FUTEX_WAIT_PRIVATE, ASKER_ASLEEP, NULL, NULL, 0);
    atomic_exchange(&asker_state, ASKER_AWAKE);
}

static void *run(void *unused) {
    sem_post(&asker.has_started);
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, "sampler stacks", asker.group};
    void *jni;
    if ((*asker.java_vm)->AttachCurrentThreadAsDaemon(asker.java_vm, &jni, &arguments) != JNI_OK) {
        asker.has_failed = true;
        if (jvm_is_live())
            log_warn("the JVM takes no thread of the agent's; stacks will lack their Java frames");
        return unused;
    }
    for (;;) {
        bool had_questions = false;
        for (size_t i = 0; i < asker.channel_count; i++)
            had_questions |= serve(jni, i);
        if (!had_questions)
            sleep_until_called();
    }
}

/* Applications count and wait for the threads in their own groups. */
static jthreadGroup system_group(JNIEnv *jni) {
    jint count;
    jthreadGroup *groups;
    if ((*asker.jvmti)->GetTopThreadGroups(asker.jvmti, &count, &groups) != JVMTI_ERROR_NONE)
        return NULL;
    jthreadGroup group = count > 0 ? (*jni)->NewGlobalRef(jni, groups[0]) : NULL;
    jvmti_free(asker.jvmti, groups);
    return group;
}

bool asker_start(JavaVM *java_vm, JNIEnv *jni, struct answerer *answerer, struct error *error) {
    asker.java_vm = java_vm;
    asker.jvmti = jvm_jvmti();
    asker.answerer = answerer;
    asker.group = system_group(jni);
    sem_init(&asker.has_started, 0, 0);
    pthread_t thread;
    int problem = own_thread_start(&thread, "sampler stacks", run, NULL);
    if (problem)
        return fail(error, "cannot start a thread: %s", strerror(problem));
    pthread_detach(thread);
    /* Until it runs it is not known as the agent's own, and would be given a timer. */
    while (sem_wait(&asker.has_started) != 0) {
    }
    return true;
}

static bool add_channel(struct channel *channel) {
    size_t size = (size_t)2 * CHANNEL_RING_SIZE;
    unsigned char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, size, MADV_NOHUGEPAGE);
    channel->questions.bytes = bytes;
    channel->answers.bytes = bytes + CHANNEL_RING_SIZE;
    channel->questions.capacity = channel->answers.capacity = CHANNEL_RING_SIZE;
    asker.channel_count++;
    return true;
}

struct channel *asker_open_channel(void) {
    size_t index = 0;
    while (index < LANE_LIMIT && asker.is_open[index])
        index++;
    if (index == LANE_LIMIT ||
        (index == asker.channel_count && !add_channel(&asker.channels[index])))
        return NULL;
    asker.is_open[index] = true;
    return &asker.channels[index];
}

void asker_close_channel(struct channel *channel) {
    if (channel)
        asker.is_open[channel - asker.channels] = false;
}

bool asker_await(struct channel *channel, uint32_t number, int64_t asked_at) {
    for (;;) {
        uint32_t answered = channel->last_answered;
        if ((int32_t)(answered - number) >= 0)
            return true;
        int64_t now = clock_now(CLOCK_MONOTONIC);
        int64_t busy_since = asker.busy_since;
        int64_t stall_left = (busy_since ? busy_since : now) + LONGEST_STALL - now;
        int64_t wait_left = asked_at + LONGEST_WAIT - now;
        if (asker.has_failed || stall_left <= 0 || wait_left <= 0)
            return false;
        struct timespec timeout = to_timespec(stall_left < wait_left ? stall_left : wait_left);
        channel->has_waiting_reader = true;
        syscall(SYS_futex, &channel->last_answered, FUTEX_WAIT_PRIVATE, answered, &timeout, NULL,
                0);
    }
}
