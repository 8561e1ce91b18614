/* Stores for tests, on a disk that fails on request. */
#pragma once

#include "agent/store/store.h"
#include "tests/unit/samples/examples.h"

#include <stdatomic.h>
#include <unistd.h>

#define WAIT_UNTIL(condition)                                                                      \
    for (int waited = 0; !(condition); usleep(2000))                                               \
    assert_true(++waited < 15000)

enum {
    DISK_WORKS = 0,
    DISK_STALLS = -1, /* Any other value is the errno of each write. */
};

/* Applies to every thread but the main one. */
void set_disk(int fault);
extern atomic_int faulted_writes;

/* If positive, the process is killed when it comes to this change to the disk, counting from 1. */
extern atomic_int changes_until_crash;

/* 2026-01-02T14:02:00Z, plus some seconds. */
int64_t time_at(int64_t second);

/* What the store's thread has done to the disk: `s` for a sync, `r` for a rename, `u` for an
 * unlink. */
extern char disk_steps[256];

/* Without times, and with `count` samples of "cpu" in "main;work". */
struct sample_log *log_at(int64_t start, uint64_t count);
/* With times, and with as many samples of "alloc" too, and a pause. */
struct sample_log *timed_log_at(int64_t start, uint64_t count);
void add_rows(struct sample_log *log, const char *stack, uint64_t count);

/* Fills in one event, and room in the queue, unless `config` has them. */
struct store *try_open(struct store_config config, struct error *error);
struct store *open_store(struct store_config config);
void close_store(struct store *store);
struct store_health health_of(struct store *store);

/* The samples in a folder's journals and windows, as a reader of logs sees them, without pauses. */
uint64_t total_of_folder(const char *folder);
/* The same, as a reader of sums does. */
uint64_t total_of_sums(const char *folder);

/* Runs `body` in a child, and returns its wait status. */
int in_child(void (*body)(void));
