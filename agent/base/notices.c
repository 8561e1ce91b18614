#include "agent/base/notices.h"

#include "support/clock.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    /* There are fewer keys than this in the source. */
    NOTICE_LIMIT = 96,
    LONGEST_NOTICE = 320,
};

struct notice {
    const char *key;
    int64_t stood_until;
    char text[LONGEST_NOTICE];
};

static struct {
    pthread_mutex_t lock;
    struct notice list[NOTICE_LIMIT];
    size_t count;
} notices = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct notice *find(const char *key) {
    for (size_t i = 0; i < notices.count; i++) {
        if (strcmp(notices.list[i].key, key) == 0)
            return &notices.list[i];
    }
    return NULL;
}

void notice_raise(const char *key, enum log_level level, const char *format, ...) {
    struct notice raised = {.key = key, .stood_until = INT64_MAX};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(raised.text, sizeof raised.text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&notices.lock);
    struct notice *notice = find(key);
    bool is_new = !notice;
    if (is_new && notices.count < NOTICE_LIMIT)
        notice = &notices.list[notices.count++];
    if (notice)
        *notice = raised;
    pthread_mutex_unlock(&notices.lock);

    if (is_new && level == LOG_LEVEL_INFO)
        log_notice("%s", raised.text);
    else if (is_new)
        log_message(level, "%s", raised.text);
}

void notice_withdraw(const char *key) {
    pthread_mutex_lock(&notices.lock);
    struct notice *notice = find(key);
    if (notice && notice->stood_until == INT64_MAX)
        notice->stood_until = clock_now(CLOCK_MONOTONIC);
    pthread_mutex_unlock(&notices.lock);
}

void notices_visit(int64_t since, notice_visitor *visit, void *context) {
    pthread_mutex_lock(&notices.lock);
    for (size_t i = 0; i < notices.count; i++) {
        if (notices.list[i].stood_until >= since)
            visit(context, notices.list[i].key, notices.list[i].text);
    }
    pthread_mutex_unlock(&notices.lock);
}
