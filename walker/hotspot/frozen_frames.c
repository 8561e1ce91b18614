/* A virtual thread that resumes gets only its newest frames back on the stack. The others stay
 * frozen in the heap, in a list of chunks, and the oldest thawed frame returns to a barrier. */
#include "walker/hotspot/frames.h"
#include "walker/hotspot/heap.h"

/* HotSpot's ContinuationEntry, which fills the frame of Continuation.enterSpecial. */
enum {
    ENTRY_PARENT = 8,
    ENTRY_CONTINUATION = 16,
    ENTRY_SIZE = 64,
    DEEPEST_NESTING = 64
};

enum {
    WORD = sizeof(uintptr_t)
};

static void note_virtual_thread(struct walk *walk) {
    struct trace_header *header = &walk->sites->header;
    struct heap_reader heap;
    if (!walk->request->vm_thread || (header->flags & TRACE_ON_VIRTUAL_THREAD) ||
        !heap_begin(walk->vm, &heap))
        return;
    uintptr_t thread = heap_virtual_thread(&heap, walk->vm, walk->request->vm_thread);
    if (thread == 0)
        return;
    char *name = (char *)walk->walker->name;
    bool has_name = walk->request->wants_virtual_thread_name &&
                    heap_thread_name(&heap, thread, name, LONGEST_THREAD_NAME);
    uint64_t id = peek64(thread + heap.layout->thread_id);
    bool is_sound = heap_end(&heap);
    header->flags |= TRACE_ON_VIRTUAL_THREAD;
    header->virtual_thread_id = is_sound ? id : 0;
    header->name_size = is_sound && has_name ? (uint8_t)strlen(name) : 0;
}

void note_continuation(struct walk *walk, const struct site *site) {
    if (site->flags & SITE_FREEZES_CONTINUATION)
        walk->is_freezing = true;
    else
        note_virtual_thread(walk);
}

/* In a chunk, what would point into the stack is a count of words instead. */
static bool read_relative(const struct walk *walk, uintptr_t base, int slot, uintptr_t *address) {
    uintptr_t words;
    if (!stack_read(&walk->stack, slot_address(base, slot), &words))
        return false;
    *address = base + words * WORD;
    return true;
}

/* `top` is where the frame's return address and fp were saved; a compiled frame's own sp can be
 * higher. Both become the chunk's end after its last frame. */
static enum walk_end step_frozen_interpreted(struct walk *walk, uintptr_t *top, uintptr_t end) {
    int bytecode_slot = walk->vm->interpreter.bytecode_slot;
    uintptr_t fp, locals, method, bytecode_pointer;
    if (!read_relative(walk, slot_address(*top, -2), 0, &fp) || fp < *top ||
        !read_relative(walk, fp, bytecode_slot + 1, &locals) ||
        !read_relative(walk, fp, SLOT_SENDER_SP, &walk->at.sp) ||
        !stack_read(&walk->stack, slot_address(fp, SLOT_METHOD), &method) ||
        !stack_read(&walk->stack, slot_address(fp, bytecode_slot), &bytecode_pointer))
        return WALK_FROZEN_FRAMES;
    *top = locals + WORD >= end ? end : slot_address(fp, SLOT_CALLER_SP);
    return emit_interpreted(walk, method, bytecode_pointer);
}

static enum walk_end step_frozen_compiled(struct walk *walk, uintptr_t *top, uintptr_t end) {
    if (!walk_is_in_code_cache(walk, walk->at.pc))
        return WALK_FROZEN_FRAMES;
    struct site *site;
    enum walk_end result = walk_site(walk, walk->at.pc, &site);
    if (result == WALK_CONTINUES && site->kind == SITE_DEOPTIMIZED &&
        (result = step_deoptimized(walk, site)) == WALK_CONTINUES)
        result = walk_site(walk, walk->at.pc, &site);
    if (result != WALK_CONTINUES)
        return result;
    /* A thread that waits for a monitor was frozen in the stub through which it called the JVM. */
    struct blob stub;
    if (site->kind == SITE_STUB && walk->depth == 0 && blob_find(walk->vm, walk->at.pc, &stub)) {
        *top = walk->at.sp += stub.frame_size;
        return WALK_CONTINUES;
    }
    if (site->kind != SITE_COMPILED || site->frame_size == 0)
        return WALK_FROZEN_FRAMES;
    walk->at.sp += site->frame_size;
    *top = walk->at.sp >= end - 2 * WORD ? end : walk->at.sp;
    return walk_emit(walk, site);
}

static enum walk_end step_chunk(struct walk *walk, const struct heap_layout *layout,
                                uintptr_t chunk) {
    struct chunk_bounds bounds = heap_chunk_bounds(layout, chunk);
    uintptr_t top = bounds.top, end = bounds.end;
    walk->stack = (struct stack_memory){.low = bounds.start, .high = bounds.limit};
    walk->at.sp = top;
    for (bool is_first = true; top < end; is_first = false) {
        uintptr_t before = top;
        if (!stack_read(&walk->stack, top - WORD, &walk->at.pc))
            return WALK_FROZEN_FRAMES;
        walk->at.pc &= walk->code_address_mask;
        /* The same frame on top of both means that the stack is being frozen right now. */
        if (is_first && walk->at.pc == walk->first_java_pc &&
            !walk_is_in_interpreter(walk, walk->at.pc))
            return WALK_FROZEN_FRAMES;
        enum walk_end result = walk_is_in_interpreter(walk, walk->at.pc)
                                   ? step_frozen_interpreted(walk, &top, end)
                                   : step_frozen_compiled(walk, &top, end);
        if (result != WALK_CONTINUES || top <= before)
            return result == WALK_TRUNCATED || result == WALK_OVERLOADED ? result
                                                                         : WALK_FROZEN_FRAMES;
    }
    return WALK_CONTINUES;
}

enum walk_end step_chunks(struct walk *walk, struct heap_reader *heap, uintptr_t continuation) {
    enum walk_end end = WALK_CONTINUES;
    uintptr_t chunk = heap_field(heap, continuation, heap->layout->continuation_tail);
    for (unsigned count = 0; chunk && end == WALK_CONTINUES; count++) {
        end = count < MOST_CHUNKS ? step_chunk(walk, heap->layout, chunk) : WALK_FROZEN_FRAMES;
        chunk = heap_field(heap, chunk, heap->layout->chunk_parent);
    }
    return end;
}

static uintptr_t find_continuation(const struct walk *walk, struct heap_reader *heap,
                                   uintptr_t entry) {
    if (!heap->layout->zgc.has_generations)
        return heap_stack_reference(heap, peek64(entry + ENTRY_CONTINUATION));
    /* Here references on stacks have no colour to show whether they are up to date. The outermost
     * continuation is that of the virtual thread, whose handle has. */
    if (peek64(entry + ENTRY_PARENT) != 0)
        return 0;
    return heap_field(heap, heap_virtual_thread(heap, walk->vm, walk->request->vm_thread),
                      heap->layout->thread_continuation);
}

enum walk_end step_frozen_frames(struct walk *walk, uintptr_t entry) {
    struct heap_reader heap;
    if (walk->is_freezing || !heap_begin(walk->vm, &heap))
        return WALK_FROZEN_FRAMES;
    uintptr_t continuation = find_continuation(walk, &heap, entry);
    if (continuation == 0)
        return WALK_FROZEN_FRAMES;
    struct stack_memory stack = walk->stack;
    struct position at = walk->at;
    uint32_t depth = walk->depth;
    enum walk_end end = step_chunks(walk, &heap, continuation);
    walk->stack = stack;
    walk->at = at;
    if (heap_end(&heap) && end != WALK_FROZEN_FRAMES)
        return end;
    walk->depth = depth;
    return WALK_FROZEN_FRAMES;
}

/* The barrier begins by loading the thread's newest entry, which shows where the thread keeps it.
 */
static uintptr_t newest_entry(const struct walk *walk) {
    enum {
        INSTRUCTIONS_TO_TRY = 4
    };
    const struct cpu *cpu = walk->vm->cpu;
    uintptr_t pc = walk->at.pc;
    for (int i = 0; i < INSTRUCTIONS_TO_TRY; i++) {
        uint8_t bytes[LONGEST_INSTRUCTION];
        struct instruction instruction;
        if (peek_bytes(pc, bytes, sizeof bytes) != sizeof bytes ||
            !cpu->decode(bytes, pc, &instruction))
            break;
        const struct effect *load = instruction.effects;
        if (instruction.effect_count == 1 && load->operation == OPERATION_LOAD &&
            load->base == cpu->hotspot.thread_register && load->index == NO_REGISTER)
            return peek64(walk->request->vm_thread + load->offset);
        pc += instruction.length;
    }
    return 0;
}

enum walk_end step_return_barrier(struct walk *walk) {
    uintptr_t entry = walk->request->vm_thread ? newest_entry(walk) : 0;
    for (int i = 0; i < DEEPEST_NESTING && entry != 0 && entry < walk->at.sp; i++)
        entry = peek64(entry + ENTRY_PARENT);
    if (entry < walk->at.sp || !stack_holds(&walk->stack, entry))
        return WALK_FROZEN_FRAMES;
    uint32_t depth = walk->depth;
    enum walk_end end = step_frozen_frames(walk, entry);
    if (end != WALK_CONTINUES)
        return end;
    if (walk->depth == depth)
        return WALK_FROZEN_FRAMES;
    /* The oldest frozen frame is Continuation.enter; the entry's own frame follows. */
    note_virtual_thread(walk);
    walk->at.sp = entry;
    return walk_pop_frame(walk, slot_address(entry + ENTRY_SIZE, SLOT_CALLER_SP),
                          ARRIVED_BY_JAVA_CALL);
}
