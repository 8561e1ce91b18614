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
        walk->freezing_from = walk->depth + 1;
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
    /* An empty chunk that is being made ready can seem to hold a few stale words. */
    if (walk->freezing_from && walk->at.sp > end)
        return WALK_FROZEN_FRAMES;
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

/* Freezing moves a chunk's top only once the copy is whole. From then on the chunk begins with the
 * frames that were just walked on the stack, of which the newest is in no other chunk. */
static bool drop_frozen_twins(struct walk *walk, uint32_t first_frozen) {
    site_id *thawed = walk->trace + walk->freezing_from, *frozen = walk->trace + first_frozen;
    if (walk->freezing_from >= first_frozen)
        return false;
    uint32_t twins = first_frozen - walk->freezing_from, count = walk->depth - first_frozen;
    if (count == 0 || frozen[0] != thawed[0])
        return true;
    if (count < twins)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        if (i < twins && thawed[i] != frozen[i])
            return false;
        thawed[i] = frozen[i];
    }
    walk->depth -= twins;
    return true;
}

enum walk_end step_frozen_frames(struct walk *walk, uintptr_t entry) {
    struct heap_reader heap;
    if (!heap_begin(walk->vm, &heap))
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
    if (heap_end(&heap) && end != WALK_FROZEN_FRAMES &&
        (!walk->freezing_from || drop_frozen_twins(walk, depth)))
        return end;
    walk->depth = depth;
    return WALK_FROZEN_FRAMES;
}

/* 0 unless the instruction at `pc` loads a field of the thread; `next` is where the next one is. */
static int32_t loaded_field(const struct cpu *cpu, uintptr_t pc, bool is_into_sp, uintptr_t *next) {
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct instruction instruction;
    *next = 0;
    if (peek_bytes(pc, bytes, sizeof bytes) != sizeof bytes ||
        !cpu->decode(bytes, pc, &instruction))
        return 0;
    *next = pc + instruction.length;
    const struct effect *load = instruction.effects;
    return instruction.effect_count == 1 && load->operation == OPERATION_LOAD &&
                   load->base == cpu->hotspot.thread_register && load->index == NO_REGISTER &&
                   (!is_into_sp || load->data == cpu->sp)
               ? (int32_t)load->offset
               : 0;
}

/* The barrier begins by loading the thread's newest entry, which shows where the thread keeps it.
 */
static void learn_entry_at_barrier(struct walk *walk) {
    enum {
        INSTRUCTIONS_TO_TRY = 4
    };
    uintptr_t pc = walk->at.pc;
    for (int i = 0; i < INSTRUCTIONS_TO_TRY && pc && walk->walker->entry_offset <= 0; i++) {
        int32_t offset = loaded_field(walk->vm->cpu, pc, false, &pc);
        if (offset > 0)
            walk->walker->entry_offset = offset;
    }
}

/* Of the stubs that lie around the barrier, none loads the stack pointer with anything else. */
static void learn_entry_in_stubs(struct walk *walk, const struct blob *stubs) {
    enum {
        BYTES_TO_TRY = 4096
    };
    struct walker *walker = walk->walker;
    uintptr_t end = smaller(stubs->end, stubs->start + BYTES_TO_TRY), next;
    for (uintptr_t pc = stubs->start; pc < end && walker->entry_offset == 0; pc++)
        walker->entry_offset = loaded_field(walk->vm->cpu, pc, true, &next);
    if (walker->entry_offset == 0)
        walker->entry_offset = ABSENT;
}

/* The innermost entry that is not below the current frame; 0 if it is not found. */
static uintptr_t find_entry(const struct walk *walk) {
    uintptr_t thread = walk->request->vm_thread;
    int32_t offset = walk->walker->entry_offset;
    uintptr_t entry = thread && offset > 0 ? peek64(thread + offset) : 0;
    for (int i = 0; i < DEEPEST_NESTING && entry != 0 && entry < walk->at.sp; i++)
        entry = peek64(entry + ENTRY_PARENT);
    return entry >= walk->at.sp && stack_holds(&walk->stack, entry) ? entry : 0;
}

/* The oldest frozen frame is Continuation.enter; the entry's own frame follows. */
static enum walk_end leave_continuation(struct walk *walk, uintptr_t entry) {
    note_virtual_thread(walk);
    walk->freezing_from = 0;
    walk->at.sp = entry;
    return walk_pop_frame(walk, slot_address(entry + ENTRY_SIZE, SLOT_CALLER_SP),
                          ARRIVED_BY_JAVA_CALL);
}

enum walk_end step_return_barrier(struct walk *walk) {
    learn_entry_at_barrier(walk);
    uintptr_t entry = find_entry(walk);
    uint32_t depth = walk->depth;
    enum walk_end end = entry ? step_frozen_frames(walk, entry) : WALK_FROZEN_FRAMES;
    if (end != WALK_CONTINUES)
        return end;
    return walk->depth == depth ? WALK_FROZEN_FRAMES : leave_continuation(walk, entry);
}

/* A chunk gives its newest frames up in one step, so those that are left are always true callers.
 * The ones that are on their way have yet to run, and are not shown. */
enum walk_end step_thawing(struct walk *walk, const struct blob *stubs) {
    if (walk->walker->entry_offset == 0)
        learn_entry_in_stubs(walk, stubs);
    uintptr_t entry = find_entry(walk);
    enum walk_end end = entry ? step_frozen_frames(walk, entry) : WALK_FROZEN_FRAMES;
    walk->anchor.sp = walk->anchor.sp > entry ? walk->anchor.sp : 0;
    return end == WALK_CONTINUES ? leave_continuation(walk, entry) : end;
}
