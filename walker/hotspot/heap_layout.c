/* Works out how this JVM's collector stores references, and how to tell that it has paused. */
#include "support/peek.h"
#include "walker/hotspot/vm_structs.h"
#include "walker/hotspot/zgc.h"

/* The address of one of the variables that change with the collector's phase. */
static uintptr_t variable(const struct vm_structs *structs, const char *globals, const char *name) {
    uintptr_t instance = vm_address(structs, globals, "_instance_p");
    int32_t offset = vm_offset(structs, globals, name);
    return instance && offset != ABSENT ? peek64(peek64(instance) + offset) : 0;
}

static uintptr_t find_heap(const struct vm_structs *structs, const char *type) {
    int32_t offset = vm_offset(structs, type, "_heap");
    uintptr_t collected_heap = vm_address(structs, "Universe", "_collectedHeap");
    return collected_heap && offset != ABSENT ? peek64(collected_heap) + offset : 0;
}

static bool find_forwarding_layout(const struct vm_structs *structs, const char *type,
                                   struct zgc_layout *zgc) {
    zgc->page_start = vm_offset(structs, type, "_virtual");
    zgc->alignment_shift = vm_offset(structs, type, "_object_alignment_shift");
    zgc->entry_count = vm_offset(structs, type, "_entries");
    zgc->entries = vm_size(structs, type);
    return zgc->page_start != ABSENT && zgc->alignment_shift != ABSENT &&
           zgc->entry_count != ABSENT && zgc->entries != ABSENT && zgc->good_mask &&
           zgc->offset_mask;
}

/* The generations are not exported. Each points to the heap's allocator and page table, and then
 * has a forwarding table with a slot for each granule in use; the old one comes
 * first. */
static bool find_generations(const struct vm_structs *structs, struct zgc_layout *zgc) {
    enum {
        WORD = sizeof(uintptr_t)
    };
    uintptr_t heap = find_heap(structs, "ZCollectedHeap");
    int32_t allocator = vm_offset(structs, "ZHeap", "_page_allocator");
    int32_t pages = vm_offset(structs, "ZHeap", "_page_table");
    int32_t size = vm_size(structs, "ZHeap");
    if (!heap || allocator == ABSENT || pages == ABSENT || size == ABSENT)
        return false;
    uint64_t granules = (peek64(zgc->offset_mask) + 1) >> ZGC_GRANULE_SHIFT;
    size_t found = 0;
    for (uintptr_t at = heap; at + 4 * WORD <= heap + size; at += WORD) {
        if (peek64(at) != heap + allocator || peek64(at + WORD) != heap + pages ||
            peek64(at + 2 * WORD) - 1 >= granules)
            continue;
        if (found == COUNT_OF(zgc->tables))
            return false;
        zgc->tables[found++] = at + 2 * WORD;
    }
    return found == COUNT_OF(zgc->tables);
}

/* False if this ZGC's references cannot be read at all. */
static bool find_zgc(const struct vm_structs *structs, struct zgc_layout *zgc) {
    const bool *is_generational = vm_flag(structs, "ZGenerational", NULL);
    zgc->has_generations = !is_generational || *is_generational;
    if (zgc->has_generations) {
        static const char globals[] = "ZGlobalsForVMStructs";
        zgc->bad_mask = variable(structs, globals, "_ZPointerLoadBadMask");
        zgc->good_mask = variable(structs, globals, "_ZPointerLoadGoodMask");
        zgc->offset_mask = variable(structs, globals, "_ZAddressOffsetMask");
        zgc->load_shift = variable(structs, globals, "_ZPointerLoadShift");
        zgc->can_forward =
            find_forwarding_layout(structs, "ZForwarding", zgc) && find_generations(structs, zgc);
        return zgc->bad_mask && zgc->load_shift;
    }
    static const char globals[] = "XGlobalsForVMStructs";
    zgc->bad_mask = variable(structs, globals, "_XAddressBadMask");
    zgc->good_mask = variable(structs, globals, "_XAddressGoodMask");
    zgc->offset_mask = variable(structs, globals, "_XAddressOffsetMask");
    uintptr_t heap = find_heap(structs, "XCollectedHeap");
    int32_t table = vm_offset(structs, "XHeap", "_forwarding_table");
    zgc->tables[OLD_TABLE] = heap + table;
    zgc->can_forward =
        heap && table != ABSENT && find_forwarding_layout(structs, "XForwarding", zgc);
    return zgc->bad_mask;
}

static bool find_references(const struct vm_structs *structs, struct heap_layout *heap) {
    if (vm_flag_is_on(structs, "UseZGC")) {
        heap->references = REFERENCES_COLOURED;
        return find_zgc(structs, &heap->zgc);
    }
    heap->references =
        vm_flag_is_on(structs, "UseShenandoahGC") ? REFERENCES_FORWARDED : REFERENCES_PLAIN;
    heap->is_compressed = vm_flag_is_on(structs, "UseCompressedOops");
    uintptr_t base = vm_address(structs, "CompressedOops", "_base");
    uintptr_t shift = vm_address(structs, "CompressedOops", "_shift");
    base = base ? base : vm_address(structs, "CompressedOops", "_narrow_oop._base");
    shift = shift ? shift : vm_address(structs, "CompressedOops", "_narrow_oop._shift");
    if (!base || !shift)
        return false;
    heap->compressed_base = peek64(base);
    heap->compressed_shift = peek32(shift);
    return true;
}

static bool find_pauses(const struct vm_structs *structs, struct heap_layout *heap) {
    uintptr_t collected_heap = vm_address(structs, "Universe", "_collectedHeap");
    int32_t collections = vm_offset(structs, "CollectedHeap", "_total_collections");
    int32_t is_active = vm_offset(structs, "CollectedHeap", "_is_stw_gc_active");
    if (is_active == ABSENT)
        is_active = vm_offset(structs, "CollectedHeap", "_is_gc_active");
    if (!collected_heap || collections == ABSENT || is_active == ABSENT)
        return false;
    heap->collections = peek64(collected_heap) + collections;
    heap->is_collecting = peek64(collected_heap) + is_active;
    return true;
}

bool hotspot_read_heap_layout(struct hotspot *vm) {
    return vm->thread.virtual_thread_handle != ABSENT && vm->thread.carrier_handle != ABSENT &&
           find_references(vm->structs, &vm->heap) && find_pauses(vm->structs, &vm->heap);
}
