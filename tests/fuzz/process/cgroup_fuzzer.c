/* The input is a process's `cgroup` and `mountinfo` at once, and then the statistics. Whoever makes
 * a mount or a group chooses its name. */
#include "agent/sources/process/cgroup.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/tmp/sampler-fuzz-XXXXXX", groups[64], mounts[64];
    REQUIRE(mkdtemp(folder));
    (void)snprintf(groups, sizeof groups, "%s/cgroup", folder);
    (void)snprintf(mounts, sizeof mounts, "%s/mountinfo", folder);
    FILE *file = fopen(groups, "we");
    REQUIRE(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
    REQUIRE(link(groups, mounts) == 0);

    struct cgroup cgroup;
    cgroup_find(&cgroup, folder);
    REQUIRE(strlen(cgroup.statistics) < sizeof cgroup.statistics);
    memcpy(cgroup.statistics, groups, sizeof groups);
    REQUIRE(cgroup_throttled_time(&cgroup) >= -1);
    REQUIRE(unlink(groups) == 0 && unlink(mounts) == 0 && rmdir(folder) == 0);
    return 0;
}
