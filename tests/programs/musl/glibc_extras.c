/* The few functions of glibc that a HotSpot built for it calls and musl lacks. With them that JVM
 * runs on musl's loader, threads and allocator. The agent must need none of them. */
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <unistd.h>

int __getpagesize(void) {
    return (int)getauxval(AT_PAGESZ);
}

cpu_set_t *__sched_cpualloc(size_t count) {
    return malloc(CPU_ALLOC_SIZE(count));
}

void __sched_cpufree(cpu_set_t *set) {
    free(set);
}

void *dlvsym(void *handle, const char *name, const char *version) {
    (void)version;
    return dlsym(handle, name);
}

int malloc_trim(size_t pad) {
    (void)pad;
    return 0;
}

char *__strdup(const char *text) {
    return strdup(text);
}

void *__rawmemchr(const void *bytes, int wanted) {
    const unsigned char *at = bytes;
    while (*at != (unsigned char)wanted)
        at++;
    return (void *)at;
}

char *__strtok_r(char *text, const char *separators, char **rest) {
    return strtok_r(text, separators, rest);
}

size_t __strftime_l(char *text, size_t size, const char *format, const struct tm *time,
                    locale_t locale) {
    return strftime_l(text, size, format, time, locale);
}

/* Without this, libstdc++ believes that there are no threads. */
int __pthread_key_create(pthread_key_t *key, void (*destructor)(void *)) {
    return pthread_key_create(key, destructor);
}

/* libgcc_s has these only in a hidden version, which musl does not bind, and uses them only for
 * each other. */
unsigned __cpu_model[4];

int __cpu_indicator_init(void) {
    return 0;
}
