#include "cli/jvm/results.h"

#include "cli/jvm/conversion.h"
#include "cli/jvm/sandbox.h"
#include "cli/jvm/target_files.h"
#include "cli/report.h"
#include "output/atomic_file.h"
#include "output/window/folder.h"
#include "support/write_all.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct writer_search {
    int folder;
    void (*visit)(int pid, void *context);
    void *context;
    bool has_found;
};

static bool check_writer(void *context, const struct window_id *id, enum window_file kind) {
    struct writer_search *search = context;
    int file = kind == WINDOW_JOURNAL
                   ? open_regular(search->folder, window_name(id, kind).text, O_RDONLY)
                   : -1;
    if (file < 0)
        return true;
    bool is_live = !window_writer_is_dead(file);
    close(file);
    search->has_found |= is_live;
    if (is_live && search->visit)
        search->visit((int)id->pid, search->context);
    return true;
}

bool results_find_writers(int folder, void (*visit)(int pid, void *context), void *context) {
    struct writer_search search = {folder, visit, context, false};
    window_folder_scan(folder, check_writer, &search);
    return search.has_found;
}

struct listing {
    struct window_list list;
    bool is_out_of_memory;
};

static bool list_file(void *context, const struct window_id *id, enum window_file file) {
    struct listing *listing = context;
    struct window_list *list = &listing->list;
    if (file != WINDOW_FINISHED && file != WINDOW_JOURNAL && file != WINDOW_SAMPLES)
        return true;
    listing->is_out_of_memory =
        !array_reserve(&list->entries, &list->capacity, list->count + 1, sizeof *list->entries);
    if (!listing->is_out_of_memory)
        list->entries[list->count++] = (struct window_entry){*id, file};
    return !listing->is_out_of_memory;
}

/* A file of every event comes before those of one, and a finished file before a journal. */
static int compare_entries(const void *left, const void *right) {
    const struct window_entry *a = left, *b = right;
    int order = window_id_compare(&a->id, &b->id);
    return order != 0 ? order : (a->file == WINDOW_JOURNAL) - (b->file == WINDOW_JOURNAL);
}

static bool stands_for(const struct window_id *first, const struct window_id *later) {
    struct window_id same_event = window_id_for_event(later, first->event);
    return window_id_compare(first, *first->event ? later : &same_event) == 0;
}

/* Each window's best files. Unlike window_list_read_logs(), this looks into none of them. */
static bool list_windows(int folder, struct window_list *list) {
    struct listing listing = {0};
    bool is_listed = true;
    /* One pass can miss both files of a window that is finished meanwhile. */
    for (int pass = 0; is_listed && pass < 2; pass++)
        is_listed = window_folder_scan(folder, list_file, &listing) && !listing.is_out_of_memory;
    *list = listing.list;
    if (!is_listed)
        report("cannot list the recording's folder: %s", strerror(errno));
    if (list->count > 0)
        qsort(list->entries, list->count, sizeof *list->entries, compare_entries);
    list->count = 0;
    for (size_t i = 0; i < listing.list.count; i++)
        if (list->count == 0 ||
            !stands_for(&list->entries[list->count - 1].id, &list->entries[i].id))
            list->entries[list->count++] = list->entries[i];
    return is_listed;
}

/* `*room` is how many more bytes may be held. */
static bool read_window(int folder, const struct window_entry *entry, size_t *room,
                        struct window_bytes *window) {
    *window = (struct window_bytes){.name = window_name(&entry->id, entry->file)};
    int file = open_regular(folder, window->name.text, O_RDONLY);
    if (file < 0 && errno == ENOENT) { /* a journal that has been finished since the listing */
        window->name = window_name(&entry->id, *entry->id.event ? WINDOW_FINISHED : WINDOW_SAMPLES);
        file = open_regular(folder, window->name.text, O_RDONLY);
    }
    if (file < 0)
        return !report_failure("cannot open %s as a regular file: %s", window->name.text,
                               strerror(errno));
    bool is_read = read_to_end(file, *room, &window->content);
    if (is_read) {
        *room -= window->content.size;
    } else {
        report("cannot read %s: %s", window->name.text, strerror(errno));
        buffer_free(&window->content);
    }
    close(file);
    return is_read;
}

/* False if anything was left out, which it reports. */
static bool read_windows(int folder, struct conversion *conversion) {
    struct window_list list;
    bool is_whole = list_windows(folder, &list);
    struct window_bytes *windows = conversion->windows = calloc(list.count + 1, sizeof *windows);
    size_t room = sandbox_size_limit();
    for (size_t i = 0; windows && i < list.count; i++)
        conversion->window_count +=
            read_window(folder, &list.entries[i], &room, &windows[conversion->window_count]);
    is_whole &= windows ? conversion->window_count == list.count : !report_failure("out of memory");
    window_list_free(&list);
    return is_whole;
}

static bool write_file(const char *path, const void *bytes, size_t size, struct error *error) {
    struct atomic_file file;
    if (!atomic_file_open(&file, path, error))
        return false;
    sink_write(&file.sink, bytes, size);
    return atomic_file_commit(&file, error);
}

/* Where the suffix that names the format starts: at ".collapsed.gz" in app.1.collapsed.gz. */
static const char *format_suffix(const char *path) {
    size_t size = strlen(path);
    if (size > 3 && strcasecmp(path + size - 3, ".gz") == 0)
        size -= 3;
    const char *suffix = memrchr(path, '.', size);
    return suffix ? suffix : path + size;
}

/* A recording cannot be repeated, so it is kept somewhere. */
static void rescue_file(const char *meant_path, const struct piece *piece, const char *content) {
    const char *suffix = format_suffix(meant_path);
    char path[64];
    snprintf(path, sizeof path, "/tmp/sampler-XXXXXX%s", suffix);
    int file = mkostemps(path, (int)strlen(suffix), O_CLOEXEC);
    if (file < 0)
        return;
    if (write_all(file, content, piece->size))
        report("wrote %s: %s", path, piece->summary);
    else
        unlink(path);
    close(file);
}

static void rescue_windows(const struct conversion *conversion) {
    char folder[] = "/tmp/sampler-XXXXXX";
    bool is_kept = mkdtemp(folder) != NULL;
    for (size_t i = 0; is_kept && i < conversion->window_count; i++) {
        const struct window_bytes *window = &conversion->windows[i];
        char path[sizeof folder + sizeof window->name.text];
        snprintf(path, sizeof path, "%s/%s", folder, window->name.text);
        is_kept = write_file(path, window->content.data, window->content.size, NULL);
    }
    if (is_kept)
        report("the agent's own files are kept in %s", folder);
}

struct saving {
    const char *output;
    const char *base; /* what the other files are named after: the same, unless that is "-" */
    struct buffer samples_path; /* once that file is written, and until it has been mentioned */
    bool has_lost_samples;
};

static bool save_file(const char *path, const struct piece *piece, const char *content) {
    struct error error;
    if (write_file(path, content, piece->size, &error))
        return true;
    report("%s", error.text);
    rescue_file(path, piece, content);
    return false;
}

static bool save_output(struct saving *saving, const struct piece *piece, const char *content) {
    if (is_standard_output(saving->output))
        return write_all(STDOUT_FILENO, content, piece->size) ||
               !report_failure("cannot write to standard output: %s", strerror(errno));
    if (!save_file(saving->output, piece, content))
        return false;
    const char *samples = saving->samples_path.data;
    report("wrote %s: %s%s%s", saving->output, piece->summary,
           samples ? "; each sample, with its time and thread, is in " : "",
           samples ? samples : "");
    buffer_free(&saving->samples_path);
    return true;
}

/* app.collapsed.gz gives app.samples, and app.wall.collapsed.gz. */
static bool save_beside(struct saving *saving, const struct piece *piece, const char *content) {
    const char *suffix = format_suffix(saving->base);
    bool is_samples = piece->kind == PIECE_SAMPLES;
    struct buffer path = {0};
    buffer_printf(&path, "%.*s.%s%s", (int)(suffix - saving->base), saving->base,
                  is_samples ? "samples" : piece->event, is_samples ? "" : suffix);
    bool is_saved =
        path.failed ? !report_failure("out of memory") : save_file(path.data, piece, content);
    if (is_saved && is_samples)
        buffer_append_text(&saving->samples_path, path.data);
    else if (is_saved)
        report("wrote %s: %s", path.data, piece->summary);
    buffer_free(&path);
    return is_saved;
}

static bool act_on_piece(struct saving *saving, const struct piece *piece, const char *content) {
    if (piece->kind == PIECE_OUTPUT)
        return save_output(saving, piece, content);
    if (piece->kind == PIECE_EVENT_FILE || piece->kind == PIECE_SAMPLES)
        return save_beside(saving, piece, content);
    report("%.*s", (int)smaller(piece->size, INT_MAX), content);
    saving->has_lost_samples |= piece->kind == PIECE_LOSS;
    return piece->kind == PIECE_NOTE;
}

/* The sandbox chooses no path: only an event's name goes into one. */
static bool take_piece(const struct buffer *pieces, size_t *at, struct piece *piece) {
    if (pieces->size - *at < sizeof *piece)
        return false;
    memcpy(piece, pieces->data + *at, sizeof *piece);
    *at += sizeof *piece;
    piece->event[sizeof piece->event - 1] = piece->summary[sizeof piece->summary - 1] = '\0';
    return piece->size <= pieces->size - *at && !piece->event[strspn(piece->event, EVENT_LETTERS)];
}

static bool save_pieces(struct saving *saving, const struct buffer *pieces) {
    bool is_saved = true;
    struct piece piece;
    for (size_t at = 0; at < pieces->size; at += piece.size) {
        if (!take_piece(pieces, &at, &piece))
            return !report_failure("the recording was converted into nonsense");
        is_saved &= act_on_piece(saving, &piece, pieces->data + at);
    }
    return is_saved;
}

static bool convert_and_save(const struct conversion *conversion, struct saving *saving) {
    struct buffer pieces = {0};
    struct error error;
    bool is_converted = sandbox_run(convert_windows, conversion, &pieces, &error) ||
                        !report_failure("cannot convert the recording: %s", error.text);
    bool is_saved = is_converted && save_pieces(saving, &pieces);
    if (saving->samples_path.data)
        report("wrote %s", saving->samples_path.data);
    if (!is_converted || saving->has_lost_samples)
        rescue_windows(conversion);
    buffer_free(&saving->samples_path);
    buffer_free(&pieces);
    return is_saved;
}

int results_save(const struct profiling_options *options, int folder, const struct target *owner,
                 const char *default_name) {
    char default_output[NAME_MAX];
    snprintf(default_output, sizeof default_output, "%s.collapsed.gz", default_name);
    struct saving saving = {.output = options->output ? options->output : default_output};
    bool is_piped = is_standard_output(saving.output);
    saving.base = is_piped ? default_output : saving.output;
    struct conversion conversion = {.format = is_piped ? FORMAT_COLLAPSED
                                                       : profile_format_of_path(saving.output),
                                    .other_format = profile_format_of_path(saving.base),
                                    .wants_samples_too = !options->output,
                                    .wanted_events = options->events.data};
    if (owner)
        target_act_as_owner(owner);
    bool is_whole = read_windows(folder, &conversion);
    if (owner)
        target_act_as_self();
    bool is_saved = convert_and_save(&conversion, &saving);
    for (size_t i = 0; i < conversion.window_count; i++)
        buffer_free(&conversion.windows[i].content);
    free(conversion.windows);
    return is_whole && is_saved ? STATUS_SUCCESS : STATUS_FAILURE;
}
