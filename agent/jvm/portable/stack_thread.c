#include "agent/jvm/portable/stack_thread.h"

#include "agent/base/budget.h"
#include "agent/base/notices.h"
#include "agent/jvm/attached_thread.h"
#include "agent/jvm/jvm.h"
#include "agent/jvm/portable/validation.h"
#include "support/clock.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BATCH_THREADS = 128,
    BATCH_REQUESTS = 512,
    LOCAL_REFERENCES = BATCH_THREADS + 16,
    /* After a long stop of all threads, none follows for this many times its length. */
    REST_AFTER_STOP = 10,
};

/* Stopping one thread means waiting until it gets a core. Once that has made requests this late,
 * all threads are stopped at once. */
#define LATE (20 * MILLISECOND)
#define LONG_STOP (250 * MILLISECOND)
/* How long a reader waits: for a stack thread that is stuck in one call, and at all. */
#define LONGEST_STALL (500 * MILLISECOND)
#define LONGEST_WAIT SECOND

/* Requests that are served by one look at their threads. */
struct batch {
    size_t count;
    struct {
        struct channel *channel;
        size_t thread_index; /* BATCH_THREADS if the thread has left */
        _Alignas(struct stack_request) char request[sizeof(struct stack_request)];
    } entries[BATCH_REQUESTS];
    size_t thread_count;
    jthread threads[BATCH_THREADS];
    pid_t tids[BATCH_THREADS];
    uint32_t depth;
};

static struct {
    struct channel *_Atomic channels; /* a list that only grows */
    struct jvmti_stacks *stacks;
    _Atomic int64_t busy_since; /* 0 while it sleeps */
    int64_t next_stop;
    atomic_bool is_gone;
} stack_thread;

/* Without a reply, or room for it, the reader finds the request passed over. */
static void deliver(struct channel *channel, uint32_t number, struct stack_reply *reply,
                    size_t size) {
    void *place = reply ? ring_reserve(&channel->replies, size) : NULL;
    if (place) {
        reply->number = number;
        memcpy(place, reply, size);
        ring_publish(&channel->replies);
        jvmti_stacks_delivered(stack_thread.stacks);
    }
    channel->last_served = number;
    if (atomic_exchange(&channel->has_waiting_reader, false))
        syscall(SYS_futex, &channel->last_served, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    stack_thread.busy_since = clock_now(CLOCK_MONOTONIC);
}

/* The reference that is being copied. Whoever would delete it meanwhile leaves that to the stack
 * thread, and does not wait: a debugger can suspend that thread too. */
static struct {
    pthread_mutex_t lock;
    jthread reference;
} borrowed = {.lock = PTHREAD_MUTEX_INITIALIZER};

jthread stack_thread_keep_reference(struct thread *thread, jthread reference) {
    pthread_mutex_lock(&borrowed.lock);
    jthread old = atomic_exchange(&thread->backend_state, reference);
    if (old == borrowed.reference)
        old = borrowed.reference = NULL;
    pthread_mutex_unlock(&borrowed.lock);
    return old;
}

/* A local reference, or NULL if the thread has left. */
static jthread thread_of(JNIEnv *jni, const struct stack_request *request) {
    const struct thread *thread = thread_at(request->thread_number);
    pthread_mutex_lock(&borrowed.lock);
    jthread kept = thread && thread->tid == request->tid ? thread->backend_state : NULL;
    borrowed.reference = kept;
    pthread_mutex_unlock(&borrowed.lock);
    if (!kept)
        return NULL;

    jthread copy = (*jni)->NewLocalRef(jni, kept);
    pthread_mutex_lock(&borrowed.lock);
    bool is_given_up = !borrowed.reference;
    borrowed.reference = NULL;
    pthread_mutex_unlock(&borrowed.lock);
    if (is_given_up)
        (*jni)->DeleteGlobalRef(jni, kept);
    return copy;
}

static bool brings_frames(const struct stack_request *request) {
    return request->end != WALK_CONTINUES;
}

static const struct stack_request *next_request(struct channel *channel) {
    size_t size;
    return ring_front(&channel->requests, &size);
}

static void reply_with_names(JNIEnv *jni, struct channel *channel,
                             const struct stack_request *request) {
    size_t size = 0;
    struct stack_reply *reply =
        validate_async_stack(stack_thread.stacks, jni, request, thread_of(jni, request), &size);
    deliver(channel, request->number, reply, size);
    ring_pop(&channel->requests);
}

/* False if the thread is not in the batch, and the batch takes no more. */
static bool place_thread(struct batch *batch, JNIEnv *jni, const struct stack_request *request,
                         size_t most_threads, size_t *index) {
    for (*index = 0; *index < batch->thread_count; ++*index) {
        if (batch->tids[*index] == request->tid)
            return true;
    }
    if (batch->thread_count >= most_threads)
        return false;
    batch->tids[*index] = request->tid;
    if ((batch->threads[*index] = thread_of(jni, request)))
        batch->thread_count++;
    else
        *index = BATCH_THREADS;
    return true;
}

static void gather(struct batch *batch, JNIEnv *jni, struct channel *first_channel,
                   size_t most_threads) {
    struct channel *channel = first_channel;
    do {
        const struct stack_request *request;
        size_t index;
        while (batch->count < BATCH_REQUESTS && (request = next_request(channel)) &&
               !brings_frames(request) && place_thread(batch, jni, request, most_threads, &index)) {
            batch->entries[batch->count].channel = channel;
            batch->entries[batch->count].thread_index = index;
            memcpy(batch->entries[batch->count++].request, request, sizeof *request);
            batch->depth = larger(batch->depth, request->depth);
            ring_pop(&channel->requests);
        }
        channel = channel->next ? channel->next : stack_thread.channels;
    } while (channel != first_channel);
}

static void take_stacks(const struct batch *batch) {
    int64_t start = clock_now(CLOCK_MONOTONIC);
    jvmti_stacks_take_many(stack_thread.stacks, batch->threads, batch->thread_count, batch->depth);
    int64_t took = clock_now(CLOCK_MONOTONIC) - start;
    if (batch->thread_count > 1 && took > LONG_STOP)
        stack_thread.next_stop = start + (REST_AFTER_STOP + 1) * took;
}

static void reply_with_stacks(JNIEnv *jni, struct channel *first_channel, size_t most_threads) {
    static struct batch batch;
    struct jvmti_stacks *stacks = stack_thread.stacks;
    batch.count = batch.thread_count = batch.depth = 0;
    gather(&batch, jni, first_channel, most_threads);
    take_stacks(&batch);
    /* Samples from a thread's way to its safepoint belong to that one, not to the one after it. */
    gather(&batch, jni, first_channel, 0);

    for (size_t i = 0; i < batch.count; i++) {
        const struct stack_request *request =
            (const struct stack_request *)batch.entries[i].request;
        size_t index = batch.entries[i].thread_index;
        jthread thread = index < batch.thread_count ? batch.threads[index] : NULL;
        struct raw_stack stack = thread ? jvmti_stacks_fetch(stacks, index)
                                        : (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
        size_t size = 0;
        struct stack_reply *reply =
            validate_later_stack(stack_thread.stacks, jni, request, thread, stack, &size);
        deliver(batch.entries[i].channel, request->number, reply, size);
    }
    jvmti_stacks_forget_many(stacks);
}

/* False if there was no request. */
static bool serve(JNIEnv *jni, struct channel *channel) {
    const struct stack_request *request = next_request(channel);
    if (!request)
        return false;
    int64_t now = clock_now(CLOCK_MONOTONIC);
    stack_thread.busy_since = now;
    bool is_given_up = now - request->sent_at > LONGEST_WAIT;
    if (is_given_up || (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_failed(jni);
        deliver(channel, request->number, NULL, 0);
        ring_pop(&channel->requests);
        return true;
    }
    bool stops_all = now - request->sent_at > LATE && now >= stack_thread.next_stop;
    if (brings_frames(request))
        reply_with_names(jni, channel, request);
    else
        reply_with_stacks(jni, channel, stops_all ? BATCH_THREADS : 1);
    jvm_failed(jni);
    (*jni)->PopLocalFrame(jni, NULL);
    return true;
}

static void sleep_until_called(void) {
    int awake = STACK_THREAD_AWAKE;
    stack_thread.busy_since = 0;
    if (atomic_compare_exchange_strong(&stack_thread_state, &awake, STACK_THREAD_ASLEEP))
        syscall(SYS_futex, &stack_thread_state, FUTEX_WAIT_PRIVATE, STACK_THREAD_ASLEEP, NULL, NULL,
                0);
    atomic_exchange(&stack_thread_state, STACK_THREAD_AWAKE);
}

static void run(JNIEnv *jni) {
    while (!attached_threads_are_dismissed()) {
        bool had_requests = false;
        for (struct channel *channel = stack_thread.channels; channel; channel = channel->next)
            had_requests |= serve(jni, channel);
        if (!had_requests)
            sleep_until_called();
    }
    stack_thread.is_gone = true;
}

static void on_refusal(void) {
    stack_thread.is_gone = true;
    if (jvm_is_live())
        notice_raise("no_stack_thread", LOG_LEVEL_WARN,
                     "the JVM takes no thread of the agent's; stacks will lack their Java frames");
}

bool stack_thread_start(JNIEnv *jni, struct jvmti_stacks *stacks, struct error *error) {
    static struct attached_thread thread = {
        .name = "sampler stacks", .run = run, .wake = stack_thread_wake, .on_refusal = on_refusal};
    stack_thread.stacks = stacks;
    return attached_thread_start(&thread, jni, error);
}

struct channel *stack_thread_open_channel(bool is_small) {
    struct channel *channel = stack_thread.channels;
    while (channel && channel->is_open)
        channel = channel->next;
    if (!channel) {
        size_t capacity = ring_capacity_for(is_small ? 0 : budget_limit() / 64,
                                            LEAST_CHANNEL_RING_SIZE, CHANNEL_RING_SIZE);
        size_t size = 2 * capacity + sizeof *channel;
        unsigned char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (bytes == MAP_FAILED)
            return NULL;
        (void)madvise(bytes, size, MADV_NOHUGEPAGE); /* fails where there are none */
        channel = (struct channel *)(bytes + size) - 1;
        channel->requests.bytes = bytes;
        channel->replies.bytes = bytes + capacity;
        channel->requests.capacity = channel->replies.capacity = capacity;
        channel->next = stack_thread.channels;
        stack_thread.channels = channel;
    }
    channel->is_open = true;
    return channel;
}

bool stack_thread_await(struct channel *channel, uint32_t number, int64_t sent_at) {
    for (;;) {
        uint32_t served = channel->last_served;
        if ((int32_t)(served - number) >= 0)
            return true;
        int64_t now = clock_now(CLOCK_MONOTONIC);
        int64_t busy_since = stack_thread.busy_since;
        int64_t stall_left = (busy_since ? busy_since : now) + LONGEST_STALL - now;
        int64_t wait_left = sent_at + LONGEST_WAIT - now;
        if (stack_thread.is_gone || stall_left <= 0 || wait_left <= 0)
            return false;
        struct kernel_time timeout =
            to_kernel_time(stall_left < wait_left ? stall_left : wait_left);
        channel->has_waiting_reader = true;
        syscall(SYS_futex, &channel->last_served, FUTEX_WAIT_PRIVATE, served, &timeout, NULL, 0);
    }
}
