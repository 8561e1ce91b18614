/* Every step is taken under the journal's lock, and the journal goes last. So of two recoverers
 * only one acts, and a crash at any point leaves a state that the next one finishes. */
#include "agent/store/recovery.h"

#include "agent/store/files.h"
#include "output/window/folder.h"
#include "output/window/journal.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct recovery {
    int folder;
    const struct chore *chore;
    struct recovery_result *result;
};

static bool has_file(int folder, const struct window_id *id, enum window_file file) {
    struct stat status;
    return file_is_regular(folder, window_name(id, file).text, &status);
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

static bool write_window(int folder, const struct window_id *id, const struct profile *profile,
                         const struct stat *journal) {
    struct window_name temporary = window_name(id, WINDOW_RECOVERING);
    int file = file_create_locked(folder, temporary.text);
    if (file < 0)
        return false;
    if (!copy_access(file, journal) || !file_write_profile(file, profile, FORMAT_COLLAPSED_GZIP) ||
        renameat(folder, temporary.text, folder, window_name(id, WINDOW_FINISHED).text) != 0) {
        file_discard(folder, temporary.text, file);
        return false;
    }
    close(file);
    return true;
}

static void report(struct recovery *recovery, const struct window_id *id, const char *cause) {
    recovery->result->problems++;
    fail(&recovery->result->last_problem, "%s: %s", window_name(id, WINDOW_JOURNAL).text, cause);
}

/* Returns whether the journal is no longer needed. */
static bool convert(struct recovery *recovery, const struct window_id *id, int journal,
                    const struct stat *status) {
    struct journal_summary summary;
    struct error error;
    struct profile *profile = journal_read_event(journal, id->event, &summary, &error);
    if (!profile) {
        report(recovery, id, error.text);
        return false;
    }
    if (summary.damaged)
        report(recovery, id, "it is damaged, and only its first part can be read");
    bool was_delivered = summary.is_all_sealed && !has_file(recovery->folder, id, WINDOW_PARTIAL);
    bool is_needed = summary.checkpoints > 0 && !was_delivered;
    bool is_written = is_needed && write_window(recovery->folder, id, profile, status);
    if (is_needed && !is_written)
        report(recovery, id, strerror(errno));
    recovery->result->recovered += is_written;
    profile_destroy(profile);
    return is_written || !is_needed;
}

static void recover_journal(struct recovery *recovery, const struct window_id *id) {
    struct window_name name = window_name(id, WINDOW_JOURNAL);
    struct stat status;
    int journal = file_claim(recovery->folder, name.text, &status);
    if (journal < 0)
        return;
    if ((has_file(recovery->folder, id, WINDOW_FINISHED) ||
         convert(recovery, id, journal, &status)) &&
        unlinkat(recovery->folder, name.text, 0) == 0) {
        remove_if_abandoned(recovery->folder, id, WINDOW_PARTIAL);
        remove_if_abandoned(recovery->folder, id, WINDOW_RECOVERING);
    }
    close(journal);
}

static bool visit(void *context, const struct window_id *id, enum window_file file) {
    struct recovery *recovery = context;
    if (file == WINDOW_JOURNAL)
        recover_journal(recovery, id);
    else if (file != WINDOW_FINISHED && !has_file(recovery->folder, id, WINDOW_JOURNAL))
        remove_if_abandoned(recovery->folder, id, file);
    return recovery->chore->pause(recovery->chore->context);
}

void recover_folder(int folder, const struct chore *chore, struct recovery_result *result) {
    *result = (struct recovery_result){0};
    window_folder_scan(folder, visit, &(struct recovery){folder, chore, result});
}
