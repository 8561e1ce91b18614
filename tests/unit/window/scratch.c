#include "tests/unit/window/scratch.h"

#include "output/reader.h"
#include "output/writer.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char scratch_folder[64];

int scratch_enter(void **state) {
    (void)state;
    snprintf(scratch_folder, sizeof scratch_folder, "/tmp/sampler-test-XXXXXX");
    umask(022);
    return mkdtemp(scratch_folder) ? chdir(scratch_folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void remove_tree(const char *path) {
    assert_int_equal(nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS), 0);
}

int scratch_leave(void **state) {
    (void)state;
    remove_tree(scratch_folder);
    return chdir("/");
}

void write_bytes(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    assert_true(file && fwrite(bytes, 1, size, file) == size);
    assert_true(file && fclose(file) == 0);
}

struct buffer read_bytes(const char *path) {
    struct buffer bytes = {0};
    struct stat status = {0};
    FILE *file = fopen(path, "r");
    assert_true(file && stat(path, &status) == 0 && buffer_reserve(&bytes, status.st_size));
    if (file && bytes.data) {
        bytes.size = fread(bytes.data, 1, status.st_size, file);
        bytes.data[bytes.size] = '\0';
    }
    assert_true(file && fclose(file) == 0);
    return bytes;
}

bool exists(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0;
}

size_t count_files(const char *pattern) {
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

struct window_id id_at(int64_t start) {
    return (struct window_id){start, 1, "web1", "9f3c61d07a5be284", "cpu"};
}

char *collapsed_text(const struct profile *profile) {
    struct buffer text = {0};
    struct sink sink = sink_to_buffer(&text);
    assert_true(profile && buffer_reserve(&text, 0));
    assert_true(profile_write(profile, FORMAT_COLLAPSED, &sink));
    return text.data;
}

void assert_stacks(const struct profile *profile, const char *expected) {
    char *text = collapsed_text(profile);
    assert_string_equal(text, expected);
    free(text);
}

struct profile *sum_of_files(const char *pattern) {
    struct profile *profile = profile_create();
    struct metadata sum = {0};
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct error error;
        int file = open(found.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        assert_true(file >= 0);
        if (!profile_read(profile, file, found.gl_pathv[i], &error))
            fail_msg("%s", error.text);
        close(file);
        metadata_merge(&sum, profile_metadata(profile));
    }
    globfree(&found);
    *profile_metadata(profile) = sum;
    return profile;
}

uint64_t total_of_files(const char *pattern) {
    struct profile *sum = sum_of_files(pattern);
    uint64_t total = profile_total(sum);
    profile_destroy(sum);
    return total;
}
