#include "support/peek.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

/* The smallest page of any supported system: readability changes only at its multiples. */
enum {
    SMALLEST_PAGE = 4096,
    KERNEL_SIGSET_SIZE = 8,
    INVALID_HOW = -1
};

struct listed_load {
    int32_t load;
    int32_t resume;
};

extern const struct listed_load __start_sampler_peeks[] __attribute__((visibility("hidden")));
extern const struct listed_load __stop_sampler_peeks[] __attribute__((visibility("hidden")));

HOT_DATA atomic_bool peek_is_guarded;
static atomic_bool kernel_will_not_copy;

static uintptr_t absolute(const int32_t *relative) {
    return (uintptr_t)relative + (uintptr_t)(intptr_t)*relative;
}

bool peek_recover(void *ucontext) {
#if defined(__x86_64__)
    __auto_type pc = &((ucontext_t *)ucontext)->uc_mcontext.gregs[REG_RIP];
#else
    __auto_type pc = &((ucontext_t *)ucontext)->uc_mcontext.pc;
#endif
    size_t count = ((uintptr_t)__stop_sampler_peeks - (uintptr_t)__start_sampler_peeks) /
                   sizeof(struct listed_load);
    for (size_t i = 0; i < count; i++) {
        if (absolute(&__start_sampler_peeks[i].load) == (uintptr_t)*pc) {
            *pc = absolute(&__start_sampler_peeks[i].resume);
            return true;
        }
    }
    return false;
}

/* The kernel reads the set before it looks at `how`, so the error tells whether it could. */
int peek_probe(uintptr_t address) {
    return syscall(SYS_rt_sigprocmask, INVALID_HOW, address, NULL, KERNEL_SIGSET_SIZE) == 0 ? 0
                                                                                            : errno;
}

static bool page_is_readable(uintptr_t address) {
    uintptr_t page = address & ~(uintptr_t)(SMALLEST_PAGE - 1);
    return page != 0 && peek_probe(page) == EINVAL;
}

__attribute__((no_sanitize("address", "thread"))) static void
copy_unchecked(uintptr_t address, unsigned char *destination, size_t size) {
    for (size_t i = 0; i < size; i++)
        destination[i] = ((const volatile unsigned char *)address)[i];
}

static bool copy_through_kernel(uintptr_t address, void *destination, size_t size) {
    if (!atomic_load_explicit(&kernel_will_not_copy, memory_order_relaxed)) {
        struct iovec to = {destination, size};
        struct iovec from = {(void *)address, size};
        long copied = syscall(SYS_process_vm_readv, getpid(), &to, 1UL, &from, 1UL, 0UL);
        if (copied >= 0 || errno == EFAULT)
            return copied == (long)size;
        atomic_store_explicit(&kernel_will_not_copy, true, memory_order_relaxed);
    }
    if (!page_is_readable(address))
        return false;
    copy_unchecked(address, destination, size);
    return true;
}

/* A load that faults leaves its register as it was, and no byte looks like this preset. */
static bool load_succeeds(uintptr_t address) {
    uint64_t value = UINT64_MAX;
    __asm__ volatile(PEEK_LISTED(PEEK_LOAD_8) : "+r"(value) : "r"(address) : "memory");
    return value != UINT64_MAX;
}

static bool copy_guarded(uintptr_t address, unsigned char *destination, size_t size) {
    if (!load_succeeds(address))
        return false;
    size_t done = 0;
    for (; done + sizeof(uint64_t) <= size; done += sizeof(uint64_t)) {
        uint64_t word = peek64(address + done);
        memcpy(destination + done, &word, sizeof word);
    }
    for (; done < size; done++)
        destination[done] = peek8(address + done);
    return true;
}

HOT_CODE size_t peek_bytes(uintptr_t address, void *destination, size_t size) {
    size_t done = 0;
    while (done < size) {
        uintptr_t from = address + done;
        unsigned char *to = (unsigned char *)destination + done;
        size_t piece = smaller(size - done, SMALLEST_PAGE - from % SMALLEST_PAGE);
        if (!(atomic_load_explicit(&peek_is_guarded, memory_order_relaxed)
                  ? copy_guarded(from, to, piece)
                  : copy_through_kernel(from, to, piece)))
            break;
        done += piece;
    }
    return done;
}

uint64_t peek_through_kernel(uintptr_t address, size_t size) {
    uint64_t value = 0;
    return peek_bytes(address, &value, size) == size ? value : 0;
}
