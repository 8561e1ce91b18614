/* The C side of Hostile.java. */
#include <alloca.h>
#include <errno.h>
#include <jvmti.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define NATIVE(type, name, ...)                                                                    \
    JNIEXPORT type JNICALL Java_Hostile_##name(                                                    \
        JNIEnv *jni __attribute__((unused)), jclass class __attribute__((unused)), ##__VA_ARGS__)

static JavaVM *java_vm;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void)reserved;
    java_vm = vm;
    return JNI_VERSION_1_6;
}

static void require(bool condition) {
    if (!condition)
        abort();
}

static size_t page_size(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

static char *map(size_t size, int protection) {
    char *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED);
    return memory;
}

__attribute__((noinline)) static uint64_t spin(int turns) {
    volatile uint64_t value = 1;
    for (int i = 0; i < turns; i++)
        value = value * 3 + 1;
    return value;
}

NATIVE(jint, redefine, jclass edited, jbyteArray class_file) {
    static jvmtiEnv *jvmti;
    if (!jvmti) {
        require((*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_2) == JNI_OK);
        (*jvmti)->AddCapabilities(jvmti, &(jvmtiCapabilities){.can_redefine_classes = 1});
    }
    jint size = (*jni)->GetArrayLength(jni, class_file);
    jbyte *bytes = alloca((size_t)size);
    (*jni)->GetByteArrayRegion(jni, class_file, 0, size, bytes);
    const jvmtiClassDefinition definition = {edited, size, (const unsigned char *)bytes};
    return (*jvmti)->RedefineClasses(jvmti, 1, &definition);
}

NATIVE(jint, useStack, jint kibibytes) {
    volatile char *room = alloca((size_t)kibibytes * 1024 + 1);
    room[0] = (char)kibibytes;
    spin(20000);
    return room[0];
}

static void *attach_often(void *visited) {
    for (int i = 0; i < 4; i++) {
        JNIEnv *jni;
        require((*java_vm)->AttachCurrentThread(java_vm, (void **)&jni, NULL) == JNI_OK);
        jmethodID visit = (*jni)->GetStaticMethodID(jni, visited, "visit", "()V");
        (*jni)->CallStaticVoidMethod(jni, visited, visit);
        require(!(*jni)->ExceptionCheck(jni));
        (*java_vm)->DetachCurrentThread(java_vm);
        spin(20000);
    }
    return NULL;
}

NATIVE(jint, attachThreads, jclass visited, jint count) {
    jobject shared = (*jni)->NewGlobalRef(jni, visited);
    for (int i = 0; i < count; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, attach_often, shared) == 0);
        pthread_join(thread, NULL);
    }
    (*jni)->DeleteGlobalRef(jni, shared);
    return count;
}

/* Counts down with its first argument as the frame pointer, and returns that. */
#if defined(__x86_64__)
#define WILD_CODE                                                                                  \
    "xchg %rdi, %rbp\n 1: dec %rsi\n jnz 1b\n xchg %rdi, %rbp\n mov %rdi, %rax\n ret\n"
#define FRAME_POINTER "%rbp"
#elif defined(__aarch64__)
#define WILD_CODE "mov x2, x29\n mov x29, x0\n 1: subs x1, x1, 1\n b.ne 1b\n mov x29, x2\n ret\n"
#define FRAME_POINTER "x29"
#elif defined(__i386__)
#define WILD_CODE                                                                                  \
    "mov %ebp, %edx\n mov 4(%esp), %ebp\n mov 8(%esp), %ecx\n 1: dec %ecx\n jnz 1b\n"              \
    "mov %ebp, %eax\n mov %edx, %ebp\n ret\n"
#define FRAME_POINTER "%ebp"
#elif defined(__powerpc64__)
#define WILD_CODE "mr 5, 31\n mr 31, 3\n 1: addic. 4, 4, -1\n bne 1b\n mr 31, 5\n blr\n"
#define FRAME_POINTER "31"
#elif defined(__arm__)
#define WILD_CODE ".arm\n mov r2, r7\n mov r7, r0\n 1: subs r1, #1\n bne 1b\n mov r7, r2\n bx lr\n"
#define FRAME_POINTER "r7"
#elif defined(__s390x__)
#define WILD_CODE "lgr %r1, %r11\n lgr %r11, %r2\n 1: brctg %r3, 1b\n lgr %r11, %r1\n br %r14\n"
#define FRAME_POINTER "%r11"
#elif defined(__riscv)
#define WILD_CODE "mv a2, s0\n mv s0, a0\n 1: addi a1, a1, -1\n bnez a1, 1b\n mv s0, a2\n ret\n"
#define FRAME_POINTER "s0"
#endif
typedef uintptr_t wild_function(uintptr_t frame_pointer, long turns);
__attribute__((visibility("hidden"))) wild_function without_unwind_data, with_false_unwind_data;
__asm__(".pushsection .text\n.balign 16\n"
        "without_unwind_data:\n" WILD_CODE ".balign 64\n"
        "with_false_unwind_data:\n.cfi_startproc\n.cfi_def_cfa " FRAME_POINTER ", 16\n" WILD_CODE
        ".cfi_endproc\n.popsection");

NATIVE(jlong, runWildFrames) {
    char *forbidden = map(page_size(), PROT_NONE);
    char *generated = map(page_size(), PROT_READ | PROT_WRITE | PROT_EXEC);
    memcpy(generated, (const void *)without_unwind_data, 64);
    __builtin___clear_cache(generated, generated + 64);
    wild_function *const functions[] = {without_unwind_data, with_false_unwind_data,
                                        (wild_function *)generated};
    volatile uintptr_t circle[2] = {(uintptr_t)circle, (uintptr_t)with_false_unwind_data + 8};
    const uintptr_t pointers[] = {
        0, 7, UINTPTR_MAX - 7, UINTPTR_MAX / 2 + 1, (uintptr_t)forbidden, (uintptr_t)circle};
    jlong kept = 0;
    for (size_t i = 0; i < 600; i++) {
        uintptr_t pointer = i % 2 ? (uintptr_t)circle + 8 * i : pointers[i / 6 % 6];
        kept += functions[i / 2 % 3](pointer, 20000) == pointer;
    }
    munmap(generated, page_size());
    munmap(forbidden, page_size());
    return kept;
}

static uint64_t coroutine_sum;

static void coroutine(void) {
    coroutine_sum += spin(200000);
}

/* The stack has `room` bytes, between two pages that may not be touched. */
static void run_coroutine(size_t room) {
    size_t inner = (room + page_size() - 1) / page_size() * page_size();
    char *memory = map(inner + 2 * page_size(), PROT_NONE);
    require(mprotect(memory + page_size(), inner, PROT_READ | PROT_WRITE) == 0);
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = memory + page_size(), .ss_size = room};
    callee.uc_link = &caller;
    makecontext(&callee, coroutine, 0);
    swapcontext(&caller, &callee);
    munmap(memory, inner + 2 * page_size());
}

/* Any handler needs room for the kernel's frame. Go's threads have less, and a signal stack. */
NATIVE(jlong, runOnOwnStacks) {
    size_t kernel_frame = getauxval(AT_MINSIGSTKSZ) ? getauxval(AT_MINSIGSTKSZ) : 5120;
    coroutine_sum = 0;
    for (size_t spare = 2048; spare < 40000; spare += 1008)
        run_coroutine(kernel_frame + spare);

    size_t size = 32768;
    char *memory = map(page_size() + size, PROT_READ | PROT_WRITE);
    require(mprotect(memory, page_size(), PROT_NONE) == 0);
    require(sigaltstack(&(stack_t){.ss_sp = memory + page_size(), .ss_size = size}, NULL) == 0);
    for (int i = 0; i < 10; i++)
        run_coroutine(1024);
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, page_size() + size);
    return (jlong)coroutine_sum;
}

static struct sigaction previous_handler;
static char *trap_page;
static sigjmp_buf after_trap;

/* As a WebAssembly run-time does: it takes the faults in its own memory, and passes on the rest. */
static void on_fault(int signal, siginfo_t *info, void *context) {
    if (info->si_addr != trap_page) {
        require(previous_handler.sa_flags & SA_SIGINFO);
        previous_handler.sa_sigaction(signal, info, context);
        return;
    }
    spin(2000);
    siglongjmp(after_trap, 1);
}

NATIVE(jint, catchOwnFaults) {
    if (!trap_page) {
        trap_page = map(page_size(), PROT_NONE);
        const struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
        require(sigaction(SIGSEGV, NULL, &previous_handler) == 0);
        require(sigaction(SIGSEGV, &action, NULL) == 0);
    }
    volatile jint caught = 0;
    for (volatile int i = 0; i < 2000; i++) {
        if (sigsetjmp(after_trap, 1) == 0)
            *(volatile char *)trap_page = 1;
        else
            caught++;
    }
    return caught;
}

NATIVE(jint, forkChildren) {
    jint sum = 0;
    for (int i = 0; i < 3; i++) {
        pid_t child = fork();
        require(child >= 0);
        if (child == 0) {
            spin(200000);
            if (i == 0)
                execl("/bin/sh", "sh", "-c", "exit 5", NULL);
            _exit(7);
        }
        int status;
        while (waitpid(child, &status, 0) < 0)
            require(errno == EINTR);
        sum += WIFEXITED(status) ? WEXITSTATUS(status) : 1000;
    }
    return sum;
}
