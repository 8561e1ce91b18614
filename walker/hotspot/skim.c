/* The quick way out of an interrupted compiled method. What it gives up on is left to follow.c. */
#include "walker/hotspot/frames.h"

/* Returns the caller's sp, or 0. */
static uintptr_t skim_to_known_frame(const struct walk *walk, const struct blob *blob,
                                     struct skim *skim, enum skim_stop *stop) {
    enum {
        MOST_STRETCHES = 12,
        STRETCH = 112
    };
    uintptr_t end = blob_part(blob, walk->vm->code.stubs);
    for (int i = 0; i < MOST_STRETCHES && skim->pc > blob->start && skim->pc < end; i++) {
        uint8_t bytes[STRETCH + LONGEST_INSTRUCTION];
        if (peek_bytes(skim->pc, bytes, sizeof bytes) != sizeof bytes)
            break;
        *stop = walk->walker->cpu->skim(bytes, smaller(end - skim->pc, STRETCH), skim);
        if (*stop == SKIM_GIVES_UP)
            break;
        if (*stop == SKIM_AT_RETURN)
            return skim->sp + sizeof(uintptr_t);
        if (*stop == SKIM_AFTER_CALL && blob_describes_call(walk->vm, blob, skim->pc))
            return skim->sp + blob->frame_size;
    }
    return 0;
}

HOT_CODE bool skim_to_caller(const struct walk *walk, const struct blob *blob,
                             struct position *caller, bool *keeps_record) {
    if (!walk->walker->cpu->skim || blob->kind != BLOB_COMPILED ||
        blob->frame_size < FRAME_RECORD_SIZE)
        return false;
    struct skim skim = {.frame_size = blob->frame_size, .pc = walk->at.pc, .sp = walk->at.sp};
    enum skim_stop stop = SKIM_GIVES_UP;
    *caller =
        (struct position){.sp = skim_to_known_frame(walk, blob, &skim, &stop), .fp = walk->at.fp};
    uintptr_t record = caller->sp - FRAME_RECORD_SIZE;
    *keeps_record = skim.fp == FP_UNTOUCHED ? stop != SKIM_AT_RETURN : skim.fp == FP_TO_BE_RESTORED;
    return caller->sp > walk->at.sp && (skim.fp == FP_UNTOUCHED || skim.fp_slot == record) &&
           stack_read(&walk->stack, slot_address(record, SLOT_RETURN_ADDRESS), &caller->pc) &&
           (!*keeps_record ||
            (record >= walk->at.sp && stack_read(&walk->stack, record, &caller->fp)));
}
