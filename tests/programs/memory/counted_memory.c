/* Preloaded, it measures what libsampler.so really takes: the blocks that it or its threads get
 * from malloc, and the resident pages of its mappings and of its static data. What the JVM takes on
 * those threads is left out, as it is from `memlimit`.
 *
 * The file "memory" holds two 64-bit numbers of bytes: the present figure, and the highest. */
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void __libc_free(void *block);

enum {
    BUCKETS = 1 << 16,
    BUCKET_SIZE = 8,
    MOST_RANGES = 4096,
    MOST_PAGES = 1 << 13,
};

static void *_Atomic blocks[BUCKETS][BUCKET_SIZE];
static struct { _Atomic uintptr_t start, end; } ranges[MOST_RANGES];
static atomic_size_t range_count;
static _Atomic int64_t in_heap, in_pages;
static _Atomic int64_t *figures;
static __thread __attribute__((tls_model("initial-exec"))) bool is_agents_thread;

static bool is_agent(void *caller) {
    struct dl_find_object found;
    const char *library =
        figures && _dl_find_object(caller, &found) == 0 ? found.dlfo_link_map->l_name : "";
    if (!strstr(library, "/libsampler.so"))
        return is_agents_thread && !strstr(library, "/libjvm.so");
    char name[16] = "";
    is_agents_thread |= prctl(PR_GET_NAME, name) == 0 && strncmp(name, "sampler", 7) == 0;
    return true;
}

static void publish(void) {
    int64_t now = in_heap + in_pages, highest = figures[1];
    figures[0] = now;
    while (now > highest && !atomic_compare_exchange_weak(&figures[1], &highest, now)) {
    }
}

static bool replace(void *block, void *old, void *new) {
    void *_Atomic *bucket = blocks[((uintptr_t)block * 0x9e3779b97f4a7c15 >> 32) % BUCKETS];
    for (size_t i = 0; i < BUCKET_SIZE; i++) {
        void *expected = old;
        if (bucket[i] == old && atomic_compare_exchange_strong(&bucket[i], &expected, new))
            return true;
    }
    return false;
}

static void *count(void *block, bool is_counted) {
    if (block && is_counted && replace(block, NULL, block)) {
        in_heap += malloc_usable_size(block);
        publish();
    }
    return block;
}

static void forget(void *block) {
    if (block && replace(block, block, NULL))
        in_heap -= malloc_usable_size(block);
}

#define IS_AGENT is_agent(__builtin_return_address(0))

void *malloc(size_t size) {
    return count(__libc_malloc(size), IS_AGENT);
}

void *calloc(size_t items, size_t size) {
    return count(__libc_calloc(items, size), IS_AGENT);
}

void *realloc(void *block, size_t size) {
    forget(block);
    return count(__libc_realloc(block, size), IS_AGENT);
}

void free(void *block) {
    forget(block);
    __libc_free(block);
}

static void add_range(uintptr_t start, size_t size) {
    size_t place = range_count++;
    if (place < MOST_RANGES) {
        ranges[place].start = start & -(uintptr_t)getpagesize();
        ranges[place].end = start + size;
    }
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    void *start = (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
    if (start != MAP_FAILED && flags & MAP_ANONYMOUS && IS_AGENT)
        add_range((uintptr_t)start, size);
    return start;
}

/* The agent unmaps only from either end. */
int munmap(void *address, size_t size) {
    uintptr_t start = (uintptr_t)address, end = start + size;
    for (size_t i = 0; i < range_count && i < MOST_RANGES; i++) {
        if (ranges[i].start == start && ranges[i].end >= end)
            ranges[i].start = end;
        else if (ranges[i].end == end && ranges[i].start <= start)
            ranges[i].end = start;
    }
    return (int)syscall(SYS_munmap, address, size);
}

static int add_static_data(struct dl_phdr_info *library, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!strstr(library->dlpi_name, "/libsampler.so"))
        return 0;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            add_range(library->dlpi_addr + segment->p_vaddr, segment->p_memsz);
    }
    return 1;
}

static size_t resident_pages(uintptr_t start, uintptr_t end) {
    static unsigned char states[MOST_PAGES];
    size_t pages = (end - start + getpagesize() - 1) / getpagesize(), resident = 0;
    if (start >= end || pages > MOST_PAGES || mincore((void *)start, end - start, states) != 0)
        return 0;
    for (size_t i = 0; i < pages; i++)
        resident += states[i] & 1;
    return resident;
}

static void *watch_pages(void *unused) {
    for (bool has_data = false;; usleep(10000)) {
        has_data = has_data || dl_iterate_phdr(add_static_data, NULL);
        size_t pages = 0;
        for (size_t i = 0; i < range_count && i < MOST_RANGES; i++)
            pages += resident_pages(ranges[i].start, ranges[i].end);
        in_pages = (int64_t)pages * getpagesize();
        publish();
    }
    return unused;
}

__attribute__((constructor)) static void start(void) {
    size_t size = 2 * sizeof *figures;
    int file = open("memory", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    void *shared = file >= 0 && ftruncate(file, (off_t)size) == 0
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    if (shared == MAP_FAILED)
        _exit(99);
    figures = shared;
    pthread_t thread;
    if (pthread_create(&thread, NULL, watch_pages, NULL) != 0)
        _exit(99);
}
