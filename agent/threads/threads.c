#include "agent/threads/threads.h"

#include "agent/base/own_thread.h"
#include "agent/threads/labels.h"
#include "agent/threads/span_cells.h"
#include "support/clock.h"
#include "support/thread_id.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define TASK_FOLDER "/proc/self/task"

static struct {
    pthread_mutex_t lock;
    pthread_key_t own_slot;
    pid_t pid;
    struct thread *vacant;
    atomic_size_t count;
    atomic_size_t name_count;
    uint32_t scan;
    struct thread_watcher *watchers;
} list = {.lock = PTHREAD_MUTEX_INITIALIZER};

void threads_lock(void) {
    pthread_mutex_lock(&list.lock);
}

bool threads_try_lock(void) {
    if (pthread_mutex_trylock(&list.lock) == 0)
        return true;
    struct timespec deadline = to_timespec(clock_now(CLOCK_REALTIME) + 20 * MILLISECOND);
    return pthread_mutex_timedlock(&list.lock, &deadline) == 0;
}

void threads_unlock(void) {
    pthread_mutex_unlock(&list.lock);
}

static struct thread *take_slot(void) {
    struct thread *thread = list.vacant;
    if (thread) {
        list.vacant = thread->next;
        return thread;
    }
    uint32_t index = thread_table.slot_count;
    if (index == THREADS_PER_CHUNK * THREAD_CHUNK_LIMIT)
        return NULL;
    struct thread **chunk = &thread_table.chunks[index / THREADS_PER_CHUNK];
    if (!*chunk) {
        void *memory = mmap(NULL, THREADS_PER_CHUNK * sizeof **chunk, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (memory == MAP_FAILED)
            return NULL;
        *chunk = memory;
    }
    thread = &(*chunk)[index % THREADS_PER_CHUNK];
    thread->number = index + 1;
    thread->timer.id = NO_TIMER;
    thread_table.slot_count = index + 1;
    return thread;
}

static struct thread *add_thread(pid_t tid, int64_t owed) {
    struct thread *thread = take_slot();
    if (!thread)
        return NULL;
    thread->lane = 0;
    thread->name_stamp = 0;
    thread->pacing = (struct pacing){0};
    thread->wall.request = 0;
    thread->probed_low = thread->probed_hole = 0;
    thread->join_turn = thread->name_turn = 0;
    thread->last_scan = list.scan;
    thread->announces_exit = thread->has_left_jvm = false;
    thread_link(thread, tid);
    list.count++;
    for (const struct thread_watcher *watcher = list.watchers; watcher; watcher = watcher->next)
        watcher->added(thread, owed);
    return thread;
}

static void remove_thread(struct thread *thread) {
    thread->generation++;
    for (const struct thread_watcher *watcher = list.watchers; watcher; watcher = watcher->next)
        watcher->removed(thread);
    thread_unlink(thread);
    labels_release_from_thread(thread);
    span_cells_release_from_thread(thread);
    thread->is_java = false;
    thread->vm_thread = thread->stack_high = thread->stack_low = 0;
    if (thread->name)
        text_cell_clear(thread->name);
    thread->next = list.vacant;
    list.vacant = thread;
    list.count--;
}

/* In a forked child the lock may be held for ever, and there is nothing to undo. */
static void on_thread_exit(void *slot) {
    struct thread *thread = slot;
    if (getpid() != list.pid)
        return;
    threads_lock();
    remove_thread(thread);
    threads_unlock();
}

bool threads_open(struct error *error) {
    list.pid = getpid();
    int problem = pthread_key_create(&list.own_slot, on_thread_exit);
    return problem == 0 || fail(error, "cannot follow threads: %s", strerror(problem));
}

struct thread *threads_current(void) {
    struct thread *thread = pthread_getspecific(list.own_slot);
    return thread ? thread : thread_find(current_thread_id());
}

struct thread *threads_keep_current(pid_t tid) {
    struct thread *thread = threads_find_or_add(tid);
    if (thread && !thread->announces_exit)
        thread->announces_exit = pthread_setspecific(list.own_slot, thread) == 0;
    return thread;
}

void threads_watch(struct thread_watcher *watcher) {
    struct thread_watcher **link = &list.watchers;
    while (*link && *link != watcher)
        link = &(*link)->next;
    *link = watcher;
}

/* A slot that a scan made may be that of an earlier thread with the same id. */
struct thread *threads_renew_current(pid_t tid) {
    struct thread *thread = thread_find(tid);
    if (thread && !thread->announces_exit)
        remove_thread(thread);
    return threads_keep_current(tid);
}

struct thread *threads_find_or_add(pid_t tid) {
    struct thread *thread = thread_find(tid);
    return thread ? thread : add_thread(tid, 0);
}

void threads_set_name(struct thread *thread, const char *name) {
    if (!thread->name) {
        thread->name = calloc(1, sizeof(struct text_cell));
        list.name_count += thread->name != NULL;
    }
    if (thread->name)
        text_cell_set(thread->name, name);
    thread->name_stamp = 0;
}

static void note_running(pid_t tid) {
    if (tid <= 0 || own_thread_is(tid))
        return;
    struct thread *thread = thread_find(tid);
    if (thread)
        thread->last_scan = list.scan;
    else
        add_thread(tid, list.scan > 1 ? clock_now(thread_cpu_clock(tid)) : 0);
}

bool threads_has_ended(pid_t tid) {
    return syscall(SYS_tgkill, list.pid, tid, 0) != 0 && errno == ESRCH;
}

/* A listing can skip threads while others end, so absence from it proves nothing. */
static void drop_ended(void) {
    for (struct thread *thread = NULL; (thread = thread_after(thread));) {
        if (thread->announces_exit)
            continue;
        if (own_thread_is(thread->tid) ||
            (thread->last_scan != list.scan && threads_has_ended(thread->tid)))
            remove_thread(thread);
    }
}

bool threads_scan(void) {
    if (!threads_try_lock())
        return false;
    list.scan++;
    DIR *folder = opendir(TASK_FOLDER);
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        note_running((pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);

    drop_ended();
    threads_unlock();
    return true;
}

static bool count_is_right(void) {
    size_t known = list.count;
    for (size_t i = 0; i < OWN_THREAD_LIMIT; i++)
        known += own_thread_ids[i] != 0;
    struct stat folder;
    return stat(TASK_FOLDER, &folder) == 0 && folder.st_nlink == known + 2;
}

bool threads_are_all_known(void) {
    if (count_is_right())
        return true;
    if (!threads_try_lock())
        return false;
    list.scan++;
    drop_ended();
    threads_unlock();
    return count_is_right();
}

size_t threads_count(void) {
    return list.count;
}

size_t threads_memory(void) {
    return thread_table.slot_count * sizeof(struct thread) +
           list.name_count * sizeof(struct text_cell);
}
