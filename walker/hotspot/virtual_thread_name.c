/* The name of the virtual thread that is running, as its object in the heap has it. */
#include "walker/hotspot/frames.h"
#include "walker/hotspot/heap.h"

static void note_name(struct walk *walk, struct heap_reader *heap, uintptr_t thread) {
    const struct heap_layout *layout = heap->layout;
    struct trace_header *header = &walk->sites->header;
    uintptr_t name = heap_field(heap, thread, layout->thread_name);
    uintptr_t bytes = heap_field(heap, name, layout->string_bytes);
    if (bytes == 0)
        return;
    uintptr_t text = bytes + layout->byte_array_base;
    size_t size = smaller(peek32(text - sizeof(uint32_t)), LONGEST_THREAD_NAME);
    size = peek_bytes(text, walk->walker->name, size);
    header->flags |= peek8(name + layout->string_coder) ? TRACE_NAME_IS_UTF16 : 0;
    header->name_size = heap_end(heap) ? (uint8_t)size : 0;
}

void note_virtual_thread(struct walk *walk) {
    struct trace_header *header = &walk->sites->header;
    struct heap_reader heap;
    if (!walk->request->vm_thread || (header->flags & TRACE_ON_VIRTUAL_THREAD) ||
        !heap_begin(walk->vm, &heap))
        return;
    uintptr_t thread = heap_virtual_thread(&heap, walk->vm, walk->request->vm_thread);
    if (thread == 0)
        return;
    header->flags |= TRACE_ON_VIRTUAL_THREAD;
    note_name(walk, &heap, thread);
}
