#include "cli/jvm/launch.h"

#include "cli/jvm/replies.h"
#include "cli/jvm/sandbox.h"
#include "cli/jvm/target_files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Steps through texts that each end in a NUL. Start with NULL. */
static const char *next_word(const struct buffer *words, const char *word) {
    size_t at = word ? word - words->data + strlen(word) + 1 : 0;
    return at < words->size ? words->data + at : NULL;
}

static void add_word(struct buffer *words, const char *word) {
    buffer_append(words, word, strlen(word) + 1);
}

/* As in argument files and the option variables: spaces separate, quotes join, `#` comments. */
static void split_words(const char *text, struct buffer *words) {
    static const char spaces[] = " \t\r\n\f";
    while (*(text += strspn(text, spaces))) {
        if (*text == '#') {
            text += strcspn(text, "\n");
            continue;
        }
        for (char quote = 0; *text && (quote || !strchr(spaces, *text)); text++) {
            if (*text == quote)
                quote = 0;
            else if (!quote && (*text == '"' || *text == '\''))
                quote = *text;
            else
                buffer_append_byte(words, *text);
        }
        buffer_append_byte(words, '\0');
    }
}

/* Appends the words that `parse` finds in the file's content, which it gets as a buffer. */
static void parse_file(const struct target *target, const char *path, sandbox_work *parse,
                       struct buffer *words) {
    struct buffer content = {0};
    struct buffer found = {0};
    if (target_read_file(target, path, &content) && sandbox_run(parse, &content, &found, NULL))
        for (const char *word = NULL; (word = next_word(&found, word));)
            add_word(words, word);
    buffer_free(&content);
    buffer_free(&found);
}

static void split_content(const void *content, struct buffer *words) {
    split_words(((const struct buffer *)content)->data, words);
}

static void split_file(const struct target *target, const char *path, struct buffer *words) {
    parse_file(target, path, split_content, words);
}

static void split_variable(const struct buffer *environment, const char *name_and_sign,
                           struct buffer *words) {
    for (const char *entry = NULL; (entry = next_word(environment, entry));)
        if (after(entry, name_and_sign))
            split_words(after(entry, name_and_sign), words);
}

static bool takes_value(const char *option) {
    static const char *const options[] = {"-cp",
                                          "-classpath",
                                          "--class-path",
                                          "-p",
                                          "--module-path",
                                          "--upgrade-module-path",
                                          "--add-modules",
                                          "--limit-modules",
                                          "--add-reads",
                                          "--add-exports",
                                          "--add-opens",
                                          "--patch-module",
                                          "--enable-native-access",
                                          "--source"};
    for (size_t i = 0; i < COUNT_OF(options); i++)
        if (strcmp(option, options[i]) == 0)
            return true;
    return false;
}

static void add_to_program(struct launch *launch, const char *word) {
    size_t size = strlen(launch->program);
    snprintf(launch->program + size, sizeof launch->program - size, "%s%s", size ? " " : "", word);
}

/* Only `java` itself is known to end its options at the main class. */
static void sort_arguments(struct launch *launch, const struct buffer *words, bool is_java,
                           struct buffer *options) {
    bool is_value = false;
    for (const char *word = NULL; (word = next_word(words, word));) {
        if (!is_java || launch->program[0] || (word[0] != '-' && !is_value))
            add_to_program(launch, word);
        if (!is_java || !launch->program[0])
            add_word(options, after(word, "-J") ? after(word, "-J") : word);
        is_value = takes_value(word);
    }
}

static void read_command_line(struct launch *launch, const struct target *target,
                              const struct buffer *environment, struct buffer *options) {
    struct buffer given = {0};
    struct buffer expanded = {0};
    struct buffer words = {0};
    if (target_read_proc(target, "cmdline", &given)) {
        const char *name = strrchr(given.data, '/') ? strrchr(given.data, '/') + 1 : given.data;
        bool is_java = strcmp(name, "java") == 0;
        if (is_java)
            split_variable(environment, "JDK_JAVA_OPTIONS=", &words);
        else
            add_word(&words, name);
        for (const char *word = given.data; (word = next_word(&given, word));)
            add_word(&words, word);
        for (const char *word = NULL; (word = next_word(&words, word));) {
            if (is_java && word[0] == '@')
                split_file(target, word + 1, &expanded);
            else
                add_word(&expanded, word);
        }
        sort_arguments(launch, &expanded, is_java, options);
    }
    buffer_free(&given);
    buffer_free(&expanded);
    buffer_free(&words);
}

static void add_with_option_files(struct launch *launch, const struct target *target,
                                  const struct buffer *options) {
    static const char *const prefixes[] = {"-XX:VMOptionsFile=", "-XX:Flags=", "-Xoptionsfile="};
    for (const char *word = NULL; (word = next_word(options, word));) {
        add_word(&launch->options, word);
        for (size_t i = 0; i < COUNT_OF(prefixes); i++)
            if (after(word, prefixes[i]))
                split_file(target, after(word, prefixes[i]), &launch->options);
    }
}

static void read_options(struct launch *launch, const struct target *target) {
    struct buffer environment = {0};
    struct buffer options = {0};
    target_read_proc(target, "environ", &environment);
    split_variable(&environment, "JAVA_TOOL_OPTIONS=", &options);
    if (target->kind == VM_OPENJ9) {
        split_variable(&environment, "OPENJ9_JAVA_OPTIONS=", &options);
        split_variable(&environment, "IBM_JAVA_OPTIONS=", &options);
    }
    read_command_line(launch, target, &environment, &options);
    split_variable(&environment, "_JAVA_OPTIONS=", &options);
    add_with_option_files(launch, target, &options);
    buffer_free(&environment);
    buffer_free(&options);
}

static const char *given_temporary_folder(const struct launch *launch) {
    const char *given = launch_option(launch, "-XX:AltTempDir=");
    return given ? given : launch_option(launch, "AltTempDir="); /* in a file of flags */
}

const char *launch_temporary_folder(const struct launch *launch) {
    enum {
        FIRST_JDK_WITH_OPTION = 28
    };
    const char *given = given_temporary_folder(launch);
    bool is_unknown = launch_has_flag(launch, "IgnoreUnrecognizedVMOptions") &&
                      strtol(launch->version, NULL, 10) < FIRST_JDK_WITH_OPTION;
    return given && given[0] == '/' && !is_unknown ? given : "/tmp";
}

static void find_counters(const void *content, struct buffer *words) {
    static const char *const names[] = {[COUNTER_VERSION] = "java.property.java.version",
                                        [COUNTER_CREATION_END] = "sun.rt.createVmEndTime",
                                        [COUNTER_CAPABILITIES] = "sun.rt.jvmCapabilities",
                                        [COUNTER_VM_ARGUMENTS] = "java.rt.vmArgs"};
    const struct buffer *file = content;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char value[4096];
        add_word(words, perf_data_find(file->data, file->size, names[i], value, sizeof value)
                            ? value
                            : "");
    }
}

static void read_perf_data(struct launch *launch, const struct target *target) {
    char mapped[PATH_MAX];
    char path[PATH_MAX];
    if (!target_find_mapping(target, "/hsperfdata_", mapped, sizeof mapped))
        return;
    /* Named by pid, so that the child of a fork is not taken for its parent. */
    const char *folder = strstr(mapped, "/hsperfdata_");
    if (folder) {
        snprintf(path, sizeof path, "%.2000s/%.*s/%d", launch_temporary_folder(launch),
                 (int)strcspn(folder + 1, "/"), folder + 1, target->own_pid);
        parse_file(target, path, find_counters, &launch->counters);
    }
}

static void set_version(struct launch *launch, const char *version) {
    snprintf(launch->version, sizeof launch->version, "%s", version);
}

/* The JDK's home, which holds `release`, is a few folders above libjvm.so. */
static void read_release(struct launch *launch, const struct target *target) {
    char path[PATH_MAX];
    struct buffer words = {0};
    if (!target_find_mapping(target, "/libjvm.so", path, sizeof path - sizeof "/release"))
        return;
    for (int level = 0; level < 5 && !launch->version[0] && strrchr(path, '/'); level++) {
        char *end = strrchr(path, '/');
        memcpy(end, "/release", sizeof "/release");
        split_file(target, path, &words);
        for (const char *word = NULL; (word = next_word(&words, word));)
            if (after(word, "JAVA_VERSION="))
                set_version(launch, after(word, "JAVA_VERSION="));
        *end = '\0';
    }
    buffer_free(&words);
}

void launch_read(struct launch *launch, const struct target *target) {
    *launch = (struct launch){0};
    read_options(launch, target);
    if (given_temporary_folder(launch))
        read_release(launch, target); /* which says whether the JVM heeds it */
    read_perf_data(launch, target);
    if (launch_counter(launch, COUNTER_VERSION))
        set_version(launch, launch_counter(launch, COUNTER_VERSION));
    else
        read_release(launch, target);
}

void launch_free(struct launch *launch) {
    buffer_free(&launch->options);
    buffer_free(&launch->counters);
}

const char *launch_option(const struct launch *launch, const char *prefix) {
    const char *value = NULL;
    for (const char *word = NULL; (word = next_word(&launch->options, word));)
        if (after(word, prefix))
            value = after(word, prefix);
    return value;
}

bool launch_has_flag(const struct launch *launch, const char *name) {
    bool is_on = false;
    for (const char *word = NULL; (word = next_word(&launch->options, word));) {
        /* A file of flags leaves out the -XX: */
        const char *flag = after(word, "-XX:") ? after(word, "-XX:") : word;
        if (flag[0] && strcmp(flag + 1, name) == 0)
            is_on = flag[0] == '+';
    }
    return is_on;
}

const char *launch_counter(const struct launch *launch, enum launch_counter counter) {
    const char *word = next_word(&launch->counters, NULL);
    for (unsigned i = 0; word && i < counter; i++)
        word = next_word(&launch->counters, word);
    return word && *word ? word : NULL;
}
