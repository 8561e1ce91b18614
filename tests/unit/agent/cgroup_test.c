#include "agent/sources/process/cgroup.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define V1_STATISTICS "nr_periods 9\nnr_throttled 4\nthrottled_time 1234567\n"
#define V2_STATISTICS "usage_usec 99\nnr_throttled 4\nthrottled_usec 250\nburst_usec 0\n"

/* Each test runs in a folder of its own, which stands for /proc/self and holds the mounts. */
static int enter_folder(void **state) {
    *state = strdup("/tmp/cgroup_test.XXXXXX");
    return *state && mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_folder(void **state) {
    int result = nftw(*state, remove_entry, 8, FTW_DEPTH);
    free(*state);
    return result;
}

static void put(const char *path, const char *text) {
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        char *folder = strndup(path, slash - path);
        mkdir(folder, 0700);
        free(folder);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int64_t throttled(const char *memberships, const char *mounts) {
    struct cgroup cgroup;
    put("cgroup", memberships);
    put("mountinfo", mounts);
    cgroup_find(&cgroup, ".");
    return cgroup_throttled_time(&cgroup);
}

static void reads_v2(void **state) {
    (void)state;
    const char *mounts = "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
                         "2 1 0:2 / v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
    put("v2/cpu.stat", "throttled_usec 7\n");
    put("v2/a:b/cpu.stat", V2_STATISTICS);
    assert_int_equal(throttled("0::/\n", mounts), 7000);
    assert_int_equal(throttled("0::/a:b\n", mounts), 250000);
    put("v2/a:b/cpu.stat.local", "");
    assert_int_equal(throttled("0::/a:b\n", mounts), 250000);
    put("v2/a:b/cpu.stat.local", "throttled_usec 300\n");
    assert_int_equal(throttled("0::/a:b\n", mounts), 300000);
}

static void prefers_the_v1_controller_in_a_container(void **state) {
    (void)state;
    put("v2/cpu.stat", V2_STATISTICS);
    put("set/cpu.stat", "throttled_time 1\n");
    put("other/cpu.stat", "throttled_time 2\n");
    put("v 1/cpu.stat", V1_STATISTICS);
    assert_int_equal(
        throttled("5:cpuset:/x\n4:cpuacct,cpu:/pod\\x2d12\n0::/\n",
                  "1 0 0:1 / v2 rw - cgroup2 cgroup2 rw\n"
                  "2 0 0:2 /pod\\134x2d12 set rw - cgroup cgroup rw,cpuset\n"
                  "3 0 0:3 /pod\\134x2d1 other rw - cgroup cgroup rw,cpuacct,cpu\n"
                  "4 0 0:3 /pod\\134x2d12 v\\0401 rw - cgroup cgroup rw,cpuacct,cpu\n"),
        1234567);
}

static void knows_nothing_without_a_figure(void **state) {
    (void)state;
    const char *mounts = "2 1 0:2 / v2 rw - cgroup2 cgroup2 rw\n";
    assert_int_equal(throttled("0::/\n", mounts), -1);
    put("v2/cpu.stat", "usage_usec 99\n");
    assert_int_equal(throttled("0::/\n", mounts), -1);
    put("v2/cpu.stat", "throttled_usec 99999999999999999999\n");
    assert_int_equal(throttled("0::/\n", mounts), -1);
    put("v2/cpu.stat", V2_STATISTICS);
    assert_int_equal(throttled("nonsense\n", mounts), -1);
    assert_int_equal(throttled("0::/\n", " - cgroup2 \n\n"), -1);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, remove_folder)

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(reads_v2),
        IN_FOLDER(prefers_the_v1_controller_in_a_container),
        IN_FOLDER(knows_nothing_without_a_figure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
