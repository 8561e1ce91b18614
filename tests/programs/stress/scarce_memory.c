/* Preloaded, it fails allocations that libsampler.so asks for, and no others.
 *
 * $FAIL_FROM is the number of the first to fail, and $FAIL_COUNT how many in a row do. Each request
 * adds a byte to the file "allocations". What the hooks of `nativemem` ask for is the
 * application's: they lie $HOOKS_SIZE bytes from $HOOKS_START in the library. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static atomic_long made;
static long first_failing, failing_count;
static uintptr_t hooks_start, hooks_size;
static int tally = -1;

__attribute__((constructor)) static void read_settings(void) {
    first_failing = atol(getenv("FAIL_FROM"));
    failing_count = atol(getenv("FAIL_COUNT"));
    hooks_start = atol(getenv("HOOKS_START"));
    hooks_size = atol(getenv("HOOKS_SIZE"));
    tally = open("allocations", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
}

/* dladdr() would take the loader's lock, and search the symbols. */
static bool is_profiler(void *caller) {
    struct dl_find_object found;
    return tally >= 0 && _dl_find_object(caller, &found) == 0 &&
           strstr(found.dlfo_link_map->l_name, "/libsampler.so") &&
           (uintptr_t)caller - found.dlfo_link_map->l_addr - hooks_start >= hooks_size;
}

static bool fails(void *caller) {
    if (!is_profiler(caller) || write(tally, ".", 1) != 1)
        return false;
    long number = ++made;
    if (number < first_failing || number - first_failing >= failing_count)
        return false;
    errno = ENOMEM;
    return true;
}

#define FAILS fails(__builtin_return_address(0))

void *malloc(size_t size) {
    return FAILS ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return FAILS ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return FAILS ? NULL : __libc_realloc(block, size);
}

void *reallocarray(void *block, size_t count, size_t size) {
    size_t bytes;
    return FAILS || __builtin_mul_overflow(count, size, &bytes) ? NULL
                                                                : __libc_realloc(block, bytes);
}

static char *copy(const char *text, size_t length) {
    char *block = __libc_calloc(length + 1, 1);
    return block ? memcpy(block, text, length) : NULL;
}

char *strdup(const char *text) {
    return FAILS ? NULL : copy(text, strlen(text));
}

char *strndup(const char *text, size_t limit) {
    return FAILS ? NULL : copy(text, strnlen(text, limit));
}

void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    return FAILS ? MAP_FAILED
                 : (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}
