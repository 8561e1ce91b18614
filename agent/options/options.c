#include "agent/options/options.h"

#include "agent/options/settings.h"
#include "output/log_writer.h"
#include "output/writer.h"
#include "support/clock.h"

#include <stdlib.h>
#include <string.h>

static const char spaces[] = " \t\r\n";

static const struct options defaults = {
    .max_size = UINT64_C(1) << 30,
    .max_age = SECOND * 3600 * 24 * 7,
    .times = true,
    .depth = 2048,
    .memory_limit = 64 << 20,
    .cpu_limit = 0.1,
    .log_level = LOG_LEVEL_WARN,
};

/* One block holds the lists, the text as given, and the copy that is cut up, which is returned. */
static char *allocate(const char *text, struct options *options) {
    size_t size = strlen(text) + 1;
    size_t most = 1;
    for (const char *at = text; *at; at++)
        most += *at == ',';
    options->storage = malloc(most * (2 * sizeof(char *) + sizeof(struct option_tag)) + 2 * size);
    if (!options->storage)
        return NULL;
    options->include.items = (const char **)options->storage;
    options->exclude.items = options->include.items + most;
    options->tags = (struct option_tag *)(options->exclude.items + most);
    char *copies = (char *)(options->tags + most);
    options->text = memcpy(copies, text, size);
    return memcpy(copies + size, text, size);
}

static char *trim(char *text) {
    text += strspn(text, spaces);
    size_t size = strlen(text);
    while (size > 0 && strchr(spaces, text[size - 1]))
        text[--size] = '\0';
    return text;
}

static bool fail_value(const char *name, const char *value, struct error *error) {
    return fail(error, "bad option '%s%s%.200s': %s", name, value ? "=" : "", value ? value : "",
                error->text);
}

static bool parse_item(struct parse *parse, char *item, struct error *error) {
    char *value = item;
    const char *name = trim(strsep(&value, "="));
    if (value)
        value = trim(value);
    else if (!*name)
        return true;
    for (const struct setting *setting = settings; setting->name; setting++)
        if (strcmp(name, setting->name) == 0)
            return setting_apply(setting, parse, value, error) || fail_value(name, value, error);
    int event = event_with_option(parse->options->event_type, name);
    if (event < 0)
        return fail_unknown_option(parse->options->event_type, name, error);
    return set_event_option(parse, event, value, error) || fail_value(name, value, error);
}

/* A name without a suffix, such as /dev/stderr, gets collapsed text. So does one whose suffix is
 * only known once its pattern is filled in. */
static bool has_unknown_suffix(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && !strpbrk(suffix, "/%}") && strcmp(suffix, ".gz") != 0 &&
           profile_format_of_path(path) == FORMAT_UNKNOWN;
}

static bool settle_jfr(struct options *options, struct error *error) {
    if (options->jfr && options->dir)
        return fail(error,
                    "option 'jfr' does not go with 'dir': make a JFR file of any part of the "
                    "folder with `sampler merge DIR -o NAME.jfr`");
    if (options->jfr && !options->file)
        options->file = options->loop ? "sampler-%p-%t.jfr" : "sampler-%p.jfr";
    bool is_jfr = options->file && profile_format_of_path(options->file) == FORMAT_JFR;
    if (options->jfr && !is_jfr)
        return fail(error, "option 'jfr' needs 'file=%.200s' to end in .jfr", options->file);
    return !is_jfr || options->times ||
           fail(error, "option 'times=false' leaves nothing for a .jfr file, which needs times");
}

static bool settle_output(struct parse *parse, struct error *error) {
    struct options *options = parse->options;
    if (options->file && options->dir)
        return fail(error, "options 'file' and 'dir' exclude each other: keep 'file' for one "
                           "profile, or 'dir' for continuous profiling");
    if (options->file && !options->collapsed && has_unknown_suffix(options->file))
        return fail(
            error,
            "bad option 'file=%.200s': the suffix picks the format, so use " PROFILE_SUFFIXES,
            options->file);
    if (parse->retention_option && !options->dir)
        return fail(error, "option '%s' applies to a folder of windows: add dir=PATH",
                    parse->retention_option);
    if (options->dir && !options->loop)
        options->loop = 60 * SECOND;
    if (!options->dir && !options->file) {
        options->file = options->loop ? "sampler-%p-%t.collapsed.gz" : "sampler-%p.collapsed.gz";
        options->file_is_default = true;
    }
    return true;
}

/* Some events, such as pauses, are nothing without their times. */
static bool settle_times(struct options *options, struct error *error) {
    options->times &= options->dir || format_holds_times(profile_format_of_path(options->file));
    const struct event_type *type, *left_out = NULL;
    bool is_any_left = false;
    for (unsigned event = 0; (type = options->event_type(event)); event++) {
        bool *is_on = &options->events[event].is_on;
        if (*is_on && !options->times && type->traits & TRAIT_DETAIL_ONLY) {
            *is_on = false;
            left_out = type;
        }
        is_any_left |= options_record_event(options, event);
    }
    return is_any_left || !left_out ||
           fail(error, "option 'event=%s' needs times: use dir=PATH or file=NAME.samples",
                left_out->name);
}

static bool settle(struct parse *parse, struct error *error) {
    struct options *options = parse->options;
    if (options->connect && options->action == ACTION_START)
        options->action = ACTION_CONNECT;
    if (!settle_events(parse, error))
        return fail_value("interval", parse->interval, error);
    return settle_jfr(options, error) && settle_output(parse, error) &&
           settle_times(options, error);
}

bool options_parse(const char *text, event_table *events, struct options *options,
                   struct error *error) {
    *options = defaults;
    options->event_type = events;
    struct parse parse = {.options = options};
    char *rest = allocate(text ? text : "", options);
    if (!rest)
        return fail(error, "out of memory while reading the options");
    /* Reads on after an error, because `strict` may follow it. */
    struct error first;
    struct error later;
    bool is_valid = true;
    while (rest)
        is_valid &= parse_item(&parse, strsep(&rest, ","), is_valid ? &first : &later);
    if (is_valid && settle(&parse, &first))
        return true;
    options_free(options);
    return fail(error, "%s", first.text);
}

void options_free(struct options *options) {
    free(options->storage);
    *options = (struct options){.strict = options->strict,
                                .log_level = options->log_level,
                                .log_level_is_given = options->log_level_is_given};
}

bool options_open_log(const struct options *options, struct error *error) {
    if (options->log && !log_set_file(options->log, error))
        return fail(error, "bad option 'log=%.200s': %s", options->log, error ? error->text : "");
    if (options->log_level_is_given)
        log_set_level(options->log_level);
    return true;
}
