#include "agent/events/events.h"

bool events_negotiate(struct options *options, struct error *error) {
    return !(options->wall || options->alloc || options->lock) ||
           fail(error, "this build samples only CPU time");
}

bool events_apply(const struct demand *demand, JNIEnv *jni, struct error *error) {
    (void)demand, (void)jni, (void)error;
    return true;
}

int64_t events_tick(struct recording *const recordings[SESSION_LIMIT]) {
    (void)recordings;
    return INT64_MAX;
}

void events_settle(enum event event, struct recorder *recorder) {
    (void)event, (void)recorder;
}

subject_test *events_subject_test(enum event event) {
    (void)event;
    return NULL;
}

size_t events_memory(void) {
    return 0;
}
