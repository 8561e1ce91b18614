#include "walker/hotspot/heap.h"

#include "support/peek.h"
#include "support/utf8.h"
#include "walker/hotspot/zgc.h"

static uint64_t good_colour(const struct heap_layout *layout) {
    return layout->zgc.good_mask ? peek64(layout->zgc.good_mask) : 0;
}

/* A thread that runs Java code holds off every pause. One in native code does not, so a pause is
 * looked for before and after the reads. */
bool heap_begin(const struct hotspot *vm, struct heap_reader *reader) {
    if (!atomic_load_explicit(&vm->heap.is_known, memory_order_acquire))
        return false;
    peek_stop_reuse();
    *reader =
        (struct heap_reader){.layout = &vm->heap, .collections = peek32(vm->heap.collections)};
    reader->good_colour = good_colour(&vm->heap);
    bool is_collecting = peek8(vm->heap.is_collecting);
    atomic_thread_fence(memory_order_acquire);
    return !is_collecting;
}

bool heap_end(const struct heap_reader *reader) {
    atomic_thread_fence(memory_order_acquire);
    for (size_t i = 0; i < reader->watch_count; i++)
        if (peek64(reader->watches[i]) != 0)
            return false;
    return !reader->is_lost && !peek8(reader->layout->is_collecting) &&
           peek32(reader->layout->collections) == reader->collections &&
           good_colour(reader->layout) == reader->good_colour;
}

static uintptr_t follow_forwarding(uintptr_t object) {
    enum {
        FORWARDED = 3
    };
    uintptr_t header = peek64(object);
    uintptr_t copy = header & ~(uintptr_t)FORWARDED;
    return (header & FORWARDED) == FORWARDED && copy ? copy : object;
}

static uintptr_t resolve(struct heap_reader *reader, uintptr_t reference) {
    if (reference == 0 || reader->layout->references == REFERENCES_PLAIN)
        return reference;
    if (reader->layout->references == REFERENCES_FORWARDED)
        return follow_forwarding(reference);
    struct zgc_place place;
    if (!zgc_resolve(&reader->layout->zgc, reference, &place) ||
        (place.watch && reader->watch_count == COUNT_OF(reader->watches))) {
        reader->is_lost = true;
        return 0;
    }
    if (place.watch)
        reader->watches[reader->watch_count++] = place.watch;
    return place.object;
}

uintptr_t heap_field(struct heap_reader *reader, uintptr_t object, int32_t offset) {
    const struct heap_layout *layout = reader->layout;
    if (object == 0)
        return 0;
    if (!layout->is_compressed)
        return resolve(reader, peek64(object + offset));
    uintptr_t narrow = peek32(object + offset);
    return narrow ? resolve(reader, layout->compressed_base + (narrow << layout->compressed_shift))
                  : 0;
}

uintptr_t heap_handle(struct heap_reader *reader, uintptr_t address) {
    uintptr_t handle = peek64(address);
    return handle ? resolve(reader, peek64(handle)) : 0;
}

uintptr_t heap_stack_reference(struct heap_reader *reader, uintptr_t word) {
    return resolve(reader, word);
}

uintptr_t heap_virtual_thread(struct heap_reader *reader, const struct hotspot *vm,
                              uintptr_t thread) {
    uintptr_t current = heap_handle(reader, thread + vm->thread.virtual_thread_handle);
    uintptr_t carrier = heap_handle(reader, thread + vm->thread.carrier_handle);
    return reader->is_lost || current == carrier ? 0 : current;
}

bool heap_thread_name(struct heap_reader *reader, uintptr_t thread, char *name, size_t capacity) {
    const struct heap_layout *layout = reader->layout;
    uintptr_t string = heap_field(reader, thread, layout->thread_name);
    uintptr_t array = heap_field(reader, string, layout->string_bytes);
    if (array == 0)
        return false;
    uintptr_t start = array + layout->byte_array_base;
    size_t size = peek32(start - sizeof(uint32_t));
    bool is_utf16 = peek8(string + layout->string_coder); /* otherwise Latin-1 */
    char *at = name;
    for (size_t i = 0; i < size && at + 3 < name + capacity; i += is_utf16 ? 2 : 1)
        at = utf8_put_java_char(at, is_utf16 ? peek16(start + i) : peek8(start + i));
    *at = '\0';
    return true;
}

struct chunk_bounds heap_chunk_bounds(const struct heap_layout *layout, uintptr_t chunk) {
    uintptr_t start = chunk + layout->chunk_stack;
    uintptr_t sp = peek32(chunk + layout->chunk_sp);
    uintptr_t size = peek32(chunk + layout->chunk_size);
    uintptr_t bottom = layout->chunk_bottom != ABSENT
                           ? peek32(chunk + layout->chunk_bottom)
                           : size - peek32(chunk + layout->chunk_arguments);
    return (struct chunk_bounds){.start = start,
                                 .top = start + sp * sizeof(uintptr_t),
                                 .end = start + bottom * sizeof(uintptr_t),
                                 .limit = start + size * sizeof(uintptr_t)};
}
