#include "walker/elf/dynamic.h"

#include <string.h>

enum {
    MOST_ENTRIES = 512,
    MOST_SYMBOLS = 1 << 24,
    RELOCATIONS_AT_ONCE = 128,
    LONGEST_IMPORT = 128,
};

/* The 32-bit CPUs keep an addend in the slot itself, where loading overwrites it. */
#if UINTPTR_MAX == UINT32_MAX
typedef Elf32_Rel relocation_entry;
#define SYMBOL_OF ELF32_R_SYM
#define ADDEND_OF(relocation) 0
#else
typedef Elf64_Rela relocation_entry;
#define SYMBOL_OF ELF64_R_SYM
#define ADDEND_OF(relocation) ((uint64_t)(relocation).r_addend)
#endif

struct dynamic {
    uint64_t symbols;
    struct extent names;
    uint64_t hash;
    uint64_t gnu_hash;
    struct extent call_relocations;
    struct extent data_relocations;
    uint64_t relative_count; /* these come first among the data relocations, and name nothing */
};

/* glibc adds the bias to some addresses in place; in a file and in the vDSO they are as linked. */
static uint64_t as_linked(const struct loaded_object *object, uint64_t address) {
    return object_holds(object, address) ? address - object->bias : address;
}

static void take_entry(struct dynamic *dynamic, const struct loaded_object *object,
                       const ElfW(Dyn) * entry) {
    uint64_t value = entry->d_un.d_val;
    uint64_t address = as_linked(object, value);
    switch (entry->d_tag) {
    case DT_SYMTAB:
        dynamic->symbols = address;
        break;
    case DT_STRTAB:
        dynamic->names.start = address;
        break;
    case DT_STRSZ:
        dynamic->names.size = value;
        break;
    case DT_HASH:
        dynamic->hash = address;
        break;
    case DT_GNU_HASH:
        dynamic->gnu_hash = address;
        break;
    case DT_JMPREL:
        dynamic->call_relocations.start = address;
        break;
    case DT_PLTRELSZ:
        dynamic->call_relocations.size = value;
        break;
    case DT_REL:
    case DT_RELA:
        dynamic->data_relocations.start = address;
        break;
    case DT_RELSZ:
    case DT_RELASZ:
        dynamic->data_relocations.size = value;
        break;
    case DT_RELCOUNT:
    case DT_RELACOUNT:
        dynamic->relative_count = value;
        break;
    default:
        break;
    }
}

static bool read_dynamic(const struct reader *image, const struct loaded_object *object,
                         struct dynamic *dynamic) {
    *dynamic = (struct dynamic){0};
    struct extent section = object->layout.dynamic;
    size_t count = smaller(section.size / sizeof(ElfW(Dyn)), MOST_ENTRIES);
    for (size_t i = 0; i < count; i++) {
        ElfW(Dyn) entry;
        if (!reader_read(image, section.start + i * sizeof entry, &entry, sizeof entry))
            return false;
        if (entry.d_tag == DT_NULL)
            break;
        take_entry(dynamic, object, &entry);
    }
    return dynamic->symbols != 0 && dynamic->names.start != 0;
}

static uint32_t largest_word(const struct reader *image, uint64_t at, size_t count) {
    uint32_t words[256];
    uint32_t largest = 0;
    for (size_t done = 0; done < count; done += COUNT_OF(words)) {
        size_t piece = smaller(count - done, COUNT_OF(words));
        if (!reader_read(image, at + done * sizeof *words, words, piece * sizeof *words))
            return 0;
        for (size_t i = 0; i < piece; i++)
            largest = (uint32_t)larger(largest, words[i]);
    }
    return largest;
}

/* The table does not hold its size: the last symbol is the one that ends the last chain. */
static size_t count_by_gnu_hash(const struct reader *image, uint64_t at) {
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } header;
    if (!reader_read(image, at, &header, sizeof header) || header.buckets > MOST_SYMBOLS)
        return 0;
    uint64_t buckets = at + sizeof header + header.filter_words * sizeof(ElfW(Addr));
    uint64_t chains = buckets + header.buckets * sizeof(uint32_t);
    size_t last = largest_word(image, buckets, header.buckets);
    for (uint32_t link; last >= header.first_symbol && last < MOST_SYMBOLS; last++) {
        if (!reader_read(image, chains + (last - header.first_symbol) * sizeof link, &link,
                         sizeof link))
            break;
        if (link & 1)
            return last + 1;
    }
    return 0;
}

bool dynamic_symbol_table(const struct reader *image, const struct loaded_object *object,
                          struct symbol_table *table) {
    struct dynamic dynamic;
    Elf_Symndx count = 0;
    if (!read_dynamic(image, object, &dynamic))
        return false;
    if (dynamic.gnu_hash)
        count = (Elf_Symndx)count_by_gnu_hash(image, dynamic.gnu_hash);
    else if (dynamic.hash && !reader_read(image, dynamic.hash + sizeof count, &count, sizeof count))
        return false;
    *table = (struct symbol_table){{dynamic.symbols, count * sizeof(ElfW(Sym))}, dynamic.names};
    return count > 0 && count <= MOST_SYMBOLS;
}

struct import_search {
    const struct reader *image;
    struct dynamic dynamic;
    uint64_t slot;
    const char *name; /* looked for in place of `slot` unless NULL */
    relocation_entry found;
};

static bool read_import_name(const struct import_search *search, const relocation_entry *relocation,
                             char *name, size_t capacity) {
    ElfW(Sym) symbol;
    struct extent names = search->dynamic.names;
    uint64_t at = search->dynamic.symbols + SYMBOL_OF(relocation->r_info) * sizeof symbol;
    return reader_read(search->image, at, &symbol, sizeof symbol) &&
           reader_read_text(search->image, names.start + symbol.st_name, names.start + names.size,
                            name, capacity);
}

static bool is_wanted(const struct import_search *search, const relocation_entry *relocation) {
    char name[LONGEST_IMPORT];
    if (!search->name)
        return relocation->r_offset == search->slot;
    return SYMBOL_OF(relocation->r_info) != 0 &&
           read_import_name(search, relocation, name, sizeof name) &&
           strcmp(name, search->name) == 0;
}

static bool search_relocations(struct import_search *search, struct extent table, size_t first) {
    relocation_entry relocations[RELOCATIONS_AT_ONCE];
    size_t count = table.size / sizeof *relocations;
    for (size_t done = first; done < count; done += RELOCATIONS_AT_ONCE) {
        size_t piece = smaller(count - done, RELOCATIONS_AT_ONCE);
        if (!reader_read(search->image, table.start + done * sizeof *relocations, relocations,
                         piece * sizeof *relocations))
            return false;
        for (size_t i = 0; i < piece; i++) {
            search->found = relocations[i];
            if (is_wanted(search, &relocations[i]))
                return true;
        }
    }
    return false;
}

static bool find_import(struct import_search *search, const struct loaded_object *object) {
    const struct dynamic *dynamic = &search->dynamic;
    return read_dynamic(search->image, object, &search->dynamic) &&
           (search_relocations(search, dynamic->call_relocations, 0) ||
            search_relocations(search, dynamic->data_relocations, dynamic->relative_count));
}

bool dynamic_import_name(const struct reader *image, const struct loaded_object *object,
                         uint64_t slot, char *name, size_t capacity, uint64_t *resolver) {
    struct import_search search = {.image = image, .slot = slot};
    if (!find_import(&search, object))
        return false;
    if (SYMBOL_OF(search.found.r_info) != 0)
        return read_import_name(&search, &search.found, name, capacity);
    name[0] = '\0';
    *resolver = ADDEND_OF(search.found);
    return true;
}

uint64_t dynamic_import_slot(const struct reader *image, const struct loaded_object *object,
                             const char *name) {
    struct import_search search = {.image = image, .name = name};
    return find_import(&search, object) ? search.found.r_offset : 0;
}

void dynamic_visit_relocations(const struct loaded_object *object,
                               void (*visit)(void *context, const struct relocation *relocation),
                               void *context) {
    struct reader image = reader_of_bytes((const void *)object->bias, SIZE_MAX);
    struct dynamic dynamic;
    if (!read_dynamic(&image, object, &dynamic))
        return;
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)(uintptr_t)(object->bias + dynamic.symbols);
    const char *names = (const char *)(uintptr_t)(object->bias + dynamic.names.start);
    for (int is_call = 0; is_call <= 1; is_call++) {
        struct extent table = is_call ? dynamic.call_relocations : dynamic.data_relocations;
        const relocation_entry *entries =
            (const relocation_entry *)(uintptr_t)(object->bias + table.start);
        for (size_t i = is_call ? 0 : dynamic.relative_count; i < table.size / sizeof *entries;
             i++) {
            const ElfW(Sym) *symbol = &symbols[SYMBOL_OF(entries[i].r_info)];
            if (symbol != symbols && ADDEND_OF(entries[i]) == 0 &&
                symbol->st_name < dynamic.names.size)
                visit(context, &(struct relocation){entries[i].r_offset, names + symbol->st_name,
                                                    is_call, symbol->st_shndx != SHN_UNDEF});
        }
    }
}
