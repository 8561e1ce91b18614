/* The functions of glibc that the unit tests and Debian's libraries call and musl lacks. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#define RETURN_WITH_ARGUMENTS(call)                                                                \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    int size = call;                                                                               \
    va_end(arguments);                                                                             \
    return size

int __printf_chk(int flag, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(vprintf(format, arguments));
}

int __fprintf_chk(FILE *file, int flag, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(vfprintf(file, format, arguments));
}

int __sprintf_chk(char *text, int flag, size_t room, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(vsprintf(text, format, arguments));
}

int __snprintf_chk(char *text, size_t limit, int flag, size_t room, const char *format, ...) {
    RETURN_WITH_ARGUMENTS(vsnprintf(text, limit, format, arguments));
}

int __vsnprintf_chk(char *text, size_t limit, int flag, size_t room, const char *format,
                    va_list arguments) {
    return vsnprintf(text, limit, format, arguments);
}

void __longjmp_chk(sigjmp_buf place, int value) {
    siglongjmp(place, value);
}

int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                      void *library) {
    return pthread_atfork(prepare, parent, child);
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    return (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
}

/* Enough to start a walk from. */
int getcontext(ucontext_t *context) {
    const greg_t *frame = __builtin_frame_address(0);
    *context = (ucontext_t){0};
    context->uc_mcontext.gregs[REG_RBP] = frame[0];
    context->uc_mcontext.gregs[REG_RIP] = frame[1];
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)(frame + 2);
    return 0;
}
