#include "walker/hotspot/code_cache.h"

#include "support/text.h"

enum {
    FETCHED_PARTS = 8,
    HEADER_LINES = 6,
    FREE_SEGMENT = 0xff,
    MOST_SEGMENT_HOPS = 1 << 16,
    WIDEST_GAP = 1 << 20,
};

/* 0 past the last. Until the JVM has made its code cache, there are no heaps. */
static uintptr_t heap_at(const struct code_layout *code, size_t index) {
    if (code->single_heap)
        return index == 0 ? peek64(code->single_heap) : 0;
    uintptr_t array = peek64(code->heaps);
    if (!array || index >= smaller(peek32(array + code->array_length), MOST_CODE_HEAPS))
        return 0;
    return peek64(peek64(array + code->array_data) + index * sizeof(uintptr_t));
}

static bool read_heap(const struct code_layout *code, size_t index, struct code_heap *heap) {
    uintptr_t address = heap_at(code, index);
    if (!address)
        return false;
    heap->low = peek64(address + code->heap_memory + code->space_low);
    heap->size = peek64(address + code->heap_memory + code->space_limit) - heap->low;
    heap->segment_map = peek64(address + code->heap_segment_map + code->space_low);
    heap->segment_shift = peek32(address + code->heap_segment_shift) % 64;
    return true;
}

void hotspot_remember_code_heaps(struct hotspot *vm) {
    if (vm->code_heaps.count > 0)
        return;
    unsigned count = 0;
    while (count < MOST_CODE_HEAPS && read_heap(&vm->code, count, &vm->code_heaps.heap[count]))
        count++;
    vm->code_heaps.count = count;
}

HOT_CODE static bool find_heap(const struct hotspot *vm, uintptr_t pc, struct code_heap *heap) {
    unsigned count = atomic_load_explicit(&vm->code_heaps.count, memory_order_acquire);
    for (unsigned i = 0; i < count; i++) {
        *heap = vm->code_heaps.heap[i];
        if (pc - heap->low < heap->size)
            return true;
    }
    for (size_t i = 0; UNLIKELY(count == 0) && read_heap(&vm->code, i, heap); i++)
        if (pc - heap->low < heap->size)
            return true;
    return false;
}

void hotspot_code_bounds(const struct hotspot *vm, uintptr_t *low, uintptr_t *high) {
    *low = UINTPTR_MAX;
    *high = 0;
    struct code_heap heap;
    for (size_t i = 0; read_heap(&vm->code, i, &heap); i++) {
        *low = smaller(*low, heap.low);
        *high = larger(*high, heap.low + heap.size);
    }
}

HOT_CODE bool hotspot_is_generated(const struct hotspot *vm, uintptr_t pc) {
    struct code_heap heap;
    return find_heap(vm, pc, &heap);
}

HOT_CODE void blob_fetch(const struct hotspot *vm, uintptr_t pc) {
    struct code_heap heap;
    if (find_heap(vm, pc, &heap))
        __builtin_prefetch((const char *)heap.segment_map +
                           ((pc - heap.low) >> heap.segment_shift));
}

/* Each byte of the segment map says how far back to hop towards the block's first segment. */
static uintptr_t find_block(const struct code_heap *heap, uintptr_t pc) {
    size_t segment = (pc - heap->low) >> heap->segment_shift;
    for (unsigned hops = 0; hops < MOST_SEGMENT_HOPS; hops++) {
        uint8_t hop = peek8(heap->segment_map + segment);
        if (hop == 0)
            return heap->low + (segment << heap->segment_shift);
        if (hop == FREE_SEGMENT || hop > segment)
            break;
        segment -= hop;
    }
    return 0;
}

static enum blob_kind kind_named(const char *name) {
    static const struct {
        char start[28];
        enum blob_kind kind;
    } kinds[] = {
        {"native nmethod", BLOB_NATIVE_WRAPPER},
        {"vtable chunks", BLOB_DISPATCH},
        {"DeoptimizationBlob", BLOB_DEOPTIMIZER},
        {"UncommonTrapBlob", BLOB_DEOPTIMIZER},
        {"I2C/C2I", BLOB_ADAPTER},
        {"MethodHandles adapters", BLOB_ADAPTER},
        {"ExceptionBlob", BLOB_EXCEPTION},
        {"SafepointBlob", BLOB_SAFEPOINT},
        {"upcall_stub", BLOB_UPCALL},
        {"StubRoutines (continuation", BLOB_CONTINUATION_STUBS},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (starts_with(name, kinds[i].start))
            return kinds[i].kind;
    return BLOB_OTHER;
}

static void read_name(const struct hotspot *vm, struct blob *blob) {
    uintptr_t name = peek64(blob->start + vm->code.blob_name);
    /* Nearly all have this name, which is just one word long. */
    uint64_t start = peek64(name);
    if (LIKELY(memcmp(&start, "nmethod", sizeof start) == 0)) {
        memcpy(blob->name, &start, sizeof start);
        blob->kind = BLOB_COMPILED;
        return;
    }
    uint8_t kind = vm->code.blob_kind == ABSENT ? 0 : peek8(blob->start + vm->code.blob_kind);
    const char *usual = vm->blob_names[kind % MOST_BLOB_KINDS];
    blob->name[peek_bytes(usual ? (uintptr_t)usual : name, blob->name, LONGEST_BLOB_NAME)] = 0;
    blob->kind = kind_named(blob->name);
}

HOT_CODE bool blob_find(const struct hotspot *vm, uintptr_t pc, struct blob *blob) {
    const struct code_layout *code = &vm->code;
    struct code_heap heap;
    uintptr_t block = find_heap(vm, pc, &heap) ? find_block(&heap, pc) : 0;
    /* A method's header takes several lines. */
    for (size_t line = 1; block && line < HEADER_LINES; line++)
        __builtin_prefetch((const char *)block + line * CACHE_LINE);
    if (!block || !peek8(block + code->block_used))
        return false;
    blob->start = block + code->block_size;
    blob->end = blob->start + peek32(blob->start + code->blob_size);
    int32_t frame_words = (int32_t)peek32(blob->start + code->blob_frame_size);
    blob->frame_size = frame_words > 0 ? (uint32_t)frame_words * sizeof(uintptr_t) : 0;
    read_name(vm, blob);
    return pc > blob->start && pc <= blob->end;
}

bool blob_find_next(const struct hotspot *vm, size_t heap_index, struct blob *blob) {
    struct code_heap heap;
    if (!read_heap(&vm->code, heap_index, &heap))
        return false;
    uintptr_t memory = heap_at(&vm->code, heap_index) + vm->code.heap_memory;
    uintptr_t committed = peek64(memory + vm->code.space_high);
    size_t segment = (size_t)1 << heap.segment_shift;
    /* A segment's last byte is past the header of any block that starts in it. */
    uintptr_t at = align_up(larger(blob->end, heap.low), segment) + segment - 1;
    for (uintptr_t end = smaller(committed, at + WIDEST_GAP); at < end; at += segment)
        if (blob_find(vm, at, blob))
            return true;
    return false;
}

HOT_CODE uintptr_t blob_part(const struct blob *blob, struct blob_part part) {
    uintptr_t base = part.base == ABSENT ? blob->start : peek64(blob->start + part.base);
    return part.offset == ABSENT ? base : base + (int32_t)peek32(blob->start + part.offset);
}

HOT_CODE bool blob_is_deopt_handler(const struct hotspot *vm, const struct blob *blob,
                                    uintptr_t pc) {
    return blob->kind == BLOB_COMPILED &&
           (pc == blob_part(blob, vm->code.deopt_handler) ||
            pc == blob_part(blob, vm->code.deopt_method_handle_handler));
}

HOT_CODE bool scopes_open(const struct hotspot *vm, const struct blob *blob, uintptr_t pc,
                          struct scope_reader *reader) {
    const struct code_layout *code = &vm->code;
    *reader = (struct scope_reader){0};
    if (blob->kind != BLOB_COMPILED)
        return false;
    uintptr_t first = blob_part(blob, code->pc_descriptions);
    uintptr_t end = blob_part(blob, code->pc_descriptions_end);
    int32_t offset = (int32_t)(pc - blob_part(blob, code->code));
    size_t count = end > first ? (end - first) / code->pc_description_size : 0;
    reader->scopes = blob_part(blob, code->scopes);
    reader->metadata = blob_part(blob, code->metadata);
    __builtin_prefetch((const void *)reader->metadata);
    /* The places of the search's first steps are known, so their misses can overlap. */
    for (size_t part = 1; part < FETCHED_PARTS; part++)
        __builtin_prefetch((const void *)(first + (end - first) * part / FETCHED_PARTS));
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uintptr_t description = first + middle * code->pc_description_size;
        if ((int32_t)peek32(description + code->pc_description_offset) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count)
        return false;
    uintptr_t description = first + low * code->pc_description_size;
    reader->next = peek32(description + code->pc_description_scope);
    return reader->next != 0 &&
           (int32_t)peek32(description + code->pc_description_offset) == offset;
}

HOT_CODE uint32_t read_unsigned5(const struct hotspot *vm, uintptr_t *address) {
    enum {
        LONGEST = 5,
        FIRST_HIGH_BYTE = 192,
        BITS_PER_BYTE = 6
    };
    uint32_t value = 0;
    for (unsigned i = 0; i < LONGEST; i++) {
        uint32_t byte = peek8((*address)++);
        value += (byte - vm->code.excluded_bytes) << (BITS_PER_BYTE * i);
        if (byte < FIRST_HIGH_BYTE)
            break;
    }
    return value;
}

HOT_CODE bool scopes_next(const struct hotspot *vm, struct scope_reader *reader, uintptr_t *method,
                          int32_t *bytecode_index) {
    if (reader->next == 0)
        return false;
    uintptr_t address = reader->scopes + reader->next;
    reader->next = read_unsigned5(vm, &address);
    uint32_t method_number = read_unsigned5(vm, &address);
    *method = peek64(reader->metadata + (method_number - (uintptr_t)1) * sizeof(uintptr_t));
    *bytecode_index = (int32_t)(read_unsigned5(vm, &address) - 1);
    return true;
}
