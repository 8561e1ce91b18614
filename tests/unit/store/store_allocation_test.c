/* Blocks pass between the store's two threads, so this has an allocator that spans them. */
#include "agent/base/log.h"
#include "tests/unit/store/rig.h"

#include <stdlib.h>
#include <string.h>

static atomic_long allocations_until_failure;

/* The linker's --wrap gives these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

static bool should_fail(void) {
    return --allocations_until_failure == 0;
}

void *__wrap_malloc(size_t size) {
    return should_fail() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size) {
    return should_fail() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *block, size_t size) {
    return should_fail() ? NULL : __real_realloc(block, size);
}

/* Returns whether an allocation failed. */
static bool attempt(struct store_config config, long failing) {
    struct sample_log *logs[] = {log_at(time_at(0), 1), timed_log_at(time_at(1), 2),
                                 log_at(time_at(2), 4)};
    allocations_until_failure = failing;
    struct error error = {""};
    struct store *store = try_open(config, &error);
    for (size_t i = 0; i < COUNT_OF(logs); i++) {
        if (store) {
            store_checkpoint(store, logs[i]);
            store_finish(store, logs[i]);
        } else {
            sample_log_destroy(logs[i]);
        }
    }
    bool is_complete = store && store_close(store, &error);
    bool has_failed = atomic_exchange(&allocations_until_failure, 0) <= 0;

    struct profile *sum = sum_of_files("w/*.gz");
    if (is_complete)
        assert_int_equal(profile_total(sum) + profile_metadata(sum)->dropped, 7);
    else
        assert_non_null(strstr(error.text, "memory"));
    profile_destroy(sum);
    if (exists("w"))
        remove_tree("w");
    return has_failed;
}

static void every_sample_is_written_or_its_loss_is_told(void **state) {
    (void)state;
    log_set_level(LOG_LEVEL_NONE);
    static const struct store_config configs[] = {
        {.dir = "w", .loop = SECOND, .max_size = 1 << 20},
        {.file = "%{FOLDER}/%t.txt.gz", .loop = SECOND},
    };
    setenv("FOLDER", "w", 1);
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        long failing = 1;
        while (attempt(configs[i], failing))
            failing++;
        assert_true(failing > 20);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_SCRATCH_FOLDER(every_sample_is_written_or_its_loss_is_told),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
