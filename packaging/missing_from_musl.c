/* The functions of glibc that the archive's agent calls and musl lacks. They are hidden, like all
 * else, so the application never gets them. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
typedef void fork_handler(void);

/* glibc links pthread_atfork() into its caller, as a call of this. musl has only the former. */
int __register_atfork(fork_handler *prepare, fork_handler *parent, fork_handler *child,
                      void *library) {
    __typeof__(__register_atfork) *of_glibc = dlsym(RTLD_DEFAULT, "__register_atfork");
    if (of_glibc)
        return of_glibc(prepare, parent, child, library);
    (void)dlerror();
    __typeof__(pthread_atfork) *of_musl = dlsym(RTLD_DEFAULT, "pthread_atfork");
    return of_musl ? of_musl(prepare, parent, child) : ENOSYS;
}

/* Distributions build libiberty with _FORTIFY_SOURCE, so its demanglers call these two. */
int __sprintf_chk(char *text, int flag, size_t room, const char *format, ...) {
    (void)flag;
    va_list arguments;
    va_start(arguments, format);
    /* The room is SIZE_MAX where the compiler did not know it, and musl refuses that. */
    int size = vsnprintf(text, room < INT_MAX ? room : INT_MAX, format, arguments);
    va_end(arguments);
    return size;
}

int __snprintf_chk(char *text, size_t limit, int flag, size_t room, const char *format, ...) {
    (void)flag;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(text, limit < room ? limit : room, format, arguments);
    va_end(arguments);
    return size;
}
/* NOLINTEND(bugprone-reserved-identifier) */
