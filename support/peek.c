#include "support/peek.h"

#include "support/hash.h"
#include "support/thread_id.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

/* The smallest page of any supported system: readability changes only at its multiples. */
enum {
    SMALLEST_PAGE = 4096,
    KERNEL_SIGSET_SIZE = 8,
    INVALID_HOW = -1,
    MOST_TRUSTED_RANGES = 16,
    COPY_SIZE = 512,
    COPY_COUNT = 64,
    MOST_REUSING_THREADS = 8,
};

struct listed_load {
    int32_t load;
    int32_t resume;
};

extern const struct listed_load __start_sampler_peeks[] __attribute__((visibility("hidden")));
extern const struct listed_load __stop_sampler_peeks[] __attribute__((visibility("hidden")));

HOT_DATA atomic_bool peek_is_guarded, peek_call_is_guarded;
static atomic_bool kernel_will_not_copy;

/* Those in use come first. */
static struct trusted_range {
    _Atomic uintptr_t low;
    atomic_size_t size;
} trusted[MOST_TRUSTED_RANGES];

/* A handler has no thread-local storage, so a thread finds its copies by its thread pointer. */
static void *_Atomic owners[MOST_REUSING_THREADS];
static struct peek_copies {
    volatile bool is_closed; /* also during their use, which a handler may interrupt */
    pid_t pid;
    uintptr_t address[COPY_COUNT]; /* 0 in a free slot */
    unsigned char bytes[COPY_COUNT][COPY_SIZE];
} all_copies[MOST_REUSING_THREADS];

#if IN_GENERAL_TIER

static struct escape {
    void *_Atomic owner; /* a thread pointer */
    jmp_buf *_Atomic place;
} escapes[256];

static struct escape *find_escape(void *owner) {
    for (struct escape *escape = escapes; escape < escapes + COUNT_OF(escapes); escape++)
        if (atomic_load_explicit(&escape->owner, memory_order_relaxed) == owner)
            return escape;
    return NULL;
}

static struct escape *claim_escape(void) {
    for (struct escape *escape; (escape = find_escape(NULL));)
        if (atomic_compare_exchange_strong(&escape->owner, &(void *){NULL},
                                           current_thread_pointer()))
            return escape;
    return NULL;
}

/* A handler may interrupt one call and make another, which then borrows its slot. */
bool peek_call(void (*risky)(void *), void *argument) {
    struct escape *volatile borrowed = find_escape(current_thread_pointer());
    struct escape *volatile escape = borrowed ? borrowed : claim_escape();
    if (!escape)
        return false;
    jmp_buf place, *volatile outer = escape->place;
    volatile bool has_returned = false;
    if (_setjmp(place) == 0) {
        escape->place = &place;
        risky(argument);
        has_returned = true;
    }
    escape->place = outer;
    if (!borrowed)
        escape->owner = NULL;
    return has_returned;
}

bool peek_recover(void *ucontext) {
    struct escape *escape = find_escape(current_thread_pointer());
    if (!escape || !escape->place)
        return false;
    /* One signal may ask for several walks, and a fault that is blocked kills the process. */
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &((ucontext_t *)ucontext)->uc_sigmask, NULL,
            KERNEL_SIGSET_SIZE);
    _longjmp(*escape->place, 1);
}

static bool load_succeeds(uintptr_t address) {
    (void)address;
    return false;
}

#else

bool peek_call(void (*risky)(void *), void *argument) {
    risky(argument);
    return true;
}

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

/* A load that faults leaves its register as it was, and no byte looks like this preset. */
static bool load_succeeds(uintptr_t address) {
    uint64_t value = UINT64_MAX;
    __asm__ volatile(PEEK_LISTED(PEEK_LOAD_8) : "+r"(value) : "r"(address) : "memory");
    return value != UINT64_MAX;
}

#endif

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

struct copy {
    uintptr_t address;
    void *destination;
    size_t size;
};

static void make_copy(void *argument) {
    const struct copy *copy = argument;
    copy_unchecked(copy->address, copy->destination, copy->size);
}

static bool copy_through_kernel(pid_t pid, uintptr_t address, void *destination, size_t size) {
    if (!atomic_load_explicit(&kernel_will_not_copy, memory_order_relaxed)) {
        struct iovec to = {destination, size};
        struct iovec from = {(void *)address, size};
        long copied = syscall(SYS_process_vm_readv, pid, &to, 1UL, &from, 1UL, 0UL);
        if (copied >= 0 || errno == EFAULT)
            return copied == (long)size;
        atomic_store_explicit(&kernel_will_not_copy, true, memory_order_relaxed);
    }
    /* The page may be unmapped just after the probe. */
    return page_is_readable(address) &&
           peek_call(make_copy, &(struct copy){address, destination, size});
}

void peek_trust_growing_range(uintptr_t low, size_t size) {
    struct trusted_range *range = trusted;
    for (uintptr_t taken = 0;
         !atomic_compare_exchange_strong(&range->low, &taken, low) && taken != low; taken = 0)
        if (++range == trusted + MOST_TRUSTED_RANGES)
            return;
    /* A binary search, which starts with the likely answer that nothing has changed. */
    size_t readable = range->size / SMALLEST_PAGE, end = size / SMALLEST_PAGE;
    for (size_t page = readable; readable < end; page = readable + (end - readable) / 2) {
        if (page_is_readable(low + page * SMALLEST_PAGE))
            readable = page + 1;
        else
            end = page;
    }
    range->size = readable * SMALLEST_PAGE;
}

static inline bool is_trusted(uintptr_t address, size_t size) {
    for (size_t i = 0; i < MOST_TRUSTED_RANGES; i++) {
        size_t known = trusted[i].size; /* before `low`, which is set first */
        uintptr_t low = trusted[i].low;
        if (low == 0)
            break;
        if (address - low < known && size <= known - (address - low))
            return true;
    }
    return false;
}

static struct peek_copies *own_copies(void) {
    for (size_t i = 0; i < MOST_REUSING_THREADS; i++)
        if (atomic_load_explicit(&owners[i], memory_order_relaxed) == current_thread_pointer())
            return &all_copies[i];
    return NULL;
}

static void set_closed(struct peek_copies *copies, bool is_closed) {
    atomic_signal_fence(memory_order_seq_cst);
    copies->is_closed = is_closed;
    atomic_signal_fence(memory_order_seq_cst);
}

struct peek_copies *peek_begin_reuse(void) {
    struct peek_copies *copies = own_copies();
    if (copies) {
        if (!copies->is_closed)
            memset(copies->address, 0, sizeof copies->address);
        return NULL;
    }
    for (size_t i = 0; i < MOST_REUSING_THREADS; i++) {
        void *nobody = NULL;
        if (atomic_compare_exchange_strong(&owners[i], &nobody, current_thread_pointer())) {
            copies = &all_copies[i];
            memset(copies->address, 0, sizeof copies->address);
            copies->pid = getpid();
            set_closed(copies, false);
            break;
        }
    }
    return copies;
}

void peek_end_reuse(struct peek_copies *copies) {
    if (copies) {
        set_closed(copies, true);
        owners[copies - all_copies] = NULL;
    }
}

void peek_stop_reuse(void) {
    struct peek_copies *copies = own_copies();
    if (copies)
        set_closed(copies, true);
}

/* The range lies within one page. */
static bool copy_unguarded(uintptr_t address, void *destination, size_t size) {
    if (is_trusted(address, size)) {
        copy_unchecked(address, destination, size);
        return true;
    }
    struct peek_copies *copies = own_copies();
    size_t offset = address % COPY_SIZE;
    uintptr_t start = address - offset;
    if (!copies || copies->is_closed || offset + size > COPY_SIZE || start == 0)
        return copy_through_kernel(getpid(), address, destination, size);
    set_closed(copies, true);
    size_t slot = hash_word(start) % COPY_COUNT;
    bool is_copied = copies->address[slot] == start ||
                     copy_through_kernel(copies->pid, start, copies->bytes[slot], COPY_SIZE);
    copies->address[slot] = is_copied ? start : 0;
    if (is_copied)
        memcpy(destination, copies->bytes[slot] + offset, size);
    set_closed(copies, false);
    return is_copied;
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
                  : copy_unguarded(from, to, piece)))
            break;
        done += piece;
    }
    return done;
}

uint64_t peek_unguarded(uintptr_t address, size_t size) {
    /* One load, as when guarded: another thread may be writing there. */
    if (is_trusted(address, size))
        return size == sizeof(uint8_t)    ? peek_load8(address)
               : size == sizeof(uint16_t) ? peek_load16(address)
               : size == sizeof(uint32_t) ? peek_load32(address)
                                          : peek_load64(address);
    uint64_t value = 0;
    size_t low_end = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? sizeof value - size : 0;
    return peek_bytes(address, (char *)&value + low_end, size) == size ? value : 0;
}
