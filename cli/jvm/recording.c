#include "cli/jvm/recording.h"

#include "cli/jvm/target_files.h"
#include "cli/report.h"
#include "output/reader.h"
#include "output/window/folder.h"
#include "output/writer.h"
#include "support/clock.h"
#include "support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct command_option recording_options[] = {
    {"output", 'o', "OUT",
     "Where to write, in the format of the suffix: " PROFILE_SUFFIXES "; - for standard output. "
     "With several events, each but the first gets its name added before the suffix"},
    {"event", 'e', "EVENT", "cpu (the default), wall, alloc, live or lock; may be repeated"},
    {"interval", 'i', "TIME", "The time between samples (10ms); with -e alloc alone, a size"},
    {"threads", 't', NULL, "Put each stack under its thread"},
    {"lines", 'l', NULL, "Add line numbers"},
    {"options", 'O', "LIST",
     "More of the agent's options, as in -O ann,cstack=no; may be repeated"},
    {0},
};

/* In the order in which they claim the output's own name. */
static const char *const events[] = {"cpu", "wall", "alloc", "live", "lock"};

static bool is_standard_output(const char *output) {
    return output && strcmp(output, "-") == 0;
}

static bool is_among(const char *word, size_t size, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == size && memcmp(word, words[i], size) == 0)
            return true;
    return false;
}

static int add_events(struct recording *recording, const struct arguments *arguments) {
    size_t cursor = 0;
    for (const char *list; (list = arguments_next(arguments, "event", &cursor));) {
        do {
            size_t size = strcspn(list, ",");
            if (!is_among(list, size, events, COUNT_OF(events)))
                return usage_error(arguments,
                                   "unknown event '%.*s'; expected cpu, wall, alloc, live or lock",
                                   (int)size, list);
            if (strncmp(list, "live", size) == 0)
                buffer_append_text(&recording->options, "event=alloc,live,");
            else
                buffer_printf(&recording->options, "event=%.*s,", (int)size, list);
            list += size;
        } while (*list++);
    }
    return STATUS_SUCCESS;
}

static int add_agent_options(struct recording *recording, const struct arguments *arguments) {
    static const char *const ours[] = {"file", "dir", "loop", "maxsize", "maxage"};
    size_t cursor = 0;
    for (const char *list; (list = arguments_next(arguments, "options", &cursor));) {
        buffer_printf(&recording->options, "%s,", list);
        for (const char *at = list; *at; at += strcspn(at, ","), at += strspn(at, ", "))
            if (is_among(at, strcspn(at, "=,"), ours, COUNT_OF(ours)))
                return usage_error(arguments,
                                   "the option '%.*s' does not apply here: name the output with -o",
                                   (int)strcspn(at, "=,"), at);
    }
    return STATUS_SUCCESS;
}

int recording_prepare(struct recording *recording, const struct arguments *arguments) {
    *recording = (struct recording){.output = arguments_value(arguments, "output")};
    struct error error;
    int64_t time;
    uint64_t size;
    const char *interval = arguments_value(arguments, "interval");
    if (interval && !parse_time(interval, 1, &time, &error) && !parse_size(interval, &size, NULL))
        return usage_error(arguments, "--interval %s: %s", interval, error.text);
    if (interval)
        buffer_printf(&recording->options, "interval=%s,", interval);
    buffer_append_text(&recording->options, arguments_has(arguments, "threads") ? "threads," : "");
    buffer_append_text(&recording->options, arguments_has(arguments, "lines") ? "lines," : "");
    if (add_events(recording, arguments) != STATUS_SUCCESS ||
        add_agent_options(recording, arguments) != STATUS_SUCCESS)
        return STATUS_USAGE;

    const char *output = recording->output ? recording->output : "sampler.collapsed.gz";
    if (is_standard_output(output) || profile_check_path(output, &error))
        return STATUS_SUCCESS;
    if (profile_format_of_path(output) == FORMAT_UNKNOWN)
        return usage_error(arguments, "%s", error.text);
    return report_failure("%s", error.text);
}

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

bool recording_find_writers(int folder, void (*visit)(int pid, void *context), void *context) {
    struct writer_search search = {folder, visit, context, false};
    window_folder_scan(folder, check_writer, &search);
    return search.has_found;
}

static bool add_window(struct profile *sum, int folder, const struct window_entry *entry,
                       struct error *error) {
    struct window_name name = window_name(&entry->id, entry->file);
    int file = open_regular(folder, name.text, O_RDONLY);
    if (file < 0 && errno == ENOENT) /* a journal that has been finished since the listing */
        file = open_regular(folder, window_name(&entry->id, WINDOW_FINISHED).text, O_RDONLY);
    if (file < 0)
        return fail(error, "cannot open %s as a regular file: %s", name.text, strerror(errno));
    struct metadata total = *profile_metadata(sum);
    bool is_first = total.event[0] == '\0';
    bool has_read = profile_read(sum, file, name.text, error);
    close(file);
    if (has_read && !is_first)
        metadata_merge(&total, profile_metadata(sum));
    if (!has_read || !is_first)
        *profile_metadata(sum) = total;
    return has_read;
}

/* app.collapsed.gz becomes app.wall.collapsed.gz. */
static void name_after_event(const char *output, const char *event, struct buffer *path) {
    size_t size = strlen(output);
    if (size > 3 && strcmp(output + size - 3, ".gz") == 0)
        size -= 3;
    const char *suffix = memrchr(output, '.', size);
    suffix = suffix ? suffix : output + size;
    buffer_printf(path, "%.*s.%s%s", (int)(suffix - output), output, event, suffix);
}

static void report_written(const struct profile *profile, const char *path) {
    const struct metadata *metadata = profile_metadata(profile);
    report("wrote %s: %s %s samples over %s", path, format_count(metadata->samples).text,
           metadata->event, format_time(metadata_duration(metadata)).text);
    if (metadata->samples == 0 && metadata_duration(metadata) >= SECOND &&
        strcmp(metadata->event, "cpu") == 0)
        report("the JVM was idle; -e wall shows what it waits for");
    if (metadata->dropped > 0)
        report("%s more samples had to be dropped", format_count(metadata->dropped).text);
    if (metadata->recovered > 0)
        report("the JVM did not finish the recording, so its last second may be missing");
    if (metadata->bias[0])
        report("note: %s", metadata->bias);
}

/* A recording cannot be repeated, so it is kept somewhere. */
static void rescue(const struct profile *profile) {
    static const char suffix[] = ".collapsed.gz";
    char path[] = "/tmp/sampler-XXXXXX.collapsed.gz";
    int file = mkostemps(path, strlen(suffix), O_CLOEXEC);
    if (file < 0)
        return;
    struct sink sink = sink_to_descriptor(file);
    if (profile_write(profile, FORMAT_COLLAPSED_GZIP, &sink))
        report_written(profile, path);
    else
        unlink(path);
    close(file);
}

static bool write_profile(const struct profile *profile, const char *path) {
    struct error error;
    struct sink sink = sink_to_descriptor(STDOUT_FILENO);
    if (is_standard_output(path))
        return profile_write(profile, FORMAT_COLLAPSED, &sink) ||
               !report_failure("cannot write to standard output: %s", strerror(sink.failure));
    if (profile_write_file(profile, path, &error)) {
        report_written(profile, path);
        return true;
    }
    report("%s", error.text);
    rescue(profile);
    return false;
}

static bool save_event(const struct window_list *windows, int folder, const char *event,
                       const char *path) {
    struct profile *sum = profile_create();
    if (!sum)
        return !report_failure("out of memory");
    size_t good = 0;
    size_t bad = 0;
    for (size_t i = 0; i < windows->count; i++) {
        struct error error;
        if (strcmp(windows->entries[i].id.event, event) != 0)
            continue;
        if (add_window(sum, folder, &windows->entries[i], &error)) {
            good++;
        } else {
            bad++;
            report("%s", error.text);
        }
    }
    bool is_saved = good > 0 && write_profile(sum, path) && bad == 0;
    profile_destroy(sum);
    return is_saved;
}

static bool has_event(const struct window_list *windows, const char *event) {
    for (size_t i = 0; i < windows->count; i++)
        if (strcmp(windows->entries[i].id.event, event) == 0)
            return true;
    return false;
}

int recording_save(const struct recording *recording, int folder, const char *default_output) {
    struct window_list windows = {0};
    struct error error;
    if (!window_list_read(&windows, descriptor_path(folder, "/.").text, &error))
        return report_failure("%s", error.text);
    const char *output = recording->output ? recording->output : default_output;
    size_t files = 0;
    bool is_saved = true;
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        if (!has_event(&windows, events[i]))
            continue;
        struct buffer path = {0};
        if (files++ == 0)
            buffer_append_text(&path, output);
        else
            name_after_event(is_standard_output(output) ? default_output : output, events[i],
                             &path);
        is_saved &= path.failed ? !report_failure("out of memory")
                                : save_event(&windows, folder, events[i], path.data);
        buffer_free(&path);
    }
    window_list_free(&windows);
    if (files == 0)
        return report_failure("nothing was recorded: no JVM ran with the agent for long enough");
    return is_saved ? STATUS_SUCCESS : STATUS_FAILURE;
}
