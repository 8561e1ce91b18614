/* Where the JVM calls in. Each load of the library is one request. */
#include "agent/control/control.h"
#include "agent/control/forks.h"
#include "agent/session/sessions.h"
#include "agent/sources/sources.h"
#include "walker/elf/loader.h"

#include <dlfcn.h>
#include <stdio.h>

typedef jint JNICALL entry_point(JavaVM *java_vm, char *options, void *reserved);

static bool print(const char *text, struct error *error) {
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           fail(error, "cannot write to standard output");
}

static bool print_help(struct error *error) {
    struct buffer help = {0};
    options_help(source_event_type, &help);
    bool is_printed = help.failed ? fail(error, "out of memory") : print(help.data, error);
    buffer_free(&help);
    return is_printed;
}

static bool start(JavaVM *java_vm, struct options *options, struct error *error) {
    bool wants_control = !options->no_control;
    bool wants_session = options->action == ACTION_START;
    if (!sessions_open(java_vm, options->backend, error) ||
        (wants_session && !session_start(options, error)))
        return false;
    if (wants_control)
        control_listen();
    return true;
}

static bool perform(JavaVM *java_vm, struct options *options, struct error *error) {
    switch (options->action) {
    case ACTION_HELP:
        return print_help(error);
    case ACTION_VERSION:
        return print(options_version(), error);
    case ACTION_STOP:
        return session_stop_all(error);
    case ACTION_STATUS:
        return control_log_status(error);
    case ACTION_CONNECT:
        return sessions_open(java_vm, options->backend, error) &&
               control_connect(options->connect, error);
    case ACTION_STANDBY:
    case ACTION_START:
        break;
    }
    return start(java_vm, options, error);
}

/* On failure, `*is_strict` says whether the user would rather not have the JVM run at all. */
static bool serve(JavaVM *java_vm, const char *text, bool *is_strict) {
    struct options options;
    struct error error;
    bool is_parsed = options_parse(text, source_event_type, &options, &error);
    *is_strict = options.strict;
    if (!is_parsed)
        log_set_level(options.log_level);
    bool is_served =
        is_parsed && options_open_log(&options, &error) && perform(java_vm, &options, &error);
    if (!is_served)
        log_error("%s", error.text);
    if (is_parsed)
        options_free(&options);
    return is_served;
}

/* Two copies of the library would compete for signals and for the JVM's events, so the first serves
 * both. The loader finds that one by its SONAME, whatever its file is called. */
static entry_point *entry_of_earlier_copy(const char *name, entry_point *own) {
    void *first = loader_open_loaded("libsampler.so");
    entry_point *entry = first ? (entry_point *)dlsym(first, name) : NULL;
    if (first)
        dlclose(first);
    return entry == own ? NULL : entry;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *options, void *reserved) {
    entry_point *earlier = entry_of_earlier_copy("Agent_OnLoad", Agent_OnLoad);
    if (earlier)
        return earlier(java_vm, options, reserved);
    forks_hand_down_agent();
    if (forks_is_repeated_load(options))
        return JNI_OK;
    bool is_strict;
    return serve(java_vm, options, &is_strict) || !is_strict ? JNI_OK : JNI_ERR;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *java_vm, char *options, void *reserved) {
    entry_point *earlier = entry_of_earlier_copy("Agent_OnAttach", Agent_OnAttach);
    if (earlier)
        return earlier(java_vm, options, reserved);
    bool is_strict;
    return serve(java_vm, options, &is_strict) ? JNI_OK : JNI_ERR;
}
