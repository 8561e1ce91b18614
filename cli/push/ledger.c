#include "cli/push/ledger.h"

#include "output/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER "sampler push state 1\n"

enum {
    SPARE_LINES = 256,
    OPEN_FLAGS = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
};

static const char *const state_names[] = {"begun", "sent", "refused"};

struct entry {
    struct window_id id;
    struct window_progress progress;
};

struct ledger {
    struct buffer path, temporary;
    int file;
    struct entry *entries; /* sorted */
    size_t count, capacity;
    size_t line_count;
    bool needs_rewrite;
};

/* `place` is where it is, or would go. */
static bool search(const struct ledger *ledger, const struct window_id *id, size_t *place) {
    size_t low = 0, high = ledger->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (window_id_compare(id, &ledger->entries[middle].id) <= 0)
            high = middle;
        else
            low = middle + 1;
    }
    *place = low;
    return low < ledger->count && window_id_compare(id, &ledger->entries[low].id) == 0;
}

bool ledger_has_whole_window(const struct ledger *ledger, const struct window_id *id) {
    struct window_id whole = window_id_for_event(id, "");
    size_t place;
    return search(ledger, &whole, &place) && ledger->entries[place].progress.state != STATE_WAITING;
}

struct window_progress *ledger_find(struct ledger *ledger, const struct window_id *id) {
    size_t place;
    if (search(ledger, id, &place))
        return &ledger->entries[place].progress;
    if (!array_reserve(&ledger->entries, &ledger->capacity, ledger->count + 1,
                       sizeof(struct entry)))
        return NULL;
    struct entry *entry = &ledger->entries[place];
    memmove(entry + 1, entry, (ledger->count++ - place) * sizeof *entry);
    *entry = (struct entry){.id = *id};
    return &entry->progress;
}

static void append_line(struct buffer *text, const struct window_id *id,
                        const struct window_progress *progress) {
    buffer_printf(text, "%s %" PRIu32 " %" PRIu32 " %s\n", state_names[progress->state],
                  progress->parts, progress->position,
                  window_name(id, *id->event ? WINDOW_FINISHED : WINDOW_SAMPLES).text);
}

static bool parse_number(char **rest, uint32_t *number) {
    char *end;
    const char *word = strsep(rest, " ");
    if (!*rest)
        return false;
    unsigned long value = strtoul(word, &end, 10);
    *number = (uint32_t)value;
    return end != word && *end == '\0' && value <= UINT32_MAX;
}

static bool parse_line(char *line, struct entry *entry) {
    const char *state = strsep(&line, " ");
    enum window_file file;
    *entry = (struct entry){0};
    while (strcmp(state, state_names[entry->progress.state]) != 0)
        if (++entry->progress.state == COUNT_OF(state_names))
            return false;
    return parse_number(&line, &entry->progress.parts) &&
           parse_number(&line, &entry->progress.position) &&
           window_name_parse(strsep(&line, "\n"), &entry->id, &file);
}

/* A line that a crash has torn is passed over, so its request is repeated. */
static bool read_lines(struct ledger *ledger, FILE *stream, struct error *error) {
    char line[WINDOW_NAME_SIZE + 64];
    if (fgets(line, sizeof line, stream) && strcmp(line, HEADER) != 0)
        return fail(error, "%s is not a state file of this version of sampler push",
                    ledger->path.data);
    while (fgets(line, sizeof line, stream)) {
        struct entry entry;
        if (!parse_line(line, &entry))
            continue;
        struct window_progress *progress = ledger_find(ledger, &entry.id);
        if (!progress)
            return fail(error, "out of memory");
        *progress = entry.progress;
    }
    return !ferror(stream) || fail(error, "cannot read %s: %s", ledger->path.data, strerror(errno));
}

static bool load(struct ledger *ledger, struct error *error) {
    int copy = fcntl(ledger->file, F_DUPFD_CLOEXEC, 0);
    FILE *stream = copy >= 0 ? fdopen(copy, "r") : NULL;
    if (!stream) {
        fail(error, "cannot read %s: %s", ledger->path.data, strerror(errno));
        if (copy >= 0)
            close(copy);
        return false;
    }
    bool is_read = read_lines(ledger, stream, error);
    fclose(stream);
    return is_read;
}

static bool is_at_path(const struct ledger *ledger) {
    struct stat held, named;
    return fstat(ledger->file, &held) == 0 && lstat(ledger->path.data, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/* Goes round again if the last holder replaced the file between our open and our lock. */
static bool claim(struct ledger *ledger, struct error *error) {
    const char *path = ledger->path.data;
    while (!is_at_path(ledger)) {
        if (ledger->file >= 0)
            close(ledger->file);
        struct stat status;
        ledger->file = open(path, OPEN_FLAGS, 0666);
        if (ledger->file < 0)
            return fail(error, "cannot keep the state in %s: %s; --state names another place", path,
                        strerror(errno));
        if (fstat(ledger->file, &status) != 0 || !S_ISREG(status.st_mode))
            fail(error, "%s is not a regular file", path);
        else if (flock(ledger->file, LOCK_EX | LOCK_NB) == 0)
            continue;
        else if (errno == EWOULDBLOCK)
            fail(error, "another sampler push is using %s", path);
        else
            fail(error, "cannot lock %s: %s", path, strerror(errno));
        close(ledger->file);
        ledger->file = -1;
        return false;
    }
    return true;
}

/* On failure errno says why. */
static bool write_durably(int file, const struct buffer *text) {
    struct sink sink = sink_to_descriptor(file);
    if (!text->failed && sink_write(&sink, text->data, text->size))
        return fdatasync(file) == 0 || errno == EINVAL;
    errno = text->failed ? ENOMEM : sink.failure;
    return false;
}

static bool rewrite(struct ledger *ledger, struct error *error) {
    struct buffer text = {0};
    buffer_append_text(&text, HEADER);
    for (const struct entry *entry = ledger->entries; entry < ledger->entries + ledger->count;
         entry++)
        if (entry->progress.state != STATE_WAITING || entry->progress.parts > 0)
            append_line(&text, &entry->id, &entry->progress);

    const char *temporary = ledger->temporary.data;
    unlink(temporary);
    int file = open(temporary, OPEN_FLAGS | O_EXCL, 0666);
    ledger->needs_rewrite = file < 0 || flock(file, LOCK_EX | LOCK_NB) != 0 ||
                            !write_durably(file, &text) ||
                            rename(temporary, ledger->path.data) != 0;
    if (ledger->needs_rewrite) {
        fail(error, "cannot write %s: %s", ledger->path.data, strerror(errno));
        unlink(temporary);
        if (file >= 0)
            close(file);
    } else {
        close(ledger->file);
        ledger->file = file;
        ledger->line_count = ledger->count;
    }
    buffer_free(&text);
    return !ledger->needs_rewrite;
}

struct ledger *ledger_open(const char *path, struct error *error) {
    struct ledger *ledger = calloc(1, sizeof *ledger);
    if (!ledger) {
        fail(error, "out of memory");
        return NULL;
    }
    ledger->file = -1;
    ledger->needs_rewrite = true;
    buffer_append_text(&ledger->path, path);
    buffer_printf(&ledger->temporary, "%s.new", path);
    if (ledger->path.failed || ledger->temporary.failed)
        fail(error, "out of memory");
    else if (claim(ledger, error) && load(ledger, error))
        return ledger;
    ledger_close(ledger);
    return NULL;
}

void ledger_close(struct ledger *ledger) {
    if (!ledger)
        return;
    if (ledger->file >= 0)
        close(ledger->file);
    buffer_free(&ledger->path);
    buffer_free(&ledger->temporary);
    free(ledger->entries);
    free(ledger);
}

void ledger_store(struct ledger *ledger, const struct window_id *id) {
    const struct window_progress *progress = ledger_find(ledger, id);
    struct buffer line = {0};
    if (progress)
        append_line(&line, id, progress);
    ledger->needs_rewrite = ledger->needs_rewrite || !write_durably(ledger->file, &line);
    ledger->line_count++;
    buffer_free(&line);
}

bool ledger_is_stored(struct ledger *ledger, struct error *error) {
    ledger->needs_rewrite |= !is_at_path(ledger);
    return !ledger->needs_rewrite || (claim(ledger, error) && rewrite(ledger, error));
}

void ledger_keep_only(struct ledger *ledger, const struct window_list *list) {
    size_t kept = 0, listed = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        const struct window_id *id = &ledger->entries[i].id;
        while (listed < list->count && window_id_compare(&list->entries[listed].id, id) < 0)
            listed++;
        if (listed == list->count)
            break;
        /* What is known of a whole window holds while any of its files is left. */
        const struct window_id *next = &list->entries[listed].id;
        struct window_id whole = window_id_for_event(next, "");
        if (window_id_compare(next, id) == 0 || window_id_compare(&whole, id) == 0)
            ledger->entries[kept++] = ledger->entries[i];
    }
    ledger->count = kept;
    ledger->needs_rewrite |= ledger->line_count > 2 * kept + SPARE_LINES;
}
