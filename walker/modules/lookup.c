/* The part of modules.h that runs in signal handlers. */
#include "walker/modules/module_table.h"

#include "support/hash.h"
#include "support/peek.h"

static void request_rows(struct modules *modules, const struct module *module, size_t piece,
                         uintptr_t pc) {
    size_t slot = (module->id + piece) % REQUEST_SLOTS;
    atomic_store_explicit(&modules->requests[slot], pc, memory_order_relaxed);
    atomic_store_explicit(&modules->has_requests, true, memory_order_release);
}

static enum native_lookup look_up(struct modules *modules, uintptr_t pc, struct native_site *site) {
    struct module *module = module_table_find(atomic_load(&modules->table), pc);
    if (!module)
        return NATIVE_NO_MODULE;
    const struct loaded_object *object = &module->library.object;
    uint64_t address = pc - object->bias;
    *site = (struct native_site){.address = {module->id, (uint32_t)address}};
    if (!module->is_permanent) {
        site->witness_address = object->bias + object->layout.witness_address;
        site->witness = object->layout.witness;
        if (peek32(site->witness_address) != site->witness)
            return NATIVE_NO_MODULE;
    }
    size_t offset = address - object->layout.code.start;
    const struct piece *piece = piece_untagged(atomic_load(&module->pieces[offset / PIECE_SIZE]));
    if (!piece) {
        request_rows(modules, module, offset / PIECE_SIZE, pc);
        return NATIVE_NOT_COMPILED;
    }
    site->rule = piece_find(piece, offset % PIECE_SIZE);
    return site->rule.kind == RULE_NONE ? NATIVE_NO_RULE : NATIVE_FOUND;
}

/* The count, the loads of shared pointers, their replacement and the check of the count are all
 * sequentially consistent: a lookup that the check misses sees only the new pointers. */
enum native_lookup modules_lookup(struct modules *modules, uintptr_t pc, struct native_site *site) {
    enum {
        SMALLEST_STACK = 1 << 16
    };
    size_t stripe = hash_word((uintptr_t)&pc / SMALLEST_STACK) % READER_STRIPES;
    atomic_fetch_add(&modules->readers[stripe].count, 1);
    enum native_lookup result = look_up(modules, pc, site);
    atomic_fetch_sub_explicit(&modules->readers[stripe].count, 1, memory_order_release);
    return result;
}

HOT_CODE bool pinned_module_lookup(const struct pinned_module *module, uintptr_t pc,
                                   struct native_site *site) {
    size_t offset = pc - module->code_start;
    const struct piece *piece =
        atomic_load_explicit(&module->pieces[offset / PIECE_SIZE], memory_order_acquire);
    if (!piece || piece != piece_untagged(piece))
        return false;
    *site = (struct native_site){.address = module->first_address,
                                 .rule = piece_find(piece, offset % PIECE_SIZE)};
    site->address.offset += (uint32_t)offset;
    return site->rule.kind != RULE_NONE;
}

uint32_t modules_stamp(const struct modules *modules) {
    return atomic_load_explicit(&modules->stamp, memory_order_acquire);
}
