/* A hook holds nothing while the real function runs, so an exception or a longjmp() may pass it.
 * One hook can lead to another, as when calloc() calls malloc(), or another tool's hook lies
 * between two of ours. The outer one then finds that the thread's meter has moved, and does not
 * count again. */
#include "agent/sources/native_memory/hooks.h"

#include "agent/sources/native_memory/libraries.h"
#include "agent/sources/native_memory/mappings.h"
#include "agent/sources/native_memory/meter.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#define HOOK __attribute__((section("sampler_hooks"), noinline, aligned(CACHE_LINE))) static
#define PART_OF_HOOK __attribute__((always_inline)) static inline

enum {
    MOST_HOOKS = 24 /* of one shape: C++ alone has 12 kinds of `delete` */
};

typedef void *allocate_function(size_t first, size_t second, size_t third);
typedef int posix_memalign_function(void **result, size_t alignment, size_t size);
typedef void *realloc_function(void *old, size_t size, size_t flags);
typedef void free_function(void *block, size_t second, size_t third);
typedef void *mmap_function(void *wanted, size_t size, int access, int flags, int file, off_t at);
typedef int munmap_function(void *start, size_t size);
typedef void *dlsym_function(void *library, const char *name);

static _Alignas(CACHE_LINE) void *_Atomic targets[HOOK_SHAPE_COUNT][MOST_HOOKS];

/* A block that is listed at a new one's address was freed where no hook saw it. */
HOOK void *look_closer(struct meter *meter, void *block, size_t size) {
    block_forget(block);
    if (!meter_passes(meter, meter_left(meter), size))
        block_list(meter_sample(meter, size), block);
    return block;
}

PART_OF_HOOK void *count(struct meter *meter, int64_t left, void *block, size_t size) {
    if (UNLIKELY(!block || meter_left(meter) != left))
        return block;
    if (UNLIKELY(block_may_be_listed(block) || !meter_passes(meter, left, size)))
        return look_closer(meter, block, size);
    return block;
}

HOOK void *find_meter_and_allocate(size_t first, size_t second, size_t third, size_t size,
                                   allocate_function *real) {
    struct meter *meter = meter_of_thread();
    int64_t left = meter_left(meter);
    return count(meter, left, real(first, second, third), size);
}

/* With a call before the real one, it would have to save all its arguments. */
PART_OF_HOOK void *allocate(allocate_function *real, size_t size, size_t first, size_t second,
                            size_t third) {
    struct meter *meter = meter_at_hand();
    if (UNLIKELY(!meter))
        return find_meter_and_allocate(first, second, third, size, real);
    int64_t left = meter_left(meter);
    return count(meter, left, real(first, second, third), size);
}

PART_OF_HOOK int allocate_into(posix_memalign_function *real, void **result, size_t alignment,
                               size_t size) {
    struct meter *meter = meter_of_thread();
    int64_t left = meter_left(meter);
    int problem = real(result, alignment, size);
    if (problem == 0)
        count(meter, left, *result, size);
    return problem;
}

/* The old block is unlisted first, as another thread may get its address at once. */
PART_OF_HOOK void *resize(realloc_function *real, void *old, size_t size, size_t flags) {
    uint32_t number = UNLIKELY(block_may_be_listed(old)) ? block_unlist(old) : 0;
    struct meter *meter = meter_of_thread();
    int64_t left = meter_left(meter);
    void *block = real(old, size, flags);
    if (UNLIKELY(number) && !block && size)
        block_list(number, old);
    else if (UNLIKELY(number))
        block_end(number);
    return count(meter, left, block, size);
}

HOOK void forget_and_free(void *block, size_t second, size_t third, free_function *real) {
    block_forget(block);
    real(block, second, third);
}

PART_OF_HOOK void release(free_function *real, void *block, size_t second, size_t third) {
    if (UNLIKELY(block_may_be_listed(block)))
        forget_and_free(block, second, third, real);
    else
        real(block, second, third);
}

PART_OF_HOOK void count_mapping(struct meter *meter, void *start, size_t size) {
    size = align_up(size, getpagesize());
    mappings_add(start, size,
                 meter_passes(meter, meter_left(meter), size) ? 0 : meter_sample(meter, size));
}

/* What cannot be accessed only reserves addresses. */
HOOK void *map(mmap_function *real, void *wanted, size_t size, int access, int flags, int file,
               off_t at) {
    struct meter *meter = meter_of_thread();
    int64_t left = meter_left(meter);
    void *start = real(wanted, size, access, flags, file, at);
    if (start == MAP_FAILED || meter_left(meter) != left)
        return start;
    if (flags & MAP_ANONYMOUS && access != PROT_NONE)
        count_mapping(meter, start, size);
    else
        mappings_remove(start, size);
    return start;
}

HOOK int unmap(munmap_function *real, void *start, size_t size) {
    if ((uintptr_t)start % getpagesize() == 0)
        mappings_remove(start, size);
    return real(start, size);
}

HOOK void *remap(remap_function *real, void *old, size_t old_size, size_t size, int flags,
                 void *wanted) {
    bool was_anonymous;
    void *start = mappings_remap(real, old, old_size, size, flags, wanted, &was_anonymous);
    if (was_anonymous)
        count_mapping(meter_of_thread(), start, size);
    return start;
}

/* This is how Java's foreign function API and JNA reach malloc and free. */
HOOK void *look_up_hooked(void *library, const char *name, dlsym_function *real) {
    return libraries_hook_of(name, real(library, name));
}

/* A library is used through dlsym(), so that is the moment to hook it. Wrapping dlopen() would
 * change where libraries are searched for. */
PART_OF_HOOK void *look_up(dlsym_function *real, void *library, const char *name) {
    libraries_hook_new();
    if (library != RTLD_DEFAULT && library != RTLD_NEXT && libraries_is_hooked_name(name))
        return look_up_hooked(library, name, real);
    return real(library, name);
}

#define TARGET(shape, n) atomic_load_explicit(&targets[shape][n], memory_order_relaxed)

// NOLINTBEGIN(bugprone-macro-parentheses): these are definitions
#define DEFINE_COMMON_HOOKS(n)                                                                     \
    HOOK void *malloc_hook_##n(size_t size, size_t second, size_t third) {                         \
        return allocate(TARGET(HOOK_ALLOCATE, n), size, size, second, third);                      \
    }                                                                                              \
    HOOK void free_hook_##n(void *block, size_t second, size_t third) {                            \
        release(TARGET(HOOK_FREE, n), block, second, third);                                       \
    }

#define DEFINE_OTHER_HOOKS(n)                                                                      \
    HOOK void *memalign_hook_##n(size_t alignment, size_t size) {                                  \
        return allocate(TARGET(HOOK_ALLOCATE_ALIGNED, n), size, alignment, size, 0);               \
    }                                                                                              \
    HOOK void *calloc_hook_##n(size_t items, size_t size) {                                        \
        return allocate(TARGET(HOOK_CALLOC, n), (items * size), items, size, 0);                   \
    }                                                                                              \
    HOOK int posix_memalign_hook_##n(void **result, size_t alignment, size_t size) {               \
        return allocate_into(TARGET(HOOK_POSIX_MEMALIGN, n), result, alignment, size);             \
    }                                                                                              \
    HOOK void *realloc_hook_##n(void *old, size_t size, size_t flags) {                            \
        return resize(TARGET(HOOK_REALLOC, n), old, size, flags);                                  \
    }                                                                                              \
    HOOK void *mmap_hook_##n(void *wanted, size_t size, int access, int flags, int file,           \
                             off_t at) {                                                           \
        return map(TARGET(HOOK_MMAP, n), wanted, size, access, flags, file, at);                   \
    }                                                                                              \
    HOOK int munmap_hook_##n(void *start, size_t size) {                                           \
        return unmap(TARGET(HOOK_MUNMAP, n), start, size);                                         \
    }                                                                                              \
    HOOK void *mremap_hook_##n(void *old, size_t old_size, size_t size, int flags, void *wanted) { \
        return remap(TARGET(HOOK_MREMAP, n), old, old_size, size, flags, wanted);                  \
    }                                                                                              \
    HOOK void *dlsym_hook_##n(void *library, const char *name) {                                   \
        return look_up(TARGET(HOOK_DLSYM, n), library, name);                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
#define FEW(X) X(0) X(1) X(2) X(3) X(4) X(5)
#define MANY(X) FEW(X) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) X(16) X(17) X(18) \
    X(19) X(20) X(21) X(22) X(23)
#define LIST_COMMON_HOOKS(n) [HOOK_ALLOCATE][n] = malloc_hook_##n, [HOOK_FREE][n] = free_hook_##n,
#define LIST_OTHER_HOOKS(n)                                                                        \
    [HOOK_ALLOCATE_ALIGNED][n] = memalign_hook_##n, [HOOK_CALLOC][n] = calloc_hook_##n,            \
    [HOOK_POSIX_MEMALIGN][n] = posix_memalign_hook_##n, [HOOK_REALLOC][n] = realloc_hook_##n,      \
    [HOOK_MMAP][n] = mmap_hook_##n, [HOOK_MUNMAP][n] = munmap_hook_##n,                            \
    [HOOK_MREMAP][n] = mremap_hook_##n, [HOOK_DLSYM][n] = dlsym_hook_##n,

MANY(DEFINE_COMMON_HOOKS)
FEW(DEFINE_OTHER_HOOKS)

static void *const hooks[HOOK_SHAPE_COUNT][MOST_HOOKS] = {
    MANY(LIST_COMMON_HOOKS) FEW(LIST_OTHER_HOOKS)
};
// clang-format on

void *hook_for(enum hook_shape shape, void *function) {
    for (size_t i = 0; i < MOST_HOOKS && hooks[shape][i]; i++) {
        void *target = targets[shape][i];
        if ((!target && atomic_compare_exchange_strong(&targets[shape][i], &target, function)) ||
            target == function)
            return hooks[shape][i];
    }
    return NULL;
}

void *hook_target(enum hook_shape shape, const void *hook) {
    for (size_t i = 0; i < MOST_HOOKS; i++) {
        if (hooks[shape][i] == hook)
            return targets[shape][i];
    }
    return NULL;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
extern const char __start_sampler_hooks[], __stop_sampler_hooks[];

uintptr_t hooks_start(void) {
    return (uintptr_t)__start_sampler_hooks;
}

size_t hooks_size(void) {
    return (size_t)(__stop_sampler_hooks - __start_sampler_hooks);
}

static void *tell_caller(void *library, const char *name) {
    (void)library, (void)name;
    return __builtin_extract_return_addr(__builtin_return_address(0));
}

bool hooks_can_wrap_dlsym(void) {
    dlsym_function *volatile hook = hook_for(HOOK_DLSYM, tell_caller);
    uintptr_t caller = (uintptr_t)hook(RTLD_NEXT, "");
    return caller - hooks_start() >= hooks_size();
}
