/* Compares every compiled row of real libraries with what `readelf -wF` makes of them. */
#include "arch/host.h"
#include "tests/unit/native/specimens.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_COLUMNS = 80
};

/* The first column is the address, and the second the base. */
struct comparison {
    struct modules *modules;
    uintptr_t bias;
    uint64_t function_end; /* 0 outside a function */
    int fp_column;
    int return_column;
    bool switches_stacks;
    size_t equal, beyond_readelf, refused, different;
};

static int register_number(const char *name, size_t size) {
    static const char *const x86_64[] = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"};
    for (size_t i = 0; i < COUNT_OF(x86_64); i++) {
        if (size == 3 && strncmp(name, x86_64[i], size) == 0)
            return (int)i;
    }
    if (size == 2 && strncmp(name, "sp", size) == 0)
        return host_cpu()->sp;
    return name[0] == 'r' || (name[0] == 'x' && name[1] != 'm') ? atoi(name + 1) : -1;
}

/* readelf writes c-16 for a slot, r5 for a register, and u or s for no rule yet. */
static bool same_place(const struct unwind_rule *rule, unsigned kind, int offset, const char *text,
                       unsigned own_register) {
    if (text[0] == 'r')
        return kind == SAVED_IN_REGISTER && offset == atoi(text + 1);
    if (text[0] != 'c')
        return kind == SAVED_UNCHANGED || kind == SAVED_LOST ||
               (kind == SAVED_IN_REGISTER && (offset == (int)own_register || own_register == 0));
    bool is_from_register =
        kind == SAVED_AT_REGISTER || (kind == SAVED_AT_FP && rule->base_register == host_cpu()->fp);
    return (kind == SAVED_AT_BASE && offset == atoi(text + 1)) ||
           (is_from_register && offset - rule->base_offset == atoi(text + 1));
}

static bool is_equal(const struct unwind_rule *rule, const char *base, const char *fp,
                     const char *return_address) {
    size_t name_size = strcspn(base, "+-");
    if (rule->kind == RULE_OUTERMOST)
        return return_address[0] == 'u';
    return rule->kind == RULE_OFFSET && rule->base_register == register_number(base, name_size) &&
           rule->base_offset == atoi(base + name_size) &&
           same_place(rule, rule->fp_kind, rule->fp_offset, fp, host_cpu()->fp) &&
           same_place(rule, rule->return_kind, rule->return_offset, return_address, 0);
}

static void compare_row(struct comparison *comparison, char **words) {
    uint64_t address = strtoull(words[0], NULL, 16);
    const char *fp = comparison->fp_column ? words[comparison->fp_column] : "u";
    const char *return_address = comparison->return_column ? words[comparison->return_column] : "u";
    struct native_site site;
    if (address >= comparison->function_end)
        return;
    bool is_found =
        modules_resolve(comparison->modules, comparison->bias + address, &site) == NATIVE_FOUND;
    if (is_found && (strstr(words[1], "exp") || strstr(fp, "exp") || site.rule.kind == RULE_SIGNAL))
        comparison->beyond_readelf++;
    else if (is_found && is_equal(&site.rule, words[1], fp, return_address))
        comparison->equal++;
    else if (!is_found && comparison->switches_stacks)
        comparison->refused++;
    else if (comparison->different++ < 10)
        print_error("%" PRIx64 ": %s %s %s\n", address, words[1], fp, return_address);
}

static void read_headings(struct comparison *comparison, char **words, int count) {
    comparison->fp_column = comparison->return_column = 0;
    comparison->switches_stacks = false;
    for (int i = 2; i < count; i++) {
        int number = register_number(words[i], strlen(words[i]));
        if (strcmp(words[i], "ra") == 0)
            comparison->return_column = i;
        else if (number == host_cpu()->fp)
            comparison->fp_column = i;
        else if (number == host_cpu()->sp)
            comparison->switches_stacks = true;
    }
}

static void read_line(struct comparison *comparison, char *line) {
    char *words[MOST_COLUMNS];
    int count = 0;
    for (char *word = strtok(line, " \n"); word && count < MOST_COLUMNS; word = strtok(0, " \n")) {
        if (word[0] != '(')
            words[count++] = word;
    }
    if (count >= 6 && strcmp(words[3], "FDE") == 0)
        comparison->function_end = strtoull(strrchr(words[5], '.') + 1, NULL, 16);
    else if (count >= 4 && strcmp(words[3], "CIE") == 0)
        comparison->function_end = 0;
    else if (count >= 2 && strcmp(words[0], "LOC") == 0)
        read_headings(comparison, words, count);
    else if (count >= 2 && strlen(words[0]) == 16 && count > comparison->return_column &&
             count > comparison->fp_column)
        compare_row(comparison, words);
}

/* Through a descriptor, because an emulator shows this program other paths than readelf sees. */
static FILE *run_readelf(const char *path, FILE **file) {
    char command[PATH_MAX];
    *file = fopen(path, "r");
    assert_non_null(*file);
    snprintf(command, sizeof command, "'%s' -wF -wN /dev/fd/%d", READELF, fileno(*file));
    return popen(command, "r");
}

static void compare_library(struct modules *modules, void *library, size_t least_rows) {
    struct link_map *map;
    FILE *file;
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    struct comparison comparison = {.modules = modules, .bias = map->l_addr};
    FILE *output = run_readelf(map->l_name, &file);
    assert_non_null(output);
    for (char line[1024]; fgets(line, sizeof line, output);)
        read_line(&comparison, line);
    assert_int_equal(pclose(output), 0);
    fclose(file);
    print_message("%s: %zu equal, %zu with expressions, %zu that switch stacks, %zu different\n",
                  map->l_name, comparison.equal, comparison.beyond_readelf, comparison.refused,
                  comparison.different);
    assert_int_equal(comparison.different, 0);
    assert_true(comparison.equal >= least_rows);
}

static void libc(void **state) {
    skip_on_musl();
    compare_library(*state, dlopen("libc.so.6", RTLD_LAZY), 10000);
}

static void libjvm(void **state) {
    skip_on_musl();
    if (LIBJVM[0] == '\0')
        skip();
    void *library = dlopen(LIBJVM, RTLD_LAZY);
    assert_non_null(library);
    compare_library(*state, library, 100000);
}

static void library_with_branch_protection(void **state) {
    void *library = specimen_load("libhardened.so");
    compare_library(*state, library, 20);
    dlclose(library);
}

int main(void) {
    /* Nothing is unloaded under the test's feet, and asking the kernel for each read is slow. */
    peek_is_guarded = true;
    const struct CMUnitTest tests[] = {
        SPECIMEN_TEST(libc),
        SPECIMEN_TEST(libjvm),
        SPECIMEN_TEST(library_with_branch_protection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
