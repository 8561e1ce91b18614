#include "tests/unit/native/specimens.h"
#include "walker/modules/function_name.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void assert_hidden_is_unnamed(struct modules *modules, void *library) {
    char expected[64];
    uintptr_t hidden = specimen_hidden(library);
    snprintf(expected, sizeof expected, "libspecimen.so+0x%x", address_of(modules, hidden).offset);
#ifndef __arm__ /* which has no .eh_frame to find the function's start in */
    hidden += 4;
#endif
    assert_string_equal(name_at(modules, hidden), expected);
    assert_string_equal(name_at(modules, specimen_symbol(library, "specimen_run")), "specimen_run");
}

/* As when the agent is attached later: nothing is kept of a library that is there at the start. */
static struct modules *start_again(void **state) {
    modules_free(*state);
    return *state = modules_new();
}

static void functions_aliases_and_assembly(void **state) {
    void *library = specimen_load("libplain.so");
    uintptr_t hidden = specimen_hidden(library);
    assert_string_equal(name_at(*state, hidden + 4), "hidden");
    assert_string_equal(name_at(*state, specimen_symbol(library, "__specimen_leaf")),
                        "specimen_leaf");
    assert_string_equal(name_at(*state, specimen_symbol(library, "specimen_assembly") + 20),
                        "specimen_assembly");
    assert_string_equal(modules_file_name(*state, address_of(*state, hidden).module),
                        "libspecimen.so");
    assert_int_equal(modules_find_symbol(*state, hidden, "hidden"), hidden);
    assert_int_not_equal(modules_find_symbol(*state, hidden, "sink"), 0);
    assert_int_equal(modules_find_symbol(*state, hidden, "idden"), 0);
    assert_int_equal(modules_find_symbol(*state, hidden, "getenv"), 0);
    dlclose(library);
}

static void the_program_and_libc(void **state) {
    skip_on_musl();
    if (getauxval(AT_BASE) == 0) /* started through the loader, which is then /proc/self/exe */
        skip();
    void *libc = dlopen("libc.so.6", RTLD_LAZY);
    assert_string_equal(name_at(*state, (uintptr_t)the_program_and_libc), "the_program_and_libc");
    assert_string_equal(modules_file_name(*state, address_of(*state, (uintptr_t)name_at).module),
                        "symbols_test");
    assert_string_equal(name_at(*state, specimen_symbol(libc, "__libc_malloc")), "malloc");
    assert_string_equal(name_at(*state, specimen_symbol(libc, "__libc_free")), "free");
}

static void the_vdso(void **state) {
    uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
    if (vdso == 0)
        skip();
    uintptr_t function = modules_find_symbol(*state, vdso, "__vdso_clock_gettime") |
                         modules_find_symbol(*state, vdso, "__kernel_clock_gettime");
    assert_non_null(strstr(name_at(*state, function), "clock_gettime"));
    assert_string_equal(modules_file_name(*state, address_of(*state, function).module), "[vdso]");
}

static bool has_name_before(struct modules *modules, uintptr_t end, const char *name) {
    struct native_site site;
    for (; modules_resolve(modules, end, &site) != NATIVE_NO_MODULE; end -= 4) {
        if (strcmp(name_of(modules, site.address), name) == 0)
            return true;
    }
    return false;
}

static void plt_entries(void **state) {
#if IN_GENERAL_TIER && !defined(__s390x__) && !defined(__riscv)
    skip(); /* they have no names there */
#endif
    const char *const builds[] = {"libplain.so", "libhardened.so", "libsplit.so"};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        void *library = specimen_load(builds[i]);
        assert_true(has_name_before(*state, specimen_hidden(library), "getenv@plt"));
        assert_true(has_name_before(*state, specimen_hidden(library), "specimen_leaf@plt"));
        dlclose(library);
    }
}

static void check_debug_file(void **state, const char *built, const char *debug, const char *path,
                             bool belongs) {
    specimen_copy(debug, path);
    void *library = specimen_load(built);
    if (belongs)
        assert_string_equal(name_at(start_again(state), specimen_hidden(library)), "hidden");
    else
        assert_hidden_is_unnamed(start_again(state), library);
    dlclose(library);
    unlink(path);
}

static void debug_files_beside_the_library(void **state) {
    mkdir(".debug", 0700);
    check_debug_file(state, "libsplit.so", "libsplit.debug", "libsplit.debug", true);
    check_debug_file(state, "libsplit.so", "libsplit.debug", ".debug/libsplit.debug", true);
    check_debug_file(state, "libsplit.so", "libsplit.debug", "elsewhere", false);
    check_debug_file(state, "libsplit.so", "libother.so", "libsplit.debug", false);
    const char *link = "libanonymous_split.debug";
    check_debug_file(state, "libanonymous_split.so", link, link, true);
    check_debug_file(state, "libanonymous_split.so", "libanonymous_other.so", link, false);
}

static void debug_file_named_as_a_jdk_does(void **state) {
    void *library = specimen_load("libsplit.so");
    unlink(SPECIMEN_PATH);
    specimen_copy("libsplit.debug", "libspecimen.debuginfo");
    assert_string_equal(name_at(start_again(state), specimen_hidden(library)), "hidden");
    dlclose(library);
}

static void debug_file_by_build_id_once_there_is_room(void **state) {
    (void)state;
    void *handle = specimen_load("libsplit.so");
    uintptr_t hidden = specimen_hidden(handle);
    struct listing listing;
    struct library library = {.path = "/gone"};
    assert_true(loader_list(&listing));
    for (size_t i = 0; i < listing.count; i++) {
        if (object_holds(&listing.items[i].object, hidden))
            library.object = listing.items[i].object;
    }
    listing_free(&listing);

    const struct build_id *id = &library.object.layout.build_id;
    struct buffer path = {0};
    buffer_printf(&path, ".build-id/%02x/", id->bytes[0]);
    assert_true(mkdir(".build-id", 0700) == 0 && mkdir(path.data, 0700) == 0);
    for (size_t i = 1; i < id->size; i++)
        buffer_printf(&path, "%02x", id->bytes[i]);
    buffer_append_text(&path, ".debug");
    specimen_copy("libsplit.debug", path.data);

    struct debug_folders folders = {.system = "/proc/self/cwd"};
    struct symbols *symbols = symbols_new(&library, &folders);
    struct symbol_query queries[] = {{.name = "no_such_symbol"}, {.name = "hidden"}};
    symbols_find(symbols, queries, COUNT_OF(queries));
    assert_int_equal(queries[0].address, 0);
    assert_int_equal(queries[1].address + library.object.bias, hidden);

    char name[LONGEST_SYMBOL];
    symbols_limit_index(symbols, 1);
    assert_false(symbols_name(symbols, hidden - library.object.bias, 0, name));
    assert_true(symbols_lack_room(symbols));
    symbols_limit_index(symbols, 1 << 20);
    assert_true(symbols_name(symbols, hidden - library.object.bias, 0, name));
    assert_false(symbols_lack_room(symbols));
    symbols_free(symbols);
    buffer_free(&path);
    dlclose(handle);
}

static void unpacked_libraries_have_the_same_name_in_every_run(void **state) {
    (void)state;
    static const char *const names[][2] = {
        {"librocksdbjni18143751339660423444.so", "librocksdbjni.so"},
        {"libzstd-jni-1.5.5-116443751339660423444.so", "libzstd-jni-1.5.5.so"},
        {"libnetty_tcnative_linux_x86_646443751339660423444.so",
         "libnetty_tcnative_linux_x86_64.so"},
        {"snappy-1.1.10-1b4e28ba-2fa1-41d2-883f-001612345678-libsnappyjava.so",
         "snappy-1.1.10-libsnappyjava.so"},
        {"sqlite-3.45.1.0-12345678-2fa1-41d2-883f-b9a761bde3fb-libsqlitejdbc.so",
         "sqlite-3.45.1.0-libsqlitejdbc.so"},
        {"jansi-2.4.0-5a3b1e77c0ffee1-libjansi.so", "jansi-2.4.0-libjansi.so"},
        {"jansi-2.4.0-1234567890ffee12-libjansi.so", "jansi-2.4.0-libjansi.so"},
        {"jna7143751339660423444.tmp", "jna.tmp"},
        {"liblz4-java-443751339660423444.so", "liblz4-java.so"},
        {"AWSCRT_1443751339660423444libaws-crt-jni.so", "AWSCRT_libaws-crt-jni.so"},
        {"1443751339660423444.so", "lib.so"},
        {"libabsl_base.so.20220623.0.0", "libabsl_base.so.20220623.0.0"},
        {"libopenblas-a34b3233.3.23.so", "libopenblas-a34b3233.3.23.so"},
        {"ld-linux-x86-64.so.2", "ld-linux-x86-64.so.2"},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct buffer name = {0};
        file_name_append_stable(&name, names[i][0]);
        assert_string_equal(name.data, names[i][1]);
        buffer_free(&name);
    }
}

static void deleted_after_it_was_announced(void **state) {
    size_t descriptors = count_descriptors();
    void *library = specimen_load("libplain.so");
    modules_library_loaded(*state);
    unlink(SPECIMEN_PATH);
    assert_string_equal(name_at(*state, specimen_hidden(library)), "hidden");
    assert_int_equal(count_descriptors(), descriptors);
    dlclose(library);
}

static void deleted_or_replaced_before_it_was_seen(void **state) {
    const char *const builds[][2] = {{"libplain.so", "libother.so"},
                                     {"libanonymous.so", "libanonymous_other.so"}};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        void *library = specimen_load(builds[i][0]);
        specimen_copy(builds[i][1], SPECIMEN_PATH);
        assert_hidden_is_unnamed(start_again(state), library);
        unlink(SPECIMEN_PATH);
        assert_hidden_is_unnamed(start_again(state), library);
        assert_int_equal(mkfifo(SPECIMEN_PATH, 0600), 0);
        assert_hidden_is_unnamed(start_again(state), library);
        dlclose(library);
    }
}

static void replaced_after_its_symbols_were_indexed(void **state) {
    void *library = specimen_load("libplain.so");
    assert_string_equal(name_at(start_again(state), specimen_symbol(library, "specimen_leaf")),
                        "specimen_leaf");
    specimen_copy("libother.so", SPECIMEN_PATH);
    assert_hidden_is_unnamed(*state, library);
    dlclose(library);
}

static void a_name_that_was_read_once_needs_the_file_no_more(void **state) {
    void *library = specimen_load("libplain.so");
    assert_string_equal(name_at(start_again(state), specimen_hidden(library)), "hidden");
    unlink(SPECIMEN_PATH);
    assert_string_equal(name_at(*state, specimen_hidden(library) + 4), "hidden");
    dlclose(library);
}

static void a_large_table_is_held_open_until_the_unload(void **state) {
    skip_on_musl();
    size_t descriptors = count_descriptors();
    void *library = specimen_load("libbulky.so");
    modules_library_loaded(*state);
    unlink(SPECIMEN_PATH);
    assert_int_equal(count_descriptors(), descriptors + 1);
    assert_string_equal(name_at(*state, specimen_hidden(library)), "hidden");
    dlclose(library);
    for (int i = 0; i < 5; i++)
        modules_update(*state);
    assert_int_equal(count_descriptors(), descriptors);
}

static void the_application_reuses_a_held_descriptor(void **state) {
    void *library = specimen_load("libbulky.so");
    int held = dup(STDERR_FILENO);
    close(held);
    modules_library_loaded(*state);
    assert_int_equal(fcntl(held, F_GETFD), FD_CLOEXEC);
    close(held);
    assert_int_equal(open(SPECIMEN_PATH, O_RDONLY), held);
    unlink(SPECIMEN_PATH);
    assert_hidden_is_unnamed(*state, library);
    start_again(state);
    assert_int_equal(close(held), 0);
    dlclose(library);
}

static void names_return_when_descriptors_do(void **state) {
    void *library = specimen_load("libplain.so");
    struct native_address hidden = address_of(start_again(state), specimen_hidden(library));
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max});
    bool was_named = strcmp(name_of(*state, hidden), "hidden") == 0;
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_false(was_named);
    assert_string_equal(name_of(*state, hidden), "hidden");
    dlclose(library);
}

/* Root could read deleted files through /proc/self/map_files. */
static void drop_privileges(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capset, &header, none);
}

int main(void) {
    drop_privileges();
    const struct CMUnitTest tests[] = {
        SPECIMEN_TEST(functions_aliases_and_assembly),
        SPECIMEN_TEST(the_program_and_libc),
        SPECIMEN_TEST(the_vdso),
        SPECIMEN_TEST(plt_entries),
        SPECIMEN_TEST(debug_files_beside_the_library),
        SPECIMEN_TEST(debug_file_named_as_a_jdk_does),
        SPECIMEN_TEST(debug_file_by_build_id_once_there_is_room),
        cmocka_unit_test(unpacked_libraries_have_the_same_name_in_every_run),
        SPECIMEN_TEST(deleted_after_it_was_announced),
        SPECIMEN_TEST(deleted_or_replaced_before_it_was_seen),
        SPECIMEN_TEST(replaced_after_its_symbols_were_indexed),
        SPECIMEN_TEST(a_name_that_was_read_once_needs_the_file_no_more),
        SPECIMEN_TEST(a_large_table_is_held_open_until_the_unload),
        SPECIMEN_TEST(the_application_reuses_a_held_descriptor),
        SPECIMEN_TEST(names_return_when_descriptors_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
