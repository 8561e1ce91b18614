/* The index is a counting sort by address: two passes over the table, and no comparisons. */
#include "walker/elf/symbol_table.h"

#include <stdlib.h>
#include <string.h>

enum {
    SYMBOLS_AT_ONCE = 2048,
    NAME_BYTES_AT_ONCE = 48 * 1024,
    BUCKET_SIZE = 4096,
    MOST_FUNCTIONS = 1 << 22,
    MOST_ALIASES = 64,
    MOST_SPELLINGS = 32,
    LARGEST_FUNCTION = (1 << 30) - 1,
};

struct function {
    uint32_t start; /* from the start of the code */
    uint32_t name;
    uint32_t size : 30;
    uint32_t is_local : 1;
    uint32_t is_resolver : 1;
};

struct symbol_index {
    struct extent code;
    uint32_t largest_size;
    size_t count;
    struct function *functions;
    size_t bucket_count;
    uint32_t bucket_starts[]; /* and the end of the last */
};

typedef void symbol_visitor(void *context, const ElfW(Sym) * symbol);

static inline bool visit_symbols(const struct reader *reader, const struct symbol_table *table,
                                 symbol_visitor *visit, void *context) {
    ElfW(Sym) *symbols = malloc(SYMBOLS_AT_ONCE * sizeof *symbols);
    size_t count = table->symbols.size / sizeof *symbols;
    bool is_read = symbols != NULL;
    for (size_t done = 0; is_read && done < count; done += SYMBOLS_AT_ONCE) {
        size_t piece = smaller(count - done, SYMBOLS_AT_ONCE);
        is_read = reader_read(reader, table->symbols.start + done * sizeof *symbols, symbols,
                              piece * sizeof *symbols);
        for (size_t i = 0; is_read && i < piece; i++) {
            if (symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name != 0)
                visit(context, &symbols[i]);
        }
    }
    free(symbols);
    return is_read;
}

static inline uint64_t start_of(const ElfW(Sym) * symbol) {
#ifdef __arm__
    return symbol->st_value & ~1U; /* the lowest bit marks Thumb code */
#else
    return symbol->st_value;
#endif
}

/* Local symbols without a type are labels, or AArch64's marks for code and data. */
static inline bool is_function(const struct symbol_index *index, const ElfW(Sym) * symbol) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    bool is_label = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL && symbol->st_size == 0;
    return (type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && !is_label)) &&
           symbol->st_shndx != SHN_ABS && extent_holds(index->code, symbol->st_value);
}

static inline void count_function(void *context, const ElfW(Sym) * symbol) {
    struct symbol_index *index = context;
    if (is_function(index, symbol))
        index->bucket_starts[(start_of(symbol) - index->code.start) / BUCKET_SIZE]++;
}

/* Each bucket fills from its end. The file may have changed since it was counted. */
static inline void place_function(void *context, const ElfW(Sym) * symbol) {
    struct symbol_index *index = context;
    if (!is_function(index, symbol))
        return;
    struct function function = {.start = (uint32_t)(start_of(symbol) - index->code.start),
                                .name = symbol->st_name,
                                .size = smaller(symbol->st_size, LARGEST_FUNCTION),
                                .is_local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
                                .is_resolver = ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC};
    uint32_t *next = &index->bucket_starts[function.start / BUCKET_SIZE];
    if (*next > 0)
        index->functions[--*next] = function;
    index->largest_size = (uint32_t)larger(index->largest_size, function.size);
}

struct symbol_index *symbol_index_new(const struct reader *reader, const struct symbol_table *table,
                                      struct extent code, size_t *bytes) {
    size_t bucket_count = code.size / BUCKET_SIZE + 1;
    struct symbol_index *index = calloc(1, sizeof *index + (bucket_count + 1) * sizeof(uint32_t));
    if (!index)
        return NULL;
    index->code = code;
    index->bucket_count = bucket_count;
    if (!visit_symbols(reader, table, count_function, index))
        goto failed;
    for (size_t i = 0; i <= bucket_count; i++) {
        index->count += index->bucket_starts[i];
        index->bucket_starts[i] = (uint32_t)index->count;
    }
    if (symbol_index_memory(index) > *bytes) {
        *bytes = symbol_index_memory(index);
        goto failed;
    }
    if (index->count > MOST_FUNCTIONS)
        goto failed;
    index->functions = calloc(index->count + 1, sizeof *index->functions);
    if (index->functions && visit_symbols(reader, table, place_function, index))
        return index;
failed:
    symbol_index_free(index);
    return NULL;
}

void symbol_index_free(struct symbol_index *index) {
    if (index)
        free(index->functions);
    free(index);
}

size_t symbol_index_memory(const struct symbol_index *index) {
    return index ? sizeof *index + index->bucket_count * sizeof(uint32_t) +
                       index->count * sizeof(struct function)
                 : 0;
}

/* The innermost function that holds the offset; else the nearest, if it has no size. */
static const struct function *find_function(const struct symbol_index *index, uint32_t offset) {
    const struct function *holder = NULL;
    const struct function *nearest = NULL;
    for (size_t bucket = offset / BUCKET_SIZE + 1; bucket-- > 0 && !holder;) {
        for (size_t i = index->bucket_starts[bucket]; i < index->bucket_starts[bucket + 1]; i++) {
            const struct function *function = &index->functions[i];
            if (function->start > offset)
                continue;
            if (offset - function->start < function->size &&
                (!holder || function->start > holder->start))
                holder = function;
            if (!nearest || function->start > nearest->start ||
                (function->start == nearest->start && function->size > 0))
                nearest = function;
        }
        if (nearest && offset - bucket * BUCKET_SIZE > index->largest_size)
            break;
    }
    return holder ? holder : nearest && nearest->size == 0 ? nearest : NULL;
}

/* Lower is better: `malloc` before `__libc_malloc`, an exported name before an internal one, and
 * `free` before `cfree`. */
static uint64_t rank_alias(const struct function *function, const char *name) {
    uint64_t underscores = strncmp(name, "_Z", 2) == 0 ? 0 : strspn(name, "_");
    return underscores << 32 | (uint64_t)function->is_local << 31 |
           (uint64_t)!function->is_resolver << 30 | strcspn(name, "@");
}

static const struct function *function_at(const struct symbol_index *index, uint64_t address) {
    return extent_holds(index->code, address) ? find_function(index, address - index->code.start)
                                              : NULL;
}

bool symbol_index_start(const struct symbol_index *index, uint64_t address, uint32_t *start) {
    const struct function *found = function_at(index, address);
    if (!found || found->size == 0)
        return false;
    *start = found->start;
    return true;
}

bool symbol_index_name(const struct symbol_index *index, const struct reader *reader,
                       const struct symbol_table *table, uint64_t address, uint64_t floor,
                       char name[LONGEST_SYMBOL]) {
    const struct function *found = function_at(index, address);
    if (!found || (found->size == 0 && index->code.start + found->start < floor))
        return false;
    const uint32_t *bucket = &index->bucket_starts[found->start / BUCKET_SIZE];
    uint64_t best = UINT64_MAX;
    for (size_t i = bucket[0], aliases = 0; i < bucket[1] && aliases < MOST_ALIASES; i++) {
        const struct function *function = &index->functions[i];
        char alias[LONGEST_SYMBOL];
        if (function->start != found->start || function->size != found->size ||
            !reader_read_text(reader, table->names.start + function->name,
                              table->names.start + table->names.size, alias, sizeof alias))
            continue;
        aliases++;
        uint64_t rank = rank_alias(function, alias);
        if (rank < best || (rank == best && strcmp(alias, name) < 0)) {
            best = rank;
            memcpy(name, alias, strlen(alias) + 1);
        }
    }
    return best != UINT64_MAX;
}

/* A name can stand in the table several times, also as the end of a longer one. */
struct name_search {
    struct {
        uint64_t at;
        uintptr_t *address;
    } spellings[MOST_SPELLINGS];
    size_t count;
};

/* `bytes` are those of the names from `start` on. */
static void find_spellings_in(const char *bytes, size_t size, uint64_t start,
                              struct symbol_query *query, struct name_search *search) {
    size_t name_size = strlen(query->name) + 1;
    for (const char *at = bytes; search->count < MOST_SPELLINGS; at += name_size) {
        at = memmem(at, size - (size_t)(at - bytes), query->name, name_size);
        if (!at)
            break;
        search->spellings[search->count].at = start + (uint64_t)(at - bytes);
        search->spellings[search->count++].address = &query->address;
    }
}

static void find_spellings(const struct reader *reader, struct extent names,
                           struct symbol_query *queries, size_t count, struct name_search *search) {
    size_t overlap = 0;
    for (size_t i = 0; i < count; i++)
        overlap = larger(overlap, strlen(queries[i].name));
    char *bytes = malloc(NAME_BYTES_AT_ONCE + overlap);
    for (uint64_t done = 0; bytes && done < names.size; done += NAME_BYTES_AT_ONCE) {
        size_t size = smaller(names.size - done, NAME_BYTES_AT_ONCE + overlap);
        if (!reader_read(reader, names.start + done, bytes, size))
            break;
        for (size_t i = 0; i < count; i++)
            find_spellings_in(bytes, size, done, &queries[i], search);
    }
    free(bytes);
}

static inline void match_name(void *context, const ElfW(Sym) * symbol) {
    struct name_search *search = context;
    for (size_t i = 0; i < search->count; i++) {
        if (symbol->st_name == search->spellings[i].at && symbol->st_shndx != SHN_ABS &&
            ELF64_ST_TYPE(symbol->st_info) != STT_TLS)
            *search->spellings[i].address = symbol->st_value;
    }
}

void symbol_table_find(const struct reader *reader, const struct symbol_table *table,
                       struct symbol_query *queries, size_t count) {
    struct name_search search = {0};
    find_spellings(reader, table->names, queries, count, &search);
    if (search.count > 0)
        visit_symbols(reader, table, match_name, &search);
}
