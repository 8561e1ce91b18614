#include "walker/hotspot/thread_facts.h"

#include "support/peek.h"
#include "walker/hotspot/heap.h"

enum {
    SMALL_PART_OF_BUFFER = 16
};

bool thread_facts_awaits_monitor(const struct thread_facts *facts, uintptr_t vm_thread) {
    if (!vm_thread)
        return false;
    if (facts->os_state == ABSENT || facts->monitor_wait == ABSENT)
        return (int32_t)peek32(vm_thread + facts->vm->thread.state) == facts->blocked;
    uintptr_t os_thread = peek64(vm_thread + facts->vm->thread.os_thread);
    return os_thread && (int32_t)peek32(os_thread + facts->os_state) == facts->monitor_wait;
}

uint64_t thread_facts_current_id(const struct thread_facts *facts, uintptr_t vm_thread) {
    if (vm_thread && facts->current_id != ABSENT)
        return peek64(vm_thread + facts->current_id);
    struct heap_reader heap;
    if (!vm_thread || facts->id_field == ABSENT || !heap_begin(facts->vm, &heap))
        return 0;
    uintptr_t thread = heap_handle(&heap, vm_thread + facts->vm->thread.virtual_thread_handle);
    uint64_t id = thread ? peek64(thread + facts->id_field) : 0;
    return heap_end(&heap) ? id : 0;
}

/* There must be room for three bytes. */
static char *put_character(char *at, uint16_t character) {
    if (character > 0 && character < 0x80) {
        *at++ = (char)character;
        return at;
    }
    if (character < 0x800) {
        *at++ = (char)(0xc0 | character >> 6);
    } else {
        *at++ = (char)(0xe0 | character >> 12);
        *at++ = (char)(0x80 | (character >> 6 & 0x3f));
    }
    *at++ = (char)(0x80 | (character & 0x3f));
    return at;
}

bool thread_facts_name(const struct thread_facts *facts, uintptr_t vm_thread, char *name,
                       size_t capacity) {
    struct heap_reader heap;
    if (!vm_thread || !heap_begin(facts->vm, &heap))
        return false;
    uintptr_t thread = heap_handle(&heap, vm_thread + facts->vm->thread.carrier_handle);
    struct heap_text text = heap_thread_name(&heap, thread);
    if (!text.start)
        return false;

    char *at = name;
    for (size_t i = 0; i < text.size && at + 3 < name + capacity; i += text.is_utf16 ? 2 : 1)
        at = put_character(at, text.is_utf16 ? peek16(text.start + i) : peek8(text.start + i));
    *at = '\0';
    return heap_end(&heap);
}

bool thread_facts_is_first_allocation(const struct thread_facts *facts, uintptr_t vm_thread,
                                      size_t size) {
    if (!vm_thread || facts->buffer_start == ABSENT || facts->buffer_top == ABSENT ||
        facts->buffer_words == ABSENT || facts->buffer_refills == ABSENT)
        return false;
    size_t used = peek64(vm_thread + facts->buffer_top) - peek64(vm_thread + facts->buffer_start);
    size_t capacity = peek64(vm_thread + facts->buffer_words) * sizeof(uintptr_t);
    return used == size && size <= capacity / SMALL_PART_OF_BUFFER &&
           peek32(vm_thread + facts->buffer_refills) == 1;
}
