#include "agent/store/queue.h"

#include "output/window/journal_encoder.h"

#include <stdlib.h>

int64_t samples_of(const struct profile *profile) {
    const struct metadata *metadata = profile_metadata(profile);
    return metadata->samples + metadata->dropped;
}

void content_pack(struct content *content) {
    if (!content->profile)
        return;
    journal_encode_whole(content->profile, &content->packed);
    if (content->packed.failed) {
        buffer_free(&content->packed);
        return;
    }
    profile_destroy(content->profile);
    content->profile = NULL;
}

void content_free(struct content *content) {
    if (content->profile)
        profile_destroy(content->profile);
    content->profile = NULL;
    buffer_free(&content->packed);
}

void chunk_free(struct chunk *chunk) {
    buffer_free(&chunk->bytes);
    *chunk = (struct chunk){0};
}

void queue_append(struct queue *queue, struct window *window) {
    *(queue->last ? &queue->last->next : &queue->first) = window;
    queue->last = window;
}

void queue_set_finished(struct queue *queue, struct window *window) {
    const struct content *content = &window->content;
    queue->finished_count += window->state != STATE_FINISHED;
    window->state = STATE_FINISHED;
    queue->memory -= window->memory;
    window->memory = sizeof *window + content->packed.capacity +
                     (content->profile ? profile_memory(content->profile) : 0);
    queue->memory += window->memory;
}

static void empty_window(struct queue *queue, struct window *window) {
    queue->finished_count -= window->state == STATE_FINISHED;
    queue->memory -= window->memory;
    window->memory = 0;
    window->state = STATE_DROPPED;
    content_free(&window->content);
    chunk_free(&window->pending);
}

void queue_remove(struct queue *queue, struct window *window) {
    struct window *previous = NULL;
    for (struct window *at = queue->first; at != window; at = at->next)
        previous = at;
    *(previous ? &previous->next : &queue->first) = window->next;
    if (queue->last == window)
        queue->last = previous;
    empty_window(queue, window);
    chunk_free(&window->outgoing);
    free(window);
}

void queue_count_loss(struct queue *queue, size_t event, int64_t samples) {
    queue->total_loss.windows++;
    queue->total_loss.samples += samples;
    queue->unrecorded[event].windows++;
    queue->unrecorded[event].samples += samples;
}

void queue_drop(struct queue *queue, struct window *window) {
    if (window->known_to_writer) {
        empty_window(queue, window);
        return;
    }
    queue_count_loss(queue, window->event, window->content.samples);
    queue_remove(queue, window);
}

static bool is_droppable(const struct window *window) {
    if (window->state != STATE_FINISHED || window->in_writers_hands)
        return false;
    for (const struct window *later = window->next; later; later = later->next)
        if (later->event == window->event && later->state == STATE_FINISHED)
            return true;
    return false;
}

size_t queue_trim(struct queue *queue, size_t limit) {
    size_t dropped = 0;
    struct window *next;
    for (struct window *window = queue->first; window && queue->memory > limit; window = next) {
        next = window->next;
        if (is_droppable(window)) {
            queue_drop(queue, window);
            dropped++;
        }
    }
    return dropped;
}
