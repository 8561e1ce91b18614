#include "agent/jvm/portable/asker.h"

#include "agent/base/own_thread.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/portable/java_threads.h"
#include "agent/jvm/portable/judgement.h"
#include "support/clock.h"

#include <linux/futex.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BATCH_THREADS = 128,
    BATCH_QUESTIONS = 512,
    LOCAL_REFERENCES = BATCH_THREADS + 16,
    /* After a long stop of all threads, none follows for this many times its length. */
    REST_AFTER_STOP = 10,
};

/* Stopping one thread means waiting until it gets a core. Once that has made questions this late,
 * all threads are stopped at once. */
#define LATE (20 * MILLISECOND)
#define LONG_STOP (250 * MILLISECOND)
/* How long a reader waits: for an asker that is stuck in one call, and at all. */
#define LONGEST_STALL (500 * MILLISECOND)
#define LONGEST_WAIT SECOND
#define SHORT_TURN (100 * MICROSECOND)

/* Questions that one look at their threads answers. */
struct batch {
    size_t count;
    struct {
        struct channel *channel;
        size_t thread_index; /* BATCH_THREADS if the thread has left */
        _Alignas(struct question) char question[sizeof(struct question)];
    } entries[BATCH_QUESTIONS];
    size_t thread_count;
    jthread threads[BATCH_THREADS];
    pid_t tids[BATCH_THREADS];
    uint32_t depth;
};

static struct {
    struct channel channels[LANE_LIMIT];
    bool is_open[LANE_LIMIT];
    atomic_size_t channel_count;

    JavaVM *java_vm;
    jvmtiEnv *jvmti;
    jthreadGroup group;
    struct answerer *answerer;
    _Atomic int64_t busy_since; /* 0 while it sleeps */
    int64_t next_stop;
    sem_t has_started;
    atomic_bool has_failed;
} asker;

/* Without an answer, or room for it, the reader finds the question passed over. */
static void deliver(struct channel *channel, uint32_t number, struct answer *answer, size_t size) {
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

static void answer_with_names(JNIEnv *jni, struct channel *channel,
                              const struct question *question) {
    size_t size = 0;
    struct answer *answer =
        judge_brought_stack(asker.answerer, jni, question, thread_of(jni, question), &size);
    deliver(channel, question->number, answer, size);
    ring_pop(&channel->questions);
}

/* False if the thread is not in the batch, and the batch takes no more. */
static bool place_thread(struct batch *batch, JNIEnv *jni, const struct question *question,
                         size_t most_threads, size_t *index) {
    for (*index = 0; *index < batch->thread_count; ++*index) {
        if (batch->tids[*index] == question->tid)
            return true;
    }
    if (batch->thread_count >= most_threads)
        return false;
    batch->tids[*index] = question->tid;
    if ((batch->threads[*index] = thread_of(jni, question)))
        batch->thread_count++;
    else
        *index = BATCH_THREADS;
    return true;
}

static void gather(struct batch *batch, JNIEnv *jni, size_t first_channel, size_t most_threads) {
    size_t channels = asker.channel_count;
    for (size_t i = 0; i < channels; i++) {
        struct channel *channel = &asker.channels[(first_channel + i) % channels];
        const struct question *question;
        size_t index;
        while (batch->count < BATCH_QUESTIONS && (question = next_question(channel)) &&
               !brings_frames(question) &&
               place_thread(batch, jni, question, most_threads, &index)) {
            batch->entries[batch->count].channel = channel;
            batch->entries[batch->count].thread_index = index;
            memcpy(batch->entries[batch->count++].question, question, sizeof *question);
            batch->depth = larger(batch->depth, question->depth);
            ring_pop(&channel->questions);
        }
    }
}

static void take_stacks(const struct batch *batch) {
    int64_t start = clock_now(CLOCK_MONOTONIC);
    inspector_take_many(answerer_inspector(asker.answerer), batch->threads, batch->thread_count,
                        batch->depth);
    int64_t took = clock_now(CLOCK_MONOTONIC) - start;
    if (batch->thread_count > 1 && took > LONG_STOP)
        asker.next_stop = start + (REST_AFTER_STOP + 1) * took;
}

static void answer_with_stacks(JNIEnv *jni, size_t first_channel, size_t most_threads) {
    static struct batch batch;
    struct inspector *inspector = answerer_inspector(asker.answerer);
    batch.count = batch.thread_count = batch.depth = 0;
    gather(&batch, jni, first_channel, most_threads);
    take_stacks(&batch);
    /* Samples from a thread's way to its safepoint belong to that one, not to the one after it. */
    gather(&batch, jni, first_channel, 0);

    for (size_t i = 0; i < batch.count; i++) {
        const struct question *question = (const struct question *)batch.entries[i].question;
        size_t index = batch.entries[i].thread_index;
        jthread thread = index < batch.thread_count ? batch.threads[index] : NULL;
        struct raw_stack stack = thread ? inspector_fetch(inspector, index)
                                        : (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
        size_t size = 0;
        struct answer *answer =
            judge_later_stack(asker.answerer, jni, question, thread, stack, &size);
        deliver(batch.entries[i].channel, question->number, answer, size);
    }
    inspector_forget_many(inspector);
}

/* False if there was no question. */
static bool serve(JNIEnv *jni, size_t index) {
    struct channel *channel = &asker.channels[index];
    const struct question *question = next_question(channel);
    if (!question)
        return false;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    asker.busy_since = now;
    bool is_given_up = now - question->asked_at > LONGEST_WAIT;
    if (is_given_up || (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_failed(jni);
        deliver(channel, question->number, NULL, 0);
        ring_pop(&channel->questions);
        return true;
    }
    bool stops_all = now - question->asked_at > LATE && now >= asker.next_stop;
    if (brings_frames(question))
        answer_with_names(jni, channel, question);
    else
        answer_with_stacks(jni, index, stops_all ? BATCH_THREADS : 1);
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

/* Since Linux 6.12, a thread with short turns gets a core sooner after it wakes, though no more
 * time in all. A system call filter might punish the request with death. */
static void ask_for_short_turns(void) {
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t turn, deadline, period;
    } attributes = {0};
    if (prctl(PR_GET_SECCOMP) != 0 ||
        syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.turn = SHORT_TURN;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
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
    ask_for_short_turns();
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
