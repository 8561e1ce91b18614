/* Reads its input as a library, in every way that the agent does. */
#include "tests/fuzz/fuzz.h"
#include "walker/dwarf/piece.h"
#include "walker/elf/dynamic.h"
#include "walker/elf/sections.h"

#include <string.h>

enum {
    MOST_CODE = 2 * PIECE_SIZE,
    NAME_STRIDE = 61
};

static void read_symbols(const struct reader *reader, const struct symbol_table *table,
                         struct extent code) {
    char name[LONGEST_SYMBOL];
    struct symbol_index *index = symbol_index_new(reader, table, code, &(size_t){SIZE_MAX});
    for (size_t at = 0; index && at < code.size; at += NAME_STRIDE) {
        if (symbol_index_name(index, reader, table, code.start + at, 0, name))
            REQUIRE(name[0] != '\0' && strlen(name) < sizeof name);
    }
    symbol_index_free(index);
    symbol_table_find(reader, table, &(struct symbol_query){.name = "specimen_run"}, 1);
}

static void compile_rows(const struct reader *image, const struct layout *layout) {
    static struct cfi_reader *cfi;
    if (!cfi)
        cfi = cfi_reader_new(NULL);
    REQUIRE(cfi);
    for (size_t at = 0; at < layout->code.size; at += PIECE_SIZE) {
        struct extent code = {layout->code.start + at, smaller(layout->code.size - at, PIECE_SIZE)};
        struct piece *piece = piece_compile(cfi, image, layout, code);
        REQUIRE(!piece || (piece->count > 0 && piece->starts[0] == 0));
        for (size_t i = 1; piece && i < piece->count; i++)
            REQUIRE(piece->starts[i - 1] < piece->starts[i]);
        free(piece);
    }
}

static void read_imports(const struct reader *image, const struct loaded_object *object) {
    char name[LONGEST_SYMBOL];
    uint64_t resolver;
    uint64_t slot = dynamic_import_slot(image, object, "getenv");
    dynamic_import_name(image, object, slot, name, sizeof name, &resolver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct reader file = reader_of_bytes(data, size);
    struct loaded_object object = {0};
    struct sections sections;
    struct symbol_table exports;
    bool has_sections = sections_read(&sections, &file);
    if (!layout_of_file(&object.layout, &file))
        return 0;
    object.layout.code.size = smaller(object.layout.code.size, MOST_CODE);
    struct file_image whole = {&file, &object.layout};
    struct reader image = reader_of_file_image(&whole);
    if (has_sections)
        read_symbols(&file, &sections.all_symbols, object.layout.code);
    if (dynamic_symbol_table(&image, &object, &exports))
        read_symbols(&image, &exports, object.layout.code);
    read_imports(&image, &object);
    compile_rows(&image, &object.layout);
    return 0;
}
