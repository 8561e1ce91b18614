#include "tests/fuzz/failing_allocator.h"
#include "tests/unit/native/specimens.h"
#include "walker/elf/imports.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Must run first. */
static void libunwind_comes_late_and_leaves_no_trace(void **state) {
    size_t descriptors = count_descriptors();
    modules_update(*state);
    assert_null(dlopen("libunwind.so.8", RTLD_LAZY | RTLD_NOLOAD));
    address_of(*state, (uintptr_t)address_of);
    assert_null(modules_problem(*state));
    assert_null(dlsym(RTLD_DEFAULT, "unw_backtrace"));
    assert_int_equal(count_descriptors(), descriptors);
}

static void rows_are_compiled_when_asked_for(void **state) {
    skip_on_armhf();
    struct native_site site;
    uintptr_t pc = (uintptr_t)rows_are_compiled_when_asked_for;
    modules_update(*state);
    assert_int_equal(modules_lookup(*state, pc, &site), NATIVE_NOT_COMPILED);
    assert_int_equal(site.witness_address, 0);
    modules_update(*state);
    assert_int_equal(modules_lookup(*state, pc, &site), NATIVE_FOUND);
    assert_int_equal(modules_lookup(*state, (uintptr_t)&site, &site), NATIVE_NO_MODULE);
    assert_int_equal(modules_resolve(*state, 0, &site), NATIVE_NO_MODULE);
}

static void a_library_comes_and_goes(void **state) {
    skip_on_armhf();
    skip_on_musl();
    struct native_site site;
    struct native_site later;
    void *library = specimen_load("libplain.so");
    uintptr_t hidden = specimen_hidden(library);
    assert_int_equal(modules_lookup(*state, hidden, &site), NATIVE_NO_MODULE);
    assert_int_equal(modules_resolve(*state, specimen_symbol(library, "specimen_assembly"), &site),
                     NATIVE_NO_RULE);
    assert_int_equal(modules_resolve(*state, hidden, &site), NATIVE_FOUND);
    assert_int_equal(peek32(site.witness_address), site.witness);

    dlclose(library);
    unlink(SPECIMEN_PATH);
    assert_int_equal(modules_lookup(*state, hidden, &later), NATIVE_NO_MODULE);
    for (int i = 0; i < 10; i++)
        modules_update(*state);
    assert_string_equal(name_of(*state, site.address), "hidden");

    library = specimen_load("libplain.so");
    assert_int_equal(address_of(*state, specimen_hidden(library)).module, site.address.module);
    dlclose(library);
}

static void check_succession(struct modules *modules, const char *first, const char *second) {
    struct native_site site;
    struct native_site later;
    void *library = specimen_load(first);
    uintptr_t pc = specimen_hidden(library);
    assert_int_equal(modules_resolve(modules, pc, &site), NATIVE_FOUND);
    uint32_t stamp = modules_stamp(modules);
    assert_int_equal(modules_resolve_since(modules, stamp, pc, &later), NATIVE_FOUND);
    dlclose(library);

    library = specimen_load(second);
    assert_int_not_equal(peek32(site.witness_address), site.witness);
    assert_int_equal(modules_lookup(modules, pc, &later), NATIVE_NO_MODULE);
    assert_int_equal(modules_resolve_since(modules, stamp, pc, &later), NATIVE_NO_MODULE);
    assert_int_not_equal(modules_stamp(modules), stamp);
    assert_string_equal(name_at(modules, specimen_hidden(library)), "other_hidden");
    assert_string_equal(name_of(modules, site.address), "hidden");
    dlclose(library);
}

static void another_library_takes_its_address(void **state) {
    skip_on_armhf();
    skip_on_musl();
    check_succession(*state, "libplain.so", "libother.so");
    check_succession(*state, "libanonymous.so", "libanonymous_other.so");
}

static void memory_stays_flat_as_libraries_go_by(void **state) {
    size_t after_warm_up = 0;
    specimen_copy("libplain.so", "./lib0.so");
    for (int i = 0; i < 400; i++) {
        char old_path[32];
        char path[32];
        snprintf(old_path, sizeof old_path, "./lib%d.so", i);
        snprintf(path, sizeof path, "./lib%d.so", i + 1);
        assert_int_equal(rename(old_path, path), 0);
        void *library = dlopen(path, RTLD_LAZY);
        assert_string_equal(name_at(*state, specimen_hidden(library)), "hidden");
        dlclose(library);
        modules_update(*state);
        if (i == 100)
            after_warm_up = modules_memory(*state);
    }
    assert_in_range(modules_memory(*state), 1, after_warm_up * 11 / 10);
}

struct storm {
    struct modules *modules;
    const char *path;
    _Atomic uintptr_t pc;
    atomic_int loads;
    atomic_bool is_over;
};

static void *load_and_unload(void *argument) {
    struct storm *storm = argument;
    while (!storm->is_over) {
        void *library = dlopen(storm->path, RTLD_LAZY);
        struct native_site site;
        storm->pc = (uintptr_t)dlsym(library, "specimen_run");
        if (storm->loads++ % 2 == 0)
            modules_library_loaded(storm->modules);
        for (int i = 0; i < 50; i++)
            modules_lookup(storm->modules, storm->pc, &site);
        dlclose(library);
    }
    return NULL;
}

static void recover(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    if (!peek_recover(context))
        abort();
}

static void libraries_come_and_go_on_other_threads(void **state) {
#if IN_GENERAL_TIER && defined(UNDER_QEMU)
    skip(); /* qemu 7.2 itself aborts here, in rcu_read_unlock() */
#endif
    struct storm storms[] = {{.modules = *state, .path = "./a.so"},
                             {.modules = *state, .path = "./b.so"}};
    pthread_t threads[COUNT_OF(storms)];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO}, NULL);
    peek_is_guarded = !IN_GENERAL_TIER;
    specimen_copy("libplain.so", storms[0].path);
    specimen_copy("libanonymous_other.so", storms[1].path);
    for (size_t i = 0; i < COUNT_OF(storms); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, load_and_unload, &storms[i]), 0);
    size_t named = 0;
    size_t unnamed = 0;
    while (storms[0].loads + storms[1].loads < 2000 || named < 100) {
        struct native_site site;
        modules_update(*state);
        if (modules_resolve(*state, storms[0].pc, &site) == NATIVE_NO_MODULE)
            continue;
        named++;
        unnamed += name_of(*state, site.address)[0] == '[';
    }
    for (size_t i = 0; i < COUNT_OF(storms); i++) {
        storms[i].is_over = true;
        pthread_join(threads[i], NULL);
    }
    peek_is_guarded = false;
    assert_int_equal(unnamed, 0);
}

/* Has a third of the module that holds `inside` compiled, and some code in each piece named. */
static size_t count_rules(struct modules *modules, uintptr_t inside, size_t most_memory) {
    struct pinned_module module = modules_pin(modules, inside);
    size_t found = 0;
    for (size_t offset = 0; offset < module.code_size / 3; offset += 2048) {
        struct native_site site;
        found += modules_resolve(modules, module.code_start + offset, &site) == NATIVE_FOUND;
        name_of(modules, site.address);
        assert_in_range(modules_memory(modules), 1, most_memory);
    }
    return found;
}

static void a_memory_limit_loses_no_rule(void **state) {
    skip_on_armhf();
    void *jvm = dlopen(LIBJVM, RTLD_LAZY);
    if (!jvm)
        skip();
    uintptr_t inside = specimen_symbol(jvm, "JNI_CreateJavaVM");
    size_t all = count_rules(*state, inside, SIZE_MAX);
    assert_true(all > 1000 && modules_memory(*state) > LEAST_MODULES_MEMORY);

    struct modules *limited = modules_new();
    modules_limit_memory(limited, LEAST_MODULES_MEMORY);
    assert_int_equal(count_rules(limited, inside, LEAST_MODULES_MEMORY), all);
    assert_string_equal(name_at(limited, inside), "JNI_CreateJavaVM");
    assert_false(modules_have_left_out_names(limited));
    modules_free(limited);
}

static void use_everything(void *built) {
    struct modules *modules = modules_new();
    if (!modules)
        return;
    struct native_site site;
    struct buffer name = {0};
    void *library = specimen_load(built);
    uintptr_t hidden = specimen_hidden(library);
    modules_library_loaded(modules);
    if (modules_resolve(modules, hidden, &site) != NATIVE_NO_MODULE)
        modules_append_name(modules, site.address, &name);
    modules_find_symbol(modules, hidden, "sink");
    buffer_free(&name);

    stop_failing_allocations();
    assert_int_equal(modules_resolve(modules, hidden, &site), NATIVE_FOUND);
    modules_append_name(modules, site.address, &name);
    assert_string_equal(name.data, "hidden");
    buffer_free(&name);
    dlclose(library);
    modules_update(modules);
    modules_free(modules);
}

static void recovers_from_each_failed_allocation(void **state) {
    skip_on_armhf();
    skip_on_musl();
    (void)state;
    specimen_copy("libanonymous_split.debug", "libanonymous_split.debug");
    assert_true(fail_each_allocation(use_everything, "libplain.so") > 20);
    assert_true(fail_each_allocation(use_everything, "libanonymous_split.so") > 20);
}

static char *always_set(const char *name) {
    return (char *)name;
}

static void imports_are_redirected_with_and_without_relro(void **state) {
    skip_on_musl();
    (void)state;
    for (int is_hardened = 0; is_hardened <= 1; is_hardened++) {
        void *library = specimen_load(is_hardened ? "libhardened.so" : "libplain.so");
        struct import import;
        assert_false(import_find(library, "setenv", &import));
        assert_true(import_find(library, "getenv", &import));
#ifndef __riscv /* its linker leaves them writable, in binutils 2.40 */
        assert_int_equal(import.is_read_only, is_hardened);
#endif
        assert_int_equal(import.is_bound, is_hardened);
        assert_true(import_redirect(&import, always_set));
        assert_true(((int (*)(void))specimen_symbol(library, "specimen_import"))());
        dlclose(library);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SPECIMEN_TEST(libunwind_comes_late_and_leaves_no_trace),
        SPECIMEN_TEST(rows_are_compiled_when_asked_for),
        SPECIMEN_TEST(a_library_comes_and_goes),
        SPECIMEN_TEST(another_library_takes_its_address),
        SPECIMEN_TEST(memory_stays_flat_as_libraries_go_by),
        SPECIMEN_TEST(libraries_come_and_go_on_other_threads),
        SPECIMEN_TEST(recovers_from_each_failed_allocation),
        SPECIMEN_TEST(imports_are_redirected_with_and_without_relro),
        SPECIMEN_TEST(a_memory_limit_loses_no_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
