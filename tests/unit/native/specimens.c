#include "tests/unit/native/specimens.h"

#include <dirent.h>
#include <dlfcn.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[PATH_MAX];

int specimens_set_up(void **state) {
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/specimens-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return -1;
    *state = modules_new();
    return *state ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

int specimens_tear_down(void **state) {
    modules_free(*state);
    return chdir("/") != 0 || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 ? -1 : 0;
}

void specimen_copy(const char *built, const char *path) {
    char bytes[PATH_MAX];
    snprintf(bytes, sizeof bytes, "%s/%s", SPECIMEN_FOLDER, built);
    FILE *from = fopen(bytes, "rb");
    FILE *to = fopen("copy", "wb");
    assert_true(from && to);
    for (size_t size; (size = fread(bytes, 1, sizeof bytes, from)) > 0;)
        assert_int_equal(fwrite(bytes, 1, size, to), size);
    fclose(from);
    assert_int_equal(fclose(to), 0);
    assert_int_equal(rename("copy", path), 0);
}

void *specimen_load(const char *built) {
    specimen_copy(built, SPECIMEN_PATH);
    void *library = dlopen(SPECIMEN_PATH, RTLD_LAZY);
    assert_non_null(library);
    return library;
}

uintptr_t specimen_symbol(void *library, const char *name) {
    void *address = dlsym(library, name);
    assert_non_null(address);
    return (uintptr_t)address;
}

uintptr_t specimen_hidden(void *library) {
    return (uintptr_t)((void *(*)(void))specimen_symbol(library, "specimen_hidden_address"))();
}

struct native_address address_of(struct modules *modules, uintptr_t pc) {
    struct native_site site;
    assert_int_not_equal(modules_resolve(modules, pc, &site), NATIVE_NO_MODULE);
    return site.address;
}

const char *name_of(struct modules *modules, struct native_address address) {
    static struct buffer name;
    buffer_truncate(&name, 0);
    modules_append_name(modules, address, &name);
    assert_false(name.failed);
    return name.data;
}

const char *name_at(struct modules *modules, uintptr_t pc) {
    return name_of(modules, address_of(modules, pc));
}

size_t count_descriptors(void) {
    DIR *descriptors = opendir("/proc/self/fd");
    size_t count = 0;
    while (descriptors && readdir(descriptors))
        count++;
    assert_true(descriptors && closedir(descriptors) == 0);
    return count;
}

bool find_own_stack(struct stack_memory *stack) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return false;
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    *stack = (struct stack_memory){.low = (uintptr_t)low, .high = (uintptr_t)low + size};
    return true;
}

void skip_on_musl(void) {
    if (!dlsym(RTLD_DEFAULT, "gnu_get_libc_version"))
        skip();
}

void skip_on_armhf(void) {
#ifdef __arm__
    skip();
#endif
}
