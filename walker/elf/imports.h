/* Redirects one library's calls to a function of another. Not for signal handlers. */
#pragma once

#include "walker/elf/loader.h"

struct import {
    void **slot;
    bool is_read_only;
    bool is_bound; /* false while the slot still leads to the loader's lazy binding */
};

/* `library` is a handle from dlopen(), which must stay open. */
bool import_find(void *library, const char *name, struct import *import);

/* `slot` is an address as linked. The object must stay loaded. */
struct import import_at(const struct loaded_object *object, uint64_t slot);

bool import_redirect(const struct import *import, void *function);
/* The same, but only while the slot holds `expected`. Allocates nothing. */
bool import_replace(const struct import *import, void *expected, void *function);
