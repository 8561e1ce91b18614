/* Any write can block: a pipe may be full, a disk may hang. So a short-lived thread does the
 * writing, and a caller waits for it only briefly, which keeps lines in their place among the
 * application's and gets them out before an exit. */
#include "agent/base/log.h"

#include "agent/base/own_thread.h"
#include "support/clock.h"
#include "support/utf8.h"
#include "support/write_all.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_MESSAGE = 1024,
    QUEUE_LIMIT = 32 << 10
};

#define PATIENCE (500 * MILLISECOND)

static atomic_int threshold = LOG_LEVEL_WARN;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress;

/* Guarded by `lock`. */
static struct {
    char path[PATH_MAX]; /* empty for standard error */
    struct buffer queue;
    uint64_t asked; /* requests made of the writer */
    uint64_t done;
    uint64_t dropped;
    int open_error; /* of the writer's last round */
    bool has_writer;
    bool is_stalled;
} state;

static void initialize(void) {
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&progress, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* The file is opened each time, so that it can be rotated. Lines that it cannot take go to
 * standard error. Returns why it could not be opened, or 0. */
static int deliver(const char *path, const struct buffer *lines) {
    static const char no_memory[] = "[sampler] warning: out of memory, so messages were lost\n";
    bool is_system_link = strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = *path ? open(path, flags | (is_system_link ? 0 : O_NOFOLLOW), 0666) : -1;
    int open_error = *path && fd < 0 ? errno : 0;
    write_all(fd >= 0 ? fd : STDERR_FILENO, lines->data, lines->size);
    if (lines->failed)
        write_all(fd >= 0 ? fd : STDERR_FILENO, no_memory, sizeof no_memory - 1);
    if (fd >= 0)
        close(fd);
    return open_error;
}

/* Called, and returns, with the lock held. */
static void write_queue(void) {
    while (state.done < state.asked || state.dropped) {
        char path[PATH_MAX];
        memcpy(path, state.path, sizeof path);
        struct buffer lines = state.queue;
        uint64_t asked = state.asked;
        if (state.dropped)
            buffer_printf(&lines, "[sampler] warning: the log was stalled and lost %llu messages\n",
                          (unsigned long long)state.dropped);
        state.queue = (struct buffer){0};
        state.dropped = 0;
        pthread_mutex_unlock(&lock);
        int open_error = deliver(path, &lines);
        buffer_free(&lines);
        pthread_mutex_lock(&lock);
        state.open_error = open_error;
        state.done = asked;
        pthread_cond_broadcast(&progress);
    }
    state.has_writer = state.is_stalled = false;
}

static void *writer_main(void *unused) {
    pthread_mutex_lock(&lock);
    write_queue();
    pthread_mutex_unlock(&lock);
    return unused;
}

static bool start_writer(void) {
    pthread_t thread;
    bool has_started = own_thread_start(&thread, "sampler-log", writer_main, NULL) == 0;
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

static bool standard_error_has_room(void) {
    struct pollfd poller = {.fd = STDERR_FILENO, .events = POLLOUT};
    return poll(&poller, 1, 0) == 1 && poller.revents == POLLOUT;
}

/* With the lock held. False if the writer did not get that far in time. */
static bool flush(void) {
    pthread_once(&once, initialize);
    uint64_t request = ++state.asked;
    if (!state.has_writer && !(state.has_writer = start_writer())) {
        /* Being out of threads is the very thing that the user may need to hear of. */
        if (!*state.path && !standard_error_has_room())
            return false;
        state.has_writer = true;
        write_queue();
    }
    struct timespec deadline = to_timespec(clock_now(CLOCK_MONOTONIC) + PATIENCE);
    while (state.done < request && !state.is_stalled)
        if (pthread_cond_timedwait(&progress, &lock, &deadline) != 0 && state.done < request)
            state.is_stalled = true;
    return state.done >= request;
}

static bool make_absolute(const char *path, char absolute[PATH_MAX]) {
    char folder[PATH_MAX];
    bool has_folder = *path && *path != '/' && getcwd(folder, sizeof folder);
    return snprintf(absolute, PATH_MAX, "%s%s%s", has_folder ? folder : "", has_folder ? "/" : "",
                    path) < PATH_MAX;
}

bool log_set_file(const char *path, struct error *error) {
    char absolute[PATH_MAX];
    char before[PATH_MAX];
    if (!make_absolute(path ? path : "", absolute))
        return fail(error, "the path is too long");
    pthread_mutex_lock(&lock);
    memcpy(before, state.path, PATH_MAX);
    memcpy(state.path, absolute, PATH_MAX);
    int open_error = *absolute && flush() ? state.open_error : 0;
    if (open_error)
        memcpy(state.path, before, PATH_MAX);
    pthread_mutex_unlock(&lock);
    if (open_error == ELOOP)
        return fail(error, "it is a symbolic link; name the file itself");
    return !open_error || fail(error,
                               "cannot write it (%s); choose a file in a folder that exists "
                               "and can be written",
                               strerror(open_error));
}

void log_set_level(enum log_level level) {
    atomic_store(&threshold, level);
}

bool log_is_enabled(enum log_level level) {
    return level != LOG_LEVEL_NONE && (int)level >= atomic_load(&threshold);
}

static void enqueue(enum log_level level, const char *message) {
    static const char *const prefixes[] = {
        "[sampler] debug: ", "[sampler] info: ", "[sampler] warning: ",
        "[sampler] error: ", [LOG_LEVEL_ALWAYS] = "[sampler] "};
    size_t start = state.queue.size;
    buffer_append_text(&state.queue, prefixes[level]);
    utf8_append_printable(&state.queue, message, strlen(message));
    buffer_append_byte(&state.queue, '\n');
    if (state.queue.failed || state.queue.size > QUEUE_LIMIT) {
        state.queue.failed = false;
        buffer_truncate(&state.queue, start);
        state.dropped++;
    }
}

static void write_line(enum log_level level, const char *format, va_list arguments) {
    int saved_errno = errno;
    char message[LONGEST_MESSAGE];
    if (vsnprintf(message, sizeof message, format, arguments) >= (int)sizeof message)
        memcpy(message + sizeof message - sizeof "...", "...", sizeof "...");
    pthread_mutex_lock(&lock);
    enqueue(level, message);
    flush();
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void log_message(enum log_level level, const char *format, ...) {
    if (!log_is_enabled(level))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(level, format, arguments);
    va_end(arguments);
}

void log_notice(const char *format, ...) {
    pthread_mutex_lock(&lock);
    bool has_file = state.path[0] != '\0';
    pthread_mutex_unlock(&lock);
    if (!log_is_enabled(has_file ? LOG_LEVEL_WARN : LOG_LEVEL_INFO))
        return;
    va_list arguments;
    va_start(arguments, format);
    write_line(LOG_LEVEL_INFO, format, arguments);
    va_end(arguments);
}
