#include "agent/profile/recorder.h"

#include "agent/profile/tree.h"
#include "support/clock.h"
#include "support/hash.h"

#include <stdlib.h>
#include <string.h>

#define FILTERED_OUT PROFILE_NONE

struct subject {
    uint32_t node; /* PROFILE_ROOT if it has no stack */
    uint32_t generation;
};

struct recorder {
    struct spelling *spelling;
    struct tree tree;
    struct health health;
    uint64_t unit;
    uint64_t random;
    struct subject *subjects;
    size_t subject_capacity;
};

struct recorder *recorder_new(const struct options *options, uint64_t unit, size_t budget) {
    struct recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder)
        return NULL;
    recorder->unit = unit;
    recorder->random = hash_word(clock_now(CLOCK_MONOTONIC));
    recorder->spelling = spelling_new(options);
    if (!recorder->spelling || !tree_open(&recorder->tree, budget)) {
        recorder_free(recorder);
        return NULL;
    }
    return recorder;
}

void recorder_free(struct recorder *recorder) {
    if (!recorder)
        return;
    if (recorder->tree.profile)
        profile_destroy(tree_close(&recorder->tree));
    spelling_free(recorder->spelling);
    free(recorder->subjects);
    free(recorder);
}

size_t recorder_memory(const struct recorder *recorder) {
    return (recorder->tree.profile ? profile_memory(recorder->tree.profile) : 0) +
           spelling_memory(recorder->spelling) +
           recorder->subject_capacity * sizeof(struct subject);
}

/* Rounds at random. Carrying the remainder over instead would favour one of two threads that
 * take turns. */
static uint64_t to_count(struct recorder *recorder, uint64_t weight) {
    if (weight == recorder->unit)
        return 1;
    return (weight + hash_word(recorder->random++) % recorder->unit) / recorder->unit;
}

static void remember(struct recorder *recorder, const struct sample *sample, uint32_t node) {
    size_t old = recorder->subject_capacity;
    if (!array_reserve(&recorder->subjects, &recorder->subject_capacity, sample->subject + 1,
                       sizeof(struct subject)))
        return;
    memset(recorder->subjects + old, 0,
           (recorder->subject_capacity - old) * sizeof(struct subject));
    /* An earlier sample may come later, through another lane. */
    struct subject *subject = &recorder->subjects[sample->subject];
    if (subject->node == PROFILE_ROOT ||
        (int32_t)(sample->subject_generation - subject->generation) >= 0)
        *subject = (struct subject){node, sample->subject_generation};
}

/* WALK_ROOT if nothing is missing but what a depth limit cut off. */
static enum walk_end flaw_of(const struct stack *stack) {
    if (stack->end != WALK_ROOT && stack->end != WALK_TRUNCATED)
        return stack->end;
    return stack->gap == WALK_CONTINUES ? WALK_ROOT : stack->gap;
}

static void count_sample(struct recorder *recorder, const struct stack *stack, uint32_t node) {
    struct health *health = &recorder->health;
    health->samples++;
    health->shortened += tree_is_cut_at(&recorder->tree, node);
    enum walk_end flaw = flaw_of(stack);
    if (flaw != WALK_ROOT) {
        health->incomplete++;
        health->incomplete_by_reason[flaw]++;
    }
}

void recorder_record(struct recorder *recorder, struct modules *modules,
                     const struct observation *observation) {
    const struct sample *sample = observation->sample;
    uint64_t count = to_count(recorder, sample->weight);
    if (count == 0 && !sample->subject)
        return;

    struct spelled_stack stack;
    uint32_t node = FILTERED_OUT;
    if (spelling_spell(recorder->spelling, recorder->tree.profile, modules, observation, &stack)) {
        node = tree_place(&recorder->tree, &stack, sample->tid);
        profile_add(recorder->tree.profile, node, count);
        count_sample(recorder, &observation->stack, node);
    }
    if (sample->subject)
        remember(recorder, sample, node);
}

bool recorder_recount(struct recorder *recorder, uint32_t number, uint32_t generation,
                      uint64_t weight) {
    if (number >= recorder->subject_capacity)
        return false;
    const struct subject *subject = &recorder->subjects[number];
    if (subject->node == PROFILE_ROOT || subject->generation != generation)
        return false;
    if (subject->node != FILTERED_OUT)
        profile_add(recorder->tree.profile, subject->node, to_count(recorder, weight));
    return true;
}

struct profile *recorder_profile(struct recorder *recorder) {
    return recorder->tree.profile;
}

struct health *recorder_health(struct recorder *recorder) {
    return &recorder->health;
}

static void carry_subjects_over(struct recorder *recorder, const struct profile *old,
                                bool (*is_current)(uint32_t, uint32_t)) {
    /* Many subjects share a stack. Without this memory, each is merely looked up again. */
    uint32_t *new_nodes = calloc(profile_node_count(old), sizeof *new_nodes);
    for (uint32_t number = 0; number < recorder->subject_capacity; number++) {
        struct subject *subject = &recorder->subjects[number];
        if (subject->node == PROFILE_ROOT || subject->node == FILTERED_OUT)
            continue;
        if (!is_current(number, subject->generation)) {
            subject->node = PROFILE_ROOT;
            continue;
        }
        uint32_t uncached = PROFILE_ROOT;
        uint32_t *node = new_nodes ? &new_nodes[subject->node] : &uncached;
        if (*node == PROFILE_ROOT)
            *node = tree_place_from(&recorder->tree, old, subject->node);
        subject->node = *node;
    }
    free(new_nodes);
}

struct profile *recorder_rotate(struct recorder *recorder, bool (*is_current)(uint32_t, uint32_t)) {
    struct tree next;
    if (!tree_open(&next, recorder->tree.budget))
        return NULL;
    struct profile *finished = recorder_finish(recorder);
    recorder->tree = next;
    recorder->health = (struct health){0};
    spelling_forget(recorder->spelling);
    if (recorder->subjects)
        carry_subjects_over(recorder, finished, is_current);
    return finished;
}

struct profile *recorder_finish(struct recorder *recorder) {
    return tree_close(&recorder->tree);
}
