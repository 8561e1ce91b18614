#include "agent/options/settings.h"

#include "agent/base/spare_signal.h"
#include "support/clock.h"
#include "support/units.h"
#include "walker/walker.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

/* Short enough to add to any clock's reading. */
#define LONGEST_TIME (SECOND * 3600 * 24 * 365 * 100)

int setting_choose(const char *value, const char *const *words, const char *expected,
                   struct error *error) {
    for (int i = 0; words[i]; i++)
        if (strcasecmp(value, words[i]) == 0)
            return i;
    const char *nearest = nearest_word(value, words);
    if (nearest)
        fail(error, "did you mean '%s'? Expected %s", nearest, expected);
    else
        fail(error, "expected %s", expected);
    return -1;
}

bool setting_read_time(const char *value, int64_t bare_unit, int64_t minimum, int64_t *time,
                       struct error *error) {
    if (!parse_time(value, bare_unit, time, error))
        return false;
    if (*time > LONGEST_TIME)
        return fail(error, "the longest is 100 years");
    if (*time >= minimum)
        return true;
    if (bare_unit == 1 && *time > 0 && !value[strspn(value, "0123456789")])
        return fail(error, "a bare number is nanoseconds; did you mean %.20sms?", value);
    return fail(error, "the shortest is %s", format_time(minimum).text);
}

static bool set_file(struct parse *parse, char *value, struct error *error) {
    if (value[strlen(value) - 1] == '/')
        return fail(error, "that is a folder: name a file in it, or use dir=PATH");
    parse->options->file = value;
    return true;
}

static bool set_loop(struct parse *parse, char *value, struct error *error) {
    return setting_read_time(value, SECOND, 10 * MILLISECOND, &parse->options->loop, error);
}

static bool set_timeout(struct parse *parse, char *value, struct error *error) {
    return setting_read_time(value, SECOND, 0, &parse->options->timeout, error);
}

static bool set_max_age(struct parse *parse, char *value, struct error *error) {
    parse->retention_option = "maxage";
    return setting_read_time(value, 0, 0, &parse->options->max_age, error);
}

static bool set_max_size(struct parse *parse, char *value, struct error *error) {
    parse->retention_option = "maxsize";
    return parse_size(value, &parse->options->max_size, error);
}

static bool set_memory_limit(struct parse *parse, char *value, struct error *error) {
    if (!parse_size(value, &parse->options->memory_limit, error))
        return false;
    return parse->options->memory_limit >= 1 << 20 || fail(error, "the least is 1m");
}

/* Not by strtod(), which follows the application's locale. */
// NOLINTNEXTLINE(readability-non-const-parameter): every setter has this type
static bool set_cpu_limit(struct parse *parse, char *value, struct error *error) {
    double digits = 0, whole = 100;
    const char *at = value;
    for (; *at >= '0' && *at <= '9'; at++)
        digits = 10 * digits + (*at - '0');
    for (bool has_point = *at == '.' && at++; has_point && *at >= '0' && *at <= '9'; whole *= 10)
        digits = 10 * digits + (*at++ - '0');
    parse->options->cpu_limit = digits / whole;
    return (strcmp(at, "%") == 0 && digits > 0 && parse->options->cpu_limit <= 1) ||
           fail(error, "expected a share above 0%%, such as 2.5%%; 100%% is no limit");
}

static bool set_interval(struct parse *parse, char *value, struct error *error) {
    (void)error;
    parse->interval = value;
    return true;
}

static bool set_cstack(struct parse *parse, char *value, struct error *error) {
    /* The last three are async-profiler's ways to get what `mixed` gets. */
    static const char *const words[] = {"mixed", "vmx", "no", "fp", "dwarf", "vm", NULL};
    int index = setting_choose(value, words, "mixed, vmx or no", error);
    parse->options->cstack = index == 1 ? CSTACK_VMX : index == 2 ? CSTACK_NO : CSTACK_MIXED;
    return index >= 0;
}

static bool set_backend(struct parse *parse, char *value, struct error *error) {
    static const char *const words[] = {"auto", "hotspot", "portable", "openj9", "async", NULL};
    int index = setting_choose(value, words, "auto, hotspot, portable, openj9 or async", error);
    if (index >= 0)
        parse->options->backend = (enum backend_choice)index;
    return index >= 0;
}

static bool set_log_level(struct parse *parse, char *value, struct error *error) {
    static const char *const words[] = {"debug", "info",    "warn", "error", "none",
                                        "trace", "warning", "off",  NULL};
    static const enum log_level levels[] = {LOG_LEVEL_DEBUG, LOG_LEVEL_INFO, LOG_LEVEL_WARN,
                                            LOG_LEVEL_ERROR, LOG_LEVEL_NONE, LOG_LEVEL_DEBUG,
                                            LOG_LEVEL_WARN,  LOG_LEVEL_NONE};
    int index = setting_choose(value, words, "debug, info, warn, error or none", error);
    if (index < 0)
        return false;
    parse->options->log_level = levels[index];
    parse->options->log_level_is_given = true;
    return true;
}

static bool set_depth(struct parse *parse, char *value, struct error *error) {
    uint64_t depth;
    if (!parse_count(value, 1, WALK_DEPTH_LIMIT, &depth, error))
        return false;
    parse->options->depth = (uint32_t)depth;
    return true;
}

/* The signals that neither the JVM nor the C library needs for itself. */
static const struct {
    const char *name;
    int number;
} free_signals[] = {{"PROF", SIGPROF},   {"VTALRM", SIGVTALRM},
                    {"ALRM", SIGALRM},   {"USR1", SIGUSR1},
                    {"URG", SIGURG},     {"IO", SIGIO},
                    {"PWR", SIGPWR},     {SPARE_SIGNAL_NAME, SPARE_SIGNAL},
                    {"WINCH", SIGWINCH}, {"XCPU", SIGXCPU}};

static bool set_signal(struct parse *parse, char *value, struct error *error) {
    const char *name = strncasecmp(value, "SIG", 3) == 0 ? value + 3 : value;
    uint64_t number = 0;
    if (strcasecmp(name, "RTMIN") == 0)
        number = SIGRTMIN;
    else if (strncasecmp(name, "RTMIN+", 6) == 0 && parse_count(name + 6, 0, 64, &number, NULL))
        number += SIGRTMIN;
    else
        parse_count(value, 1, SIGRTMAX, &number, NULL);
    /* The JDK interrupts blocked I/O with SIGRTMAX - 2. */
    int signal = (int)number;
    bool is_free = signal >= SIGRTMIN && signal <= SIGRTMAX && signal != SIGRTMAX - 2;
    for (size_t i = 0; i < COUNT_OF(free_signals) && !is_free; i++)
        if (signal == free_signals[i].number || strcasecmp(name, free_signals[i].name) == 0) {
            signal = free_signals[i].number;
            is_free = true;
        }
    if (!is_free)
        return fail(error,
                    "expected a signal that the JVM does not need: %d (SIGPROF), %d "
                    "(SIGVTALRM), or %d to %d",
                    SIGPROF, SIGVTALRM, SIGRTMIN, SIGRTMAX - 3);
    parse->options->signal = signal;
    return true;
}

static bool set_tag(struct parse *parse, char *value, struct error *error) {
    struct options *options = parse->options;
    char *colon = strchr(value, ':');
    if (!colon || colon == value || !colon[1] || memchr(value, '=', colon - value))
        return fail(error, "expected KEY:VALUE, as in tag=region:eu");
    *colon = '\0';
    size_t index = 0;
    while (index < options->tag_count && strcmp(options->tags[index].key, value) != 0)
        index++;
    options->tags[index] = (struct option_tag){value, colon + 1};
    options->tag_count = larger(options->tag_count, index + 1);
    return true;
}

#define FLAG(name, field)                                                                          \
    { name, SETTING_FLAG, .offset = offsetof(struct options, field) }
#define TEXT(name, field, sample)                                                                  \
    { name, SETTING_TEXT, .example = (sample), .offset = offsetof(struct options, field) }
#define LIST(name, field, sample)                                                                  \
    { name, SETTING_LIST, .example = (sample), .offset = offsetof(struct options, field) }
#define VALUE(name, function, sample)                                                              \
    { name, SETTING_VALUE, .example = (sample), .set = (function) }
#define ACTION(name, which)                                                                        \
    { name, SETTING_ACTION, .action = (which) }
#define IGNORED(name)                                                                              \
    { name, SETTING_IGNORED, .example = NULL }

const struct setting settings[] = {
    VALUE("file", set_file, "app.collapsed.gz"),
    TEXT("dir", dir, "/var/log/profiles"),
    VALUE("loop", set_loop, "60s"),
    VALUE("maxsize", set_max_size, "1g"),
    VALUE("maxage", set_max_age, "7d"),
    VALUE("interval", set_interval, "10ms"),
    VALUE("timeout", set_timeout, "30s"),
    VALUE("event", set_event, "wall"),
    FLAG("times", times),
    VALUE("cstack", set_cstack, "no"),
    VALUE("jstackdepth", set_depth, "2048"),
    FLAG("threads", threads),
    FLAG("ann", naming.annotate),
    FLAG("lines", naming.lines),
    FLAG("sig", naming.signatures),
    FLAG("dot", naming.dotted),
    FLAG("simple", naming.simple),
    FLAG("lib", naming.library),
    FLAG("raw", naming.raw),
    FLAG("nohidden", naming.no_hidden),
    LIST("include", include, "com/example/*"),
    LIST("exclude", exclude, "*Unsafe.park"),
    TEXT("service", service, "checkout"),
    VALUE("tag", set_tag, "region:eu"),
    VALUE("backend", set_backend, "portable"),
    VALUE("memlimit", set_memory_limit, "64m"),
    VALUE("cpulimit", set_cpu_limit, "10%"),
    VALUE("signal", set_signal, "26"),
    TEXT("log", log, "sampler.log"),
    VALUE("loglevel", set_log_level, "info"),
    FLAG("strict", strict),
    FLAG("nocontrol", no_control),
    TEXT("connect", connect, "/tmp/socket"),
    ACTION("start", ACTION_START),
    ACTION("standby", ACTION_STANDBY),
    ACTION("stop", ACTION_STOP),
    ACTION("status", ACTION_STATUS),
    ACTION("help", ACTION_HELP),
    ACTION("version", ACTION_VERSION),
    FLAG("collapsed", collapsed),
    FLAG("jfr", jfr),
    IGNORED("flamegraph"),
    IGNORED("quiet"),
    IGNORED("norm"),
    {.name = NULL},
};

bool setting_read_flag(const char *value, bool *flag, struct error *error) {
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int index = value ? setting_choose(value, words, "true, false or no value", error) : 1;
    if (index >= 0)
        *flag = index % 2;
    return index >= 0;
}

bool setting_apply(const struct setting *setting, struct parse *parse, char *value,
                   struct error *error) {
    void *field = (char *)parse->options + setting->offset;
    struct option_list *list = field;
    if (setting->example && (!value || !*value))
        return fail(error, "it needs a value, as in %s=%s%s", setting->name, setting->example,
                    value ? "" : " (for jcmd, quote the options twice: '\"...\"')");
    switch (setting->kind) {
    case SETTING_FLAG:
        return setting_read_flag(value, field, error);
    case SETTING_TEXT:
        *(const char **)field = value;
        return true;
    case SETTING_LIST:
        list->items[list->count++] = value;
        return true;
    case SETTING_VALUE:
        return setting->set(parse, value, error);
    case SETTING_ACTION:
        if (parse->options->action != ACTION_HELP && setting->action != ACTION_START)
            parse->options->action = setting->action;
        break;
    case SETTING_IGNORED:
        break;
    }
    return !value || fail(error, "it takes no value");
}
