/* The functions of glibc that the archive's agent calls and musl lacks. They are hidden, like all
 * else, so the application never gets them. */
#undef _FORTIFY_SOURCE
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

/* Distributions build libiberty with _FORTIFY_SOURCE, so its demanglers call these two. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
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
