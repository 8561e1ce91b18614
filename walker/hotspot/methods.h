/* Names methods straight from their metadata. A method on the interrupted thread's stack cannot be
 * unloaded, so its names are copied then, and only our own ids travel further. Signal-safe. */
#pragma once

#include "walker/core/walk.h"
#include "walker/hotspot/layout.h"

/* Gives the method's id, defining it if it is new, or if its address now holds another one. */
enum walk_end method_intern(struct walk *walk, uintptr_t method, method_id *id);

/* Whether a method that was interned earlier is still the one at its address. */
bool method_is_unchanged(struct walk *walk, struct known_method *known);

/* Forgets all methods if any may have been redefined since the last walk. Without this call, a walk
 * takes no method as permanent. */
void methods_begin_walk(struct walk *walk);

static inline bool method_holds(struct walk *walk, method_id id, uintptr_t method) {
    struct known_method *known = &walk->sites->method[id];
    return known->address == method &&
           ((known->checked_in == METHOD_IS_PERMANENT && walk->methods_stay) ||
            method_is_unchanged(walk, known));
}

/* The index of the bytecode that `pointer` is at; -1 if that is not in the method. */
int32_t method_bytecode_index(const struct hotspot *vm, uintptr_t method, uintptr_t pointer);

/* 0 if unknown. */
uint16_t method_line(const struct hotspot *vm, uintptr_t method, int32_t bytecode_index);

/* Whether the address holds a method at all. */
bool method_is_plausible(const struct hotspot *vm, uintptr_t method);

bool method_is_named(const struct hotspot *vm, uintptr_t method, const char *class_name,
                     const char *name);
