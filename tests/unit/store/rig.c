#include "tests/unit/store/rig.h"

#include "output/reader.h"
#include "output/window/folder.h"
#include "output/window/journal.h"
#include "support/thread_id.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

atomic_int faulted_writes, changes_until_crash;
char disk_steps[256];
static int disk_fault;
static pthread_mutex_t disk_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t disk_changed = PTHREAD_COND_INITIALIZER;

/* The linker's --wrap gives these names. On 32 bits, glibc has others for 64-bit offsets. */
#ifdef __USE_FILE_OFFSET64
#define __real_pwrite __real_pwrite64
#define __wrap_pwrite __wrap_pwrite64
#define __real_openat __real_openat64
#define __wrap_openat __wrap_openat64
#endif
ssize_t __real_write(int file, const void *bytes, size_t size);
ssize_t __real_pwrite(int file, const void *bytes, size_t size, off_t offset);
int __real_renameat(int from_folder, const char *from, int to_folder, const char *to);
int __real_renameat2(int from_folder, const char *from, int to_folder, const char *to,
                     unsigned how);
int __real_unlinkat(int folder, const char *name, int flags);
int __real_openat(int folder, const char *name, int flags, mode_t mode);

void set_disk(int fault) {
    pthread_mutex_lock(&disk_lock);
    disk_fault = fault;
    faulted_writes = 0;
    pthread_cond_broadcast(&disk_changed);
    pthread_mutex_unlock(&disk_lock);
}

static void count_change(void) {
    if (changes_until_crash > 0 && --changes_until_crash == 0)
        kill(getpid(), SIGKILL);
}

static void note_step(char step) {
    pthread_mutex_lock(&disk_lock);
    if (strlen(disk_steps) < sizeof disk_steps - 1)
        disk_steps[strlen(disk_steps)] = step;
    pthread_mutex_unlock(&disk_lock);
}

static bool write_fails(int file) {
    if (file <= STDERR_FILENO || current_thread_id() == getpid())
        return false;
    count_change();
    pthread_mutex_lock(&disk_lock);
    faulted_writes += disk_fault != DISK_WORKS;
    while (disk_fault == DISK_STALLS)
        pthread_cond_wait(&disk_changed, &disk_lock);
    int fault = disk_fault;
    pthread_mutex_unlock(&disk_lock);
    errno = fault;
    return fault != DISK_WORKS;
}

ssize_t __wrap_write(int file, const void *bytes, size_t size) {
    return write_fails(file) ? -1 : __real_write(file, bytes, size);
}

/* A failing write leaves a torn record, as a full disk does. */
ssize_t __wrap_pwrite(int file, const void *bytes, size_t size, off_t offset) {
    if (!write_fails(file))
        return __real_pwrite(file, bytes, size, offset);
    __real_pwrite(file, bytes, size / 2, offset);
    return -1;
}

/* The tests make thousands of windows, and cut no power. */
int __wrap_fsync(int file) {
    note_step('s');
    return write_fails(file) ? -1 : 0;
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to) {
    count_change();
    note_step('r');
    return __real_renameat(from_folder, from, to_folder, to);
}

int __wrap_renameat2(int from_folder, const char *from, int to_folder, const char *to,
                     unsigned how) {
    count_change();
    return __real_renameat2(from_folder, from, to_folder, to, how);
}

int __wrap_unlinkat(int folder, const char *name, int flags) {
    count_change();
    note_step('u');
    return __real_unlinkat(folder, name, flags);
}

int __wrap_openat(int folder, const char *name, int flags, mode_t mode) {
    if (flags & O_CREAT)
        count_change();
    return __real_openat(folder, name, flags, mode);
}

int64_t time_at(int64_t second) {
    return (1767362520 + second) * SECOND;
}

static void add_event_rows(struct sample_log *log, uint8_t event, const char *stack,
                           uint64_t count) {
    sample_log_add(log,
                   &(struct sample_row){.time = profile_metadata(sample_log_stacks(log))->start,
                                        .weight = count,
                                        .stack = stack_of(log, stack),
                                        .event = event});
    sample_log_event_metadata(log, event)->samples += (int64_t)count;
}

void add_rows(struct sample_log *log, const char *stack, uint64_t count) {
    add_event_rows(log, 0, stack, count);
}

static struct sample_log *create_log(bool has_times, int64_t start, uint64_t count) {
    struct sample_log *log = sample_log_create(has_times, (struct spelling){0});
    assert_true(log && sample_log_add_event(log, "cpu", 0) == 0);
    profile_metadata(sample_log_stacks(log))->start = start;
    profile_metadata(sample_log_stacks(log))->end = start + SECOND;
    add_rows(log, "main;work", count);
    return log;
}

struct sample_log *log_at(int64_t start, uint64_t count) {
    return create_log(false, start, count);
}

struct sample_log *timed_log_at(int64_t start, uint64_t count) {
    struct sample_log *log = create_log(true, start, count);
    add_event_rows(log, (uint8_t)sample_log_add_event(log, "pause", TRAIT_DETAIL_ONLY), "GC", 1000);
    add_event_rows(log, (uint8_t)sample_log_add_event(log, "alloc", 0), "main;int[]", count);
    return log;
}

struct store *try_open(struct store_config config, struct error *error) {
    static const char *const events[] = {"cpu", "alloc"};
    config.events = events;
    config.event_count = larger(config.event_count, 1);
    config.queue_limit = config.queue_limit ? config.queue_limit : 16 << 20;
    return store_open(&config, error);
}

struct store *open_store(struct store_config config) {
    struct error error;
    struct store *store = try_open(config, &error);
    if (!store)
        fail_msg("%s", error.text);
    return store;
}

void close_store(struct store *store) {
    struct error error;
    if (!store_close(store, &error))
        fail_msg("%s", error.text);
}

struct store_health health_of(struct store *store) {
    struct store_health health;
    store_health(store, &health);
    return health;
}

static bool add_log(void *total, struct sample_log *log, struct error *error) {
    (void)error;
    struct log_tables tables = sample_log_tables(log);
    for (const struct sample_row *row = tables.rows; row < tables.rows + tables.row_count; row++)
        *(uint64_t *)total +=
            tables.events[row->event].traits & TRAIT_DETAIL_ONLY ? 0 : row->weight;
    sample_log_destroy(log);
    return true;
}

uint64_t total_of_folder(const char *folder) {
    struct window_list list;
    window_list_read_logs(&list, folder, NULL);
    uint64_t total = 0;
    struct error error;
    for (size_t i = 0; i < list.count; i++)
        if (!window_read_logs(folder, &list.entries[i],
                              (struct reading){.take_log = add_log, .context = &total}, &error))
            fail_msg("%s", error.text);
    window_list_free(&list);
    return total;
}

static uint64_t total_of_window(const char *folder, struct window_entry *entry) {
    int file = window_open(folder, entry, NULL);
    if (file == WINDOW_OPEN_GONE)
        return 0;
    bool is_journal = entry->file == WINDOW_JOURNAL;
    struct profile *profile =
        is_journal ? journal_read_event(file, entry->id.event, &(struct journal_summary){0}, NULL)
                   : profile_create();
    assert_true(profile && (is_journal || profile_read(profile, file, folder, NULL)));
    uint64_t total = profile_total(profile);
    profile_destroy(profile);
    close(file);
    return total;
}

uint64_t total_of_sums(const char *folder) {
    struct window_list list;
    window_list_read(&list, folder, NULL);
    uint64_t total = 0;
    for (size_t i = 0; i < list.count; i++)
        total += total_of_window(folder, &list.entries[i]);
    window_list_free(&list);
    return total;
}

int in_child(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}
