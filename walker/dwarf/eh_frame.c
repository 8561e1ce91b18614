#include "walker/dwarf/eh_frame.h"

#include <string.h>

/* DW_EH_PE_*: a format in the low bits, and what the value is relative to above them. */
enum {
    ENCODING_POINTER = 0x00,
    ENCODING_LEB128 = 0x01,
    ENCODING_2_BYTES = 0x02,
    ENCODING_4_BYTES = 0x03,
    ENCODING_8_BYTES = 0x04,
    ENCODING_SIZE_MASK = 0x07,
    ENCODING_SIGNED = 0x08,
    ENCODING_FROM_INDEX = 0x30,
};

enum {
    INDEX_VERSION = 1,
    LONGEST_INDEX_HEADER = 20,
    LARGEST_RECORD = 1 << 20,
};

struct index_entry {
    int32_t start;
    int32_t description;
};

static uint64_t read_encoded(struct cursor *cursor, unsigned encoding) {
    bool is_signed = encoding & ENCODING_SIGNED;
    uint64_t value = 0;
    switch (encoding & ENCODING_SIZE_MASK) {
    case ENCODING_LEB128:
        return cursor_leb128(cursor, is_signed);
    case ENCODING_2_BYTES:
        value = cursor_number(cursor, 2);
        return is_signed ? (uint64_t)(int16_t)value : value;
    case ENCODING_4_BYTES:
        value = cursor_number(cursor, 4);
        return is_signed ? (uint64_t)(int32_t)value : value;
    case ENCODING_POINTER:
        return cursor_number(cursor, sizeof(void *));
    case ENCODING_8_BYTES:
        return cursor_number(cursor, 8);
    default:
        cursor->failed = true;
        return 0;
    }
}

static bool read_image(struct eh_frame *frames, uint64_t at, void *destination, size_t size) {
    bool is_read = reader_read(frames->image, at, destination, size);
    frames->failed |= !is_read;
    return is_read;
}

void eh_frame_open(struct eh_frame *frames, const struct reader *image, struct extent index) {
    *frames = (struct eh_frame){.image = image, .index = index.start};
    uint8_t bytes[LONGEST_INDEX_HEADER] = {0};
    size_t size = smaller(index.size, sizeof bytes);
    if (size == 0 || !read_image(frames, index.start, bytes, size))
        return;
    struct cursor cursor = cursor_over(bytes, size);
    uint64_t version = cursor_number(&cursor, 1);
    unsigned section_encoding = cursor_number(&cursor, 1);
    unsigned count_encoding = cursor_number(&cursor, 1);
    unsigned entry_encoding = cursor_number(&cursor, 1);
    read_encoded(&cursor, section_encoding);
    uint64_t count = read_encoded(&cursor, count_encoding);
    if (cursor.failed || version != INDEX_VERSION ||
        entry_encoding != (ENCODING_FROM_INDEX | ENCODING_SIGNED | ENCODING_4_BYTES))
        return;
    size_t header_size = size - cursor_left(&cursor);
    frames->table = index.start + header_size;
    frames->count = smaller(count, (index.size - header_size) / sizeof(struct index_entry));
}

void eh_frame_close(struct eh_frame *frames) {
    buffer_free(&frames->preamble_bytes);
    buffer_free(&frames->description_bytes);
}

static bool read_entry(struct eh_frame *frames, size_t number, struct index_entry *entry) {
    return number < frames->count &&
           read_image(frames, frames->table + number * sizeof *entry, entry, sizeof *entry);
}

bool eh_frame_start(struct eh_frame *frames, size_t number, uint64_t *start) {
    struct index_entry entry;
    if (!read_entry(frames, number, &entry))
        return false;
    *start = frames->index + entry.start;
    return true;
}

size_t eh_frame_count_up_to(struct eh_frame *frames, uint64_t address) {
    size_t low = 0;
    for (size_t high = frames->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uint64_t start;
        if (!eh_frame_start(frames, middle, &start))
            return 0;
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Gives what follows the record's length. */
static bool copy_record(struct eh_frame *frames, uint64_t at, struct buffer *bytes,
                        struct cursor *cursor) {
    uint32_t size;
    if (!read_image(frames, at, &size, sizeof size) || size == 0 || size > LARGEST_RECORD)
        return false;
    if (!buffer_reserve(bytes, size)) {
        frames->failed = true;
        return false;
    }
    *cursor = cursor_over(bytes->data, size);
    return read_image(frames, at + sizeof size, bytes->data, size);
}

/* Each letter announces one item of `data`. */
static void parse_augmentation(struct frame_preamble *preamble, const char *letters,
                               struct cursor *data) {
    for (; *letters; letters++) {
        if (*letters == 'R')
            preamble->address_encoding = cursor_number(data, 1);
        else if (*letters == 'P')
            read_encoded(data, cursor_number(data, 1));
        else if (*letters == 'L')
            cursor_skip(data, 1);
        else if (*letters == 'S')
            preamble->is_signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* AArch64's second key and tagged stacks */
            break;
    }
}

static bool parse_preamble(struct frame_preamble *preamble, struct cursor cursor) {
    uint64_t id = cursor_number(&cursor, 4);
    uint64_t version = cursor_number(&cursor, 1);
    const char *letters = (const char *)cursor.at;
    if (!cursor_skip(&cursor, strnlen(letters, cursor_left(&cursor)) + 1) || id != 0)
        return false;
    if (version >= 4)
        cursor_skip(&cursor, 2); /* the sizes of an address and of a segment */
    preamble->code_alignment = cursor_leb128(&cursor, false);
    preamble->data_alignment = (int64_t)cursor_leb128(&cursor, true);
    preamble->return_column =
        version == 1 ? cursor_number(&cursor, 1) : cursor_leb128(&cursor, false);
    preamble->has_extra_data = letters[0] == 'z';
    if (preamble->has_extra_data) {
        uint64_t size = cursor_leb128(&cursor, false);
        struct cursor data = cursor;
        cursor_skip(&cursor, size);
        parse_augmentation(preamble, letters + 1, &data);
    }
    preamble->instructions = cursor;
    return !cursor.failed && (preamble->has_extra_data || letters[0] == '\0');
}

static bool load_preamble(struct eh_frame *frames, uint64_t address) {
    if (address != 0 && frames->preamble.address == address)
        return true;
    struct cursor cursor;
    frames->preamble = (struct frame_preamble){0};
    if (!copy_record(frames, address, &frames->preamble_bytes, &cursor) ||
        !parse_preamble(&frames->preamble, cursor))
        return false;
    frames->preamble.address = address;
    return true;
}

bool eh_frame_describe(struct eh_frame *frames, size_t number,
                       struct frame_description *description) {
    struct index_entry entry;
    struct cursor cursor;
    if (!read_entry(frames, number, &entry))
        return false;
    uint64_t at = frames->index + entry.description;
    if (!copy_record(frames, at, &frames->description_bytes, &cursor) ||
        !load_preamble(frames, at + sizeof(uint32_t) - cursor_number(&cursor, 4)))
        return false;
    /* The index has the start already, whatever it is relative to here. */
    read_encoded(&cursor, frames->preamble.address_encoding);
    description->code.start = frames->index + entry.start;
    description->code.size = read_encoded(&cursor, frames->preamble.address_encoding);
    if (frames->preamble.has_extra_data)
        cursor_skip(&cursor, cursor_leb128(&cursor, false));
    description->preamble = &frames->preamble;
    description->instructions = cursor;
    return !cursor.failed && description->code.size <= INT32_MAX;
}
