/* What the dynamic loader has loaded. Not for signal handlers. */
#pragma once

#include "support/buffer.h"
#include "walker/elf/layout.h"

struct loaded_object {
    uintptr_t bias; /* added to the layout's addresses */
    struct layout layout;
};

struct loader_counts {
    uint64_t loads;
    uint64_t unloads;
};

struct listing {
    struct listed_object {
        struct loaded_object object;
        const char *path; /* empty for the program itself */
    } * items;
    size_t count;
    struct loader_counts counts;
    size_t capacity;
    struct buffer paths;
};

struct loader_counts loader_counts(void);

/* Lists the objects that hold code. The listing must be freed even if this fails. */
bool loader_list(struct listing *listing);
void listing_free(struct listing *listing);

/* A handle for dlsym() and dlclose() to the loaded library with that SONAME, or NULL. */
void *loader_open_loaded(const char *soname);

/* Reads by address. The object cannot be unloaded during a read, and reads fail once it has been.
 */
struct reader reader_of_loaded_object(const struct loaded_object *object);

static inline bool object_holds(const struct loaded_object *object, uintptr_t address) {
    return extent_holds(object->layout.whole, address - object->bias);
}

/* What follows the last slash. */
const char *path_file_name(const char *path);
