#include "walker/dwarf/libunwind.h"

#include "support/channel.h"
#include "walker/elf/imports.h"
#include "walker/elf/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SYSTEM_NAME "libunwind-" EXPANDED_TEXT_OF(UNW_TARGET) ".so.8"
#define PRIVATE_NAME "libsampler-unwind.so"

/* The agent may lie in a folder where others can write, such as /tmp. */
static bool has_trusted_owner(const char *path, const char *agent_path) {
    struct stat library;
    struct stat agent;
    return lstat(path, &library) == 0 && stat(agent_path, &agent) == 0 &&
           (library.st_uid == agent.st_uid || library.st_uid == 0);
}

/* A relative path may lead elsewhere by now, and so may the folder of an attach, which is deleted
 * once the agent and its libunwind have been loaded from it. */
static bool is_lasting(const char *agent_path) {
    return agent_path && agent_path[0] == '/' && !strstr(agent_path, "/" WORKSPACE_PREFIX);
}

static void *open_beside_agent(const char *name) {
    Dl_info agent;
    char path[PATH_MAX];
    if (!dladdr((void *)libunwind_load, &agent) || !is_lasting(agent.dli_fname))
        return NULL;
    int folder_size = (int)(path_file_name(agent.dli_fname) - agent.dli_fname);
    if (snprintf(path, sizeof path, "%.*s%s", folder_size, agent.dli_fname, name) >= PATH_MAX ||
        !has_trusted_owner(path, agent.dli_fname))
        return NULL;
    return dlopen(path, RTLD_LAZY | RTLD_LOCAL);
}

static void *open_library(void) {
    void *library = open_beside_agent(PRIVATE_NAME);
    if (!library)
        library = open_beside_agent(SYSTEM_NAME);
    if (!library)
        library = loader_open_loaded(PRIVATE_NAME);
    return library ? library : dlopen(SYSTEM_NAME, RTLD_LAZY | RTLD_LOCAL);
}

static int refuse_pipe(void) {
    errno = EMFILE;
    return -1;
}

/* Versions before 1.8 open a pipe when they initialise, to probe memory with, and have no setting
 * against that. Nothing here makes them probe, and the application must not be left with
 * descriptors that it does not know of. So pipe2() fails for that one call; another user of the
 * library still gets a pipe at its first probe. */
static bool initialise_without_pipe(void *library, const struct libunwind *libunwind) {
    unw_addr_space_t *local = dlsym(library, EXPANDED_TEXT_OF(unw_local_addr_space));
    struct import import;
    if (!import_find(library, "pipe2", &import))
        return true;
    void *original = *import.slot;
    if (!local || !import_redirect(&import, refuse_pipe))
        return false;
    libunwind->get_accessors(*local);
    return import_redirect(&import, original);
}

#define FIND(member, name) (libunwind->member = dlsym(library, EXPANDED_TEXT_OF(name)))

bool libunwind_load(struct libunwind *libunwind, struct error *error) {
    void *library = open_library();
    if (!library)
        return fail(error, "native stacks need libunwind (Debian: libunwind8): %s", dlerror());
    if (!FIND(create_address_space, unw_create_addr_space) ||
        !FIND(destroy_address_space, unw_destroy_addr_space) ||
        !FIND(get_accessors, unw_get_accessors) || !FIND(init_remote, unw_init_remote) ||
        !FIND(iterate_states, unw_reg_states_iterate) || !FIND(apply_state, unw_apply_reg_state) ||
        !FIND(get_register, unw_get_reg) || !FIND(search_table, UNW_OBJ(dwarf_search_unwind_table)))
        return fail(error, LIBUNWIND_DIFFERS ": %s", dlerror());
    return initialise_without_pipe(library, libunwind) ||
           fail(error, LIBUNWIND_DIFFERS ": this one cannot be kept from opening a pipe");
}
