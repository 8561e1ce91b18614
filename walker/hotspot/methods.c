#include "walker/hotspot/methods.h"

#include "walker/hotspot/code_cache.h"

enum {
    LONGEST_NAME = 2048
};
enum name_part {
    CLASS_NAME,
    METHOD_NAME,
    SIGNATURE,
    SOURCE_FILE,
    NAME_PARTS
};

struct method_parts {
    uintptr_t const_method;
    uintptr_t pool;
    uintptr_t holder;
    uintptr_t symbols[NAME_PARTS];
};

static uintptr_t pool_symbol(const struct method_layout *layout, uintptr_t pool, uint16_t index) {
    return index ? peek64(pool + layout->pool_size + index * sizeof(uintptr_t)) : 0;
}

static bool is_pointer(uintptr_t address) {
    return address != 0 && address % sizeof(uintptr_t) == 0;
}

/* Finds all but the source file. */
static bool find_parts(const struct method_layout *layout, uintptr_t method,
                       struct method_parts *parts) {
    if (!is_pointer(method) ||
        !is_pointer(parts->const_method = peek64(method + layout->const_method)) ||
        !is_pointer(parts->pool = peek64(parts->const_method + layout->pool)) ||
        !is_pointer(parts->holder = peek64(parts->pool + layout->pool_holder)))
        return false;
    uint16_t name = peek16(parts->const_method + layout->name_index);
    uint16_t signature = peek16(parts->const_method + layout->signature_index);
    if (larger(name, signature) >= peek32(parts->pool + layout->pool_length))
        return false;
    parts->symbols[CLASS_NAME] = peek64(parts->holder + layout->class_name);
    parts->symbols[METHOD_NAME] = pool_symbol(layout, parts->pool, name);
    parts->symbols[SIGNATURE] = pool_symbol(layout, parts->pool, signature);
    return parts->symbols[CLASS_NAME] && parts->symbols[METHOD_NAME] && parts->symbols[SIGNATURE];
}

static bool parts_are_plausible(const struct method_layout *layout,
                                const struct method_parts *parts) {
    return peek8(parts->symbols[SIGNATURE] + layout->symbol_body) == '(';
}

bool method_is_plausible(const struct hotspot *vm, uintptr_t method) {
    struct method_parts parts;
    return find_parts(&vm->method, method, &parts) && parts_are_plausible(&vm->method, &parts);
}

static uintptr_t source_file(const struct method_layout *layout, const struct method_parts *parts) {
    if (layout->pool_source_file != ABSENT)
        return pool_symbol(layout, parts->pool, peek16(parts->pool + layout->pool_source_file));
    if (layout->class_source_file == ABSENT)
        return 0;
    return pool_symbol(layout, peek64(parts->holder + layout->class_pool),
                       peek16(parts->holder + layout->class_source_file));
}

static size_t symbol_length(const struct method_layout *layout, uintptr_t symbol) {
    return symbol ? smaller(peek16(symbol + layout->symbol_length), LONGEST_NAME) : 0;
}

static uint64_t hash_symbol(const struct method_layout *layout, uintptr_t symbol, uint64_t hash) {
    size_t length = symbol_length(layout, symbol);
    uintptr_t text = symbol + layout->symbol_body;
    for (size_t done = 0; done + sizeof(uint64_t) < length; done += sizeof(uint64_t))
        hash = hash_word(hash ^ peek64(text + done));
    /* The last word ends where the text does; a short text shares it with the symbol's header. */
    uint64_t last = peek64(text + length - sizeof(uint64_t));
    if (length < sizeof(uint64_t))
        last = length ? last >> 8 * (sizeof(uint64_t) - length) : 0;
    return hash_word(hash ^ last) + length;
}

static uint32_t fingerprint(const struct method_layout *layout, const struct method_parts *parts) {
    uint64_t hash = parts->const_method;
    for (int part = CLASS_NAME; part <= SIGNATURE; part++)
        hash = hash_symbol(layout, parts->symbols[part], hash);
    return (uint32_t)hash;
}

static bool symbol_is(const struct method_layout *layout, uintptr_t symbol, const char *text) {
    size_t length = symbol_length(layout, symbol);
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0' || peek8(symbol + layout->symbol_body + i) != (uint8_t)text[i])
            return false;
    return text[length] == '\0';
}

/* The JDK's own three loaders are never unloaded, but a hidden class of theirs can be. */
static bool is_never_unloaded(const struct method_layout *layout, uintptr_t holder) {
    uintptr_t loader = peek64(holder + layout->class_loader_data);
    if (!loader || layout->loader_is_for_one_class == ABSENT || layout->loader_object == ABSENT ||
        layout->loader_next == ABSENT || peek8(loader + layout->loader_is_for_one_class))
        return false;
    if (peek64(loader + layout->loader_object) == 0)
        return true;
    /* The loader's class is not exported, but no other field would lead to these names. Newer JDKs
     * put a link before it, which is null until the loader dies. */
    uintptr_t after_next = loader + layout->loader_next + sizeof(uintptr_t);
    uintptr_t loader_class = peek64(after_next);
    if (!loader_class)
        loader_class = peek64(after_next + sizeof(uintptr_t));
    uintptr_t name = is_pointer(loader_class) ? peek64(loader_class + layout->class_name) : 0;
    return symbol_is(layout, name, "jdk/internal/loader/ClassLoaders$AppClassLoader") ||
           symbol_is(layout, name, "jdk/internal/loader/ClassLoaders$PlatformClassLoader");
}

/* The count rises before the old methods are freed. */
HOT_CODE void methods_begin_walk(struct walk *walk) {
    const struct method_layout *layout = &walk->vm->method;
    uintptr_t count = layout->redefinition_count, flag = layout->may_redefine;
    /* A new flag begins an era too, as what was interned under the old one is not permanent. */
    uint64_t era = count ? peek64(count) : flag;
    if (UNLIKELY(era != walk->sites->era)) {
        sites_start_afresh(walk->sites);
        walk->sites->era = era;
    }
    walk->methods_stay = count || (flag && !peek8(flag));
}

/* One that has been redefined keeps the old constant pool, and is freed once it has returned. */
static bool is_replaced(const struct method_layout *layout, const struct method_parts *parts) {
    return layout->redefinition_count && parts->pool != peek64(parts->holder + layout->class_pool);
}

bool method_is_unchanged(struct walk *walk, struct known_method *known) {
    if (known->checked_in == walk->sites->walk_number)
        return true;
    struct method_parts parts;
    if (!find_parts(&walk->vm->method, known->address, &parts) ||
        fingerprint(&walk->vm->method, &parts) != known->fingerprint)
        return false;
    known->checked_in = walk->sites->walk_number;
    return true;
}

static bool is_hidden(const struct method_layout *layout, uintptr_t method,
                      const struct method_parts *parts) {
    uintptr_t flags = layout->hidden_flag_offset == ABSENT ? parts->const_method + layout->flags
                                                           : method + layout->hidden_flag_offset;
    return (peek16(flags) & layout->hidden_flag) != 0;
}

static enum walk_end define(struct walk *walk, uintptr_t method, method_id *id) {
    const struct method_layout *layout = &walk->vm->method;
    struct method_parts parts;
    if (!find_parts(layout, method, &parts) || !parts_are_plausible(layout, &parts))
        return WALK_BAD_METADATA;
    parts.symbols[SOURCE_FILE] = source_file(layout, &parts);
    char *names = sites_draft(walk->sites, NAME_PARTS * (LONGEST_NAME + 1));
    if (!names)
        return WALK_OVERLOADED;
    size_t size = 0;
    for (int part = 0; part < NAME_PARTS; part++) {
        uintptr_t symbol = parts.symbols[part];
        size +=
            peek_bytes(symbol + layout->symbol_body, names + size, symbol_length(layout, symbol));
        names[size++] = '\0';
    }
    bool is_permanent = walk->methods_stay && is_never_unloaded(layout, parts.holder) &&
                        !is_replaced(layout, &parts);
    struct known_method known = {method, fingerprint(layout, &parts),
                                 is_permanent ? METHOD_IS_PERMANENT : walk->sites->walk_number};
    *id = sites_add_method(
        walk->sites, known,
        (struct definition){DEFINE_METHOD, is_hidden(layout, method, &parts), (uint16_t)size});
    return *id == NO_ID ? WALK_OVERLOADED : WALK_CONTINUES;
}

HOT_CODE enum walk_end method_intern(struct walk *walk, uintptr_t method, method_id *id) {
    *id = *sites_method_slot(walk->sites, method);
    return *id != NO_ID && method_holds(walk, *id, method) ? WALK_CONTINUES
                                                           : define(walk, method, id);
}

int32_t method_bytecode_index(const struct hotspot *vm, uintptr_t method, uintptr_t pointer) {
    uintptr_t const_method = peek64(method + vm->method.const_method);
    uintptr_t index = pointer - (const_method + vm->method.const_method_size);
    return index < peek16(const_method + vm->method.code_size) ? (int32_t)index : -1;
}

static int32_t read_signed5(const struct hotspot *vm, uintptr_t *address) {
    uint32_t zigzag = read_unsigned5(vm, address);
    return (int32_t)((zigzag >> 1) ^ -(zigzag & 1));
}

/* The table follows the bytecode, as steps from one entry to the next, in any order. */
uint16_t method_line(const struct hotspot *vm, uintptr_t method, int32_t bytecode_index) {
    enum {
        TABLE_END = 0,
        LONG_STEP = 0xff,
        LINE_BITS = 3,
        MOST_ENTRIES = UINT16_MAX
    };
    const struct method_layout *layout = &vm->method;
    uintptr_t const_method = peek64(method + layout->const_method);
    if (!(peek16(const_method + layout->flags) & layout->line_table_flag))
        return 0;
    uintptr_t at =
        const_method + layout->const_method_size + peek16(const_method + layout->code_size);
    uint32_t wanted = bytecode_index < 0 ? 0 : (uint32_t)bytecode_index;
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (unsigned count = 0; count < MOST_ENTRIES; count++) {
        uint8_t step = peek8(at++);
        if (step == TABLE_END)
            break;
        index += step == LONG_STEP ? read_signed5(vm, &at) : step >> LINE_BITS;
        line += step == LONG_STEP ? read_signed5(vm, &at) : step % (1 << LINE_BITS);
        if (index == wanted)
            return (uint16_t)line;
        if (index < wanted && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return (uint16_t)best_line;
}

bool method_is_named(const struct hotspot *vm, uintptr_t method, const char *class_name,
                     const char *name) {
    struct method_parts parts;
    return find_parts(&vm->method, method, &parts) &&
           symbol_is(&vm->method, parts.symbols[METHOD_NAME], name) &&
           symbol_is(&vm->method, parts.symbols[CLASS_NAME], class_name);
}
