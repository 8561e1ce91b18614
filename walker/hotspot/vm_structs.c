#include "walker/hotspot/vm_structs.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An array that ends with an entry whose name is NULL. */
struct table {
    const char *entries;
    uint64_t stride;
    uint64_t name;
    uint64_t value;
};

struct vm_structs {
    struct table fields, types, constants;
    uint64_t field_type;
    uint64_t field_address;
};

static bool read_export(void *handle, const char *table, const char *suffix, void *value,
                        size_t size) {
    char name[80];
    snprintf(name, sizeof name, "gHotSpotVM%s%s", table, suffix);
    const void *address = dlsym(handle, name);
    if (address)
        memcpy(value, address, size);
    return address != NULL;
}

static bool open_table(void *handle, const char *table, const char *name, const char *value,
                       struct table *opened) {
    return read_export(handle, table, "s", &opened->entries, sizeof opened->entries) &&
           opened->entries &&
           read_export(handle, table, "EntryArrayStride", &opened->stride, sizeof opened->stride) &&
           read_export(handle, table, name, &opened->name, sizeof opened->name) &&
           read_export(handle, table, value, &opened->value, sizeof opened->value);
}

struct vm_structs *vm_structs_open(void *handle) {
    struct vm_structs found;
    if (!open_table(handle, "Struct", "EntryFieldNameOffset", "EntryOffsetOffset", &found.fields) ||
        !open_table(handle, "Type", "EntryTypeNameOffset", "EntrySizeOffset", &found.types) ||
        !open_table(handle, "IntConstant", "EntryNameOffset", "EntryValueOffset",
                    &found.constants) ||
        !read_export(handle, "Struct", "EntryTypeNameOffset", &found.field_type,
                     sizeof found.field_type) ||
        !read_export(handle, "Struct", "EntryAddressOffset", &found.field_address,
                     sizeof found.field_address))
        return NULL;
    struct vm_structs *structs = malloc(sizeof *structs);
    if (structs)
        *structs = found;
    return structs;
}

static const char *text_at(const char *entry, uint64_t offset) {
    return *(const char *const *)(entry + offset);
}

static bool is_among(const char *name, const char *names) {
    for (size_t length;; names += length + 1) {
        length = strcspn(names, "|");
        if (strncmp(name, names, length) == 0 && name[length] == '\0')
            return true;
        if (names[length] == '\0')
            return false;
    }
}

static const char *find_field(const struct vm_structs *structs, const char *types,
                              const char *field) {
    const struct table *table = &structs->fields;
    const char *name;
    for (const char *entry = table->entries; (name = text_at(entry, table->name));
         entry += table->stride)
        if (name[1] == field[1] && strcmp(name, field) == 0 &&
            is_among(text_at(entry, structs->field_type), types))
            return entry;
    return NULL;
}

static const void *find_value(const struct table *table, const char *names) {
    const char *name;
    for (const char *entry = table->entries; (name = text_at(entry, table->name));
         entry += table->stride)
        if (strchr(names, name[0]) && is_among(name, names))
            return entry + table->value;
    return NULL;
}

int32_t vm_offset(const struct vm_structs *structs, const char *types, const char *field) {
    const char *entry = find_field(structs, types, field);
    return entry ? (int32_t) * (const uint64_t *)(entry + structs->fields.value) : -1;
}

uintptr_t vm_address(const struct vm_structs *structs, const char *types, const char *field) {
    const char *entry = find_field(structs, types, field);
    return entry ? *(const uintptr_t *)(entry + structs->field_address) : 0;
}

int32_t vm_size(const struct vm_structs *structs, const char *types) {
    const uint64_t *size = find_value(&structs->types, types);
    return size ? (int32_t)*size : -1;
}

int32_t vm_constant(const struct vm_structs *structs, const char *name, int32_t otherwise) {
    const int32_t *value = find_value(&structs->constants, name);
    return value ? *value : otherwise;
}

void *vm_flag(const struct vm_structs *structs, const char *name, bool *is_default) {
    enum {
        ORIGIN_MASK = 15
    };
    static const char type[] = "JVMFlag|Flag";
    const char *const *flags = (const char *const *)vm_address(structs, type, "flags");
    const size_t *count = (const size_t *)vm_address(structs, type, "numFlags");
    int32_t size = vm_size(structs, type);
    int32_t name_at = vm_offset(structs, type, "_name");
    int32_t value_at = vm_offset(structs, type, "_addr");
    int32_t origin_at = vm_offset(structs, type, "_flags");
    if (!flags || !count || size < 0 || name_at < 0 || value_at < 0 || origin_at < 0)
        return NULL;
    for (size_t i = 0; i < *count; i++) {
        const char *flag = *flags + i * size;
        if (!text_at(flag, name_at) || strcmp(text_at(flag, name_at), name) != 0)
            continue;
        if (is_default)
            *is_default = (*(const uint32_t *)(flag + origin_at) & ORIGIN_MASK) == 0;
        return *(void *const *)(flag + value_at);
    }
    return NULL;
}

bool vm_flag_is_on(const struct vm_structs *structs, const char *name) {
    const bool *flag = vm_flag(structs, name, NULL);
    return flag && *flag;
}
