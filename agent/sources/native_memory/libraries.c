/* No list of slots is kept, as a library may go at any time: each pass reads the relocations again,
 * inside dl_iterate_phdr(), where nothing can be unmapped. */
#include "agent/sources/native_memory/libraries.h"

#include "agent/base/notices.h"
#include "agent/base/own_thread.h"
#include "agent/sources/native_memory/hooks.h"
#include "agent/sources/native_memory/meter.h"
#include "support/clock.h"
#include "walker/elf/dynamic.h"
#include "walker/elf/imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* For libraries that are used without dlsym(). */
#define WATCH_PERIOD (250 * MILLISECOND)

enum {
    /* For slots that were bound late, or that another tool has taken. */
    WATCHES_PER_FULL_PASS = 8
};

static struct function {
    const char *name;
    enum hook_shape shape;
    void *real; /* as the loader binds it; NULL if it is left alone */
} functions[] = {
    {"malloc", HOOK_ALLOCATE, NULL},
    {"free", HOOK_FREE, NULL},
    {"calloc", HOOK_CALLOC, NULL},
    {"realloc", HOOK_REALLOC, NULL},
    {"posix_memalign", HOOK_POSIX_MEMALIGN, NULL},
    {"aligned_alloc", HOOK_ALLOCATE_ALIGNED, NULL},
    {"memalign", HOOK_ALLOCATE_ALIGNED, NULL},
    {"valloc", HOOK_ALLOCATE, NULL},
    {"pvalloc", HOOK_ALLOCATE, NULL},
    {"free_sized", HOOK_FREE, NULL},
    {"free_aligned_sized", HOOK_FREE, NULL},
    {"mmap", HOOK_MMAP, NULL},
    {"mmap64", HOOK_MMAP, NULL},
    {"munmap", HOOK_MUNMAP, NULL},
    {"mremap", HOOK_MREMAP, NULL},
    {"dlsym", HOOK_DLSYM, NULL},
    /* jemalloc's own. */
    {"mallocx", HOOK_ALLOCATE, NULL},
    {"rallocx", HOOK_REALLOC, NULL},
    {"dallocx", HOOK_FREE, NULL},
    {"sdallocx", HOOK_FREE, NULL},
#define OPERATORS(single, array, arguments, shape)                                                 \
    {single arguments, shape, NULL}, {                                                             \
        array arguments, shape, NULL                                                               \
    }
#define NEW(arguments) OPERATORS("_Znwm", "_Znam", arguments, HOOK_ALLOCATE)
#define DELETE(arguments) OPERATORS("_ZdlPv", "_ZdaPv", arguments, HOOK_FREE)
    NEW(""),
    NEW("RKSt9nothrow_t"),
    NEW("St11align_val_t"),
    NEW("St11align_val_tRKSt9nothrow_t"),
    DELETE(""),
    DELETE("m"),
    DELETE("RKSt9nothrow_t"),
    DELETE("St11align_val_t"),
    DELETE("mSt11align_val_t"),
    DELETE("St11align_val_tRKSt9nothrow_t"),
};

static struct {
    /* Taken inside the loader's locks, never around them. */
    pthread_mutex_t lock;
    /* A child that is forked during a pass would find the loader's list locked for ever. */
    pthread_mutex_t fork_lock;
    atomic_uint run; /* odd while libraries are to be hooked */
    pid_t pid;
    _Atomic uint64_t hooked_loads;
    /* With those that have gone. `hooked_loads` is not that on musl, which counts dlopen() calls.
     */
    _Atomic uint64_t hooked_libraries;
    atomic_bool has_left_out;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER, .fork_lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_on(void) {
    return state.run % 2;
}

static const struct function *find_function(const char *name) {
    /* Nearly all names of a large library are C++'s. */
    if (name[0] == '_' && !(name[1] == 'Z' && (name[2] == 'n' || name[2] == 'd')))
        return NULL;
    for (const struct function *at = functions; at < functions + COUNT_OF(functions); at++) {
        if (at->name[0] == name[0] && at->real && strcmp(at->name, name) == 0)
            return at;
    }
    return NULL;
}

static bool is_of_allocator(const struct function *function) {
    return function->shape <= HOOK_FREE;
}

static void *base_of(const void *address) {
    Dl_info library;
    return address && dladdr(address, &library) ? library.dli_fbase : NULL;
}

/* The usual `new` calls malloc, and is counted there. Only an allocator's own needs a hook. */
static void find_real_functions(void) {
    bool wraps_dlsym = hooks_can_wrap_dlsym();
    void *allocator = base_of(dlsym(RTLD_DEFAULT, "malloc"));
    for (struct function *at = functions; at < functions + COUNT_OF(functions); at++) {
        void *real = dlsym(RTLD_DEFAULT, at->name);
        bool is_wanted = at->shape == HOOK_DLSYM ? wraps_dlsym
                                                 : at->name[0] != '_' || base_of(real) == allocator;
        at->real = real && is_wanted && hook_for(at->shape, real) ? real : NULL;
    }
    (void)dlerror();
    if (!wraps_dlsym)
        notice_raise(
            "nativemem_late", LOG_LEVEL_INFO,
            "this build is not optimised, so nativemem misses a new library's first calls");
}

struct library {
    struct loaded_object object;
    bool is_libc, is_jvm, is_agent;
    bool is_examined, has_other_allocator;
};

static struct library describe(const struct dl_phdr_info *info) {
    struct library library = {.object.bias = info->dlpi_addr};
    struct layout *layout = &library.object.layout;
    uint64_t low = UINT64_MAX, high = 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        struct extent extent = {header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_DYNAMIC) {
            layout->dynamic = extent;
        } else if (header->p_type == PT_GNU_RELRO) {
            layout->relro = extent;
        } else if (header->p_type == PT_LOAD) {
            low = smaller(low, extent.start);
            high = larger(high, extent.start + extent.size);
        }
    }
    layout->whole = (struct extent){low, high - smaller(low, high)};
    const char *file = path_file_name(info->dlpi_name);
    library.is_libc = object_holds(&library.object, (uintptr_t)getauxval);
    library.is_jvm = strcmp(file, "libjvm.so") == 0 || strncmp(file, "libj9prt", 8) == 0;
    library.is_agent = object_holds(&library.object, hooks_start());
    return library;
}

/* The JVM maps its heap and its other reservations. The agent frees what others allocate for it. An
 * allocator takes memory only to hand it out, and a program that is not position-independent may
 * lend a function the address of its own stub. */
static bool is_to_be_hooked(const struct library *library, const struct function *function) {
    if (library->is_agent)
        return function->shape == HOOK_FREE;
    if (library->is_jvm && (function->shape == HOOK_MMAP || function->shape == HOOK_MREMAP))
        return false;
    return library->is_libc || !(object_holds(&library->object, (uintptr_t)functions[0].real) ||
                                 object_holds(&library->object, (uintptr_t)function->real));
}

/* NULL if the relocation is of no interest. */
static const struct function *find_slot(const struct library *library,
                                        const struct relocation *relocation,
                                        struct import *import) {
    const struct function *function = find_function(relocation->name);
    if (!function || relocation->slot % sizeof(void *) || !is_to_be_hooked(library, function))
        return NULL;
    *import = import_at(&library->object, relocation->slot);
    return function;
}

static void notice_other_allocator(void *argument, const struct relocation *relocation) {
    struct library *library = argument;
    struct import import;
    const struct function *function = find_slot(library, relocation, &import);
    if (!function || !is_of_allocator(function) || library->is_libc)
        return;
    void *value = *import.slot, *target = hook_target(function->shape, value);
    if (import.is_bound ? value && (target ? target : value) != function->real
                        : relocation->is_defined)
        library->has_other_allocator = true;
}

/* Then there is no telling what the loader would bind its lazy slots to. */
static bool has_other_allocator(struct library *library) {
    if (!library->is_examined)
        dynamic_visit_relocations(&library->object, notice_other_allocator, library);
    library->is_examined = true;
    return library->has_other_allocator;
}

/* What a call through the slot reaches; NULL if that is in doubt. Outside the loader's tables a
 * slot is a variable, which the library may have set to anything. */
static void *callee_of(struct library *library, const struct relocation *relocation,
                       const struct import *import, const struct function *function, void *value) {
    if (value == function->real)
        return value;
    /* Not yet relocated: a resolver can call dlsym() in the midst of dlopen(). */
    if (library->object.bias && extent_holds(library->object.layout.whole, (uintptr_t)value))
        return NULL;
    if (!object_holds(&library->object, (uintptr_t)value))
        return relocation->is_call || import->is_read_only ? value : NULL;
    bool is_lazy = relocation->is_call && !import->is_read_only &&
                   (library->is_libc || !relocation->is_defined);
    return is_lazy && !(is_of_allocator(function) && has_other_allocator(library)) ? function->real
                                                                                   : NULL;
}

static void hook_slot(void *library, const struct relocation *relocation) {
    struct import import;
    const struct function *function = find_slot(library, relocation, &import);
    if (!function)
        return;
    void *value = __atomic_load_n(import.slot, __ATOMIC_RELAXED);
    void *callee = callee_of(library, relocation, &import, function, value);
    if (!callee || hook_target(function->shape, value))
        return;
    void *hook = hook_for(function->shape, callee);
    if (!hook || (!import_replace(&import, value, hook) && *import.slot == value))
        state.has_left_out = true;
}

static void unhook_slot(void *library, const struct relocation *relocation) {
    struct import import;
    const struct function *function = find_slot(library, relocation, &import);
    void *value = function ? __atomic_load_n(import.slot, __ATOMIC_RELAXED) : NULL;
    void *target = value ? hook_target(function->shape, value) : NULL;
    if (target)
        import_replace(&import, value, target);
}

/* New libraries join the end of the loader's list. A pass is for those from `first` to before
 * `end`, as the list stood at `counts`. */
struct pass {
    struct loader_counts counts;
    uint64_t first, end, next;
};

static int count_library(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct pass *pass = argument;
    if (pass->end++ == 0)
        pass->counts = (struct loader_counts){info->dlpi_adds, info->dlpi_subs};
    return 0;
}

static int hook_library(struct dl_phdr_info *info, size_t size, void *argument) {
    (void)size;
    struct pass *pass = argument;
    uint64_t earliest_place = pass->next++;
    uint64_t latest_place = earliest_place + (info->dlpi_subs - pass->counts.unloads);
    if (latest_place >= pass->end || latest_place < pass->first)
        return 0;
    struct library library = describe(info);
    pthread_mutex_lock(&state.lock);
    if (is_on())
        dynamic_visit_relocations(&library.object, hook_slot, &library);
    pthread_mutex_unlock(&state.lock);
    return 0;
}

static int unhook_library(struct dl_phdr_info *info, size_t size, void *unused) {
    (void)size, (void)unused;
    struct library library = describe(info);
    pthread_mutex_lock(&state.lock);
    dynamic_visit_relocations(&library.object, unhook_slot, &library);
    pthread_mutex_unlock(&state.lock);
    return 0;
}

static void hold_off_forks(void) {
    pthread_mutex_lock(&state.fork_lock);
}

static void allow_forks(void) {
    pthread_mutex_unlock(&state.fork_lock);
}

/* A library is listed before it is relocated, and must not be touched then. dladdr() takes the lock
 * that dlopen() holds until it is done. */
static void hook_all_but(uint64_t earliest, bool holds_off_forks) {
    struct pass pass = {0};
    dl_iterate_phdr(count_library, &pass);
    pass.first = earliest - smaller(earliest, pass.counts.unloads);
    Dl_info unused;
    dladdr(&unused, &unused);
    if (holds_off_forks)
        hold_off_forks();
    dl_iterate_phdr(hook_library, &pass);
    if (holds_off_forks)
        allow_forks();
    if (loader_counts().unloads == pass.counts.unloads) {
        state.hooked_libraries = pass.end + pass.counts.unloads;
        state.hooked_loads = pass.counts.loads;
    }
}

void libraries_hook_new(void) {
    /* In a forked child, any lock may be held for ever. */
    if (!is_on() || getpid() != state.pid)
        return;
    int saved_errno = errno;
    if (loader_counts().loads != state.hooked_loads)
        hook_all_but(state.hooked_libraries, false);
    errno = saved_errno;
}

bool libraries_is_hooked_name(const char *name) {
    const struct function *function = is_on() ? find_function(name) : NULL;
    return function && function->shape != HOOK_DLSYM;
}

void *libraries_hook_of(const char *name, void *address) {
    const struct function *function = find_function(name);
    return function && address == function->real ? hook_for(function->shape, address) : address;
}

/* Not the drain thread's work, as it may wait for a library's constructors. */
static void *watch(void *argument) {
    unsigned run = (unsigned)(uintptr_t)argument;
    for (unsigned round = 1; state.run == run; round++) {
        if (round % WATCHES_PER_FULL_PASS == 0) {
            hook_all_but(0, true);
            meters_disown();
        } else if (loader_counts().loads != state.hooked_loads) {
            hook_all_but(state.hooked_libraries, true);
        }
        if (atomic_exchange(&state.has_left_out, false))
            notice_raise("nativemem_unhooked", LOG_LEVEL_WARN,
                         "nativemem cannot hook some of a library's calls, so it misses those");
        struct timespec pause = to_timespec(WATCH_PERIOD);
        nanosleep(&pause, NULL);
    }
    return NULL;
}

bool libraries_start(struct error *error) {
    if (is_on())
        return true;
    if (!state.pid) {
        if (pthread_atfork(hold_off_forks, allow_forks, allow_forks) != 0)
            return fail(error, "out of memory");
        find_real_functions();
    }
    state.pid = getpid();
    unsigned run = ++state.run;
    hook_all_but(0, true);
    pthread_t thread;
    int problem = own_thread_start(&thread, "sampler hooks", watch, (void *)(uintptr_t)run);
    if (problem == 0)
        pthread_detach(thread);
    return problem == 0 || fail(error, "cannot start a thread: %s", strerror(problem));
}

void libraries_stop(void) {
    if (!is_on())
        return;
    state.run++;
    dl_iterate_phdr(unhook_library, NULL);
}
