#include "walker/dwarf/piece.h"

#include "arch/host.h"
#include "walker/dwarf/stubs.h"

#include <stdlib.h>
#include <string.h>

struct builder {
    const struct reader *image;
    const struct layout *layout;
    struct extent code;
    size_t covered; /* how much of the code the rows describe so far */
    struct buffer starts;
    struct buffer rules;
    struct unwind_rule last;
};

/* Where `address` falls in the piece, or the nearer of its ends. */
static size_t place_of(const struct builder *builder, uint64_t address) {
    struct extent code = builder->code;
    return address < code.start ? 0 : smaller(address - code.start, code.size);
}

static void cover_up_to(struct builder *builder, uint64_t end, struct unwind_rule rule) {
    size_t place = place_of(builder, end);
    if (place <= builder->covered)
        return;
    if (builder->covered == 0 || !same_rule(rule, builder->last)) {
        uint16_t start = (uint16_t)builder->covered;
        buffer_append(&builder->starts, &start, sizeof start);
        buffer_append(&builder->rules, &rule, sizeof rule);
    }
    builder->last = rule;
    builder->covered = place;
}

static void add_row(void *context, struct extent code, const struct unwind_rule *rule) {
    cover_up_to(context, code.start, (struct unwind_rule){0});
    cover_up_to(context, code.start + code.size, *rule);
}

/* Looks for stubs in [start, end), including those that cross an end of the piece. */
static void add_stubs(struct builder *builder, uint64_t start, uint64_t end) {
    enum {
        WINDOW = 512
    };
    struct extent piece = builder->code;
    struct extent all = builder->layout->code;
    start = larger(start, piece.start - smaller(piece.start - all.start, LONGEST_STUB));
    end = smaller(smaller(end, piece.start + piece.size + LONGEST_STUB), all.start + all.size);
    while (start < end) {
        uint8_t bytes[WINDOW + LONGEST_STUB];
        size_t size = smaller(end - start, sizeof bytes);
        if (!reader_read(builder->image, start, bytes, size))
            return;
        for (size_t at = 0; at < smaller(size, WINDOW); at++) {
            struct stub stub;
            if (stub_recognize(host_cpu(), bytes + at, size - at, start + at, &stub))
                add_row(builder, stub.code, &stub.rule);
        }
        start += smaller(size, WINDOW);
    }
}

/* Shorter gaps are padding and not worth a look, except in something as small as the vDSO. */
static void add_gap(struct builder *builder, uint64_t start, uint64_t end) {
    enum {
        SMALLEST_GAP = 16,
        SMALL_MODULE = 4 * PIECE_SIZE
    };
    if (end > start && (end - start >= SMALLEST_GAP || builder->layout->code.size <= SMALL_MODULE))
        add_stubs(builder, start, end);
}

static bool add_function(struct builder *builder, struct cfi_reader *cfi,
                         const struct frame_description *description) {
    struct extent code = description->code;
    /* The kernel's frame is known, and holds more than its description could pass on. */
    if (description->preamble->is_signal_frame)
        add_stubs(builder, code.start - smaller(code.start, 4), code.start + code.size);
    return !cfi || cfi_reader_read(cfi, description, builder->code, add_row, builder);
}

static bool add_functions(struct builder *builder, struct cfi_reader *cfi) {
    struct eh_frame frames;
    eh_frame_open(&frames, builder->image, builder->layout->frame_index);
    uint64_t limit = builder->code.start + builder->code.size + LONGEST_STUB;
    uint64_t described = 0;
    uint64_t start = 0;
    size_t first = eh_frame_count_up_to(&frames, builder->code.start);
    size_t end = smaller(frames.count, first + PIECE_SIZE);
    for (size_t number = first - (first > 0); number < end && !frames.failed; number++) {
        struct frame_description description;
        if (!eh_frame_start(&frames, number, &start) || start >= limit)
            break;
        if (!eh_frame_describe(&frames, number, &description))
            continue;
        add_gap(builder, described, start);
        frames.failed |= !add_function(builder, cfi, &description);
        described = larger(described, start + description.code.size);
    }
    add_gap(builder, described, start >= limit ? start : UINT64_MAX);
    bool is_whole = !frames.failed;
    eh_frame_close(&frames);
    return is_whole;
}

struct piece *piece_compile(struct cfi_reader *cfi, const struct reader *image,
                            const struct layout *layout, struct extent code) {
    struct builder builder = {.image = image, .layout = layout, .code = code};
    struct piece *piece = NULL;
    bool is_whole = add_functions(&builder, cfi);
    cover_up_to(&builder, UINT64_MAX, (struct unwind_rule){0});
    size_t count = builder.starts.size / sizeof piece->starts[0];
    if (is_whole && !builder.starts.failed && !builder.rules.failed && count > 0)
        piece = malloc(piece_size(count));
    if (piece) {
        piece->count = count;
        memcpy(piece->starts, builder.starts.data, builder.starts.size);
        memcpy((char *)piece + piece_rules_offset(count), builder.rules.data, builder.rules.size);
    }
    buffer_free(&builder.starts);
    buffer_free(&builder.rules);
    return piece;
}
