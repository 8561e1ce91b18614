#include "cli/jvm/loader_stub.h"

#include <link.h>
#include <string.h>
#include <unistd.h>

/* This program's own header; the linker defines it. */
extern const ElfW(Ehdr) __ehdr_start;

/* The dynamic section follows this, and the strings follow that. Addresses equal offsets. */
struct fixed_part {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[3];
    ElfW(Sym) null_symbol;
    Elf_Symndx empty_hash_table[4];
};

enum {
    OTHER_ENTRIES = 7
};

static const char own_folder[] = "$ORIGIN";

static void append_entry(struct buffer *file, intptr_t tag, uintptr_t value) {
    buffer_append(file, &(ElfW(Dyn)){tag, {value}}, sizeof(ElfW(Dyn)));
}

static void append_fixed_part(struct buffer *file, size_t dynamic_size, size_t total_size) {
    size_t dynamic = sizeof(struct fixed_part);
    struct fixed_part part = {
        .header = {.e_type = ET_DYN,
                   .e_machine = __ehdr_start.e_machine,
                   .e_version = EV_CURRENT,
                   .e_flags = __ehdr_start.e_flags,
                   .e_phoff = offsetof(struct fixed_part, segments),
                   .e_ehsize = sizeof(ElfW(Ehdr)),
                   .e_phentsize = sizeof(ElfW(Phdr)),
                   .e_phnum = COUNT_OF(part.segments)},
        .segments = {{.p_type = PT_LOAD,
                      .p_flags = PF_R | PF_W,
                      .p_filesz = total_size,
                      .p_memsz = total_size,
                      .p_align = getpagesize()},
                     {.p_type = PT_DYNAMIC,
                      .p_flags = PF_R | PF_W,
                      .p_offset = dynamic,
                      .p_vaddr = dynamic,
                      .p_paddr = dynamic,
                      .p_filesz = dynamic_size,
                      .p_memsz = dynamic_size,
                      .p_align = sizeof(void *)},
                     /* Without this the loader would make every stack executable. */
                     {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
        .empty_hash_table = {1, 1},
    };
    memcpy(part.header.e_ident, __ehdr_start.e_ident, EI_OSABI);
    buffer_append(file, &part, sizeof part);
}

void loader_stub_write(const char *const *paths, size_t count, struct buffer *file) {
    size_t dynamic_size = (count + OTHER_ENTRIES) * sizeof(ElfW(Dyn));
    size_t strings = sizeof(struct fixed_part) + dynamic_size;
    size_t strings_size = 1 + sizeof own_folder;
    for (size_t i = 0; i < count; i++)
        strings_size += strlen(paths[i]) + 1;

    append_fixed_part(file, dynamic_size, strings + strings_size);
    for (size_t i = 0, offset = 1; i < count; offset += strlen(paths[i++]) + 1)
        append_entry(file, DT_NEEDED, offset);
    append_entry(file, DT_RUNPATH, strings_size - sizeof own_folder);
    append_entry(file, DT_HASH, offsetof(struct fixed_part, empty_hash_table));
    append_entry(file, DT_SYMTAB, offsetof(struct fixed_part, null_symbol));
    append_entry(file, DT_SYMENT, sizeof(ElfW(Sym)));
    append_entry(file, DT_STRTAB, strings);
    append_entry(file, DT_STRSZ, strings_size);
    append_entry(file, DT_NULL, 0);
    buffer_append_byte(file, '\0');
    for (size_t i = 0; i < count; i++)
        buffer_append(file, paths[i], strlen(paths[i]) + 1);
    buffer_append(file, own_folder, sizeof own_folder);
}
