#include "agent/jvm/openj9/signal_stack.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* For the JVM's walker, and for its handling of a fault in there. */
    ROOMY = 48 << 10,
    /* OpenJ9 gives its threads at least twice this much. */
    SMALLEST_NATIVE_STACK = 128 << 10,
};

struct signal_stack *_Atomic new_signal_stacks;

static long map_anonymous(long size) {
    const long protection = PROT_READ | PROT_WRITE;
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK;
#if defined(SYS_mmap2)
    return syscall(SYS_mmap2, NULL, size, protection, flags, -1, 0L);
#elif defined(__s390x__) /* there the call takes its arguments in memory */
    return syscall(SYS_mmap, (const long[]){0, size, protection, flags, -1, 0});
#else
    return syscall(SYS_mmap, NULL, size, protection, flags, -1, 0L);
#endif
}

struct signal_stack *signal_stack_map(stack_t *description) {
    long mapping = map_anonymous(SIGNAL_STACK_MAPPING);
    if (mapping == -1)
        return NULL;
    if (syscall(SYS_mprotect, mapping, (size_t)SIGNAL_STACK_GUARD, PROT_NONE) != 0) {
        syscall(SYS_munmap, mapping, (size_t)SIGNAL_STACK_MAPPING);
        return NULL;
    }
    char *low = (char *)mapping + SIGNAL_STACK_GUARD;
    size_t size = SIGNAL_STACK_MAPPING - SIGNAL_STACK_GUARD - sizeof(struct signal_stack);
    *description = (stack_t){.ss_sp = low, .ss_size = size};
    return (struct signal_stack *)(low + size);
}

/* The kernel restores the alternate stack from the context, which would undo sigaltstack(). */
void signal_stack_install_on_return(ucontext_t *ucontext, pid_t tid) {
    if (LIKELY(ucontext->uc_stack.ss_size != 0))
        return;
    struct signal_stack *stack = signal_stack_map(&ucontext->uc_stack);
    if (!stack)
        return;
    stack->tid = tid;
    stack->next = new_signal_stacks;
    while (!atomic_compare_exchange_weak(&new_signal_stacks, &stack->next, stack)) {
    }
}

static size_t alternate_room(const ucontext_t *ucontext) {
    size_t room = (uintptr_t)__builtin_frame_address(0) - (uintptr_t)ucontext->uc_stack.ss_sp;
    return room < ucontext->uc_stack.ss_size ? room : 0;
}

bool signal_stack_is_roomy(const ucontext_t *ucontext) {
    return alternate_room(ucontext) >= ROOMY;
}

/* The C library keeps a thread's own variables just above its stack. */
bool signal_stack_is_native(const ucontext_t *ucontext) {
    return alternate_room(ucontext) > 0 ||
           (uintptr_t)&errno - (uintptr_t)__builtin_frame_address(0) < SMALLEST_NATIVE_STACK;
}
