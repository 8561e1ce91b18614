#include "agent/store/journal_file.h"

#include "agent/store/files.h"
#include "support/write_all.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

/* A lock lasts while anything refers to its open file. A descriptor would pass to forked children,
 * and make a dead agent look alive; native code that closes all descriptors would make a live one
 * look dead. A mapping that forks leave behind has neither fault. */
static void *pin_file(int file) {
    void *pin = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    if (pin == MAP_FAILED)
        return NULL;
    if (madvise(pin, 1, MADV_DONTFORK) == 0)
        return pin;
    munmap(pin, 1);
    return NULL;
}

static void hold_lock(struct journal_file *journal, int folder, const char *name, int file) {
    int probe = openat(folder, name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    journal->pin = probe >= 0 ? pin_file(file) : NULL;
    journal->descriptor = file;
    if (journal->pin) {
        close(file);
        /* Where a mapping does not keep the lock, as in some sandboxes, the probe takes it over. */
        if (flock(probe, LOCK_EX | LOCK_NB) == 0) {
            munmap(journal->pin, 1);
            journal->pin = NULL;
            journal->descriptor = probe;
            return;
        }
    }
    close_keeping_errno(probe);
}

bool journal_file_begin(struct journal_file *journal, int folder, const struct window_id *id,
                        const struct buffer *bytes) {
    struct window_name partial = window_name(id, WINDOW_PARTIAL);
    struct window_name name = window_name(id, WINDOW_JOURNAL);
    struct journal_file begun = {.exists = true, .size = bytes->size};
    int file = file_create_locked(folder, partial.text);
    if (file < 0)
        return false;
    if (!write_all_at(file, bytes->data, bytes->size, 0) || fstat(file, &begun.identity) != 0 ||
        renameat(folder, partial.text, folder, name.text) != 0) {
        file_discard(folder, partial.text, file);
        return false;
    }
    hold_lock(&begun, folder, name.text, file);
    journal_file_release(journal);
    *journal = begun;
    return true;
}

static bool is_ours(const struct journal_file *journal, const struct stat *status) {
    return same_file(status, &journal->identity) && status->st_size >= journal->size;
}

static int open_for_writing(struct journal_file *journal, int folder, const struct window_id *id) {
    int file = openat(folder, window_name(id, WINDOW_JOURNAL).text,
                      O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    bool is_lost = file < 0 ? errno == ENOENT || errno == ELOOP || errno == ENXIO || errno == ESTALE
                            : fstat(file, &status) != 0 || !is_ours(journal, &status);
    if (!is_lost)
        return file;
    close_keeping_errno(file);
    journal_file_release(journal);
    return -1;
}

bool journal_file_append(struct journal_file *journal, int folder, const struct window_id *id,
                         const struct buffer *bytes) {
    int file = open_for_writing(journal, folder, id);
    bool appended = file >= 0 && write_all_at(file, bytes->data, bytes->size, journal->size);
    int failure = errno;
    /* The rest of a torn record would look like damage behind a shorter one. */
    if (appended)
        journal->size += bytes->size;
    else if (file >= 0 && ftruncate(file, journal->size) != 0)
        failure = errno;
    errno = failure;
    close_keeping_errno(file);
    return appended;
}

void journal_file_shorten(struct journal_file *journal, int folder, const struct window_id *id,
                          off_t size) {
    int failure = errno;
    int file = journal->size > size ? open_for_writing(journal, folder, id) : -1;
    if (file >= 0 && ftruncate(file, size) == 0)
        journal->size = size;
    close_keeping_errno(file);
    errno = failure;
}

bool journal_file_is_intact(const struct journal_file *journal, int folder,
                            const struct window_id *id) {
    struct stat status;
    return journal->exists &&
           file_is_regular(folder, window_name(id, WINDOW_JOURNAL).text, &status) &&
           is_ours(journal, &status);
}

void journal_file_remove(struct journal_file *journal, int folder, const struct window_id *id) {
    unlinkat(folder, window_name(id, WINDOW_JOURNAL).text, 0);
    journal_file_release(journal);
}

void journal_file_release(struct journal_file *journal) {
    if (journal->pin)
        munmap(journal->pin, 1);
    else if (journal->exists)
        close_keeping_errno(journal->descriptor);
    *journal = (struct journal_file){0};
}
