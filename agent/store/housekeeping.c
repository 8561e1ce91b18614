#include "agent/store/housekeeping.h"

#include "agent/store/files.h"
#include "output/window/folder.h"
#include "output/window/journal.h"
#include "support/clock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Recovery. Every step is taken under the journal's lock, and the journal goes last. So of two
 * recoverers only one acts, and a crash at any point leaves a state that the next one finishes. */

struct recovery {
    int folder;
    const struct yield *yield;
    struct recovery_result *result;
};

static bool has_file(int folder, const struct window_id *id, enum window_file file) {
    struct stat status;
    return file_is_regular(folder, window_name(id, file).text, &status);
}

/* Journals of version 1 have an event in their name. */
static bool has_journal(int folder, const struct window_id *id) {
    struct window_id shared = window_id_for_event(id, "");
    return has_file(folder, &shared, WINDOW_JOURNAL) ||
           (*id->event && has_file(folder, id, WINDOW_JOURNAL));
}

static void remove_if_abandoned(int folder, const struct window_id *id, enum window_file kind) {
    struct window_name name = window_name(id, kind);
    struct stat status;
    int file = file_claim(folder, name.text, &status);
    if (file >= 0)
        file_discard(folder, name.text, file);
}

/* The window is no more widely readable than its journal was, and has the same owner if it can. */
static bool copy_access(int file, const struct stat *journal) {
    mode_t mode = journal->st_mode & 0666;
    if (fchown(file, journal->st_uid, journal->st_gid) != 0 &&
        fchown(file, -1, journal->st_gid) != 0 && !(mode & S_IROTH))
        mode &= S_IRWXU;
    /* Some file systems have no modes. */
    return fchmod(file, mode) == 0 || errno == EPERM || errno == EOPNOTSUPP;
}

/* A journal that has been claimed and read. */
struct salvage {
    int folder;
    const struct window_id *id;
    struct stat status;
    struct sample_log *log;
    struct journal_summary summary;
    bool has_written;
};

static bool write_file(struct salvage *salvage, const struct window_id *id, const char *event) {
    int folder = salvage->folder;
    struct window_name temporary = window_name(id, WINDOW_RECOVERING);
    struct window_name name = window_name(id, event ? WINDOW_FINISHED : WINDOW_SAMPLES);
    int file = file_create_locked(folder, temporary.text);
    if (file < 0)
        return false;
    if (!copy_access(file, &salvage->status) ||
        !file_write_log(file, salvage->log, event ? FORMAT_COLLAPSED_GZIP : FORMAT_SAMPLES,
                        event) ||
        !file_sync(file) || renameat(folder, temporary.text, folder, name.text) != 0) {
        file_discard(folder, temporary.text, file);
        return false;
    }
    close(file);
    return salvage->has_written = true;
}

/* False if the event gets no collapsed file. */
static bool id_of_event(const struct salvage *salvage, size_t index, struct window_id *id) {
    const struct log_event *event = &sample_log_tables(salvage->log).events[index];
    bool is_named = *salvage->id->event;
    *id = is_named ? *salvage->id : window_id_for_event(salvage->id, event->metadata.event);
    return !(event->traits & TRAIT_DETAIL_ONLY) && window_id_is_valid(id, WINDOW_FINISHED);
}

static bool was_written(const struct salvage *salvage, size_t index, const struct window_id *id) {
    return has_file(salvage->folder, id, WINDOW_FINISHED) ||
           (salvage->summary.sealed_events >> index & 1 &&
            !has_file(salvage->folder, id, WINDOW_PARTIAL));
}

/* A .samples file is written before the others, and would hide them from readers. So if one of them
 * is there without it, it is not to be. */
static bool lacks_samples_file(const struct salvage *salvage) {
    struct log_tables tables = sample_log_tables(salvage->log);
    struct window_id id;
    for (size_t event = 0; event < tables.event_count; event++)
        if (id_of_event(salvage, event, &id) && was_written(salvage, event, &id))
            return false;
    return tables.has_times && !*salvage->id->event &&
           !has_file(salvage->folder, salvage->id, WINDOW_SAMPLES);
}

static bool write_missing_files(struct salvage *salvage) {
    if (salvage->summary.checkpoints == 0 ||
        (salvage->summary.is_all_sealed && !has_file(salvage->folder, salvage->id, WINDOW_PARTIAL)))
        return true;
    /* The totals may still fit where the samples never will. */
    if (lacks_samples_file(salvage) && !write_file(salvage, salvage->id, NULL) && errno != EFBIG)
        return false;
    struct log_tables tables = sample_log_tables(salvage->log);
    struct window_id id;
    for (size_t event = 0; event < tables.event_count; event++)
        if (id_of_event(salvage, event, &id) && !was_written(salvage, event, &id) &&
            !write_file(salvage, &id, tables.events[event].metadata.event))
            return false;
    return file_sync_name(salvage->folder, "");
}

static void remove_leftovers(int folder, const struct window_id *id) {
    remove_if_abandoned(folder, id, WINDOW_PARTIAL);
    remove_if_abandoned(folder, id, WINDOW_RECOVERING);
}

static void remove_journal(const struct salvage *salvage) {
    if (unlinkat(salvage->folder, window_name(salvage->id, WINDOW_JOURNAL).text, 0) != 0)
        return;
    remove_leftovers(salvage->folder, salvage->id);
    struct window_id id;
    for (size_t event = 0; salvage->log && event < sample_log_tables(salvage->log).event_count;
         event++)
        if (id_of_event(salvage, event, &id))
            remove_leftovers(salvage->folder, &id);
}

static void report(struct recovery *recovery, const struct window_id *id, const char *cause) {
    recovery->result->problems++;
    fail(&recovery->result->last_problem, "%s: %s", window_name(id, WINDOW_JOURNAL).text, cause);
}

/* Returns whether the journal is no longer needed. */
static bool convert(struct recovery *recovery, struct salvage *salvage, int journal) {
    struct error error;
    if (!(salvage->log = journal_read(journal, &salvage->summary, &error))) {
        report(recovery, salvage->id, error.text);
        return false;
    }
    if (salvage->summary.damaged)
        report(recovery, salvage->id, "it is damaged, and only its first part can be read");
    if (!write_missing_files(salvage)) {
        report(recovery, salvage->id, strerror(errno));
        return false;
    }
    recovery->result->recovered += salvage->has_written;
    /* With no file to tell of the damage, the journal stays to tell of it itself. */
    return !salvage->summary.damaged || salvage->summary.checkpoints > 0;
}

static void recover_journal(struct recovery *recovery, const struct window_id *id) {
    struct salvage salvage = {.folder = recovery->folder, .id = id};
    int journal = file_claim(salvage.folder, window_name(id, WINDOW_JOURNAL).text, &salvage.status);
    if (journal < 0)
        return;
    if ((*id->event && has_file(salvage.folder, id, WINDOW_FINISHED)) ||
        convert(recovery, &salvage, journal))
        remove_journal(&salvage);
    sample_log_destroy(salvage.log);
    close(journal);
}

static bool visit(void *context, const struct window_id *id, enum window_file file) {
    struct recovery *recovery = context;
    if (file == WINDOW_JOURNAL)
        recover_journal(recovery, id);
    else if ((file == WINDOW_PARTIAL || file == WINDOW_RECOVERING) &&
             !has_journal(recovery->folder, id))
        remove_if_abandoned(recovery->folder, id, file);
    return recovery->yield->call(recovery->yield->context);
}

void recover_folder(int folder, const struct yield *yield, struct recovery_result *result) {
    *result = (struct recovery_result){0};
    window_folder_scan(folder, visit, &(struct recovery){folder, yield, result});
}

/* Retention. */

#define DAY (24 * 60 * 60 * SECOND)

enum {
    /* From this many files on, a hundredth more is freed, so that passes stay rare. */
    LARGE_FOLDER = 1000
};

struct sized_file {
    int64_t rank;
    uint64_t size : 63;
    uint64_t is_collapsed : 1;
};

/* Names are not kept, to bound the memory: a second scan finds the files that must go. */
struct pass {
    const struct retention *retention;
    const struct yield *yield;
    int folder;
    int64_t now;
    struct sized_file *files;
    size_t count, capacity;
    uint64_t size;
    int64_t newest_rank;
    int64_t first_kept_ranks[2]; /* by is_collapsed */
};

/* Windows that a wrong clock dated far ahead must not crowd out all the true ones. */
static int64_t rank_of(const struct pass *pass, const struct window_id *id) {
    return id->start - DAY > pass->now ? INT64_MIN : id->start;
}

static bool has_expired(const struct pass *pass, const struct window_id *id,
                        const struct stat *status) {
    if (pass->retention->max_age == 0)
        return false;
    int64_t oldest = pass->now - pass->retention->max_age;
    return (oldest > id->start && oldest - id->start > pass->retention->window_length) ||
           status->st_mtim.tv_sec < oldest / SECOND;
}

/* Without its files, a journal that could not be removed would be recovered again. */
static bool remove_file(int folder, const struct window_id *id, enum window_file file) {
    return !has_journal(folder, id) && has_file(folder, id, file) &&
           unlinkat(folder, window_name(id, file).text, 0) == 0;
}

static bool is_finished(enum window_file file) {
    return file == WINDOW_FINISHED || file == WINDOW_SAMPLES;
}

static bool expire_or_measure(void *context, const struct window_id *id, enum window_file file) {
    struct pass *pass = context;
    struct stat status;
    if (is_finished(file) && file_is_regular(pass->folder, window_name(id, file).text, &status) &&
        !(has_expired(pass, id, &status) && remove_file(pass->folder, id, file))) {
        if (!array_reserve(&pass->files, &pass->capacity, pass->count + 1, sizeof *pass->files))
            return false;
        int64_t rank = rank_of(pass, id);
        pass->files[pass->count++] =
            (struct sized_file){rank, status.st_size, file == WINDOW_FINISHED};
        pass->size += status.st_size;
        pass->newest_rank = rank > pass->newest_rank ? rank : pass->newest_rank;
    }
    return pass->yield->call(pass->yield->context);
}

static bool remove_if_early(void *context, const struct window_id *id, enum window_file file) {
    struct pass *pass = context;
    if (is_finished(file) && rank_of(pass, id) < pass->first_kept_ranks[file == WINDOW_FINISHED])
        remove_file(pass->folder, id, file);
    return pass->yield->call(pass->yield->context);
}

static int compare_ranks(const void *left, const void *right) {
    const struct sized_file *a = left, *b = right;
    if (a->is_collapsed != b->is_collapsed)
        return a->is_collapsed ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static void trim(struct pass *pass) {
    uint64_t goal = pass->retention->max_size;
    if (pass->count >= LARGE_FOLDER)
        goal -= goal / 100;
    qsort(pass->files, pass->count, sizeof *pass->files, compare_ranks);
    uint64_t size_before = pass->size;
    for (const struct sized_file *file = pass->files; file < pass->files + pass->count; file++) {
        /* The files of one rank go together. */
        int64_t *first_kept = &pass->first_kept_ranks[file->is_collapsed];
        if (file->rank < *first_kept || (pass->size > goal && file->rank < pass->newest_rank)) {
            *first_kept = file->rank + 1;
            pass->size -= file->size;
        }
    }
    if (pass->size < size_before)
        window_folder_scan(pass->folder, remove_if_early, pass);
}

void retention_apply(struct retention *retention, int folder, int64_t now,
                     const struct yield *yield) {
    if (retention->max_size == 0 && retention->max_age == 0)
        return;
    struct pass pass = {.retention = retention,
                        .yield = yield,
                        .folder = folder,
                        .now = now,
                        .newest_rank = INT64_MIN,
                        .first_kept_ranks = {INT64_MIN, INT64_MIN}};
    window_folder_scan(folder, expire_or_measure, &pass);
    if (retention->max_size > 0 && pass.size > retention->max_size)
        trim(&pass);
    retention->size = pass.size;
    free(pass.files);
}
