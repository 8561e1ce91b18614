#include "cli/profiles/query/inputs.h"

#include "output/reader.h"
#include "output/window/journal.h"
#include "output/writer.h"
#include "support/write_all.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_suffix(const char *name, const char *suffix) {
    size_t size = strlen(name);
    return size >= strlen(suffix) && strcmp(name + size - strlen(suffix), suffix) == 0;
}

static bool is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_same_file(const char *path, const char *other) {
    struct stat a, b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static struct input *add_input(struct input_list *list, const char *folder, const char *name) {
    struct buffer path = {0};
    if (folder)
        buffer_printf(&path, "%s%s", folder, has_suffix(folder, "/") ? "" : "/");
    buffer_append_text(&path, name);
    if (path.failed ||
        !array_reserve(&list->inputs, &list->capacity, list->count + 1, sizeof(struct input))) {
        buffer_free(&path);
        return NULL;
    }
    struct input *input = &list->inputs[list->count++];
    *input = (struct input){.path = path.data, .folder = folder, .position = list->count};
    const char *slash = strrchr(name, '/');
    input->is_window =
        window_name_parse(slash ? slash + 1 : name, &input->window.id, &input->window.file);
    input->start = input->is_window ? input->window.id.start : 0;
    return input;
}

/* Among windows, only a renamed window is taken. A .txt file could be anything. */
static bool is_other_profile(const char *name, bool is_among_windows) {
    struct window_id id;
    enum window_file file;
    if (name[0] == '.' || window_name_parse(name, &id, &file))
        return false;
    if (is_among_windows)
        return has_suffix(name, ".collapsed.gz") || has_suffix(name, ".samples");
    enum profile_format format = profile_format_of_path(name);
    return format != FORMAT_UNKNOWN && format != FORMAT_HTML && !has_suffix(name, ".txt");
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const struct input *)a)->path, ((const struct input *)b)->path);
}

static bool add_other_profiles(struct input_list *list, const char *folder, bool is_among_windows,
                               const char *output, struct error *error) {
    DIR *entries = opendir(folder);
    if (!entries)
        return fail(error, "%s: %s", folder, strerror(errno));
    size_t first = list->count;
    const struct dirent *entry;
    while ((entry = readdir(entries))) {
        if (!is_other_profile(entry->d_name, is_among_windows))
            continue;
        struct input *input = add_input(list, folder, entry->d_name);
        if (!input)
            break;
        input->is_among_windows = is_among_windows;
        if (!is_regular_file(input->path) || is_same_file(input->path, output))
            free(list->inputs[--list->count].path);
    }
    bool is_whole = !entry;
    closedir(entries);
    if (list->count > first)
        qsort(list->inputs + first, list->count - first, sizeof(struct input), compare_paths);
    for (size_t i = first; i < list->count; i++)
        list->inputs[i].position = i + 1;
    return is_whole || fail(error, "out of memory");
}

static bool add_folder(struct input_list *list, const char *folder, const char *output,
                       struct error *error) {
    struct window_list windows = {0};
    size_t first = list->count;
    bool is_good = window_list_read_logs(&windows, folder, error);
    for (size_t i = 0; is_good && i < windows.count; i++) {
        const struct window_entry *window = &windows.entries[i];
        is_good = add_input(list, folder, window_name(&window->id, window->file).text) ||
                  fail(error, "out of memory");
    }
    is_good = is_good && add_other_profiles(list, folder, windows.count > 0, output, error);
    window_list_free(&windows);
    return is_good &&
           (list->count > first || fail(error, "%s: this folder has no profiles", folder));
}

bool input_list_add(struct input_list *list, const char *operand, const char *output,
                    struct error *error) {
    struct stat status;
    if (strcmp(operand, "-") != 0 && stat(operand, &status) == 0 && S_ISDIR(status.st_mode))
        return add_folder(list, operand, output, error);
    return add_input(list, NULL, operand) || fail(error, "out of memory");
}

/* A finished window has more in it than its journal. */
static int rank_of_form(const struct input *input) {
    return input_is_journal(input) ? 2 : input_has_one_event(input);
}

static int compare_inputs(const void *first, const void *second) {
    const struct input *a = first, *b = second;
    uint64_t a_start = (uint64_t)a->start - 1, b_start = (uint64_t)b->start - 1;
    int order = (a_start > b_start) - (a_start < b_start);
    if (order == 0)
        order = b->is_window - a->is_window;
    if (order == 0 && a->is_window)
        order = strcmp(a->window.id.instance, b->window.id.instance);
    if (order == 0)
        order = rank_of_form(a) - rank_of_form(b);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static void link_to_later(struct input *input, struct input *next) {
    bool is_same = next->start == input->start;
    input->next_start = is_same ? next->next_start : next->start;
    input->next_log = is_same || input_has_one_event(next) ? next->next_log : next;
}

bool input_list_order(struct input_list *list) {
    if (list->count > 1)
        qsort(list->inputs, list->count, sizeof *list->inputs, compare_inputs);
    struct profile *instances = profile_create();
    struct input **next_by_instance = calloc(list->count + 2, sizeof(struct input *));
    bool is_good = instances && next_by_instance;
    for (size_t i = list->count; is_good && i-- > 0;) {
        struct input *input = &list->inputs[i];
        if (!input->is_window)
            continue;
        const char *instance = input->window.id.instance;
        uint32_t id = profile_intern_text(instances, instance, strlen(instance));
        if (!(is_good = id != PROFILE_NONE))
            break;
        if (next_by_instance[id])
            link_to_later(input, next_by_instance[id]);
        next_by_instance[id] = input;
    }
    profile_destroy(instances);
    free(next_by_instance);
    return is_good;
}

void input_keep(struct input_list *list, struct input *input, struct sample_log *log) {
    if (input->kept) {
        list->kept_bytes -= sample_log_memory(input->kept);
        sample_log_destroy(input->kept);
    }
    input->kept = log;
    list->kept_bytes += log ? sample_log_memory(log) : 0;
}

void input_list_free(struct input_list *list) {
    for (struct input *input = list->inputs; input < list->inputs + list->count; input++) {
        input_keep(list, input, NULL);
        if (input->spool)
            fclose(input->spool);
        free(input->path);
    }
    free(list->inputs);
}

static bool is_standard_input(const struct input *input) {
    return strcmp(input->path, "-") == 0;
}

const char *input_name(const struct input *input) {
    return is_standard_input(input) ? "standard input" : input->path;
}

bool input_is_journal(const struct input *input) {
    return input->is_window && input->window.file == WINDOW_JOURNAL;
}

bool input_has_one_event(const struct input *input) {
    return input->is_window && *input->window.id.event;
}

bool input_is_stray_merge(const struct input *input, const struct metadata *log) {
    return input->is_among_windows && log->merged > 0;
}

bool inputs_are_one_window(const struct input *a, const struct input *b) {
    return a->is_window && b->is_window && a->start == b->start &&
           strcmp(a->window.id.instance, b->window.id.instance) == 0;
}

bool input_can_be_reread(const struct input *input) {
    return input->spool || (!is_standard_input(input) && is_regular_file(input->path));
}

static int open_descriptor(struct input *input, struct error *error) {
    if (input->spool)
        lseek(fileno(input->spool), 0, SEEK_SET);
    int descriptor = input->spool               ? dup(fileno(input->spool))
                     : is_standard_input(input) ? dup(STDIN_FILENO)
                                                : open(input->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        fail(error, "%s: %s", input_name(input), strerror(errno));
    return descriptor;
}

/* Either would read as a profile with no stacks. */
static bool is_cut_short(const struct input *input, bool *is_new_journal) {
    struct stat status;
    if (stat(input->path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    *is_new_journal = input_is_journal(input) && status.st_size < JOURNAL_MAGIC_SIZE;
    return *is_new_journal || (status.st_size == 0 && (has_suffix(input->path, ".gz") ||
                                                       has_suffix(input->path, ".samples")));
}

/* One that cannot be opened is left for its reading to report. */
bool input_spool(struct input *input, struct error *error) {
    int descriptor = input_can_be_reread(input) ? -1 : open_descriptor(input, error);
    if (descriptor < 0)
        return true;
    char bytes[1 << 16];
    bool is_good = (input->spool = tmpfile()) != NULL;
    for (ssize_t size; is_good && (size = read(descriptor, bytes, sizeof bytes)) != 0;)
        is_good = size > 0 && write_all(fileno(input->spool), bytes, (size_t)size);
    if (!is_good)
        fail(error, "%s has to be read twice, and cannot be copied to a temporary file: %s",
             input_name(input), strerror(errno));
    close(descriptor);
    return is_good;
}

static bool take_kept(struct input_list *list, struct input *input, const struct reading *reading,
                      struct error *error) {
    struct sample_log *log = input->kept;
    if (reading->wants &&
        !reading->wants(reading->context, profile_metadata(sample_log_stacks(log))))
        return true;
    list->kept_bytes -= sample_log_memory(log);
    input->kept = NULL;
    struct error cause;
    return reading->take_log(reading->context, log, &cause) ||
           fail(error, "%s: %s", input_name(input), cause.text);
}

bool input_read(struct input_list *list, struct input *input, struct reading reading,
                struct error *error) {
    if (input->kept)
        return take_kept(list, input, &reading, error);
    bool is_new_journal;
    if (!is_standard_input(input) && is_cut_short(input, &is_new_journal))
        return is_new_journal ||
               fail(error, "%s: the file is empty, so it was cut short", input->path);
    if (input->folder && input->is_window)
        return window_read_logs(input->folder, &input->window, reading, error);
    reading.name = input_name(input);
    if ((reading.descriptor = open_descriptor(input, error)) < 0)
        return false;
    bool is_good = log_read(&reading, error);
    close(reading.descriptor);
    return is_good;
}

bool input_read_sums(const struct input *input, struct reading reading) {
    struct window_list windows;
    struct error error;
    if (!input->folder || !input->is_window || input->window.file != WINDOW_SAMPLES ||
        !window_list_read(&windows, input->folder, &error))
        return false;
    size_t found = 0, good = 0;
    for (size_t i = 0; i < windows.count; i++) {
        const struct window_id *id = &windows.entries[i].id;
        if (id->start == input->start && strcmp(id->instance, input->window.id.instance) == 0) {
            found++;
            good += window_read_logs(input->folder, &windows.entries[i], reading, &error);
        }
    }
    window_list_free(&windows);
    return found > 0 && good == found;
}

bool input_can_skip(const struct input *input, const struct metadata *header) {
    return header->start > 0 &&
           (input->is_window || (has_suffix(input->path, ".samples") && !*header->event));
}
