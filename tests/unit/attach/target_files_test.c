#include "cli/jvm/loader_stub.h"
#include "cli/jvm/target_files.h"
#include "support/channel.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static char root[] = "/tmp/sampler-root-XXXXXX";
static struct target target;

static void write_file(const char *name, const void *bytes, size_t size) {
    int file = openat(target.root, name, O_WRONLY | O_CREAT, 0600);
    assert_int_equal(write(file, bytes, size), size);
    close(file);
}

static int make_root(void **state) {
    (void)state;
    target = (struct target){.uid = geteuid(), .gid = getegid(), .proc = -1};
    target.root = mkdtemp(root) ? open(root, O_RDONLY | O_DIRECTORY) : -1;
    return target.root < 0 ? -1 : mkdirat(target.root, "folder", 0700);
}

static int remove_root(void **state) {
    (void)state;
    workspace_empty(target.root);
    unlinkat(target.root, "folder", AT_REMOVEDIR);
    return rmdir(root);
}

static void links_and_dots_stay_inside_the_root(void **state) {
    (void)state;
    write_file("inside", "text", 4);
    assert_int_equal(symlinkat("/inside", target.root, "absolute"), 0);
    assert_int_equal(symlinkat("../../../folder/./..", target.root, "up"), 0);
    assert_int_equal(symlinkat("/etc/passwd", target.root, "outside"), 0);
    static const char *const found[] = {"/inside", "/absolute", "//up/up/inside",
                                        "/../folder/../absolute"};
    static const char *const missing[] = {"/outside", "/up/etc/passwd", "/../../etc/passwd"};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(found); i++) {
        assert_true(target_read_file(&target, found[i], &text));
        assert_string_equal(text.data, "text");
    }
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        assert_false(target_read_file(&target, missing[i], &text));
    assert_int_equal(open_regular(target.root, "outside", O_RDONLY), -1);
    buffer_free(&text);
}

static void loops_and_pipes_do_not_hang(void **state) {
    (void)state;
    assert_int_equal(symlinkat("loop", target.root, "loop"), 0);
    assert_int_equal(target_find(&target, "/loop"), -1);
    assert_int_equal(errno, ELOOP);
    assert_int_equal(mkfifoat(target.root, "pipe", 0600), 0);
    assert_false(target_read_file(&target, "/pipe", &(struct buffer){0}));
}

static void the_loader_stub_leads_to_its_libraries(void **state) {
    (void)state;
    struct buffer stub = {0};
    loader_stub_write((const char *const[]){"libm.so.6", "libz.so.1"}, 2, &stub);
    write_file("stub.so", stub.data, stub.size);
    buffer_free(&stub);
    void *handle = dlopen(descriptor_path(target.root, "/stub.so").text, RTLD_LAZY);
    assert_non_null(handle);
    assert_non_null(dlsym(handle, "zlibVersion"));
    assert_null(dlsym(handle, "missing"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_and_dots_stay_inside_the_root),
        cmocka_unit_test(loops_and_pipes_do_not_hang),
        cmocka_unit_test(the_loader_stub_leads_to_its_libraries),
    };
    return cmocka_run_group_tests(tests, make_root, remove_root);
}
