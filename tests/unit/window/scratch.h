/* A temporary working directory for each test, and ways to look at what is in it. */
#pragma once

#include "output/profile.h"
#include "output/window/name.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

#define IN_SCRATCH_FOLDER(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

int scratch_enter(void **state);
int scratch_leave(void **state);
void remove_tree(const char *path);

void write_bytes(const char *path, const void *bytes, size_t size);
struct buffer read_bytes(const char *path);
bool exists(const char *path);
size_t count_files(const char *pattern);

struct window_id id_at(int64_t start);

/* The caller frees the text. */
char *collapsed_text(const struct profile *profile);
void assert_stacks(const struct profile *profile, const char *expected);

/* The sum of the files that match, metadata included. */
struct profile *sum_of_files(const char *pattern);
uint64_t total_of_files(const char *pattern);
