// Allocates known amounts in every way there is. Each site prints SITE_allocated= and SITE_kept=.
#include <jni.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <new>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define SITE extern "C" __attribute__((noipa))
#define CHECK(condition) ((condition) ? (void)0 : (void)fprintf(stderr, "not: %s\n", #condition))

namespace {
constexpr size_t MIB = 1 << 20, TOTAL = 32 * MIB;
volatile size_t too_much = size_t{1} << 60;
void *volatile sink;

template <typename T> T *use(T *block) {
    sink = block;
    return static_cast<T *>(sink);
}

void report(const char *site, size_t allocated, size_t kept) {
    printf("%s_allocated=%zu %s_kept=%zu\n", site, allocated, site, kept);
}

// Frees the first half of the blocks.
template <typename Allocate, typename Release>
__attribute__((always_inline)) inline void keep_half(const char *site, size_t size,
                                                     Allocate allocate, Release release) {
    for (size_t done = 0; done < TOTAL; done += size) {
        auto block = use(allocate(size));
        if (done < TOTAL / 2)
            release(block);
        if (done % (2 * MIB) == 0)
            usleep(1000); // a flood would be counted without its stacks
    }
    report(site, TOTAL, TOTAL / 2);
}

__attribute__((always_inline)) inline char *map(size_t size, int access = PROT_READ | PROT_WRITE) {
    return static_cast<char *>(mmap(nullptr, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}
} // namespace

SITE void by_malloc() {
    keep_half(__func__, 128, malloc, free);
}

SITE void by_calloc() {
    keep_half(
        __func__, 1024, [](size_t size) { return calloc(size / 8, 8); }, free);
}

SITE void by_alignment() {
    auto allocate = [turn = 0](size_t size) mutable {
        void *block = nullptr;
        return turn++ % 2                         ? aligned_alloc(64, size)
               : posix_memalign(&block, 64, size) ? nullptr
                                                  : block;
    };
    keep_half(__func__, 2048, allocate, free);
}

SITE void by_new() {
    keep_half(
        __func__, 512, [](size_t size) { return new char[size]; },
        [](char *block) { delete[] block; });
}

SITE void by_aligned_new() {
    struct alignas(256) Wide {
        char bytes[1024];
    };
    keep_half(
        __func__, sizeof(Wide), [](size_t) { return new (std::nothrow) Wide; },
        [](Wide *block) { delete block; });
}

SITE void by_libc() {
    std::string text(1023, 'x');
    keep_half(
        __func__, text.size() + 1, [&](size_t) { return strdup(text.c_str()); }, free);
}

SITE void by_large_malloc() {
    keep_half(__func__, 4 * MIB, malloc, free);
}

SITE void by_small_mmap() {
    keep_half(
        __func__, 8192, [](size_t size) { return map(size); },
        [](char *start) { munmap(start, 8192); });
}

SITE void by_lookup() {
    void *library = dlopen(nullptr, RTLD_LAZY);
    auto release = reinterpret_cast<void (*)(void *)>(dlsym(library, "free"));
    keep_half(__func__, 1024, malloc, release);
}

SITE void freed_elsewhere() {
    static void *blocks[TOTAL / 1024];
    for (void *&block : blocks)
        block = malloc(1024);
    std::thread([] {
        for (void *block : blocks)
            free(block);
    }).join();
    report(__func__, TOTAL, 0);
}

SITE void resized() {
    for (size_t done = 0; done < TOTAL; done += 4096)
        use(realloc(use(malloc(1024)), 3072));
    void *large = use(malloc(TOTAL));
    CHECK(!use(realloc(large, too_much)) && errno == ENOMEM);
    report(__func__, 2 * TOTAL, TOTAL / 4 * 3 + TOTAL);
}

SITE void partly_unmapped() {
    char *start = map(TOTAL);
    munmap(start, 4 * MIB);
    munmap(start + 10 * MIB, 6 * MIB);
    CHECK(munmap(start + 20 * MIB + 1, 8 * MIB) != 0 && errno == EINVAL);
    mmap(start + 30 * MIB, 2 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    use(map(32 * TOTAL, PROT_NONE));
    report(__func__, TOTAL, TOTAL - 12 * MIB);
}

SITE void remapped() {
    use(mremap(map(4096), 4096, TOTAL, MREMAP_MAYMOVE));
    use(mremap(map(TOTAL), TOTAL, TOTAL / 2, 0));
    report(__func__, TOTAL / 2 * 5, TOTAL / 2 * 3);
}

SITE void on_brief_thread() {
    for (int i = 0; i < 16; i++)
        use(malloc(4096));
}

SITE void brief_threads() {
    for (size_t done = 0; done < TOTAL; done += 16 * 4096) {
        std::thread([] {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            on_brief_thread();
            pthread_sigmask(SIG_BLOCK, nullptr, &all);
            CHECK(sigismember(&all, SIGSEGV));
        }).join();
    }
    report("on_brief_thread", TOTAL, TOTAL);
}

static void fail_to_allocate() {
    bool has_thrown = false;
    try {
        use(new char[too_much]);
    } catch (const std::bad_alloc &) {
        has_thrown = true;
    }
    CHECK(has_thrown && !use(new (std::nothrow) char[too_much]));
    CHECK(!use(malloc(too_much)) && errno == ENOMEM);
    for (int i = 0; i < 1000; i++) {
        errno = EDOM;
        free(use(malloc(20000)));
        CHECK(*const_cast<volatile int *>(&errno) == EDOM);
    }
}

static void fork_while_others_allocate() {
    volatile bool is_done = false;
    auto churn = [] {
        free(use(malloc(MIB)));
        munmap(map(MIB), MIB);
    };
    std::thread other([&] {
        while (!is_done) {
            void *volatile block = malloc(MIB);
            free(block);
            munmap(map(MIB), MIB);
            usleep(50);
        }
    });
    for (int i = 0, status = 0; i < 10; i++) {
        pid_t child = fork();
        if (child == 0) {
            churn();
            _exit(dlsym(RTLD_DEFAULT, "getpid") ? 0 : 1);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    is_done = true;
    other.join();
}

static void *plugin;

static void unload_plugin(const char *path) {
    if (!plugin)
        plugin = dlopen(path, RTLD_LAZY);
    CHECK(dlsym(plugin, "in_plugin") && dlclose(plugin) == 0);
}

// The plugin frees half of the blocks and allocates as much itself, as soon as it is loaded anew.
SITE void lent_to_plugin(const char *path) {
    static void *blocks[32];
    for (void *&block : blocks)
        block = malloc(MIB);
    plugin = dlopen(path, RTLD_LAZY);
    reinterpret_cast<void (*)(void **, size_t)>(dlsym(plugin, "in_plugin"))(blocks, 16);
    report(__func__, TOTAL + TOTAL / 2, TOTAL);
    report("in_plugin", TOTAL / 2, TOTAL / 2);
}

static void tell_owners() {
    Dl_info library;
    dladdr(use(reinterpret_cast<void *>(free)), &library);
    printf("free is in %s\n", strrchr(library.dli_fname, '/') + 1);
    CHECK(dlsym(RTLD_NEXT, "by_malloc") == nullptr && dlsym(RTLD_DEFAULT, "by_malloc"));
}

SITE void flood(size_t blocks) {
    for (size_t i = 0; i < blocks; i++)
        use(malloc(64));
    report("flood", blocks * 64, blocks * 64);
}

// Prints the least time that a malloc and a free took together.
static void time_pairs(size_t size) {
    long best = 1L << 60;
    for (int round = 0; round < 15; round++) {
        constexpr long PAIRS = 200000;
        timespec start, end;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
        for (long i = 0; i < PAIRS; i++)
            free(use(malloc(size)));
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
        long nanos = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
        best = std::min(best, nanos * 1000 / PAIRS);
    }
    printf("picos=%ld\n", best);
}

extern "C" JNIEXPORT void JNICALL Java_NativeSites_run(JNIEnv *jni, jclass, jstring java_function,
                                                       jstring java_argument) {
    std::string function = jni->GetStringUTFChars(java_function, nullptr);
    const char *argument = jni->GetStringUTFChars(java_argument, nullptr);
    if (function == "unload") {
        unload_plugin(argument);
    } else if (function == "sites") {
        for (auto site : {by_malloc, by_calloc, by_alignment, by_new, by_aligned_new, by_libc,
                          by_large_malloc, by_small_mmap, by_lookup, freed_elsewhere, resized,
                          partly_unmapped, remapped, brief_threads})
            site();
        lent_to_plugin(argument);
    } else if (function == "trouble") {
        fail_to_allocate();
        fork_while_others_allocate();
    } else if (function == "owners") {
        tell_owners();
    } else if (function == "flood") {
        flood(strtoul(argument, nullptr, 10));
    } else if (function == "time") {
        time_pairs(strtoul(argument, nullptr, 10));
    }
    fflush(stdout);
}
