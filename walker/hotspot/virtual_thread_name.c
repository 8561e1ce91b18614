/* The name of the virtual thread that is running, as its object in the heap has it. */
#include "walker/hotspot/frames.h"
#include "walker/hotspot/heap.h"

static void note_name(struct walk *walk, struct heap_reader *heap, uintptr_t thread) {
    struct trace_header *header = &walk->sites->header;
    struct heap_text name = heap_thread_name(heap, thread);
    size_t size =
        peek_bytes(name.start, walk->walker->name, smaller(name.size, LONGEST_THREAD_NAME));
    header->flags |= name.is_utf16 ? TRACE_NAME_IS_UTF16 : 0;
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
