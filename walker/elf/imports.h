/* Redirects one library's calls to a function of another. Not for signal handlers. */
#pragma once

#include "support/common.h"

struct import {
    void **slot;
    bool is_read_only;
    bool is_bound; /* false while the slot still leads to the loader's lazy binding */
};

/* `library` is a handle from dlopen(), which must stay open. */
bool import_find(void *library, const char *name, struct import *import);

bool import_redirect(const struct import *import, void *function);
