#include "agent/store/queue.h"

#include "output/window/journal.h"

#include <stdlib.h>

void content_pack(struct content *content) {
    if (!content->log)
        return;
    struct log_encoder encoder = {0};
    journal_append_checkpoint(&encoder, content->log, true, &content->packed);
    encoder_reset(&encoder);
    if (content->packed.failed) {
        buffer_free(&content->packed);
        return;
    }
    sample_log_destroy(content->log);
    content->log = NULL;
}

void content_free(struct content *content) {
    sample_log_destroy(content->log);
    content->log = NULL;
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

static void set_writing_memory(struct queue *queue, struct window *window, size_t bytes) {
    queue->writing_memory += bytes - window->writing_memory;
    window->writing_memory = bytes;
}

void queue_set_finished(struct queue *queue, struct window *window) {
    const struct content *content = &window->content;
    queue->finished_count += window->state != STATE_FINISHED;
    window->state = STATE_FINISHED;
    queue->memory -= window->memory;
    window->memory = sizeof *window + content->packed.capacity +
                     (content->log ? sample_log_memory(content->log) : 0);
    queue->memory += window->memory;
    set_writing_memory(queue, window, content->log ? sample_log_writing_memory(content->log) : 0);
}

static void empty_window(struct queue *queue, struct window *window) {
    queue->finished_count -= window->state == STATE_FINISHED;
    queue->memory -= window->memory;
    window->memory = 0;
    set_writing_memory(queue, window, 0);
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

void queue_count_loss(struct queue *queue, const struct window *window, bool is_journaled) {
    bool has_lost = false;
    for (size_t event = 0; event < queue->event_count; event++) {
        int64_t lost = window->content.samples.of[event] -
                       (is_journaled ? window->journaled_samples.of[event] : 0);
        if (window->written_events >> event & 1 || (is_journaled && lost <= 0))
            continue;
        has_lost = true;
        queue->lost_samples += lost;
        queue->unrecorded.windows.of[event]++;
        queue->unrecorded.samples.of[event] += lost;
    }
    queue->lost_windows += has_lost;
}

void queue_drop(struct queue *queue, struct window *window) {
    if (window->known_to_writer) {
        empty_window(queue, window);
        return;
    }
    queue_count_loss(queue, window, false);
    queue_remove(queue, window);
}

static bool is_droppable(const struct window *window) {
    if (window->state != STATE_FINISHED || window->in_writers_hands)
        return false;
    for (const struct window *later = window->next; later; later = later->next)
        if (later->state == STATE_FINISHED)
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
