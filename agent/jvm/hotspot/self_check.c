/* A layout can be complete and still be misunderstood, so the walker is tried on stacks whose right
 * answer is known: a real one that JVMTI can see, and made-up ones in real compiled code. */
#include "agent/jvm/hotspot/hotspot.h"

#include "support/buffer.h"
#include "walker/hotspot/code_cache.h"
#include "walker/hotspot/methods.h"
#include "walker/walker.h"

enum {
    SHALLOWEST = 3,
    DEEPEST = 8,
    MOST_THREADS = 16,
    FEWEST_METHODS = 8, /* of each compiler */
    MOST_METHODS = 32,
    MOST_BLOBS = 4096, /* of each heap */
};

struct trial {
    const struct hotspot *vm;
    struct walker *walker;
    struct trace_reader *reader;
    struct buffer bytes;
    struct stack stack; /* of the last walk */
};

static bool trial_open(struct trial *trial, const struct hotspot *vm) {
    *trial = (struct trial){.vm = vm,
                            .walker = walker_new(vm->cpu, NULL, vm),
                            .reader = trace_reader_new(vm->cpu, NULL)};
    return trial->walker && trial->reader;
}

static void trial_close(struct trial *trial) {
    buffer_free(&trial->bytes);
    trace_reader_free(trial->reader);
    walker_free(trial->walker);
}

/* False if the walk says nothing about the layout. */
static bool trial_walk(struct trial *trial, struct walk_request request) {
    request.max_depth = 4 * DEEPEST;
    request.java_only = true;
    struct trace trace;
    walker_walk(trial->walker, &request, &trace);
    buffer_truncate(&trial->bytes, 0);
    for (size_t i = 0; i < COUNT_OF(trace.pieces); i++)
        buffer_append(&trial->bytes, trace.pieces[i].bytes, trace.pieces[i].size);
    if (trial->bytes.failed)
        return false;
    walker_trace_delivered(trial->walker);
    trace_reader_read(trial->reader, trial->bytes.data, trace.size, &trial->stack);
    return trial->stack.end != WALK_OVERLOADED && trial->stack.end != WALK_FROZEN_FRAMES;
}

static bool names_match(jvmtiEnv *jvmti, jmethodID method, const struct frame *frame) {
    char *name, *signature;
    if ((*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) != JVMTI_ERROR_NONE)
        return false;
    bool matches =
        strcmp(name, frame->method->name) == 0 && strcmp(signature, frame->method->signature) == 0;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    return matches;
}

/* JVMTI passes over some of the frames that Java hides. */
static bool stacks_match(jvmtiEnv *jvmti, const jvmtiFrameInfo *expected, jint count,
                         const struct stack *stack) {
    jint matched = 0;
    for (uint32_t i = 0; i < stack->depth && matched < count; i++) {
        const struct frame *frame = stack->frames[i];
        if (!frame || !frame_is_java(frame))
            continue;
        if (names_match(jvmti, expected[matched].method, frame))
            matched++;
        else if (!frame->method->is_hidden)
            return false;
    }
    return matched == count;
}

/* The walk starts from the thread's anchor, so it needs none of its registers. */
static enum hotspot_check check_thread(struct trial *trial, jvmtiEnv *jvmti, jthread java_thread,
                                       uintptr_t thread) {
    jvmtiFrameInfo expected[DEEPEST];
    jint count = 0;
    jvmtiError status = (*jvmti)->GetStackTrace(jvmti, java_thread, 0, DEEPEST, expected, &count);
    struct registers registers = {0};
    if (status != JVMTI_ERROR_NONE || count < SHALLOWEST ||
        !trial_walk(trial, (struct walk_request){.registers = &registers, .vm_thread = thread}))
        return HOTSPOT_CHECK_UNDECIDED;
    return stacks_match(jvmti, expected, count, &trial->stack) ? HOTSPOT_CHECK_PASSED
                                                               : HOTSPOT_CHECK_FAILED;
}

static bool is_waiting(jvmtiEnv *jvmti, jthread thread) {
    jint state;
    return (*jvmti)->GetThreadState(jvmti, thread, &state) == JVMTI_ERROR_NONE &&
           (state & JVMTI_THREAD_STATE_WAITING);
}

/* The JVM keeps a few threads waiting in Java. Any one may wake, or even end, while it is read, so
 * one match settles it, and one mismatch does not. */
static enum hotspot_check check_waiting_threads(struct trial *trial, jvmtiEnv *jvmti, JNIEnv *jni) {
    jint count;
    jthread *threads = hotspot_list_threads(jvmti, jni, &count);
    unsigned verdicts[HOTSPOT_CHECK_FAILED + 1] = {0};
    for (jint i = 0, tried = 0;
         i < count && tried < MOST_THREADS && !verdicts[HOTSPOT_CHECK_PASSED]; i++) {
        struct hotspot_thread thread;
        if (!is_waiting(jvmti, threads[i]) ||
            !hotspot_describe_thread(trial->vm, jni, threads[i], &thread))
            continue;
        verdicts[check_thread(trial, jvmti, threads[i], thread.vm_thread)]++;
        tried++;
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)threads);
    if (verdicts[HOTSPOT_CHECK_PASSED] > 0)
        return HOTSPOT_CHECK_PASSED;
    return verdicts[HOTSPOT_CHECK_FAILED] > 1 ? HOTSPOT_CHECK_FAILED : HOTSPOT_CHECK_UNDECIDED;
}

enum hotspot_check hotspot_check_stacks(const struct hotspot *vm, jvmtiEnv *jvmti, JNIEnv *jni,
                                        enum hotspot_witness witness, struct error *error) {
    enum hotspot_check result = HOTSPOT_CHECK_UNDECIDED;
    if ((*jni)->PushLocalFrame(jni, MOST_THREADS) != JNI_OK) {
        (*jni)->ExceptionClear(jni);
        return result;
    }
    struct trial trial;
    if (trial_open(&trial, vm))
        result = witness == HOTSPOT_CALLING_THREAD
                     ? check_thread(&trial, jvmti, NULL, hotspot_thread_of_env(vm, jni))
                     : check_waiting_threads(&trial, jvmti, jni);
    if (result == HOTSPOT_CHECK_FAILED)
        fail(error, "a stack walked by this JVM's layout differs from JVMTI's (%u frames, %s)",
             trial.stack.depth, walk_end_name(trial.stack.end));
    trial_close(&trial);
    (*jni)->PopLocalFrame(jni, NULL);
    return result;
}

/* Pretends that a thread's first call, to this method, was interrupted at its first instruction.
 * To name it and reach the root, the walker must read its debug information, follow its prologue,
 * and agree with the JVM about the size of its frame. */
static bool walks_from_entry(struct trial *trial, const struct blob *blob) {
    enum {
        SP = 16,
        FP = 32,
        CALL_WRAPPER = 36, /* all zeros: no Java frames lie below */
        WORDS = 64
    };
    const struct hotspot *vm = trial->vm;
    const struct cpu *cpu = vm->cpu;
    _Alignas(16) uintptr_t words[WORDS] = {0};
    struct position entry = {blob_part(blob, vm->code.code), (uintptr_t)&words[SP],
                             (uintptr_t)&words[FP]};
    words[FP + cpu->hotspot.call_wrapper_slot] = (uintptr_t)&words[CALL_WRAPPER];
    uintptr_t return_address = peek64(vm->interpreter.call_stub_return);
    if (cpu->lr == NO_REGISTER) {
        words[SP - 1] = return_address;
        entry.sp -= sizeof(uintptr_t);
    }
    struct registers registers = {0};
    registers_of_position(cpu, entry, &registers);
    if (cpu->lr != NO_REGISTER) {
        registers.value[cpu->lr] = return_address;
        registers.known |= UINT32_C(1) << cpu->lr;
    }
    struct walk_request request = {
        .registers = &registers,
        .stack = {.low = (uintptr_t)words, .high = (uintptr_t)(words + WORDS)}};
    if (!trial_walk(trial, request) || trial->stack.end != WALK_ROOT || trial->stack.depth == 0)
        return false;
    const struct frame *root = trial->stack.frames[trial->stack.depth - 1];
    return root && frame_is_java(root) &&
           method_is_named(vm, peek64(blob->start + vm->code.method), root->method->class_name,
                           root->method->name);
}

struct tally {
    unsigned tried, wrong;
};

/* Before JDK 20 a dead method stays until it is swept, and no longer says which method it was. */
static bool can_be_called(const struct hotspot *vm, const struct blob *blob) {
    enum {
        IN_USE = 0,
        ORDINARY_ENTRY = -1 /* the others take over a running loop */
    };
    return blob->kind == BLOB_COMPILED &&
           (vm->code.state == ABSENT || peek8(blob->start + vm->code.state) == IN_USE) &&
           (int32_t)peek32(blob->start + vm->code.entry_bytecode) == ORDINARY_ENTRY;
}

static void try_methods(struct trial *trial, size_t heap, struct tally *c1, struct tally *c2) {
    const struct hotspot *vm = trial->vm;
    struct blob blob = {0};
    for (unsigned count = 0; count < MOST_BLOBS && c1->tried + c2->tried < 2 * MOST_METHODS &&
                             blob_find_next(vm, heap, &blob);
         count++) {
        struct tally *tally = blob_is_from_c1(vm, &blob) ? c1 : c2;
        if (tally->tried == MOST_METHODS || !can_be_called(vm, &blob))
            continue;
        tally->tried++;
        tally->wrong += !walks_from_entry(trial, &blob);
    }
}

/* A method may be freed, or still be filled in, while it is tried. A wrong layout fails most. */
static enum hotspot_check verdict(struct tally tally) {
    if (tally.tried < FEWEST_METHODS)
        return HOTSPOT_CHECK_UNDECIDED;
    return tally.wrong > tally.tried / 2 ? HOTSPOT_CHECK_FAILED : HOTSPOT_CHECK_PASSED;
}

enum hotspot_check hotspot_check_compiled_code(const struct hotspot *vm, struct error *error) {
    struct tally c1 = {0}, c2 = {0};
    struct trial trial;
    bool is_open = trial_open(&trial, vm);
    for (size_t heap = 0; is_open && heap < MOST_CODE_HEAPS; heap++)
        try_methods(&trial, heap, &c1, &c2);
    trial_close(&trial);
    if (verdict(c1) != HOTSPOT_CHECK_FAILED && verdict(c2) != HOTSPOT_CHECK_FAILED)
        return verdict(c2); /* it comes last */
    fail(error, "this JVM's layout does not lead out of its compiled methods (%u of %u)",
         c1.wrong + c2.wrong, c1.tried + c2.tried);
    return HOTSPOT_CHECK_FAILED;
}
