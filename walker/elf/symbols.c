#include "walker/elf/symbols.h"

#include "support/arena.h"
#include "support/hash.h"
#include "walker/elf/demangle.h"
#include "walker/elf/dynamic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A held descriptor is only used with pread(), so its position is free to mark it as ours. */
    HELD_POSITION = 0x5a3b1e77,
    FIRST_NAME_SLOTS = 64,
    MOST_NAME_BYTES = 768 << 10,
};

struct cached_name {
    const char *text; /* NULL in a free slot */
    uint32_t start;
};

/* Demangled names, by where their functions start. Reading one from the file takes a dozen system
 * calls. Zero-initialised is empty. */
struct name_cache {
    struct cached_name *slots;
    size_t capacity;
    size_t count;
    struct arena texts;
};

enum place {
    PLACE_UNDECIDED,
    PLACE_NOWHERE,
    PLACE_FILE, /* opened for each use */
    PLACE_HELD_FILE,
    PLACE_COPY,
    PLACE_MEMORY,
};

struct symbols {
    const struct library *library;
    const struct debug_folders *folders;
    enum place place;
    bool is_stopgap; /* a better place was out of reach for lack of descriptors or memory */
    struct symbol_table table;
    struct file file;
    char *copy;
    struct symbol_index *index;
    size_t index_room;
    size_t index_needs; /* 0 unless that was once more than the room */
    struct name_cache names;
};

static void name_cache_free(struct name_cache *cache) {
    free(cache->slots);
    arena_free(&cache->texts);
    *cache = (struct name_cache){0};
}

static size_t name_cache_memory(const struct name_cache *cache) {
    return cache->capacity * sizeof *cache->slots + cache->texts.size;
}

static struct cached_name *slot_for(const struct name_cache *cache, uint32_t start) {
    for (size_t at = hash_word(start);; at++) {
        struct cached_name *slot = &cache->slots[at % cache->capacity];
        if (!slot->text || slot->start == start)
            return slot;
    }
}

static const char *name_cache_find(const struct name_cache *cache, uint32_t start) {
    return cache->slots ? slot_for(cache, start)->text : NULL;
}

static bool name_cache_grow(struct name_cache *cache) {
    struct name_cache grown = *cache;
    grown.capacity = larger(2 * cache->capacity, FIRST_NAME_SLOTS);
    if (!(grown.slots = calloc(grown.capacity, sizeof *grown.slots)))
        return false;
    for (size_t i = 0; i < cache->capacity; i++)
        if (cache->slots[i].text)
            *slot_for(&grown, cache->slots[i].start) = cache->slots[i];
    free(cache->slots);
    *cache = grown;
    return true;
}

static void name_cache_add(struct name_cache *cache, uint32_t start, const char *name) {
    if (name_cache_memory(cache) > MOST_NAME_BYTES)
        name_cache_free(cache);
    if (2 * cache->count >= cache->capacity && !name_cache_grow(cache))
        return;
    size_t size = strlen(name) + 1;
    char *text = arena_take(&cache->texts, size);
    if (text) {
        *slot_for(cache, start) = (struct cached_name){memcpy(text, name, size), start};
        cache->count++;
    }
}

struct symbols *symbols_new(const struct library *library, const struct debug_folders *folders) {
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols)
        *symbols = (struct symbols){.library = library, .folders = folders, .index_room = SIZE_MAX};
    return symbols;
}

/* The application may have closed the descriptor, and its number may be another file's by now. */
static bool still_holds_file(const struct symbols *symbols) {
    struct stat status;
    int descriptor = symbols->file.reader.descriptor;
    return fstat(descriptor, &status) == 0 && status.st_dev == symbols->file.identity.device &&
           status.st_ino == symbols->file.identity.inode &&
           lseek(descriptor, 0, SEEK_CUR) == HELD_POSITION;
}

static void forget(struct symbols *symbols) {
    if (symbols->place == PLACE_HELD_FILE && still_holds_file(symbols))
        close(symbols->file.reader.descriptor);
    free(symbols->file.path);
    free(symbols->copy);
    symbol_index_free(symbols->index);
    name_cache_free(&symbols->names);
    symbols->file.path = NULL;
    symbols->copy = NULL;
    symbols->index = NULL;
    symbols->place = PLACE_UNDECIDED;
    symbols->is_stopgap = false;
}

void symbols_free(struct symbols *symbols) {
    if (symbols)
        forget(symbols);
    free(symbols);
}

static size_t table_size(const struct symbol_table *table) {
    return table->symbols.size + table->names.size;
}

size_t symbols_lasting_memory(const struct symbols *symbols) {
    return sizeof *symbols + symbol_index_memory(symbols->index) +
           (symbols->copy ? table_size(&symbols->table) : 0);
}

size_t symbols_memory(const struct symbols *symbols) {
    return symbols_lasting_memory(symbols) + name_cache_memory(&symbols->names);
}

void symbols_forget_names(struct symbols *symbols) {
    name_cache_free(&symbols->names);
}

bool symbols_have_index(const struct symbols *symbols) {
    return symbols->index != NULL;
}

void symbols_limit_index(struct symbols *symbols, size_t bytes) {
    symbols->index_room = bytes;
}

bool symbols_lack_room(const struct symbols *symbols) {
    return symbols->index_needs > symbols->index_room;
}

bool symbols_hold_descriptor(const struct symbols *symbols) {
    return symbols->place == PLACE_HELD_FILE;
}

/* Leaves the chosen file open. */
static bool choose_file(struct symbols *symbols) {
    struct file own;
    struct sections sections = {0};
    bool has_own = file_open_library(&own, symbols->library);
    symbols->is_stopgap = !has_own && is_shortage(errno);
    if (has_own)
        sections_read(&sections, &own.reader);
    struct symbol_table table = sections.all_symbols;
    if (table.symbols.size == 0) {
        if (file_open_debug(&symbols->file, &symbols->table, symbols->library, &sections,
                            symbols->folders)) {
            if (has_own)
                file_close(&own);
            return true;
        }
        symbols->is_stopgap |= is_shortage(errno);
        symbols->file.path = NULL;
        table = sections.exported_symbols;
    }
    if (has_own && table.symbols.size > 0) {
        symbols->file = own;
        symbols->table = table;
        return true;
    }
    if (has_own)
        file_close(&own);
    return false;
}

static bool choose_place(struct symbols *symbols, struct reader *reader) {
    const struct loaded_object *object = &symbols->library->object;
    if (choose_file(symbols)) {
        symbols->place = PLACE_FILE;
        *reader = symbols->file.reader;
        return true;
    }
    *reader = reader_of_loaded_object(object);
    bool has_exports = dynamic_symbol_table(reader, object, &symbols->table);
    symbols->place = has_exports ? PLACE_MEMORY : PLACE_NOWHERE;
    return has_exports;
}

static bool reopen_file(struct symbols *symbols, struct reader *reader) {
    struct file file;
    if (!file_open(&file, symbols->file.path))
        return false;
    if (!same_file(&file.identity, &symbols->file.identity)) {
        file_close(&file);
        return false;
    }
    free(file.path);
    *reader = file.reader;
    return true;
}

/* If it succeeds, end_reading() must follow. */
static bool start_reading(struct symbols *symbols, struct reader *reader) {
    if (symbols->is_stopgap)
        forget(symbols);
    switch (symbols->place) {
    case PLACE_NOWHERE:
        return false;
    case PLACE_COPY:
        *reader = reader_of_bytes(symbols->copy, table_size(&symbols->table));
        return true;
    case PLACE_MEMORY:
        *reader = reader_of_loaded_object(&symbols->library->object);
        return true;
    case PLACE_HELD_FILE:
        *reader = symbols->file.reader;
        if (still_holds_file(symbols))
            return true;
        break;
    case PLACE_FILE:
        if (reopen_file(symbols, reader))
            return true;
        break;
    case PLACE_UNDECIDED:
        break;
    }
    forget(symbols);
    return choose_place(symbols, reader);
}

static void end_reading(const struct symbols *symbols, const struct reader *reader) {
    if (symbols->place == PLACE_FILE)
        close(reader->descriptor);
}

static char *copy_table(const struct reader *reader, const struct symbol_table *table) {
    char *copy = malloc(table_size(table));
    if (copy && reader_read(reader, table->symbols.start, copy, table->symbols.size) &&
        reader_read(reader, table->names.start, copy + table->symbols.size, table->names.size))
        return copy;
    free(copy);
    return NULL;
}

void symbols_keep(struct symbols *symbols, size_t largest_copy, bool may_hold_descriptor) {
    struct reader reader;
    struct symbol_table *table = &symbols->table;
    if (symbols->place != PLACE_UNDECIDED || !start_reading(symbols, &reader))
        return;
    if (!symbols->is_stopgap && table->names.size <= largest_copy &&
        table_size(table) <= largest_copy)
        symbols->copy = copy_table(&reader, table);
    if (!symbols->copy && may_hold_descriptor && symbols->place == PLACE_FILE &&
        !symbols->is_stopgap && lseek(reader.descriptor, HELD_POSITION, SEEK_SET) == HELD_POSITION)
        symbols->place = PLACE_HELD_FILE;
    end_reading(symbols, &reader);
    if (symbols->copy) {
        symbols->place = PLACE_COPY;
        table->symbols.start = 0;
        table->names.start = table->symbols.size;
    }
}

bool symbols_name(struct symbols *symbols, uint64_t address, uint64_t floor,
                  char name[LONGEST_SYMBOL]) {
    struct reader reader;
    if (symbols_lack_room(symbols) || !start_reading(symbols, &reader))
        return false;
    if (!symbols->index) {
        size_t bytes = symbols->index_room;
        symbols->index = symbol_index_new(&reader, &symbols->table,
                                          symbols->library->object.layout.code, &bytes);
        symbols->index_needs = bytes > symbols->index_room ? bytes : 0;
    }
    bool is_named = symbols->index && symbol_index_name(symbols->index, &reader, &symbols->table,
                                                        address, floor, name);
    end_reading(symbols, &reader);
    return is_named;
}

bool symbols_append_name(struct symbols *symbols, uint64_t address, struct buffer *name) {
    uint32_t start;
    const char *known = symbols->index && !symbols->is_stopgap &&
                                symbol_index_start(symbols->index, address, &start)
                            ? name_cache_find(&symbols->names, start)
                            : NULL;
    if (known) {
        buffer_append_text(name, known);
        return true;
    }
    char symbol[LONGEST_SYMBOL];
    if (!symbols_name(symbols, address, address, symbol))
        return false;
    size_t before = name->size;
    demangle_append(name, symbol);
    /* A name that is still mangled may only have lacked memory this time. */
    if (!name->failed && name->size > before && strncmp(name->data + before, "_Z", 2) != 0 &&
        symbol_index_start(symbols->index, address, &start))
        name_cache_add(&symbols->names, start, name->data + before);
    return true;
}

void symbols_find(struct symbols *symbols, struct symbol_query *queries, size_t count) {
    struct reader reader;
    if (!start_reading(symbols, &reader))
        return;
    symbol_table_find(&reader, &symbols->table, queries, count);
    end_reading(symbols, &reader);
}
