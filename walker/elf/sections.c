#include "walker/elf/sections.h"

#include <string.h>

#define DEBUG_LINK ".gnu_debuglink"

enum {
    MOST_SECTIONS = 1 << 20
};

struct section_list {
    const struct reader *file;
    uint64_t start;
    uint64_t count;
    ElfW(Shdr) names;
};

static bool read_section(const struct section_list *list, uint64_t number, ElfW(Shdr) * section) {
    return number < list->count && reader_read(list->file, list->start + number * sizeof *section,
                                               section, sizeof *section);
}

/* Numbers that do not fit the file's header stand in the first section's. */
static bool open_list(struct section_list *list, const struct reader *file) {
    ElfW(Ehdr) header;
    ElfW(Shdr) first;
    if (!elf_read_header(file, &header) || header.e_shoff == 0 ||
        !reader_read(file, header.e_shoff, &first, sizeof first))
        return false;
    *list = (struct section_list){
        .file = file,
        .start = header.e_shoff,
        .count = smaller(header.e_shnum ? header.e_shnum : first.sh_size, MOST_SECTIONS)};
    return read_section(list, header.e_shstrndx == SHN_XINDEX ? first.sh_link : header.e_shstrndx,
                        &list->names);
}

static void read_symbol_table(const struct section_list *list, const ElfW(Shdr) * symbols,
                              struct symbol_table *table) {
    ElfW(Shdr) names;
    if (read_section(list, symbols->sh_link, &names) && names.sh_type == SHT_STRTAB &&
        !((symbols->sh_flags | names.sh_flags) & SHF_COMPRESSED) &&
        reader_holds(list->file, symbols->sh_offset, symbols->sh_size) &&
        reader_holds(list->file, names.sh_offset, names.sh_size))
        *table = (struct symbol_table){{symbols->sh_offset, symbols->sh_size},
                                       {names.sh_offset, names.sh_size}};
}

/* A file name, padding, and the file's CRC-32. */
static void read_debug_link(const struct section_list *list, const ElfW(Shdr) * section,
                            struct sections *sections) {
    char name[sizeof DEBUG_LINK];
    if (!reader_read(list->file, list->names.sh_offset + section->sh_name, name, sizeof name) ||
        memcmp(name, DEBUG_LINK, sizeof name) != 0)
        return;
    uint64_t checksum = section->sh_offset + section->sh_size - sizeof(uint32_t);
    if (!reader_read(list->file, checksum, &sections->debug_link_checksum, sizeof(uint32_t)) ||
        !reader_read_text(list->file, section->sh_offset, checksum, sections->debug_link,
                          sizeof sections->debug_link) ||
        strchr(sections->debug_link, '/'))
        sections->debug_link[0] = '\0';
}

bool sections_read(struct sections *sections, const struct reader *file) {
    struct section_list list;
    ElfW(Shdr) section;
    *sections = (struct sections){0};
    if (!open_list(&list, file))
        return false;
    for (uint64_t i = 1; read_section(&list, i, &section); i++) {
        if (section.sh_type == SHT_SYMTAB)
            read_symbol_table(&list, &section, &sections->all_symbols);
        else if (section.sh_type == SHT_DYNSYM)
            read_symbol_table(&list, &section, &sections->exported_symbols);
        else if (section.sh_type == SHT_NOTE && sections->build_id.size == 0)
            elf_read_build_id(file, (struct extent){section.sh_offset, section.sh_size},
                              section.sh_addralign, &sections->build_id);
        else if (section.sh_type == SHT_PROGBITS && !(section.sh_flags & SHF_ALLOC))
            read_debug_link(&list, &section, sections);
    }
    return true;
}
