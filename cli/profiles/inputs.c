#include "cli/profiles/inputs.h"

#include "output/window/journal.h"
#include "output/writer.h"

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
    *input = (struct input){.path = path.data, .folder = folder};
    const char *slash = strrchr(name, '/');
    input->is_window =
        window_name_parse(slash ? slash + 1 : name, &input->window.id, &input->window.file);
    return input;
}

/* Among windows, only a renamed window is taken. A .txt file could be anything. */
static bool is_other_profile(const char *name, bool is_among_windows) {
    struct window_id id;
    enum window_file file;
    if (name[0] == '.' || window_name_parse(name, &id, &file))
        return false;
    if (is_among_windows)
        return has_suffix(name, ".collapsed.gz");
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
    return is_whole || fail(error, "out of memory");
}

static bool add_folder(struct input_list *list, const char *folder, const char *output,
                       struct error *error) {
    struct window_list windows = {0};
    size_t first = list->count;
    bool is_good = window_list_read(&windows, folder, error);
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

void input_list_free(struct input_list *list) {
    for (size_t i = 0; i < list->count; i++)
        free(list->inputs[i].path);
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

bool input_can_be_reread(const struct input *input) {
    return !is_standard_input(input) && is_regular_file(input->path);
}

static int open_descriptor(struct input *input, struct error *error) {
    if (input->folder && input->is_window)
        return window_open(input->folder, &input->window, error);
    int descriptor =
        is_standard_input(input) ? dup(STDIN_FILENO) : open(input->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        fail(error, "%s: %s", input_name(input), strerror(errno));
    return descriptor < 0 ? WINDOW_OPEN_FAILED : descriptor;
}

int input_open(struct input *input, struct error *error) {
    int descriptor = open_descriptor(input, error);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return descriptor;
    bool is_new_journal = input_is_journal(input) && status.st_size < JOURNAL_MAGIC_SIZE;
    if (!is_new_journal && (status.st_size > 0 || !has_suffix(input->path, ".gz")))
        return descriptor;
    close(descriptor);
    fail(error, "%s: the file is empty, so it was cut short", input->path);
    return is_new_journal ? WINDOW_OPEN_GONE : WINDOW_OPEN_FAILED;
}
