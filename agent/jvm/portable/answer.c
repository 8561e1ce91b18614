#include "agent/jvm/portable/answer.h"

#include "agent/jvm/portable/namer.h"

#include <stdlib.h>

struct answerer {
    struct inspector *inspector;
    struct namer *namer;
    struct answer *answer;
    size_t capacity;
    struct catalog *undelivered;
};

struct answerer *answerer_new(const struct inspector_means *means, enum frame_source source) {
    struct answerer *answerer = calloc(1, sizeof *answerer);
    if (!answerer)
        return NULL;
    answerer->inspector = inspector_new(means);
    answerer->namer = namer_new(means->jvmti, source, SOURCE_COUNT);
    if (answerer->inspector && answerer->namer)
        return answerer;
    answerer_free(answerer);
    return NULL;
}

void answerer_free(struct answerer *answerer) {
    if (!answerer)
        return;
    inspector_free(answerer->inspector);
    namer_free(answerer->namer);
    free(answerer);
}

size_t answerer_memory(const struct answerer *answerer) {
    return namer_memory(answerer->namer);
}

struct inspector *answerer_inspector(struct answerer *answerer) {
    return answerer->inspector;
}

/* Methods that are gone leave one gap for each unbroken row of them. */
static void close_up_gaps(struct answer *answer) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < answer->depth; i++) {
        if (!answer->frames[i])
            answer->gap = WALK_UNLOADED_CLASS;
        if (answer->frames[i] || kept == 0 || answer->frames[kept - 1])
            answer->frames[kept++] = answer->frames[i];
    }
    answer->depth = kept;
}

struct answer *answerer_make(struct answerer *answerer, JNIEnv *jni, struct raw_stack stack,
                             bool wants_lines, const char *virtual_thread, size_t *size) {
    catalog_release(answerer->undelivered);
    answerer->undelivered = NULL;
    size_t name_size = virtual_thread ? strlen(virtual_thread) + 1 : 0;
    size_t most = sizeof(struct answer) + (stack.depth + 1) * sizeof(void *) + name_size;
    if (!array_reserve(&answerer->answer, &answerer->capacity, most, 1))
        return NULL;

    struct answer *answer = answerer->answer;
    *answer = (struct answer){.depth = stack.depth, .end = stack.end};
    if (stack.depth > 0) {
        answer->catalog = namer_name(answerer->namer, jni, stack, wants_lines, answer->frames);
        if (!(answerer->undelivered = answer->catalog))
            return NULL;
    }
    close_up_gaps(answer);
    answer->is_on_virtual_thread = virtual_thread != NULL;
    if (virtual_thread)
        memcpy(answer->frames + answer->depth, virtual_thread, name_size);
    *size = sizeof *answer + answer->depth * sizeof(void *) + align_up(name_size, sizeof(void *));
    return answer;
}

void answerer_delivered(struct answerer *answerer) {
    answerer->undelivered = NULL;
}

const struct answer *answerer_answer_here(struct answerer *answerer,
                                          const struct trace_request *request, size_t *size) {
    uint32_t depth = smaller(request->walk.max_depth, JAVA_DEPTH_LIMIT);
    return answerer_make(answerer, request->jni, inspector_take(answerer->inspector, NULL, depth),
                         request->walk.wants_lines, NULL, size);
}
