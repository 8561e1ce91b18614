#include "walker/hotspot/heap.h"

#include "support/peek.h"

/* A thread that runs Java code holds off every pause. One in native code does not, so a pause is
 * looked for before and after the reads. */
bool heap_begin(const struct hotspot *vm, struct heap_reader *reader) {
    if (!atomic_load_explicit(&vm->heap.is_known, memory_order_acquire))
        return false;
    *reader = (struct heap_reader){&vm->heap, peek32(vm->heap.collections), false};
    bool is_collecting = peek8(vm->heap.is_collecting);
    atomic_thread_fence(memory_order_acquire);
    return !is_collecting;
}

bool heap_end(const struct heap_reader *reader) {
    atomic_thread_fence(memory_order_acquire);
    return !reader->is_lost && !peek8(reader->layout->is_collecting) &&
           peek32(reader->layout->collections) == reader->collections;
}

static uintptr_t follow_forwarding(uintptr_t object) {
    enum {
        FORWARDED = 3
    };
    uintptr_t header = peek64(object);
    uintptr_t copy = header & ~(uintptr_t)FORWARDED;
    return (header & FORWARDED) == FORWARDED && copy ? copy : object;
}

/* ZGC marks a reference as good once it is known to point to the object's present place. */
static uintptr_t uncolour(struct heap_reader *reader, uintptr_t reference) {
    const struct heap_layout *layout = reader->layout;
    enum {
        COLOUR_BITS = 16
    };
    if (layout->references == REFERENCES_SHIFTED && reference >> COLOUR_BITS == 0)
        return 0;
    if (reference & peek64(layout->bad_mask)) {
        reader->is_lost = true;
        return 0;
    }
    return layout->references == REFERENCES_SHIFTED ? reference >> peek64(layout->load_shift) % 64
                                                    : reference;
}

static uintptr_t resolve(struct heap_reader *reader, uintptr_t reference) {
    if (reference == 0 || reader->layout->references == REFERENCES_PLAIN)
        return reference;
    return reader->layout->references == REFERENCES_FORWARDED ? follow_forwarding(reference)
                                                              : uncolour(reader, reference);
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
    /* Generational ZGC keeps no colour on stacks, so nothing shows whether this is up to date. */
    if (reader->layout->references == REFERENCES_SHIFTED) {
        reader->is_lost = true;
        return 0;
    }
    return resolve(reader, word);
}

uintptr_t heap_virtual_thread(struct heap_reader *reader, const struct hotspot *vm,
                              uintptr_t thread) {
    uintptr_t current = heap_handle(reader, thread + vm->thread.virtual_thread_handle);
    uintptr_t carrier = heap_handle(reader, thread + vm->thread.carrier_handle);
    return reader->is_lost || current == carrier ? 0 : current;
}
