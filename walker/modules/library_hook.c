#include "walker/modules/library_hook.h"

#include "walker/elf/imports.h"
#include "walker/elf/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define LOAD_LIBRARY "JVM_LoadLibrary"

/* Older JDKs pass only the path; the second register then holds something that nobody reads. */
typedef void *load_library_function(const char *path, uintptr_t throws);

static load_library_function *_Atomic load_library;
static struct modules *_Atomic hooked_modules;

static void *load_library_and_keep_symbols(const char *path, uintptr_t throws) {
    void *library = load_library(path, throws);
    int saved_errno = errno;
    if (library)
        modules_library_loaded(hooked_modules);
    errno = saved_errno;
    return library;
}

static void *open_libjava(void) {
    struct listing listing;
    void *library = NULL;
    loader_list(&listing);
    for (size_t i = 0; i < listing.count && !library; i++) {
        if (strcmp(path_file_name(listing.items[i].path), "libjava.so") == 0)
            library = dlopen(listing.items[i].path, RTLD_LAZY | RTLD_NOLOAD);
    }
    listing_free(&listing);
    return library;
}

static bool redirect(void *libjava) {
    struct import import;
    if (!import_find(libjava, LOAD_LIBRARY, &import))
        return false;
    /* A bound slot may hold another agent's hook. Lazy binding would overwrite this one. */
    load_library = import.is_bound ? *import.slot : dlsym(libjava, LOAD_LIBRARY);
    return load_library && import_redirect(&import, load_library_and_keep_symbols);
}

bool library_hook_install(struct modules *modules) {
    static bool is_installed;
    void *libjava = is_installed ? NULL : open_libjava();
    if (libjava) {
        hooked_modules = modules;
        is_installed = redirect(libjava);
        dlclose(libjava);
    }
    return is_installed;
}
