/* The handler's part. */
#include "agent/jvm/openj9/off_limits.h"
#include "agent/jvm/openj9/openj9.h"
#include "agent/jvm/openj9/signal_stack.h"
#include "agent/jvm/portable/channel.h"
#include "arch/host.h"
#include "support/clock.h"
#include "support/peek.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

atomic_int stack_thread_state;
async_walk_function *_Atomic async_walker;
struct off_limits off_limits;

enum {
    SMALLEST_PAGE = 4096,
    /* HotSpot's walker has large frames, and the JVM cannot survive their overflow. */
    HOTSPOT_WALKER_STACK = 32 << 10,
    CLEAR_OF_GUARD_PAGES = 512 << 10,
};

static bool has_room_for_hotspot(const struct thread *thread) {
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (here < thread->stack_high && here > thread->stack_low + CLEAR_OF_GUARD_PAGES)
        return true;
    for (uintptr_t below = SMALLEST_PAGE; below <= HOTSPOT_WALKER_STACK; below += SMALLEST_PAGE) {
        if (peek_probe(here - below) == EFAULT)
            return false;
    }
    return true;
}

static bool async_walk_is_possible(const struct portable_tracer *tracer,
                                   const struct trace_request *request) {
    if (!tracer->is_openj9)
        return (!IN_GENERAL_TIER || peek_call_is_guarded) && has_room_for_hotspot(request->thread);
    const ucontext_t *ucontext = request->ucontext;
    const struct registers *registers = request->walk.registers;
    const struct cpu *cpu = host_cpu();
    return CAN_TELL_COMPILED_JAVA && signal_stack_is_roomy(ucontext) &&
           !is_off_limits(registers->pc) &&
           was_in_compiled_java(request->thread, registers->value[cpu->fp],
                                registers->value[cpu->sp], &ucontext->uc_stack);
}

/* In place, and so from the end: on 32 bits ours are the larger. */
static void convert_frames(struct raw_frame *frames, size_t count) {
    while (count-- > 0) {
        struct async_frame given;
        memcpy(&given, (const char *)frames + count * sizeof given, sizeof given);
        frames[count] = (struct raw_frame){given.location, FRAME_JAVA, given.method};
    }
}

struct async_call {
    async_walk_function *walk;
    struct async_trace *trace;
    jint depth;
    void *ucontext;
};

static void call_walker(void *argument) {
    const struct async_call *call = argument;
    call->walk(call->trace, call->depth, call->ucontext);
}

/* Walks the calling thread. A stack without frames or an end is one that is to be taken later. */
static struct raw_stack async_walk(const struct portable_tracer *tracer,
                                   const struct trace_request *request, uint32_t depth) {
    async_walk_function *walk = async_walker;
    struct async_trace trace = {.env = request->walk.vm_thread,
                                .frames = (struct async_frame *)tracer->async_frames};
    if (!walk || !trace.env)
        return (struct raw_stack){.end = WALK_NO_JAVA_FRAMES};
    /* HotSpot can misread a half-built frame, and fault. OpenJ9 catches its own faults. */
    struct async_call call = {walk, &trace, (jint)depth, request->ucontext};
    if (tracer->is_openj9)
        call_walker(&call);
    else if (!peek_call(call_walker, &call))
        return (struct raw_stack){.end = WALK_UNKNOWN_FRAME};
    /* Outside Java code, a thread's frames stay as they are up to its next safepoint. */
    if (!tracer->is_openj9 && trace.depth <= ASYNC_COLLECTING &&
        trace.depth >= ASYNC_NOT_WALKABLE_OUTSIDE_JAVA)
        return (struct raw_stack){.depth = depth};
    if (trace.depth < 0)
        return (struct raw_stack){.end = WALK_UNKNOWN_FRAME};
    convert_frames(tracer->async_frames, trace.depth);
    return (struct raw_stack){tracer->async_frames, trace.depth,
                              (uint32_t)trace.depth < depth ? WALK_ROOT : WALK_TRUNCATED};
}

void stack_thread_wake(void) {
    if (atomic_exchange(&stack_thread_state, STACK_THREAD_CALLED) == STACK_THREAD_ASLEEP)
        syscall(SYS_futex, &stack_thread_state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

/* The request is only reserved here, so that a sample that is dropped asks nothing. */
static void request_java_frames(struct portable_tracer *tracer,
                                const struct trace_request *request) {
    uint32_t depth_limit = smaller(request->walk.max_depth, JAVA_DEPTH_LIMIT);
    struct raw_stack stack = {.depth = depth_limit};
    if (tracer->async_frames && request->ucontext && async_walk_is_possible(tracer, request))
        stack = async_walk(tracer, request, stack.depth);
    size_t size = stack.frames ? stack.depth * sizeof *stack.frames : 0;
    tracer->start.end = stack.end;
    if (stack.depth == 0)
        return;
    struct stack_request *sent = ring_reserve(&tracer->channel->requests, sizeof *sent + size);
    if (!sent) {
        tracer->start.end = WALK_OVERLOADED;
        return;
    }
    *sent = (struct stack_request){
        .number = ++tracer->last_number,
        .thread_number = request->thread->number,
        .tid = request->thread->tid,
        .depth = stack.depth,
        .depth_limit = depth_limit,
        .sent_at = clock_now(CLOCK_MONOTONIC),
        .end = stack.end,
        .wants_lines = request->walk.wants_lines,
        .wants_thread_name = request->walk.wants_virtual_thread_name,
        .is_cpu_sample = request->is_cpu_sample,
    };
    if (size)
        memcpy(sent->frames, stack.frames, size);
    tracer->start.java_part = JAVA_PART_REQUESTED;
    tracer->start.number = sent->number;
    tracer->start.sent_at = sent->sent_at;
}

static void walk_native_frames(struct portable_tracer *tracer, const struct trace_request *request,
                               struct trace *trace) {
    walker_walk(tracer->walker, &request->walk, trace);
    tracer->has_walked = true;
    /* To this walker, all generated code looks like a library whose rules are still to come. */
    trace->awaits_rules = false;
    memcpy(tracer->joined + sizeof tracer->start, trace->pieces[0].bytes, trace->pieces[0].size);
}

static void trace_in_handler(struct portable_tracer *tracer, const struct trace_request *request,
                             struct trace *trace) {
    if (request->thread->is_java)
        request_java_frames(tracer, request);
    bool needs_signal_stack = tracer->is_openj9 && request->ucontext;
    if (needs_signal_stack)
        signal_stack_install_on_return(request->ucontext, request->thread->tid);
    if (!needs_signal_stack || signal_stack_is_native(request->ucontext))
        walk_native_frames(tracer, request, trace);
}

static void trace_in_callback(struct portable_tracer *tracer, const struct trace_request *request,
                              struct trace *trace) {
    trace->pieces[1].bytes =
        tracer->reply_in_callback(tracer->callbacks, request, &trace->pieces[1].size);
    if (trace->pieces[1].bytes)
        tracer->start.java_part = JAVA_PART_FOLLOWS;
    else
        tracer->start.end = WALK_OVERLOADED;
    trace->size = trace->pieces[1].size;
}

void portable_trace(void *context, const struct trace_request *request, struct trace *trace) {
    struct portable_tracer *tracer = context;
    *trace = (struct trace){.end = WALK_ROOT};
    tracer->start = (struct trace_start){.channel = tracer->channel, .end = WALK_ROOT};
    tracer->has_walked = false;
    (request->walk.java_only ? trace_in_callback : trace_in_handler)(tracer, request, trace);

    memcpy(tracer->joined, &tracer->start, sizeof tracer->start);
    trace->pieces[0].bytes = tracer->joined;
    trace->pieces[0].size += sizeof tracer->start;
    trace->size += sizeof tracer->start;
}

void portable_trace_delivered(void *context) {
    struct portable_tracer *tracer = context;
    if (tracer->has_walked)
        walker_trace_delivered(tracer->walker);
    if (tracer->start.java_part == JAVA_PART_FOLLOWS) {
        tracer->keep_callback_reply(tracer->callbacks);
    } else if (tracer->start.java_part == JAVA_PART_REQUESTED) {
        ring_publish(&tracer->channel->requests);
        stack_thread_wake();
    }
}
