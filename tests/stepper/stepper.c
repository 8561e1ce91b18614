/* An agent that single-steps Java threads in short bursts, and walks the stack at every
 * instruction. Sampling seldom lands in a prologue or an adapter; this lands in all of them.
 *
 *     java -agentpath:libstepper.so=FILE ...
 *
 * FILE gets collapsed stacks as with `lines,ann`, each counted once for every distinct instruction
 * that showed it. FILE.code gets the machine code at which each incomplete walk began. */
#include "agent/base/fault_guard.h"
#include "agent/jvm/hotspot/hotspot.h"
#include "agent/profile/frame_names.h"
#include "arch/host.h"
#include "support/clock.h"
#include "support/hash.h"
#include "support/thread_id.h"
#include "walker/hotspot/layout.h"
#include "walker/walker.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    TRAP_FLAG = 0x100,
    BURST_STEPS = 250,
    NATIVE_STEPS = 40,
    SEEN_SLOTS = 1 << 22,
    CODE_SHOWN = 96
};
#define PAUSE (2 * MILLISECOND)
#define LOG_CAPACITY ((size_t)1 << 30)

struct step {
    size_t size;
    uintptr_t pc;
    uint8_t code[CODE_SHOWN];
    unsigned char trace[];
};

static struct hotspot *vm;
static struct modules *modules;
static struct walker *walker;
static char *path;
static unsigned char *step_log;
static size_t log_size;
static uint64_t seen[SEEN_SLOTS];
static size_t seen_count;
static atomic_flag is_walking = ATOMIC_FLAG_INIT;
static atomic_bool is_over;
static pthread_t updater;

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    struct hotspot_thread description;
    timer_t timer;
    int steps_left;
    int native_steps;
} self;

static bool is_new(const struct trace *trace, uintptr_t pc) {
    uint64_t hash =
        hash_word(hash_bytes(trace->pieces[1].bytes, trace->pieces[1].size) + trace->end) ^ pc;
    for (size_t at = hash; seen[at % SEEN_SLOTS] != hash; at++) {
        if (seen[at % SEEN_SLOTS] == 0) {
            seen[at % SEEN_SLOTS] = hash;
            return ++seen_count < SEEN_SLOTS / 2;
        }
    }
    return false;
}

static void walk(const void *context) {
    struct registers registers;
    host_registers_from_context(context, &registers);
    struct walk_request request = {
        .registers = &registers,
        .stack = {self.description.stack_low, self.description.stack_high, 0, false},
        .vm_thread = self.description.vm_thread,
        .max_depth = 2048,
        .wants_lines = true,
    };
    struct trace trace;
    walker_walk(walker, &request, &trace);
    if (seen_count >= SEEN_SLOTS / 2 || !is_new(&trace, registers.pc) ||
        log_size + sizeof(struct step) + trace.size > LOG_CAPACITY)
        return;
    struct step *step = (struct step *)(step_log + log_size);
    step->pc = registers.pc;
    peek_bytes(registers.pc, step->code, sizeof step->code);
    for (size_t i = 0; i < COUNT_OF(trace.pieces); step->size += trace.pieces[i++].size)
        memcpy(step->trace + step->size, trace.pieces[i].bytes, trace.pieces[i].size);
    log_size += align_up(sizeof *step + step->size, sizeof(size_t));
    walker_trace_delivered(walker);
}

static void pause_before_next_burst(void) {
    self.steps_left = 0;
    if (self.description.vm_thread)
        timer_settime(self.timer, 0, &(struct itimerspec){.it_value = to_timespec(PAUSE)}, NULL);
}

/* A trap while signals are blocked would end the process, and only a system call can block them. */
static bool is_system_call(uintptr_t pc) {
    return peek16(pc) == 0x050f;
}

static void on_signal(int signal_number, siginfo_t *info, void *context) {
    (void)info;
    int saved_errno = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    uintptr_t pc = (uintptr_t)registers[REG_RIP];
    if (signal_number != SIGTRAP) {
        self.steps_left = BURST_STEPS;
        self.native_steps = 0;
    }
    registers[REG_EFL] &= ~TRAP_FLAG;
    if (self.steps_left > 0 && self.description.vm_thread && !is_over) {
        /* Time is better spent on generated code than deep inside the JVM. */
        struct native_site site;
        bool is_native = modules_lookup(modules, pc, &site) != NATIVE_NO_MODULE;
        self.native_steps = is_native ? self.native_steps + 1 : 0;
        if (self.native_steps == NATIVE_STEPS)
            self.steps_left = 1;
        if (!atomic_flag_test_and_set(&is_walking)) {
            walk(context);
            atomic_flag_clear(&is_walking);
        }
        if (--self.steps_left > 0 && !is_system_call(pc) &&
            !sigismember(&((ucontext_t *)context)->uc_sigmask, SIGTRAP))
            registers[REG_EFL] |= TRAP_FLAG;
        else
            pause_before_next_burst();
    }
    errno = saved_errno;
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
    event._sigev_un._tid = current_thread_id();
    struct hotspot_thread description;
    if (self.description.vm_thread || !hotspot_describe_thread(vm, jni, thread, &description) ||
        timer_create(CLOCK_MONOTONIC, &event, &self.timer) != 0)
        return;
    self.description = description;
    pause_before_next_burst();
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    (void)jvmti, (void)jni, (void)thread;
    if (self.description.vm_thread) {
        self.description.vm_thread = 0;
        timer_delete(self.timer);
    }
}

static void *update_modules(void *unused) {
    for (; !is_over; usleep(5000))
        modules_update(modules);
    return unused;
}

static void give_up(const char *why) {
    fprintf(stderr, "stepper: %s\n", why);
    _exit(1);
}

static void JNICALL on_init(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread) {
    struct error error;
    if (!hotspot_calibrate(vm, jvmti, jni, &error))
        give_up(error.text);
    fault_guard_install();
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaddset(&action.sa_mask, SIGPROF);
    sigaddset(&action.sa_mask, SIGTRAP);
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGPROF, &action, NULL);
    if (pthread_create(&updater, NULL, update_modules, NULL) != 0)
        give_up("no thread");
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_END, NULL);
    on_thread_start(jvmti, jni, thread);
}

/* Naming a native frame takes far longer than walking it. */
static void append_frame(const struct frame *frame, uint32_t generation, struct buffer *line) {
    static const char *const marks[FRAME_NATIVE + 1] = {[FRAME_INTERPRETED] = "_[0]",
                                                        [FRAME_C1] = "_[1]",
                                                        [FRAME_COMPILED] = "_[j]",
                                                        [FRAME_INLINED] = "_[i]"};
    static struct {
        uint64_t key;
        struct buffer name;
    } names[1 << 16];
    uint64_t key = frame->kind == FRAME_NATIVE
                       ? (uint64_t)frame->native.module << 32 | frame->native.offset
                       : (uint64_t)generation << 32 | frame->id;
    __auto_type known = &names[hash_word(key) % COUNT_OF(names)];
    if (known->key != key) {
        known->key = key;
        buffer_truncate(&known->name, 0);
        naming_append_frame(&(struct naming_style){0}, modules, frame, &known->name);
        if (frame_is_java(frame) && frame->line)
            buffer_printf(&known->name, ":%u", frame->line);
        if (marks[frame->kind])
            buffer_append_text(&known->name, marks[frame->kind]);
    }
    buffer_append(line, known->name.data, known->name.size);
}

static void spell(const struct stack *stack, uint32_t generation, struct buffer *line) {
    buffer_truncate(line, 0);
    if (stack->end != WALK_ROOT)
        naming_append_walk_end(stack->end, line);
    for (uint32_t i = stack->depth - stack->plumbing; i-- > 0;) {
        if (line->size > 0)
            buffer_append_byte(line, ';');
        if (stack->frames[i])
            append_frame(stack->frames[i], generation, line);
        else
            naming_append_walk_end(stack->gap, line);
    }
}

static void write_steps(FILE *stacks, FILE *code) {
    struct trace_reader *reader = trace_reader_new(host_cpu(), modules);
    struct buffer line = {0};
    for (size_t at = 0; reader && at < log_size;) {
        const struct step *step = (const struct step *)(step_log + at);
        at += align_up(sizeof *step + step->size, sizeof(size_t));
        struct stack stack;
        trace_reader_read(reader, step->trace, step->size, &stack);
        spell(&stack, trace_reader_generation(reader), &line);
        fprintf(stacks, "%s 1\n", line.data);
        if (stack.end == WALK_ROOT && stack.gap == WALK_CONTINUES)
            continue;
        fprintf(code, "%lx ", step->pc);
        for (size_t i = 0; i < sizeof step->code; i++)
            fprintf(code, "%02x", step->code[i]);
        fprintf(code, " %s\n", line.data);
    }
    buffer_free(&line);
    trace_reader_free(reader);
}

static void JNICALL on_death(jvmtiEnv *jvmti, JNIEnv *jni) {
    (void)jvmti, (void)jni;
    is_over = true;
    while (atomic_flag_test_and_set(&is_walking))
        usleep(100);
    pthread_join(updater, NULL);
    struct buffer code_path = {0};
    buffer_printf(&code_path, "%s.code", path);
    FILE *stacks = fopen(path, "w");
    FILE *code = code_path.failed ? NULL : fopen(code_path.data, "w");
    if (!stacks || !code)
        give_up("cannot write its files");
    write_steps(stacks, code);
    fclose(stacks);
    fclose(code);
    buffer_free(&code_path);
}

// NOLINTNEXTLINE(readability-non-const-parameter): JVMTI fixes the signature
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *options, void *reserved) {
    (void)reserved;
    struct error error;
    if (!(vm = hotspot_open(host_cpu(), java_vm, &error)))
        give_up(error.text);
    hotspot_enable_debug_info(vm->structs);
    jvmtiEnv *jvmti;
    step_log = mmap(NULL, LOG_CAPACITY, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (step_log == MAP_FAILED || !options || !(path = strdup(options)) ||
        !(modules = modules_new()) || !(walker = walker_new(host_cpu(), modules, vm)) ||
        (*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
        give_up("cannot start");
    jvmtiEventCallbacks callbacks = {.VMInit = on_init,
                                     .VMDeath = on_death,
                                     .ThreadStart = on_thread_start,
                                     .ThreadEnd = on_thread_end};
    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL);
    return JNI_OK;
}
