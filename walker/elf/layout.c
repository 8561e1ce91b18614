#include "walker/elf/layout.h"

#include "support/hash.h"

enum {
    MOST_HEADERS = 32,
    MOST_NOTES = 32,
    FINGERPRINTED_BYTES = 4096,
    FINGERPRINT_PIECE = 1024,
    LARGEST_CODE = INT32_MAX,
};

struct headers {
    ElfW(Phdr) items[MOST_HEADERS];
    size_t count;
};

bool elf_read_header(const struct reader *file, ElfW(Ehdr) * header) {
    return reader_read(file, 0, header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32) &&
           header->e_ident[EI_DATA] ==
               (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB);
}

uint64_t elf_read_build_id(const struct reader *reader, struct extent notes, uint64_t alignment,
                           struct build_id *id) {
    struct {
        ElfW(Nhdr) header;
        char owner[sizeof ELF_NOTE_GNU];
    } note;
    alignment = alignment == 8 ? 8 : 4;
    uint64_t at = notes.start;
    for (int i = 0; i < MOST_NOTES && extent_holds(notes, at + sizeof note); i++) {
        if (!reader_read(reader, at, &note, sizeof note))
            break;
        uint64_t contents = at + align_up(sizeof note.header + note.header.n_namesz, alignment);
        size_t size = smaller(note.header.n_descsz, LONGEST_BUILD_ID);
        if (note.header.n_type == NT_GNU_BUILD_ID && note.header.n_namesz == sizeof note.owner &&
            memcmp(note.owner, ELF_NOTE_GNU, sizeof note.owner) == 0 && size >= sizeof(uint32_t) &&
            reader_read(reader, contents, id->bytes, size)) {
            id->size = (uint8_t)size;
            return contents;
        }
        at = contents + align_up(note.header.n_descsz, alignment);
    }
    return 0;
}

/* Segments come in ascending order. */
static void extend(struct extent *extent, const ElfW(Phdr) * header) {
    if (extent->size == 0)
        extent->start = header->p_vaddr;
    extent->size = header->p_vaddr + header->p_memsz - extent->start;
}

static void add_segment(struct layout *layout, const ElfW(Phdr) * header) {
    extend(&layout->whole, header);
    if (header->p_flags & PF_X)
        extend(&layout->code, header);
    if (layout->segment_count < MOST_SEGMENTS)
        layout->segments[layout->segment_count++] =
            (struct segment){{header->p_vaddr, header->p_filesz}, header->p_offset};
}

static bool read_headers(struct layout *layout, struct headers *headers,
                         const struct reader *reader, uint64_t at, size_t count) {
    *layout = (struct layout){0};
    headers->count = smaller(count, MOST_HEADERS);
    if (!reader_read(reader, at, headers->items, headers->count * sizeof(ElfW(Phdr))))
        return false;
    for (size_t i = 0; i < headers->count; i++) {
        const ElfW(Phdr) *header = &headers->items[i];
        struct extent extent = {header->p_vaddr, header->p_memsz};
        if (header->p_type == PT_LOAD)
            add_segment(layout, header);
        else if (header->p_type == PT_DYNAMIC)
            layout->dynamic = extent;
        else if (header->p_type == PT_GNU_EH_FRAME)
            layout->frame_index = extent;
        else if (header->p_type == PT_GNU_RELRO)
            layout->relro = extent;
    }
    return layout->code.size > 0 && layout->code.size <= LARGEST_CODE;
}

static uint64_t hash_start_of(uint64_t hash, const struct reader *image, struct extent extent) {
    uint8_t bytes[FINGERPRINT_PIECE];
    size_t size = smaller(extent.size, FINGERPRINTED_BYTES);
    for (size_t done = 0; done < size; done += sizeof bytes) {
        size_t piece = smaller(size - done, sizeof bytes);
        if (reader_read(image, extent.start + done, bytes, piece))
            hash = hash_word(hash ^ hash_bytes(bytes, piece));
    }
    return hash;
}

/* The frame index ends with the distance to the last function and its frame description. Nearly
 * any change to the code moves the first. Failing that, the place of the section headers will do.
 */
static void identify_by_contents(struct layout *layout, const struct reader *image,
                                 const struct headers *headers) {
    uint64_t hash = hash_bytes(headers->items, headers->count * sizeof(ElfW(Phdr)));
    for (size_t i = 0; i < headers->count; i++) {
        const ElfW(Phdr) *header = &headers->items[i];
        if (header->p_type == PT_LOAD && header->p_offset == 0 && !(header->p_flags & PF_W))
            hash = hash_start_of(hash, image, (struct extent){header->p_vaddr, header->p_filesz});
    }
    struct extent index = layout->frame_index;
    layout->fingerprint = hash_start_of(hash, image, index);
    layout->witness_address = index.size >= 5 * sizeof(uint32_t)
                                  ? index.start + index.size - 2 * sizeof(uint32_t)
                                  : layout->whole.start + offsetof(ElfW(Ehdr), e_shoff);
}

static bool identify(struct layout *layout, const struct reader *image,
                     const struct headers *headers) {
    for (size_t i = 0; i < headers->count && layout->build_id.size == 0; i++) {
        const ElfW(Phdr) *header = &headers->items[i];
        if (header->p_type == PT_NOTE)
            layout->witness_address =
                elf_read_build_id(image, (struct extent){header->p_vaddr, header->p_filesz},
                                  header->p_align, &layout->build_id);
    }
    if (layout->build_id.size > 0)
        layout->fingerprint = hash_bytes(layout->build_id.bytes, layout->build_id.size);
    else
        identify_by_contents(layout, image, headers);
    return reader_read(image, layout->witness_address, &layout->witness, sizeof layout->witness);
}

bool layout_of_image(struct layout *layout, const struct reader *image, uint64_t at, size_t count) {
    struct headers headers;
    return read_headers(layout, &headers, image, at, count) && identify(layout, image, &headers);
}

bool layout_of_file(struct layout *layout, const struct reader *file) {
    ElfW(Ehdr) header;
    struct headers headers;
    struct file_image whole = {file, layout};
    struct reader image = reader_of_file_image(&whole);
    return elf_read_header(file, &header) &&
           read_headers(layout, &headers, file, header.e_phoff, header.e_phnum) &&
           identify(layout, &image, &headers);
}

static bool read_file_image(const struct reader *reader, uint64_t at, void *destination,
                            size_t size) {
    const struct file_image *image = reader->source;
    for (size_t i = 0; i < image->layout->segment_count; i++) {
        const struct segment *segment = &image->layout->segments[i];
        if (extent_holds(segment->extent, at))
            return reader_read(image->file, segment->file_offset + (at - segment->extent.start),
                               destination, size);
    }
    return false;
}

struct reader reader_of_file_image(const struct file_image *image) {
    return (struct reader){.read = read_file_image, .source = image, .size = UINT64_MAX};
}
