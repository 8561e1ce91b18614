/* What an ELF file's section headers say about symbols. Not for signal handlers. */
#pragma once

#include "walker/elf/symbol_table.h"

#include <limits.h>

/* What a file lacks is zero. */
struct sections {
    struct symbol_table all_symbols;      /* .symtab */
    struct symbol_table exported_symbols; /* .dynsym */
    struct build_id build_id;
    char debug_link[NAME_MAX + 1]; /* the name of a separate debug file */
    uint32_t debug_link_checksum;
};

bool sections_read(struct sections *sections, const struct reader *file);
